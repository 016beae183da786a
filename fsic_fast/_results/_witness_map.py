"""The witness function on a grid over one column of each side."""

from dataclasses import dataclass

import numpy as np

from fsic_fast._features._locations import Locations
from fsic_fast._features._maps import FeatureRows, KernelFeatures
from fsic_fast._features._warped import WarpedGaussian
from fsic_fast._input._options import check_workers
from fsic_fast._input._pair import Pair
from fsic_fast._input._schema import Schema
from fsic_fast._input._tables import dense
from fsic_fast._moments._cross import cross_moments
from fsic_fast._moments._witness import CONSTANT_SPREAD, SMALLEST_VARIANCE
from fsic_fast._typing import Floats, Sample


@dataclass(frozen=True)
class Axis:
    """Cells along one of the user's columns. Categories stand at 0, 1, 2, ..."""

    schema: Schema
    index: int
    edges: Floats

    @property
    def span(self) -> slice:
        return self.schema.spans()[self.index]

    @property
    def is_text(self) -> bool:
        return self.index in self.schema.levels

    @classmethod
    def covering(cls, schema: Schema, index: int, sample: Sample, n_cells: int) -> "Axis":
        span = schema.spans()[index]
        if index in schema.levels:
            has_others = not dense(sample[:, span]).any(axis=1).all()
            return cls(schema, index, np.arange(len(schema.levels[index]) + has_others + 1) - 0.5)
        values = dense(sample[:, span])[:, 0]
        # Far outliers would squeeze the picture into a corner.
        low, high = np.quantile(values, (0.005, 0.995))
        if low == high:
            low, high = values.min(), values.max()
        margin = 0.03 * (high - low) or max(0.5, 1e-3 * abs(low))
        return cls(schema, index, np.linspace(low - margin, high + margin, n_cells + 1))

    def position(self, rows: Sample, jitter: np.random.Generator | None = None) -> Floats:
        values = dense(rows[:, self.span])
        if not self.is_text:
            return values[:, 0]
        offsets = jitter.uniform(-0.4, 0.4, len(values)) if jitter else 0.0
        cells: Floats = self.schema.level_of(self.index, values)
        return cells + offsets

    def through(self, point: Floats) -> Floats:
        """Return one copy of `point` for each cell, moved to that cell."""
        centres = (self.edges[1:] + self.edges[:-1]) / 2
        points = np.tile(point, (len(centres), 1))
        indicators = np.eye(len(centres), self.span.stop - self.span.start)
        if self.index in self.schema.ordered:
            indicators = indicators @ np.tri(indicators.shape[1])
        points[:, self.span] = indicators if self.is_text else centres[:, None]
        return points


def witness_map(pair: Pair, locations: Locations, through: int, across: Axis, up: Axis) -> Floats:
    """Return z-scores, of shape (cells across, cells up), on a slice through one location."""
    left, right = _slice(locations, 0, through, across), _slice(locations, 1, through, up)
    moments = cross_moments(FeatureRows(pair, left, right, check_workers(None)))
    lengths = []
    for side in (moments.x, moments.y):
        squares = side.squares.diagonal()
        noise = pair.n_samples * (CONSTANT_SPREAD * side.centre) ** 2 + SMALLEST_VARIANCE
        lengths.append(np.sqrt(np.where(squares > noise, squares, np.inf)))
    return np.asarray(np.sqrt(pair.n_samples - 1) * moments.cross / np.outer(*lengths))


def _slice(locations: Locations, side: int, through: int, axis: Axis) -> KernelFeatures:
    kernel = locations._kernels[side]
    if isinstance(kernel, WarpedGaussian):
        widths = np.broadcast_to(kernel._parameters["widths"], len(locations))
        kernel = kernel._replace(widths=widths[through])
    return kernel._at(axis.through(locations._points[side][through]))
