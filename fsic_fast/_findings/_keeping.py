"""What a test keeps of its rows and sums, so that its findings can be worked out later."""

import math

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE, rare_below
from fsic_fast._features._bins import widest
from fsic_fast._features._groups import Kind
from fsic_fast._features._series import RankSeries
from fsic_fast._findings._findings import Findings
from fsic_fast._findings._histogram import BinnedColumn, Histogram, merger, sizes_that_fit
from fsic_fast._findings._lead import find_lead
from fsic_fast._findings._strength import ScoreSums
from fsic_fast._input._pair import Pair
from fsic_fast._input._tables import Table
from fsic_fast._moments._binned_rows import BinnedRows
from fsic_fast._moments._counts import PairCounts
from fsic_fast._moments._cross import GroupScatters
from fsic_fast._moments._grid import GridPlan
from fsic_fast._moments._series import SeriesPlan, SeriesSums
from fsic_fast._statistics._grid import GridStatistic
from fsic_fast._typing import Floats

# A rare value's score is about 2 from the others', so each of its rows adds 4/n of variance.
RARE_SCORE_SQUARED = 4
# Blocks of the second pass hold this many values.
BLOCK_VALUES = 2**19


def keep_findings(
    statistic: GridStatistic,
    plan: GridPlan,
    sums: PairCounts | SeriesSums,
    rows: Pair | None,
    log_pvalue: float,
    *,
    is_found: bool,
    has_drifted: bool = False,
) -> Findings:
    # Permutations may find what the closed form does not quite.
    log_pvalue = min(log_pvalue, math.log(SIGNIFICANCE)) if is_found else log_pvalue
    if isinstance(sums, PairCounts):
        lead = find_lead(statistic, plan.bins, None)[0] if is_found else None
        columns = map(BinnedColumn.of, plan.bins, "xy", (0, 0), sums.extremes, _tables(rows))
        histogram = Histogram.of(columns, 1, sums.table, sums.n_samples)
        return Findings(histogram, lead, None, log_pvalue, has_drifted=has_drifted)
    assert isinstance(plan, SeriesPlan)
    lead, telling = find_lead(statistic, plan.bins, plan.series)
    histogram, scores = _count(plan, sums, rows, telling), _score_sums(plan, sums)
    return Findings(
        histogram, lead if is_found else None, scores, log_pvalue, has_drifted=has_drifted
    )


def _tables(rows: Pair | None) -> tuple[Table | None, Table | None]:
    return (rows.x, rows.y) if rows else (None, None)


def _count(
    plan: SeriesPlan, sums: SeriesSums, rows: Pair | None, telling: list[list[int]]
) -> Histogram:
    """Count the telling columns in a second pass, or in the sample if the rows are gone."""
    places = [(side, column) for side, columns in enumerate(telling) for column in columns]
    margins = [plan.bins[side].counts[column] for side, column in places]
    sizes = sizes_that_fit([plan.bins[side].n_bins(column) for side, column in places])
    mergers = [
        merger(margin, size, is_ordered=not plan.bins[side].n_labels(column))
        if size < plan.bins[side].n_bins(column)
        else np.minimum(np.arange(len(margin)), size - 1)
        for (side, column), margin, size in zip(places, margins, sizes, strict=True)
    ]
    shape = [int(own.max()) + 1 for own in mergers]
    counts, extremes = np.zeros(math.prod(shape), np.int64), None

    if rows:
        step = max(BLOCK_VALUES // sum(len(bins.edges) for bins in plan.bins), 1024)
        parts = (BinnedRows.of(plan.bins, rows, part, telling) for part in rows.stretches(step))
    else:
        assert sums.sample
        parts = (part for part in [sums.sample.select(telling, len(plan.bins[0].edges))])
    for part in parts:
        cells = np.zeros(part.bins.shape[1], np.int64)
        for own, bins, size in zip(mergers, part.bins, shape, strict=True):
            cells *= size
            cells += own.take(bins)
        counts += np.bincount(cells, minlength=len(counts))
        extremes = part.extremes if extremes is None else widest(extremes, part.extremes)
    assert extremes is not None
    columns = (
        BinnedColumn.of(
            plan.bins[side], "xy"[side], column, own_extremes[: len(own)], _tables(rows)[side]
        ).merged(own)
        for (side, column), own, own_extremes in zip(places, mergers, extremes, strict=True)
    )
    return Histogram.of(columns, len(telling[0]), counts.reshape(shape), sums.n_samples)


def _score_sums(plan: SeriesPlan, sums: SeriesSums) -> ScoreSums:
    n, moments = sums.n_samples, sums.moments
    (left, x, x_least), (right, y, y_least) = (
        _scores_of(series, own, n)
        for series, own in zip(plan.series, (moments.x, moments.y), strict=True)
    )
    return ScoreSums(x, y, moments.cross[left, right] / n, (x_least, y_least))


def _scores_of(series: RankSeries, sums: GroupScatters, n: int) -> tuple[slice, Floats, float]:
    """Return a side's scores or labels among its features, their covariance, and its floor."""
    groups = series.groups
    group = int(np.isin(groups.kinds, (Kind.SCORES, Kind.LABELS)).argmax())
    features = slice(groups.starts[group], groups.stops[group])
    squares = sums.powers[:1, features]
    if group in groups.ranges:
        squares = sums.scatters[list(groups.ranges).index(group)].squares
    # Labels are scaled already, the rare ones down.
    is_scaled = groups.kinds[group] == Kind.LABELS
    return features, squares / n, 1 if is_scaled else RARE_SCORE_SQUARED * rare_below(n, 1) / n
