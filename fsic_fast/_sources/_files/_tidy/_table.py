"""The one place where the batches of any format are tidied."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from fsic_fast._input._warnings import warn
from fsic_fast._sources._files._arrays import is_text, pa, pc
from fsic_fast._sources._files._options import FileOptions
from fsic_fast._sources._files._raw import RawTable, Rows
from fsic_fast._sources._files._tidy import _totals
from fsic_fast._sources._files._tidy._columns import BadCellError, ColumnTyper, sample_cells
from fsic_fast._typing import Flags


class TidyTable:
    def __init__(self, raw: RawTable, options: FileOptions, file_name: str) -> None:
        self._raw, self._options = raw, options
        self._samples: dict[int, list[str]] = {}
        # The rows of the file that the last pass has left out as totals.
        self._totals: list[int] = []
        # A second pass does not say it again.
        self._warn = functools.cache(lambda note: warn(f"{file_name}: {note}"))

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
        # A total is labelled in the first column, tested or not, or in the first column of text.
        texts = [i for i in columns if self._may_hold_labels(i, typer)]
        labelling = sorted({*texts[:1], *([] if raw.is_typed else [0])})
        amounts = [i for i in columns if i not in texts][: _totals.MOST_COLUMNS]
        finder, first_row, n_unproven = _totals.TotalFinder(), 0, 0
        self._totals = []
        batches = raw.batches(typer.request(sorted({*columns, *labelling})))
        for (n_rows, read), is_last in _marking_the_last(batches):
            is_labelled, says_total = _labelled(read, labelling, n_rows)
            # Among numbers or dates, "Total" cannot be a value.
            is_total = is_labelled & (0 in amounts and not raw.is_typed and _is_word(read(0)))
            arrays = dict.fromkeys(columns, pa.nulls(n_rows))
            for index in (i for i in columns if not (faults and raw.names[i] in faults)):
                try:
                    cells = read(index)
                    if index == 0 and is_total.any():
                        cells = pc.if_else(is_total, None, cells)
                    arrays[index] = typer.typed(cells, index)
                except ValueError as error:
                    is_cell = isinstance(error, BadCellError)
                    place = f"{raw.place(first_row + error.row)}, " if is_cell else ""  # type: ignore[attr-defined]
                    if faults is None:
                        raise ValueError(f"{place}{error}") from None
                    faults[raw.names[index]] = f"{place}{error}"
            table = pa.table({raw.names[index]: array for index, array in arrays.items()})
            is_total[finder.find([arrays[i] for i in amounts], is_labelled, is_last)] = True
            if finder.is_first_missed:
                raise ValueError(f"{raw.place(0)} holds the sums of the other rows; remove it")
            n_unproven += np.count_nonzero(says_total & ~is_total)
            self._totals += (first_row + np.flatnonzero(is_total)).tolist()
            first_row += n_rows
            yield table.filter(~is_total) if is_total.any() else table
        for note in (*raw.notes(), *typer.notes(), *self._notes_on_totals(n_unproven)):
            self._warn(note)

    def _may_hold_labels(self, index: int, typer: ColumnTyper) -> bool:
        stored = self._raw.types[index]
        is_labels = stored is not None and (is_text(stored) or pa.types.is_dictionary(stored))
        return is_labels and typer.kinds.get(index, "text") == "text"

    def _notes_on_totals(self, n_unproven: int) -> Iterator[str]:
        if self._totals:
            others = f", and {len(self._totals) - 1:,} more like it" * (len(self._totals) > 1)
            yield f"left out {self._raw.place(self._totals[0])} as a total of other rows{others}"
        if n_unproven:
            yield (
                f"rows that are labelled as totals, but do not hold the sums of the rows above, "
                f"were tested: {n_unproven:,}; remove them if they sum up other rows"
            )


def _is_word(cells: Any) -> Flags | bool:
    is_found = _totals.labelled_rows(cells)
    return False if is_found is None else is_found


def _labelled(read: Any, columns: list[int], n_rows: int) -> tuple[Flags, Flags]:
    """Mark the rows with a word for a summary in these columns, and those that say "total"."""
    is_labelled, says_total = np.zeros((2, n_rows), bool)
    for index in columns:
        with suppress(ValueError):  # It is reported where the column is typed.
            if (is_found := _totals.labelled_rows(labels := read(index))) is not None:
                is_labelled |= is_found
                if (is_found := _totals.labelled_rows(labels, _totals.TOTAL)) is not None:
                    says_total |= is_found
    return is_labelled, says_total


def _marking_the_last(batches: Iterator[Rows]) -> Iterator[tuple[Rows, bool]]:
    filled = (batch for batch in batches if batch[0])
    batch = next(filled, None)
    while batch:
        following = next(filled, None)
        yield batch, following is None
        batch = following
