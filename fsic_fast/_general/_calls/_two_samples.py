"""Tests columns against the table that a row is from."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import Pair
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import CodeTable
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._calls._coded_rows import CodedRows
from fsic_fast._general._calls._grids_on_blocks import GridsOnBlocks
from fsic_fast._general._calls._on_grids import run_in_memory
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
) -> list[DependenceResult]:
    """Return a result for each of y's columns, and then one for all. The old rows come first."""
    grids = GridsOnBlocks(coded.design.blocks, coded.columns, (WHICH_TABLE, coded.schema(1)))
    run = partial(grids.run, method=method, n_threads=n_threads, is_held=is_held)
    columns = list(range(grids.schemas[1].width))
    tests = [*([column] for column in columns), columns]
    with held_warnings() as notices:
        results = list(run(tests, is_vouched))
        ordered = [column for column in columns if results[column].row_model == "ordered"]
        ends = (0, n_old), (n_old, coded.design.blocks.n_rows)
        again = sorted({own for rows in ends for own in _no_series(grids, ordered, *rows)})
        again += [len(columns)] * (bool(ordered) and again == ordered)
        for place, result in zip(again, run([tests[own] for own in again], True), strict=False):
            results[place] = result
    for notice in dict.fromkeys(notices):
        if notice.category is not ConstantInputWarning:  # Such a column is simply unchanged.
            warn(*notice)
    return results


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
