cpdef double rare_below(double n, double n_features) noexcept nogil
cpdef double gain_beyond_chance(double correlation, double k, double l, double n) noexcept nogil
cpdef double less_chance(double correlation, double k, double l, double n) noexcept nogil
cpdef double correlation_ratio(double square, double k, double n) noexcept nogil
cpdef double shrunk_by_pvalue(double effect_size, double log_pvalue) noexcept nogil


cdef struct Effect:
    double size
    int direction


# A table of labels against labels is a list of its filled cells.
cdef struct Cell:
    int row, column
    double count


cdef Effect numeric_effect(
    const double *correlations, Py_ssize_t n_rows, bint are_labels, double k, double l, double n
) noexcept nogil
cdef Effect label_effect(
    const Cell *cells, Py_ssize_t n_cells, Py_ssize_t height, Py_ssize_t width, double n,
    double *work,
) noexcept nogil
cdef int best_fit(const double *squares, const double *ks, int count, double n) noexcept nogil
cdef double label_ratio(
    const Cell *cells, Py_ssize_t n_cells, const double *counts, Py_ssize_t height,
    Py_ssize_t width, bint is_reverse, double n_effective,
) noexcept nogil
cdef Effect with_detail(
    Effect smooth, double correlation, double trend, double k, double l, double n
) noexcept nogil
cdef double largest_singular_value(
    const double *matrix, Py_ssize_t height, Py_ssize_t width, double *work
) noexcept nogil
