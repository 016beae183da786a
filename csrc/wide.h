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
/* A tile of sums, rows by locations, stays in the registers. With fewer rows, the locations
 * would be read faster than the second-level cache delivers them.
 */
#define WIDE_ROWS 4
#define WIDE_LOCATIONS (MANY_REGISTERS ? 5 : 3)
/* The first tile also holds the warp, and the sums for the rows' squared norms. */
#define WIDE_FIRST_LOCATIONS (MANY_REGISTERS ? 5 : 1)
#define WIDE_TILE (WIDE_ROWS * (WIDE_LOCATIONS + 1))
/* Prefetching runs more than this many values ahead for each row of a tile. */
#define WIDE_PREFETCH_VALUES 800
/* The tiles take turns to fetch this many of the later rows, so that memory is never idle. */
#define WIDE_FETCHED_ROWS (MANY_REGISTERS ? 2 : 1)

/* WIDE_ROWS rows of some columns. The first tile of locations reads them where they lie, and
 * leaves them warped in `values`, interleaved by vectors and padded with zeros, for the others.
 */
typedef struct {
    vec values[WIDE_COLUMNS / LANES][WIDE_ROWS];
    const char *corner;
    ptrdiff_t column, n_columns, row_stride, vector_bytes;
    /* The distance in bytes to the rows that are fetched while these are multiplied. */
    ptrdiff_t ahead;
    /* If set, the tiles are too few to take turns, and the first fetches all those rows. */
    int fetches_at_once;
    /* If set, a whole vector may be read at the end of a row. */
    int has_next_row;
} strip;

/* Where the sums of a strip's rows go: a line for each location, and one for the squared norms. */
typedef struct {
    double *lines, *norms;
    ptrdiff_t stride;
} wide_output;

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

/* Reads and warps vector i of row r, of which `count` columns exist, and keeps it in the strip. */
INLINE vec warp_vector(const fsic_map *restrict map, strip *restrict part, ptrdiff_t i, int r,
                       ptrdiff_t count, const origin from)
{
    const int is_float32 = from == FROM_FLOAT32
                           || (from == FROM_UNBENT && part->vector_bytes == 4 * LANES);
    const ptrdiff_t c = part->column + i * LANES;
    const char *address = part->corner + r * part->row_stride + i * LANES * (is_float32 ? 4 : 8);
    if (r < WIDE_FETCHED_ROWS || part->fetches_at_once)
        PREFETCH_FAR((uintptr_t)address + part->ahead);
    vec t = count == LANES ? read_vector(address, is_float32)
                           : read_few(address, count, part->has_next_row, is_float32);
    t = (t - load_once(map->centre + c)) * load_once(map->scale + c);
    return part->values[i][r] = from == FROM_UNBENT ? bent(t, load(map->bend + c)) : t;
}

/* Adds vector i of the strip to a tile's sums.
 * After those of the locations come the sums for the rows' squared norms.
 */
INLINE void wide_step(const fsic_map *restrict map, strip *restrict part, const double *locations,
                      ptrdiff_t i, ptrdiff_t count, vec *sums, const origin from,
                      const fsic_metric metric, const int n_locations)
{
    vec v[WIDE_LOCATIONS];
    UNROLLED for (int j = 0; j < n_locations; j++)
        v[j] = load_once(locations + j * map->padded_columns + i * LANES);
    UNROLLED for (int r = 0; r < WIDE_ROWS; r++) {
        const vec t = from == FROM_STRIP ? load_once(&part->values[i][r])
                                         : warp_vector(map, part, i, r, count, from);
        if (from != FROM_STRIP)
            sums[n_locations * WIDE_ROWS + r] += t * t;
        UNROLLED for (int j = 0; j < n_locations; j++)
            sums[j * WIDE_ROWS + r] = add_term(sums[j * WIDE_ROWS + r], t, v[j], metric);
    }
}

/* Adds a tile's totals for one line to those of the earlier strips, if there were any. */
INLINE void add_totals(double *line, const double *totals, int is_first)
{
#if LANES <= WIDE_ROWS
    UNROLLED for (int r = 0; r < WIDE_ROWS; r += LANES)
        store(line + r, is_first ? load(totals + r) : load(totals + r) + load(line + r));
#else
    double sums[WIDE_ROWS];
    memcpy(sums, totals, sizeof sums);
    if (!is_first)
        UNROLLED for (int r = 0; r < WIDE_ROWS; r++) sums[r] += line[r];
    memcpy(line, sums, sizeof sums);
#endif
}

