"""Functions of a column's uniform rank u, averaged over each of its bins.

A bin holds the ranks between two cumulative shares, so a function's mean there is the rise of
its integral, over the bin's share. That is its expected value if ties are broken at random.
"""

import numpy as np

from libc.math cimport M_PI, M_SQRT2, cos, fabs, sin, sqrt
from libc.stdint cimport int64_t

from fsic_fast._core._runtime cimport FSIC_BLOCK, FSIC_SPARE_LINES, Scratch, kernels

# With c = 2u − 1, the score c + 0.9c⁷ is close to a normal score, but bounded.
cdef double STRETCH = 0.9
cdef double SCORE_VARIANCE = 1 / 3.0 + 2 * STRETCH / 9 + STRETCH * STRETCH / 15
# An empty bin gets this share, so that a value that the sample missed has features too.
cdef double MIN_SHARE = 1e-7
# A bump is a biweight kernel that reaches this many steps of the grid, about one in deviation.
cdef double BUMP_REACH = 2.5
# The widest tail holds 2⁻⁵ of the rows; bumps cover larger shares.
FIRST_TAIL = 5


def shapes(const double[:, ::1] counts, Py_ssize_t n_waves, Py_ssize_t n_bumps, Py_ssize_t n_tails):
    """Return an array of shape (columns, functions, bins), from each column's counts.

    The functions are: the score; its square, less 1; √2·cos(πju) for j up to
    `n_waves`; evenly spaced bumps; the lowest and highest 2⁻⁵, 2⁻⁶, ... of the ranks.
    """
    cdef Py_ssize_t n_bins = counts.shape[1], n_shapes = 2 + n_waves + n_bumps + 2 * n_tails
    cdef Py_ssize_t column, shape, b
    result = np.empty((counts.shape[0], n_shapes, n_bins))
    cdef double[:, :, ::1] out = result
    cdef Scratch scratch = Scratch(1, (n_shapes + 2) * (n_bins + 1))
    cdef double *ranks = scratch.start
    cdef double *inverse = ranks + n_bins + 1
    cdef double *integrals = inverse + n_bins + 1
    cdef double *integral
    cdef double total, first_tail = 0.5 ** FIRST_TAIL
    with nogil:
        for column in range(counts.shape[0]):
            total = 0
            for b in range(n_bins):
                total += counts[column, b]
            for b in range(n_bins):
                ranks[b + 1] = ranks[b] + max(counts[column, b], MIN_SHARE * total)
            for b in range(1, n_bins + 1):
                ranks[b] /= ranks[n_bins]
                inverse[b - 1] = 1 / (ranks[b] - ranks[b - 1])
            integrate(ranks, n_bins + 1, n_waves, n_bumps, n_tails, first_tail, integrals)
            for shape in range(n_shapes):
                integral = integrals + shape * (n_bins + 1)
                for b in range(n_bins):
                    out[column, shape, b] = (integral[b + 1] - integral[b]) * inverse[b]
    return result


cdef void integrate(
    const double *u, Py_ssize_t size, Py_ssize_t n_waves, Py_ssize_t n_bumps, Py_ssize_t n_tails,
    double tail, double *out,
) noexcept nogil:
    """Write the integral of each function, at the ranks u."""
    cdef Py_ssize_t i, j
    cdef double c, c2, c6, twice_cosine, sine, previous, t
    for i in range(size):
        c = 2 * u[i] - 1
        c2 = c * c
        c6 = STRETCH * c2 * c2 * c2
        out[i] = c2 * (1 / 4.0 + c6 / 16) / sqrt(SCORE_VARIANCE)
        out[size + i] = c * c2 * (1 / 6.0 + c6 / 9 + c6 * c6 / 30) / SCORE_VARIANCE - u[i]
        # sin (j + 1)θ = 2 cos θ · sin jθ − sin (j − 1)θ
        twice_cosine, sine, previous = 2 * cos(M_PI * u[i]), sin(M_PI * u[i]), 0
        for j in range(n_waves):
            out[(2 + j) * size + i] = sine
            sine, previous = twice_cosine * sine - previous, sine
    out += 2 * size
    for j in range(n_waves):
        t = M_SQRT2 / (M_PI * (j + 1))
        for i in range(size):
            out[i] *= t
        out += size
    for j in range(n_bumps):
        for i in range(size):
            t = (u[i] * n_bumps - (j + 0.5)) * (1 / BUMP_REACH)
            t = 0.5 * (fabs(t + 1) - fabs(t - 1))  # clips to [−1, 1] with no branch
            out[i] = t * (1 + t * t * (t * t / 5 - 2 / 3.0)) * (BUMP_REACH / n_bumps)
        out += size
    for _ in range(n_tails):
        for i in range(size):
            out[i], out[size + i] = min(u[i], tail), max(u[i] - (1 - tail), 0)
        out += 2 * size
        tail /= 2


