/* The null step of `independence_test` and `pairwise`: the upper tail of one cell.
 *
 * A cell's statistic is T = (n - 1) |A'B|^2, for centred, orthonormal features A and B.
 * Over permutations T tends to chi-squared, but rare values make its tail heavier, like
 * a Poisson count's. The result is a normal score z, for which p = 1 - Phi(z).
 * The parts are standard, but their combination is calibrated by simulation, not proved.
 * See docs/methods.md, "The tail of one cell".
 */
#ifndef FSIC_SCORES_H
#define FSIC_SCORES_H

#include "vector.h"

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
    const vec r_over_q = square_root(2 * (surplus - logarithm(1 + surplus)) / (surplus * surplus));
    const vec r = r_over_q * surplus * square_root(shape);
    return r - logarithm(r_over_q) / r;
}

/* The Poisson deviance over z^2, for a count that is 1 + t times its mean.
 *
 * A count of mean m has the skewness 1 / sqrt(m), so t is z times the skewness. The share
 * is 2 h(t) / t^2 with the h of Bennett's inequality, and falls from 1 as t grows.
 */
INLINE vec deviance_share(vec t)
{
    /* The formula is 0/0 at t = 0, and a count below its mean needs no correction. */
    const double least_t = 1e-3;
    t = larger_of(t, splat(least_t));
    return 2 * ((1 + t) * logarithm(1 + t) - t) / (t * t);
}

/* Scores T in the two ways in which it gets large by chance, and keeps the less significant.
 *
 * `means` and `variances` are T's over all permutations; the mean is also its degrees of
 * freedom. `pair_skews` is the skewness of the count of pairs of rows that are alike on
 * both sides. `row_skews_squared` is the squared skewness of A'B in its rarest direction,
 * which is the squared step, in standard units, that one more coinciding row causes.
 */
static void cell_scores(const double *statistics, const double *means, const double *variances,
                        const double *row_skews_squared, const double *pair_skews,
                        ptrdiff_t count, double *out)
{
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const vec mean = load(means + i), variance = load(variances + i);
        const vec excess = load(statistics + i) - mean;

        /* Many small terms: shrink the excess to the root of a Poisson deviance, and
         * refer it to the gamma with T's mean and variance (Satterthwaite's approximation).
         */
        const vec share = deviance_share(load(pair_skews + i) * excess / square_root(variance));
        const vec many_terms = gamma_score(mean * mean / variance,
                                           excess * square_root(share) / mean);

        /* A few rare rows: one direction, whose z^2 has mean 1, holds all of the excess. */
        const vec z_squared = larger_of(excess + 1, splat(0));
        const vec t = square_root(z_squared * load(row_skews_squared + i));
        vec deviance = z_squared * deviance_share(t);
        /* The tail of a small count includes that very count: a rough continuity correction. */
        deviance -= logarithm(1 + smaller_of(t, deviance) * 0.25);
        /* Either put the deviance in the place of z^2, and refer the sum to chi-squared, */
        const vec as_sum = gamma_score(mean / 2, (excess - z_squared + deviance) / mean);
        /* or take it as the best of `mean` two-sided tests. A normal tail falls like
         * exp(-z^2 / 2), so Bonferroni's factor 2 mean takes 2 ln(2 mean) from z^2.
         */
        const vec adjusted = deviance - 2 * logarithm(2 * mean);
        const vec as_best = choose(MASK(adjusted > splat(0)), square_root(absolute(adjusted)),
                                   as_sum);

        store(out + i, smaller_of(many_terms, larger_of(as_sum, as_best)));
    }
}

#endif
