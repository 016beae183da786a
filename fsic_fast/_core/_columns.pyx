"""The feature step of `pairwise`: the columns of a table, prepared once for testing in pairs."""

from libc.math cimport log
from libc.stdlib cimport calloc, free

from fsic_fast._core._runtime cimport FSIC_DEPTH, FSIC_MAX_LANES, kernels

DEPTH, PADDING = FSIC_DEPTH, FSIC_MAX_LANES


cdef class Columns:
    """Numeric columns as orthonormal lines, and categorical ones as codes.

    `lines` holds the raw features, of shape (columns, DEPTH, padded rows), and is
    orthonormalised in place. Row ``mask_of[c]`` of `masks` is 1 where column c is present.
    Column c has the codings ``first_coding[c]:first_coding[c + 1]``: none if it is numeric.
    Each has a row of `codes`, from 0 up and -1 if missing, and the row of `orders` that sorts it.
    """

    def __init__(self, lines, masks, mask_of, first_coding, codes, orders):
        self.lines, self.features, self.masks, self.mask_of = lines, lines, masks, mask_of
        self.first_coding, self.codes, self.orders = first_coding, codes, orders
        self.n_columns, depth, self.length = lines.shape
        self.n_rows = codes.shape[1]
        if (
            depth != DEPTH or self.length % PADDING or self.length < self.n_rows
            or masks.shape[1] != self.length or codes.shape != orders.shape
            or not len(mask_of) == len(first_coding) - 1 == self.n_columns
        ):
            raise ValueError("the arrays do not describe the same columns")
        self.profiles = <Profile *>calloc(self.n_columns + 1, sizeof(Profile))
        if self.profiles == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.profiles)

    def fit(self, Py_ssize_t start, Py_ssize_t stop):
        """Orthonormalise a run of columns, each on its own rows."""
        cdef Py_ssize_t column
        cdef fsic_fit fit
        with nogil:
            for column in range(max(start, 0), min(stop, self.n_columns)):
                kernels().fit_column(
                    &self.features[column, 0, 0], self.mask(column), self.mask(column),
                    self.length, &self.features[column, 0, 0], &fit,
                )
                profile_of_fit(&fit, &self.profiles[column])

    cdef Py_ssize_t n_codings(self, Py_ssize_t column) noexcept nogil:
        return self.first_coding[column + 1] - self.first_coding[column]

    cdef const float *mask(self, Py_ssize_t column) noexcept nogil:
        return &self.masks[self.mask_of[column], 0]


cdef Prefix make_prefix(double k, double squares, double largest, double n) noexcept nogil:
    cdef Prefix prefix
    prefix.k, prefix.log_weight = k, 0
    prefix.first_factor = k * (n - 1 - k)
    prefix.second_factor = n * (n + 1) * squares - (n - 1) * k * (k + 2)
    # For one feature, n Σh² - 1 is kurtosis - 1, which bounds the squared skewness (Pearson's
    # inequality). Even with equal leverages h, k features can single out one of k + 1 equal
    # groups, whose indicator has (k - 1)² / k; that fades as the groups shrink to single rows.
    cdef double even = ((k - 1) * (1 - k / max(n, 1.0))) ** 2 / max(k, 1.0)
    prefix.skew_squared = max(even, min(n * squares - k * k, n * largest - k))
    return prefix


cdef void profile_of_fit(const fsic_fit *fit, Profile *profile) noexcept nogil:
    """Take the first 1, 2 and 4 features; the last prefix that exists gets the α that is left."""
    cdef double weights[MAX_PREFIXES]
    weights[:] = [0.55, 0.25, 0.2]
    cdef double left = 1
    cdef int index, size
    profile.n_rows, profile.n_prefixes = fit.n_rows, min(fit.rank, MAX_PREFIXES)
    for index in range(profile.n_prefixes):
        size = min(1 << index, fit.rank)
        profile.prefixes[index] = make_prefix(
            size, fit.leverage_squares[size - 1], fit.max_leverage[size - 1], fit.n_rows
        )
        profile.prefixes[index].log_weight = log(left if size == fit.rank else weights[index])
        left -= weights[index]


cdef Prefix prefix_of_counts(const double *counts, Py_ssize_t n_levels, double n) noexcept nogil:
    """The centred indicators of a category give a row of level c the weight 1/count - 1/n."""
    cdef double k = -1, squares = 0, largest = 0, h
    cdef Py_ssize_t level
    for level in range(n_levels):
        if counts[level]:
            h = 1 / counts[level] - 1 / n
            k, squares, largest = k + 1, squares + counts[level] * h * h, max(largest, h)
    return make_prefix(max(k, 0.0), squares, largest, n)
