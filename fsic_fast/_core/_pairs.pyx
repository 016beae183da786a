"""The statistic and the null of `pairwise`: a pair's cells, their tails, and the best of them.

Two numeric columns with the same missing rows use the tile's matrix product. Any other
pair is centred and whitened again on the rows that it shares.
"""

import numpy as np

from libc.math cimport INFINITY, M_PI, M_SQRT1_2, NAN, erfc, log, sqrt
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from fsic_fast._core._columns cimport (
    MAX_PREFIXES,
    Columns,
    Prefix,
    Profile,
    prefix_of_counts,
    profile_of_fit,
)
from fsic_fast._core._runtime cimport FSIC_DEPTH, FSIC_MAX_LANES, Scratch, fsic_fit, kernels

cdef enum:
    MIN_ROWS = 4
    # The lines of a batch of cells; the first five are the arguments of cell_scores.
    STATISTIC = 0
    MEAN = 1
    VARIANCE = 2
    ROW_SKEW_SQUARED = 3
    PAIR_SKEW = 4
    SCORE = 5
    LOG_WEIGHT = 6
    N_LINES = 7

# The effect size counts only what exceeds the mean by this many standard deviations.
cdef double NOISE_DEVIATIONS = 3
# Permuting cannot change a statistic with less variance than this; the rest is rounding.
cdef double MIN_VARIANCE = 1e-3


cdef struct Pair:
    Profile x, y
    double sums[MAX_PREFIXES][MAX_PREFIXES]  # ‖A'B‖² of each cell


cdef struct Work:
    float *lines_x
    float *lines_y
    double *counts_x
    double *counts_y
    double *by_level


cdef const float *on_shared_rows(
    Columns own, Py_ssize_t column, const float *other_mask, bint same_mask,
    float *spare, Profile *profile,
) noexcept nogil:
    cdef fsic_fit fit
    if same_mask:
        profile[0] = own.profiles[column]
        return &own.features[column, 0, 0]
    kernels().fit_column(
        &own.features[column, 0, 0], own.mask(column), other_mask, own.length, spare, &fit
    )
    profile_of_fit(&fit, profile)
    return spare


cdef void sum_squares(const float *cross, Py_ssize_t stride, Pair *pair) noexcept nogil:
    cdef double along[MAX_PREFIXES]
    cdef const float *row
    cdef int f
    along[0] = along[1] = along[2] = 0
    for f in range(FSIC_DEPTH):
        row = cross + f * stride
        along[0] += <double>row[0] * row[0]
        along[1] += <double>row[1] * row[1]
        along[2] += <double>row[2] * row[2] + <double>row[3] * row[3]
        pair.sums[min(f, 2)][0] = along[0]
        pair.sums[min(f, 2)][1] = along[0] + along[1]
        pair.sums[min(f, 2)][2] = along[0] + along[1] + along[2]


cdef Py_ssize_t count_levels(
    Columns own, Py_ssize_t column, Py_ssize_t index, const float *other_mask,
    double *counts, Profile *profile,
) noexcept nogil:
    """Count one coding's levels on the shared rows, fill its prefix, and return their number."""
    cdef Py_ssize_t coding = own.first_coding[column] + index, row, level
    cdef const int32_t *codes = &own.codes[coding, 0]
    cdef Py_ssize_t n_levels = codes[own.orders[coding, own.n_rows - 1]] + 1
    memset(counts, 0, n_levels * sizeof(double))
    for row in range(own.n_rows):
        if codes[row] >= 0:
            counts[codes[row]] += other_mask[row]
    profile.n_rows, profile.n_prefixes = 0, own.n_codings(column)
    for level in range(n_levels):
        profile.n_rows += counts[level]
    profile.prefixes[index] = prefix_of_counts(counts, n_levels, profile.n_rows)
    profile.prefixes[index].log_weight = -log(profile.n_prefixes)
    return n_levels


cdef void categories_and_numbers(
    Columns x, Py_ssize_t i, Columns y, Py_ssize_t j, bint same_mask, Work work, Pair *pair
) noexcept nogil:
    cdef const float *lines = on_shared_rows(y, j, x.mask(i), same_mask, work.lines_y, &pair.y)
    cdef const int32_t *codes
    cdef Py_ssize_t index, n_levels, f, row, level
    cdef double total
    for index in range(x.n_codings(i)):
        n_levels = count_levels(x, i, index, y.mask(j), work.counts_x, &pair.x)
        codes, total = &x.codes[x.first_coding[i] + index, 0], 0
        memset(work.by_level, 0, FSIC_DEPTH * n_levels * sizeof(double))
        for row in range(x.n_rows):
            if codes[row] >= 0:
                for f in range(FSIC_DEPTH):
                    work.by_level[FSIC_DEPTH * codes[row] + f] += lines[f * y.length + row]
        for f in range(FSIC_DEPTH):
            for level in range(n_levels):
                if work.counts_x[level]:
                    total += work.by_level[FSIC_DEPTH * level + f] ** 2 / work.counts_x[level]
            pair.sums[index][min(f, 2)] = total


