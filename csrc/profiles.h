/* The feature step: kernel values between a block of rows and the locations.
 *
 * First the metric is summed over columns to D. The kernel's profile then gives
 *
 *     FSIC_EXPONENTIAL  exp(-rate D): Gaussian for squared distances, Laplacian for L1
 *     FSIC_MATERN52     (1 + s + s^2 / 3) exp(-s), with s = sqrt(rate D)
 *     FSIC_POWER        (D + offset)^degree: polynomial, for inner products
 *
 * A profile overwrites a line of D in place.
 */
#ifndef FSIC_PROFILES_H
#define FSIC_PROFILES_H

#include "sparse.h"

/* With `column` set, D is not read from `line`, but is (column - location)^2. */
INLINE void exponential_profile(double *line, ptrdiff_t count, double rate, const double *column,
                                double location)
{
    for (ptrdiff_t r = 0; r < count; r += EXP_BATCH * LANES) {
        vec x[EXP_BATCH];
        UNROLLED for (int i = 0; i < EXP_BATCH; i++) {
            x[i] = load((column ? column : line) + r + i * LANES);
            if (column)
                x[i] = (x[i] - location) * (x[i] - location);
        }
        exp_negative(x, rate);
        UNROLLED for (int i = 0; i < EXP_BATCH; i++) store(line + r + i * LANES, x[i]);
    }
}

/* This is the commonest case, and storing its distances would cost a fifth of the time. */
static void one_column_gaussians(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                                 ptrdiff_t count, double *out, ptrdiff_t stride)
{
    _Alignas(CACHE_LINE_BYTES) double column[FSIC_BLOCK];
    for (ptrdiff_t r = 0; r < count; r += PANEL_ROWS)
        pack(map, rows, window_at(first + r, count - r, 0, 1), column + r);
    for (ptrdiff_t j = 0; j < map->n_locations; j++)
        exponential_profile(out + j * stride, count, map->rates[j], column,
                            map->locations[j * map->padded_columns]);
}

/* The Matern kernel of smoothness 5/2; for the length scale sigma, the rate is 5 / sigma^2. */
static void matern_profile(double *line, ptrdiff_t count, double rate)
{
    for (ptrdiff_t r = 0; r < count; r += EXP_BATCH * LANES) {
        vec s[EXP_BATCH], decay[EXP_BATCH];
        UNROLLED for (int i = 0; i < EXP_BATCH; i++)
            decay[i] = s[i] = square_root(load(line + r + i * LANES) * rate);
        exp_negative(decay, 1);
        UNROLLED for (int i = 0; i < EXP_BATCH; i++)
            store(line + r + i * LANES, (1 + s[i] * (1 + s[i] * (1.0 / 3))) * decay[i]);
    }
}

static void power_profile(double *line, ptrdiff_t count, double offset, int degree)
{
    for (ptrdiff_t r = 0; r < count; r += LANES) {
        const vec base = load(line + r) + offset;
        vec power = base;
        for (int i = 1; i < degree; i++)
            power *= base;
        store(line + r, power);
    }
}

static void copy_given(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                       ptrdiff_t count, double *out, ptrdiff_t stride)
{
    for (ptrdiff_t j = 0; j < map->n_locations; j++) {
        const char *column = rows->data + first * rows->row_stride + j * rows->column_stride;
        for (ptrdiff_t r = 0; r < count; r++)
            out[j * stride + r] = read_value(column + r * rows->row_stride, rows->is_float32);
    }
}

static void features(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                     ptrdiff_t count, double *out, ptrdiff_t stride)
{
    if (map->profile == FSIC_GIVEN) {
        copy_given(map, rows, first, count, out, stride);
        return;
    }
    if (map->n_columns == 1 && !rows->indptr && map->metric == FSIC_SQUARED
        && map->profile == FSIC_EXPONENTIAL) {
        one_column_gaussians(map, rows, first, count, out, stride);
        return;
    }
    (rows->indptr ? sparse_distances : dense_distances)(map, rows, first, count, out, stride);
    for (ptrdiff_t j = 0; j < map->n_locations; j++) {
        if (map->profile == FSIC_EXPONENTIAL)
            exponential_profile(out + j * stride, count, map->rates[j], NULL, 0);
        else if (map->profile == FSIC_MATERN52)
            matern_profile(out + j * stride, count, map->rates[j]);
        else
            power_profile(out + j * stride, count, map->offset, map->degree);
    }
}

#endif
