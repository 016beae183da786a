"""A text file as blocks of lines, and as records of cells, which are slow but know their line."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from fsic_fast._sources._files._arrays import pa

MAX_LINE = 2**20

# The line on which it ends, and its cells.
Record: TypeAlias = tuple[int, list[str]]


def open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        compression = "gzip" if file.read(2) == b"\x1f\x8b" else "detect"
    return pa.input_stream(path, compression=compression)


def open_text(path: Path, encoding: str) -> TextIO:
    """A stray byte becomes a surrogate, so that its line can be named."""
    return io.TextIOWrapper(open_bytes(path), encoding, errors="surrogateescape")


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

    def rows(self, lines: Iterable[str], skip_lines: int) -> Iterator[Record]:
        """Yield the records that are not empty."""
        records = self.split(itertools.islice(lines, skip_lines, None), skip_lines)
        return (record for record in records if any(record[1]))
