/* A vector of LANES doubles, and the elementary functions that the micro-kernels need.
 *
 * Without GCC or Clang a vector is a plain double. The errors stated here are the
 * largest over 4 million random arguments, against long double, with and without FMA.
 */
#ifndef FSIC_VECTOR_H
#define FSIC_VECTOR_H

#include <math.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "kernels.h"

/* clang-cl has Clang's vectors, but does not define __GNUC__. */
#if (defined(__GNUC__) || defined(__clang__)) && FSIC_LANES > 1
#define LANES FSIC_LANES
#define INLINE static inline __attribute__((always_inline))
#define NOT_INLINED static __attribute__((noinline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif
#define PREFETCH(address) __builtin_prefetch((const void *)(address))
/* For what is needed only much later: this stops short of the first-level cache. */
#define PREFETCH_FAR(address) __builtin_prefetch((const void *)(address), 0, 2)
typedef double vec __attribute__((vector_size(8 * LANES)));
typedef uint64_t vec_bits __attribute__((vector_size(8 * LANES)));
/* GCC treats a memcpy of a vector as one of integers, which it passes through the stack. */
typedef vec vec_anywhere __attribute__((aligned(1), may_alias));
#define LANE(v, i) (v)[i]
#define MASK(comparison) ((vec_bits)(comparison))
#else
#define LANES 1
#define INLINE static inline
#define NOT_INLINED static
#define UNROLLED
#define PREFETCH(address) ((void)(address))
#define PREFETCH_FAR(address) ((void)(address))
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

#define CACHE_LINE_BYTES 64

/* The layout of an IEEE 754 double. */
#define MANTISSA_BITS 52
#define EXPONENT_BIAS 1023

INLINE ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

INLINE vec splat(double value) { return value - (vec){0}; }

INLINE vec load(const void *address)
{
#if LANES > 1
    return *(const vec_anywhere *)address;
#else
    vec v;
    memcpy(&v, address, sizeof v);
    return v;
#endif
}

/* Loads a vector that several products share. Short of registers, GCC would rather read it
 * again for each product, and then the loads, not the arithmetic, set the pace.
 */
INLINE vec load_once(const void *address)
{
    vec v = load(address);
#if LANES == 4 && defined(__AVX2__)
    __asm__("" : "+x"(v));
#endif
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

INLINE vec choose(vec_bits mask, vec yes, vec no)
{
    return from_bits((mask & to_bits(yes)) | (~mask & to_bits(no)));
}

/* If either is NaN, these give b. */
#if defined(__AVX512F__) && LANES == 8
#define larger_of _mm512_max_pd
#define smaller_of _mm512_min_pd
#elif defined(__AVX2__) && LANES == 4
#define larger_of _mm256_max_pd
#define smaller_of _mm256_min_pd
#else
INLINE vec larger_of(vec a, vec b) { return choose(MASK(a > b), a, b); }

INLINE vec smaller_of(vec a, vec b) { return choose(MASK(a < b), a, b); }
#endif

INLINE vec square_root(vec v)
{
    double lanes[LANES];
    store(lanes, v);
    for (int i = 0; i < LANES; i++)
        lanes[i] = sqrt(lanes[i]);
    return load(lanes);
}

/* 1 / sqrt(x) for x >= 1, with a relative error under 3e-16. Infinity stays infinite.
 *
 * This is the "fast inverse square root": halving and negating the exponent's bits gives
 * a guess within 3.5%, and each Newton step about squares the error. That is several
 * times faster than a square root and a division.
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
/* Unlike EVENS and ODDS, these shuffles need no table of lanes, and overwrite no operand. */
#define FIRSTS 0, 8, 2, 10, 4, 12, 6, 14
#define SECONDS 1, 9, 3, 11, 5, 13, 7, 15
#define EVEN_PAIRS 0, 1, 4, 5, 8, 9, 12, 13
#define ODD_PAIRS 2, 3, 6, 7, 10, 11, 14, 15
#elif LANES == 4
#define EVENS 0, 2, 4, 6
#define ODDS 1, 3, 5, 7
/* Each of these is one instruction of AVX2, where EVENS and ODDS are two. */
#define FIRSTS 0, 4, 2, 6
#define SECONDS 1, 5, 3, 7
#define EVEN_PAIRS 0, 1, 4, 5
#define ODD_PAIRS 2, 3, 6, 7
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
#if LANES == 4
    const vec a = SHUFFLE(v[0], v[1], FIRSTS), b = SHUFFLE(v[0], v[1], SECONDS);
    const vec c = SHUFFLE(v[2], v[3], FIRSTS), d = SHUFFLE(v[2], v[3], SECONDS);
    v[0] = SHUFFLE(a, c, EVEN_PAIRS), v[1] = SHUFFLE(b, d, EVEN_PAIRS);
    v[2] = SHUFFLE(a, c, ODD_PAIRS), v[3] = SHUFFLE(b, d, ODD_PAIRS);
#else
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        vec next[LANES];
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            next[i] = SHUFFLE(v[2 * i], v[2 * i + 1], EVENS);
            next[LANES / 2 + i] = SHUFFLE(v[2 * i], v[2 * i + 1], ODDS);
        }
        UNROLLED for (int i = 0; i < LANES; i++) v[i] = next[i];
    }
#endif
}

#define WHOLE_VECTORS(n) (((n) + LANES - 1) / LANES * LANES)

