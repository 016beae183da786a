"""Rows from memory, an iterable, a file or Dask, and the one driver that runs a test on them."""
