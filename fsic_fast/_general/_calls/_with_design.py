"""`independence_test` with `given` or weights, or with a model of the rows that the user chose."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import BadValueError, Pair, TooFewRowsError
from fsic_fast._data._row_dependence._observation import INDEPENDENT, Observation
from fsic_fast._data._row_dependence._samples import Layout
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import Table, dense
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._calls._compare_sides import PreparedSide, SteppedTest, parts_of
from fsic_fast._general._calls._concluding import Describe, Evidence, conclude
from fsic_fast._general._calls._far_in_designs import far_in_columns, far_in_given, without_far
from fsic_fast._general._calls._on_grids import run_in_memory
from fsic_fast._general._design import Design
from fsic_fast._general._findings._scatter import block_inflation, trend_inflation
from fsic_fast._general._pipeline import ID_STEPS, Part
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._rows._observed import BlockReader, observe_adjusted
from fsic_fast._general._side import Columns
from fsic_fast._general._tail._verdicts import Verdict
from fsic_fast._inference._method import PValueMethod
from fsic_fast._inference._reliance import Reliance, has_vanished


def check_method(method: PValueMethod) -> None:
    if method.permutes:
        raise ValueError(
            "a PermutationMethod would shuffle single rows, which is no valid null with "
            "TimeSeries, Groups, given= or weights=; use method=None"
        )


def run_with_design(
    pair: Pair,
    design: Design,
    method: PValueMethod,
    n_threads: int,
    describe: Describe = Describe.ALWAYS,
) -> DependenceResult:
    """Test rows in memory."""
    check_method(method)
    x, y = (whole_columns(pair, table, design) for table in (pair.x, pair.y))

    def plain() -> DependenceResult:
        return run_in_memory(pair, True, method, n_threads, describe)

    return compare_columns((x, y), (pair.x.schema, pair.y.schema), design, plain, describe)


def whole_columns(pair: Pair, table: Table, design: Design) -> Columns:
    """Read a side. A row that misses one of its values misses them all."""
    values = np.array(dense(table.take_codes(slice(None))).T, float, order="C")
    if (is_missing := np.isnan(values)).any():
        for row, column in np.argwhere(is_missing.T)[: not len(pair.skipped)].tolist():
            raise BadValueError(table.side, row, table.schema.describe(column), True)
        values[:, is_missing.any(axis=0)] = np.nan
    if len(design.model.lags) == 1:
        # Both sides must be adjusted on the very rows that are tested, and step over the same gaps.
        values[:, pair.skipped] = np.nan
    if design.absent is not None:
        values[:, design.absent] = np.nan
    return Columns.of_codes(values, table.schema)


def compare_columns(
    columns: tuple[Columns, Columns],
    schemas: tuple[Schema, Schema],
    design: Design,
    plain: Callable[[], DependenceResult],
    describe: Describe = Describe.ALWAYS,
) -> DependenceResult:
    """`plain` runs the test for independent rows, which has finer features."""
    with single_threaded_blas():
        x, y = (PreparedSide.of(*own, design) for own in zip(columns, schemas, strict=True))
        parts = None
        if not (design.control or design.blocks.is_weighted or design.absent is not None):
            first = next(parts := parts_of(x, y, design))
            is_constant = not (x.side.varies.any() and y.side.varies.any())
            if is_constant or (design.may_be_plain and first.null.look_independent(2)[0, 0]):
                return _with_scatter(plain(), first)
            parts = itertools.chain([first], parts)
            del first
        result = compare_sides(x, y, design, describe, parts)
        del x, y, parts
        if result.pvalue > SIGNIFICANCE:
            return result
        return result._relying(_reliance(result, columns, schemas, design))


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
    describe: Describe,
    parts: Iterator[Part] | None = None,
) -> DependenceResult:
    observation = _observe(x, y, design) if design.is_observed else INDEPENDENT
    inflation = observation.most_inflation
    main = SteppedTest(x, y, design, parts or parts_of(x, y, design, inflation))
    main.warn_of_columns()
    pairs = [(w, own, y) for w, own in x.of_ids("x")] + [(w, x, own) for w, own in y.of_ids("y")]
    of_ids: list[tuple[float, Verdict]] = [
        (
            weight,
            SteppedTest(
                left,
                right,
                design,
                parts_of(left, right, design, inflation, ID_STEPS),
                is_of_ids=True,
            ),
        )
        for weight, left, right in (pairs if main.pvalue.method != "constant" else ())
    ]
    for (_, test), (_, left, _) in zip(of_ids, pairs, strict=False):
        test.reads_y_as_ids = left is x
    evidence = Evidence(main, of_ids, observation, (x.schema, y.schema), design)
    return conclude(evidence, design.blocks.n_rows - main.n_samples, describe)


def _observe(x: PreparedSide, y: PreparedSide, design: Design) -> Observation:
    is_label = np.append(x.side.columns.is_label, y.side.columns.is_label).view(np.uint8)
    layout = Layout(is_label, x.schema.width, range(len(is_label)), is_one_test=True)
    sides = (layout.x, x.side), (layout.y, y.side)
    columns = BlockReader(design.blocks, [(own, side.columns.values) for own, side in sides])
    residuals = [(own, side.values(of_innovations=False)) for own, side in sides]
    return observe_adjusted(columns, BlockReader(design.blocks, residuals), layout)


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
            sides = zip(cleaned, schemas, strict=True)
            x, y = (PreparedSide.of(*own, design) for own in sides)
            again = compare_sides(x, y, design, Describe.NEVER)
    except TooFewRowsError:
        return None
    is_gone = has_vanished(result.log_pvalue, again.log_pvalue, again.n_samples / result.n_samples)
    return Reliance(far, again.log_pvalue) if is_gone else None
