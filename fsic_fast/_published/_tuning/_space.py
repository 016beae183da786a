"""One side's training rows, in the coordinates where the search moves."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fsic_fast._core._features import BoundRows, FeatureMap
from fsic_fast._core._gradient import training_lines
from fsic_fast._data._outliers import origin_among
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import dense
from fsic_fast._published._features._bandwidth import SAMPLE_ROWS, ColumnScales, median_distance
from fsic_fast._published._features._kernel_base import Kernel
from fsic_fast._published._features._kernels import FullGaussian, Gaussian
from fsic_fast._published._features._warped import WarpedGaussian
from fsic_fast._typing import Flags, Floats, Sample

# The warp starts to flatten at this many interquartile ranges from the median.
WARP_REACH = 0.6
# Rounding makes the search, which magnifies last bits, the same in any units.
GRID = 2.0**-20
# Of a sparse side, only this many of the fullest columns are made dense and used.
MAX_SPARSE_COLUMNS = 2048
# A column that is constant in training may yet hold rare values. This scale makes the kernel
# ask "equal or not?", the one question that needs no units.
SHARP = 1e60


class Placement(NamedTuple):
    """What the search varies on one side; also the shape of its gradient."""

    points: Floats
    log_widths: Floats
    log_scales: Floats


class Space(ABC):
    """Location j has the kernel exp(−‖scales∘(row − point_j)‖² / 2·width_j²)."""

    tunes_points = True
    tunes_widths = False
    typical_width = 1.0

    def __init__(self, rows: Floats) -> None:
        self.lines, self.n_columns = training_lines(rows), rows.shape[1]
        self.rows = self.lines[: self.n_columns, : len(rows)].T
        self._origin = np.zeros(self.n_columns)
        self.ends = np.array([self.rows.min(axis=0), self.rows.max(axis=0)])
        # A category's indicators share one scale and do not move, so a location names one label.
        self.groups, self.is_label = np.arange(self.n_columns), np.zeros(self.n_columns, bool)

    def bounds(self, widths: Floats) -> Floats:
        """Return where locations of these widths may lie, as (low or high, location, column)."""
        return np.broadcast_to(self.ends[:, None], (2, len(widths), self.n_columns))

    def bind(self, placement: Placement) -> BoundRows:
        scales, rates = np.exp(placement.log_scales), 0.5 * np.exp(-2 * placement.log_widths)
        feature_map = FeatureMap(placement.points * scales, rates, self._origin, scales)
        return BoundRows(feature_map, self.rows)

    def gradient(self, placement: Placement, sums: tuple[Floats, ...]) -> Placement:
        """Apply the chain rule to the `weighted_sums` of ∂F/∂k · k."""
        total, first, norms, squares = sums
        by_location, by_column = np.exp(-2 * placement.log_widths), np.exp(2 * placement.log_scales)
        pull = first - placement.points * total
        cross = placement.points * (first + pull)
        return Placement(
            pull * by_location[:, None] * by_column,
            by_location * (norms - cross @ by_column),
            by_column * (by_location @ cross - 2 * squares),
        )

    @abstractmethod
    def enter(self, locations: Floats) -> Placement:
        """Place locations that are given in the user's units."""

    @abstractmethod
    def leave(self, placement: Placement) -> tuple[Floats, Kernel]:
        """Return the locations in the user's units, and their kernel."""


