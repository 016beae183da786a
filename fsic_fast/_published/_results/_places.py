"""Places: ranges around NFSIC's locations, with the rows that they hold and should hold."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import kl_div

from fsic_fast._published._features._locations import Locations
from fsic_fast._published._results._kept_rows import KeptRows
from fsic_fast._published._results._ranges import RankedColumn
from fsic_fast._typing import Floats, Indices

Mask: TypeAlias = NDArray[np.bool_]
# Plain data, as `NFSICResult.where` describes it.
Place: TypeAlias = dict[str, Any]

STARTING_COLUMNS, MAX_SWEEPS = 3, 4
# A range on one more column must multiply the deviance by this, and add that.
GAIN_FACTOR, GAIN = 1.1, 4.0
# Each limit costs this share of the deviance, so that none is set to shut out a stray row.
LIMIT_COST = 0.02
# The z-score that counts need. A sample must be clear beyond what searching it finds by chance.
MIN_Z_OF_ALL_ROWS, MIN_Z_OF_A_SAMPLE = 1.5, 4.5
# A place repeats another if they share more than this of the smaller one.
MAX_OVERLAP = 1 / 3


class Range(NamedTuple):
    first: int
    stop: int
    rows: Mask


class PlaceBox:
    """Ranges on some columns of one side, each of which includes the value nearest a location."""

    def __init__(self, columns: list[RankedColumn], point: Floats) -> None:
        self.centres = {column: column.bin_near(point[column.index]) for column in columns}
        self.ranges: dict[RankedColumn, Range] = {}
        # Several columns start narrow at once: an interaction shows in none of them alone.
        for column in columns[:STARTING_COLUMNS]:
            first, stop = column.ranges_around(self.centres[column])
            share = _in_ranges(column, slice(None), first, stop) / len(column.bins)
            off_centre = np.abs(first + stop - 1 - 2 * self.centres[column]) / column.n_bins
            best = np.argmin(np.abs(share - 0.3) + off_centre / 4 + (share == 1) + (share == 0))
            self._set(column, int(first[best]), int(stop[best]))

    def _set(self, column: RankedColumn, first: int, stop: int) -> None:
        self.ranges[column] = Range(first, stop, column.holds(first, stop))
        if self.ranges[column].rows.all():
            del self.ranges[column]

    def rows(self, ignoring: RankedColumn | None = None) -> Mask:
        inside = np.ones(len(next(iter(self.centres)).bins), dtype=bool)
        for column, limited in self.ranges.items():
            if column is not ignoring:
                inside &= limited.rows
        return inside

    def improve(self, others: Mask, sign: float) -> None:
        """Give each column in turn the range whose count with `others` errs most to `sign`."""
        share = np.count_nonzero(others) / len(others)
        for column, centre in self.centres.items():
            inside, (first, stop) = self.rows(ignoring=column), column.ranges_around(centre)
            observed = _in_ranges(column, inside & others, first, stop)
            expected = _in_ranges(column, inside, first, stop) * share
            deviance = 2 * kl_div(observed, expected) * sign * np.sign(observed - expected)
            deviance *= (1 - LIMIT_COST * (first > 0)) * (1 - LIMIT_COST * (stop < column.n_bins))
            if self.ranges.keys() - {column}:
                deviance[0] = max(deviance[0] * GAIN_FACTOR, deviance[0]) + GAIN
            best = np.argmax(deviance)
            self._set(column, int(first[best]), int(stop[best]))

    def limits(self) -> dict[RankedColumn, tuple[int, int]]:
        return {column: self.ranges[column][:2] for column in self.centres if column in self.ranges}

    def conditions(self) -> dict[str, dict[str, Any]]:
        return {column.name: column.condition(*ends) for column, ends in self.limits().items()}


def find_places(kept: KeptRows, locations: Locations, signs: dict[int, float]) -> dict[int, Place]:
    """Return a place for each location in `signs` whose sign the rows bear out, in that order."""
    # A file's sample has rows that were neither trained on nor tested, and so never checked.
    if not all(np.isfinite(codes).all() for codes in (*kept.x.values(), *kept.y.values())):
        return {}
    sides = [
        [RankedColumn(schema, side, index, codes) for index, codes in columns.items()]
        for schema, side, columns in zip(locations._schemas, "xy", (kept.x, kept.y), strict=True)
    ]
    points = [s.codes_of(p) for s, p in zip(locations._schemas, locations._points, strict=True)]
    places: dict[int, Place] = {}
    distinct: list[tuple[Mask, Mask]] = []
    for location, sign in signs.items():
        x, y = (PlaceBox(side, codes[location]) for side, codes in zip(sides, points, strict=True))
        for _ in range(MAX_SWEEPS):
            before = x.limits(), y.limits()
            x.improve(y.rows(), sign)
            y.improve(x.rows(), sign)
            if before == (x.limits(), y.limits()):
                break
        rows = in_x, in_y = x.rows(), y.rows()
        observed, expected = _counts(*rows)
        least_z = MIN_Z_OF_ALL_ROWS if kept.is_whole else MIN_Z_OF_A_SAMPLE
        # With both margins fixed, a count varies less than a Poisson one, by this factor.
        variance = (1 - in_x.mean()) * (1 - in_y.mean())
        deviance = 2 * kl_div(observed, expected)
        if sign * (observed - expected) <= 0 or deviance < least_z**2 * variance:
            continue
        repeats = any(_overlap(rows, other) for other in distinct)
        distinct += [] if repeats else [rows]
        scale = kept.n_represented / len(in_x)
        places[location] = {
            "x": x.conditions(),
            "y": y.conditions(),
            "observed": round(observed * scale),
            "expected": expected * scale,
            "n_rows": kept.n_represented,
            "n_counted": len(in_x),
            "repeats": repeats,
        }
    return places


def _in_ranges(column: RankedColumn, rows: Mask | slice, first: Indices, stop: Indices) -> Floats:
    below = np.zeros(column.n_bins + 1)
    below[1:] = np.bincount(column.bins[rows], minlength=column.n_bins).cumsum()
    return np.asarray(below[stop] - below[first])


def _counts(in_x: Mask, in_y: Mask) -> tuple[int, float]:
    """Return the rows that are in both, and how many independence predicts."""
    n_x, n_y, observed = (int(np.count_nonzero(rows)) for rows in (in_x, in_y, in_x & in_y))
    return observed, n_x * n_y / len(in_x)


def _overlap(one: tuple[Mask, Mask], other: tuple[Mask, Mask]) -> bool:
    """Compare the expected rows too, as a gap has no others."""
    shared = _counts(one[0] & other[0], one[1] & other[1])
    return bool((shared > MAX_OVERLAP * np.minimum(_counts(*one), _counts(*other))).any())
