"""Sums over rows become a number, with what its null distribution needs to know."""
