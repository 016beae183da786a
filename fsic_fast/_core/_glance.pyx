"""A first look at columns, which mostly shows that their rows need no closer one."""

from libc.math cimport isnan, log
from libc.stdint cimport uint64_t
from libc.string cimport memset

from fsic_fast._core._hashing cimport hashed
from fsic_fast._core._runtime cimport FSIC_GLANCE_ROWS, Scratch, kernels

# Fewer rows cannot show an order, and no model of it could be fitted.
MIN_ORDERED_ROWS = 16
# No column with fewer values can tell copies from dependence.
MIN_KEY_VALUES = 10
# An order is clear from a squared z-score of this times ln n. That grows as Schwarz's criterion
# does, since more rows show an order that is too faint to do harm.
CLEAR_ORDER = 2.5

cdef Py_ssize_t min_rows = MIN_ORDERED_ROWS, min_values = MIN_KEY_VALUES
# Rough ranks show less than exact ones, so the glance asks for only this share of that.
cdef double suspect_order = 0.5 * CLEAR_ORDER


cdef bint may_be_ordered(const char *values, Py_ssize_t stride, Py_ssize_t n) noexcept nogil:
    n = min(n, FSIC_GLANCE_ROWS)
    return n >= min_rows and kernels().order_deviance(values, stride, n) > suspect_order * log(n)


def suspects_of_order(const double[:, :] columns):
    """List the columns that may follow the order of the rows. Labels count as their codes."""
    cdef Py_ssize_t n = columns.shape[1], column
    cdef Scratch flags = Scratch(1, columns.shape[0])
    with nogil:
        for column in range(columns.shape[0] if n else 0):
            flags.start[column] = may_be_ordered(
                <const char *>&columns[column, 0], columns.strides[1], n
            )
    return [column for column in range(columns.shape[0]) if flags.start[column]]


def mostly_missing(const double[:, :] columns):
    """List the columns that miss over half of 64 evenly spaced rows."""
    cdef Py_ssize_t n = columns.shape[1], n_missing, column, i
    found = []
    for column in range(columns.shape[0] if n else 0):
        n_missing = 0
        for i in range(64):
            n_missing += isnan(columns[column, i * n // 64]) != 0
        if n_missing > 32:
            found.append(column)
    return found


def suspects_of_copies(const double[:, :] columns):
    """List the columns that have many values, and repeat one."""
    cdef Py_ssize_t width = columns.shape[0], size = 8, column
    cdef int shift = 61
    while size < 4 * columns.shape[1]:
        size, shift = 2 * size, shift - 1
    cdef Scratch slots = Scratch(1, size), flags = Scratch(1, width)
    with nogil:
        for column in range(width):
            if column:
                memset(slots.start, 0, size * sizeof(uint64_t))
            flags.start[column] = repeats(columns[column], <uint64_t *>slots.start, size - 1, shift)
    return [column for column in range(width) if flags.start[column]]


cdef bint repeats(const double[:] values, uint64_t *slots, size_t mask, int shift) noexcept nogil:
    cdef Py_ssize_t n_values = 0, n_repeats = 0, row
    cdef uint64_t key
    cdef size_t place
    for row in range(values.shape[0]):
        if isnan(values[row]):
            continue
        # An empty slot holds 0.
        key = hashed(values[row]) | 1
        place = key >> shift
        while slots[place] and slots[place] != key:
            place = place + 1 & mask
        n_values, n_repeats = n_values + (not slots[place]), n_repeats + (slots[place] != 0)
        slots[place] = key
        if n_repeats and n_values >= min_values:
            return True
    return False
