/* The summing step: power sums and cross-products of a block's lines.
 *
 * With Z the matrix of lines, `gram` adds Z Z' and `cross` adds a product of two such
 * matrices, as BLAS's syrk and gemm do. The lines are shifted to near their means first,
 * so that variances taken from these sums do not cancel (the shifted-data algorithm).
 */
#ifndef FSIC_GRAM_H
#define FSIC_GRAM_H

#include "vector.h"

/* The largest tile of sums that fits in the registers with its operands. */
#define GRAM_HEIGHT (MANY_REGISTERS ? 5 : 4)
#define GRAM_WIDTH (MANY_REGISTERS ? 5 : 3)
#define GRAM_TILE (GRAM_HEIGHT * GRAM_WIDTH)
_Static_assert(GRAM_HEIGHT - 1 <= FSIC_SPARE_LINES, "a tile would read past the spare lines");

enum { SUM_AB, SUM_A, SUM_B, SUM_A3, SUM_B3, SUM_A4, SUM_B4, N_POWER_SUMS };

static void centre_block(double *features, double *block, ptrdiff_t n_locations, ptrdiff_t count,
                         const double *shift, double *sums, double *cubes, double *fourths)
{
    for (ptrdiff_t j = 0; j < n_locations; j++) {
        const ptrdiff_t m = n_locations + j;
        const double shift_k = shift[j], shift_l = shift[m];
        double *product = block + j * FSIC_BLOCK;
        double *k = features + j * FSIC_BLOCK, *l = features + m * FSIC_BLOCK;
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
            store(product + n_locations * FSIC_BLOCK + r, a);
            store(product + 2 * n_locations * FSIC_BLOCK + r, b);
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

/* Adds `height` lines of `left` times `width` lines of `right` to `out`.
 * A tile on the diagonal is symmetric, so only its lower triangle is summed.
 */
INLINE void gram_tile(const double *left, const double *right, ptrdiff_t right_stride,
                      ptrdiff_t count, double *out, ptrdiff_t stride, const int height,
                      const int width, const int on_diagonal)
{
    vec partial[WHOLE_VECTORS(GRAM_TILE)];
    double totals[WHOLE_VECTORS(GRAM_TILE)];
    UNROLLED for (int i = 0; i < GRAM_TILE; i++) partial[i] = splat(0);

    for (ptrdiff_t r = 0; r < count; r += LANES) {
        vec columns[GRAM_HEIGHT];
        int entry = 0;
        UNROLLED for (int j = 0; j < width; j++) {
            const double *address = right + j * right_stride + r;
            columns[j] = load_once(address);
            /* The next tile's lines: a large block does not fit in the nearer caches. */
            PREFETCH((uintptr_t)address + width * right_stride * sizeof(double));
        }
        UNROLLED for (int i = 0; i < height; i++) {
            vec line = on_diagonal ? columns[i] : load_once(left + i * FSIC_BLOCK + r);
            UNROLLED for (int j = 0; j < width; j++)
                if (!on_diagonal || j <= i)
                    partial[entry++] += line * columns[j];
        }
    }
    reduce_lanes(partial, totals, on_diagonal ? height * (height + 1) / 2 : height * width);

    int entry = 0;
    UNROLLED for (int i = 0; i < height; i++)
        UNROLLED for (int j = 0; j < width; j++)
            if (!on_diagonal || j <= i)
                out[i * stride + j] += totals[entry++];
}

static void gram(const double *block, ptrdiff_t n_lines, ptrdiff_t count, double *out)
{
    const ptrdiff_t stride = n_lines + FSIC_SPARE_LINES;
    /* The lines that fill no tile come first, where the triangle is narrow. */
    const ptrdiff_t n_odd = n_lines % GRAM_HEIGHT;
    if (n_odd == 1)
        gram_tile(block, block, FSIC_BLOCK, count, out, stride, 1, 1, 1);
    else if (n_odd == 2)
        gram_tile(block, block, FSIC_BLOCK, count, out, stride, 2, 2, 1);
    else if (n_odd == 3)
        gram_tile(block, block, FSIC_BLOCK, count, out, stride, 3, 3, 1);
    else if (n_odd == 4)
        gram_tile(block, block, FSIC_BLOCK, count, out, stride, 4, 4, 1);

    for (ptrdiff_t i = n_odd; i < n_lines; i += GRAM_HEIGHT) {
        const double *left = block + i * FSIC_BLOCK;
        double *band = out + i * stride;
        ptrdiff_t j = 0;
        /* A tile of one line has too few sums to hide their latency, so leave none alone. */
        for (; j + GRAM_WIDTH <= i && j + GRAM_WIDTH + 1 != i; j += GRAM_WIDTH)
            gram_tile(left, block + j * FSIC_BLOCK, FSIC_BLOCK, count, band + j, stride,
                      GRAM_HEIGHT, GRAM_WIDTH, 0);
        for (; j + 2 <= i; j += 2)
            gram_tile(left, block + j * FSIC_BLOCK, FSIC_BLOCK, count, band + j, stride,
                      GRAM_HEIGHT, 2, 0);
        if (j < i)
            gram_tile(left, block + j * FSIC_BLOCK, FSIC_BLOCK, count, band + j, stride,
                      GRAM_HEIGHT, 1, 0);
        gram_tile(left, left, FSIC_BLOCK, count, band + i, stride, GRAM_HEIGHT, GRAM_HEIGHT, 1);
    }
}

static void cross(const double *left, ptrdiff_t n_left, const double *right, ptrdiff_t n_right,
                  ptrdiff_t right_stride, ptrdiff_t count, double *out)
{
    const ptrdiff_t stride = n_right + FSIC_SPARE_LINES;
    for (ptrdiff_t j = 0; j < n_right; j += GRAM_WIDTH)
        for (ptrdiff_t i = 0; i < n_left; i += GRAM_WIDTH)
            gram_tile(left + i * FSIC_BLOCK, right + j * right_stride, right_stride, count,
                      out + i * stride + j, stride, GRAM_WIDTH, GRAM_WIDTH, 0);
}

#endif
