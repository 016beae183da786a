"""Gram-Schmidt on the few lines of each of many columns."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport uint8_t

cdef enum:
    # Sums in single precision run in this many lanes, over blocks of that many rows.
    LANES = 16
    BLOCK = 1024

# Features are of order 1, so less variance than this is rounding. So is a smaller share of its
# variance than that, once the earlier lines are taken out.
cdef double MIN_VARIANCE = 1e-11, MIN_NEW_SHARE = 1e-4


def orthonormalise(float[:, :, ::1] lines):
    """Give each column's centred lines the covariance I, in place. NaN becomes 0.

    A line that adds nothing to the earlier ones becomes 0 too. Returns which lines are left.
    """
    cdef Py_ssize_t n = lines.shape[2], column, index, earlier, i
    result = np.zeros((lines.shape[0], lines.shape[1]), np.uint8)
    cdef uint8_t[:, ::1] is_new = result
    cdef float *line
    cdef const float *other
    cdef double before, after
    cdef float factor
    with nogil:
        for column in range(lines.shape[0]):
            for index in range(lines.shape[1]):
                line = &lines[column, index, 0]
                for i in range(n):
                    line[i] = line[i] if line[i] == line[i] else 0
                before = mean_product(line, line, n)
                for earlier in range(index):
                    other = &lines[column, earlier, 0]
                    factor = <float>mean_product(line, other, n)
                    for i in range(n):
                        line[i] -= factor * other[i]
                after = mean_product(line, line, n)
                is_new[column, index] = after > MIN_VARIANCE + MIN_NEW_SHARE * before
                factor = <float>(1 / sqrt(after)) if is_new[column, index] else 0
                for i in range(n):
                    line[i] *= factor
    return result.view(bool)


cdef double mean_product(const float *a, const float *b, Py_ssize_t n) noexcept nogil:
    cdef float lanes[LANES]
    cdef double total = 0
    cdef Py_ssize_t row = 0, stop, lane
    while row + LANES <= n:
        stop = min(row + BLOCK, n)
        for lane in range(LANES):
            lanes[lane] = 0
        while row + LANES <= stop:
            for lane in range(LANES):
                lanes[lane] += a[row + lane] * b[row + lane]
            row += LANES
        for lane in range(LANES):
            total += lanes[lane]
    for lane in range(row, n):
        total += a[lane] * b[lane]
    return total / n
