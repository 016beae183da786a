/* The loops of `pairwise` over a numeric column's bins.
 *
 * `values` hold each of the column's features in each of its bins. The bins are padded to a
 * multiple of FSIC_MAX_LANES, and the last possible code stands for a missing value.
 */
#ifndef FSIC_BY_BIN_H
#define FSIC_BY_BIN_H

#include "vector.h"

#define REAL float
#define SUMS_BY_BIN single_sums_by_bin
#include "strip_sums.h"

#define REAL double
#define SUMS_BY_BIN sums_by_bin
#include "strip_sums.h"

static void transpose_rows(const char *values, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t width,
                           double *lines)
{
    /* Rows lie too far apart for the processor to see them coming. */
    enum { AHEAD = 32 };
    ptrdiff_t r = 0;
    for (; r + LANES <= n_rows && width >= LANES; r += LANES) {
        for (ptrdiff_t i = r + AHEAD; i < smaller(r + AHEAD + LANES, n_rows); i++)
            for (ptrdiff_t c = 0; c < width + FSIC_MAX_LANES - 1; c += FSIC_MAX_LANES)
                PREFETCH(values + i * stride + smaller(c, width - 1) * sizeof(double));
        for (ptrdiff_t next = 0; next < width; next += LANES) {
            /* The last square may overlap the one before. */
            const ptrdiff_t c = smaller(next, width - LANES);
            vec square[LANES];
            UNROLLED for (int i = 0; i < LANES; i++)
                square[i] = load(values + (r + i) * stride + c * sizeof(double));
            transpose(square);
            UNROLLED for (int i = 0; i < LANES; i++) store(lines + (c + i) * n_rows + r, square[i]);
        }
    }
    for (; r < n_rows; r++)
        for (ptrdiff_t c = 0; c < width; c++)
            memcpy(lines + c * n_rows + r, values + r * stride + c * sizeof(double), sizeof(double));
}

static void widen_range(const double *values, ptrdiff_t count, double *range)
{
    vec low = splat(range[0]), high = splat(range[1]), n_present = {0};
    for (ptrdiff_t r = 0; r < count; r += LANES) {
        vec v = splat(NAN);
        if (r + LANES <= count)
            v = load(values + r);
        else
            memcpy(&v, values + r, (size_t)(count - r) * sizeof(double));
        /* A comparison with NaN fails, which keeps the second of the two. */
        low = smaller_of(v, low);
        high = larger_of(v, high);
        n_present += choose(MASK(v == v), splat(1), splat(0));
    }
    for (int i = 0; i < LANES; i++) {
        range[0] = LANE(low, i) < range[0] ? LANE(low, i) : range[0];
        range[1] = LANE(high, i) > range[1] ? LANE(high, i) : range[1];
        range[2] += LANE(n_present, i);
    }
}

static void sums_by_label(const uint32_t *labels, ptrdiff_t n_labels, const uint8_t *bins,
                          ptrdiff_t n_rows, const float *values, ptrdiff_t n_features,
                          ptrdiff_t n_bins, double *out)
{
    double table[FSIC_CODES][FSIC_COARSE];
    memset(out, 0, n_labels * sizeof table[0]);
    memset(table, 0, n_bins * sizeof table[0]);
    memset(table[FSIC_CODES - 1], 0, sizeof table[0]);
    for (ptrdiff_t b = 0; b < n_bins; b++)
        for (ptrdiff_t f = 0; f < n_features; f++)
            table[b][f] = values[f * n_bins + b];
    for (ptrdiff_t row = 0; row < n_rows; row++) {
        if (labels[row] >= (size_t)n_labels)
            continue;
        double *own = out + (size_t)labels[row] * FSIC_COARSE;
        const double *features = table[bins[row]];
        UNROLLED for (int f = 0; f < FSIC_COARSE; f += LANES)
            store(own + f, load(own + f) + load(features + f));
    }
}

INLINE double sum_of_lanes(vec v)
{
    double total = 0;
    UNROLLED for (int i = 0; i < LANES; i++) total += LANE(v, i);
    return total;
}

static void centre_bins(const float *values, ptrdiff_t n_features, const double *shares,
                        ptrdiff_t n_bins, double *centred, double *means)
{
    for (ptrdiff_t f = 0; f < n_features; f++, values += n_bins, centred += n_bins) {
        vec sum = {0};
        for (ptrdiff_t b = 0; b < n_bins; b += LANES)
            sum += load_float32(values + b) * load(shares + b);
        const double mean = means[f] = sum_of_lanes(sum);
        for (ptrdiff_t b = 0; b < n_bins; b += LANES)
            store(centred + b, load_float32(values + b) - mean);
    }
}

static double bin_means(const float *values, ptrdiff_t n_features, const double *shares,
                        ptrdiff_t n_bins, double *means)
{
    enum { MOST = FSIC_COARSE - FSIC_DEPTH };
    vec sums[WHOLE_VECTORS(MOST + 1)] = {0};
    double totals[WHOLE_VECTORS(MOST + 1)];
    for (ptrdiff_t b = 0; b < n_bins; b += LANES) {
        const vec share = load(shares + b);
        vec norm = {0};
        UNROLLED for (int f = 0; f < MOST; f++)
            if (f < n_features) {
                const vec value = load_float32(values + f * n_bins + b);
                sums[f] += value * share;
                norm += value * value;
            }
        sums[MOST] += norm * share;
    }
    reduce_lanes(sums, totals, MOST + 1);
    memcpy(means, totals, MOST * sizeof *means);
    return totals[MOST];
}

static void bin_covariances(const double *own, const double *others, ptrdiff_t n_others,
                            const double *shares, ptrdiff_t n_bins, double *out)
{
    for (ptrdiff_t first = 0; first < n_others; first += FSIC_MAX_LANES) {
        vec sums[FSIC_MAX_LANES] = {0};
        for (ptrdiff_t b = 0; b < n_bins; b += LANES) {
            const vec weighted = load(own + b) * load(shares + b);
            UNROLLED for (int f = 0; f < FSIC_MAX_LANES; f++)
                sums[f] += weighted * load(others + (first + f) * n_bins + b);
        }
        reduce_lanes(sums, out + first, FSIC_MAX_LANES);
    }
}

static void norm_moments(const double *centred, ptrdiff_t n_features, const double *shares,
                         ptrdiff_t n_bins, fsic_norms *out)
{
    vec second = {0}, third = {0}, fourth = {0}, largest = {0};
    for (ptrdiff_t b = 0; b < n_bins; b += LANES) {
        const vec share = load(shares + b);
        vec norm = {0};
        for (ptrdiff_t f = 0; f < n_features; f++)
            norm += load(centred + f * n_bins + b) * load(centred + f * n_bins + b);
        second += share * norm;
        third += share * norm * load(centred + b);
        fourth += share * norm * norm;
        largest = larger_of(largest, choose(MASK(share > splat(0)), norm, splat(0)));
    }
    *out = (fsic_norms){sum_of_lanes(second), sum_of_lanes(third), sum_of_lanes(fourth), 0};
    for (int i = 0; i < LANES; i++)
        out->largest = LANE(largest, i) > out->largest ? LANE(largest, i) : out->largest;
}

#endif
