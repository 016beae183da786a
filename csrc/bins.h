/* The feature step of `independence_test`: values become bins, and lines are centred. */
#ifndef FSIC_BINS_H
#define FSIC_BINS_H

#include "vector.h"

/* Searches that advance together, so that each hides the latency of the others' loads. */
#define SEARCHES 8

/* Binary search with no branch: random values would mispredict every other one. */
INLINE double search_edges(const char *values, ptrdiff_t stride, const double *edges,
                           ptrdiff_t n_edges, uint8_t *bins, const int count)
{
    double value[SEARCHES], zero = 0;
    size_t below[SEARCHES] = {0};
    UNROLLED for (int i = 0; i < count; i++) memcpy(value + i, values + i * stride, sizeof(double));
    for (size_t step = n_edges / 2; step; step /= 2)
        UNROLLED for (int i = 0; i < count; i++)
            below[i] += step & (0 - (size_t)(value[i] >= edges[below[i] + step - 1]));
    UNROLLED for (int i = 0; i < count; i++) {
        bins[i] = (uint8_t)below[i];
        zero += value[i] - value[i];
    }
    return zero;
}

static int find_bins(const char *values, ptrdiff_t stride, ptrdiff_t count, const double *edges,
                     ptrdiff_t n_edges, uint8_t *bins)
{
    /* x - x is NaN for NaN and for infinity. */
    double zero = 0;
    ptrdiff_t r = 0;
    for (; r + SEARCHES <= count; r += SEARCHES)
        zero += search_edges(values + r * stride, stride, edges, n_edges, bins + r, SEARCHES);
    for (; r < count; r++)
        zero += search_edges(values + r * stride, stride, edges, n_edges, bins + r, 1);
    return zero == 0;
}

static void centre_line(float *line, ptrdiff_t count, double *moments)
{
    const ptrdiff_t whole = count / LANES * LANES;
    vec sums[WHOLE_VECTORS(4)] = {0};
    double totals[WHOLE_VECTORS(4)];

    for (ptrdiff_t r = 0; r < whole; r += LANES)
        sums[0] += load_float32(line + r);
    for (ptrdiff_t r = whole; r < count; r++)
        LANE(sums[0], 0) += line[r];
    reduce_lanes(sums, totals, 1);
    const double mean = totals[0] / count;
    const float shift = (float)mean;
    for (ptrdiff_t r = 0; r < count; r++)
        line[r] -= shift;

    sums[0] = splat(0);
    for (ptrdiff_t r = 0; r < count; r += LANES) {
        float last[LANES] = {0};
        if (r == whole)
            memcpy(last, line + r, (count - r) * sizeof(float));
        const vec a = r < whole ? load_float32(line + r) : load_float32(last), square = a * a;
        sums[1] += square;
        sums[2] += square * a;
        sums[3] += square * square;
    }
    reduce_lanes(sums, totals, 4);
    memcpy(moments, totals, 4 * sizeof(double));
    moments[0] = mean;
}

#endif
