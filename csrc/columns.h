/* The features and sums of `pairwise`, for numeric columns. Lines are float32.
 *
 * A column's raw features X become Q = (X - means) T', with Q'Q = I on the rows in use.
 * T is triangular, so the first i features of Q span the first i independent ones of X,
 * and one product Q_x'Q_y serves the tests of all prefixes.
 */
#ifndef FSIC_COLUMNS_H
#define FSIC_COLUMNS_H

#include "vector.h"

#define DEPTH FSIC_DEPTH

/* A feature is dropped if those before it leave less than this share of its scatter:
 * scaling up what is left would magnify the rounding of float32.
 */
#define MIN_RESIDUAL_SHARE 1e-6
/* Centring a constant feature leaves rounding errors. They stay under this share of
 * its raw sum of squares, plus a floor for features near zero.
 */
#define NOISE_SHARE 1e-11
#define NOISE_FLOOR 1e-12

INLINE double total_of(vec v)
{
    double total = 0;
    for (int i = 0; i < LANES; i++)
        total += LANE(v, i);
    return total;
}

INLINE void store_float32(float *address, vec v)
{
    UNROLLED for (int i = 0; i < LANES; i++) address[i] = (float)LANE(v, i);
}

/* Fills the zeroed `transform` with T by Gram-Schmidt, and returns the rank.
 *
 * Inner products come from the lower triangle of the centred `scatter`, so at full rank
 * T is the inverse of its Cholesky factor. `residual` is the residual sum of squares of
 * feature f, regressed on those before it.
 */
static int orthonormalise(double scatter[DEPTH][DEPTH], const double *noise,
                          double transform[DEPTH][DEPTH])
{
    int rank = 0;
    for (int f = 0; f < DEPTH; f++) {
        double *weights = transform[rank], residual = scatter[f][f];
        for (int r = 0; r < rank; r++) {
            double overlap = 0;
            for (int g = 0; g < f; g++)
                overlap += transform[r][g] * scatter[f][g];
            for (int g = 0; g < f; g++)
                weights[g] -= overlap * transform[r][g];
            residual -= overlap * overlap;
        }
        weights[f] = 1;
        const int is_new = residual > MIN_RESIDUAL_SHARE * scatter[f][f] && residual > noise[f];
        for (int g = 0; g <= f; g++)
            weights[g] = is_new ? weights[g] / sqrt(residual) : 0;
        rank += is_new;
    }
    return rank;
}

static void fit_column(const float *raw, const float *present, const float *also_present,
                       ptrdiff_t length, float *out, fsic_fit *fit)
{
    /* The first pass finds the means and the scatter. */
    vec count = {0}, sums[DEPTH] = {0}, products[DEPTH][DEPTH] = {0};
    for (ptrdiff_t i = 0; i < length; i += LANES) {
        const vec kept = load_float32(present + i) * load_float32(also_present + i);
        vec x[DEPTH];
        count += kept;
        UNROLLED for (int f = 0; f < DEPTH; f++) {
            sums[f] += x[f] = kept * load_float32(raw + f * length + i);
            UNROLLED for (int g = 0; g <= f; g++) products[f][g] += x[f] * x[g];
        }
    }
    double means[DEPTH], noise[DEPTH], scatter[DEPTH][DEPTH], transform[DEPTH][DEPTH] = {0};
    fit->n_rows = total_of(count);
    for (int f = 0; f < DEPTH; f++) {
        means[f] = fit->n_rows ? total_of(sums[f]) / fit->n_rows : 0;
        noise[f] = NOISE_SHARE * total_of(products[f][f]) + NOISE_FLOOR;
        for (int g = 0; g <= f; g++)
            scatter[f][g] = total_of(products[f][g]) - fit->n_rows * means[f] * means[g];
    }
    fit->rank = orthonormalise(scatter, noise, transform);

    /* The second writes Q. The leverages are the diagonal of the hat matrix QQ' of a prefix. */
    vec squares[DEPTH] = {0}, largest[DEPTH] = {0};
    for (ptrdiff_t i = 0; i < length; i += LANES) {
        const vec kept = load_float32(present + i) * load_float32(also_present + i);
        vec x[DEPTH], leverage = {0};
        UNROLLED for (int f = 0; f < DEPTH; f++)
            x[f] = kept * (load_float32(raw + f * length + i) - means[f]);
        UNROLLED for (int f = 0; f < DEPTH; f++) {
            vec q = {0};
            UNROLLED for (int g = 0; g < DEPTH; g++) q += transform[f][g] * x[g];
            store_float32(out + f * length + i, q);
            leverage += q * q;
            squares[f] += leverage * leverage;
            largest[f] = larger_of(largest[f], leverage);
        }
    }
    for (int f = 0; f < DEPTH; f++) {
        fit->leverage_squares[f] = total_of(squares[f]);
        fit->max_leverage[f] = 0;
        for (int i = 0; i < LANES; i++)
            if (LANE(largest[f], i) > fit->max_leverage[f])
                fit->max_leverage[f] = LANE(largest[f], i);
    }
}

static void cross_columns(const float *a, const float *b, ptrdiff_t length, float *out)
{
    vec sums[DEPTH][DEPTH] = {0};
    for (ptrdiff_t i = 0; i < length; i += LANES)
        UNROLLED for (int f = 0; f < DEPTH; f++)
            UNROLLED for (int g = 0; g < DEPTH; g++)
                sums[f][g] += load_float32(a + f * length + i) * load_float32(b + g * length + i);
    for (int f = 0; f < DEPTH; f++)
        for (int g = 0; g < DEPTH; g++)
            out[f * DEPTH + g] = (float)total_of(sums[f][g]);
}

#endif
