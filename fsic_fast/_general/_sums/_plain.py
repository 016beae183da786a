"""The sums of any features, in plain NumPy. The compiled kernels are tested against these.

A *cell* pairs a group A of x's features with a group B of y's. Its statistic is T = ‖AᵀB‖².
With weights w, the features hold √w, so that a row's term is w·abᵀ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fsic_fast._general._blocks import Block
from fsic_fast._general._features._sets import FeatureSet
from fsic_fast._typing import Floats, Floats32


class Moments:
    """One side's sums over the rows, with a the features of a group in one row."""

    def __init__(self, features: FeatureSet) -> None:
        self.features, blocks = features, features.blocks
        self.n_rows = blocks.n_rows
        # ‖a‖² in each row.
        self.squares = blocks.keep(lambda block: features.squared_norms(features.values(block)))
        energy, self.cubes, self.fourths, *self.grams = blocks.sum(self._powers)
        # Σ‖a‖². `grams` has Σ aaᵀ for each of the features' `runs`.
        self.energy: Floats = energy + 1e-30

    def _powers(self, block: Block) -> list[Any]:
        values, squares, n_singles = (
            self.features.values(block),
            self.squares(block),
            self.features.n_singles,
        )
        cubes = np.einsum("ij,ij->i", squares[:n_singles], values[:n_singles])
        grams = (run @ run.swapaxes(1, 2) for run in self.features.runs(values))
        sums = squares.sum(axis=1), cubes, np.einsum("ij,ij->i", squares, squares), *grams
        return [each.astype(float) for each in sums]

    @cached_property
    def weighted_powers(self) -> list[Floats]:
        """Σw·a³ of the singles and Σw‖a‖⁴, where `cubes` and `fourths` have higher powers of w."""
        features, singles = self.features, slice(self.features.n_singles)
        if not features.blocks.is_weighted:
            return [self.cubes, self.fourths]

        def sums(block: Block) -> list[Floats]:
            roots = self.mask(block)[features.groups["variable"]].astype(float)
            ratios = self.squares(block) / (roots + 1e-30)
            cubes = np.einsum("ij,ij->i", ratios[singles], features.values(block)[singles])
            return [cubes, np.einsum("ij,ij->i", ratios, ratios)]

        return list(features.blocks.sum(sums))

    def mask(self, block: Block) -> Floats32:
        """Return 1, or the root of the weight, in the rows that each variable has."""
        if self.features.present:
            return self.features.present(block)
        return np.ones((self.features.n_variables, block.n_rows), np.float32)

    @cached_property
    def n_present(self) -> Floats:
        """The rows of each variable, by their weight."""
        total = self.features.blocks.sum(lambda b: np.square(self.mask(b)).sum(axis=1, dtype=float))
        return np.where(total > 0, total, 1)

    def covariance(self, group: int) -> Floats:
        n, place = self.n_present[self.features.groups["variable"][group]], group - len(self.cubes)
        if place < 0:
            return np.full((1, 1), self.energy[group] / n)
        return np.asarray([gram for run in self.grams for gram in run][place] / n)

    @cached_property
    def stratum_traces(self) -> Floats:
        """Σ‖a‖²/√(m − 1) in each stratum of m rows, which centring leaves m − 1 to vary in."""
        sums = self.features.blocks.sums_by("strata", self.squares)[0]
        return np.asarray(sums / np.sqrt(np.maximum(self._stratum_sizes - 1, 1)))

    @cached_property
    def _stratum_sizes(self) -> Any:
        blocks = self.features.blocks
        if not self.features.present:
            return blocks.sizes["strata"]
        return blocks.sums_by("strata", self.mask)[0][self.features.groups["variable"]]

    def row_traces(self, block: Block) -> Floats32:
        """Spread `stratum_traces` over the rows that are present, as Σ‖a‖²/√(m(m − 1)) each."""
        shares = (self.stratum_traces / np.sqrt(np.maximum(self._stratum_sizes, 1))).astype("f4")
        spread = shares[:, block.strata.labels].take(block.strata.codes, axis=1)
        return np.asarray(spread * self.mask(block)[self.features.groups["variable"]])

    @cached_property
    def ranks(self) -> Floats:
        """About how many features of a group vary."""
        return np.where(self.features.sizes > 1, np.maximum(self.energy / self.n_rows, 1), 1)

    @cached_property
    def kurtosis(self) -> Floats:
        """A group rests on about n/kurtosis rows."""
        return np.asarray(self.n_rows * self.fourths / self.energy**2)


