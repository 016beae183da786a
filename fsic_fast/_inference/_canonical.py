"""The largest canonical correlation of two sets of features, and its null."""

import math
from dataclasses import replace

import numpy as np

from fsic_fast._inference._embedded import GATHER_COST, EmbeddedPair
from fsic_fast._inference._gram_null import EFFECTIVE_ROWS
from fsic_fast._inference._null import Null
from fsic_fast._inference._permutation import Statistic
from fsic_fast._inference._tails import log_largest_root_tail, poisson_deviance
from fsic_fast._typing import Floats, Orders

# The regulariser: directions with less than this share of the largest variance are cut off.
CUTOFF = 1e-9


def orthonormal_basis(scatter: Floats) -> Floats:
    values, vectors = np.linalg.eigh(scatter)
    kept = values > CUTOFF * values[-1]
    basis: Floats = (vectors[:, kept] / np.sqrt(values[kept])).T
    return basis


class CanonicalNull(Null):
    """Under independence, (n − 1)ρ² tends to the largest root of a Wishart matrix."""

    def __init__(self, features: EmbeddedPair) -> None:
        left, right = map(orthonormal_basis, features.sums[1])
        self.features = replace(features, bases=(left, right))
        self.n_samples = n = features.pair.n_samples
        self.sizes = self.features.sizes
        self.constant_sides = [
            name for name, size in zip("xy", self.sizes, strict=True) if not size
        ]
        if self.constant_sides:
            return
        cross, _, fourths = self.features.sums
        self.correlation = min(1.0, float(np.linalg.norm(cross, 2)))
        self.effective_rows = math.prod(self.sizes) / (n * math.prod(fourths))
        self.closed_form_holds = self.effective_rows >= EFFECTIVE_ROWS
        work = n * self.sizes[1] * (self.sizes[0] + GATHER_COST)
        self.permutation_work, self.permutation_bytes = work / 8, 16 * n * sum(self.sizes)

    def log_closed_form(self) -> float:
        return log_largest_root_tail(*self.sizes, (self.n_samples - 1) * self.correlation**2)

    def log_conservative(self) -> float:
        # The best direction may be one rare value's, which holds a whole side's kurtosis.
        root = np.array((self.n_samples - 1) * self.correlation**2)
        excess = np.sqrt(root * math.prod(self.sizes) / self.effective_rows)
        deviance = float(poisson_deviance(root, excess))
        return min(0.0, math.log(2) + log_largest_root_tail(*self.sizes, deviance))

    def permuted_statistic(self, n_threads: int) -> Statistic:
        a, b = self.features.whole()

        def largest_roots(orders: Orders) -> Floats:
            crosses = (a.T @ b.take(order, axis=0) for order in orders)
            return np.array([np.linalg.eigvalsh(cross @ cross.T)[-1] for cross in crosses])

        return largest_roots
