"""Whether a column's rows look like white noise, and how high its spectrum reaches if not."""

import numpy as np

from libc.limits cimport INT_MAX
from libc.math cimport isnan, log, sqrt
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport calloc, free

from fsic_fast._core._hashing cimport mixed
from fsic_fast._core._runtime cimport ceil_div

cdef enum:
    # A column's rough ranks have this many steps, which come from that many of its rows.
    N_CUTS = 7
    N_SAMPLED = 23

# Σ(aᵢaᵢ₊₁)² of a smooth series is at most this many times that of white noise. Only the rest is
# put down to rare values.
cdef double SMOOTH_SQUARES = 1.6
# With these costs, all windows of frequencies together raise a false alarm about as often as one
# z-test does. The cost of a window grows with its place, as the lowest frequencies are likeliest.
cdef double WINDOW_COST = 5, PLACE_COST = 2.4
# A window adds to the peak by as much of its deviance as is beyond this z².
cdef double CLEAR_WINDOW = 9
# For an exponential variable I, the mean, the variance and the skewness of max(I − 2, 0).
cdef double SPIKE_MEAN = 0.1353, SPIKE_VARIANCE = 0.2524, SPIKE_SKEWNESS = 5.6


def rough_scores(const double[:, :] columns, const uint8_t[::1] is_label):
    """Return a trend and a bend of each column, of shape (columns, 2, rows). A gap stays NaN.

    A number gets a rough normal score, and its bend is the square of that. A label gets two
    scores from a hash of its first row, so that its spelling cannot matter.
    """
    cdef Py_ssize_t n = columns.shape[1], column, i
    if is_label.shape[0] != columns.shape[0] or not n:
        raise ValueError("expected some rows, and a flag for each column")
    result = np.empty((columns.shape[0], 2, n))
    cdef double[:, :, ::1] out = result
    cdef double cuts[N_CUTS]
    cdef double value, score
    cdef double *trend
    cdef double *bend
    cdef int cut
    with nogil:
        for column in range(columns.shape[0]):
            if is_label[column]:
                score_labels(columns, column, &out[column, 0, 0], &out[column, 1, 0])
                continue
            trend, bend = &out[column, 0, 0], &out[column, 1, 0]
            for i in range(n):
                trend[i] = columns[column, i]
            find_cuts(trend, n, cuts)
            for i in range(n):
                value, score = trend[i], 0
                for cut in range(N_CUTS):
                    score += (1.0 if value > cuts[cut] else 0) - (1.0 if value < cuts[cut] else 0)
                trend[i] = score if value == value else value
                bend[i] = trend[i] * trend[i]
    return result


cdef int score_labels(
    const double[:, :] columns, Py_ssize_t column, double *trend, double *bend
) except -1 nogil:
    cdef Py_ssize_t n = columns.shape[1], i
    cdef double most = 0, code
    for i in range(n):
        most = columns[column, i] if columns[column, i] > most else most
    if most > INT_MAX:
        raise ValueError("expected the codes of labels")
    cdef uint64_t *hashes = <uint64_t *>calloc(<size_t>most + 2, sizeof(uint64_t))
    cdef uint64_t *own
    if hashes == NULL:
        raise MemoryError("cannot allocate a table of labels")
    for i in range(n):
        code = trend[i] = bend[i] = columns[column, i]
        if not isnan(code):
            own = hashes + <size_t>max(code + 1, 0)
            own[0] = own[0] or mixed(i + 0.5)
            trend[i], bend[i] = own[0] >> 56, own[0] & 255
    free(hashes)
    return 0


