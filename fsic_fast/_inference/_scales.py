"""Default kernel widths, which no unit, offset or outlier affects."""

from dataclasses import dataclass

import numpy as np

from fsic_fast._input._pair import Pair
from fsic_fast._input._tables import Table
from fsic_fast._typing import Flags, Floats

SAMPLE_ROWS = 512
SAMPLE_PAIRS = 2048


@dataclass(frozen=True)
class ColumnScales:
    """Each column's median and spread: its interquartile range, or failing that its range.

    Rare values have no interquartile range. Their standard deviation would blow them
    up until they drown every other column, which the range does not.
    """

    median: Floats
    spread: Floats
    has_quartiles: Flags

    @classmethod
    def of(cls, sample: Floats) -> "ColumnScales":
        ordered = np.sort(sample, axis=0)
        quartile = len(ordered) // 4
        with np.errstate(over="ignore"):
            inner, outer = ordered[-1 - quartile] - ordered[quartile], ordered[-1] - ordered[0]
        spread = np.minimum(np.where(inner > 0, inner, outer), np.finfo(float).max)
        return cls(ordered[len(ordered) // 2], spread, inner > 0)


def column_spreads(pair: Pair, table: Table, sample: Floats) -> Floats:
    """Return positive spreads. A column that is constant in the sample is read in full."""
    spread = ColumnScales.of(sample).spread
    unseen = np.flatnonzero(spread == 0)
    if len(unseen) and len(sample) < pair.n_samples:
        for start, block in table.scan():
            kept = np.delete(block[:, unseen], pair.skipped_in(start, start + len(block)), axis=0)
            reach = np.abs(kept - sample[0, unseen]).max(axis=0, initial=0)
            spread[unseen] = np.maximum(spread[unseen], reach)
        if not np.isfinite(spread).all():
            pair.refuse_bad_value()
    return np.where(spread > 1e-300, spread, 1.0)


def median_distance(sample: Floats, scale: Floats) -> float:
    """Return the median positive distance between rows, which come in random order.

    Leaving out zeros keeps the width positive when most rows are equal.
    """
    n_lags = min(len(sample) - 1, max(1, SAMPLE_PAIRS // len(sample)))
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = (sample - sample[0]) * scale
        steps = (scaled[lag:] - scaled[:-lag] for lag in range(1, n_lags + 1))
        squared = np.concatenate([np.einsum("ij,ij->i", step, step) for step in steps])
    positive = np.sort(squared[(squared > 0) & np.isfinite(squared)])
    return float(np.sqrt(positive[len(positive) // 2])) if len(positive) else 1.0


def default_bandwidth(pair: Pair, table: Table, sample: Floats) -> Floats:
    """Apply the median heuristic to columns that are put on one scale first."""
    spread = column_spreads(pair, table, sample)
    return spread * median_distance(sample, 1 / spread)
