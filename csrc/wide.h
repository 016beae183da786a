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
/* A tile of sums, rows by locations and the rows' squared norms, stays in the registers. */
#define WIDE_ROWS (MANY_REGISTERS ? 4 : 2)
#define WIDE_LOCATIONS 5
#define WIDE_TILE (WIDE_ROWS * (WIDE_LOCATIONS + 1))
/* Prefetching runs more than this many values ahead for each row of a tile. */
#define WIDE_PREFETCH_VALUES 400

/* WIDE_ROWS rows of some columns. The first tile of locations reads them where they lie, and
 * leaves them warped in `values`, interleaved by vectors and padded with zeros, for the others.
 */
typedef struct {
    vec values[WIDE_COLUMNS / LANES][WIDE_ROWS];
    const char *corner;
    ptrdiff_t column, n_columns, row_stride, vector_bytes;
    /* The distance in bytes to the rows that are fetched while these are multiplied. */
    ptrdiff_t ahead;
    /* If set, a whole vector may be read at the end of a row. */
    int has_next_row;
} strip;

/* Where a tile finds its rows: in the strip, or in the input. Bending costs so much that
 * input which needs it is not told apart by type.
 */
typedef enum { FROM_STRIP, FROM_FLOAT64, FROM_FLOAT32, FROM_UNBENT } origin;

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

/* Adds vector i of the strip to a tile's sums; `count` of its columns exist.
 * After those of the locations come the sums for the rows' squared norms.
 */
INLINE void wide_step(const fsic_map *restrict map, strip *restrict part, const double *locations,
                      ptrdiff_t i, ptrdiff_t count, vec *sums, const origin from,
                      const fsic_metric metric, const int n_locations)
{
    const int is_float32 = from == FROM_FLOAT32
                           || (from == FROM_UNBENT && part->vector_bytes == 4 * LANES);
    const ptrdiff_t c = part->column + i * LANES;
    vec t[WIDE_ROWS];
    UNROLLED for (int r = 0; r < WIDE_ROWS; r++) {
        const char *address = part->corner + r * part->row_stride + i * part->vector_bytes;
        /* The first tile fetches half of the later rows, and the next, if any, the others. */
        if ((r < WIDE_ROWS / 2) == (from == FROM_STRIP) || n_locations == map->n_locations)
            PREFETCH((uintptr_t)address + part->ahead);
        if (from == FROM_STRIP) {
            t[r] = part->values[i][r];
            continue;
        }
        t[r] = count == LANES ? read_vector(address, is_float32)
                              : read_few(address, count, part->has_next_row, is_float32);
        t[r] = (t[r] - load(map->centre + c)) * load(map->scale + c);
        if (from == FROM_UNBENT)
            t[r] = bent(t[r], load(map->bend + c));
        part->values[i][r] = t[r];
        sums[n_locations * WIDE_ROWS + r] += t[r] * t[r];
    }
    UNROLLED for (int j = 0; j < n_locations; j++) {
        const vec location = load(locations + j * map->padded_columns + i * LANES);
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++)
            sums[j * WIDE_ROWS + r] = add_term(sums[j * WIDE_ROWS + r], t[r], location, metric);
    }
}

INLINE void wide_tile(const fsic_map *restrict map, strip *restrict part, ptrdiff_t first_location,
                      double *restrict out, ptrdiff_t stride, double *restrict norms,
                      const origin from, const fsic_metric metric, const int n_locations)
{
    const double *locations = map->locations + first_location * map->padded_columns + part->column;
    const int n_lines = n_locations + (from != FROM_STRIP);
    /* The strip is padded to whole vectors, and the input is not. */
    const ptrdiff_t n_whole = (part->n_columns + (from == FROM_STRIP ? LANES - 1 : 0)) / LANES;
    vec sums[WHOLE_VECTORS(WIDE_TILE)];
    double totals[WHOLE_VECTORS(WIDE_TILE)];
    UNROLLED for (int i = 0; i < WIDE_TILE; i++) sums[i] = splat(0);

    for (ptrdiff_t i = 0; i < n_whole; i++)
        wide_step(map, part, locations, i, LANES, sums, from, metric, n_locations);
    if (from != FROM_STRIP && part->n_columns % LANES)
        wide_step(map, part, locations, n_whole, part->n_columns % LANES, sums, from, metric,
                  n_locations);

    reduce_lanes(sums, totals, n_lines * WIDE_ROWS);
    UNROLLED for (int j = 0; j < n_lines; j++) {
        double *sum = j < n_locations ? out + (first_location + j) * stride : norms;
        if (part->column)
            UNROLLED for (int r = 0; r < WIDE_ROWS; r++) totals[j * WIDE_ROWS + r] += sum[r];
        memcpy(sum, totals + j * WIDE_ROWS, WIDE_ROWS * sizeof(double));
    }
}

INLINE void wide_tiles(const fsic_map *map, strip *part, double *out, ptrdiff_t stride,
                       double *norms, const origin from, const fsic_metric metric)
{
    ptrdiff_t j = map->n_locations < WIDE_LOCATIONS ? 1 : WIDE_LOCATIONS;
    if (j == 1)
        wide_tile(map, part, 0, out, stride, norms, from, metric, 1);
    else
        wide_tile(map, part, 0, out, stride, norms, from, metric, WIDE_LOCATIONS);
    for (; j + WIDE_LOCATIONS <= map->n_locations; j += WIDE_LOCATIONS)
        wide_tile(map, part, j, out, stride, norms, FROM_STRIP, metric, WIDE_LOCATIONS);
    for (; j < map->n_locations; j++)
        wide_tile(map, part, j, out, stride, norms, FROM_STRIP, metric, 1);
}

INLINE void wide_strip(const fsic_map *map, strip *part, double *out, ptrdiff_t stride,
                       double *norms, const origin from)
{
    if (map->norms)
        wide_tiles(map, part, out, stride, norms, from, FSIC_PRODUCT);
    else
        wide_tiles(map, part, out, stride, norms, from, FSIC_SQUARED);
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
    strip part;
    part.row_stride = rows->row_stride;
    part.vector_bytes = LANES * size;
    part.ahead = WIDE_ROWS * (1 + WIDE_PREFETCH_VALUES / d) * part.row_stride;

    for (ptrdiff_t top = 0; top < count; top += WIDE_ROWS) {
        /* The last tile of rows overlaps the one before it. */
        const ptrdiff_t r = smaller(top, count - WIDE_ROWS);
        const char *row = rows->data + (first + r) * part.row_stride;
        part.has_next_row = first + r + WIDE_ROWS < rows->n_rows
                            && part.row_stride >= part.vector_bytes;
        for (part.column = 0; part.column < d; part.column += WIDE_COLUMNS) {
            part.corner = row + part.column * size;
            part.n_columns = smaller(WIDE_COLUMNS, d - part.column);
            if (map->bend)
                wide_strip(map, &part, out + r, stride, norms + r, FROM_UNBENT);
            else if (rows->is_float32)
                wide_strip(map, &part, out + r, stride, norms + r, FROM_FLOAT32);
            else
                wide_strip(map, &part, out + r, stride, norms + r, FROM_FLOAT64);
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
