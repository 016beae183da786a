"""`pairwise` with `given` or `rows`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import ColumnSource, Entry
from fsic_fast._data._pair import check_enough_rows
from fsic_fast._data._row_order import serial_residuals, warn_if_serial
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import warn
from fsic_fast._general._adjustment._doubts import (
    MISFIT,
    determined_text,
    too_few_rows,
    warn_of_doubt,
)
from fsic_fast._general._bins._census import LabelCensus
from fsic_fast._general._blocks import Block, PerBlock
from fsic_fast._general._calls._far_in_designs import far_in_given
from fsic_fast._general._calls._far_in_screens import Cleaning, with_far_hints
from fsic_fast._general._calls._screen_steps import ColumnPanel, SteppedScreen
from fsic_fast._general._calls._screening import (
    Census,
    check_screen_memory,
    screen_entries,
    screen_result,
)
from fsic_fast._general._calls._with_design import warn_if_pooled
from fsic_fast._general._design import Design
from fsic_fast._general._features._coarse import MAX_COARSE_WAVES, N_SMOOTH
from fsic_fast._general._features._codings import fault_of
from fsic_fast._general._pipeline import Spectra
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._results._screen import SHOWN
from fsic_fast._general._rows._independent import IndependentRows
from fsic_fast._general._side import BYTES_PER_FEATURE, Columns, SideFeatures
from fsic_fast._general._strata import by_first_row
from fsic_fast._general._tail._pairs import Outcomes
from fsic_fast._typing import Floats, NanPolicy
from fsic_fast.exceptions import DeterminedColumnWarning

# The smooth features of a panel of columns, such that a tile's products run at speed.
PANEL_FEATURES = 384


class ScreenInput(NamedTuple):
    """One side of a screen, or its two."""

    census: Census
    # For each side and column: its values, or its labels' codes.
    columns: list[list[PerBlock]]
    # Runs the screen for independent rows.
    plain: Callable[[], Outcomes]


def screen_with_design(
    sources: list[ColumnSource],
    design: Design,
    nan_policy: NanPolicy,
    n_threads: int,
    progress: bool,
) -> PairwiseResult:
    """Screen rows in memory."""
    n_rows = sources[0].n_rows
    check_enough_rows(n_rows, 0)
    n_values = n_rows * sum(source.schema.width for source in sources)
    check_screen_memory(sources, BYTES_PER_FEATURE * MAX_COARSE_WAVES // 2 * n_values)
    entries = [source.read_all() for source in sources]
    if design.control and design.control.given and not design.control.given.present.all():
        entries = [
            [_without(entry, ~design.control.given.present) for entry in side] for side in entries
        ]
    census = Census.of(sources, entries, nan_policy)
    columns = [[_as_function(entry) for entry in side] for side in entries]

    def plain() -> Outcomes:
        return screen_entries(census, list(entries), n_threads, progress=False)[0].finish()

    return screen_columns(ScreenInput(census, columns, plain), design, n_threads, progress)


def _without(entry: Entry, rows: Any) -> Entry:
    if isinstance(entry, Categories):
        return replace(entry, codes=np.where(rows, np.int32(-1), entry.codes))
    return entry if isinstance(entry, str) else np.where(rows, np.nan, entry)


def _as_function(entry: Any) -> PerBlock:
    if isinstance(entry, Categories):
        codes = entry.codes if entry.is_ordered else by_first_row(entry.codes + np.int64(1))
        return lambda _: np.where(entry.codes < 0, np.nan, codes)
    return lambda _: entry


def screen_columns(
    table: ScreenInput, design: Design, n_threads: int, progress: bool
) -> PairwiseResult:
    result = _screen(table, design, n_threads, progress)
    if not (result.qvalue <= SIGNIFICANCE).any():
        return result
    census, (far_given, is_given_far) = table.census, far_in_given(design)

    def cleaned(column: PerBlock, far: Any) -> PerBlock:
        return lambda block: np.where(
            np.isin(own := column(block), far.values if far else ()) | is_given_far, np.nan, own
        )

    def screen_again(clean: Cleaning) -> PairwiseResult:
        sides = list(zip((0, -1), clean.columns, clean.far, strict=True))
        part = replace(
            census,
            columns=[[census.columns[side][c] for c in own] for side, own, _ in sides],
            names=[tuple(census.names[side][c] for c in own) for side, own, _ in sides],
        )
        columns = [
            [cleaned(table.columns[side][c], far.get(c)) for c in own] for side, own, far in sides
        ]
        return _screen(
            ScreenInput(part, columns, table.plain), design, n_threads, False, may_be_plain=False
        )

    return with_far_hints(result, census.columns, census.dates, screen_again, far_given)


def _screen(
    table: ScreenInput, design: Design, n_threads: int, progress: bool, *, may_be_plain: bool = True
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
    with single_threaded_blas():
        panels = [
            list(_panels(*side, design))
            for side in zip(table.columns, census.columns, reasons, strict=True)
        ]
    shape = len(census.columns[0]), len(census.columns[-1])
    screen = SteppedScreen(panels, shape, design, may_be_plain=may_be_plain and design.may_be_plain)
    outcomes = screen.run(n_threads, progress)
    is_plain = screen.is_plain & ~np.isnan(outcomes.log_pvalue)
    if is_plain.any():
        for matrix, theirs in cast(Any, zip(outcomes, table.plain(), strict=True)):
            np.copyto(matrix, theirs, where=is_plain)
    for side, own in zip(panels, reasons, strict=True):
        for panel in side if design.control else ():
            own |= dict.fromkeys(
                panel.places[~panel.spectra.side.varies].tolist(), "what is given determines it"
            )
    result = screen_result(census, reasons, outcomes, np.empty((3, *shape)))
    _warn_of_doubts(result, screen, panels, design)
    innovations = design.model.innovations_are, screen.is_of_innovations & ~is_plain
    return replace(result, _controls=design.controls, _innovations=innovations)


def _panels(
    columns: list[PerBlock], census: list[Any], reasons: dict[int, str], design: Design
) -> Iterator[ColumnPanel]:
    usable = np.array([place for place in range(len(columns)) if place not in reasons], np.int64)
    has_order = np.array(
        [not isinstance(census[p], LabelCensus) or census[p].is_ordered for p in usable], bool
    )
    n_labels = np.array(
        [
            0 if own else np.count_nonzero(census[p].counts)
            for p, own in zip(usable, has_order, strict=True)
        ]
    )
    numbers = np.cumsum(np.maximum(n_labels, N_SMOOTH)) // PANEL_FEATURES
    for number in np.unique(numbers):
        places = usable[is_own := numbers == number]

        def values(block: Block, places: Any = places) -> Floats:
            return np.array([columns[place](block) for place in places])

        side = SideFeatures(
            Columns(design.blocks.keep(values), n_labels[is_own] > 2), design, together=False
        )
        yield ColumnPanel(places, Spectra(side, design), has_order[is_own])


def _warn_of_doubts(
    result: PairwiseResult, screen: SteppedScreen, panels: list[list[ColumnPanel]], design: Design
) -> None:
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
    if design.fit:
        is_doubtful = (result.qvalue <= SIGNIFICANCE) & screen.is_tested
        reason = too_few_rows(
            design.control, int(result.n_samples[is_doubtful].min(initial=design.blocks.n_rows))
        )
        if not reason:
            is_doubtful &= screen.combination.rests_on_lack_of_fit()
        # Of a symmetric screen, only the upper triangle was filled.
        pairs = np.argwhere(np.triu(is_doubtful) if len(panels) == 1 else is_doubtful)
        if shown := [f"{result.columns_x[i]} and {result.columns_y[j]}" for i, j in pairs[:SHOWN]]:
            more = f"; and {len(pairs) - SHOWN:,} more pairs" * (len(pairs) > SHOWN)
            warn_of_doubt("; ".join(shown) + more, reason or MISFIT)
    if isinstance(design.model, IndependentRows) and all(panels):
        scores = [
            np.vstack([panel.spectra.side.leading_features() for panel in side]) for side in panels
        ]
        usable = [
            tuple(own[place] for panel in side for place in panel.places)
            for side, own in zip(panels, names, strict=True)
        ]
        warn_if_serial(serial_residuals(scores, usable))
