"""NFSIC on grids of features: every group of x's features against every group of y's.

Each side's features depend on that side alone, so no rows are held out.
"""

import numpy as np

from fsic_fast._core._cells import Grid, Side, harmonic_tail
from fsic_fast._general._features._weights import SAME_KIND_BONUS, kind_weights
from fsic_fast._general._sums._summary import GridSide, GridSummary
from fsic_fast._inference._null import ASYMPTOTIC_ROWS, Null
from fsic_fast._inference._statistic import PermutedValues, Permuter, Statistic
from fsic_fast._typing import Floats, Orders

# For one column a side, the closed form of the grids is near its level from this many rows.
ONE_PAIR_ROWS = 20

# In the units of `Permuter.work`.
WORK_PER_CELL = 12
# A batch of permutations holds its tables or moved features: a few megabytes at this much work.
WORK_PER_BATCH = 2e6


class GridStatistic(Statistic):
    """Its value is ln Σ weight/p over all cells: minus the log of their harmonic mean."""

    def __init__(self, summary: GridSummary, n: int) -> None:
        self.summary, self.n_samples = summary, n
        weights = kind_weights(n)
        self.x, self.y = _side(summary.x, weights, n), _side(summary.y, weights, n)
        self.constant_sides = [name for name, s in (("x", self.x), ("y", self.y)) if not s.count]
        if not self.constant_sides:
            self.grid = Grid(self.x, self.y, n, SAME_KIND_BONUS)
            self.value = float(self.grid.log_inverse_p(summary.covariances[None])[0])

    def permuter(self) -> Permuter | None:
        permuted = self.summary.permuted
        if permuted is None:
            return None
        work = permuted.work + WORK_PER_CELL * self.x.count * self.y.count

        def prepare(n_threads: int) -> PermutedValues:
            covariances = permuted.prepare()

            def values(orders: Orders) -> Floats:
                n_parts = min(len(orders), 1 + int(len(orders) * work / WORK_PER_BATCH))
                parts = np.array_split(orders, n_parts)
                return np.concatenate(
                    [self.grid.log_inverse_p(covariances(part)) for part in parts]
                )

            return values

        return Permuter(work, permuted.n_bytes, prepare)


def _side(side: GridSide, weights: Floats, n: int) -> Side:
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


class GridNull(Null[GridStatistic]):
    """Each cell's tail allows for rare values already, at some cost in power."""

    def is_asymptotic(self) -> bool:
        grid = self.statistic
        # A flag that is set in a share p of the rows has a rarity of about 1/p. So below this
        # many rows, the rare values of the two sides are not expected to coincide even once.
        x, y = (side.rarities[side.weights.argmax()] for side in (grid.x, grid.y))
        fewest = ONE_PAIR_ROWS if grid.summary.is_one_pair else ASYMPTOTIC_ROWS
        return bool(grid.n_samples >= max(x * y, fewest))

    def asymptotic_tail(self) -> float:
        return harmonic_tail(self.statistic.value, self.statistic.grid.entropy)
