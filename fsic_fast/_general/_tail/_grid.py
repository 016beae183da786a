"""NFSIC on grids of features: every group of x's features against every group of y's.

Each side's features depend on that side alone, so no rows are held out.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from fsic_fast._core._cells import Grid, Side, harmonic_tail
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._weights import SAME_KIND_BONUS, kind_weights
from fsic_fast._general._sums._summary import GridSide, GridSummary
from fsic_fast._general._tail._anytime import log_evalue
from fsic_fast._inference._null import ASYMPTOTIC_ROWS, Null
from fsic_fast._inference._statistic import PermutedValues, Permuter, Statistic
from fsic_fast._typing import Floats, Orders

# For one column a side, the closed form of the grids is near its level from this many rows.
ONE_PAIR_ROWS = 20

# In the units of `Permuter.work`.
WORK_PER_CELL = 12
# A batch of permutations holds its tables or moved features: a few megabytes at this much work.
WORK_PER_BATCH = 2e6


class WeightedGrid(NamedTuple):
    """The main grid, or one of pairs. Its `weight` is relative to the main one's."""

    summary: GridSummary
    x: Side
    y: Side
    grid: Grid
    weight: float
    # The side whose pairs it tests, or -1.
    side: int = -1


class GridStatistic(Statistic):
    """Its value is ln Σ weight/p over all cells: minus the log of their harmonic mean."""

    def __init__(self, summary: GridSummary, n: int, inflation: float = 1) -> None:
        self.summary, self.n_samples, self.inflation = summary, n, inflation
        weights = kind_weights(n)
        self.x, self.y = weighted_side(summary.x, weights, n), weighted_side(summary.y, weights, n)
        self.constant_sides = [name for name, s in (("x", self.x), ("y", self.y)) if not s.count]
        if self.constant_sides:
            return
        self.grid = Grid(self.x, self.y, n, SAME_KIND_BONUS, inflation)
        # A side's grid of pairs weighs what its interactions would in the main grid.
        self.parts = [WeightedGrid(summary, self.x, self.y, self.grid, 1)]
        for side, own in summary.of_pairs:
            x, y = weighted_side(own.x, weights, n), weighted_side(own.y, weights, n)
            share = weights[Kind.INTERACTION] / (self.x, self.y)[side].weights.sum()
            if x.count and y.count:
                self.parts.append(WeightedGrid(own, x, y, Grid(x, y, n, 1, inflation), share, side))
        total = sum(part.weight for part in self.parts)
        self._log_shares = [math.log(part.weight / total) for part in self.parts]
        self.entropy = sum(
            part.weight / total * (part.grid.entropy - log_share)
            for part, log_share in zip(self.parts, self._log_shares, strict=True)
        )
        self.value = float(self._values([p.summary.covariances[None] for p in self.parts])[0])

    def _values(self, covariances: list[Floats]) -> Floats:
        terms = zip(self.parts, covariances, self._log_shares, strict=True)
        values = (part.grid.log_inverse_p(own) + log_share for part, own, log_share in terms)
        return reduce(np.logaddexp, values)

    def log_evalue(self) -> float:
        """Return the evidence that holds at any stopping time; see `_anytime`."""
        found = []
        for part, log_share in zip(self.parts, self._log_shares, strict=True):
            x, y, summary = part.x, part.y, part.summary
            is_alike = summary.x.groups.kinds[x.groups, None] == summary.y.groups.kinds[y.groups]
            bonus = SAME_KIND_BONUS if part.side < 0 else 1
            weights = np.outer(x.weights, y.weights) * np.where(is_alike, bonus, 1)
            log_weights = np.log(weights / weights.sum())
            log_pvalues = np.minimum(log_weights - part.grid.cells(summary.covariances)[1], 0)
            freedom = np.outer(x.ranks, y.ranks)
            found.append(log_evalue(log_weights + log_share, log_pvalues, freedom, self.n_samples))
        return float(np.logaddexp.reduce(found))

    def permuter(self) -> Permuter | None:
        permuted = [part.summary.permuted for part in self.parts if part.summary.permuted]
        if not permuted:
            return None
        n_cells = sum(part.x.count * part.y.count for part in self.parts)
        work = sum(own.work for own in permuted) + WORK_PER_CELL * n_cells

        def prepare(n_threads: int) -> PermutedValues:
            covariances = [own.prepare() for own in permuted]

            def values(orders: Orders) -> Floats:
                n_batches = min(len(orders), 1 + int(len(orders) * work / WORK_PER_BATCH))
                batches = np.array_split(orders, n_batches)
                return np.concatenate(
                    [self._values([own(batch) for own in covariances]) for batch in batches]
                )

            return values

        return Permuter(work, sum(own.n_bytes for own in permuted), prepare)


def weighted_side(side: GridSide, weights: Floats, n: int) -> Side:
    groups = side.groups
    return Side(
        side.moments,
        groups.starts,
        groups.stops,
        groups.kinds,
        groups.shares,
        groups.n_values,
        side.kernel_skewness,
        weights,
        n,
    )


def main_rarity(side: Side) -> float:
    """A flag that is set in a share p of the rows has a rarity of about 1/p. So in fewer rows than
    the product of the two sides', their rare values are not expected to coincide even once."""
    return float(side.rarities[side.weights.argmax()])


class GridNull(Null[GridStatistic]):
    """Each cell's tail allows for rare values already, at some cost in power."""

    def is_asymptotic(self) -> bool:
        grid = self.statistic
        fewest = ONE_PAIR_ROWS if grid.summary.is_one_pair else ASYMPTOTIC_ROWS
        return bool(grid.n_samples >= max(main_rarity(grid.x) * main_rarity(grid.y), fewest))

    def asymptotic_tail(self) -> float:
        return harmonic_tail(self.statistic.value, self.statistic.entropy)
