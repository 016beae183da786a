"""Kernel values between rows and locations."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange

from fsic_fast._core._runtime cimport (
    FSIC_BLOCK,
    FSIC_EXPONENTIAL,
    FSIC_MAX_LANES,
    FSIC_SQUARED,
    Scratch,
    ceil_div,
    kernels,
    useful_threads,
)

# Multiply-adds of one thread between two looks for Ctrl-C.
cdef double WORK_PER_WAVE = 1e9


cdef class FeatureMap:
    """One side's kernel and locations; see ``fsic_map`` in ``csrc/kernels.h``."""

    def __init__(self, locations, rates, centre, scale, *, bend=None):
        n_locations, n_columns = locations.shape
        self.arrays = []
        self.map.metric = FSIC_SQUARED
        self.map.profile = FSIC_EXPONENTIAL
        self.map.n_locations = n_locations
        self.map.n_columns = n_columns
        self.map.line = FSIC_MAX_LANES * ceil_div(n_columns, FSIC_MAX_LANES)
        self.map.locations = self.hold(locations, (n_locations, n_columns))
        self.map.rates = self.hold(rates, (n_locations,))
        self.map.centre = self.hold(centre, (n_columns,))
        self.map.scale = self.hold(scale, (n_columns,))
        if bend is not None:
            self.map.bend = self.hold(bend, (n_columns,))

    @property
    def n_locations(self):
        return self.map.n_locations

    cdef const double *hold(self, array, tuple shape) except NULL:
        """Copy an array to aligned memory, each row padded to whole cache lines."""
        if array.shape != shape or array.size == 0:
            raise ValueError(f"expected a non-empty array of shape {shape}, got {array.shape}")
        cdef const double[:, :] rows = np.atleast_2d(array)
        cdef Py_ssize_t line = FSIC_MAX_LANES * ceil_div(rows.shape[1], FSIC_MAX_LANES), i, j
        cdef Scratch memory = Scratch(1, rows.shape[0] * line)
        for i in range(rows.shape[0]):
            for j in range(rows.shape[1]):
                memory.start[i * line + j] = rows[i, j]
        self.arrays.append(memory)
        return memory.start


cdef class BoundRows:
    """A map, and the float32 or float64 matrix that it is to be applied to."""

    def __init__(self, FeatureMap feature_map not None, block):
        cdef const double[:, :] wide
        cdef const float[:, :] narrow
        self.owners = (feature_map, block)
        self.map = feature_map.map
        if block.shape[1] != self.map.n_columns:
            raise ValueError(f"expected {self.map.n_columns} columns, got {block.shape[1]}")
        self.rows.n_rows = block.shape[0]
        self.rows.is_float32 = block.itemsize == 4
        self.rows.row_stride, self.rows.column_stride = block.strides
        if self.rows.is_float32:
            narrow = block
            self.rows.data = <const char *>&narrow[0, 0]
        else:
            wide = block
            self.rows.data = <const char *>&wide[0, 0]
        self.work_per_row = (
            self.map.n_columns * (self.map.n_locations + 8.0) + 20.0 * self.map.n_locations
        )


def evaluate(BoundRows side not None, int n_threads):
    """Return the kernel values as an array of shape (locations, rows)."""
    cdef Py_ssize_t n_rows = side.rows.n_rows, n_blocks = ceil_div(n_rows, FSIC_BLOCK)
    # The extra cache line keeps lines from sharing a set of the cache.
    values = np.empty((side.map.n_locations, n_blocks * FSIC_BLOCK + 8))
    cdef double[:, ::1] out = values
    n_threads = useful_threads(n_threads, n_blocks, side.work_per_row * n_rows)
    cdef Py_ssize_t wave = n_threads * <Py_ssize_t>(
        1 + WORK_PER_WAVE / (side.work_per_row * FSIC_BLOCK)
    )
    cdef Py_ssize_t first, stop, block, row

    for first in range(0, n_blocks, wave):
        stop = min(first + wave, n_blocks)
        for block in prange(first, stop, nogil=True, num_threads=n_threads):
            row = block * FSIC_BLOCK
            kernels().features(
                &side.map, &side.rows, row, min(FSIC_BLOCK, n_rows - row),
                &out[0, row], out.shape[1],
            )
        PyErr_CheckSignals()
    return values[:, :n_rows]
