"""The statistic and the null of `pairwise`: a small grid for each pair of columns in a tile.

A numeric column has DEPTH single features, and a column of labels has one group. Each pair is
centred and scaled on the rows that it shares. The tails and their harmonic mean are those of
`independence_test`, computed for a row of the tile at a time.
"""

from math import factorial, prod

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._panels import MONOMIALS

from libc.math cimport INFINITY, NAN, log, sqrt
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memset

from fsic_fast._core._effects cimport (
    Cell,
    Effect,
    shrunk_by_pvalue,
    label_effect,
    numeric_effect,
    rare_below,
)
from fsic_fast._core._runtime cimport (
    FSIC_CELL_PADDING,
    FSIC_DEPTH,
    FSIC_KURTOSIS,
    FSIC_SKEWNESS,
    FSIC_TRAITS,
    Scratch,
    kernels,
)
from fsic_fast._core._traits cimport Moments, describe

cdef enum:
    MIN_ROWS = 4
    # The cells of two numeric columns, and those of a pair with labels.
    N_SINGLES = FSIC_DEPTH * FSIC_DEPTH
    N_CELLS = N_SINGLES + FSIC_DEPTH
    # The sums of each line, with the mixed monomials.
    N_MIXED = 12
    # The fields of a single feature, after its traits.
    MEAN = FSIC_TRAITS
    INVERSE_ROOT = MEAN + 1
    WEIGHT = MEAN + 2
    N_FIELDS = MEAN + 3

cdef double LOG_SIGNIFICANCE = log(SIGNIFICANCE)
# The weights of a trend, a bend and a wave.
cdef double WEIGHTS[FSIC_DEPTH]
WEIGHTS[:] = [0.72, 0.2, 0.08]
# On the shared rows, a feature needs this share of its terms' mean squares as variance, or its
# fourth moment would be lost to cancellation. Its variance on all rows is about 1.
cdef double MIN_VARIANCE_SHARE = 1e-6, MIN_VARIANCE = 1e-10


# One column on the rows that it shares with another. A constant group has the weight 0.
cdef struct Profile:
    bint is_label, varies
    Py_ssize_t first_line, n_lines
    const double *powers  # `n_powers` for each line; an indicator's first is its count
    Py_ssize_t n_powers
    # If the features were made orthogonal again: each new one as a sum of the old.
    bint is_refitted
    double transform[FSIC_DEPTH][FSIC_DEPTH]
    const uint16_t *codes  # if the table of labels is left to be counted
    double first_count, fewest_rows, entropy, rank
    double weights[FSIC_DEPTH]
    double means[FSIC_DEPTH]
    double inverse_roots[FSIC_DEPTH]  # of the groups' scales
    double traits[FSIC_DEPTH][FSIC_TRAITS]


cdef class TileSide:
    """A panel's columns, with their `powers` on the rows of each column of the other side.

    If that side has no gaps, one set of powers serves all. A label weighs 1/max(its count,
    `fewest_rows`). On under `refit_below` rows, features are made orthogonal again.
    `codes` are given if both sides are labels, and have no product yet.
    """

    cdef const uint8_t[::1] is_label
    cdef const int64_t[::1] offsets
    cdef const double[::1] n_values
    cdef const double[:, :, ::1] powers
    cdef const uint16_t[:, ::1] codes
    cdef double fewest_rows, refit_below
    cdef Py_ssize_t width, n_lines, n_coded
    cdef bint is_shared

    def __init__(self, is_label, offsets, n_values, powers, fewest_rows, refit_below, codes=None):
        self.refit_below = refit_below if powers.shape[2] == N_MIXED else 0
        self.is_label, self.offsets, self.n_values = is_label, offsets, n_values
        self.powers, self.fewest_rows, self.is_shared = powers, fewest_rows, len(powers) == 1
        self.width, self.n_lines = len(is_label), offsets[len(is_label)]
        shapes = (self.n_lines, 4), (self.n_lines, N_MIXED)
        if powers.shape[1:] not in shapes or len(n_values) != self.width:
            raise ValueError("expected the monomials of each line")
        if codes is not None:
            if len(codes) != self.width or not np.all(is_label):
                raise ValueError("expected codes for each column, all of labels")
            self.codes, self.n_coded = codes, codes.shape[1]

    cdef void profile(
        self, Py_ssize_t column, Py_ssize_t other, double n, Profile *out
    ) noexcept nogil:
        memset(out, 0, sizeof(Profile))
        out.is_label, out.first_line = self.is_label[column], self.offsets[column]
        out.n_lines = self.offsets[column + 1] - out.first_line
        out.powers = &self.powers[0 if self.is_shared else other, out.first_line, 0]
        out.fewest_rows, out.n_powers = self.fewest_rows, self.powers.shape[2]
        out.codes = &self.codes[column, 0] if self.n_coded else NULL
        if n >= MIN_ROWS and out.is_label:
            profile_labels(n, out)
        elif n >= MIN_ROWS:
            out.is_refitted = n < self.refit_below
            profile_numbers(n, self.n_values[column], out)


