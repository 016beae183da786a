/* The summing step of exact HSIC, on one tile of its two n x n kernel matrices.
 *
 * Subtracting a centre for the location and one for the row gives the entries a and b of
 * the doubly centred matrices HKH and HLH. HSIC is the mean of ab. The even powers
 * serve its null distribution, and the marginal sums give the centres themselves.
 */
#ifndef FSIC_TILES_H
#define FSIC_TILES_H

#include "vector.h"

static void tile_sums(const fsic_tile *k, const fsic_tile *l, ptrdiff_t n_locations,
                      ptrdiff_t count, double *totals)
{
    vec sums[WHOLE_VECTORS(FSIC_TILE_TOTALS)] = {0};
    double reduced[WHOLE_VECTORS(FSIC_TILE_TOTALS)];

    for (ptrdiff_t j = 0; j < n_locations; j++) {
        double *line_k = k->values + j * FSIC_BLOCK, *line_l = l->values + j * FSIC_BLOCK;
        const double centre_k = k->location_centres[j], centre_l = l->location_centres[j];
        vec marginal[WHOLE_VECTORS(2)] = {0};
        /* Padding with the centre makes the unused lanes add zero. */
        for (ptrdiff_t r = count; r < WHOLE_VECTORS(count); r++) {
            line_k[r] = centre_k;
            line_l[r] = centre_l;
        }
        for (ptrdiff_t r = 0; r < count; r += LANES) {
            vec a = load(line_k + r) - centre_k - load(k->row_centres + r);
            vec b = load(line_l + r) - centre_l - load(l->row_centres + r);
            vec aa = a * a, bb = b * b;
            store(k->row_sums + r, load(k->row_sums + r) + a);
            store(l->row_sums + r, load(l->row_sums + r) + b);
            marginal[0] += a;
            marginal[1] += b;
            sums[0] += a * b;
            sums[1] += aa;
            sums[2] += bb;
            sums[3] += aa * aa;
            sums[4] += bb * bb;
        }
        reduce_lanes(marginal, reduced, 2);
        k->location_sums[j] = reduced[0];
        l->location_sums[j] = reduced[1];
    }
    reduce_lanes(sums, reduced, FSIC_TILE_TOTALS);
    for (int i = 0; i < FSIC_TILE_TOTALS; i++)
        totals[i] += reduced[i];
}

#endif
