"""The tuning step's second pass: the sums over rows that make up the objective's gradient.

For a Gaussian, ln k = -rate ‖scale∘(t - v)‖² at a row t and a location v. With the weight
G = ∂F/∂ln k of ``csrc/gradient.h``, the derivative of the objective F in any parameter is
Σ G ∂ln k. Expanding the square leaves only the four sums of `weighted_sums`.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.string cimport memset

from fsic_fast._core._features cimport BoundRows
from fsic_fast._core._runtime cimport (
    FSIC_BLOCK,
    FSIC_MAX_LANES,
    FSIC_SPARE_LINES,
    FSIC_WEIGHT_TERMS,
    Scratch,
    ceil_div,
    kernels,
    useful_threads,
)

# The segments depend on the rows alone, so the threads do not change the order of the sums.
cdef Py_ssize_t MAX_SEGMENTS = 8
# Each segment has its own sums to clear and add, which a single block would not repay.
cdef Py_ssize_t BLOCKS_PER_SEGMENT = 3


def training_lines(rows):
    """Lay rows out for both passes: a line for each column, one of ones, then zeros."""
    n_rows, d = rows.shape
    # An odd number of cache lines, so that the lines fall in different sets of the cache.
    shape = d + 1 + FSIC_SPARE_LINES, FSIC_MAX_LANES * (ceil_div(n_rows, FSIC_MAX_LANES) | 1)
    memory = np.zeros(shape[0] * shape[1] + FSIC_MAX_LANES)
    aligned = -memory.ctypes.data // 8 % FSIC_MAX_LANES
    lines = memory[aligned:aligned + shape[0] * shape[1]].reshape(shape)
    lines[:d, :n_rows], lines[d, :n_rows] = rows.T, 1
    return lines


cdef class GradientSide:
    """One side's part of the pass; ``weigh_block`` in ``csrc/kernels.h`` defines `terms`."""

    cdef BoundRows rows
    cdef const double[:, ::1] lines, terms
    cdef double[:, :, ::1] linear_sums, norm_sums
    cdef double[:, ::1] square_sums

    def __init__(self, BoundRows rows not None, lines, terms):
        cdef Py_ssize_t J = rows.map.n_locations, d = rows.map.n_columns
        self.rows, self.lines, self.terms = rows, lines, terms
        if (
            terms.shape != (J, FSIC_WEIGHT_TERMS + J)
            or self.lines.shape[0] != d + 1 + FSIC_SPARE_LINES
            or self.lines.shape[1] < FSIC_MAX_LANES * ceil_div(rows.rows.n_rows, FSIC_MAX_LANES)
        ):
            raise ValueError("the terms or the lines do not match the rows")

    cdef start(self, Py_ssize_t n_segments):
        cdef Py_ssize_t padded = self.terms.shape[0] + FSIC_SPARE_LINES
        self.linear_sums = np.zeros((n_segments, padded, self.lines.shape[0]))
        self.norm_sums = np.zeros((n_segments, padded, 1 + FSIC_SPARE_LINES))
        self.square_sums = np.zeros((n_segments, self.rows.map.n_columns))

    cdef finish(self):
        cdef Py_ssize_t J = self.terms.shape[0], d = self.rows.map.n_columns
        linear, norms = np.add.reduce(self.linear_sums), np.add.reduce(self.norm_sums)
        return linear[:J, d:d + 1], linear[:J, :d], norms[:J, 0], np.add.reduce(self.square_sums)

    cdef void add_block(
        self, Py_ssize_t segment, Py_ssize_t first, Py_ssize_t count,
        const double *own, const double *other, double *weights,
    ) noexcept nogil:
        cdef Py_ssize_t J = self.terms.shape[0], d = self.rows.map.n_columns, j, r
        cdef double *norms = weights + (J + FSIC_SPARE_LINES) * FSIC_BLOCK
        cdef double *row_weights = norms + FSIC_BLOCK
        cdef const double *lines = &self.lines[0, first]
        cdef double rate
        kernels().weigh_block(own, other, &self.terms[0, 0], J, count, weights)
        memset(row_weights, 0, FSIC_BLOCK * sizeof(double))
        for j in range(J):
            rate = self.rows.map.rates[j]
            for r in range(count):
                row_weights[r] += rate * weights[j * FSIC_BLOCK + r]
        # The line of ones after the d columns gives Σ G in the same product as Σ G t.
        kernels().cross(
            weights, J, lines, d + 1, self.lines.shape[1], count, &self.linear_sums[segment, 0, 0]
        )
        kernels().weighted_squares(
            lines, d, self.lines.shape[1], count, row_weights, self.rows.map.scale,
            &self.square_sums[segment, 0], norms,
        )
        kernels().cross(weights, J, norms, 1, 0, count, &self.norm_sums[segment, 0, 0])


def weighted_sums(GradientSide x not None, GradientSide y not None, int n_threads):
    """Return four sums over rows t for each side, with G the weight of a row at a location.

    For each location: Σ G, Σ G t and Σ G ‖scale∘t‖². For each column: Σ rate G t².
    """
    cdef Py_ssize_t J = x.terms.shape[0], n_rows = x.rows.rows.n_rows
    if y.terms.shape[0] != J or y.rows.rows.n_rows != n_rows:
        raise ValueError("the two sides differ in their rows or their locations")
    cdef Py_ssize_t n_blocks = ceil_div(n_rows, FSIC_BLOCK)
    cdef Py_ssize_t n_segments = min(ceil_div(n_blocks, BLOCKS_PER_SEGMENT), MAX_SEGMENTS)
    cdef Py_ssize_t segment, block, first, count
    cdef double work = 3 * (x.rows.work_per_row + y.rows.work_per_row) + 2 * J * J
    n_threads = useful_threads(n_threads, n_segments, work * n_rows)
    cdef Scratch scratch = Scratch(n_threads, (3 * J + FSIC_SPARE_LINES + 2) * FSIC_BLOCK)
    cdef double *k
    cdef double *l
    x.start(n_segments)
    y.start(n_segments)

    for segment in prange(n_segments, nogil=True, num_threads=n_threads):
        k = scratch.part(threadid())
        l = k + J * FSIC_BLOCK
        for block in range(
            segment * n_blocks // n_segments, (segment + 1) * n_blocks // n_segments
        ):
            first = block * FSIC_BLOCK
            count = min(FSIC_BLOCK, n_rows - first)
            kernels().features(&x.rows.map, &x.rows.rows, first, count, k, FSIC_BLOCK)
            kernels().features(&y.rows.map, &y.rows.rows, first, count, l, FSIC_BLOCK)
            x.add_block(segment, first, count, k, l, l + J * FSIC_BLOCK)
            y.add_block(segment, first, count, l, k, l + J * FSIC_BLOCK)
    return x.finish(), y.finish()
