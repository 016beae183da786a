"""The sums and the permutation null of exact HSIC, ⟨HKH, HLH⟩ / n².

The n × n kernel matrices are summed a strip at a time, with some rows serving as the
locations; see ``csrc/tiles.h``. Only the permutations need them whole.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.stdint cimport int32_t

from fsic_fast._core._features cimport BoundRows
from fsic_fast._core._runtime cimport (
    FSIC_BLOCK,
    FSIC_TILE_TOTALS,
    Scratch,
    ceil_div,
    fsic_tile,
    kernels,
    useful_threads,
)

# Locations in a tile: whole register tiles of every kernel, and small enough for the cache.
cdef Py_ssize_t TILE_LOCATIONS = 80
# The rough cost, in multiply-adds, of one entry of a permuted matrix; it is read at random.
cdef double PERMUTED_ENTRY_COST = 10


def strip_sums(
    BoundRows x not None, BoundRows y not None,
    const double[:, ::1] location_centres, row_centres, int n_threads,
):
    """Sum a = k(row, location) - both centres, and likewise b for y.

    The leading axis of each array is the side. Returns the sums for each location, the
    sums for each row, and the totals of (ab, a², b², a⁴, b⁴).
    """
    cdef Py_ssize_t n_locations = x.map.n_locations, n_rows = x.rows.n_rows
    if (
        y.map.n_locations != n_locations or y.rows.n_rows != n_rows
        or (location_centres.shape[0], location_centres.shape[1]) != (2, n_locations)
    ):
        raise ValueError("the two sides differ in their rows or their locations")
    cdef Py_ssize_t n_blocks = ceil_div(n_rows, FSIC_BLOCK), block
    padded = np.zeros((2, n_blocks * FSIC_BLOCK))
    padded[:, :n_rows] = row_centres
    cdef double[:, ::1] centres = padded, row_sums = np.zeros_like(padded)
    cdef double[:, :, ::1] location_sums = np.empty((n_blocks, 2, n_locations))
    cdef double[:, ::1] totals = np.zeros((n_blocks, FSIC_TILE_TOTALS))
    n_threads = useful_threads(n_threads, n_blocks, (x.work_per_row + y.work_per_row) * n_rows)
    cdef Scratch scratch = Scratch(2 * n_threads, TILE_LOCATIONS * FSIC_BLOCK)

    for block in prange(n_blocks, nogil=True, num_threads=n_threads, schedule="dynamic"):
        sum_block(
            x, y, block * FSIC_BLOCK, &totals[block, 0],
            fsic_tile(
                scratch.part(2 * threadid()), &location_centres[0, 0],
                &centres[0, block * FSIC_BLOCK], &location_sums[block, 0, 0],
                &row_sums[0, block * FSIC_BLOCK],
            ),
            fsic_tile(
                scratch.part(2 * threadid() + 1), &location_centres[1, 0],
                &centres[1, block * FSIC_BLOCK], &location_sums[block, 1, 0],
                &row_sums[1, block * FSIC_BLOCK],
            ),
        )
    return np.add.reduce(location_sums), np.asarray(row_sums)[:, :n_rows], np.add.reduce(totals)


cdef void sum_block(
    BoundRows x, BoundRows y, Py_ssize_t first, double *totals, fsic_tile k, fsic_tile l,
) noexcept nogil:
    cdef Py_ssize_t count = min(FSIC_BLOCK, x.rows.n_rows - first), location = 0, n_locations
    while location < x.map.n_locations:
        n_locations = min(TILE_LOCATIONS, x.map.n_locations - location)
        x.some_features(location, n_locations, first, count, k.values)
        y.some_features(location, n_locations, first, count, l.values)
        kernels().tile_sums(&k, &l, n_locations, count, totals)
        k.location_centres += n_locations
        l.location_centres += n_locations
        k.location_sums += n_locations
        l.location_sums += n_locations
        location += n_locations


cdef double permuted_product(
    const double *k, const double *l, const int32_t *order, Py_ssize_t n
) noexcept nogil:
    """Return Σ k[i, j] l[order[i], order[j]], Mantel's statistic, from the lower triangle.

    Four sums advance together, to hide the latency of adding.
    """
    cdef Py_ssize_t i, j
    cdef double diagonal = 0, s0 = 0, s1 = 0, s2 = 0, s3 = 0
    cdef const double *a
    cdef const double *b
    for i in range(n):
        a, b = k + i * n, l + order[i] * n
        diagonal += a[i] * b[order[i]]
        for j in range(0, i - 3, 4):
            s0 += a[j] * b[order[j]]
            s1 += a[j + 1] * b[order[j + 1]]
            s2 += a[j + 2] * b[order[j + 2]]
            s3 += a[j + 3] * b[order[j + 3]]
        for j in range(i - i % 4, i):
            s0 += a[j] * b[order[j]]
    return diagonal + 2 * (s0 + s1 + s2 + s3)


def permuted_products(
    const double[:, ::1] k, const double[:, ::1] l, const int32_t[:, ::1] orders, int n_threads
):
    """Return the inner product of two symmetric matrices, for each order of the second."""
    cdef Py_ssize_t n = orders.shape[1], count = orders.shape[0], index
    if not k.shape[0] == k.shape[1] == l.shape[0] == l.shape[1] == n:
        raise ValueError(f"expected two matrices of side {n}")
    result = np.empty(count)
    cdef double[::1] out = result
    n_threads = useful_threads(n_threads, count, PERMUTED_ENTRY_COST * count * n * n)
    for index in prange(count, nogil=True, num_threads=n_threads):
        out[index] = permuted_product(&k[0, 0], &l[0, 0], &orders[index, 0], n)
    return result
