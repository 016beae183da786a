/* The first half of the feature step: the metric for long, contiguous rows
 * and few locations.
 *
 * Here vectors run along a row. That saves the transposition of pack.h; the
 * price is a sum over lanes at the end of each strip of columns.
 */
#ifndef FSIC_WIDE_H
#define FSIC_WIDE_H

#include "pack.h"

/* Shorter rows do not repay the sum over lanes. */
#define WIDE_MIN_COLUMNS 64
/* A strip takes at most 8 KiB, so it stays in the first-level cache. */
#define WIDE_COLUMNS 256
/* A tile of sums, rows by locations, stays in the registers. */
#define WIDE_ROWS (MANY_REGISTERS ? 4 : 2)
#define WIDE_LOCATIONS 5
#define WIDE_TILE (WIDE_ROWS * WIDE_LOCATIONS)
/* Prefetching runs more than this many values ahead for each row of a tile. */
#define WIDE_PREFETCH_VALUES 400

/* WIDE_ROWS warped rows of some columns, interleaved by vectors and padded with zeros. */
typedef struct {
    vec values[WIDE_COLUMNS / LANES][WIDE_ROWS];
    ptrdiff_t column, n_vectors;
    /* Where the same columns of later rows are, to be fetched while these are multiplied. */
    uintptr_t prefetch_at;
    ptrdiff_t row_stride, vector_bytes;
    /* If set, a whole vector may be read at the end of a row. */
    int has_next_row;
} strip;

/* Returns `count` < LANES values, then zeros. What lies beyond them is read only if allowed. */
INLINE vec read_few(const char *address, ptrdiff_t count, int may_read_on, const int is_float32)
{
    static const double indices[FSIC_MAX_LANES] = {0, 1, 2, 3, 4, 5, 6, 7};
    char copy[sizeof(vec)] = {0};
    if (!may_read_on)
        address = memcpy(copy, address, count * (is_float32 ? 4 : 8));
    const vec_bits is_kept = MASK(load(indices) < splat((double)count));
    return from_bits(to_bits(read_vector(address, is_float32)) & is_kept);
}

/* Warps one vector of each row, and adds its squares. */
INLINE void warp_rows(const fsic_map *map, ptrdiff_t c, vec *t, vec *squares, const int is_bent)
{
    const vec centre = load(map->centre + c), scale = load(map->scale + c);
    UNROLLED for (int r = 0; r < WIDE_ROWS; r++) {
        t[r] = (t[r] - centre) * scale;
        if (is_bent)
            t[r] = bent(t[r], load(map->bend + c));
        squares[r] += t[r] * t[r];
    }
}

/* Fills the strip, and adds each row's squared norm to `norms`. */
INLINE void fill_strip(const fsic_map *restrict map, const char *row, strip *restrict part,
                       double *norms, const int is_float32, const int is_bent)
{
    const ptrdiff_t size = is_float32 ? 4 : 8, row_stride = part->row_stride;
    const ptrdiff_t stop = smaller(part->column + WIDE_COLUMNS, map->n_columns);
    vec squares[WHOLE_VECTORS(WIDE_ROWS)] = {0}, t[WIDE_ROWS];
    double totals[WHOLE_VECTORS(WIDE_ROWS)];
    ptrdiff_t i = 0, c = part->column;

    for (; c + LANES <= stop; i++, c += LANES) {
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++)
            t[r] = read_vector(row + r * row_stride + c * size, is_float32);
        warp_rows(map, c, t, squares, is_bent);
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++) part->values[i][r] = t[r];
    }
    if (c < stop) {
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++)
            t[r] = read_few(row + r * row_stride + c * size, stop - c, part->has_next_row,
                            is_float32);
        warp_rows(map, c, t, squares, is_bent);
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++) part->values[i][r] = t[r];
        i++;
    }
    part->n_vectors = i;
    reduce_lanes(squares, totals, WIDE_ROWS);
    UNROLLED for (int r = 0; r < WIDE_ROWS; r++)
        norms[r] = totals[r] + (part->column ? norms[r] : 0);
}

