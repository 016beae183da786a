"""The published formulas in plain, vectorised NumPy: what tests and benchmarks compare with.

Nothing here imports fsic_fast.
"""

import numpy as np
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
