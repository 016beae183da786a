"""The ranges of one column that a place may have, with limits that are round when printed."""

import math
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsic_fast._data._schema import OTHER, Schema
from fsic_fast._typing import Floats, Indices

# The quantiles near which a column is cut. Tails are cut finely: places often lie there.
_TAIL = np.array([0, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4])
SHARES = np.concatenate([_TAIL, [0.5], 1 - _TAIL[::-1]])


class RankedColumn:
    """A column's rows in bins. A range is the bins from `first` to before `stop`."""

    def __init__(self, schema: Schema, side: str, index: int, codes: Floats) -> None:
        self.index, self.name = index, schema.source_label(side, index)
        self._is_text = index in schema.levels
        self.is_ordered = not self._is_text or index in schema.ordered
        self._is_number = not self._is_text and index not in schema.dates
        self._values = _as_stored(codes) if self._is_number else codes
        # Where each bin but the first begins: in the user's terms, and as a code.
        self._limits: list[Any]
        self._cuts: NDArray[Any]
        if self._is_text:
            self._limits = list(schema.levels[index])
            self._cuts = np.arange(len(self._limits))
        else:
            steps = np.unique(np.quantile(self._values, SHARES, method="nearest"))
            roundest = _roundest_number if self._is_number else _roundest_date
            limits = (roundest(low, high) for low, high in pairwise(steps))
            self._limits = [limit for limit in limits if limit is not None]
            self._cuts = np.array(self._limits).astype(self._values.dtype)
        self.n_bins = len(self._cuts) + 1
        self.bins = np.searchsorted(self._cuts, self._values, side="right")

    def bin_near(self, code: float) -> int:
        """Return the bin of the nearest row: a location at 0.99 on a flag stands for 1."""
        if self._is_text:
            return int(code) + 1
        return int(self.bins[np.argmin(np.abs(self._values - np.float64(code)))])

    def holds(self, first: int, stop: int) -> NDArray[np.bool_]:
        return (self.bins >= first) & (self.bins < stop)

    def ranges_around(self, centre: int) -> tuple[Indices, Indices]:
        """Return the `first` and `stop` of each range that has this bin, the whole column first."""
        if not self.is_ordered:
            return np.array([0, centre]), np.array([self.n_bins, centre + 1])
        first, stop = np.arange(centre + 1), np.arange(self.n_bins, centre, -1)
        return first.repeat(len(stop)), np.tile(stop, len(first))

    def condition(self, first: int, stop: int) -> dict[str, Any]:
        """Return a range as comparisons, such as ``{">=": 5.0, "<": 10.0}``."""
        if not self.is_ordered:
            return {"==": (OTHER, *self._limits)[first]}
        inside = self._values[self.holds(first, stop)]
        if self._is_number and inside.min() == inside.max() == np.floor(inside[0]):
            return {"==": float(inside[0])}
        # Half-open, so that an ordered label with no code of its own falls where it was counted.
        limits = (None, *self._limits, None)
        both = {">=": limits[first], "<": limits[stop]}
        return {sign: limit for sign, limit in both.items() if limit is not None}


def _as_stored(values: Floats) -> NDArray[Any]:
    """A filter on float32 rounds its limit too: there 0.7 >= 0.7, which is false once widened."""
    if np.abs(values).max() >= 2**24:
        return values
    narrow = values.astype(np.float32)
    return narrow if (narrow == values).all() else values


def _roundest_number(low: float, high: float) -> float:
    """Return the number with the fewest digits that is above `low` and at most `high`."""
    below, top = (Fraction(np.format_float_scientific(value)) for value in (low, high))
    step = Fraction(10) ** math.ceil(math.log10(max(abs(low), abs(high))) + 1)
    while (cut := top // step * step) <= below:
        step /= 10
    return float(cut)


def _roundest_date(low: float, high: float) -> np.datetime64 | None:
    top = np.datetime64(int(high // 1), "s")
    cuts = (top.astype(f"M8[{unit}]").astype("M8[s]") for unit in "YMDhms")
    return next((cut for cut in cuts if cut.astype(np.int64) > low), None)
