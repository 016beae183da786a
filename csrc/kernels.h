/* The interface between the Cython loops and the vector micro-kernels.
 *
 * The micro-kernels serve three steps of a test: rows become features, features
 * become sums, and a statistic gets its null distribution. k and l are the
 * features of x and y, J counts the locations, and d the columns.
 *
 * A *line* is a contiguous array of one variable's values, one for each row of
 * the data. A *block* is a stack of lines of FSIC_BLOCK rows, of which `count`
 * are in use. Vectors run along lines, so no J or d wastes lanes.
 */
#ifndef FSIC_KERNELS_H
#define FSIC_KERNELS_H

#include <stddef.h>
#include <stdint.h>

enum {
    /* The rows of a block: a multiple of 32, which the unrolled loops take at a time.
     * With a power of two, all lines would share a few sets of the cache.
     */
    FSIC_BLOCK = 288,
    /* Register tiles span up to five lines, so they may read this many past a block's last. */
    FSIC_SPARE_LINES = 4,
    /* The doubles in the widest vector, and in a cache line. Arrays are padded to a multiple. */
    FSIC_MAX_LANES = 8,
    /* Where vectors run across locations, this many are summed at once in registers. */
    FSIC_STRIP = 2 * FSIC_MAX_LANES,
    /* paired_sums is fastest with this many orders, which share one read of the other side. */
    FSIC_PAIRED_ORDERS = 4,
    /* The coefficients that come before `mix` in weigh_block. */
    FSIC_WEIGHT_TERMS = 4,
    /* The totals of tile_sums. */
    FSIC_TILE_TOTALS = 5,
    /* The smooth features of one numeric column in `pairwise`, and the most with its detail. */
    FSIC_DEPTH = 3,
    FSIC_COARSE = 2 * FSIC_MAX_LANES,
    /* The codes of a byte: a column's bins, and last that of a missing value. */
    FSIC_CODES = 256,
    /* The tails of cells read and write this far past the last one. */
    FSIC_CELL_PADDING = 4 * FSIC_MAX_LANES,
    /* A glance at the order of a column takes at most this many rows, on the stack. */
    FSIC_GLANCE_ROWS = 32768
};

/* What the tails need of one group of a side's features: a line for each trait. The features are
 * scaled to act like `rank` orthonormal ones, and h is a row's squared norm in them.
 */
enum {
    FSIC_RANK,       /* (tr G)^2 / tr G^2 for their covariance G */
    FSIC_SHAPE,      /* (tr G^2)^2 / tr G^4: the degrees of freedom that match the far tail */
    FSIC_ROOM,       /* rank (n - 1 - rank) */
    FSIC_UNEVENNESS, /* (n + 1) mean(h^2) - (n - 1) rank (rank + 2) */
    FSIC_KERNEL_SKEWNESS,   /* the skewness of the inner product of two rows */
    FSIC_RARITY,     /* the squared skewness of the rarest direction */
    FSIC_DIRECTIONS, /* how many directions can be that rare */
    FSIC_SKEWNESS,   /* of a single feature, like the next three */
    FSIC_KURTOSIS,   /* in excess of the normal's */
    FSIC_JUMP,       /* the fourth root of that: what one row could hold, over n^(1/4) */
    FSIC_GAP,        /* the step between its values, in standard deviations */
    FSIC_TRAITS
};

/* How a row t is compared with a location v: the sum over columns of (t - v)^2, |t - v| or t v. */
typedef enum { FSIC_SQUARED, FSIC_ABSOLUTE, FSIC_PRODUCT } fsic_metric;

/* How that sum becomes a kernel value; profiles.h has the formulas. */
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

/* One side's kernel and locations. A value x of column c is first warped to
 * t = (x - centre[c]) * scale[c], then to t / sqrt(1 + bend[c] t^2).
 * With FSIC_GIVEN the rows are the features already.
 */
