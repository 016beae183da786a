/* The metric between every row of a block and every location.
 *
 * Distances are summed from differences. The expansion |x|^2 - 2 x.v + |v|^2
 * saves a subtraction, but cancels when a width is narrow.
 */
#ifndef FSIC_DISTANCES_H
#define FSIC_DISTANCES_H

#include "pack.h"
#include "wide.h"

#define TILE_VECTORS (MANY_REGISTERS ? 4 : 2)
#define TILE_LOCATIONS 5

INLINE vec add_term(vec sum, vec t, vec location, const fsic_metric metric)
{
    if (metric == FSIC_PRODUCT)
        return sum + t * location;
    vec difference = t - location;
    return metric == FSIC_SQUARED ? sum + difference * difference : sum + absolute(difference);
}

INLINE void distance_tile(const double *panel, const double *locations, ptrdiff_t line,
                          window at, double *out, ptrdiff_t stride, const fsic_metric metric,
                          const int n_locations)
{
    for (int r = 0; r < PANEL_ROWS; r += TILE_VECTORS * LANES) {
        vec sums[TILE_LOCATIONS][TILE_VECTORS];
        UNROLLED for (int j = 0; j < n_locations; j++)
            UNROLLED for (int i = 0; i < TILE_VECTORS; i++)
                sums[j][i] = at.column ? load(out + j * stride + r + i * LANES) : splat(0);

        for (ptrdiff_t c = 0; c < at.n_columns; c++) {
            vec t[TILE_VECTORS];
            UNROLLED for (int i = 0; i < TILE_VECTORS; i++)
                t[i] = load(panel + c * PANEL_ROWS + r + i * LANES);
            UNROLLED for (int j = 0; j < n_locations; j++) {
                vec location = splat(locations[j * line + c]);
                UNROLLED for (int i = 0; i < TILE_VECTORS; i++)
                    sums[j][i] = add_term(sums[j][i], t[i], location, metric);
            }
        }
        UNROLLED for (int j = 0; j < n_locations; j++)
            UNROLLED for (int i = 0; i < TILE_VECTORS; i++)
                store(out + j * stride + r + i * LANES, sums[j][i]);
    }
}

INLINE void panel_distances(const fsic_map *map, const double *panel, window at, double *out,
                            ptrdiff_t stride, const fsic_metric metric)
{
    const ptrdiff_t line = map->line;
    for (ptrdiff_t j = 0; j < map->n_locations;) {
        const double *locations = map->locations + j * line + at.column;
        ptrdiff_t left = map->n_locations - j;
        if (left >= TILE_LOCATIONS) {
            distance_tile(panel, locations, line, at, out + j * stride, stride, metric,
                          TILE_LOCATIONS);
            j += TILE_LOCATIONS;
        } else if (left >= 2) {
            distance_tile(panel, locations, line, at, out + j * stride, stride, metric, 2);
            j += 2;
        } else {
            distance_tile(panel, locations, line, at, out + j * stride, stride, metric, 1);
            j += 1;
        }
    }
}

static void window_distances(const fsic_map *map, const fsic_rows *rows, window at, double *out,
                             ptrdiff_t stride)
{
    _Alignas(64) double panel[PANEL_COLUMNS * PANEL_ROWS];
    pack(map, rows, at, panel);
    if (map->metric == FSIC_SQUARED)
        panel_distances(map, panel, at, out, stride, FSIC_SQUARED);
    else if (map->metric == FSIC_ABSOLUTE)
        panel_distances(map, panel, at, out, stride, FSIC_ABSOLUTE);
    else
        panel_distances(map, panel, at, out, stride, FSIC_PRODUCT);
}

static void dense_distances(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                            ptrdiff_t count, double *out, ptrdiff_t stride)
{
    const ptrdiff_t done = wide_distances(map, rows, first, count, out, stride);
    /* Follow the input's order in memory, unless reusing the locations matters more. */
    const int by_rows = rows->row_stride > rows->column_stride && map->n_locations <= FEW_LOCATIONS;
    const ptrdiff_t band = by_rows ? PANEL_ROWS : count;
    for (ptrdiff_t top = 0; top < count; top += band)
        for (ptrdiff_t c = done; c < map->n_columns; c += PANEL_COLUMNS)
            for (ptrdiff_t r = top; r < top + band; r += PANEL_ROWS) {
                window at = {first + r, smaller(PANEL_ROWS, count - r), c,
                             smaller(PANEL_COLUMNS, map->n_columns - c)};
                window_distances(map, rows, at, out + r, stride);
            }
}

#endif
