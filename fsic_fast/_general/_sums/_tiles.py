"""The sums of `pairwise`: for two panels of columns, on the rows that each pair shares."""

import operator
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._data._each_column import Entry
from fsic_fast._general._features._codings import Codes, PanelPlan, TablePlan
from fsic_fast._typing import Floats

# Products are summed in single precision over at most this many rows: an odd number of cache
# lines, so that the features do not share sets of the cache.
BLOCK_ROWS = 2064
# Columns are coded a few rows at a time, through this many values of float64.
ENCODED_VALUES = 2**21
# Readying a column for a matrix product costs as much as summing this many pairs one at a time.
# Each of those first costs as much as that many rows.
PAIRS_PER_COLUMN, PAIR_SETUP_ROWS = 4, 8000
# A pair that shares less than this share of the rows may see only a part of a column's range,
# where making its features orthogonal again cancels.
SINGLE_PRECISION_SHARE = 0.9
# Where centring cancels most, rounding moves z by about 2e-7·n^1.5: 0.05 at this many rows.
SINGLE_PRECISION_ROWS = 4096


def encoded(plan: PanelPlan, entries: Sequence[Entry], n_rows: int) -> Codes:
    codes, step = (
        np.empty((len(plan.places), n_rows), plan.code_type),
        ENCODED_VALUES // len(plan.places),
    )
    for start in range(0, n_rows, step):
        rows = slice(start, min(start + step, n_rows))
        codes[:, rows] = plan.encode(entries, rows)
    return codes


class CodedPanel:
    """A panel's codes on some rows, and its *patterns*: the distinct sets of missing rows."""

    def __init__(self, plan: PanelPlan, codes: Codes, most_gaps: int) -> None:
        n_rows = codes.shape[1]
        self.plan, self.n_rows, self.codes, self.panel = plan, n_rows, codes, plan.compiled(codes)
        self.counts = np.zeros((1, self.panel.n_codes), np.uint64)
        ends, rows = np.array([0, n_rows], np.int64), np.arange(n_rows, dtype=np.int64)
        self.panel.count_codes(ends, rows, self.counts)

        # The smallest type that can count the rows in these gaps, over all batches.
        self._count_type = np.min_scalar_type(most_gaps)
        self.has_gaps, firsts = bool(self.counts.sum() < codes.size), dict[bytes, int]()
        is_missing = codes[: None if self.has_gaps else 1] == np.iinfo(codes.dtype).max
        packed = np.packbits(is_missing, axis=1)
        alike = [firsts.setdefault(bits.tobytes(), column) for column, bits in enumerate(packed)]
        distinct, self.pattern_of = np.unique(alike, return_inverse=True)
        self.patterns = is_missing[distinct]
        self.n_missing = np.count_nonzero(self.patterns, axis=1)
        self._gaps = np.append(0, self.n_missing.cumsum()), np.flatnonzero(self.patterns) % n_rows

    def counts_in_gaps_of(self, other: "CodedPanel") -> NDArray[np.unsignedinteger[Any]]:
        """Gaps are few, so it is cheaper to count their rows than those that a pair shares."""
        counts = np.zeros((len(other.patterns), self.panel.n_codes), other._count_type)
        if other.has_gaps:
            self.panel.count_codes(*other._gaps, counts)
        return np.asarray(counts[other.pattern_of])

    def count_labels(self, other: "CodedPanel") -> sparse.csr_array:
        """Count the pairs of labels that occur, in time that follows the rows."""
        n_counts = self.n_rows * len(self.codes) * len(other.codes)
        if self.panel.n_features * other.panel.n_features <= n_counts:
            return sparse.csr_array(self.panel.sums_by_label(other.panel)[0])
        return sparse.csr_array(self._indicators.T @ other._indicators)

    @cached_property
    def _indicators(self) -> sparse.csr_array:
        """Of shape (rows, labels)."""
        columns, rows = np.nonzero(self.codes != np.iinfo(self.codes.dtype).max)
        labels = self.plan.offsets[columns] + self.codes[columns, rows]
        places = rows.astype(np.int32), labels.astype(np.int32)
        shape = self.n_rows, self.panel.n_features
        return sparse.csr_array((np.ones(len(rows)), places), shape=shape)


class SideSums(NamedTuple):
    """What a `TileSide` takes."""

    counts: NDArray[np.uint64]
    missing: NDArray[np.unsignedinteger[Any]]
    detail: Floats


