"""What the order of the rows and their copies cost each pair of columns."""

from dataclasses import dataclass

import numpy as np

from fsic_fast._data._row_dependence._copies import MIN_KEY_VALUES, copy_inflation
from fsic_fast._data._row_dependence._order import (
    MIN_ORDERED_ROWS,
    WHITE,
    Series,
    clear_zscore,
    doubt_of,
    glance,
    inflation_of,
)
from fsic_fast._data._row_dependence._samples import (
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
from fsic_fast._typing import Flags, Floats

# A first look takes this many rows, or that share of them, and so a twentieth of a test's time.
QUICK_ROWS, QUICK_SHARE = 4096, 16
# Rough scores show less than ranks do, so the first look passes a column only under this z-score.
SURELY_WHITE = 1.0
# Each key is compared with every column.
MAX_KEYS = 32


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
    copies = copy_inflation(samples.by_value, samples.layout, is_adjusted=False)
    return Observation(
        order_of(samples.series, samples.stop - samples.start, samples.layout), copies
    )


def observe(reader: RowReader, layout: Layout) -> Observation:
    """Look at rows that can be read again. Mostly a glance at one side settles their order."""
    order = None
    if may_be_ordered(reader, layout):
        order = order_of(series_of(reader, layout), reader.n_rows, layout)
    return Observation(order, copies_of(reader, layout, is_adjusted=False))


def series_of(reader: RowReader, layout: Layout) -> list[Floats]:
    columns = range(len(layout.is_label))
    return [reader.take(columns, rows) for rows in series_rows(reader.n_rows, layout.series_rows)]


def may_be_ordered(reader: RowReader, layout: Layout) -> bool:
    n, sides = reader.n_rows, sorted({layout.x, layout.y}, key=lambda own: (len(own), own.start))

    size = min(max(QUICK_ROWS, n // QUICK_SHARE), layout.series_rows)
    for rows in series_rows(n, size) if n >= MIN_ORDERED_ROWS else ():
        zscores = []
        for own in sides:
            values = reader.take(own, rows)
            zscores.append(glance(values, layout.is_label[own.start : own.stop]))
            if zscores[-1] < SURELY_WHITE:
                break
        else:
            if max(zscores) > clear_zscore(values.shape[1]) - (WHITE - SURELY_WHITE) / 2:
                return True
    return False


def order_of(
    series: list[Floats], n_rows: int, layout: Layout, strata: list[Strata] | None = None
) -> Order | None:
    """The `series` are the `series_rows` of so many rows, and each may have its `strata`."""
    shape = len(layout.x), len(layout.y)
    doubt, inflation, is_sorted = np.zeros(shape), np.ones(shape), np.zeros(shape, bool)
    for place, values in enumerate(series):
        if values.shape[1] < MIN_ORDERED_ROWS:
            continue
        x, *others = (
            Series.of(
                values[own.start : own.stop],
                layout.is_label[own],
                strata[place] if strata else None,
            )
            for own in dict.fromkeys([layout.x, layout.y])
        )
        y = others[0] if others else x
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


def copies_of(reader: RowReader, layout: Layout, *, is_adjusted: bool) -> Floats | None:
    # Rows that are at hand can afford a larger sample than a stream keeps.
    repeats, capacity = {}, min(4 * layout.n_values, MAX_VALUES)
    for key in layout.keys:
        counter = count_values(reader, key, capacity)
        if counter.n_rows > counter.n_values >= MIN_KEY_VALUES:
            repeats[key] = counter.n_rows / counter.n_values
    if not repeats:
        return None
    # Keys that repeat more and less often stand for the different tables of a join.
    keys = sorted(repeats, key=repeats.__getitem__)
    samples = (
        ValueSample.of(reader, layout, key, count_values(reader, key, capacity))
        for key in keys[:: -(-len(keys) // MAX_KEYS)]
    )
    return copy_inflation(samples, layout, is_adjusted=is_adjusted)
