"""Whether a sort of independent rows explains why two columns follow their order.

In a table that is sorted by x, y follows the order only as far as it follows x. What is left of it,
after a short *account* by x, is white noise. What is left of an unrelated series is not.
"""

from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._core._ties import are_whole
from fsic_fast._data._row_dependence._curves import is_curve, is_second_key
from fsic_fast._data._row_dependence._order import WHITE, Series, ramp, score_of, with_new_means
from fsic_fast._data._row_dependence._residuals import (
    WHITE_RESIDUALS,
    beside_runs,
    doubt_about,
    less_fit,
    short_memory,
    within_cycles,
)
from fsic_fast._data._strata import Strata
from fsic_fast._typing import Flags, Floats

# An account has a term for every this many rows, as more would whiten any short series. It has at
# most the second number of terms, or the third if the table is sorted by x.
ROWS_PER_TERM, MAX_TERMS, MAX_SORTED_TERMS = 15, 6, 64
# It also has a power of x's values for every this many rows.
ROWS_PER_POWER = 500
# It gives a mean to each label, and to each whole number if those have this many rows on average.
ROWS_PER_MEAN = 6
# A label that the table is sorted by names its units, if it has this many and y jumps between them.
# Else they may be stretches of one series.
MIN_UNITS = 10
# With fewer, the units are stacked samples if y's level jumps between two of them by this many
# times its largest other jump. A level is a mean over a fifth of the shortest run, or that many
# rows. Independent walks get there in under 1% of samples, even with Cauchy steps.
STACKED_JUMP, LEVELS_PER_RUN, MAX_LEVEL_ROWS = 2, 5, 20
# An account by ranks leaves this share of the variance as noise, or else y turns back in that share
# of the rows, where a walk does in 1/2 and noise in 2/3. Two series that both rise do neither.
MIN_NOISE_SHARE, MIN_TURNS = 0.05, 0.55


class Account(NamedTuple):
    """Arrays with an entry for each pair of columns, or each other column."""

    # The share of the doubt that is left.
    doubt: Floats
    # A bound on the inflation, if all that is left is a likeness of near rows; else infinite.
    inflation: Floats

    @classmethod
    def none(cls, shape: Any) -> "Account":
        return cls(np.ones(shape), np.full(shape, np.inf))

    def best(self, other: "Account") -> "Account":
        return Account(*map(np.minimum, self, other))


def account_for(x: Series, y: Series, is_wanted: Flags, *, is_one_test: bool) -> Account:
    """Try each side on the other. In one test, any column of a side may give the account."""

    def by(own: Series, other: Series, pairs: Flags) -> Account:
        found = _by_columns(own, other, pairs)
        return Account(*(m.min(axis=0, keepdims=True) for m in found)) if is_one_test else found

    forth = by(x, y, is_wanted)
    back = forth if x is y else by(y, x, (is_wanted & (forth.doubt > 0)).T)
    found = forth.best(Account(back.doubt.T, back.inflation.T))
    is_open = is_wanted & (found.doubt > 0)
    of_x = _by_trends(x, is_open.any(axis=1))
    of_y = of_x if x is y else _by_trends(y, is_open.any(axis=0))
    return found._replace(doubt=np.minimum(found.doubt, np.maximum.outer(of_x, of_y)))


def _by_columns(x: Series, y: Series, is_wanted: Flags) -> Account:
    found = Account.none(is_wanted.shape)
    for column in np.flatnonzero(is_wanted.any(axis=1)):
        others, values = np.flatnonzero(is_wanted[column]), x.values[column]
        rows = np.flatnonzero(values == values)
        found.doubt[column, others], found.inflation[column, others] = _by_column(
            values[rows],
            bool(x.is_label[column]),
            y.values[others].take(rows, axis=-1),
            y.is_label[others] > 0,
            y.scores[others].take(rows, axis=-1),
        )
    return found


def _by_column(x: Floats, is_label: bool, y: Floats, are_labels: Flags, scores: Floats) -> Account:
    """Account for some columns y, which have these `scores`."""
    found, n_runs = Account.none(len(y)), 1 + int(np.count_nonzero(x[1:] != x[:-1]))
    is_sorted = bool((x[1:] >= x[:-1]).all() or (x[1:] <= x[:-1]).all())
    if is_label or are_whole(x):
        strata = Strata(np.unique(x, return_inverse=True)[1])
        is_sorted |= is_label and len(strata.sizes) == n_runs
        if is_label or len(strata.sizes) * ROWS_PER_MEAN <= len(x):
            residuals = with_new_means(scores, strata)
            bound = np.minimum(short_memory(residuals), beside_runs(residuals, scores, n_runs))
            found = Account(doubt_about(residuals), bound)
            if is_label and is_sorted and n_runs >= MIN_UNITS:
                found.doubt[:] *= 1 - ramp(_jumps_between_runs(x, y, are_labels), WHITE_RESIDUALS)
            elif is_label and is_sorted:
                found.doubt[:] *= 1 - ramp(_jump_ratio(strata, y) * ~are_labels, STACKED_JUMP)
            if period := _period_of(x, len(strata.sizes)):
                found = found.best(Account(found.doubt, within_cycles(residuals, scores, period)))
    if not is_label:
        found = found.best(_by_ranks(x, scores, is_sorted=is_sorted))
    if is_sorted and found.doubt.any():
        found.doubt[is_second_key(x, y, are_labels)] = 0
        if not is_label and (is_open := (found.doubt > 0) & ~are_labels).any():
            found.doubt[is_open] *= ~is_curve(x, y[is_open])
    return found