cdef double entropy_of(int live) noexcept:
    """The entropy of the weights of the features whose bits are set in `live`."""
    weights = np.array([WEIGHTS[f] for f in range(FSIC_DEPTH) if live >> f & 1])
    return -np.log(weights / weights.sum()) @ weights / weights.sum() if live else 0


cdef double ENTROPIES[1 << FSIC_DEPTH]
for _live in range(1 << FSIC_DEPTH):
    ENTROPIES[_live] = entropy_of(_live)


cdef const int64_t[:, ::1] EXPONENTS = MONOMIALS[True].reshape(-1, FSIC_DEPTH)
cdef const double[::1] MULTINOMIALS = np.array(
    [factorial(sum(each)) / prod(map(factorial, each)) for each in np.asarray(EXPONENTS).tolist()]
)


cdef void power_sums(const double *monomials, const double *weights, double *out) noexcept nogil:
    """Sum the powers 1 to 4 of a weighted sum of the features, by the multinomial theorem."""
    cdef double powers[FSIC_DEPTH][5]
    cdef double term
    cdef int f, i, degree
    for f in range(FSIC_DEPTH):
        powers[f][0] = 1
        for i in range(4):
            powers[f][i + 1], out[i] = powers[f][i] * weights[f], 0
    for i in range(FSIC_DEPTH * N_MIXED):
        term, degree = MULTINOMIALS[i] * monomials[i], 0
        for f in range(FSIC_DEPTH):
            term, degree = term * powers[f][EXPONENTS[i, f]], degree + EXPONENTS[i, f]
        if degree:
            out[degree - 1] += term


# Where the product of two features lies among the monomials.
cdef Py_ssize_t PRODUCT_AT[FSIC_DEPTH][FSIC_DEPTH]
for _f, _g in np.ndindex(FSIC_DEPTH, FSIC_DEPTH):
    _exponents = np.bincount([_f, _g], minlength=FSIC_DEPTH).tolist()
    PRODUCT_AT[_f][_g] = np.asarray(EXPONENTS).tolist().index(_exponents)


cdef double orthogonalise(Profile *out, int f, double n, double *sums) noexcept nogil:
    """Take the earlier features out of feature f, by Gram-Schmidt, and sum its powers.

    On a part of a column's range, its features are nearly collinear, and would all ask for a
    trend. Returns the sum of the squares of the terms.
    """
    cdef double *weights = out.transform[f]
    cdef double covariance, slope, size = 0
    cdef int earlier, a
    weights[f] = 1
    for earlier in range(f):
        covariance = -out.powers[N_MIXED * f] * out.means[earlier]
        for a in range(f):
            covariance += out.transform[earlier][a] * out.powers[PRODUCT_AT[f][a]]
        slope = covariance / n * out.inverse_roots[earlier] ** 2
        for a in range(f):
            weights[a] -= slope * out.transform[earlier][a]
    for a in range(f + 1):
        size += weights[a] * weights[a] * out.powers[PRODUCT_AT[a][a]]
    power_sums(out.powers, weights, sums)
    return size


cdef void transform_sums(
    const Profile *own, double *cross, Py_ssize_t stride, Py_ssize_t n_others,
    Py_ssize_t other_stride,
) noexcept nogil:
    """Turn a pair's sums of products into those of the refitted features."""
    cdef int f, a
    for _ in range(n_others if own.is_refitted else 0):
        for f in range(FSIC_DEPTH - 1, 0, -1):
            for a in range(f):
                cross[f * stride] += own.transform[f][a] * cross[a * stride]
        cross += other_stride


