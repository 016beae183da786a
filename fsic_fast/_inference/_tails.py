"""Closed-form tail probabilities, as logarithms that stay finite."""

import math

import numpy as np
from scipy import special

from fsic_fast._typing import Floats


def log_gamma_tail(shape: float, x: float) -> float:
    """Return log P(X ≥ x) for X ~ Gamma(shape, 1). χ²(df) is twice Gamma(df/2)."""
    tail = float(special.gammaincc(shape, max(x, 0.0)))
    if tail > 1e-290:
        return math.log(tail)
    # Legendre's continued fraction, which converges at once this far out.
    fraction = 0.0
    for k in range(20, 0, -1):
        fraction = k * (k - shape) / (x + 2 * k + 1 - shape - fraction)
    return shape * math.log(x) - x - math.lgamma(shape) - math.log(x + 1 - shape - fraction)


def poisson_deviance(squared_z: Floats, excess: Floats) -> Floats:
    """Return what z² is worth if it comes from a count that is 1 + `excess` times its mean."""
    t = np.maximum(excess, 1e-4)
    return squared_z * 2 * ((1 + t) * np.log1p(t) - t) / t**2


def log_conservative_tail(zscores: Floats, kurtosis_products: Floats, n: int) -> float:
    """Return a log p-value for the largest z-score that allows for rare values.

    Each z gets the tail of a Poisson count whose jump size matches its kurtosis, in
    the signed-root form of Bennett's bound; Bonferroni covers signs and features.
    It is an approximation whose size is measured, not a proved bound.
    """
    deviance = poisson_deviance(zscores**2, np.abs(zscores) * np.sqrt(kurtosis_products / n))
    tail = float(special.log_ndtr(-math.sqrt(deviance.max())))
    return min(0.0, math.log(2 * zscores.size) + tail)
