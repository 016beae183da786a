/* Kernel values of a block of rows: distances, then the kernel's profile. */
#ifndef FSIC_PROFILES_H
#define FSIC_PROFILES_H

#include "distances.h"

static void exponential_profile(double *line, ptrdiff_t count, double rate)
{
    for (ptrdiff_t r = 0; r < count; r += EXP_BATCH * LANES) {
        vec x[EXP_BATCH];
        UNROLLED for (int i = 0; i < EXP_BATCH; i++) x[i] = load(line + r + i * LANES);
        exp_negative(x, rate);
        UNROLLED for (int i = 0; i < EXP_BATCH; i++) store(line + r + i * LANES, x[i]);
    }
}

static void features(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                     ptrdiff_t count, double *out, ptrdiff_t stride)
{
    dense_distances(map, rows, first, count, out, stride);
    for (ptrdiff_t j = 0; j < map->n_locations; j++)
        exponential_profile(out + j * stride, count, map->rates[j]);
}

#endif
