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

#include "scores.h"
#include "vector.h"

/* ln P(Z > z), from Mills' ratio as Borjesson and Sundberg (1979) approximate it: within 0.3%. */
INLINE vec log_normal_tail(vec z)
{
    const double a = 0.339, b = 5.51, root_two_pi = 2.5066282746310002;
    const vec size = absolute(z), divisor = root_two_pi * ((1 - a) * size + a * square_root(z * z + b));
    vec density[EXP_BATCH] = {z * z};
    exp_negative(density, 0.5);
    const vec_bits is_low = MASK(z < splat(0));
    const vec inverse = choose(is_low, divisor / (divisor - density[0]), divisor);
    return choose(is_low, splat(0), -0.5 * z * z) - logarithm(inverse);
}

/* The Poisson deviance over z^2, for a count that is 1 + t times its mean.
 *
 * A count of mean m has the skewness 1 / sqrt(m), so t is z times the skewness. The share
 * is 2 h(t) / t^2 with the h of Bennett's inequality, and falls through 1 as t passes 0.
 */
INLINE vec signed_deviance_share(vec t)
{
    /* The formula is 0/0 at t = 0. */
    const double least_t = 1e-3;
    t = choose(MASK(absolute(t) < splat(least_t)), splat(least_t), t);
    return 2 * ((1 + t) * logarithm(1 + t) - t) / (t * t);
}

#define OF_X(trait) x[(trait) * x_stride]
#define OF_Y(trait) load(y + (trait) * y_stride + i)

/* One feature a side: a two-sided test of z = r sqrt(n - 1), for their correlation r. */
static void single_tails(const double *zscores, const double *x, ptrdiff_t x_stride,
                         const double *y, ptrdiff_t y_stride, double n, ptrdiff_t count,
                         double *out)
{
    const double per_row = 1 / n, root = sqrt(per_row), ln_2 = 0.6931471805599453;
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const vec signed_z = load(zscores + i);
        /* Where both features take few values, z lies on a lattice: Yates' correction. */
        const vec half_step = 0.5 * root * OF_X(FSIC_GAP) * OF_Y(FSIC_GAP);
        const vec z = larger_of(absolute(signed_z) - half_step, splat(0));

        /* z's skewness, towards where it fell, and its kurtosis beyond a Poisson count's. */
        vec skew = root * OF_X(FSIC_SKEWNESS) * OF_Y(FSIC_SKEWNESS);
        skew = choose(MASK(signed_z < splat(0)), -skew, skew);
        const vec kurtosis =
            per_row * (OF_X(FSIC_KURTOSIS) * OF_Y(FSIC_KURTOSIS) - 6) - skew * skew;

        /* This t matches the Cornish-Fisher expansion in both, where the kurtosis enters as
         * kurtosis (z^2 - 3) / 4; with 3, samples of 20 to 40 rows were conservative, so it is 2.
         * Far out, a positive one turns into a count's z sqrt(kurtosis).
         * A negative one gives nearly Student's t, but must not undo the skewness of a rare
         * count. No count falls below t = -1.
         */
        const vec far_out = z * choose(MASK(kurtosis > splat(0)), square_root(absolute(kurtosis)),
                                       4 * larger_of(skew, splat(0)));
        const vec t = larger_of(skew * z + kurtosis * (z * z - 2) / (4 + far_out), splat(-0.9));
        const vec score = z * square_root(signed_deviance_share(t));
        store(out + i, smaller_of(ln_2 + log_normal_tail(score), splat(0)));
    }
}

/* Scores a statistic in the two ways in which it gets large by chance, and keeps the weaker. */
static void group_tails(const double *statistics, const double *x, ptrdiff_t x_stride,
                        const double *y, ptrdiff_t y_stride, double n, ptrdiff_t count,
                        double *out)
{
    const double room = 2 / ((n + 1) * (n - 2)) * OF_X(FSIC_ROOM);
    const double uneven = (n - 1) / ((n + 1) * n * (n - 2) * (n - 3)) * OF_X(FSIC_UNEVENNESS);
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const vec mean = OF_X(FSIC_RANK) * OF_Y(FSIC_RANK), excess = load(statistics + i) - mean;
        /* The exact variance over permutations. If none moves the statistic, z must stay 0. */
        const vec variance = larger_of(room * OF_Y(FSIC_ROOM) + uneven * OF_Y(FSIC_UNEVENNESS),
                                       1e-4 * mean);

        /* Many small terms. Pairs of rows that are alike on both sides are counted, so shrink
         * z to the root of a Poisson deviance. Then refer it to a shifted gamma.
         */
        const vec z = excess / square_root(variance);
        const vec pair_skew = sqrt(2.0) / n * OF_X(FSIC_LIKENESS) * OF_Y(FSIC_LIKENESS);
        const vec shape = OF_X(FSIC_SHAPE) * OF_Y(FSIC_SHAPE) * mean / variance;
        const vec many_terms =
            gamma_score(shape, z * square_root(deviance_share(pair_skew * z) / shape));

        /* A few rare rows: one direction, whose z^2 has mean 1, holds all of the excess. */
        const vec z_squared = larger_of(excess + 1, splat(0));
        const vec t = square_root(z_squared * (OF_X(FSIC_RARITY) / n) * OF_Y(FSIC_RARITY));
        vec deviance = z_squared * deviance_share(t);
        /* The tail of a small count includes that very count: a rough continuity correction. */
        deviance -= logarithm(1 + smaller_of(t, deviance) * 0.25);
        /* Either put the deviance in the place of z^2, and refer the sum to chi-squared, */
        const vec as_sum = gamma_score(mean / 2, (excess - z_squared + deviance) / mean);
        /* or take it as the best of m two-sided tests. A normal tail falls like
         * exp(-z^2 / 2), so Bonferroni's factor 2m takes 2 ln(2m) from z^2.
         */
        const vec adjusted =
            deviance - 2 * logarithm(2 * OF_X(FSIC_DIRECTIONS) * OF_Y(FSIC_DIRECTIONS));
        const vec as_best = choose(MASK(adjusted > splat(0)), square_root(absolute(adjusted)),
                                   as_sum);

        store(out + i, log_normal_tail(smaller_of(many_terms, larger_of(as_sum, as_best))));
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

#endif
