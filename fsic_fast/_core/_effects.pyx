"""The effect size: Rényi's maximal correlation, from the first canonical correlation of features.

The formulas are here once, for `pairwise`'s compiled loop and for the single tests alike.
k and l are the numbers of orthonormal features of the two sides.
"""

import numpy as np

from libc.math cimport INFINITY, cos, log, sqrt
from libc.stdint cimport int8_t, uint8_t
from libc.string cimport memset

from fsic_fast._core._runtime cimport Scratch

# Above this p-value the effect size is 0, and nothing is described.
SIGNIFICANCE = 0.05
cdef double LOG_SIGNIFICANCE = log(SIGNIFICANCE)
# Keeps ln(1 − r²) finite.
cdef double NEARLY_ONE = 1 - 1e-12
# With this margin, a needless larger set of features is chosen in about one sample of twenty.
cdef double CHANCE_MARGIN = 1.5
# A pair is mainly monotone if the trend has this share of what either side explains of the
# other's trend. A hinge has about a half, and a parabola that turns at the upper tertile less.
cdef double TREND_SHARE = 0.4
# Iterations stop at this relative change, or after this many steps.
cdef double TOLERANCE = 1e-5
cdef int MAX_STEPS = 50


cpdef double rare_below(double n, double n_features) noexcept nogil:
    """A value on fewer rows than this counts only in proportion, so that a coincidence is small.

    It is 10, or less where a typical value has hardly more.
    """
    return min(max(n / (4 * (n_features + 1)), 3), 10)


cpdef double gain_beyond_chance(double correlation, double k, double l, double n) noexcept nogil:
    """Return the likelihood ratio −n·ln(1 − r²), less what chance gives: about (√k + √l)²."""
    return -n * log(unexplained(correlation * correlation, sqrt(k) + sqrt(l), 1 / n))


cdef inline double unexplained(double square, double roots, double per_row) noexcept nogil:
    """Return exp(−gain/n), which orders sets of features as the gain does, with no logarithm."""
    cdef double chance = (roots + CHANCE_MARGIN) ** 2 * per_row
    # The series of 1/cos²: canonical angles add, where features rival the rows.
    return (1 - min(square, NEARLY_ONE)) * (1 + chance * (1 + chance * (0.8 + 0.6 * chance)))


cpdef double less_chance(double correlation, double k, double l, double n) noexcept nogil:
    """Return the ρ at which the sample's first canonical correlation tends to r.

    With a = (k − 1)/n and b = (l − 1)/n, the limit is r² = (ρ²(1 − a) + a)(ρ²(1 − b) + b)/ρ²
    (Bao, Hu, Pan and Zhou, 2019). Where that has no root, the parabola's vertex continues it to 0.
    """
    cdef double a = min(max(k - 1, 0) / n, 0.5), b = min(max(l - 1, 0) / n, 0.5)
    cdef double lead = (1 - a) * (1 - b)
    cdef double half = max(correlation * correlation - a - b + 2 * a * b, 0) / 2
    return min(sqrt((half + sqrt(max(half * half - lead * a * b, 0))) / lead), 1)


cpdef double correlation_ratio(double square, double k, double n) noexcept nogil:
    """Return the root of the adjusted R² of a fit with k functions."""
    cdef double freedom = max(n - 1, k + 1)
    return sqrt(max(1 - (1 - min(square, 1)) * freedom / (freedom - k), 0))


cdef int best_fit(const double *squares, const double *ks, int count, double n) noexcept nogil:
    """Tell which of some fits, with these R² and numbers of functions, gains most beyond chance."""
    cdef double rest, least = INFINITY
    cdef int i, best = 0
    for i in range(count):
        rest = unexplained(squares[i], sqrt(ks[i]) + 1, 1 / n)
        if rest < least:
            least, best = rest, i
    return best


cdef double label_ratio(
    const Cell *cells, Py_ssize_t n_cells, const double *counts, Py_ssize_t height,
    Py_ssize_t width, bint is_reverse, double n_effective,
) noexcept nogil:
    """Return the root of Goodman and Kruskal's τ, for the columns of a table given its rows.

    `counts` has the rows' margin, and then the columns'.
    """
    cdef const double *known = counts + height if is_reverse else counts
    cdef const double *guessed = counts if is_reverse else counts + height
    cdef double n = 0, k = -1, blind = 0, informed = 0
    cdef Py_ssize_t i
    for i in range(width if is_reverse else height):
        n, k = n + known[i], k + (known[i] > 0)
    for i in range(height if is_reverse else width):
        blind += (guessed[i] / n) ** 2
    for i in range(n_cells):
        informed += cells[i].count ** 2 / known[cells[i].column if is_reverse else cells[i].row]
    return correlation_ratio((informed / n - blind) / (1 - blind), k, n_effective)


cpdef double shrunk_by_pvalue(double effect_size, double log_pvalue) noexcept nogil:
    """Shrink ρ/√(1 − ρ²) towards 0 as the p-value nears 0.05, where luck has made much of it."""
    if not log_pvalue < LOG_SIGNIFICANCE:
        return 0
    cdef double luck = LOG_SIGNIFICANCE / log_pvalue, kept = (1 - luck * luck) * effect_size
    return kept / sqrt(kept * kept + 1 - min(effect_size * effect_size, NEARLY_ONE))


