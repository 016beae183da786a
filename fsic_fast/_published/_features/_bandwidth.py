"""Default kernel widths, which no unit, offset or outlier affects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fsic_fast._data._pair import Pair
from fsic_fast._data._tables import Table, dense
from fsic_fast._data._warnings import warn
from fsic_fast._typing import Flags, Floats, Sample
from fsic_fast.exceptions import ConstantInputWarning

# Quartiles of this many rows, and the median of this many distances, err by about 5%.
SAMPLE_ROWS, SAMPLE_PAIRS = 512, 2048
# The reciprocal of a smaller spread could overflow.
MIN_SPREAD = 1e-300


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
    def of(cls, sample: Sample) -> "ColumnScales":
        if not isinstance(sample, np.ndarray):
            # Only a column with values in over a quarter of the rows can have quartiles.
            n_rows, n_columns = sample.shape
            full = np.flatnonzero(np.bincount(sample.indices, minlength=n_columns) > n_rows // 4)
            ranges = (sample.max(axis=0) - sample.min(axis=0)).toarray().ravel()
            scales, part = (
                cls(0 * ranges, ranges, np.zeros(n_columns, bool)),
                cls.of(dense(sample[:, full])),
            )
            scales.median[full], scales.spread[full] = part.median, part.spread
            scales.has_quartiles[full] = part.has_quartiles
            return scales
        ordered = np.sort(sample, axis=0)
        quartile = len(ordered) // 4
        with np.errstate(over="ignore"):
            inner, outer = ordered[-1 - quartile] - ordered[quartile], ordered[-1] - ordered[0]
        spread = np.minimum(np.where(inner > 0, inner, outer), np.finfo(float).max)
        if ((inner > 0) & (inner <= MIN_SPREAD)).any():
            warn(
                f"the quartiles of a column are under {MIN_SPREAD:g} apart, which a kernel "
                "cannot tell from a constant; multiply it by a large number",
                ConstantInputWarning,
            )
        return cls(ordered[len(ordered) // 2], spread, inner > 0)


def column_spreads(pair: Pair, table: Table, sample: Sample) -> Floats:
    """Return positive spreads. A column that is constant in the sample is read in full."""
    scales = ColumnScales.of(sample)
    spread, unseen = scales.spread, np.flatnonzero(scales.spread == 0)
    if len(unseen) and sample.shape[0] < pair.n_samples:
        spread[unseen] = table.reach(unseen, scales.median[unseen], pair.skipped)
        if not np.isfinite(spread).all():
            pair.refuse_bad_value()
    return np.where(spread > MIN_SPREAD, spread, 1.0)


def median_distance(sample: Sample, scale: Floats) -> float:
    """Return the median positive distance between rows, which come in random order.

    Leaving out zeros keeps the width positive when most rows are equal.
    """
    n_rows, parts = sample.shape[0], []
    with np.errstate(over="ignore", invalid="ignore"):
        for lag in range(1, min(n_rows, max(1, SAMPLE_PAIRS // n_rows) + 1)):
            steps: Any = (sample[lag:] - sample[:-lag]) * scale
            parts.append((steps * steps).sum(axis=1))
    squared = np.concatenate(parts)
    positive = np.sort(squared[(squared > 0) & np.isfinite(squared)])
    return float(np.sqrt(positive[len(positive) // 2])) if len(positive) else 1.0


def default_bandwidth(pair: Pair, table: Table, sample: Sample) -> Floats:
    """Apply the median heuristic to columns that are put on one scale first."""
    spread = column_spreads(pair, table, sample)
    return spread * median_distance(sample, 1 / spread)