cdef double table_sum(
    const int32_t *a, const int32_t *order, const int32_t *b, Py_ssize_t n_rows, Work work
) noexcept nogil:
    """Return Σ cell² / (row total · column total) - 1, a row of the table at a time."""
    cdef Py_ssize_t start = 0, stop, i
    cdef int32_t level, other
    cdef double total = 0
    while start < n_rows:
        level, stop = a[order[start]], start
        while stop < n_rows and a[order[stop]] == level:
            if level >= 0 and b[order[stop]] >= 0:
                work.by_level[b[order[stop]]] += 1
            stop += 1
        for i in range(start, stop):
            other = b[order[i]]
            if other >= 0 and work.by_level[other]:
                total += work.by_level[other] ** 2 / (work.counts_x[level] * work.counts_y[other])
                work.by_level[other] = 0
        start = stop
    return total - 1


cdef void two_categories(
    Columns x, Py_ssize_t i, Columns y, Py_ssize_t j, Work work, Pair *pair
) noexcept nogil:
    cdef Py_ssize_t p, q, n_levels
    for p in range(x.n_codings(i)):
        count_levels(x, i, p, y.mask(j), work.counts_x, &pair.x)
        for q in range(y.n_codings(j)):
            n_levels = count_levels(y, j, q, x.mask(i), work.counts_y, &pair.y)
            memset(work.by_level, 0, n_levels * sizeof(double))
            pair.sums[p][q] = table_sum(
                &x.codes[x.first_coding[i] + p, 0], &x.orders[x.first_coding[i] + p, 0],
                &y.codes[y.first_coding[j] + q, 0], x.n_rows, work,
            )


cdef void measure(
    Columns x, Py_ssize_t i, Columns y, Py_ssize_t j, bint same_mask,
    const float *cross, Py_ssize_t stride, Work work, Pair *pair,
) noexcept nogil:
    """Fill `pair`. Its sides may come out swapped, which changes nothing."""
    cdef float refitted[FSIC_DEPTH * FSIC_DEPTH]
    cdef const float *a
    cdef const float *b
    if x.n_codings(i) and y.n_codings(j):
        two_categories(x, i, y, j, work, pair)
    elif x.n_codings(i):
        categories_and_numbers(x, i, y, j, same_mask, work, pair)
    elif y.n_codings(j):
        categories_and_numbers(y, j, x, i, same_mask, work, pair)
    else:
        a = on_shared_rows(x, i, y.mask(j), same_mask, work.lines_x, &pair.x)
        b = on_shared_rows(y, j, x.mask(i), same_mask, work.lines_y, &pair.y)
        if same_mask:
            sum_squares(cross, stride, pair)
        else:
            kernels().cross_columns(a, b, x.length, refitted)
            sum_squares(refitted, FSIC_DEPTH, pair)


cdef Py_ssize_t add_cells(
    const Pair *pair, double **cells, Py_ssize_t count, double *effect
) noexcept nogil:
    """Append the cells that permuting can change, set the effect size, and return the count."""
    cdef double n = pair.x.n_rows, statistic, mean, variance, floor, ceiling, share = 0
    cdef const Prefix *a
    cdef const Prefix *b
    cdef Py_ssize_t start = count, p, q
    if n < MIN_ROWS:
        return count
    # The exact variance over permutations is in docs/methods.md, "The tail of one cell".
    cdef double inverse = 1 / n, first = 2 / ((n + 1) * (n - 2))
    cdef double second = first * (n - 1) * inverse / (2 * (n - 3))
    for p in range(pair.x.n_prefixes):
        for q in range(pair.y.n_prefixes):
            a = &pair.x.prefixes[p]
            b = &pair.y.prefixes[q]
            statistic, mean = (n - 1) * pair.sums[p][q], a.k * b.k
            variance = (
                first * a.first_factor * b.first_factor + second * a.second_factor * b.second_factor
            )
            if mean == 0 or variance < MIN_VARIANCE:
                continue
            # A cell this near its mean cannot lead to a small p-value; one cell is enough.
            if count > start and (statistic < mean or (statistic - mean) ** 2 < variance / 4):
                continue
            cells[STATISTIC][count], cells[MEAN][count] = statistic, mean
            cells[VARIANCE][count] = variance
            cells[ROW_SKEW_SQUARED][count] = a.skew_squared * b.skew_squared * inverse
            # The smaller the groups of a side, the rarer its pairs of rows that are alike.
            cells[PAIR_SKEW][count] = sqrt(2 * mean / ((n - a.k) * (n - b.k)))
            cells[LOG_WEIGHT][count] = a.log_weight + b.log_weight
            count += 1
            if statistic > mean and (statistic - mean) ** 2 > NOISE_DEVIATIONS**2 * variance:
                floor, ceiling = mean + NOISE_DEVIATIONS * sqrt(variance), (n - 1) * min(a.k, b.k)
                share = max(share, (statistic - floor) / (max(ceiling, statistic) - floor))
    effect[0] = sqrt(share)
    return count


