"""y by range or label of x, in the user's own units."""

from typing import Any, NamedTuple

import numpy as np

from fsic_fast._data._schema import OTHER
from fsic_fast._general._findings._histogram import BinnedColumn, Histogram, as_date, merger
from fsic_fast._typing import Flags, Floats

# A column of numbers is cut into this many ranges, unless it has at most that many values.
N_RANGES, FEW_VALUES = 10, 12
# An ordered category keeps up to this many labels apart.
MAX_ORDERED_LABELS = 64
# The mean of fewer rows is too often the highest by chance.
NAMED_ROWS = 10


class ProfileSums(NamedTuple):
    """What a test keeps for its profile."""

    # Of one column a side.
    histogram: Histogram
    # The sum of a numeric y in each bin of x. Without it, a mean is estimated from y's bins.
    totals: Floats | None = None
    # The same for what the given columns predict, with a column for each bin of a y of labels.
    expected: Floats | None = None
    # The rows in each bin of x, if the other sums are weighted.
    rows: Floats | None = None


class Profile(NamedTuple):
    """Arrays with a row for each range or label of x."""

    x: BinnedColumn
    y: BinnedColumn
    rows: Floats
    # y's labels, each with a column of shares in `values`; None for one column of means.
    labels: tuple[str, ...] | None
    values: Floats
    expected: Floats | None
    # The share of the rows in which a numeric y is missing, if it ever is.
    missing: Floats | None
    # If the figures are estimates, the rows that they rest on.
    estimated_from: int | None
    # The share of the weight, if there are weights.
    weight: Floats | None

    @classmethod
    def of(cls, sums: ProfileSums) -> "Profile":
        histogram, (x, y) = sums.histogram, sums.histogram.columns
        table = histogram.table
        ranges = _ranges(x, table.sum(axis=1))
        is_seen = table.any(axis=1)
        x = x._replace(extremes=x.extremes[: len(table)][is_seen]).merged(ranges)

        def by_range(values: Floats) -> Floats:
            found = np.zeros((len(x.extremes), values.shape[1]))
            np.add.at(found, ranges, values[is_seen])
            return found

        counts, scale = by_range(table), histogram.n_samples / histogram.n_counted
        rows, is_exact, missing, labels = counts.sum(axis=1), scale == 1, None, None
        is_filled = table.sum(axis=0)[:, None] > 0
        y = y._replace(extremes=np.where(is_filled, y.extremes[: len(table.T)], [np.inf, -np.inf]))
        with np.errstate(all="ignore"):  # As in a groupby, a mean may be infinite or NaN.
            expected = None if sums.expected is None else by_range(sums.expected)
            if y.levels is None:
                is_gap = y.is_gap()
                divisors = counts[:, ~is_gap].sum(axis=1, keepdims=True)
                missing = 1 - divisors[:, 0] / rows if counts[:, is_gap].any() else None
                if sums.totals is None:
                    is_used = table.any(axis=0) & ~is_gap
                    lows, highs = y.extremes[is_used].T
                    totals = counts[:, is_used] @ (lows / 2 + highs / 2)[:, None]
                    is_exact &= bool((lows == highs).all())
                else:
                    totals = by_range(sums.totals[: len(table), None])
            else:
                labels, members = _labels(y, table.sum(axis=0))
                divisors, totals = rows[:, None], counts @ members
                expected = None if expected is None else expected @ members
            values, expected = totals / divisors, None if expected is None else expected / divisors
        estimated_from = None if is_exact else histogram.n_counted
        weight = None
        if sums.rows is not None:
            weight, rows = rows / rows.sum(), by_range(sums.rows[: len(table), None])[:, 0]
        return cls(x, y, rows * scale, labels, values, expected, missing, estimated_from, weight)

    def span(self, place: int) -> tuple[Any, ...]:
        return self.x.span(slice(place, place + 1)) if self.x.is_nameable()[place] else (OTHER,)

    def is_named(self, column: int) -> Flags:
        """Tell which ranges or labels a sentence may name for a `column` of the values."""
        is_common = self.rows >= min(NAMED_ROWS, float(np.median(self.rows)))
        return self.x.is_nameable() & np.isfinite(self.values[:, column]) & is_common

    def extremes(self, column: int) -> tuple[int, ...]:
        """Return the places of the highest and the lowest of those, if there are two."""
        places = np.flatnonzero(self.is_named(column))
        ranked = places[np.argsort(self.values[places, column], kind="stable")].tolist()
        return (ranked[-1], ranked[0]) if len(ranked) > 1 else ()

    def entries(self) -> list[dict[str, Any]]:
        entries = []
        for place, rows in enumerate(self.rows.tolist()):
            entry = {
                "x": self.span(place),
                "rows": round(rows),
                "y": self.spelled(self.values[place]),
            }
            if self.expected is not None:
                entry["expected"] = self.spelled(self.expected[place])
            if self.weight is not None:
                entry["weight"] = float(self.weight[place])
            if self.missing is not None:
                entry["missing"] = float(self.missing[place])
            if self.estimated_from:
                entry["estimated_from"] = self.estimated_from
            entries.append(entry)
        return entries

    def spelled(self, values: Floats) -> Any:
        if self.labels is not None:
            return dict(zip(self.labels, values.tolist(), strict=True))
        if not self.y.is_date:
            return float(values[0])
        return as_date(float(values[0]), 0) if np.isfinite(values[0]) else np.datetime64("NaT")


def _ranges(x: BinnedColumn, counts: Floats) -> Any:
    """Number the range of each bin that has rows. Pooled labels, or the gaps, come last."""
    x = x._replace(extremes=x.extremes[: len(counts)][counts > 0])
    is_last, counts = x.is_gap() | ~x.is_nameable(), counts[counts > 0]
    own = counts[~is_last]
    if x.is_ordered:
        most = FEW_VALUES if x.levels is None else MAX_ORDERED_LABELS
        places = merger(
            own, most if len(own) <= most else N_RANGES, is_ordered=True, fine_tails=False
        )
    else:
        assert x.levels
        names = [x.levels[int(code)] for code in x.extremes[~is_last, 0]]
        places = np.argsort(sorted(range(len(names)), key=names.__getitem__))
    ranges = np.full(len(counts), places.max(initial=-1) + 1)
    ranges[~is_last] = places
    return ranges


def _labels(y: BinnedColumn, counts: Floats) -> tuple[tuple[str, ...], Floats]:
    """Return y's labels, in their order or by the alphabet, and which bins belong to each."""
    bins, is_nameable = np.flatnonzero(counts).tolist(), y.is_nameable()
    spans = (y.span(slice(own, own + 1)) if is_nameable[own] else (OTHER,) for own in bins)
    names = [span[0] if len(span) == 1 else f"{span[0]} to {span[-1]}" for span in spans]
    labels = names if y.is_ordered else sorted(names, key=lambda name: (name == OTHER, name))
    places = {label: place for place, label in enumerate(dict.fromkeys(labels))}
    members = np.zeros((len(counts), len(places)))
    members[bins, [places[name] for name in names]] = 1
    return tuple(places), members
