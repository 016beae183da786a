"""Kernels, locations and moments: the values that users keep, save and merge."""
