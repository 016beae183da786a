"""Works out how a text file is laid out, from its first lines."""

import codecs
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fsic_fast._input._extras import import_extra
from fsic_fast._input._options import check_choice, check_count, warn
from fsic_fast._sources._files._cells import MISSING, column_kind, kind_of
from fsic_fast._sources._files._records import MAX_LINE_BYTES, Dialect, Record, open_bytes

MAX_COLUMNS = 20_000
SAMPLE_RECORDS = 500
# In order of preference: a comma also turns up inside numbers.
DELIMITERS = "\t;|,"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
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

    def __post_init__(self) -> None:
        for name in ("missing", "text", "keep_labels"):
            given = getattr(self, name)
            words = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, words)))
        if both := set(self.missing) & set(self.keep_labels):
            raise ValueError(f"{min(both)!r} is in both missing and keep_labels")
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
    # The cells of a row. Those beyond the names come from trailing delimiters.
    width: int
    has_row_names: bool

    def records(self, strict: bool = False) -> Iterator[Record]:
        records = self.dialect.read(self.path, self.encoding, strict)
        return (record for record in records if record[0] > self.lines_before_data)


def _read_head(path: Path, encoding: str | None) -> tuple[str, str]:
    with open_bytes(path) as stream:
        head = stream.read(3 * MAX_LINE_BYTES)
        is_whole = not stream.read(1)
    if max(map(len, head.splitlines()), default=0) > MAX_LINE_BYTES:
        raise ValueError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    if not is_whole:
        end = max(head.rfind(b"\n"), head.rfind(b"\r"))
        head = head[: end + end % 2]  # An even length also ends a character of UTF-16.
    not_text = ValueError(
        "it is not text in one known encoding, or has a NUL byte; mend its stray bytes, or pass "
        "encoding= (--encoding), such as cp1252, cp1251 or utf-16-le; save a workbook as CSV"
    )
    if encoding is None:
        detector = import_extra("charset_normalizer", "files")
        # Accents may be rare, so it looks in many places; and a cell may say "charset=...".
        match = detector.from_bytes(
            head, steps=512, cp_isolation=ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None:
            raise not_text
        text, encoding = str(match), match.encoding
        if encoding == "cp1252" and match.chaos > 0.005:  # Sound text may score half of that.
            warn(
                f"{path.name}: read it as cp1252, but some letters look garbled, as in UTF-8 with "
                "a stray byte; mend the file, or pass encoding= (--encoding)"
            )
    else:
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(head, is_whole)
        except UnicodeError as error:
            raise ValueError(f"it is not text in that encoding= (--encoding): {error}") from None
    if "\0" in text:
        raise not_text
    return text.removeprefix("\ufeff"), encoding


def _split(text: str, dialect: Dialect, skip_lines: int) -> tuple[list[Record], int, int]:
    """Return the first records, their usual width, and how many have it."""
    records = dialect.split(io.StringIO(text, newline=""))
    first = list(itertools.islice((r for r in records if r[0] > skip_lines), SAMPLE_RECORDS))
    if not first:
        raise ValueError("it has no rows")
    return first, *Counter(len(cells) for _, cells in reversed(first)).most_common(1)[0]


def _guess_delimiter(text: str, quoting: bool, skip_lines: int) -> str:
    regular = {}
    for delimiter in DELIMITERS:
        try:
            _, width, count = _split(text, Dialect(delimiter, quoting), skip_lines)
        except ValueError:
            continue  # a wrong delimiter makes one overlong cell of a wide line
        regular[delimiter] = count * (width > 1)
    return max(regular, key=regular.__getitem__) if any(regular.values()) else " "


def _is_aligned(text: str, quoting: bool, skip_lines: int) -> bool:
    """Return whether there are runs of spaces, and they are padding and not empty cells."""
    plain, aligned = (
        _split(text, Dialect(" ", quoting, flag), skip_lines) for flag in (False, True)
    )
    return aligned != plain and aligned[2] >= plain[2]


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
    path: Path, record: Record, rows: list[list[str]], dialect: Dialect, row_names: bool | None
) -> list[str] | None:
    """Return the names in a line that is not as wide as the rows, or None if it is a title."""
    (line, cells), width = record, len(rows[0])
    if cells[0] == "#" and len(cells) == width + 1:  # as NumPy writes it
        return cells[1:]
    if len(cells) == width - 1 and row_names is not None:
        return ["", *cells] if row_names else [*cells, ""]
    beyond = cells[width:] + [cell for row in rows for cell in row[len(cells) :]]
    if beyond and not any(beyond) and all(cells[1:width]):  # One side has trailing delimiters.
        return cells[:width]
    if abs(len(cells) - width) != 1 or sum(map(bool, cells)) < 2:
        return None
    fault = f"line {line} has {len(cells)} names, and the rows have {width} cells"
    if len(cells) > width:
        raise ValueError(f"{fault}; mend it, or pass skip_lines= (--skip-lines) if it is a title")
    firsts = [row[0] for row in rows]
    if len(set(firsts)) < len(firsts) or not all(
        cell.isdecimal() or kind_of(cell) != "number" for cell in firsts
    ):
        raise ValueError(f"{fault}; {ROW_NAMES_ADVICE}")
    # Row numbers between spaces are what R's write.table and pandas' to_string give.
    numbers = [str(row) for row in range(len(rows) + 1)]
    if dialect.delimiter != " " or firsts not in (numbers[:-1], numbers[1:]):
        warn(f"{path.name}: {fault}, so took the first for a row's name; {ROW_NAMES_ADVICE}")
    return ["", *cells]


def detect_layout(path: Path, options: TextOptions) -> Layout:
    text, encoding = _read_head(path, options.encoding)
    skip_lines, quoting = options.skip_lines or 0, options.quoting
    delimiter = options.delimiter or _guess_delimiter(text, quoting, skip_lines)
    is_aligned = delimiter == " " and _is_aligned(text, quoting, skip_lines)
    dialect = Dialect(delimiter, quoting, is_aligned)
    records, width, _ = _split(text, dialect, skip_lines)
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")

    titles = []
    if options.skip_lines is None:
        titles = list(itertools.takewhile(lambda record: _is_title(record[1], width), records[:-1]))
    (line, first), *others = records[len(titles) :]
    body = [cells for _, cells in others if len(cells) == width]
    has_header, is_sure, fitted = False, False, None
    if len(first) != width:
        if options.header or (options.header is None and kind_of(first[0]) == "text"):
            fitted = _fit_header(path, (line, first), body, dialect, options.row_names)
        if not fitted:
            raise ValueError(f"line {line} has {len(first)} cells, and most lines have {width}")
    else:
        has_header, is_sure = _guess_header(first, body)
        if titles and options.header is not False and not (has_header and is_sure):
            fitted = _fit_header(path, titles[-1], [first, *body], dialect, options.row_names)
            if fitted:
                line, body = titles.pop()[0], [first, *body]
    if fitted:
        first, has_header = fitted, True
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
    has_row_names = has_header and not first[0] and options.row_names is not False
    return Layout(path, encoding, dialect, line, names, body, width, has_row_names)


def _is_title(cells: list[str], width: int) -> bool:
    """A title starts with text and is ragged, or is padded with empty cells by a spreadsheet."""
    is_padded = width > 1 and not any(cells[1:])
    return kind_of(cells[0]) == "text" and (len(cells) != width or is_padded)
