"""Coordinates: one column of x against one of y, among many."""

from collections.abc import Callable

import numpy as np

from fsic_fast._input._options import warn
from fsic_fast._statistics._grids._basis import Basis, RawFeatures
from fsic_fast._statistics._grids._family import Cell, Design, Finding
from fsic_fast._statistics._grids._side import Side, stretched
from fsic_fast._typing import Floats, Indices

WEIGHT = 0.3
# The weights of a trend, a bend, a wave and the extremes.
SHAPE_WEIGHTS = (1, 0.5, 0.1, 0.5)
GROUPS = "a difference between groups"
SHAPE_DEGREES = (1, 2, 3, 2)
# The most pairs of columns for each number of features a column.
DEPTHS = {4: 2**12, 2: 2**18, 1: 2**21}
# Among many pairs, a column needs about this many rows that differ from the rest.
FEWEST_DIFFERING_ROWS = 10


def column_features(ranks: Floats, depth: int = 4) -> Floats:
    """Map ranks of shape (columns, rows) to a trend, a bend, a wave and the extremes."""
    lines = np.empty((len(ranks), depth, ranks.shape[1]))
    lines[:, 0] = scores = stretched(ranks)
    # Chebyshev polynomials of a cubic that is close to cos(π·rank).
    centred = 2 * ranks - 1
    cosine = centred * (1.5 - 0.5 * centred * centred)
    square = cosine * cosine
    lines[:, 1:2] = square[:, None]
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
    left, right = x.columns, y.columns
    if len(left) * len(right) > DEPTHS[4]:
        # A flag's ranks differ by 1/2, so each of its rare rows adds 1/4n to their variance.
        left, right = (
            np.flatnonzero(4 * s.n * s.variances >= FEWEST_DIFFERING_ROWS) for s in (x, y)
        )
    n_pairs = len(left) * len(right)
    depth = next((depth for depth, most in DEPTHS.items() if n_pairs <= most), 0)
    if not depth:
        warn(
            f"{n_pairs:,} pairs of columns are too many to look at one by one, so dependence "
            "in a single pair may be missed; pairwise tests each"
        )
    if not depth or not n_pairs:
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
        (2, 2): "linked extremes, where the spread of one follows the size of the other",
    }
    kind = kinds.get(shapes, "a wavy or fine pattern")
    if x.is_label(column_x) or y.is_label(column_y):
        kind = GROUPS
    return Finding(kind, (x.label(column_x), y.label(column_y)))