typedef struct {
    fsic_metric metric;
    fsic_profile profile;
    ptrdiff_t n_columns, n_locations;
    const double *centre, *scale;
    const double *bend;       /* NULL for none */
    const double *locations;  /* warped as above, one after another */
    ptrdiff_t padded_columns; /* the stride of `locations`: whole cache lines */
    const double *rates;      /* multiplies each location's sum */
    double offset;            /* FSIC_POWER: (sum + offset)^degree */
    int degree;
    /* Each location's squared norm, or NULL. If set, distances are expanded; see distances.h. */
    const double *norms;
    /* For sparse rows only. The locations are padded to a multiple of FSIC_STRIP. */
    const double *by_column; /* the locations, transposed */
    ptrdiff_t by_column_stride;
    const double *at_zero; /* each location's sum for a row of zeros, or NULL */
} fsic_map;

/* A block of kernel values, what to subtract from them, and where their sums go.
 * The arrays for rows hold FSIC_BLOCK entries, and `row_centres` is zero-padded.
 */
typedef struct {
    double *values;
    const double *location_centres, *row_centres;
    double *location_sums, *row_sums;
} fsic_tile;

/* For a row's squared norm h in some features, the first of which is a: the means of h, ah and
 * h^2, and the largest h.
 */
typedef struct {
    double second, third, fourth, largest;
} fsic_norms;

/* Each row's bin, and a line of features for each bin. They are a multiple of FSIC_MAX_LANES. */
typedef struct {
    const uint8_t *bins;
    const double *features;
    ptrdiff_t n_bins, n_features;
} fsic_binned;

