"""The ladder: dependence at any scale, from trends to fine patterns."""

import numpy as np

from fsic_fast._statistics._grids._basis import Basis, RawFeatures
from fsic_fast._statistics._grids._coordinates import GROUPS, describe_pair
from fsic_fast._statistics._grids._family import Cell, Design, Finding
from fsic_fast._statistics._grids._side import Side, stretched
from fsic_fast._typing import Floats

WEIGHT = 0.5
# Prefix 2^i weighs 1/(1 + i). Those that end with the columns, with their products, and
# with the last rung weigh more.
COLUMNS_WEIGHT, PRODUCTS_WEIGHT, WHOLE_WEIGHT = 1.5, 1.0, 1.0
# Each rung ends at this landmark, and has the covering radius there as its width.
RUNGS = (16, 64, 256)
ROWS_PER_LANDMARK = 8
MAX_MULTIPLIED_COLUMNS, MAX_NARROW_COLUMNS = 8, 128


def ladder(x: Side, y: Side) -> Design:
    left, right = (
        side.principal_gaussians if len(side.columns) > MAX_NARROW_COLUMNS else _rungs(side)
        for side in (x, y)
    )

    def describe(cell: Cell) -> Finding:
        if len(x.columns) == len(y.columns) == 1:
            return describe_pair(x, y, x.columns[0], y.columns[0], (cell.size_x, cell.size_y))
        if x.table.schema.width == y.table.schema.width == 1:
            names = x.table.schema.source_labels("x")[0], y.table.schema.source_labels("y")[0]
            return Finding(GROUPS, names)
        if cell.size_x <= left.n_leading and cell.size_y <= right.n_leading:
            return Finding("a trend that is spread over several columns")
        return Finding("a nonlinear pattern, fine or in several columns together")

    return Design((left, right), (_prefixes(x), _prefixes(y)), WEIGHT, describe)


def _n_products(d: int) -> int:
    return d * (d + 1) // 2 if d <= MAX_MULTIPLIED_COLUMNS else 0


def _prefixes(side: Side) -> dict[int, float]:
    d = len(side.columns)
    weights = {2**power: 1 / (1 + power) for power in range(8)}
    if 1 < d <= MAX_NARROW_COLUMNS:
        weights |= {d + _n_products(d): PRODUCTS_WEIGHT, d: COLUMNS_WEIGHT}
    weights[side.n] = WHOLE_WEIGHT if d > 1 else 0.125
    # With more features than this, re-pairing would have too little left to change.
    return {min(size, side.n // 2): weight for size, weight in weights.items()}


def _rungs(side: Side) -> Basis:
    """The columns, their products if they are few, then ever narrower Gaussians."""
    d, (points, radii) = len(side.columns), side.landmarks
    first, second = (index[: _n_products(d)] for index in np.triu_indices(d))
    count = min(len(points), max(4, side.n // ROWS_PER_LANDMARK))
    ends = np.minimum(RUNGS, count)
    widths = radii[ends[np.searchsorted(ends, np.arange(count), side="right")] - 1]
    gaussians = side.gaussians(points[:count], widths)

    def evaluate(rows: slice) -> Floats:
        scores = stretched(side.ranks.lines(rows, side.columns))
        return np.vstack([scores, scores[first] * scores[second], gaussians(rows)])[None]

    return Basis(RawFeatures(evaluate, 1, d + len(first) + count, d), side.n)
