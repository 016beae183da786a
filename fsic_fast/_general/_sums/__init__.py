"""The sums over the rows: in NumPy with any option, and compiled for the call with none."""