cdef Effect numeric_effect(
    const double *correlations, Py_ssize_t n_rows, bint are_labels, double k, double l, double n
) noexcept nogil:
    """Measure a matrix of correlations with the three features of a numeric column.

    Its rows are labels, or the three features of another such column. Each numeric side uses
    its first feature, the trend, or all three: whichever gains most.
    """
    cdef double gram[9]
    cdef double squares[4]
    cdef double roots[4]
    cdef double rest, least = INFINITY, per_row = 1 / n
    cdef const double *row
    cdef Py_ssize_t a
    cdef int i, j, best = 3
    memset(gram, 0, sizeof(gram))
    for a in range(n_rows):
        row = correlations + 3 * a
        for i in range(3):
            for j in range(3):
                gram[3 * i + j] += row[i] * row[j]
    squares[0] = correlations[0] ** 2
    squares[1] = squares[0] + correlations[1] ** 2 + correlations[2] ** 2
    squares[2], squares[3] = gram[0], largest_eigenvalue(gram)
    roots[0], roots[1], roots[2] = 2, 1 + sqrt(l), sqrt(k) + 1
    roots[3] = roots[1] + roots[2] - 2
    for i in range(2 * are_labels, 4):
        rest = unexplained(squares[i], roots[i], per_row)
        if rest < least:
            least, best = rest, i
    cdef double size = sqrt(min(squares[best], 1))
    if best:
        size = less_chance(size, k if best // 2 else 1, l if best % 2 else 1, n)
    if are_labels or squares[0] < TREND_SHARE * max(squares[1], squares[2], squares[3] / 2):
        return Effect(size, 0)
    return Effect(size, 1 if correlations[0] > 0 else -1)


cdef Effect with_detail(
    Effect smooth, double correlation, double trend, double k, double l, double n
) noexcept nogil:
    """Add a fit that uses the detail too. `trend` is the correlation of the two scores."""
    cdef bint is_monotone = trend * trend >= TREND_SHARE * correlation * correlation
    return Effect(
        max(smooth.size, less_chance(correlation, k, l, n)), smooth.direction * is_monotone
    )


cdef double largest_eigenvalue(const double *gram) noexcept nogil:
    """Of a 3 × 3 Gram matrix: Newton's method on its cubic descends to it from the trace."""
    cdef double a = gram[0], b = gram[4], c = gram[8], d = gram[1], e = gram[2], f = gram[5]
    cdef double trace = a + b + c, minors = a * b + a * c + b * c - d * d - e * e - f * f
    cdef double determinant = a * (b * c - f * f) - d * (d * c - e * f) + e * (d * f - b * e)
    cdef double root = trace, value, slope
    for _ in range(MAX_STEPS):
        value = ((root - trace) * root + minors) * root - determinant
        slope = (3 * root - 2 * trace) * root + minors
        if value <= TOLERANCE * root * slope or slope <= 0:
            break
        root -= value / slope
    return root


cdef Effect label_effect(
    const Cell *cells, Py_ssize_t n_cells, Py_ssize_t height, Py_ssize_t width, double n,
    double *work,
) noexcept nogil:
    """Measure a table by alternating conditional means.

    It needs 3·(height + width) of `work`, which then starts with the two margins.
    """
    cdef Py_ssize_t size = height + width, i
    # Each of these holds the rows' labels, and then the columns'.
    cdef double *counts = work
    cdef double *weights = work + size
    cdef double *scores = work + 2 * size
    cdef double previous = 0, square = 0
    memset(counts, 0, size * sizeof(double))
    for i in range(n_cells):
        counts[cells[i].row] += cells[i].count
        counts[height + cells[i].column] += cells[i].count
    cdef double k = weigh_labels(counts, height, n, weights)
    cdef double l = weigh_labels(counts + height, width, n, weights + height)
    for i in range(width):
        # A start that follows no pattern of the labels.
        scores[height + i] = cos(i * i + 1.0) * sqrt(weights[height + i])
    for _ in range(MAX_STEPS):
        memset(scores, 0, height * sizeof(double))
        for i in range(n_cells):
            scores[cells[i].row] += cells[i].count * scores[height + cells[i].column]
        sums_to_scores(scores, counts, weights, height, n)
        memset(scores + height, 0, width * sizeof(double))
        for i in range(n_cells):
            scores[height + cells[i].column] += cells[i].count * scores[cells[i].row]
        square = sums_to_scores(scores + height, counts + height, weights + height, width, n)
        if square <= previous * (1 + TOLERANCE):
            break
        previous = square
    return Effect(less_chance(sqrt(square), k, l, n), 0)


cdef double weigh_labels(
    const double *counts, Py_ssize_t size, double n, double *weights
) noexcept nogil:
    """Set each label's weight, and return the variance of all indicators at those weights."""
    cdef double n_used = 0, rank = 0, fewest
    cdef Py_ssize_t i
    for i in range(size):
        n_used += counts[i] > 0
    fewest = rare_below(n, n_used - 1)
    for i in range(size):
        weights[i] = 1 / max(counts[i], fewest)
        rank += weights[i] * counts[i] * (1 - counts[i] / n)
    return rank


cdef double sums_to_scores(
    double *sums, const double *counts, const double *weights, Py_ssize_t size, double n
) noexcept nogil:
    """Turn each label's sum into its centred mean, scaled to length 1. Return the old length²."""
    cdef double total = 0, square = 0, scale
    cdef Py_ssize_t i
    for i in range(size):
        total += sums[i]
    for i in range(size):
        sums[i] -= counts[i] * total / n
        square += weights[i] * sums[i] * sums[i]
    scale = 1 / sqrt(square) if square > 0 else 0
    for i in range(size):
        sums[i] *= weights[i] * scale
    return square


def shrink_by_pvalues(double[:, ::1] effect_sizes, const double[:, ::1] log_pvalues):
    """Apply `shrunk_by_pvalue` in place. A pair with no p-value has no effect size."""
    cdef Py_ssize_t i, j
    for i in range(min(effect_sizes.shape[0], log_pvalues.shape[0])):
        for j in range(min(effect_sizes.shape[1], log_pvalues.shape[1])):
            effect_sizes[i, j] = shrunk_by_pvalue(effect_sizes[i, j], log_pvalues[i, j])
            if log_pvalues[i, j] != log_pvalues[i, j]:
                effect_sizes[i, j] = log_pvalues[i, j]


def tile_effects(
    const double[:, ::1] correlations, const double[:, ::1] scales, const double[:, ::1] n_rows,
    const uint8_t[:, ::1] is_wanted, const double[:, ::1] x, const double[:, ::1] y,
):
    """Return the effect size and the direction of some pairs of columns, from all features at once.

    `x` and `y` give each column's first feature, its number of them, its rank, and whether it is
    labels. A pair's `correlations` are multiplied by its entry of `scales`.
    """
    shape = x.shape[1], y.shape[1]
    for side, (starts, counts, _, is_label) in enumerate([np.asarray(x), np.asarray(y)]):
        are_inside = starts.min() >= 0 and (starts + counts).max() <= np.shape(correlations)[side]
        if not are_inside or (counts[is_label == 0] != 3).any():
            raise ValueError("the features do not fit the columns")
    if not np.shape(scales) == np.shape(n_rows) == np.shape(is_wanted) == shape:
        raise ValueError("expected an entry for each pair of columns")
    all_sizes, all_directions = np.zeros(shape), np.zeros(shape, np.int8)
    cdef double[:, ::1] sizes = all_sizes
    cdef int8_t[:, ::1] directions = all_directions
    cdef Py_ssize_t most = int(max(np.max(x[1]), np.max(y[1]))), i, j, a, b, height, width
    cdef Scratch scratch = Scratch(1, most * (most + 2))
    cdef double *block = scratch.start
    cdef bint is_turned
    cdef Effect effect
    with nogil:
        for i in range(x.shape[1]):
            for j in range(y.shape[1]):
                if not is_wanted[i, j]:
                    continue
                # Labels go in the block's rows.
                height, width, is_turned = <Py_ssize_t>x[1, i], <Py_ssize_t>y[1, j], y[3, j] > 0
                for a in range(height):
                    for b in range(width):
                        block[b * height + a if is_turned else a * width + b] = (
                            scales[i, j]
                            * correlations[<Py_ssize_t>x[0, i] + a, <Py_ssize_t>y[0, j] + b]
                        )
                if not is_turned:
                    effect = numeric_effect(
                        block, height, x[3, i] > 0, x[2, i], y[2, j], n_rows[i, j]
                    )
                elif not x[3, i]:
                    effect = numeric_effect(block, width, True, y[2, j], x[2, i], n_rows[i, j])
                else:
                    effect.size = largest_singular_value(block, width, height, block + most * most)
                    effect = Effect(less_chance(effect.size, x[2, i], y[2, j], n_rows[i, j]), 0)
                sizes[i, j], directions[i, j] = effect.size, effect.direction
    return all_sizes, all_directions


cdef double largest_singular_value(
    const double *matrix, Py_ssize_t height, Py_ssize_t width, double *work
) noexcept nogil:
    """By power iteration. It needs 2·width of `work`, which then starts with the right vector."""
    cdef double *vector = work
    cdef double *image = work + width
    cdef double length = 0, previous, product
    cdef Py_ssize_t a, b
    for b in range(width):
        vector[b] = cos(b * b + 1.0) / sqrt(width)
    for _ in range(MAX_STEPS):
        memset(image, 0, width * sizeof(double))
        for a in range(height):
            product = 0
            for b in range(width):
                product += matrix[a * width + b] * vector[b]
            for b in range(width):
                image[b] += product * matrix[a * width + b]
        previous, length = length, 0
        for b in range(width):
            length += image[b] * image[b]
        length = sqrt(length)
        if length <= previous * (1 + TOLERANCE):
            break
        for b in range(width):
            vector[b] = image[b] / length
    return sqrt(length)
