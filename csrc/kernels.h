/* The interface between the Cython loops and the vector micro-kernels.
 *
 * A block holds FSIC_BLOCK rows, one feature to a buffer line, so every
 * vector runs across rows and no shape (J or d) wastes lanes.
 */
#ifndef FSIC_KERNELS_H
#define FSIC_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum {
    /* Not a power of two, or all lines of a block would share a few sets of the cache. */
    FSIC_BLOCK = 288,
    /* Register tiles may read this many zeroed lines past a block's last. */
    FSIC_SPARE_LINES = 4,
    /* Row-major feature matrices are padded to a multiple of this. */
    FSIC_MAX_LANES = 8,
    /* See weigh_block. */
    FSIC_TERMS = 4,
    /* See tile_sums. */
    FSIC_TILE_TOTALS = 5,
    /* The features of one column in `pairwise`. */
    FSIC_DEPTH = 4
};

/* How a row is compared with a location, summed over columns. */
typedef enum { FSIC_SQUARED, FSIC_ABSOLUTE, FSIC_PRODUCT } fsic_metric;

/* How that sum becomes a kernel value. */
typedef enum { FSIC_EXPONENTIAL, FSIC_MATERN52, FSIC_POWER, FSIC_GIVEN } fsic_profile;

/* A strided matrix, or float64 CSR with sorted indices when `indptr` is set.
 * Strides are in bytes.
 */
typedef struct {
    const char *data;
    ptrdiff_t n_rows, row_stride, column_stride;
    int is_float32;
    const int32_t *indptr, *indices;
} fsic_rows;

/* One side's kernel and locations. A value x of column c is first moved to
 * t = (x - centre[c]) * scale[c], then to t / sqrt(1 + bend[c] t^2).
 * With FSIC_GIVEN the rows are the features already.
 */
typedef struct {
    fsic_metric metric;
    fsic_profile profile;
    ptrdiff_t n_columns, n_locations;
    const double *centre, *scale;
    const double *bend;      /* NULL for none */
    const double *locations; /* moved as above, one to a line */
    ptrdiff_t line;          /* n_columns, padded to whole cache lines */
    const double *rates;     /* multiplies each location's sum */
    double offset;           /* FSIC_POWER: (sum + offset)^degree */
    int degree;
    /* Each location's squared norm, or NULL. If set, distances are expanded; see distances.h. */
    const double *norms;
    /* For sparse rows only. Lines are padded to 2 * FSIC_MAX_LANES locations. */
    const double *by_column; /* the locations, transposed */
    ptrdiff_t by_column_line;
    const double *at_zero; /* each location's sum for a row of zeros, or NULL */
} fsic_map;

/* A block of kernel values, what to subtract from them, and where their sums go.
 * The arrays for rows hold FSIC_BLOCK entries, and `row_centres` is zero-padded.
 */
typedef struct {
    double *values;
    const double *line_centres, *row_centres;
    double *line_sums, *row_sums;
} fsic_tile;

/* A column's orthonormal features. With h a row's squared norm over the first
 * i + 1 of them, entry i holds the sum of h^2, and the largest h.
 */
typedef struct {
    int rank;
    double n_rows, squares[FSIC_DEPTH], largest[FSIC_DEPTH];
} fsic_fit;

typedef struct {
    const char *name;

    /* Kernel values of `count` <= FSIC_BLOCK rows, in lines `stride` apart.
     * Lines are overwritten up to FSIC_BLOCK. A row that holds NaN or
     * infinity gets NaN.
     */
    void (*features)(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                     ptrdiff_t count, double *out, ptrdiff_t stride);

    /* Turns the lines (unused, k, l) into (a*b, a, b), with a and b taken
     * from `shift`. Adds the sums of all 3J lines, and of the third and
     * fourth powers of the last 2J.
     */
    void (*centre_block)(double *block, ptrdiff_t n_locations, ptrdiff_t count,
                         const double *shift, double *sums, double *cubes, double *fourths);

    /* Adds the lower triangle of block * block' to `out`, whose side is
     * n_lines + FSIC_SPARE_LINES. Lines must be zero from `count` on.
     */
    void (*gram)(const double *block, ptrdiff_t n_lines, ptrdiff_t count, double *out);

    /* Adds left * right' to `out`, whose rows are n_right + FSIC_SPARE_LINES
     * long. `left` is a block, zero from `count` on; `right` has its own stride.
     */
    void (*cross)(const double *left, ptrdiff_t n_left, const double *right, ptrdiff_t n_right,
                  ptrdiff_t right_stride, ptrdiff_t count, double *out);

    /* Row j of `terms` is (constant, partner, cubic, mean, mix[J]). Line j of
     * `out` becomes own_j times
     *     constant + partner other_j + cubic (own_j - mean)^3 + sum_m mix_m own_m.
     */
    void (*weigh_block)(const double *own, const double *other, const double *terms,
                        ptrdiff_t n_locations, ptrdiff_t count, double *out);

    /* Adds sum_r row_weights[r] t^2 to `by_line`, and sets `by_row` to
     * sum_c (scale[c] t)^2, over the values t of the lines.
     */
    void (*weighted_squares)(const double *lines, ptrdiff_t n_lines, ptrdiff_t stride,
                             ptrdiff_t count, const double *row_weights, const double *scale,
                             double *by_line, double *by_row);

    /* With a and b the centred values, sets the line sums, adds to the row sums,
     * and adds the sums of (ab, a^2, b^2, a^4, b^4) to `totals`.
     */
    void (*tile_sums)(const fsic_tile *k, const fsic_tile *l, ptrdiff_t n_lines, ptrdiff_t count,
                      double *totals);

    /* Normal scores of grid statistics. The arrays are padded to whole vectors. */
    void (*cell_scores)(const double *statistics, const double *means, const double *variances,
                        const double *row_jumps, const double *pair_jumps, ptrdiff_t count,
                        double *out);

    /* Centres and orthonormalises FSIC_DEPTH lines on the rows where both masks
     * are 1, and zeroes the others. `length` is whole vectors; `out` may be `raw`.
     */
    void (*fit_column)(const float *raw, const float *present, const float *also_present,
                       ptrdiff_t length, float *out, fsic_fit *fit);

    /* The FSIC_DEPTH x FSIC_DEPTH inner products of two such sets of lines. */
    void (*cross_columns)(const float *a, const float *b, ptrdiff_t length, float *out);

    /* out[j] = sum_i a[i, j] * b[order[i], j] for row-major a and b. */
    void (*paired_sums)(const double *a, const double *b, const int32_t *order,
                        ptrdiff_t n_rows, ptrdiff_t width, double *out);
} fsic_kernels;

/* The targets that this CPU runs, slowest first; NULL past the last. */
const fsic_kernels *fsic_supported_target(int index);

#endif
