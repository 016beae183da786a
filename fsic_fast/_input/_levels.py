"""Which categories of a column get an indicator."""

import numpy as np

from fsic_fast._input._columns import Categories, Column, Numbers
from fsic_fast._input._options import warn
from fsic_fast._typing import Indices

MAX_LEVELS = 64
# More numerals than this, with hardly another label, are likely numbers read as text.
MAX_NUMERAL_LEVELS = 12


def levels_by_count(column: Categories) -> tuple[Indices, Indices]:
    """Return the codes in use, commonest first, and their counts.

    Ties keep their order of appearance, so the spelling of a label never matters.
    """
    present = column.codes[column.codes >= 0]
    counts = np.bincount(present, minlength=len(column.levels))
    first = np.full(len(counts), len(present))
    np.minimum.at(first, present, np.arange(len(present)))
    order = np.lexsort((first, -counts))[: np.count_nonzero(counts)]
    return order, counts[order]


def leading_levels(column: Categories) -> tuple[tuple[str, ...], Indices]:
    """Return the labels that get an indicator, and the counts of all labels."""
    order, counts = levels_by_count(column)
    return tuple(column.levels[code] for code in order[:MAX_LEVELS]) or ("",), counts


def check_levels(column: Categories, label: str) -> tuple[tuple[str, ...], Indices]:
    """Return the `leading_levels`, unless the text is hardly meant as categories."""
    levels, counts = leading_levels(column)
    if len(counts) > 3 and counts[0] == 1:
        raise ValueError(
            f"{label} is text that differs in every row, such as {levels[0]!r:.60}; "
            "drop it, or convert it to numbers"
        )
    numerals = [] if column.is_declared else list(filter(_is_numeral, levels))
    if len(numerals) > max(MAX_NUMERAL_LEVELS, 0.9 * len(levels)):
        raise ValueError(
            f"{label} is text that looks like numbers, such as {numerals[0]!r:.60}; "
            "convert it to numbers, or to a categorical dtype if these are labels"
        )
    return levels, counts


def commonest_levels(column: Categories, label: str) -> tuple[str, ...]:
    levels, counts = check_levels(column, label)
    if len(counts) > MAX_LEVELS:
        warn(
            f"{label} has {len(counts)} categories; all but the {MAX_LEVELS} commonest "
            "are treated as one"
        )
    return levels


def _is_numeral(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def conform(column: Column, levels: tuple[str, ...] | None, n_rows: int, label: str) -> Column:
    """Check a column against the locations' `levels`. One that is all missing fits any."""
    if isinstance(column, Numbers):
        if levels is None:
            return column
        if np.isnan(column.read(slice(None))).all():
            return Categories(np.full(n_rows, -1, dtype=np.int32), [])
        raise TypeError(f"{label} holds numbers, but the locations were made for categories")
    is_empty = column.codes.max(initial=-1) < 0
    if levels is None:
        if is_empty:
            return Numbers(np.full(n_rows, np.nan).__getitem__)
        raise TypeError(f"{label} holds categories, but the locations were made for numbers")
    if not is_empty and set(levels).isdisjoint(column.levels):
        warn(f"{label} has none of the labels that the locations know, such as {levels[0]!r:.60}")
    return column
