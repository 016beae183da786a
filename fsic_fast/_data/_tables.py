"""One side of a test, read as numeric rows without copying the whole."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsic_fast._data._columns import Categories, Column, Numbers, Rows, to_float64
from fsic_fast._data._levels import MAX_LEVELS, leading_levels
from fsic_fast._data._schema import Schema
from fsic_fast._typing import Block, Floats, Indices, Sample

# A converted block holds about this many values: 2 MB.
BLOCK_VALUES = 2**18
# Blocks hold whole tiles of the engine, so that converting by blocks changes no bit.
BLOCK_MULTIPLE = 256
# A sparse sample that is made dense takes at most 512 MiB.
MAX_DENSE_VALUES = 2**26


def rows_per_block(values_per_row: float) -> int:
    return BLOCK_MULTIPLE * max(1, int(BLOCK_VALUES / max(values_per_row, 1) / BLOCK_MULTIPLE))


def dense(rows: Block) -> NDArray[Any]:
    if isinstance(rows, np.ndarray):
        return rows
    if math.prod(rows.shape) > MAX_DENSE_VALUES:
        raise ValueError(
            f"this test holds {rows.shape[0]} rows of {rows.shape[1]:,} sparse columns as dense, "
            f"over the limit of {MAX_DENSE_VALUES:,} values; drop rare columns, or use nfsic"
        )
    return rows.toarray()


def rows_within(rows: Indices, start: int, stop: int) -> Indices:
    """Return those of the sorted `rows` that lie in a block, counted from its start."""
    if not len(rows):
        return rows
    low, high = np.searchsorted(rows, (start, stop))
    return rows[low:high] - start


def worst_index(sizes: NDArray[Any]) -> int:
    is_finite = np.isfinite(sizes)
    return int(np.argmax(sizes) if is_finite.all() else np.argmin(is_finite))


class Table(ABC):
    """Numeric rows, with NaN for a missing value."""

    def __init__(self, side: str, n_rows: int, schema: Schema) -> None:
        self.side = side
        self.n_rows = n_rows
        self.schema = schema
        self.n_columns = schema.n_columns

    @property
    def block_rows(self) -> int:
        """The most rows to `read` at once."""
        return rows_per_block(self.n_columns)

    @abstractmethod
    def take(self, rows: Rows) -> Sample:
        """Return rows as float64. The result may be a view of the input."""

    def take_codes(self, rows: Rows) -> Sample:
        """Return rows with one value for each of the user's columns.

        A label is its position among the schema's levels, or -1.
        """
        return self.take(rows)

    def take_columns(self, columns: list[int], rows: Rows) -> Floats:
        """Return `take_codes` of some columns, dense and of shape (columns, rows)."""
        return np.asarray(dense(self.take_codes(rows)[:, columns]), float).T

    def read(self, start: int, stop: int) -> Block:
        return self.take(slice(start, stop))

    def coded_on(self, rows: Indices) -> "Table":
        """Let only these rows decide which labels, or which sparse columns, are used."""
        return self

    def all_levels(self, column: int) -> tuple[str, ...]:
        """Return every label of a column, if known. Its schema may keep only some."""
        return ()

    def scan(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield (first row, dense block), in blocks small enough for NumPy temporaries."""
        step = min(self.block_rows, 4 * rows_per_block(self.n_columns))
        for start in range(0, self.n_rows, step):
            yield start, dense(self.read(start, start + step))

    def scan_codes(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """Likewise for `take_codes`, whose cost does not grow with the number of labels."""
        return self.scan()

    def missing_rows(self) -> Indices:
        found = [
            start + np.flatnonzero(np.isnan(block).any(axis=1))
            for start, block in self.scan_codes()
            if np.isnan(block.min())
        ]
        return np.concatenate([np.empty(0, np.int64), *found])

    def reach(self, columns: Indices, origin: Floats, skipped: Indices) -> Floats:
        """Return how far each of `columns` gets from its `origin`."""
        reach = np.zeros(len(columns))
        for start, block in self.scan():
            kept = np.delete(block[:, columns], rows_within(skipped, start, start + len(block)), 0)
            reach = np.maximum(reach, np.abs(kept - origin).max(axis=0, initial=0))
        return reach

    def worst_cell(self, skipped: Indices) -> tuple[float, int, str]:
        """Return the size, row and column name of the first non-finite value, or the largest."""
        worst = 0.0, 0, 0
        for start, block in self.scan_codes():
            sizes = np.abs(block)
            sizes[:, list(self.schema.levels)] *= 0  # A label has no size, but may be missing.
            sizes[rows_within(skipped, start, start + len(block))] = 0
            row, column = divmod(worst_index(sizes), block.shape[1])
            cell = float(sizes[row, column]), start + row, column
            if not np.isfinite(cell[0]):
                worst = cell
                break
            worst = max(worst, cell)
        return *worst[:2], self.schema.describe(worst[2])


class ArrayTable(Table):
    """A numeric matrix. float64 and float32 are read in place, with any strides."""

    def __init__(self, side: str, values: NDArray[Any], schema: Schema) -> None:
        super().__init__(side, len(values), schema)
        self.values = values
        self._in_place = (
            type(values) is np.ndarray
            and (values.dtype == np.float64 or values.dtype == np.float32)
            and values.flags.aligned
        )

    @property
    def block_rows(self) -> int:
        return max(self.n_rows, 1) if self._in_place else super().block_rows

    def take(self, rows: Rows) -> Floats:
        # A single column is indexed several times faster as a vector.
        block = self.values[:, 0][rows][:, None] if self.schema.width == 1 else self.values[rows]
        return np.require(to_float64(block), requirements="A")

    def take_columns(self, columns: list[int], rows: Rows) -> Floats:
        if len(columns) == 1:
            block = self.values[:, columns[0]][rows][None]
        else:
            block = self.values[rows].T[columns]
        is_view = self._in_place and block.itemsize == 8
        return block if is_view else np.require(to_float64(block), requirements="A")

    def read(self, start: int, stop: int) -> Block:
        return self.values[start:stop] if self._in_place else super().read(start, stop)


class CodeTable(Table):
    """What `take_codes` returned: one value for each of the user's columns."""

    def __init__(self, side: str, codes: Sample, schema: Schema) -> None:
        super().__init__(side, codes.shape[0], schema)
        self._codes = codes

    def take(self, rows: Rows) -> Sample:
        return self._codes[rows]

    def worst_cell(self, skipped: Indices) -> tuple[float, int, str]:
        values = self._codes if isinstance(self._codes, np.ndarray) else self._codes.data
        return float(np.abs(values).max(initial=0)), 0, "some column"


class ColumnTable(Table):
    """Columns that lie apart, of any mix of types."""

    def __init__(
        self,
        side: str,
        n_rows: int,
        columns: list[Column],
        schema: Schema,
        max_levels: int = MAX_LEVELS,
    ) -> None:
        super().__init__(side, n_rows, schema)
        self.columns, self._max_levels = columns, max_levels
        self._indicators = {
            index: _indicator_positions(column, schema.levels[index], index in schema.ordered)
            for index, column in enumerate(columns)
            if isinstance(column, Categories)
        }

    @property
    def block_rows(self) -> int:
        # Each column of each block costs a Python call, so short blocks are slow.
        return max(512, super().block_rows)

    def scan_codes(self) -> Iterator[tuple[int, NDArray[Any]]]:
        step = max(512, rows_per_block(self.schema.width))
        for start in range(0, self.n_rows, step):
            yield start, self.take_codes(slice(start, start + step))

    def all_levels(self, column: int) -> tuple[str, ...]:
        return tuple(getattr(self.columns[column], "levels", ()))

    def coded_on(self, rows: Indices) -> Table:
        levels = {
            index: leading_levels(
                replace(column, codes=column.codes[rows]), self.side, self._max_levels
            )
            for index, column in enumerate(self.columns)
            if isinstance(column, Categories)
        }
        return ColumnTable(
            self.side,
            self.n_rows,
            self.columns,
            replace(self.schema, levels=levels),
            self._max_levels,
        )

    def take(self, rows: Rows) -> Floats:
        count = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        lines = np.empty((self.n_columns, count))
        line = 0
        for index, column in enumerate(self.columns):
            if isinstance(column, Numbers):
                lines[line] = column.read(rows)
                line += 1
                continue
            codes, n_levels = column.codes[rows], len(self.schema.levels[index])
            indicators = lines[line : line + n_levels]
            compare = np.greater_equal if index in self.schema.ordered else np.equal
            indicators[:] = compare(self._indicators[index][codes], np.arange(n_levels)[:, None])
            indicators[:, codes < 0] = np.nan
            line += n_levels
        return lines.T

    def take_codes(self, rows: Rows) -> Floats:
        return self.take_columns(list(range(len(self.columns))), rows).T

    def take_columns(self, columns: list[int], rows: Rows) -> Floats:
        if isinstance(rows, slice) and rows.step:  # Arrow's slices have no steps.
            rows = np.arange(*rows.indices(self.n_rows))
        lines = [
            column.read(rows)
            if isinstance(column := self.columns[index], Numbers)
            else np.append(self._indicators[index][:-1], np.nan).take(column.codes[rows])
            for index in columns
        ]
        return np.require(lines[0], requirements="A")[None] if len(lines) == 1 else np.array(lines)


def _indicator_positions(column: Categories, levels: tuple[str, ...], is_ordered: bool) -> Indices:
    """Map a code to its indicator, or to -1. The last entry serves the missing code."""
    position = {level: index for index, level in enumerate(levels)}
    positions = np.array([*(position.get(level, -1) for level in column.levels), -1])
    if is_ordered and column.is_ordered:
        # A level with no indicator joins the nearest one below it that has.
        last_known = np.maximum.accumulate(np.where(positions >= 0, np.arange(len(positions)), 0))
        return positions[last_known]
    return positions
