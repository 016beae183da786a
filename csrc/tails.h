/* The null step of the tests on grids: the p-value of each cell, and their harmonic mean.
 *
 * A cell pairs a group of x's features with a group of y's. Its statistic is the sum of
 * their squared covariances, scaled so that its mean over permutations is the product of the
 * groups' ranks. It tends to chi-squared, but rare values make its tail heavier, like a
 * Poisson count's. The parts below are standard; their combination is checked by simulation,
 * not proved. See docs/methods.md, "The tail of one cell".
 */
#ifndef FSIC_TAILS_H
#define FSIC_TAILS_H

#include "vector.h"

/* exp(-z^2 / 2) / P(Z > |z|), by Borjesson and Sundberg's (1979) form of Mills' ratio: within 0.3%. */
INLINE vec mills_divisor(vec z)
{
    const double a = 0.339, b = 5.51, root_two_pi = 2.5066282746310002;
    return root_two_pi * ((1 - a) * absolute(z) + a * root(z * z + b));
}

INLINE vec log_normal_tail(vec z)
{
    const vec divisor = mills_divisor(z);
    vec density[EXP_BATCH] = {z * z};
    exp_negative(density, 0.5);
    const vec_bits is_low = MASK(z < splat(0));
    const vec rest = choose(is_low, divisor * inverse(divisor - density[0]), divisor);
    return choose(is_low, splat(0), -0.5 * z * z) - logarithm(rest);
}

/* The normal score of a gamma variable at 1 + `surplus` times its mean.
 *
 * This is Barndorff-Nielsen's saddlepoint formula r* = r + ln(q / r) / r. Here
 * q = surplus sqrt(shape) is the standardised value, and r is the signed root of the
 * deviance 2 shape (surplus - ln(1 + surplus)). Measured for p from 0.3 to 1e-12, the
 * tail is too large by at most 12% at shape 1/2, and 0.4% at shape 8.
 */
INLINE vec gamma_score(vec shape, vec surplus)
{
    /* The formula is 0/0 at the mean, and infinite where the variable is 0. */
    const double near_mean = 2e-4, near_zero = 1e-9;
    surplus = choose(MASK(absolute(surplus) < splat(near_mean)), splat(-near_mean), surplus);
    surplus = larger_of(surplus, splat(-1 + near_zero));
    const vec unit_deviance = 2 * (surplus - logarithm(1 + surplus));
    const vec log_r_over_q = 0.5 * logarithm(unit_deviance * inverse(surplus * surplus));
    const vec size = (shape * unit_deviance - log_r_over_q) * inverse_root(shape * unit_deviance);
    return choose(MASK(surplus < splat(0)), -size, size);
}

/* The Poisson deviance over z^2, for a count that is 1 + t times its mean.
 *
 * A count of mean m has the skewness 1 / sqrt(m), so t is z times the skewness. The share
 * is 2 h(t) / t^2 with the h of Bennett's inequality, and falls through 1 as t passes 0.
 */
INLINE vec deviance_share(vec t)
{
    /* The formula is 0/0 at t = 0. */
    const double least_t = 1e-3;
    t = choose(MASK(absolute(t) < splat(least_t)), splat(least_t), t);
    return 2 * ((1 + t) * logarithm(1 + t) - t) * inverse(t * t);
}

#define OF_X(trait) x[(trait) * x_stride]
#define OF_Y(trait) load(y + (trait) * y_stride + i)

/* One feature a side: a two-sided test of z = r sqrt(n - 1), for their correlation r. */
static void single_tails(const double *zscores, const double *x, ptrdiff_t x_stride,
                         const double *y, ptrdiff_t y_stride, const double *n_rows,
                         ptrdiff_t count, double *out)
{
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const vec step = inverse_root(load(n_rows + i)), per_row = step * step;
        const vec signed_z = load(zscores + i);
        /* Where both features take few values, z lies on a lattice: Yates' correction. */
        const vec half_step = 0.5 * step * OF_X(FSIC_GAP) * OF_Y(FSIC_GAP);
        const vec z = larger_of(absolute(signed_z) - half_step, splat(0));

        /* z's skewness, towards where it fell, and its kurtosis beyond a Poisson count's. */
        vec skew = step * OF_X(FSIC_SKEWNESS) * OF_Y(FSIC_SKEWNESS);
        skew = choose(MASK(signed_z < splat(0)), -skew, skew);
        const vec kurtosis =
            per_row * (OF_X(FSIC_KURTOSIS) * OF_Y(FSIC_KURTOSIS) - 6) - skew * skew;

        /* Find the t of a count with both. By the Cornish-Fisher expansion it is
         * skew z + kurtosis (z^2 - 3) / 4; the 3 left 20 to 40 rows conservative, so here it is 2.
         * Far out, a positive kurtosis turns into a count's z sqrt(kurtosis). A negative one
         * gives nearly Student's t. No count falls below t = -1, so neither term may, and
         * neither can then undo a heavy tail that the other shows.
         */
        const vec least_t = splat(-0.9), from_skew = larger_of(skew * z, least_t);
        const vec far_out = z * root(larger_of(kurtosis, splat(0)));
        const vec from_kurtosis = larger_of(kurtosis * (z * z - 2) * inverse(4 + far_out), least_t);
        store(out + i, z * z * deviance_share(larger_of(from_skew + from_kurtosis, least_t)));
    }
    /* A second loop keeps each chain of dependent steps short enough to overlap with the next. */
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        /* The kurtosis may instead come from one row a side. They meet with the chance 1/n,
         * which is worth a deviance of 2 ln(n/2), and leave the other rows less to explain.
         */
        const vec jump = OF_X(FSIC_JUMP) * OF_Y(FSIC_JUMP);
        const vec rest = larger_of(absolute(load(zscores + i)) - jump, splat(0));
        const vec as_one_row = rest * rest + 2 * logarithm(0.5 * load(n_rows + i));
        store(out + i, smaller_of(load(out + i), as_one_row));
    }
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const vec deviance = load(out + i), divisor = mills_divisor(root(deviance));
        store(out + i, smaller_of(-0.5 * deviance - logarithm(0.5 * divisor), splat(0)));
    }
}

