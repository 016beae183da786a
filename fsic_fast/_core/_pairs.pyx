"""The statistic and the null of `pairwise`: a small grid for each pair of columns in a tile.

A numeric column has DEPTH single features and its detail, and a column of labels has one group.
Each pair is centred and scaled on the rows that it shares, from the counts of its codes there.
The tails and their harmonic mean are those of `independence_test`, for a row of the tile at a time.
"""

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE

from libc.math cimport INFINITY, NAN, fabs, log, sqrt
from libc.stdint cimport int8_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fsic_fast._core._effects cimport (
    Cell,
    Effect,
    best_fit,
    correlation_ratio,
    label_effect,
    label_ratio,
    largest_singular_value,
    numeric_effect,
    rare_below,
    shrunk_by_pvalue,
    with_detail,
)
from fsic_fast._core._panels cimport Panel, code_t
from fsic_fast._core._runtime cimport (
    FSIC_CELL_PADDING,
    FSIC_COARSE,
    FSIC_CODES,
    FSIC_DEPTH,
    FSIC_KURTOSIS,
    FSIC_MAX_LANES,
    FSIC_RANK,
    FSIC_SKEWNESS,
    FSIC_TRAITS,
    Scratch,
    fsic_norms,
    kernels,
)
from fsic_fast._core._traits cimport Moments, describe, effective_rows, inflate

cdef enum:
    MIN_ROWS = 4
    # A column's groups: its smooth ones, of which the first leads, and then its detail.
    DETAIL = FSIC_DEPTH
    N_GROUPS = DETAIL + 1
    # A pair's cells: labels against each smooth group, the detail of x and of y, and the singles.
    X_DETAIL = FSIC_DEPTH
    Y_DETAIL = X_DETAIL + 1
    FIRST_SINGLE = Y_DETAIL + 1
    N_CELLS = FIRST_SINGLE + FSIC_DEPTH * FSIC_DEPTH
    # The fields of a single feature, after its traits.
    MEAN = FSIC_TRAITS
    INVERSE_ROOT = MEAN + 1
    WEIGHT = MEAN + 2
    N_FIELDS = MEAN + 3
    # The Cholesky factor of a column's features, and then their rank, which is 0 until it is made.
    FACTOR_RANK = FSIC_COARSE * FSIC_COARSE
    FACTOR_SIZE = FACTOR_RANK + 1

cdef double LOG_SIGNIFICANCE = log(SIGNIFICANCE)
# On the shared rows, a feature needs this share of its mean square as variance, or its products
# would be lost to cancellation. Its variance on all rows is about 1.
cdef double MIN_VARIANCE_SHARE = 1e-6, MIN_VARIANCE = 1e-10
# A column's detail keeps the shape of its covariance on this share of its rows, if they are so
# evenly spread that the squared means of its features sum to less than that.
cdef double EVEN_SHARE = 0.8, EVEN_MEANS = 0.01
# Sums in single precision cannot fit a feature that has less than this share of its own.
cdef double NEW_SHARE = 1e-4


# One column on the rows that it shares with another. A constant group has the weight 0.
cdef struct Description:
    bint is_label, varies
    Py_ssize_t column, first_feature, n_features
    # If the smooth features were made orthogonal again: what each lost of the earlier ones.
    bint is_refitted
    double slopes[FSIC_DEPTH][FSIC_DEPTH]
    # These two are of the smooth groups, whose weights sum to 1.
    double entropy, rank
    # The weight of the other side's detail against the leading group, and its −w·ln w.
    double facing_weight, facing_entropy
    double weights[N_GROUPS]
    double means[FSIC_COARSE]
    double inverse_roots[N_GROUPS]  # of the groups' scales
    double traits[N_GROUPS][FSIC_TRAITS]
    Moments detail


