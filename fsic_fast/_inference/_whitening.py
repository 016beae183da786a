"""The J × J solve."""

import numpy as np

from fsic_fast._typing import Floats

# Directions with less than this share of the largest eigenvalue are dropped.
RANK_TOLERANCE = 1e-6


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
