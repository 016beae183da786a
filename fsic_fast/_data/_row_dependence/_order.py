"""Whether columns follow the order of the rows.

A covariance has the variance Σ f·g over the frequencies, with f and g the spectra of its two
features. So the order is harmless if either side is white noise. If neither is, it raises that
variance by no more than the lower of their two peaks, whichever function the other side offers.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._glance import CLEAR_ORDER
from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._core._whiteness import rough_scores, whiteness
from fsic_fast._data._strata import Strata
from fsic_fast._typing import Floats

# A column is white up to this z-score, which one in thirty passes by chance. The doubt about it
# is then complete within that much more.
WHITE, RAMP = 2.3, 0.5
# A series that is worth under this many rows is like a clock, against which the test would see a
# faint drift in a spread, as returns have. So there a spread is steady only up to that z-score.
SLOW_ROWS, STEADY_SPREAD = 20, 1.3


def ramp(zscores: Any, start: float = WHITE) -> Floats:
    return np.asarray(np.clip((zscores - start) / RAMP, 0, 1))


def clear_zscore(n_rows: int) -> float:
    """The two columns of a pair must pass this too, by the root of their mean square."""
    return math.sqrt((CLEAR_ORDER * math.log(n_rows) + WHITE**2) / 2)


@dataclass(frozen=True, eq=False)
class Series:
    """Columns on some rows in their order, of shape (columns, rows)."""

    values: Floats
    is_label: NDArray[np.uint8]
    # The score and its square, of shape (columns, 2, rows), as `rough_scores` has them.
    scores: Floats
    # Against white noise, and the highest value of the spectrum.
    zscores: Floats
    peaks: Floats
    # The z-score of the square alone.
    spread_zscores: Floats

    @classmethod
    def of(cls, values: Floats, is_label: NDArray[np.uint8], strata: Strata | None) -> "Series":
        """The `strata` are what the test takes out exactly."""
        score = score_of(uniform_ranks(values))
        scores, labels = np.stack([score, score * score], axis=1), np.flatnonzero(is_label)
        scores[labels] = rough_scores(values[labels], is_label[labels])
        scores = with_new_means(scores, strata) if strata else scores
        zscores, peaks = whiteness(scores.copy())
        return cls(values, is_label, scores, zscores.max(axis=1), peaks.max(axis=1), zscores[:, 1])

    @property
    def slowness(self) -> Floats:
        return ramp(self.peaks * SLOW_ROWS / self.values.shape[1], 1)


def score_of(ranks: Floats) -> Floats:
    """The test's own score, which is nearly a normal one."""
    centred = 2 * ranks - 1
    squares = centred * centred
    return np.asarray(centred * (1 + 0.9 * squares * squares * squares))


def doubt_of(x: Series, y: Series) -> Floats:
    """Return for each pair of columns, from 0 to 1, how clearly both follow the order."""
    weaker = np.minimum.outer(ramp(x.zscores), ramp(y.zscores))
    weaker = np.maximum(weaker, np.maximum(_of_spreads(x, y), _of_spreads(y, x).T))
    both = np.sqrt(np.add.outer(x.zscores**2, y.zscores**2) / 2)
    return np.asarray(weaker * ramp(both, clear_zscore(x.values.shape[1])))


def _of_spreads(x: Series, y: Series) -> Floats:
    return np.outer(x.slowness, ramp(y.spread_zscores, STEADY_SPREAD))


def inflation_of(x: Series, y: Series) -> Floats:
    """Return the lower peak of each pair. That of a faint drift is hardly resolved, so against a
    slow series it counts as if all its evidence lay in one frequency."""

    def peaks(own: Series, other: Series) -> Floats:
        faint = np.minimum(own.zscores**2, CLEAR_ORDER * math.log(own.values.shape[1])) / 2
        return np.asarray(np.maximum(own.peaks[:, None], np.outer(faint, other.slowness)))

    return np.minimum(peaks(x, y), peaks(y, x).T)


def with_new_means(features: Floats, strata: Strata) -> Floats:
    """Replace each stratum's mean by one that white noise of its spread could have.

    Centring alone would make the rows of a stratum look negatively correlated.
    """
    centred = strata.less_means(features)
    squares, counts = strata.sums_and_counts(centred * centred)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(strata.sizes))
    means = signs * np.sqrt(squares / np.maximum(counts * (counts - 1), 1))
    return np.asarray(centred + means.take(strata.codes, axis=-1))
