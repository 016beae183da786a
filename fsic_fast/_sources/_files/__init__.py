"""Readers of CSV, Parquet and .npy files, on pyarrow."""
