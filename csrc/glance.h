/* A glance at whether a column follows the order of its rows. It takes a few nanoseconds a row, and
 * errs towards yes; a closer look then decides. Its sums are of small whole numbers, so every
 * instruction set gives the same answer.
 */
#ifndef FSIC_GLANCE_H
#define FSIC_GLANCE_H

#include "vector.h"

enum { GLANCE_CUTS = 5, GLANCE_SAMPLE = 23, WINDOW_WORDS = 8 };

INLINE int count_bits(uint64_t bits)
{
#if defined(__GNUC__) || defined(__clang__)
    return __builtin_popcountll(bits);
#else
    int count = 0;
    for (; bits; bits &= bits - 1)
        count++;
    return count;
#endif
}

INLINE double value_at(const char *values, ptrdiff_t stride, ptrdiff_t row)
{
    double value;
    memcpy(&value, values + row * stride, sizeof value);
    return value;
}

/* Scores each value from -5 to 5, by five order statistics of a few rows. A gap scores 0. */
static void rough_ranks(const char *values, ptrdiff_t stride, ptrdiff_t count, int16_t *scores)
{
    static const double shares[GLANCE_CUTS] = {0.05, 0.22, 0.5, 0.78, 0.95};
    double sample[GLANCE_SAMPLE], ordered[GLANCE_SAMPLE] = {0}, cuts[GLANCE_CUTS];
    int size = 0;
    for (ptrdiff_t i = 0, row = 0; i < GLANCE_SAMPLE && row < count; i++) {
        const ptrdiff_t place = (i * count + (i * 14 % GLANCE_SAMPLE) * count / GLANCE_SAMPLE);
        for (row = row > place / GLANCE_SAMPLE ? row : place / GLANCE_SAMPLE; row < count; row++)
            if (!isnan(sample[size] = value_at(values, stride, row))) {
                size++;
                break;
            }
    }
    /* Counting has no branch to mispredict, as a sort would. Ties go by place. */
    for (int i = 0; i < size; i++) {
        int64_t rank = 0;
        for (int j = 0; j < size; j++)
            rank += (sample[j] < sample[i]) | ((sample[j] == sample[i]) & (j < i));
        ordered[rank] = sample[i];
    }
    for (int cut = 0; cut < GLANCE_CUTS; cut++)
        cuts[cut] = ordered[(int)(shares[cut] * size)];
    for (ptrdiff_t row = 0; row < count; row += LANES) {
        vec v = {0};
        vec_bits score = {0};
        if (stride == sizeof(double) && row + LANES <= count)
            v = load(values + row * stride);
        else
            UNROLLED for (int i = 0; i < LANES; i++)
                LANE(v, i) = value_at(values, stride, smaller(row + i, count - 1));
        UNROLLED for (int cut = 0; cut < GLANCE_CUTS; cut++)
            score += MASK(v < splat(cuts[cut])) - MASK(v > splat(cuts[cut]));
        UNROLLED for (int i = 0; i < LANES; i++) scores[row + i] = (int16_t)LANE(score, i);
    }
}

/* The largest deviance against white noise: of the correlation of each row with the next, and,
 * less `block_cost`, of the variance between blocks of 8, 16, 32, ... rows.
 */
static double slow_deviance(const int16_t *a, ptrdiff_t count, double block_cost)
{
    int32_t total = 0, squares = 0, products = 0, sums[FSIC_GLANCE_ROWS / 8];
    for (ptrdiff_t row = 0; row < count; row++) {
        total += a[row];
        squares += a[row] * a[row];
    }
    for (ptrdiff_t row = 1; row < count; row++)
        products += a[row] * a[row - 1];
    const double n = (double)count, mean = total / n, variance = squares / n - mean * mean;
    if (variance < 1e-9)
        return 0;
    const double z = ((products + a[0] * a[count - 1]) / n - mean * mean) / variance + 1 / n;
    double largest = z * z * n;
    for (ptrdiff_t block = 0; block < count / 8; block++) {
        sums[block] = 0;
        UNROLLED for (int i = 0; i < 8; i++) sums[block] += a[8 * block + i];
    }
    for (ptrdiff_t size = 8, n_blocks = count / 8; n_blocks > 1; size *= 2, n_blocks /= 2) {
        int64_t first = 0, second = 0;
        for (ptrdiff_t block = 0; block < n_blocks; block++) {
            first += sums[block];
            second += (int64_t)sums[block] * sums[block];
        }
        const double freedom = n_blocks - 1.0;
        const double v = (second - (double)first * first / n_blocks) / (freedom * size * variance);
        /* The first test spares most logarithms, as v - 1 - ln v < (v - 1)^2 / 2. */
        if (v > 1 && freedom * (v - 1) * (v - 1) > 2 * (largest + block_cost))
            largest = fmax(largest, freedom * (v - 1 - log(v)) - block_cost);
        for (ptrdiff_t block = 0; block < n_blocks / 2; block++)
            sums[block] = sums[2 * block] + sums[2 * block + 1];
    }
    return largest;
}

