"""Sums over the rows become a number."""
