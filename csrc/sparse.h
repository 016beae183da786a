/* The first half of the feature step, for rows in CSR form: their metric to every location.
 * Vectors run across locations.
 */
#ifndef FSIC_SPARSE_H
#define FSIC_SPARSE_H

#include "distances.h"

/* Applies fsic_map's warp to one value. */
INLINE double warped(const fsic_map *map, ptrdiff_t column, double value)
{
    double t = (value - map->centre[column]) * map->scale[column];
    if (!map->bend || map->bend[column] == 0)
        return t;
    return LANE(bent(splat(t), splat(map->bend[column])), 0);
}

INLINE void add_column(vec *sums, double t, const double *locations, const fsic_metric metric)
{
    UNROLLED for (int v = 0; v < FSIC_STRIP / LANES; v++)
        sums[v] = add_term(sums[v], splat(t), load(locations + v * LANES), metric);
}

/* The sum for a row of zeros is known, so only the stored values need correcting.
 * Where that would cancel (`at_zero` is NULL), every column is visited instead.
 */
INLINE void sparse_row(const fsic_map *map, const fsic_rows *rows, ptrdiff_t row, ptrdiff_t j,
                       double *totals, const fsic_metric metric)
{
    const double *values = (const double *)rows->data, *locations = map->by_column + j;
    const ptrdiff_t stride = map->by_column_stride, stop = rows->indptr[row + 1];
    ptrdiff_t entry = rows->indptr[row];
    vec added[FSIC_STRIP / LANES] = {0}, removed[FSIC_STRIP / LANES] = {0};

    if (map->at_zero) {
        UNROLLED for (int v = 0; v < FSIC_STRIP / LANES; v++)
            added[v] = load(map->at_zero + j + v * LANES);
        for (; entry < stop; entry++) {
            const ptrdiff_t c = rows->indices[entry];
            add_column(added, warped(map, c, values[entry]), locations + c * stride, metric);
            add_column(removed, warped(map, c, 0), locations + c * stride, metric);
        }
    } else {
        for (ptrdiff_t c = 0; c < map->n_columns; c++) {
            double value = entry < stop && rows->indices[entry] == c ? values[entry++] : 0;
            add_column(added, warped(map, c, value), locations + c * stride, metric);
        }
    }
    UNROLLED for (int v = 0; v < FSIC_STRIP / LANES; v++) {
        vec total = added[v] - removed[v];
        /* Rounding must not leave a distance below zero. */
        store(totals + v * LANES, metric == FSIC_PRODUCT ? total : absolute(total));
    }
}

static void sparse_distances(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                             ptrdiff_t count, double *out, ptrdiff_t stride)
{
    for (ptrdiff_t j = 0; j < map->n_locations; j += FSIC_STRIP)
        for (ptrdiff_t r = 0; r < (count + PANEL_ROWS - 1) / PANEL_ROWS * PANEL_ROWS; r++) {
            double totals[FSIC_STRIP] = {0};
            if (r < count && map->metric == FSIC_SQUARED)
                sparse_row(map, rows, first + r, j, totals, FSIC_SQUARED);
            else if (r < count && map->metric == FSIC_ABSOLUTE)
                sparse_row(map, rows, first + r, j, totals, FSIC_ABSOLUTE);
            else if (r < count)
                sparse_row(map, rows, first + r, j, totals, FSIC_PRODUCT);
            for (ptrdiff_t i = 0; i < smaller(FSIC_STRIP, map->n_locations - j); i++)
                out[(j + i) * stride + r] = totals[i];
        }
}

#endif
