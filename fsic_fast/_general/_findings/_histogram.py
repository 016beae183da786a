"""The joint counts of a few columns' bins, and what those bins are in the user's terms."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._data._gaps import GAP, MISSING
from fsic_fast._data._levels import rises
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import Table
from fsic_fast._general._bins._bins import Bins, no_extremes
from fsic_fast._typing import Flags, Floats, Indices

# The cells of a histogram. Two columns keep all their bins.
MAX_CELLS = 2**16
# Double precision adds multiples of this exactly, up to 8·10⁹.
WEIGHT_STEP = 2.0**-20


class BinnedColumn(NamedTuple):
    name: str
    # The least and the greatest value in each bin. A label's value is its place in `levels`.
    extremes: Floats
    levels: tuple[str, ...] | None
    is_ordered: bool
    is_date: bool
    # Of a long ordered category: all its labels, of which each of `levels` begins a run.
    all_levels: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, bins: Bins, side: str, binned: int, extremes: Floats, table: Table | None
    ) -> "BinnedColumn":
        schema, column = bins.schema, binned if bins.kept is None else int(bins.kept[binned])
        name, levels = schema.source_label(side, column), schema.levels.get(column)
        all_levels = table.all_levels(column) if table and column in schema.ordered else ()
        is_ordered, is_date = not bins.n_labels(column), column in schema.dates
        if not is_ordered:
            # A bin that several labels share is as nameless as that of the unknown ones.
            is_shared = np.isfinite(extremes) & (extremes >= bins.n_apart(column))
            extremes = np.where(is_shared, -1, extremes)
        return cls(name, extremes, levels, is_ordered, is_date, all_levels)

    @classmethod
    def of_schema(cls, schema: Schema, side: str, column: int, extremes: Floats) -> "BinnedColumn":
        """For bins that each hold one label at most."""
        name, levels = schema.source_label(side, column), schema.levels.get(column)
        is_ordered = levels is None or column in schema.ordered
        return cls(name, extremes, levels, is_ordered, column in schema.dates)

    def is_gap(self) -> Flags:
        """Tell which bins hold the missing values of an ordered column, if those are a label."""
        if self.levels is None:
            return np.asarray(self.extremes[:, 0] == GAP)
        return np.asarray(
            (self.extremes[:, 1] == 0) & self.is_ordered & (self.levels[0] == MISSING)
        )

    @property
    def two_labels(self) -> tuple[str, ...]:
        """The lower and the higher label of a column that has just two, and else none."""
        lows, highs = self.extremes[self.extremes[:, 0] <= self.extremes[:, 1]].T
        if not (self.levels and len(lows) == 2 and lows.min() >= 0 and (lows == highs).all()):
            return ()
        first, second = (self.levels[int(code)] for code in lows)
        return (first, second) if self.is_ordered or rises(first, second) else (second, first)

    @property
    def has_direction(self) -> bool:
        return self.is_ordered or bool(self.two_labels)

    def merged(self, merger: Indices) -> "BinnedColumn":
        """Return the column with each bin b moved to `merger[b]`."""
        extremes = no_extremes(1, int(merger.max()) + 1)[0]
        np.minimum.at(extremes[:, 0], merger, self.extremes[:, 0])
        np.maximum.at(extremes[:, 1], merger, self.extremes[:, 1])
        return self._replace(extremes=extremes)

    def merger(self, counts: Floats, size: int, *, fine_tails: bool = True) -> Indices:
        """As the function of this name, but the missing values stay apart."""
        places = merger(counts, size, is_ordered=self.is_ordered, fine_tails=fine_tails)
        is_gap = self.is_gap()[: len(places)]
        if not is_gap.any():
            return places
        after = np.arange(len(places)) > np.flatnonzero(is_gap)[-1]
        return np.asarray(np.unique(places + after, return_inverse=True)[1])

    def is_nameable(self) -> Flags:
        """Tell which bins a user can filter by: not those of pooled or unknown labels."""
        low, high = self.extremes.T
        if self.levels is None:
            return np.ones(len(low), bool)
        return np.asarray((low >= 0) & (self.is_ordered | (low >= high)))

    def span(self, bins: Flags | slice) -> tuple[Any, ...]:
        """Return the closed range of the values in some bins, or their labels."""
        lows, highs = self.extremes[bins].T
        low, high = float(lows.min()), float(highs.max())
        if self.levels is None:
            if low == GAP:
                rest = self._replace(extremes=self.extremes[bins])
                is_present = ~rest.is_gap()
                return (*(rest.span(is_present) if is_present.any() else ()), MISSING)
            return (as_date(low, -1), as_date(high, 1)) if self.is_date else (low, high)
        if self.is_ordered:
            every = self.all_levels or self.levels
            after = self.levels[int(high) + 1 :]
            return every[
                every.index(self.levels[int(low)]) : every.index(after[0]) if after else None
            ]
        return tuple(self.levels[int(code)] for code in lows)


def as_date(seconds: float, outwards: int) -> np.datetime64:
    for unit, ticks in (("D", seconds / 86_400), ("s", seconds), ("ms", round(seconds * 1e3, 3))):
        if ticks.is_integer():
            return np.datetime64(int(ticks), unit)  # type: ignore[call-overload,no-any-return]
    # Seconds in float64 have lost the nanoseconds, so make room for them.
    return np.datetime64(round(seconds * 1e6) + outwards, "us")


def merger(counts: Floats, size: int, *, is_ordered: bool, fine_tails: bool = True) -> Indices:
    """Map a column's bins to at most `size`: neighbours together, or the rarest labels."""
    if len(counts) <= size:
        return np.arange(len(counts))
    if not is_ordered:
        return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), size - 1)
    ranks = (counts.cumsum() - counts / 2) / max(counts.sum(), 1)
    places = np.arccos(1 - 2 * ranks) / math.pi if fine_tails else ranks
    return np.unique(np.minimum(places * size, size - 1).astype(int), return_inverse=True)[1]


