"""Streams a delimited text file as typed Arrow arrays."""

import bisect
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._threads import allowed_threads, map_in_order
from fsic_fast._input._warnings import warn
from fsic_fast._sources._files import _cells, _layout
from fsic_fast._sources._files._arrays import Lazy, Rows, pa, pc, without
from fsic_fast._sources._files._cells import MISSING, MISSING_TEXT, Kind
from fsic_fast._sources._files._records import Record, check_text, open_text, read_lines

arrow_csv = Lazy("pyarrow.csv")

# The characters parsed at a time.
BLOCK = 2**20
# Reading and cutting take a third of the time of parsing, so more threads would only wait.
MOST_THREADS = 3


class _Cut(NamedTuple):
    """Whole rows of a file, after line `start`, as text and as its UTF-8."""

    text: str
    codes: Any
    start: int
    last_line: int
    parsed: list[Any] | None


class TextFile:
    """Types come from the first lines. Every number is float64, which later rows cannot outgrow."""

    n_rows = None

    def __init__(self, path: Path, options: _layout.TextOptions) -> None:
        self.options, self.layout = options, _layout.detect_layout(path, options)
        self.names, self._n_empty_rows = self.layout.names, 0
        # In a time series, a row of empty cells is a gap that keeps the later rows in place.
        self.keeps_empty_rows = False
        self._missing = [*MISSING, *options.missing]
        self._warn = functools.cache(warn)  # A second pass does not say it again.

    def place(self, row: int) -> str:
        """Return where a row is, in the words of an error message."""
        found = next(itertools.islice(self._rows(), row, None), None)
        return f"line {found[0]:,}" if found else f"row {row:,}"

    def _rows(self) -> Iterator[Record]:
        with open_text(self.layout.path, self.layout.encoding) as file:
            lines = iter(lambda: read_lines(file), "")
            width = self.layout.width if self.keeps_empty_rows else None
            yield from self.layout.dialect.rows(lines, self.layout.lines_before_data, width)

    def batches(self, columns: list[int]) -> Iterator[Rows]:
        options, samples, file_name = self.options, self._samples(columns), self.layout.path.name
        labels = set(options.text)
        kinds: dict[int, Kind] = {
            i: "text" if self.names[i] in labels else _cells.column_kind(cells, options.date_format)
            for i, cells in samples.items()
        }
        if options.date_format and "formatted date" not in kinds.values():
            raise ValueError(f"no column that is read has dates like {options.date_format!r}")
        numbers = (cell for i in columns if kinds[i] == "number" for cell in samples[i])
        decimal = options.decimal or _cells.decimal_mark(numbers)
        # Labels such as NA count as missing, but not in silence: it may be North America.
        doubtful = pa.array(set(MISSING_TEXT) - {"", *options.keep_labels}, pa.string())
        counts: Counter[tuple[str, str]] = Counter()

        def column(block: dict[int, Any], i: int) -> Any:
            if kinds[i] == "number" and not decimal:
                _cells.check_marks(samples.pop(i, ()), self.names[i], self.layout.dialect.delimiter)
            values = self._typed(block[i], i, kinds[i], decimal or ".")
            if kinds[i] == "text" and pc.any(is_doubtful := pc.is_in(values, doubtful)).as_py():
                counts.update((self.names[i], w) for w in values.filter(is_doubtful).tolist())
                return pc.if_else(is_doubtful, None, values)
            return values

        for block in self._blocks(kinds, decimal or "."):
            yield len(block[0]), functools.partial(column, dict(zip(kinds, block, strict=True)))
        if self._n_empty_rows:
            self._warn(f"{file_name}: skipped rows with only empty cells: {self._n_empty_rows:,}")
        if counts:
            listed = ", ".join(f"{n:,} of {w!r} in column {c!r}" for (c, w), n in counts.items())
            _, word = next(iter(counts))
            self._warn(
                f"{file_name}: took these labels for missing values: {listed:.300}; "
                f"pass keep_labels=[{word!r}] (--keep-labels {word}) to keep them, "
                "or missing= (--missing) if they are missing"
            )

    def _samples(self, columns: list[int]) -> dict[int, list[str]]:
        """Return the first cells of each column, reading on for those that start out missing."""
        missing = set(self._missing)
        samples = {i: [r[i] for r in self.layout.sample if r[i] not in missing] for i in columns}
        empty = [i for i in columns if not samples[i]]
        for batch in self._blocks(dict.fromkeys(empty, "text"), ".") if empty else ():
            for i, cells in zip(empty, batch, strict=True):
                distinct = map(str.strip, cells.unique()[: _layout.SAMPLE_RECORDS].to_pylist())
                samples[i] = samples[i] or [cell for cell in distinct if cell not in missing]
            if all(samples.values()):
                break
        return samples

    def _typed(self, cells: Any, i: int, kind: Kind, decimal: str) -> Any:
        options = self.options

        def fails(count: int) -> bool:
            with suppress(ValueError):
                _cells.values_of(cells[:count], kind, decimal, options.date_format)
                return False
            return True

        if cells.type == pa.string():
            blank = [] if "" in options.keep_labels else [""]
            missing = pa.array(blank if kind == "text" else self._missing, pa.string())
            cells = pc.utf8_trim_whitespace(cells)
            cells = pc.if_else(pc.is_in(cells, missing), None, cells)
            try:
                cells = _cells.values_of(cells, kind, decimal, options.date_format)
            except ValueError:  # Halve the cells down to the first bad one.
                bad = cells[bisect.bisect(range(1, len(cells)), False, key=fails)].as_py()
                line = next((line for line, row in self._rows() if row[i : i + 1] == [bad]), 0)
                place = f"line {line:,}, column {self.names[i]!r}"
                raise ValueError(f"{place}: {bad!r:.60} {_cells.HINTS[kind]}") from None
        codes = [w.replace(decimal, ".") if kind == "number" else w for w in options.missing]
        return cells if kind == "time" else without(cells, codes)

    def _blocks(self, kinds: dict[int, Kind], decimal: str) -> Iterator[list[Any]]:
        """Yield these columns for each block of lines: typed if they are clean, or else as text."""
        self._n_empty_rows = 0

        def parse(cut: _Cut) -> tuple[_Cut, list[Any] | None]:
            return cut, cut.parsed or self._parse_fast(cut.text, cut.codes, kinds, decimal)

        n_threads = min(allowed_threads(), MOST_THREADS)
        for cut, batch in map_in_order(parse, self._cuts(kinds), n_threads):
            if batch is None:
                records = self.layout.dialect.split(io.StringIO(cut.text), cut.start)
                batch, _ = self._parse_slowly(records, cut.last_line, kinds)
            yield batch

    def _cuts(self, kinds: dict[int, Kind]) -> Iterator[_Cut]:
        """Cut the file between rows. Where that takes a full parse, keep its result."""
        layout, dialect = self.layout, self.layout.dialect
        with open_text(layout.path, layout.encoding) as file:
            lines = iter(lambda: read_lines(file), "")
            line = sum(1 for _ in itertools.islice(lines, layout.lines_before_data))
            while block := read_lines(file, BLOCK):
                codes = np.frombuffer(block.encode(errors="surrogateescape"), np.uint8)
                ends = np.flatnonzero(codes == ord("\n"))
                has_quotes = dialect.quoting and '"' in block
                quotes = np.flatnonzero(codes == ord('"')) if has_quotes else ends[:0]
                # pyarrow takes all up to the next quote as one cell, and can swallow rows so.
                has_open_quote = has_quotes and bool(
                    len(quotes) % 2 or (quotes.searchsorted(ends) % 2).any()
                )
                start, line, parsed = line, line + len(ends) + (block[-1] != "\n"), None
                if has_open_quote or dialect.is_aligned:  # A quoted cell may go on past the block.
                    text = itertools.chain(io.StringIO(block), lines)
                    records = dialect.split(text, start, strict=has_open_quote)
                    parsed, line = self._parse_slowly(records, line, kinds)
                yield _Cut(block, codes, start, line, parsed)

    def _parse_fast(
        self, block: str, codes: Any, kinds: dict[int, Kind], decimal: str
    ) -> list[Any] | None:
        """Return None for a block with anything in it that needs a closer look."""
        layout, dialect = self.layout, self.layout.dialect
        # A thread of pyarrow's may free this, which at exit it could not do with Python's memory.
        owned = pa.array([codes.tobytes()], pa.binary()).buffers()[2]
        unnamed = dict.fromkeys(range(len(self.names), layout.width), pa.string())
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=len(codes), column_names=[*map(str, range(layout.width))]
        )
        quote = dialect.quoting and '"'
        parsing = arrow_csv.ParseOptions(delimiter=dialect.delimiter, quote_char=quote)
        # One cell that pyarrow cannot convert, such as a padded NA, leaves the block as text.
        for type_of in (_cells.native_type, lambda _: pa.string()):
            types = {i: type_of(kind) for i, kind in kinds.items()} | unnamed
            converting = arrow_csv.ConvertOptions(
                include_columns=list(map(str, types)),
                column_types={str(i): kind for i, kind in types.items()},
                null_values=self._missing,
                decimal_point=decimal,
            )
            with suppress(pa.ArrowInvalid):
                table = arrow_csv.read_csv(pa.BufferReader(owned), reading, parsing, converting)
                arrays = [column.combine_chunks() for column in table.columns]
                named, extra = arrays[: len(kinds)], arrays[len(kinds) :]
                blank_row = rf'\n[ \t"{re.escape(dialect.delimiter)}]+\n'
                has_gaps = all(a.null_count or a.type == pa.string() for a in named)
                has_extra = any("".join(array.unique().to_pylist()).strip() for array in extra)
                is_odd = has_extra or (has_gaps and re.search(blank_row, f"\n{block}\n"))
                return None if is_odd else named
        return None

    def _parse_slowly(
        self, records: Iterator[Record], last_line: int, kinds: dict[int, Kind]
    ) -> tuple[list[Any], int]:
        """Return the columns as text, and the line on which their last row ends."""
        layout, rows = self.layout, []
        for line, cells in records:
            if not (any(cells) or (self.keeps_empty_rows and len(cells) == layout.width)):
                self._n_empty_rows += len(cells) == layout.width
            elif len(cells) != layout.width:
                raise _layout.ragged(line, cells, layout.width)
            elif any(cells[len(self.names) :]):
                fault = "has more values than the header has names"
                raise ValueError(f"line {line:,} {fault}; {_layout.ROW_NAMES_ADVICE}")
            else:
                rows.append([cells[i] for i in kinds])
                check_text("".join(rows[-1]), line, layout.encoding)
            if line >= last_line:
                break
        return [pa.array([row[i] for row in rows], pa.string()) for i in range(len(kinds))], line
