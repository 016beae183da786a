"""Tells the rows that name the columns from the rows of data."""

import itertools
import re

from fsic_fast._data._files._options import KEEP_ADVICE, FileOptions
from fsic_fast._data._files._raw import Record
from fsic_fast._data._files._tidy._cells import Kind, column_kind, is_blank, is_value, kind_of
from fsic_fast._data._warnings import warn
from fsic_fast.exceptions import FileLayoutWarning

# Survey tools write three, and a row of units or of dashes may follow.
MAX_HEADER_ROWS = 5
YEARS = range(1500, 2201)
ROW_NAMES_ADVICE = (
    "pass row_names=True (--row-names) if the cell without a name is the first of each row, "
    "or row_names=False (--no-row-names) if it is the last"
)
_RULE = re.compile(r"[:+]?[-=_ +]{3,}:?")


def _kinds(rows: list[list[str]]) -> dict[int, Kind]:
    """Return the kind of each column that is not text, from rows that are surely data."""
    sample = rows[min(MAX_HEADER_ROWS, len(rows) // 2) :][:50]
    kinds = (column_kind(cells) for cells in zip(*sample, strict=True))
    return {index: kind for index, kind in enumerate(kinds) if kind != "text"}


def guess_header(first: list[str], rows: list[list[str]]) -> tuple[bool, bool]:
    """Return whether the first row is a header, and whether that is beyond doubt."""
    kinds: dict[int, Kind] = _kinds(rows) if rows else dict.fromkeys(range(len(first)), "number")
    # Words over numbers, or dates over numbers.
    if any(not is_blank(first[i]) and kind_of(first[i]) != kind for i, kind in kinds.items()):
        return True, True
    if steps := _counting(first, rows, kinds):
        return True, steps[0] in YEARS
    if is_new_label := _are_new_labels(first, rows, kinds):
        return all(is_new_label), all(is_new_label) and not kinds
    return not kinds, False


def _counting(first: list[str], rows: list[list[str]], kinds: dict[int, Kind]) -> list[int]:
    """Return the first row's numbers if they are years in order, or 0, 1, 2, as no other's are."""

    def steps_of(row: list[str]) -> list[int]:
        cells = [row[index] for index in kinds if row[index]]
        numbers = [int(cell) for cell in cells if re.fullmatch("[0-9]{1,4}", cell)]
        is_sorted = numbers in (sorted(set(numbers)), sorted(set(numbers), reverse=True))
        are_years = is_sorted and all(number in YEARS for number in numbers)
        is_count = numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))
        return numbers if len(numbers) == len(cells) > 1 and (are_years or is_count) else []

    def is_like_first(row: list[str]) -> bool:
        return all(row[i].isdecimal() and abs(float(row[i]) - int(first[i])) < 50 for i in named)

    steps, named = steps_of(first), [index for index in kinds if first[index]]
    return steps if steps and not any(map(is_like_first, rows[:50])) else []


def merge_header_rows(
    records: list[Record], options: FileOptions, file_name: str
) -> tuple[list[str], int]:
    """Return the names, and the count of the header rows, of which the first record is one."""
    rows = [cells for _, cells in records]
    count = _count_header_rows(rows, options) if options.tidy else 1
    if count == 1:
        return rows[0], 1
    lines = f"lines {records[0][0]} to {records[count - 1][0]}"
    warn(f"{file_name}: took {lines} for header rows; {KEEP_ADVICE}", FileLayoutWarning)
    in_use = [index for index in range(1, len(rows[0])) if any(row[index] for row in rows[1:])]
    for cells in rows[:count]:
        names = [cells[index] for index in in_use]
        if all(names) and len(set(names)) == len(names) and not cells[0].startswith("# "):
            return cells, count
    # No row has a name for each column. The name of a group stands over its first column only.
    groups = rows[0][:1]
    for cell in rows[0][1:]:
        groups.append(cell or groups[-1])
    return [
        " ".join(filter(None, parts)) for parts in zip(groups, *rows[1:count], strict=False)
    ], count


def _count_header_rows(rows: list[list[str]], options: FileOptions) -> int:
    kinds, later = _kinds(rows[1:]), rows[MAX_HEADER_ROWS:]
    names_groups = len(set(filter(None, rows[0][1:]))) < len(rows[0]) - 1

    def is_heading(cells: list[str]) -> bool:
        words = {i: cells[i] for i in kinds if not is_blank(cells[i], options.missing)}
        if names_groups and not any(cells[1:]):  # where pandas puts the name of its index
            return cells is not rows[1]
        if names_groups and _are_years(words, later):
            return True
        if words:  # of its own, where the rows have numbers
            return not any(
                is_value(word.lstrip("<>≤≥=~"), options.date_format)
                or any(row[index] == word for row in later)
                for index, word in words.items()
            )
        is_new = _are_new_labels(cells, later, kinds)
        is_rule = any(cells) and all(_RULE.fullmatch(cell) for cell in cells if cell)
        return is_rule or (len(is_new) > 1 and all(is_new))

    candidates = rows[1:MAX_HEADER_ROWS][: len(rows) - 2]
    return 1 + len(list(itertools.takewhile(is_heading, candidates)))


def _are_years(cells: dict[int, str], rows: list[list[str]]) -> bool:
    """Tell whether these cells are years, over columns that hold none."""

    def is_year(cell: str) -> bool:
        return len(cell) == 4 and cell.isdecimal() and int(cell) in YEARS

    is_like = (all(is_year(row[index]) for index in cells) for row in rows)
    return len(cells) > 1 and all(map(is_year, cells.values())) and not any(is_like)


def _are_new_labels(cells: list[str], rows: list[list[str]], kinds: dict[int, Kind]) -> list[bool]:
    """For each column of few labels, tell whether this row's cell is none of them."""
    return [
        cells[index] not in column
        for index, column in enumerate(zip(*rows, strict=True))
        if index not in kinds and cells[index] and len(set(column)) < len(column) / 10
    ]


def fit_header(
    file_name: str, header: Record, rows: list[list[str]], row_names: bool | None, quoted: list[str]
) -> list[str] | None:
    """Return the names in a line that is not as wide as the rows, or None if it is a title.

    `quoted` is the first row with its quotes.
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
    is_r = quoted[0].startswith('"') and not all(cell.startswith('"') for cell in quoted if cell)
    if is_trailing and not (may_be_names and is_r):
        if may_be_names and "0" not in firsts:  # R counts its rows from 1.
            warn(
                f"{file_name}: {fault}, so left out the last, which is empty; {ROW_NAMES_ADVICE}",
                FileLayoutWarning,
            )
        return cells
    if not may_be_names:
        raise ValueError(f"{fault}; {ROW_NAMES_ADVICE}")
    warn(
        f"{file_name}: {fault}, so took the first for a row's name; {ROW_NAMES_ADVICE}",
        FileLayoutWarning,
    )
    return ["", *cells]
