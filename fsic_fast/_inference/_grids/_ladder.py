"""The ladder: dependence at any scale, from trends to fine patterns."""

import numpy as np

from fsic_fast._inference._grids._basis import Basis, RawFeatures
from fsic_fast._inference._grids._coordinates import describe_pair
from fsic_fast._inference._grids._family import Cell, Design, Finding
from fsic_fast._inference._grids._side import FEW_COLUMNS, Side, stretched
from fsic_fast._typing import Floats

WEIGHT = 0.5
# The weight of the prefix that is exactly the columns; that of one feature is 1.
ALL_COLUMNS_WEIGHT = 1.5
# Each rung ends at this landmark, and has the covering radius there as its width.
RUNGS = (16, 64, 256)
ROWS_PER_LANDMARK = 8
MAX_NARROW_COLUMNS = 128


def ladder(x: Side, y: Side) -> Design:
    left, right = (
        side.principal_gaussians if len(side.columns) > MAX_NARROW_COLUMNS else _rungs(side)
        for side in (x, y)
    )

    def describe(cell: Cell) -> Finding:
        if len(x.columns) == len(y.columns) == 1:
            return describe_pair(x, y, x.columns[0], y.columns[0], (cell.size_x, cell.size_y))
        if cell.size_x <= left.n_leading and cell.size_y <= right.n_leading:
            return Finding("a trend that is spread over several columns")
        return Finding("a nonlinear pattern in several columns together")

    return Design((left, right), (_prefixes(left, x.n), _prefixes(right, y.n)), WEIGHT, describe)


def _prefixes(basis: Basis, n: int) -> dict[int, float]:
    weights = {2**power: 1 / (1 + power) for power in range(10)}
    if 1 < basis.n_leading <= MAX_NARROW_COLUMNS:
        weights[basis.n_leading] = ALL_COLUMNS_WEIGHT
    # With more features than this, re-pairing would have too little left to change.
    return {min(size, max(1, n // 2)): weight for size, weight in weights.items()}


def _rungs(side: Side) -> Basis:
    d = len(side.columns)
    points, radii = side.landmarks
    count = min(len(points), max(4, side.n // ROWS_PER_LANDMARK))
    ends = np.minimum(RUNGS, count)
    widths = radii[ends[np.searchsorted(ends, np.arange(count), side="right")] - 1]
    gaussians = side.gaussians(points[:count], widths)
    # In few columns, their squares bend the trend before the rungs add detail.
    n_powers = 2 if d <= FEW_COLUMNS else 1

    def evaluate(rows: slice) -> Floats:
        scores = stretched(side.ranks.lines(rows, side.columns))
        return np.vstack([scores, scores * scores][:n_powers] + [gaussians(rows)])[None]

    return Basis(RawFeatures(evaluate, 1, n_powers * d + count, d), side.n)
