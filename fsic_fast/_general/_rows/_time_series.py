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
from fsic_fast._data._row_models import TimeSeries
from fsic_fast._general._features._lines import centred, tie_chance
from fsic_fast._general._rows._line_cells import SECOND_ESTIMATE_SHARE, Cells, Profile
from fsic_fast._general._rows._model import Bands, RowModel
from fsic_fast._typing import Flags, Floats, Floats32, Indices

MIN_SERIES_ROWS = 16
# The rows are at least this many lags, and that many periods.
ROWS_PER_LAG, ROWS_PER_PERIOD = 4, 3
# A column is filled forward if this share of its rows repeats the last, twice what ties would.
MIN_HELD_SHARE = 0.1
# Of two such series on one clock, with independent values, T's mean is 3/2 of the formula's.
HELD_EXCESS = 0.5
# Few and long stretches stay independent under a slow drift (Ibragimov and Müller, 2010).
N_STRETCHES = 12


class Summary(NamedTuple):
    # Each group's squared norm in √n blocks of time, over the root of their rows.
    block_traces: Floats
    # For each group, the chance that a row which is present is followed by another.
    persistence: Floats
    # Each owner's held rows, centred and of length 1.
    clock: Floats | None


class TimeSeriesModel(RowModel):
    innovation_share = 0.65
    innovations_are = "changes from row to row"

    def __init__(self, series: TimeSeries, n_rows: int) -> None:
        if n_rows < MIN_SERIES_ROWS:
            raise ValueError(f"a time series needs at least {MIN_SERIES_ROWS} rows, got {n_rows}")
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
        self.season = np.arange(n_rows) % series.period if series.period else None

    def held_rows(self, values: Floats) -> Flags | None:
        repeats = np.zeros(values.shape, bool)
        np.equal(values[:, 1:], values[:, :-1], out=repeats[:, 1:])
        if not repeats.any():
            return None
        for own, column in zip(repeats, values, strict=True):
            own &= own.mean() > MIN_HELD_SHARE and own.mean() > 2 * tie_chance(column)
        return repeats if repeats.any() else None

    def innovations(self, lines: Floats) -> Floats:
        """Return the residuals of an AR(1) fit. A row after a gap has none."""
        return _less_previous(lines, _slopes(lines))

    def innovations_of_values(self, values: Floats, scores: Floats) -> Floats:
        """The slope is that of the scores. Far values move neither it, nor the mean or scale."""
        is_far = far_cells(values)
        values = scaled(values, is_far)
        is_near = ~is_far & (values == values)
        sums = values.sum(axis=1, where=is_near, keepdims=True)
        values -= sums / np.maximum(is_near.sum(axis=1, keepdims=True), 1)
        slopes = _slopes(np.where(is_far, np.nan, scores))
        # Rounded, so that the constant steps of a line tie, and do not rank by their last bits.
        return np.round(_less_previous(values, slopes), 13)

    def block_sums(self, values: Floats) -> Floats:
        starts = np.arange(N_STRETCHES, dtype=np.int64) * len(values) // N_STRETCHES
        return np.add.reduceat(values, starts)

    def bands(self, lines: Floats32) -> Bands:
        from scipy import fft  # slow to import

        size = fft.next_fast_len(lines.shape[1], real=True)
        coefficients = fft.dct(lines, n=size, norm="ortho")
        starts, sizes = _octaves(size)
        # Zeros that pad the rows thin the terms out, which the sizes make up for.
        return Bands(coefficients, starts, sizes * (lines.shape[1] / size))

    def summary(self, side: Profile) -> Summary:
        starts, roots = _blocks(side.n_rows)
        traces = np.add.reduceat(side.squares, starts, axis=1) / roots
        persistence, clock, owners = np.ones(len(traces)), None, side.groups.owners
        if side.present is not None:
            followed = (side.present[:, 1:] * side.present[:, :-1]).sum(axis=1)
            persistence = ((followed + 1) / (side.present.sum(axis=1) + 1))[owners]
        if side.groups.held is not None:
            clock = centred(side.groups.held[:, side.rows].astype(np.float32))
            clock /= np.linalg.norm(clock, axis=1, keepdims=True) + 1e-9
        return Summary(traces, persistence, clock)

    def null_means(self, cells: Cells) -> Floats:
        x, y, plain = cells.x, cells.y, cells.if_independent
        padding = x.coefficient_squares.shape[1] / x.n_rows
        means = x.coefficient_squares @ y.coefficient_squares.T * np.float64(padding)
        # Smooth series have few terms, whose peaks may miss one another by chance.
        np.maximum(means, SECOND_ESTIMATE_SHARE * cells.by_bands, out=means)
        if x.present is not None or y.present is not None:
            # Scattered gaps hide autocorrelation on each side, but if shared cost the pair less.
            persistence = np.maximum.outer(x.summary.persistence, y.summary.persistence)
            means += np.maximum(means - plain, 0) * (1 / persistence - 1)
        if x.summary.clock is not None and y.summary.clock is not None:
            # Values that are held on one clock repeat their spectrum, and its copies add up.
            shared = np.maximum(x.summary.clock @ y.summary.clock.T, 0)
            means *= 1 + HELD_EXCESS * cells.of_owners(shared)
        # The frequencies are uncorrelated only if the sides are not volatile at the same times.
        volatility = np.maximum(
            x.summary.block_traces @ y.summary.block_traces.T / plain, cells.overlap
        )
        means *= volatility * np.maximum(cells.control_factor, 1)
        return cells.allowing_for_coincidences(means)


def _slopes(lines: Floats) -> Floats:
    now, before = lines[..., 1:], lines[..., :-1]
    if np.isnan(lines.sum()):
        is_pair = ~np.isnan(now + before)
        now, before = np.where(is_pair, now, 0), np.where(is_pair, before, 0)
    product, *squares = (
        np.einsum("...i,...i->...", a, b) for a, b in ((now, before), (now, now), (before, before))
    )
    return np.asarray(2 * product / (sum(squares) + 1e-30))[..., None]


def _less_previous(values: Floats, slopes: Floats) -> Floats:
    residuals = np.empty_like(values)
    residuals[..., 1:] = values[..., 1:] - slopes * values[..., :-1]
    # The first row has no predictor. This keeps the variance of a stationary series.
    residuals[..., :1] = values[..., :1] * np.sqrt(np.maximum(1 - slopes * slopes, 0))
    return residuals


@functools.lru_cache(maxsize=256)
def _octaves(n: int) -> tuple[Indices, Indices]:
    starts = 2 ** np.arange(int(math.log2(n / 1.5)) + 1)
    return starts, np.diff(starts, append=n)


@functools.lru_cache(maxsize=256)
def _blocks(n: int) -> tuple[Indices, Floats]:
    """Return the first rows of √n blocks of time, and the roots of their sizes."""
    starts = np.arange(0, n, math.isqrt(n))
    return starts, np.sqrt(np.diff(starts, append=n))
