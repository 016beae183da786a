"""Tests columns against the table that a row is from."""

from collections.abc import Iterator

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import Pair
from fsic_fast._data._row_dependence._observation import Observation
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import CodeTable
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._calls._coded_rows import CodedRows
from fsic_fast._general._calls._grids_on_blocks import GridsOnBlocks
from fsic_fast._general._calls._on_grids import grid_result, run_in_memory
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import Floats
from fsic_fast.exceptions import ConstantInputWarning

WHICH_TABLE = Schema(1, ("the table",), {0: ("old", "new")}, ordered=(0,))
# A shorter table could hide an autocorrelation of 0.25.
MIN_WITNESS_ROWS = 100


def tests_against_table(
    coded: CodedRows,
    n_old: int,
    is_vouched: bool,
    method: PValueMethod,
    n_threads: int,
    is_held: bool,
) -> tuple[list[DependenceResult], dict[int, DependenceResult]]:
    """Return a result for each of y's columns, and then one for all. The old rows come first.

    For each column that wanders like a series, also return the result that ignores its order.
    """
    schemas = WHICH_TABLE, coded.schema(1)
    grids = GridsOnBlocks(coded.design.blocks, coded.columns, schemas, is_held=is_held)
    columns = list(range(schemas[1].width))
    tests = [*([column] for column in columns), columns]
    with held_warnings() as notices:
        results = list(grids.run(tests, is_vouched, method, n_threads))
        ordered = [column for column in columns if results[column].row_model == "ordered"]
        ends = (0, n_old), (n_old, coded.design.blocks.n_rows)
        series = set(ordered).difference(*(_no_series(grids, ordered, *rows) for rows in ends))
        is_plain = results[-1].row_model == "independent"
        copies = np.ones(len(tests)) if is_plain else _copies(grids, columns, n_threads)
        again = [
            place
            for place, result in enumerate(results[:-1])
            if place in ordered or copies[place] * result.effective_rows > result.n_samples
        ]
        again += [len(columns)] * (bool(ordered) and not series)
        wandering = {}
        runs = grids.sums([tests[place] for place in again], True, n_threads)
        for place, run in zip(again, runs, strict=True):
            seen = Observation(None, copies[place, None, None] if copies[place] > 1 else None)
            result = grid_result(run, method, n_threads, observation=seen)
            if place in series:
                wandering[place] = result
            else:
                results[place] = result
    for notice in dict.fromkeys(notices):
        if notice.category is not ConstantInputWarning:  # Such a column is simply unchanged.
            warn(*notice)
    return results, wandering


def _copies(grids: GridsOnBlocks, columns: list[int], n_threads: int) -> Floats:
    """Return the inflation by copies for each column, and then the largest. A coarse column cannot
    show its own copies, but a fine one beside it can."""
    run = next(grids.sums([columns], False, n_threads))
    seen = run.plan.observe(run.tally.sums, run.tally.rows, n_threads)
    if seen.copies is None or seen.copies.shape != (1, len(columns)):  # Only some were watched.
        return np.full(len(columns) + 1, seen.most_copies)
    return np.append(seen.copies, seen.most_copies)


def _no_series(grids: GridsOnBlocks, columns: list[int], start: int, stop: int) -> Iterator[int]:
    """Yield the columns that are only sorted in one table, or that follow no order there.

    A series wanders in both tables. An order in one alone, such as a run of gaps, is a change.
    """
    if columns and stop - start >= MIN_WITNESS_ROWS:
        table = grids.y_in(slice(start, min(stop, start + MAX_SAMPLED)))
        for column in columns:
            schema = grids.schemas[1].part("y", [column], as_numbers=[])
            if _is_sorted(table[column], schema) or not _follows_last_row(table[column], schema):
                yield column


def _is_sorted(values: Floats, schema: Schema) -> bool:
    later, earlier = values[1:], values[:-1]
    if schema.levels:
        return bool(np.count_nonzero(later != earlier) < len(np.unique(values)))
    return bool((later >= earlier).all() or (later <= earlier).all())


def _follows_last_row(values: Floats, schema: Schema) -> bool:
    x, y = CodeTable("x", values[:-1, None], schema), CodeTable("y", values[1:, None], schema)
    result = run_in_memory(
        Pair(x, y, np.empty(0, np.int64), 0), True, PValueMethod("asymptotic", None), 1
    )
    return result.pvalue <= SIGNIFICANCE
