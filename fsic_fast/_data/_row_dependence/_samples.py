"""The rows that show an order, and those that show copies. Both samples merge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._columns import column_values
from fsic_fast._core._ties import Counter, fractions_by_hash
from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import GOLDEN_RATIO
from fsic_fast._typing import Floats, Indices

# A series holds at most this many values, within these numbers of rows.
SERIES_VALUES, MIN_SERIES_ROWS, MAX_SERIES_ROWS = 2**20, 1024, 2**15
# A key keeps about this many rows of each of its sampled values, which are at most that many.
ROWS_PER_VALUE, MAX_VALUES = 8, 2048


class Layout(NamedTuple):
    """The columns that are looked at: x's, and then y's unless x is tested against itself."""

    is_label: NDArray[np.uint8]
    n_x: int
    # The columns whose ties may show copies.
    keys: Sequence[int]
    # Whether each side's columns are tested together.
    is_one_test: bool = False
    # Coarse columns that are one more key together.
    joint_key: tuple[int, ...] = ()

    @property
    def all_keys(self) -> list[tuple[int, ...]]:
        return [*zip(self.keys), *([self.joint_key] if self.joint_key else [])]

    @property
    def x(self) -> range:
        return range(self.n_x)

    @property
    def y(self) -> range:
        return range(self.n_x, len(self.is_label)) or self.x

    @property
    def sides(self) -> list[range]:
        return [self.x, self.y][: 1 + (self.n_x < len(self.is_label))]

    @property
    def series_rows(self) -> int:
        return min(max(SERIES_VALUES // len(self.is_label), MIN_SERIES_ROWS), MAX_SERIES_ROWS)

    @property
    def n_values(self) -> int:
        return min(self.series_rows // 32, MAX_VALUES)


class RowReader(Protocol):
    """The columns of a `Layout`. A label is its code, and a missing value is NaN."""

    @property
    def n_rows(self) -> int: ...

    def take(self, columns: range, rows: Rows) -> Floats:
        """Return an array of shape (columns, rows), for one side or both."""

    def scan(self, column: int) -> Iterator[Floats]:
        """Yield all rows of a column, in blocks."""


class ListedColumns(NamedTuple):
    """A `RowReader` of columns in memory."""

    columns: Sequence[Floats]

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    def take(self, columns: range, rows: Rows) -> Floats:
        return column_values(list(self.columns[columns.start : columns.stop]), self.n_rows, rows)

    def scan(self, column: int) -> Iterator[Floats]:
        yield self.columns[column]


def stride_of(n_rows: int, size: int) -> int:
    """Return the least power of two that thins the rows to `size`."""
    return 1 << (max(n_rows - 1, 0) // size).bit_length()


def series_rows(n_rows: int, size: int) -> list[Rows]:
    """The first rows show what is fast, and evenly spaced ones what is slow."""
    if n_rows <= size:
        return [slice(n_rows)]
    return [slice(size), slice(0, n_rows, stride_of(n_rows, size))]


@dataclass(frozen=True)
class ValueSample:
    """Some rows for each value of the `key` columns whose hash begins with `level` zeros."""

    key: tuple[int, ...]
    level: int
    # Of shape (columns, rows).
    values: Floats
    # For each row: all rows that have its value, and its golden key, by which it was chosen.
    counts: Indices
    turns: Floats

    @classmethod
    def of(
        cls,
        reader: RowReader,
        layout: Layout,
        key: tuple[int, ...],
        capacity: int,
        first_row: int = 0,
    ) -> "ValueSample":
        counter, parts, start = count_values(reader, key, capacity), [], 0
        for block in _scan_key(reader, key):
            parts.append(start + counter.some_rows(block, first_row + start, ROWS_PER_VALUE))
            start += len(block)
        rows = np.concatenate(parts)
        values, turns = reader.take(range(len(layout.is_label)), rows), first_row + rows
        return cls(
            key,
            counter.level,
            values,
            counter.counts_of(as_one(values[list(key)])),
            turns * GOLDEN_RATIO % 1,
        )

    def moved(self, n_rows: int) -> "ValueSample":
        """Give the rows the keys of later places, unless their keys have chosen them already."""
        turns = (self.turns + n_rows * GOLDEN_RATIO) % 1
        return replace(self, turns=np.where(self.counts > ROWS_PER_VALUE, self.turns, turns))

    def merged(self, other: "ValueSample", capacity: int) -> "ValueSample":
        counter = Counter(capacity, max(self.level, other.level))
        for own in (self, other):
            distinct, rows = np.unique(as_one(own.values[list(self.key)]), return_index=True)
            counter.add(distinct, own.counts[rows])
        values, turns = np.hstack([self.values, other.values]), np.append(self.turns, other.turns)
        counts = counter.counts_of(as_one(values[list(self.key)]))
        kept = np.flatnonzero((counts > 0) & (turns * counts < ROWS_PER_VALUE))
        return ValueSample(self.key, counter.level, values[:, kept], counts[kept], turns[kept])


def as_one(columns: Any) -> Floats:
    """Return a column that ties where all of these do. A gap in any is a gap."""
    joined, *others = columns
    for own in others:
        fractions = fractions_by_hash(np.array([joined, own]))
        joined = np.where(
            (joined == joined) & (own == own), 2**24 * fractions[0] + fractions[1], np.nan
        )
    return np.asarray(joined)


def _scan_key(reader: RowReader, key: tuple[int, ...]) -> Iterator[Floats]:
    return map(as_one, zip(*map(reader.scan, key), strict=True))


def count_values(reader: RowReader, key: tuple[int, ...], capacity: int) -> Counter:
    """Begin near the level that distinct values would need. If that proves too high, begin anew."""
    for level in dict.fromkeys([max((reader.n_rows // capacity).bit_length() - 2, 0), 0]):
        counter = Counter(max(min(capacity, reader.n_rows), 1), level)
        for block in _scan_key(reader, key):
            counter.add(block)
        if counter.level > level:
            break
    return counter


@dataclass(frozen=True)
class RowSamples:
    """What a stream keeps of its rows from `start` to `stop`, as `series_rows` would choose."""

    layout: Layout
    start: int
    stop: int
    # Those that are among the first of all.
    first: Floats
    # The first row of each stride, and its place.
    spaced: Floats
    places: Indices
    by_value: tuple[ValueSample, ...]

    @classmethod
    def of(
        cls, reader: RowReader, layout: Layout, start: int, of_ties: RowReader | None = None
    ) -> "RowSamples":
        stop, size, columns = start + reader.n_rows, layout.series_rows, range(len(layout.is_label))
        stride = stride_of(stop, size)
        places = np.arange(start // stride * stride, stop, stride, dtype=np.int64).clip(start)
        by_value = (
            ValueSample.of(of_ties or reader, layout, key, layout.n_values, start)
            for key in layout.all_keys
        )
        first = reader.take(columns, np.arange(min(reader.n_rows, size - start)))
        places = places[: reader.n_rows]
        spaced = reader.take(columns, places - start)
        return cls(layout, start, stop, first, spaced, places, tuple(by_value))

    def __add__(self, later: "RowSamples") -> "RowSamples":
        """The `later` rows come next, wherever they began."""
        size, shift = self.layout.series_rows, self.stop - later.start
        room, stop = size - self.first.shape[1], later.stop + shift
        first = np.hstack([self.first, later.first[:, :room]]) if room else self.first
        places = np.append(self.places, later.places + shift)
        kept = np.flatnonzero(np.diff(places // stride_of(stop, size), prepend=-1))
        spaced = np.hstack([self.spaced, later.spaced]).take(kept, axis=1)
        by_value = tuple(
            own.merged(other.moved(shift) if shift else other, self.layout.n_values)
            for own, other in zip(self.by_value, later.by_value, strict=True)
        )
        return RowSamples(self.layout, self.start, stop, first, spaced, places[kept], by_value)

    @property
    def series(self) -> list[Floats]:
        return [self.first, self.spaced][: 1 + (self.stop - self.start > self.first.shape[1])]
