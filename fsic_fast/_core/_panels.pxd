from libc.stdint cimport int64_t, uint8_t, uint32_t

ctypedef fused code_t:
    uint8_t
    uint32_t


cdef class Panel:
    cdef const uint8_t[::1] is_label
    # Where each column starts among the smooth features, the leading ones, and the codes.
    cdef const int64_t[::1] offsets, leading_offsets, code_offsets
    cdef const float[:, :, ::1] values
    # The codes of a counted panel are `labels`, and those of any other `bins`.
    cdef const uint8_t[:, ::1] bins
    cdef const uint32_t[:, ::1] labels
    cdef bint is_counted
    cdef Py_ssize_t width, n_rows, n_bins
    cdef readonly Py_ssize_t n_features, n_leading, n_codes, n_detail

    cdef void sum_by_label(
        self, Py_ssize_t column, Panel other, Py_ssize_t numbers, double *out
    ) noexcept nogil
    cdef void fill_strip(
        self, Py_ssize_t first, Py_ssize_t start, Py_ssize_t count, bint is_single, double *strip
    ) noexcept nogil
    cdef void look_up_all(self, Py_ssize_t column, double *out) noexcept nogil
    cdef void look_up(self, Py_ssize_t column, Py_ssize_t feature, float *out) noexcept nogil
    cdef int check_rows(self, Py_ssize_t start, Py_ssize_t stop) except -1
