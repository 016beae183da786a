"""One column a side: the whole state is a table of counts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fsic_fast._core._bins import MAX_BINS, count_pairs, widen_extremes
from fsic_fast._core._shapes import binned_moments, shapes
from fsic_fast._data._columns import Rows
from fsic_fast._data._gaps import GAP
from fsic_fast._data._pair import Pair
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import BLOCK_VALUES
from fsic_fast._general._bins._bins import Bins, no_extremes, widest
from fsic_fast._general._features._one_column import column_features, label_groups, label_scales
from fsic_fast._general._sums._summary import GridSide, GridSummary, Permuted
from fsic_fast._typing import Floats, Indices, Orders

# Maps counts, of shape (..., bins, m), to the sums of a side's centred features.
FeatureSums = Callable[[Floats], Floats]


@dataclass(frozen=True)
class PairCounts:
    """The rows in each bin of x and bin of y. float64 counts exactly up to 9·10¹⁵."""

    table: Floats
    # The least and the greatest value in each bin, of x and then of y.
    extremes: Floats
    n_samples: int
    # The sum of y in each bin of x. Format versions before 4 have none.
    totals: Floats | None

    def __add__(self, other: "PairCounts") -> "PairCounts":
        extremes = widest(self.extremes, other.extremes)
        n, totals = self.n_samples + other.n_samples, None
        if self.totals is not None and other.totals is not None:
            with np.errstate(all="ignore"):  # y may be infinite.
                totals = self.totals + other.totals
        return PairCounts(self.table + other.table, extremes, n, totals)


@dataclass(frozen=True)
class CountPlan:
    """Only the bins are frozen. The features come from the table's margins: all rows' ranks."""

    bins: tuple[Bins, Bins]

    @property
    def schemas(self) -> tuple[Schema, Schema]:
        return self.bins[0].schema, self.bins[1].schema

    def empty(self) -> PairCounts:
        shape = [bins.counts.shape[1] for bins in self.bins]
        return PairCounts(np.zeros(shape), no_extremes(2, max(shape)), 0, np.zeros(shape[0]))

    def sums(self, pair: Pair, n_threads: int, *, will_merge: bool) -> PairCounts:
        (left, right), empty = self.bins, self.empty()
        table, extremes, totals = empty.table, empty.extremes, np.zeros(len(empty.table))
        # Each thread's table is added to the total after each stretch, so they get longer ones.
        # With skipped rows, that would move the kernel's chunks, and so the totals' last bits.
        length = 4 if len(pair.skipped) else min(n_threads**2, 16)
        for rows in pair.stretches(BLOCK_VALUES * length):
            if max(table.shape) > MAX_BINS:
                bins, y = self._find(pair, rows, extremes), right.read(pair.y, rows)[:, 0]
                with np.errstate(all="ignore"):
                    np.add.at(totals, bins[0], np.where(y == GAP, 0, y))
                cells = np.ravel_multi_index(bins, table.shape)
                table += np.bincount(cells, minlength=table.size).reshape(table.shape)
                continue
            x, y = left.read(pair.x, rows)[:, 0], right.read(pair.y, rows)[:, 0]
            sums = table, extremes, totals
            if not count_pairs(x, left.edges[0], y, right.edges[0], *sums, GAP, n_threads):
                pair.refuse_missing_value()
        return PairCounts(table, extremes, pair.n_samples, totals)

    def _find(self, pair: Pair, rows: Rows, extremes: Floats) -> tuple[Indices, ...]:
        """Return both sides' bins, which may be more than a byte holds, and widen `extremes`."""
        found = []
        for bins, table, own in zip(self.bins, (pair.x, pair.y), extremes, strict=True):
            block = bins.read(table, rows)
            if np.isnan(block.min()):
                pair.refuse_missing_value()
            if bins.n_labels(0):
                found.append(block[:, 0].astype(np.int64) + 1)
                own[found[-1]] = block
            else:
                narrow = bins.find(pair, table, rows)
                widen_extremes(block, narrow, own[None])
                found.append(narrow[0].astype(np.int64))
        return tuple(found)

    def summarise(self, sums: PairCounts, rows: Pair | None) -> GridSummary:
        """With F and G the features of the bins and N the table, the covariances are FNGᵀ/n."""
        n, (n_x, n_y) = sums.n_samples, sums.table.shape
        f, x = _side(self.bins[0], sums.table.sum(axis=1), n)
        g, y = _side(self.bins[1], sums.table.sum(axis=0), n)

        def of_tables(tables: Floats) -> Floats:
            return np.divide(g(f(tables).swapaxes(-1, -2)).swapaxes(-1, -2), n, order="C")

        def prepare() -> Callable[[Orders], Floats]:
            assert rows
            left, right = self._find(rows, rows.kept_rows(), sums.extremes.copy())

            def covariances(orders: Orders) -> Floats:
                cells = right[orders] + n_y * (left + n_x * np.arange(len(orders))[:, None])
                tables = np.bincount(cells.ravel(), minlength=len(orders) * n_x * n_y)
                return of_tables(tables.reshape(-1, n_x, n_y).astype(float))

            return covariances

        # Counting costs 16 for a row and 4 for a box; the two products cost 1/8 a multiply-add.
        # Indicators need no product, and cost less than the most bins of a number would.
        k, l = (int(side.groups.stops.max()) for side in (x, y))
        work = 16 * n + n_y * (4 * n_x + k * (min(n_x, MAX_BINS) + min(l, MAX_BINS)) / 8)
        permuted = Permuted(work, 32 * n, prepare) if rows else None
        return GridSummary(x, y, of_tables(sums.table), True, permuted)

    def drift(self, sums: PairCounts) -> float:
        margins = sums.table.sum(axis=1), sums.table.sum(axis=0)
        scores = (shapes(bins.counts, 0, 0, 0)[0, 0] * bins.can_drift(0) for bins in self.bins)
        return max(abs(float(t @ m)) for t, m in zip(scores, margins, strict=True)) / sums.n_samples


