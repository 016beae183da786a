"""The largest canonical correlation of two sets of features."""

import numpy as np

from fsic_fast._inference._cross import CrossMoments, Scatter
from fsic_fast._inference._statistic import PermutedValues, Permuter, Statistic, product_work
from fsic_fast._published._features._maps import FeatureRows, ProjectedFeatures, cross_moments
from fsic_fast._published._features._whitening import principal_whitener
from fsic_fast._typing import Floats, Orders

# The regulariser: directions with less than this share of the largest variance are cut off.
CANONICAL_CUTOFF = 1e-9


class CanonicalCorrelation(Statistic):
    """The largest singular value of AᵀB, for features A and B made orthonormal."""

    def __init__(self, moments: CrossMoments[Scatter], rows: FeatureRows) -> None:
        self.n_samples, self.constant_sides = moments.n_samples, moments.constant_sides()
        if self.constant_sides:
            return
        # Whitening magnifies the rounding in the sums, so they are taken again after it.
        x, y = (
            ProjectedFeatures(raw, principal_whitener(side.squares, CANONICAL_CUTOFF), side.centre)
            for raw, side in ((rows.x, moments.x), (rows.y, moments.y))
        )
        self._rows, self.sizes = rows._replace(x=x, y=y), (x.count, y.count)
        whitened = cross_moments(self._rows)
        self.value = min(1.0, float(np.linalg.norm(whitened.cross, 2)))
        # n over the product of each side's kurtosis, n·Σ‖a‖⁴/k for k features.
        fourths = whitened.x.fourths * whitened.y.fourths
        self.effective_rows = x.count * y.count / (self.n_samples * fourths)

    def permuter(self) -> Permuter:
        def prepare(n_threads: int) -> PermutedValues:
            a, b = self._rows.centred()

            def largest_roots(orders: Orders) -> Floats:
                crosses = (a.T @ b.take(order, axis=0) for order in orders)
                return np.array([np.linalg.eigvalsh(cross @ cross.T)[-1] for cross in crosses])

            return largest_roots

        n = self.n_samples
        return Permuter(product_work(n, *self.sizes), 16 * n * sum(self.sizes), prepare)