/* Lane i of the result is the sum of the lanes of v[i]. */
INLINE vec lane_sums(const vec v[LANES])
{
#if LANES >= 4
#define FOLD_PAIRS(a, b) (SHUFFLE(a, b, EVEN_PAIRS) + SHUFFLE(a, b, ODD_PAIRS))
    vec pairs[LANES / 2];
    UNROLLED for (int i = 0; i < LANES; i += 2)
        pairs[i / 2] = SHUFFLE(v[i], v[i + 1], FIRSTS) + SHUFFLE(v[i], v[i + 1], SECONDS);
#endif
#if LANES == 8
    const vec low = FOLD_PAIRS(pairs[0], pairs[1]), high = FOLD_PAIRS(pairs[2], pairs[3]);
    return FOLD_PAIRS(low, high);
#elif LANES == 4
    return FOLD_PAIRS(pairs[0], pairs[1]);
#elif LANES == 2
    return SHUFFLE(v[0], v[1], EVENS) + SHUFFLE(v[0], v[1], ODDS);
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

/* Smaller kernel values, about exp(-150), become 0, so that a product of four
 * is never a slow subnormal.
 */
#define MIN_KERNEL_LOG2 (-216)

/* Replaces each x >= 0 by exp(-rate * x).
 *
 * The result is 2^n 2^f, for an integer n and |f| <= 1/2. 2^n is written into the
 * exponent's bits, and 2^f is a polynomial of degree 10, evaluated by Horner's rule.
 * The relative error is under 6e-16 * (1 + rate * x); it grows because the argument is
 * rounded. NaN and infinity give NaN, which is how bad input is seen.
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
    const int n_coefficients = sizeof coefficients / sizeof *coefficients;
    /* Adding 1.5 * 2^52 rounds to an integer, and leaves it, biased, in the low bits. */
    const double rounder = 0x1.8p52 + EXPONENT_BIAS;
    const double log2_e = 1.4426950408889634;
    vec fraction[EXP_BATCH], power[EXP_BATCH];

    UNROLLED for (int i = 0; i < EXP_BATCH; i++) {
        vec exponent = x[i] * (-rate * log2_e);
        vec rounded = exponent + rounder;
        fraction[i] = exponent - (rounded - rounder);
        power[i] = from_bits((to_bits(rounded) << MANTISSA_BITS)
                             & MASK(exponent > splat(MIN_KERNEL_LOG2)));
        x[i] = splat(coefficients[0]);
    }
    UNROLLED for (int term = 1; term < n_coefficients; term++)
        UNROLLED for (int i = 0; i < EXP_BATCH; i++)
            x[i] = x[i] * fraction[i] + coefficients[term];
    UNROLLED for (int i = 0; i < EXP_BATCH; i++)
        x[i] = (x[i] * fraction[i] + 1) * power[i];
}

/* These three take a positive, normal x, and `root` also 0. Their relative error is under 1e-15.
 * Intel's divider takes as long for eight doubles as 30 multiplications do, so AVX-512 starts from
 * 14 bits and takes two Newton steps.
 */
#if defined(__AVX512F__) && LANES == 8
INLINE vec inverse(vec x)
{
    vec guess = _mm512_rcp14_pd(x);
    UNROLLED for (int step = 0; step < 2; step++) guess += guess * (1 - x * guess);
    return guess;
}

INLINE vec inverse_root(vec x)
{
    vec guess = _mm512_rsqrt14_pd(x);
    UNROLLED for (int step = 0; step < 2; step++) guess *= 1.5 - 0.5 * x * guess * guess;
    return guess;
}

INLINE vec root(vec x) { return x * inverse_root(larger_of(x, splat(1e-300))); }
#else
INLINE vec inverse(vec x) { return 1 / x; }

INLINE vec inverse_root(vec x) { return 1 / square_root(x); }

INLINE vec root(vec x) { return square_root(x); }
#endif

/* ln x for positive, normal x, with a relative error under 2e-15.
 *
 * Write x = 2^e m with m in [sqrt(1/2), sqrt(2)). Then ln m = 2 atanh(s) for
 * s = (m - 1) / (m + 1), and as |s| < 0.172, the Taylor series can stop at s^17.
 */
INLINE vec logarithm(vec x)
{
    /* These are the bits of sqrt(1/2), 1 and 2^52. */
    const uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
    const uint64_t two_to_52 = 0x4330000000000000;
    const double ln_2 = 0.6931471805599453;
    const vec_bits biased = (to_bits(x) + (one - root_half)) >> MANTISSA_BITS;
    /* An integer put in the mantissa of 2^52 is added to it, which converts it to a double. */
    const vec exponent = from_bits(biased | two_to_52) - (0x1p52 + EXPONENT_BIAS);
    const vec m = from_bits(to_bits(x) - (biased << MANTISSA_BITS) + one);
    const vec s = (m - 1) * inverse(m + 1);
    /* Alternate terms are summed apart, which halves the chain of dependent steps. */
    const vec s2 = s * s, s4 = s2 * s2;
    vec evens = splat(2.0 / 17), odds = splat(2.0 / 15);
    UNROLLED for (int power = 13; power > 0; power -= 4) evens = evens * s4 + 2.0 / power;
    UNROLLED for (int power = 11; power > 0; power -= 4) odds = odds * s4 + 2.0 / power;
    return exponent * ln_2 + s * (evens + s2 * odds);
}

#endif
