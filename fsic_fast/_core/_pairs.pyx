"""The statistic and the null of `pairwise`: a small grid for each pair of columns in a tile.

A numeric column has DEPTH single features, and a column of labels has one group. Each pair is
centred and scaled on the rows that it shares. The tails and their harmonic mean are those of
`independence_test`, computed for a row of the tile at a time.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fsic_fast._core._runtime cimport (
    FSIC_CELL_PADDING,
    FSIC_DEPTH,
    FSIC_GAP,
    FSIC_RANK,
    FSIC_ROOM,
    FSIC_SKEWNESS,
    FSIC_TRAITS,
    Scratch,
    kernels,
)
from fsic_fast._core._traits cimport Moments, describe

cdef enum:
    MIN_ROWS = 4
    # A pair of numeric columns has the first cells. One with labels has some of the others.
    N_SINGLES = FSIC_DEPTH * FSIC_DEPTH
    N_CELLS = N_SINGLES + FSIC_DEPTH

# The weights of a trend, a bend and a wave.
cdef double WEIGHTS[FSIC_DEPTH]
WEIGHTS[:] = [0.72, 0.2, 0.08]
# Products are rounded to single precision, so a feature needs this share of its mean square as
# variance on the shared rows. Its variance on all rows is about 1.
cdef double LEAST_VARIANCE_SHARE = 1e-5, LEAST_VARIANCE = 1e-10
# The effect size counts only what exceeds the mean by this many standard deviations.
cdef double NOISE_DEVIATIONS = 3


# One column on the rows that it shares with another. A constant group has the weight 0.
cdef struct Profile:
    bint is_label, varies
    Py_ssize_t first_line, n_lines
    const double *powers  # four for each line; an indicator's first is its count
    double first_count, fewest_rows, entropy
    double weights[FSIC_DEPTH]
    double means[FSIC_DEPTH]
    double inverse_roots[FSIC_DEPTH]  # of the groups' scales
    double traits[FSIC_DEPTH][FSIC_TRAITS]


cdef class TileSide:
    """A panel's columns, with their `powers` on the rows of each column of the other side.

    If that side has no gaps, one set of powers serves all. A label weighs 1/max(its count,
    `fewest_rows`).
    """

    cdef const uint8_t[::1] is_label
    cdef const int64_t[::1] offsets
    cdef const double[::1] n_values
    cdef const double[:, :, ::1] powers
    cdef double fewest_rows
    cdef Py_ssize_t width, n_lines
    cdef bint is_shared

    def __init__(self, is_label, offsets, n_values, powers, fewest_rows):
        self.is_label, self.offsets, self.n_values = is_label, offsets, n_values
        self.powers, self.fewest_rows, self.is_shared = powers, fewest_rows, len(powers) == 1
        self.width, self.n_lines = len(is_label), offsets[len(is_label)]
        if powers.shape[1:] != (self.n_lines, 4) or len(n_values) != self.width:
            raise ValueError("expected four powers for each line")

    cdef void profile(
        self, Py_ssize_t column, Py_ssize_t other, double n, Profile *out
    ) noexcept nogil:
        memset(out, 0, sizeof(Profile))
        out.is_label, out.first_line = self.is_label[column], self.offsets[column]
        out.n_lines = self.offsets[column + 1] - out.first_line
        out.powers = &self.powers[0 if self.is_shared else other, out.first_line, 0]
        out.fewest_rows = self.fewest_rows
        if n >= MIN_ROWS and out.is_label:
            profile_labels(n, out)
        elif n >= MIN_ROWS:
            profile_numbers(n, self.n_values[column], out)


cdef double entropy_of(int live) noexcept:
    """The entropy of the weights of the features whose bits are set in `live`."""
    weights = np.array([WEIGHTS[f] for f in range(FSIC_DEPTH) if live >> f & 1])
    return -np.log(weights / weights.sum()) @ weights / weights.sum() if live else 0


cdef double ENTROPIES[1 << FSIC_DEPTH]
for _live in range(1 << FSIC_DEPTH):
    ENTROPIES[_live] = entropy_of(_live)


cdef void profile_numbers(double n, double n_values, Profile *out) noexcept nogil:
    cdef Moments single = Moments(0, 0, 1, 0, 0, INFINITY, 0, n_values, True)
    cdef double per_row = 1 / n, total = 0, mean, square, cube
    cdef const double *sums
    cdef int f, live = 0
    for f in range(FSIC_DEPTH):
        sums = out.powers + 4 * f
        mean, square, cube = sums[0] * per_row, sums[1] * per_row, sums[2] * per_row
        single.trace = square - mean * mean
        if single.trace > LEAST_VARIANCE_SHARE * square + LEAST_VARIANCE:
            single.squares = single.trace * single.trace
            single.third = cube - mean * (3 * square - 2 * mean * mean)
            single.fourth = sums[3] * per_row - mean * (
                4 * cube - mean * (6 * square - 3 * mean * mean)
            )
            out.inverse_roots[f] = 1 / sqrt(describe(&single, n, out.traits[f], 1))
            out.means[f], out.weights[f] = mean, WEIGHTS[f]
            total, live = total + WEIGHTS[f], live | 1 << f
    out.varies, out.entropy = live != 0, ENTROPIES[live]
    for f in range(FSIC_DEPTH if live else 0):
        out.weights[f] /= total


cdef inline double count_of(const Profile *labels, Py_ssize_t level) noexcept nogil:
    return labels.powers[4 * (level - 1)] if level else labels.first_count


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
    out.varies, out.weights[0] = True, 1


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
            centred = table[(a - 1) * stride + b] - share * y.powers[4 * b] if a else first_row[b]
            first_row[b] -= centred
            row_total, rest = row_total + weights[b] * centred * centred, rest + centred
        total += weight_of(x, a) * (row_total + first_weight * rest * rest)
    return total


# The cells of a row of the tile: each array has a line for each cell, with an entry for each
# pair. The tails need only the products of the two sides' traits, a block of lines for each cell.
cdef struct Cells:
    Py_ssize_t stride
    double *statistics
    double *weights
    double *log_pvalues
    double *traits


cdef inline double add_cell(
    Cells *cells, Py_ssize_t cell, Py_ssize_t pair, const Profile *x, int f, const Profile *y,
    int g, double statistic, double n,
) noexcept nogil:
    """Return the share of its largest value that the statistic has, beyond chance."""
    cdef Py_ssize_t at = cell * cells.stride + pair
    cdef double *traits = cells.traits + cell * FSIC_TRAITS * cells.stride + pair
    cdef int trait
    cells.statistics[at], cells.weights[at] = statistic, x.weights[f] * y.weights[g]
    for trait in range(FSIC_SKEWNESS if cell < N_SINGLES else 0, FSIC_GAP + 1):
        traits[trait * cells.stride] = x.traits[f][trait] * y.traits[g][trait]
    if cell < N_SINGLES:
        statistic *= statistic
    cdef double k = x.traits[f][FSIC_RANK], l = y.traits[g][FSIC_RANK], floor
    if statistic < k * l + NOISE_DEVIATIONS:
        return 0
    floor = k * l + NOISE_DEVIATIONS * sqrt(2 * x.traits[f][FSIC_ROOM] * y.traits[g][FSIC_ROOM]) / n
    return (statistic - floor) / (max((n - 1) * min(k, l), statistic) - floor) * (statistic > floor)


cdef double add_pair(
    Cells *cells, Py_ssize_t pair, const Profile *x, const Profile *y, const double *cross,
    Py_ssize_t x_stride, Py_ssize_t y_stride, double n, double *work,
) noexcept nogil:
    """Fill the pair's cells, and return its squared effect size."""
    cdef double share = 0, root = sqrt(n - 1), per_row = 1 / n, value
    cdef int f, g
    if y.is_label and not x.is_label:
        return add_pair(cells, pair, y, x, cross, y_stride, x_stride, n, work)
    if y.is_label:
        value = (n - 1) * two_labels(x, y, cross, x_stride, n, work)
        value *= (x.inverse_roots[0] * y.inverse_roots[0]) ** 2
        return add_cell(cells, N_SINGLES, pair, x, 0, y, 0, value, n)
    for g in range(FSIC_DEPTH):
        if not y.weights[g]:
            continue
        if x.is_label:
            value = labels_and_feature(x, cross + g * y_stride, x_stride, y.means[g])
            value *= (n - 1) * per_row * (x.inverse_roots[0] * y.inverse_roots[g]) ** 2
            share = max(share, add_cell(cells, N_SINGLES + g, pair, x, 0, y, g, value, n))
            continue
        for f in range(FSIC_DEPTH):
            value = cross[f * x_stride + g * y_stride] * per_row - x.means[f] * y.means[g]
            value *= root * x.inverse_roots[f] * y.inverse_roots[g]
            share = max(share, add_cell(cells, f * FSIC_DEPTH + g, pair, x, f, y, g, value, n))
    return share


