/* The permutation null: the sums of a_j b_j over rows, after b's rows are permuted.
 *
 * The features are row-major here, so that a permuted row is one contiguous read.
 */
#ifndef FSIC_PAIRING_H
#define FSIC_PAIRING_H

#include "vector.h"

/* A tile of sums, orders by vectors of locations, stays in the registers with a row of a. */
#define PAIRED_VECTORS 3

INLINE void paired_tile(const double *a, const double *b, const int32_t *orders, ptrdiff_t n_rows,
                        ptrdiff_t width, double *out, const int n_orders, const int n_vectors)
{
    vec sums[FSIC_PAIRED_ORDERS][PAIRED_VECTORS] = {0};
    for (ptrdiff_t i = 0; i < n_rows; i++) {
        vec own[PAIRED_VECTORS];
        UNROLLED for (int v = 0; v < n_vectors; v++) own[v] = load_once(a + i * width + v * LANES);
        UNROLLED for (int k = 0; k < n_orders; k++) {
            const double *other = b + orders[k * n_rows + i] * width;
            UNROLLED for (int v = 0; v < n_vectors; v++)
                sums[k][v] += own[v] * load(other + v * LANES);
        }
    }
    UNROLLED for (int k = 0; k < n_orders; k++)
        UNROLLED for (int v = 0; v < n_vectors; v++) store(out + k * width + v * LANES, sums[k][v]);
}

INLINE void paired_tiles(const double *a, const double *b, const int32_t *orders, ptrdiff_t n_rows,
                         ptrdiff_t n_locations, ptrdiff_t width, double *out, const int n_orders)
{
    for (ptrdiff_t j = 0; j < n_locations; j += PAIRED_VECTORS * LANES) {
        if (n_locations - j > 2 * LANES)
            paired_tile(a + j, b + j, orders, n_rows, width, out + j, n_orders, PAIRED_VECTORS);
        else if (n_locations - j > LANES)
            paired_tile(a + j, b + j, orders, n_rows, width, out + j, n_orders, 2);
        else
            paired_tile(a + j, b + j, orders, n_rows, width, out + j, n_orders, 1);
    }
}

static void paired_sums(const double *a, const double *b, const int32_t *orders,
                        ptrdiff_t n_orders, ptrdiff_t n_rows, ptrdiff_t n_locations,
                        ptrdiff_t width, double *out)
{
    if (n_orders == FSIC_PAIRED_ORDERS)
        paired_tiles(a, b, orders, n_rows, n_locations, width, out, FSIC_PAIRED_ORDERS);
    else
        for (ptrdiff_t k = 0; k < n_orders; k++)
            paired_tiles(a, b, orders + k * n_rows, n_rows, n_locations, width, out + k * width, 1);
}

#endif
