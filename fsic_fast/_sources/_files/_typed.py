"""Turns Arrow arrays of text into typed ones, tolerating more than pyarrow's reader does."""

from datetime import datetime
from typing import Any

from fsic_fast._input._extras import import_extra
from fsic_fast._sources._files._arrays import without
from fsic_fast._sources._files._cells import MISSING, TIME, Kind, numeric_codes
from fsic_fast._sources._files._layout import TextOptions

HINTS: dict[Kind, str] = {
    "number": "is not a plain number; see decimal= (--decimal), missing= (--missing), "
    "or for labels text= (--text)",
    "date": "is not an ISO date; pass date_format= (--date-format), such as '%d/%m/%Y'",
    "zoned date": "is not an ISO time with a zone, as those before it are",
    "formatted date": "does not fit date_format= (--date-format)",
    "time": "is not a time such as 13:05 or 13:05:59, as those before it are",
}


class BadCellError(Exception):
    """Holds the cell's text."""


class Converter:
    def __init__(self, options: TextOptions, decimal: str) -> None:
        self.pa, self.compute = (import_extra(f"pyarrow{p}", "files") for p in ("", ".compute"))
        self.options, self.decimal = options, decimal
        self.codes = numeric_codes(options.missing, decimal)

    def native_type(self, kind: Kind) -> Any:
        """Return the type that pyarrow's own reader can give clean cells of this kind."""
        if kind in ("date", "zoned date"):
            return self.pa.timestamp("us", "UTC" if kind == "zoned date" else None)
        return self.pa.float64() if kind == "number" else self.pa.string()

    def missing(self, kind: Kind) -> list[str]:
        """Labels such as NA are not among these, as the reader counts them before they go."""
        blank = () if "" in self.options.keep_labels else ("",)
        return [*(blank if kind == "text" else MISSING), *self.options.missing]

    def typed(self, cells: Any, kind: Kind) -> Any:
        values = self._parsed(cells, kind) if cells.type == self.pa.string() else cells
        return without(values, self.codes) if kind == "number" else values

    def _parsed(self, cells: Any, kind: Kind) -> Any:
        cells = self.compute.utf8_trim_whitespace(cells)
        is_missing = self.compute.is_in(cells, self.pa.array(self.missing(kind), "str"))
        cells = self.compute.if_else(is_missing, None, cells)
        try:
            return self._cast(cells, kind)
        except self.pa.ArrowInvalid:
            pass
        while len(cells) > 1:  # halve the cells down to the first bad one
            try:
                self._cast(cells[: len(cells) // 2], kind)
                cells = cells[len(cells) // 2 :]
            except self.pa.ArrowInvalid:
                cells = cells[: len(cells) // 2]
        raise BadCellError(cells[0].as_py())

    def _cast(self, cells: Any, kind: Kind) -> Any:
        compute = self.compute
        if kind == "formatted date":
            return self._dates(cells)
        if kind == "time":
            return self._seconds(cells)
        if kind == "number" and self.decimal == ",":
            # A point is a thousands separator here; make sure that it fails.
            cells = compute.replace_substring(compute.replace_substring(cells, ".", "?"), ",", ".")
        if kind.endswith("date"):
            cells = compute.replace_substring_regex(cells, r"(\.\d{6})\d+", r"\1")
        return cells.cast(self.native_type(kind))

    def _dates(self, cells: Any) -> Any:
        """Arrow's strptime varies with the platform, and reads 31 February as a day in March."""
        coded, dates = cells.dictionary_encode(), []
        for cell in coded.dictionary.to_pylist():
            try:
                dates.append(datetime.strptime(cell, self.options.date_format or ""))
            except ValueError:
                raise BadCellError(cell) from None
        return self.pa.array(dates, self.pa.timestamp("us")).take(coded.indices)

    def _seconds(self, cells: Any) -> Any:
        parts, total = self.compute.extract_regex(cells, TIME), 0.0
        if parts.null_count > cells.null_count:
            raise self.pa.ArrowInvalid
        for part in parts.flatten():
            number = self.compute.utf8_lpad(part, 1, "0").cast(self.pa.float64())
            total = self.compute.add(self.compute.multiply(total, 60.0), number)
        return total