cdef double log_normal_tail(double z) noexcept nogil:
    """Return ln(1 - Φ(z)), by the asymptotic series of Mills' ratio before erfc underflows."""
    if z < 30:
        return log(erfc(z * M_SQRT1_2) / 2)
    return -z * z / 2 - log(z * sqrt(2 * M_PI)) - 1 / (z * z)


cdef double best_evidence(
    const double *scores, const double *log_weights, Py_ssize_t count
) noexcept nogil:
    """Return the largest log(weight / p). Only cells near the lead get an exact tail."""
    cdef double rough[MAX_PREFIXES * MAX_PREFIXES]
    cdef double lead = -INFINITY, best = -INFINITY, z
    cdef Py_ssize_t cell
    for cell in range(count):
        z = max(scores[cell], -0.45)
        # Close to -log p, up to a term that is nearly the same for cells that compete.
        rough[cell] = log_weights[cell] + z * z / 2 + 0.45 * min(z, 4.0)
        lead = max(lead, rough[cell])
    for cell in range(count):
        if rough[cell] > lead - 0.4:
            best = max(best, log_weights[cell] - log_normal_tail(scores[cell]))
    return best


def score_tile(
    Columns x not None, Columns y not None, Py_ssize_t top, Py_ssize_t left,
    const float[:, ::1] cross, const uint8_t[:, ::1] same_masks,
):
    """Return (statistic, effect size, rows used) for a tile of pairs; NaN if one is untestable.

    `cross` is the product of the two runs' lines. Where x is y, the lower triangle is skipped.
    """
    cdef Py_ssize_t height = same_masks.shape[0], width = same_masks.shape[1], i, j, count, start
    if (
        min(top, left) < 0 or top + height > x.n_columns or left + width > y.n_columns
        or cross.shape[0] != FSIC_DEPTH * height or cross.shape[1] != FSIC_DEPTH * width
        or x.n_rows != y.n_rows or x.length != y.length
    ):
        raise ValueError("the tile does not fit the columns")
    result = np.full((3, height, width), np.nan)
    cdef double[:, :, ::1] out = result
    cdef Py_ssize_t[::1] ends = np.zeros(width + 1, np.intp)
    cdef Scratch lines = Scratch(N_LINES, MAX_PREFIXES * MAX_PREFIXES * width + FSIC_MAX_LANES)
    cdef Scratch spare = Scratch(5, FSIC_DEPTH * x.length)
    cdef Work work = Work(
        <float *>spare.part(0), <float *>spare.part(1), spare.part(2), spare.part(3), spare.part(4)
    )
    cdef double *cells[N_LINES]
    cdef bint is_square = x is y
    cdef Pair pair
    for i in range(N_LINES):
        cells[i] = lines.part(i)

    with nogil:
        for i in range(height):
            count, start = 0, max(0, top + i + 1 - left) if is_square else 0
            for j in range(start, width):
                measure(
                    x, top + i, y, left + j, same_masks[i, j],
                    &cross[FSIC_DEPTH * i, FSIC_DEPTH * j], cross.shape[1], work, &pair,
                )
                out[2, i, j], ends[j] = pair.x.n_rows, count
                ends[j + 1] = count = add_cells(&pair, cells, count, &out[1, i, j])
            kernels().cell_scores(
                cells[STATISTIC], cells[MEAN], cells[VARIANCE], cells[ROW_SKEW_SQUARED],
                cells[PAIR_SKEW], count, cells[SCORE],
            )
            for j in range(start, width):
                if ends[j + 1] == ends[j]:
                    out[1, i, j] = NAN
                else:
                    out[0, i, j] = best_evidence(
                        cells[SCORE] + ends[j], cells[LOG_WEIGHT] + ends[j], ends[j + 1] - ends[j]
                    )
    return result
