"""The cell of the test that points to the dependence, and the columns that are worth counting."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fsic_fast._core._cells import Side
from fsic_fast._core._effects import rare_below
from fsic_fast._general._bins._bins import Bins
from fsic_fast._general._features._groups import FeatureGroups, Kind
from fsic_fast._general._features._series import RankSeries
from fsic_fast._general._findings._pattern import Shape
from fsic_fast._general._findings._strength import BROAD_KURTOSIS
from fsic_fast._general._tail._grid import GridStatistic
from fsic_fast._typing import Floats

# A cell with this ln(weight/p) would be significant alone.
SIGNIFICANT_LOG_INVERSE_P = math.log(20)
# The simplest cell leads among those with this share of the largest strength.
NEARLY_STRONGEST = 0.6
# Further columns are counted if they have this share of the best ln(weight/p), up to that many.
FURTHER_SHARE, MAX_COLUMNS = 0.15, 3

_TRENDS = (Kind.TREND, Kind.COMPONENTS, Kind.SCORES)
_CLUSTERS = (Kind.BUMP, Kind.TAIL, Kind.CLUSTER)
_BENDS = (Kind.BEND, Kind.RADIUS, Kind.QUADRATIC)

# Maps a grid of pairs, by its side, and a target and a pair of it, to x's and y's columns.
PairColumns = Callable[[int, int, int], list[list[int]]]


class Lead(NamedTuple):
    """What the cell alone says. It has seen all rows and columns, as a histogram may not have."""

    shape: Shape
    # A lower bound on the canonical correlation of its groups.
    correlation: float
    # For each side: whether its group is of one column, and the label if it is one's indicator.
    is_one_column: tuple[bool, bool]
    labels: tuple[str | None, str | None]


def find_lead(
    statistic: GridStatistic,
    bins: tuple[Bins, Bins],
    series: tuple[RankSeries, RankSeries] | None,
    pair_columns: PairColumns | None = None,
) -> tuple[Lead, list[list[int]]]:
    """Return the lead, and each side's telling columns among those that are binned.

    The smallest p-value would not do as the lead: for y = x it belongs to the finest grid.
    """
    x, y, summary, n = statistic.x, statistic.y, statistic.summary, statistic.n_samples
    values, log_inverse_p = statistic.grid.cells(summary.covariances)
    if pair_columns and (found := _lead_of_pairs(statistic, pair_columns, log_inverse_p.max())):
        return found
    i, j = np.nonzero(log_inverse_p >= min(log_inverse_p.max() - 1, SIGNIFICANT_LOG_INVERSE_P))
    sizes = x.ranks[i] * y.ranks[j]
    strength = (values[i, j] - sizes) / np.minimum(x.ranks[i], y.ranks[j]) / n
    for side, index in ((x, i), (y, j)):
        # A group of this rarity rests on about n/rarity rows.
        strength *= np.minimum(n / (side.rarities[index] * rare_below(n, 1)), 1)
    groups = summary.x.groups, summary.y.groups
    left, right = x.groups[i], y.groups[j]
    n_vague = (groups[0].columns[left] < 0) * 1 + (groups[1].columns[right] < 0)
    complexity = groups[0].kinds[left] + groups[1].kinds[right]
    is_weak = strength < min(NEARLY_STRONGEST * strength.max(), strength.max())
    best = np.lexsort((-strength, complexity, sizes.round(), n_vague, is_weak))[0]

    views = [
        _grid_view(groups[0], x, log_inverse_p, int(left[best]), bins[0], series and series[0]),
        _grid_view(groups[1], y, log_inverse_p.T, int(right[best]), bins[1], series and series[1]),
    ]
    shape = shape_of(views[0], views[1])
    if shape is Shape.TREND and views[0].slope * views[1].slope:
        sign = summary.covariances[groups[0].starts[left[best]], groups[1].starts[right[best]]]
        shape = Shape.RISING if sign * views[0].slope * views[1].slope > 0 else Shape.FALLING
    square = strength[best]
    if series:
        square /= _overlap(summary.x.moments[:, left[best]])
        square /= _overlap(summary.y.moments[:, right[best]])
    square = min(max(square, 0), 1)
    if {views[0].kind, views[1].kind} & {*_CLUSTERS}:
        kurtosis = 3 + min(x.rarities[i[best]], y.rarities[j[best]])
        square *= min(BROAD_KURTOSIS / kurtosis, 1)
    lead = Lead(
        shape,
        math.sqrt(square),
        (views[0].is_one_column, views[1].is_one_column),
        (views[0].label, views[1].label),
    )
    return lead, [view.columns for view in views]


def _overlap(moments: Floats) -> float:
    """Bound a group's largest variance by (tr G⁴)^¼, in units of its scale tr G²/tr G.

    Correlated features each carry the same dependence, which their sum counts that many times.
    """
    trace, squares, shape = moments[:3]
    return max(float(trace / math.sqrt(squares * math.sqrt(shape))), 1)


def _lead_of_pairs(
    statistic: GridStatistic, pair_columns: PairColumns, to_beat: float
) -> tuple[Lead, list[list[int]]] | None:
    """Return the best cell of the grids of pairs, if its ln(weight/p) beats the main grid's."""
    found, n = None, statistic.n_samples
    for part in statistic.parts[1:]:
        values, log_inverse_p = part.grid.cells(part.summary.covariances)
        i, j = divmod(int(log_inverse_p.argmax()), part.y.count)
        if (best := log_inverse_p[i, j] + math.log(part.weight)) <= to_beat:
            continue
        columns = pair_columns(part.side, int(part.x.groups[i]), int(part.y.groups[j]))
        # Two labels of one column make no interaction, and a hashed sum has no column to name.
        if len(columns[part.side]) == 2 and all(columns):
            support = min(n / (part.y.rarities[j] * rare_below(n, 1)), 1)
            correlation = math.sqrt(min(max(values[i, j] - 1, 0) * support / n, 1))
            lead = Lead(
                Shape.INTERACTION, correlation, (part.side == 1, part.side == 0), (None, None)
            )
            to_beat, found = best, (lead, columns)
    return found


