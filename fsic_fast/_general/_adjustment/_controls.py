"""What is controlled for: labels as exact strata, and numbers by regression within those."""

import functools
from typing import NamedTuple

import numpy as np

from fsic_fast._core._lines import orthonormalise
from fsic_fast._data._given import Given
from fsic_fast._data._outliers import far_cells, scaled
from fsic_fast._general._adjustment._regression import Adjusted, Regression, warped
from fsic_fast._general._adjustment._strata import Strata
from fsic_fast._general._features._lines import (
    Columns,
    centred,
    is_continuous,
    label_lines,
    rank_lines,
)
from fsic_fast._typing import Flags, Floats, Floats32, Indices

# Numbers with few values are exact strata too, if a stratum then has this many rows on average.
ROWS_PER_STRATUM = 2
# Beside continuous columns, only those with this few values are, while strata stay that large.
FEW_VALUES, ROWS_PER_FITTED_STRATUM = 4, 50
# Among standardised columns: two that correlate at 0.96 differ by this variance.
MINOR_VARIANCE = 0.04
# Strata determine a column if they leave less than this share of its variance.
ROUNDING_SHARE = 1e-9
# Numbers do, or nearly do, if their fit leaves less than these, and the rest still follows them.
# A fit in single precision leaves about 1e-6.
DETERMINED_SHARE, NEARLY_DETERMINED_SHARE, CLEAR_MISFIT = 1e-5, 0.003, 3
# A column with less left than this may be an exact function that the fit only nears.
CHECKED_SHARE = 0.1
# A correlation may vary with up to this many columns of z, or strata.
MAX_MODIFIERS = 16


class Features(NamedTuple):
    """Some columns' lines, centred, with NaN in missing rows."""

    # The ordered columns less their fit, and their lines, of shape (columns, depth, rows).
    levels: Floats
    numbers: Floats32
    labels: list[Floats32]
    # An entry for each group of lines, the ordered columns' first; see `Adjusted`.
    leverage_factors: Floats | None = None
    lack_of_fit: Floats | None = None
    # For each column, the ordered ones first.
    is_determined: Flags | None = None
    is_nearly_determined: Flags | None = None


def plain_features(columns: Columns, depth: int) -> Features:
    levels = columns.values[~columns.is_label]
    labels = [centred(label_lines(codes)) for codes in columns.values[columns.is_label]]
    return Features(levels, centred(rank_lines(levels, depth)), labels)


