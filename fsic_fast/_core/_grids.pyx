"""The features and the null of `independence_test`.

These are nested orthonormal bases, landmarks by farthest-first traversal, and the tails of
grid statistics, for which ``csrc/scores.h`` has the formulas.
"""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

from fsic_fast._core._runtime cimport FSIC_MAX_LANES, ceil_div, kernels


def nested_whitener(scatter, const double[::1] floors):
    """Return the lower triangular map that orthonormalises features in their own order.

    A feature gets a row of zeros if what is left of it, after those before it, is no more
    than the `floors` of all the features that it is then made of. Its own floor would not
    do: a chain of nearly dependent features multiplies their rounding errors.
    """
    cdef Py_ssize_t size = floors.shape[0], i, j, k
    if scatter.shape != (size, size):
        raise ValueError("expected a square matrix, and a floor for each of its features")
    result = np.eye(size)
    cdef double[:, ::1] factor = np.triu(scatter), inverse = result
    cdef double weight, noise
    with nogil:
        for i in range(size):
            for k in range(i):
                weight = factor[k, i]
                if weight != 0:
                    for j in range(i, size):
                        factor[i, j] -= weight * factor[k, j]
                    for j in range(k + 1):
                        inverse[i, j] -= weight * inverse[k, j]
            noise = 0
            for j in range(i + 1):
                noise += inverse[i, j] * inverse[i, j] * floors[j]
            weight = 1 / sqrt(factor[i, i]) if factor[i, i] > noise else 0
            for j in range(i, size):
                factor[i, j] *= weight
            for j in range(i + 1):
                inverse[i, j] *= weight
    return result


def farthest_points(const double[:, ::1] lines, Py_ssize_t count):
    """Pick up to `count` columns of `lines`, each the farthest from those before it.

    Returns them, and after each the radius within which they cover all the columns.
    """
    cdef Py_ssize_t n = lines.shape[1], n_picked = 0, best = 0, c, i
    picked, radii = np.empty(count, np.int64), np.empty(count)
    cdef int64_t[::1] chosen = picked
    cdef double[::1] reach = radii, nearest = np.full(n, INFINITY), squares = np.empty(n)
    cdef double centre, largest = INFINITY
    with nogil:
        while n_picked < count and n and largest > 0:
            chosen[n_picked] = best
            squares[:] = 0
            for c in range(lines.shape[0]):
                centre = lines[c, best]
                for i in range(n):
                    squares[i] += (lines[c, i] - centre) * (lines[c, i] - centre)
            largest = 0
            for i in range(n):
                nearest[i] = min(nearest[i], squares[i])
                if nearest[i] > largest:
                    largest, best = nearest[i], i
            reach[n_picked] = sqrt(largest)
            n_picked += 1
    return picked[:n_picked], radii[:n_picked]


def cell_scores(statistics, means, variances, row_skews_squared, pair_skews):
    """Return the normal score of each statistic; the other arguments broadcast against it."""
    cdef Py_ssize_t count = statistics.size
    lines = np.ones((6, FSIC_MAX_LANES * ceil_div(count, FSIC_MAX_LANES)))
    arguments = statistics, means, variances, row_skews_squared, pair_skews
    for line, values in zip(lines, arguments):
        line[:count].reshape(statistics.shape)[...] = values
    cdef double[:, ::1] view = lines
    with nogil:
        kernels().cell_scores(
            &view[0, 0], &view[1, 0], &view[2, 0], &view[3, 0], &view[4, 0], count, &view[5, 0]
        )
    return lines[5, :count].reshape(statistics.shape)