class View(NamedTuple):
    """One side of the lead."""

    kind: Kind
    columns: list[int]
    is_one_column: bool
    is_label: bool
    label: str | None
    # +1 if its one feature rises with its column, −1 if it falls, and else 0.
    slope: int


def _grid_view(
    groups: FeatureGroups,
    side: Side,
    log_inverse_p: Floats,
    group: int,
    bins: Bins,
    series: RankSeries | None,
) -> View:
    kind, column, level = Kind(groups.kinds[group]), groups.columns[group], groups.levels[group]
    columns = [0]
    if series and len(bins.edges) > 1:
        columns, strongest = _telling_columns(series, side, log_inverse_p.max(axis=1), group, bins)
        if kind is Kind.QUADRATIC and strongest is Kind.INTERACTION:
            kind = strongest
    slope = 0
    if kind is Kind.TREND:
        # A column's first trend is its score, and its second is cos πu.
        is_own = (groups.kinds == Kind.TREND) & (groups.columns == column)
        slope = 1 if is_own.argmax() == group else -1
    is_label = kind is not Kind.RADIUS and bins.n_labels(columns[0]) > 0
    label = bins.schema.levels[column][level] if 0 <= level < bins.n_apart(column) else None
    return View(kind, columns, bool(column >= 0), is_label, label, slope)


def _telling_columns(
    series: RankSeries, side: Side, log_inverse_p: Floats, group: int, bins: Bins
) -> tuple[list[int], Kind | None]:
    """Return the lead's columns and those of other strong features, and the strongest's kind."""
    groups, is_own = series.groups, bins.user_columns() >= 0

    def columns_of(index: int) -> list[int]:
        is_mixed = index in groups.ranges and groups.columns[index] < 0
        found = [] if is_mixed else series.columns_of(int(groups.starts[index]))
        return [column for column in found if is_own[column]]

    columns, strongest = columns_of(group), None
    enough = max(SIGNIFICANT_LOG_INVERSE_P, FURTHER_SHARE * log_inverse_p.max())
    for place in np.argsort(-log_inverse_p, kind="stable").tolist():
        if strongest is not None and (log_inverse_p[place] < enough or len(columns) >= MAX_COLUMNS):
            break
        if found := columns_of(side.groups[place]):
            strongest = Kind(groups.kinds[side.groups[place]]) if strongest is None else strongest
            joined = list(dict.fromkeys(columns + found))
            if not columns or (len(joined) <= MAX_COLUMNS and log_inverse_p[place] >= enough):
                columns = joined
    return columns or [0], strongest


def shape_of(x: View, y: View) -> Shape:
    kinds = {x.kind, y.kind}
    if Kind.INTERACTION in kinds:
        return Shape.INTERACTION
    if x.is_label or y.is_label:
        return Shape.LABELS
    if kinds & {*_CLUSTERS}:
        return Shape.CLUSTER
    if kinds - {*_TRENDS, *_BENDS}:
        return Shape.WAVE
    if y.kind in _BENDS:
        return Shape.SPREAD
    return Shape.BEND if x.kind in _BENDS else Shape.TREND
