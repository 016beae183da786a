"""All the cells of two bases: their statistics, and the score of each."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fsic_fast._core._grids import cell_scores
from fsic_fast._statistics._grids._basis import Basis, Leverages, row_blocks
from fsic_fast._statistics._hsic import permutation_variance, variance_factors
from fsic_fast._typing import Floats, Orders


class Cell(NamedTuple):
    group_x: int
    size_x: int
    group_y: int
    size_y: int


class Finding(NamedTuple):
    kind: str
    columns: tuple[str, str] | None = None


@dataclass(frozen=True)
class Design:
    """What sets a family apart. A cell's p-value is clipped at `largest_pvalue`.

    `prefixes` maps each size to its weight, and `group_weights` repeat over the groups.
    """

    bases: tuple[Basis, Basis]
    prefixes: tuple[Mapping[int, float], Mapping[int, float]]
    weight: float
    describe: Callable[[Cell], Finding]
    largest_pvalue: float = 0.95
    # Sorts a family behind others when findings compete to be the simplest.
    is_vague: bool = False
    group_weights: tuple[float, ...] = (1.0,)


class Family:
    """A cell's statistic is T = (n − 1)‖AᵀB‖² for its orthonormal features A and B.

    Arrays over cells are flat, and leave out the cells that re-pairing cannot change.
    """

    def __init__(self, design: Design, n: int) -> None:
        self.design, self.n = design, n
        self.sides = left, right = tuple(map(Leverages, design.bases, design.prefixes))
        self.n_lines = tuple(basis.n_groups * basis.depth for basis in design.bases)
        cross = np.zeros(self.n_lines)
        for rows in row_blocks(n, max(self.n_lines)):
            a, b = (basis.lines(rows) for basis in design.bases)
            left.add(a)
            right.add(b)
            cross += a.reshape(self.n_lines[0], -1) @ b.reshape(self.n_lines[1], -1).T

        k, l = left.ranks.reshape(-1, 1), right.ranks.reshape(1, -1)
        variances = (n - 1) ** 2 * permutation_variance(
            variance_factors(k, k, left.squares.reshape(k.shape), n),
            variance_factors(l, l, right.squares.reshape(l.shape), n),
            n,
        )
        self._live = np.flatnonzero((variances > 1e-3) & (k * l > 0))
        self.means, self.variances = (k * l).ravel()[self._live], variances.ravel()[self._live]
        self.narrower = np.minimum(k, l).ravel()[self._live]
        self.row_jumps = np.outer(left.jumps(n), right.jumps(n)).ravel()[self._live] / n
        self.pair_jumps = np.sqrt(2 * self.means) / n
        by_size = (
            np.outer(np.resize(design.group_weights, len(s.ranks)), s.weights) for s in self.sides
        )
        weights = np.outer(*by_size).ravel()[self._live]
        self.weights = design.weight * weights / max(weights.sum(), 1e-300)
        self.observed = self._statistics(cross[None])[0]

    def _statistics(self, crosses: Floats) -> Floats:
        (left, right), count = self.sides, len(crosses)
        squares = (crosses * crosses).reshape(count, len(left.ranks), -1, self.n_lines[1])
        sums = (left.summing @ squares).reshape(-1, right.summing.shape[1]) @ right.summing.T
        return np.asarray((self.n - 1) * sums.reshape(count, -1)[:, self._live])

    def scores(self, statistics: Floats) -> Floats:
        return cell_scores(statistics, self.means, self.variances, self.row_jumps, self.pair_jumps)

    def permuted(self) -> Callable[[Orders], Floats]:
        """Return the map from orders of y to statistics. It holds all rows' features."""
        # Double precision here, so that rounding breaks no ties.
        a, b = (
            np.hstack(
                [
                    basis.lines(rows, np.float64).reshape(size, -1)
                    for rows in row_blocks(self.n, size)
                ]
            )
            for basis, size in zip(self.design.bases, self.n_lines, strict=True)
        )
        if len(a) < len(b):
            # Moving the narrower side, the other way, gives the same pairs.
            a = np.ascontiguousarray(a.T)
            return lambda orders: self._statistics((b @ a[_inverses(orders)]).swapaxes(1, 2))
        b = np.ascontiguousarray(b.T)
        return lambda orders: self._statistics(a @ b[orders])

    def cell(self, index: int) -> Cell:
        left, right = self.sides
        i, p, j, q = np.unravel_index(self._live[index], left.ranks.shape + right.ranks.shape)
        return Cell(int(i), int(left.sizes[p]), int(j), int(right.sizes[q]))


def _inverses(orders: Orders) -> Orders:
    inverses = np.empty_like(orders)
    np.put_along_axis(inverses, orders, np.arange(orders.shape[1], dtype=orders.dtype), axis=1)
    return inverses