cdef void profile_numbers(double n, double n_values, Profile *out) noexcept nogil:
    cdef Moments single = Moments(0, 0, 1, 0, 0, INFINITY, 0, n_values, True)
    cdef double per_row = 1 / n, total = 0, mean, square, cube, size
    cdef double refitted[4]
    cdef const double *sums
    cdef int f, live = 0
    for f in range(FSIC_DEPTH):
        sums = out.powers + out.n_powers * f
        size = sums[1] * per_row
        if out.is_refitted:
            size = orthogonalise(out, f, n, refitted) * per_row
            sums = refitted
        mean, square, cube = sums[0] * per_row, sums[1] * per_row, sums[2] * per_row
        single.trace = square - mean * mean
        if single.trace > MIN_VARIANCE_SHARE * size + MIN_VARIANCE:
            single.squares = single.trace * single.trace
            single.third = cube - mean * (3 * square - 2 * mean * mean)
            single.fourth = sums[3] * per_row - mean * (
                4 * cube - mean * (6 * square - 3 * mean * mean)
            )
            out.inverse_roots[f] = 1 / sqrt(describe(&single, n, out.traits[f], 1))
            out.means[f], out.weights[f] = mean, WEIGHTS[f]
            total, live, out.rank = total + WEIGHTS[f], live | 1 << f, out.rank + 1
    out.varies, out.entropy = live != 0, ENTROPIES[live]
    for f in range(FSIC_DEPTH if live else 0):
        out.weights[f] /= total


cdef inline double count_of(const Profile *labels, Py_ssize_t level) noexcept nogil:
    return labels.powers[labels.n_powers * (level - 1)] if level else labels.first_count


cdef inline double weight_of(const Profile *labels, Py_ssize_t level) noexcept nogil:
    return 1 / max(count_of(labels, level), labels.fewest_rows)


cdef void profile_labels(double n, Profile *out) noexcept nogil:
    """With shares p and weights w, the indicators' covariance is √w·(diag p − ppᵀ)·√w.

    A row of label l has the squared norm w(1 − 2p) + Σwp².
    """
    cdef Moments group = Moments(0, 0, 1, 0, 0, 0, INFINITY, 0, False)
    cdef double shared = 0, top = 0, p, w, norm
    cdef Py_ssize_t level
    out.first_count = n
    for level in range(1, out.n_lines + 1):
        out.first_count -= count_of(out, level)
    for level in range(out.n_lines + 1):
        p, w = count_of(out, level) / n, n * weight_of(out, level)
        shared, top = shared + w * p * p, max(top, w * p)
        group.squares += w * w * p * p * (1 - 2 * p)
        group.n_values += p > 0
    if group.n_values < 2:
        return
    for level in range(out.n_lines + 1):
        p = count_of(out, level) / n
        if p > 0:
            norm = n * weight_of(out, level) * (1 - 2 * p) + shared
            group.trace += p * norm
            group.fourth += p * norm * norm
            group.largest = max(group.largest, norm)
    group.squares += shared * shared
    group.shape = max(group.squares / (top * top), 1)
    out.inverse_roots[0] = 1 / sqrt(describe(&group, n, out.traits[0], 1))
    out.varies, out.weights[0], out.rank = True, 1, group.n_values - 1


cdef double labels_and_feature(
    const Profile *labels, const double *sums, Py_ssize_t stride, double mean
) noexcept nogil:
    """Return Σ weight·(a label's centred sum of the feature)². Those sums add up to 0."""
    cdef double total = 0, rest = 0, centred
    cdef Py_ssize_t level
    for level in range(1, labels.n_lines + 1):
        centred = sums[(level - 1) * stride] - count_of(labels, level) * mean
        total, rest = total + weight_of(labels, level) * centred * centred, rest + centred
    return total + weight_of(labels, 0) * rest * rest


cdef double two_labels(
    const Profile *x, const Profile *y, const double *table, Py_ssize_t stride, double n,
    double *work,
) noexcept nogil:
    """Return Σ weight·weight·(observed − expected)². Each row and column of those adds up to 0."""
    cdef Py_ssize_t size = y.n_lines, a, b
    cdef double *weights = work
    cdef double *first_row = work + size
    cdef double total = 0, first_weight = weight_of(y, 0), share, centred, rest, row_total
    for b in range(size):
        weights[b], first_row[b] = weight_of(y, b + 1), 0
    for a in range(x.n_lines, -1, -1):
        share, rest, row_total = count_of(x, a) / n, 0, 0
        for b in range(size):
            centred = first_row[b]
            if a:
                centred = table[(a - 1) * stride + b] - share * count_of(y, b + 1)
            first_row[b] -= centred
            row_total, rest = row_total + weights[b] * centred * centred, rest + centred
        total += weight_of(x, a) * (row_total + first_weight * rest * rest)
    return total


