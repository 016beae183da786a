"""Rows in time order. Stationary series are nearly uncorrelated across frequencies.

So the terms of AᵀB are the products of the two sides' discrete cosine coefficients. Unlike the
Fourier transform, that has no jump from the last row to the first, so trends and random walks
only put their weight on a few low frequencies, and count as few rows.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from fsic_fast._data._outliers import far_cells, scaled
from fsic_fast._data._pair import TooFewRowsError
from fsic_fast._data._row_models import TimeSeries
from fsic_fast._data._strata import tie_chance
from fsic_fast._general._blocks import Blocks, PerBlock, constant
from fsic_fast._general._rows._autoregression import autoregression_residuals, regularity
from fsic_fast._general._rows._model import SECOND_ESTIMATE_SHARE, BandedCells, RowModel, Spectrum
from fsic_fast._general._sums._plain import Moments
from fsic_fast._typing import Flags, Floats, Indices

# With fewer, the stretches below and the octaves of frequency would hold one row each.
MIN_SERIES_ROWS = 16
# The rows are at least this many lags, and that many periods.
ROWS_PER_LAG, ROWS_PER_PERIOD = 4, 3
# Of two series that are filled forward in the same rows, T's mean is 3/2 of the formula's.
# Without this, their size is higher by 0.07.
REPEATED_EXCESS = 0.5
# Few and long stretches stay independent under a slow drift (Ibragimov and Müller, 2010).
N_STRETCHES = 12


class _Extras(NamedTuple):
    # Each group's squared norm at each frequency.
    periodogram: Floats
    # Each group's squared norm in √n stretches of time, over the root of their rows.
    volatility: Floats
    # For each group, the chance that the next row which is present comes after the usual step.
    persistence: Floats
    # Each variable's repeated rows, centred and of length 1.
    repeats: Floats | None
    leaks: list[Floats]


class TimeSeriesModel(RowModel):
    name = "time series"
    innovation_share = 0.65
    innovations_are = "changes from row to row"

    def __init__(self, series: TimeSeries, n_rows: int, *, is_weighted: bool) -> None:
        if n_rows < MIN_SERIES_ROWS:
            raise TooFewRowsError(
                f"a time series needs at least {MIN_SERIES_ROWS} rows, got {n_rows}"
            )
        for name, value, share in (
            ("max_lag", series.max_lag, ROWS_PER_LAG),
            ("period", series.period or 0, ROWS_PER_PERIOD),
        ):
            if value * share > n_rows:
                raise TooFewRowsError(
                    f"{name}={value} is too long for {n_rows} rows; it can be "
                    f"at most {n_rows // share}"
                )
        self.lags = range(-series.max_lag, series.max_lag + 1)
        if is_weighted:  # A change mixes two rows, and has the weight of neither.
            self.innovation_share = 0

    def repeated_rows(self, values: PerBlock, blocks: Blocks) -> Flags | None:
        columns = blocks.first(values)
        repeats = np.zeros(columns.shape, bool)
        np.equal(columns[:, 1:], columns[:, :-1], out=repeats[:, 1:])
        if not repeats.any():
            return None
        for own, column in zip(repeats, columns, strict=True):
            # A column is filled forward if it repeats twice as often as ties would.
            own &= own.mean() > 2 * tie_chance(column)
        return repeats if repeats.any() else None

    def innovations(
        self, features: PerBlock, blocks: Blocks, like: PerBlock | None = None
    ) -> PerBlock:
        own = blocks.first(features)
        return constant(autoregression_residuals(own, blocks.first(like or features)))

    def innovations_of_values(self, values: PerBlock, scores: PerBlock, blocks: Blocks) -> PerBlock:
        """The slope is that of the scores. Far values move neither it, nor the mean or scale."""
        is_far = far_cells(columns := blocks.first(values))
        columns = scaled(columns, is_far)
        is_near = ~is_far & (columns == columns)
        sums = columns.sum(axis=1, where=is_near, keepdims=True)
        columns -= sums / np.maximum(is_near.sum(axis=1, keepdims=True), 1)
        residuals = autoregression_residuals(
            columns, np.where(is_far, np.nan, blocks.first(scores))
        )
        # Rounded, so that the constant steps of a line tie, and do not rank by their last bits.
        return constant(np.round(residuals, 13))

    def unit_sums(self, values: PerBlock, blocks: Blocks) -> Floats:
        starts = np.arange(N_STRETCHES, dtype=np.int64) * blocks.n_rows // N_STRETCHES
        return np.add.reduceat(blocks.first(values), starts)

    def spectrum(self, moments: Moments) -> Spectrum:
        from scipy import fft  # slow to import

        features, blocks, n = moments.features, moments.features.blocks, moments.n_rows
        size = fft.next_fast_len(n, real=True)
        coefficients = fft.dct(blocks.first(features.values), n=size, norm="ortho")
        starts, sizes = _octaves(size)
        # Zeros that pad the rows thin the terms out, which the sizes make up for.
        spectrum = Spectrum.of(moments, coefficients, starts, sizes * (n / size))
        starts, roots = _stretches(n)
        volatility = np.add.reduceat(blocks.first(moments.squares), starts, axis=1) / roots
        persistence, repeats = np.ones(len(volatility)), None
        if features.present:
            persistence = np.array(list(map(regularity, blocks.first(features.present))))
            persistence = persistence[features.groups["variable"]]
        if features.repeats is not None:
            repeats = features.repeats - features.repeats.mean(axis=1, keepdims=True)
            repeats /= np.linalg.norm(repeats, axis=1, keepdims=True) + 1e-9
        periodogram = features.squared_norms(coefficients)
        leaks = self.leaks(spectrum, coefficients)
        spectrum.extras = _Extras(periodogram, volatility, persistence, repeats, leaks)
        return spectrum

    def leaks(self, spectrum: Spectrum, coefficients: Floats) -> list[Floats]:
        """The user names a season, so no cycle that the sides share is left to leak."""
        return []

    def null_means(self, grid: BandedCells) -> Floats:
        x, y, cells = grid.x.extras, grid.y.extras, grid.cells
        plain, padding = cells.if_independent, x.periodogram.shape[1] / cells.blocks.n_rows
        means = x.periodogram @ y.periodogram.T * np.float64(padding)
        # Smooth series have few terms, whose peaks may miss one another by chance.
        np.maximum(means, SECOND_ESTIMATE_SHARE * grid.by_bands, out=means)
        if cells.has_gaps:
            # Scattered gaps hide autocorrelation on each side, but if shared cost the pair less.
            persistence = np.maximum.outer(x.persistence, y.persistence)
            means += np.maximum(means - plain, 0) * (1 / persistence - 1)
        if x.repeats is not None and y.repeats is not None:
            # Values that are filled forward in the same rows repeat their spectrum, and its
            # copies add up.
            means *= 1 + REPEATED_EXCESS * cells.of_variables(
                np.maximum(x.repeats @ y.repeats.T, 0)
            )
        # The frequencies are uncorrelated only if the sides are not volatile at the same times.
        volatility = np.maximum(x.volatility @ y.volatility.T / plain, cells.overlap)
        means *= volatility
        if cells.blocks.is_weighted:  # The weights make both sides volatile in the same rows.
            means = np.maximum(means * np.maximum(grid.weighting.factor, 1), cells.by_rows)
        return grid.allowing_for_coincidences(means * np.maximum(grid.control_factor, 1))


@functools.lru_cache(maxsize=256)
def _octaves(n: int) -> tuple[Indices, Indices]:
    starts = 2 ** np.arange(int(math.log2(n / 1.5)) + 1)
    return starts, np.diff(starts, append=n)


@functools.lru_cache(maxsize=256)
def _stretches(n: int) -> tuple[Indices, Floats]:
    """Return the first rows of √n stretches of time, and the roots of their sizes."""
    starts = np.arange(0, n, math.isqrt(n))
    return starts, np.sqrt(np.diff(starts, append=n))
