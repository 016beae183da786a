"""The mergeable moments of the kernel values, and the estimates that follow from them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fsic_fast._core import _moments as engine
from fsic_fast._core._estimates import estimates
from fsic_fast._input._pair import Pair
from fsic_fast._typing import Flags, Floats
from fsic_fast._values._features import Features, feature_blocks

# A feature whose spread is under this share of its mean is rounding error.
CONSTANT_SPREAD = 1e-12
# Below this a variance squared would underflow.
SMALLEST_VARIANCE = 1e-140


@dataclass(slots=True)
class Moments:
    """Sums over rows, centred on their means; ``_core/_moments.pyx`` gives the layout.

    Arrays of length 2J hold the features k of x, then the features l of y.
    """

    state: Floats
    n_locations: int

    @classmethod
    def empty(cls, n_locations: int) -> "Moments":
        return cls(np.zeros(engine.state_size(n_locations)), n_locations)

    def __add__(self, other: "Moments") -> "Moments":
        if not self.n_samples or not other.n_samples:
            return self if self.n_samples else other
        return Moments(engine.merge(self.state, other.state, self.n_locations), self.n_locations)

    @property
    def n_samples(self) -> int:
        return int(self.state[-1])

    @property
    def means(self) -> Floats:
        return self.state[: 2 * self.n_locations]

    @property
    def cubes(self) -> Floats:
        return self.state[2 * self.n_locations : 4 * self.n_locations]

    @property
    def fourths(self) -> Floats:
        return self.state[4 * self.n_locations : 6 * self.n_locations]

    @property
    def gram(self) -> Floats:
        return self.state[6 * self.n_locations :].reshape(-1, 3 * self.n_locations + 1)

    def scatter(self, block: int) -> Floats:
        """Return the sum of outer products of a∘b (block 0), a (1) or b (2)."""
        span = slice(block * self.n_locations, (block + 1) * self.n_locations)
        return self.gram[span, span]

    @property
    def variances(self) -> Floats:
        return self.gram.diagonal()[self.n_locations : -1] / self.n_samples

    @property
    def varies(self) -> Flags:
        return self.variances > (CONSTANT_SPREAD * self.means) ** 2 + SMALLEST_VARIANCE

    @property
    def witness(self) -> Floats:
        """û, the unbiased covariance of k and l at each location."""
        return self.gram[-1, : self.n_locations] / (self.n_samples - 1)

    def estimates(self) -> "Estimates":
        return Estimates(
            *estimates(self.state, self.n_locations, CONSTANT_SPREAD, SMALLEST_VARIANCE)
        )


class Estimates(NamedTuple):
    """Read-only. Locations with a constant feature have 0 as z-score and as kurtosis."""

    witness: Floats  # û
    covariance: Floats  # ΓΓᵀ/n
    null_covariance: Floats  # of √n·û when the rows are re-paired at random
    zscores: Floats
    kurtosis_products: Floats
    largest_kurtosis_product: float
    n_live: int


def sample_covariance(witness: Floats, scatter: Floats, n: int) -> Floats:
    """Return ΓΓᵀ/n from û and the sum of (a∘b)(a∘b)ᵀ; leading axes are batches."""
    return scatter / n - (n - 2) / n * (witness[..., :, None] * witness[..., None, :])


def accumulate(pair: Pair, left: Features, right: Features, n_threads: int) -> Moments:
    """Stream the kept rows through the engine, once."""
    total = None
    for x, y, skipped in pair.blocks(min(left.max_rows, right.max_rows)):
        part = Moments(
            engine.accumulate(left.bind(x), right.bind(y), skipped, n_threads), left.count
        )
        total = part if total is None else total + part
    return Moments.empty(left.count) if total is None else _checked(total, pair)


def final_moments(pair: Pair, left: Features, right: Features, n_threads: int) -> Moments:
    """Return moments that will not be merged, by the cheaper of two routes.

    Merging needs 3J² more multiply-adds a row. With many locations in few columns,
    it is cheaper to compute the features twice, the first time for their means.
    """
    count = left.count
    if 3 * count < pair.n_columns + 120:
        return accumulate(pair, left, right, n_threads)
    means = np.zeros(2 * count)
    for k, l in feature_blocks(pair, left, right, n_threads):
        means += np.concatenate([k.sum(axis=1), l.sum(axis=1)]) / pair.n_samples
    total = Moments.empty(count)
    for x, y, skipped in pair.blocks(min(left.max_rows, right.max_rows)):
        total.state[:] += engine.accumulate(left.bind(x), right.bind(y), skipped, n_threads, means)
    total.means[:] = means
    return _checked(total, pair)


def _checked(moments: Moments, pair: Pair) -> Moments:
    # No sum is larger than these, and every feature is in them.
    if not math.isfinite(sum(moments.fourths.tolist())):
        pair.refuse_bad_value()
    return moments
