"""The bins and the sums of many small tests at once. Each has one column a side."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp

from fsic_fast._core._runtime cimport (
    FSIC_CODES,
    FSIC_MAX_LANES,
    Scratch,
    ceil_div,
    fsic_binned,
    kernels,
)


def bin_columns(const double[:, ::1] columns, const double[:, ::1] edges):
    """Return the bins of the columns, which have no NaN; the rows in each bin; the number of each
    column's bins; and whether its counts differ from those of the column before."""
    cdef Py_ssize_t width = columns.shape[0], n = columns.shape[1], column, used, padded, row
    if edges.shape[0] != width or edges.shape[1] != FSIC_CODES or not n:
        raise ValueError("expected some rows, and a full line of edges for each column")
    result = (
        np.empty((width, n), np.uint8),
        np.zeros((width, FSIC_CODES)),
        np.empty(width, np.int64),
        np.ones(width, np.uint8),
    )
    cdef uint8_t[:, ::1] bins = result[0]
    cdef double[:, ::1] counts = result[1]
    cdef int64_t[::1] n_bins = result[2]
    cdef uint8_t[::1] is_new = result[3]
    with nogil:
        for column in range(width):
            used, padded = 1, 2
            while used < FSIC_CODES and edges[column, used - 1] < INFINITY:
                used += 1
            while padded < used:
                padded *= 2
            kernels().find_bins(
                <const char *>&columns[column, 0], sizeof(double), n, &edges[column, 0], padded,
                &bins[column, 0],
            )
            for row in range(n):
                counts[column, bins[column, row]] += 1
            n_bins[column] = used
            if column and n_bins[column - 1] == used:
                is_new[column] = 0 != memcmp(
                    &counts[column, 0], &counts[column - 1, 0], used * sizeof(double)
                )
    return result


cdef class BinFeatures:
    """Centred `features` of shape (features, bins), laid out for `covariances`."""

    cdef Scratch values
    cdef Py_ssize_t n_bins, padded

    def __init__(self, const double[:, ::1] features):
        cdef Py_ssize_t i, b
        self.n_bins = features.shape[1]
        self.padded = FSIC_MAX_LANES * ceil_div(features.shape[0], FSIC_MAX_LANES)
        self.values = Scratch(1, self.n_bins * self.padded)
        for b in range(self.n_bins):
            for i in range(features.shape[0]):
                self.values.start[b * self.padded + i] = features[i, b]


def covariances(
    BinFeatures x not None, const uint8_t[:, ::1] x_bins,
    BinFeatures y not None, const uint8_t[:, ::1] y_bins,
):
    """Return each test's matrix of covariances, padded with zeros. The caller checks the bins."""
    cdef Py_ssize_t n_tests = x_bins.shape[0], n = x_bins.shape[1], test
    if y_bins.shape[0] != n_tests or y_bins.shape[1] != n or not n:
        raise ValueError("expected the same rows of x and y")
    result = np.empty((n_tests, x.padded, y.padded))
    cdef double[:, :, ::1] out = result
    cdef Py_ssize_t room_size = (x.n_bins + FSIC_MAX_LANES) * (y.padded + y.n_bins)
    cdef double[::1] room = np.empty(room_size + FSIC_MAX_LANES)
    cdef double *aligned = &room[-(<size_t>&room[0] // sizeof(double)) % FSIC_MAX_LANES]
    cdef fsic_binned left = fsic_binned(NULL, x.values.start, x.n_bins, x.padded)
    cdef fsic_binned right = fsic_binned(NULL, y.values.start, y.n_bins, y.padded)
    with nogil:
        for test in range(n_tests):
            left.bins, right.bins = &x_bins[test, 0], &y_bins[test, 0]
            kernels().binned_products(&left, &right, n, 1.0 / n, aligned, &out[test, 0, 0])
    return result
