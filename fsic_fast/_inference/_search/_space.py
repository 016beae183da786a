"""One side's training rows, in the coordinates where the search moves."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fsic_fast._core._features import BoundRows, FeatureMap
from fsic_fast._core._gradient import Coordinates
from fsic_fast._inference._scales import SAMPLE_ROWS, ColumnScales, median_distance
from fsic_fast._typing import Floats
from fsic_fast._values._kernels import Kernel, WarpedGaussian

# The warp starts to flatten at this many interquartile ranges from the median.
WARP_REACH = 0.6
# Rounding makes the search, which magnifies last bits, the same in any units.
GRID = 2.0**-20


class Placement(NamedTuple):
    """What the search varies on one side; also the shape of its gradient."""

    points: Floats
    log_widths: Floats
    log_scales: Floats


class Space(ABC):
    """Location j has the kernel exp(−‖scales∘(row − point_j)‖² / 2·width_j²)."""

    tunes_widths: bool
    typical_width: float

    def __init__(self, rows: Floats) -> None:
        self.rows = np.asfortranarray(np.rint(rows / GRID) * GRID)
        self.n_columns = rows.shape[1]
        self._origin = np.zeros(self.n_columns)
        # Locations stay between these, where they mean something to the user.
        self.ends = np.array([self.rows.min(axis=0), self.rows.max(axis=0)])

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(self.rows)

    def bind(self, placement: Placement) -> BoundRows:
        scales, rates = np.exp(placement.log_scales), 0.5 * np.exp(-2 * placement.log_widths)
        feature_map = FeatureMap(placement.points * scales, rates, self._origin, scales)
        return BoundRows(feature_map, self.rows)

    def gradient(self, placement: Placement, sums: Floats) -> Placement:
        """Apply the chain rule to the sums of ∂F/∂k · k times (1, row, row²)."""
        points, d = placement.points, self.n_columns
        total, first, second = sums[:, :1], sums[:, 1 : d + 1], sums[:, d + 1 :]
        precision = np.exp(2 * (placement.log_scales - placement.log_widths[:, None]))
        pull = first - points * total
        stretch = precision * (second - points * (first + pull))
        return Placement(precision * pull, stretch.sum(axis=1), -stretch.sum(axis=0))

    @abstractmethod
    def enter(self, locations: Floats) -> Placement:
        """Place locations that are given in the user's units."""

    @abstractmethod
    def leave(self, placement: Placement) -> tuple[Floats, Kernel]:
        """Return the locations in the user's units, and their kernel."""


class WarpedSpace(Space):
    """The default: widths and scales are tuned, on warped columns. Constant ones are left out."""

    tunes_widths = True

    def __init__(self, training: Floats, warp: WarpedGaussian | None = None) -> None:
        self._warp = warp or _fit_warp(training)
        self._used = np.flatnonzero(self._warp._parameters["scale"])
        super().__init__(self._warp._warp(training)[:, self._used])
        # The warp makes all far values alike, so a location among them would say nothing more.
        bent, tail = (
            np.flatnonzero(self._warp._parameters["bend"][self._used]),
            len(training) // 100,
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


def _fit_warp(training: Floats) -> WarpedGaussian:
    """Warp and standardise the columns that have quartiles; scale the others by their range."""
    scales = ColumnScales.of(training)
    varies, bends = scales.spread > 1e-300, scales.has_quartiles
    reach = np.where(varies, scales.spread, np.inf) * np.where(bends, WARP_REACH, 1)
    if not varies.any():
        # Rare values may yet turn up. The one thing to ask, in any units, is "equal or not?".
        return WarpedGaussian(scales.median, np.full(len(reach), 1e60), 0 * scales.median, 1.0)
    warp = WarpedGaussian(scales.median, 1 / reach, 1.0 * bends, 1.0)
    deviation = np.where(bends & varies, warp._warp(training).std(axis=0), 1)
    return warp._replace(scale=1 / (reach * deviation), bend=bends * deviation**2)


class FixedSpace(Space):
    """For a kernel that the user chose: only the locations move."""

    tunes_widths = False
    typical_width = 1.0

    def __init__(self, training: Floats, kernel: Kernel) -> None:
        self._kernel, self._centre = kernel, training[0]
        self._scale = kernel._scale(training.shape[1])
        super().__init__((training - self._centre) * self._scale)

    def enter(self, locations: Floats) -> Placement:
        points = (locations - self._centre) * self._scale
        return Placement(points, np.zeros(len(points)), self._origin)

    def leave(self, placement: Placement) -> tuple[Floats, Kernel]:
        return self._centre + placement.points / self._scale, self._kernel
