# The declarations of csrc/kernels.h, which documents them, and what _runtime.pyx shares.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t


cdef extern from "csrc/kernels.h" nogil:
    enum:
        FSIC_BLOCK
        FSIC_SPARE_LINES
        FSIC_MAX_LANES
        FSIC_STRIP
        FSIC_PAIRED_ORDERS
        FSIC_WEIGHT_TERMS
        FSIC_DEPTH
        FSIC_COARSE
        FSIC_CODES
        FSIC_TILE_TOTALS
        FSIC_CELL_PADDING
        FSIC_GLANCE_ROWS

    enum:
        FSIC_RANK
        FSIC_SHAPE
        FSIC_ROOM
        FSIC_UNEVENNESS
        FSIC_KERNEL_SKEWNESS
        FSIC_RARITY
        FSIC_DIRECTIONS
        FSIC_SKEWNESS
        FSIC_KURTOSIS
        FSIC_JUMP
        FSIC_GAP
        FSIC_TRAITS

    ctypedef enum fsic_metric:
        FSIC_SQUARED
        FSIC_ABSOLUTE
        FSIC_PRODUCT

    ctypedef enum fsic_profile:
        FSIC_EXPONENTIAL
        FSIC_MATERN52
        FSIC_POWER
        FSIC_GIVEN

    ctypedef struct fsic_rows:
        const char *data
        ptrdiff_t n_rows, row_stride, column_stride
        int is_float32
        const int32_t *indptr
        const int32_t *indices

    ctypedef struct fsic_map:
        fsic_metric metric
        fsic_profile profile
        ptrdiff_t n_columns, n_locations
        const double *centre
        const double *scale
        const double *bend
        const double *locations
        ptrdiff_t padded_columns
        const double *rates
        double offset
        int degree
        const double *norms
        const double *by_column
        ptrdiff_t by_column_stride
        const double *at_zero

    ctypedef struct fsic_tile:
        double *values
        const double *location_centres
        const double *row_centres
        double *location_sums
        double *row_sums

    ctypedef struct fsic_norms:
        double second, third, fourth, largest

    ctypedef struct fsic_binned:
        const uint8_t *bins
        const double *features
        ptrdiff_t n_bins, n_features

    ctypedef struct fsic_kernels:
        const char *name
        void (*features)(
            const fsic_map *, const fsic_rows *, ptrdiff_t, ptrdiff_t, double *, ptrdiff_t
        ) noexcept nogil
        void (*centre_block)(
            double *, double *, ptrdiff_t, ptrdiff_t, const double *, double *, double *,
            double *,
        ) noexcept nogil
        void (*gram)(const double *, ptrdiff_t, ptrdiff_t, double *) noexcept nogil
        void (*cross)(
            const double *, ptrdiff_t, const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *
        ) noexcept nogil
        void (*weigh_block)(
            const double *, const double *, const double *, ptrdiff_t, ptrdiff_t, double *
        ) noexcept nogil
        void (*weighted_squares)(
            const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, const double *, const double *,
            double *, double *,
        ) noexcept nogil
        void (*tile_sums)(
            const fsic_tile *, const fsic_tile *, ptrdiff_t, ptrdiff_t, double *
        ) noexcept nogil
        void (*single_tails)(
            const double *, const double *, ptrdiff_t, const double *, ptrdiff_t, const double *,
            ptrdiff_t, double *,
        ) noexcept nogil
        void (*group_tails)(
            const double *, const double *, ptrdiff_t, const double *, ptrdiff_t, const double *,
            ptrdiff_t, double *,
        ) noexcept nogil
        double (*weighted_inverses)(
            const double *, const double *, double, ptrdiff_t
        ) noexcept nogil
        void (*harmonic_sums)(
            const double *, const double *, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *
        ) noexcept nogil
        void (*harmonic_tails)(double *, const double *, ptrdiff_t) noexcept nogil
        int (*find_bins)(
            const char *, ptrdiff_t, ptrdiff_t, const double *, ptrdiff_t, uint8_t *
        ) noexcept nogil
        void (*binned_products)(
            const fsic_binned *, const fsic_binned *, ptrdiff_t, double, double *, double *
        ) noexcept nogil
        double (*order_deviance)(const char *, ptrdiff_t, ptrdiff_t) noexcept nogil
        void (*centre_line)(float *, ptrdiff_t, double *) noexcept nogil
        void (*paired_sums)(
            const double *, const double *, const int32_t *, ptrdiff_t, ptrdiff_t, ptrdiff_t,
            ptrdiff_t, double *,
        ) noexcept nogil
        void (*repeated_extremes)(
            const fsic_rows *, const int64_t *, ptrdiff_t, ptrdiff_t, uint8_t *
        ) noexcept nogil
        void (*sums_by_bin[2])(
            const uint16_t *, const uint16_t *, const void *, const float *, ptrdiff_t,
            ptrdiff_t, ptrdiff_t, double *,
        ) noexcept nogil
        void (*transpose_rows)(
            const char *, ptrdiff_t, ptrdiff_t, ptrdiff_t, double *
        ) noexcept nogil
        void (*widen_range)(const double *, ptrdiff_t, double *) noexcept nogil
        void (*sums_by_label)(
            const uint32_t *, ptrdiff_t, const uint8_t *, ptrdiff_t, const float *, ptrdiff_t,
            ptrdiff_t, double *,
        ) noexcept nogil
        void (*centre_bins)(
            const float *, ptrdiff_t, const double *, ptrdiff_t, double *, double *
        ) noexcept nogil
        double (*bin_means)(
            const float *, ptrdiff_t, const double *, ptrdiff_t, double *
        ) noexcept nogil
        void (*bin_covariances)(
            const double *, const double *, ptrdiff_t, const double *, ptrdiff_t, double *
        ) noexcept nogil
        void (*norm_moments)(
            const double *, ptrdiff_t, const double *, ptrdiff_t, fsic_norms *
        ) noexcept nogil


cdef const fsic_kernels *kernels() noexcept nogil
cdef int useful_threads(int n_threads, Py_ssize_t n_tasks, double work) noexcept nogil


cdef class Scratch:
    cdef void *allocation
    cdef double *start
    cdef Py_ssize_t stride

    cdef double *part(self, Py_ssize_t index) noexcept nogil


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b
