"""What a screen knows of its columns before it tests a pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from fsic_fast._core._threads import map_in_order
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import ColumnSource, Entry, gaps_of
from fsic_fast._data._pair import BadValueError, check_enough_rows
from fsic_fast._data._row_dependence._observation import Survey
from fsic_fast._data._row_dependence._samples import ListedColumns
from fsic_fast._data._samples import MAX_SAMPLED, sample_size
from fsic_fast._general._bins._census import (
    CensusTaker,
    ColumnCensus,
    LabelCensus,
    NumberCensus,
    merged,
)
from fsic_fast._general._calls._screen_rows import screen_layout
from fsic_fast._general._features._coarse import MAX_COARSE_WAVES
from fsic_fast._general._features._codings import PANEL_FEATURES, TablePlan, ids_among
from fsic_fast._general._sums._tiles import PAIRS_PER_COLUMN
from fsic_fast._general._sums._tiling import (
    Entries,
)
from fsic_fast._typing import Floats, NanPolicy

# A thread takes the census of about this many values at a time.
TASK_VALUES = 2**20
# Long columns against a target are summed pair by pair, so small panels cost nothing, and give
# each thread some.
NARROW_FEATURES = 48
# Where the codes of a stream's ids would be more than the first number, ids share labels until
# their sums are within the second. Either takes 64 MiB.
ID_CODES, ID_SUMS = 2**24, 2**23


@dataclass(frozen=True)
class Census:
    columns: list[list[ColumnCensus]]
    names: list[tuple[str, ...]]
    n_rows: int
    backend: str | None
    # Each side's columns of dates.
    dates: list[set[int]]

    @classmethod
    def of(
        cls,
        sources: list[ColumnSource],
        entries: Entries,
        nan_policy: NanPolicy,
        first_row: int = 0,
        n_threads: int = 1,
    ) -> "Census":
        n_rows = sources[0].n_rows
        take = CensusTaker(first_row, n_rows, sample_size(sum(map(len, entries)) // 4 + 1))
        for source, side in zip(sources, entries, strict=True) if nan_policy == "raise" else ():
            refuse_gaps(source, side, first_row)
        names = [source.schema.source_labels(source.side) for source in sources]
        backend = sources[0].backend or sources[-1].backend
        step = 16 * max(TASK_VALUES // (16 * n_rows + 1), 1)
        tasks = ([side[i : i + step] for i in range(0, len(side), step)] for side in entries)
        columns = [list(chain.from_iterable(map_in_order(take, own, n_threads))) for own in tasks]
        return cls(columns, names, n_rows, backend, [source.dates for source in sources])

    def __add__(self, other: "Census") -> "Census":
        if self.names != other.names:
            raise ValueError(
                f"batches differ in their columns: {self.names!r:.99} and {other.names!r:.99}"
            )
        columns = [
            list(map(merged, *sides)) for sides in zip(self.columns, other.columns, strict=True)
        ]
        dates = list(map(set.union, self.dates, other.dates))
        return Census(columns, self.names, self.n_rows + other.n_rows, self.backend, dates)

    def counted(self, entries: Entries, counts: Floats) -> "Census":
        """Let each of the rows that it was taken of stand for so many."""

        def repeated(found: ColumnCensus, entry: Entry) -> ColumnCensus:
            if isinstance(found, LabelCensus) and isinstance(entry, Categories):
                totals = np.bincount(entry.codes + 1, counts, len(entry.levels) + 1)[1:]
                return replace(found, counts=totals.astype(np.int64))
            if isinstance(found, NumberCensus):
                return replace(found, n_present=int(counts[entry == entry].sum()))
            return found

        columns = [list(map(repeated, *side)) for side in zip(self.columns, entries, strict=True)]
        return replace(self, columns=columns, n_rows=int(counts.sum()))

    def part(self, x: Sequence[int], y: Sequence[int] | None = None) -> "Census":
        """Keep some columns of the first side, and some of the last."""
        sides = list(zip((0, -1), [x] if y is None else [x, y], strict=False))
        return replace(
            self,
            columns=[[self.columns[side][c] for c in own] for side, own in sides],
            names=[tuple(self.names[side][c] for c in own) for side, own in sides],
            dates=[{i for i, c in enumerate(own) if c in self.dates[side]} for side, own in sides],
        )

    def amended(self, faults: dict[str, str]) -> "Census":
        """Give columns the reasons that their reader found."""
        columns = [
            [faults.get(name, found) for name, found in zip(*side, strict=True)]
            for side in zip(self.names, self.columns, strict=True)
        ]
        return replace(self, columns=columns)

    def plans(self, n_threads: int, *, is_streamed: bool) -> list[TablePlan]:
        check_enough_rows(self.n_rows, 0)
        ids, max_ids = list(map(ids_among, self.columns, self.dates)), math.inf
        n_ids, width = sum(map(len, ids)), sum(map(len, self.columns))
        if is_streamed and n_ids * self.n_rows > ID_CODES:
            max_ids = ID_SUMS / (n_ids * width * MAX_COARSE_WAVES)
        is_narrow = (
            min(map(len, self.columns)) <= PAIRS_PER_COLUMN // 2 and self.n_rows > MAX_SAMPLED
        )
        n_features = NARROW_FEATURES if is_narrow else PANEL_FEATURES
        return [
            TablePlan.of(side, self.n_rows, own, max_ids, n_features, n_threads)
            for side, own in zip(self.columns, ids, strict=True)
        ]

    def reader(self, entries: Entries, n_rows: int) -> ListedColumns:
        """Give labels the codes of the census, which are the same in every batch."""
        columns = []
        for side in zip(self.columns, entries, strict=True):
            for found, entry in zip(*side, strict=True):
                if isinstance(found, LabelCensus) and isinstance(entry, Categories):
                    codes = {level: code for code, level in enumerate(found.levels)}
                    columns.append(
                        np.array([*map(codes.get, entry.levels), None], float)[entry.codes]
                    )
                elif isinstance(found, NumberCensus) and isinstance(entry, np.ndarray):
                    columns.append(entry)
                else:
                    columns.append(np.broadcast_to(np.nan, n_rows))
        return ListedColumns(columns)


def refuse_gaps(source: ColumnSource, entries: list[Entry], first_row: int) -> None:
    for index, entry in enumerate(entries):
        if not isinstance(entry, str):
            is_missing = gaps_of(entry)
            if is_missing.any():
                row = first_row + int(is_missing.argmax())
                raise BadValueError(source.side, row, source.schema.describe(index), True)


@dataclass(frozen=True)
class LoadedTable:
    """Columns in memory, with what their pairs need of all the columns that are screened."""

    entries: Entries
    census: Census
    # None if the user has vouched for the rows, or given a model of them.
    survey: Survey | None
    # Those of the whole screen's x and y together.
    n_columns: int

    @classmethod
    def of(
        cls,
        sources: list[ColumnSource],
        entries: Entries,
        nan_policy: NanPolicy,
        n_threads: int,
        *,
        is_observed: bool,
    ) -> "LoadedTable":
        census, survey = Census.of(sources, entries, nan_policy, 0, n_threads), None
        check_enough_rows(census.n_rows, 0)
        if is_observed:
            layout = screen_layout(census.columns, is_streamed=False)
            survey = Survey.of(census.reader(entries, census.n_rows), layout, n_threads)
        return cls(entries, census, survey, len(entries[0]) + len(entries[-1]))

    def part(self, *ranges: range) -> "LoadedTable":
        """Keep some columns of x to test against themselves, or against some of the last side."""
        sides = list(zip((self.entries[0], self.entries[-1]), ranges, strict=False))
        first_y = len(self.entries[0]) * (len(self.entries) - 1)
        places = [*ranges[0], *(first_y + column for own in ranges[1:] for column in own)]
        return LoadedTable(
            [side[own.start : own.stop] for side, own in sides],
            self.census.part(*ranges),
            self.survey and self.survey.among(places),
            self.n_columns,
        )
