"""Streams a delimited text file as typed Arrow tables."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from fsic_fast._files._cells import MISSING, MISSING_TEXT, Kind, decimal_mark
from fsic_fast._files._layout import MAX_LINE_BYTES, TextOptions, detect_layout
from fsic_fast._input._extras import import_extra

HINTS: dict[Kind, str] = {
    "number": "is not a plain number; see decimal= (--decimal), or for labels text= (--text)",
    "date": "is not an ISO date; pass date_format= (--date-format), such as '%d/%m/%Y'",
    "zoned date": "is not an ISO time with a zone, as those before it are",
}


class TextFile:
    """Types come from the first lines. Every number is float64, which later rows cannot outgrow."""

    n_rows = None

    def __init__(self, path: Path, options: TextOptions) -> None:
        self.pa, self.compute, self.csv = (
            import_extra(f"pyarrow{part}", "files") for part in ("", ".compute", ".csv")
        )
        self.options, self.layout = options, detect_layout(path, options)
        self.names = self.layout.names

    def tables(self, columns: list[int]) -> Iterator[Any]:
        """Let pyarrow convert the cells while it can, then go on with the slower, tolerant way."""
        kinds = {
            i: "text" if self.names[i] in self.options.text else self.layout.kind(i)
            for i in columns
        }
        numbers = (
            record[i] for i in columns if kinds[i] == "number" for record in self.layout.sample
        )
        decimal, n_done = self.options.decimal or decimal_mark(numbers), 0
        try:
            for batch in self._batches(kinds, decimal):
                arrays = [
                    self._cleaned(array, MISSING_TEXT) if kind == "text" else array
                    for array, kind in zip(batch.columns, kinds.values(), strict=True)
                ]
                if self._all_null(arrays).true_count:
                    break  # only the other columns can tell whether such a row is empty
                n_done += batch.num_rows
                yield self.pa.table(arrays, [self.names[i] for i in columns])
            else:
                return
        except self.pa.ArrowInvalid:
            pass
        yield from self._tolerant_tables(kinds, decimal, n_done)

    def _tolerant_tables(self, kinds: dict[int, Kind], decimal: str, n_done: int) -> Iterator[Any]:
        try:
            for batch in self._batches(dict.fromkeys(range(len(self.names)), "text"), decimal):
                batch, n_done = batch.slice(min(n_done, len(batch))), max(0, n_done - len(batch))
                is_empty = self._all_null([self._cleaned(array, ("",)) for array in batch.columns])
                batch = batch.filter(self.compute.invert(is_empty))
                arrays = [self._converted(batch[i], i, kind, decimal) for i, kind in kinds.items()]
                yield self.pa.table(arrays, [self.names[i] for i in kinds])
        except (self.pa.ArrowInvalid, UnicodeError) as error:
            self._refuse_line(error)

    def _batches(self, kinds: dict[int, Kind], decimal: str) -> Iterator[Any]:
        layout, csv = self.layout, self.csv
        with self.pa.input_stream(layout.path) as stream:
            yield from csv.open_csv(
                stream,
                csv.ReadOptions(
                    block_size=MAX_LINE_BYTES,
                    skip_rows=layout.lines_before_data,
                    column_names=list(map(str, range(len(self.names)))),
                    encoding=layout.encoding,
                ),
                csv.ParseOptions(
                    delimiter=layout.delimiter,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.strip(f" \t{layout.delimiter}") else "skip"
                    ),
                ),
                csv.ConvertOptions(
                    include_columns=list(map(str, kinds)),
                    column_types={str(i): self._type(kind) for i, kind in kinds.items()},
                    null_values=MISSING,
                    decimal_point=decimal,
                    timestamp_parsers=[self.options.date_format]
                    if self.options.date_format
                    else None,
                ),
            )

    def _type(self, kind: Kind) -> Any:
        if kind in ("date", "zoned date"):
            return self.pa.timestamp("us", "UTC" if kind == "zoned date" else None)
        return self.pa.float64() if kind == "number" else self.pa.string()

    def _cleaned(self, cells: Any, missing: tuple[str, ...]) -> Any:
        cells = self.compute.utf8_trim_whitespace(cells)
        is_missing = self.compute.is_in(cells, self.pa.array(missing))
        return self.compute.if_else(is_missing, None, cells)

    def _all_null(self, arrays: list[Any]) -> Any:
        result = arrays[0].is_null()
        for array in arrays[1:]:
            if result.true_count:
                result = self.compute.and_(result, array.is_null())
        return result

    def _converted(self, cells: Any, index: int, kind: Kind, decimal: str) -> Any:
        cells = self._cleaned(cells, MISSING_TEXT if kind == "text" else MISSING)

        def convert(part: Any) -> Any:
            if kind == "number" and decimal == ",":
                # A point is a thousands separator here; make sure that it fails.
                part = self.compute.replace_substring(part, ".", "?")
                part = self.compute.replace_substring(part, ",", ".")
            if kind.endswith("date") and self.options.date_format:
                part = self.compute.strptime(part, self.options.date_format, "us")
            return part.cast(self._type(kind))

        try:
            return convert(cells)
        except self.pa.ArrowInvalid:
            pass
        while len(cells) > 1:  # halve the cells down to the first bad one
            try:
                convert(cells[: len(cells) // 2])
                cells = cells[len(cells) // 2 :]
            except self.pa.ArrowInvalid:
                cells = cells[: len(cells) // 2]
        bad = cells[0].as_py()
        raise ValueError(f"{self._first(index, bad.__eq__)}: {bad!r:.60} {HINTS[kind]}")

    def _first(self, index: int, is_bad: Callable[[str], bool]) -> str:
        found = (
            line
            for line, cells in self.layout.records()
            if any(map(is_bad, cells[index : index + 1]))
        )
        return f"line {next(found, 0):,}, column {self.names[index]!r}"

    def place(self, row: int) -> str:
        """Return where a row is, in the words of an error message."""
        found = next(itertools.islice(self.layout.records(), row, None), None)
        return f"line {found[0]:,}" if found else f"row {row:,}"

    def _refuse_line(self, error: Exception) -> NoReturn:
        for line, cells in self.layout.records():
            if len(cells) != len(self.names):
                raise ValueError(
                    f"line {line:,} has {len(cells)} cells where {len(self.names)} are expected; "
                    "mend it, or see delimiter= (--delimiter)"
                ) from None
            if any("\ufffd" in cell for cell in cells):
                raise ValueError(
                    f"line {line:,} is not {self.layout.encoding}; pass encoding= (--encoding), "
                    "such as cp1252"
                ) from None
        raise ValueError(f"{error!s:.200} (lines may have {MAX_LINE_BYTES:,} bytes)") from None