typedef struct {
    const char *name;

    /* Kernel values of `count` <= FSIC_BLOCK rows, in lines `stride` apart.
     * Lines are overwritten up to FSIC_BLOCK. A row that holds NaN or
     * infinity gets NaN.
     */
    void (*features)(const fsic_map *map, const fsic_rows *rows, ptrdiff_t first,
                     ptrdiff_t count, double *out, ptrdiff_t stride);

    /* Fills a block with three groups of J lines, (a*b, a, b), where (a, b) = (k, l) - shift.
     * Adds the sums of all 3J lines, and of the third and fourth powers of the last 2J.
     * `features` has the lines of k and l, which get padded. They may be the block's last 2J.
     */
    void (*centre_block)(double *features, double *block, ptrdiff_t n_locations, ptrdiff_t count,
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

    /* Adds sum_r row_weights[r] t^2 to `by_column`, and sets `by_row` to
     * sum_c (scale[c] t)^2, over the values t of the columns, each a line.
     */
    void (*weighted_squares)(const double *columns, ptrdiff_t n_columns, ptrdiff_t stride,
                             ptrdiff_t count, const double *row_weights, const double *scale,
                             double *by_column, double *by_row);

    /* With a and b the centred values, sets the location sums, adds to the row sums,
     * and adds the sums of (ab, a^2, b^2, a^4, b^4) to `totals`.
     */
    void (*tile_sums)(const fsic_tile *k, const fsic_tile *l, ptrdiff_t n_locations,
                      ptrdiff_t count, double *totals);

    /* Log p-values of one group of x against `count` groups of y; see tails.h. */
    void (*single_tails)(const double *zscores, const double *x, ptrdiff_t x_stride,
                         const double *y, ptrdiff_t y_stride, const double *n_rows,
                         ptrdiff_t count, double *out);
    void (*group_tails)(const double *statistics, const double *x, ptrdiff_t x_stride,
                        const double *y, ptrdiff_t y_stride, const double *n_rows,
                        ptrdiff_t count, double *out);

    /* The sum of weight exp(lowest - log p). The weights are padded with zeros. */
    double (*weighted_inverses)(const double *log_pvalues, const double *weights, double lowest,
                                ptrdiff_t count);

    /* ln of the sum of weight / p over cells, each a line with an entry for each of many tests. */
    void (*harmonic_sums)(const double *log_pvalues, const double *weights, ptrdiff_t n_cells,
                          ptrdiff_t stride, ptrdiff_t count, double *out);

    /* Replaces those logarithms by the tests' log p-values. */
    void (*harmonic_tails)(double *values, const double *entropies, ptrdiff_t count);

    /* Counts the edges that each value reaches, and tells whether no value is NaN.
     * `n_edges` is a power of two, the last edge is not read, and `stride` is in bytes.
     */
    int (*find_bins)(const char *values, ptrdiff_t stride, ptrdiff_t count, const double *edges,
                     ptrdiff_t n_edges, uint8_t *bins);

    /* The sums of the products of x's features with y's, times `scale`. For each of x's
     * bins, padded to a multiple of FSIC_MAX_LANES, the `room` holds y's features and y's bins.
     */
    void (*binned_products)(const fsic_binned *x, const fsic_binned *y, ptrdiff_t n_rows,
                            double scale, double *room, double *out);

    /* How far a column of 4 to FSIC_GLANCE_ROWS rows is from white noise, as a squared z-score. */
    double (*order_deviance)(const char *values, ptrdiff_t stride, ptrdiff_t count);

    /* Subtracts the mean, and writes it and the sums of the powers 2, 3 and 4 of what is left. */
    void (*centre_line)(float *line, ptrdiff_t count, double *moments);

    /* out[k, j] = sum_i a[i, j] * b[orders[k, i], j]. The rows of a, b and `out` are padded
     * to `width`, a multiple of FSIC_MAX_LANES.
     */
    void (*paired_sums)(const double *a, const double *b, const int32_t *orders,
                        ptrdiff_t n_orders, ptrdiff_t n_rows, ptrdiff_t n_locations,
                        ptrdiff_t width, double *out);

    /* Flags each column of a dense float64 table whose least or greatest value in the listed
     * `rows` occurs there twice. NaN is left out.
     */
    void (*repeated_extremes)(const fsic_rows *table, const int64_t *rows, ptrdiff_t n_rows,
                              ptrdiff_t n_columns, uint8_t *out);

    /* Adds the products of a column's features with the first `width` columns of a row-major
     * `strip` to `out`, of shape (width, n_features). `rows` lists one bin's rows after another's,
     * up to their `ends`. A row of the strip has FSIC_STRIP doubles, or for the second kernel twice
     * as many floats.
     */
    void (*sums_by_bin[2])(const uint16_t *rows, const uint16_t *ends, const void *strip,
                           const float *values, ptrdiff_t n_features, ptrdiff_t n_bins,
                           ptrdiff_t width, double *out);

    /* Copies `width` neighbouring columns, whose rows lie `stride` bytes apart, into lines. */
    void (*transpose_rows)(const char *values, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t width,
                           double *lines);

    /* Adds a line to a `range`: the least value, the greatest, and the count of those not NaN. */
    void (*widen_range)(const double *values, ptrdiff_t count, double *range);

    /* Sums a column's features within each label. `out` has the shape (n_labels, FSIC_COARSE). */
    void (*sums_by_label)(const uint32_t *labels, ptrdiff_t n_labels, const uint8_t *bins,
                          ptrdiff_t n_rows, const float *values, ptrdiff_t n_features,
                          ptrdiff_t n_bins, double *out);

    /* The moments of features of bins that hold these `shares` of the rows. The covariances
     * read and write up to a multiple of FSIC_MAX_LANES others.
     */
    void (*centre_bins)(const float *values, ptrdiff_t n_features, const double *shares,
                        ptrdiff_t n_bins, double *centred, double *means);
    /* Writes the means of FSIC_COARSE - FSIC_DEPTH features, and returns their mean squared norm. */
    double (*bin_means)(const float *values, ptrdiff_t n_features, const double *shares,
                        ptrdiff_t n_bins, double *means);
    void (*bin_covariances)(const double *own, const double *others, ptrdiff_t n_others,
                            const double *shares, ptrdiff_t n_bins, double *out);
    void (*norm_moments)(const double *centred, ptrdiff_t n_features, const double *shares,
                         ptrdiff_t n_bins, fsic_norms *out);
} fsic_kernels;

/* The targets that this CPU runs, slowest first; NULL past the last. */
const fsic_kernels *fsic_supported_target(int index);

#endif
