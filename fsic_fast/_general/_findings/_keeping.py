"""What a test keeps of its rows and sums, so that its findings can be worked out later."""

import math
from functools import partial

import numpy as np

from fsic_fast._core._bins import MAX_BINS
from fsic_fast._core._effects import SIGNIFICANCE, rare_below
from fsic_fast._data._columns import Rows
from fsic_fast._data._gaps import GAP
from fsic_fast._data._pair import Pair
from fsic_fast._data._samples import sample_size, spread_rows
from fsic_fast._data._tables import Table
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._bins._bins import Bins, label_places, n_apart, widest
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._series import RankSeries
from fsic_fast._general._findings._explained import ratio_in_table
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._histogram import BinnedColumn, Histogram, sizes_that_fit
from fsic_fast._general._findings._lead import find_lead
from fsic_fast._general._findings._profile import ProfileSums
from fsic_fast._general._findings._strength import ScoreSums
from fsic_fast._general._sums._binned_rows import BinnedRows
from fsic_fast._general._sums._counts import CountPlan, PairCounts
from fsic_fast._general._sums._products import SeriesPlan, SeriesSums
from fsic_fast._general._sums._summary import GridPlan
from fsic_fast._general._tail._grid import GridStatistic
from fsic_fast._inference._cross import GroupScatters
from fsic_fast._typing import Floats, Indices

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
        profile, ratio = _sums_of_pair(plan.bins, sums, rows), None
        if is_found and max(sums.table.shape) > MAX_BINS:
            # The histogram pools labels, which the test's own table keeps apart.
            is_ordered = profile.histogram.columns[1].is_ordered
            ratio = ratio_in_table(sums.table, is_ordered, (), sums.n_samples)
        return Findings(
            profile.histogram,
            lead,
            None,
            log_pvalue,
            has_drifted=has_drifted,
            profile_sums=profile,
            ratio=ratio,
        )
    assert isinstance(plan, SeriesPlan)
    pair_columns = partial(_pair_columns, plan, rows or sums.sample)
    lead, telling = find_lead(statistic, plan.bins, plan.series, pair_columns)
    histogram, profile = _count(plan.bins, rows or sums.sample, telling, sums.n_samples)
    return Findings(
        histogram,
        lead if is_found else None,
        _score_sums(plan, sums),
        log_pvalue,
        has_drifted=has_drifted,
        profile_sums=profile,
        y_width=plan.schemas[1].width,
    )


def _pair_columns(
    plan: SeriesPlan, source: Pair | BinnedRows | None, side: int, target: int, pair: int
) -> list[list[int]]:
    """Return the user's columns behind a cell of a grid of pairs."""
    assert source
    sample = BinnedRows.sample_of(plan.bins, source) if isinstance(source, Pair) else source
    sides = zip(plan.series, np.split(sample.bins, [len(plan.bins[0].edges)]), strict=True)
    features = [series.evaluate(np.ascontiguousarray(bins)) for series, bins in sides]
    grid = next(grid for grid in plan.pair_grids if grid.side == side)
    found = zip(grid.columns_of(plan.series, features, target, pair), plan.bins, strict=True)
    return [[column for column in own if bins.user_columns()[column] >= 0] for own, bins in found]


def histogram_of(pair: Pair, weights: Floats | None) -> Histogram:
    """Count all of a few columns. The `weights` of the kept rows have the mean 1."""
    rows = spread_rows(pair, sample_size(pair.x.schema.width + pair.y.schema.width))
    with held_warnings():  # The test itself has not pooled these labels.
        x, y = (Bins.of(pair, table, rows, pair.n_samples) for table in (pair.x, pair.y))
    if len(x.edges) == len(y.edges) == 1 and weights is None:
        sums = CountPlan((x, y)).sums(pair, 1, will_merge=False)
        return _sums_of_pair((x, y), sums, pair).histogram
    columns = [list(range(len(side.edges))) for side in (x, y)]
    return _count((x, y), pair, columns, pair.n_samples, weights)[0]


