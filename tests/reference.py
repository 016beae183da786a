"""The published formulas in plain, vectorised NumPy: what tests and benchmarks compare with.

Nothing here imports fsic_fast.
"""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import stats


def as_matrix(values):
    values = np.asarray(values, dtype=float)
    return values.reshape(len(values), -1)


def gaussian(locations, rows, bandwidth):
    """The J × n matrix exp(-|v - x|² / 2σ²), by one matrix product."""
    locations, rows = as_matrix(locations), as_matrix(rows)
    if np.ndim(bandwidth):
        locations, rows, bandwidth = locations / bandwidth, rows / bandwidth, 1.0
    squared = (locations**2).sum(1)[:, None] - 2 * locations @ rows.T + (rows**2).sum(1)
    return np.exp(squared * (-0.5 / bandwidth**2))


def witness_and_covariance(K, L):
    """û and ΓΓᵀ/n."""
    n = K.shape[1]
    u = (K * L).sum(1) / (n - 1) - K.sum(1) * L.sum(1) / (n * (n - 1))
    gamma = (K - K.mean(1, keepdims=True)) * (L - L.mean(1, keepdims=True)) - u[:, None]
    return u, gamma @ gamma.T / n


def null_covariance(K, L):
    n = K.shape[1]
    return np.atleast_2d(np.cov(K) * np.cov(L)) * n / (n - 1)


def statistic(K, L, whiten="sample", reg=0.0):
    u, covariance = witness_and_covariance(K, L)
    if whiten == "null":
        covariance = null_covariance(K, L)
    return K.shape[1] * u @ np.linalg.solve(covariance + reg * np.eye(len(u)), u)


def nfsic(x, y, v, w, bandwidth_x, bandwidth_y, reg=1e-8):
    """The published test: its statistic and χ² p-value."""
    value = statistic(gaussian(v, x, bandwidth_x), gaussian(w, y, bandwidth_y), reg=reg)
    return value, stats.chi2.sf(value, len(v))


def centre(gram):
    H = np.eye(len(gram)) - 1 / len(gram)
    return H @ gram @ H


def hsic(K, L):
    """⟨HKH, HLH⟩/n² for two n × n kernel matrices."""
    return (centre(K) * centre(L)).mean()


def rank_features(ranks):
    """The trend, the extremes, the wave and the bend of ranks in (0, 1), as columns."""
    u = 2 * ranks - 1
    trend, cosine = u + 0.6 * u**5, (3 * u - u**3) / 2
    return np.c_[trend, trend**2, Chebyshev.basis(3)(cosine), Chebyshev.basis(2)(cosine)]


def gamma_score(value, mean, variance):
    """Barndorff-Nielsen's r* for a gamma variable with these moments."""
    shape, ratio = mean**2 / variance, max(value / mean, 1e-9)
    wald = (ratio - 1) * shape**0.5
    root = np.sign(wald) * (2 * shape * (ratio - 1 - np.log(ratio))) ** 0.5
    return root + np.log(wald / root) / root


def as_poisson(squared_z, jump):
    """The deviance of a Poisson count with this z², whose steps are `jump` standard deviations."""
    if squared_z * jump == 0:
        return squared_z
    mean = jump**-2
    count = mean + (squared_z * mean) ** 0.5
    return 2 * (count * np.log(count / mean) - count + mean)


def cell_score(value, mean, variance, row_jump, pair_jump):
    """A statistic's normal score: the less of those if pairs of rows, or one count, explain it."""
    excess = value - mean
    by_pairs = (variance * as_poisson(excess**2 / variance, pair_jump)) ** 0.5
    spread_out = gamma_score(mean + min(excess, by_pairs), mean, variance)
    single = max(excess + 1, 0)
    deviance = as_poisson(single, row_jump**0.5)
    deviance -= np.log1p(min((single * row_jump) ** 0.5, deviance) / 4)
    by_count = gamma_score(value - single + deviance, mean, 2 * mean)
    if (beyond := deviance - 2 * np.log(2 * mean)) > 0:
        by_count = max(by_count, beyond**0.5)
    return min(spread_out, by_count)
