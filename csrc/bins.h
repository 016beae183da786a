/* The feature step of `independence_test`: values become bins, and lines are centred. */
#ifndef FSIC_BINS_H
#define FSIC_BINS_H

#include <float.h>

#include "vector.h"

/* Searches that advance together, so that each hides the latency of the others' loads. */
#define SEARCHES 8

/* Binary search with no branch: random values would mispredict every other one. Infinity pads the
 * edges, so an infinite value counts as the largest finite one. Tells whether any value is NaN.
 */
INLINE int search_edges(const char *values, ptrdiff_t stride, const double *edges,
                        ptrdiff_t n_edges, uint8_t *bins, const int count)
{
    double value[SEARCHES];
    int has_nan = 0;
    size_t below[SEARCHES] = {0};
    UNROLLED for (int i = 0; i < count; i++) {
        memcpy(value + i, values + i * stride, sizeof(double));
        has_nan |= value[i] != value[i];
        value[i] = value[i] < DBL_MAX ? value[i] : DBL_MAX;
    }
    for (size_t step = n_edges / 2; step; step /= 2)
        UNROLLED for (int i = 0; i < count; i++)
            below[i] += step & (0 - (size_t)(value[i] >= edges[below[i] + step - 1]));
    UNROLLED for (int i = 0; i < count; i++) bins[i] = (uint8_t)below[i];
    return has_nan;
}

#if defined(__AVX512F__) && LANES == 8

/* The same search on eight values. It reads `tree`, which holds the edges level by level, with
 * permutes of 16 entries: several times faster than loads or gathers.
 */
INLINE __m512i search_tree(__m512d values, const double *tree, int n_levels)
{
    const __m512i one = _mm512_set1_epi64(1);
    __m512i node = _mm512_setzero_si512();
    UNROLLED for (int level = 0; level < 8; level++) {
        /* Clang does not unroll this loop if it can end early. */
        if (level >= n_levels)
            continue;
        const double *edges = tree + (1 << level);
        __m512d found[8];
        const int n_parts = level > 4 ? 1 << (level - 4) : 1;
        UNROLLED for (int i = 0; i < n_parts; i++)
            found[i] = _mm512_permutex2var_pd(_mm512_loadu_pd(edges + 16 * i), node,
                                              _mm512_loadu_pd(edges + 16 * i + 8));
        /* The node's higher bits choose among the parts. */
        UNROLLED for (int bit = 4; bit < level; bit++) {
            const __mmask8 is_set = _mm512_test_epi64_mask(node, _mm512_set1_epi64(1 << bit));
            const int n_left = 1 << (level - bit - 1);
            UNROLLED for (int i = 0; i < n_left; i++)
                found[i] = _mm512_mask_blend_pd(is_set, found[2 * i], found[2 * i + 1]);
        }
        node = _mm512_add_epi64(node, node);
        node = _mm512_mask_add_epi64(node, _mm512_cmp_pd_mask(values, found[0], _CMP_GE_OQ), node,
                                     one);
    }
    return node;
}

static ptrdiff_t search_vectors(const char *values, ptrdiff_t stride, ptrdiff_t count,
                                const double *edges, ptrdiff_t n_edges, uint8_t *bins,
                                int *has_nan)
{
    double tree[256] = {0};
    int n_levels = 0;
    for (ptrdiff_t step = n_edges / 2, node = 1; step; step /= 2, n_levels++)
        for (ptrdiff_t i = step - 1; i < n_edges - 1; i += 2 * step)
            tree[node++] = edges[i];

    ptrdiff_t r = 0;
    for (; r + 8 <= count; r += 8) {
        vec v = {0};
        if (stride == sizeof(double))
            v = load(values + r * stride);
        else
            UNROLLED for (int i = 0; i < 8; i++) {
                double value;
                memcpy(&value, values + (r + i) * stride, sizeof value);
                v[i] = value;
            }
        *has_nan |= _mm512_cmp_pd_mask(v, v, _CMP_UNORD_Q);
        v = _mm512_min_pd(v, splat(DBL_MAX));
        _mm_storel_epi64((__m128i *)(bins + r), _mm512_cvtepi64_epi8(search_tree(v, tree, n_levels)));
    }
    return r;
}
#else

