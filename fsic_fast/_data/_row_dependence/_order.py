"""Whether columns follow the order of the rows.

A covariance has the variance Σ f·g over the frequencies, with f and g the spectra of its two
features. So the order is harmless if either side is white noise. If neither is, it raises that
variance by no more than the lower of their two peaks, whichever function the other side offers.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._core._whiteness import quartile_scores, whiteness
from fsic_fast._data._strata import Strata
from fsic_fast._typing import Floats

# A column is white up to this z-score, which one in thirty passes by chance. The doubt about it
# is then complete within that much more.
WHITE, RAMP = 2.3, 0.5
# Fewer rows cannot show an order, and no model of it could be fitted.
MIN_ORDERED_ROWS = 16


def ramp(zscores: Any, start: float = WHITE) -> Floats:
    return np.asarray(np.clip((zscores - start) / RAMP, 0, 1))


def clear_zscore(n_rows: int) -> float:
    """One column of a pair must pass this too. It grows as Schwarz's criterion does, since more
    rows show an order that is too faint to do harm."""
    return math.sqrt(2.5 * math.log(n_rows))


@dataclass(frozen=True, eq=False)
class Series:
    """Columns on some rows in their order, of shape (columns, rows)."""

    values: Floats
    is_label: NDArray[np.uint8]
    # What the test takes out exactly, if anything.
    strata: Strata | None
    # Against white noise, and the highest value of the spectrum.
    zscores: Floats
    peaks: Floats

    @classmethod
    def of(
        cls, values: Floats, is_label: NDArray[np.uint8], strata: Strata | None = None
    ) -> "Series":
        scores = quartile_scores(values, is_label)
        found = whiteness(with_new_means(scores, strata) if strata else scores)
        return cls(values, is_label, strata, found[0], found[1])

    @cached_property
    def scores(self) -> Floats:
        """A trend and a bend, as `quartile_scores` has them but finer, and centred."""
        ranks = uniform_ranks(self.values) - 0.5
        scores = np.stack([ranks, ranks * ranks], axis=1)
        labels = np.flatnonzero(self.is_label)
        scores[labels] = quartile_scores(self.values[labels], self.is_label[labels])
        return with_new_means(scores, self.strata) if self.strata else scores


def doubt_of(x: Series, y: Series) -> Floats:
    """Return for each pair of columns, from 0 to 1, how clearly both follow the order."""
    start = clear_zscore(x.values.shape[1])
    weaker = np.minimum.outer(ramp(x.zscores), ramp(y.zscores))
    return np.asarray(weaker * np.maximum.outer(ramp(x.zscores, start), ramp(y.zscores, start)))


def with_new_means(features: Floats, strata: Strata) -> Floats:
    """Replace each stratum's mean by one that white noise of its spread could have.

    Centring alone would make the rows of a stratum look negatively correlated.
    """
    centred = strata.less_means(features)
    squares, counts = strata.sums_and_counts(centred * centred)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(strata.sizes))
    means = signs * np.sqrt(squares / np.maximum(counts * (counts - 1), 1))
    return np.asarray(centred + means.take(strata.codes, axis=-1))
