"""Turns ``weights=`` and ``counts=`` into the rows that are tested."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fsic_fast._core._memory import check_memory
from fsic_fast._data._batches import as_row_set
from fsic_fast._data._each_column import as_columns, coded_columns
from fsic_fast._data._given import as_given
from fsic_fast._data._inputs import Inputs
from fsic_fast._data._pair import TooFewRowsError
from fsic_fast._data._row_models import TimeSeries, vouches
from fsic_fast._data._samples import MAX_HELD_ROWS, spread_positions
from fsic_fast._data._weights import NO_ROWS_LEFT, check_total, unless_equal
from fsic_fast._general._adjustment._layout import layout_of
from fsic_fast._general._side import BYTES_PER_FEATURE
from fsic_fast._typing import Indices

# Up to this mean count, repeating the rows takes less memory than a test on their blocks does.
SMALL_COUNT = 4


@contextmanager
def weighed(inputs: Inputs) -> Iterator[Inputs]:
    """Yield the inputs without the rows that count for nothing, and with checked arrays.

    Counts are left only if the table that they stand for is long, and sums can serve its test.
    """
    if not inputs.is_weighed:
        yield inputs
        return
    vouches(inputs.rows)
    inputs = inputs.checked()
    weights, counts, is_series = inputs.weights, inputs.counts, isinstance(inputs.rows, TimeSeries)
    repeats = np.ones(inputs.n_rows) if counts is None else counts
    if not (repeats * (True if weights is None else weights > 0)).any():
        raise TooFewRowsError(NO_ROWS_LEFT)
    if weights is not None and not is_series:  # In a series, such a row stays as a gap.
        repeats = repeats * (weights > 0)
    check_total(repeats.sum())
    rows = np.flatnonzero(repeats)
    if counts is not None:
        inputs = inputs._replace(rows=inputs.rows or "independent")
        is_short = repeats.sum() <= max(MAX_HELD_ROWS, SMALL_COUNT * len(rows))
        if is_short or is_series or _needs_fit(inputs, repeats.astype(np.int64)):
            _check_room(inputs, repeats.sum())
            inputs, rows = inputs._replace(counts=None), rows.repeat(repeats[rows].astype(np.int64))
    with inputs.in_rows(rows) as kept:
        yield kept._replace(weights=unless_equal(kept.weights))


def _needs_fit(inputs: Inputs, counts: Indices) -> bool:
    """Tell from a sample of the long table whether any of what is given is fitted as a number."""
    if inputs.given is None:
        return False
    ends = counts.cumsum()
    rows = ends.searchsorted(spread_positions(int(ends[-1]), MAX_HELD_ROWS), "right")
    with inputs.in_rows(rows) as sample:
        given = as_given(sample.given, len(rows), "omit")
        tested = coded_columns(*map(as_columns, sample.sides, "xy"))
        return bool(given and layout_of(given, None, tested).numbers)


def _check_room(inputs: Inputs, n_rows: float) -> None:
    width = sum(as_row_set(own, name).shape[1] for name, own in inputs.by_name().items())
    check_memory(
        BYTES_PER_FEATURE * width * n_rows,
        f"the {n_rows:,.0f} rows that the counts stand for",
        "only a TimeSeries and given numbers need them one by one, so give ranges as labels",
    )
