"""A column's ranks or labels, from a sample of that column alone."""
