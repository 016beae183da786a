"""Radial: a scale that many columns share."""

import numpy as np

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._inference._grids._basis import Basis, row_blocks
from fsic_fast._inference._grids._coordinates import column_basis
from fsic_fast._inference._grids._family import Design, Finding
from fsic_fast._inference._grids._side import Side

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
    middle = side.sample(1)
    middle[0, side.columns] = 0.5 - side.ranks.offsets[side.columns]
    closeness = side.gaussians(middle, np.sqrt([len(side.columns)]))
    values = np.hstack([closeness(rows) for rows in row_blocks(side.n, 16)])
    # Rounding keeps ties: sums in another order must not tell equal rows apart.
    ranks = uniform_ranks(values.round(11))
    return column_basis(lambda rows: ranks[:, rows], 1, side.n, 2)
