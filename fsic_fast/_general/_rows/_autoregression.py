"""What is new in each row of a series: the residuals of an AR(1) fit, across gaps too."""

import math

import numpy as np

from fsic_fast._typing import Flags, Floats, Indices


def autoregression_residuals(values: Floats, scores: Floats) -> Floats:
    """Fit the slope to the `scores`. Both have the shape (series, rows), and are centred.

    One row of scores serves all series.
    """
    if not np.isnan(scores.sum()):
        slopes = _slopes(scores[:, 1:], scores[:, :-1])[:, None]
        residuals = np.empty_like(values)
        residuals[:, 1:] = values[:, 1:] - slopes * values[:, :-1]
        # The first row has no predictor. This keeps the variance of a stationary series.
        residuals[:, :1] = values[:, :1] * np.sqrt(np.maximum(1 - slopes * slopes, 0))
        return residuals
    residuals, patterns = np.full_like(values, np.nan), dict[bytes, list[int]]()
    for series, bits in enumerate(np.packbits(values == values, axis=1)):
        patterns.setdefault(bits.tobytes(), []).append(series)
    for alike in patterns.values():
        rows = np.flatnonzero(values[alike[0]] == values[alike[0]])
        if len(rows) > 1:
            block = np.ix_(np.array(alike), rows)
            own = scores[block] if len(scores) > 1 else scores[:, rows]
            residuals[block] = _across_gaps(values[block], own, np.diff(rows))
    return residuals


def _across_gaps(values: Floats, scores: Floats, steps: Indices) -> Floats:
    """After k usual steps the slope is φᵏ, and the residual's variance (1 − φ²ᵏ)/(1 − φ²)."""
    usual = np.bincount(steps).argmax()
    now, before = scores[:, 1:][:, steps == usual], scores[:, :-1][:, steps == usual]
    is_pair = ~np.isnan(now + before)
    slopes = _slopes(np.where(is_pair, now, 0), np.where(is_pair, before, 0))[:, None]
    distinct, places = np.unique(steps / usual, return_inverse=True)
    sizes = np.abs(slopes, dtype=float).clip(1e-9, 1 - 1e-9)
    powers = np.where(slopes < 0, np.cos(np.pi * distinct), 1) * sizes**distinct
    spreads = np.sqrt((1 - sizes ** (2 * distinct)) / (1 - sizes**2))
    later = values[:, 1:] - powers[:, places] * values[:, :-1]
    if len(distinct) > 1:
        from scipy.ndimage import uniform_filter1d  # slow to import

        # A drift adds up over a gap, which would mark the rows after those that two series share.
        reach = ((1 - sizes**distinct) / (1 - sizes))[:, places]
        window = 2 * math.isqrt(len(steps)) + 1
        later -= reach * uniform_filter1d(later, window) / uniform_filter1d(reach, window)
    later /= spreads[:, places]
    return np.hstack([values[:, :1] * np.sqrt(1 - sizes**2), later])


def _slopes(now: Floats, before: Floats) -> Floats:
    product, *squares = (
        np.einsum("ij,ij->i", a, b) for a, b in ((now, before), (now, now), (before, before))
    )
    return np.asarray(2 * product / (sum(squares) + 1e-30))


def regularity(is_present: Flags | Floats) -> float:
    """Return the share of the steps between rows that have the commonest length."""
    steps = np.diff(np.flatnonzero(is_present))
    return float(np.bincount(steps, minlength=1).max() + 1) / (len(steps) + 1)
