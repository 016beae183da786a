"""The cells of a grid: every group of x's features against every group of y's.

``csrc/tails.h`` gives each cell a p-value. Here they are combined as S = Σ weight/p, the
inverse of their weighted harmonic mean (Wilson, 2019).
"""

import numpy as np

from libc.math cimport INFINITY, exp, log, sqrt
from libc.stdint cimport int64_t, uint8_t

from fsic_fast._core._runtime cimport (
    FSIC_CELL_PADDING,
    FSIC_RANK,
    FSIC_RARITY,
    FSIC_TRAITS,
    Scratch,
    kernels,
)
from fsic_fast._core._traits cimport Moments, describe, effective_rows, inflate

# Features are of order 1 and rounded to single precision, so less variance than this is noise.
cdef double MIN_VARIANCE = 1e-10


cdef class Side:
    """What the null needs of one side's groups. Constant groups are left out; singles come first.

    `moments` are a `GridSide`'s. `kernel_skewness` is that of the inner product of two rows;
    no more is believed than that of equal clusters. Each kind's weight is shared among its
    groups in proportion to their `shares`.
    """

    cdef readonly Py_ssize_t count
    cdef readonly object groups, weights, ranks, rarities
    cdef Py_ssize_t n_singles, n_lines, stride, n_kinds
    cdef int64_t[::1] starts, stops, kinds
    cdef double[:, ::1] traits
    # A group's eigenvalues are about `scale`; a single's is its variance.
    cdef double[::1] scale, weight

    def __init__(
        self, const double[:, ::1] moments, const int64_t[::1] starts, const int64_t[::1] stops,
        const int64_t[::1] kinds, const double[::1] shares, const double[::1] n_values,
        const double[::1] kernel_skewness, const double[::1] kind_weights, double n,
    ):
        cdef Py_ssize_t size = starts.shape[0], g, i = 0
        cdef bint is_single
        cdef Moments group
        self.n_kinds, self.stride = kind_weights.shape[0], size + FSIC_CELL_PADDING
        whole, real = np.empty((4, size), np.int64), np.ones((FSIC_TRAITS + 2, self.stride))
        cdef int64_t[:, ::1] integers = whole
        cdef double[:, ::1] floats = real
        self.starts, self.stops, self.kinds = integers[0], integers[1], integers[2]
        self.traits, self.scale, self.weight = floats, floats[FSIC_TRAITS], floats[FSIC_TRAITS + 1]
        cdef Scratch totals = Scratch(1, self.n_kinds)
        for is_single in (True, False):
            self.n_singles = i
            for g in range(size):
                if (stops[g] - starts[g] == 1) == is_single and (
                    shares[g] > 0 and moments[0, g] > MIN_VARIANCE
                ):
                    self.starts[i], self.stops[i], self.kinds[i] = starts[g], stops[g], kinds[g]
                    integers[3, i], self.n_lines = g, max(self.n_lines, stops[g])
                    totals.start[kinds[g]] += shares[g]
                    group = Moments(
                        moments[0, g], moments[1, g], moments[2, g], moments[3, g], moments[4, g],
                        moments[5, g], kernel_skewness[g], n_values[g], is_single,
                    )
                    self.scale[i] = describe(&group, n, &self.traits[0, i], self.stride)
                    i += 1
        self.count = i
        for i in range(self.count):
            g = integers[3, i]
            self.weight[i] = kind_weights[kinds[g]] * shares[g] / totals.start[kinds[g]]
        self.groups, self.weights = whole[3, :self.count], real[FSIC_TRAITS + 1, :self.count]
        self.ranks, self.rarities = real[FSIC_RANK, :self.count], real[FSIC_RARITY, :self.count]


