"""How the lines of a text file split into cells."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._raw import Record
from fsic_fast._data._files._tidy._layout import SAMPLE_ROWS, usual_width

# In order of preference: a comma also turns up inside numbers.
DELIMITERS = "\t;|, "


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
            skipinitialspace=self.delimiter != " " or self.is_aligned,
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

    def first_records(self, text: str, start: int) -> list[Record]:
        """Return a sample of the records after line `start` that are not empty."""
        records = self.split(itertools.islice(io.StringIO(text), start, None), start)
        return list(itertools.islice((record for record in records if any(record[1])), SAMPLE_ROWS))


def guess_dialect(text: str, start: int, options: FileOptions) -> Dialect:
    """Take the delimiter that gives the most rows of one width."""
    counts, shares = {}, {}
    for delimiter in () if options.delimiter else DELIMITERS:
        with suppress(ValueError):  # A wrong delimiter makes one overlong cell of a wide line.
            records = Dialect(delimiter, options.quoting).first_records(text, start)
            width, count = usual_width(records)
            shares[delimiter] = sum(len(own) == width > 1 for _, own in records) / (
                len(records) or 1
            )
            # Spaces turn up inside most text, so they must do far better.
            counts[delimiter] = count / 2 if delimiter == " " else count
    # Numbers inside a few cells of text must not outvote a delimiter that splits every row alike.
    if any(share == 1 for delimiter, share in shares.items() if delimiter != " "):
        counts = {own: count for own, count in counts.items() if shares[own] >= 0.5}
    best = max(counts, key=counts.__getitem__) if any(counts.values()) else " "
    dialect = Dialect(options.delimiter or best, options.quoting)
    if dialect.delimiter != " ":
        return dialect
    aligned = Dialect(" ", options.quoting, is_aligned=True)
    single, runs = (each.first_records(text, start) for each in (dialect, aligned))
    return aligned if runs != single and usual_width(runs)[1] >= usual_width(single)[1] else dialect
