/* A vector of LANES doubles. Without GCC or Clang it is a plain double. */
#ifndef FSIC_VECTOR_H
#define FSIC_VECTOR_H

#include <math.h>
#include <string.h>

#include "kernels.h"

#if defined(__GNUC__) && FSIC_LANES > 1
#define LANES FSIC_LANES
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif
/* To the second level: what is fetched ahead would not fit in the first. */
#define PREFETCH(address) __builtin_prefetch((const void *)(address), 0, 2)
typedef double vec __attribute__((vector_size(8 * LANES)));
typedef uint64_t vec_bits __attribute__((vector_size(8 * LANES)));
#define LANE(v, i) (v)[i]
#define MASK(comparison) ((vec_bits)(comparison))
#else
#define LANES 1
#define INLINE static inline
#define UNROLLED
#define PREFETCH(address) ((void)(address))
typedef double vec;
typedef uint64_t vec_bits;
#define LANE(v, i) (v)
#define MASK(comparison) (0 - (vec_bits)(comparison))
#endif

/* Tile sizes follow the register file: 32 vectors or 16. */
#if LANES == 8 || defined(__aarch64__)
#define MANY_REGISTERS 1
#else
#define MANY_REGISTERS 0
#endif

INLINE ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

INLINE vec splat(double value) { return value - (vec){0}; }

INLINE vec load(const void *address)
{
    vec v;
    memcpy(&v, address, sizeof v);
    return v;
}

INLINE vec load_float32(const void *address)
{
    float narrow[LANES];
    vec v = {0};
    memcpy(narrow, address, sizeof narrow);
    UNROLLED for (int i = 0; i < LANES; i++) LANE(v, i) = narrow[i];
    return v;
}

INLINE void store(double *address, vec v) { memcpy(address, &v, sizeof v); }

INLINE vec_bits to_bits(vec v)
{
    vec_bits bits;
    memcpy(&bits, &v, sizeof v);
    return bits;
}

INLINE vec from_bits(vec_bits bits) { return load(&bits); }

INLINE vec absolute(vec v) { return from_bits(to_bits(v) & (UINT64_MAX >> 1)); }

INLINE vec square_root(vec v)
{
    double lanes[LANES];
    store(lanes, v);
    for (int i = 0; i < LANES; i++)
        lanes[i] = sqrt(lanes[i]);
    return load(lanes);
}

/* For x >= 1. A guess from the bits is 4% off, and each Newton step squares the error.
 * That is several times faster than a square root and a division. Infinity stays infinite.
 */
INLINE vec inverse_square_root(vec x)
{
    const vec half = 0.5 * x;
    vec root = from_bits(0x5fe6eb50c7b537a9 - (to_bits(x) >> 1));
    UNROLLED for (int step = 0; step < 4; step++) root *= 1.5 - half * root * root;
    return root;
}

#if LANES == 8
#define EVENS 0, 2, 4, 6, 8, 10, 12, 14
#define ODDS 1, 3, 5, 7, 9, 11, 13, 15
#elif LANES == 4
#define EVENS 0, 2, 4, 6
#define ODDS 1, 3, 5, 7
#else
#define EVENS 0, 2
#define ODDS 1, 3
#endif

#if LANES == 1
#define SHUFFLE(a, b, lanes) (a)
#elif defined(__clang__)
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (vec_bits){lanes})
#endif

/* Transposes LANES vectors by log2(LANES) rounds of de-interleaving. */
INLINE void transpose(vec v[LANES])
{
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        vec next[LANES];
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            next[i] = SHUFFLE(v[2 * i], v[2 * i + 1], EVENS);
            next[LANES / 2 + i] = SHUFFLE(v[2 * i], v[2 * i + 1], ODDS);
        }
        UNROLLED for (int i = 0; i < LANES; i++) v[i] = next[i];
    }
}

#define WHOLE_VECTORS(n) (((n) + LANES - 1) / LANES * LANES)

/* Lane i of the result is the sum of the lanes of v[i]. */
INLINE vec lane_sums(const vec v[LANES])
{
#define FOLD(a, b) (SHUFFLE(a, b, EVENS) + SHUFFLE(a, b, ODDS))
#if LANES == 8
    vec low = FOLD(FOLD(v[0], v[1]), FOLD(v[2], v[3]));
    vec high = FOLD(FOLD(v[4], v[5]), FOLD(v[6], v[7]));
    return FOLD(low, high);
#elif LANES == 4
    return FOLD(FOLD(v[0], v[1]), FOLD(v[2], v[3]));
#elif LANES == 2
    return FOLD(v[0], v[1]);
#else
    return v[0];
#endif
}

/* totals[i] is the sum of the lanes of v[i]; both hold WHOLE_VECTORS(n). */
INLINE void reduce_lanes(vec *v, double *totals, const int n)
{
    UNROLLED for (int i = n; i < WHOLE_VECTORS(n); i++) v[i] = splat(0);
    UNROLLED for (int i = 0; i < n; i += LANES) store(totals + i, lane_sums(v + i));
}

/* Vectors that go through exp_negative together, to hide its latency. */
#define EXP_BATCH 4

/* Replaces each x >= 0 by exp(-rate * x).
 *
 * The relative error is under 4e-16 * (1 + rate * x). Results under 2^-216,
 * about exp(-150), become 0: a product of four kernel values must not be a
 * slow subnormal. NaN and infinity give NaN, which is how bad input is seen.
 */
INLINE void exp_negative(vec x[EXP_BATCH], double rate)
{
    /* A Chebyshev fit of (2^f - 1) / f on [-1/2, 1/2], highest power first. */
    static const double coefficients[] = {
        7.070977866508138e-09,
        1.0205905413765595e-07,
        1.3215451633221434e-06,
        1.5252672924850737e-05,
        0.00015403530424776529,
        0.0013333558200794592,
        0.009618129107618665,
        0.05550410866465167,
        0.24022650695910075,
        0.6931471805599462,
    };
    /* Adding 1.5 * 2^52 rounds to an integer and leaves it in the low bits. */
    const double rounder = 6755399441055744.0 + 1023;
    const double log2_e = 1.4426950408889634;
    vec fraction[EXP_BATCH], power[EXP_BATCH];

    UNROLLED for (int i = 0; i < EXP_BATCH; i++) {
        vec exponent = x[i] * (-rate * log2_e);
        vec rounded = exponent + rounder;
        fraction[i] = exponent - (rounded - rounder);
        power[i] = from_bits((to_bits(rounded) << 52) & MASK(exponent > splat(-216)));
        x[i] = splat(coefficients[0]);
    }
    UNROLLED for (int term = 1; term < 10; term++)
        UNROLLED for (int i = 0; i < EXP_BATCH; i++)
            x[i] = x[i] * fraction[i] + coefficients[term];
    UNROLLED for (int i = 0; i < EXP_BATCH; i++)
        x[i] = (x[i] * fraction[i] + 1) * power[i];
}

#endif
