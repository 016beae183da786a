/* Runs every micro-kernel on fixed inputs, and writes the results as raw doubles.
 * test_portability.py builds it for several targets and compares what they write.
 */
#include <stdio.h>
#include <stdlib.h>

#define FSIC_TARGET tested
#include "target.c"

enum { ROWS = 77, J = 7, MAX_COLUMNS = 801, SIZE = 1 << 16 };

static double pool[8][SIZE], out[SIZE], sums[SIZE];
static float narrow[SIZE], narrow_out[SIZE];

static void dump(const double *lines, int n_lines, int stride, int count)
{
    for (int j = 0; j < n_lines; j++)
        fwrite(lines + j * stride, sizeof(double), count, stdout);
}

static void dump_sums(int count)
{
    dump(sums, 1, 0, count);
    memset(sums, 0, sizeof sums);
}

/* Copies lines from the pool, padded with zeros as the kernels expect. */
static double *padded(int source, int n_lines, int stride, int count)
{
    double *lines = calloc(SIZE, sizeof(double));
    for (int j = 0; j < n_lines; j++)
        memcpy(lines + j * stride, pool[source] + j * count, count * sizeof(double));
    return lines;
}

static void dump_features(int d)
{
    const int line = (d + 7) / 8 * 8;
    double *locations = padded(1, J, line, d), *centre = padded(2, 1, 0, d);
    double *scale = padded(3, 1, 0, d), *bend = padded(4, 1, 0, d), rates[J], norms[J] = {0};
    int32_t indptr[ROWS + 1], indices[ROWS];
    for (int j = 0; j < J; j++) {
        rates[j] = (j + 1.0) / d;
        for (int c = 0; c < d; c++)
            norms[j] += locations[j * line + c] * locations[j * line + c];
    }
    for (int r = 0; r <= ROWS; r++) {
        indptr[r] = r;
        indices[r % ROWS] = r * 5 % d;
    }
    const fsic_rows layouts[] = {
        {(char *)pool[0], ROWS, 8 * d, 8, 0, NULL, NULL},
        {(char *)pool[0], ROWS, 8, 8 * ROWS, 0, NULL, NULL},
        {(char *)narrow, ROWS, 4 * d, 4, 1, NULL, NULL},
        {(char *)pool[0], ROWS, 0, 0, 0, indptr, indices},
    };
    const fsic_map kinds[] = {
        {.metric = FSIC_SQUARED, .profile = FSIC_EXPONENTIAL},
        {.metric = FSIC_SQUARED, .profile = FSIC_EXPONENTIAL, .norms = norms},
        {.metric = FSIC_SQUARED, .profile = FSIC_EXPONENTIAL, .norms = norms, .bend = bend},
        {.metric = FSIC_SQUARED, .profile = FSIC_MATERN52},
        {.metric = FSIC_ABSOLUTE, .profile = FSIC_EXPONENTIAL},
        {.metric = FSIC_PRODUCT, .profile = FSIC_POWER, .offset = 1, .degree = 2},
    };
    for (int layout = 0; layout < 4; layout++)
        for (int kind = 0; kind < 6; kind++) {
            fsic_map map = kinds[kind];
            map.n_columns = d, map.n_locations = J, map.padded_columns = line, map.rates = rates;
            map.locations = locations, map.centre = centre, map.scale = scale;
            map.by_column = pool[5], map.by_column_stride = FSIC_STRIP;
            fsic_tested.features(&map, layouts + layout, 0, ROWS, out, FSIC_BLOCK);
            dump(out, J, FSIC_BLOCK, ROWS);
        }
}

static void dump_block_sums(void)
{
    double *block = padded(0, 3 * J, FSIC_BLOCK, ROWS), *other = padded(1, J, FSIC_BLOCK, ROWS);
    double *weights = padded(2, 1, 0, ROWS);
    fsic_tested.centre_block(block + J * FSIC_BLOCK, block, J, ROWS, pool[3], sums, sums + 3 * J,
                             sums + 5 * J);
    dump_sums(7 * J);
    fsic_tested.gram(block, 3 * J, ROWS, out);
    for (int i = 0; i < 3 * J; i++)
        dump(out + i * (3 * J + FSIC_SPARE_LINES), 1, 0, i + 1);
    fsic_tested.cross(block, J, other, J, FSIC_BLOCK, ROWS, sums);
    dump_sums(J * (J + FSIC_SPARE_LINES));
    fsic_tested.weigh_block(block, other, pool[4], J, ROWS, out);
    dump(out, J, FSIC_BLOCK, ROWS);
    fsic_tested.weighted_squares(other, J, FSIC_BLOCK, ROWS, weights, pool[5], sums, sums + J);
    dump_sums(J + ROWS);
    const fsic_tile k = {block, pool[6], weights, sums + 8, sums + FSIC_BLOCK};
    const fsic_tile l = {other, pool[7], weights, sums + 16, sums + 2 * FSIC_BLOCK};
    fsic_tested.tile_sums(&k, &l, J, ROWS, sums);
    dump_sums(3 * FSIC_BLOCK);
}