/* `turn` counts the tiles of this strip before this one. */
INLINE void wide_tile(const fsic_map *restrict map, strip *restrict part, ptrdiff_t first_location,
                      size_t turn, wide_output out, const origin from, const fsic_metric metric,
                      const int n_locations)
{
    const double *locations = map->locations + first_location * map->padded_columns + part->column;
    const int n_lines = n_locations + (from != FROM_STRIP);
    /* The strip is padded to whole vectors, and the input is not. */
    const size_t n_whole = (size_t)(part->n_columns + (from == FROM_STRIP ? LANES - 1 : 0)) / LANES;
    uintptr_t later = (uintptr_t)part->corner + part->ahead
                      + turn * WIDE_FETCHED_ROWS % WIDE_ROWS * part->row_stride;
    vec sums[WHOLE_VECTORS(WIDE_TILE)];
    double totals[WHOLE_VECTORS(WIDE_TILE)];
    UNROLLED for (int i = 0; i < WIDE_TILE; i++) sums[i] = splat(0);

    for (size_t i = 0; i < n_whole; i++, later += part->vector_bytes) {
        if (from == FROM_STRIP)
            UNROLLED for (int r = 0; r < WIDE_FETCHED_ROWS; r++)
                PREFETCH_FAR(later + r * part->row_stride);
        wide_step(map, part, locations, i, LANES, sums, from, metric, n_locations);
    }
    if (from != FROM_STRIP && part->n_columns % LANES)
        wide_step(map, part, locations, n_whole, part->n_columns % LANES, sums, from, metric,
                  n_locations);

    reduce_lanes(sums, totals, n_lines * WIDE_ROWS);
    UNROLLED for (int j = 0; j < n_lines; j++)
        add_totals(j < n_locations ? out.lines + (first_location + j) * out.stride : out.norms,
                   totals + j * WIDE_ROWS, !part->column);
}

INLINE void wide_tiles(const fsic_map *map, strip *part, wide_output out, const origin from,
                       const fsic_metric metric)
{
    ptrdiff_t j = map->n_locations < WIDE_FIRST_LOCATIONS ? 1 : WIDE_FIRST_LOCATIONS;
    size_t turn = 1;
    if (metric == FSIC_PRODUCT && WIDE_FIRST_LOCATIONS == 1 && map->norms[0] == 0) {
        /* The first location is usually the centre itself, and its products are zero. */
        wide_tile(map, part, 0, 0, out, from, metric, 0);
        memset(out.lines, 0, WIDE_ROWS * sizeof(double));
    } else if (j == 1) {
        wide_tile(map, part, 0, 0, out, from, metric, 1);
    } else {
        wide_tile(map, part, 0, 0, out, from, metric, WIDE_FIRST_LOCATIONS);
    }
    for (; j + WIDE_LOCATIONS <= map->n_locations; j += WIDE_LOCATIONS)
        wide_tile(map, part, j, turn++, out, FROM_STRIP, metric, WIDE_LOCATIONS);
    for (; j < map->n_locations; j++)
        wide_tile(map, part, j, turn++, out, FROM_STRIP, metric, 1);
}

INLINE void wide_strip(const fsic_map *map, strip *part, wide_output out, const origin from)
{
    if (map->norms)
        wide_tiles(map, part, out, from, FSIC_PRODUCT);
    else
        wide_tiles(map, part, out, from, FSIC_SQUARED);
}

/* As many as wide_tiles makes. */
static ptrdiff_t count_wide_tiles(ptrdiff_t n_locations)
{
    const ptrdiff_t left =
        n_locations - (n_locations < WIDE_FIRST_LOCATIONS ? 1 : WIDE_FIRST_LOCATIONS);
    return 1 + left / WIDE_LOCATIONS + left % WIDE_LOCATIONS;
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
    part.fetches_at_once = count_wide_tiles(map->n_locations) * WIDE_FETCHED_ROWS < WIDE_ROWS;

    for (ptrdiff_t top = 0; top < count; top += WIDE_ROWS) {
        /* The last tile of rows overlaps the one before it. */
        const ptrdiff_t r = smaller(top, count - WIDE_ROWS);
        const char *row = rows->data + (first + r) * part.row_stride;
        const wide_output sums = {out + r, norms + r, stride};
        part.has_next_row = first + r + WIDE_ROWS < rows->n_rows
                            && part.row_stride >= part.vector_bytes;
        for (part.column = 0; part.column < d; part.column += WIDE_COLUMNS) {
            part.corner = row + part.column * size;
            part.n_columns = smaller(WIDE_COLUMNS, d - part.column);
            if (map->bend)
                wide_strip(map, &part, sums, FROM_UNBENT);
            else if (rows->is_float32)
                wide_strip(map, &part, sums, FROM_FLOAT32);
            else
                wide_strip(map, &part, sums, FROM_FLOAT64);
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
