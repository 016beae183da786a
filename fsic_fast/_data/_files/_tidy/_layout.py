"""Finds the table in a grid of cells: below titles, comments and header, and above notes."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._raw import Record
from fsic_fast._data._files._tidy._cells import is_blank, is_value, kind_of
from fsic_fast._data._files._tidy._header import (
    ROW_NAMES_ADVICE,
    fit_header,
    guess_header,
    merge_header_rows,
)
from fsic_fast._data._warnings import warn
from fsic_fast.exceptions import FileLayoutWarning

MAX_COLUMNS = 20_000
SAMPLE_ROWS = 500
# More lines of numbers than this, all of one width, are no title.
MAX_METADATA_LINES = 4
_COMMENTS = re.compile(r"(?:\s*(?:#(?=[\s#,;])|%[% ]|//).*\n)*")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    # The last line above the rows.
    last_line: int
    # The cells of a row. Those beyond the names come from trailing delimiters.
    width: int
    first_rows: list[list[str]]
    has_row_names: bool

    def check_row(self, line: int, cells: list[str]) -> None:
        if len(cells) != self.width:
            raise _ragged(line, cells, self.width)
        if any(cells[len(self.names) :]):
            fault = "has more values than the header has names"
            raise ValueError(f"line {line:,} {fault}; {ROW_NAMES_ADVICE}")


def _ragged(line: int, cells: list[str], width: int) -> ValueError:
    # Even with an empty last cell, a stray delimiter may have shifted the others.
    return ValueError(
        f"line {line:,} has {len(cells)} cells where {width} are expected; mend it, or see "
        "delimiter= (--delimiter) and skip_lines= (--skip-lines). A trailing delimiter must be on "
        "every row or on none"
    )


def lines_to_skip(head: str, options: FileOptions) -> int:
    """Count the leading comments but the last, which may be the header, as NumPy writes it."""
    if options.skip_lines is not None:
        return options.skip_lines
    comments = _COMMENTS.match(head)
    assert comments
    return max(comments[0].count("\n") - 1, 0) if head[comments.end() :].strip() else 0


def usual_width(records: list[Record]) -> tuple[int, float]:
    """Return the commonest width of several cells, and its count. Mere words count for little,
    as titles can outnumber the rows."""
    counts: Counter[int] = Counter()
    for _, cells in reversed(records):
        if len(cells) > 1:
            counts[len(cells)] += SAMPLE_ROWS if any(map(is_value, cells[:50])) else 1
    width, count = counts.most_common(1)[0] if counts else (1, 0)
    return width, count


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ")


def is_footnote(cells: list[str], width: int) -> bool:
    """A note is a phrase, alone in its row or cut by its own commas."""
    is_phrase = bool(re.search(r"\s|^\W", cells[0])) and not is_value(cells[0])
    is_alone = not any(cells[1:]) and not is_blank(cells[0])
    return width > 1 and is_phrase and (is_alone or (len(cells) != width and ":" in cells[0]))


def find_layout(
    records: list[Record],
    options: FileOptions,
    start: int,
    file_name: str,
    quoted_row_after: Callable[[int], list[str]],
) -> Layout:
    """The records follow line `start`. `quoted_row_after` gives the cells that follow a line,
    with their quotes."""
    if not records:
        raise ValueError("it has no rows")
    width, _ = usual_width(records)
    if width > MAX_COLUMNS:
        raise ValueError(f"it has {width:,} columns; the limit is {MAX_COLUMNS:,}")
    _refuse_change_of_width(records, width)
    n_titles = _count_titles(records, width) if options.skip_lines is None else 0
    (line, first), rows = records[n_titles], [r for r in records[n_titles:] if len(r[1]) == width]
    cells = [row for _, row in rows]

    # A header of another width is the first line, or else looks like the last title.
    if is_ragged := len(first) != width:
        has_header, is_sure = bool(options.header) or kind_of(first[0]) == "text", False
        odd = n_titles if has_header else None
    else:
        has_header, is_sure = guess_header(first, cells[1:])
        odd = n_titles - 1 if n_titles and not (has_header and is_sure) else None
    names = None
    if odd is not None and rows and options.header is not False:
        quoted = quoted_row_after(records[odd][0])
        names = fit_header(file_name, records[odd], cells, options.row_names, quoted)
    if names and odd is not None:
        rows, n_titles, has_header = [(records[odd][0], names), *rows], odd, True
    elif is_ragged:
        raise _ragged(line, first, width)
    elif options.header is not None:
        has_header = options.header
    elif not is_sure:
        warn(
            f"{file_name}: took line {line} for a header; pass header=False (--no-header) if not"
            if has_header
            else f"{file_name}: found no header, so the columns are column1, column2, ...; "
            "pass header=True (--header) if there is one",
            FileLayoutWarning,
        )

    last_title = records[n_titles - 1][0] if n_titles else start
    if last_title and options.skip_lines is None:
        warn(
            f"{file_name}: took lines 1 to {last_title} for a title or comments, and skipped them; "
            "pass skip_lines= (--skip-lines) if that is wrong",
            FileLayoutWarning,
        )
    header, n_header_rows = [""] * width, 0
    if has_header:
        header, n_header_rows = merge_header_rows(rows, options, file_name)
    return Layout(
        names=[name or f"column{i + 1}" for i, name in enumerate(header)],
        last_line=rows[n_header_rows - 1][0] if has_header else last_title,
        width=width,
        first_rows=[row for _, row in rows[n_header_rows:]],
        has_row_names=has_header and not header[0] and options.row_names is not False,
    )


def _begins_with_header(records: list[Record], width: int) -> bool:
    first, *rows = (cells for _, cells in records)
    return len(first) == width and all(guess_header(first, [r for r in rows if len(r) == width]))


def _refuse_change_of_width(records: list[Record], width: int) -> None:
    """The rows above the first of the usual width may be the table's own, and no title."""
    above = [cells for _, cells in itertools.takewhile(lambda r: len(r[1]) != width, records)]
    if not above or len(above) == len(records) or not any(map(is_value, above[-1])):
        return
    count = sum(len(cells) == len(above[-1]) > 1 for cells in above)
    is_table = count > (1 if len(above[-1]) > width else MAX_METADATA_LINES)
    if is_table and not _begins_with_header(records[len(above) :], width):
        raise _ragged(*records[len(above)], len(above[-1]))


def _count_titles(records: list[Record], width: int) -> int:
    def is_title(cells: list[str]) -> bool:
        """It starts with text and is ragged, or is padded with empty cells by a spreadsheet."""
        is_padded = width > 1 and not any(cells[1:])
        # A comment can only be the header if values follow it.
        if is_comment(cells) and cells is records[0][1] and not any(map(is_value, records[1][1])):
            return True
        return kind_of(cells[0]) == "text" and (len(cells) != width or is_padded)

    def may_be_title(cells: list[str]) -> bool:
        """A row that is mostly empty, such as a key and its value, may also be a row of data."""
        return len(cells) != width or sum(map(bool, cells)) <= min(2, width - 2)

    above = [cells for _, cells in records[:-1]]
    most = len(list(itertools.takewhile(lambda row: is_title(row) or may_be_title(row), above)))
    surely = len(list(itertools.takewhile(is_title, above)))
    names = list(filter(None, records[most][1]))
    # Names that repeat need the row above them, which names their groups.
    most -= len(set(names)) < len(names)
    return most if most > surely and _begins_with_header(records[most:], width) else surely
