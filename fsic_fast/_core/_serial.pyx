"""The variance of columns at each scale of the rows' order: their Haar spectrum."""

import numpy as np

from libc.math cimport isnan, log, sqrt

from fsic_fast._core._runtime cimport Scratch

cdef enum:
    # A column's quartiles come from this many of its rows.
    N_SAMPLED = 15
    # Blocks double while there are this many. The last band is the variance between them.
    FEWEST_BLOCKS = 16

# Keeps the logarithm finite where neighbours are always equal.
cdef double LEAST_VARIANCE = 1e-3


def haar_spectra(const double[:, :] block):
    """Return each column's evidence against independent rows, and its spectrum.

    A band of d coefficients has the variance v, which is 1 for independent rows. The evidence is
    the likelihood ratio Σ d(v − 1 − ln v), less for rare values. The spectrum is v·√(d/Σd), so
    that the inner product of two is the factor by which their covariance's variance grows.
    """
    cdef Py_ssize_t n = block.shape[0], width = block.shape[1], n_bands = 1, column, band, size, i
    while n >> n_bands >= FEWEST_BLOCKS:
        n_bands += 1
    all_evidence, all_spectra = np.zeros(width), np.zeros((width, n_bands))
    cdef double[::1] evidence = all_evidence
    cdef double[:, ::1] spectra = all_spectra
    cdef Scratch scratch = Scratch(1, n)
    cdef double *sums = scratch.start
    cdef double kurtosis, energy, mean, variance, count
    with nogil:
        for column in range(width if n >= 2 * FEWEST_BLOCKS else 0):
            kurtosis, size = standard_scores(block, column, sums), n
            for band in range(n_bands if kurtosis else 0):
                energy = mean = 0
                if band < n_bands - 1:
                    size //= 2
                    for i in range(size):
                        energy += (sums[2 * i] - sums[2 * i + 1]) ** 2 / 2
                        sums[i] = sums[2 * i] + sums[2 * i + 1]
                    count = size
                else:
                    for i in range(size):
                        energy, mean = energy + sums[i] * sums[i], mean + sums[i] / size
                    energy, count = energy - size * mean * mean, size - 1
                variance = max(energy / (count * (1 << band)), LEAST_VARIANCE)
                evidence[column] += count * (variance - 1 - log(variance))
                spectra[column, band] = variance * sqrt(count / n)
            evidence[column] /= 1 + kurtosis * kurtosis / n
    return all_evidence, all_spectra


cdef double standard_scores(
    const double[:, :] block, Py_ssize_t column, double *scores
) noexcept nogil:
    """Score each value by its quartile, and a missing one 0. Return the kurtosis; 0 if constant."""
    cdef Py_ssize_t n = block.shape[0], n_sampled = 0, n_present = 0, i, place
    cdef double ordered[N_SAMPLED]
    cdef double value, total = 0, squares = 0, fourths = 0
    for i in range(N_SAMPLED):
        # Offsets that follow no period.
        value, place = block[(i * n + (i * i * 7919) % n) // N_SAMPLED, column], n_sampled
        if not isnan(value):
            while place and ordered[place - 1] > value:
                ordered[place], place = ordered[place - 1], place - 1
            ordered[place], n_sampled = value, n_sampled + 1
    if not n_sampled:
        return 0
    cdef double low = ordered[n_sampled // 4], middle = ordered[n_sampled // 2]
    cdef double high = ordered[3 * n_sampled // 4]
    cdef long count, whole = 0
    for i in range(n):
        value = block[i, column]
        count = (value > low) + (value > middle) + (value > high)
        count -= (value < low) + (value < middle) + (value < high)
        scores[i], whole, n_present = count, whole + count, n_present + (value == value)
    total = whole / <double>n_present
    for i in range(n):
        scores[i] -= total * (block[i, column] == block[i, column])
        squares, fourths = squares + scores[i] ** 2, fourths + (scores[i] ** 2) ** 2
    if squares < 1e-6:
        return 0
    value = sqrt(n / squares)
    for i in range(n):
        scores[i] *= value
    return n * fourths / (squares * squares)
