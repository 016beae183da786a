"""`independence_test` with `given` or `rows`. All rows are in memory."""

import math
from dataclasses import replace

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._memory import check_memory
from fsic_fast._data._pair import BadValueError, Pair, check_enough_rows
from fsic_fast._data._row_order import serial_residuals, warn_if_serial
from fsic_fast._data._sources._base import Run, Tally
from fsic_fast._data._tables import Table, dense
from fsic_fast._data._warnings import warn
from fsic_fast._general._adjustment._doubts import (
    MISFIT,
    determined_text,
    too_few_rows,
    warn_of_doubt,
)
from fsic_fast._general._calls._on_grids import grid_result
from fsic_fast._general._features._lines import Columns
from fsic_fast._general._findings._lead_of_lines import leading_cell
from fsic_fast._general._findings._of_comparison import (
    block_inflation,
    findings_of,
    trend_inflation,
)
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._rows._comparison import DEPTH_ALONE, Comparison, Side
from fsic_fast._general._rows._design import BYTES_PER_LINE, Design
from fsic_fast._general._rows._line_cells import Cells
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._inference._method import PValueMethod
from fsic_fast._inference._permutation import Permutations
from fsic_fast.exceptions import DeterminedColumnWarning

MAX_COLUMNS = 256
# Each column, and each label, is fitted on its own.
MAX_FITTED_COLUMNS = 32


def run_with_design(
    pair: Pair, design: Design, method: PValueMethod, n_threads: int
) -> DependenceResult:
    if isinstance(method.method, Permutations):
        raise ValueError(
            "a PermutationMethod would shuffle single rows, which is no valid null with rows= or "
            "given=; use method=None"
        )
    columns = [whole_columns(pair, table, design) for table in (pair.x, pair.y)]
    if design.control and len(pair.skipped) and len(design.model.lags) == 1:
        # Both sides must be adjusted on the very rows that are tested.
        for own in columns:
            own.values[:, pair.skipped] = np.nan
        columns = [Columns.of(own.values, own.is_label) for own in columns]
    with single_threaded_blas():
        sides = Side(columns[0], design), Side(columns[1], design)
        cells = Cells(sides[0].profile(0, 0, 0), sides[1].profile(0, 1, 0))
        is_constant = not (design.control or all(side.varies for side in sides))
        if is_constant or (design.may_be_plain and cells.look_independent()[0, 0]):
            return _plain(pair, cells, method, n_threads)
        names = pair.x.schema.source_labels("x"), pair.y.schema.source_labels("y")
        comparison = compare_sides(sides, design, names, cells)
        return describe_comparison(comparison, sides, (pair.x, pair.y), design)


def compare_sides(
    sides: tuple[Side, Side],
    design: Design,
    names: tuple[tuple[str, ...], tuple[str, ...]],
    unlagged: Cells | None = None,
) -> Comparison:
    """Test, and warn of what makes the answer doubtful."""
    comparison = Comparison(*sides, design, unlagged)
    check_enough_rows(comparison.n_samples, comparison.n_omitted)
    for side, own in zip(sides, names, strict=True):
        for column in np.flatnonzero(side.versions.is_determined)[:1]:
            warn(determined_text(own[column], is_exact=True), DeterminedColumnWarning)
        for column in np.flatnonzero(side.versions.is_nearly_determined)[:1]:
            warn(determined_text(own[column], is_exact=False), DeterminedColumnWarning)
    reason = too_few_rows(design.control, comparison.n_samples) or (
        MISFIT if comparison.rests_on_misfit else None
    )
    if comparison.is_found and reason:
        x, y = (own[0] if len(own) == 1 else side for own, side in zip(names, "xy", strict=True))
        warn_of_doubt(f"{x} and {y}", reason)
    if design.takes_rows_as_independent:
        warn_if_serial(
            serial_residuals([side.versions.first_lines() for side in sides], list(names))
        )
    return comparison


def describe_comparison(
    comparison: Comparison,
    sides: tuple[Side, Side],
    tables: tuple[Table, Table],
    design: Design,
    *,
    describes: bool = True,
) -> DependenceResult:
    look, varies = comparison.look_to_describe(), all(side.varies for side in sides)
    result = DependenceResult(
        statistic=comparison.statistic,
        pvalue=math.exp(comparison.log_pvalue),
        log_pvalue=comparison.log_pvalue,
        n_samples=comparison.n_samples,
        n_omitted=comparison.n_omitted,
        method="asymptotic" if varies else "constant",
        kind=None,
        columns=None,
        lag=look.lag,
    )
    if not (varies and describes):
        return result
    found = findings_of(tables, [side.versions for side in sides], design, look, comparison)
    return result._describing(found, comparison.n_samples / trend_inflation(comparison.unlagged))


def _plain(pair: Pair, cells: Cells, method: PValueMethod, n_threads: int) -> DependenceResult:
    plan = plan_grid(pair, pair, pair.n_samples, n_threads)
    tally = Tally(plan.sums(pair, n_threads, will_merge=False), pair.n_omitted, pair)
    result = grid_result(Run(plan, tally), method, n_threads)
    if not (result._found and result._found.lead):
        return result
    # Each side's rows look independent, but the strength of their dependence may still drift.
    found = replace(result._found, block_inflation=block_inflation(cells, leading_cell(cells)))
    return result._describing(found, result.n_samples / trend_inflation(cells, is_plain=True))


def whole_columns(pair: Pair, table: Table, design: Design) -> Columns:
    """Read a side. A row that misses one of its values misses them all."""
    schema = table.schema
    most, why = MAX_COLUMNS, "rows= or given="
    if design.control and design.control.width:
        most, why = MAX_FITTED_COLUMNS, "numbers in given="
    if schema.width > most:
        raise ValueError(
            f"{table.side} has {schema.width:,} columns; with {why} a side can have {most}"
        )
    n_lines = schema.n_columns + DEPTH_ALONE * schema.width
    check_memory(BYTES_PER_LINE * n_lines * table.n_rows, f"the features of {table.side}")
    values = np.array(dense(table.take_codes(slice(None))).T, order="C")
    if not np.isfinite(values).all():
        is_bad = np.isinf(values) if len(pair.skipped) else ~np.isfinite(values)
        for row, column in np.argwhere(is_bad.T)[:1].tolist():
            is_missing = bool(np.isnan(values[column, row]))
            raise BadValueError(table.side, row, schema.describe(column), is_missing)
        values[:, np.isnan(values).any(axis=0)] = np.nan
    is_label = np.zeros(schema.width, bool)
    for column, levels in schema.levels.items():
        is_label[column] = column not in schema.ordered and len(levels) > 2
        values[column] += is_label[column]  # pooled labels have the code −1
    return Columns.of(values, is_label)