cdef class TileSide:
    """A panel's columns, with the `counts` of their codes, and their `detail_sums`.

    `missing` has those counts in the gaps of each column of the other side, if there are any.
    `weights` are those of a numeric column's groups. A label weighs 1/max(its count,
    `fewest_rows`). The `descriptions` of an `earlier` side with these counts save work.
    """

    cdef Panel panel
    cdef const double[::1] counts
    cdef const uint8_t[:, ::1] missing
    cdef const double[:, :, ::1] detail
    cdef Py_ssize_t count_bytes, most_codes, n_others
    cdef bint is_shared
    cdef double fewest_rows
    cdef double weights[N_GROUPS]
    # The entropy of the weights of each subset of the smooth features, which its bits name.
    cdef double entropies[1 << FSIC_DEPTH]
    cdef Scratch memory, factors
    cdef readonly Scratch descriptions
    # Each column on all of its own rows, and their number.
    cdef Description *whole
    cdef double *n_present
    # The last `ratio`, if it took all the column's features. The effect size is at least that.
    cdef double detailed_ratio
    # Of the last column that was counted: each code's rows, and its share or a label's weight.
    cdef double *rows
    cdef double *shares
    # Of the last numeric column that was described: its features in each bin.
    cdef double *centred

    def __init__(
        self, Panel panel not None, counts, missing, detail, weights, fewest_rows, Scratch earlier
    ):
        self.panel, self.counts, self.detail = panel, counts.astype(float), detail
        self.missing, self.count_bytes = missing.view(np.uint8), missing.itemsize
        self.n_others, self.is_shared = len(missing), not missing.any()
        self.weights, self.fewest_rows = weights, fewest_rows
        if not len(counts) == missing.shape[1] == panel.n_codes:
            raise ValueError("expected a count for each code")
        cdef Py_ssize_t subset, f, column
        cdef double total, weighted_logs
        for subset in range(1, 1 << FSIC_DEPTH):
            total = weighted_logs = 0
            for f in range(FSIC_DEPTH):
                if subset >> f & 1:
                    total += self.weights[f]
                    weighted_logs += self.weights[f] * log(self.weights[f])
            self.entropies[subset] = log(total) - weighted_logs / total

        self.most_codes = np.diff(panel.code_offsets).max()
        cdef Py_ssize_t n_centred = (FSIC_COARSE + FSIC_MAX_LANES) * FSIC_CODES
        self.memory = Scratch(1, n_centred + 2 * self.most_codes + panel.width)
        self.factors = Scratch(1, FACTOR_SIZE * (panel.width + 1) if panel.n_detail else 1)
        self.centred, self.shares = self.memory.start, self.memory.start + n_centred
        self.rows = self.shares + self.most_codes
        self.n_present = self.rows + self.most_codes
        cdef bint is_new = earlier is None
        self.descriptions = room_for_descriptions(panel.width) if is_new else earlier
        self.whole = <Description *>self.descriptions.start
        with nogil:
            for column in range(panel.width):
                for f in range(panel.code_offsets[column], panel.code_offsets[column + 1]):
                    self.n_present[column] += self.counts[f]
                if is_new:
                    self.describe_column(column, 0, self.n_present[column], self.whole + column)

    cdef void count(self, Py_ssize_t column, Py_ssize_t other, double n) noexcept nogil:
        """Count a column's codes on the n rows that it shares with the `other`."""
        cdef Py_ssize_t first = self.panel.code_offsets[column], code
        cdef Py_ssize_t size = self.panel.code_offsets[column + 1] - first
        cdef const uint8_t *missing
        cdef Py_ssize_t count_bytes = self.count_bytes
        cdef double per_row = 1 / n
        cdef double *rows = self.rows
        cdef double *shares = self.shares
        memcpy(rows, &self.counts[first], size * sizeof(double))
        if n < self.n_present[column] and not self.is_shared:
            missing = &self.missing[other, first * self.count_bytes]
            # The usual size has a loop of its own, which the compiler can vectorise.
            for code in range(size if count_bytes == 1 else 0):
                rows[code] -= missing[code]
            for code in range(size if count_bytes > 1 else 0):
                rows[code] -= (
                    (<const uint16_t *>missing)[code] if count_bytes == 2
                    else (<const uint32_t *>missing)[code] if count_bytes == 4
                    else (<const int64_t *>missing)[code]
                )
        if self.panel.is_label[column]:
            for code in range(size):
                self.shares[code] = 1 / max(self.rows[code], self.fewest_rows)
        else:
            for code in range(size):
                shares[code] = rows[code] * per_row

    cdef void describe_beside(
        self, Py_ssize_t column, Py_ssize_t other, double n, Description *out
    ) noexcept nogil:
        if n == self.n_present[column]:
            out[0] = self.whole[column]
        else:
            self.describe_column(column, other, n, out)

    cdef void describe_column(
        self, Py_ssize_t column, Py_ssize_t other, double n, Description *out
    ) noexcept nogil:
        memset(out, 0, sizeof(Description))
        out.column, out.is_label = column, self.panel.is_label[column]
        out.first_feature = self.panel.offsets[column]
        out.n_features = self.panel.offsets[column + 1] - out.first_feature
        if n < MIN_ROWS:
            return
        self.count(column, other, n)
        if out.is_label:
            self.describe_labels(n, out)
        else:
            self.describe_numbers(n, out)
        out.facing_weight = self.weights[DETAIL] * out.weights[0]
        if out.facing_weight:
            out.facing_entropy = -out.facing_weight * log(out.facing_weight)

    cdef void describe_numbers(self, double n, Description *out) noexcept nogil:
        cdef Py_ssize_t n_bins = self.panel.n_bins, n_values = 0, b
        cdef double covariances[FSIC_MAX_LANES]
        cdef double total = 0, floor, slope
        cdef double *feature
        cdef fsic_norms norms
        cdef Moments single
        cdef int f, earlier, varying = 0
        for b in range(n_bins):
            n_values += self.rows[b] > 0
        kernels().centre_bins(
            &self.panel.values[out.column, 0, 0], FSIC_DEPTH, self.shares, n_bins, self.centred,
            out.means,
        )
        # On a part of a column's range, its features are nearly collinear, and would all ask for
        # a trend. Gram-Schmidt makes them orthogonal again.
        out.is_refitted = n < self.n_present[out.column]
        for f in range(FSIC_DEPTH):
            feature, floor = self.centred + f * n_bins, out.means[f] ** 2
            if out.is_refitted and f:
                kernels().bin_covariances(
                    feature, self.centred, f + 1, self.shares, n_bins, covariances
                )
                floor += covariances[f]
                for earlier in range(f):
                    slope = covariances[earlier] * out.inverse_roots[earlier] ** 2
                    out.slopes[f][earlier] = slope
                    out.means[f] -= slope * out.means[earlier]
                    for b in range(n_bins):
                        feature[b] -= slope * self.centred[earlier * n_bins + b]
            kernels().norm_moments(feature, 1, self.shares, n_bins, &norms)
            if norms.second > MIN_VARIANCE_SHARE * floor + MIN_VARIANCE:
                single = Moments(
                    norms.second, norms.second ** 2, 1, norms.third, norms.fourth, norms.largest,
                    0, n_values, True,
                )
                out.inverse_roots[f] = 1 / sqrt(describe(&single, n, out.traits[f], 1))
                total, varying, out.rank = total + self.weights[f], varying | 1 << f, out.rank + 1
        out.varies, out.entropy = varying != 0, self.entropies[varying]
        for f in range(FSIC_DEPTH):
            out.weights[f] = self.weights[f] / total if varying >> f & 1 else 0
        if not (out.varies and self.panel.n_detail):
            return
        if not (out.is_refitted and self.scale_detail(n, out)):
            self.describe_detail(n, n_values, out)
        if out.detail.trace > MIN_VARIANCE:
            out.inverse_roots[DETAIL] = 1 / sqrt(describe(&out.detail, n, out.traits[DETAIL], 1))
            out.weights[DETAIL] = 1

    cdef bint scale_detail(self, double n, Description *out) noexcept nogil:
        """Where gaps fall evenly, only the means and the trace need be found anew.

        If the rows are thinned by a function w of the rank, tr G² grows by the mean of w². By
        Parseval's identity, that is about 1 plus the squared means of the cosines.
        """
        cdef const Moments *whole = &self.whole[out.column].detail
        if not (n > EVEN_SHARE * self.n_present[out.column] and whole.trace > MIN_VARIANCE):
            return False
        cdef double uneven = 0, trace = kernels().bin_means(
            &self.panel.values[out.column, FSIC_DEPTH, 0], self.panel.n_detail, self.shares,
            self.panel.n_bins, out.means + FSIC_DEPTH,
        )
        cdef int f
        for f in range(FSIC_COARSE):
            uneven += (out.means[f] - self.whole[out.column].means[f]) ** 2
            trace -= out.means[f] ** 2 if f >= FSIC_DEPTH else 0
        if uneven >= EVEN_MEANS:
            return False
        cdef double ratio = trace / whole.trace
        out.detail = whole[0]
        out.detail.trace, out.detail.squares = trace, whole.squares * ratio * ratio * (1 + uneven)
        out.detail.fourth = whole.fourth * ratio * ratio
        return True

    cdef void centre_detail(self, Py_ssize_t column, double *means) noexcept nogil:
        if self.panel.n_detail:
            kernels().centre_bins(
                &self.panel.values[column, FSIC_DEPTH, 0], self.panel.n_detail, self.shares,
                self.panel.n_bins, self.centred + FSIC_DEPTH * self.panel.n_bins,
                means + FSIC_DEPTH,
            )

    cdef void describe_detail(self, double n, double n_values, Description *out) noexcept nogil:
        cdef Py_ssize_t n_bins = self.panel.n_bins, size = self.panel.n_detail, f, g
        cdef const double *detail = self.centred + FSIC_DEPTH * n_bins
        cdef double covariances[FSIC_COARSE]
        cdef double row_sums[FSIC_COARSE]
        cdef double squares = 0, largest = 0
        cdef fsic_norms norms
        self.centre_detail(out.column, out.means)
        kernels().norm_moments(detail, size, self.shares, n_bins, &norms)
        out.detail.trace = norms.second
        if not norms.second > MIN_VARIANCE:
            return
        for f in range(size):
            kernels().bin_covariances(
                detail + f * n_bins, detail, f + 1, self.shares, n_bins, covariances
            )
            row_sums[f] = covariances[f]
            squares += covariances[f] ** 2
            for g in range(f):
                row_sums[f] += fabs(covariances[g])
                row_sums[g] += fabs(covariances[g])
                squares += 2 * covariances[g] ** 2
        # Gershgorin's circles bound the largest eigenvalue. On all rows it is at most 1.
        for f in range(size):
            largest = max(largest, row_sums[f])
        largest = min(largest, self.n_present[out.column] / n)
        out.detail = Moments(
            norms.second, squares, max(squares / (largest * largest), 1), 0, norms.fourth,
            norms.largest, INFINITY, n_values, False,
        )

    cdef void describe_labels(self, double n, Description *out) noexcept nogil:
        """With shares p and weights w, the indicators' covariance is √w·(diag p − ppᵀ)·√w.

        A row of label l has the squared norm w(1 − 2p) + Σwp².
        """
        cdef Moments group = Moments(0, 0, 1, 0, 0, 0, INFINITY, 0, False)
        cdef double shared = 0, top = 0, per_row = 1 / n, p, w, norm
        cdef Py_ssize_t label
        for label in range(out.n_features):
            p, w = self.rows[label] * per_row, n * self.shares[label]
            shared, top = shared + w * p * p, max(top, w * p)
            group.squares += w * w * p * p * (1 - 2 * p)
            group.n_values += p > 0
        if group.n_values < 2:
            return
        for label in range(out.n_features):
            p = self.rows[label] * per_row
            if p > 0:
                norm = n * self.shares[label] * (1 - 2 * p) + shared
                group.trace += p * norm
                group.fourth += p * norm * norm
                group.largest = max(group.largest, norm)
        group.squares += shared * shared
        group.shape = max(group.squares / (top * top), 1)
        out.inverse_roots[0] = 1 / sqrt(describe(&group, n, out.traits[0], 1))
        out.varies, out.weights[0], out.rank = True, 1, group.n_values - 1

    cdef double weighted_squares(self, Py_ssize_t n_labels) noexcept nogil:
        """Return Σ weight·count² over the labels that were last counted."""
        cdef double total = 0
        cdef Py_ssize_t label
        for label in range(n_labels):
            total += self.shares[label] * self.rows[label] ** 2
        return total

    cdef inline const double *detail_of(self, Py_ssize_t column, Py_ssize_t leading) noexcept nogil:
        return &self.detail[column, leading, 0]

    cdef double fit(
        self, const Description *own, Py_ssize_t other, double n, const double *correlations,
        Py_ssize_t height,
    ) noexcept nogil:
        """Return how well the best sum of all a column's features follows the other side.

        `correlations` has a row for each of that side's leading features. The detail is not
        orthonormal, so the sum's variance is taken from its values in the bins.
        """
        cdef Description again
        cdef double direction[2 * FSIC_COARSE]
        cdef double fitted[FSIC_CODES]
        cdef Py_ssize_t n_bins = self.panel.n_bins, f, b
        cdef double factor
        cdef double covariance = largest_singular_value(
            correlations, height, FSIC_COARSE, direction
        )
        cdef fsic_norms norms
        self.describe_column(own.column, other, n, &again)
        self.centre_detail(own.column, again.means)
        memset(fitted, 0, sizeof(fitted))
        for f in range(FSIC_DEPTH + self.panel.n_detail):
            factor = direction[f] * feature_scale(own, f, n)
            for b in range(n_bins):
                fitted[b] += factor * self.centred[f * n_bins + b]
        kernels().norm_moments(fitted, 1, self.shares, n_bins, &norms)
        factor = rarity_scale(norms.fourth / norms.second ** 2, own.rank, n)
        return min(covariance * factor / sqrt(norms.second), 1)

    cdef double ratio(
        self, const Description *own, Py_ssize_t other, double n, double n_effective,
        const double *sums, Py_ssize_t height, double variance,
    ) noexcept nogil:
        """Return the root of the share of some targets' `variance` that a numeric column explains.

        `sums` has a row for each target: its products with the column's centred features.
        """
        cdef double squares[3]
        cdef double ks[3]
        cdef double product, scale = 1 / (n * n * variance)
        cdef double *factor = self.factors.start + own.column * FACTOR_SIZE
        cdef Py_ssize_t target, f
        squares[0], squares[1], ks[0], ks[1] = 0, 0, 1, own.rank
        for target in range(height):
            for f in range(FSIC_DEPTH):
                product = sums[target * FSIC_COARSE + f] * own.inverse_roots[f]
                squares[f > 0] += scale * product * product
        squares[1] += squares[0]
        cdef int best = best_fit(squares, ks, 2, n_effective)
        if own.weights[DETAIL]:
            if not factor[FACTOR_RANK]:
                self.factorise(own.column, other, self.n_present[own.column], factor)
            squares[2], ks[2] = scale * solved_squares(factor, sums, height), factor[FACTOR_RANK]
            # On fewer rows, the whole column's factor only tells whether a new one will pay.
            if own.is_refitted and best_fit(squares, ks, 3, n_effective) == 2:
                factor = self.factors.start + self.panel.width * FACTOR_SIZE
                self.factorise(own.column, other, n, factor)
                squares[2] = scale * solved_squares(factor, sums, height)
                ks[2] = factor[FACTOR_RANK]
            best = best_fit(squares, ks, 3, n_effective)
        cdef double found = correlation_ratio(squares[best], ks[best], n_effective)
        self.detailed_ratio = found if best == 2 else 0
        return found

    cdef void factorise(
        self, Py_ssize_t column, Py_ssize_t other, double n, double *factor
    ) noexcept nogil:
        """The diagonal holds inverses, and 0 for a feature that only repeats earlier ones."""
        cdef Description again
        cdef double covariances[FSIC_COARSE + FSIC_MAX_LANES]
        cdef Py_ssize_t n_bins = self.panel.n_bins, f, g, h
        cdef double *row
        cdef double rest
        self.describe_column(column, other, n, &again)
        self.centre_detail(column, again.means)
        memset(factor, 0, FACTOR_SIZE * sizeof(double))
        for f in range(FSIC_DEPTH + self.panel.n_detail):
            kernels().bin_covariances(
                self.centred + f * n_bins, self.centred, f + 1, self.shares, n_bins, covariances
            )
            row, rest = factor + f * FSIC_COARSE, covariances[f]
            for g in range(f):
                for h in range(g):
                    covariances[g] -= row[h] * factor[g * FSIC_COARSE + h]
                row[g] = covariances[g] * factor[g * FSIC_COARSE + g]
                rest -= row[g] * row[g]
            if rest > NEW_SHARE * covariances[f] + MIN_VARIANCE:
                row[f], factor[FACTOR_RANK] = 1 / sqrt(rest), factor[FACTOR_RANK] + 1


