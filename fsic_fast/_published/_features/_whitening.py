"""Two ways to make features uncorrelated.

`whitener` gives every feature the same say, whatever its scale. `principal_whitener` is for
features on one scale, where a direction of little variance is a fine detail, and is cut off.
"""

import numpy as np

from fsic_fast._typing import Floats

# Directions with less than this share of the largest eigenvalue are dropped.
RANK_TOLERANCE = 1e-6


def principal_whitener(gram: Floats, cutoff: float) -> Floats:
    """Return W with W·gram·Wᵀ = I, on the eigenvalues above `cutoff` times the largest."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > cutoff * np.abs(values).max()
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T)


def whitener(covariance: Floats, reg: float) -> Floats:
    """Return W with ‖u W‖² = uᵀ(Σ + reg·I)⁻¹u. Leading axes are batches.

    The solve is on the correlation scale, because kernel values differ by many
    orders of magnitude. A dropped direction is a column of zeros.
    """
    if reg:
        covariance = covariance + reg * np.eye(covariance.shape[-1])
    scale = np.maximum(covariance.diagonal(0, -2, -1), np.finfo(float).tiny)[..., None] ** -0.5
    values, vectors = np.linalg.eigh(covariance * scale * scale.swapaxes(-1, -2))
    floor = (np.finfo(float).eps if reg else RANK_TOLERANCE) * np.abs(values[..., -1:])
    weights = np.where(values > floor, values, np.inf) ** -0.5
    whitening: Floats = vectors * scale * weights[..., None, :]
    return whitening
