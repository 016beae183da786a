"""The sums of `pairwise`, over a *panel*: a run of coded columns, and their lines of features.

A numeric column has DEPTH lines, which are looked up by its bin. A column of labels has an
indicator for each label but the first, whose sums follow from the others'. In the row of a
missing value, all lines are 0.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.string cimport memset

from fsic_fast._core._runtime cimport FSIC_DEPTH

cdef enum:
    # The values of a numeric column end with a 0, for the low byte of the missing code.
    N_BINS = 256
    # A numeric column has a dozen `monomials`, or three dozen with the mixed ones.
    DOZEN = 12

DEPTH, MISSING = FSIC_DEPTH, 0xFFFF


def monomials(bint are_mixed):
    """Return the exponents of a numeric column's features in its sums: (lines, sums, features).

    Each line has its own powers 1 to 4. The mixed products up to degree 4 are dealt out after
    those, and padded with 1.
    """
    pure = np.arange(1, 5)[:, None] * np.eye(DEPTH, dtype=np.int64)[:, None]
    if not are_mixed:
        return pure
    mixed = [each for each in np.ndindex(*[5] * DEPTH) if max(each) < sum(each) <= 4]
    mixed += [(0,) * DEPTH] * (-len(mixed) % DEPTH)
    return np.hstack([pure, np.reshape(mixed, (DEPTH, -1, DEPTH))])


MONOMIALS = monomials(False), monomials(True)


cdef class Panel:
    """Column c has the lines ``offsets[c]:offsets[c + 1]``; if it is numeric, `values[c]`."""

    cdef const uint16_t[:, ::1] codes
    cdef const uint8_t[::1] is_label
    cdef const int64_t[::1] offsets
    cdef const float[:, :, ::1] values
    cdef Py_ssize_t width, n_rows, n_lines

    def __init__(self, codes, is_label, offsets, values):
        self.codes, self.is_label, self.offsets, self.values = codes, is_label, offsets, values
        self.width, self.n_rows = codes.shape
        self.n_lines = offsets[self.width]
        sizes = np.diff(offsets)
        if (
            values.shape != (self.width, DEPTH, N_BINS) or offsets[0] or len(sizes) != self.width
            or not np.where(is_label, sizes > 0, sizes == DEPTH).all()
        ):
            raise ValueError("the arrays do not describe the same columns")

    def lines(self, Py_ssize_t start, Py_ssize_t stop, float[::1] space):
        """Return the features of some rows, of shape (lines, rows), in `space`."""
        self.check_rows(start, stop)
        cdef Py_ssize_t count = stop - start, column, line, row
        result = np.asarray(space[:self.n_lines * count]).reshape(self.n_lines, count)
        cdef const uint16_t *codes
        cdef const float *values
        cdef float *out = &space[0]
        with nogil:
            for column in range(self.width):
                codes = &self.codes[column, start]
                for line in range(self.offsets[column + 1] - self.offsets[column]):
                    if self.is_label[column]:
                        for row in range(count):
                            out[row] = codes[row] == <uint16_t>(line + 1)
                    else:
                        values = &self.values[column, line, 0]
                        for row in range(count):
                            out[row] = values[<uint8_t>codes[row]]
                    out += count
        return result

    def powers(self, const int64_t[::1] ends, const int64_t[::1] rows, bint are_mixed):
        """Sum each line's `monomials` over each set of rows, ``rows[ends[i]:ends[i + 1]]``.

        An indicator gets its count alone.
        """
        cdef Py_ssize_t n_sets = ends.shape[0] - 1, column, index, i, b, f, line, size, code
        if ends[0] or ends[n_sets] != rows.shape[0] or (np.diff(ends) < 0).any():
            raise ValueError("the sets do not divide the rows")
        self.check_rows(np.min(rows, initial=0), np.max(rows, initial=0) + 1)
        cdef const int64_t[:, ::1] exponents = MONOMIALS[are_mixed].reshape(-1, DEPTH)
        cdef Py_ssize_t n_sums = exponents.shape[0]
        result = np.zeros((n_sets, self.n_lines, n_sums // DEPTH))
        cdef double[:, :, ::1] out = result
        cdef double table[N_BINS * 3 * DOZEN]
        cdef double powers[FSIC_DEPTH][5]
        cdef double dozen[DOZEN]
        cdef double *sums
        cdef const uint16_t *codes
        cdef const double *entry
        cdef double value
        with nogil:
            for column in range(self.width):
                codes, line = &self.codes[column, 0], self.offsets[column]
                if self.is_label[column]:
                    size = self.offsets[column + 1] - line
                    for index in range(n_sets):
                        for i in range(ends[index], ends[index + 1]):
                            code = codes[rows[i]]
                            if 0 < code <= size:
                                out[index, line + code - 1, 0] += 1
                    continue
                for b in range(N_BINS):
                    if self.is_unused(column, b):
                        memset(table + b * n_sums, 0, n_sums * sizeof(double))
                        continue
                    for f in range(FSIC_DEPTH):
                        value = self.values[column, f, b]
                        powers[f][0], powers[f][1], powers[f][2] = 1, value, value * value
                        powers[f][3], powers[f][4] = powers[f][2] * value, powers[f][2] ** 2
                    for i in range(n_sums):
                        value = 1
                        for f in range(FSIC_DEPTH):
                            value *= powers[f][exponents[i, f]]
                        table[b * n_sums + i] = value
                for index in range(n_sets):
                    sums = &out[index, line, 0]
                    # A dozen sums at a time stay in registers.
                    for b in range(n_sums // DOZEN):
                        memset(dozen, 0, sizeof(dozen))
                        for i in range(ends[index], ends[index + 1]):
                            entry = table + <uint8_t>codes[rows[i]] * n_sums + b * DOZEN
                            for f in range(DOZEN):
                                dozen[f] += entry[f]
                        for f in range(DOZEN):
                            sums[b * DOZEN + f] = dozen[f]
        return result

    def add_by_label(self, Py_ssize_t start, const float[:, ::1] features, double[:, ::1] out):
        """Add each row of `features` to the line of its label: a product that skips the zeros."""
        self.check_rows(start, start + features.shape[0])
        cdef Py_ssize_t column, row, code, j
        cdef double *target
        if out.shape[0] != self.n_lines or out.shape[1] != features.shape[1]:
            raise ValueError("expected a sum for each line and feature")
        with nogil:
            for column in range(self.width):
                for row in range(features.shape[0]):
                    code = self.codes[column, start + row]
                    if 0 < code <= self.offsets[column + 1] - self.offsets[column]:
                        target = &out[self.offsets[column] + code - 1, 0]
                        for j in range(features.shape[1]):
                            target[j] += features[row, j]

    def count_labels(self, Panel other not None):
        """Return the rows that have each pair of labels, for two panels of labels."""
        other.check_rows(0, self.n_rows)
        result = np.zeros((self.n_lines, other.n_lines))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t i, j, row, stride = other.n_lines
        cdef size_t a, b, height, width
        cdef double *table
        with nogil:
            for i in range(self.width):
                height = self.offsets[i + 1] - self.offsets[i]
                for j in range(other.width):
                    width = other.offsets[j + 1] - other.offsets[j]
                    table = &out[self.offsets[i], other.offsets[j]]
                    for row in range(self.n_rows):
                        # The first label wraps around, to fail the test as a missing one does.
                        a, b = self.codes[i, row] - <size_t>1, other.codes[j, row] - <size_t>1
                        if a < height and b < width:
                            table[a * stride + b] += 1
        return result

    cdef bint is_unused(self, Py_ssize_t column, Py_ssize_t b) noexcept nogil:
        cdef int f
        for f in range(FSIC_DEPTH):
            if self.values[column, f, b]:
                return False
        return True

    cdef int check_rows(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        if not 0 <= start < stop <= self.n_rows:
            raise ValueError(f"expected some of {self.n_rows} rows, got {start} to {stop}")
        return 0