INLINE void wide_tile(const fsic_map *map, const strip *part, ptrdiff_t first_location,
                      double *restrict out, ptrdiff_t stride, const fsic_metric metric,
                      const int n_locations)
{
    const ptrdiff_t padded_columns = map->padded_columns;
    const double *locations = map->locations + first_location * padded_columns + part->column;
    /* The first tile of locations fetches half of the later rows, and the next the others. */
    uintptr_t next = part->prefetch_at + (first_location ? WIDE_ROWS / 2 * part->row_stride : 0);
    vec sums[WHOLE_VECTORS(WIDE_TILE)];
    double totals[WHOLE_VECTORS(WIDE_TILE)];
    UNROLLED for (int i = 0; i < WIDE_TILE; i++) sums[i] = splat(0);

    for (ptrdiff_t i = 0; i < part->n_vectors; i++, next += part->vector_bytes) {
        vec t[WIDE_ROWS];
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++) t[r] = part->values[i][r];
        UNROLLED for (int r = 0; r < WIDE_ROWS / 2; r++) PREFETCH(next + r * part->row_stride);
        UNROLLED for (int j = 0; j < n_locations; j++) {
            const vec location = load(locations + j * padded_columns + i * LANES);
            UNROLLED for (int r = 0; r < WIDE_ROWS; r++)
                sums[j * WIDE_ROWS + r] = add_term(sums[j * WIDE_ROWS + r], t[r], location, metric);
        }
    }
    reduce_lanes(sums, totals, n_locations * WIDE_ROWS);
    UNROLLED for (int j = 0; j < n_locations; j++) {
        double *sum = out + (first_location + j) * stride;
        if (part->column)
            UNROLLED for (int r = 0; r < WIDE_ROWS; r++) totals[j * WIDE_ROWS + r] += sum[r];
        memcpy(sum, totals + j * WIDE_ROWS, WIDE_ROWS * sizeof(double));
    }
}

INLINE void wide_tiles(const fsic_map *map, const strip *part, double *out, ptrdiff_t stride,
                       const fsic_metric metric)
{
    ptrdiff_t j = 0;
    for (; j + WIDE_LOCATIONS <= map->n_locations; j += WIDE_LOCATIONS)
        wide_tile(map, part, j, out, stride, metric, WIDE_LOCATIONS);
    for (; j < map->n_locations; j++)
        wide_tile(map, part, j, out, stride, metric, 1);
}

static int suits_wide(const fsic_map *map, const fsic_rows *rows, ptrdiff_t count)
{
    return map->n_columns >= WIDE_MIN_COLUMNS && count >= WIDE_ROWS
           && map->n_locations <= FEW_LOCATIONS && map->metric == FSIC_SQUARED
           && rows->column_stride == (rows->is_float32 ? 4 : 8);
}

/* With `map->norms`, `out` gets products and `norms` the rows' squared norms. */
static void wide_sums(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                      ptrdiff_t count, double *out, ptrdiff_t stride, double *norms)
{
    const ptrdiff_t d = map->n_columns, size = rows->column_stride;
    const ptrdiff_t rows_ahead = WIDE_ROWS * (1 + WIDE_PREFETCH_VALUES / d);
    strip part;
    part.row_stride = rows->row_stride;
    part.vector_bytes = LANES * size;

    for (ptrdiff_t top = 0; top < count; top += WIDE_ROWS) {
        /* The last tile of rows overlaps the one before it. */
        const ptrdiff_t r = smaller(top, count - WIDE_ROWS);
        const char *row = rows->data + (first + r) * part.row_stride;
        part.has_next_row = first + r + WIDE_ROWS < rows->n_rows
                            && part.row_stride >= part.vector_bytes;
        for (part.column = 0; part.column < d; part.column += WIDE_COLUMNS) {
            part.prefetch_at = (uintptr_t)row + rows_ahead * part.row_stride + part.column * size;
            if (map->bend)
                fill_strip(map, row, &part, norms + r, rows->is_float32, 1);
            else if (rows->is_float32)
                fill_strip(map, row, &part, norms + r, 1, 0);
            else
                fill_strip(map, row, &part, norms + r, 0, 0);
            if (map->norms)
                wide_tiles(map, &part, out + r, stride, FSIC_PRODUCT);
            else
                wide_tiles(map, &part, out + r, stride, FSIC_SQUARED);
        }
    }
    /* The profiles read whole panels, so pad the last one. */
    for (ptrdiff_t r = count; r % PANEL_ROWS; r++) {
        norms[r] = 0;
        for (ptrdiff_t j = 0; j < map->n_locations; j++)
            out[j * stride + r] = 0;
    }
}

#endif
