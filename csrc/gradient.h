/* The tuning step: the chain rule from the objective F down to each row.
 *
 * F depends on the rows through Cov(k, l), Cov(k), Cov(l) and the kurtoses. So its
 * derivative in one row's k_j is a polynomial in that row's features:
 *
 *     dF/dk_j = constant + partner l_j + sum_m mix_m k_m + cubic (k_j - mean)^3
 *
 * The last three terms come from Cov(k, l), Cov(k) and the fourth moment, and the
 * constant from centring. The caller finds the coefficients. The same holds for l.
 */
#ifndef FSIC_GRADIENT_H
#define FSIC_GRADIENT_H

#include "vector.h"

/* Sums that advance together, to hide the latency of a multiply-add. */
#define WEIGHT_BATCH 4

/* Writes the weights k dF/dk = dF/d(ln k), because a Gaussian's ln k is simple to differentiate. */
static void weigh_block(const double *own, const double *other, const double *terms,
                        ptrdiff_t n_locations, ptrdiff_t count, double *out)
{
    for (ptrdiff_t j = 0; j < n_locations; j++) {
        const double *term = terms + j * (FSIC_WEIGHT_TERMS + n_locations);
        const double *mix = term + FSIC_WEIGHT_TERMS;
        const double constant = term[0], partner = term[1], cubic = term[2], mean = term[3];
        const ptrdiff_t line = j * FSIC_BLOCK;

        for (ptrdiff_t r = 0; r < count; r += WEIGHT_BATCH * LANES) {
            vec weight[WEIGHT_BATCH];
            UNROLLED for (int i = 0; i < WEIGHT_BATCH; i++) {
                vec a = load(own + line + r + i * LANES) - mean;
                weight[i] = constant + partner * load(other + line + r + i * LANES)
                            + cubic * a * a * a;
            }
            for (ptrdiff_t m = 0; m < n_locations; m++)
                UNROLLED for (int i = 0; i < WEIGHT_BATCH; i++)
                    weight[i] += mix[m] * load(own + m * FSIC_BLOCK + r + i * LANES);
            UNROLLED for (int i = 0; i < WEIGHT_BATCH; i++)
                store(out + line + r + i * LANES, weight[i] * load(own + line + r + i * LANES));
        }
        for (ptrdiff_t r = count; r < WHOLE_VECTORS(count); r++)
            out[line + r] = 0;
    }
}

/* Expanding |scale (t - v)|^2 leaves terms in t^2. One pass sums them both ways. */
static void weighted_squares(const double *columns, ptrdiff_t n_columns, ptrdiff_t stride,
                             ptrdiff_t count, const double *row_weights, const double *scale,
                             double *by_column, double *by_row)
{
    memset(by_row, 0, FSIC_BLOCK * sizeof(double));
    for (ptrdiff_t c = 0; c < n_columns; c += WEIGHT_BATCH) {
        vec sums[WHOLE_VECTORS(WEIGHT_BATCH)] = {0};
        double totals[WHOLE_VECTORS(WEIGHT_BATCH)], factors[WEIGHT_BATCH] = {0};
        for (ptrdiff_t i = 0; i < smaller(WEIGHT_BATCH, n_columns - c); i++)
            factors[i] = scale[c + i] * scale[c + i];
        for (ptrdiff_t r = 0; r < count; r += LANES) {
            vec norm = load(by_row + r), weight = load(row_weights + r);
            UNROLLED for (int i = 0; i < WEIGHT_BATCH; i++) {
                vec t = load(columns + (c + i) * stride + r), square = t * t;
                PREFETCH((uintptr_t)(columns + (c + i) * stride + r)
                         + sizeof(double) * WEIGHT_BATCH * stride);
                sums[i] += weight * square;
                norm += factors[i] * square;
            }
            store(by_row + r, norm);
        }
        reduce_lanes(sums, totals, WEIGHT_BATCH);
        for (ptrdiff_t i = 0; i < smaller(WEIGHT_BATCH, n_columns - c); i++)
            by_column[c + i] += totals[i];
    }
}

#endif
