"""One side's training rows, in the coordinates where the search moves."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fsic_fast._core._features import BoundRows, FeatureMap
from fsic_fast._core._gradient import training_lines
from fsic_fast._inference._scales import SAMPLE_ROWS, ColumnScales, median_distance
from fsic_fast._input._tables import dense
from fsic_fast._typing import Floats, Sample
from fsic_fast._values._kernel_base import Kernel
from fsic_fast._values._kernels import FullGaussian, Gaussian
from fsic_fast._values._warped import WarpedGaussian

# The warp starts to flatten at this many interquartile ranges from the median.
WARP_REACH = 0.6
# Rounding makes the search, which magnifies last bits, the same in any units.
GRID = 2.0**-20
# Of a sparse side, only this many of the fullest columns are made dense and used.
MAX_SPARSE_COLUMNS = 2048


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
        # Locations stay between these, where they mean something to the user.
        self.ends = np.array([self.rows.min(axis=0), self.rows.max(axis=0)])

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

    def __init__(self, training: Sample, warp: WarpedGaussian | None = None) -> None:
        self._warp = warp or _fit_warp(training)
        self._used = np.flatnonzero(self._warp._parameters["scale"])
        warped = self._warp._on_columns(self._used)._warp(dense(training[:, self._used]))
        super().__init__(np.rint(warped / GRID) * GRID)
        # The warp makes all far values alike, so a location among them would say nothing more.
        bent, tail = (
            np.flatnonzero(self._warp._parameters["bend"][self._used]),
            len(self.rows) // 100,
        )
        self.ends[:, bent] = np.sort(self.rows[:, bent], axis=0)[[tail, -1 - tail]]
        self.typical_width = median_distance(self.rows[:SAMPLE_ROWS], np.ones(self.n_columns))

    def enter(self, locations: Floats) -> Placement:
        log_widths = np.log(np.broadcast_to(self._warp._parameters["widths"], len(locations)))
        return Placement(self._warp._warp(locations)[:, self._used], log_widths, self._origin)

    def leave(self, placement: Placement) -> tuple[Floats, Kernel]:
        centre, scale, bend, _ = self._warp._parameters.values()
        points, gain = np.zeros((len(placement.points), len(centre))), np.ones(len(centre))
        points[:, self._used], gain[self._used] = placement.points, np.exp(placement.log_scales)
        kernel = WarpedGaussian(centre, scale * gain, bend / gain**2, np.exp(placement.log_widths))
        return self._warp._unwarp(points), kernel


def _fit_warp(training: Sample) -> WarpedGaussian:
    """Warp and standardise the columns that have quartiles; scale the others by their range."""
    scales = ColumnScales.of(training)
    varies = scales.spread > 1e-300
    if not isinstance(training, np.ndarray):
        counts = np.bincount(training.indices, minlength=len(varies)) * varies
        varies[np.argsort(-counts, kind="stable")[MAX_SPARSE_COLUMNS:]] = False
    if not varies.any():
        # Rare values may yet turn up. The one thing to ask, in any units, is "equal or not?".
        sharp = np.where(np.arange(len(varies)) < MAX_SPARSE_COLUMNS, 1e60, 0)
        return WarpedGaussian(scales.median, sharp, 0 * sharp, 1.0)
    bends, deviation = scales.has_quartiles & varies, np.ones(len(varies))
    reach = np.where(varies, scales.spread, np.inf) * np.where(bends, WARP_REACH, 1)
    warp, bent = WarpedGaussian(scales.median, 1 / reach, 1.0 * bends, 1.0), np.flatnonzero(bends)
    deviation[bent] = warp._on_columns(bent)._warp(dense(training[:, bent])).std(axis=0)
    return warp._replace(scale=1 / (reach * deviation), bend=bends * deviation**2)


class GaussianSpace(Space):
    """For a Gaussian that the user chose: only the locations move."""

    def __init__(self, training: Floats, kernel: Gaussian | FullGaussian) -> None:
        self._kernel, self._centre = kernel, training[0]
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
