"""Works out how a text file is laid out, from its first lines."""

import codecs
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fsic_fast._files._cells import MISSING, column_kind, kind_of
from fsic_fast._files._records import MAX_LINE_BYTES, Dialect, Record, open_bytes
from fsic_fast._input._options import check_choice, check_count, warn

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
    quoting: bool = True
    missing: Sequence[str] = ()
    text: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("missing", "text"):
            if isinstance(getattr(self, name), str):
                object.__setattr__(self, name, (getattr(self, name),))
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
    dialect: Dialect
    lines_before_data: int
    names: list[str]
    sample: list[list[str]]

    def records(self, strict: bool = False) -> Iterator[Record]:
        records = self.dialect.read(self.path, self.encoding, strict)
        return (record for record in records if record[0] > self.lines_before_data)


def _read_head(path: Path, encoding: str | None) -> tuple[str, str]:
    with open_bytes(path) as stream:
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


def _split(text: str, dialect: Dialect, skip_lines: int) -> tuple[list[Record], int, int]:
    """Return the first records, their usual width, and how many have it."""
    records = dialect.split(io.StringIO(text, newline=""))
    first = list(itertools.islice((r for r in records if r[0] > skip_lines), SAMPLE_RECORDS))
    if not first:
        raise ValueError("it has no rows")
    return first, *Counter(len(cells) for _, cells in first).most_common(1)[0]


def _guess_delimiter(text: str, quoting: bool, skip_lines: int) -> str:
    regular = {}
    for delimiter in DELIMITERS:
        try:
            _, width, count = _split(text, Dialect(delimiter, quoting), skip_lines)
        except ValueError:
            continue  # a wrong delimiter makes one overlong cell of a wide line
        regular[delimiter] = count * (width > 1)
    return max(regular, key=regular.__getitem__) if any(regular.values()) else " "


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


def _as_header(cells: list[str], width: int) -> list[str] | None:
    """Mend a header that looks like a title: R leaves out a name, and NumPy adds a #."""
    mended = cells[1:] if cells[0] == "#" else ["", *cells]
    return mended if len(mended) == width and len(cells) > 1 else None


def detect_layout(path: Path, options: TextOptions) -> Layout:
    text, encoding = _read_head(path, options.encoding)
    skip_lines = options.skip_lines or 0
    delimiter = options.delimiter or _guess_delimiter(text, options.quoting, skip_lines)
    dialect = Dialect(delimiter, options.quoting)
    records, width, _ = _split(text, dialect, skip_lines)
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")

    titles = []
    if options.skip_lines is None:
        titles = list(itertools.takewhile(lambda record: _is_title(record[1], width), records[:-1]))
    (line, first), *others = records[len(titles) :]
    if len(first) != width:
        raise ValueError(f"line {line} has {len(first)} cells, and most lines have {width}")
    body = [cells for _, cells in others if len(cells) == width]
    has_header, is_sure = _guess_header(first, body)
    mended = _as_header(titles[-1][1], width) if titles and not has_header else None
    if mended and options.header is not False:
        line, first, body, has_header = titles.pop()[0], mended, [first, *body], True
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
        line, first, body = skip_lines, [""] * width, [first, *body]
    names = [name or f"column{i + 1}" for i, name in enumerate(first)]
    return Layout(path, encoding, dialect, line, names, body)


def _is_title(cells: list[str], width: int) -> bool:
    """A title starts with text and is ragged, or is padded with empty cells by a spreadsheet."""
    is_padded = width > 1 and not any(cells[1:])
    return kind_of(cells[0]) == "text" and (len(cells) != width or is_padded)
