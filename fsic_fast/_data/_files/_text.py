"""Streams delimited text: by pyarrow where it is clean, and else by the slower `csv` module."""

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, TextIO

import numpy as np

from fsic_fast._core._threads import allowed_threads, map_in_order
from fsic_fast._data._files._arrays import Lazy, pa
from fsic_fast._data._files._content import Text
from fsic_fast._data._files._dialect import guess_dialect
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._raw import RawTable, Record, Request, Rows
from fsic_fast._data._files._tidy import _layout
from fsic_fast._data._warnings import Notice
from fsic_fast.exceptions import SkippedRowsWarning

arrow_csv = Lazy("pyarrow.csv")

MAX_LINE = 2**20
# The characters parsed at a time.
BLOCK = 2**20
# Reading and cutting take a third of the time of parsing, so more threads would only wait.
MAX_THREADS = 3
EMPTY_ROWS = "rows with only empty cells"


class _Block(NamedTuple):
    """Whole rows of a file, after line `start`. If they had to be split to find their end, also
    their `records`."""

    text: str
    start: int
    records: list[Record] | None


class TextFile(RawTable):
    is_typed = False

    def __init__(self, text: Text, options: FileOptions) -> None:
        with text.open() as file:
            head = "".join(_read_lines(file, MAX_LINE) for _ in range(3))
        text.check(head, 1)
        start = _layout.lines_to_skip(head, options)
        self._text, self._dialect = text, (dialect := guess_dialect(head, start, options))
        as_written = replace(dialect, quoting=False)
        self._layout = layout = _layout.find_layout(
            dialect.first_records(head, start),
            options,
            start,
            text.name,
            lambda line: as_written.first_records(head, line)[0][1],
        )
        above_data = head.split("\n", layout.last_line)[start : layout.last_line]
        if any(line.count('"') % 2 for line in above_data):  # An open quote would swallow rows.
            list(dialect.split(above_data, start, strict=True))
        self.names, self.types = layout.names, [pa.string()] * len(layout.names)
        self.first_rows, self.has_row_names = layout.first_rows, layout.has_row_names
        self.may_group_by_points = dialect.delimiter == ";"
        self._tidies, self._skipped = options.tidy, Counter[str]()

    def place(self, row: int) -> str:
        records = (record for block in self._blocks() for record in self._records(block))
        lines = (line for line, cells in records if not self._reason_to_skip(cells))
        line = next(itertools.islice(lines, row, None), None)
        return f"line {line:,}" if line else super().place(row)

    def notes(self) -> list[Notice]:
        counts = (+self._skipped).items()
        return [Notice(f"skipped {what}: {count:,}", SkippedRowsWarning) for what, count in counts]

    def batches(self, request: Request) -> Iterator[Rows]:
        self._skipped.clear()

        def parse(block: _Block) -> tuple[_Block, list[Any] | None]:
            return block, None if block.records else self._parse_fast(block.text, request)

        for block, arrays in map_in_order(
            parse, self._blocks(), min(allowed_threads(), MAX_THREADS)
        ):
            arrays = arrays or self._parse_slowly(block, list(request.types))
            yield len(arrays[0]), dict(zip(request.types, arrays, strict=True)).__getitem__

    def _blocks(self) -> Iterator[_Block]:
        dialect = self._dialect
        with self._text.open() as file:
            lines = iter(lambda: _read_lines(file), "")
            line = sum(1 for _ in itertools.islice(lines, self._layout.last_line))
            while text := _read_lines(file, BLOCK):
                if self._tidies and len(text) < BLOCK:
                    text = self._without_footnotes(text)
                start, line, records = line, line + text.count("\n") + (text[-1:] != "\n"), []
                if dialect.quoting and _has_open_quote(text):  # That cell may go on past the block.
                    for record in dialect.split(
                        itertools.chain(io.StringIO(text), lines), start, True
                    ):
                        records.append(record)
                        if record[0] >= line:
                            break
                    line = records[-1][0]
                yield _Block(text, start, records or None)

    def _without_footnotes(self, text: str) -> str:
        rest, notes, width = text, list[str](), self._layout.width
        while rest:
            above, newline, line = rest.removesuffix("\n").rpartition("\n")
            _, cells = next(self._dialect.split([line]))
            # With an odd number of quotes, it is the end of a cell of several lines.
            if any(cells) and (line.count('"') % 2 or not _layout.is_footnote(cells, width)):
                break
            rest, notes = above + newline, notes + cells[:1] * any(cells)
        # What recurs is a label, in rows that miss their other cells.
        if not notes or len(set(notes) - {row[0] for row in self.first_rows[: -len(notes)]}) < len(
            notes
        ):
            return text
        self._skipped["lines of notes below the table"] = len(notes)
        return rest

    def _parse_fast(self, text: str, request: Request) -> list[Any] | None:
        """Return None for a block with anything in it that needs a closer look."""
        dialect, width, n_named = self._dialect, self._layout.width, len(request.types)
        has_padded_quote = dialect.quoting and '"' in text and f'{dialect.delimiter} "' in text
        if dialect.is_aligned or has_padded_quote or ("#" in text and "\n# " in f"\n{text}"):
            return None
        # A thread of pyarrow's may free this, which at exit it could not do with Python's memory.
        owned = pa.array([text.encode(errors="surrogateescape")], pa.binary()).buffers()[2]
        unnamed = dict.fromkeys(range(len(self.names), width), pa.string())
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=len(owned) + 1, column_names=[*map(str, range(width))]
        )
        quote = dialect.quoting and '"'
        parsing = arrow_csv.ParseOptions(delimiter=dialect.delimiter, quote_char=quote)
        # One cell that pyarrow cannot convert, such as a padded NA, leaves the block as text.
        for types in (request.types, dict.fromkeys(request.types, pa.string())):
            converting = arrow_csv.ConvertOptions(
                include_columns=list(map(str, types | unnamed)),
                column_types={str(i): kind for i, kind in (types | unnamed).items()},
                null_values=request.missing,
                decimal_point=request.decimal,
            )
            with suppress(pa.ArrowInvalid):
                table = arrow_csv.read_csv(pa.BufferReader(owned), reading, parsing, converting)
                arrays = [column.combine_chunks() for column in table.columns]
                named, extra = arrays[:n_named], arrays[n_named:]
                blank_row = rf'\n[ \t"{re.escape(dialect.delimiter)}]+\n'
                has_gaps = all(a.null_count or a.type == pa.string() for a in named)
                has_extra = any("".join(array.unique().to_pylist()).strip() for array in extra)
                is_odd = has_extra or (has_gaps and re.search(blank_row, f"\n{text}\n"))
                return None if is_odd else named
        return None

    def _records(self, block: _Block) -> Iterator[Record]:
        return iter(block.records or self._dialect.split(io.StringIO(block.text), block.start))

    def _reason_to_skip(self, cells: list[str]) -> str | None:
        is_full = len(cells) == self._layout.width
        if not any(cells):
            return "blank lines" if not is_full else None if self.keeps_empty_rows else EMPTY_ROWS
        is_comment = _layout.is_comment(cells) if is_full else cells[0].startswith("#")
        return "comments" if is_comment and self._tidies else None

    def _parse_slowly(self, block: _Block, columns: list[int]) -> list[Any]:
        rows = []
        for line, cells in self._records(block):
            if reason := self._reason_to_skip(cells):
                self._skipped[reason] += reason != "blank lines"
            else:
                self._layout.check_row(line, cells)
                rows.append([cells[i] for i in columns])
                self._text.check("".join(rows[-1]), line)
        return [pa.array([row[i] for row in rows], pa.string()) for i in range(len(columns))]


def _read_lines(file: TextIO, size: int = 0) -> str:
    """Read `size` characters, and on to the end of the line."""
    start, rest = file.read(size), file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise ValueError(f"a line is longer than the limit of {MAX_LINE:,} characters")
    return (start + rest).removeprefix("\ufeff")


def _has_open_quote(text: str) -> bool:
    """pyarrow takes all up to the next quote as one cell, and can swallow rows so."""
    if '"' not in text:
        return False
    codes = np.frombuffer(text.encode(errors="surrogateescape"), np.uint8)
    quotes, ends = (np.flatnonzero(codes == ord(mark)) for mark in '"\n')
    return bool(len(quotes) % 2 or (quotes.searchsorted(ends) % 2).any())
