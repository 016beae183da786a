"""What the text of a cell looks like, and its value."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, TypeAlias

from fsic_fast._data._files._arrays import pa, pc

Kind: TypeAlias = Literal["number", "date", "zoned date", "formatted date", "time", "text"]

HINTS: dict[Kind, str] = {
    "number": "is not a plain number; see decimal= (--decimal), missing= (--missing), "
    "or for labels text= (--text)",
    "date": "is not an ISO date; pass date_format= (--date-format), such as '%d/%m/%Y'",
    "zoned date": "is not an ISO time with a zone, as those before it are",
    "formatted date": "does not fit date_format= (--date-format)",
    "time": "is not a time such as 13:05 or 13:05:59, as those before it are",
}
MISSING_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
# These may be real labels, but are never numbers or dates.
MISSING = (*MISSING_TEXT, "na", "NAN", "Null", "NaT", "None", "none", "-", "--", "–", "—", "?", ".")
# So may these: signs alone, errors of spreadsheets, and the notes of statistical offices.
MARK = (
    r"^(?:[*:.?_#/…–—−-]+(?:\s+[a-z]{1,3})?|#[A-Z0-9/]+[!?]|\([A-Za-z]{1,2}\)|\[[a-z]\]"
    r"|[nN][./]?[aAdD]\.?|\.[a-z])$"
)
# After a number: stars, footnotes, and Eurostat's letters, such as p for provisional. Letters that
# may multiply, such as k, m and bn, are no flags.
FLAG = (
    r"(?:\s*[*†‡]+|\s+(?:[cdefnprsuz]{1,3}|b[cdefprsuz]{0,2})|\s*\([a-zA-Z]{1,2}\)|\s*\[\w{1,3}\])$"
)
# With this few distinct cells, which repeat, "1 a" or "2.0 TDI" is a label.
MAX_SUFFIXED_LABELS = 12

# Loose on purpose: "5%" or "1,200" is a number that we cannot read, and an error is
# better than a category.
_NUMBER = re.compile(
    r"[-+−($€£¥ ]*(inf|[.,]?\d[\d.,' \xa0\u202f]*(e[-+]?\d+)?)[-%)$€£¥ \xa0]*", re.I
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d\d(\d\d)?)([T ]\d.*)?", re.I
)
_SUFFIXED = re.compile(rf"[-+]?\d[\d.,]*{FLAG}|[-+]?\d+[.,]\d+ ?[^\W\d][^\d\s]{{0,4}}")
_MARK = re.compile(MARK)
_ZONE = re.compile(r":\d\d(\.\d+)?(Z|[-+]\d\d(:?\d\d)?)$")
_CLOCK = re.compile(r"\d\d?:[\d:.]+ ?[ap]m", re.I)
_TIME = r"^(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:\.\d+)?))?$"
_FRACTIONAL = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def kind_of(cell: str, date_format: str | None = None) -> Kind:
    if date_format:
        with suppress(ValueError, re.error):
            _date(cell, date_format)
            return "formatted date"
    if _DATE.fullmatch(cell) or _CLOCK.fullmatch(cell):
        return "zoned date" if _ZONE.search(cell) else "date"
    if re.match(_TIME, cell):
        return "time"
    return "number" if _NUMBER.fullmatch(cell) or _SUFFIXED.fullmatch(cell) else "text"


def is_value(cell: str, date_format: str | None = None) -> bool:
    """Tell whether a cell is a number, a date or a time."""
    return kind_of(cell, date_format) != "text"


def is_blank(cell: str, missing: Collection[str] = ()) -> bool:
    """Tell whether a cell would be missing in a column of numbers."""
    return cell in MISSING or cell in missing or bool(_MARK.match(cell))


def hint(cell: str, kind: Kind) -> str:
    """Say why a cell does not fit its column, and what would help."""
    if kind == "number" and re.fullmatch(r"[-+]?\d[\d.,]*\s*[^\W\d].{0,9}", cell):
        return "is not a plain number; remove its unit or flag, or for labels pass text= (--text)"
    return HINTS[kind]


def _date(cell: str, date_format: str) -> datetime:
    """Arrow's strptime varies with the platform, and reads 31 February as a day in March."""
    date = datetime.strptime(cell, date_format)
    if cell.isdecimal() and not date.strftime(date_format).startswith(cell):
        raise ValueError("without its leading zeros, 123456 would be the 6th of May, 1234")
    return date


def column_kind(cells: Collection[str], date_format: str | None = None) -> Kind:
    """Go by most of the distinct cells: a word among numbers is an error, and not a label."""
    distinct = [cell for cell in dict.fromkeys(cells) if not is_blank(cell)]
    marks = set(cells).difference(distinct, MISSING)
    if (
        len(marks) > len(distinct) or not distinct
    ):  # Stars or dots are labels where they are most of the cells.
        return "text" if marks else "number"
    are_few = len(distinct) <= min(MAX_SUFFIXED_LABELS, len(cells) / 2)
    kinds = Counter(
        "text" if are_few and _SUFFIXED.fullmatch(cell) else kind_of(cell, date_format)
        for cell in distinct
    )
    return kinds.most_common(1)[0][0]


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Go by most of the cells that can be read in one way only, if there are any."""
    found = filter(None, (_FRACTIONAL.fullmatch(cell.partition(" ")[0]) for cell in cells))
    marks = Counter(match[1] for match in found if not _THOUSANDS.fullmatch(match[0]))
    return marks.most_common(1)[0][0] if marks else None


def check_marks(cells: Iterable[str], name: str, may_group_by_points: bool) -> None:
    """Refuse a column whose marks can be read in two ways."""
    for cell in filter(_THOUSANDS.fullmatch, cells):
        if (mark := cell[-4]) == "," or may_group_by_points:
            raise ValueError(
                f"{cell!r} in column {name!r} may have a decimal mark or a thousands separator; "
                f"pass decimal={mark!r} (--decimal {mark}) for the first, and remove the second"
            )


def native_type(kind: Kind) -> Any:
    """Return the type that pyarrow's own reader can give clean cells of this kind."""
    if kind in ("date", "zoned date"):
        return pa.timestamp("us", "UTC" if kind == "zoned date" else None)
    return pa.float64() if kind == "number" else pa.string()


def values_of(cells: Any, kind: Kind, decimal: str, date_format: str | None) -> Any:
    """Convert an Arrow array of text, or raise a ValueError if any cell does not fit."""
    if kind == "formatted date":
        coded = cells.dictionary_encode()
        dates = [_date(cell, date_format or "") for cell in coded.dictionary.to_pylist()]
        return pa.array(dates, pa.timestamp("us")).take(coded.indices)
    if kind == "time":
        parts, seconds = pc.extract_regex(cells, _TIME), 0.0
        if parts.null_count > cells.null_count:
            raise ValueError("not a time")
        for part in parts.flatten():
            seconds = pc.add(pc.multiply(seconds, 60.0), pc.utf8_lpad(part, 1, "0").cast("float64"))
        return seconds
    if kind == "number" and decimal == ",":
        # A point is a thousands separator here; make sure that it fails.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    if kind.endswith("date"):  # Arrow refuses digits past the microseconds.
        cells = pc.replace_substring_regex(cells, r"(\.\d{6})\d+", r"\1")
    return cells.cast(native_type(kind))