/* Scores a statistic in the two ways in which it gets large by chance, and keeps the weaker.
 *
 * Each step waits long for the last, so it is done for a few vectors before the next begins.
 */
static void group_tails(const double *statistics, const double *x, ptrdiff_t x_stride,
                        const double *y, ptrdiff_t y_stride, const double *n_rows,
                        ptrdiff_t count, double *out)
{
    enum { BATCH = 8 };
    for (ptrdiff_t first = 0; first < count; first += BATCH * LANES) {
        const ptrdiff_t stop = smaller(first + BATCH * LANES, count);
        vec mean[BATCH], excess[BATCH], z[BATCH], shape[BATCH], skew[BATCH], many_terms[BATCH];
        vec z_squared[BATCH], t[BATCH], deviance[BATCH], as_sum[BATCH], as_best[BATCH];
#define EACH for (ptrdiff_t i = first, v = 0; i < stop; i += LANES, v++)
        EACH {
            const vec n = load(n_rows + i), divisor = inverse((n + 1) * n * (n - 2) * (n - 3));
            const vec room = 2 * n * (n - 3) * divisor * OF_X(FSIC_ROOM);
            const vec uneven = (n - 1) * divisor * OF_X(FSIC_UNEVENNESS);
            const vec per_row = (n + 1) * (n - 2) * (n - 3) * divisor;
            mean[v] = OF_X(FSIC_RANK) * OF_Y(FSIC_RANK);
            excess[v] = load(statistics + i) - mean[v];
            /* The exact variance over permutations. If none moves the statistic, z must stay 0. */
            const vec variance = room * OF_Y(FSIC_ROOM) + uneven * OF_Y(FSIC_UNEVENNESS);
            const vec scale = inverse_root(larger_of(variance, 1e-4 * mean[v]));
            z[v] = excess[v] * scale;
            shape[v] = OF_X(FSIC_SHAPE) * OF_Y(FSIC_SHAPE) * mean[v] * scale * scale;
            skew[v] = sqrt(2.0) * per_row * OF_X(FSIC_KERNEL_SKEWNESS) * OF_Y(FSIC_KERNEL_SKEWNESS);
            z_squared[v] = larger_of(excess[v] + 1, splat(0));
            t[v] = root(z_squared[v] * (OF_X(FSIC_RARITY) * per_row) * OF_Y(FSIC_RARITY));
        }

        /* Many small terms. Pairs of rows that are alike on both sides are counted, so shrink
         * z to the root of a Poisson deviance. Then refer it to a shifted gamma.
         */
        EACH z[v] *= root(deviance_share(skew[v] * larger_of(z[v], splat(0))) * inverse(shape[v]));
        EACH many_terms[v] = gamma_score(shape[v], z[v]);

        /* A few rare rows: one direction, whose z^2 has mean 1, holds all of the excess. */
        EACH deviance[v] = z_squared[v] * deviance_share(t[v]);
        /* The tail of a small count includes that very count: a rough continuity correction. */
        EACH deviance[v] -= logarithm(1 + smaller_of(t[v], deviance[v]) * 0.25);
        /* Either put the deviance in the place of z^2, and refer the sum to chi-squared, */
        EACH excess[v] = (excess[v] - z_squared[v] + deviance[v]) * inverse(mean[v]);
        EACH as_sum[v] = gamma_score(0.5 * mean[v], excess[v]);
        /* or take it as the best of m two-sided tests. A normal tail falls like
         * exp(-z^2 / 2), so Bonferroni's factor 2m takes 2 ln(2m) from z^2.
         */
        EACH {
            const vec adjusted =
                deviance[v] - 2 * logarithm(2 * OF_X(FSIC_DIRECTIONS) * OF_Y(FSIC_DIRECTIONS));
            as_best[v] = choose(MASK(adjusted > splat(0)), root(absolute(adjusted)), as_sum[v]);
        }
        EACH store(out + i,
                   log_normal_tail(smaller_of(many_terms[v], larger_of(as_sum[v], as_best[v]))));
#undef EACH
    }
}

