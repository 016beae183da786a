"""The witness function of one column of each side, on a grid."""

from dataclasses import dataclass

import numpy as np

from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import Pair
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import dense, rows_per_block
from fsic_fast._typing import Floats, Indices

# Up to this many different numbers each get a cell, as labels do.
MAX_DISCRETE = 32
# The kernels widen until a z-score is beyond what noise reaches, or they reach this many cells.
CLEAR_Z, WIDEST_REACH = 5.5, 30


@dataclass(frozen=True)
class Axis:
    """Cells along one of the user's columns. Categories stand at 0, 1, 2, ..."""

    schema: Schema
    index: int
    edges: Floats
    # The value that each cell stands for; empty if the cells are slices of a continuum.
    values: Floats

    @classmethod
    def covering(
        cls, schema: Schema, index: int, codes: Floats, point: float, n_cells: int
    ) -> "Axis":
        """Cover nearly all of a sample's `codes`, and `point` if it lies among them."""
        if index in schema.levels:
            count = len(schema.levels[index]) + (codes < 0).any()
            return cls(schema, index, np.arange(count + 1) - 0.5, np.arange(float(count)))
        values = np.unique(codes)
        if 1 < len(values) <= min(MAX_DISCRETE, len(codes) / 5):
            padded = np.pad(values, 1, "reflect", reflect_type="odd")
            return cls(schema, index, (padded[1:] + padded[:-1]) / 2, values)
        # Far outliers would squeeze the picture into a corner.
        low, high = np.quantile(codes, (0.005, 0.995))
        point = np.clip(point, values[0], values[-1])
        low, high = min(low, point), max(high, point)
        if low == high:
            low, high = values[[0, -1]]
        margin = 0.03 * (high - low) or max(0.5, 1e-3 * abs(low))
        return cls(
            schema, index, np.linspace(low - margin, high + margin, n_cells + 1), np.empty(0)
        )

    def position(self, codes: Floats, jitter: np.random.Generator | None = None) -> Floats:
        if self.index in self.schema.levels:
            codes = np.where(codes < 0, len(self.schema.levels[self.index]), codes)
        if not (jitter and len(self.values)):
            return codes
        return codes + jitter.uniform(-0.4, 0.4, len(codes)) * float(np.diff(self.edges).min())

    def slots(self, codes: Floats) -> Indices:
        """Return each row's cell, counted from 1. A slot at each end takes the rows outside."""
        return np.searchsorted(self.edges, self.position(codes), side="right")

    def kernels(self, reach: float) -> Floats:
        """Return the weight of each slot for each cell.

        They are triangles: a Gaussian's tails would let distant rows colour an empty cell.
        """
        n_cells, reach = len(self.edges) - 1, 1 if len(self.values) else reach
        distances = np.abs(np.subtract.outer(np.arange(n_cells), np.arange(n_cells)))
        return np.pad(np.maximum(1 - distances / reach, 0), ((0, 0), (1, 1)))


def column_codes(pair: Pair, indices: tuple[int, int], rows: Rows) -> tuple[Floats, Floats]:
    """Return some rows of one column of each side, with labels as their codes."""
    x, y = (
        dense(table.take_codes(rows)[:, [index]])[:, 0]
        for table, index in zip((pair.x, pair.y), indices, strict=True)
    )
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        pair.refuse_bad_value()
    return x, y


def witness_map(pair: Pair, across: Axis, up: Axis) -> Floats:
    """Return z-scores of observed less expected rows, of shape (cells across, cells up)."""
    n, counts = pair.n_samples, np.zeros((len(across.edges) + 1, len(up.edges) + 1))
    for rows in pair.stretches(rows_per_block(pair.x.schema.width + pair.y.schema.width)):
        x, y = column_codes(pair, (across.index, up.index), rows)
        np.add.at(counts, (across.slots(x), up.slots(y)), 1)
    # Narrow kernels follow the rows closely, but only wide ones show a faint trend.
    reach = max(3, 70 * n**-0.25)
    while True:
        zscores = _zscores(counts, across.kernels(reach), up.kernels(reach))
        reach *= 2
        if np.abs(zscores).max() >= CLEAR_Z or reach > WIDEST_REACH:
            return zscores


def _zscores(counts: Floats, k: Floats, l: Floats) -> Floats:
    n = counts.sum()
    in_x, in_y = counts.sum(axis=1), counts.sum(axis=0)
    excess = k @ counts @ l.T - np.outer(k @ in_x, l @ in_y) / n
    squares = k**2 @ in_x - (k @ in_x) ** 2 / n, l**2 @ in_y - (l @ in_y) ** 2 / n
    # One more row's variance keeps a lone row, where next to none is expected, from glaring.
    return np.asarray(excess / np.sqrt(np.outer(*squares) / (n - 1) + 1))