cdef double two_labels_by_rows(
    const Profile *x, const Profile *y, Py_ssize_t n_rows, double n, int32_t *table
) noexcept nogil:
    """Return the same in time linear in the rows, however large the `table`. It stays zeroed.

    (observed − expected)² is observed·(observed − 2·expected) + expected². The first term needs
    only the filled cells, and the second factors.
    """
    cdef Py_ssize_t stride = y.n_lines + 1, row, a, b
    cdef double total = 0, left = 0, right = 0, count
    for row in range(n_rows):
        a, b = x.codes[row], y.codes[row]
        if a <= x.n_lines and b <= y.n_lines:
            table[a * stride + b] += 1
    for row in range(n_rows):
        a, b = x.codes[row], y.codes[row]
        if a <= x.n_lines and b <= y.n_lines and table[a * stride + b]:
            count, table[a * stride + b] = table[a * stride + b], 0
            total += count * (count * n - 2 * count_of(x, a) * count_of(y, b)) / (
                max(count_of(x, a), x.fewest_rows) * max(count_of(y, b), y.fewest_rows)
            )
    for a in range(x.n_lines + 1):
        left += weight_of(x, a) * count_of(x, a) ** 2
    for b in range(y.n_lines + 1):
        right += weight_of(y, b) * count_of(y, b) ** 2
    return (total + left * right / n) / n


cdef double labels_statistic(
    const Profile *x, const Profile *y, int feature, const double *cross, Py_ssize_t x_stride,
    Py_ssize_t y_stride, Py_ssize_t n_coded, double n, double *work,
) noexcept nogil:
    """Return the statistic of x's labels against y's labels, or against one of its features."""
    cdef double scale = (n - 1) * (x.inverse_roots[0] * y.inverse_roots[feature]) ** 2
    if n_coded:
        return scale * two_labels_by_rows(x, y, n_coded, n, <int32_t *>work)
    if y.is_label:
        return scale * two_labels(x, y, cross, x_stride, n, work)
    return scale * labels_and_feature(x, cross + feature * y_stride, x_stride, y.means[feature]) / n


cdef inline double rarity_scale(
    const Profile *numbers, int f, double n, double fewest
) noexcept nogil:
    """Scale a feature to variance 1, or less if it rests on few rows: about n/kurtosis."""
    cdef double needed = (numbers.traits[f][FSIC_KURTOSIS] + 3) * fewest
    return numbers.inverse_roots[f] * (sqrt(n / needed) if n < needed else 1)


cdef Effect effect_on_numbers(
    const Profile *x, const Profile *y, const double *cross, Py_ssize_t x_stride,
    Py_ssize_t y_stride, double n, double *correlations,
) noexcept nogil:
    """Correlate x's features or labels with each feature of y, and measure the effect."""
    cdef Py_ssize_t n_rows = x.n_lines + x.is_label, a
    cdef double fewest = rare_below(n, x.rank), rank = 0 if x.is_label else x.rank
    cdef double y_fewest = rare_below(n, y.rank), per_row = 1 / n, count, scale, centred
    cdef double rest[FSIC_DEPTH]
    cdef double y_scales[FSIC_DEPTH]
    cdef int g
    for g in range(FSIC_DEPTH):
        y_scales[g], rest[g] = rarity_scale(y, g, n, y_fewest) * per_row, 0
    for a in range(n_rows):
        if x.is_label:
            # The first label comes last, as its centred sums are minus those of the others.
            count = count_of(x, (a + 1) % n_rows)
            scale = sqrt(n / max(count, fewest))
            rank += count * (1 - count / n) / max(count, fewest)
        else:
            count, scale = n * x.means[a], rarity_scale(x, a, n, fewest)
        for g in range(FSIC_DEPTH):
            centred = rest[g]
            if a < x.n_lines:
                centred = cross[a * x_stride + g * y_stride] - count * y.means[g]
            rest[g] -= centred
            correlations[a * FSIC_DEPTH + g] = centred * scale * y_scales[g]
    return numeric_effect(correlations, n_rows, x.is_label, rank, y.rank, n)


