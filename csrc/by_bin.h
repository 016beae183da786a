/* The loops of `pairwise` over a numeric column's bins.
 *
 * `values` hold each of the column's features in each of its bins. The bins are padded to a
 * multiple of FSIC_MAX_LANES, and the last possible code stands for a missing value.
 */
#ifndef FSIC_BY_BIN_H
#define FSIC_BY_BIN_H

#include "vector.h"

/* A row costs one addition for each pair, however many features the bins have. Listing the rows
 * by bin keeps the sums in registers, which is twice as fast.
 */
static void sums_by_bin(const uint16_t *rows, const uint16_t *ends, const double *strip,
                        const float *values, ptrdiff_t n_features, ptrdiff_t n_bins,
                        ptrdiff_t width, double *out)
{
    enum { VECTORS = FSIC_STRIP / LANES, MOST = FSIC_COARSE - FSIC_DEPTH };
    vec sums[FSIC_CODES][VECTORS];
    /* With a power of two, all features would share a few sets of the cache. */
    double wide[MOST][FSIC_CODES + FSIC_MAX_LANES];
    for (ptrdiff_t b = 0, i = 0; b < n_bins; b++) {
        vec own[VECTORS] = {0};
        for (; i < ends[b]; i++)
            UNROLLED for (int v = 0; v < VECTORS; v++)
                own[v] += load(strip + rows[i] * FSIC_STRIP + v * LANES);
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[b][v] = own[v];
    }
    for (ptrdiff_t f = 0; f < MOST; f++)
        for (ptrdiff_t b = 0; b < n_bins; b++)
            wide[f][b] = values[smaller(f, n_features - 1) * n_bins + b];
    for (ptrdiff_t v = 0; v * LANES < width; v++) {
        vec products[MOST] = {0};
        double lanes[MOST][LANES];
        for (ptrdiff_t b = 0; b < n_bins; b++)
            UNROLLED for (int f = 0; f < MOST; f++) products[f] += wide[f][b] * sums[b][v];
        UNROLLED for (int f = 0; f < MOST; f++) store(lanes[f], products[f]);
        for (ptrdiff_t i = 0; i < smaller(LANES, width - v * LANES); i++)
            for (ptrdiff_t f = 0; f < n_features; f++)
                out[(v * LANES + i) * n_features + f] += lanes[f][i];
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
        for (ptrdiff_t b = 0; b < n_bins; b++)
            centred[b] = values[b];
        for (ptrdiff_t b = 0; b < n_bins; b += LANES)
            sum += load(centred + b) * load(shares + b);
        const double mean = means[f] = sum_of_lanes(sum);
        for (ptrdiff_t b = 0; b < n_bins; b += LANES)
            store(centred + b, load(centred + b) - mean);
    }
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
