"""What the text of a cell looks like."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["number", "date", "zoned date", "text"]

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
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def kind_of(cell: str) -> Kind:
    if _DATE.fullmatch(cell):
        return "zoned date" if _ZONE.search(cell) else "date"
    return "number" if _NUMBER.fullmatch(cell) else "text"


def column_kind(cells: Iterable[str]) -> Kind:
    """Go by the majority: one bad cell must be reported, and not turn numbers into labels."""
    kinds = [kind_of(cell) for cell in cells if cell not in MISSING]
    return max(dict.fromkeys(kinds), key=kinds.count) if kinds else "number"


def decimal_mark(cells: Iterable[str]) -> str:
    with_commas = [cell for cell in cells if _DECIMAL_COMMA.fullmatch(cell)]
    if with_commas and all(map(_THOUSANDS.fullmatch, with_commas)):
        raise ValueError(
            f"{with_commas[0]!r} may have a decimal comma or a thousands separator; "
            "pass decimal=',' (--decimal ,) for the first, and remove the second"
        )
    return "," if with_commas else "."
