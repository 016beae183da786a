/* The sums of one column against another: the products of the features of their bins. */
#ifndef FSIC_BINNED_H
#define FSIC_BINNED_H

#include "vector.h"

/* A tile has LANES features of x, and FSIC_MAX_LANES of y: eight vectors for every target. */
#define VECTORS_OF_Y (FSIC_MAX_LANES / LANES)

/* Sets out[i][j] to `scale` times the sum of left[b][i] right[b][j] over the lines b. */
static void multiply_lines(const double *left, ptrdiff_t k, const double *right, ptrdiff_t l,
                           ptrdiff_t n_lines, double scale, double *out)
{
    for (ptrdiff_t j = 0; j < l; j += FSIC_MAX_LANES)
        for (ptrdiff_t i = 0; i < k; i += LANES) {
            vec tile[LANES][VECTORS_OF_Y];
            UNROLLED for (int a = 0; a < LANES; a++)
                UNROLLED for (int v = 0; v < VECTORS_OF_Y; v++) tile[a][v] = splat(0);
            for (ptrdiff_t b = 0; b < n_lines; b++)
                UNROLLED for (int a = 0; a < LANES; a++)
                    UNROLLED for (int v = 0; v < VECTORS_OF_Y; v++)
                        tile[a][v] += left[b * k + i + a] * load(right + b * l + j + v * LANES);
            UNROLLED for (int a = 0; a < LANES; a++)
                UNROLLED for (int v = 0; v < VECTORS_OF_Y; v++)
                    store(out + (i + a) * l + j + v * LANES, tile[a][v] * scale);
        }
}

static void binned_products(const fsic_binned *x, const fsic_binned *y, ptrdiff_t n_rows,
                            double scale, double *room, double *out)
{
    const ptrdiff_t l = y->n_features, height = FSIC_MAX_LANES * ((x->n_bins - 1) / FSIC_MAX_LANES + 1);
    const uint8_t *x_bins = x->bins, *y_bins = y->bins;
    const double *y_features = y->features;
    double *by_bin = room, *counts = room + height * l;
    /* Adding a row's features takes about four times as long as a product with a count does. */
    if (4 * n_rows > height * y->n_bins) {
        memset(counts, 0, (size_t)(y->n_bins * height) * sizeof *counts);
        for (ptrdiff_t row = 0; row < n_rows; row++)
            counts[y_bins[row] * height + x_bins[row]] += 1;
        multiply_lines(counts, height, y_features, l, y->n_bins, 1, by_bin);
    } else {
        memset(by_bin, 0, (size_t)(x->n_bins * l) * sizeof *by_bin);
        for (ptrdiff_t row = 0; row < n_rows; row++) {
            double *sums = by_bin + x_bins[row] * l;
            const double *features = y_features + y_bins[row] * l;
            for (ptrdiff_t j = 0; j < l; j += FSIC_MAX_LANES)
                UNROLLED for (int v = 0; v < FSIC_MAX_LANES; v += LANES)
                    store(sums + j + v, load(sums + j + v) + load(features + j + v));
        }
    }
    multiply_lines(x->features, x->n_features, by_bin, l, x->n_bins, scale, out);
}

#endif
