"""Ranks of any number of rows: each value is replaced by its bin among frozen edges.

A column's `edges` ascend, and are padded with infinity to a power of two. A value's bin is
the number of edges that it reaches.
"""

import numpy as np

from cython.parallel cimport prange, threadid
from libc.float cimport DBL_EPSILON, DBL_MAX, FLT_EPSILON
from libc.math cimport INFINITY, fabs, frexp, isnan, ldexp, nextafter
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fsic_fast._core._runtime cimport Scratch, ceil_div, kernels, useful_threads

cdef enum:
    # A bin's number is one byte.
    BIN_LIMIT = 256
    # The rows that are binned at a time, on the stack.
    CHUNK = 4096
    # Of several columns, a tile that stays in the cache. With 2ᵏ rows its lines would share sets.
    TILE_COLUMNS = 16
    TILE_ROWS = 520

MAX_BINS = BIN_LIMIT
# Binning one value takes as long as this many multiply-adds.
cdef double SEARCH_COST = 60
# Values within this many units in the last place may differ only by rounding: in double precision,
# after a long sum, and in single precision, whose real values lie much closer.
cdef double DOUBLE_ROUNDING = 64 * DBL_EPSILON, SINGLE_ROUNDING = 4 * FLT_EPSILON
# What rounding leaves of a zero, as of a − b + b − a, is between these sizes and has few bits.
cdef double MIN_RESIDUE = 1e-22, MAX_RESIDUE = 1e-9
cdef int RESIDUE_BITS = 12
# The precision of such values: all of them are rounding.
cdef double NO_DIGITS = 1


cdef inline double rounding_of(double value, double precision) noexcept nogil:
    """Whole numbers and eighths that differ are never rounding."""
    cdef double size = min(fabs(value), DBL_MAX)
    if precision == NO_DIGITS:
        return 2 * MAX_RESIDUE
    return min(size * precision, 0.1 if size * DBL_EPSILON < 2 else INFINITY)


cdef inline bint is_residue(double value) noexcept nogil:
    cdef int exponent
    if not MIN_RESIDUE < fabs(value) < MAX_RESIDUE:
        return value == 0
    value = ldexp(frexp(value, &exponent), RESIDUE_BITS)
    return value == <int>value


cdef double precision_of(double low, double high, bint is_single) noexcept nogil:
    if low < high and is_residue(low) and is_residue(high):
        return NO_DIGITS
    return SINGLE_ROUNDING if is_single else DOUBLE_ROUNDING


def is_constant(double low, double high):
    """Tell whether a column with this range is constant, but for rounding."""
    cdef bint is_single = <float>low == low and <float>high == high
    return not high - low > rounding_of(low, precision_of(low, high, is_single))


cdef inline double just_above(double value, double precision) noexcept nogil:
    return nextafter(value + rounding_of(value, precision), INFINITY)


cdef double tie_rounding(const double *values, Py_ssize_t n, double *out) noexcept nogil:
    """Copy sorted values. If over a quarter of their steps are rounding, make those ties,
    unless they chain: then the values merely lie close together.

    Returns the precision whose rounding was tied, or 0.
    """
    cdef Py_ssize_t n_steps = 0, n_small = 0, first = 0, row = 0
    while row < n and <float>values[row] == values[row]:
        row += 1
    cdef double precision = precision_of(values[0], values[n - 1], row == n)
    for row in range(n):
        out[row] = min(values[row], DBL_MAX)
    for row in range(1, n):
        n_steps += out[row] > out[row - 1]
        n_small += 0 < out[row] - out[row - 1] <= rounding_of(out[row], precision)
    if n_steps and 4 * n_small <= n_steps:
        return 0
    for row in range(1, n):
        if out[row] - out[row - 1] > rounding_of(out[row], precision):
            first = row
        elif out[row] - out[first] > rounding_of(out[row], precision):
            return 0
    for row in range(1, n):
        if out[row] - out[row - 1] <= rounding_of(out[row], precision):
            out[row] = out[row - 1]
    return precision


