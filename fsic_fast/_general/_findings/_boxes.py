"""The search for boxes in a histogram that hold far more rows than expected, or far fewer."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from fsic_fast._general._findings._histogram import Histogram
from fsic_fast._typing import Flags, Floats

# The search starts from the best cells of grids with this many steps for each column.
STARTING_STEPS, STARTS_PER_GRID = (2, 5, 16), 2
MAX_SWEEPS = 8
# A box is easier to read if it holds rows, and if it names few columns.
DEFICIT_WEIGHT, COLUMN_WEIGHT = 0.5, 0.85
# The best of all boxes has about this G² by chance.
CHANCE_G2 = 25


class Box(NamedTuple):
    bins: tuple[Flags, ...]
    observed: float
    expected: float
    # The likelihood ratio G² of its 2 × 2 table: in x's part or not, and in y's or not.
    # It is net of the `_choice_cost` of its sets of labels.
    g2: float
    score: float


class BoxSearch:
    """Coordinate ascent over one column's bins at a time.

    A box covers at most `most_share` of the rows on each side: its complement says the same.
    """

    def __init__(self, histogram: Histogram, most_share: float = 0.5) -> None:
        self._histogram, self._n = histogram, histogram.n_counted
        # A median may split an odd number of rows.
        self._most_rows = most_share * self._n + 0.5
        counts, n_x = histogram.counts, histogram.n_x
        self._margins = (
            counts.sum(axis=tuple(range(n_x, counts.ndim))),
            counts.sum(axis=tuple(range(n_x))),
        )
        self._taken = np.zeros(counts.shape)

    def next_box(self) -> Box | None:
        """Return the best box that overlaps no earlier one."""
        boxes = [self._climb(start) for steps in STARTING_STEPS for start in self._starts(steps)]
        best = max(boxes, key=lambda box: box.score, default=None)
        if best:
            self._taken[np.ix_(*best.bins)] = 1
        return best

    def _score(
        self, observed: Floats, in_x: Floats | float, in_y: Floats | float, cost: Floats | float = 0
    ) -> Floats:
        """Return ln(1 + area·likelihood ratio), or 0 for a box that is not allowed.

        There are about 1/area boxes of one size, so the best small one owes more to chance.
        """
        n, g2 = self._n, _g2(observed, in_x, in_y, self._n) - cost
        area = np.maximum(in_x * in_y, 1) / self._most_rows**2
        is_allowed = (g2 > 0) & (np.maximum(in_x, in_y) <= self._most_rows)
        weight = np.where(observed * n > in_x * in_y, 1, DEFICIT_WEIGHT)
        return np.asarray(is_allowed * weight * np.logaddexp(0, g2 / 2 + np.log(area)))

    def _starts(self, steps: int) -> list[list[Flags]]:
        histogram, columns = self._histogram, self._histogram.columns
        sizes = [steps if column.is_ordered else len(column.extremes) for column in columns]
        mergers = histogram.even_mergers(sizes)
        barred = self._taken.copy()
        for axis, column in enumerate(columns):
            np.moveaxis(barred, axis, 0)[~column.is_nameable()] = 1
        coarse = histogram.merged(mergers)
        table, is_free = coarse.table, histogram._replace(counts=barred).merged(mergers).table == 0
        scores = is_free * self._score(table, table.sum(axis=1)[:, None], table.sum(axis=0))
        best = np.argsort(-scores, axis=None, kind="stable")[:STARTS_PER_GRID]
        cells = zip(
            *np.unravel_index(best[scores.flat[best] > 0], coarse.counts.shape), strict=True
        )
        return [[own == index for own, index in zip(mergers, cell, strict=True)] for cell in cells]

    def _climb(self, bins: list[Flags]) -> Box:
        score = 0.0
        for _ in range(MAX_SWEEPS):
            before = score
            for axis in range(len(bins)):
                bins[axis], score = self._best_along(bins, axis)
            if score <= before:
                break
        n_x = self._histogram.n_x
        observed = float(_inside(self._histogram.counts, bins))
        in_x, in_y = map(_inside, self._margins, (bins[:n_x], bins[n_x:]))
        g2 = float(_g2(np.array(observed), in_x, in_y, self._n)) - self._cost(bins)
        return Box(tuple(bins), observed, float(in_x * in_y) / self._n, g2, score)

    def _cost(self, bins: list[Flags], free: int = -1) -> float:
        """Sum the `_choice_cost` of a box over every axis but the `free` one."""
        return sum(
            float(_choice_cost(own.sum(), len(own)))
            for axis, (own, column) in enumerate(zip(bins, self._histogram.columns, strict=True))
            if axis != free and not column.is_ordered
        )

    def _best_along(self, bins: list[Flags], axis: int) -> tuple[Flags, float]:
        histogram, n_x = self._histogram, self._histogram.n_x
        column, side = histogram.columns[axis], int(axis >= n_x)
        parts = bins[:n_x], bins[n_x:]
        observed = _inside(histogram.counts, bins, axis)
        own = _inside(self._margins[side], parts[side], axis - side * n_x)
        other = float(_inside(self._margins[1 - side], parts[1 - side]))
        places = np.arange(len(own))
        if column.is_ordered:
            # Move one end, or the other.
            first, last = np.flatnonzero(bins[axis])[[0, -1]]
            choices = np.vstack(
                [
                    (places >= first) & (places <= places[first:, None]),
                    (places <= last) & (places >= places[: last + 1, None]),
                ]
            )
        else:
            # The best set of labels has those with the highest ratios, or with the lowest.
            ratios = observed / np.maximum(own, 1)
            choices = np.vstack([ratios >= ratios[:, None], ratios <= ratios[:, None]])
        is_taken = _inside(self._taken, bins, axis) > 0
        choices &= column.is_nameable() & (column.is_ordered | ~is_taken)
        choices = np.vstack([bins[axis], choices, np.ones(len(own), bool)])
        n_named = sum(not each.all() for each in bins) - (not bins[axis].all())
        sums = choices @ np.column_stack([observed, own, is_taken, np.ones(len(own))])
        cost = self._cost(bins, axis) + (
            0 if column.is_ordered else _choice_cost(sums[:, 3], len(own))
        )
        scores = self._score(sums[:, 0], sums[:, 1], other, cost) * (sums[:, 2] == 0)
        scores *= COLUMN_WEIGHT ** (n_named + (sums[:, 3] < len(own)))
        best = int(scores.argmax())
        return choices[best], float(scores[best])


def _choice_cost(k: Floats | int, n_labels: int) -> Floats:
    """Return the G² that the best set of k labels may owe to chance, beyond the best single one.

    It is Bonferroni's 2·ln(C(L, k)/L). Without it, half of many labels always make a strong box.
    """
    log_sets = -special.betaln(k + 1, n_labels - k + 1) - math.log(n_labels + 1)
    return np.asarray(2 * np.maximum(log_sets - math.log(n_labels), 0))


def _inside(counts: Floats, bins: list[Flags], free: int = -1) -> Floats:
    """Sum the counts in a box, over every axis but the `free` one."""
    for axis in reversed(range(len(bins))):
        if axis != free:
            counts = counts @ bins[axis] if axis > free else bins[axis] @ counts
    return counts


def _g2(observed: Floats, in_x: Floats | float, in_y: Floats | float, n: float) -> Floats:
    def entropy_terms(*counts: Floats | float) -> Floats:
        return np.asarray(sum(special.xlogy(count, count) for count in counts))

    cells = entropy_terms(observed, in_x - observed, in_y - observed, n - in_x - in_y + observed)
    margins = entropy_terms(in_x, n - in_x, in_y, n - in_y)
    return np.asarray(2 * np.maximum(cells - margins + n * math.log(n), 0))
