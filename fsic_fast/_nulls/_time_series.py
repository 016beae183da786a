"""Rows in time order. Stationary series are nearly uncorrelated across frequencies.

So the terms of AᵀB are the products of the two sides' discrete cosine coefficients. Unlike the
Fourier transform, that has no jump from the last row to the first, so trends and random walks
only put their weight on a few low frequencies, and count as few rows.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from fsic_fast._features._lines import centred
from fsic_fast._features._strata import Strata
from fsic_fast._input._row_models import TimeSeries
from fsic_fast._nulls._row_model import SECOND_ESTIMATE_SHARE, Bands, Cells, Profile, RowModel
from fsic_fast._typing import Floats, Indices, Lines

FEWEST_ROWS = 16
# The rows are at least this many lags, and that many periods.
ROWS_PER_LAG, ROWS_PER_PERIOD = 4, 3


class Summary(NamedTuple):
    # Each group's squared norm in √n blocks of time, over the root of their rows.
    block_traces: Floats
    # For each group, the chance that a row which is present is followed by another.
    persistence: Floats | float


class TimeSeriesModel(RowModel):
    innovation_share = 0.65
    innovations_are = "changes from row to row"

    def __init__(self, series: TimeSeries, n_rows: int) -> None:
        if n_rows < FEWEST_ROWS:
            raise ValueError(f"a time series needs at least {FEWEST_ROWS} rows, got {n_rows}")
        for name, value, share in (
            ("max_lag", series.max_lag, ROWS_PER_LAG),
            ("period", series.period or 0, ROWS_PER_PERIOD),
        ):
            if value * share > n_rows:
                raise ValueError(
                    f"{name}={value} is too long for {n_rows} rows; it can be "
                    f"at most {n_rows // share}"
                )
        self.lags = range(-series.max_lag, series.max_lag + 1)
        self.season = Strata(np.arange(n_rows) % series.period) if series.period else None

    def innovations(self, values: Floats) -> Floats:
        """Return the residuals of an AR(1) fit. After a gap, the last value before it predicts."""
        previous, present = np.empty_like(values), values
        previous[..., 0], previous[..., 1:] = 0, values[..., :-1]
        if np.isnan(values.sum()):
            places = np.where(previous == previous, np.arange(values.shape[-1]), 0)
            previous = np.take_along_axis(previous, np.maximum.accumulate(places, axis=-1), -1)
            present, previous = np.nan_to_num(values), previous * (values == values)
        products, squares = (np.einsum("...i,...i->...", a, previous) for a in (present, previous))
        slopes = np.clip(products / (squares + 1e-30), -1, 1)[..., None]
        residuals = values - slopes * previous
        # A first value has no predictor, and in a random walk would be an outlier.
        residuals *= (previous != 0) | (np.abs(slopes) < 0.5)
        return np.asarray(residuals)

    def innovations_of_values(self, values: Floats) -> Floats:
        scales = np.fmax.reduce(np.abs(values), axis=-1, keepdims=True, initial=1e-300)
        # Rounded, so that the constant steps of a line tie, and do not rank by their last bits.
        return np.round(self.innovations(centred(values / scales)), 13)

    def bands(self, lines: Lines) -> Bands:
        from scipy import fft  # slow to import

        size = fft.next_fast_len(lines.shape[1], real=True)
        coefficients = fft.dct(lines, n=size, norm="ortho")
        starts, sizes = _octaves(size)
        # Zeros that pad the rows thin the terms out, which the sizes make up for.
        return Bands(coefficients, starts, sizes * (lines.shape[1] / size))

    def summary(self, side: Profile) -> Summary:
        starts, roots = _blocks(side.n_rows)
        traces = np.add.reduceat(side.squares, starts, axis=1) / roots
        if side.present is None:
            return Summary(traces, 1.0)
        followed = (side.present[:, 1:] * side.present[:, :-1]).sum(axis=1)
        persistence = (followed + 1) / (side.present.sum(axis=1) + 1)
        return Summary(traces, persistence[side.groups.owners])

    def null_means(self, cells: Cells) -> Floats:
        x, y, plain = cells.x, cells.y, cells.if_independent
        padding = x.coefficient_squares.shape[1] / x.n_rows
        means = x.coefficient_squares @ y.coefficient_squares.T * np.float64(padding)
        # Smooth series have few terms, whose peaks may miss one another by chance.
        np.maximum(means, SECOND_ESTIMATE_SHARE * cells.by_bands, out=means)
        if x.present is not None or y.present is not None:
            # Scattered gaps hide autocorrelation on each side, but if shared cost the pair less.
            persistence = np.maximum.outer(x.summary.persistence, y.summary.persistence)
            means += np.maximum(means - plain, 0) * (
                1 / persistence.reshape(np.size(x.summary.persistence), -1) - 1
            )
        # The frequencies are uncorrelated only if the sides are not volatile at the same times.
        volatility = np.maximum(
            x.summary.block_traces @ y.summary.block_traces.T / plain, cells.overlap
        )
        means *= volatility * np.maximum(cells.strata_factor, 1)
        return cells.allowing_for_coincidences(means)


@functools.lru_cache(maxsize=256)
def _octaves(n: int) -> tuple[Indices, Indices]:
    starts = 2 ** np.arange(int(math.log2(n / 1.5)) + 1)
    return starts, np.diff(starts, append=n)


@functools.lru_cache(maxsize=256)
def _blocks(n: int) -> tuple[Indices, Floats]:
    """Return the first rows of √n blocks of time, and the roots of their sizes."""
    starts = np.arange(0, n, math.isqrt(n))
    return starts, np.sqrt(np.diff(starts, append=n))
