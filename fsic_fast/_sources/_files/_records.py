"""A text file as bytes and as records of cells. The records are slow, but know their line."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fsic_fast._input._extras import import_extra

MAX_LINE_BYTES = 2**20

# The line on which it ends, and its cells.
Record: TypeAlias = tuple[int, list[str]]


def open_bytes(path: Path) -> Any:
    with path.open("rb") as file:
        compression = "gzip" if file.read(2) == b"\x1f\x8b" else "detect"
    return import_extra("pyarrow", "files").input_stream(path, compression=compression)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: bool
    # Columns are padded with runs of spaces, so two in a row do not enclose an empty cell.
    is_aligned: bool = False

    def split(self, lines: Iterator[str], strict: bool = False) -> Iterator[Record]:
        """Yield the records that are not empty."""
        reader = csv.reader(
            (f"{line.strip()}\n" for line in lines) if self.is_aligned else lines,
            delimiter=self.delimiter,
            skipinitialspace=self.is_aligned,
            quoting=csv.QUOTE_MINIMAL if self.quoting else csv.QUOTE_NONE,
            strict=strict,
        )
        line = 0
        try:
            for record in reader:
                line, cells = reader.line_num, [cell.strip() for cell in record]
                if any(cells):
                    yield line, cells
        except csv.Error as error:
            raise ValueError(
                f"line {line + 1:,}: a quote is left open, or a cell is too long ({error}); "
                "if quotes are plain text here, pass quoting=False (--no-quoting)"
            ) from None

    def read(self, path: Path, encoding: str, strict: bool = False) -> Iterator[Record]:
        with open_bytes(path) as stream:
            text = io.TextIOWrapper(stream, encoding, errors="replace", newline="")
            lines = iter(lambda: text.readline(2 * MAX_LINE_BYTES), "")
            yield from self.split((line.removeprefix("\ufeff") for line in lines), strict)


class QuoteWatch:
    """Sees UTF-8 go by, and notes a line with an odd number of quotes.

    pyarrow takes all up to the next quote as one cell, and so can swallow rows in silence.
    """

    def __init__(self) -> None:
        self.saw_open_quote, self._n_quotes = False, 0

    def __call__(self, buffer: Any) -> Any:
        codes = np.frombuffer(buffer, np.uint8)
        quotes = np.flatnonzero(codes == ord('"'))
        if len(quotes) or self._n_quotes % 2:
            ends = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
            self.saw_open_quote |= bool(((self._n_quotes + quotes.searchsorted(ends)) % 2).any())
            self._n_quotes += len(quotes)
        return buffer
