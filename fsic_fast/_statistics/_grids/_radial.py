"""Radial: a scale that many columns share."""

import numpy as np

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._statistics._grids._basis import Basis, row_blocks
from fsic_fast._statistics._grids._coordinates import column_basis
from fsic_fast._statistics._grids._family import Design, Finding
from fsic_fast._statistics._grids._side import Side
from fsic_fast._typing import Floats

WEIGHT = 0.1


def radial(x: Side, y: Side) -> Design | None:
    if len(x.columns) == len(y.columns) == 1:
        return None
    finding = Finding("a shared scale, where rows are extreme in many columns at once")
    return Design(
        (_radius(x), _radius(y)), ({1: 1}, {1: 1}), WEIGHT, lambda cell: finding, is_vague=True
    )


def _radius(side: Side) -> Basis:
    """Rank the rows by their distance from the middle. A single column stands for itself."""
    if len(side.columns) == 1:
        return column_basis(lambda rows: side.ranks.lines(rows, side.columns), 1, side.n, 2)
    radii = np.hstack(
        [_squared_radii(side, rows) for rows in row_blocks(side.n, len(side.columns))]
    )
    # Rounding keeps ties: sums in another order must not tell equal rows apart.
    ranks = uniform_ranks(radii.round(8)[None])
    return column_basis(lambda rows: ranks[:, rows], 1, side.n, 2)


def _squared_radii(side: Side, rows: slice) -> Floats:
    """Sum something close to the squared normal scores, up to a constant."""

    def squared_scores(ranks: Floats) -> Floats:
        return -np.log(np.maximum(ranks * (1 - ranks), 0.25 / side.n))

    block, offsets = side.table.take(rows), side.ranks.offsets
    if isinstance(block, np.ndarray):
        return np.asarray(squared_scores(block).sum(axis=1))
    at_zero, steps = offsets[block.indices], block.copy()
    steps.data = squared_scores(block.data + at_zero) - squared_scores(at_zero)
    return np.asarray(steps.sum(axis=1))
