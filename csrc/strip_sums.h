/* The sums by bin of `pairwise`. by_bin.h includes this once for each precision, with REAL and
 * SUMS_BY_BIN defined.
 *
 * A row costs one addition for each pair, however many features the bins have. Listing the rows
 * by bin keeps the sums in registers, which is twice as fast.
 */
static void SUMS_BY_BIN(const uint16_t *rows, const uint16_t *ends, const void *strip,
                        const float *values, ptrdiff_t n_features, ptrdiff_t n_bins,
                        ptrdiff_t width, double *out)
{
#if LANES > 1
    typedef REAL reals __attribute__((vector_size(sizeof(vec)), aligned(1), may_alias));
#else
    typedef REAL reals;
#endif
    enum {
        VECTORS = FSIC_STRIP * sizeof(double) / sizeof(reals),
        REALS = sizeof(reals) / sizeof(REAL),
        MOST = FSIC_COARSE - FSIC_DEPTH
    };
    reals sums[FSIC_CODES][VECTORS];
    /* With a power of two, all features would share a few sets of the cache. */
    REAL factors[MOST][FSIC_CODES + 2 * FSIC_MAX_LANES];
    for (ptrdiff_t b = 0, i = 0; b < n_bins; b++) {
        reals own[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) own[v] = (reals){0};
        for (const ptrdiff_t end = ends[b]; i < end; i++)
            UNROLLED for (int v = 0; v < VECTORS; v++)
                own[v] += ((const reals *)strip)[rows[i] * VECTORS + v];
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[b][v] = own[v];
    }
    for (ptrdiff_t f = 0; f < MOST; f++)
        for (ptrdiff_t b = 0; b < n_bins; b++)
            factors[f][b] = values[smaller(f, n_features - 1) * n_bins + b];
    for (ptrdiff_t v = 0; v * REALS < width; v++) {
        reals products[MOST];
        REAL lanes[MOST][REALS];
        UNROLLED for (int f = 0; f < MOST; f++) products[f] = (reals){0};
        for (ptrdiff_t b = 0; b < n_bins; b++)
            UNROLLED for (int f = 0; f < MOST; f++) products[f] += factors[f][b] * sums[b][v];
        UNROLLED for (int f = 0; f < MOST; f++) memcpy(lanes[f], products + f, sizeof(reals));
        for (ptrdiff_t i = 0; i < smaller(REALS, width - v * REALS); i++)
            UNROLLED for (int f = 0; f < MOST; f++)
                if (f < n_features)
                    out[(v * REALS + i) * n_features + f] += lanes[f][i];
    }
}

#undef REAL
#undef SUMS_BY_BIN