cdef class Grid:
    """A cell weighs the product of its groups' weights, times `bonus` if they are of one kind.

    Rows that depend on one another multiply the mean of each statistic by the `inflation`.
    """

    cdef Side x, y
    cdef double n, bonus, log_total, inflation
    # The logarithm of the cells' effective number. They overlap, and act like e times fewer
    # independent ones, so it is the entropy of their weights less 1.
    cdef readonly double entropy

    def __init__(self, Side x, Side y, double n, double bonus, double inflation):
        self.x, self.y, self.n, self.bonus, self.inflation = x, y, n, bonus, inflation
        cdef Scratch sums = Scratch(4, x.n_kinds)
        cdef Side side
        cdef Py_ssize_t i, j
        cdef double total = 0, weighted_logs = 0, factor, product
        for j, side in enumerate((x, y)):
            for i in range(side.count):
                sums.part(j)[side.kinds[i]] += side.weight[i]
                sums.part(2 + j)[side.kinds[i]] += side.weight[i] * log(side.weight[i])
        for i in range(x.n_kinds):
            for j in range(x.n_kinds):
                factor, product = bonus if i == j else 1, sums.part(0)[i] * sums.part(1)[j]
                total += factor * product
                weighted_logs += factor * (
                    sums.part(2)[i] * sums.part(1)[j] + sums.part(0)[i] * sums.part(3)[j]
                    + (product * log(bonus) if i == j else 0)
                )
        self.log_total = log(total)
        self.entropy = max(self.log_total - weighted_logs / total - 1, 0)

    def log_inverse_p(self, const double[:, :, ::1] covariances):
        """Return ln S for each matrix of covariances between the two sides' features."""
        result = np.empty(covariances.shape[0])
        cdef double[::1] out = result
        cdef Scratch scratch = self.scratch_for(covariances.shape[1], covariances.shape[2])
        cdef Py_ssize_t index
        with nogil:
            for index in range(covariances.shape[0]):
                out[index] = self.combine(covariances[index], scratch, NULL)
        return result

    def cells(self, const double[:, ::1] covariances):
        """Return each cell's statistic, and ln(weight/p), as two matrices."""
        result = np.empty((2, self.x.count, self.y.count))
        cdef double[:, :, ::1] out = result
        cdef Scratch scratch = self.scratch_for(covariances.shape[0], covariances.shape[1])
        with nogil:
            self.combine(covariances, scratch, &out[0, 0, 0])
        return result

    cdef Scratch scratch_for(self, Py_ssize_t n_rows, Py_ssize_t n_columns):
        if n_rows < self.x.n_lines or n_columns < self.y.n_lines:
            raise ValueError("expected a covariance for each pair of features")
        cdef Scratch scratch = Scratch(8, max(self.y.stride, self.y.n_lines + 1))
        cdef Py_ssize_t j
        for j in range(self.y.count):
            scratch.part(4)[j] = 1 / sqrt(self.y.scale[j])
        for j in range(self.y.stride):
            scratch.part(6)[j], scratch.part(7)[j] = self.n, effective_rows(self.n, self.inflation)
        return scratch

    cdef double combine(
        self, const double[:, ::1] covariances, Scratch scratch, double *cells
    ) noexcept nogil:
        cdef double *values = scratch.part(0)
        cdef double *log_pvalues = scratch.part(1)
        cdef double *weights = scratch.part(2)
        cdef double *log_weights = scratch.part(5)
        cdef Py_ssize_t count = self.y.count, n_signed, kind = -1, i, j
        # The sum is kept as a multiple of the largest 1/p so far, which may be past float64.
        cdef double total = 0, lowest = 0, least, log_weight
        cdef double traits[FSIC_TRAITS]
        for i in range(self.x.count):
            n_signed = self.y.n_singles if i < self.x.n_singles else 0
            self.row_statistics(covariances, i, n_signed, scratch)
            for j in range(FSIC_TRAITS):
                traits[j] = self.x.traits[j, i]
            inflate(traits, 1, self.inflation)
            kernels().single_tails(
                values, traits, 1, &self.y.traits[0, 0], self.y.stride, scratch.part(7), n_signed,
                log_pvalues,
            )
            kernels().group_tails(
                values + n_signed, traits, 1, &self.y.traits[0, n_signed], self.y.stride,
                scratch.part(6), count - n_signed, log_pvalues + n_signed,
            )
            if kind != self.x.kinds[i]:
                kind = self.x.kinds[i]
                for j in range(count):
                    weights[j] = self.y.weight[j] * (self.bonus if self.y.kinds[j] == kind else 1)
                for j in range(count if cells else 0):
                    log_weights[j] = log(weights[j]) - self.log_total
            least = lowest
            for j in range(count):
                if log_pvalues[j] < least:
                    least = log_pvalues[j]
            if least < lowest:
                total, lowest = total * exp(least - lowest), least
            total += self.x.weight[i] * kernels().weighted_inverses(
                log_pvalues, weights, lowest, count
            )
            if cells:
                log_weight = log(self.x.weight[i])
                for j in range(count):
                    cells[i * count + j] = values[j] * values[j] if j < n_signed else values[j]
                    cells[(self.x.count + i) * count + j] = (
                        log_weight + log_weights[j] - log_pvalues[j]
                    )
        return max(log(total) - lowest - self.log_total, 0)

    cdef void row_statistics(
        self, const double[:, ::1] covariances, Py_ssize_t i, Py_ssize_t n_signed, Scratch scratch
    ) noexcept nogil:
        """Write group i's z against the first `n_signed` groups, and its statistic after them."""
        cdef double *values = scratch.part(0)
        cdef double *squares = scratch.part(3)
        cdef const double *inverse_roots = scratch.part(4)
        cdef const double *row = &covariances[self.x.starts[i], 0]
        cdef double factor = (self.n - 1) / (self.x.scale[i] * self.inflation)
        cdef double root = sqrt(factor), total
        cdef Py_ssize_t n_lines = self.y.n_lines, a, j
        for j in range(n_signed):
            values[j] = row[self.y.starts[j]] * root * inverse_roots[j]
        for j in range(n_lines):
            squares[j] = row[j] * row[j]
        for a in range(self.x.starts[i] + 1, self.x.stops[i]):
            row = &covariances[a, 0]
            for j in range(n_lines):
                squares[j] += row[j] * row[j]
        for j in range(n_signed, self.y.count):
            total = 0
            for a in range(self.y.starts[j], self.y.stops[j]):
                total += squares[a]
            values[j] = total * factor * inverse_roots[j] * inverse_roots[j]