cdef Py_ssize_t cells_of_table(
    const Profile *x, const Profile *y, const double *table, Py_ssize_t stride, double *first_row,
    Cell *cells,
) noexcept nogil:
    """List the filled cells. Those of the first labels are what the margins leave."""
    cdef Py_ssize_t n_cells = 0
    cdef double count, rest
    cdef int a, b
    for b in range(y.n_lines):
        first_row[b] = count_of(y, b + 1)
    for a in range(x.n_lines, -1, -1):
        rest = count_of(x, a)
        for b in range(y.n_lines, -1, -1):
            count = rest
            if b:
                count = table[(a - 1) * stride + b - 1] if a else first_row[b - 1]
                first_row[b - 1] -= count
                rest -= count
            if count > 0:
                cells[n_cells], n_cells = Cell(a, b, count), n_cells + 1
    return n_cells


cdef Py_ssize_t cells_by_rows(
    const Profile *x, const Profile *y, Py_ssize_t n_rows, int32_t *table, Cell *cells
) noexcept nogil:
    """List the filled cells in time linear in the rows. The `table` stays zeroed."""
    cdef Py_ssize_t stride = y.n_lines + 1, n_cells = 0, i
    cdef int a, b
    for i in range(n_rows):
        a, b = x.codes[i], y.codes[i]
        if a <= x.n_lines and b <= y.n_lines:
            if not table[a * stride + b]:
                cells[n_cells], n_cells = Cell(a, b, 0), n_cells + 1
            table[a * stride + b] += 1
    for i in range(n_cells):
        a, b = cells[i].row, cells[i].column
        cells[i].count, table[a * stride + b] = table[a * stride + b], 0
    return n_cells


