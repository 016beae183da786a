"""What a model of the rows offers.

If the two sides are independent, AᵀB is a sum of terms that are nearly independent and symmetric
about 0, once the rows are taken in the model's own units: rows, groups or frequencies. So the mean
of T = ‖AᵀB‖² is the sum of those terms' squares, and no block length or bandwidth is needed.
"""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fsic_fast._general._blocks import Blocks, PerBlock
from fsic_fast._general._rows._weighting import Weighting
from fsic_fast._general._sums._plain import Cells, Moments
from fsic_fast._typing import Flags, Floats, Floats32

# A mean from few terms may be far too small, so it is at least this share of a second estimate.
# Without that, a rare flag for each group has a size higher by 0.14.
SECOND_ESTIMATE_SHARE = 0.75
# That of a flag in a tenth of the rows, and more than any feature of a continuous column has.
# Without the allowance for such, series with bursts have a size higher by 0.08.
RARE_KURTOSIS = 8


@dataclass(eq=False)
class Spectrum:
    """One side after an orthogonal change of its rows, in bands that each have one covariance."""

    moments: Moments
    # The degrees of freedom of each band.
    sizes: Floats
    # As in `Moments`, with a further axis for the bands after the first.
    energies: Floats
    grams: list[Floats]
    # What else the model needs of one side alone.
    extras: Any = None

    @classmethod
    def of(cls, moments: Moments, coefficients: Floats, starts: Any, sizes: Floats) -> "Spectrum":
        features = moments.features
        energies = features.by_group(np.add.reduceat(np.square(coefficients), starts, axis=1))
        bands, grams = list(itertools.pairwise([*starts.tolist(), None])), []
        for run in features.runs(coefficients):
            grams.append(np.empty((len(run), len(bands), run.shape[1], run.shape[1]), run.dtype))
            for number, (start, stop) in enumerate(bands):
                band = run[:, :, start:stop]
                np.matmul(band, band.swapaxes(1, 2), out=grams[-1][:, number])
        return cls(moments, sizes, energies, grams)

    @cached_property
    def traces(self) -> Floats:
        return np.asarray(self.energies / np.sqrt(self.sizes))

    @cached_property
    def products(self) -> Floats:
        """tr(GₐGᵦ) for each group and pair of bands, where G is scaled as `traces` are."""
        singles = self.traces[: self.moments.features.n_singles]
        parts = [singles[:, :, None] * singles[:, None]]
        for grams in self.grams:
            flat = grams.reshape(*grams.shape[:2], -1) / np.sqrt(self.sizes)[:, None]
            parts.append(flat @ flat.swapaxes(1, 2))
        return np.concatenate(parts).reshape(len(self.traces), -1)


@dataclass(eq=False)
class BandedCells:
    """The cells of two sets of features, with all that a model needs to judge them."""

    x: Spectrum
    y: Spectrum
    # Whether strata were taken out and nothing was fitted, so that their effect is known exactly.
    has_exact_strata: bool

    def __post_init__(self) -> None:
        self.cells = Cells(self.x.moments, self.y.moments)
        self.weighting = Weighting(self.cells)
        # T's mean if each band has one variance: Bartlett's formula, or Moulton's.
        self.by_bands: Floats = self.x.traces @ self.y.traces.T + 1e-70

    @cached_property
    def inflation(self) -> Floats:
        """Rows over effective rows. Unlike the null's mean, it does not grow with the signal."""
        return np.maximum(self.by_bands / self.cells.if_independent, 1)

    @cached_property
    def row_worth(self) -> Floats:
        """Effective rows over rows, for the weights too."""
        return 1 / (self.inflation * self.cells.of_variables(self.weighting.design_effect))

    @cached_property
    def leverage_factor(self) -> Floats:
        """How far the squares of residuals understate T's mean, at most, by Cauchy and Schwarz."""
        x, y = (side.moments.features.groups["leverage_factor"] - 1 for side in (self.x, self.y))
        return np.asarray(1 + np.sqrt(np.outer(np.maximum(x, 0), np.maximum(y, 0))))

    @cached_property
    def control_factor(self) -> Floats:
        """The same, but for exact strata the exact factor, which allows for their spreads too."""
        cells = self.cells
        if cells.blocks.is_weighted:
            return np.maximum(self.leverage_factor, self.weighting.centring_factor)
        if not self.has_exact_strata:
            return self.leverage_factor
        return np.asarray(cells.within_strata / (cells.if_independent * cells.overlap + 1e-70))

    def allowing_for_coincidences(self, means: Floats) -> Floats:
        """Raise T's means towards the sum of the rows' squared terms, where a few could carry T."""
        is_rare = np.outer(*(side.moments.kurtosis > RARE_KURTOSIS for side in (self.x, self.y)))
        if not is_rare.any():
            return means
        return np.maximum(means, is_rare * SECOND_ESTIMATE_SHARE * self.cells.by_rows)


class RowModel(ABC):
    """How rows depend on one another."""

    # The word for it in a result.
    name = "independent"
    are_rows_independent = False
    lags = range(1)
    # The share of the weight that goes to the `innovations`, and what users call those.
    innovation_share = 0.0
    innovations_are = ""
    # The shares of a bend's weight for the square of the innovations, and for the innovations of
    # the levels' square.
    bend_shares = 0.5, 0.5

    @abstractmethod
    def spectrum(self, moments: Moments) -> Spectrum: ...

    @abstractmethod
    def null_means(self, grid: BandedCells) -> Floats:
        """Return the mean of each cell's T."""

    def innovations(
        self, features: PerBlock, blocks: Blocks, like: PerBlock | None = None
    ) -> PerBlock:
        """Return what is new in each row of some centred features, which gives more power.

        Each gets its own filter, or all get the one that suits the feature `like`.
        """
        return features

    def flattened(self, features: Floats32) -> Floats32:
        """Take out of the innovations' features what the filter has left of the rows' structure."""
        return features

    def innovations_of_values(self, values: PerBlock, scores: PerBlock, blocks: Blocks) -> PerBlock:
        """The same for columns as they come, with their scores."""
        return values

    def repeated_rows(self, values: PerBlock, blocks: Blocks) -> Flags | None:
        """Return the rows of each column that only repeat the last one; None if there are none."""
        return None

    def confirms_independence(
        self, grid: BandedCells, null_means: Floats, level: float
    ) -> Flags | bool:
        """Check, for each pair of variables, what the bands cannot see."""
        return True

    def unit_sums(self, values: PerBlock, blocks: Blocks) -> Floats:
        """Sum within sets of rows that are nearly independent of one another."""
        return np.asarray(blocks.at_hand(values))
