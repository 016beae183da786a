"""The one place where the batches of any format are tidied."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from fsic_fast._data._files._arrays import is_text, pa, pc
from fsic_fast._data._files._options import KEEP_ADVICE, FileOptions
from fsic_fast._data._files._raw import RawTable, Rows
from fsic_fast._data._files._tidy import _totals
from fsic_fast._data._files._tidy._cells import column_kind
from fsic_fast._data._files._tidy._columns import BadCellError, ColumnTyper, sample_cells
from fsic_fast._data._warnings import warn
from fsic_fast.exceptions import SkippedRowsWarning

# Statistical offices begin a row with a few labels, such as a region, a sector and a sex.
LEADING_COLUMNS = 3


class TidyTable:
    def __init__(self, raw: RawTable, options: FileOptions, file_name: str) -> None:
        self._raw, self._options = raw, options
        self._samples: dict[int, list[str]] = {}
        # The rows of the file that the last pass has left out as totals.
        self._totals: list[int] = []
        # A second pass does not say it again.
        self._warn: Callable[..., None] = functools.cache(
            lambda note, category: warn(f"{file_name}: {note}", category)
        )

    def place(self, row: int) -> str:
        """Return where one of the tidy rows is in the file."""
        for total in self._totals:
            row += total <= row
        return self._raw.place(row)

    def samples(self, columns: list[int]) -> dict[int, list[str]]:
        """Return the first cells of those columns that the file holds as text."""
        texts = [index for index in columns if is_text(self._raw.types[index])]
        new = [index for index in texts if index not in self._samples]
        self._samples |= sample_cells(self._raw, new, self._options)
        return {index: self._samples[index] for index in texts}

    def tables(self, columns: list[int], faults: dict[str, str] | None) -> Iterator[Any]:
        """Yield Arrow tables of these columns.

        With `faults`, a column that cannot be read turns missing, and its reason is put there.
        """
        raw, typer = self._raw, ColumnTyper(self._raw, self.samples(columns), self._options)
        texts = dict.fromkeys(i for i in columns if self._may_hold_labels(i, typer))
        amounts = [i for i in columns if i not in texts][: _totals.MAX_COLUMNS]
        labelling = self._labelling(list(texts), amounts) if self._options.tidy else set()
        finder, first_row, self._totals = _totals.TotalFinder(), 0, []
        batches = raw.batches(typer.request(sorted({*columns, *labelling})))
        for (n_rows, read), is_last in _marking_the_last(batches):
            labels = _readable(read, labelling)
            cells, is_total = dict(labels), np.zeros(n_rows, bool)
            if 0 in amounts and 0 in labels and is_text(labels[0].type):
                # Among numbers or dates, a word such as "Total" cannot be a value.
                is_total = _totals.labelled_rows([labels[0]], n_rows, _totals.SUMMARY)
                cells[0] = pc.if_else(is_total, None, labels[0])
            arrays = dict.fromkeys(columns, pa.nulls(n_rows))
            for index in (i for i in columns if not (faults and raw.names[i] in faults)):
                with self._noting_faults(raw.names[index], first_row, faults):
                    arrays[index] = typer.typed(
                        cells[index] if index in cells else read(index), index
                    )
            if self._options.tidy:
                numbers = [arrays[index] for index in amounts]
                is_total |= finder.find(numbers, list(labels.values()), n_rows, is_last)
            if finder.is_first_missed:
                raise ValueError(f"{raw.place(0)} holds the sums of the other rows; remove it")
            self._totals += (first_row + np.flatnonzero(is_total)).tolist()
            first_row += n_rows
            table = pa.table({raw.names[index]: array for index, array in arrays.items()})
            yield table.filter(~is_total) if is_total.any() else table
        for notice in (*raw.notes(), *typer.notes()):
            self._warn(*notice)
        for note in self._notes_on_totals(finder.n_unproven):
            self._warn(note, SkippedRowsWarning)

    @contextmanager
    def _noting_faults(
        self, name: str, first_row: int, faults: dict[str, str] | None
    ) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            fault = str(error)
            if isinstance(error, BadCellError):
                fault = f"{self._raw.place(first_row + error.row)}, {fault}"
            if faults is None:
                raise ValueError(fault) from None
            faults[name] = fault

    def _labelling(self, texts: list[int], amounts: list[int]) -> set[int]:
        """Return the columns that may label a total. The leading ones count even if not tested."""
        if self._raw.is_typed:
            return set(texts)
        leading = self.samples(list(range(min(LEADING_COLUMNS, len(self._raw.names)))))
        words = {index for index, cells in leading.items() if column_kind(cells) == "text"}
        return {*texts, *words, *({0} & set(amounts))}

    def _may_hold_labels(self, index: int, typer: ColumnTyper) -> bool:
        stored = self._raw.types[index]
        is_labels = stored is not None and (is_text(stored) or pa.types.is_dictionary(stored))
        return is_labels and typer.kinds.get(index, "text") == "text"

    def _notes_on_totals(self, n_unproven: int) -> Iterator[str]:
        if self._totals:
            others = f", and {len(self._totals) - 1:,} more like it" * (len(self._totals) > 1)
            place = self._raw.place(self._totals[0])
            yield f"left out {place} as a total of other rows{others}; {KEEP_ADVICE}"
        if n_unproven:
            yield (
                "rows that are labelled as totals, but do not hold the sums of the rows above, "
                f"were tested: {n_unproven:,}; remove them if they sum up other rows"
            )


def _readable(read: Callable[[int], Any], columns: set[int]) -> dict[int, Any]:
    arrays = {}
    for index in columns:
        with suppress(ValueError):  # It is reported where the column is typed.
            arrays[index] = read(index)
    return arrays


def _marking_the_last(batches: Iterator[Rows]) -> Iterator[tuple[Rows, bool]]:
    filled = (batch for batch in batches if batch[0])
    batch = next(filled, None)
    while batch:
        following = next(filled, None)
        yield batch, following is None
        batch = following
