"""Whether the finding of a single test rests on far values: it is tested again without them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._features._bins import MAX_SPARSE_COLUMNS, sample_size, spread_rows
from fsic_fast._features._far_values import (
    FarValues,
    far_in_bins,
    far_in_sample,
    may_have_far_values,
)
from fsic_fast._input._pair import MIN_ROWS, Pair, as_pair
from fsic_fast._input._schema import Schema
from fsic_fast._input._tables import CodeTable, Table, dense, rows_per_block
from fsic_fast._input._warnings import held_warnings
from fsic_fast._moments._binned_rows import BinnedRows
from fsic_fast._moments._counts import CountPlan, PairCounts
from fsic_fast._moments._grid import GridPlan, GridSummary
from fsic_fast._nulls._design import Design
from fsic_fast._nulls._independent_rows import GridNull
from fsic_fast._nulls._method import PValueMethod
from fsic_fast._results._dependence import DependenceResult
from fsic_fast._results._far_words import far_hint, some_of
from fsic_fast._results._single import format_pvalue
from fsic_fast._statistics._grid import GridStatistic
from fsic_fast._typing import Flags, Floats

# A finding stands if the other rows have a p-value under this. At 0.05, chance alone would hide
# one code in twenty.
STANDS_BELOW = 0.01
# It also stands if they have this share of the evidence that their number leads one to expect,
# as when a weak finding slips over the line for the loss of a few rows.
STANDING_SHARE = 0.5

# The far values of each side, by column.
Suspects: TypeAlias = list[dict[int, FarValues]]
# Makes a plan for some rows.
Planning: TypeAlias = Callable[[Pair], GridPlan]


class Reliance(NamedTuple):
    """The far values that a finding rests on, and the test without them."""

    far: list[FarValues]
    log_pvalue: float
    # The rows of the sample that was tested, if not all were at hand.
    n_sampled: int = 0


def hints_of(reliance: Reliance | None) -> tuple[str, ...]:
    if not reliance:
        return ()
    sample = f", in a sample of {reliance.n_sampled:,}" * bool(reliance.n_sampled)
    outcome = f"Without those rows{sample}, p = {format_pvalue(reliance.log_pvalue)}"
    return far_hint("This finding rests", reliance.far, outcome)


def hints_of_groups(
    labels: Iterable[object], qvalues: Floats, reliances: list[Reliance | None]
) -> tuple[str, ...]:
    groups = zip(labels, qvalues, reliances, strict=True)
    found = [(label, own) for label, qvalue, own in groups if own and qvalue <= SIGNIFICANCE]
    if not found:
        return ()
    names = some_of(label for label, _ in found)
    subject = f"In group{'s' * (len(found) > 1)} {names}, the finding rests"
    far = (far for _, own in found for far in own.far)
    return far_hint(subject, far, "The other rows show no clear dependence")


def has_vanished(before: Any, after: Any, share_left: Any) -> Any:
    """Compare the log p-values with the far values and without; numbers or arrays."""
    return (after > math.log(STANDS_BELOW)) & (after > STANDING_SHARE * share_left * before)


def far_in_grid(
    plan: GridPlan, sums: Any, rows: Pair | None, log_pvalue: float, planning: Planning
) -> Reliance | None:
    """Look at the finding of a test on grids, in its rows or in what a stream has kept of them."""
    if log_pvalue > math.log(SIGNIFICANCE):
        return None
    if not isinstance(plan, CountPlan):
        if rows:
            return _in_rows(rows, _suspects_of_rows(rows), log_pvalue, planning)
        return _in_binned_rows(plan, sums.sample, planning)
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
        suspects = [a | b for a, b in zip(suspects, _suspects_of_rows(rows), strict=True)]
        return _in_rows(rows, suspects, log_pvalue, planning)
    return _in_counts(plan, sums, suspects, log_pvalue)


def far_in_rows(rows: Pair, n_samples: int, planning: Planning) -> Reliance | None:
    """Look at the finding of another test of `n_samples` rows, in those at hand."""
    suspects = _suspects_of_rows(rows)
    return _in_sample(rows, suspects, n_samples, planning) if any(suspects) else None


def hinted_with_design(
    test: Callable[[Pair, Design, PValueMethod, int], DependenceResult],
    pair: Pair,
    design: Design,
    method: PValueMethod,
    n_threads: int,
) -> DependenceResult:
    """Run a test with `given` or `rows`, and look at its finding."""
    result = test(pair, design, method, n_threads)
    if result.pvalue > SIGNIFICANCE or result._hints:
        return result
    reliance = _with_design(
        pair, design, result, lambda rows: test(rows, design, _own_method(), n_threads)
    )
    return result._hinting(hints_of(reliance))


def _with_design(
    pair: Pair, design: Design, result: DependenceResult, test: Callable[[Pair], DependenceResult]
) -> Reliance | None:
    """A code among what is given leaves its rows confounded, so those columns count too."""
    suspects, (far, is_given_far) = _suspects_of_rows(pair), far_in_given(design, pair.x.n_rows)
    if not (far := _listed(suspects) + far):
        return None
    # Rows become gaps and are not cut out, as a series must keep its steps.
    blocks = [np.array(dense(table.take_codes(slice(None))), float) for table in (pair.x, pair.y)]
    for block, own in zip(blocks, suspects, strict=True):
        block[_holds_any(block, own) | is_given_far] = np.nan
    gaps = np.flatnonzero(np.isnan(np.hstack(blocks)).any(axis=1))
    x, y = map(CodeTable, "xy", blocks, (pair.x.schema, pair.y.schema))
    try:
        with held_warnings():
            again = test(Pair(x, y, gaps, len(gaps)))
    except ValueError:  # Too few rows are left to tell.
        return None
    share_left = again.n_samples / result.n_samples
    is_gone = has_vanished(result.log_pvalue, again.log_pvalue, share_left)
    return Reliance(far, again.log_pvalue) if is_gone else None


def far_in_given(design: Design, n_rows: int) -> tuple[list[FarValues], Flags]:
    """Return the far values of what is given, and the rows that hold one."""
    far, rows = [], np.zeros(n_rows, bool)
    if given := design.control and design.control.given:
        for numbers, (name, is_date) in zip(given.numbers, given.about_numbers, strict=True):
            if values := far_in_sample(numbers, is_date=is_date):
                far.append(FarValues(name, values, is_date))
                rows |= np.isin(numbers, values)
    return far, rows


def _suspects_of_rows(pair: Pair) -> Suspects:
    rows = spread_rows(pair, sample_size(pair.x.schema.width + pair.y.schema.width))
    suspects: Suspects = [{}, {}]
    for table, own in zip((pair.x, pair.y), suspects, strict=True):
        schema, block = table.schema, table.take_codes(rows)
        if not isinstance(block, np.ndarray) and schema.width > MAX_SPARSE_COLUMNS:
            continue
        block = dense(block)
        for column in np.flatnonzero(may_have_far_values(block)).tolist():
            is_date = column in schema.dates
            if column not in schema.levels and (
                values := far_in_sample(block[:, column], is_date=is_date)
            ):
                own[column] = FarValues(schema.source_label(table.side, column), values, is_date)
    return suspects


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


def _in_rows(
    pair: Pair, suspects: Suspects, log_pvalue: float, planning: Planning
) -> Reliance | None:
    if not any(suspects):
        return None
    is_far = _far_rows(pair.x, suspects[0]) | _far_rows(pair.y, suspects[1])
    others = pair.without(np.flatnonzero(is_far))
    if others.n_samples < MIN_ROWS:
        return None
    after = _test_rows(others, planning)
    is_gone = has_vanished(log_pvalue, after, others.n_samples / pair.n_samples)
    return Reliance(_listed(suspects), after) if is_gone else None


def _in_counts(
    plan: CountPlan, sums: PairCounts, suspects: Suspects, log_pvalue: float
) -> Reliance | None:
    is_far_x, is_far_y = (
        _holds_any(extremes[:n_bins], own)
        for extremes, n_bins, own in zip(sums.extremes, sums.table.shape, suspects, strict=True)
    )
    table = sums.table * np.outer(~is_far_x, ~is_far_y)
    if (n := int(table.sum())) < MIN_ROWS:
        return None
    after = _log_pvalue(plan.summarise(replace(sums, table=table, n_samples=n), None), n)
    is_gone = has_vanished(log_pvalue, after, n / sums.n_samples)
    return Reliance(_listed(suspects), after) if is_gone else None


def _in_binned_rows(plan: GridPlan, sample: BinnedRows, planning: Planning) -> Reliance | None:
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
    return _in_sample(Pair(x, y, np.empty(0, np.int64), 0), suspects, sample.n_samples, planning)


def _in_sample(
    pair: Pair, suspects: Suspects, n_samples: int, planning: Planning
) -> Reliance | None:
    """The sample must itself show the dependence, or its lack of power would pass for a loss."""
    # A rare code that two sides share shows best as a pair of flags.
    kept = pair.kept_rows()
    flags = [
        _far_rows(table, own)[kept] for table, own in zip((pair.x, pair.y), suspects, strict=True)
    ]
    before = min(
        _test_rows(rows, planning) for rows in (pair, as_pair(flags[0], flags[1], "raise"))
    )
    found = _in_rows(pair, suspects, before, planning) if before <= math.log(SIGNIFICANCE) else None
    return found and found._replace(n_sampled=pair.n_samples * (pair.n_samples < n_samples))


def _far_rows(table: Table, suspects: dict[int, FarValues]) -> Flags:
    is_far, step = np.zeros(table.n_rows, bool), rows_per_block(table.schema.width)
    for start in range(0, table.n_rows if suspects else 0, step):
        rows = slice(start, min(start + step, table.n_rows))
        is_far[rows] = _holds_any(dense(table.take_codes(rows)), suspects)
    return is_far


def _holds_any(block: Floats, suspects: dict[int, FarValues]) -> Flags:
    is_far = np.zeros(len(block), bool)
    for column, far in suspects.items():
        is_far |= np.isin(block[:, column], far.values)
    return is_far


def _listed(suspects: Suspects) -> list[FarValues]:
    return [far for side in suspects for far in side.values()]


def _test_rows(pair: Pair, planning: Planning) -> float:
    with held_warnings():
        plan = planning(pair)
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