@dataclass(eq=False)
class Cells:
    """Every group of one side against every group of the other."""

    x: Moments
    y: Moments

    def __post_init__(self) -> None:
        x, y = self.x.features, self.y.features
        self.blocks, self.has_gaps = x.blocks, bool(x.present or y.present)
        # AᵀB for all features, centred on the rows that each pair of variables has in common.
        self.cross: Floats = self.blocks.sum(lambda b: x.values(b) @ y.values(b).T).astype(float)
        self.n_shared = np.full((x.n_variables, y.n_variables), float(self.blocks.n_rows))
        # The weight of those rows, by which a sum becomes a mean. It is never 0.
        self.weight = self.n_shared
        if self.has_gaps:
            self.n_shared, x_sums, y_sums = self.blocks.sum(self._over_shared_rows)
            self.weight = np.where(self.n_shared > 0, self.n_shared, 1)
            left, right = (np.repeat(side.groups["variable"], side.sizes) for side in (x, y))
            self.cross -= (x_sums / self.weight[left])[:, right] * y_sums[left]
        if self.blocks.is_weighted:
            self.n_shared = self.over_pairs(lambda side, block: side.mask(block) > 0)
        self.values = self.by_cell(self.cross**2)
        # T's mean if the rows are independent and alike, and their gaps unrelated.
        self.if_independent = np.outer(self.x.energy, self.y.energy / (self.blocks.n_rows - 1))

    def _over_shared_rows(self, block: Block) -> list[Floats]:
        left, right = self.x.mask(block), self.y.mask(block)
        a, b = self.x.features.values(block), self.y.features.values(block)
        return [left.astype(float) @ right.T, a @ right.T, left @ b.T]

    def over_pairs(self, values: Callable[[Moments, Block], Any]) -> Floats:
        """Sum the products of something of x and the same of y, over the rows."""
        return np.asarray(
            self.blocks.sum(lambda b: values(self.x, b).astype(float) @ values(self.y, b).T)
        )

    def by_cell(self, values: Floats) -> Floats:
        return self.y.features.by_group(self.x.features.by_group(values), axis=1)

    def of_variables(self, values: Floats) -> Floats:
        """Spread something of each pair of variables over their cells."""
        return np.asarray(
            values[self.x.features.groups["variable"]][:, self.y.features.groups["variable"]]
        )

    @cached_property
    def overlap(self) -> Floats | float:
        """The shared rows of each cell, over what unrelated gaps would leave."""
        if not self.has_gaps:
            return 1.0
        expected = np.outer(self.x.n_present, self.y.n_present) / self.blocks.n_rows
        return self.of_variables(self.weight * (self.n_shared > 0) / expected)

    @cached_property
    def within_strata(self) -> Floats:
        """T's mean over all permutations within the strata. With gaps, only shared rows count."""
        if not self.has_gaps:
            return np.asarray(self.x.stratum_traces @ self.y.stratum_traces.T)
        sums = self.blocks.sum(lambda b: self.x.row_traces(b) @ self.y.row_traces(b).T)
        return np.asarray(sums, float)

    @cached_property
    def by_rows(self) -> Floats:
        """Σ‖a‖²‖b‖², which is T's mean if the rows are independent, however their spreads vary."""
        return np.asarray(self.blocks.sum(lambda b: self.x.squares(b) @ self.y.squares(b).T), float)
