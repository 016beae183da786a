"""What `pairwise` must know of each column before it can code any: a census that merges."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fsic_fast._core._columns import column_ranges, column_values
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry
from fsic_fast._data._gaps import GAP, MISSING
from fsic_fast._data._levels import level_counts, rises
from fsic_fast._data._pair import golden_keys
from fsic_fast._typing import Floats, Indices

# Counting the labels of a stream takes memory for each.
MAX_STREAMED_LABELS = 100_000


@dataclass(slots=True)
class NumberCensus:
    """The `size` present values whose rows have the smallest keys, and the range of all."""

    n_present: int
    low: float
    high: float
    keys: Floats
    values: Floats
    size: int

    def __add__(self, other: "NumberCensus") -> "NumberCensus":
        # Once the sample is full, few new rows can enter.
        enters = other.keys < (self.keys.max() if len(self.keys) == self.size else 1)
        keys, values = (
            np.append(self.keys, other.keys[enters]),
            np.append(self.values, other.values[enters]),
        )
        kept = _smallest(keys, self.size)
        low, high = min(self.low, other.low), max(self.high, other.high)
        return NumberCensus(
            self.n_present + other.n_present, low, high, keys[kept], values[kept], self.size
        )


@dataclass(slots=True)
class LabelCensus:
    levels: list[str]
    counts: Indices
    is_declared: bool
    is_ordered: bool

    @property
    def n_present(self) -> int:
        return int(self.counts.sum())

    def __add__(self, other: "LabelCensus") -> "LabelCensus | str":
        counts = Counter(dict(zip(self.levels, self.counts.tolist(), strict=True)))
        counts.update(dict(zip(other.levels, other.counts.tolist(), strict=True)))
        if len(counts) > MAX_STREAMED_LABELS:
            return f"it has over {MAX_STREAMED_LABELS:,} labels"
        # Batches that list other levels leave their order open.
        is_ordered = self.is_ordered and other.is_ordered and self.levels == other.levels
        return LabelCensus(
            list(counts), np.array(list(counts.values())), self.is_declared, is_ordered
        )


# Text is the reason why a column cannot be tested.
ColumnCensus: TypeAlias = NumberCensus | LabelCensus | str


def direction_sign(found: ColumnCensus) -> int:
    """Return −1 for two labels whose codes run against their order, and 0 for an ordered column
    whose gaps are a label: they rank lowest, which is no direction."""
    if not isinstance(found, LabelCensus):
        return int(isinstance(found, NumberCensus) and found.low != GAP)
    labels = [found.levels[code] for code in np.flatnonzero(found.counts)[:3]]
    if found.is_ordered:
        return int(MISSING not in labels)
    return -1 if len(labels) == 2 and not rises(*labels) else 1


def merged(left: ColumnCensus, right: ColumnCensus) -> ColumnCensus:
    if isinstance(left, str) or isinstance(right, str):
        return left if isinstance(left, str) else right
    if not (left.n_present and right.n_present):
        return left if left.n_present else right
    if type(left) is not type(right):
        left, right = _gaps_as_labels(left), _gaps_as_labels(right)
    if isinstance(left, NumberCensus) and isinstance(right, NumberCensus):
        return left + right
    if isinstance(left, LabelCensus) and isinstance(right, LabelCensus):
        return left + right
    return "it holds numbers in some rows and text in others"


def _gaps_as_labels(found: NumberCensus | LabelCensus) -> NumberCensus | LabelCensus:
    """A batch of nothing but gaps reads as numbers, also in a column of text."""
    if isinstance(found, NumberCensus) and found.low == found.high == GAP:
        return LabelCensus([MISSING], np.array([found.n_present]), False, False)
    return found


class CensusTaker:
    """Counts the columns of one batch.

    The rows with the smallest `golden_keys` are the same however the rows are batched.
    """

    def __init__(self, first_row: int, n_rows: int, size: int) -> None:
        self._keys, self._size = golden_keys(first_row, n_rows), size

    @cached_property
    def _sampled(self) -> tuple[Indices | slice, Floats]:
        rows = _smallest(self._keys, self._size)
        return rows, self._keys[rows]

    def __call__(self, entries: list[Entry]) -> list[ColumnCensus]:
        numbers = [entry for entry in entries if isinstance(entry, np.ndarray)]
        n_rows, (rows, keys) = len(self._keys), self._sampled
        ranges = column_ranges(numbers, n_rows).tolist()
        samples = column_values(numbers, n_rows, rows) if n_rows > self._size else numbers
        found = (
            NumberCensus(n_rows, low, high, keys, sample, self._size)
            if count == n_rows
            else self._with_gaps(entry, low, high)
            for entry, sample, (low, high, count) in zip(numbers, samples, ranges, strict=True)
        )
        return [next(found) if isinstance(own, np.ndarray) else _of_text(own) for own in entries]

    def _with_gaps(self, entry: Floats, low: float, high: float) -> NumberCensus:
        is_present = entry == entry
        keys, entry = self._keys[is_present], entry[is_present]
        rows = _smallest(keys, self._size)
        return NumberCensus(len(entry), low, high, keys[rows], entry[rows], self._size)


def _of_text(entry: Categories | str) -> ColumnCensus:
    if isinstance(entry, str):
        return entry
    return LabelCensus(entry.levels, level_counts(entry), entry.is_declared, entry.is_ordered)


def _smallest(keys: Floats, count: int) -> Indices | slice:
    return slice(None) if len(keys) <= count else np.sort(np.argpartition(keys, count)[:count])
