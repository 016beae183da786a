/* Kernel values of a block of rows: distances, then the kernel's profile. */
#ifndef FSIC_PROFILES_H
#define FSIC_PROFILES_H

#include "distances.h"

/* With `column` set, the distances are taken here, from it to `location`. */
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

/* The commonest case, where storing the distances would cost a fifth of the time. */
static void one_column_gaussians(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                                 ptrdiff_t count, double *out, ptrdiff_t stride)
{
    _Alignas(64) double column[FSIC_BLOCK];
    for (ptrdiff_t r = 0; r < count; r += PANEL_ROWS)
        pack(map, rows, (window){first + r, smaller(PANEL_ROWS, count - r), 0, 1}, column + r);
    for (ptrdiff_t j = 0; j < map->n_locations; j++)
        exponential_profile(out + j * stride, count, map->rates[j], column,
                            map->locations[j * map->line]);
}

static void features(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                     ptrdiff_t count, double *out, ptrdiff_t stride)
{
    if (map->n_columns == 1) {
        one_column_gaussians(map, rows, first, count, out, stride);
        return;
    }
    dense_distances(map, rows, first, count, out, stride);
    for (ptrdiff_t j = 0; j < map->n_locations; j++)
        exponential_profile(out + j * stride, count, map->rates[j], NULL, 0);
}

#endif
