"""The hint that a finding rests on far values."""

from collections.abc import Iterable

import numpy as np

from fsic_fast._data._text import joined, shortened
from fsic_fast._inference._far_values import FarValues

SHOWN_VALUES, SHOWN_NAMES = 6, 10


def far_hint(subject: str, far: Iterable[FarValues], outcome: str) -> tuple[str, str]:
    """Return two lines: what `subject` rests on, with the `outcome` without it, and what to do."""
    columns_of: dict[str, list[str]] = {}
    for own in far:
        for value in own.values:
            columns_of.setdefault(_spelled(value, own.is_date), []).append(own.column)
    values = list(columns_of)[:SHOWN_VALUES]
    places = [f"{value} in {some_of(columns_of[value])}" for value in values]
    places += ["others"] * (len(columns_of) > SHOWN_VALUES)
    what, it = ("a repeated value", "it") if len(values) == 1 else ("repeated values", "each")
    flags = " ".join(f"--missing={value}" for value in values)
    return (
        f"{subject} on {what} far from the rest: {'; '.join(places)}. {outcome}.",
        f'If {it} is a code for "no value", replace it by NaN, or for a file pass '
        f'missing={values} ({flags}). Then test with nan_policy="omit".',
    )


def some_of(names: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(map(shortened, names)))
    n_hidden = len(distinct) - SHOWN_NAMES
    return joined([*distinct[:SHOWN_NAMES], *[f"{n_hidden:,} more"] * (n_hidden > 0)], "and")


def _spelled(value: float, is_date: bool) -> str:
    """Spell a value as a file would."""
    if is_date:
        time = np.datetime64(round(value), "s")
        return str(time if value % 86_400 else time.astype("M8[D]"))
    if value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    # −9.99 in single precision has many more digits in double.
    is_single = abs(value) <= float(np.finfo(np.float32).max) and float(np.float32(value)) == value
    return str(np.float32(value) if is_single else value)