def group_traits(
    const double[:, ::1] moments, const uint8_t[::1] is_single, const double[::1] n_values, double n
):
    """Return what `cell_tails` needs of each group, from its column of a `GridSide`'s moments.

    The first row holds the ranks. A constant group gets the traits of a normal feature.
    """
    cdef Py_ssize_t size = moments.shape[1], g
    if moments.shape[0] != 6 or not size == is_single.shape[0] == n_values.shape[0]:
        raise ValueError("expected six moments for each group")
    result = np.ones((FSIC_TRAITS, size + FSIC_CELL_PADDING))
    cdef double[:, ::1] traits = result
    cdef Moments group
    for g in range(size):
        group = Moments(1, 1, 1, 0, 3, INFINITY, INFINITY, INFINITY, is_single[g])
        if moments[0, g] > MIN_VARIANCE:
            group = Moments(
                moments[0, g], moments[1, g], moments[2, g], moments[3, g], moments[4, g],
                moments[5, g], INFINITY, n_values[g], is_single[g],
            )
        describe(&group, n, &traits[0, g], traits.shape[1])
    return result


def cell_tails(
    const double[:, ::1] values, const double[:, ::1] x, const double[:, ::1] y,
    Py_ssize_t x_singles, Py_ssize_t y_singles, double n, const double[:, :] inflation,
):
    """Return ln p for each cell, from the `group_traits` of both sides, whose singles come first.

    A cell of two singles has a z-score. Any other has a sum of squares, whose mean under the
    null is the product of its groups' ranks. They have been divided by the `inflation` already.
    """
    cdef Py_ssize_t height = values.shape[0], width = values.shape[1], n_signed, trait, i, j
    if not (
        x.shape[0] == y.shape[0] == FSIC_TRAITS and 0 <= y_singles <= width
        and (inflation.shape[0], inflation.shape[1]) == (height, width)
        and (x.shape[1], y.shape[1]) == (height + FSIC_CELL_PADDING, width + FSIC_CELL_PADDING)
    ):
        raise ValueError("expected the traits of each group")
    result = np.empty((height, width))
    cdef double[:, ::1] out = result
    cdef Scratch scratch = Scratch(4, y.shape[1])
    cdef double[:, ::1] inflated = np.array(y)
    cdef double *row = scratch.part(0)
    cdef double *n_rows = scratch.part(1)
    cdef double *tails = scratch.part(2)
    cdef double *n_effective = scratch.part(3)
    with nogil:
        for j in range(y.shape[1]):
            n_rows[j] = n_effective[j] = n
        for i in range(height):
            n_signed = y_singles if i < x_singles else 0
            for j in range(width):
                row[j], n_effective[j] = values[i, j], effective_rows(n, inflation[i, j])
                for trait in range(FSIC_TRAITS):
                    inflated[trait, j] = y[trait, j]
                inflate(&inflated[0, j], y.shape[1], inflation[i, j])
            kernels().single_tails(
                row, &x[0, i], x.shape[1], &y[0, 0], y.shape[1], n_effective, n_signed, tails
            )
            kernels().group_tails(
                row + n_signed, &x[0, i], x.shape[1], &inflated[0, n_signed], y.shape[1], n_rows,
                width - n_signed, tails + n_signed,
            )
            for j in range(width):
                out[i, j] = tails[j]
    return result


def harmonic_tail(double log_inverse_p, double entropy):
    """Return ln p for S = exp(`log_inverse_p`), if the cells' weights have this entropy.

    It takes the cells to be independent; see ``csrc/tails.h``.
    """
    cdef Scratch padded = Scratch(2, FSIC_CELL_PADDING)
    padded.part(0)[0], padded.part(1)[0] = log_inverse_p, entropy
    kernels().harmonic_tails(padded.part(0), padded.part(1), 1)
    return padded.part(0)[0]


def harmonic_tails(log_inverse_p, entropy):
    """Return `harmonic_tail` for two arrays of one shape."""
    cdef Py_ssize_t count = log_inverse_p.size
    padded = np.zeros((2, count + FSIC_CELL_PADDING))
    padded[0, :count], padded[1, :count] = log_inverse_p.ravel(), entropy.ravel()
    cdef double[:, ::1] view = padded
    with nogil:
        kernels().harmonic_tails(&view[0, 0], &view[1, 0], count)
    return padded[0, :count].reshape(log_inverse_p.shape).copy()
