"""Far values: repeated extremes of a column that stand apart, as codes for "no value" do."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._extremes import repeated_extremes
from fsic_fast._data._columns import Rows
from fsic_fast._data._gaps import GAP
from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._typing import Flags, Floats

# Surveys put a few codes side by side, such as 97, 98 and 99.
MAX_SIDE_BY_SIDE = 3
# Their gap is this many times their own range, or the others'. So 7 and 12 are a tail of 0 to 3.
CLUSTER_RATIO = 4
# A step is the mean distance between this many of the nearest other values.
N_STEPS = 8
# A gap is wide if it has that many steps, which a smooth tail gives once in 2⁸ times, and this
# share of the others' range. So 99 is far from the ages 18 to 90, and a ceiling is not far.
MIN_SHARE_OF_RANGE = 0.1
# On a short scale, a gap is wide if it doubles the range, to this many steps: 9 is far from the
# answers 1 to 5, or 1 and 2, but a count of 5 is not far from 0 and 1.
MIN_DOUBLED_STEPS = 7
# Doses such as 1, 10 and 100 have wide gaps too. A far value's gap, as a logarithm, is this many
# times the one before.
MIN_LOG_RATIO = 1.5
# A negative value next to 0 needs this many others to be far, so that −1, 0, 1, 2 is a scale.
MIN_OF_ONE_SIGN = 4


class FarValues(NamedTuple):
    column: str
    values: list[float]
    is_date: bool


def may_have_far_values(block: Floats, rows: Rows = slice(None)) -> Flags:
    """Tell for each column whether an extreme is repeated. This is much faster than sorting."""
    listed = np.arange(*rows.indices(len(block))) if isinstance(rows, slice) else rows
    return repeated_extremes(np.require(block, float, "A"), np.ascontiguousarray(listed, np.int64))


def far_in_sample(values: Floats, *, is_date: bool) -> list[float]:
    if len(values) < MIN_ROWS or not may_have_far_values(values[:, None])[0]:
        return []
    distinct, counts = np.unique(values[np.isfinite(values) & (values != GAP)], return_counts=True)
    return _far_values(_Bins(distinct, distinct, counts), is_date)


def far_in_bins(extremes: Floats, counts: NDArray[Any], *, is_date: bool) -> list[float]:
    """`extremes` has the least and the greatest value in each bin."""
    filled = np.flatnonzero(counts)
    filled = filled[extremes[filled, 0] != GAP]
    return _far_values(_Bins(extremes[filled, 0], extremes[filled, 1], counts[filled]), is_date)


class _Bins(NamedTuple):
    """They ascend, and none is empty."""

    lows: Floats
    highs: Floats
    counts: NDArray[Any]

    def mirrored(self) -> "_Bins":
        return _Bins(-self.highs[::-1], -self.lows[::-1], self.counts[::-1])

    def without_last(self, count: int) -> "_Bins":
        return _Bins(*(line[:-count] for line in self))


def _far_values(bins: _Bins, is_date: bool) -> list[float]:
    """Take far values off both ends in turn, as one may hide another by widening the range."""
    found: list[float] = []
    sign, n_idle_ends = 1, 0
    while n_idle_ends < 2:
        if count := _n_far_at_top(bins, is_date):
            found += (sign * bins.lows[-count:]).tolist()
            bins, n_idle_ends = bins.without_last(count), 0
        else:
            bins, sign, n_idle_ends = bins.mirrored(), -sign, n_idle_ends + 1
    return sorted(found)


def _n_far_at_top(bins: _Bins, is_date: bool) -> int:
    # More values must be left than are taken, so a flag has no far value.
    for count in range(1, min(MAX_SIDE_BY_SIDE, (len(bins.counts) - 1) // 2) + 1):
        value = float(bins.lows[-count])
        is_repeated = value == bins.highs[-count] and bins.counts[-count] > 1
        # An amount of 0 is real, however far it lies from the others.
        if not is_repeated or (value == 0 and not is_date):
            break
        others = bins.without_last(count)
        differs_in_sign = not is_date and _differs_in_sign(value, others, count)
        is_far = differs_in_sign or _has_wide_gap(value, float(bins.highs[-1]), others)
        if is_far and others.counts.sum() >= MIN_ROWS:
            return count
    return 0


def _differs_in_sign(value: float, others: _Bins, n_far: int) -> bool:
    nearest = others.highs[-1]
    fewest = MIN_OF_ONE_SIGN * n_far if nearest == 0 else MIN_OF_ONE_SIGN - 1
    return bool(nearest <= 0 < value and len(others.counts) >= fewest)


def _has_wide_gap(value: float, farthest: float, others: _Bins) -> bool:
    nearest, second = float(others.highs[-1]), float(others.highs[-2])
    gap, width = value - nearest, nearest - float(others.lows[0])
    if gap < MIN_SHARE_OF_RANGE * width:
        return False
    if gap < CLUSTER_RATIO * min(farthest - value, width):
        return False
    is_dose = second > 0 and others.lows[-1] == nearest and others.counts[-1] > 1
    if is_dose and math.log(value / nearest) < MIN_LOG_RATIO * math.log(nearest / second):
        return False
    lows, highs, counts = (line[-N_STEPS - 1 :] for line in others)
    n_values = int(np.where(lows < highs, counts, 1).sum())
    step = (nearest - float(lows[0])) / (n_values - 1)
    return gap >= N_STEPS * step or (gap >= width and gap + width >= MIN_DOUBLED_STEPS * step)
