"""One statistic from all cells of all families."""

import math

import numpy as np
from scipy import special

from fsic_fast._statistics._base import PermutedValues, Permuter, Statistic
from fsic_fast._statistics._grids._coordinates import coordinates
from fsic_fast._statistics._grids._diffuse import diffuse
from fsic_fast._statistics._grids._family import Family, Finding
from fsic_fast._statistics._grids._ladder import ladder
from fsic_fast._statistics._grids._radial import radial
from fsic_fast._statistics._grids._scan import scan
from fsic_fast._statistics._grids._side import Side
from fsic_fast._typing import Floats, Orders

# Below this many, so many cells sit at their minimum that p-values are clipped at 1/2.
TINY_ROWS = 50
# A cell's tail costs about this many multiply-adds.
WORK_PER_CELL = 2000


def combine(scores: Floats, weights: Floats, lowest_scores: Floats) -> Floats:
    """Return the log of the weighted Cauchy combination along the last axis."""
    log_pvalues = special.log_ndtr(-np.maximum(scores, lowest_scores))
    # Far out, cot(πp) is 1/πp; taking out a common factor keeps that finite.
    lift = np.maximum(-log_pvalues.min(axis=-1, keepdims=True) - 300, 0)
    pvalues = np.exp(np.minimum(log_pvalues + lift, np.where(lift > 0, -1, 0)))
    total = (1 / np.tan(np.pi * pvalues)) @ weights
    return np.asarray(np.log(np.arctan2(1, total) / np.pi) - lift[..., 0])


class GridStatistic(Statistic):
    def __init__(self, x: Side, y: Side) -> None:
        self.n_samples = n = x.n
        self.constant_sides = [side.table.side for side in (x, y) if not len(side.columns)]
        designs = (
            []
            if self.constant_sides
            else [make(x, y) for make in (ladder, coordinates, radial, scan, diffuse)]
        )
        families = (Family(d, n) for d in designs if d and d.bases[0].depth and d.bases[1].depth)
        self.families = [family for family in families if len(family.weights)]
        if not self.families:
            self.constant_sides = self.constant_sides or ["x or y"]
            return
        weights = np.concatenate([family.weights for family in self.families])
        self.weights = weights / weights.sum()
        self.lowest_scores = np.concatenate(
            [
                np.full(len(f.weights), -special.ndtri(f.design.largest_pvalue))
                for f in self.families
            ]
        )
        if n < TINY_ROWS:
            self.lowest_scores[:] = 0
        self.scores = np.concatenate([family.scores(family.observed) for family in self.families])
        self.value = -float(combine(self.scores, self.weights, self.lowest_scores))

        sizes = [family.n_lines for family in self.families]
        work = sum(n * min(size) * (max(size) + 16) for size in sizes) + WORK_PER_CELL * len(
            weights
        )
        self.permutation_work, self.permutation_bytes = work / 8, 16 * n * sum(map(sum, sizes))

    def permuter(self) -> Permuter:
        return Permuter(self.permutation_work, self.permutation_bytes, self._permuted_values)

    def _permuted_values(self, n_threads: int) -> PermutedValues:
        permuted = [(family, family.permuted()) for family in self.families]

        def statistic(orders: Orders) -> Floats:
            # A batch holds its cross products and a moved copy of one side's features.
            n_parts = min(len(orders), 1 + int(len(orders) * self.permutation_work / 2e6))
            return -np.concatenate([batch(part) for part in np.array_split(orders, n_parts)])

        def batch(orders: Orders) -> Floats:
            scores = [family.scores(statistics(orders)) for family, statistics in permuted]
            return combine(np.hstack(scores), self.weights, self.lowest_scores)

        return statistic

    def finding(self) -> Finding:
        """Describe the simplest cell among those that are significant and nearly the strongest.

        The smallest p-value would not do: for y = x it belongs to the finest grid.
        """
        evidence = np.log(self.weights) - special.log_ndtr(-self.scores)
        strength = np.concatenate([(f.observed - f.means) / f.narrower for f in self.families])
        strength[evidence < min(evidence.max() - 1, math.log(20))] = -np.inf
        owners = np.repeat(np.arange(len(self.families)), [len(f.weights) for f in self.families])
        sizes = np.concatenate([f.means + 1e9 * f.design.is_vague for f in self.families])
        near = np.flatnonzero(strength >= min(0.6 * strength.max(), strength.max()))
        best = near[np.lexsort((-strength[near], -self.weights[near], sizes[near]))[0]]
        family = self.families[int(owners[best])]
        return family.design.describe(
            family.cell(int(best - np.searchsorted(owners, owners[best])))
        )
