/* The first half of the feature step: the metric between dense rows and every location.
 *
 * The expansion |t|^2 - 2 t.v + |v|^2 halves the work, but cancels when a width
 * is narrow. So it is used only where the map has `norms`; otherwise distances
 * are summed from differences.
 */
#ifndef FSIC_DISTANCES_H
#define FSIC_DISTANCES_H

#include "pack.h"
#include "wide.h"

/* A tile of sums, vectors of rows by locations, stays in the registers. */
#define TILE_VECTORS (MANY_REGISTERS ? 4 : 2)
#define TILE_LOCATIONS 5

/* Adds a panel's columns to the sums in `out`; the first panel of a row starts them at 0. */
INLINE void distance_tile(const double *panel, const double *locations, ptrdiff_t padded_columns,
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
                vec location = splat(locations[j * padded_columns + c]);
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
    const ptrdiff_t padded_columns = map->padded_columns;
    for (ptrdiff_t j = 0; j < map->n_locations;) {
        const double *locations = map->locations + j * padded_columns + at.column;
        ptrdiff_t left = map->n_locations - j;
        if (left >= TILE_LOCATIONS) {
            distance_tile(panel, locations, padded_columns, at, out + j * stride, stride, metric,
                          TILE_LOCATIONS);
            j += TILE_LOCATIONS;
        } else if (left >= 2) {
            distance_tile(panel, locations, padded_columns, at, out + j * stride, stride,
                          metric, 2);
            j += 2;
        } else {
            distance_tile(panel, locations, padded_columns, at, out + j * stride, stride,
                          metric, 1);
            j += 1;
        }
    }
}

/* Likewise adds a panel's columns to each row's |t|^2. */
static void add_norms(const double *panel, window at, double *norms)
{
    vec sums[PANEL_ROWS / LANES];
    UNROLLED for (int i = 0; i < PANEL_ROWS / LANES; i++)
        sums[i] = at.column ? load(norms + i * LANES) : splat(0);
    for (ptrdiff_t c = 0; c < at.n_columns; c++)
        UNROLLED for (int i = 0; i < PANEL_ROWS / LANES; i++) {
            const vec t = load(panel + c * PANEL_ROWS + i * LANES);
            sums[i] += t * t;
        }
    UNROLLED for (int i = 0; i < PANEL_ROWS / LANES; i++) store(norms + i * LANES, sums[i]);
}

static void window_sums(const fsic_map *map, const fsic_rows *rows, window at, double *out,
                        ptrdiff_t stride, double *norms)
{
    _Alignas(CACHE_LINE_BYTES) double panel[PANEL_COLUMNS * PANEL_ROWS];
    pack(map, rows, at, panel);
    if (map->norms)
        add_norms(panel, at, norms);
    if (map->norms || map->metric == FSIC_PRODUCT)
        panel_distances(map, panel, at, out, stride, FSIC_PRODUCT);
    else if (map->metric == FSIC_SQUARED)
        panel_distances(map, panel, at, out, stride, FSIC_SQUARED);
    else
        panel_distances(map, panel, at, out, stride, FSIC_ABSOLUTE);
}

static void panel_sums(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                       ptrdiff_t count, double *out, ptrdiff_t stride, double *norms)
{
    /* Follow the input's order in memory, unless reusing the locations matters more. */
    const int is_few = map->n_locations <= FEW_LOCATIONS;
    const int by_rows = is_few && rows->row_stride > rows->column_stride;
    const ptrdiff_t band = by_rows ? PANEL_ROWS : count;
    /* Each column is then a stream from memory, and the hardware follows only so many. */
    const ptrdiff_t width = is_few && !by_rows ? PANEL_COLUMNS / 2 : PANEL_COLUMNS;
    for (ptrdiff_t top = 0; top < count; top += band)
        for (ptrdiff_t c = 0; c < map->n_columns; c += width)
            for (ptrdiff_t r = top; r < top + band; r += PANEL_ROWS) {
                window at = {first + r, smaller(PANEL_ROWS, count - r), c,
                             smaller(width, map->n_columns - c)};
                window_sums(map, rows, at, out + r, stride, norms + r);
            }
}

static void dense_distances(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                            ptrdiff_t count, double *out, ptrdiff_t stride)
{
    _Alignas(CACHE_LINE_BYTES) double norms[FSIC_BLOCK];
    (suits_wide(map, rows, count) ? wide_sums : panel_sums)(map, rows, first, count, out, stride,
                                                            norms);
    /* So far the lines hold only the t.v of the expansion. */
    for (ptrdiff_t j = 0; map->norms && j < map->n_locations; j++) {
        double *line = out + j * stride;
        const double location_norm = map->norms[j];
        for (ptrdiff_t r = 0; r < count; r += LANES)
            store(line + r, load(norms + r) + location_norm - 2 * load(line + r));
    }
}

#endif
