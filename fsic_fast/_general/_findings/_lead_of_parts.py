"""The lead of a test with `given` or `rows`, and the covariances of its scores."""

import math

import numpy as np

from fsic_fast._core._effects import less_chance, rare_below
from fsic_fast._data._levels import rises
from fsic_fast._data._schema import Schema
from fsic_fast._general._features._coarse import N_SMOOTH
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._sets import FeatureSet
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
from fsic_fast._general._pipeline import Part
from fsic_fast._general._sums._plain import Cells, Moments
from fsic_fast._typing import Floats

# Bounded scores, and two fits that take out different noise, keep about this share of ρ.
ADJUSTED_FIDELITY = 0.96


def _strengths(part: Part) -> Floats:
    """Return each cell's ln(weight/p)."""
    return np.asarray(np.log(part.weights + 1e-300) - part.log_pvalues)


def leading_cell(part: Part) -> tuple[int, int]:
    return divmod(int(_strengths(part).argmax()), len(part.cells.y.features.sizes))


def lead_of(part: Part, schemas: tuple[Schema, Schema]) -> tuple[Lead, list[list[int]]]:
    """Describe the leading cell, and return each side's telling columns too."""
    cells, (i, j), strengths = part.cells, leading_cell(part), _strengths(part)
    x, y, n = cells.x, cells.y, float(cells.weight[0, 0])
    views = (
        _view(x.features, strengths, i, schemas[0]),
        _view(y.features, strengths.T, j, schemas[1]),
    )
    block = cells.cross[x.features.features_of(i), y.features.features_of(j)]
    lengths = _largest_variance(x, i) * _largest_variance(y, j)
    value = min(largest_singular_value(block) / max(n * math.sqrt(lengths), 1e-30), 1)
    shape = shape_of(*views)
    if shape is Shape.TREND and views[0].slope and views[1].slope:
        shape = Shape.RISING if block[0, 0] * views[0].slope * views[1].slope > 0 else Shape.FALLING
    n_effective = max(cells.n_shared[0, 0] * float(part.null.grid.row_worth[i, j]), 2)
    correlation = less_chance(value, x.ranks[i], y.ranks[j], n_effective)
    lead = Lead(shape, correlation, (views[0].is_one_column, views[1].is_one_column), (None, None))
    return lead, [view.columns for view in views]


def smooth_correlations(
    cells: Cells, x_column: int, y_column: int, n: float
) -> tuple[Correlation, ...]:
    """Correlate two columns' smooth features, as `pairwise` does. They have n effective rows."""
    (left, x_scales, x_sets), (right, y_scales, y_sets) = (
        _sets(cells.x, x_column),
        _sets(cells.y, y_column),
    )
    block = cells.cross[left, right] * np.outer(x_scales, y_scales) / cells.weight[0, 0]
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


def _sets(side: Moments, column: int) -> tuple[slice, Floats, list[tuple[int, float]]]:
    """Return a column's features, their scales, and the sizes and ranks of its sets of them."""
    features, n = side.features, float(side.n_present[0])
    own = np.flatnonzero((features.groups["columns"] == (column, -1)).all(axis=1))[:N_SMOOTH]
    if features.groups["kind"][own[0]] == Kind.LABELS:
        size = int(features.sizes[own[0]])
        scales = np.full(size, max(_largest_variance(side, own[0]), 1e-9) ** -0.5)
        return features.features_of(own[0]), scales, [(size, float(side.ranks[own[0]]))]
    n_rows, is_live = side.n_rows / (side.kurtosis[own] + 1e-30), features.groups["weight"][own] > 0
    scales = (
        np.sqrt(np.minimum(n_rows / rare_below(n, N_SMOOTH), 1) * n / side.energy[own]) * is_live
    )
    sets = [(depth, max(float(is_live[:depth].sum()), 1)) for depth in (1, N_SMOOTH)]
    return slice(own[0], own[0] + N_SMOOTH), scales, sets


def score_sums(cells: Cells) -> ScoreSums | None:
    """Return None with one column a side."""
    x, y = cells.x.features, cells.y.features
    if not any(Kind.SCORES in side.groups["kind"] for side in (x, y)):
        return None
    i, j, n = int(x.leading[0]), int(y.leading[0]), float(cells.weight[0, 0])
    least, cross = (
        RARE_SCORE_SQUARED * rare_below(n, 1) / n,
        cells.cross[x.features_of(i), y.features_of(j)],
    )
    return ScoreSums(cells.x.covariance(i), cells.y.covariance(j), cross / n, (least, least))


def _largest_variance(side: Moments, group: int) -> float:
    """Or more for one feature that rests on few rows, so that a coincidence is small."""
    covariance = side.covariance(group)
    if len(covariance) > 1:
        return float(np.linalg.eigvalsh(covariance)[-1])
    rarity = rare_below(side.n_rows, 1) * side.kurtosis[group] / side.n_rows
    return float(covariance[0, 0] * max(rarity, 1))


def _view(features: FeatureSet, strengths: Floats, group: int, schema: Schema) -> View:
    sources = features.groups["columns"]
    columns = [column for column in sources[group].tolist() if column >= 0]
    is_one_column, strengths = len(columns) == 1, strengths.max(axis=1)
    for other in np.argsort(-strengths, kind="stable").tolist() if schema.width > 1 else ():
        if columns and strengths[other] < SIGNIFICANT_LOG_INVERSE_P:
            break
        joined = [c for c in dict.fromkeys(columns + sources[other].tolist()) if c >= 0]
        columns = joined if len(joined) <= MAX_COLUMNS else columns
    columns, kind = columns or [0], Kind(features.groups["kind"][group])
    labels = () if columns[0] in schema.ordered else schema.levels.get(columns[0], ())
    slope = code_sign(schema, columns[0]) * (kind is Kind.TREND)
    return View(kind, columns, is_one_column, len(labels) > 2, None, slope)


def code_sign(schema: Schema, column: int) -> int:
    """Return −1 for two labels whose codes run against their order."""
    labels = () if column in schema.ordered else schema.levels.get(column, ())
    return -1 if len(labels) == 2 and not rises(*labels) else 1
