/* Whether the least or the greatest value of a column occurs twice, in one read of some rows. */
#ifndef FSIC_EXTREMES_H
#define FSIC_EXTREMES_H

#include "pack.h"

/* The running extremes of this many columns stay in the first-level cache. */
#define EXTREME_COLUMNS 512
/* Rows that are read together, so that the running extremes are written less often. */
#define EXTREME_ROWS 4

/* The two least values so far, and the two least of their negatives. */
typedef struct {
    vec low, next_low, high, next_high;
} extremes;

/* NaN fails every comparison, so it changes nothing. */
INLINE void keep_two_least(vec value, vec *least, vec *second)
{
    *second = smaller_of(larger_of(*least, value), *second);
    *least = smaller_of(value, *least);
}

/* Returns `count` values that lie `stride` bytes apart, and then NaN. */
INLINE vec gather_values(const char *address, ptrdiff_t stride, ptrdiff_t count)
{
    double values[LANES];
    UNROLLED for (int i = 0; i < LANES; i++)
        values[i] = i < count ? read_value(address + i * stride, 0) : NAN;
    return load(values);
}

INLINE void add_extremes(const char *corner, const fsic_rows *table, const int64_t *rows,
                         ptrdiff_t n_later, ptrdiff_t n_columns, extremes *ends, const int n_rows)
{
    const ptrdiff_t down = table->row_stride, across = table->column_stride;
    for (ptrdiff_t c = 0; c < n_columns; c += LANES, ends++) {
        const int is_whole = across == sizeof(double) && c + LANES <= n_columns;
        extremes own = *ends;
        UNROLLED for (int r = 0; r < n_rows; r++) {
            const char *address = corner + rows[r] * down + c * across;
            if (n_later >= n_rows)
                PREFETCH_FAR(corner + rows[n_rows + r] * down + c * across);
            const vec value =
                is_whole ? load(address) : gather_values(address, across, n_columns - c);
            keep_two_least(value, &own.low, &own.next_low);
            keep_two_least(-value, &own.high, &own.next_high);
        }
        *ends = own;
    }
}

static void repeated_extremes(const fsic_rows *table, const int64_t *rows, ptrdiff_t n_rows,
                              ptrdiff_t n_columns, uint8_t *out)
{
    /* Where a row's values lie apart, follow a few columns from top to bottom. */
    const ptrdiff_t most = table->column_stride == sizeof(double) ? EXTREME_COLUMNS : LANES;
    const vec none = splat(INFINITY);
    extremes ends[EXTREME_COLUMNS / LANES];
    for (ptrdiff_t first = 0; first < n_columns; first += most) {
        const char *corner = table->data + first * table->column_stride;
        const ptrdiff_t count = smaller(most, n_columns - first);
        for (ptrdiff_t c = 0; c < count; c += LANES)
            ends[c / LANES] = (extremes){none, none, none, none};

        ptrdiff_t r = 0;
        for (; r + EXTREME_ROWS <= n_rows; r += EXTREME_ROWS)
            add_extremes(corner, table, rows + r, n_rows - r - EXTREME_ROWS, count, ends,
                         EXTREME_ROWS);
        for (; r < n_rows; r++)
            add_extremes(corner, table, rows + r, 0, count, ends, 1);

        for (ptrdiff_t c = 0; c < count; c++) {
            const extremes own = ends[c / LANES];
            /* If the least value is infinite, so are all, and the greatest tells. */
            const vec_bits repeats = (MASK(own.low == own.next_low) & MASK(own.low < none))
                                     | (MASK(own.high == own.next_high) & MASK(own.high < none));
            out[first + c] = LANE(repeats, c % LANES) != 0;
        }
    }
}

#endif
