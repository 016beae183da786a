"""Works out how a text file is laid out, from its first lines."""

import codecs
import io
import itertools
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from fsic_fast._input._options import check_choice, check_count
from fsic_fast._input._warnings import warn
from fsic_fast._sources._files import _records
from fsic_fast._sources._files._cells import MISSING, column_kind, kind_of
from fsic_fast._sources._files._records import Dialect, Record

MAX_COLUMNS = 20_000
SAMPLE_RECORDS = 500
# In order of preference: a comma also turns up inside numbers.
DELIMITERS = "\t;|,"
ROW_NAMES_ADVICE = (
    "pass row_names=True (--row-names) if the cell without a name is the first of each row, "
    "or row_names=False (--no-row-names) if it is the last"
)


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """What the user says of a text file. None means "work it out"."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    row_names: bool | None = None
    skip_lines: int | None = None
    date_format: str | None = None
    quoting: bool = True
    missing: Sequence[str] = ()
    text: Sequence[str] = ()
    keep_labels: Sequence[str] = ()

    @classmethod
    def of(cls, options: dict[str, Any]) -> "TextOptions":
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            raise TypeError(
                f"{name}= is no option for a file, which takes {', '.join(known)}. For given=, "
                "rows= or method=, read the columns and test them in memory"
            )
        return cls(**options)

    def __post_init__(self) -> None:
        for name in ("missing", "text", "keep_labels"):
            given = getattr(self, name)
            words = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, words)))
        if both := set(self.missing) & set(self.keep_labels):
            raise ValueError(f"{min(both)!r} is in both missing and keep_labels")
        check_choice("decimal", self.decimal, (None, ".", ","))
        if self.delimiter is not None and len(self.delimiter.encode()) != 1:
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
    dialect: Dialect
    lines_before_data: int
    names: list[str]
    sample: list[list[str]]
    # The cells of a row. Those beyond the names come from trailing delimiters.
    width: int
    has_row_names: bool


def ragged(line: int, cells: list[str], width: int) -> ValueError:
    # Even with an empty last cell, a stray delimiter may have shifted the others.
    return ValueError(
        f"line {line:,} has {len(cells)} cells where {width} are expected; mend it, or see "
        "delimiter= (--delimiter). A trailing delimiter must be on every row or on none"
    )


def _split(text: str, dialect: Dialect, skip_lines: int) -> tuple[list[Record], int, int]:
    """Return the first records, their usual width, and how many have it."""
    first = list(itertools.islice(dialect.rows(io.StringIO(text), skip_lines), SAMPLE_RECORDS))
    if not first:
        raise ValueError("it has no rows")
    return first, *Counter(len(cells) for _, cells in reversed(first)).most_common(1)[0]


def _guess_dialect(text: str, options: TextOptions) -> Dialect:
    """Take the delimiter that gives the most rows of one width."""
    skip_lines, regular = options.skip_lines or 0, {}
    for delimiter in () if options.delimiter else DELIMITERS:
        with suppress(ValueError):  # A wrong delimiter makes one overlong cell of a wide line.
            _, width, count = _split(text, Dialect(delimiter, options.quoting), skip_lines)
            regular[delimiter] = count * (width > 1)
    best = max(regular, key=regular.__getitem__) if any(regular.values()) else " "
    dialect = Dialect(options.delimiter or best, options.quoting)
    if dialect.delimiter != " ":
        return dialect
    aligned = replace(dialect, is_aligned=True)
    single, runs = (_split(text, each, skip_lines) for each in (dialect, aligned))
    return aligned if runs != single and runs[2] >= single[2] else dialect


def _guess_header(first: list[str], body: list[list[str]]) -> tuple[bool, bool]:
    """Return whether the first record is a header, and whether that is beyond doubt."""
    columns = list(zip(*body, strict=True)) or [()] * len(first)
    typed, is_new_label = [], []
    for cell, cells in zip(first, columns, strict=True):
        if column_kind(cells[:50]) != "text":
            typed.append(cell)
        elif len(set(cells)) < len(cells) / 10:
            is_new_label.append(cell not in cells)  # a name does not recur among few labels
    if any(cell not in MISSING and kind_of(cell) == "text" for cell in typed):
        return True, True
    if is_new_label:
        return all(is_new_label), all(is_new_label) and not typed
    return not typed, False


def _fit_header(
    path: Path, header: Record, rows: list[list[str]], row_names: bool | None, raw: list[str]
) -> list[str] | None:
    """Return the names in a line that is not as wide as the rows, or None if it is a title.

    `raw` is the first row with its quotes.
    """
    (line, cells), width = header, len(rows[0])
    fault = f"line {line} has {len(cells)} names, and the rows have {width} cells"
    if cells[0] == "#" and len(cells) == width + 1:  # as NumPy writes it
        return cells[1:]
    beyond = cells[width:] + [cell for row in rows for cell in row[len(cells) :]]
    is_trailing = bool(beyond) and not any(beyond) and all(cells[1:width])
    has_names = sum(map(bool, cells)) > 1
    if len(cells) == width + 1 and has_names and not is_trailing:
        raise ValueError(f"{fault}; mend it, or pass skip_lines= (--skip-lines) if it is a title")
    if len(cells) != width - 1 or not (has_names or is_trailing or row_names is not None):
        return cells[:width] if is_trailing else None
    if row_names is not None:
        return ["", *cells] if row_names else cells if is_trailing else [*cells, ""]
    firsts = {row[0] for row in rows if row[0].isdecimal() or kind_of(row[0]) != "number"}
    may_be_names = len(firsts) == len(rows)
    # R quotes the name of a row, even a number, and not the numbers after it.
    is_r = raw[0].startswith('"') and not all(cell.startswith('"') for cell in raw if cell)
    if is_trailing and not (may_be_names and is_r):
        if may_be_names and "0" not in firsts:  # R counts its rows from 1.
            warn(f"{path.name}: {fault}, so left out the last, which is empty; {ROW_NAMES_ADVICE}")
        return cells
    if not may_be_names:
        raise ValueError(f"{fault}; {ROW_NAMES_ADVICE}")
    warn(f"{path.name}: {fault}, so took the first for a row's name; {ROW_NAMES_ADVICE}")
    return ["", *cells]


def detect_layout(path: Path, options: TextOptions) -> Layout:
    encoding = options.encoding or _records.guess_encoding(path)
    with _records.open_text(path, encoding) as file:
        text = "".join(_records.read_lines(file, _records.MAX_LINE) for _ in range(3))
    _records.check_text(text, 1, encoding)
    dialect, skip_lines = _guess_dialect(text, options), options.skip_lines or 0
    records, width, _ = _split(text, dialect, skip_lines)
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")

    above = records[:-1] if options.skip_lines is None else []
    titles = list(itertools.takewhile(lambda record: _is_title(record[1], width), above))
    line, first = records[len(titles)]
    rows = [cells for _, cells in records[len(titles) :] if len(cells) == width]
    # A header of another width is the first line, or else looks like the last title.
    if is_ragged := len(first) != width:
        has_header, is_sure = bool(options.header) or kind_of(first[0]) == "text", False
        odd_header = (line, first) if has_header else None
    else:
        has_header, is_sure = _guess_header(first, rows[1:])
        odd_header = titles[-1] if titles and not (has_header and is_sure) else None
    fitted = None
    if odd_header and rows and options.header is not False:
        _, raw = next(replace(dialect, quoting=False).rows(io.StringIO(text), odd_header[0]))
        fitted = _fit_header(path, odd_header, rows, options.row_names, raw)
    if fitted:
        line, rows, has_header = line if is_ragged else titles.pop()[0], [fitted, *rows], True
    elif is_ragged:
        raise ragged(line, first, width)
    elif options.header is not None:
        has_header = options.header
    elif not is_sure:
        warn(
            f"{path.name}: took line {line} for a header; pass header=False (--no-header) if not"
            if has_header
            else f"{path.name}: found no header, so the columns are column1, column2, ...; "
            "pass header=True (--header) if there is one"
        )
    if titles:
        skip_lines = titles[-1][0]
        warn(
            f"{path.name}: took lines 1 to {skip_lines} for a title, and skipped them; "
            "pass skip_lines= (--skip-lines) if that is wrong"
        )
    if not has_header:
        line, rows = skip_lines, [[""] * width, *rows]
    start = options.skip_lines or 0
    above_data = text.split("\n", line)[start:line]
    if any(each.count('"') % 2 for each in above_data):  # An open quote would swallow rows.
        list(dialect.split(above_data, start, strict=True))
    names = [name or f"column{i + 1}" for i, name in enumerate(rows[0])]
    has_row_names = has_header and not rows[0][0] and options.row_names is not False
    return Layout(path, encoding, dialect, line, names, rows[1:], width, has_row_names)


def _is_title(cells: list[str], width: int) -> bool:
    """A title starts with text and is ragged, or is padded with empty cells by a spreadsheet."""
    is_padded = width > 1 and not any(cells[1:])
    return kind_of(cells[0]) == "text" and (len(cells) != width or is_padded)
