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
/* From here on the locations outgrow that cache, so a band of rows shares each strip of them. */
#define WIDE_BANDED_COLUMNS 768
/* A tile of sums, rows by locations, stays in the registers with its operands. */
#define WIDE_ROWS 4
#define WIDE_LOCATIONS (MANY_REGISTERS ? 5 : 3)
#define WIDE_TILE (WIDE_ROWS * WIDE_LOCATIONS)
/* Without bands, prefetching runs more than this many values ahead for each row of a tile. */
#define WIDE_PREFETCH_VALUES 800
/* The tiles take turns to fetch this many of the later rows, so that memory is never idle. */
#define WIDE_FETCHED_ROWS (MANY_REGISTERS ? 2 : 1)

/* WIDE_ROWS rows of some columns, where they lie in the input. */
typedef struct {
    const char *corner;
    ptrdiff_t column, n_columns, row_stride, vector_bytes;
    /* The distance in bytes to the strip that is fetched while this one is multiplied. */
    ptrdiff_t ahead;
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

/* Adds the lanes of WIDE_ROWS sums for each line to what the earlier strips left there. */
INLINE void add_sums(vec *sums, const strip *part, double *lines, ptrdiff_t stride,
                     const int n_lines)
{
    double totals[WHOLE_VECTORS(WIDE_TILE)];
    reduce_lanes(sums, totals, n_lines * WIDE_ROWS);
    UNROLLED for (int j = 0; j < n_lines; j++) {
        double *line = lines + j * stride, *total = totals + j * WIDE_ROWS;
#if LANES <= WIDE_ROWS
        UNROLLED for (int r = 0; r < WIDE_ROWS; r += LANES)
            store(line + r, part->column ? load(total + r) + load(line + r) : load(total + r));
#else
        if (part->column)
            UNROLLED for (int r = 0; r < WIDE_ROWS; r++) total[r] += line[r];
        memcpy(line, total, WIDE_ROWS * sizeof(double));
#endif
    }
}

/* Warps the vector of each row that starts at column c of the strip, and has `count` values. */
INLINE void warp_step(const fsic_map *restrict map, const strip *restrict part, ptrdiff_t c,
                      ptrdiff_t count, vec *restrict values, vec *restrict squares,
                      const int is_float32, const int bends)
{
    const ptrdiff_t column = part->column + c;
    const vec centre = load_once(map->centre + column), scale = load_once(map->scale + column);
    UNROLLED for (int r = 0; r < WIDE_ROWS; r++) {
        const char *address = part->corner + r * part->row_stride + c * (is_float32 ? 4 : 8);
        vec t = count == LANES ? read_vector(address, is_float32)
                               : read_few(address, count, part->has_next_row, is_float32);
        t = (t - centre) * scale;
        values[r] = t = bends ? bent(t, load(map->bend + column)) : t;
        squares[r] += t * t;
    }
}

/* Fetches the last `n_fetched` of the later rows; the tiles start from the first. */
INLINE void warp_typed(const fsic_map *restrict map, const strip *restrict part,
                       vec *restrict values, double *norms, const int is_float32, const int bends,
                       const int n_fetched)
{
    vec squares[WHOLE_VECTORS(WIDE_ROWS)];
    UNROLLED for (int r = 0; r < WIDE_ROWS; r++) squares[r] = splat(0);
    ptrdiff_t c = 0;
    for (; c + LANES <= part->n_columns; c += LANES, values += WIDE_ROWS) {
        const uintptr_t later = (uintptr_t)part->corner + part->ahead + c * (is_float32 ? 4 : 8);
        UNROLLED for (int r = WIDE_ROWS - n_fetched; r < WIDE_ROWS; r++)
            PREFETCH_FAR(later + r * part->row_stride);
        warp_step(map, part, c, LANES, values, squares, is_float32, bends);
    }
    if (c < part->n_columns)
        warp_step(map, part, c, part->n_columns - c, values, squares, is_float32, bends);
    add_sums(squares, part, norms, 0, 1);
}

/* Writes the warped rows to `values`, interleaved by vectors and padded with zeros, and adds
 * their squares to `norms`. Inlined, this would be left too few registers for its addresses.
 */
NOT_INLINED void warp_strip(const fsic_map *restrict map, const strip *restrict part,
                            vec *restrict values, double *restrict norms)
{
    const int is_float32 = part->vector_bytes == 4 * LANES;
    /* With few locations there are too few tiles to fetch the other rows. */
    const int has_help = map->n_locations * WIDE_FETCHED_ROWS >= (WIDE_ROWS - 1) * WIDE_LOCATIONS;
    if (map->bend) /* so dear that the type matters little */
        warp_typed(map, part, values, norms, is_float32, 1, WIDE_ROWS);
    else if (is_float32)
        warp_typed(map, part, values, norms, 1, 0, WIDE_ROWS);
    else if (has_help)
        warp_typed(map, part, values, norms, 0, 0, 1);
    else
        warp_typed(map, part, values, norms, 0, 0, WIDE_ROWS);
}

/* `turn` counts the strip's tiles before this one. */
INLINE void wide_tile(const fsic_map *map, const strip *part, const vec *values, ptrdiff_t first,
                      size_t turn, double *out, ptrdiff_t stride, const fsic_metric metric,
                      const int n_locations)
{
    const double *locations = map->locations + first * map->padded_columns + part->column;
    uintptr_t later = (uintptr_t)part->corner + part->ahead
                      + turn * WIDE_FETCHED_ROWS % WIDE_ROWS * part->row_stride;
    vec sums[WHOLE_VECTORS(WIDE_TILE)];
    UNROLLED for (int i = 0; i < WIDE_TILE; i++) sums[i] = splat(0);

    for (ptrdiff_t c = 0; c < part->n_columns; c += LANES, values += WIDE_ROWS) {
        vec v[WIDE_LOCATIONS];
        UNROLLED for (int r = 0; r < WIDE_FETCHED_ROWS; r++)
            PREFETCH_FAR(later + r * part->row_stride);
        later += part->vector_bytes;
        UNROLLED for (int j = 0; j < n_locations; j++)
            v[j] = load_once(locations + j * map->padded_columns + c);
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++) {
            const vec t = load_once(values + r);
            UNROLLED for (int j = 0; j < n_locations; j++)
                sums[j * WIDE_ROWS + r] = add_term(sums[j * WIDE_ROWS + r], t, v[j], metric);
        }
    }
    add_sums(sums, part, out + first * stride, stride, n_locations);
}

