"""Whether the finding of a single test rests on far values: it is tested again without them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import MIN_ROWS, Pair
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import CodeTable
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._sums._binned_rows import BinnedRows
from fsic_fast._general._sums._counts import CountPlan, PairCounts
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._general._sums._summary import GridPlan, GridSummary
from fsic_fast._general._tail._grid import GridNull, GridStatistic
from fsic_fast._inference._far_values import (
    FarValues,
    far_in_bins,
)
from fsic_fast._inference._far_words import far_hint, some_of
from fsic_fast._inference._method import PValueMethod
from fsic_fast._inference._reliance import (
    Reliance,
    Suspects,
    all_suspects,
    has_vanished,
    holds_any,
    reliance_in_rows,
    reliance_in_sample,
    suspects_of_rows,
)
from fsic_fast._typing import Floats


def hints_of_groups(
    labels: NDArray[Any], qvalues: Floats, results: dict[int, DependenceResult]
) -> tuple[str, ...]:
    found = [
        (labels[group], own)
        for group in sorted(results)
        if (own := results[group]._reliance) and qvalues[group] <= SIGNIFICANCE
    ]
    if not found:
        return ()
    names = some_of(label for label, _ in found)
    subject = f"In group{'s' * (len(found) > 1)} {names}, the finding rests"
    far = (far for _, own in found for far in own.far)
    return far_hint(subject, far, "The other rows show no clear dependence")


def far_in_grid(plan: GridPlan, sums: Any, rows: Pair | None, log_pvalue: float) -> Reliance | None:
    """Look at the finding of a test on grids, in its rows or in what a stream has kept of them."""
    if log_pvalue > math.log(SIGNIFICANCE):
        return None
    if not isinstance(plan, CountPlan):
        if rows:
            return reliance_in_rows(rows, suspects_of_rows(rows), log_pvalue, _test_rows)
        return _in_binned_rows(plan, sums.sample)
    margins = sums.table.sum(axis=1), sums.table.sum(axis=0)
    suspects = [
        _suspects_of_bins(schema, side, extremes[None], margin[None])
        for schema, side, extremes, margin in zip(
            plan.schemas, "xy", sums.extremes, margins, strict=True
        )
    ]
    if not any(suspects):
        return None
    if rows:
        # A bin may hold a rare code along with real values. The rows tell them apart.
        suspects = [a | b for a, b in zip(suspects, suspects_of_rows(rows), strict=True)]
        return reliance_in_rows(rows, suspects, log_pvalue, _test_rows)
    return _in_counts(plan, sums, suspects, log_pvalue)


def _suspects_of_bins(
    schema: Schema, side: str, extremes: Floats, counts: Any
) -> dict[int, FarValues]:
    """`extremes` and `counts` have an entry for each column."""
    suspects = {}
    for column, bins in enumerate(zip(extremes, counts, strict=True)):
        is_date = column in schema.dates
        if column not in schema.levels and (values := far_in_bins(*bins, is_date=is_date)):
            suspects[column] = FarValues(schema.source_label(side, column), values, is_date)
    return suspects


def _in_counts(
    plan: CountPlan, sums: PairCounts, suspects: Suspects, log_pvalue: float
) -> Reliance | None:
    is_far_x, is_far_y = (
        holds_any(extremes[:n_bins], own)
        for extremes, n_bins, own in zip(sums.extremes, sums.table.shape, suspects, strict=True)
    )
    table = sums.table * np.outer(~is_far_x, ~is_far_y)
    if (n := int(table.sum())) < MIN_ROWS:
        return None
    after = _log_pvalue(plan.summarise(replace(sums, table=table, n_samples=n), None), n)
    is_gone = has_vanished(log_pvalue, after, n / sums.n_samples)
    return Reliance(all_suspects(suspects), after) if is_gone else None


def _in_binned_rows(plan: GridPlan, sample: BinnedRows) -> Reliance | None:
    """Let the least value of its bin stand for each value of a stream's sample."""
    if sample.bins.shape[1] < MIN_ROWS or any(bins.kept is not None for bins in plan.bins):
        return None
    width = plan.schemas[0].width
    sides = list(zip(plan.schemas, "xy", (slice(width), slice(width, None)), strict=True))
    counts = list(map(np.bincount, sample.bins))
    suspects = [
        _suspects_of_bins(schema, side, sample.extremes[own], counts[own])
        for schema, side, own in sides
    ]
    if not any(suspects):
        return None
    values = np.take_along_axis(sample.extremes[:, :, 0], sample.bins, axis=1)
    x, y = (CodeTable(side, values[own].T, schema) for schema, side, own in sides)
    return reliance_in_sample(
        Pair(x, y, np.empty(0, np.int64), 0), suspects, sample.n_samples, _test_rows
    )


def _test_rows(pair: Pair) -> float:
    with held_warnings():
        plan = plan_grid(pair, pair, pair.n_samples)
        return _log_pvalue(
            plan.summarise(plan.sums(pair, 1, will_merge=False), pair), pair.n_samples
        )


def _own_method() -> PValueMethod:
    """The seed is fixed, so that the caller's generator is left alone."""
    return PValueMethod(None, np.random.default_rng(0))


def _log_pvalue(summary: GridSummary, n: int) -> float:
    statistic = GridStatistic(summary, n)
    if statistic.constant_sides:
        return 0.0
    with single_threaded_blas():
        return _own_method().pvalue(GridNull(statistic), 1).log
