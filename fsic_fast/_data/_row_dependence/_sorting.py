"""Whether a sort of independent rows explains why two columns follow their order.

In a table that is sorted by x, y follows the order only as far as it follows x. What is left of it,
after a short account by x, is white noise. What is left of an unrelated series is not.
"""

from typing import Any

import numpy as np

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._core._ties import are_whole
from fsic_fast._core._whiteness import quartile_scores, whiteness
from fsic_fast._data._row_dependence._order import WHITE, Series, ramp, with_new_means
from fsic_fast._data._strata import Strata
from fsic_fast._typing import Flags, Floats

# An account has a term for every this many rows, as more would whiten any short series. It has at
# most the second number of terms, or the third if the table is sorted by x.
ROWS_PER_TERM, MAX_TERMS, MAX_SORTED_TERMS = 15, 6, 64
# It may give a mean to each of x's values, if those have this many rows on average.
ROWS_PER_MEAN = 6
# A label that the table is sorted by names its units, if it has this many. Fewer may be stretches
# of one series.
MIN_UNITS = 10
# A trend leaves at least this share of a column's variance as noise, or the column is a series.
MIN_NOISE_SHARE = 0.1
# What is left has several features and accounts, each of which may raise a false alarm.
WHITE_RESIDUALS = WHITE + 0.3


def doubt_after_sorting(x: Series, y: Series, doubt: Floats, *, is_one_test: bool) -> Floats:
    """Return the share of each pair's doubt that is left. In one test, any column may account."""

    def accounts(own: Series, other: Series, is_wanted: Flags) -> Floats:
        found = _accounts(own, other, is_wanted)
        return np.broadcast_to(found.min(axis=0), found.shape) if is_one_test else found

    left = accounts(x, y, doubt > 0)
    left = np.minimum(left, (left if x is y else accounts(y, x, (doubt * left).T > 0)).T)
    is_open = doubt * left > 0
    x_trends = _after_trends(x, is_open.any(axis=1))
    y_trends = x_trends if x is y else _after_trends(y, is_open.any(axis=0))
    return np.minimum(left, np.maximum.outer(x_trends, y_trends))


def _accounts(x: Series, y: Series, is_wanted: Flags) -> Floats:
    left = np.ones(is_wanted.shape)
    for column in np.flatnonzero(is_wanted.any(axis=1)):
        others, values = np.flatnonzero(is_wanted[column]), x.values[column]
        rows = np.flatnonzero(values == values)
        left[column, others] = _after_column(
            values[rows],
            bool(x.is_label[column]),
            y.scores[others].take(rows, axis=-1),
            np.where(y.is_label[others, None], np.nan, y.values[others].take(rows, axis=-1)),
        )
    return left


def _after_column(x: Floats, is_label: bool, scores: Floats, numbers: Floats) -> Floats:
    """Return the doubt that x leaves about each of some columns, given as scores and numbers."""
    n = len(x)
    left: Floats = np.ones(len(scores))
    if is_label or are_whole(x):
        strata = Strata(np.unique(x, return_inverse=True)[1])
        n_runs = 1 + np.count_nonzero(x[1:] != x[:-1])
        if is_label and MIN_UNITS <= len(strata.sizes) == n_runs:
            return 0 * left
        if len(strata.sizes) * ROWS_PER_MEAN <= n:
            left = _doubt_about(with_new_means(scores, strata))
    if is_label:
        return left
    is_sorted = (x[1:] >= x[:-1]).all() or (x[1:] <= x[:-1]).all()
    n_terms = max(min(n // ROWS_PER_TERM, MAX_SORTED_TERMS if is_sorted else MAX_TERMS), 2)
    u = uniform_ranks(x[None])[0]
    basis = np.vstack([u, u * u, np.cos(np.pi * np.outer(np.arange(3, n_terms + 1), u))])
    left = np.minimum(left, _doubt_about(_less_fit(scores, basis)))
    if is_sorted and left.any() and np.abs(x).max() < 1e150:
        left = np.minimum(left, _after_curve(x, numbers.clip(-1e150, 1e150), n_terms))
    return left


def _after_curve(x: Floats, y: Floats, n_terms: int) -> Floats:
    """With little noise, the ranks of a smooth function have kinks that its values lack."""
    scaled = 2 * (x - x[0]) / (x[-1] - x[0]) - 1
    residuals = _less_fit(y, np.polynomial.chebyshev.chebvander(scaled, n_terms).T[1:])
    left = _doubt_about(quartile_scores(residuals, np.zeros(len(y), np.uint8))[:, :1].copy())
    # With no noise at all, y never turns back, or else its slope changes only slowly.
    runs, rises = np.diff(x), np.diff(y)
    is_function = ~(rises[:, runs == 0] ** 2 > 0).any(axis=1)
    is_monotone = ~((rises > 0).any(axis=1) & (rises < 0).any(axis=1))
    now, before = rises[:, 1:] * runs[:-1], rises[:, :-1] * runs[1:]
    is_smooth = (np.abs(now - before) < 0.25 * np.abs(now)).mean(axis=1) > 0.6
    left[is_function & (is_monotone | is_smooth)] = 0
    return np.where((rises == rises).any(axis=1), left, 1)


def _after_trends(series: Series, is_wanted: Any) -> Floats:
    """A sort by some third column leaves each of these a monotone curve, plus white noise."""
    left = np.ones(len(is_wanted))
    for column in np.flatnonzero(is_wanted & (series.is_label == 0)):
        from scipy.optimize import isotonic_regression  # slow to import

        scores = series.scores[column]
        scores = scores[:, scores[0] == scores[0]]
        rises = scores[0] @ np.linspace(-1, 1, scores.shape[1]) > 0
        curve: Any = isotonic_regression(scores[0], increasing=bool(rises)).x
        if np.var(scores[0] - curve) > MIN_NOISE_SHARE * np.var(scores[0]):
            left[column] = _doubt_about(_less_fit(scores[None], np.array([curve, curve**2])))[0]
    return left


def _less_fit(values: Floats, basis: Floats) -> Floats:
    """Replace each row's least-squares fit by one that white noise could have. Gaps stay NaN."""
    variances, axes = np.linalg.eigh((basis := basis - basis.mean(axis=1, keepdims=True)) @ basis.T)
    is_kept = variances > 1e-13 * max(variances[-1], 1e-300)
    basis = (axes[:, is_kept] / np.sqrt(variances[is_kept])).T @ basis
    is_missing = np.isnan(values)
    n_present = np.maximum((~is_missing).sum(axis=-1, keepdims=True), 1)
    residuals = np.where(is_missing, 0, values - np.nansum(values, -1, keepdims=True) / n_present)
    # Each further round fits what the zeros in the gaps, or rounding, kept from the last.
    for _ in range(4 if is_missing.any() else 2):
        residuals -= (residuals @ basis.T) @ basis
        residuals[is_missing] = 0
    spreads = np.sqrt((residuals**2).sum(axis=-1, keepdims=True) / n_present)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(basis))
    return np.where(is_missing, np.nan, residuals + spreads * (signs @ basis))


def _doubt_about(features: Floats) -> Floats:
    return ramp(whiteness(np.ascontiguousarray(features))[0], WHITE_RESIDUALS)
