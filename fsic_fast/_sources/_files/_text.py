"""Streams a delimited text file as typed Arrow tables."""

import atexit
import codecs
import functools
import itertools
import time
import weakref
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from fsic_fast._input._extras import import_extra
from fsic_fast._input._options import warn
from fsic_fast._sources._files._arrays import Faults, give_up, without
from fsic_fast._sources._files._binary import BATCH_VALUES
from fsic_fast._sources._files._cells import MISSING, MISSING_TEXT, Kind, column_kind, decimal_mark
from fsic_fast._sources._files._layout import (
    ROW_NAMES_ADVICE,
    SAMPLE_RECORDS,
    TextOptions,
    detect_layout,
)
from fsic_fast._sources._files._records import MAX_LINE_BYTES, QuoteWatch, open_bytes
from fsic_fast._sources._files._typed import HINTS, BadCellError, Converter

_open_readers: weakref.WeakSet[Generator[Any, None, None]] = weakref.WeakSet()
_watches: weakref.WeakSet[QuoteWatch] = weakref.WeakSet()


@atexit.register
def _close_readers() -> None:
    """pyarrow reads ahead in a thread that calls Python, and later frees the watch there.

    Either would hang or abort the process once the interpreter is shutting down.
    """
    for reader in list(_open_readers):
        with suppress(ValueError):  # A daemon thread is in it.
            reader.close()
    deadline = time.monotonic() + 1  # A traceback may hold a watch for good.
    while _watches and time.monotonic() < deadline:
        time.sleep(0.01)


