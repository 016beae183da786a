"""The first sign of a far value: a column's least or greatest value occurs twice."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from fsic_fast._core._runtime cimport fsic_rows, kernels


def repeated_extremes(const double[:, :] values, const int64_t[::1] rows):
    """Tell that of each column, among the `rows`. They are read in place, and NaN is left out."""
    cdef Py_ssize_t n_columns = values.shape[1], i
    for i in range(rows.shape[0]):
        if not 0 <= rows[i] < values.shape[0]:
            raise IndexError(f"there is no row {rows[i]} among {values.shape[0]}")
    result = np.zeros(n_columns, np.uint8)
    cdef uint8_t[::1] out = result
    cdef fsic_rows table
    table.data = <const char *>&values[0, 0]
    table.row_stride, table.column_stride = values.strides[0], values.strides[1]
    with nogil:
        kernels().repeated_extremes(&table, &rows[0], rows.shape[0], n_columns, &out[0])
    return result.view(bool)
