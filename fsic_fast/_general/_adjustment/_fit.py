"""Takes given numbers out of each column's features. All rows are in memory."""

from typing import NamedTuple

import numpy as np

from fsic_fast._data._outliers import far_cells, scaled
from fsic_fast._data._strata import tie_chance
from fsic_fast._data._weights import weighted_quantiles
from fsic_fast._general._adjustment._doubts import beside_level
from fsic_fast._general._adjustment._layout import GivenLayout
from fsic_fast._general._adjustment._neighbours import Nearness
from fsic_fast._general._adjustment._network import MANY_INPUTS
from fsic_fast._general._adjustment._projection import Numbers
from fsic_fast._general._adjustment._regression import FeaturesOf, Fitted, Regression, warped
from fsic_fast._general._features._coarse import N_RESIDUAL_DETAIL, N_SMOOTH, gram_schmidt
from fsic_fast._general._features._of_rows import RankFeatures
from fsic_fast._typing import Floats, Floats32

# Among standardised columns: two that correlate at 0.96 differ by this variance. Without their
# difference as a column, nearly collinear ones have a size higher by 0.9.
MINOR_VARIANCE = 0.04
# What is given determines a column if it leaves less than this share of its variance.
ROUNDING_SHARE = 1e-9
# It does, or nearly does, if the fit leaves less than these, and the rest still follows it.
# A fit in single precision leaves about 1e-6.
DETERMINED_SHARE, NEARLY_DETERMINED_SHARE, CLEAR_MISFIT = 1e-5, 0.003, 3
# With less left than this, a column may be an exact function that the fit only nears.
SMALL_SHARE = 0.1
# Two rows of a continuous column tie with at most this chance.
MAX_TIES = 0.02
# Relative to the mean. A lighter row's residual would be lost in the rounding of single precision.
LEAST_WEIGHT = 1e-5


class FittedColumn(NamedTuple):
    fit: Fitted
    is_determined: bool
    is_nearly_determined: bool


