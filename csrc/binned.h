/* The sums of one column against another: the products of the features of their bins. */
#ifndef FSIC_BINNED_H
#define FSIC_BINNED_H

#include "vector.h"

/* A tile has LANES features of x, and FSIC_MAX_LANES of y: eight vectors for every target. */
#define VECTORS_OF_Y (FSIC_MAX_LANES / LANES)

static void binned_products(const fsic_binned *x, const fsic_binned *y, ptrdiff_t n_rows,
                            double scale, double *by_bin, double *out)
{
    const ptrdiff_t k = x->n_features, l = y->n_features;
    memset(by_bin, 0, (size_t)(x->n_bins * l) * sizeof *by_bin);
    for (ptrdiff_t row = 0; row < n_rows; row++) {
        double *sums = by_bin + x->bins[row] * l;
        const double *features = y->features + y->bins[row] * l;
        for (ptrdiff_t j = 0; j < l; j += FSIC_MAX_LANES)
            UNROLLED for (int v = 0; v < FSIC_MAX_LANES; v += LANES)
                store(sums + j + v, load(sums + j + v) + load(features + j + v));
    }
    for (ptrdiff_t j = 0; j < l; j += FSIC_MAX_LANES)
        for (ptrdiff_t i = 0; i < k; i += LANES) {
            vec tile[LANES][VECTORS_OF_Y];
            memset(tile, 0, sizeof tile);
            for (ptrdiff_t bin = 0; bin < x->n_bins; bin++)
                UNROLLED for (int a = 0; a < LANES; a++)
                    UNROLLED for (int v = 0; v < VECTORS_OF_Y; v++)
                        tile[a][v] +=
                            x->features[bin * k + i + a] * load(by_bin + bin * l + j + v * LANES);
            UNROLLED for (int a = 0; a < LANES; a++)
                UNROLLED for (int v = 0; v < VECTORS_OF_Y; v++)
                    store(out + (i + a) * l + j + v * LANES, tile[a][v] * scale);
        }
}

#endif
