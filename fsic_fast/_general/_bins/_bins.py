"""A side's columns as bins, with edges at order statistics of a sample of that side alone."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fsic_fast._core._bins import MAX_BINS, cut, find_bins, hash_columns
from fsic_fast._data._columns import Rows
from fsic_fast._data._levels import MAX_LEVELS
from fsic_fast._data._pair import GOLDEN_RATIO, Pair
from fsic_fast._data._schema import Schema
from fsic_fast._data._sparse import MAX_SPARSE_COLUMNS, N_HASHED_SUMS
from fsic_fast._data._tables import Table
from fsic_fast._data._warnings import warn
from fsic_fast._typing import Floats, Indices
from fsic_fast.exceptions import PooledLabelsWarning

# A column has 9∛n equal bins, three to its finest half-wave, within these.
# The rest of `MAX_BINS` are for its tails.
MIN_EVEN_BINS, MAX_EVEN_BINS = 96, 224


def n_even_bins(n_rows: float) -> int:
    return int(min(max(9 * math.cbrt(n_rows), MIN_EVEN_BINS), MAX_EVEN_BINS))


def n_bins_in_use(edges: Floats) -> int:
    """Return the most bins of any column, whose edges are padded with infinity."""
    return 1 + int(edges.min(axis=0).searchsorted(np.inf))


def n_apart(n_labels: int, n_places: int) -> int:
    """Return how many of the commonest labels get a place of their own: half of them, at least."""
    return min(n_labels, max(2 * n_places - n_labels, n_places // 2))


def label_places(codes: Floats, n_labels: int, n_places: int) -> Floats:
    """Deal the rarer labels in turn to the places that the commonest leave."""
    first = n_apart(n_labels, n_places)
    return np.where(codes < first, codes, first + (codes - first) % (n_places - first))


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
    If the bins are too few, the rarest labels share some; see `label_places`.
    """

    schema: Schema
    edges: Floats
    counts: Floats
    # For a side that is too wide, the columns that are binned; the hashed sums come after them.
    kept: Indices | None = None
    # Its other filled columns, ascending, and under each the number that is hashed in its place.
    hashed: Indices | None = None

    @classmethod
    def of(
        cls, pair: Pair, table: Table, rows: Rows, n_expected: float, max_label_bins: int = MAX_BINS
    ) -> "Bins":
        """Only a side of one column of labels may have over `MAX_BINS`."""
        schema, (kept, hashed) = table.schema, _fullest_columns(table)
        sample = _read(table, rows, kept, hashed)
        ordered = np.array(sample.T, order="C")
        ordered.sort()
        if np.isnan(ordered[:, -1]).any():  # NaN sorts last
            pair.refuse_missing_value()
        width = min(_power_of_two(len(sample) + 2), MAX_BINS)
        edges, counts = cut(ordered, n_even_bins(n_expected), width)
        if (more := _power_of_two(min(schema.most_levels + 1, max_label_bins)) - width) > 0:
            edges = np.pad(edges, [(0, 0), (0, more)], constant_values=np.inf)
            counts = np.pad(counts, [(0, 0), (0, more)])
        for column, levels in schema.levels.items():
            if column in schema.ordered and len(levels) >= MAX_BINS:
                continue  # These are cut as numbers are.
            # A label needs its bin even if the sample missed it.
            n_places, places = min(len(levels), max_label_bins - 1), ordered[column]
            if n_places < len(levels):
                places = label_places(places, len(levels), n_places)
                warn(
                    f"{schema.describe(column)} of {table.side} has over {n_places:,} categories; "
                    "the rarest are pooled in small sets",
                    PooledLabelsWarning,
                )
            edges[column] = np.inf
            edges[column, :n_places] = np.arange(n_places)
            counts[column] = np.bincount(places.astype(int) + 1, minlength=edges.shape[1])
        n_bins = n_bins_in_use(edges)
        edges, counts = edges[:, : _power_of_two(n_bins)], counts[:, :n_bins]
        return cls(schema, np.ascontiguousarray(edges), np.ascontiguousarray(counts), kept, hashed)

    def read(self, table: Table, rows: Rows) -> Floats:
        """Return the values that are binned, of shape (rows, columns)."""
        block = _read(table, rows, self.kept, self.hashed)
        shared = [c for c, own in self.schema.levels.items() if 0 < self.n_labels(c) < len(own)]
        block = block.copy() if shared else block
        for column in shared:
            n_labels = len(self.schema.levels[column])
            block[:, column] = label_places(block[:, column], n_labels, self.n_labels(column))
        return block

    def find(self, pair: Pair, table: Table, rows: Rows) -> NDArray[np.uint8]:
        """Return the bins of some rows, of shape (columns, rows)."""
        bins = find_bins(self.read(table, rows), self.edges)
        if bins is None:
            pair.refuse_missing_value()
        return bins

    def n_bins(self, column: int) -> int:
        return 1 + int(self.edges[column].searchsorted(np.inf))

    def n_labels(self, column: int) -> int:
        """Return the bins that hold a column's known labels; 0 if its values have an order."""
        is_label = column in self.schema.levels and column not in self.schema.ordered
        return self.n_bins(column) - 1 if is_label else 0

    def n_apart(self, column: int) -> int:
        """Return how many of a column's labels have a bin of their own."""
        return n_apart(len(self.schema.levels[column]), self.n_bins(column) - 1)

    def can_drift(self, column: int) -> bool:
        """No sample is typical of very many labels, so a change in their shares shows no order."""
        return self.n_labels(column) <= MAX_LEVELS

    def user_columns(self) -> Indices:
        """Return the user's column behind each binned one, or -1."""
        if self.kept is None:
            return np.arange(len(self.edges))
        return np.append(self.kept, np.full(N_HASHED_SUMS, -1))


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def column_order(sample: NDArray[np.uint8], side: int) -> Indices:
    """Order binned columns by their contents, so that a budget never goes by where they stand.

    A row weighs by a hash of its own bins, so the order of the rows only breaks ties. It does so
    differently on each side.
    """
    by_content = sample.sum(axis=0, dtype=np.uint32) ** 2 * np.uint32(2**32 / GOLDEN_RATIO) >> 8
    keys = [hash_columns(sample, by_content)]
    if len(np.unique(keys[0])) < len(sample):
        by_place = np.random.default_rng(side).integers(2**32, size=len(by_content), dtype="u4")
        keys.insert(0, hash_columns(sample, by_place))
    return np.lexsort(keys)