def _sums_of_pair(sides: tuple[Bins, Bins], sums: PairCounts, rows: Pair | None) -> ProfileSums:
    columns = list(map(BinnedColumn.of, sides, "xy", (0, 0), sums.extremes, _tables(rows)))
    table, totals = sums.table, sums.totals
    for axis, size in enumerate(sums.table.shape):
        if size > MAX_BINS:
            # The findings cost the cube of the labels, so here the rarest share bins.
            sizes = size - 1, MAX_BINS - 1
            places = 1 + label_places(np.arange(-1.0, size - 1), *sizes).astype(np.int64)
            merged = np.zeros((MAX_BINS, table.shape[1 - axis]))
            np.add.at(merged, places, table.swapaxes(0, axis))
            if totals is not None and not axis:
                totals = np.asarray(np.bincount(places, totals, MAX_BINS), float)
            table, extremes = merged.swapaxes(0, axis), columns[axis].extremes[:MAX_BINS].copy()
            extremes[1 + n_apart(*sizes) :] = -1
            columns[axis] = columns[axis]._replace(extremes=extremes)
    return ProfileSums(Histogram.of(columns, 1, table, sums.n_samples), totals)


def _tables(rows: Pair | None) -> tuple[Table | None, Table | None]:
    return (rows.x, rows.y) if rows else (None, None)


def _count(
    sides: tuple[Bins, Bins],
    source: Pair | BinnedRows | None,
    telling: list[list[int]],
    n: int,
    weights: Floats | None = None,
) -> tuple[Histogram, ProfileSums]:
    """Count the telling columns in a second pass, or in the sample if the rows are gone.

    For the profile, the leading pair is also counted in all of its bins.
    """
    places = [(side, column) for side, columns in enumerate(telling) for column in columns]
    margins = [sides[side].counts[column] for side, column in places]
    sizes = sizes_that_fit([sides[side].n_bins(column) for side, column in places])
    mergers = [
        _merger(sides[side], column, size)
        if size < sides[side].n_bins(column)
        else np.minimum(np.arange(len(margin)), size - 1)
        for (side, column), margin, size in zip(places, margins, sizes, strict=True)
    ]
    shape = [int(own.max()) + 1 for own in mergers]
    counts, extremes = np.zeros(math.prod(shape)), None

    leading = [0, len(telling[0])]
    table, totals = np.zeros([len(margins[axis]) for axis in leading], np.int64), None

    rows = source if isinstance(source, Pair) else None
    if rows:
        totals = np.zeros(len(table))
        step = max(BLOCK_VALUES // sum(len(bins.edges) for bins in sides), 1024)
        parts = ((_binned(sides, rows, own, telling, totals), own) for own in rows.stretches(step))
    else:
        assert isinstance(source, BinnedRows)
        parts = ((part, slice(None)) for part in [source.select(telling, len(sides[0].edges))])
    for part, stretch in parts:
        cells = np.zeros(part.bins.shape[1], np.int64)
        for own, bins, size in zip(mergers, part.bins, shape, strict=True):
            cells *= size
            cells += own.take(bins)
        counts += np.bincount(cells, None if weights is None else weights[stretch], len(counts))
        cells = np.ravel_multi_index(tuple(part.bins[leading]), table.shape)
        table += np.bincount(cells, minlength=table.size).reshape(table.shape)
        extremes = part.extremes if extremes is None else widest(extremes, part.extremes)
    assert extremes is not None
    columns = [
        BinnedColumn.of(
            sides[side], "xy"[side], column, own_extremes[: len(own)], _tables(rows)[side]
        )
        for (side, column), own, own_extremes in zip(places, mergers, extremes, strict=True)
    ]
    merged = map(BinnedColumn.merged, columns, mergers)
    profile = ProfileSums(Histogram.of((columns[axis] for axis in leading), 1, table, n), totals)
    return Histogram.of(merged, len(telling[0]), counts.reshape(shape), n), profile


def _merger(bins: Bins, column: int, size: int) -> Indices:
    edges = np.append(-np.inf, bins.edges[column])[: len(bins.counts[column])]
    # Near enough to the bins' extremes to tell which holds the gaps.
    lows = np.where((edges < GAP / 2) & (bins.counts[column] > 0), GAP, edges)
    own = BinnedColumn("", np.column_stack([lows, lows]), None, not bins.n_labels(column), False)
    return own.merger(bins.counts[column], size)


def _binned(
    sides: tuple[Bins, Bins], pair: Pair, rows: Rows, telling: list[list[int]], totals: Floats
) -> BinnedRows:
    """Bin the telling columns, and add y's leading one to the `totals` of x's bins."""
    found = BinnedRows.of(sides, pair, rows, telling)
    y = pair.y.take_columns([max(int(sides[1].user_columns()[telling[1][0]]), 0)], rows)[0]
    with np.errstate(all="ignore"):  # y may be infinite.
        totals += np.bincount(found.bins[0], np.where(y == GAP, 0, y), len(totals))
    return found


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
