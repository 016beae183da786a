"""The sums of `pairwise`: for two panels of columns, on the rows that each pair shares."""

import operator
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._panels import MISSING, Panel
from fsic_fast._data._each_column import Entry
from fsic_fast._general._features._codings import PanelPlan, TablePlan
from fsic_fast._typing import Floats

# Products are summed in single precision over at most this many rows: an odd number of cache
# lines, so that the features' lines do not share sets of the cache.
BLOCK_ROWS = 2064
# Columns are coded a few rows at a time, through this many values of float64.
ENCODED_VALUES = 2**19
# A pair that shares less than this share of the rows may see only a part of a column's range.
REFIT_BELOW = 0.9
# Where centring cancels most, rounding moves z by about 2e-7·n^1.5: 0.05 at this many rows.
SINGLE_PRECISION_ROWS = 4096

# Of shape (a panel's columns, rows).
Codes: TypeAlias = NDArray[np.uint16]


def needs_refitting(x: TablePlan, y: TablePlan) -> bool:
    return 1 - x.gap_share - y.gap_share < REFIT_BELOW


def encoded(plan: PanelPlan, entries: Sequence[Entry], n_rows: int) -> Codes:
    codes, step = (
        np.empty((len(plan.places), n_rows), np.uint16),
        ENCODED_VALUES // len(plan.places),
    )
    for start in range(0, n_rows, step):
        rows = slice(start, min(start + step, n_rows))
        codes[:, rows] = plan.encode(entries, rows)
    return codes


class CodedPanel:
    """A panel's codes on some rows, and its *patterns*: the distinct sets of missing rows."""

    def __init__(self, plan: PanelPlan, codes: Codes, are_mixed: bool) -> None:
        """With `are_mixed`, the powers include the products of a column's different features."""
        n_rows = codes.shape[1]
        self.plan, self.n_rows, self._are_mixed = plan, n_rows, are_mixed
        self.n_lines, self.is_counted = int(plan.offsets[-1]), plan.codings[0].is_counted
        self.codes, self.panel = codes, Panel(codes, plan.is_label, plan.offsets, plan.values)
        ends, rows = np.array([0, n_rows], np.int64), np.arange(n_rows, dtype=np.int64)
        self.totals = self.panel.powers(ends, rows, are_mixed)

        is_missing = codes == MISSING
        self.has_gaps, firsts = bool(is_missing.any()), dict[bytes, int]()
        packed = np.packbits(is_missing if self.has_gaps else is_missing[:1], axis=1)
        owners = [firsts.setdefault(bits.tobytes(), column) for column, bits in enumerate(packed)]
        distinct, self.pattern_of = np.unique(owners, return_inverse=True)
        self.patterns = is_missing[distinct]
        self.n_missing = np.count_nonzero(self.patterns, axis=1)
        self._gaps = np.append(0, self.n_missing.cumsum()), np.flatnonzero(self.patterns) % n_rows

    def powers_beside(self, other: "CodedPanel") -> Floats:
        """Sum the lines' powers over the rows that each of the other's columns has.

        Gaps are few, so it is cheaper to take their rows away from the totals.
        """
        if not other.has_gaps:
            return self.totals
        return np.asarray(
            (self.totals - self.panel.powers(*other._gaps, self._are_mixed))[other.pattern_of]
        )

    def count_labels(self, other: "CodedPanel") -> sparse.csr_array:
        """Count the pairs of labels that occur, in time that follows the rows."""
        n_counts = self.n_rows * len(self.codes) * len(other.codes)
        if self.n_lines * other.n_lines <= n_counts:
            return sparse.csr_array(self.panel.count_labels(other.panel))
        return sparse.csr_array(self._indicators.T @ other._indicators)

    @cached_property
    def _indicators(self) -> sparse.csr_array:
        """Of shape (rows, lines). A column's first label has no line."""
        columns, rows = np.nonzero((self.codes > 0) & (self.codes != MISSING))
        lines = self.plan.offsets[columns] + self.codes[columns, rows] - 1
        places = rows.astype(np.int32), lines.astype(np.int32)
        return sparse.csr_array((np.ones(len(rows)), places), shape=(self.n_rows, self.n_lines))


