"""A text file as lines, and as records of cells, which are slow but know their line."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from fsic_fast._input._warnings import warn
from fsic_fast._sources._files._arrays import Lazy, pa

MAX_LINE = 2**20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")

# The line on which it ends, and its cells.
Record: TypeAlias = tuple[int, list[str]]


def _open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        compression = "gzip" if file.read(2) == b"\x1f\x8b" else "detect"
    return pa.input_stream(path, compression=compression)


def guess_encoding(path: Path) -> str:
    with _open_bytes(path) as stream:
        head = stream.read(3 * MAX_LINE)
    if len(head) == 3 * MAX_LINE:
        end = max(head.rfind(b"\n"), head.rfind(b"\r"))
        head = head[: end + end % 2]  # An even length also ends a character of UTF-16.
    # Accents may be rare, so it looks in many places; and a cell may say "charset=...".
    options = {"steps": 512, "preemptive_behaviour": False}
    matches = Lazy("charset_normalizer").from_bytes(head, cp_isolation=ENCODINGS, **options)
    # Of those that it accepts, take the strictest: hardly any other text is valid UTF-8.
    match = min(matches, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise UnicodeError(
            "it is not text in one known encoding (unpack a zip file, and save a workbook as CSV)"
        )
    if match.encoding == "cp1252":
        warn(
            f"{path.name}: it is not UTF-8, so read it as Windows-1252, which garbles other code "
            "pages and UTF-8 with a stray byte; pass encoding= (--encoding) to say which it is"
        )
    return str(match.encoding)


def check_text(text: str, first_line: int, encoding: str) -> None:
    if stray := _NOT_TEXT.search(text):
        line = first_line + text.count("\n", 0, stray.start())
        raise UnicodeError(f"line {line:,} is not text in {encoding}")


def open_text(path: Path, encoding: str) -> TextIO:
    """A stray byte becomes a surrogate, so that `check_text` can name its line."""
    return io.TextIOWrapper(_open_bytes(path), encoding, errors="surrogateescape")


def read_lines(file: TextIO, size: int = 0) -> str:
    """Read `size` characters, and on to the end of the line."""
    start, rest = file.read(size), file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise ValueError(f"a line is longer than the limit of {MAX_LINE:,} characters")
    return (start + rest).removeprefix("\ufeff")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: bool
    # Columns are padded with runs of spaces, so two in a row do not enclose an empty cell.
    is_aligned: bool = False

    def split(self, lines: Iterable[str], start: int = 0, strict: bool = False) -> Iterator[Record]:
        """Yield the records of the lines that follow line `start` of the file."""
        reader = csv.reader(
            (f"{line.strip()}\n" for line in lines) if self.is_aligned else lines,
            delimiter=self.delimiter,
            skipinitialspace=self.is_aligned,
            quoting=csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE,
            strict=strict,
        )
        line = start
        try:
            for record in reader:
                line = start + reader.line_num
                yield line, [cell.strip() for cell in record]
        except csv.Error as error:
            raise ValueError(
                f"line {line + 1:,}: a quote is left open, or a cell is too long ({error}); "
                "if quotes are plain text here, pass quoting=False (--no-quoting)"
            ) from None

    def rows(
        self, lines: Iterable[str], skip_lines: int, gap_width: int | None = None
    ) -> Iterator[Record]:
        """Yield the records that are not empty, and those of `gap_width` empty cells."""
        records = self.split(itertools.islice(lines, skip_lines, None), skip_lines)
        return (record for record in records if any(record[1]) or len(record[1]) == gap_width)