/* The same for a cycle, as in a panel that is sorted by date. The signs of the first rows are
 * compared with those at every lag: all lags together, and the best one.
 */
static double cycle_deviance(const int16_t *scores, ptrdiff_t count)
{
    uint64_t bits[FSIC_GLANCE_ROWS / 64 + 2], shifted[FSIC_GLANCE_ROWS / 64 + 1];
    const ptrdiff_t n_words = (count + 63) / 64, window = smaller(count / 2, 64 * WINDOW_WORDS);
    const ptrdiff_t n_whole = window / 64, last_lag = count - window;
    const uint64_t rest = ((uint64_t)1 << window % 64) - 1;
    int32_t n_above = 0, n_below = 0;
    for (ptrdiff_t row = 0; row < count; row++) {
        n_above += scores[row] > 0;
        n_below += scores[row] < 0;
    }
    const int sign = n_above >= n_below ? 1 : -1;
    const double balance = 1 - 2.0 * (sign > 0 ? n_above : n_below) / count;
    if (fabs(balance) == 1)
        return 0;
    for (ptrdiff_t word = 0; word < n_words; word++) {
        uint8_t flags[64];
        for (int i = 0; i < 64; i++)
            flags[i] = (int16_t)(sign * scores[64 * word + i]) > 0;
        bits[word] = 0;
        /* The product gathers the lowest bits of eight bytes in its highest one. */
        UNROLLED for (int i = 0; i < 8; i++) {
            uint64_t eight;
            memcpy(&eight, flags + 8 * i, 8);
            bits[word] |= eight * 0x0102040810204080 >> 56 << 8 * i;
        }
    }
    bits[n_words] = bits[n_words + 1] = 0;
    int64_t first = 0, second = 0, fewest = window;
    for (int shift = 0; shift < 64 && shift <= last_lag; shift++) {
        for (ptrdiff_t word = 0; word <= n_words; word++)
            shifted[word] = bits[word] >> shift | bits[word + 1] << (63 - shift) << 1;
        for (ptrdiff_t word = !shift; 64 * word + shift <= last_lag; word++) {
            int64_t differ = count_bits((shifted[word + n_whole] ^ bits[n_whole]) & rest);
            for (ptrdiff_t i = 0; i < n_whole; i++)
                differ += count_bits(shifted[word + i] ^ bits[i]);
            first += differ;
            second += differ * differ;
            fewest = differ < fewest ? differ : fewest;
        }
    }
    const double mean = (double)first / last_lag, variance = window * (1 - balance * balance) / 4;
    const double excess = fmax(((double)second / last_lag - mean * mean) / variance - 1, 0);
    const double best = (mean - fewest) * (mean - fewest) / variance - 2 * log((double)last_lag);
    /* Lags share their rows, which about doubles the variance of the excess. */
    return fmax(last_lag * (excess - log(1 + excess)) / 2, best);
}

static double order_deviance(const char *values, ptrdiff_t stride, ptrdiff_t count)
{
    /* The closer look charges a slow window this much. */
    const double block_cost = 2.5;
    int16_t scores[FSIC_GLANCE_ROWS + 64];
    rough_ranks(values, stride, count, scores);
    memset(scores + count, 0, 64 * sizeof *scores);
    const double of_level = fmax(slow_deviance(scores, count, block_cost), cycle_deviance(scores, count));
    for (ptrdiff_t row = 0; row < count; row++)
        scores[row] = (int16_t)(scores[row] * scores[row]);
    return fmax(of_level, slow_deviance(scores, count, block_cost));
}

#endif
