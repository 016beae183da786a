/* The four features of a single column, for `pairwise`. Lines are float32. */
#ifndef FSIC_COLUMNS_H
#define FSIC_COLUMNS_H

#include "scores.h"

#define DEPTH FSIC_DEPTH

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

/* Gram-Schmidt in the features' order. Those that repeat earlier ones are skipped. */
static int orthonormalise(double scatter[DEPTH][DEPTH], const double *noise,
                          double transform[DEPTH][DEPTH])
{
    int rank = 0;
    for (int f = 0; f < DEPTH; f++) {
        double *line = transform[rank], left = scatter[f][f];
        for (int r = 0; r < rank; r++) {
            double overlap = 0;
            for (int g = 0; g < f; g++)
                overlap += transform[r][g] * scatter[f][g];
            for (int g = 0; g < f; g++)
                line[g] -= overlap * transform[r][g];
            left -= overlap * overlap;
        }
        line[f] = 1;
        const int is_new = left > 1e-6 * scatter[f][f] && left > noise[f];
        for (int g = 0; g <= f; g++)
            line[g] = is_new ? line[g] / sqrt(left) : 0;
        rank += is_new;
    }
    return rank;
}

static void fit_column(const float *raw, const float *present, const float *also_present,
                       ptrdiff_t length, float *out, fsic_fit *fit)
{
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
        noise[f] = 1e-11 * total_of(products[f][f]) + 1e-12;
        for (int g = 0; g <= f; g++)
            scatter[f][g] = total_of(products[f][g]) - fit->n_rows * means[f] * means[g];
    }
    fit->rank = orthonormalise(scatter, noise, transform);

    vec squares[DEPTH] = {0}, largest[DEPTH] = {0};
    for (ptrdiff_t i = 0; i < length; i += LANES) {
        const vec kept = load_float32(present + i) * load_float32(also_present + i);
        vec x[DEPTH], h = {0};
        UNROLLED for (int f = 0; f < DEPTH; f++)
            x[f] = kept * (load_float32(raw + f * length + i) - means[f]);
        UNROLLED for (int f = 0; f < DEPTH; f++) {
            vec q = {0};
            UNROLLED for (int g = 0; g < DEPTH; g++) q += transform[f][g] * x[g];
            store_float32(out + f * length + i, q);
            h += q * q;
            squares[f] += h * h;
            largest[f] = larger_of(largest[f], h);
        }
    }
    for (int f = 0; f < DEPTH; f++) {
        fit->squares[f] = total_of(squares[f]);
        fit->largest[f] = 0;
        for (int i = 0; i < LANES; i++)
            if (LANE(largest[f], i) > fit->largest[f])
                fit->largest[f] = LANE(largest[f], i);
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