def sizes_that_fit(n_bins: Sequence[int]) -> list[int]:
    """Share `MAX_CELLS` among columns. What a short one leaves goes to the others."""
    sizes, room = list(n_bins), float(MAX_CELLS)
    for n_done, axis in enumerate(np.argsort(n_bins)):
        sizes[axis] = min(n_bins[axis], int(room ** (1 / (len(sizes) - n_done)) + 1e-9))
        room /= sizes[axis]
    return sizes


def _exactly_summable(counts: Floats) -> Floats:
    """Round sums of weights to binary fractions with a whole total. Then, as with rows, a part
    never exceeds its whole by rounding."""
    if not (counts % 1).any():
        return counts
    total = max(round(float(counts.sum())), 1)
    counts = np.ceil(counts * (total / counts.sum() / WEIGHT_STEP)) * WEIGHT_STEP
    counts.flat[counts.argmax()] -= counts.sum() - total
    return np.asarray(counts)


class Histogram(NamedTuple):
    """`counts` has an axis for each of the `columns`. The first `n_x` of those are of x.

    On each side, the most telling column comes first. With weights, the counts are sums of weights
    whose mean is 1.
    """

    columns: tuple[BinnedColumn, ...]
    n_x: int
    counts: NDArray[Any]
    # The rows that were tested. If the counts add up to fewer, they are a sample's.
    n_samples: int

    @classmethod
    def of(
        cls, columns: Iterable[BinnedColumn], n_x: int, counts: NDArray[Any], n_samples: int
    ) -> "Histogram":
        """Hold the counts in the smallest type that fits: loops keep thousands of results."""
        small = counts.astype(np.min_scalar_type(int(counts.max())))
        return cls(tuple(columns), n_x, small if (small == counts).all() else counts, n_samples)

    @property
    def n_counted(self) -> int:
        return round(float(self.counts.sum()))

    @property
    def table(self) -> Floats:
        """The counts with a row for each cell of x's columns, and a column for each of y's."""
        return np.asarray(self.counts.reshape(math.prod(self.counts.shape[: self.n_x]), -1), float)

    def margin(self, axis: int) -> Floats:
        others = tuple(other for other in range(self.counts.ndim) if other != axis)
        return np.asarray(self.counts.sum(axis=others, dtype=float))

    def without_empty_bins(self) -> "Histogram":
        """Two labels also get their order."""
        filled = [np.flatnonzero(self.margin(axis)) for axis in range(self.counts.ndim)]
        for column, bins in zip(self.columns, filled, strict=True):
            own = column._replace(extremes=column.extremes[bins])
            if own.two_labels and own.span(slice(1))[0] != own.two_labels[0]:
                bins[:] = bins[::-1].copy()
        pairs = zip(self.columns, filled, strict=True)
        columns = tuple(column._replace(extremes=column.extremes[bins]) for column, bins in pairs)
        return self._replace(
            columns=columns, counts=_exactly_summable(self.counts[np.ix_(*filled)].astype(float))
        )

    def leading(self, most: int) -> "Histogram":
        """Keep the first `most` columns of each side, and sum over the others."""
        kept = (*range(self.n_x)[:most], *range(self.n_x, self.counts.ndim)[:most])
        counts = self.counts.sum(axis=tuple(set(range(self.counts.ndim)).difference(kept)))
        columns = tuple(self.columns[axis] for axis in kept)
        return Histogram(columns, min(self.n_x, most), counts, self.n_samples)

    def even_mergers(self, sizes: Sequence[int]) -> list[Indices]:
        """Return for each column a `merger` into bins of about equal counts."""
        return [
            # Labels that are pooled already count as the rarest.
            column.merger(self.margin(axis) * column.is_nameable(), size, fine_tails=False)
            for axis, (column, size) in enumerate(zip(self.columns, sizes, strict=True))
        ]

    def merged(self, mergers: Sequence[Indices]) -> "Histogram":
        counts = self.counts
        for axis, own in enumerate(mergers):
            members = np.eye(int(own.max()) + 1)[own]
            counts = np.moveaxis(np.tensordot(counts, members, (axis, 0)), -1, axis)
        columns = tuple(map(BinnedColumn.merged, self.columns, mergers))
        return self._replace(columns=columns, counts=counts)
