"""The feature step: kernel values between rows and locations.

This holds the arrays that the C code reads; ``csrc/profiles.h`` has the formulas.
"""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.math cimport sqrt
from libc.stdint cimport int32_t

from fsic_fast._core._runtime cimport (
    FSIC_ABSOLUTE,
    FSIC_BLOCK,
    FSIC_EXPONENTIAL,
    FSIC_GIVEN,
    FSIC_MATERN52,
    FSIC_MAX_LANES,
    FSIC_POWER,
    FSIC_PRODUCT,
    FSIC_SQUARED,
    FSIC_STRIP,
    Scratch,
    ceil_div,
    kernels,
    useful_threads,
)

# Multiply-adds of one thread between two looks for Ctrl-C.
cdef double WORK_PER_WAVE = 1e9
# A distance is not taken as a difference of terms larger than this, in the kernel's
# exponent: it would lose too many digits.
cdef double MAX_CANCELLING_EXPONENT = 1e3
# With fewer columns, expanding the distances saves nothing.
cdef Py_ssize_t MIN_EXPANDED_COLUMNS = 4
# Rough costs in multiply-adds, which size the tasks of threads: reading and warping a value,
# one kernel profile, and a stored sparse value as a multiple of a dense one.
cdef double READ_COST = 8, PROFILE_COST = 20
cdef int SPARSE_COST = 4

KINDS = {
    "gaussian": (FSIC_SQUARED, FSIC_EXPONENTIAL),
    "laplacian": (FSIC_ABSOLUTE, FSIC_EXPONENTIAL),
    "matern52": (FSIC_SQUARED, FSIC_MATERN52),
    "polynomial": (FSIC_PRODUCT, FSIC_POWER),
    "given": (FSIC_PRODUCT, FSIC_GIVEN),
}


cdef class FeatureMap:
    """One side's kernel and locations; see ``fsic_map`` in ``csrc/kernels.h``."""

    def __init__(
        self, locations, rates, centre, scale, *, kind="gaussian", bend=None, offset=0, degree=1
    ):
        n_locations, n_columns = locations.shape
        self.arrays = []
        self.map.metric, self.map.profile = KINDS[kind]
        self.map.offset, self.map.degree = offset, degree
        if kind == "given" and n_locations != n_columns:
            raise ValueError("given features need one column for each location")
        self.map.n_locations = n_locations
        self.map.n_columns = n_columns
        self.map.padded_columns = FSIC_MAX_LANES * ceil_div(n_columns, FSIC_MAX_LANES)
        self.map.locations = self.hold(locations, (n_locations, n_columns))
        self.map.rates = self.hold(rates, (n_locations,))
        self.map.centre = self.hold(centre, (n_columns,))
        self.map.scale = self.hold(scale, (n_columns,))
        if bend is not None:
            self.map.bend = self.hold(bend, (n_columns,))
        if kind == "gaussian" and n_columns >= MIN_EXPANDED_COLUMNS:
            norms = np.einsum("jc,jc->j", locations, locations)
            if (norms * rates).max() <= MAX_CANCELLING_EXPONENT:
                self.map.norms = self.hold(norms, (n_locations,))

    @property
    def n_locations(self):
        return self.map.n_locations

    cdef const double *hold(self, array, tuple shape) except NULL:
        """Copy an array to aligned memory, each row padded to whole cache lines."""
        if array.shape != shape or array.size == 0:
            raise ValueError(f"expected a non-empty array of shape {shape}, got {array.shape}")
        cdef const double[:, :] rows = np.atleast_2d(array)
        cdef Py_ssize_t stride = FSIC_MAX_LANES * ceil_div(rows.shape[1], FSIC_MAX_LANES), i, j
        cdef Scratch memory = Scratch(1, rows.shape[0] * stride)
        for i in range(rows.shape[0]):
            for j in range(rows.shape[1]):
                memory.start[i * stride + j] = rows[i, j]
        self.arrays.append(memory)
        return memory.start

    cdef int prepare_for_sparse(self) except -1:
        """Transpose the locations, and find the metric between each and a row of zeros."""
        cdef Py_ssize_t J = self.map.n_locations, d = self.map.n_columns, j, c
        cdef Py_ssize_t stride = FSIC_STRIP * ceil_div(J, FSIC_STRIP)
        cdef Scratch memory = Scratch(1, (d + 1) * stride)
        cdef double *at_zero = memory.start + d * stride
        cdef double zero, v, largest = 0
        for c in range(d):
            zero = -self.map.centre[c] * self.map.scale[c]
            if self.map.bend:
                zero /= sqrt(1 + self.map.bend[c] * zero * zero)
            for j in range(J):
                v = self.map.locations[j * self.map.padded_columns + c]
                memory.start[c * stride + j] = v
                if self.map.metric == FSIC_PRODUCT:
                    at_zero[j] += zero * v
                elif self.map.metric == FSIC_SQUARED:
                    at_zero[j] += (zero - v) * (zero - v)
                else:
                    at_zero[j] += abs(zero - v)
        for j in range(J):
            largest = max(largest, at_zero[j] * self.map.rates[j])
        self.arrays.append(memory)
        self.map.at_zero = at_zero if largest <= MAX_CANCELLING_EXPONENT else NULL
        self.map.by_column, self.map.by_column_stride = memory.start, stride
        return 0


