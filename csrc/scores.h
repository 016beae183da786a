/* The tail of NFSIC on a grid of orthonormal features, as a normal score.
 *
 * docs/methods.md, "The tail of one cell", derives this.
 */
#ifndef FSIC_SCORES_H
#define FSIC_SCORES_H

#include "vector.h"

INLINE vec choose(vec_bits mask, vec yes, vec no)
{
    return from_bits((mask & to_bits(yes)) | (~mask & to_bits(no)));
}

INLINE vec larger_of(vec a, vec b) { return choose(MASK(a > b), a, b); }

INLINE vec smaller_of(vec a, vec b) { return choose(MASK(a < b), a, b); }

/* For positive, normal x: x = 2^e m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)). */
INLINE vec logarithm(vec x)
{
    const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
    const vec_bits biased = (to_bits(x) + (one - root_half)) >> 52;
    const vec exponent = from_bits(biased | 0x4330000000000000) - (4503599627370496.0 + 1023);
    const vec m = from_bits(to_bits(x) - (biased << 52) + one), s = (m - 1) / (m + 1);
    vec series = splat(0);
    UNROLLED for (int odd = 17; odd > 0; odd -= 2) series = series * (s * s) + 2.0 / odd;
    return exponent * 0.6931471805599453 + s * series;
}

/* The normal score of a gamma variable at 1 + `surplus` times its mean: Barndorff-Nielsen's r*. */
INLINE vec gamma_score(vec shape, vec surplus)
{
    /* The formula is 0/0 at the mean. */
    surplus = choose(MASK(absolute(surplus) < splat(2e-4)), splat(-2e-4), surplus);
    surplus = larger_of(surplus, splat(-1 + 1e-9));
    const vec ratio = square_root(2 * (surplus - logarithm(1 + surplus)) / (surplus * surplus));
    const vec root = ratio * surplus * square_root(shape);
    return root - logarithm(ratio) / root;
}

/* The Poisson deviance over z^2, for a count that is 1 + t times its mean. */
INLINE vec deviance_share(vec t)
{
    t = larger_of(t, splat(1e-3));
    return 2 * ((1 + t) * logarithm(1 + t) - t) / (t * t);
}

static void cell_scores(const double *statistics, const double *means, const double *variances,
                        const double *row_jumps, const double *pair_jumps, ptrdiff_t count,
                        double *out)
{
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const vec mean = load(means + i), variance = load(variances + i);
        const vec excess = load(statistics + i) - mean;

        const vec by_pairs = deviance_share(load(pair_jumps + i) * excess / square_root(variance));
        const vec spread_out = gamma_score(mean * mean / variance, excess * square_root(by_pairs) / mean);

        const vec single = larger_of(excess + 1, splat(0));
        const vec surplus = square_root(single * load(row_jumps + i));
        vec deviance = single * deviance_share(surplus);
        /* A count of one or two also includes the chance of that very count. */
        deviance -= logarithm(1 + smaller_of(surplus, deviance) * 0.25);
        const vec in_sum = gamma_score(mean / 2, (excess - single + deviance) / mean);
        const vec beyond = deviance - 2 * logarithm(2 * mean);
        const vec in_any = choose(MASK(beyond > splat(0)), square_root(absolute(beyond)), in_sum);

        store(out + i, smaller_of(spread_out, larger_of(in_sum, in_any)));
    }
}

#endif
