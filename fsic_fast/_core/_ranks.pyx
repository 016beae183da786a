"""The feature step of the rank-based tests: mid-ranks, scaled to lie between 0 and 1."""

import numpy as np

from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t


def uniform_ranks(lines):
    """Return (average rank - 1/2) / count along each line. NaN stays NaN and is not counted."""
    lines = np.ascontiguousarray(lines, dtype=np.float64)
    result = np.empty_like(lines)
    cdef const double[:, ::1] values = lines
    cdef const int64_t[:, ::1] order = np.argsort(lines, axis=1).astype(np.int64, copy=False)
    cdef double[:, ::1] ranks = result
    cdef Py_ssize_t line, count, start, stop, i
    with nogil:
        for line in range(values.shape[0]):
            count = values.shape[1]
            while count and isnan(values[line, order[line, count - 1]]):
                count -= 1
                ranks[line, order[line, count]] = NAN
            start = 0
            while start < count:
                stop = start + 1
                while (
                    stop < count
                    and values[line, order[line, stop]] == values[line, order[line, start]]
                ):
                    stop += 1
                # These ties share the ranks start + 1 to stop, whose mean less 1/2 is the midpoint.
                for i in range(start, stop):
                    ranks[line, order[line, i]] = (start + stop) / (2.0 * count)
                start = stop
    return result
