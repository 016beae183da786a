"""Puts the cell that explains a dependence into words."""

import math
from typing import NamedTuple

import numpy as np

from fsic_fast._features._groups import Groups, Kind
from fsic_fast._input._schema import Schema
from fsic_fast._statistics._grid import GridStatistic

_ORDERED_PAIRS = {
    (1, 1): "a trend, where one rises or falls with the other",
    (2, 1): "a U-shaped trend in y, or a spread of x that follows y",
    (1, 2): "a spread of y that follows x, or a U-shaped trend in x",
    (2, 2): "linked extremes, where the spread of one follows the size of the other",
}
_DEGREES = {Kind.TREND: 1, Kind.BEND: 2}
# The first entry that has the kind of either side applies.
_OTHERS = {
    "a small cluster or gap": (Kind.BUMP, Kind.TAIL, Kind.CLUSTER),
    "a nonlinear pattern, fine or in several columns together": (Kind.INTERACTION, Kind.QUADRATIC),
    "a shared scale, where rows are extreme in many columns at once": (Kind.RADIUS,),
    "a trend that is spread over several columns": (Kind.COMPONENTS, Kind.SCORES),
    "a wavy or fine pattern": tuple(Kind),
}


class Finding(NamedTuple):
    kind: str
    columns: tuple[str, str] | None


def finding(statistic: GridStatistic, schemas: tuple[Schema, Schema]) -> Finding:
    """Describe the simplest cell among those that are significant and nearly the strongest.

    The smallest p-value would not do: for y = x it belongs to the finest grid.
    """
    x, y, summary = statistic.x, statistic.y, statistic.summary
    values, evidence = statistic.grid.cells(summary.covariances)
    i, j = np.nonzero(evidence >= min(evidence.max() - 1, math.log(20)))
    sizes = x.ranks[i] * y.ranks[j]
    strength = (values[i, j] - sizes) / np.minimum(x.ranks[i], y.ranks[j])
    left, right = x.groups[i], y.groups[j]
    n_vague = (summary.x.groups.columns[left] < 0) * 1 + (summary.y.groups.columns[right] < 0)
    complexity = summary.x.groups.kinds[left] + summary.y.groups.kinds[right]
    is_weak = strength < min(0.45 * strength.max(), strength.max())
    best = np.lexsort((-strength, complexity, sizes.round(), n_vague, is_weak))[0]

    sides = (summary.x.groups, left[best]), (summary.y.groups, right[best])
    kinds = [Kind(groups.kinds[index]) for groups, index in sides]
    name_x, name_y = (
        _name(*s, schema, n) for s, schema, n in zip(sides, schemas, "xy", strict=True)
    )
    columns = (name_x, name_y) if name_x and name_y else None
    pairs = zip(sides, schemas, strict=True)
    if any(g.columns[i] in s.levels and g.columns[i] not in s.ordered for (g, i), s in pairs):
        return Finding("a difference between groups", columns)
    plain = _ORDERED_PAIRS.get((_DEGREES.get(kinds[0], 0), _DEGREES.get(kinds[1], 0)))
    return Finding(plain or next(w for w, own in _OTHERS.items() if set(own) & set(kinds)), columns)


def _name(groups: Groups, index: int, schema: Schema, side: str) -> str | None:
    column, level = int(groups.columns[index]), int(groups.levels[index])
    if column < 0:
        return None
    name = schema.source_label(side, column)
    return name if level < 0 else f"{name}={schema.levels[column][level]}"