def binned_moments(
    double[:, ::1] features, const double[::1] counts, const int64_t[::1] starts,
    const int64_t[::1] stops,
):
    """Centre functions of one column's bins in place, and return a `GridSide`'s moments.

    Within a group, their covariance must have no eigenvalue over 1.
    """
    cdef Py_ssize_t n_bins = counts.shape[0], low = features.shape[0], high = 0
    cdef Py_ssize_t group, i, j, b
    if features.shape[1] != n_bins or n_bins > FSIC_BLOCK or starts.shape[0] != stops.shape[0]:
        raise ValueError("expected a value for each bin, and an end for each group")
    for group in range(starts.shape[0]):
        if not 0 <= starts[group] < stops[group] <= features.shape[0]:
            raise ValueError("a group must be a range of the features")
        if stops[group] - starts[group] > 1:
            low, high = min(low, starts[group]), max(high, stops[group])
    result = np.zeros((6, starts.shape[0]))
    cdef double[:, ::1] out = result
    cdef Py_ssize_t side = max(high - low, 0) + FSIC_SPARE_LINES
    cdef Scratch scratch = Scratch(1, (side + 3) * FSIC_BLOCK + side * side)
    cdef double *shares = scratch.start
    cdef double *roots = shares + FSIC_BLOCK
    cdef double *norms = roots + FSIC_BLOCK
    cdef double *weighted = norms + FSIC_BLOCK
    cdef double *gram = weighted + side * FSIC_BLOCK
    cdef double total = 0, mean, entry, row_sum, largest, squares, trace, fourth, third
    with nogil:
        for b in range(n_bins):
            total += counts[b]
        for b in range(n_bins):
            shares[b] = counts[b] / total
            roots[b] = sqrt(shares[b])
        for i in range(features.shape[0]):
            mean = 0
            for b in range(n_bins):
                mean += shares[b] * features[i, b]
            for b in range(n_bins):
                features[i, b] -= mean
            if low <= i < high:
                for b in range(n_bins):
                    weighted[(i - low) * FSIC_BLOCK + b] = roots[b] * features[i, b]
        if high:
            kernels().gram(weighted, high - low, n_bins, gram)

        for group in range(starts.shape[0]):
            for b in range(n_bins):
                norms[b] = 0
            for i in range(starts[group], stops[group]):
                for b in range(n_bins):
                    norms[b] += features[i, b] * features[i, b]
            trace = fourth = third = 0
            for b in range(n_bins):
                entry = shares[b] * norms[b]
                trace += entry
                fourth += entry * norms[b]
                third += entry * features[starts[group], b]
                if entry > 0:
                    out[5, group] = max(out[5, group], norms[b])
            squares, largest = trace * trace, trace
            if stops[group] - starts[group] > 1:
                squares = largest = 0
                for i in range(starts[group] - low, stops[group] - low):
                    row_sum = 0
                    for j in range(starts[group] - low, stops[group] - low):
                        entry = gram[max(i, j) * side + min(i, j)]
                        squares += entry * entry
                        row_sum += fabs(entry)
                    largest = max(largest, row_sum)
                # Gershgorin's circles bound the largest eigenvalue.
                largest = min(largest, 1)
            out[0, group], out[1, group] = trace, squares
            out[2, group] = max(squares / max(largest * largest, 1e-300), 1)
            out[3, group], out[4, group] = third, fourth
    return result
