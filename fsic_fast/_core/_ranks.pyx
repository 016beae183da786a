"""The feature step of the rank-based tests: mid-ranks, scaled to lie between 0 and 1."""

import numpy as np

from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t


def uniform_ranks(columns):
    """Return (average rank - 1/2) / count within each column. NaN stays NaN and is not counted."""
    columns = np.ascontiguousarray(columns, dtype=np.float64)
    result = np.empty_like(columns)
    cdef const double[:, ::1] values = columns
    cdef const int64_t[:, ::1] order = np.argsort(columns, axis=1).astype(np.int64, copy=False)
    cdef double[:, ::1] ranks = result
    cdef Py_ssize_t column, count, start, stop, i
    with nogil:
        for column in range(values.shape[0]):
            count = values.shape[1]
            while count and isnan(values[column, order[column, count - 1]]):
                count -= 1
                ranks[column, order[column, count]] = NAN
            start = 0
            while start < count:
                stop = start + 1
                while (
                    stop < count
                    and values[column, order[column, stop]] == values[column, order[column, start]]
                ):
                    stop += 1
                # These ties share the ranks start + 1 to stop, whose mean less 1/2 is the midpoint.
                for i in range(start, stop):
                    ranks[column, order[column, i]] = (start + stop) / (2.0 * count)
                start = stop
    return result