@dataclass(frozen=True)
class TileSums:
    """An axis over a side's columns has length 1 while that side has had no gap."""

    # Sparse for two panels of many labels.
    cross: Floats | sparse.csr_array
    x_powers: Floats
    y_powers: Floats
    n_rows: Floats
    # In place of `cross`: two panels of many labels, whose tables may be far larger than the rows.
    codes: tuple[Codes, Codes] | None = None

    @property
    def n_bytes(self) -> int:
        cross = self.cross
        held = (
            [cross] if isinstance(cross, np.ndarray) else [cross.data, cross.indices, cross.indptr]
        )
        return sum(array.nbytes for array in (*held, self.x_powers, self.y_powers, self.n_rows))

    def __add__(self, other: "TileSums") -> "TileSums":
        return TileSums(
            operator.add(self.cross, other.cross),
            self.x_powers + other.x_powers,
            self.y_powers + other.y_powers,
            self.n_rows + other.n_rows,
        )


class TileSummer(threading.local):
    """Each thread reuses its memory for lines: fresh pages would cost as much as the products."""

    def __init__(self, x: TablePlan, y: TablePlan) -> None:
        # With gaps on both sides, the shared rows may lie far from both means, and centring
        # cancels. Making features orthogonal again cancels too.
        may_cancel = min(x.gap_share, y.gap_share) > 0 and x.n_rows > SINGLE_PRECISION_ROWS
        self._dtype = np.float64 if may_cancel or needs_refitting(x, y) else np.float32
        self._spaces = [np.empty(0, np.float32)] * 2
        # Each side's last lines, and where they are from: a row of tiles shares its x.
        self._last: dict[int, tuple[CodedPanel, int, Floats]] = {}

    def __call__(self, x: CodedPanel, y: CodedPanel, *, will_merge: bool) -> TileSums:
        are_counted = x.is_counted and y.is_counted
        codes = (x.codes, y.codes) if are_counted and not will_merge else None
        with single_threaded_blas():
            n_rows = (x.n_rows - np.add.outer(x.n_missing, y.n_missing)).astype(float)
            for start in range(0, x.n_rows * (x.has_gaps and y.has_gaps), BLOCK_ROWS):
                a, b = (
                    p.patterns[:, start : start + BLOCK_ROWS].astype(np.float32) for p in (x, y)
                )
                n_rows += a @ b.T
            cross: Floats | sparse.csr_array
            if are_counted:
                cross = np.empty((0, 0)) if codes else x.count_labels(y)
            else:
                cross = self._cross(x, y)
        x_powers = x.powers_beside(y)
        y_powers = x_powers if y is x else y.powers_beside(x)
        return TileSums(
            cross, x_powers, y_powers, n_rows[np.ix_(x.pattern_of, y.pattern_of)], codes
        )

    def _cross(self, x: CodedPanel, y: CodedPanel) -> Floats:
        if y.is_counted:
            return self._cross(y, x).T.copy()
        starts = range(0, x.n_rows, BLOCK_ROWS)
        if x.is_counted:
            cross = np.zeros((x.n_lines, y.n_lines))
            for start in starts:
                x.panel.add_by_label(
                    start, np.ascontiguousarray(self._lines(1, y, start).T, np.float32), cross
                )
            return cross
        products = (self._lines(0, x, i) @ self._lines(x is not y, y, i).T for i in starts)
        return reduce(operator.iadd, products, next(products).astype(float))

    def _lines(self, side: int, coded: CodedPanel, start: int) -> Floats:
        if side in self._last and self._last[side][:2] == (coded, start):
            return self._last[side][2]
        stop = min(start + BLOCK_ROWS, coded.n_rows)
        if len(self._spaces[side]) < coded.n_lines * (stop - start):
            self._spaces[side] = np.empty(coded.n_lines * (stop - start), np.float32)
        lines = coded.panel.lines(start, stop, self._spaces[side])
        self._last[side] = coded, start, lines.astype(self._dtype, copy=False)
        return self._last[side][2]
