"""What people leave in tables, in any format: titles, marks for no value, flags and totals."""
