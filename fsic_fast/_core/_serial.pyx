"""The variance of columns at each scale of the rows' order: their Haar spectrum."""

import numpy as np

from libc.math cimport isnan, log, sqrt

cdef enum:
    # A column's quartiles come from this many of its rows.
    N_SAMPLED = 23
    # Blocks double while there are this many. The last band is the variance between them.
    MIN_BLOCKS = 16
    # Up to here the sums of squares fit 32 bits.
    MAX_ROWS = 8192

cdef struct Spread:
    double variance, kurtosis

# Keeps the logarithm finite where neighbours are always equal.
cdef double MIN_VARIANCE = 1e-3


def haar_spectra(const double[:, :] block):
    """Return each column's deviance against independent rows, and its spectrum.

    A band of d coefficients has the variance v, which is 1 for independent rows. The deviance is
    the likelihood ratio Σ d(v − 1 − ln v), less for rare values. The spectrum is v·√(d/Σd), so
    that the inner product of two is the factor by which their covariance's variance grows.
    """
    cdef Py_ssize_t n = block.shape[0], width = block.shape[1], n_bands = 1, column, band, size, i
    while n >> n_bands >= MIN_BLOCKS:
        n_bands += 1
    all_deviances, all_spectra = np.zeros(width), np.zeros((width, n_bands))
    cdef double[::1] deviances = all_deviances
    cdef double[:, ::1] spectra = all_spectra
    # Whole numbers, whose sums the compiler may reorder into vectors.
    cdef int[:, ::1] buffers = np.empty((2, n + 1), np.intc)
    cdef int *sums
    cdef int *halved
    cdef int step, squares
    cdef double energy, total, variance, count
    cdef Spread spread
    if n > MAX_ROWS:
        raise ValueError(f"expected at most {MAX_ROWS} rows")
    with nogil:
        for column in range(width if n >= 2 * MIN_BLOCKS else 0):
            sums, halved, size = &buffers[0, 0], &buffers[1, 0], n
            spread = quartile_scores(block, column, sums)
            for band in range(n_bands if spread.variance > 0 else 0):
                if band < n_bands - 1:
                    size, squares = size // 2, 0
                    for i in range(size):
                        step = sums[2 * i] - sums[2 * i + 1]
                        halved[i], squares = sums[2 * i] + sums[2 * i + 1], squares + step * step
                    energy, count, sums, halved = squares / 2.0, size, halved, sums
                else:
                    energy = total = 0
                    for i in range(size):
                        energy, total = energy + sums[i] * sums[i], total + sums[i]
                    energy, count = energy - total * total / size, size - 1
                variance = max(energy / (count * (1 << band) * spread.variance), MIN_VARIANCE)
                deviances[column] += count * (variance - 1 - log(variance))
                spectra[column, band] = variance * sqrt(count / n)
            deviances[column] /= 1 + spread.kurtosis * spread.kurtosis / n
    return all_deviances, all_spectra


cdef Spread quartile_scores(
    const double[:, :] block, Py_ssize_t column, int *scores
) noexcept nogil:
    """Score each value from −3 to 3 by its quartile. A missing one gets the median's 0."""
    cdef Py_ssize_t n = block.shape[0], n_sampled = 0, i, place
    cdef double ordered[N_SAMPLED]
    cdef double value
    for i in range(N_SAMPLED):
        # Offsets that follow no period.
        value, place = block[(i * n + (i * i * 7919) % n) // N_SAMPLED, column], n_sampled
        if not isnan(value):
            while place and ordered[place - 1] > value:
                ordered[place], place = ordered[place - 1], place - 1
            ordered[place], n_sampled = value, n_sampled + 1
    if not n_sampled:
        return Spread(0, 0)
    cdef double low = ordered[n_sampled // 4], middle = ordered[n_sampled // 2]
    cdef double high = ordered[3 * n_sampled // 4]
    cdef int first = 0, second = 0, third = 0, fourth = 0, score
    for i in range(n):
        value = block[i, column]
        score = (value > low) + (value > middle) + (value > high)
        scores[i] = score - (value < low) - (value < middle) - (value < high)
    for i in range(n):
        score = scores[i] * scores[i]
        first, second = first + scores[i], second + score
        third, fourth = third + score * scores[i], fourth + score * score
    cdef double mean = first / <double>n, square = second / <double>n
    cdef double variance = square - mean * mean
    if variance < 1e-9:
        return Spread(0, 0)
    value = (fourth - 4 * mean * third) / n + mean * mean * (6 * square - 3 * mean * mean)
    return Spread(variance, value / (variance * variance))
