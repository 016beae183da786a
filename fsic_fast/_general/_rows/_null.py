"""The law of each cell's statistic under a model of the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._general._rows._model import BandedCells, RowModel, Spectrum
from fsic_fast._general._sums._concentration import concentration
from fsic_fast._typing import Flags, Floats

# Independent rows fail the check of their bands' variances this often.
BAND_CHECK_LEVEL = 0.02
# Two sides that pass it count as independent rows if T's mean is within this many of its
# standard deviations of theirs, in each cell.
MAX_EXCESS = 0.25


@dataclass(eq=False)
class CellNull:
    grid: BandedCells
    model: RowModel
    is_adjusted: bool
    # What the rows showed beyond the model: a factor on the means, for each cell or for all.
    inflation: Floats | float = 1.0

    @cached_property
    def means(self) -> Floats:
        """Where the sides never vary in one stratum, a model's mean is 0. But centring on the
        shared rows leaves T about as much as one row would, so it counts a few rows at least."""
        cells = self.grid.cells
        of_one_row = cells.if_independent * cells.overlap / cells.of_variables(cells.n_shared + 1)
        means = np.maximum(self.model.null_means(self.grid), MIN_ROWS * of_one_row)
        return np.asarray(means + 1e-30)

    def degrees_of_freedom(self) -> Floats:
        """Return those of the χ² that has T's mean and variance (Satterthwaite, 1946).

        The bands give Σ, the covariance of AᵀB, and T has the variance 2·tr Σ². Whatever the mean
        has beyond the bands' may lie in one direction, which has the heaviest tail. Or the whole
        mean lies in fewer directions, by the `concentration`, if that tail is heavier.
        """
        grid, second = self.grid, self.grid.x.products @ self.grid.y.products.T + 1e-140
        directions = np.maximum(grid.by_bands**2 / second, 1)
        # Leverage, shared gaps and weights scale all directions alike.
        means = self.means / (grid.leverage_factor * np.maximum(grid.cells.overlap, 1))
        means /= grid.weighting.factor
        excess = np.maximum(1 - grid.by_bands / means, 0)
        share = 1 / directions + excess**2 * (1 - 1 / directions)
        if self.is_adjusted:
            share = np.maximum(share, concentration(grid.cells) / directions)
        return np.asarray(np.maximum(1 / share, 1))

    def look_independent(self, n_variables: int) -> Flags:
        """Tell for each pair of variables whether the plain test would do, among so many in all."""
        grid, cells = self.grid, self.grid.cells
        excess = grid.by_bands / cells.if_independent - 1
        excess *= np.sqrt(np.outer(cells.x.ranks, cells.y.ranks) / 2)
        is_large = excess >= MAX_EXCESS
        is_small = cells.x.features.weights @ is_large @ cells.y.features.weights.T == 0
        if is_small.any():
            level = BAND_CHECK_LEVEL / n_variables
            is_small &= np.outer(_is_flat(grid.x, level), _is_flat(grid.y, level))
        if is_small.any():
            level = BAND_CHECK_LEVEL / (n_variables / 2) ** 2
            is_small &= self.model.confirms_independence(grid, self.means, level)
        return np.asarray(is_small)


def _is_flat(spectrum: Spectrum, level: float) -> Flags:
    """Tell for each variable whether all bands have one variance, by the likelihood ratio."""
    sizes, moments = spectrum.sizes, spectrum.moments
    ratios = spectrum.energies * (sizes.sum() / sizes) / moments.energy[:, None] + 1e-9
    deviances = moments.ranks * ((ratios - 1 - np.log(ratios)) @ sizes)
    # Rare values make the bands' variances scatter more.
    deviances /= 1 + moments.kurtosis**2 / moments.n_rows
    pvalues = special.chdtrc(max(len(sizes) - 1, 1), deviances)
    return np.asarray(
        moments.features.weights @ (pvalues < level * moments.features.groups["weight"]) == 0
    )
