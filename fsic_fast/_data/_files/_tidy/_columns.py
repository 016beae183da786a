"""Gives columns of text their types, and applies the user's options to every column."""

import bisect
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from fsic_fast._data._files._arrays import is_text, pa, pc, without
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._raw import RawTable, Request
from fsic_fast._data._files._tidy import _cells
from fsic_fast._data._files._tidy._cells import MISSING, MISSING_TEXT, Kind
from fsic_fast._data._files._tidy._layout import SAMPLE_ROWS
from fsic_fast._data._warnings import Notice
from fsic_fast.exceptions import CellValueWarning

_PADDED = re.compile(r"0\d+\.\d+$")


class BadCellError(ValueError):
    """A cell that does not fit its column. Whoever has the batch knows its place in the file."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(fault)
        self.row = row


def sample_cells(raw: RawTable, columns: list[int], options: FileOptions) -> dict[int, list[str]]:
    """Return the first cells of columns of text, reading on for those that start out blank."""
    missing = {"", *options.missing}
    samples = {i: [row[i] for row in raw.first_rows if row[i] not in missing] for i in columns}

    def lacks_values(index: int) -> bool:
        return all(map(_cells.is_blank, samples[index]))

    waiting = list(filter(lacks_values, columns))
    for _, read in raw.batches(Request(dict.fromkeys(waiting, pa.string()))) if waiting else ():
        for index in waiting:
            with suppress(ValueError):  # The pass that follows reports it.
                cells = pc.utf8_trim_whitespace(read(index).drop_null())
                first = cells[:SAMPLE_ROWS].to_pylist()
                if all(_cells.is_blank(cell, missing) for cell in first):
                    first = cells.unique()[:SAMPLE_ROWS].to_pylist()
                found = [cell for cell in first if cell not in missing]
                samples[index] = found + list(dict.fromkeys(samples[index]))
        if not (waiting := list(filter(lacks_values, waiting))):
            break
    return samples


class ColumnTyper:
    """Types come from the first cells. Every number is float64, which later rows cannot outgrow."""

    def __init__(self, raw: RawTable, samples: dict[int, list[str]], options: FileOptions) -> None:
        self._raw, self._options, self._labels = raw, options, set(options.text)
        self.kinds: dict[int, Kind] = {
            i: "text"
            if raw.names[i] in self._labels
            else _cells.column_kind(cells, options.date_format)
            for i, cells in samples.items()
        }
        numbers = {i: cells for i, cells in samples.items() if self.kinds[i] == "number"}
        mark = options.decimal or _cells.decimal_mark(
            c for cells in numbers.values() for c in cells
        )
        self._decimal, self._doubtful_numbers = mark or ".", {} if mark else numbers
        self._flags: dict[str, set[str]] = {}
        self._taken_for_missing = Counter[tuple[str, str]]()
        if raw.is_typed:
            self.kinds = {i: k for i, k in self.kinds.items() if self._holds_values(i, samples[i])}
            self._flags.clear()
        elif options.date_format and "formatted date" not in self.kinds.values():
            raise ValueError(f"no column that is read has dates like {options.date_format!r}")

    def _holds_values(self, index: int, sample: list[str]) -> bool:
        """Text that a format has declared stays text, unless it plainly holds numbers or dates.

        Digits alone are ids more often than not.
        """
        if self.kinds[index] == "text" or all(c.isdecimal() or c in MISSING_TEXT for c in sample):
            return False
        with suppress(ValueError):
            cells = pa.array(set(sample), pa.string())
            values = self._values(cells, index).drop_null()
            # Codes such as 250.1 and 250.10 differ only as text.
            return 0 < len(values) == len(values.unique()) and not any(map(_PADDED.match, sample))
        return False

    def request(self, columns: list[int]) -> Request:
        types = {i: _cells.native_type(self.kinds.get(i, "text")) for i in columns}
        return Request(types, self._decimal, [*MISSING, *self._options.missing])

    def typed(self, array: Any, index: int) -> Any:
        options, name, kind = self._options, self._raw.names[index], self.kinds.get(index)
        is_declared = pa.types.is_dictionary(array.type) or name in self._labels
        if kind == "text":
            array = self._as_labels(array, name)
        elif kind:
            if sample := self._doubtful_numbers.pop(index, None):
                _cells.check_marks(sample, name, self._raw.may_group_by_points)
            array = self._values(array, index) if is_text(array.type) else array
            codes = [
                w.replace(self._decimal, ".") if kind == "number" else w for w in options.missing
            ]
            array = array if kind == "time" else without(array, codes)
        else:
            stored, array = array, without(array, options.missing)
            if "" in options.keep_labels and (is_declared or is_text(array.type)):
                array = pc.if_else(stored.is_null(), "", array.cast(pa.string()))
        if is_declared and not pa.types.is_dictionary(array.type):
            # As a declared category, numerals are not mistaken for numbers read as text.
            return array.cast(pa.string()).dictionary_encode()
        return array

    def _as_labels(self, cells: Any, name: str) -> Any:
        cells = without(pc.utf8_trim_whitespace(cells), self._options.missing)
        words = pa.array(set(MISSING_TEXT) - set(self._options.keep_labels), pa.string())
        is_missing = pc.is_in(cells, words)
        if not pc.any(is_missing).as_py():
            return cells
        # Labels such as NA count as missing, but not in silence: it may be North America.
        for found in cells.filter(is_missing).value_counts().to_pylist():
            self._taken_for_missing[name, found["values"]] += found["counts"] * bool(
                found["values"]
            )
        return pc.if_else(is_missing, None, cells)

    def _values(self, cells: Any, index: int) -> Any:
        name, kind = self._raw.names[index], self.kinds[index]

        def convert(some: Any) -> Any:
            return _cells.values_of(some, kind, self._decimal, self._options.date_format)

        def fails(count: int) -> bool:
            with suppress(ValueError):
                convert(cells[:count])
                return False
            return True

        cells = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        cells = pc.if_else(
            pc.is_in(cells, pa.array([*MISSING, *self._options.missing])), None, cells
        )
        with suppress(ValueError):
            return convert(cells)
        cells = pc.if_else(pc.match_substring_regex(cells, _cells.MARK), None, cells)
        if kind == "number":
            flags = pc.extract_regex(cells, rf"\d(?P<flag>{_cells.FLAG})").drop_null().field(0)
            if len(flags):
                self._flags.setdefault(name, set()).update(map(str.strip, flags.unique().tolist()))
                cells = pc.replace_substring_regex(cells, rf"(\d){_cells.FLAG}", r"\1")
        with suppress(ValueError):
            return convert(cells)
        row = bisect.bisect(range(1, len(cells)), False, key=fails)  # the first cell that fails
        cell = cells[row].as_py()
        hint = "repeats the header; remove such rows" if cell == name else _cells.hint(cell, kind)
        raise BadCellError(row, f"column {name!r}: {cell!r:.60} {hint}")

    def notes(self) -> list[Notice]:
        notes = []
        if self._flags:
            flags = sorted(set().union(*self._flags.values()))
            notes.append(
                f"dropped the flags {flags!r:.100} after numbers in the columns "
                f"{list(self._flags)!r:.200}; pass text= (--text) if those are labels"
            )
        if counts := +self._taken_for_missing:
            listed = ", ".join(f"{n:,} of {w!r} in column {c!r}" for (c, w), n in counts.items())
            _, word = next(iter(counts))
            notes.append(
                f"took these labels for missing values: {listed:.300}; "
                f"pass keep_labels=[{word!r}] (--keep-labels {word}) to keep them, "
                "or missing= (--missing) if they are missing"
            )
        return [Notice(note, CellValueWarning) for note in notes]