class WarpedSpace(Space):
    """The default: widths and scales are tuned, on warped columns. Constant ones are left out."""

    tunes_widths = True

    def __init__(
        self, training: Sample, schema: Schema, warp: WarpedGaussian | None = None
    ) -> None:
        sources = schema.sources()
        is_label = np.isin(sources, list(schema.levels))
        self._warp = warp or _fit_warp(training, is_label)
        scale, bend = self._warp._parameters["scale"], self._warp._parameters["bend"]
        self._used = np.flatnonzero((scale > 0) & (scale != SHARP))
        if not len(self._used):
            self._used = np.argmax(scale, keepdims=True)
        values = dense(training[:, self._used])
        super().__init__(np.rint(self._warp._on_columns(self._used)._warp(values) / GRID) * GRID)
        self._given_ends = values.min(axis=0), values.max(axis=0)
        self.groups = np.unique(sources[self._used], return_inverse=True)[1]
        self.is_label = is_label[self._used]
        self.typical_width = median_distance(self.rows[:SAMPLE_ROWS], np.ones(self.n_columns))

        bent, tail = np.flatnonzero(bend[self._used]), len(values) // 100
        self._percentiles = self.ends.copy()
        self._percentiles[:, bent] = np.sort(self.rows[:, bent], axis=0)[[tail, -1 - tail]]

    def bounds(self, widths: Floats) -> Floats:
        # To a wide kernel all far values are alike, so one among them would only mislead.
        ends, inner = self.ends[:, None], self._percentiles[:, None]
        return np.where(np.abs(ends - inner) < widths[:, None] / 4, inner, ends)

    def enter(self, locations: Floats) -> Placement:
        log_widths = np.log(np.broadcast_to(self._warp._parameters["widths"], len(locations)))
        return Placement(self._warp._warp(locations)[:, self._used], log_widths, self._origin)

    def leave(self, placement: Placement) -> tuple[Floats, Kernel]:
        centre, scale, bend, _ = self._warp._parameters.values()
        points, gain = np.zeros((len(placement.points), len(centre))), np.ones(len(centre))
        points[:, self._used], gain[self._used] = placement.points, np.exp(placement.log_scales)
        kernel = WarpedGaussian(centre, scale * gain, bend / gain**2, np.exp(placement.log_widths))
        locations = self._warp._unwarp(points)
        # Undo the rounding where it would show: False is 0, not 9e-8.
        for end, given in zip(self.ends, self._given_ends, strict=True):
            is_at_end = np.abs(placement.points - end) <= GRID
            locations[:, self._used] = np.where(is_at_end, given, locations[:, self._used])
        return locations, kernel


def _fit_warp(training: Sample, is_label: Flags) -> WarpedGaussian:
    """Warp and standardise the columns that have quartiles; scale the others by their range."""
    scales = ColumnScales.of(training)
    is_constant = scales.spread <= 1e-300
    used = ~is_constant
    if not isinstance(training, np.ndarray):
        counts = np.bincount(training.indices, minlength=len(used)) * used
        used[np.argsort(-counts, kind="stable")[MAX_SPARSE_COLUMNS:]] = False
    bends, deviation = scales.has_quartiles & used & ~is_label, np.ones(len(used))
    reach = np.where(used, scales.spread, np.inf) * np.where(bends, WARP_REACH, 1)
    warp, bent = WarpedGaussian(scales.median, 1 / reach, 1.0 * bends, 1.0), np.flatnonzero(bends)
    deviation[bent] = warp._on_columns(bent)._warp(dense(training[:, bent])).std(axis=0)
    # Among many unseen columns, as in bags of words, most new rows would differ in one.
    are_few = is_constant.sum() <= 1 + training.shape[0] / 100 or is_constant.all()
    scale = np.where(is_constant & are_few, SHARP, 1 / (reach * deviation))
    return warp._replace(scale=scale, bend=bends * deviation**2)


class GaussianSpace(Space):
    """For a Gaussian that the user chose: only the locations move."""

    def __init__(self, training: Floats, kernel: Gaussian | FullGaussian) -> None:
        self._kernel, self._centre = kernel, origin_among(training)
        super().__init__(self.enter(training).points)

    def enter(self, locations: Floats) -> Placement:
        offsets, d = locations - self._centre, len(self._centre)
        if isinstance(self._kernel, Gaussian):
            return Placement(offsets * self._kernel._scale(d), np.zeros(len(offsets)), np.zeros(d))
        return Placement(offsets @ self._kernel._root(d), np.zeros(len(offsets)), np.zeros(d))

    def leave(self, placement: Placement) -> tuple[Floats, Kernel]:
        if isinstance(self._kernel, Gaussian):
            offsets = placement.points / self._kernel._scale(self.n_columns)
        else:
            offsets = placement.points @ np.linalg.inv(self._kernel._root(self.n_columns))
        return self._centre + offsets, self._kernel


class ScreenedSpace(Space):
    """For the other kernels: the locations stay at the rows that screening picked."""

    tunes_points = False

    def __init__(self, training: Floats, kernel: Kernel) -> None:
        self._kernel = kernel
        super().__init__(training)

    def bind(self, placement: Placement) -> BoundRows:
        return self._kernel._at(placement.points).bind(self.rows)

    def gradient(self, placement: Placement, sums: tuple[Floats, ...]) -> Placement:
        return Placement(*map(np.zeros_like, placement))

    def enter(self, locations: Floats) -> Placement:
        return Placement(locations, np.zeros(len(locations)), self._origin)

    def leave(self, placement: Placement) -> tuple[Floats, Kernel]:
        return placement.points, self._kernel