class Control:
    """`given`, and the phase of a season. A row that misses one of them must miss all values."""

    def __init__(self, given: Given | None, season: Indices | None) -> None:
        self.names = (*(given.names if given else ()), *(() if season is None else ("the season",)))
        self.given, self._is_given = given, given is not None
        labels = [*(given.labels if given else ()), *(() if season is None else (season,))]
        numbers = list(given.numbers) if given else []
        self.present: Flags = given.present if given else np.ones(len(labels[0]), bool)
        n = int(np.count_nonzero(self.present))
        codes = functools.reduce(_crossed, labels, np.zeros(len(self.present), np.int64))

        ranks = [np.unique(column[self.present], return_inverse=True)[1] for column in numbers]
        every = functools.reduce(_crossed, ranks, codes[self.present])
        if not numbers or len(np.unique(every)) * ROWS_PER_STRATUM <= n:
            codes[self.present], numbers = every, []
        for own in ranks if numbers else ():
            finer = _crossed(codes[self.present], own)
            if own.max() < FEW_VALUES and (finer.max() + 1) * ROWS_PER_FITTED_STRATUM <= n:
                codes[self.present] = finer
        self.strata = Strata(np.where(self.present, codes, codes[self.present][0]))
        if len(self.strata.sizes) == n:
            raise ValueError(
                "no two rows agree in all the given labels, so none can be compared. Labels are "
                "crossed, and not additive effects: give fewer, or pass a unit's label as Groups"
            )
        varying = [column for column, own in zip(numbers, ranks, strict=False) if own.any()]
        self.width = len(varying)  # of the columns that are fitted; with none, strata are exact
        self._z = (
            _with_minor_axes(warped(np.where(self.present, varying, np.nan))) if varying else None
        )
        self._numbers = np.array(varying)
        self._regressions: dict[bytes, Regression] = {}

    @functools.cached_property
    def modifiers(self) -> Floats32:
        """Centred functions of what is given, with which a correlation may vary."""
        if not self._is_given:
            return np.empty((0, len(self.present)), np.float32)
        lines = [] if self._z is None else list(np.tanh(self._z))
        if 1 < len(self.strata.sizes) <= MAX_MODIFIERS:
            lines += list(label_lines(np.where(self.present, self.strata.codes, np.nan)))
        stacked = np.array(lines[:MAX_MODIFIERS], np.float32).reshape(-1, len(self.present))
        return np.nan_to_num(centred(stacked))

    def features(self, columns: Columns, depth: int) -> Features:
        values = columns.values[~columns.is_label]
        values = warped(values) if self._is_given else values
        indicators = [label_lines(codes) for codes in columns.values[columns.is_label]]
        if self._z is None:
            return self._within_strata(values, indicators, depth)
        numbers = [self._adjust(own, depth) for own in values]
        labels = [[self._adjust(line, 0) for line in lines] for lines in indicators]
        lines = [np.vstack([each.lines for each in own]) for own in labels]
        levels = np.reshape([own.residuals for own in numbers], values.shape)
        factors = [f for own in numbers for f in own.leverage_factors]
        factors += [np.mean([each.leverage_factors for each in own]) for own in labels]
        # Where the level is clearly misfitted, so is every feature.
        lack_of_fit = [
            m for own in numbers for m in np.maximum(own.lack_of_fit, own.lack_of_fit[0] - 1)
        ]
        lack_of_fit += [
            sum(each.lack_of_fit[0] for each in own) / len(own) ** 0.5 for own in labels
        ]
        stacked = np.reshape([own.lines for own in numbers], (len(values), depth, values.shape[1]))
        left = _shares_left(
            [*zip(values, levels, strict=True), *zip(indicators, lines, strict=True)]
        )
        is_misfitted = (
            np.array(
                [*lack_of_fit[: len(values) * depth : depth], *lack_of_fit[len(values) * depth :]]
            )
            > CLEAR_MISFIT
        )
        is_determined = (left < ROUNDING_SHARE) | (is_misfitted & (left < DETERMINED_SHARE))
        for index in np.flatnonzero(left[: len(values)] < CHECKED_SHARE):
            is_determined[index] |= self._is_plain_function(
                columns.values[~columns.is_label][index]
            )
        is_near = is_misfitted & (left < NEARLY_DETERMINED_SHARE) & ~is_determined
        return Features(
            levels,
            stacked.astype(np.float32),
            lines,
            np.array(factors),
            np.array(lack_of_fit),
            is_determined,
            is_near,
        )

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
        values, z = centred(both[0]), centred(both[1:])
        rest = values - np.linalg.lstsq(z.T, values, rcond=None)[0] @ z
        return bool(rest @ rest < 1e-20 * (values @ values))

    def _within_strata(self, values: Floats, indicators: list[Floats32], depth: int) -> Features:
        less_means = self.strata.less_means
        is_far = far_cells(values)
        values = scaled(values, is_far)
        levels = self._less_near_means(values, is_far)
        numbers = np.asarray(less_means(rank_lines(levels, depth)), np.float32)
        labels = [np.asarray(less_means(lines), np.float32) for lines in indicators]
        # Far values count as no more than near ones, or they alone would be the variance.
        before, after = np.clip(values, -2, 2), np.clip(levels, -2, 2)
        left = _shares_left(
            [*zip(before, after, strict=True), *zip(indicators, labels, strict=True)]
        )
        sizes = self.strata.sizes
        # Each row of a stratum of m has the leverage 1/m.
        factor = max((sizes - 1).sum(), 1) / max(((sizes - 1) ** 2 / sizes).sum(), 0.5)
        return Features(
            levels,
            numbers,
            labels,
            np.full(len(values) * depth + len(labels), factor),
            None,
            left < ROUNDING_SHARE,
            np.zeros(len(left), bool),
        )

    def _less_near_means(self, values: Floats, is_far: Flags) -> Floats:
        """Leave far values out of their stratum's mean, unless they are most of the stratum."""
        strata, near = self.strata, values
        if is_far.any():
            shares = strata.means(np.where(values == values, is_far, np.nan))[0]
            near = np.where(is_far == (shares > 0.5)[:, strata.codes], values, np.nan)
        means = strata.means(near)[0][:, strata.codes]
        # Rounded, so that what is left of a constant stratum does not rank by its last bits.
        units = np.maximum(np.abs(means), 1)
        return np.asarray(np.round((values - means) / units, 13) * units)

    def _adjust(self, values: Floats, depth: int) -> Adjusted:
        """Adjust a column, or with a `depth` of 0 an indicator, on the rows that it has."""
        assert self._z is not None
        is_present = values == values
        key = np.packbits(is_present).tobytes()
        if (regression := self._regressions.get(key)) is None:
            codes = self.strata.codes[is_present] if len(self.strata.sizes) > 1 else None
            regression = Regression(self._z[:, is_present], codes)
            self._regressions = {key: regression}
        own = values[is_present].astype(float)
        # The residuals of a discrete column would rank by its fit, which is a function of z.
        is_ranked = depth > 0 and is_continuous(own)

        def features(part: Floats, residuals: Floats) -> Floats32:
            if not depth:
                return part[None].astype(np.float32)
            lines = centred(rank_lines((residuals if is_ranked else part)[None], depth))
            # Drop the lines that repeat others now, before rounding tells them apart.
            orthonormalise(lines)
            return np.asarray(lines[0])

        found = regression.adjust(own - own.mean(), features)
        residuals, lines = (
            np.full(len(values), np.nan),
            np.full((len(found.lines), len(values)), np.nan, np.float32),
        )
        residuals[is_present], lines[:, is_present] = found.residuals, found.lines
        return found._replace(residuals=residuals, lines=lines)


def _with_minor_axes(z: Floats) -> Floats:
    """Add the small differences of nearly collinear columns as columns, for the fit to see."""
    present = z[:, z[0] == z[0]]
    variances, axes = np.linalg.eigh(present @ present.T / present.shape[1])
    is_minor = (variances < MINOR_VARIANCE) & (variances > 1e-12)
    return np.vstack([z, warped(axes[:, is_minor].T @ z)]) if is_minor.any() else z


def _crossed(codes: Indices, others: Indices) -> Indices:
    return np.asarray(np.unique(codes * (others.max() + 1) + others, return_inverse=True)[1])


def _shares_left(pairs: list[tuple[Floats, Floats]]) -> Floats:
    return np.array(
        [
            np.nansum(after**2) / (np.nansum(centred(before.copy()) ** 2) + 1e-300)
            for before, after in pairs
        ]
    )
