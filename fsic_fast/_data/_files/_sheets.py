"""Sheets of workbooks. A sheet is a grid of cells as a CSV file is, and is read as one."""

import csv
import datetime
import io
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from fsic_fast._data._files._arrays import Lazy
from fsic_fast._data._files._content import Content, Text
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._text import TextFile
from fsic_fast._data._pair import MIN_ROWS

calamine = Lazy("python_calamine", "excel")


def read_sheet(content: Content, options: FileOptions) -> TextFile:
    try:
        # Given a path, calamine would go by its suffix.
        with content.open() as file, calamine.load_workbook(io.BytesIO(file.read())) as book:
            sheet, merged_ranges = _load(book, _chosen_sheet(book, options.sheet))
    except calamine.CalamineError as error:
        raise ValueError(f"it is damaged, encrypted, or not a workbook ({error})") from None
    # The empty rows at the top stay, so that a line's number is that of its row.
    rows = sheet.to_python(skip_empty_area=False)
    # A label that is merged downwards stands for all its rows.
    for (top, column), (bottom, _) in merged_ranges:
        for row in rows[top + 1 : bottom + 1] if column < len(rows[0]) else ():
            row[column] = rows[top][column]
    first_column = sheet.start[1] if sheet.start else 0
    return read_grid(content.name, (row[first_column:] for row in rows), options)


def _load(book: Any, name: str) -> tuple[Any, list[Any]]:
    """Return a sheet and its merged cells."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:  # in OpenDocument
        return book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _chosen_sheet(book: Any, name: str | None) -> str:
    if name is not None:
        if str(name) not in book.sheet_names:
            raise ValueError(f"it has no sheet {name!r}, but {book.sheet_names!r:.300}")
        return str(name)
    names: list[str] = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        and sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    if len(names) > 1:
        # Empty sheets and notes have no room for a pair of columns.
        sheets = (_load(book, name)[0] for name in names)
        names = [sheet.name for sheet in sheets if sheet.width > 1 and sheet.height > MIN_ROWS]
    if len(names) != 1:
        raise ValueError(f"it has the sheets {book.sheet_names!r:.300}; pass sheet= (--sheet)")
    return names[0]


def read_grid(name: str, rows: Iterable[list[Any]], options: FileOptions) -> TextFile:
    """Read rows of Python values by way of their text."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t")
    writer.writerows([cell_text(cell, options.decimal or ".") for cell in row] for row in rows)
    encoded = text.getvalue().encode()
    content = Content(name, lambda: io.BytesIO(encoded))
    return TextFile(Text(content, "utf-8"), replace(options, delimiter="\t", quoting=True))


def cell_text(cell: object, decimal: str = ".") -> str:
    """Spell a value as a CSV file would, with all its digits."""
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return "" if cell is None else str(cell)