/* With fewer values, making the table takes longer than it saves. */
#define MIN_TABLE_VALUES 1024
/* The table has 2^TABLE_BITS places for each octave of the distance from the middle edge. */
enum { TABLE_BITS = 8, TABLE_OCTAVES = 14, TABLE_HALF = TABLE_OCTAVES << TABLE_BITS };

/* The leading bits of each value's distance from the centre, as a place that rises with the value. */
INLINE vec_bits table_places(vec values, double centre, double nearest)
{
    const vec distance = values - centre;
    const vec least = splat(nearest), most = splat(nearest * (0.999 * (1 << TABLE_OCTAVES)));
    const vec size = smaller_of(larger_of(absolute(distance), least), most);
    const vec_bits steps = (to_bits(size) - to_bits(least)) >> (MANTISSA_BITS - TABLE_BITS);
    return TABLE_HALF + (steps ^ MASK(distance < splat(0)));
}

/* A table tells how many edges have lower places than a value, and mostly one comparison finishes
 * the search. Returns the values that it did: none if the edges crowd into few places.
 */
static ptrdiff_t search_vectors(const char *values, ptrdiff_t stride, ptrdiff_t count,
                                const double *edges, ptrdiff_t n_edges, uint8_t *bins,
                                int *has_nan)
{
    enum { STEP = 64 };
    uint8_t table[2 * TABLE_HALF];
    double bounded[FSIC_CODES];
    ptrdiff_t used = n_edges - 1, filled = 0, n_crowded = 0, r = 0;
    if (count < MIN_TABLE_VALUES)
        return 0;
    while (used && edges[used - 1] == INFINITY)
        used--;
    if (used < 16)
        return 0;
    const double centre = edges[used / 2], spread = edges[used - 1 - used / 8] - edges[used / 8];
    const double nearest = spread / (1 << (TABLE_OCTAVES - 4));
    if (!(nearest > DBL_MIN && spread < DBL_MAX / 32))
        return 0;
    for (ptrdiff_t i = 0; i < used; i++) {
        const ptrdiff_t stop = 1 + (ptrdiff_t)LANE(table_places(splat(edges[i]), centre, nearest), 0);
        memset(table + filled, (int)i, (size_t)(stop - filled));
        n_crowded += stop == filled;
        filled = stop;
        bounded[i] = edges[i];
    }
    if (4 * n_crowded > used)
        return 0;
    memset(table + filled, (int)used, sizeof table - (size_t)filled);
    /* No value reaches this, not even an infinite one. */
    bounded[used] = NAN;

    vec_bits is_nan = {0};
    for (; r + STEP <= count; r += STEP) {
        double own[STEP];
        uint64_t places[STEP];
        if (stride == sizeof(double))
            memcpy(own, values + r * stride, sizeof own);
        else
            for (int i = 0; i < STEP; i++)
                memcpy(own + i, values + (r + i) * stride, sizeof(double));
        for (int i = 0; i < STEP; i += LANES) {
            const vec v = load(own + i);
            const vec_bits found = table_places(v, centre, nearest);
            is_nan |= MASK(v != v);
            memcpy(places + i, &found, sizeof found);
        }
        UNROLLED for (int i = 0; i < STEP; i++) {
            size_t bin = table[places[i]];
            bin += own[i] >= bounded[bin];
            while (own[i] >= bounded[bin])
                bin++;
            bins[r + i] = (uint8_t)bin;
        }
    }
    for (int i = 0; i < LANES; i++)
        *has_nan |= LANE(is_nan, i) != 0;
    return r;
}
#endif

static int find_bins(const char *values, ptrdiff_t stride, ptrdiff_t count, const double *edges,
                     ptrdiff_t n_edges, uint8_t *bins)
{
    int has_nan = 0;
    ptrdiff_t r = search_vectors(values, stride, count, edges, n_edges, bins, &has_nan);
    for (; r + SEARCHES <= count; r += SEARCHES)
        has_nan |= search_edges(values + r * stride, stride, edges, n_edges, bins + r, SEARCHES);
    for (; r < count; r++)
        has_nan |= search_edges(values + r * stride, stride, edges, n_edges, bins + r, 1);
    return !has_nan;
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