def score_tile(
    TileSide x not None, TileSide y not None, const double[:, ::1] cross,
    const double[:, ::1] n_rows, bint is_square,
):
    """Return each pair's log p-value and effect size; NaN if it cannot be tested.

    `cross` is the product of the two panels' lines. Of a square, only the upper triangle is done.
    """
    if (
        cross.shape[0] != x.n_lines or cross.shape[1] != y.n_lines
        or n_rows.shape[0] != x.width or n_rows.shape[1] != y.width
        or not (x.is_shared or x.powers.shape[0] == y.width)
        or not (y.is_shared or y.powers.shape[0] == x.width)
    ):
        raise ValueError("the sums do not fit the columns")
    result = np.full((2, x.width, y.width), np.nan)
    cdef double[:, :, ::1] out = result
    cdef Py_ssize_t stride = y.width + FSIC_CELL_PADDING, i, j, first, count, cell, low, high
    cdef Scratch lines = Scratch(3 + FSIC_TRAITS, N_CELLS * stride), others = Scratch(3, stride)
    cdef Scratch work = Scratch(1, 2 * y.n_lines)
    cdef Scratch stored = Scratch(1, y.width * (sizeof(Profile) // sizeof(double) + 1))
    cdef Cells cells = Cells(stride, lines.part(0), lines.part(1), lines.part(2), lines.part(3))
    cdef Profile *right = <Profile *>stored.start
    cdef Profile left
    cdef double ones[FSIC_TRAITS]
    cdef double *sizes = others.part(0)
    cdef double *entropies = others.part(1)
    cdef double *tails = others.part(2)
    for i in range(FSIC_TRAITS):
        ones[i] = 1
    with nogil:
        for i in range(x.width):
            first = i + 1 if is_square else 0
            count, low, high = y.width - first, N_CELLS, 0
            memset(cells.weights, 0, N_CELLS * stride * sizeof(double))
            for j in range(first, y.width):
                sizes[j - first] = n_rows[i, j]
                if j == first or not x.is_shared:
                    x.profile(i, j, n_rows[i, j], &left)
                if not (i and y.is_shared):
                    y.profile(j, i, n_rows[i, j], right + j)
                if left.varies and right[j].varies:
                    entropies[j - first] = left.entropy + right[j].entropy
                    out[1, i, j] = sqrt(add_pair(
                        &cells, j - first, &left, right + j,
                        &cross[left.first_line, right[j].first_line], y.n_lines, 1, n_rows[i, j],
                        work.start,
                    ))
                    if left.is_label or right[j].is_label:
                        low = min(low, N_SINGLES)
                        high = max(high, N_CELLS if left.is_label != right[j].is_label else N_SINGLES + 1)
                    else:
                        low, high = 0, max(high, N_SINGLES)
            for cell in range(low, high):
                (kernels().single_tails if cell < N_SINGLES else kernels().group_tails)(
                    cells.statistics + cell * stride, ones, 1,
                    cells.traits + cell * FSIC_TRAITS * stride, stride, sizes, count,
                    cells.log_pvalues + cell * stride,
                )
            if low < high:
                kernels().harmonic_sums(
                    cells.log_pvalues + low * stride, cells.weights + low * stride, high - low,
                    stride, count, tails,
                )
                kernels().harmonic_tails(tails, entropies, count)
            for j in range(first, y.width):
                out[0, i, j] = tails[j - first] if out[1, i, j] == out[1, i, j] else NAN
    return result
