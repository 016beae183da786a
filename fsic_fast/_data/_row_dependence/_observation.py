"""What the order of the rows and their copies cost each pair of columns."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._glance import (
    MIN_ORDERED_ROWS,
    mostly_missing,
    suspects_of_copies,
    suspects_of_order,
)
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._columns import Rows
from fsic_fast._data._row_dependence._copies import Key, copy_inflation, examined
from fsic_fast._data._row_dependence._order import (
    WHITE,
    Series,
    clear_zscore,
    doubt_of,
    inflation_of,
)
from fsic_fast._data._row_dependence._samples import (
    MAX_SERIES_ROWS,
    MAX_VALUES,
    Layout,
    RowReader,
    RowSamples,
    ValueSample,
    count_values,
    series_rows,
)
from fsic_fast._data._row_dependence._sorting import account_for
from fsic_fast._data._strata import Strata
from fsic_fast._typing import Flags, Floats, Indices

# A first look at the order takes this many rows, or that share of them.
QUICK_ROWS, QUICK_SHARE = 4096, 32
# One at ties takes √(this·n) rows, in runs of that many. If a hundredth of the rows are copies, ten
# pairs are expected among them.
TIE_ROWS, TIE_RUN = 1000, 8
# Each key is compared with every column, so their product is at most this, down to that many keys.
KEY_COLUMNS, MIN_KEYS = 512, 4
# With fewer values, the two looks take less time than starting a thread for each.
THREADED_VALUES = 2**19


@dataclass(frozen=True)
class Order:
    """Matrices with an entry for each pair of columns."""

    # From 0 to 1: how clearly both follow the order, in a way that no sort explains.
    doubt: Floats
    # The most by which that can multiply the variance of a covariance.
    inflation: Floats
    # Both follow the order, but as a sort would leave them.
    is_sorted: Flags
    # The samples that showed it, of shape (columns, rows).
    series: list[Floats]
    n_rows: int

    def part(self, x: Indices, y: Indices, *, is_symmetric: bool) -> "Order":
        """Keep the pairs of some columns."""
        block, columns = np.ix_(x, y), x if is_symmetric else np.append(x, len(self.doubt) + y)
        doubt, inflation, is_sorted = (
            self.doubt[block],
            self.inflation[block],
            self.is_sorted[block],
        )
        return Order(
            doubt, inflation, is_sorted, [own[columns] for own in self.series], self.n_rows
        )


@dataclass(frozen=True)
class Observation:
    order: Order | None
    # The rows over the distinct ones that they are worth.
    copies: Floats | None

    @property
    def inflation(self) -> Floats | float:
        """Copies that lie side by side are part of the order, so the larger counts."""
        order = self.order.inflation if self.order else 1.0
        return order if self.copies is None else np.maximum(order, self.copies)

    @property
    def doubt(self) -> Floats | float:
        return self.order.doubt if self.order else 0.0

    # A single test allows for the worst pair of its columns.

    @property
    def most_inflation(self) -> float:
        return max(float(self.order.inflation.max()) if self.order else 1.0, self.most_copies)

    @property
    def most_copies(self) -> float:
        return 1.0 if self.copies is None else float(self.copies.max())

    @property
    def most_doubt(self) -> float:
        return float(self.order.doubt.max()) if self.order else 0.0


INDEPENDENT = Observation(None, None)


def observe_samples(samples: RowSamples | None) -> Observation:
    """Look at what a stream has kept."""
    if not samples:
        return INDEPENDENT
    layout, order = samples.layout, None
    if any(_clearly_ordered(values, layout.is_label) for values in samples.series):
        order = order_of(samples.series, samples.stop - samples.start, layout)
    tied = (own for own in samples.by_value if own.counts.max(initial=0) > 1)
    return Observation(order, copy_inflation(examined(tied, layout), layout, is_adjusted=False))


class Survey(NamedTuple):
    """What a look at each column shows, before any pairs. Mostly a glance settles it."""

    may_be_ordered: bool
    keys: list[Key]
    series_rows: int

    @classmethod
    def of(cls, reader: RowReader, layout: Layout, n_threads: int = 1) -> "Survey":
        is_large = reader.n_rows * len(layout.is_label) > THREADED_VALUES
        looks: list[Any] = [may_be_ordered, keys_of]
        order, keys = map_in_order(
            lambda look: look(reader, layout), looks, n_threads if is_large else 1
        )
        return cls(order, keys, layout.series_rows)

    def among(self, columns: list[int]) -> "Survey":
        return self._replace(keys=[key.among(columns) for key in self.keys])

    def series(self, reader: RowReader, layout: Layout) -> list[Floats]:
        columns = range(len(layout.is_label))
        return [reader.take(columns, rows) for rows in series_rows(reader.n_rows, self.series_rows)]


def observe(reader: RowReader, layout: Layout, survey: Survey) -> Observation:
    """Look at rows that can be read again."""
    order = None
    if survey.may_be_ordered:
        order = order_of(survey.series(reader, layout), reader.n_rows, layout)
    return Observation(order, copy_inflation(survey.keys, layout, is_adjusted=False))


def may_be_ordered(reader: RowReader, layout: Layout) -> bool:
    """Tell whether any column clearly follows the order of the rows."""
    n, gappy = reader.n_rows, set[int]()
    for rows in _quick_rows(n, layout.series_rows):
        for side in layout.sides:
            values = reader.take(side, rows)
            if _clearly_ordered(values, layout.is_label[side.start : side.stop]):
                return True
            gappy.update(side[column] for column in mostly_missing(values))
    # These samples hold little of such a column, and hardly any neighbours.
    return any(
        _clearly_ordered(_first_present(reader, column)[None], layout.is_label[column : column + 1])
        for column in gappy
    )


def _first_present(reader: RowReader, column: int) -> Floats:
    found = np.empty(0)
    for block in reader.scan(column):
        found = np.append(found, block[block == block][: QUICK_ROWS - len(found)])
        if len(found) == QUICK_ROWS:
            break
    return found


def pairs_in_doubt(columns: Floats, is_label: NDArray[np.uint8]) -> list[int]:
    """List the pairs whose order needs an account. The columns are each x, and then each y."""
    n_pairs, samples = len(columns) // 2, _quick_rows(columns.shape[1], MAX_SERIES_ROWS)
    clear = {c % n_pairs for rows in samples for c in _clearly_ordered(columns[:, rows], is_label)}
    if not (pairs := sorted(clear)):
        return []
    x, y = (
        Series.of(columns[own], is_label[own], None) for own in np.add.outer([0, n_pairs], pairs)
    )
    return list(itertools.compress(pairs, doubt_of(x, y).diagonal()))


def _quick_rows(n_rows: int, most: int) -> list[Rows]:
    return series_rows(n_rows, min(max(QUICK_ROWS, n_rows // QUICK_SHARE), most))


def _clearly_ordered(values: Floats, is_label: NDArray[np.uint8]) -> list[int]:
    if not (suspects := suspects_of_order(values)):
        return []
    zscores = Series.of(values[suspects], is_label[suspects], None).zscores
    return list(itertools.compress(suspects, zscores > clear_zscore(values.shape[1])))


def order_of(
    series: list[Floats], n_rows: int, layout: Layout, strata: list[Strata] | None = None
) -> Order | None:
    """The `series` are the `series_rows` of so many rows, and each may have its `strata`."""
    shape = len(layout.x), len(layout.y)
    doubt, inflation, is_sorted = np.zeros(shape), np.ones(shape), np.zeros(shape, bool)
    for place, values in enumerate(series):
        if values.shape[1] < MIN_ORDERED_ROWS:
            continue
        if not (sides := _sides_in_doubt(values, layout, strata[place] if strata else None)):
            continue
        x, y = sides[0], sides[-1]
        seen = doubt_of(x, y)
        if x is y:
            np.fill_diagonal(seen, 0)
        if not seen.any():
            continue
        account = account_for(x, y, seen > 0, is_one_test=layout.is_one_test)
        left = seen * account.doubt
        is_sorted |= (seen == 1) & (left == 0)
        doubt = np.maximum(doubt, left)
        # Each of the spaced rows stands for those up to the next.
        stride = n_rows / values.shape[1] if place else 1
        peaks = 1 + stride * (np.minimum(inflation_of(x, y), account.inflation) - 1)
        inflation = np.maximum(inflation, peaks**left)
    is_sorted &= doubt == 0
    return (
        Order(doubt, inflation, is_sorted, series, n_rows)
        if doubt.any() or is_sorted.any()
        else None
    )


def _sides_in_doubt(values: Floats, layout: Layout, strata: Strata | None) -> list[Series]:
    """Return none if a narrow side is white, and a glance spares the look at most of the other."""

    def series(columns: Sequence[int]) -> Series:
        return Series.of(values[columns], layout.is_label[columns], strata)

    narrow, *others = sorted(layout.sides, key=len)
    found = series(narrow)
    if not others:
        return [found]
    if len(wide := others[0]) > len(narrow) and found.zscores.max() < WHITE and not strata:
        suspects = [wide[own] for own in suspects_of_order(values[wide.start : wide.stop])]
        if not (suspects and doubt_of(series(suspects), found).any()):
            return []
    return [found, series(wide)][:: 1 if narrow == layout.x else -1]


def keys_of(reader: RowReader, layout: Layout) -> list[Key]:
    rows, sides = _rows_for_ties(reader.n_rows), layout.sides if layout.keys else []
    tied = {own[c] for own in sides for c in suspects_of_copies(reader.take(own, rows))}
    keys: list[tuple[int, ...]] = sorted(zip(tied.intersection(layout.keys)))
    # Rows that are at hand can afford a larger sample than a stream keeps.
    capacity = min(8 * layout.n_values, MAX_VALUES)
    most = max(KEY_COLUMNS // len(layout.is_label), MIN_KEYS)
    if len(keys) > most:
        # Keys that repeat more and less often stand for the different tables of a join.
        counters = (count_values(reader, key, capacity) for key in keys)
        repeats = [own.n_rows / own.n_values for own in counters]
        keys = [keys[place] for place in np.argsort(repeats)[:: -(-len(keys) // most)]]
    keys += [layout.joint_key] if layout.joint_key else []
    samples = (ValueSample.of(reader, layout, key, capacity) for key in keys)
    return examined(samples, layout)


@functools.lru_cache(maxsize=16)
def _rows_for_ties(n_rows: int) -> Rows:
    """Take short runs, as copies often lie side by side."""
    n_runs = math.isqrt(TIE_ROWS * n_rows) // TIE_RUN
    if 2 * n_runs * TIE_RUN >= n_rows:
        return slice(None)
    starts = np.random.default_rng(0).choice(n_rows // TIE_RUN, n_runs, replace=False)
    return np.add.outer(TIE_RUN * np.sort(starts), np.arange(TIE_RUN)).ravel()