static double weighted_inverses(const double *log_pvalues, const double *weights, double lowest,
                                ptrdiff_t count)
{
    vec sums[WHOLE_VECTORS(1)] = {0};
    double totals[WHOLE_VECTORS(1)];
    for (ptrdiff_t i = 0; i < count; i += EXP_BATCH * LANES) {
        vec terms[EXP_BATCH];
        UNROLLED for (int j = 0; j < EXP_BATCH; j++)
            terms[j] = larger_of(load(log_pvalues + i + j * LANES) - lowest, splat(0));
        exp_negative(terms, 1);
        UNROLLED for (int j = 0; j < EXP_BATCH; j++)
            sums[0] += terms[j] * load(weights + i + j * LANES);
    }
    reduce_lanes(sums, totals, 1);
    return totals[0];
}

static void harmonic_sums(const double *log_pvalues, const double *weights, ptrdiff_t n_cells,
                          ptrdiff_t stride, ptrdiff_t count, double *out)
{
    for (ptrdiff_t i = 0; i < count; i += EXP_BATCH * LANES) {
        vec lowest[EXP_BATCH] = {0}, sums[EXP_BATCH] = {0}, terms[EXP_BATCH];
#define AT(array) load(array + cell * stride + i + j * LANES)
#define LOG_PVALUE choose(MASK(AT(weights) > splat(0)), AT(log_pvalues), splat(0))
        for (ptrdiff_t cell = 0; cell < n_cells; cell++)
            UNROLLED for (int j = 0; j < EXP_BATCH; j++)
                lowest[j] = smaller_of(LOG_PVALUE, lowest[j]);
        for (ptrdiff_t cell = 0; cell < n_cells; cell++) {
            UNROLLED for (int j = 0; j < EXP_BATCH; j++) terms[j] = LOG_PVALUE - lowest[j];
            exp_negative(terms, 1);
            UNROLLED for (int j = 0; j < EXP_BATCH; j++) sums[j] += terms[j] * AT(weights);
        }
        UNROLLED for (int j = 0; j < EXP_BATCH; j++)
            store(out + i + j * LANES, logarithm(larger_of(sums[j], splat(1e-300))) - lowest[j]);
    }
}

/* Solves S = 1/p + drift(p) for ln p, where `values` hold ln S.
 *
 * One cell alone gives S = 1/p. Many independent ones, whose weights have the entropy H, add a
 * drift of H + ln(1/p), from the quantiles of Landau's distribution. It is at most 2H, and
 * fades to nothing at p = 1.
 */
static void harmonic_tails(double *values, const double *entropies, ptrdiff_t count)
{
    for (ptrdiff_t i = 0; i < count; i += EXP_BATCH * LANES) {
        vec inverse_s[EXP_BATCH], low[EXP_BATCH], width[EXP_BATCH], p[EXP_BATCH];
        UNROLLED for (int j = 0; j < EXP_BATCH; j++)
            inverse_s[j] = low[j] = larger_of(load(values + i + j * LANES), splat(0));
        exp_negative(inverse_s, 1);
        UNROLLED for (int j = 0; j < EXP_BATCH; j++) {
            const vec least_share = 1 - 2 * load(entropies + i + j * LANES) * inverse_s[j];
            width[j] = -logarithm(larger_of(least_share, inverse_s[j]));
            low[j] -= width[j];
        }
        /* Bisection on ln(1/p), which leaves p a relative error under 1e-5. */
        for (int step = 0; step < 18; step++) {
            UNROLLED for (int j = 0; j < EXP_BATCH; j++) p[j] = low[j] + (width[j] *= 0.5);
            exp_negative(p, 1);
            UNROLLED for (int j = 0; j < EXP_BATCH; j++) {
                const vec entropy = load(entropies + i + j * LANES), middle = low[j] + width[j];
                const vec full_drift = (entropy + smaller_of(entropy, middle)) * inverse_s[j] * p[j];
                const vec room = p[j] - inverse_s[j];
                /* 1/p + sqrt(1 - p) full drift < S, times p/S and squared. */
                low[j] = choose(MASK((1 - p[j]) * full_drift * full_drift < room * room), middle,
                                low[j]);
            }
        }
        UNROLLED for (int j = 0; j < EXP_BATCH; j++)
            store(values + i + j * LANES, smaller_of(-low[j], splat(0)));
    }
}

#endif