cdef double solved_squares(
    const double *factor, const double *sums, Py_ssize_t height
) noexcept nogil:
    """Return Σ‖L⁻¹s‖² over the rows s of `sums`, for a Cholesky factor L."""
    cdef double solved[FSIC_COARSE]
    cdef double total = 0, rest
    cdef Py_ssize_t target, f, g
    for target in range(height):
        for f in range(FSIC_COARSE):
            rest = sums[target * FSIC_COARSE + f]
            for g in range(f):
                rest -= factor[f * FSIC_COARSE + g] * solved[g]
            solved[f] = rest * factor[f * FSIC_COARSE + f]
            total += solved[f] * solved[f]
    return total


cdef Scratch room_for_descriptions(Py_ssize_t count):
    return Scratch(1, count * (sizeof(Description) // sizeof(double) + 1))


cdef inline double rarity_scale(double kurtosis, double rank, double n) noexcept nogil:
    """Return 1, or less for a feature that rests on few rows: about n/kurtosis."""
    cdef double needed = kurtosis * rare_below(n, rank)
    return sqrt(n / needed) if n < needed else 1


cdef inline double feature_scale(const Description *own, Py_ssize_t f, double n) noexcept nogil:
    """Scale a numeric column's feature for the effect size."""
    if f >= FSIC_DEPTH:
        return own.inverse_roots[DETAIL]
    return own.inverse_roots[f] * rarity_scale(own.traits[f][FSIC_KURTOSIS] + 3, own.rank, n)


cdef inline void refit(const Description *own, double *sums, Py_ssize_t stride) noexcept nogil:
    """Turn sums of the smooth features into those of the refitted ones."""
    cdef int f, earlier
    for f in range(FSIC_DEPTH if own.is_refitted else 0):
        for earlier in range(f):
            sums[f * stride] -= own.slopes[f][earlier] * sums[earlier * stride]


cdef Py_ssize_t cells_of_table(
    const double *table, Py_ssize_t height, Py_ssize_t width, Py_ssize_t stride, Cell *cells
) noexcept nogil:
    cdef Py_ssize_t n_cells = 0
    cdef int a, b
    for a in range(height):
        for b in range(width):
            if table[a * stride + b] > 0:
                cells[n_cells], n_cells = Cell(a, b, table[a * stride + b]), n_cells + 1
    return n_cells


cdef inline size_t most_slots(Py_ssize_t n_rows) noexcept nogil:
    """A whole table is faster than hashing, and is used if it is small or like the rows in size."""
    return max(1 << 20, 8 * n_rows + 2)


ctypedef fused other_code_t:
    uint8_t
    uint32_t


cdef Py_ssize_t cells_by_rows(
    const code_t *x, size_t height, const other_code_t *y, size_t width, Py_ssize_t n_rows,
    uint32_t *slots, Cell *cells,
) noexcept nogil:
    """List the filled cells in time and memory that follow the rows.

    The `slots` are 0 before and after.
    """
    cdef size_t mask = 1, a, b, slot
    cdef Py_ssize_t n_cells = 0, row
    if height * width <= most_slots(n_rows):
        for row in range(n_rows):
            a, b = x[row], y[row]
            if a < height and b < width:
                # This has no branch to mispredict: a cell that is not new is overwritten.
                cells[n_cells].row, cells[n_cells].column = a, b
                n_cells += not slots[a * width + b]
                slots[a * width + b] += 1
        for row in range(n_cells):
            slot = cells[row].row * width + cells[row].column
            cells[row].count, slots[slot] = slots[slot], 0
        return n_cells
    # A slot now has a cell's place in the list, from 1. At most a quarter of them are filled.
    cdef Cell *cell
    while mask < <size_t>(4 * n_rows):
        mask = 2 * mask + 1
    for row in range(n_rows):
        a, b = x[row], y[row]
        if a < height and b < width:
            # Fibonacci hashing, with linear probing.
            slot = (a * width + b) * <uint64_t>0x9E3779B97F4A7C15ULL >> 29 & mask
            while slots[slot]:
                cell = cells + slots[slot] - 1
                if <size_t>cell.row == a and <size_t>cell.column == b:
                    cell.count += 1
                    break
                slot = slot + 1 & mask
            else:
                cells[n_cells], n_cells = Cell(a, b, 1), n_cells + 1
                slots[slot] = n_cells
    memset(slots, 0, (mask + 1) * sizeof(uint32_t))
    return n_cells


cdef class Row:
    """One column of x against `count` columns of y, from the `first`.

    Each array has an entry for each pair.
    """

    cdef TileSide x, y
    cdef Scratch memory, gathered, left_room, right_room, for_labels
    cdef Py_ssize_t first, count, stride, left_step, n_cells
    cdef Description *left
    cdef Description *right
    cdef double *left_fields
    cdef double *right_fields
    # The products of the smooth features. Without them, two panels of labels may list each
    # pair's filled cells. Without those, the panels have their codes.
    cdef double[:, ::1] cross
    cdef const Cell[::1] listed
    cdef const int64_t[::1] list_ends
    cdef bint has_cross, has_lists
    cdef const double *sizes
    cdef const double *inflation
    cdef double *effective_sizes
    cdef double *roots
    cdef double *entropies
    cdef double *log_sums
    # These have an array for each cell.
    cdef double *statistics
    cdef double *weights
    cdef double *log_pvalues
    # The tails need only the products of the two sides' traits, which they take against `ones`.
    cdef double *traits
    cdef double ones[FSIC_TRAITS]
    # For the pair in hand: FSIC_COARSE sums for each label, or the filled cells of two columns.
    cdef double *block
    cdef double *work
    cdef Cell *cells
    cdef uint32_t *slots
    # Once its effect is known: the correlation ratio of y on x, and that of x on y.
    cdef double ratios[2]
    cdef double n_effective

    def __init__(self, TileSide x, TileSide y, cross):
        self.x, self.y, self.left_step = x, y, not x.is_shared
        cdef Py_ssize_t width = y.panel.width, n_labels = x.most_codes + y.most_codes
        cdef Py_ssize_t n_cells = np.diff(x.panel.offsets).max() * np.diff(y.panel.offsets).max()
        cdef Py_ssize_t n_slots = 0
        self.has_cross, self.has_lists = isinstance(cross, np.ndarray), isinstance(cross, tuple)
        if self.has_cross:
            self.cross = cross
        elif self.has_lists:
            self.listed, self.list_ends = cross
            n_cells = 0
        else:
            n_slots = min(n_cells, <Py_ssize_t>most_slots(x.panel.n_rows))
            n_cells = min(n_cells, x.panel.n_rows) + 1
        n_cells *= sizeof(Cell) // sizeof(double)
        self.for_labels = Scratch(1, (FSIC_COARSE + 3) * n_labels + n_cells + n_slots // 2 + 1)
        self.block = self.for_labels.start
        self.work = self.block + FSIC_COARSE * n_labels
        self.cells = <Cell *>(self.work + 3 * n_labels)
        self.slots = <uint32_t *>(self.work + 3 * n_labels + n_cells)

        self.stride = width + FSIC_CELL_PADDING
        self.left_room, self.right_room = room_for_descriptions(width), room_for_descriptions(width)
        self.gathered = Scratch(2, FSIC_DEPTH * N_FIELDS * self.stride)
        self.left_fields, self.right_fields = self.gathered.part(0), self.gathered.part(1)
        self.memory = Scratch(1, (4 + 3 * N_CELLS + (FIRST_SINGLE + 1) * FSIC_TRAITS) * self.stride)
        self.roots, self.entropies = self.memory.start, self.memory.start + self.stride
        self.log_sums = self.entropies + self.stride
        self.effective_sizes = self.log_sums + self.stride
        self.statistics = self.effective_sizes + self.stride
        self.weights = self.statistics + N_CELLS * self.stride
        self.log_pvalues = self.weights + N_CELLS * self.stride
        self.traits = self.log_pvalues + N_CELLS * self.stride
        for trait in range(FSIC_TRAITS):
            self.ones[trait] = 1
        for pair in range(self.stride):
            self.effective_sizes[pair] = MIN_ROWS

    cdef void start(
        self, Py_ssize_t i, Py_ssize_t first, const double *sizes, const double *inflation
    ) noexcept nogil:
        """Describe each pair's columns. `sizes` are the pairs' rows, padded for the tails."""
        cdef Py_ssize_t j, f
        cdef double *cross
        cdef const Description *x
        cdef const Description *y
        self.first, self.count, self.sizes = first, self.y.panel.width - first, sizes
        self.inflation = inflation
        self.left = self.x.whole + i if self.x.is_shared else <Description *>self.left_room.start
        self.right = (
            self.y.whole + first if self.y.is_shared else <Description *>self.right_room.start
        )
        for j in range(0 if self.x.is_shared and self.y.is_shared else self.count):
            if not self.x.is_shared:
                self.x.describe_beside(i, first + j, sizes[j], self.left + j)
            if not self.y.is_shared:
                self.y.describe_beside(first + j, i, sizes[j], self.right + j)
            x, y = self.left + j * self.left_step, self.right + j
            if not (x.is_label or y.is_label):
                cross = &self.cross[x.first_feature, y.first_feature]
                for f in range(FSIC_DEPTH):
                    refit(x, cross + f, self.cross.shape[1])
                for f in range(FSIC_DEPTH):
                    refit(y, cross + f * self.cross.shape[1], 1)
        self.gather(self.left, 1 if self.x.is_shared else self.count, self.left_fields)
        if i == 0 or not self.y.is_shared:
            self.gather(self.right, self.count, self.right_fields + first)

    cdef void gather(self, const Description *own, Py_ssize_t count, double *out) noexcept nogil:
        """Copy what `score_singles` needs to an array for each feature and field; 0 for labels."""
        cdef Py_ssize_t stride = self.stride, j
        cdef double *fields
        cdef int f, trait
        cdef bint is_number
        for j in range(count):
            is_number = not own[j].is_label
            for f in range(FSIC_DEPTH):
                fields = out + f * N_FIELDS * stride + j
                for trait in range(FSIC_SKEWNESS, FSIC_TRAITS):
                    fields[trait * stride] = own[j].traits[f][trait]
                fields[MEAN * stride] = own[j].means[f]
                fields[INVERSE_ROOT * stride] = own[j].inverse_roots[f] * is_number
                fields[WEIGHT * stride] = own[j].weights[f] * is_number

    cdef void score_singles(self, int f, int g, Py_ssize_t cell) noexcept nogil:
        """Score feature f of x against feature g of y, where both are numeric."""
        cdef Py_ssize_t stride = self.stride, x_stride = stride, step = self.left_step, j
        cdef Py_ssize_t last = self.cross.shape[1] - 1
        cdef const double *x = self.left_fields + f * N_FIELDS * stride
        cdef const double *y = self.right_fields + g * N_FIELDS * stride + self.first
        cdef const double *cross = &self.cross[self.left.first_feature + f, 0]
        cdef const int64_t *offsets = &self.y.panel.offsets[self.first]
        cdef double *weights = self.weights + cell * stride
        cdef double *zscores = self.statistics + cell * stride
        cdef double *traits = self.traits + FIRST_SINGLE * FSIC_TRAITS * stride
        cdef double z
        cdef int trait
        for j in range(self.count):
            # A column of labels may have fewer features; its z becomes 0 anyway.
            z = cross[min(offsets[j] + g, last)]
            z -= self.sizes[j] * x[MEAN * stride + j * step] * y[MEAN * stride + j]
            z *= self.roots[j] * x[INVERSE_ROOT * stride + j * step] * y[INVERSE_ROOT * stride + j]
            zscores[j], weights[j] = z, x[WEIGHT * stride + j * step] * y[WEIGHT * stride + j]
        if step:
            for trait in range(FSIC_SKEWNESS, FSIC_TRAITS):
                for j in range(trait * stride, trait * stride + self.count):
                    traits[j] = x[j] * y[j]
            x, x_stride, y = self.ones, 1, traits
        kernels().single_tails(
            zscores, x, x_stride, y, stride, self.effective_sizes, self.count,
            self.log_pvalues + cell * stride,
        )

    cdef inline void set_cell(
        self, Py_ssize_t cell, Py_ssize_t j, const Description *leading, const Description *other,
        int group, double squares,
    ) noexcept nogil:
        """Enter a leading group against another. `squares` sums their squared, centred products."""
        cdef Py_ssize_t stride = self.stride, trait
        cdef double *traits = self.traits + cell * FSIC_TRAITS * stride + j
        cdef double root = leading.inverse_roots[0] * other.inverse_roots[group]
        self.statistics[cell * stride + j] = squares * (root * self.roots[j]) ** 2
        self.weights[cell * stride + j] = other.weights[group] * (
            leading.facing_weight if group == DETAIL else leading.weights[0]
        )
        for trait in range(FSIC_SKEWNESS):
            traits[trait * stride] = leading.traits[0][trait] * other.traits[group][trait]
        inflate(traits, stride, self.inflation[j])

    cdef inline void detail_beside_score(
        self, TileSide side, const Description *own, TileSide facing, const Description *other,
        double n, double *out,
    ) noexcept nogil:
        """Write the centred products of a column's detail with another's score."""
        cdef const double *sums = side.detail_of(
            own.column, facing.panel.leading_offsets[other.column]
        )
        cdef Py_ssize_t f
        for f in range(side.panel.n_detail):
            out[f] = sums[f] - n * other.means[0] * own.means[FSIC_DEPTH + f]

    cdef inline void enter_detail(
        self, Py_ssize_t cell, Py_ssize_t j, TileSide side, const Description *own,
        TileSide facing, const Description *other,
    ) noexcept nogil:
        cdef double centred[FSIC_COARSE]
        cdef double squares = 0
        cdef Py_ssize_t f
        if own.weights[DETAIL]:
            self.detail_beside_score(side, own, facing, other, self.sizes[j], centred)
            for f in range(side.panel.n_detail):
                squares += centred[f] * centred[f]
            self.set_cell(cell, j, other, own, DETAIL, squares)

    cdef void sum_by_label(
        self, TileSide side, const Description *labels, TileSide facing,
        const Description *numbers, double n,
    ) noexcept nogil:
        """Fill the `block` with each label's centred sums of a numeric column's features."""
        cdef Py_ssize_t n_detail = facing.panel.n_detail, label, f, at
        cdef Py_ssize_t first_leading = side.panel.leading_offsets[labels.column]
        cdef double *sums
        side.count(labels.column, numbers.column, n)
        if not self.has_cross:
            side.panel.sum_by_label(labels.column, facing.panel, numbers.column, self.block)
        for label in range(labels.n_features):
            sums, at = self.block + label * FSIC_COARSE, labels.first_feature + label
            if self.has_cross:
                memset(sums, 0, FSIC_COARSE * sizeof(double))
                for f in range(FSIC_DEPTH):
                    sums[f] = (
                        self.cross[at, numbers.first_feature + f] if side is self.x
                        else self.cross[numbers.first_feature + f, at]
                    )
                memcpy(
                    sums + FSIC_DEPTH, facing.detail_of(numbers.column, first_leading + label),
                    n_detail * sizeof(double),
                )
            refit(numbers, sums, 1)
            for f in range(FSIC_COARSE):
                sums[f] -= side.rows[label] * numbers.means[f]

    cdef void enter_labels_and_numbers(
        self, Py_ssize_t detail_cell, Py_ssize_t j, TileSide side, const Description *labels,
        TileSide facing, const Description *numbers,
    ) noexcept nogil:
        """A feature's statistic is Σ weight·(a label's centred sum of it)²."""
        cdef double squares[FSIC_COARSE]
        cdef double n = self.sizes[j]
        cdef Py_ssize_t label, f
        self.sum_by_label(side, labels, facing, numbers, n)
        memset(squares, 0, sizeof(squares))
        for label in range(labels.n_features):
            for f in range(FSIC_COARSE):
                squares[f] += side.shares[label] * self.block[label * FSIC_COARSE + f] ** 2
        for f in range(FSIC_DEPTH):
            self.set_cell(f, j, labels, numbers, f, n * squares[f])
        for f in range(DETAIL + 1, FSIC_COARSE):
            squares[DETAIL] += squares[f]
        self.set_cell(detail_cell, j, labels, numbers, DETAIL, n * squares[DETAIL])

    cdef Py_ssize_t list_cells(
        self, const Description *x, const Description *y, const Cell **out
    ) noexcept nogil:
        """Point to the filled cells of two columns of labels, and return their number."""
        cdef Py_ssize_t i = x.column, j = y.column, height = x.n_features, width = y.n_features
        cdef Py_ssize_t pair = i * self.y.panel.width + j, n_rows = self.x.panel.n_rows
        out[0] = self.cells
        if self.has_cross:
            return cells_of_table(
                &self.cross[x.first_feature, y.first_feature], height, width, self.cross.shape[1],
                self.cells,
            )
        if self.has_lists:
            out[0] = &self.listed[self.list_ends[pair]]
            return self.list_ends[pair + 1] - self.list_ends[pair]
        if not self.x.panel.is_counted:
            return cells_by_rows(
                &self.x.panel.bins[i, 0], height, &self.y.panel.labels[j, 0], width, n_rows,
                self.slots, self.cells,
            )
        if not self.y.panel.is_counted:
            return cells_by_rows(
                &self.x.panel.labels[i, 0], height, &self.y.panel.bins[j, 0], width, n_rows,
                self.slots, self.cells,
            )
        return cells_by_rows(
            &self.x.panel.labels[i, 0], height, &self.y.panel.labels[j, 0], width, n_rows,
            self.slots, self.cells,
        )

    cdef void enter_labels(
        self, Py_ssize_t j, const Description *x, const Description *y
    ) noexcept nogil:
        """The statistic is Σ weight·weight·(observed − expected)².

        That square is observed·(observed − 2·expected) + expected². The first term needs only the
        filled cells, and the second factors.
        """
        cdef const Cell *cells
        cdef Py_ssize_t n_cells = self.list_cells(x, y, &cells), i, a, b
        cdef double n = self.sizes[j], total = 0, count
        self.x.count(x.column, y.column, n)
        self.y.count(y.column, x.column, n)
        for i in range(n_cells):
            a, b, count = cells[i].row, cells[i].column, cells[i].count
            total += self.x.shares[a] * self.y.shares[b] * count * (
                count * n - 2 * self.x.rows[a] * self.y.rows[b]
            )
        total += self.x.weighted_squares(x.n_features) * self.y.weighted_squares(y.n_features) / n
        self.set_cell(0, j, x, y, 0, n * total)

    cdef void score(self, double *log_pvalues) noexcept nogil:
        cdef Py_ssize_t stride = self.stride, n_cells = FIRST_SINGLE, first = X_DETAIL, cell, j
        cdef const Description *x
        cdef const Description *y
        memset(self.weights, 0, FIRST_SINGLE * stride * sizeof(double))
        for j in range(self.count):
            x, y = self.left + j * self.left_step, self.right + j
            self.roots[j] = sqrt((self.sizes[j] - 1) / self.inflation[j]) / self.sizes[j]
            self.effective_sizes[j] = effective_rows(self.sizes[j], self.inflation[j])
            if not (x.varies and y.varies):
                continue
            if x.is_label and y.is_label:
                self.enter_labels(j, x, y)
            elif x.is_label:
                self.enter_labels_and_numbers(Y_DETAIL, j, self.x, x, self.y, y)
            elif y.is_label:
                self.enter_labels_and_numbers(X_DETAIL, j, self.y, y, self.x, x)
            else:
                self.enter_detail(X_DETAIL, j, self.x, x, self.y, y)
                self.enter_detail(Y_DETAIL, j, self.y, y, self.x, x)
                n_cells = N_CELLS
            first = 0 if x.is_label or y.is_label else first
        for cell in range(first, FIRST_SINGLE):
            if any_of(self.weights + cell * stride, self.count):
                kernels().group_tails(
                    self.statistics + cell * stride, self.ones, 1,
                    self.traits + cell * FSIC_TRAITS * stride, stride, self.sizes, self.count,
                    self.log_pvalues + cell * stride,
                )
        for cell in range(n_cells - FIRST_SINGLE):
            self.score_singles(cell // FSIC_DEPTH, cell % FSIC_DEPTH, FIRST_SINGLE + cell)
        self.n_cells = n_cells
        kernels().harmonic_sums(
            self.log_pvalues + first * stride, self.weights + first * stride, n_cells - first,
            stride, self.count, self.log_sums,
        )
        self.normalise()
        kernels().harmonic_tails(self.log_sums, self.entropies, self.count)
        for j in range(self.count):
            x, y = self.left + j * self.left_step, self.right + j
            log_pvalues[j] = self.log_sums[j] if x.varies and y.varies else NAN

    cdef void normalise(self) noexcept nogil:
        """The smooth cells weigh 1 together. Let all cells do so, and find their entropy."""
        cdef const Description *x
        cdef const Description *y
        cdef double total, previous = 1, log_total = 0, entropy
        cdef Py_ssize_t j
        for j in range(self.count):
            x, y = self.left + j * self.left_step, self.right + j
            total = 1 + x.weights[DETAIL] * y.facing_weight + y.weights[DETAIL] * x.facing_weight
            if total != previous:
                previous, log_total = total, log(total)
            entropy = x.weights[DETAIL] * y.facing_entropy + y.weights[DETAIL] * x.facing_entropy
            self.entropies[j] = log_total + (entropy + x.entropy + y.entropy) / total
            self.log_sums[j] -= log_total

    cdef void measure(
        self, const double *log_pvalues, const double[:, :] copies, Py_ssize_t row, double *sizes,
        Py_ssize_t stride, int8_t *directions,
    ) noexcept nogil:
        """`sizes` takes the effect sizes and the two correlation ratios, `stride` apart.

        Where rows depend on one another, the p-value is not final, so nothing is shrunk.
        """
        cdef Py_ssize_t j, i
        cdef Effect effect
        for j in range(self.count):
            for i in range(3):
                sizes[i * stride + j] = 0 if log_pvalues[j] <= 0 else NAN
            if log_pvalues[j] < (LOG_SIGNIFICANCE if self.inflation[j] == 1 else 1):
                # The inflation for an order is a safe bound, and would take far too much off.
                self.n_effective = self.sizes[j] / copies[row, self.first + j]
                self.x.detailed_ratio = self.y.detailed_ratio = 0
                effect = self.effect(j, self.left + j * self.left_step, self.right + j)
                sizes[j] = max(effect.size, self.x.detailed_ratio, self.y.detailed_ratio)
                directions[j] = effect.direction
                sizes[stride + j], sizes[2 * stride + j] = self.ratios[0], self.ratios[1]
                for i in range(3 if self.inflation[j] == 1 else 0):
                    sizes[i * stride + j] = shrunk_by_pvalue(sizes[i * stride + j], log_pvalues[j])

    cdef bint leads(self, Py_ssize_t cell, Py_ssize_t j) noexcept nogil:
        """Tell whether no other cell of a pair has a smaller p-value."""
        cdef const double *weights = self.weights + j
        cdef const double *log_pvalues = self.log_pvalues + j
        cdef Py_ssize_t stride = self.stride, other
        for other in range(self.n_cells):
            if weights[other * stride] and log_pvalues[other * stride] < log_pvalues[cell * stride]:
                return False
        return weights[cell * stride] > 0

    cdef Effect effect(
        self, Py_ssize_t j, const Description *x, const Description *y
    ) noexcept nogil:
        cdef double n = self.sizes[j]
        cdef const Cell *cells
        cdef Py_ssize_t n_cells
        cdef Effect effect
        cdef int f, g
        if x.is_label and y.is_label:
            n_cells = self.list_cells(x, y, &cells)
            effect = label_effect(cells, n_cells, x.n_features, y.n_features, n, self.work)
            for f in range(2):
                self.ratios[f] = label_ratio(
                    cells, n_cells, self.work, x.n_features, y.n_features, f, self.n_effective
                )
            return effect
        if x.is_label:
            return self.effect_on_labels(self.x, x, self.y, y, n, self.leads(Y_DETAIL, j))
        if y.is_label:
            return self.effect_on_labels(self.y, y, self.x, x, n, self.leads(X_DETAIL, j))
        cdef double correlations[FSIC_DEPTH][FSIC_DEPTH]
        cdef double y_scales[FSIC_DEPTH]
        cdef double scale
        self.ratios[0] = self.ratio_of_numbers(self.x, x, self.y, y, n)
        self.ratios[1] = self.ratio_of_numbers(self.y, y, self.x, x, n)
        for g in range(FSIC_DEPTH):
            y_scales[g] = feature_scale(y, g, n) / n
        for f in range(FSIC_DEPTH):
            scale = feature_scale(x, f, n)
            for g in range(FSIC_DEPTH):
                correlations[f][g] = scale * y_scales[g] * (
                    self.cross[x.first_feature + f, y.first_feature + g]
                    - n * x.means[f] * y.means[g]
                )
        cdef double *smooth = &correlations[0][0]
        effect = numeric_effect(smooth, FSIC_DEPTH, False, x.rank, y.rank, n)
        if self.leads(X_DETAIL, j):
            effect = self.effect_of_detail(effect, smooth, FSIC_DEPTH, self.x, x, self.y, y, n)
        if self.leads(Y_DETAIL, j):
            effect = self.effect_of_detail(effect, smooth, 1, self.y, y, self.x, x, n)
        return effect

    cdef double ratio_of_numbers(
        self, TileSide side, const Description *own, TileSide facing, const Description *other,
        double n,
    ) noexcept nogil:
        cdef Py_ssize_t f
        if not other.inverse_roots[0]:
            return 0
        memset(self.block, 0, FSIC_COARSE * sizeof(double))
        if own.weights[DETAIL]:
            self.detail_beside_score(side, own, facing, other, n, self.block + FSIC_DEPTH)
        for f in range(FSIC_DEPTH):
            self.block[f] = (
                self.cross[own.first_feature + f, other.first_feature] if side is self.x
                else self.cross[other.first_feature, own.first_feature + f]
            ) - n * own.means[f] * other.means[0]
        return side.ratio(
            own, other.column, n, self.n_effective, self.block, 1, other.inverse_roots[0] ** -2
        )

    cdef void set_ratios_of_labels(
        self, TileSide side, const Description *labels, TileSide facing,
        const Description *numbers, double n,
    ) noexcept nogil:
        """The `block` must hold each label's sums."""
        cdef double between = 0, variance = 1
        cdef Py_ssize_t label
        for label in range(labels.n_features):
            between += self.block[label * FSIC_COARSE] ** 2 / max(side.rows[label], 1)
            variance -= (side.rows[label] / n) ** 2
        self.ratios[side is self.y] = correlation_ratio(
            between * numbers.inverse_roots[0] ** 2 / n, labels.rank, self.n_effective
        )
        self.ratios[side is self.x] = facing.ratio(
            numbers, labels.column, n, self.n_effective, self.block, labels.n_features, variance
        )

    cdef Effect effect_of_detail(
        self, Effect effect, const double *smooth, Py_ssize_t stride, TileSide side,
        const Description *own, TileSide facing, const Description *other, double n,
    ) noexcept nogil:
        """Correlate all of a column's features with the other's score, as the `smooth` ones are."""
        cdef double scale = feature_scale(own, DETAIL, n) * feature_scale(other, 0, n) / n
        cdef Py_ssize_t f
        memset(self.block, 0, FSIC_COARSE * sizeof(double))
        self.detail_beside_score(side, own, facing, other, n, self.block + FSIC_DEPTH)
        for f in range(FSIC_COARSE):
            self.block[f] = smooth[f * stride] if f < FSIC_DEPTH else scale * self.block[f]
        return with_detail(
            effect, side.fit(own, other.column, n, self.block, 1), smooth[0],
            own.rank + own.traits[DETAIL][FSIC_RANK], 1, n,
        )

    cdef Effect effect_on_labels(
        self, TileSide side, const Description *labels, TileSide facing,
        const Description *numbers, double n, bint uses_detail,
    ) noexcept nogil:
        cdef double fewest = rare_below(n, labels.rank), rank = 0, count, scale
        cdef double scales[FSIC_COARSE]
        cdef Py_ssize_t size = labels.n_features, label, f
        self.sum_by_label(side, labels, facing, numbers, n)
        self.set_ratios_of_labels(side, labels, facing, numbers, n)
        for f in range(FSIC_COARSE):
            scales[f] = feature_scale(numbers, f, n) / n
        for label in range(size):
            count = side.rows[label]
            scale = sqrt(n / max(count, fewest))
            rank += count * (1 - count / n) / max(count, fewest)
            for f in range(FSIC_COARSE):
                self.block[label * FSIC_COARSE + f] *= scale * scales[f]
            for f in range(FSIC_DEPTH):
                self.work[label * FSIC_DEPTH + f] = self.block[label * FSIC_COARSE + f]
        cdef Effect effect = numeric_effect(self.work, size, True, rank, numbers.rank, n)
        if not uses_detail:
            return effect
        return with_detail(
            effect, facing.fit(numbers, labels.column, n, self.block, size), 0,
            numbers.rank + numbers.traits[DETAIL][FSIC_RANK], rank, n,
        )


cdef inline bint any_of(const double *values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if values[i]:
            return True
    return False


cdef bint fits(TileSide own, TileSide other, bint has_cross) except -1:
    """Tell whether a side's sums are those against the other."""
    shape = own.panel.width, other.panel.n_leading, own.panel.n_detail
    has_detail = np.shape(own.detail) == shape or not (has_cross and own.panel.n_detail)
    return has_detail and (own.is_shared or own.n_others == other.panel.width)


def score_tile(
    TileSide x not None, TileSide y not None, cross, n_rows, inflation, copies, bint is_square
):
    """Return each pair's log p-value, effect size and two correlation ratios, which are NaN if it
    is not tested, and its direction.

    `cross` is the product of the two panels' smooth features, and is overwritten. Two panels of
    labels may give their filled cells instead, and where each pair's end. With None, a counted
    panel is summed from the codes, a pair at a time. Of a square, only the upper triangle is done.
    Each pair's `inflation` is its rows over the independent rows that they are worth, and
    `copies` is the part of that which repeated rows cause.
    """
    cdef Row row = Row(x, y, cross)
    cdef Py_ssize_t height = x.panel.width, width = y.panel.width, i, first
    if row.has_cross:
        is_whole = cross.shape == (x.panel.n_features, y.panel.n_features)
    elif row.has_lists:
        is_whole = len(cross[1]) == height * width + 1 and not (x.panel.n_bins or y.panel.n_bins)
    else:
        is_whole = x.panel.n_rows == y.panel.n_rows and (x.panel.is_counted or y.panel.is_counted)
    if x is y or not (is_whole and fits(x, y, row.has_cross) and fits(y, x, row.has_cross)):
        raise ValueError("the sums do not fit the columns")
    padded = np.ones((2, height, width + FSIC_CELL_PADDING))
    padded[0, :, :width], padded[1, :, :width] = n_rows, inflation
    cdef const double[:, ::1] sizes = padded[0], inflations = padded[1]
    cdef const double[:, :] repeats = np.broadcast_to(np.asarray(copies, float), (height, width))
    result = np.full((4, height, width), np.nan)
    cdef double[:, :, ::1] out = result
    all_directions = np.zeros((height, width), np.int8)
    cdef int8_t[:, ::1] directions = all_directions
    with nogil:
        for i in range(height - is_square):
            first = i + 1 if is_square else 0
            row.start(i, first, &sizes[i, first], &inflations[i, first])
            row.score(&out[0, i, first])
            row.measure(
                &out[0, i, first], repeats, i, &out[1, i, first], height * width,
                &directions[i, first],
            )
    return result, all_directions
