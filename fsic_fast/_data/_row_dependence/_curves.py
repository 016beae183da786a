"""Columns that leave no noise for an account to judge, in a table that is sorted by x."""

import numpy as np

from fsic_fast._core._whiteness import rough_scores
from fsic_fast._data._row_dependence._residuals import doubt_about, less_fit
from fsic_fast._typing import Flags, Floats

# Polynomials of these degrees are tried, as far as each term has that many rows.
DEGREES, ROWS_PER_DEGREE = (3, 6, 12, 24, 48), 4
# One of degree k leaves about 0.6/k of a random walk's variance. A curve leaves under this, over k.
CURVE_SHARE = 0.2
# Rounding to four digits leaves less than this share of the variance.
EXACT_SHARE = 1e-7
# Months differ by a tenth in length.
CLOCK_SPREAD = 0.15


def is_curve(x: Floats, y: Floats) -> Flags:
    """Tell which columns are a function of x, with little noise or none.

    Their ranks have kinks where their values have none, so this looks at the values.
    """
    # Scaled, so that squares stay finite.
    x, y = (
        own / (np.nan_to_num(np.abs(own)).max(-1, keepdims=True) + 1e-300)
        for own in (x.clip(-1e300, 1e300), y.clip(-1e300, 1e300))
    )
    runs, rises = np.diff(x), np.diff(y)
    now, before = rises[:, 1:] * runs[:-1], rises[:, :-1] * runs[1:]
    is_straight = (np.abs(now - before) < 0.01 * np.abs(now)).mean(axis=1) > 0.5
    # Two series may both rise by chance, but not if one is the clock, or a rounding of the other.
    is_monotone = ~((rises > 0).any(axis=1) & (rises < 0).any(axis=1)) & (rises != 0).any(axis=1)
    is_clock = np.ptp(runs) < CLOCK_SPREAD * np.abs(runs).max()
    is_monotone &= is_clock | ((rises == 0).mean(axis=1) > 0.5)
    found = (is_straight | is_monotone) & ~(np.abs(rises[:, runs == 0]) > 0).any(axis=1)

    scaled, total = 2 * (x - x[0]) / (x[-1] - x[0] or 1) - 1, None
    for degree in (0, *(own for own in DEGREES if own * ROWS_PER_DEGREE <= len(x))):
        residuals = less_fit(y, np.polynomial.chebyshev.chebvander(scaled, degree).T)
        squares = np.nansum(residuals**2, axis=1)
        total = squares if total is None else total
        if (is_close := squares * degree < CURVE_SHARE * total * bool(degree)).any():
            noise = rough_scores(residuals, np.zeros(len(y), np.uint8))[:, :1]
            found |= is_close & ((squares < EXACT_SHARE * total) | (doubt_about(noise) == 0))
    return np.asarray(found)


def is_second_key(x: Floats, y: Floats, are_labels: Flags) -> Flags:
    """Tell by which columns the table is sorted next: they start again with each value of x."""
    is_within, steps = x[1:] == x[:-1], np.diff(y.clip(-1e300, 1e300))
    if is_within.mean() < 0.5 or is_within.all():
        return np.zeros(len(y), bool)
    inside, between = steps[:, is_within], steps[:, ~is_within]
    found = np.zeros(len(y), bool)
    for sign in (-1, 1):
        starts_again = (sign * between < 0).mean(axis=1) > 0.5
        found |= starts_again & ~(sign * inside < 0).any(axis=1) & (sign * inside > 0).any(axis=1)
    # Labels are sorted by a spelling that is not known here, but each then has a single run.
    for place in np.flatnonzero(are_labels & ((between != 0).mean(axis=1) > 0.5)):
        starts = np.flatnonzero(np.append(True, ~is_within | (steps[place] != 0)))
        found[place] = len(np.unique(x[starts] + 1j * y[place, starts])) == len(starts)
    return found
