"""Coordinates: one column of x against one of y, among many."""

from collections.abc import Callable

import numpy as np

from fsic_fast._inference._grids._basis import Basis, RawFeatures
from fsic_fast._inference._grids._family import Cell, Design, Finding
from fsic_fast._inference._grids._side import Side, stretched
from fsic_fast._typing import Floats, Indices

WEIGHT = 0.3
# The weights of a trend, a bend, a wave and the extremes.
SHAPE_WEIGHTS = (1, 0.5, 0.1, 0.5)
SHAPE_DEGREES = (1, 2, 3, 2)
# Past the first number of column pairs, only two features a column are used. Past the
# second, or past the third for each row, no one pair could stand out and the family is left out.
MANY_PAIRS, MAX_PAIRS, MAX_PAIRS_PER_ROW = 4096, 2**18, 128
# Among many pairs, a column needs about this many rows that differ from the rest.
FEWEST_DIFFERING_ROWS = 10


def column_features(ranks: Floats, depth: int = 4) -> Floats:
    """Map ranks of shape (columns, rows) to a trend, a bend, a wave and the extremes."""
    lines = np.empty((len(ranks), depth, ranks.shape[1]))
    lines[:, 0] = scores = stretched(ranks)
    # Chebyshev polynomials of a cubic that is close to cos(π·rank).
    centred = 2 * ranks - 1
    cosine = centred * (1.5 - 0.5 * centred * centred)
    lines[:, 1] = square = cosine * cosine
    if depth > 2:
        lines[:, 2] = cosine * (4 * square - 3)
        lines[:, 3] = scores * scores
    return lines


def column_basis(lines: Callable[[slice], Floats], n_columns: int, n: int, depth: int) -> Basis:
    """Make each feature of each column a group of its own."""
    n_groups = n_columns * depth

    def evaluate(rows: slice) -> Floats:
        return column_features(lines(rows), depth).reshape(n_groups, 1, -1)

    return Basis(RawFeatures(evaluate, n_groups, 1), n)


def coordinates(x: Side, y: Side) -> Design | None:
    left, right, depth = x.columns, y.columns, 4
    if len(left) * len(right) > MANY_PAIRS:
        # A flag's ranks differ by 1/2, so each of its rare rows adds 1/4n to their variance.
        left, right = (
            np.flatnonzero(4 * s.n * s.variances >= FEWEST_DIFFERING_ROWS) for s in (x, y)
        )
        depth = 2 if len(left) * len(right) > MANY_PAIRS else 4
    if not 0 < len(left) * len(right) <= min(MAX_PAIRS, max(MANY_PAIRS, MAX_PAIRS_PER_ROW * x.n)):
        return None

    def basis(side: Side, columns: Indices) -> Basis:
        return column_basis(
            lambda rows: side.ranks.lines(rows, columns), len(columns), side.n, depth
        )

    def describe(cell: Cell) -> Finding:
        (i, shape_x), (j, shape_y) = divmod(cell.group_x, depth), divmod(cell.group_y, depth)
        return describe_pair(
            x, y, left[i], right[j], (SHAPE_DEGREES[shape_x], SHAPE_DEGREES[shape_y])
        )

    bases, weights = (basis(x, left), basis(y, right)), SHAPE_WEIGHTS[:depth]
    return Design(bases, ({1: 1}, {1: 1}), WEIGHT, describe, group_weights=weights)


def describe_pair(
    x: Side, y: Side, column_x: int, column_y: int, shapes: tuple[int, int]
) -> Finding:
    kinds = {
        (1, 1): "a trend, where one rises or falls with the other",
        (2, 1): "a U-shaped trend in y, or a spread of x that follows y",
        (1, 2): "a spread of y that follows x, or a U-shaped trend in x",
        (2, 2): "linked extremes, as in a ring or a cross",
    }
    kind = kinds.get(shapes, "a wavy or fine pattern")
    return Finding(kind, (x.label(column_x), y.label(column_y)))