def _jumps_between_runs(x: Floats, y: Floats, are_labels: Flags) -> Floats:
    """Return Wilcoxon's z-score for y's steps where x changes, against its other steps."""
    steps = np.abs(np.diff(y.clip(-1e300, 1e300)))
    steps[are_labels] = np.sign(steps[are_labels])
    ranks = uniform_ranks(steps)[:, x[1:] != x[:-1]] - 0.5
    counts = np.count_nonzero(ranks == ranks, axis=1)
    return np.asarray(np.nansum(ranks, axis=1) * np.sqrt(12 / np.maximum(counts, 1)))


def _jump_ratio(runs: Strata, y: Floats) -> Floats:
    """Return y's largest jump between two runs, over the largest that the runs' means leave."""
    width = min(int(runs.sizes.min()) // LEVELS_PER_RUN, MAX_LEVEL_ROWS)
    if not width or len(runs.sizes) < 2:
        return np.zeros(len(y))

    def jumps(values: Floats) -> Floats:
        sums = np.pad(values, [(0, 0), (1, 0)]).cumsum(axis=1)
        levels = sums[:, width:] - sums[:, :-width]
        return np.asarray(np.abs(levels[:, width:] - levels[:, :-width]))

    ranks = uniform_ranks(y)
    totals, counts = runs.sums_and_counts(ranks)
    means = np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)[:, runs.codes]
    residuals, starts = np.nan_to_num(ranks - means), np.flatnonzero(np.diff(runs.codes)) + 1
    # Only a jump that the rows beside it show counts, and none beside a run of gaps.
    between = jumps(np.nan_to_num(means) + residuals)[:, starts - width]
    between *= ~np.isnan(means[:, starts] + means[:, starts - 1])
    return np.asarray(between.max(axis=1) / (jumps(residuals).max(axis=1) + 1e-12))


def _period_of(x: Floats, n_values: int) -> int:
    """Return the rows after which x starts again, if it is a calendar, such as a month; else 0."""
    starts = np.flatnonzero(x[1:] != x[:-1])
    period = int(starts[n_values] - starts[0]) if len(starts) > 2 * n_values else 0
    return period if period and (x[period:] == x[:-period]).all() else 0


def _by_ranks(x: Floats, scores: Floats, *, is_sorted: bool) -> Account:
    n, u = len(x), uniform_ranks(x[None])[0]
    n_terms = min(n // ROWS_PER_TERM, MAX_SORTED_TERMS if is_sorted else MAX_TERMS)
    n_terms, score = max(n_terms, 4 if is_sorted else 2), score_of(u)
    basis = [score, score * score, *np.cos(np.pi * np.outer(np.arange(1, n_terms - 1), u))]
    # A series' ranks are a rough function of its values, which many rows tell from a smooth one.
    if n_powers := min(n // ROWS_PER_POWER, MAX_TERMS):
        low, high = np.quantile(x.clip(-1e300, 1e300), [0.002, 0.998])
        scaled = 2 * (x.clip(low, high) - low) / (high - low or 1) - 1
        basis += list(np.polynomial.chebyshev.chebvander(scaled, n_powers).T[1:])
    residuals, n_terms = less_fit(scores, np.array(basis)), len(basis)
    trends = np.nan_to_num(scores[:, 0] - _mean(scores[:, 0]))
    squares = (trends * trends).sum(axis=1) + 1e-300
    noise = np.nansum(residuals[:, 0] ** 2, axis=1) / squares
    steps = np.diff(trends)
    turns = (steps[:, 1:] * steps[:, :-1] < 0).mean(axis=1)
    is_fitted = (noise > MIN_NOISE_SHARE) | (turns > MIN_TURNS)
    if not is_sorted:
        # Spreads drift in most series, so another series accounts only for a clear mean.
        is_trend = n * (trends @ score) ** 2 > WHITE**2 * squares * (score @ score)
        is_fitted &= is_trend | (n * (1 - noise) > 2 * n_terms)
    found = Account.none(len(scores))
    found.doubt[is_fitted] = doubt_about(residuals[is_fitted])
    if is_sorted:
        found.inflation[is_fitted] = short_memory(residuals[is_fitted])
    return found


def _mean(values: Floats) -> Floats:
    counts = np.maximum(np.count_nonzero(values == values, axis=-1, keepdims=True), 1)
    return np.asarray(np.nansum(values, axis=-1, keepdims=True) / counts)


def _by_trends(series: Series, is_wanted: Any) -> Floats:
    """A sort by some third column leaves each of these a monotone curve, plus white noise."""
    doubt = np.ones(len(is_wanted))
    for column in np.flatnonzero(is_wanted & (series.is_label == 0)):
        from scipy.optimize import isotonic_regression  # slow to import

        scores = series.scores[column]
        scores = scores[:, scores[0] == scores[0]]
        rises = scores[0] @ np.linspace(-1, 1, scores.shape[1]) > 0
        curve: Any = isotonic_regression(scores[0], increasing=bool(rises)).x
        if np.var(scores[0] - curve) > MIN_NOISE_SHARE * np.var(scores[0]):
            doubt[column] = doubt_about(less_fit(scores[None], np.array([curve, curve**2])))[0]
    return doubt
