"""The second pass of the tuning objective: sums over rows of weights times coordinates."""

import numpy as np

from cython.parallel cimport prange, threadid

from fsic_fast._core._features cimport BoundRows
from fsic_fast._core._runtime cimport (
    FSIC_BLOCK,
    FSIC_MAX_LANES,
    FSIC_SPARE_LINES,
    FSIC_TERMS,
    Scratch,
    ceil_div,
    kernels,
    useful_threads,
)

# A fixed number, so that the threads do not change the order of the sums.
cdef Py_ssize_t MAX_SEGMENTS = 8


cdef class Coordinates:
    """For each row: 1, its d coordinates, and their squares; one line for each."""

    cdef Scratch lines
    cdef Py_ssize_t n_lines, n_rows

    def __init__(self, const double[:, :] rows):
        cdef Py_ssize_t d = rows.shape[1], i, c
        self.n_rows, self.n_lines = rows.shape[0], 2 * d + 1
        self.lines = Scratch(self.n_lines + FSIC_SPARE_LINES, self.n_rows + FSIC_MAX_LANES)
        for i in range(self.n_rows):
            self.lines.start[i] = 1
        for c in range(d):
            for i in range(self.n_rows):
                self.lines.part(1 + c)[i] = rows[i, c]
                self.lines.part(1 + d + c)[i] = rows[i, c] * rows[i, c]


cdef class GradientSide:
    """One side's input to the pass; ``weigh_block`` in ``csrc/kernels.h`` defines `terms`."""

    cdef BoundRows rows
    cdef Coordinates coordinates
    cdef const double[:, ::1] terms
    cdef double[:, :, ::1] sums

    def __init__(self, BoundRows rows not None, Coordinates coordinates not None, terms):
        cdef Py_ssize_t J = rows.map.n_locations
        if terms.shape != (J, FSIC_TERMS + J) or coordinates.n_rows != rows.rows.n_rows:
            raise ValueError("the terms or the coordinates do not match the rows")
        self.rows, self.coordinates, self.terms = rows, coordinates, terms

    cdef void add_block(
        self, Py_ssize_t segment, Py_ssize_t first, Py_ssize_t count,
        const double *own, const double *other, double *weights,
    ) noexcept nogil:
        cdef Py_ssize_t J = self.terms.shape[0]
        kernels().weigh_block(own, other, own, &self.terms[0, 0], J, count, weights)
        kernels().cross(
            weights, J, self.coordinates.lines.start + first, self.coordinates.n_lines,
            self.coordinates.lines.stride, count, &self.sums[segment, 0, 0],
        )


def weighted_sums(GradientSide x not None, GradientSide y not None, int n_threads):
    """Return, for each side, the (J, 2d + 1) sums of weight times coordinate."""
    cdef Py_ssize_t J = x.terms.shape[0], n_rows = x.rows.rows.n_rows
    if y.terms.shape[0] != J or y.rows.rows.n_rows != n_rows:
        raise ValueError("the two sides differ in their rows or their locations")
    cdef Py_ssize_t n_blocks = ceil_div(n_rows, FSIC_BLOCK)
    cdef Py_ssize_t n_segments = min(n_blocks, MAX_SEGMENTS), segment, block, first, count
    cdef double work = 3 * (x.rows.work_per_row + y.rows.work_per_row) + 2 * J * J
    n_threads = useful_threads(n_threads, n_segments, work * n_rows)
    cdef Scratch scratch = Scratch(n_threads, (3 * J + FSIC_SPARE_LINES) * FSIC_BLOCK)
    cdef GradientSide side
    cdef double *k
    cdef double *l
    for side in (x, y):
        side.sums = np.zeros(
            (n_segments, J + FSIC_SPARE_LINES, side.coordinates.n_lines + FSIC_SPARE_LINES)
        )

    for segment in prange(n_segments, nogil=True, num_threads=n_threads):
        k = scratch.part(threadid())
        l = k + J * FSIC_BLOCK
        for block in range(segment * n_blocks // n_segments, (segment + 1) * n_blocks // n_segments):
            first = block * FSIC_BLOCK
            count = min(FSIC_BLOCK, n_rows - first)
            kernels().features(&x.rows.map, &x.rows.rows, first, count, k, FSIC_BLOCK)
            kernels().features(&y.rows.map, &y.rows.rows, first, count, l, FSIC_BLOCK)
            x.add_block(segment, first, count, k, l, l + J * FSIC_BLOCK)
            y.add_block(segment, first, count, l, k, l + J * FSIC_BLOCK)
    return (
        np.add.reduce(x.sums)[:J, :x.coordinates.n_lines],
        np.add.reduce(y.sums)[:J, :y.coordinates.n_lines],
    )
