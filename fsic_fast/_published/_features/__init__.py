"""Kernels, locations, and the maps from one side's rows to features."""
