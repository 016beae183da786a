/* The start of the feature step: a window of strided input is warped into a *panel*,
 * a small float64 buffer with one line for each column. fsic_map defines the warp.
 */
#ifndef FSIC_PACK_H
#define FSIC_PACK_H

#include "vector.h"

/* A panel takes 16 KiB, so it stays in the first-level cache while all locations use it. */
#define PANEL_ROWS 32
#define PANEL_COLUMNS 64
/* Up to this many locations, reading the input costs more than reading them. */
#define FEW_LOCATIONS 20

/* Adds one column's term of the metric. */
INLINE vec add_term(vec sum, vec t, vec location, const fsic_metric metric)
{
    if (metric == FSIC_PRODUCT)
        return sum + t * location;
    vec difference = t - location;
    return metric == FSIC_SQUARED ? sum + difference * difference : sum + absolute(difference);
}

/* The part of the input that one panel holds. */
typedef struct {
    ptrdiff_t row, n_rows, column, n_columns;
} window;

/* As much as a panel holds of `n_rows` rows, and of the columns from `column` up to `stop`. */
INLINE window window_at(ptrdiff_t row, ptrdiff_t n_rows, ptrdiff_t column, ptrdiff_t stop)
{
    return (window){row, smaller(PANEL_ROWS, n_rows), column, smaller(PANEL_COLUMNS, stop - column)};
}

INLINE double read_value(const char *address, int is_float32)
{
    if (is_float32) {
        float narrow;
        memcpy(&narrow, address, sizeof narrow);
        return narrow;
    }
    double value;
    memcpy(&value, address, sizeof value);
    return value;
}

INLINE vec read_vector(const char *address, int is_float32)
{
    return is_float32 ? load_float32(address) : load(address);
}

INLINE void pack_typed(const fsic_map *map, const fsic_rows *rows, window at,
                       double *restrict panel, const int is_float32)
{
    const ptrdiff_t size = is_float32 ? 4 : 8;
    const ptrdiff_t down = rows->row_stride, across = rows->column_stride;
    const char *corner = rows->data + at.row * down + at.column * across;
    const double *centre = map->centre + at.column, *scale = map->scale + at.column;
    ptrdiff_t c = 0;

    if (at.n_rows == PANEL_ROWS && down == size) {
        /* Columns are contiguous. */
        for (; c < at.n_columns; c++)
            UNROLLED for (int r = 0; r < PANEL_ROWS; r += LANES) {
                const char *address = corner + c * across + r * size;
                store(panel + c * PANEL_ROWS + r,
                      (read_vector(address, is_float32) - centre[c]) * scale[c]);
            }
    } else if (at.n_rows == PANEL_ROWS && across == size && at.n_columns >= LANES) {
        /* Rows are contiguous, so transpose them in squares. */
        for (int r = 0; r < PANEL_ROWS; r += LANES)
            for (c = 0; c < at.n_columns; c += LANES) {
                /* The last square overlaps the one before it. */
                ptrdiff_t left = smaller(c, at.n_columns - LANES);
                vec square[LANES], shift = load(centre + left), factor = load(scale + left);
                UNROLLED for (int i = 0; i < LANES; i++) {
                    const char *address = corner + (r + i) * down + left * size;
                    square[i] = (read_vector(address, is_float32) - shift) * factor;
                }
                transpose(square);
                UNROLLED for (int i = 0; i < LANES; i++)
                    store(panel + (left + i) * PANEL_ROWS + r, square[i]);
            }
    }
    /* Any other layout, and a last short panel, is read one value at a time. */
    for (; c < at.n_columns; c++) {
        double *line = panel + c * PANEL_ROWS;
        for (ptrdiff_t r = 0; r < at.n_rows; r++)
            line[r] = (read_value(corner + r * down + c * across, is_float32) - centre[c]) * scale[c];
        for (ptrdiff_t r = at.n_rows; r < PANEL_ROWS; r++)
            line[r] = 0;
    }
}

/* t / sqrt(1 + bend t^2) is nearly t in the middle, and bounds outliers.
 * An overflow does not give a finite value.
 */
INLINE vec bent(vec t, vec bend) { return t * inverse_square_root(1 + bend * t * t); }

static void pack(const fsic_map *map, const fsic_rows *rows, window at, double *restrict panel)
{
    if (rows->is_float32)
        pack_typed(map, rows, at, panel, 1);
    else
        pack_typed(map, rows, at, panel, 0);

    if (!map->bend)
        return;
    for (ptrdiff_t c = 0; c < at.n_columns; c++) {
        double bend = map->bend[at.column + c], *line = panel + c * PANEL_ROWS;
        if (bend != 0)
            for (int r = 0; r < PANEL_ROWS; r += LANES)
                store(line + r, bent(load(line + r), splat(bend)));
    }
}

#endif