def _fullest_columns(table: Table) -> tuple[Indices, Indices] | tuple[None, None]:
    """Return `Bins.kept` and `Bins.hashed`. Ties fall by a hash of the rows that are filled."""
    if table.schema.width <= MAX_SPARSE_COLUMNS or isinstance(
        table.take_codes(slice(1)), np.ndarray
    ):
        return None, None
    entries = sparse.coo_array(table.take(slice(None)))
    filled, places, counts = np.unique(entries.col, return_inverse=True, return_counts=True)
    weights = np.random.default_rng(list(table.side.encode())).random(table.n_rows)
    order = np.lexsort((np.bincount(places, weights[entries.row] * np.sign(entries.data)), -counts))
    others = np.sort(order[MAX_SPARSE_COLUMNS:])
    hashed = np.array([filled[others], order.argsort()[others]], np.int64)
    return filled[order[:MAX_SPARSE_COLUMNS]].astype(np.int64), hashed


def _read(table: Table, rows: Rows, kept: Indices | None, hashed: Indices | None) -> Floats:
    block = table.take_codes(rows)
    if kept is None:
        return block if isinstance(block, np.ndarray) else block.toarray()
    entries = sparse.coo_array(block)
    order = np.argsort(kept)
    places = np.searchsorted(kept, entries.col, sorter=order)
    is_kept = np.append(kept[order], -1)[places] == entries.col
    numbers = entries.col
    if hashed is not None and hashed.size:
        found = hashed[:, np.searchsorted(hashed[0, :-1], numbers)]
        numbers = np.where(found[0] == numbers, found[1], numbers)
    # Fibonacci hashing gives each other column a sum to join, and a sign: a CountSketch.
    hashes = (numbers * GOLDEN_RATIO % 1 * (2 * N_HASHED_SUMS)).astype(np.int64)
    signs = np.sign(entries.data) * (hashes % 2 - 0.5)
    columns = np.where(is_kept, np.append(order, 0)[places], len(kept) + hashes // 2)
    values, shape = (
        np.where(is_kept, entries.data, signs),
        (block.shape[0], len(kept) + N_HASHED_SUMS),
    )
    return np.asarray(sparse.coo_array((values, (entries.row, columns)), shape=shape).toarray())
