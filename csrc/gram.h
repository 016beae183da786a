/* Sums of products over the rows of a block. */
#ifndef FSIC_GRAM_H
#define FSIC_GRAM_H

#include "vector.h"

#define GRAM_TILE (MANY_REGISTERS ? 5 : 3)

static void centre_block(double *block, ptrdiff_t n_locations, ptrdiff_t count,
                         const double *shift, double *sums, double *cubes, double *fourths)
{
    for (ptrdiff_t j = 0; j < n_locations; j++) {
        const ptrdiff_t m = n_locations + j;
        const double shift_k = shift[j], shift_l = shift[m];
        double *product = block + j * FSIC_BLOCK;
        double *k = product + n_locations * FSIC_BLOCK, *l = k + n_locations * FSIC_BLOCK;
        vec partial[WHOLE_VECTORS(7)] = {0};
        double totals[WHOLE_VECTORS(7)];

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
            partial[0] += ab;
            partial[1] += a;
            partial[2] += b;
            partial[3] += aa * a;
            partial[4] += bb * b;
            partial[5] += aa * aa;
            partial[6] += bb * bb;
        }
        reduce_lanes(partial, totals, 7);
        sums[j] += totals[0];
        sums[n_locations + j] += totals[1];
        sums[n_locations + m] += totals[2];
        cubes[j] += totals[3];
        cubes[m] += totals[4];
        fourths[j] += totals[5];
        fourths[m] += totals[6];
    }
}

/* Adds GRAM_TILE lines of `left` times GRAM_TILE lines of `right` to `out`. */
INLINE void gram_tile(const double *left, const double *right, ptrdiff_t right_stride,
                      ptrdiff_t count, double *out, ptrdiff_t stride, const int on_diagonal)
{
    vec partial[WHOLE_VECTORS(GRAM_TILE * GRAM_TILE)];
    double totals[WHOLE_VECTORS(GRAM_TILE * GRAM_TILE)];
    UNROLLED for (int i = 0; i < GRAM_TILE * GRAM_TILE; i++) partial[i] = splat(0);

    for (ptrdiff_t r = 0; r < count; r += LANES) {
        vec columns[GRAM_TILE];
        int entry = 0;
        UNROLLED for (int j = 0; j < GRAM_TILE; j++)
            columns[j] = load(right + j * right_stride + r);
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
