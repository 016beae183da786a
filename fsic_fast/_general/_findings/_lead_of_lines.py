"""The lead of a test that models the rows, and the covariances of its scores."""

import math

import numpy as np

from fsic_fast._core._effects import less_chance, rare_below
from fsic_fast._data._schema import Schema
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._lines import LineGroups
from fsic_fast._general._findings._keeping import RARE_SCORE_SQUARED
from fsic_fast._general._findings._lead import (
    MAX_COLUMNS,
    SIGNIFICANT_LOG_INVERSE_P,
    Lead,
    View,
    shape_of,
)
from fsic_fast._general._findings._pattern import Shape
from fsic_fast._general._findings._strength import Correlation, ScoreSums, largest_singular_value
from fsic_fast._general._rows._line_cells import Cells, Profile
from fsic_fast._typing import Floats

# Bounded scores, and two fits that take out different noise, keep about this share of ρ.
ADJUSTED_FIDELITY = 0.96


def _evidence(cells: Cells) -> Floats:
    weights = np.outer(cells.x.groups.weights, cells.y.groups.weights)
    return np.asarray(np.log(weights + 1e-300) - cells.log_pvalues)


def leading_cell(cells: Cells) -> tuple[int, int]:
    return divmod(int(_evidence(cells).argmax()), len(cells.y.groups.weights))


def lead_of_lines(
    cells: Cells, cell: tuple[int, int], schemas: tuple[Schema, Schema]
) -> tuple[Lead, list[list[int]]]:
    """Describe the leading cell, and return each side's telling columns too."""
    x, y, (i, j), log_inverse_p = cells.x, cells.y, cell, _evidence(cells)
    views = (
        _view(x.groups, log_inverse_p, i, schemas[0]),
        _view(y.groups, log_inverse_p.T, j, schemas[1]),
    )
    inflation, block = float(cells.inflation[i, j]), cells.cross[x.lines_of(i), y.lines_of(j)]
    n = float(cells.n_shared[0, 0])
    lengths = _largest_variance(x, i) * _largest_variance(y, j)
    largest = abs(block[0, 0]) if block.size == 1 else np.linalg.norm(block, 2)
    value = min(largest / max(n * math.sqrt(lengths), 1e-30), 1)
    shape = shape_of(*views)
    if shape is Shape.TREND and views[0].slope and views[1].slope:
        shape = Shape.RISING if block[0, 0] > 0 else Shape.FALLING
    correlation = less_chance(value, x.ranks[i], y.ranks[j], max(n / inflation, 2))
    lead = Lead(shape, correlation, (views[0].is_one_column, views[1].is_one_column), (None, None))
    return lead, [view.columns for view in views]


def line_correlations(
    cells: Cells, x_column: int, y_column: int, n: float
) -> tuple[Correlation, ...]:
    """Correlate two columns' leading lines, as `pairwise` does. They have n effective rows."""
    (left, x_scales, x_sets), (right, y_scales, y_sets) = (
        _sets(cells.x, x_column),
        _sets(cells.y, y_column),
    )
    block = cells.cross[left, right] * np.outer(x_scales, y_scales) / max(cells.n_shared[0, 0], 1)
    return tuple(
        Correlation(
            min(largest_singular_value(block[:rows, :columns]), 1),
            k,
            l,
            n,
            fidelity=ADJUSTED_FIDELITY,
        )
        for rows, k in x_sets
        for columns, l in y_sets
    )


def _sets(side: Profile, column: int) -> tuple[slice, Floats, list[tuple[int, float]]]:
    """Return a column's lines, their scales, and the sizes and ranks of its sets of lines."""
    groups = side.groups
    own = np.flatnonzero((groups.columns == (column, -1)).all(axis=1))
    n = side.n_rows if side.present is None else max(float(side.present.sum()), 1)
    if groups.kinds[own[0]] == Kind.LABELS:
        lines, size = side.lines_of(own[0]), int(groups.sizes[own[0]])
        scales = np.full(size, max(_largest_variance(side, own[0]), 1e-9) ** -0.5)
        return lines, scales, [(size, float(side.ranks[own[0]]))]
    n_rows = side.n_rows / (side.kurtosis[own] + 1e-30)
    is_live = groups.weights[own] > 0
    scales = np.sqrt(np.minimum(n_rows / rare_below(n, 3), 1) * n / side.energy[own]) * is_live
    sets = [(depth, max(float(is_live[:depth].sum()), 1)) for depth in sorted({1, 3, len(own)})]
    return slice(groups.starts[own[0]], groups.starts[own[0]] + len(own)), scales, sets


def score_sums(cells: Cells) -> ScoreSums | None:
    """Return None with one column a side."""
    x, y = cells.x, cells.y
    if not any(Kind.SCORES in side.groups.kinds for side in (x, y)):
        return None
    i, j = (int((side.groups.kinds == Kind.SCORES).argmax()) for side in (x, y))
    n = max(float(cells.n_shared[0, 0]), 1)
    least = RARE_SCORE_SQUARED * rare_below(n, 1) / n
    return ScoreSums(
        _covariance(x, i),
        _covariance(y, j),
        cells.cross[x.lines_of(i), y.lines_of(j)] / n,
        (least, least),
    )


def _covariance(side: Profile, group: int) -> Floats:
    lines = side.lines[side.lines_of(group)]
    n = side.n_rows if side.present is None else max(side.present.sum(), 1)
    return np.asarray(lines @ lines.T / n, float)


def _largest_variance(side: Profile, group: int) -> float:
    """Or more for one line that rests on few rows, so that a coincidence is small."""
    covariance = _covariance(side, group)
    if len(covariance) > 1:
        return float(np.linalg.eigvalsh(covariance)[-1])
    return float(
        covariance[0, 0] * max(rare_below(side.n_rows, 1) * side.kurtosis[group] / side.n_rows, 1)
    )


def _view(groups: LineGroups, log_inverse_p: Floats, group: int, schema: Schema) -> View:
    columns = [column for column in groups.columns[group].tolist() if column >= 0]
    is_one_column = len(columns) == 1
    strengths = log_inverse_p.max(axis=1)
    for other in np.argsort(-strengths, kind="stable").tolist() if schema.width > 1 else ():
        if columns and strengths[other] < SIGNIFICANT_LOG_INVERSE_P:
            break
        joined = [c for c in dict.fromkeys(columns + groups.columns[other].tolist()) if c >= 0]
        columns = joined if len(joined) <= MAX_COLUMNS else columns
    columns = columns or [0]
    kind = Kind(groups.kinds[group])
    is_label = columns[0] in schema.levels and columns[0] not in schema.ordered
    return View(kind, columns, is_one_column, is_label, None, int(kind is Kind.TREND))
