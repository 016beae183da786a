"""Principal components of a side's scores, from a sample."""

import numpy as np

from fsic_fast._typing import Floats32

MAX_COMPONENTS = 128
# Single precision cannot resolve a component under this share of the largest variance.
MIN_VARIANCE_SHARE = 1e-8


def principal_map(scores: Floats32) -> Floats32:
    """Return the map from scores, of shape (scores, rows), to components of unit variance."""
    size, n = scores.shape
    scores = scores - scores.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
    basis = np.eye(min(size, MAX_COMPONENTS), dtype=np.float32)
    if size > MAX_COMPONENTS:
        # Subspace iteration finds the leading ones (Halko, Martinsson and Tropp, 2011).
        basis = np.random.default_rng(0).standard_normal((size, MAX_COMPONENTS // 2), np.float32)
        basis = np.linalg.qr(scores @ (scores.T @ (scores @ (scores.T @ basis) / n)) / n)[0]
        scores = basis.T @ scores
    precise = scores.astype(np.float64)
    variances, directions = np.linalg.eigh(precise @ precise.T / n)
    # With more components than half the rows, permuting would have too little left to change.
    kept = np.flatnonzero(variances > max(MIN_VARIANCE_SHARE * variances[-1], 1e-10))
    kept = kept[::-1][: n // 2]
    components = basis @ (directions[:, kept] / np.sqrt(variances[kept]))
    return np.ascontiguousarray(components.T, dtype=np.float32)
