"""Frozen maps from one side's rows to features, and the kernels that they are made of."""