class NumberFit:
    def __init__(
        self, layout: GivenLayout, nearness: Nearness | None, weights: Floats | None
    ) -> None:
        self._numbers, self._layout = np.array(layout.numbers), layout
        self.z = _with_minor_axes(warped(self._numbers))
        total = _total(self._numbers) if len(self._numbers) >= MANY_INPUTS else None
        if weights is not None:
            weights = np.maximum(weights / weights.mean(), LEAST_WEIGHT).astype(np.float32)
        self._given = Numbers(self.z.astype(np.float32), total, nearness, weights)
        self._regressions: dict[bytes, Regression] = {}

    def of_numbers(self, column: Floats, n_waves: int) -> FittedColumn:
        """Return the smooth features and the detail of the residuals, and the column's detail."""
        values = warped(column[None])[0]
        # The residuals of a discrete column would rank by its fit, which is a function of z.
        is_continuous = tie_chance(values) <= MAX_TIES

        def features(part: Floats, residuals: Floats, weights: Floats32 | None) -> Floats32:
            # Where z leaves little, a wave of the column is a wave of z, too fine to be fitted.
            towards_residuals = np.clip(1.5 - residuals.var() / (2 * SMALL_SHARE), 0, 1)
            own = part + towards_residuals * (residuals - part)
            both = np.array([residuals, own] if is_continuous else [part, part])
            sample = both if weights is None else weighted_quantiles(both, weights.astype(float))
            ranks = RankFeatures(sample, len(part), n_waves)
            smooth = ranks.smooth(both)[:N_SMOOTH]
            # Drop those that repeat others now, before rounding tells them apart.
            maps = gram_schmidt((smooth @ smooth.T)[None].astype(float) / len(part))
            of_residuals, of_column = np.split(ranks.detail(both), 2)
            detail = of_residuals[:N_RESIDUAL_DETAIL], of_column
            return np.vstack([maps[0].astype(np.float32) @ smooth, *detail])

        fit = self._adjust(values, features)
        share = _share_left(values, fit.residuals)
        return _judged(fit, share, share < SMALL_SHARE and self._is_plain_function(column))

    def of_labels(self, indicators: Floats32) -> FittedColumn:
        """Each indicator is fitted alone. Together they have one leverage and one lack of fit."""
        fits = [
            self._adjust(own, lambda part, *_: part[None].astype(np.float32)) for own in indicators
        ]
        *_, features, factors, lack_of_fit = (
            np.concatenate(each) for each in zip(*fits, strict=True)
        )
        joint = np.array([lack_of_fit.sum() / len(fits) ** 0.5])
        fit = Fitted(features[0], features[0], features, factors.mean(keepdims=True), joint)
        return _judged(fit, _share_left(indicators, features), False)

    def _adjust(self, values: Floats, features: FeaturesOf) -> Fitted:
        """Fit on the rows that a column has."""
        is_present = values == values
        key = np.packbits(is_present).tobytes()
        if (regression := self._regressions.get(key)) is None:
            regression = Regression(
                self._given.in_rows(is_present), self._layout.in_rows(is_present)
            )
            self._regressions = {key: regression}
        own = values[is_present].astype(float)
        found = regression.adjust(own - own.mean(), features)
        if is_present.all():
            return found
        whole = np.full((2 + len(found.features), len(values)), np.nan, np.float32)
        whole[:, is_present] = np.vstack(found[:3])
        return found._replace(residuals=whole[0], prediction=whole[1], features=whole[2:])

    def _is_plain_function(self, values: Floats) -> bool:
        """Tell whether a column is monotone in one given column, or linear in all."""
        is_present = values == values
        values, z = values[is_present], self._numbers[:, is_present]
        for own in z:
            order = np.argsort(own)
            ordered, is_tie = values[order], own[order][1:] == own[order][:-1]
            rises, falls = ordered[1:] > ordered[:-1], ordered[1:] < ordered[:-1]
            if not (rises.any() and falls.any()) and not (rises | falls)[is_tie].any():
                return True
        # A row that is huge on both sides would pass for a perfect fit.
        both = np.vstack([values, z])
        is_far = far_cells(both)
        both = scaled(both, is_far)[:, ~is_far.any(axis=0)]
        if both.shape[1] <= len(both):
            return False
        values, z = both[0] - both[0].mean(), both[1:] - both[1:].mean(axis=1, keepdims=True)
        rest = values - np.linalg.lstsq(z.T, values, rcond=None)[0] @ z
        return bool(rest @ rest < 1e-20 * (values @ values))


def _judged(fit: Fitted, share: float, is_plain_function: bool) -> FittedColumn:
    is_misfitted = bool(fit.lack_of_fit[0] > CLEAR_MISFIT)
    is_determined = is_plain_function or share < (
        DETERMINED_SHARE if is_misfitted else ROUNDING_SHARE
    )
    fit = fit._replace(lack_of_fit=beside_level(fit.lack_of_fit, fit.lack_of_fit[0]))
    is_near = is_misfitted and share < NEARLY_DETERMINED_SHARE and not is_determined
    return FittedColumn(fit, is_determined, is_near)


def _share_left(before: Floats, after: Floats) -> float:
    before = before - np.nanmean(before, axis=-1, keepdims=True)
    return float(np.nansum(after**2) / (np.nansum(before**2) + 1e-300))


def _total(numbers: Floats) -> Floats32:
    """In many columns, no search finds a direction that shows no trend. The one that people use,
    as in the score of a questionnaire, is their sum."""
    total = warped((numbers / len(numbers)).sum(axis=0, keepdims=True))[0]
    low, high = np.nanmin(total), np.nanmax(total)
    return np.asarray((total - low) / (high - low or 1), np.float32)


def _with_minor_axes(z: Floats) -> Floats:
    """Add the small differences of nearly collinear columns as columns, for the fit to see."""
    present = z[:, z[0] == z[0]]
    variances, axes = np.linalg.eigh(present @ present.T / present.shape[1])
    is_minor = (variances < MINOR_VARIANCE) & (variances > 1e-12)
    return np.vstack([z, warped(axes[:, is_minor].T @ z)]) if is_minor.any() else z
