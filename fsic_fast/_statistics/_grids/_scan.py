"""Scan: a small cluster, as one narrow location of x against one of y."""

import numpy as np

from fsic_fast._statistics._grids._basis import Basis, RawFeatures
from fsic_fast._statistics._grids._family import Design, Finding
from fsic_fast._statistics._grids._side import FEW_COLUMNS, Side

WEIGHT = 0.1
ROWS_PER_LOCATION = 16


def scan(x: Side, y: Side) -> Design | None:
    if max(len(x.columns), len(y.columns)) > FEW_COLUMNS or x.n < 16 * ROWS_PER_LOCATION:
        return None
    is_one_pair = len(x.columns) == len(y.columns) == 1
    columns = (x.label(x.columns[0]), y.label(y.columns[0])) if is_one_pair else None
    finding = Finding("a small cluster or gap", columns)
    # Its tails are conservative, so large p-values would pull the combination down.
    return Design((_bumps(x), _bumps(y)), ({1: 1}, {1: 1}), WEIGHT, lambda cell: finding, 0.5)


def _bumps(side: Side) -> Basis:
    points, radii = side.landmarks
    count = min(len(points), 32 if len(side.columns) == 1 else 128, side.n // ROWS_PER_LOCATION)
    gaussians = side.gaussians(points[:count], np.full(count, radii[count - 1]))
    return Basis(RawFeatures(lambda rows: gaussians(rows)[:, None], count, 1), side.n)