class TextFile:
    """Types come from the first lines. Every number is float64, which later rows cannot outgrow."""

    n_rows = None

    def __init__(self, path: Path, options: TextOptions) -> None:
        self.pa, self.compute, self.csv = (
            import_extra(f"pyarrow{part}", "files") for part in ("", ".compute", ".csv")
        )
        self.options, self.layout = options, detect_layout(path, options)
        self.names, self._quotes_are_checked = self.layout.names, not options.quoting
        self._warned_of: set[tuple[str, str]] = set()

    def tables(self, columns: list[int], faults: Faults = None) -> Iterator[Any]:
        try:
            yield from self._without_missing_labels(self._tables(*self._kinds(columns), faults))
        except (self.pa.ArrowInvalid, UnicodeError) as error:
            self._refuse_line(error)

    def _without_missing_labels(self, tables: Iterator[Any]) -> Iterator[Any]:
        """Take labels such as NA for missing, but not in silence: it may be North America."""
        doubtful = [word for word in MISSING_TEXT if word and word not in self.options.keep_labels]
        counts: Counter[tuple[str, str]] = Counter()
        for table in tables:
            arrays = dict(zip(table.column_names, table.columns, strict=True))
            for name, cells in arrays.items():
                if cells.type == self.pa.string():
                    found = cells.filter(self.compute.is_in(cells, self.pa.array(doubtful, "str")))
                    counts.update((name, word) for word in found.to_pylist())
                    arrays[name] = without(cells, doubtful) if len(found) else cells
            yield self.pa.table(arrays)
        if new := [key for key in counts if key not in self._warned_of]:
            self._warned_of.update(new)
            listed = ", ".join(f"{counts[key]:,} of {key[1]!r} in column {key[0]!r}" for key in new)
            word = new[0][1]
            warn(
                f"{self.layout.path.name}: took these labels for missing values: {listed:.300}; "
                f"pass keep_labels=[{word!r}] (--keep-labels {word}) to keep them, "
                "or missing= (--missing) if they are missing"
            )

    def place(self, row: int) -> str:
        """Return where a row is, in the words of an error message."""
        found = next(itertools.islice(self.layout.records(), row, None), None)
        return f"line {found[0]:,}" if found else f"row {row:,}"

    def _kinds(self, columns: list[int]) -> tuple[dict[int, Kind], Converter]:
        options, samples = self.options, self._samples(columns)
        kinds: dict[int, Kind] = {
            i: "text" if self.names[i] in options.text else column_kind(cells, options.date_format)
            for i, cells in samples.items()
        }
        if options.date_format and "formatted date" not in kinds.values():
            raise ValueError(f"no column that is read has dates like {options.date_format!r}")
        numbers = (cell for i in columns if kinds[i] == "number" for cell in samples[i])
        decimal = options.decimal or decimal_mark(numbers, self.layout.dialect.delimiter)
        return kinds, Converter(options, decimal)

    def _samples(self, columns: list[int]) -> dict[int, list[str]]:
        """Return the first cells of each column, reading on for those that start out missing."""
        missing = {*MISSING, *self.options.missing}
        samples = {i: [r[i] for r in self.layout.sample if r[i] not in missing] for i in columns}
        empty = [i for i in columns if not samples[i]]
        for batch in self._batches(dict.fromkeys(empty, self.pa.string())) if empty else ():
            for i, cells in zip(empty, batch.columns, strict=True):
                distinct = (cell.strip() for cell in cells.unique()[:SAMPLE_RECORDS].to_pylist())
                samples[i] = samples[i] or [cell for cell in distinct if cell not in missing]
            if all(samples.values()):
                break
        return samples

    def _tables(
        self, kinds: dict[int, Kind], converter: Converter, faults: Faults
    ) -> Iterator[Any]:
        """Let pyarrow convert the cells while it can, then go on with the slower, tolerant way."""
        types, n_done = {i: converter.native_type(kind) for i, kind in kinds.items()}, 0
        options = {"null_values": converter.missing("number"), "decimal_point": converter.decimal}
        try:
            for batch in self._batches(types, **options):
                table = self._typed(batch, kinds, converter, faults)
                if self._has_blank_row(table):
                    break  # only the other columns can tell whether such a row is empty
                n_done += len(table)
                yield table
            else:
                return
        except self.pa.ArrowInvalid:
            pass

        n_empty = 0
        for batch in self._batches(dict.fromkeys(range(len(self.names)), self.pa.string())):
            batch, n_done = batch.slice(min(n_done, len(batch))), max(0, n_done - len(batch))
            trimmed = map(self.compute.utf8_trim_whitespace, batch.columns)
            is_empty = self._all([self.compute.equal(cells, "") for cells in trimmed])
            n_empty += int(is_empty.sum())
            yield self._typed(batch.filter(~is_empty), kinds, converter, faults)
        if n_empty:
            warn(f"{self.layout.path.name}: skipped the rows with only empty cells: {n_empty:,}")

    def _has_blank_row(self, table: Any) -> bool:
        columns = table.columns
        if "" in self.options.keep_labels:
            columns = [without(c, [""]) if c.type == self.pa.string() else c for c in columns]
        return all(column.null_count for column in columns) and bool(
            self._all([column.combine_chunks().is_null() for column in columns]).any()
        )

    def _all(self, flags: list[Any]) -> Any:
        return functools.reduce(self.compute.and_, flags).to_numpy(zero_copy_only=False)

    def _typed(
        self, batch: Any, kinds: dict[int, Kind], converter: Converter, faults: Faults
    ) -> Any:
        arrays = {}
        for i, kind in kinds.items():
            name = self.names[i]
            arrays[name] = self.pa.nulls(len(batch))
            if faults and name in faults:
                continue
            try:
                arrays[name] = converter.typed(batch[str(i)], kind)
            except BadCellError as error:
                bad = error.args[0]
                lines = (line for line, cells in self.layout.records() if cells[i : i + 1] == [bad])
                place = f"line {next(lines, 0):,}, column {name!r}"
                give_up(name, f"{place}: {bad!r:.60} {HINTS[kind]}", faults)
        return self.pa.table(arrays)

    def _batches(self, types: dict[int, Any], **options: Any) -> Iterator[Any]:
        """Yield the columns in `types`, named by their numbers. They may come as text."""
        unnamed = range(len(self.names), self.layout.width)
        types = types | dict.fromkeys(unnamed, self.pa.string())
        is_aligned = self.layout.dialect.is_aligned
        reader = self._python_batches(types) if is_aligned else self._arrow_batches(types, options)
        _open_readers.add(reader)
        for batch in reader:
            if any(cell.strip() for i in unnamed for cell in batch[str(i)].unique().to_pylist()):
                line = next(n for n, cells in self.layout.records() if any(cells[unnamed.start :]))
                raise ValueError(
                    f"line {line:,} has more values than the header has names; {ROW_NAMES_ADVICE}"
                )
            yield batch.select([str(i) for i in types if i not in unnamed])

    def _python_batches(self, types: dict[int, Any]) -> Generator[Any, None, None]:
        """pyarrow's reader cannot take a run of spaces for one delimiter."""
        records, width = self.layout.records(strict=True), self.layout.width
        step = max(1, BATCH_VALUES // 32 // width)
        while rows := [cells for _, cells in itertools.islice(records, step)]:
            if any(len(cells) != width or "\ufffd" in "".join(cells) for cells in rows):
                raise self.pa.ArrowInvalid
            arrays = [self.pa.array([cells[i] for cells in rows]) for i in types]
            yield self.pa.record_batch(arrays, list(map(str, types)))

    def _arrow_batches(
        self, types: dict[int, Any], options: dict[str, Any]
    ) -> Generator[Any, None, None]:
        layout, watch = self.layout, QuoteWatch()
        _watches.add(watch)
        blank = f" \t{layout.dialect.delimiter}"
        reading = self.csv.ReadOptions(
            block_size=MAX_LINE_BYTES,
            skip_rows=layout.lines_before_data,
            column_names=list(map(str, range(layout.width))),
        )
        parsing = self.csv.ParseOptions(
            delimiter=layout.dialect.delimiter,
            quote_char=layout.dialect.quoting and '"',
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(blank) else "skip",
        )
        converting = self.csv.ConvertOptions(
            include_columns=list(map(str, types)),
            column_types={str(i): kind for i, kind in types.items()},
            **options,
        )
        with open_bytes(layout.path) as raw:
            encoding = codecs.lookup(layout.encoding).name
            text = self.pa.transcoding_input_stream(raw, encoding, "utf-8")
            watched = self.pa.TransformInputStream(text, watch)
            for batch in self.csv.open_csv(watched, reading, parsing, converting):
                if watch.saw_open_quote and not self._quotes_are_checked:
                    deque(layout.records(strict=True), maxlen=0)
                    self._quotes_are_checked = True
                yield batch

    def _refuse_line(self, error: Exception) -> NoReturn:
        for line, cells in self.layout.records(strict=True):
            if len(cells) != self.layout.width:
                raise ValueError(
                    f"line {line:,} has {len(cells)} cells where {self.layout.width} are expected; "
                    "mend it, or see delimiter= (--delimiter)"
                ) from None
            if any("\ufffd" in cell for cell in cells):
                raise ValueError(
                    f"line {line:,} is not {self.layout.encoding}; pass encoding= (--encoding), "
                    "such as cp1252"
                ) from None
        raise ValueError(f"{error!s:.200} (lines may have {MAX_LINE_BYTES:,} bytes)") from None
