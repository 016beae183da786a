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
/* The cache lines of a window whose rows start within lines. */
#define WINDOW_LINES (PANEL_ROWS * (PANEL_COLUMNS / FSIC_MAX_LANES + 1))
/* This many prefetches at once do not stall. */
#define MAX_BURST 8

/* Walks over the cache lines of a window that is needed soon: `n_runs` runs of adjacent bytes.
 * A long burst of prefetches would stall, so the walk is spread over the arithmetic.
 */
typedef struct {
    uintptr_t run;
    ptrdiff_t offset, run_bytes, run_stride, n_runs;
} lookahead;

INLINE lookahead look_at(const fsic_rows *rows, window at)
{
    const ptrdiff_t down = rows->row_stride, across = rows->column_stride;
    const uintptr_t corner = (uintptr_t)rows->data + at.row * down + at.column * across;
    const ptrdiff_t size = rows->is_float32 ? 4 : 8;
    if (down == size) /* columns are contiguous */
        return (lookahead){corner, 0, at.n_rows * size, across, at.n_columns};
    if (down == at.n_columns * size) /* the whole window is */
        return (lookahead){corner, 0, at.n_rows * down, 0, 1};
    /* Rows are contiguous, or else nothing is fetched. */
    return (lookahead){corner, 0, at.n_columns * size, down, across == size ? at.n_rows : 0};
}

INLINE void fetch_line(lookahead *next)
{
    if (next->n_runs <= 0)
        return;
    PREFETCH(next->run + next->offset);
    /* A run may start within a line, so the walk goes one line past its length. */
    if (next->offset < next->run_bytes)
        next->offset += CACHE_LINE_BYTES;
    else
        next->offset = 0, next->run += next->run_stride, next->n_runs--;
}

/* Adds a panel's columns to the sums in `out`; the first panel of a row starts them at 0.
 * It fetches a `burst` of lines before each tile, or if that is 0, one line for each column.
 */
INLINE void distance_tile(const double *panel, const double *locations, ptrdiff_t padded_columns,
                          window at, lookahead *next, int burst, double *out, ptrdiff_t stride,
                          const fsic_metric metric, const int n_locations)
{
    for (int r = 0; r < PANEL_ROWS; r += TILE_VECTORS * LANES) {
        vec sums[TILE_LOCATIONS][TILE_VECTORS];
        UNROLLED for (int j = 0; j < n_locations; j++)
            UNROLLED for (int i = 0; i < TILE_VECTORS; i++)
                sums[j][i] = at.column ? load(out + j * stride + r + i * LANES) : splat(0);

        for (int i = 0; i < burst; i++)
            fetch_line(next);
        for (ptrdiff_t c = 0; c < at.n_columns; c++) {
            vec t[TILE_VECTORS];
            if (!burst)
                fetch_line(next);
            UNROLLED for (int i = 0; i < TILE_VECTORS; i++)
                t[i] = load_once(panel + c * PANEL_ROWS + r + i * LANES);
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

INLINE void panel_distances(const fsic_map *map, const double *panel, window at, lookahead next,
                            double *out, ptrdiff_t stride, const fsic_metric metric)
{
    const ptrdiff_t padded_columns = map->padded_columns;
    const ptrdiff_t n_tiles =
        map->n_locations / TILE_LOCATIONS * (PANEL_ROWS / (TILE_VECTORS * LANES));
    const int burst = n_tiles * MAX_BURST > WINDOW_LINES ? 1 + WINDOW_LINES / (int)n_tiles : 0;
    for (ptrdiff_t j = 0; j < map->n_locations;) {
        const double *locations = map->locations + j * padded_columns + at.column;
        double *lines = out + j * stride;
        ptrdiff_t left = map->n_locations - j;
        if (left >= TILE_LOCATIONS) {
            /* Two calls, so that the compiler keeps the choice out of the innermost loop. */
            if (burst > 0)
                distance_tile(panel, locations, padded_columns, at, &next, burst, lines, stride,
                              metric, TILE_LOCATIONS);
            else
                distance_tile(panel, locations, padded_columns, at, &next, 0, lines, stride,
                              metric, TILE_LOCATIONS);
            j += TILE_LOCATIONS;
        } else if (left >= 2) {
            distance_tile(panel, locations, padded_columns, at, &next, 0, lines, stride, metric, 2);
            j += 2;
        } else {
            distance_tile(panel, locations, padded_columns, at, &next, 0, lines, stride, metric, 1);
            j += 1;
        }
    }
    while (next.n_runs > 0)
        fetch_line(&next);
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

static void window_sums(const fsic_map *map, const fsic_rows *rows, window at, lookahead next,
                        double *out, ptrdiff_t stride, double *norms)
{
    _Alignas(CACHE_LINE_BYTES) double panel[PANEL_COLUMNS * PANEL_ROWS];
    pack(map, rows, at, panel);
    if (map->norms)
        add_norms(panel, at, norms);
    if (map->norms || map->metric == FSIC_PRODUCT)
        panel_distances(map, panel, at, next, out, stride, FSIC_PRODUCT);
    else if (map->metric == FSIC_SQUARED)
        panel_distances(map, panel, at, next, out, stride, FSIC_SQUARED);
    else
        panel_distances(map, panel, at, next, out, stride, FSIC_ABSOLUTE);
}

static void panel_sums(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                       ptrdiff_t count, double *out, ptrdiff_t stride, double *norms)
{
    /* Follow the input's order in memory, unless reusing the locations matters more. */
    const int by_rows = map->n_locations <= FEW_LOCATIONS && rows->row_stride > rows->column_stride;
    const ptrdiff_t band = by_rows ? PANEL_ROWS : count, d = map->n_columns;
    for (ptrdiff_t top = 0; top < count; top += band)
        for (ptrdiff_t c = 0; c < d; c += PANEL_COLUMNS)
            for (ptrdiff_t r = top; r < top + band; r += PANEL_ROWS) {
                const window at = window_at(first + r, count - r, c, d);
                window next = window_at(first + top + band, PANEL_ROWS, 0, d);
                if (r + PANEL_ROWS < top + band)
                    next = window_at(at.row + PANEL_ROWS, PANEL_ROWS, c, d);
                else if (c + PANEL_COLUMNS < d)
                    next = window_at(first + top, PANEL_ROWS, c + PANEL_COLUMNS, d);
                window_sums(map, rows, at, look_at(rows, next), out + r, stride, norms + r);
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
