"""What is left of some columns after a fit, and whether it follows the order of the rows."""

import numpy as np

from fsic_fast._core._whiteness import whiteness
from fsic_fast._data._row_dependence._order import WHITE, ramp
from fsic_fast._data._strata import Strata
from fsic_fast._typing import Floats

# What is left has several features and accounts, each of which may raise a false alarm.
WHITE_RESIDUALS = WHITE + 0.3
# A likeness of near rows, as of a household's members, ends within blocks of this many rows. It
# takes that many blocks to tell.
BLOCK_ROWS, MIN_BLOCKS = 4, 40
# The blocks' variance leaves out what reaches from one into the next.
BLOCK_MARGIN = 1.5
# The means of k runs hold about this times k² the power of the peak that they leave of a walk.
RUN_MARGIN = 3


def less_fit(values: Floats, basis: Floats) -> Floats:
    """Replace each row's least-squares fit by one that white noise could have. Gaps stay NaN."""
    basis = basis - basis.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(basis @ basis.T)
    is_kept = variances > 1e-13 * max(variances[-1], 1e-300)
    basis = (axes[:, is_kept] / np.sqrt(variances[is_kept])).T @ basis
    residuals = values.reshape(-1, values.shape[-1]).copy()
    gaps = np.isnan(residuals).nonzero() if np.isnan(residuals.sum()) else (np.empty(0, int),) * 2
    n_present = np.maximum(basis.shape[1] - np.bincount(gaps[0], minlength=len(residuals)), 1)
    residuals[gaps] = 0
    residuals -= (residuals.sum(axis=1) / n_present)[:, None]
    residuals[gaps] = 0
    # Each further round fits what the zeros in the gaps, or rounding, kept from the last.
    for _ in range(4 if len(gaps[0]) else 2):
        residuals -= (residuals @ basis.T) @ basis
        residuals[gaps] = 0
    spreads = np.sqrt(np.einsum("ij,ij->i", residuals, residuals) / n_present)
    residuals += np.outer(spreads, np.random.default_rng(0).choice([-1.0, 1.0], len(basis)) @ basis)
    residuals[gaps] = np.nan
    return residuals.reshape(values.shape)


def doubt_about(residuals: Floats) -> Floats:
    """Take an array of shape (columns, features, rows). Return 0 for a white column, up to 1."""
    return ramp(whiteness(residuals.copy())[0].max(axis=1), WHITE_RESIDUALS)


def short_memory(residuals: Floats) -> Floats:
    """Return the inflation of a slow function of the rows' places; infinity if blocks of rows are
    not white."""
    n_blocks = residuals.shape[-1] // BLOCK_ROWS
    if n_blocks < MIN_BLOCKS:
        return np.full(len(residuals), np.inf)
    rows = np.nan_to_num(residuals[..., : n_blocks * BLOCK_ROWS])
    sums = rows.reshape(*rows.shape[:2], n_blocks, BLOCK_ROWS).sum(axis=-1)
    ratios = (sums.var(axis=-1) / (BLOCK_ROWS * rows.var(axis=-1) + 1e-300)).max(axis=1)
    return np.where(doubt_about(sums) == 0, BLOCK_MARGIN * np.maximum(ratios, 1), np.inf)


def beside_runs(residuals: Floats, scores: Floats, n_runs: int) -> Floats:
    """Return the inflation of the means of a few runs, such as two stacked samples."""
    shares = np.nanvar(residuals, axis=-1) / (np.nanvar(scores, axis=-1) + 1e-300)
    peaks = (whiteness(residuals.copy())[1] * shares).max(axis=1)
    return np.asarray(np.maximum(RUN_MARGIN * n_runs**2 * peaks, 1))


def within_cycles(residuals: Floats, scores: Floats, period: int) -> Floats:
    """Return the inflation of any function of a calendar, which no slower change can reach."""
    own = Strata(np.arange(residuals.shape[-1]) // period).less_means(residuals)
    shares = np.nanvar(own, axis=-1) / (np.nanvar(scores, axis=-1) + 1e-300)
    return np.asarray(np.maximum(BLOCK_MARGIN * whiteness(own)[1] * shares, 1).max(axis=1))
