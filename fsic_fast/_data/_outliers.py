"""Far values, such as a fill value of 1e20, must not set a column's scale, mean or origin."""

import numpy as np

from fsic_fast._core._bins import is_constant
from fsic_fast._data._gaps import GAP
from fsic_fast._typing import Flags, Floats

# A value is far at this many times the usual distance from the median. That is 11 standard
# deviations of normal data, which never reach it, while a nearer value moves a mean only little.
FAR_DISTANCES = 10
# Far values are cut off at this many times the largest near one, so that their squares are finite.
LARGEST = 1e100
# An origin this many times the size of the usual row costs that row 6 of its 16 digits.
LARGEST_ORIGIN = 1e6
LARGEST_FLOAT = float(np.finfo(float).max)


def as_finite(values: Floats) -> Floats:
    """Ready columns for arithmetic: an infinity becomes the farthest number, and a column that is
    constant but for rounding becomes constant. The rows lie along the last axis."""
    lows, highs = (own.reduce(values, axis=-1, initial=np.nan) for own in (np.fmin, np.fmax))
    ranges = list(zip(np.ravel(lows).tolist(), np.ravel(highs).tolist(), strict=True))
    if all(high - low < np.inf and not is_constant(low, high) for low, high in ranges):
        return values
    found = np.clip(values, -LARGEST_FLOAT, LARGEST_FLOAT)
    for column, (low, high) in zip(np.atleast_2d(found), ranges, strict=True):
        column[(column == column) & is_constant(low, high)] = np.nan_to_num(low)
    return found


def half_offsets(column: Floats) -> tuple[Floats, float]:
    """Return each value less the median, and the upper quartile of the distances that are not 0.

    Both are halved, so that no difference overflows. A missing value stays NaN. Where gaps are a
    label, they count for neither.
    """
    present = column[(column == column) & (column != GAP)]
    if not len(present):
        return column * 0, 1.0
    offsets = column / 2 - np.sort(present)[len(present) // 2] / 2
    distances = np.abs(offsets[column != GAP])
    distances = np.sort(distances[distances > 0])
    return offsets, float(distances[3 * len(distances) // 4]) if len(distances) else 1.0


def far_cells(values: Floats) -> Flags:
    """Mark the far values in an array of shape (columns, rows)."""
    is_far = np.empty(values.shape, bool)
    for own, column in zip(is_far, values, strict=True):
        offsets, usual = half_offsets(column)
        own[:] = np.abs(offsets) > FAR_DISTANCES * usual
    return is_far


def scaled(values: Floats, is_far: Flags) -> Floats:
    """Scale each column so that its near values lie between −1 and 1."""
    near = np.where(is_far, 0, np.abs(values))
    scales = np.fmax.reduce(near, axis=1, keepdims=True, initial=np.finfo(float).tiny)
    with np.errstate(over="ignore"):
        return np.clip(values / scales, -LARGEST, LARGEST)


def origin_among(rows: Floats) -> Floats:
    """Return a row to subtract from all others: the first, unless it would take their digits."""
    sizes = np.abs(rows).max(axis=1)
    usual = np.argsort(sizes)[(len(rows) - 1) // 2]
    return np.asarray(rows[usual if sizes[0] / LARGEST_ORIGIN > sizes[usual] else 0])
