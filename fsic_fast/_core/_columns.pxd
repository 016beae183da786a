# A prefix is the first 1, 2 or 4 features of a numeric column, or a coding of a categorical one.

from libc.stdint cimport int32_t, int64_t

from fsic_fast._core._runtime cimport fsic_fit

cdef enum:
    MAX_PREFIXES = 3


# What a cell needs of one side: k features, the two factors of the exact variance (a and b
# in docs/methods.md), the squared skewness of the rarest direction, and the log of the
# prefix's share of α.
cdef struct Prefix:
    double k, first_factor, second_factor, skew_squared, log_weight


cdef struct Profile:
    int n_prefixes
    double n_rows
    Prefix prefixes[MAX_PREFIXES]


cdef class Columns:
    cdef readonly object lines
    cdef float[:, :, ::1] features
    cdef const float[:, ::1] masks
    cdef const int64_t[::1] mask_of, first_coding
    cdef const int32_t[:, ::1] codes, orders
    cdef Py_ssize_t n_columns, n_rows, length
    cdef Profile *profiles

    cdef Py_ssize_t n_codings(self, Py_ssize_t column) noexcept nogil
    cdef const float *mask(self, Py_ssize_t column) noexcept nogil


cdef void profile_of_fit(const fsic_fit *fit, Profile *profile) noexcept nogil
cdef Prefix prefix_of_counts(const double *counts, Py_ssize_t n_levels, double n) noexcept nogil
