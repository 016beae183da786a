"""One column a side: the whole state is a table of counts."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fsic_fast._core._bins import count_pairs
from fsic_fast._core._shapes import binned_moments, shapes
from fsic_fast._data._pair import Pair
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import BLOCK_VALUES
from fsic_fast._general._bins._bins import Bins, no_extremes, widest
from fsic_fast._general._features._one_column import column_features
from fsic_fast._general._sums._summary import GridSide, GridSummary, Permuted
from fsic_fast._typing import Floats, Orders

# Untied columns of one length have the same margins, so a loop of tests can reuse their features.
# Up to this many rows, each set takes under 100 kB.
REMEMBERED_ROWS = 3000


@dataclass(frozen=True)
class PairCounts:
    """The rows in each bin of x and bin of y. float64 counts exactly up to 9·10¹⁵."""

    table: Floats
    # The least and the greatest value in each bin, of x and then of y.
    extremes: Floats
    n_samples: int

    def __add__(self, other: "PairCounts") -> "PairCounts":
        extremes = widest(self.extremes, other.extremes)
        return PairCounts(self.table + other.table, extremes, self.n_samples + other.n_samples)


@dataclass(frozen=True)
class CountPlan:
    """Only the bins are frozen. The features come from the table's margins: all rows' ranks."""

    bins: tuple[Bins, Bins]

    @property
    def schemas(self) -> tuple[Schema, Schema]:
        return self.bins[0].schema, self.bins[1].schema

    def empty(self) -> PairCounts:
        shape = [bins.counts.shape[1] for bins in self.bins]
        return PairCounts(np.zeros(shape), no_extremes(2, max(shape)), 0)

    def sums(self, pair: Pair, n_threads: int, *, will_merge: bool) -> PairCounts:
        (left, right), empty = self.bins, self.empty()
        table, extremes = empty.table, empty.extremes
        for rows in pair.stretches(BLOCK_VALUES):
            x, y = left.read(pair.x, rows)[:, 0], right.read(pair.y, rows)[:, 0]
            if not count_pairs(x, left.edges[0], y, right.edges[0], table, extremes, n_threads):
                pair.refuse_bad_value()
        return PairCounts(table, extremes, pair.n_samples)

    def summarise(self, sums: PairCounts, rows: Pair | None) -> GridSummary:
        """With F and G the features of the bins and N the table, the covariances are FNGᵀ/n."""
        n, (n_x, n_y) = sums.n_samples, sums.table.shape
        f, x = _side(self.bins[0], sums.table.sum(axis=1), n)
        g, y = _side(self.bins[1], sums.table.sum(axis=0), n)
        f = f / n

        def prepare() -> Callable[[Orders], Floats]:
            assert rows
            left, right = (
                bins.find(rows, table, rows.kept_rows())[0].astype(np.intp)
                for bins, table in zip(self.bins, (rows.x, rows.y), strict=True)
            )

            def covariances(orders: Orders) -> Floats:
                cells = right[orders] + n_y * (left + n_x * np.arange(len(orders))[:, None])
                tables = np.bincount(cells.ravel(), minlength=len(orders) * n_x * n_y)
                return np.asarray(f @ tables.reshape(-1, n_x, n_y).astype(float) @ g.T)

            return covariances

        # Counting costs 16 for a row and 4 for a box; the two products cost 1/8 a multiply-add.
        work = 16 * n + n_y * (4 * n_x + len(f) * (n_x + len(g)) / 8)
        permuted = Permuted(work, 32 * n, prepare) if rows else None
        return GridSummary(x, y, f @ sums.table @ g.T, True, permuted)

    def drift(self, sums: PairCounts) -> float:
        margins = sums.table.sum(axis=1), sums.table.sum(axis=0)
        scores = (shapes(bins.counts, 0, 0, 0)[0, 0] for bins in self.bins)
        return max(abs(float(t @ m)) for t, m in zip(scores, margins, strict=True)) / sums.n_samples


def _side(bins: Bins, counts: Floats, n: int) -> tuple[Floats, GridSide]:
    build = _remembered_side if n <= REMEMBERED_ROWS else _build_side
    return build(counts.tobytes(), n, bins.n_labels(0) > 0)


def _build_side(margin: bytes, n: int, is_label: bool) -> tuple[Floats, GridSide]:
    counts = np.frombuffer(margin)
    features, groups = column_features(counts, n, is_label=is_label)
    moments = binned_moments(features, counts, groups.starts, groups.stops)
    return features, GridSide(groups, moments, np.full(moments.shape[1], np.inf))


_remembered_side = functools.lru_cache(maxsize=128)(_build_side)
