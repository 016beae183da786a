/* The permutation null: the sums of a_j b_j over rows, after b's rows are permuted.
 *
 * The features are row-major here, so that a permuted row is one contiguous read.
 */
#ifndef FSIC_PAIRING_H
#define FSIC_PAIRING_H

#include "vector.h"

INLINE void paired_strip(const double *a, const double *b, const int32_t *order,
                         ptrdiff_t n_rows, ptrdiff_t width, double *out, const int n_vectors)
{
    /* Even and odd rows have their own sums, to hide the latency of adding. */
    vec even[FSIC_STRIP / LANES] = {0}, odd[FSIC_STRIP / LANES] = {0};
    ptrdiff_t i = 0;
    for (; i + 1 < n_rows; i += 2)
        UNROLLED for (int v = 0; v < n_vectors; v++) {
            even[v] += load(a + i * width + v * LANES) * load(b + order[i] * width + v * LANES);
            odd[v] += load(a + (i + 1) * width + v * LANES)
                      * load(b + order[i + 1] * width + v * LANES);
        }
    UNROLLED for (int v = 0; v < n_vectors; v++) {
        if (i < n_rows)
            even[v] += load(a + i * width + v * LANES) * load(b + order[i] * width + v * LANES);
        store(out + v * LANES, even[v] + odd[v]);
    }
}

static void paired_sums(const double *a, const double *b, const int32_t *order,
                        ptrdiff_t n_rows, ptrdiff_t width, double *out)
{
    ptrdiff_t j = 0;
    for (; j + FSIC_STRIP <= width; j += FSIC_STRIP)
        paired_strip(a + j, b + j, order, n_rows, width, out + j, FSIC_STRIP / LANES);
    if (j < width)
        paired_strip(a + j, b + j, order, n_rows, width, out + j, FSIC_MAX_LANES / LANES);
}

#endif