static void dump_the_others(void)
{
    int32_t orders[FSIC_PAIRED_ORDERS * ROWS];
    double n_rows[80];
    for (int i = 0; i < 80; i++)
        n_rows[i] = 20 + i;
    for (int r = 0; r < FSIC_PAIRED_ORDERS * ROWS; r++)
        orders[r] = (r * 10 + r / ROWS) % ROWS;
    for (int count = FSIC_PAIRED_ORDERS - 1; count <= FSIC_PAIRED_ORDERS; count++) {
        fsic_tested.paired_sums(pool[0], pool[1], orders, count, ROWS, 29, 32, sums);
        dump(sums, count, 32, 29);
    }
    memset(sums, 0, sizeof sums);
    fsic_tested.single_tails(pool[0], pool[1], 1, pool[2], 96, n_rows, 80, sums);
    dump_sums(80);
    fsic_tested.group_tails(pool[0], pool[1], 1, pool[2], 96, n_rows, 80, sums);
    dump_sums(80);
    sums[0] = fsic_tested.weighted_inverses(pool[0], pool[1], 0.1, 96);
    dump_sums(1);
    fsic_tested.harmonic_sums(pool[0], pool[1], 9, 96, 96, sums);
    fsic_tested.harmonic_tails(sums, pool[2], 96);
    dump_sums(96);
    double edges[256];
    uint8_t bins[ROWS];
    for (int width = 2; width <= 256; width *= 2) {
        for (int i = 0; i < width; i++)
            edges[i] = 0.25 + (i + 1.0) / width;
        sums[ROWS] = fsic_tested.find_bins((char *)pool[0], 24, ROWS, edges, width, bins);
        for (int r = 0; r < ROWS; r++)
            sums[r] = bins[r];
        dump_sums(ROWS + 1);
    }
    sums[0] = fsic_tested.order_deviance((char *)pool[0], 24, ROWS);
    sums[1] = fsic_tested.order_deviance((char *)pool[1], 8, ROWS);
    dump_sums(2);
    memcpy(narrow_out, narrow, sizeof narrow);
    fsic_tested.centre_line(narrow_out, ROWS, sums);
    dump_sums(4);
}

static void dump_extremes(void)
{
    enum { COLUMNS = 21, LISTED = 11 };
    int64_t rows[LISTED];
    uint8_t flags[COLUMNS];
    /* Some rows come twice, and so do the extremes that they hold. */
    for (int r = 0; r < LISTED; r++)
        rows[r] = r % 8 * 3;
    const fsic_rows layouts[] = {
        {(char *)pool[0], ROWS, 8 * COLUMNS, 8, 0, NULL, NULL},
        {(char *)pool[0], ROWS, 8, 8 * ROWS, 0, NULL, NULL},
    };
    for (int layout = 0; layout < 2; layout++) {
        fsic_tested.repeated_extremes(layouts + layout, rows, LISTED, COLUMNS, flags);
        for (int c = 0; c < COLUMNS; c++)
            sums[c] = flags[c];
        dump_sums(COLUMNS);
    }
}

static void dump_by_bin(void)
{
    enum { BINS = 24, LABELS = 5 };
    uint8_t bins[ROWS];
    uint16_t rows[ROWS], ends[BINS];
    uint32_t labels[ROWS];
    for (int b = 0; b < BINS; b++)
        ends[b] = b * b / 8;
    for (int r = 0; r < ROWS; r++) {
        bins[r] = r % 9 ? r * 5 % BINS : FSIC_CODES - 1;
        rows[r] = r * 10 % ROWS;
        labels[r] = r % (LABELS + 1);
    }
    fsic_tested.sums_by_bin[0](rows, ends, pool[0], narrow, J, BINS, 11, sums);
    dump_sums(11 * J);
    /* Small whole numbers are summed exactly in single precision. */
    for (int i = 0; i < SIZE; i++)
        narrow_out[i] = (float)(i % 101 % 11);
    fsic_tested.sums_by_bin[1](rows, ends, narrow_out, narrow_out + 1, J, BINS, 27, sums);
    dump_sums(27 * J);
    sums[FSIC_COARSE] = fsic_tested.bin_means(narrow, J, pool[1], BINS, sums);
    dump_sums(FSIC_COARSE + 1);
    fsic_tested.transpose_rows((char *)pool[0], 8 * 19, ROWS, 11, sums);
    dump_sums(11 * ROWS);
    sums[0] = 9;
    fsic_tested.widen_range(pool[0], ROWS, sums);
    dump_sums(3);
    /* Few rows are added up one by one, and many are first counted. */
    uint8_t x_bins[ROWS], y_bins[ROWS];
    for (int r = 0; r < ROWS; r++)
        x_bins[r] = r * r % 13, y_bins[r] = r % 10;
    const fsic_binned x = {x_bins, pool[0], 13, 16}, y = {y_bins, pool[1], 10, 24};
    for (int n = 20; n <= ROWS; n += ROWS - 20) {
        fsic_tested.binned_products(&x, &y, n, 0.5, out, sums);
        dump_sums(16 * 24);
    }
    memset(out, 0, sizeof out);
    fsic_tested.sums_by_label(labels, LABELS, bins, ROWS, narrow, J, BINS, sums);
    dump_sums(LABELS * FSIC_COARSE);
    fsic_tested.centre_bins(narrow, J, pool[1], BINS, out, sums);
    dump_sums(J);
    fsic_tested.bin_covariances(out, out, J, pool[1], BINS, sums);
    dump_sums(J);
    fsic_norms norms;
    fsic_tested.norm_moments(out, J, pool[1], BINS, &norms);
    memcpy(sums, &norms, sizeof norms);
    dump_sums(4);
}

int main(void)
{
    uint32_t state = 1;
    for (int source = 0; source < 8; source++)
        for (int i = 0; i < SIZE; i++) {
            state = state * 1664525 + 1013904223;
            narrow[i] = (float)(pool[source][i] = 0.25 + (state >> 12) / 1048576.0);
        }
    const int widths[] = {1, 3, 41, 301, MAX_COLUMNS};
    for (int i = 0; i < 5; i++)
        dump_features(widths[i]);
    memset(out, 0, sizeof out);
    dump_block_sums();
    dump_extremes();
    dump_the_others();
    dump_by_bin();
    return 0;
}