@dataclass(frozen=True)
class TileSums:
    """An axis over a side's columns has length 1 while that side has had no gap."""

    # The products of the smooth features. They are sparse for two counted panels.
    cross: Floats | sparse.csr_array
    x: SideSums
    y: SideSums
    n_rows: Floats
    # In place of all products with a counted panel, which may be far larger than the rows.
    codes: tuple[Codes, Codes] | None = None

    @property
    def n_bytes(self) -> int:
        cross = self.cross
        parts = (
            [cross] if isinstance(cross, np.ndarray) else [cross.data, cross.indices, cross.indptr]
        )
        y = () if self.y is self.x else self.y
        return sum(array.nbytes for array in (*parts, *self.x, *y, self.n_rows))

    def __add__(self, other: "TileSums") -> "TileSums":
        x = SideSums(*map(operator.add, self.x, other.x))
        y = x if self.y is self.x else SideSums(*map(operator.add, self.y, other.y))
        return TileSums(operator.add(self.cross, other.cross), x, y, self.n_rows + other.n_rows)


class TileSummer(threading.local):
    """Each thread reuses its memory for features: fresh pages would cost as much as products."""

    def __init__(self, x: TablePlan, y: TablePlan) -> None:
        # With gaps on both sides, the shared rows may lie far from both means, and centring
        # cancels.
        may_cancel = min(x.most_gaps, y.most_gaps) > 0 and x.n_rows > SINGLE_PRECISION_ROWS
        may_cancel |= 1 - (x.most_gaps + y.most_gaps) / x.n_rows < SINGLE_PRECISION_SHARE
        self._dtype = np.float64 if may_cancel else np.float32
        self._spaces = [np.empty(0, np.float32)] * 2
        # Each side's last features, and where they are from: a row of tiles shares its x.
        self._last: dict[int, tuple[CodedPanel, int, Floats]] = {}

    def __call__(self, x: CodedPanel, y: CodedPanel, *, will_merge: bool) -> TileSums:
        n_rows = (x.n_rows - np.add.outer(x.n_missing, y.n_missing)).astype(float)
        cross: Floats | sparse.csr_array = np.empty((0, 0))
        x_detail: Floats = np.empty((0, 0, 0))
        y_detail, codes = x_detail, None
        with single_threaded_blas():
            for start in range(0, x.n_rows * (x.has_gaps and y.has_gaps), BLOCK_ROWS):
                a, b = (
                    p.patterns[:, start : start + BLOCK_ROWS].astype(np.float32) for p in (x, y)
                )
                n_rows += a @ b.T
            if not (x.plan.is_counted or y.plan.is_counted):
                cross, x_detail, y_detail = self._products(x, y)
            elif not will_merge:
                codes = x.codes, y.codes
            elif not x.plan.is_counted:
                cross, x_detail = y.panel.sums_by_label(x.panel)
                cross = cross.T.copy()
            elif not y.plan.is_counted:
                cross, y_detail = x.panel.sums_by_label(y.panel)
            else:
                cross = x.count_labels(y)
        left = SideSums(x.counts[0], x.counts_in_gaps_of(y), x_detail)
        right = left if y is x else SideSums(y.counts[0], y.counts_in_gaps_of(x), y_detail)
        return TileSums(cross, left, right, n_rows[np.ix_(x.pattern_of, y.pattern_of)], codes)

    def _products(self, x: CodedPanel, y: CodedPanel) -> tuple[Floats, Floats, Floats]:
        width, breadth, is_single = len(x.codes), len(y.codes), self._dtype is np.float32
        by_pair = width * breadth * (x.n_rows + PAIR_SETUP_ROWS)
        if by_pair < PAIRS_PER_COLUMN * (width + breadth) * x.n_rows:
            return x.panel.sums_by_pair(y.panel)
        x_detail = x.panel.detail_sums(y.panel, is_single)
        y_detail = x_detail if y is x else y.panel.detail_sums(x.panel, is_single)
        return self._cross(x, y), x_detail, y_detail

    def _cross(self, x: CodedPanel, y: CodedPanel) -> Floats:
        products = (
            self._features(0, x, start) @ self._features(x is not y, y, start).T
            for start in range(0, x.n_rows, BLOCK_ROWS)
        )
        return reduce(operator.iadd, products, next(products).astype(float))

    def _features(self, side: int, coded: CodedPanel, start: int) -> Floats:
        if side in self._last and self._last[side][:2] == (coded, start):
            return self._last[side][2]
        stop = min(start + BLOCK_ROWS, coded.n_rows)
        if len(self._spaces[side]) < (size := coded.panel.n_features * (stop - start)):
            self._spaces[side] = np.empty(size, np.float32)
        features = coded.panel.features(start, stop, self._spaces[side])
        self._last[side] = coded, start, features.astype(self._dtype, copy=False)
        return self._last[side][2]