cdef class Row:
    """One column of x against `count` columns of y, from the `first`.

    Each array has an entry for each pair.
    """

    cdef Scratch memory, profiles, gathered, for_effects
    cdef Py_ssize_t first, count, stride, cross_stride, left_step, n_coded
    cdef const Profile *left
    cdef const Profile *right
    cdef double *left_lines
    cdef double *right_lines
    cdef const int64_t *first_lines  # of all columns of y
    cdef const double *cross
    cdef double *sizes
    cdef double *roots
    cdef double *entropies
    cdef double *statistics
    # A line for each cell.
    cdef double *weights
    cdef double *log_pvalues
    # The tails need only the products of the two sides' traits: a line for each, against `ones`.
    cdef double *traits
    cdef double ones[FSIC_TRAITS]
    cdef double *work
    cdef double *effect_work
    cdef Cell *cells

    def __init__(
        self, Py_ssize_t width, Py_ssize_t n_work, Py_ssize_t n_lines, Py_ssize_t n_cells
    ):
        """A pair has at most `n_lines` lines, with its first labels, and `n_cells` filled cells."""
        self.for_effects = Scratch(1, 3 * n_lines + n_cells * (sizeof(Cell) // sizeof(double)))
        self.effect_work = self.for_effects.start
        self.cells = <Cell *>(self.effect_work + 3 * n_lines)
        self.stride = width + FSIC_CELL_PADDING
        self.memory = Scratch(1, (4 + 2 * N_CELLS + FSIC_TRAITS) * self.stride + n_work)
        self.profiles = Scratch(2, width * (sizeof(Profile) // sizeof(double) + 1))
        self.gathered = Scratch(2, FSIC_DEPTH * N_FIELDS * self.stride)
        self.left_lines, self.right_lines = self.gathered.part(0), self.gathered.part(1)
        self.sizes = self.memory.start
        self.roots, self.entropies = self.sizes + self.stride, self.sizes + 2 * self.stride
        self.statistics = self.sizes + 3 * self.stride
        self.weights = self.statistics + self.stride
        self.log_pvalues = self.weights + N_CELLS * self.stride
        self.traits = self.log_pvalues + N_CELLS * self.stride
        self.work = self.traits + FSIC_TRAITS * self.stride
        for trait in range(FSIC_TRAITS):
            self.ones[trait] = 1

    cdef void gather(self, const Profile *profiles, Py_ssize_t count, double *out) noexcept nogil:
        """Copy what `score_singles` needs into a line for each feature and field; 0 for labels."""
        cdef Py_ssize_t stride = self.stride, j
        cdef double *lines
        cdef int f, trait
        cdef bint is_number
        for j in range(count):
            is_number = not profiles[j].is_label
            for f in range(FSIC_DEPTH):
                lines = out + f * N_FIELDS * stride + j
                for trait in range(FSIC_SKEWNESS, FSIC_TRAITS):
                    lines[trait * stride] = profiles[j].traits[f][trait]
                lines[MEAN * stride] = profiles[j].means[f]
                lines[INVERSE_ROOT * stride] = profiles[j].inverse_roots[f] * is_number
                lines[WEIGHT * stride] = profiles[j].weights[f] * is_number

    cdef void score_singles(self, int f, int g, Py_ssize_t line) noexcept nogil:
        """Score feature f of x against feature g of y, where both are numeric."""
        cdef Py_ssize_t stride = self.stride, x_stride = stride, step = self.left_step, j
        cdef const double *x = self.left_lines + f * N_FIELDS * stride
        cdef const double *y = self.right_lines + g * N_FIELDS * stride + self.first
        cdef const double *cross = self.cross + (self.left.first_line + f) * self.cross_stride
        cdef double *weights = self.weights + line * stride
        cdef double *zscores = self.statistics
        cdef double z
        cdef int trait
        for j in range(self.count):
            # A column of labels may have fewer lines; its z becomes 0 anyway.
            z = cross[min(self.first_lines[self.first + j] + g, self.cross_stride - 1)]
            z -= self.sizes[j] * x[MEAN * stride + j * step] * y[MEAN * stride + j]
            z *= self.roots[j] * x[INVERSE_ROOT * stride + j * step] * y[INVERSE_ROOT * stride + j]
            zscores[j], weights[j] = z, x[WEIGHT * stride + j * step] * y[WEIGHT * stride + j]
        if step:
            for trait in range(FSIC_SKEWNESS, FSIC_TRAITS):
                for j in range(trait * stride, trait * stride + self.count):
                    self.traits[j] = x[j] * y[j]
            x, x_stride, y = self.ones, 1, self.traits
        kernels().single_tails(
            zscores, x, x_stride, y, stride, self.sizes, self.count,
            self.log_pvalues + line * stride,
        )

    cdef bint score_labels(self, int g, Py_ssize_t line) noexcept nogil:
        """Score one side's labels against group g of the other. Tell whether any pair has both."""
        cdef Py_ssize_t stride = self.stride, x_stride, y_stride, j
        cdef double *weights = self.weights + line * stride
        cdef const double *cross
        cdef const Profile *x
        cdef const Profile *y
        cdef bint is_used = False
        cdef int trait
        for j in range(self.count):
            x, y = self.left + j * self.left_step, self.right + j
            cross = self.cross + x.first_line * self.cross_stride + y.first_line
            x_stride, y_stride = self.cross_stride, 1
            if not x.is_label:
                x, y, x_stride, y_stride = y, x, y_stride, x_stride
            weights[j] = x.is_label * x.weights[0] * y.weights[g]
            if weights[j]:
                is_used = True
                self.statistics[j] = labels_statistic(
                    x, y, g, cross, x_stride, y_stride, self.n_coded, self.sizes[j], self.work
                )
                for trait in range(FSIC_SKEWNESS):
                    self.traits[trait * stride + j] = x.traits[0][trait] * y.traits[g][trait]
        if is_used:
            kernels().group_tails(
                self.statistics, self.ones, 1, self.traits, stride, self.sizes, self.count,
                self.log_pvalues + line * stride,
            )
        return is_used

    cdef void score(self, double *log_pvalues) noexcept nogil:
        cdef Py_ssize_t n_lines = 0, j
        cdef bint has_numbers = False, is_tested
        cdef int cell
        for j in range(self.count):
            self.roots[j] = sqrt(self.sizes[j] - 1) / self.sizes[j]
            self.entropies[j] = self.left[j * self.left_step].entropy + self.right[j].entropy
            has_numbers |= not (self.left.is_label or self.right[j].is_label)
        for cell in range(N_SINGLES if has_numbers else 0):
            self.score_singles(cell // FSIC_DEPTH, cell % FSIC_DEPTH, n_lines)
            n_lines += 1
        for cell in range(FSIC_DEPTH):
            n_lines += self.score_labels(cell, n_lines)
        kernels().harmonic_sums(
            self.log_pvalues, self.weights, n_lines, self.stride, self.count, self.statistics
        )
        kernels().harmonic_tails(self.statistics, self.entropies, self.count)
        for j in range(self.count):
            is_tested = self.left[j * self.left_step].varies and self.right[j].varies
            log_pvalues[j] = self.statistics[j] if is_tested else NAN

    cdef void measure(
        self, const double *log_pvalues, double *effect_sizes, int8_t *directions
    ) noexcept nogil:
        cdef Py_ssize_t j
        cdef Effect effect
        for j in range(self.count):
            effect_sizes[j] = 0 if log_pvalues[j] <= 0 else NAN
            if log_pvalues[j] < LOG_SIGNIFICANCE:
                effect = self.effect(self.left + j * self.left_step, self.right + j, self.sizes[j])
                effect_sizes[j] = shrunk_by_pvalue(effect.size, log_pvalues[j])
                directions[j] = effect.direction

    cdef Effect effect(self, const Profile *x, const Profile *y, double n) noexcept nogil:
        cdef const double *cross = self.cross + x.first_line * self.cross_stride + y.first_line
        cdef Py_ssize_t stride = self.cross_stride, n_cells
        if not y.is_label:
            return effect_on_numbers(x, y, cross, stride, 1, n, self.effect_work)
        if not x.is_label:
            return effect_on_numbers(y, x, cross, 1, stride, n, self.effect_work)
        if self.n_coded:
            n_cells = cells_by_rows(x, y, self.n_coded, <int32_t *>self.work, self.cells)
        else:
            n_cells = cells_of_table(x, y, cross, stride, self.work, self.cells)
        return label_effect(self.cells, n_cells, x.n_lines + 1, y.n_lines + 1, n, self.effect_work)


def score_tile(
    TileSide x not None, TileSide y not None, double[:, ::1] cross,
    const double[:, ::1] n_rows, bint is_square,
):
    """Return each pair's log p-value and effect size, NaN if it is not tested, and its direction.

    `cross` is the product of the two panels' lines, and is overwritten. Of a square, only the
    upper triangle is done.
    """
    if (
        x.n_coded != y.n_coded
        or not x.n_coded and (cross.shape[0] != x.n_lines or cross.shape[1] != y.n_lines)
        or n_rows.shape[0] != x.width or n_rows.shape[1] != y.width
        or not (x.is_shared or x.powers.shape[0] == y.width)
        or not (y.is_shared or y.powers.shape[0] == x.width)
    ):
        raise ValueError("the sums do not fit the columns")
    result = np.full((2, x.width, y.width), np.nan)
    cdef double[:, :, ::1] out = result
    all_directions = np.zeros((x.width, y.width), np.int8)
    cdef int8_t[:, ::1] directions = all_directions
    height, width = np.diff(x.offsets).max() + 1, np.diff(y.offsets).max() + 1
    cdef Row row = Row(
        y.width,
        height * width // 2 + 1 if x.n_coded else 2 * y.n_lines,
        height + width,
        min(height * width, x.n_coded or height * width),
    )
    row.n_coded, row.cross_stride, row.first_lines = x.n_coded, cross.shape[1], &y.offsets[0]
    cdef Profile *left = <Profile *>row.profiles.part(0)
    cdef Profile *right = <Profile *>row.profiles.part(1)
    cdef Py_ssize_t i, j, first
    cdef Profile *own
    cdef double *block
    row.cross, row.left, row.left_step = &cross[0, 0], left, not x.is_shared
    with nogil:
        for i in range(x.width - is_square):
            first = i + 1 if is_square else 0
            row.first, row.count, row.right = first, y.width - first, right + first
            for j in range(first, y.width):
                row.sizes[j - first] = n_rows[i, j]
                if j == first or not x.is_shared:
                    x.profile(i, j, n_rows[i, j], left + j - first)
                if i == 0 or not y.is_shared:
                    y.profile(j, i, n_rows[i, j], right + j)
                own = left + (j - first) * row.left_step
                if own.is_refitted or right[j].is_refitted:
                    block = &cross[own.first_line, right[j].first_line]
                    transform_sums(own, block, y.n_lines, right[j].n_lines, 1)
                    transform_sums(right + j, block, 1, own.n_lines, y.n_lines)
            row.gather(left, 1 if x.is_shared else row.count, row.left_lines)
            if i == 0 or not y.is_shared:
                row.gather(row.right, row.count, row.right_lines + first)
            row.score(&out[0, i, first])
            row.measure(&out[0, i, first], &out[1, i, first], &directions[i, first])
    return result, all_directions
