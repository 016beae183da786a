"""The sums of `pairwise`, over a *panel*: a run of coded columns, and their features.

A numeric column has DEPTH smooth features and its detail, which are looked up by its bin. A column
of labels has an indicator for each. The score and the indicators are the *leading* features.
In the row of a missing value, whose code is the largest of its type, all features are 0.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fsic_fast._core._runtime cimport (
    FSIC_COARSE,
    FSIC_CODES,
    FSIC_DEPTH,
    FSIC_MAX_LANES,
    FSIC_STRIP,
    Scratch,
    ceil_div,
    fsic_binned,
    kernels,
)

ctypedef fused count_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    # A strip of this many rows stays in the second cache while all columns sum it.
    STRIP_ROWS = 2048

DEPTH, BIN_MULTIPLE = FSIC_DEPTH, FSIC_MAX_LANES


cdef class Panel:
    """Column c has the features ``offsets[c]:offsets[c + 1]``; if it is numeric, `values[c]`.

    The `codes` have the shape (columns, rows). They are bytes, unless the panel is *counted*.
    """

    def __init__(self, is_label, offsets, values, codes=None):
        self.is_label, self.offsets, self.values = is_label, offsets, values
        self.width, self.n_bins = len(is_label), values.shape[2]
        self.n_detail, sizes = values.shape[1] - DEPTH, np.diff(offsets)
        if codes is not None:
            self.is_counted, self.n_rows = codes.dtype == np.uint32, codes.shape[1]
            if self.is_counted:
                self.labels = codes
            else:
                self.bins = codes
        if (
            not len(values) == len(sizes) == self.width or offsets[0]
            or not DEPTH <= values.shape[1] <= FSIC_COARSE
            or self.n_bins > FSIC_CODES or self.n_bins % BIN_MULTIPLE
            or not np.where(is_label, sizes > 0, sizes == DEPTH).all()
            or codes is not None and len(codes) != self.width
            or self.is_counted and not is_label.all()
        ):
            raise ValueError("the arrays do not describe the same columns")
        self.leading_offsets = np.append(0, np.where(is_label, sizes, 1).cumsum())
        self.code_offsets = np.append(0, np.where(is_label, sizes, self.n_bins).cumsum())
        self.n_features, self.n_leading = offsets[self.width], self.leading_offsets[self.width]
        self.n_codes = self.code_offsets[self.width]

    def features(self, Py_ssize_t start, Py_ssize_t stop, float[::1] space):
        """Return the smooth features of some rows, of shape (features, rows), in `space`."""
        self.check_rows(start, stop)
        if self.is_counted:
            raise ValueError("a counted panel has too many features to list")
        cdef Py_ssize_t count = stop - start, column, feature, row
        result = np.asarray(space[:self.n_features * count]).reshape(self.n_features, count)
        cdef const uint8_t *bins
        cdef float table[FSIC_CODES]
        cdef float *out = &space[0]
        with nogil:
            for column in range(self.width):
                bins = &self.bins[column, start]
                for feature in range(self.offsets[column + 1] - self.offsets[column]):
                    if self.is_label[column]:
                        for row in range(count):
                            out[row] = bins[row] == <uint8_t>feature
                    else:
                        self.look_up(column, feature, table)
                        for row in range(count):
                            out[row] = table[bins[row]]
                    out += count
        return result

    def count_codes(self, const int64_t[::1] ends, const int64_t[::1] rows, count_t[:, ::1] out):
        """Add the count of each column's codes in ``rows[ends[i]:ends[i + 1]]`` to `out[i]`."""
        cdef Py_ssize_t n_sets = ends.shape[0] - 1, column, index, i
        if ends[0] or ends[n_sets] != rows.shape[0] or (np.diff(ends) < 0).any():
            raise ValueError("the sets do not divide the rows")
        if out.shape[0] != n_sets or out.shape[1] != self.n_codes:
            raise ValueError("expected a count for each set and code")
        self.check_rows(np.min(rows, initial=0), np.max(rows, initial=0) + 1)
        cdef size_t size, code
        cdef count_t *counts
        cdef const int64_t *listed = &rows[0]
        cdef const uint8_t *bins
        cdef const uint32_t *labels
        with nogil:
            for column in range(self.width):
                size = self.code_offsets[column + 1] - self.code_offsets[column]
                if self.is_counted:
                    bins, labels = NULL, &self.labels[column, 0]
                else:
                    bins, labels = &self.bins[column, 0], NULL
                    size = min(size, <size_t>FSIC_CODES - 1)
                for index in range(n_sets):
                    counts = &out[index, self.code_offsets[column]]
                    for i in range(ends[index], ends[index + 1]):
                        code = labels[listed[i]] if labels else bins[listed[i]]
                        if code < size:
                            counts[code] += 1

    def detail_sums(self, Panel other not None, bint is_single):
        """Return the products of each column's detail with the other panel's leading features.

        They have the shape (columns, leading features, detail). Each block of rows may be summed in
        single precision.
        """
        result = np.zeros((self.width, other.n_leading, self.n_detail))
        if not self.n_detail:
            return result
        other.check_rows(0, self.n_rows)
        if other.is_counted:
            raise ValueError("a counted panel has too many features to list")
        cdef double[:, :, ::1] out = result
        cdef const int64_t[::1] columns = np.flatnonzero(
            np.asarray(self.values)[:, DEPTH].any(axis=1)
        ).astype(np.int64)
        cdef Scratch strip = Scratch(1, min(self.n_rows, STRIP_ROWS) * FSIC_STRIP)
        cdef uint16_t[:, ::1] rows = np.empty((self.width, min(self.n_rows, STRIP_ROWS)), np.uint16)
        cdef uint16_t[:, ::1] ends = np.empty((self.width, FSIC_CODES), np.uint16)
        cdef Py_ssize_t block, part, start, count, first, column, i
        cdef Py_ssize_t breadth = FSIC_STRIP << is_single
        with nogil:
            for block in range(ceil_div(self.n_rows, STRIP_ROWS)):
                start = block * STRIP_ROWS
                count = min(self.n_rows - start, STRIP_ROWS)
                for i in range(columns.shape[0]):
                    list_by_bin(&self.bins[columns[i], start], count, &rows[i, 0], &ends[i, 0])
                for part in range(ceil_div(other.n_leading, breadth)):
                    first = part * breadth
                    other.fill_strip(first, start, count, is_single, strip.start)
                    for i in range(columns.shape[0]):
                        column = columns[i]
                        kernels().sums_by_bin[is_single](
                            &rows[i, 0], &ends[i, 0], strip.start,
                            &self.values[column, FSIC_DEPTH, 0], self.n_detail, self.n_bins,
                            min(other.n_leading - first, breadth), &out[column, first, 0],
                        )
        return result

    def sums_by_pair(self, Panel other not None):
        """Sum one pair of columns at a time, which is faster against a few columns.

        Returns the products of the smooth features, and the `detail_sums` of both panels.
        """
        other.check_rows(0, self.n_rows)
        if self.is_counted or other.is_counted or FSIC_COARSE < max(
            np.diff(self.offsets).max(), np.diff(other.offsets).max()
        ):
            raise ValueError("a column has too many features to list")
        result = (
            np.empty((self.n_features, other.n_features)),
            np.zeros((self.width, other.n_leading, self.n_detail)),
            np.zeros((other.width, self.n_leading, other.n_detail)),
        )
        cdef double[:, ::1] cross = result[0]
        cdef double[:, :, ::1] own_detail = result[1], other_detail = result[2]
        cdef Scratch room = Scratch(3 + FSIC_CODES // FSIC_COARSE, FSIC_CODES * FSIC_COARSE)
        cdef fsic_binned x = fsic_binned(NULL, room.part(0), FSIC_CODES, FSIC_COARSE)
        cdef fsic_binned y = fsic_binned(NULL, room.part(1), FSIC_CODES, FSIC_COARSE)
        cdef double sums[FSIC_COARSE][FSIC_COARSE]
        cdef Py_ssize_t i, j, a, b
        with nogil:
            for i in range(self.width):
                self.look_up_all(i, room.part(0))
                for j in range(other.width):
                    other.look_up_all(j, room.part(1))
                    x.bins, y.bins = &self.bins[i, 0], &other.bins[j, 0]
                    kernels().binned_products(&x, &y, self.n_rows, 1, room.part(2), &sums[0][0])
                    for a in range(self.offsets[i + 1] - self.offsets[i]):
                        for b in range(other.offsets[j + 1] - other.offsets[j]):
                            cross[self.offsets[i] + a, other.offsets[j] + b] = sums[a][b]
                    for b in range(other.leading_offsets[j + 1] - other.leading_offsets[j]):
                        for a in range(0 if self.is_label[i] else self.n_detail):
                            own_detail[i, other.leading_offsets[j] + b, a] = sums[FSIC_DEPTH + a][b]
                    for a in range(self.leading_offsets[i + 1] - self.leading_offsets[i]):
                        for b in range(0 if other.is_label[j] else other.n_detail):
                            other_detail[j, self.leading_offsets[i] + a, b] = (
                                sums[a][FSIC_DEPTH + b]
                            )
        return result

    def sums_by_label(self, Panel other not None):
        """Sum the other panel's features within each label of this counted one.

        Returns the products of the smooth features, and the other's `detail_sums`.
        """
        other.check_rows(0, self.n_rows)
        if not self.is_counted:
            raise ValueError("expected a counted panel")
        all_cross = np.zeros((self.n_features, other.n_features))
        all_detail = np.zeros((other.width, self.n_features, other.n_detail))
        cdef double[:, ::1] cross = all_cross
        cdef double[:, :, ::1] detail = all_detail
        cdef Scratch sums = Scratch(1, self.n_features * FSIC_COARSE)
        cdef Py_ssize_t i, j, a, first, height, width, stride = other.n_features
        cdef const double *own
        cdef double *table
        with nogil:
            for i in range(self.width):
                first, height = self.offsets[i], self.offsets[i + 1] - self.offsets[i]
                for j in range(other.width):
                    table = &cross[first, other.offsets[j]]
                    width = other.offsets[j + 1] - other.offsets[j]
                    if other.is_counted:
                        count_pairs(self, i, &other.labels[j, 0], width, table, stride)
                    elif other.is_label[j]:
                        count_pairs(self, i, &other.bins[j, 0], width, table, stride)
                    else:
                        self.sum_by_label(i, other, j, sums.start)
                        for a in range(height):
                            own = sums.start + a * FSIC_COARSE
                            memcpy(table + a * stride, own, width * sizeof(double))
                            memcpy(
                                &detail[j, first + a, 0], own + width,
                                other.n_detail * sizeof(double),
                            )
        return all_cross, all_detail

    cdef void sum_by_label(
        self, Py_ssize_t column, Panel other, Py_ssize_t numbers, double *out
    ) noexcept nogil:
        kernels().sums_by_label(
            &self.labels[column, 0], self.offsets[column + 1] - self.offsets[column],
            &other.bins[numbers, 0], self.n_rows, &other.values[numbers, 0, 0],
            FSIC_DEPTH + other.n_detail, other.n_bins, out,
        )

    cdef void fill_strip(
        self, Py_ssize_t first, Py_ssize_t start, Py_ssize_t count, bint is_single, double *strip
    ) noexcept nogil:
        """Write the leading features from the `first` on, for one row after another."""
        cdef Py_ssize_t column = 0, feature, row
        cdef const uint8_t *bins
        cdef float table[FSIC_CODES]
        for feature in range(first, min(first + (FSIC_STRIP << is_single), self.n_leading)):
            while self.leading_offsets[column + 1] <= feature:
                column += 1
            self.look_up(column, feature - self.leading_offsets[column], table)
            bins = &self.bins[column, start]
            for row in range(count):
                if is_single:
                    (<float *>strip)[2 * row * FSIC_STRIP + feature - first] = table[bins[row]]
                else:
                    strip[row * FSIC_STRIP + feature - first] = table[bins[row]]

    cdef void look_up_all(self, Py_ssize_t column, double *out) noexcept nogil:
        """Write `FSIC_COARSE` features for each code: the smooth ones, and then the detail."""
        cdef Py_ssize_t size = self.offsets[column + 1] - self.offsets[column], feature, code
        memset(out, 0, FSIC_CODES * FSIC_COARSE * sizeof(double))
        if self.is_label[column]:
            for code in range(size):
                out[code * FSIC_COARSE + code] = 1
            return
        for feature in range(size + self.n_detail):
            for code in range(self.n_bins):
                out[code * FSIC_COARSE + feature] = self.values[column, feature, code]

    cdef void look_up(self, Py_ssize_t column, Py_ssize_t feature, float *out) noexcept nogil:
        """Write a feature's value for each code."""
        memset(out, 0, FSIC_CODES * sizeof(float))
        if self.is_label[column]:
            out[<uint8_t>feature] = 1
        else:
            memcpy(out, &self.values[column, feature, 0], self.n_bins * sizeof(float))

    cdef int check_rows(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        if not 0 <= start < stop <= self.n_rows:
            raise ValueError(f"expected some of {self.n_rows} rows, got {start} to {stop}")
        return 0


cdef void list_by_bin(
    const uint8_t *bins, Py_ssize_t n_rows, uint16_t *rows, uint16_t *ends
) noexcept nogil:
    """Order the rows by a counting sort. Each bin's place moves from its start to its end."""
    cdef Py_ssize_t row, code, start = 0
    memset(ends, 0, FSIC_CODES * sizeof(uint16_t))
    for row in range(n_rows):
        ends[bins[row]] += 1
    for code in range(FSIC_CODES):
        ends[code], start = start, start + ends[code]
    for row in range(n_rows):
        code = bins[row]
        start = ends[code]
        rows[start], ends[code] = row, start + 1


cdef void count_pairs(
    Panel x, Py_ssize_t column, const code_t *codes, size_t width, double *table, size_t stride
) noexcept nogil:
    cdef const uint32_t *labels = &x.labels[column, 0]
    cdef size_t height = x.offsets[column + 1] - x.offsets[column]
    cdef Py_ssize_t row
    for row in range(x.n_rows):
        if labels[row] < height and codes[row] < width:
            table[labels[row] * stride + codes[row]] += 1