cdef Py_ssize_t cut_positions(Py_ssize_t n, Py_ssize_t n_even, Py_ssize_t *cuts) noexcept nogil:
    """Write the ranks to cut at: `n_even` equal shares, the two outer ones halved on and on."""
    cdef Py_ssize_t count = 1, rank = 1, i
    cuts[0] = 0
    while rank * n_even < n and 2 * count + n_even < BIN_LIMIT - 2:
        cuts[count], count, rank = rank, count + 1, 2 * rank
    for i in range(1, n_even // 2 + 1):
        cuts[count], count = (2 * i * n + n_even - 1) // (2 * n_even), count + 1
    # The upper half mirrors the lower, so that the sign of a column does not matter.
    for i in range(count - 1, 0, -1):
        if n - cuts[i] > cuts[count - 1]:
            cuts[count], count = n - cuts[i], count + 1
    return count


def cut(const double[:, ::1] ordered, Py_ssize_t n_even, Py_ssize_t width):
    """Return the edges of each sorted column of a sample, and the sample's count in each bin.

    If there are few values, each gets its own bin, as does any value that spans two cuts.
    The first and last bins are for values beyond the sample's. NaN pads a shorter column.
    """
    cdef Py_ssize_t n = ordered.shape[1], n_cuts, n_values, used, column, i, row
    if not (n and 2 <= n_even <= BIN_LIMIT - 8 and min(n + 2, BIN_LIMIT) <= width <= BIN_LIMIT):
        raise ValueError(f"cannot cut {n} rows into {n_even} of {width} bins")
    all_edges = np.full((ordered.shape[0], width), INFINITY)
    all_counts = np.zeros((ordered.shape[0], width))
    cdef double[:, ::1] edges = all_edges, counts = all_counts
    cdef Py_ssize_t cuts[BIN_LIMIT]
    cdef Scratch scratch = Scratch(1, n)
    cdef double *values = scratch.start
    cdef double *out
    cdef double precision, last
    with nogil:
        for column in range(ordered.shape[0]):
            n = ordered.shape[1]
            while n > 1 and isnan(ordered[column, n - 1]):
                n -= 1
            n_cuts = cut_positions(n, min(n_even, n), cuts)
            precision = tie_rounding(&ordered[column, 0], n, values)
            out, n_values, used = &edges[column, 0], 1, 1
            out[0] = values[0]
            for row in range(1, n):
                if values[row] > values[row - 1]:
                    if n_values >= n_even:
                        used = 0
                        break
                    out[used], used, n_values = values[row], used + 1, n_values + 1
            if not used:
                for i in range(n_cuts):
                    if not used or values[cuts[i]] > out[used - 1]:
                        out[used], used = values[cuts[i]], used + 1
                    elif values[cuts[i]] == out[used - 1]:
                        out[used], used = just_above(values[cuts[i]], precision), used + 1
            if values[n - 1] >= out[used - 1]:
                out[used], used = just_above(values[n - 1], precision), used + 1
            for i in range(used, width):
                out[i] = INFINITY
            row = 0
            for i in range(1, used):
                counts[column, i] = first_reaching(values, row, n, out[i]) - row
                row += <Py_ssize_t>counts[column, i]
            counts[column, used] = n - row
            # Outside the sample, rounding may take a value below the edge of its ties.
            row, last = 0, -INFINITY
            for i in range(used if precision else 0):
                if counts[column, i + 1] and values[row] == out[i]:
                    out[i] = max(out[i] - rounding_of(out[i], precision), last)
                row, last = row + <Py_ssize_t>counts[column, i + 1], out[i]
    return all_edges, all_counts


cdef inline Py_ssize_t first_reaching(
    const double *values, Py_ssize_t low, Py_ssize_t high, double edge
) noexcept nogil:
    cdef Py_ssize_t step = 1
    # Bins are mostly short, so gallop from the last one before bisecting.
    while low + step < high and values[low + step - 1] < edge:
        low, step = low + step, 2 * step
    high = min(high, low + step)
    while low < high:
        step = (low + high) // 2
        if values[step] < edge:
            low = step + 1
        else:
            high = step
    return low


cdef int check_edges(Py_ssize_t width) except -1:
    if not 2 <= width <= BIN_LIMIT or width & (width - 1):
        raise ValueError(f"expected edges that are padded to a power of two, got {width}")
    return 0


def find_bins(const double[:, :] block, const double[:, ::1] edges):
    """Return a block's bins, of shape (columns, rows); None if a value is NaN."""
    cdef Py_ssize_t n = block.shape[0], width = block.shape[1]
    cdef Py_ssize_t band, strip, first, left, count, size, row, i
    check_edges(edges.shape[1])
    if width != edges.shape[0]:
        raise ValueError(f"expected {edges.shape[0]} columns, got {width}")
    result = np.empty((width, n), np.uint8)
    cdef uint8_t[:, ::1] bins = result
    cdef double tile[TILE_COLUMNS][TILE_ROWS]
    cdef int is_complete = True
    with nogil:
        for band in range(ceil_div(n, TILE_ROWS)):
            first = band * TILE_ROWS
            count = min(TILE_ROWS, n - first)
            for strip in range(ceil_div(width, TILE_COLUMNS)):
                left = strip * TILE_COLUMNS
                # Copying first lets the reads of rows that lie apart overlap.
                size = min(TILE_COLUMNS, width - left)
                for row in range(count):
                    for i in range(size):
                        tile[i][row] = block[first + row, left + i]
                for i in range(size):
                    is_complete &= kernels().find_bins(
                        <const char *>tile[i], sizeof(double), count,
                        &edges[left + i, 0], edges.shape[1], &bins[left + i, first],
                    )
    return result if is_complete else None


def count_pairs(
    const double[:] x, const double[::1] x_edges, const double[:] y, const double[::1] y_edges,
    double[:, ::1] table, double[:, :, ::1] extremes, double[::1] totals, double gap,
    int n_threads,
):
    """Add each row to the count of its two bins, and widen the two sides' `extremes`.

    Each y but the `gap` is also added to the total of its bin of x. Tells whether no value was NaN.
    The counts are whole numbers in float64, so their sum is exact in any order. The totals are
    added chunk by chunk.
    """
    cdef Py_ssize_t n = x.shape[0], size = table.size, n_chunks = ceil_div(n, CHUNK), chunk, i
    check_edges(x_edges.shape[0])
    check_edges(y_edges.shape[0])
    check_extremes(extremes, 2, max(table.shape[0], table.shape[1]))
    if y.shape[0] != n or not (fits(x_edges, table.shape[0]) and fits(y_edges, table.shape[1])):
        raise ValueError("the columns, their edges and the table do not match")
    if totals.shape[0] != table.shape[0]:
        raise ValueError("expected a total for each bin of x")
    cdef Scratch of_chunks = Scratch(max(n_chunks, 1), totals.shape[0])
    n_threads = useful_threads(n_threads, n_chunks, 2 * SEARCH_COST * n - 10 * size)
    cdef Py_ssize_t n_extremes = 4 * extremes.shape[1]
    # Each other thread has its own table, and after it its own extremes.
    cdef Scratch others = Scratch(n_threads - 1, size + n_extremes)
    cdef double *total = &table[0, 0]
    cdef double *widest = &extremes[0, 0, 0]
    cdef double *own
    cdef int n_bad = 0, thread
    for thread in range(n_threads - 1):
        memcpy(others.part(thread) + size, widest, n_extremes * sizeof(double))
    for chunk in prange(n_chunks, nogil=True, num_threads=n_threads, schedule="guided"):
        n_bad += not count_chunk(
            x, x_edges, y, y_edges, chunk * CHUNK, table.shape[1], extremes.shape[1],
            others.part(threadid() - 1) if threadid() else total,
            others.part(threadid() - 1) + size if threadid() else widest,
            of_chunks.part(chunk), gap,
        )
    for chunk in range(n_chunks):
        for i in range(totals.shape[0]):
            totals[i] += of_chunks.part(chunk)[i]
    for thread in range(n_threads - 1):
        for i in range(size):
            total[i] += others.start[thread * others.stride + i]
        own = others.part(thread) + size
        for i in range(n_extremes):
            widest[i] = max(widest[i], own[i]) if i % 2 else min(widest[i], own[i])
    return not n_bad


cdef int check_extremes(double[:, :, ::1] extremes, Py_ssize_t width, Py_ssize_t n_bins) except -1:
    if extremes.shape[0] != width or extremes.shape[1] < n_bins or extremes.shape[2] != 2:
        raise ValueError("expected a least and a greatest value for each column and bin")
    return 0


cdef inline void widen(double *extremes, double value) noexcept nogil:
    # Soon neither branch is taken, so they cost less than a store would.
    if value < extremes[0]:
        extremes[0] = value
    if value > extremes[1]:
        extremes[1] = value


def widen_extremes(
    const double[:, :] block, const uint8_t[:, ::1] bins, double[:, :, ::1] extremes
):
    """Let each bin's least and greatest value take in a block, whose `bins` are given."""
    cdef Py_ssize_t row, column
    check_extremes(extremes, block.shape[1], 1 + int(np.max(bins, initial=0)))
    if bins.shape[0] != block.shape[1] or bins.shape[1] != block.shape[0]:
        raise ValueError("expected a bin for each value")
    with nogil:
        for column in range(block.shape[1]):
            for row in range(block.shape[0]):
                widen(&extremes[column, bins[column, row], 0], block[row, column])


cdef bint fits(const double[::1] edges, Py_ssize_t n_bins) noexcept:
    """Tell whether every value falls in the first `n_bins` bins."""
    return n_bins >= edges.shape[0] or (n_bins > 0 and edges[n_bins - 1] == INFINITY)


cdef bint count_chunk(
    const double[:] x, const double[::1] x_edges, const double[:] y, const double[::1] y_edges,
    Py_ssize_t first, Py_ssize_t stride, Py_ssize_t n_bins, double *table, double *extremes,
    double *totals, double gap,
) noexcept nogil:
    cdef uint8_t x_bins[CHUNK]
    cdef uint8_t y_bins[CHUNK]
    cdef Py_ssize_t count = min(CHUNK, x.shape[0] - first), row
    if not (
        kernels().find_bins(
            <const char *>&x[first], x.strides[0], count, &x_edges[0], x_edges.shape[0], x_bins
        )
        and kernels().find_bins(
            <const char *>&y[first], y.strides[0], count, &y_edges[0], y_edges.shape[0], y_bins
        )
    ):
        return False
    for row in range(count):
        table[x_bins[row] * stride + y_bins[row]] += 1
        totals[x_bins[row]] += y[first + row] if y[first + row] != gap else 0
        widen(extremes + 2 * x_bins[row], x[first + row])
        widen(extremes + 2 * (n_bins + y_bins[row]), y[first + row])
    return True


def hash_columns(const uint8_t[:, ::1] bins, const uint32_t[::1] weights):
    """Return each column's sum of bins times the rows' weights, modulo 2³²: exact in any order."""
    cdef Py_ssize_t column, row
    cdef uint32_t total
    if weights.shape[0] != bins.shape[1]:
        raise ValueError("expected a weight for each row")
    result = np.empty(bins.shape[0], np.uint32)
    cdef uint32_t[::1] hashes = result
    with nogil:
        for column in range(bins.shape[0]):
            total = 0
            for row in range(bins.shape[1]):
                total += bins[column, row] * weights[row]
            hashes[column] = total
    return result


def look_up(
    const uint8_t[:, ::1] bins, const int64_t[::1] columns, const float[:, ::1] values,
    float[:, ::1] out,
):
    """Set feature i of `out` to values[i, bins[columns[i]]]. The caller checks all indices."""
    cdef Py_ssize_t n = out.shape[1], feature, row
    cdef const uint8_t *source
    cdef const float *table
    cdef float *target
    if not (out.shape[0] == values.shape[0] == columns.shape[0] and n == bins.shape[1]):
        raise ValueError("expected a column and a table for each feature")
    with nogil:
        for feature in range(out.shape[0]):
            source, table = &bins[columns[feature], 0], &values[feature, 0]
            target = &out[feature, 0]
            for row in range(n):
                target[row] = table[source[row]]


def multiply(float[:, ::1] features, const int64_t[:, ::1] factors):
    """Set each of the last features to the product of two earlier ones. The caller checks them."""
    cdef Py_ssize_t first = features.shape[0] - factors.shape[0], i, row
    cdef float *left
    cdef float *right
    cdef float *target
    with nogil:
        for i in range(factors.shape[0]):
            left, right = &features[factors[i, 0], 0], &features[factors[i, 1], 0]
            target = &features[first + i, 0]
            for row in range(features.shape[1]):
                target[row] = left[row] * right[row]


def centre(float[:, ::1] features):
    """Centre each feature in place. Return its mean, and the sums of its powers 2, 3 and 4."""
    result = np.empty((features.shape[0], 4))
    cdef double[:, ::1] moments = result
    cdef Py_ssize_t i
    with nogil:
        for i in range(features.shape[0]):
            kernels().centre_line(&features[i, 0], features.shape[1], &moments[i, 0])
    return result.T
