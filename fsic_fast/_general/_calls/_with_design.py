"""`independence_test` with `given` or `rows`."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import BadValueError, Pair, check_enough_rows
from fsic_fast._data._row_order import serial_residuals, warn_if_serial
from fsic_fast._data._schema import Schema
from fsic_fast._data._sources._base import Run, Tally
from fsic_fast._data._tables import Table, dense
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._adjustment._doubts import (
    MISFIT,
    determined_text,
    too_few_rows,
    warn_of_doubt,
)
from fsic_fast._general._blocks import constant
from fsic_fast._general._calls._far_in_designs import far_in_columns, far_in_given, without_far
from fsic_fast._general._calls._on_grids import grid_result
from fsic_fast._general._design import Design
from fsic_fast._general._findings._of_parts import findings_of
from fsic_fast._general._findings._scatter import block_inflation, trend_inflation
from fsic_fast._general._pipeline import Combination, Part, Selection, Spectra, part_of, steps
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._rows._independent import IndependentRows
from fsic_fast._general._side import Columns, SideFeatures
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._inference._method import PValueMethod
from fsic_fast._inference._permutation import Permutations
from fsic_fast._inference._reliance import Reliance, has_vanished, hints_of
from fsic_fast.exceptions import DeterminedColumnWarning, PooledLabelsWarning


class PreparedSide(NamedTuple):
    """One side of a single test."""

    spectra: Spectra
    schema: Schema

    @classmethod
    def of(cls, columns: Columns, schema: Schema, design: Design) -> "PreparedSide":
        return cls(Spectra(SideFeatures(columns, design, together=True), design), schema)

    @property
    def side(self) -> SideFeatures:
        return self.spectra.side


def check_method(method: PValueMethod) -> None:
    if isinstance(method.method, Permutations):
        raise ValueError(
            "a PermutationMethod would shuffle single rows, which is no valid null with rows= or "
            "given=; use method=None"
        )


def run_with_design(
    pair: Pair, design: Design, method: PValueMethod, n_threads: int
) -> DependenceResult:
    """Test rows in memory."""
    check_method(method)

    def plain() -> DependenceResult:
        plan = plan_grid(pair, pair, pair.n_samples, n_threads)
        tally = Tally(plan.sums(pair, n_threads, will_merge=False), pair.n_omitted, pair)
        return grid_result(Run(plan, tally), method, n_threads)

    x, y = (whole_columns(pair, table, design) for table in (pair.x, pair.y))
    return compare_columns((x, y), (pair.x.schema, pair.y.schema), design, plain)


def whole_columns(pair: Pair, table: Table, design: Design) -> Columns:
    """Read a side. A row that misses one of its values misses them all."""
    values = np.array(dense(table.take_codes(slice(None))).T, float, order="C")
    if not np.isfinite(values).all():
        is_bad = np.isinf(values) if len(pair.skipped) else ~np.isfinite(values)
        for row, column in np.argwhere(is_bad.T)[:1].tolist():
            is_missing = bool(np.isnan(values[column, row]))
            raise BadValueError(table.side, row, table.schema.describe(column), is_missing)
        values[:, np.isnan(values).any(axis=0)] = np.nan
    if design.control and len(design.model.lags) == 1:
        # Both sides must be adjusted on the very rows that are tested.
        values[:, pair.skipped] = np.nan
    if design.control and design.control.given:
        values[:, ~design.control.given.present] = np.nan
    is_label = labels_of(table.schema)
    values[is_label] += 1  # Labels that the schema lacks have the code −1.
    return Columns(constant(values), is_label)


def labels_of(schema: Schema) -> np.ndarray:
    is_label = np.zeros(schema.width, bool)
    for column, levels in schema.levels.items():
        is_label[column] = column not in schema.ordered and len(levels) > 2
    return is_label


def compare_columns(
    columns: tuple[Columns, Columns],
    schemas: tuple[Schema, Schema],
    design: Design,
    plain: Callable[[], DependenceResult],
) -> DependenceResult:
    """`plain` runs the test for independent rows, which has finer features."""
    with single_threaded_blas():
        x, y = (PreparedSide.of(*own, design) for own in zip(columns, schemas, strict=True))
        first = next(parts := _parts(x, y, design))
        is_constant = not (design.control or (x.side.varies.any() and y.side.varies.any()))
        if is_constant or (design.may_be_plain and first.null.look_independent(2)[0, 0]):
            return _with_scatter(plain(), first)
        result = compare_sides(x, y, design, itertools.chain([first], parts))
        del x, y, first, parts
        if result.pvalue > SIGNIFICANCE:
            return result
        return result._hinting(hints_of(_reliance(result, columns, schemas, design)))


def _parts(x: PreparedSide, y: PreparedSide, design: Design) -> Iterator[Part]:
    for step in steps(design, is_screen=False):
        if step.y is Selection.PRODUCTS and not y.spectra.of(step.y):
            continue
        left = x.spectra.of(step.x, step.lag)
        if left and (right := y.spectra.of(step.y, step.lag, is_y=True)):
            yield part_of(step, left, right, design)


def _with_scatter(result: DependenceResult, first: Part) -> DependenceResult:
    """Each side's rows look independent, but the strength of their dependence may still drift."""
    if not (result._found and result._found.lead):
        return result
    found = replace(result._found, block_inflation=block_inflation(first))
    return result._describing(found, result.n_samples / trend_inflation(first, is_plain=True))