INLINE void wide_tiles(const fsic_map *map, const strip *part, const vec *values, double *out,
                       ptrdiff_t stride, const fsic_metric metric)
{
    const ptrdiff_t J = map->n_locations;
    ptrdiff_t j = 0;
    size_t turn = 0;
    /* The first location is usually the centre itself, so its products are zero. Leaving it out
     * pays unless that breaks up a whole tile.
     */
    if (metric == FSIC_PRODUCT && map->norms[0] == 0 && J % WIDE_LOCATIONS) {
        memset(out, 0, WIDE_ROWS * sizeof(double));
        j = 1;
    }
    for (; j + WIDE_LOCATIONS <= J; j += WIDE_LOCATIONS)
        wide_tile(map, part, values, j, turn++, out, stride, metric, WIDE_LOCATIONS);
    for (; j + 2 <= J; j += 2)
        wide_tile(map, part, values, j, turn++, out, stride, metric, 2);
    if (j < J)
        wide_tile(map, part, values, j, turn, out, stride, metric, 1);
}

/* Sums a multiple of WIDE_ROWS rows: a band of them at a time, strip by strip. */
static void whole_tiles(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                        ptrdiff_t count, double *out, ptrdiff_t stride, double *norms)
{
    const ptrdiff_t d = map->n_columns, size = rows->column_stride;
    /* Strips are of about one length, so that each has the time to fetch another. */
    const ptrdiff_t n_strips = (d + WIDE_COLUMNS - 1) / WIDE_COLUMNS;
    const ptrdiff_t length = WHOLE_VECTORS((d + n_strips - 1) / n_strips);
    const ptrdiff_t band = d >= WIDE_BANDED_COLUMNS ? PANEL_ROWS : WIDE_ROWS;
    const ptrdiff_t rows_ahead = WIDE_ROWS * (1 + WIDE_PREFETCH_VALUES / d);
    vec values[WIDE_COLUMNS / LANES * WIDE_ROWS];
    strip part = {.row_stride = rows->row_stride, .vector_bytes = LANES * size};

    for (ptrdiff_t top = 0; top < count; top += band)
        for (part.column = 0; part.column < d; part.column += length) {
            part.n_columns = smaller(length, d - part.column);
            if (band == WIDE_ROWS)
                part.ahead = rows_ahead * part.row_stride;
            else if (part.column + length < d)
                part.ahead = length * size;
            else
                part.ahead = band * part.row_stride - part.column * size;

            for (ptrdiff_t r = top; r < smaller(top + band, count); r += WIDE_ROWS) {
                part.corner = rows->data + (first + r) * part.row_stride + part.column * size;
                part.has_next_row = first + r + WIDE_ROWS < rows->n_rows
                                    && part.row_stride >= part.vector_bytes;
                warp_strip(map, &part, values, norms + r);
                if (map->norms)
                    wide_tiles(map, &part, values, out + r, stride, FSIC_PRODUCT);
                else
                    wide_tiles(map, &part, values, out + r, stride, FSIC_SQUARED);
            }
        }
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
    const ptrdiff_t last = count - WIDE_ROWS;
    whole_tiles(map, rows, first, count - count % WIDE_ROWS, out, stride, norms);
    /* The last tile of rows overlaps the one before it. */
    if (count % WIDE_ROWS)
        whole_tiles(map, rows, first + last, WIDE_ROWS, out + last, stride, norms + last);
    /* The profiles read whole panels, so pad the last one. */
    for (ptrdiff_t r = count; r % PANEL_ROWS; r++) {
        norms[r] = 0;
        for (ptrdiff_t j = 0; j < map->n_locations; j++)
            out[j * stride + r] = 0;
    }
}

#endif
