"""The sums of two columns with few values within exact strata, from their table of counts."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from fsic_fast._core._runtime cimport Scratch

cdef enum:
    MOST = 8
    MISSING = 255

MAX_VALUES = MOST


def count_in_strata(const uint8_t[:, ::1] codes, const int64_t[::1] sizes, list columns):
    """Count the rows by the values of some columns, of which the last two are x and y.

    Returns an array of shape (strata, values of x, values of y). A code of 255 is a gap.
    """
    cdef Py_ssize_t n = codes.shape[1], total = 1, size = 1, x_size = 1, column, row
    cdef int64_t[::1] places = np.zeros(n, np.int64)
    cdef const uint8_t *own
    for column in columns:
        own, size, x_size = &codes[column, 0], sizes[column], size
        total *= size
        for row in range(n):
            # A gap makes the place negative for good.
            places[row] = places[row] * size + own[row] if own[row] < size else -MISSING
    result = np.zeros(total)
    cdef double[::1] counts = result
    for row in range(n):
        if places[row] >= 0:
            counts[places[row]] += 1
    return result.reshape(-1, x_size, size)


cdef struct Side:
    # Its features, of which `size` form a group.
    Py_ssize_t n_values, n_features, size
    double features[MOST][MOST]
    # In the stratum at hand: each value's rows, the centred features, and their sums of products.
    double counts[MOST]
    double centred[MOST][MOST]
    double gram[MOST][MOST]
    # Those sums over all strata.
    double pooled[MOST][MOST]


cdef void centre(Side *side, const double[:, :, ::1] table, Py_ssize_t s, bint is_y) noexcept:
    cdef Py_ssize_t f, g, a, b
    cdef double total = 0, mean
    memset(side.counts, 0, sizeof(side.counts))
    for a in range(table.shape[1]):
        for b in range(table.shape[2]):
            side.counts[b if is_y else a] += table[s, a, b]
            total += table[s, a, b]
    for f in range(side.n_features):
        mean = 0
        for a in range(side.n_values):
            mean += side.counts[a] * side.features[f][a]
        for a in range(side.n_values):
            side.centred[f][a] = side.features[f][a] - mean / max(total, 1)
        for g in range(f + 1):
            mean = 0
            for a in range(side.n_values):
                mean += side.counts[a] * side.centred[f][a] * side.centred[g][a]
            side.gram[f][g] = side.gram[g][f] = mean
            side.pooled[f][g] = side.pooled[g][f] = side.pooled[f][g] + mean


cdef int start(
    Side *side, const double[:, ::1] features, bint is_group, const double[:, :, ::1] table,
    bint is_y, double n,
) except -1:
    """Single features are made orthonormal within the strata, by Gram and Schmidt."""
    cdef Py_ssize_t f, g, a, s
    cdef double factor
    cdef double floors[MOST]
    if (
        max(features.shape[0], features.shape[1]) > MOST
        or features.shape[1] != table.shape[1 + is_y]
    ):
        raise ValueError("expected a few features of each value")
    memset(side, 0, sizeof(Side))
    side.n_features, side.n_values = features.shape[0], features.shape[1]
    side.size = side.n_features if is_group else 1
    for f in range(side.n_features):
        for a in range(side.n_values):
            side.features[f][a] = features[f, a]
    for s in range(0 if is_group else table.shape[0]):
        centre(side, table, s, is_y)
    for f in range(side.n_features):
        floors[f] = 1e-6 * side.pooled[f][f] + 1e-10 * n
    for f in range(0 if is_group else side.n_features):
        for g in range(f + 1, side.n_features if side.pooled[f][f] > floors[f] else 0):
            factor = side.pooled[g][f] / side.pooled[f][f]
            for a in range(MOST):
                side.features[g][a] -= factor * side.features[f][a]
                side.pooled[g][a] -= factor * side.pooled[f][a]
        factor = sqrt(n / side.pooled[f][f]) if side.pooled[f][f] > floors[f] else 0
        for a in range(side.n_values):
            side.features[f][a] *= factor
    memset(side.pooled, 0, sizeof(side.pooled))
    return 0


cdef inline double squared_norm(const Side *side, Py_ssize_t group, Py_ssize_t value) noexcept:
    cdef double total = 0
    cdef Py_ssize_t f
    for f in range(group * side.size, (group + 1) * side.size):
        total += side.centred[f][value] ** 2
    return total


cdef void add_moments(const Side *side, double[:, ::1] moments, double n) noexcept:
    cdef Py_ssize_t group, a
    cdef double norm
    for group in range(moments.shape[1]):
        for a in range(side.n_values):
            norm = squared_norm(side, group, a)
            moments[0, group] += side.counts[a] * norm / n
            moments[3, group] += side.counts[a] * norm * side.centred[group][a] / n
            moments[4, group] += side.counts[a] * norm * norm / n


cdef void finish_moments(const Side *side, double[:, ::1] moments, double n) noexcept:
    cdef Py_ssize_t group, f, g, h
    cdef double squares = 0, fourths = 1e-300, entry
    for group in range(moments.shape[1]):
        moments[1, group] = moments[0, group] ** 2
        moments[2, group], moments[5, group] = 1, INFINITY
    for f in range(side.size if side.size > 1 else 0):
        for g in range(side.size):
            entry = 0
            for h in range(side.size):
                entry += side.pooled[f][h] * side.pooled[h][g] / (n * n)
            squares, fourths = squares + entry * (f == g), fourths + entry * entry
        moments[1, 0], moments[2, 0], moments[3, 0] = squares, squares * squares / fourths, 0


def sums_in_strata(
    const double[:, :, ::1] table, const double[:, ::1] x_features, bint is_x_group,
    const double[:, ::1] y_features, bint is_y_group, double n,
):
    """Return both sides' moments, as a `GridSide` has them, and four matrices over the cells.

    With A and B the features centred within strata, these are ‖AᵀB‖², with the sign of AᵀB for two
    singles; tr Σ and tr Σ², for AᵀB's covariance Σ over permutations within the strata; and the sum
    of the rows' squared terms.
    """
    cdef Side x, y
    start(&x, x_features, is_x_group, table, False, n)
    start(&y, y_features, is_y_group, table, True, n)
    cdef Py_ssize_t k = x.n_features, l = y.n_features, s, a, b, f, g, i, j
    result = (
        np.zeros((6, k // x.size)), np.zeros((6, l // y.size)),
        np.zeros((4, k // x.size, l // y.size)),
    )
    cdef double[:, ::1] x_moments = result[0], y_moments = result[1]
    cdef double[:, :, ::1] cells = result[2]
    cdef Scratch sums = Scratch(2, k * l * x.size * y.size)
    cdef double *cross = sums.part(0)
    cdef double *entry
    cdef double rows
    for s in range(table.shape[0]):
        centre(&x, table, s, False)
        rows = 0
        for a in range(x.n_values):
            rows += x.counts[a]
        if rows < 2:
            continue
        centre(&y, table, s, True)
        add_moments(&x, x_moments, n)
        add_moments(&y, y_moments, n)
        for a in range(x.n_values):
            for b in range(y.n_values):
                for f in range(k if table[s, a, b] else 0):
                    for g in range(l):
                        cross[f * l + g] += table[s, a, b] * x.centred[f][a] * y.centred[g][b]
                        cells[3, f // x.size, g // y.size] += (
                            table[s, a, b] * (x.centred[f][a] * y.centred[g][b]) ** 2
                        )
        # Σ is the sum of the strata's Gˣ⊗Gʸ/(m − 1). Only its entries within cells are kept.
        entry = sums.part(1)
        for f in range(k):
            for g in range(l):
                cells[1, f // x.size, g // y.size] += x.gram[f][f] * y.gram[g][g] / (rows - 1)
                for i in range(f - f % x.size, f - f % x.size + x.size):
                    for j in range(g - g % y.size, g - g % y.size + y.size):
                        entry[0] += x.gram[f][i] * y.gram[g][j] / (rows - 1)
                        entry += 1
    entry = sums.part(1)
    for f in range(k):
        for g in range(l):
            rows = cross[f * l + g]
            if x.size == y.size == 1:
                cells[0, f, g] += rows * abs(rows)
            else:
                cells[0, f // x.size, g // y.size] += rows * rows
            for _ in range(x.size * y.size):
                cells[2, f // x.size, g // y.size] += entry[0] ** 2
                entry += 1
    finish_moments(&x, x_moments, n)
    finish_moments(&y, y_moments, n)
    return result
