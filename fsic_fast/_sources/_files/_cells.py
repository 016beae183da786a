"""What the text of a cell looks like."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["number", "date", "zoned date", "formatted date", "time", "text"]

MISSING_TEXT = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
# These may be real labels, but are never numbers or dates.
MISSING = (*MISSING_TEXT, "na", "NAN", "Null", "NaT", "None", "none", "-", "--", "–", "—", "?", ".")

# Loose on purpose: "5%" or "1,200" is a number that we cannot read, and an error is
# better than a category.
_NUMBER = re.compile(
    r"[-+−($€£¥ ]*(inf|[.,]?\d[\d.,' \xa0\u202f]*(e[-+]?\d+)?)[-%)$€£¥ \xa0]*", re.I
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d\d(\d\d)?)([T ]\d.*)?", re.I
)
_ZONE = re.compile(r":\d\d(\.\d+)?(Z|[-+]\d\d(:?\d\d)?)$")
_CLOCK = re.compile(r"\d\d?:[\d:.]+ ?[ap]m", re.I)
TIME = r"^(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:\.\d+)?))?$"
_FRACTIONAL = re.compile(r"[-+]?\d*([.,])\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def kind_of(cell: str, date_format: str | None = None) -> Kind:
    if date_format and _has_format(cell, date_format):
        return "formatted date"
    if _DATE.fullmatch(cell) or _CLOCK.fullmatch(cell):
        return "zoned date" if _ZONE.search(cell) else "date"
    if re.match(TIME, cell):
        return "time"
    return "number" if _NUMBER.fullmatch(cell) else "text"


def _has_format(cell: str, date_format: str) -> bool:
    try:
        datetime.strptime(cell, date_format)
    except (ValueError, re.error):
        return False
    return True


def column_kind(cells: Iterable[str], date_format: str | None = None) -> Kind:
    """Go by most of the distinct cells: a word among numbers is an error, and not a label."""
    distinct = dict.fromkeys(cell for cell in cells if cell not in MISSING)
    kinds = Counter(kind_of(cell, date_format) for cell in distinct)
    return kinds.most_common(1)[0][0] if kinds else "number"


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """Go by most of the cells that can be read in one way only."""
    found = [match for match in map(_FRACTIONAL.fullmatch, cells) if match]
    if marks := Counter(match[1] for match in found if not _THOUSANDS.fullmatch(match[0])):
        return marks.most_common(1)[0][0]
    for match in found:
        # Semicolons come from the countries that write a thousand as 1.000.
        if (mark := match[1]) == "," or delimiter == ";":
            raise ValueError(
                f"{match[0]!r} may have a decimal mark or a thousands separator; "
                f"pass decimal={mark!r} (--decimal {mark}) for the first, and remove the second"
            )
    return "."


def numeric_codes(missing: Iterable[str], decimal: str = ".") -> list[float]:
    """Return those spellings of a missing value that are numbers."""
    codes = []
    for spelling in missing:
        with suppress(ValueError):
            codes.append(float(spelling.replace(decimal, ".")))
    return codes
