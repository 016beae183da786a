"""Any container, file, stream or Dask collection becomes checked blocks of rows."""
