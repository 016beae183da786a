/* Squared distances for long, contiguous rows.
 *
 * Here vectors run along a row, straight from the input. That saves the
 * transposition of pack.h and lets memory be read while the last values are
 * being multiplied; the price is a sum over lanes at the end of each row.
 */
#ifndef FSIC_WIDE_H
#define FSIC_WIDE_H

#include "pack.h"

#define WIDE_MIN_COLUMNS 64
#define WIDE_ROWS (MANY_REGISTERS ? 4 : 2)
#define WIDE_LOCATIONS 5
#define WIDE_TILE (WIDE_ROWS * WIDE_LOCATIONS)

/* Sums the first `n_columns`, a whole number of vectors. */
INLINE void wide_tile(const fsic_map *map, const char *row, uintptr_t later, ptrdiff_t down,
                      ptrdiff_t n_columns, ptrdiff_t first_location, double *out,
                      ptrdiff_t stride, const int n_locations, const int is_float32)
{
    const ptrdiff_t size = is_float32 ? 4 : 8, line = map->line;
    const double *locations = map->locations + first_location * line;
    /* The first two tiles of locations each fetch half of the `later` rows. */
    const uintptr_t next = later + (first_location ? WIDE_ROWS / 2 * down : 0);
    vec sums[WHOLE_VECTORS(WIDE_TILE)];
    double totals[WHOLE_VECTORS(WIDE_TILE)];
    UNROLLED for (int i = 0; i < WIDE_TILE; i++) sums[i] = splat(0);

    for (ptrdiff_t c = 0; c < n_columns; c += LANES) {
        vec t[WIDE_ROWS], centre = load(map->centre + c), scale = load(map->scale + c);
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++)
            t[r] = (read_vector(row + r * down + c * size, is_float32) - centre) * scale;
        UNROLLED for (int r = 0; r < WIDE_ROWS / 2; r++) PREFETCH(next + r * down + c * size);
        UNROLLED for (int j = 0; j < n_locations; j++) {
            vec location = load(locations + j * line + c);
            UNROLLED for (int r = 0; r < WIDE_ROWS; r++) {
                vec difference = t[r] - location;
                sums[j * WIDE_ROWS + r] += difference * difference;
            }
        }
    }
    reduce_lanes(sums, totals, n_locations * WIDE_ROWS);
    UNROLLED for (int j = 0; j < n_locations; j++)
        memcpy(out + (first_location + j) * stride, totals + j * WIDE_ROWS, 8 * WIDE_ROWS);
}

INLINE void wide_typed(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                       ptrdiff_t count, ptrdiff_t n_columns, double *out, ptrdiff_t stride,
                       const int is_float32)
{
    const ptrdiff_t down = rows->row_stride;
    const ptrdiff_t rows_ahead = WIDE_ROWS * (1 + 400 / n_columns); /* about 12 KiB */
    for (ptrdiff_t top = 0; top < count; top += WIDE_ROWS) {
        /* The last tile of rows overlaps the one before it. */
        const ptrdiff_t r = smaller(top, count - WIDE_ROWS);
        const char *row = rows->data + (first + r) * down;
        const uintptr_t later = (uintptr_t)row + rows_ahead * down;
        ptrdiff_t j = 0;
        for (; j + WIDE_LOCATIONS <= map->n_locations; j += WIDE_LOCATIONS)
            wide_tile(map, row, later, down, n_columns, j, out + r, stride, WIDE_LOCATIONS,
                      is_float32);
        for (; j < map->n_locations; j++)
            wide_tile(map, row, later, down, n_columns, j, out + r, stride, 1, is_float32);
    }
}

/* Sums the leading columns if this layout suits them; returns how many. */
static ptrdiff_t wide_distances(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                                ptrdiff_t count, double *out, ptrdiff_t stride)
{
    const ptrdiff_t n_columns = map->n_columns / LANES * LANES;
    if (n_columns < WIDE_MIN_COLUMNS || count < WIDE_ROWS || map->n_locations > FEW_LOCATIONS
        || map->metric != FSIC_SQUARED || map->bend
        || rows->column_stride != (rows->is_float32 ? 4 : 8))
        return 0;
    if (rows->is_float32)
        wide_typed(map, rows, first, count, n_columns, out, stride, 1);
    else
        wide_typed(map, rows, first, count, n_columns, out, stride, 0);
    return n_columns;
}

#endif