cdef void find_cuts(const double *values, Py_ssize_t n, double *out) noexcept nogil:
    cdef Py_ssize_t n_sampled = 0, row = 0, i, place
    cdef double ordered[N_SAMPLED]
    cdef double[N_CUTS] shares = [0.02, 0.1, 0.27, 0.5, 0.73, 0.9, 0.98]
    ordered[0] = 0
    for i in range(N_SAMPLED):
        # Offsets that follow no period.
        row = max(row, (i * n + (i * i * 7919) % n) // N_SAMPLED)
        while row < n and isnan(values[row]):
            row += 1
        if row == n:
            break
        place = n_sampled
        while place and ordered[place - 1] > values[row]:
            ordered[place], place = ordered[place - 1], place - 1
        ordered[place], n_sampled = values[row], n_sampled + 1
    for i in range(N_CUTS):
        out[i] = ordered[<Py_ssize_t>(shares[i] * n_sampled)]


def whiteness(double[:, :, ::1] features):
    """Return each feature's z-score against white noise, and the peak of its spectrum.

    The features are standardised in place, with 0 in their gaps. White noise has the spectrum 1.
    """
    cdef Py_ssize_t n = features.shape[2], size = 4, column, f
    if not n:
        raise ValueError("expected some rows")
    # The transform is fast at 5, 6, 7 or 8 times a power of two.
    while 2 * size < n:
        size *= 2
    size = ceil_div(n, size // 4) * (size // 4)
    result = np.zeros((3, features.shape[0], features.shape[1]))
    cdef double[:, :, ::1] out = result
    cdef double[:, ::1] kurtosis = out[2]
    out[1, :, :] = 1
    with nogil:
        for column in range(features.shape[0]):
            for f in range(features.shape[1]):
                kurtosis[column, f] = judge_neighbours(
                    &features[column, f, 0], n, &out[0, column, f], &out[1, column, f]
                )
    transform = np.ascontiguousarray(np.fft.rfft(features, size))
    cdef double[:, :, ::1] spectra = transform.view(np.float64)
    with nogil:
        for column in range(features.shape[0]):
            for f in range(features.shape[1]):
                if kurtosis[column, f]:
                    judge_spectrum(
                        &spectra[column, f, 2], size // 2, n, kurtosis[column, f],
                        &out[0, column, f], &out[1, column, f],
                    )
    return result[:2]


cdef double judge_neighbours(double *a, Py_ssize_t n, double *zscore, double *peak) noexcept nogil:
    """Test the correlation of each value with the last one present. Returns the kurtosis, or 0."""
    cdef Py_ssize_t count = 0, i
    cdef double total = 0, squares = 0, fourths = 0, products = 0, scatter = 0, last = 0, value
    for i in range(n):
        value = 0 if isnan(a[i]) else a[i]
        count, total, squares = count + (not isnan(a[i])), total + value, squares + value * value
    cdef double mean = total / max(count, 1), variance = squares / max(count, 1) - mean * mean
    cdef double scale = 1 / sqrt(variance) if variance > 1e-12 * mean * mean + 1e-20 else 0
    for i in range(n):
        if isnan(a[i]):
            a[i] = 0
            continue
        a[i] = value = (a[i] - mean) * scale
        products, scatter = products + value * last, scatter + (value * last) ** 2
        fourths, last = fourths + (value * value) ** 2, value
    if not scale:
        return 0
    # Centring makes the expected sum −1.
    products += 1
    zscore[0] = max(zscore[0], abs(products) / sqrt(max(count, scatter / SMOOTH_SQUARES)))
    # An autoregression with this correlation has the peak (1 + ρ)/(1 − ρ).
    peak[0] = max(peak[0], (count + abs(products)) / max(count - abs(products), 2))
    return n * fourths / count / count


cdef void judge_spectrum(
    double *transform, Py_ssize_t count, Py_ssize_t n, double kurtosis, double *zscore, double *peak
) noexcept nogil:
    """Test the periodogram for many spikes, and each window of 1, 2, 4, ... frequencies.

    A window with d degrees of freedom and the mean v has the deviance d·(v − 1 − ln v).
    """
    cdef Py_ssize_t width = 1, i
    cdef double total = 0, spikes = 0, squares = 0, v, deviance, gain, least
    cdef double *power = transform
    for i in range(count):
        power[i] = transform[2 * i] ** 2 + transform[2 * i + 1] ** 2
        total += power[i]
    total = count / total
    for i in range(count):
        power[i] *= total
        spikes, squares = spikes + max(power[i] - 2, 0), squares + power[i] ** 2
    # Zeros that pad the rows, and rare values, make neighbouring frequencies alike.
    cdef double worth = n / (2.0 * count) / (1 + kurtosis * kurtosis / n)
    cdef double z = max(spikes / count - SPIKE_MEAN, 0) * sqrt(worth * count / SPIKE_VARIANCE)
    zscore[0] = max(zscore[0], z / sqrt(1 + z * SPIKE_SKEWNESS / sqrt(count) / 3))
    peak[0] = max(peak[0], squares / count / 2)
    while count > 1:
        # As v − 1 − ln v < (v − 1)²/2, a lower window cannot pay its cost.
        least = 1 + sqrt(WINDOW_COST / (width * worth))
        for i in range(count):
            if power[i] > least:
                v = power[i]
                deviance = 2 * width * worth * (v - 1 - log(v))
                gain = deviance - WINDOW_COST - PLACE_COST * log(i + 1)
                zscore[0] = max(zscore[0], sqrt(max(gain, 0)))
                peak[0] = max(peak[0], 1 + (v - 1) * (gain - CLEAR_WINDOW) / deviance)
        count, width = count // 2, 2 * width
        for i in range(count):
            power[i] = 0.5 * (power[2 * i] + power[2 * i + 1])