cdef class BoundRows:
    """A map and its rows: a float32 or float64 matrix, or canonical float64 CSR."""

    def __init__(self, FeatureMap feature_map not None, block):
        cdef const double[:, :] wide
        cdef const float[:, :] narrow
        cdef const double[::1] values
        cdef const int32_t[::1] indptr, indices
        self.owners = (feature_map, block)
        self.rows.n_rows, n_columns = block.shape
        if n_columns != feature_map.map.n_columns:
            raise ValueError(f"expected {feature_map.map.n_columns} columns, got {n_columns}")

        if not isinstance(block, np.ndarray):
            if not feature_map.map.by_column:
                feature_map.prepare_for_sparse()
            values, indptr, indices = block.data, block.indptr, block.indices
            self.rows.data = <const char *>&values[0]
            self.rows.indptr, self.rows.indices = &indptr[0], &indices[0]
            if feature_map.map.at_zero:
                n_columns = SPARSE_COST * block.nnz / max(self.rows.n_rows, 1)
        elif block.itemsize == 4:
            narrow = block
            self.rows.data, self.rows.is_float32 = <const char *>&narrow[0, 0], True
            self.rows.row_stride, self.rows.column_stride = block.strides
        else:
            wide = block
            self.rows.data = <const char *>&wide[0, 0]
            self.rows.row_stride, self.rows.column_stride = block.strides
        self.map = feature_map.map
        cdef Py_ssize_t J = self.map.n_locations
        self.work_per_row = n_columns * (J + READ_COST) + PROFILE_COST * J

    cdef void some_features(
        self, Py_ssize_t location, Py_ssize_t n_locations, Py_ssize_t first, Py_ssize_t count,
        double *out,
    ) noexcept nogil:
        """Fill a block for a run of locations that starts at a multiple of FSIC_STRIP."""
        cdef fsic_map part = self.map
        cdef fsic_rows rows = self.rows
        part.n_locations = n_locations
        part.locations += location * part.padded_columns
        part.rates += location
        if part.profile == FSIC_GIVEN:
            rows.data += location * rows.column_stride
        if part.norms:
            part.norms += location
        if part.by_column:
            part.by_column += location
        if part.at_zero:
            part.at_zero += location
        kernels().features(&part, &rows, first, count, out, FSIC_BLOCK)


def evaluate(BoundRows side not None, int n_threads):
    """Return the kernel values as an array of shape (locations, rows)."""
    cdef Py_ssize_t n_rows = side.rows.n_rows, n_blocks = ceil_div(n_rows, FSIC_BLOCK)
    # The extra cache line keeps lines from sharing a set of the cache.
    values = np.empty((side.map.n_locations, n_blocks * FSIC_BLOCK + FSIC_MAX_LANES))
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