def compare_sides(
    x: PreparedSide,
    y: PreparedSide,
    design: Design,
    parts: Iterator[Part] | None = None,
    *,
    describes: bool = True,
) -> DependenceResult:
    parts = parts or _parts(x, y, design)
    first = next(parts)
    n_samples = int(first.cells.n_shared[0, 0])
    check_enough_rows(n_samples, design.blocks.n_rows - n_samples)
    combination, strongest = Combination((1, 1), design), [first, first]
    combination.add(first)
    for part in parts:
        leads = combination.add(part)
        strongest = [part if own.item() else old for own, old in zip(leads, strongest, strict=True)]
    log_pvalue = float(combination.log_pvalue[0, 0])
    is_found, described = log_pvalue <= math.log(SIGNIFICANCE), first
    if is_found:
        described = strongest[0 if combination.levels_describe().item() else 1]
    _warn_of_doubts(x, y, design, n_samples, combination if is_found else None)
    varies = x.side.varies.any() and y.side.varies.any()
    result = DependenceResult(
        statistic=float(combination.statistic[0, 0]),
        pvalue=math.exp(log_pvalue),
        log_pvalue=log_pvalue,
        n_samples=n_samples,
        n_omitted=design.blocks.n_rows - n_samples,
        method="asymptotic" if varies else "constant",
        kind=None,
        columns=None,
        lag=described.step.lag,
    )
    if not (varies and describes):
        return result
    found = findings_of(
        (x.side, y.side), (x.schema, y.schema), design, described, first, log_pvalue
    )
    return result._describing(found, n_samples / trend_inflation(first))


def _warn_of_doubts(
    x: PreparedSide, y: PreparedSide, design: Design, n_samples: int, finding: Combination | None
) -> None:
    names = [x.schema.source_labels("x"), y.schema.source_labels("y")]
    for side, own in zip((x.side, y.side), names, strict=True):
        for column in np.flatnonzero(~side.varies)[: bool(design.control)]:
            warn(determined_text(own[column], is_exact=True), DeterminedColumnWarning)
        for column in np.flatnonzero(side.is_nearly_determined)[:1]:
            warn(determined_text(own[column], is_exact=False), DeterminedColumnWarning)
        warn_if_pooled(side, own)
    if finding and design.fit:
        reason = too_few_rows(design.control, n_samples)
        if reason or finding.rests_on_lack_of_fit().item():
            left, right = (
                own[0] if len(own) == 1 else side for own, side in zip(names, "xy", strict=True)
            )
            warn_of_doubt(f"{left} and {right}", reason or MISFIT)
    if isinstance(design.model, IndependentRows):
        warn_if_serial(serial_residuals([own.side.leading_features() for own in (x, y)], names))


def warn_if_pooled(side: SideFeatures, names: tuple[str, ...]) -> None:
    for column, own in zip(np.flatnonzero(side.columns.is_label), side.labels, strict=True):
        if own.n_labels > own.count:
            warn(
                f"{shortened(names[column])} has {own.n_labels:,} labels; with rows= or given=, "
                f"the rarer ones share some of its {own.count} features, which costs power",
                PooledLabelsWarning,
            )


def _reliance(
    result: DependenceResult,
    columns: tuple[Columns, Columns],
    schemas: tuple[Schema, Schema],
    design: Design,
) -> Reliance | None:
    """Test again without far values. A code among what is given leaves its rows confounded."""
    suspects = [far_in_columns(*own, design) for own in zip(columns, schemas, "xy", strict=True)]
    far, is_given_far = far_in_given(design)
    if not (far := [*suspects[0].values(), *suspects[1].values(), *far]):
        return None
    cleaned = without_far(columns, suspects, is_given_far, design)
    try:
        with held_warnings():
            x, y = (PreparedSide.of(*own, design) for own in zip(cleaned, schemas, strict=True))
            again = compare_sides(x, y, design, describes=False)
    except ValueError:  # Too few rows are left to tell.
        return None
    is_gone = has_vanished(result.log_pvalue, again.log_pvalue, again.n_samples / result.n_samples)
    return Reliance(far, again.log_pvalue) if is_gone else None
