"""A side's columns as bins, with edges at order statistics of a sample of that side alone."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fsic_fast._core._bins import MAX_BINS, cut, find_bins
from fsic_fast._data._columns import Rows
from fsic_fast._data._levels import MAX_LEVELS
from fsic_fast._data._pair import GOLDEN_RATIO, Pair
from fsic_fast._data._schema import Schema
from fsic_fast._data._sparse import MAX_SPARSE_COLUMNS, N_HASHED_SUMS
from fsic_fast._data._tables import Table
from fsic_fast._typing import Floats, Indices

# A column has 9∛n equal bins, three to its finest half-wave, within these.
# The rest of `MAX_BINS` are for its tails.
MIN_EVEN_BINS, MAX_EVEN_BINS = 96, 224


def n_even_bins(n_rows: float) -> int:
    return int(min(max(9 * math.cbrt(n_rows), MIN_EVEN_BINS), MAX_EVEN_BINS))


def n_bins_in_use(edges: Floats) -> int:
    """Return the most bins of any column, whose edges are padded with infinity."""
    return 1 + int(edges.min(axis=0).searchsorted(np.inf))


def no_extremes(width: int, n_bins: int) -> Floats:
    """Return the least and the greatest value of empty bins, of shape (columns, bins, 2)."""
    extremes = np.full((width, n_bins, 2), np.inf)
    extremes[:, :, 1] = -np.inf
    return extremes


def widest(left: Floats, right: Floats) -> Floats:
    """Merge the extremes of two sets of rows."""
    return np.where([True, False], np.minimum(left, right), np.maximum(left, right))


@dataclass(frozen=True)
class Bins:
    """Each column's `edges`, padded with infinity, and the sample's `counts` in its bins.

    A label falls in the bin after its position in the schema, and an unknown one in bin 0.
    """

    schema: Schema
    edges: Floats
    counts: Floats
    # For a side that is too wide, the columns that are binned; the hashed sums come after them.
    kept: Indices | None = None

    @classmethod
    def of(cls, pair: Pair, table: Table, rows: Rows, n_expected: float) -> "Bins":
        kept = _fullest_columns(table)
        sample = _read(table, rows, kept)
        ordered = np.array(sample.T, order="C")
        ordered.sort()
        if not np.isfinite(ordered[:, [0, -1]]).all():  # NaN sorts last
            pair.refuse_bad_value()
        most = len(sample) + 2 + MAX_LEVELS * bool(table.schema.levels)
        edges, counts = cut(ordered, n_even_bins(n_expected), min(_power_of_two(most), MAX_BINS))
        for column, levels in table.schema.levels.items():
            # A label needs its own bin even if the sample missed it.
            edges[column] = np.inf
            edges[column, : len(levels)] = np.arange(len(levels))
            counts[column] = np.bincount(ordered[column].astype(int) + 1, minlength=edges.shape[1])
        n_bins = n_bins_in_use(edges)
        edges, counts = edges[:, : _power_of_two(n_bins)], counts[:, :n_bins]
        return cls(table.schema, np.ascontiguousarray(edges), np.ascontiguousarray(counts), kept)

    def read(self, table: Table, rows: Rows) -> Floats:
        """Return the values that are binned, of shape (rows, columns)."""
        return _read(table, rows, self.kept)

    def find(self, pair: Pair, table: Table, rows: Rows) -> NDArray[np.uint8]:
        """Return the bins of some rows, of shape (columns, rows)."""
        bins = find_bins(self.read(table, rows), self.edges)
        if bins is None:
            pair.refuse_bad_value()
        return bins

    def n_bins(self, column: int) -> int:
        return 1 + int(self.edges[column].searchsorted(np.inf))

    def n_labels(self, column: int) -> int:
        """Return 0 for a column whose values have an order."""
        return 0 if column in self.schema.ordered else len(self.schema.levels.get(column, ()))

    def user_columns(self) -> Indices:
        """Return the user's column behind each binned one, or -1."""
        if self.kept is None:
            return np.arange(len(self.edges))
        return np.append(self.kept, np.full(N_HASHED_SUMS, -1))


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _fullest_columns(table: Table) -> Indices | None:
    if table.schema.width <= MAX_SPARSE_COLUMNS or isinstance(
        table.take_codes(slice(1)), np.ndarray
    ):
        return None
    filled, counts = np.unique(
        sparse.csr_array(table.take(slice(None))).indices, return_counts=True
    )
    return filled[np.argsort(-counts, kind="stable")[:MAX_SPARSE_COLUMNS]].astype(np.int64)


def _read(table: Table, rows: Rows, kept: Indices | None) -> Floats:
    block = table.take_codes(rows)
    if kept is None:
        return block if isinstance(block, np.ndarray) else block.toarray()
    entries = sparse.coo_array(block)
    order = np.argsort(kept)
    places = np.searchsorted(kept, entries.col, sorter=order)
    is_kept = np.append(kept[order], -1)[places] == entries.col
    # Fibonacci hashing gives each other column a sum to join, and a sign: a CountSketch.
    hashes = (entries.col * GOLDEN_RATIO % 1 * (2 * N_HASHED_SUMS)).astype(np.int64)
    signs = np.where(np.isfinite(entries.data), np.sign(entries.data), np.nan) * (hashes % 2 - 0.5)
    columns = np.where(is_kept, np.append(order, 0)[places], len(kept) + hashes // 2)
    values, shape = (
        np.where(is_kept, entries.data, signs),
        (block.shape[0], len(kept) + N_HASHED_SUMS),
    )
    return np.asarray(sparse.coo_array((values, (entries.row, columns)), shape=shape).toarray())
