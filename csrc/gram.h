/* The summing step: power sums and cross-products of a block's lines.
 *
 * With Z the matrix of lines, `gram` adds Z Z' and `cross` adds a product of two such
 * matrices, as BLAS's syrk and gemm do. The lines are shifted to near their means first,
 * so that variances taken from these sums do not cancel (the shifted-data algorithm).
 */
#ifndef FSIC_GRAM_H
#define FSIC_GRAM_H

#include "vector.h"

/* The side of the largest square of sums that fits in the registers with its operands. */
#define GRAM_TILE (MANY_REGISTERS ? 5 : 3)
_Static_assert(GRAM_TILE - 1 <= FSIC_SPARE_LINES, "a tile would read past the spare lines");

enum { SUM_AB, SUM_A, SUM_B, SUM_A3, SUM_B3, SUM_A4, SUM_B4, N_POWER_SUMS };

static void centre_block(double *block, ptrdiff_t n_locations, ptrdiff_t count,
                         const double *shift, double *sums, double *cubes, double *fourths)
{
    for (ptrdiff_t j = 0; j < n_locations; j++) {
        const ptrdiff_t m = n_locations + j;
        const double shift_k = shift[j], shift_l = shift[m];
        double *product = block + j * FSIC_BLOCK;
        double *k = product + n_locations * FSIC_BLOCK, *l = k + n_locations * FSIC_BLOCK;
        vec partial[WHOLE_VECTORS(N_POWER_SUMS)] = {0};
        double totals[WHOLE_VECTORS(N_POWER_SUMS)];

        /* Padding with the shift makes the unused lanes add zero. */
        for (ptrdiff_t r = count; r < WHOLE_VECTORS(count); r++) {
            k[r] = shift_k;
            l[r] = shift_l;
        }
        for (ptrdiff_t r = 0; r < count; r += LANES) {
            vec a = load(k + r) - shift_k, b = load(l + r) - shift_l;
            vec ab = a * b, aa = a * a, bb = b * b;
            store(product + r, ab);
            store(k + r, a);
            store(l + r, b);
            partial[SUM_AB] += ab;
            partial[SUM_A] += a;
            partial[SUM_B] += b;
            partial[SUM_A3] += aa * a;
            partial[SUM_B3] += bb * b;
            partial[SUM_A4] += aa * aa;
            partial[SUM_B4] += bb * bb;
        }
        reduce_lanes(partial, totals, N_POWER_SUMS);
        sums[j] += totals[SUM_AB];
        sums[n_locations + j] += totals[SUM_A];
        sums[n_locations + m] += totals[SUM_B];
        cubes[j] += totals[SUM_A3];
        cubes[m] += totals[SUM_B3];
        fourths[j] += totals[SUM_A4];
        fourths[m] += totals[SUM_B4];
    }
}

/* Adds GRAM_TILE lines of `left` times GRAM_TILE lines of `right` to `out`.
 * A tile on the diagonal is symmetric, so only its lower triangle is summed.
 */
INLINE void gram_tile(const double *left, const double *right, ptrdiff_t right_stride,
                      ptrdiff_t count, double *out, ptrdiff_t stride, const int on_diagonal)
{
    vec partial[WHOLE_VECTORS(GRAM_TILE * GRAM_TILE)];
    double totals[WHOLE_VECTORS(GRAM_TILE * GRAM_TILE)];
    UNROLLED for (int i = 0; i < GRAM_TILE * GRAM_TILE; i++) partial[i] = splat(0);

    for (ptrdiff_t r = 0; r < count; r += LANES) {
        vec columns[GRAM_TILE];
        int entry = 0;
        UNROLLED for (int j = 0; j < GRAM_TILE; j++) {
            const double *address = right + j * right_stride + r;
            columns[j] = load(address);
            /* The next tile's lines: a large block does not fit in the nearer caches. */
            PREFETCH((uintptr_t)address + GRAM_TILE * right_stride * sizeof(double));
        }
        UNROLLED for (int i = 0; i < GRAM_TILE; i++) {
            vec line = on_diagonal ? columns[i] : load(left + i * FSIC_BLOCK + r);
            UNROLLED for (int j = 0; j < GRAM_TILE; j++)
                if (!on_diagonal || j <= i)
                    partial[entry++] += line * columns[j];
        }
    }
    reduce_lanes(partial, totals, GRAM_TILE * (on_diagonal ? GRAM_TILE + 1 : 2 * GRAM_TILE) / 2);

    int entry = 0;
    UNROLLED for (int i = 0; i < GRAM_TILE; i++)
        UNROLLED for (int j = 0; j < GRAM_TILE; j++)
            if (!on_diagonal || j <= i)
                out[i * stride + j] += totals[entry++];
}

static void gram(const double *block, ptrdiff_t n_lines, ptrdiff_t count, double *out)
{
    const ptrdiff_t stride = n_lines + FSIC_SPARE_LINES;
    for (ptrdiff_t i = 0; i < n_lines; i += GRAM_TILE) {
        const double *left = block + i * FSIC_BLOCK;
        for (ptrdiff_t j = 0; j < i; j += GRAM_TILE)
            gram_tile(left, block + j * FSIC_BLOCK, FSIC_BLOCK, count, out + i * stride + j,
                      stride, 0);
        gram_tile(left, left, FSIC_BLOCK, count, out + i * stride + i, stride, 1);
    }
}

static void cross(const double *left, ptrdiff_t n_left, const double *right, ptrdiff_t n_right,
                  ptrdiff_t right_stride, ptrdiff_t count, double *out)
{
    const ptrdiff_t stride = n_right + FSIC_SPARE_LINES;
    for (ptrdiff_t j = 0; j < n_right; j += GRAM_TILE)
        for (ptrdiff_t i = 0; i < n_left; i += GRAM_TILE)
            gram_tile(left + i * FSIC_BLOCK, right + j * right_stride, right_stride, count,
                      out + i * stride + j, stride, 0);
}

#endif