def _side(bins: Bins, counts: Floats, n: int) -> tuple[FeatureSums, GridSide]:
    if _has_indicators(counts, bins.n_labels(0) > 0):
        return _label_side(counts)
    features, side = feature_matrix(counts, n, False)
    return features.__matmul__, side


def _has_indicators(counts: Floats, is_label: bool) -> bool:
    return is_label and bool(np.count_nonzero(counts) > 2)


def feature_matrix(counts: Floats, n: int, is_label: bool) -> tuple[Floats, GridSide]:
    """Return the centred features of bins with these counts, of shape (features, bins)."""
    if _has_indicators(counts, is_label):
        feature_sums, side = _label_side(counts)
        return feature_sums(np.eye(len(counts))), side
    features, groups = column_features(counts, n, is_label=False)
    moments = binned_moments(features, counts, groups.starts, groups.stops)
    return features, GridSide(groups, moments, np.full(moments.shape[1], np.inf))


def _label_side(counts: Floats) -> tuple[FeatureSums, GridSide]:
    """Indicators need no matrix. With shares p and scales s, G = diag(s²p) − vvᵀ for v = sp."""
    p, s = counts / counts.sum(), label_scales(counts)
    v, variances, ones = s * p, s * s * p * (1 - p), np.ones(len(p))
    third, fourth = variances * s * (1 - 2 * p), variances * s * s * (1 - 3 * p * (1 - p))
    singles = [variances, variances**2, ones, third, fourth, (s * np.maximum(p, 1 - p)) ** 2]
    squares = variances @ variances + (v @ v) ** 2 - (v**4).sum()
    norms = s * s * (1 - 2 * p) + v @ v
    # Gershgorin's circles bound the largest eigenvalue.
    largest = min((variances + v * (v.sum() - v)).max(), 1)
    shape = max(squares / largest**2, 1)
    together = [variances.sum(), squares, shape, 0, p @ norms**2, norms[p > 0].max()]

    def feature_sums(tables: Floats) -> Floats:
        return np.asarray(s[:, None] * tables - v[:, None] * tables.sum(axis=-2, keepdims=True))

    moments = np.ascontiguousarray(np.column_stack([np.array(singles), together]))
    return feature_sums, GridSide(label_groups(len(p)), moments, np.full(len(p) + 1, np.inf))
