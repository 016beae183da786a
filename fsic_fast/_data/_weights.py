"""``weights=`` and ``counts=``: how much each row counts."""

from collections.abc import Callable

import numpy as np

from fsic_fast._data._each_column import as_columns
from fsic_fast._data._pair import GOLDEN_RATIO
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._typing import Data, Floats

# The tails were checked up to this many rows, which double precision still counts exactly.
MAX_COUNTED_ROWS = 10**12
# A row of the usual weight appears this often among the quantiles.
QUANTILES_PER_ROW = 4
NO_ROWS_LEFT = "no row has a weight and a count above 0, so none is left to test"


def as_weights(
    values: Data, name: str, n_rows: int, place: Callable[[int], str] = "row {}".format
) -> Floats:
    """Check the argument "weights" or "counts". `place` tells where a row is."""
    source = as_columns(values, name)
    if source.schema.width != 1:
        raise ValueError(f"{name} has {source.schema.width} columns; it needs one number a row")
    if source.n_rows != n_rows:
        raise ValueError(f"{name} has {source.n_rows} values, but there are {n_rows} rows")
    weights = source.read(0)
    if not isinstance(weights, np.ndarray) or source.dates:
        raise TypeError(f"{name} must be numbers, and not text, labels or dates")
    faults = {"missing": np.isnan(weights), "infinite": np.isinf(weights), "negative": weights < 0}
    if name == "counts":
        faults["not whole (sampling weights go in weights=)"] = np.floor(weights) != weights
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise ValueError(
                f"{name} has a value that is {fault}, in {place(int(is_faulty.argmax()))}. "
                "A value of 0 drops its row"
            )
    return np.asarray(weights)


def check_total(total: float) -> None:
    if total > MAX_COUNTED_ROWS:
        raise ValueError(f"counts add up to {total:.3g} rows; the limit is {MAX_COUNTED_ROWS:.0e}")


def unless_equal(weights: Floats | None) -> Floats | None:
    """Equal weights say nothing. Others get the largest value 1, so that their sum is finite."""
    if weights is None or not len(weights) or weights.min() == weights.max():
        return None
    return np.asarray(weights / weights.max())


def weighted_quantiles(columns: Floats, weights: Floats) -> Floats:
    """Return evenly spaced quantiles of each of the `columns`, of shape (columns, rows).

    They serve as a sample of the population that the weights stand for. NaN is left out.
    """
    count = min(QUANTILES_PER_ROW * columns.shape[1], MAX_SAMPLED)
    # No sum of weights falls on these, where its rounding would decide.
    levels = (np.arange(count) + 1 / GOLDEN_RATIO) / count
    found = np.full((len(columns), count), np.nan)
    for out, column, own in zip(
        found, columns, np.broadcast_to(weights, columns.shape), strict=True
    ):
        order = np.argsort(column)[: np.count_nonzero(column == column)]
        if len(order):
            below = own[order].cumsum()
            out[:] = column[order[below.searchsorted(levels * below[-1])]]
    return found
