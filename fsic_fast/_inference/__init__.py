"""The choice of locations, the J × J solve, null distributions and results."""
