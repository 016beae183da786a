"""`pairwise` with `given` or `rows`. All rows are in memory."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._cells import harmonic_tails
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import ColumnSource, Entry
from fsic_fast._data._levels import MAX_LEVELS, commonest_first, level_counts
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
from fsic_fast._general._calls._far_in_screens import Cleaning, with_far_hints
from fsic_fast._general._calls._far_in_tests import far_in_given
from fsic_fast._general._calls._screening import (
    Census,
    check_screen_memory,
    screen_entries,
    screen_result,
)
from fsic_fast._general._features._codings import fault_of
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._results._screen import SHOWN
from fsic_fast._general._rows._design import BYTES_PER_LINE, Design
from fsic_fast._general._rows._screening import (
    DEPTH,
    PANEL_LINES,
    Coded,
    Panel,
    Screening,
    screen_panels,
)
from fsic_fast._typing import Flags, NanPolicy
from fsic_fast.exceptions import DeterminedColumnWarning, PooledLabelsWarning


def screen_with_design(
    sources: list[ColumnSource],
    design: Design,
    nan_policy: NanPolicy,
    n_threads: int,
    progress: bool,
) -> PairwiseResult:
    n_rows = sources[0].n_rows
    is_absent = ~design.control.present if design.control else np.zeros(n_rows, bool)
    result, census = _screen(sources, design, is_absent, nan_policy, n_threads, progress)
    if not (result.qvalue <= SIGNIFICANCE).any():
        return result
    far_given, is_far = far_in_given(design, n_rows)

    def screen_again(clean: Cleaning) -> PairwiseResult:
        return _screen(
            clean(sources), design, is_absent | is_far, "omit", n_threads, progress=False
        )[0]

    return with_far_hints(result, census.columns, census.dates, screen_again, far_given)


def _screen(
    sources: list[ColumnSource],
    design: Design,
    is_absent: Flags,
    nan_policy: NanPolicy,
    n_threads: int,
    progress: bool,
) -> tuple[PairwiseResult, Census]:
    n_rows = sources[0].n_rows
    check_enough_rows(n_rows, 0)
    check_screen_memory(
        sources, BYTES_PER_LINE * DEPTH * n_rows * sum(s.schema.width for s in sources)
    )
    entries = [source.read_all() for source in sources]
    if is_absent.any():
        entries = [[_without(entry, is_absent) for entry in side] for side in entries]
    census = Census.of(sources, entries, nan_policy)
    reasons = [
        {index: reason for index, found in enumerate(side) if (reason := fault_of(found, n_rows))}
        for side in census.columns
    ]
    screening = Screening((len(entries[0]), len(entries[-1])), design)
    with single_threaded_blas():
        panels = [
            list(_panels(*side, design))
            for side in zip(entries, census.names, reasons, strict=True)
        ]
        screen_panels(panels, screening, n_threads, progress)
    outcomes = screening.finish(len(sources) == 1)
    is_plain = screening.is_plain & ~np.isnan(outcomes.log_pvalue)
    if is_plain.any():
        plain = screen_entries(census, entries, n_threads, progress=False)[0].finish()
        for matrix, theirs in cast(Any, zip(outcomes, plain, strict=True)):
            np.copyto(matrix, theirs, where=is_plain)
    for side, own in zip(panels, reasons, strict=True):
        for panel in side:
            own |= dict.fromkeys(
                panel.places[panel.versions.is_determined].tolist(), "what is given determines it"
            )
    result = screen_result(census, reasons, outcomes, np.empty((3, *is_plain.shape)))
    _warn_of_doubts(result, screening, panels)
    innovations = design.model.innovations_are, screening.is_of_innovations & ~is_plain
    return replace(result, _controls=design.controls, _innovations=innovations), census


def _warn_of_doubts(
    result: PairwiseResult, screening: Screening, panels: list[list[Panel]]
) -> None:
    design, names = screening.design, [result.columns_x, result.columns_y][: len(panels)]
    near = [
        shortened(own[place])
        for side, own in zip(panels, names, strict=True)
        for panel in side
        for place in panel.places[panel.versions.is_nearly_determined]
    ]
    if near:
        warn(
            determined_text(
                ", ".join(near[:SHOWN]) + ", ..." * (len(near) > SHOWN), is_exact=False
            ),
            DeterminedColumnWarning,
        )
    if design.control and design.control.width:
        is_doubtful = (result.qvalue <= SIGNIFICANCE) & screening.is_tested
        fewest = result.n_samples[is_doubtful].min(initial=len(design.control.present))
        reason = too_few_rows(design.control, int(fewest))
        if not reason:
            trusted = harmonic_tails(np.maximum(screening.trusted, 0), screening.entropy)
            is_doubtful &= trusted > math.log(SIGNIFICANCE)
        # Of a symmetric screen, only the upper triangle was filled.
        pairs = np.argwhere(np.triu(is_doubtful) if len(panels) == 1 else is_doubtful)
        shown = [f"{result.columns_x[i]} and {result.columns_y[j]}" for i, j in pairs[:SHOWN]]
        if shown:
            more = f"; and {len(pairs) - SHOWN:,} more pairs" * (len(pairs) > SHOWN)
            warn_of_doubt("; ".join(shown) + more, reason or MISFIT)
    if design.takes_rows_as_independent and all(panels):
        lines = [np.vstack([panel.versions.first_lines() for panel in side]) for side in panels]
        usable = [
            tuple(own[place] for panel in side for place in panel.places)
            for side, own in zip(panels, names, strict=True)
        ]
        warn_if_serial(serial_residuals(lines, usable))


def _without(entry: Entry, rows: Flags) -> Entry:
    if isinstance(entry, Categories):
        return replace(entry, codes=np.where(rows, np.int32(-1), entry.codes))
    return entry if isinstance(entry, str) else np.where(rows, np.nan, entry)


def _panels(
    entries: list[Entry], names: tuple[str, ...], reasons: dict[int, str], design: Design
) -> Iterator[Panel]:
    places, coded, n_lines = list[int](), list[Coded](), 0
    for place, (entry, name) in enumerate(zip(entries, names, strict=True)):
        if place not in reasons and not isinstance(entry, str):
            own = _coded(entry, name) if isinstance(entry, Categories) else (entry, False, True)
            places.append(place)
            coded.append(own)
            n_lines += int(np.nanmax(own[0])) + 1 if own[1] else DEPTH
        if places and (n_lines >= PANEL_LINES or place == len(entries) - 1):
            yield Panel(places, coded, design)
            places, coded, n_lines = [], [], 0


def _coded(column: Categories, name: str) -> Coded:
    counts = level_counts(column)
    used = np.flatnonzero(counts)
    is_label = len(used) > 2 and not column.is_ordered
    if is_label and len(used) > MAX_LEVELS:
        used = commonest_first(column.levels, counts, salt=name)
        warn(
            f"{shortened(name)} has {len(used):,} labels; with rows= or given=, all but the "
            f"{MAX_LEVELS} commonest are treated as one",
            PooledLabelsWarning,
        )
    # The last entry serves the code of a missing value.
    numbers = np.full(len(counts) + 1, np.nan)
    numbers[used] = np.arange(len(used)).clip(max=MAX_LEVELS if is_label else len(used))
    return numbers[column.codes], is_label, column.is_ordered
