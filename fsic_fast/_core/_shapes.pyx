"""Functions of a column's uniform rank u, averaged over each of its bins.

A bin holds the ranks between two cumulative shares, so a function's mean there is the rise of
its integral, over the bin's share. That is its expected value if ties are broken at random.
"""

import numpy as np

from libc.math cimport M_PI, M_SQRT2, cos, fabs, sin, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fsic_fast._core._runtime cimport (
    FSIC_BLOCK,
    FSIC_MAX_LANES,
    FSIC_SPARE_LINES,
    Scratch,
    ceil_div,
    fsic_norms,
    kernels,
)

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
    cdef Py_ssize_t padded = FSIC_MAX_LANES * ceil_div(n_bins, FSIC_MAX_LANES)
    cdef Py_ssize_t n_centred = features.shape[0] * padded
    cdef Scratch scratch = Scratch(1, (side + 2) * FSIC_BLOCK + n_centred + side * side)
    cdef double *shares = scratch.start
    cdef double *roots = shares + FSIC_BLOCK
    cdef double *weighted = roots + FSIC_BLOCK
    cdef double *centred = weighted + side * FSIC_BLOCK
    cdef double *gram = centred + n_centred
    cdef double *line
    cdef double total = 0, entry, row_sum, largest, squares
    cdef fsic_norms norms
    with nogil:
        for b in range(n_bins):
            total += counts[b]
        for b in range(n_bins):
            shares[b] = counts[b] / total
            roots[b] = sqrt(shares[b])
        for i in range(features.shape[0]):
            line = &features[i, 0]
            entry = weighted_sum(line, shares, n_bins)
            for b in range(n_bins):
                line[b] -= entry
            memcpy(centred + i * padded, line, n_bins * sizeof(double))
            for b in range(n_bins if low <= i < high else 0):
                weighted[(i - low) * FSIC_BLOCK + b] = roots[b] * line[b]
        if high:
            kernels().gram(weighted, high - low, n_bins, gram)

        for group in range(starts.shape[0]):
            kernels().norm_moments(
                centred + starts[group] * padded, stops[group] - starts[group], shares, padded,
                &norms,
            )
            squares, largest = norms.second * norms.second, norms.second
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
            out[0, group], out[1, group] = norms.second, squares
            out[2, group] = max(squares / max(largest * largest, 1e-300), 1)
            out[3, group], out[4, group], out[5, group] = norms.third, norms.fourth, norms.largest
    return result


cdef inline double weighted_sum(const double *a, const double *b, Py_ssize_t n) noexcept nogil:
    """Four sums at a time do not wait for one another."""
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t i, j
    for i in range(n // 4):
        for j in range(4):
            sums[j] += a[4 * i + j] * b[4 * i + j]
    for i in range(n - n % 4, n):
        sums[0] += a[i] * b[i]
    return sums[0] + sums[1] + sums[2] + sums[3]
