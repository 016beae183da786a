"""`pairwise` with `given`, `rows`, weights or counts."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry
from fsic_fast._data._levels import level_counts
from fsic_fast._data._outliers import as_finite
from fsic_fast._data._row_dependence._observation import INDEPENDENT, Observation, Survey
from fsic_fast._data._strata import by_first_row
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import warn
from fsic_fast._general._adjustment._doubts import (
    MISFIT,
    determined_text,
    warn_if_inconclusive,
)
from fsic_fast._general._blocks import PerBlock, constant
from fsic_fast._general._calls._compare_sides import warn_if_pooled
from fsic_fast._general._calls._far_in_designs import far_in_given
from fsic_fast._general._calls._far_in_screens import Cleaning, with_far_hints
from fsic_fast._general._calls._screen_rows import RowCosts, allow_for_rows, screen_layout
from fsic_fast._general._calls._screen_steps import ColumnPanel, SteppedScreen, column_panels
from fsic_fast._general._calls._screen_table import Census, LoadedTable
from fsic_fast._general._calls._screening import (
    screen_entries,
    screen_result,
)
from fsic_fast._general._design import Design
from fsic_fast._general._features._codings import fault_of, ids_among
from fsic_fast._general._pipeline import Spectra
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._results._row_words import ROW_MODELS
from fsic_fast._general._results._screen import SHOWN
from fsic_fast._general._rows._observed import BlockReader, observe_adjusted
from fsic_fast._general._side import id_features
from fsic_fast._general._tail._pairs import Outcomes, joined_outcomes
from fsic_fast._inference._qvalues import qvalues
from fsic_fast._typing import Floats
from fsic_fast.exceptions import DeterminedColumnWarning


class ScreenInput(NamedTuple):
    """One side of a screen, or its two."""

    census: Census
    # For each side and column: its values, or its labels' codes.
    columns: list[list[PerBlock]]
    # Runs the compiled screen for independent rows, if these rows suit it.
    plain: Callable[[], Outcomes] | None
    # As in a `LoadedTable`, if there is one.
    survey: Survey | None = None
    n_columns: int = 0

    @classmethod
    def of(cls, table: LoadedTable, n_threads: int) -> "ScreenInput":
        def plain() -> Outcomes:
            plans = table.census.plans(n_threads, is_streamed=False)
            return screen_entries(
                plans, list(table.entries), INDEPENDENT, n_threads, progress=False
            ).finish()

        columns = [list(map(_as_function, side)) for side in table.entries]
        return cls(table.census, columns, plain, table.survey, table.n_columns)


def without_rows(entry: Entry, rows: Any) -> Entry:
    if isinstance(entry, Categories):
        return replace(entry, codes=np.where(rows, np.int32(-1), entry.codes))
    return entry if isinstance(entry, str) else np.where(rows, np.nan, entry)


def _as_function(entry: Any) -> PerBlock:
    if isinstance(entry, Categories):
        has_order = entry.is_ordered or np.count_nonzero(level_counts(entry)) == 2
        codes = entry.codes if has_order else by_first_row(entry.codes + np.int64(1))
        return lambda _: np.where(entry.codes < 0, np.nan, codes)
    return constant(entry if isinstance(entry, str) else as_finite(np.ascontiguousarray(entry)))  # type: ignore[arg-type]


def screen_columns(
    table: ScreenInput, design: Design, n_threads: int, progress: bool
) -> PairwiseResult:
    result = screen_pairs(table, design, n_threads, progress)
    if not (result.qvalue <= SIGNIFICANCE).any():
        return result
    census, (far_given, is_given_far) = table.census, far_in_given(design)

    def cleaned(column: PerBlock, far: Any) -> PerBlock:
        return lambda block: np.where(
            np.isin(own := column(block), far.values if far else ()) | is_given_far, np.nan, own
        )

    def screen_again(clean: Cleaning) -> PairwiseResult:
        sides = list(zip((0, -1), clean.columns, clean.far, strict=True))
        part = census.part(*clean.columns)
        columns = [
            [cleaned(table.columns[side][c], far.get(c)) for c in own] for side, own, far in sides
        ]
        return screen_pairs(ScreenInput(part, columns, None), design, n_threads, False)

    return with_far_hints(result, census.columns, census.dates, screen_again, far_given)


def screen_pairs(
    table: ScreenInput, design: Design, n_threads: int, progress: bool
) -> PairwiseResult:
    census = table.census
    reasons = [
        {
            index: reason
            for index, found in enumerate(side)
            if (reason := fault_of(found, census.n_rows))
        }
        for side in census.columns
    ]
    sides = zip(table.columns, census.columns, reasons, strict=True)
    panels = [column_panels(*side, design) for side in sides]
    shape = len(census.columns[0]), len(census.columns[-1])
    observation = _observe(table, panels, design) if design.is_observed else INDEPENDENT
    inflation = observation.inflation
    n_checked = (table.n_columns or sum(shape)) * bool(table.plain and design.may_be_plain)
    screen = SteppedScreen(panels, shape, design, inflation, n_checked=n_checked)
    outcomes = screen.run(n_threads, progress)
    if not screen.is_plain[screen.is_tested].all():
        outcomes = _with_ids(outcomes, table, panels, design, inflation, n_threads)
    is_plain = screen.is_plain & ~np.isnan(outcomes.log_pvalue)
    if table.plain and is_plain.any():
        for matrix, theirs in cast(Any, zip(outcomes, table.plain(), strict=True)):
            np.copyto(matrix, theirs, where=is_plain)
    for side, own in zip(panels, reasons, strict=True):
        for panel in side if design.control else ():
            own |= dict.fromkeys(
                panel.places[~panel.spectra.side.varies].tolist(), "what is given determines it"
            )
    outcomes, costs = allow_for_rows(outcomes, observation, census.columns, design, n_threads)
    if not design.model.are_rows_independent:
        costs = RowCosts(
            np.where(is_plain, costs.models, ROW_MODELS.index(design.model.name)).astype(np.int8),
            np.where(is_plain, 1, screen.inflation),
            screen.is_of_innovations & ~is_plain,
            design.model.innovations_are,
        )
    costs = costs._replace(inflation=costs.inflation * screen.design_effect)
    result = screen_result(census, reasons, outcomes, costs, np.empty((3, *shape)))
    _warn_of_columns(result, panels)
    return replace(result, _controls=design.controls, _hints=_inconclusive(result, screen))


def _observe(table: ScreenInput, panels: list[list[ColumnPanel]], design: Design) -> Observation:
    layout = screen_layout(table.census.columns, is_streamed=False)
    columns, residuals = [], []
    for side, own, first in zip(panels, table.columns, (0, layout.n_x), strict=False):
        for panel in side:
            places = (first + panel.places).tolist()
            columns += [([place], own[place - first]) for place in places]
            residuals.append((places, panel.spectra.side.values(of_innovations=False)))
    usable = {own[0] for own, _ in columns}
    joint = layout.joint_key * usable.issuperset(layout.joint_key)
    layout = layout._replace(keys=sorted(usable.intersection(layout.keys)), joint_key=joint)
    readers = BlockReader(design.blocks, columns), BlockReader(design.blocks, residuals)
    with single_threaded_blas():
        return observe_adjusted(readers[0], readers[1], layout, table.survey)


def _with_ids(
    outcomes: Outcomes,
    table: ScreenInput,
    panels: list[list[ColumnPanel]],
    design: Design,
    inflation: Floats | float,
    n_threads: int,
) -> Outcomes:
    """Test each column that may hold ids as labels, against the other side as it is."""
    census, shape = table.census, outcomes.log_pvalue.shape
    ids = list(map(ids_among, census.columns, census.dates))
    if not any(ids):
        return outcomes
    weights, readings = [], []
    for side, (found, columns) in enumerate(zip(ids, table.columns, strict=True)):
        own, is_y = Outcomes.untested(shape[::-1] if side else shape), bool(side)
        observed = np.broadcast_to(np.transpose(inflation) if is_y else inflation, own.lag.shape)
        weights.append(np.zeros((len(columns), 1)))
        # One at a time, as each has a feature for every id.
        for column, each in found.items():
            labels = Spectra(id_features([(columns[column], each)], design), design)
            panel = ColumnPanel(np.zeros(1, np.int64), labels, np.zeros(1, bool))
            row, others = slice(column, column + 1), panels[0 if is_y else -1]
            screen = SteppedScreen(
                [[panel], others], own.lag[row].shape, design, observed[row], is_of_ids=True
            )
            for matrix, values in cast(Any, zip(own, screen.run(n_threads, False), strict=True)):
                matrix[row] = values
            weights[-1][column] = each.weight
        readings.append(own)
    of_x, of_y = weights[0], weights[-1].T
    turned = readings[-1].turned()
    is_raw = np.greater(inflation, 1)
    parts = [(1 - of_x - of_y, outcomes), (of_x, readings[0]), (of_y, turned)]
    joined, strongest = joined_outcomes(parts, is_raw)
    # A column explains as ids where those are the strongest reading, but is explained as given.
    is_found = ((joined.log_pvalue <= np.log(SIGNIFICANCE)) | is_raw) + 0 * joined.log_pvalue
    return joined._replace(
        ratio=np.fmax(outcomes.ratio, readings[0].ratio * (strongest == 1)) * is_found,
        reverse_ratio=np.fmax(outcomes.reverse_ratio, turned.reverse_ratio * (strongest == 2))
        * is_found,
    )


def _warn_of_columns(result: PairwiseResult, panels: list[list[ColumnPanel]]) -> None:
    names, near = [result.columns_x, result.columns_y][: len(panels)], []
    for side, own in zip(panels, names, strict=True):
        for panel in side:
            warn_if_pooled(panel.spectra.side, tuple(own[place] for place in panel.places))
            near += [
                shortened(own[place])
                for place in panel.places[panel.spectra.side.is_nearly_determined]
            ]
    if near:
        listed = ", ".join(near[:SHOWN]) + ", ..." * (len(near) > SHOWN)
        warn(determined_text(listed, is_exact=False), DeterminedColumnWarning)


def _inconclusive(result: PairwiseResult, screen: SteppedScreen) -> tuple[str, ...]:
    """Warn of the pairs that would be discoveries if their fits could be trusted, and return a line
    for the result."""
    plain = screen.combination.log_pvalue_if_well_fitted()
    if plain is screen.combination.log_pvalue:
        return ()
    pvalues = np.exp(np.minimum(plain, result.log_pvalue))
    is_lost = qvalues(pvalues, result._is_symmetric) <= SIGNIFICANCE
    is_lost &= screen.is_tested & (result.pvalue > SIGNIFICANCE)
    # Of a symmetric screen, only the upper triangle was filled.
    pairs = np.argwhere(np.triu(is_lost) if result._is_symmetric else is_lost)
    x, y = result.columns_x, result.columns_y
    if not (shown := [f"{shortened(x[i])} and {shortened(y[j])}" for i, j in pairs[:SHOWN]]):
        return ()
    names = "; ".join(shown) + f"; and {len(pairs) - SHOWN:,} more pairs" * (len(pairs) > SHOWN)
    warn_if_inconclusive(names)
    return (f"The test is inconclusive for {names}: {MISFIT}.",)
