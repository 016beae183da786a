"""Works out how a text file is laid out, from its first lines."""

import codecs
import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fsic_fast._files._cells import MISSING, Kind, column_kind, kind_of
from fsic_fast._input._extras import import_extra
from fsic_fast._input._options import check_choice, check_count, warn

MAX_LINE_BYTES = 2**20
MAX_COLUMNS = 20_000
SAMPLE_RECORDS = 500
# In order of preference: a comma also turns up inside numbers.
DELIMITERS = "\t;|,"


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """What the user says of a text file. None means "work it out"."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_lines: int | None = None
    date_format: str | None = None
    text: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.text, str):
            object.__setattr__(self, "text", (self.text,))
        check_choice("decimal", self.decimal, (None, ".", ","))
        if self.delimiter is not None and not (
            len(self.delimiter) == 1 and self.delimiter.isascii()
        ):
            raise ValueError(f"delimiter must be one ASCII character, got {self.delimiter!r}")
        if self.skip_lines is not None:
            check_count("skip_lines", self.skip_lines, 0)
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"encoding {self.encoding!r} is not known") from None


@dataclass(frozen=True)
class Layout:
    path: Path
    encoding: str
    delimiter: str
    lines_before_data: int
    names: list[str]
    sample: list[list[str]]

    def kind(self, index: int) -> Kind:
        return column_kind(record[index] for record in self.sample)

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Yield (line number, cells) for all data. Slow: it serves to locate an error."""
        with import_extra("pyarrow", "files").input_stream(self.path) as stream:
            text = io.TextIOWrapper(stream, self.encoding, errors="replace", newline="")
            lines = iter(lambda: text.readline(2 * MAX_LINE_BYTES), "")
            for line, cells in _records(lines, self.delimiter):
                if line > self.lines_before_data:
                    yield line, cells


def _records(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter)
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(
            f"line {reader.line_num:,}: {error}; is a quote left open, or a line too long?"
        ) from None


def _read_head(path: Path, encoding: str | None) -> tuple[str, str]:
    with import_extra("pyarrow", "files").input_stream(path) as stream:
        head = stream.read(3 * MAX_LINE_BYTES)
        is_whole = not stream.read(1)
    if encoding is None and head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    if max(map(len, head.splitlines()), default=0) > MAX_LINE_BYTES:
        raise ValueError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    for candidate in [encoding] if encoding else ["utf-8", "cp1252"]:
        try:
            text = codecs.getincrementaldecoder(candidate)().decode(head, is_whole)
        except UnicodeError:
            continue
        if "\0" not in text:
            end = len(text) if is_whole else max(text.rfind("\n"), text.rfind("\r"))
            return text[:end].removeprefix("\ufeff"), candidate
    raise ValueError(
        "it is not text in the expected encoding, or has a NUL byte; "
        "if it is text, pass encoding= (--encoding), such as utf-16-le"
    )


def _split(
    text: str, delimiter: str, skip_lines: int
) -> tuple[list[tuple[int, list[str]]], int, int]:
    """Return the first records, their usual width, and how many have it."""
    records = _records(io.StringIO(text, newline=""), delimiter)
    first = list(itertools.islice((r for r in records if r[0] > skip_lines), SAMPLE_RECORDS))
    if not first:
        raise ValueError("it has no rows")
    return first, *Counter(len(cells) for _, cells in first).most_common(1)[0]


def _guess_delimiter(text: str, skip_lines: int) -> str:
    regular = {}
    for delimiter in DELIMITERS:
        try:
            _, width, count = _split(text, delimiter, skip_lines)
        except ValueError:
            continue  # a wrong delimiter makes one overlong cell of a wide line
        regular[delimiter] = count * (width > 1)
    return max(regular, key=regular.__getitem__) if any(regular.values()) else " "


def _has_header(first: list[str], body: list[list[str]]) -> bool:
    columns = list(zip(*body, strict=True)) or [()] * len(first)
    typed = [
        cell
        for cell, cells in zip(first, columns, strict=True)
        if column_kind(cells[:50]) != "text"
    ]
    if any(cell not in MISSING and kind_of(cell) == "text" for cell in typed):
        return True
    labels = [
        (cell, cells) for cell, cells in zip(first, columns, strict=True) if cell not in typed
    ]
    # A name does not recur among a column's few labels.
    few = [cell not in cells for cell, cells in labels if len(set(cells)) < len(cells) / 10]
    return all(few) if few else not typed


def detect_layout(path: Path, options: TextOptions) -> Layout:
    text, encoding = _read_head(path, options.encoding)
    skip_lines = options.skip_lines or 0
    delimiter = options.delimiter or _guess_delimiter(text, skip_lines)
    records, width, _ = _split(text, delimiter, skip_lines)
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")

    if options.skip_lines is None:
        titles = list(itertools.takewhile(lambda record: _is_title(record[1], width), records[:-1]))
        if titles:
            skip_lines, records = titles[-1][0], records[len(titles) :]
            warn(
                f"{path.name}: took lines 1 to {skip_lines} for a title, and skipped them; "
                "pass skip_lines= (--skip-lines) if that is wrong"
            )
    (line, first), body = records[0], [cells for _, cells in records[1:] if len(cells) == width]
    if len(first) != width:
        raise ValueError(f"line {line} has {len(first)} cells, and most lines have {width}")
    if _has_header(first, body) if options.header is None else options.header:
        names = [name or f"column{i + 1}" for i, name in enumerate(first)]
        return Layout(path, encoding, delimiter, line, names, body)
    if options.header is None:
        warn(
            f"{path.name}: found no header, so the columns are column1, column2, ...; "
            "pass header=True (--header) if there is one"
        )
    names = [f"column{i + 1}" for i in range(width)]
    return Layout(path, encoding, delimiter, skip_lines, names, [first, *body])


def _is_title(cells: list[str], width: int) -> bool:
    """A title starts with text and is ragged, or is padded with empty cells by a spreadsheet."""
    is_padded = width > 1 and not any(cells[1:])
    return kind_of(cells[0]) == "text" and (len(cells) != width or is_padded)
