"""Principal components of a side's scores, from a sample."""

import numpy as np

from fsic_fast._general._features._groups import kept_share
from fsic_fast._typing import Floats32

# The budget of a side's columns. Beyond it their cosines thin out, and so do the components
# after the leading ones.
WIDE_COLUMNS, LEADING_COMPONENTS = 128, 64
# Single precision cannot resolve a component under this share of the largest variance.
MIN_VARIANCE_SHARE = 1e-8


def principal_map(scores: Floats32) -> Floats32:
    """Return the map from scores, of shape (scores, rows), to components of unit variance.

    The scores are centred in place.
    """
    size, n = scores.shape
    scores -= scores.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
    share, basis = kept_share(size, WIDE_COLUMNS), None
    if not share:
        # Subspace iteration finds the leading ones (Halko, Martinsson and Tropp, 2011).
        basis = np.random.default_rng(0).standard_normal((size, LEADING_COMPONENTS), np.float32)
        basis = np.linalg.qr(scores @ (scores.T @ (scores @ (scores.T @ basis) / n)) / n)[0]
        scores = basis.T @ scores
    precise = scores.astype(np.float64)
    variances, directions = np.linalg.eigh(precise @ precise.T / n)
    # With more components than half the rows, permuting would have too little left to change.
    kept = np.flatnonzero(variances > max(MIN_VARIANCE_SHARE * variances[-1], 1e-10))
    kept = kept[::-1][: n // 2]
    if 0 < share < 1:
        # The least variance may hold the dependence, as in the difference of two close columns.
        is_kept = np.random.default_rng(n).random(len(kept)) < share
        is_kept[:LEADING_COMPONENTS] = True
        kept = kept[is_kept]
    components = directions[:, kept] / np.sqrt(variances[kept])
    components = components if basis is None else basis @ components
    return np.ascontiguousarray(components.T, dtype=np.float32)
