"""Reads a target as amounts, as classes, or as both."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fsic_fast._data._columns import Categories, is_missing
from fsic_fast._data._convert import as_matrix
from fsic_fast._data._each_column import Entry, as_columns
from fsic_fast._data._sparse import as_csr
from fsic_fast._typing import Data, Floats

# So few whole numbers are nearly always class ids, whose numbering must not change a score.
MAX_CLASSES = 32
# The weight of the amounts in a target that is read both ways, as in `pairwise` for an ordered
# category. Differences between many classes are seldom found narrowly, so they need less.
AMOUNTS_WEIGHT = 0.8


class Reading(NamedTuple):
    """One column of y, as numbers or as text."""

    column: int
    values: NDArray[Any]
    weight: float = 1.0


def target_readings(y: Data, target: str) -> list[Reading]:
    # An array has no row labels to disagree with those of X.
    matrix = as_matrix(as_csr(y, "y").toarray() if sparse.issparse(y) else y, "y")
    return [
        reading
        for column, entry in enumerate(as_columns(y, "y").read_all())
        for reading in _readings(column, matrix[:, column], entry, target)
    ]


def _readings(column: int, values: NDArray[Any], entry: Entry, target: str) -> list[Reading]:
    """Decide how to read a column, from its `values` as they came and their checked `entry`."""
    if target == "classes":
        return [Reading(column, _as_classes(values))]
    if isinstance(entry, str):
        raise ValueError(f"y cannot be a target: {entry}")
    if isinstance(entry, Categories):
        if target == "numbers":
            return [Reading(column, _as_numbers(entry))]
        if not entry.is_ordered:
            return [Reading(column, _as_classes(values))]
        amounts = np.where(entry.codes < 0, np.nan, entry.codes)
    else:
        amounts, present = entry, entry[~np.isnan(entry)]
        # As in scikit-learn's type_of_target, whole floats count as integers.
        is_whole = np.isfinite(present).all() and (present % 1 == 0).all()
        if target == "numbers" or values.dtype.kind in "mM" or not is_whole:
            return [Reading(column, amounts)]
        # Large integers can differ where their floats do not.
        count = len(np.unique(values if values.dtype.kind in "iu" else present))
        if count <= MAX_CLASSES:
            return [Reading(column, _as_classes(values))]
        # Past this point scikit-learn, too, doubts that they are classes.
        if count > len(present) / 2:
            return [Reading(column, amounts)]
    return [
        Reading(column, amounts, AMOUNTS_WEIGHT),
        Reading(column, _as_classes(values), 1 - AMOUNTS_WEIGHT),
    ]


def _as_classes(values: NDArray[Any]) -> NDArray[np.object_]:
    """The prefix keeps numerals from being refused as numbers that were read as text."""
    values = values + 0.0 if values.dtype.kind == "f" else values  # -0.0 is the class 0.0
    items = values.tolist()
    labels = {item: f"class {item}" for item in set(items) if not is_missing(item)}
    return np.array([labels.get(item) for item in items], dtype=object)


def _as_numbers(column: Categories) -> Floats:
    try:
        # The code of a missing value, -1, picks the last.
        return np.array([*map(float, column.levels), np.nan])[column.codes]
    except ValueError as error:
        raise ValueError(f'target="numbers", but y holds other values: {error}') from None
