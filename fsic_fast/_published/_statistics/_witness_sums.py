"""The sums of NFSIC, and the estimates that follow from them.

At each of J locations (v, w), a row has the features k = k(x, v) and l = l(y, w). With a and b
for those less their means, the sums are of products of a∘b, a, b and 1.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np

from fsic_fast._core import _moments as engine
from fsic_fast._core._estimates import estimates
from fsic_fast._data._pair import Pair
from fsic_fast._data._schema import Schema
from fsic_fast._inference._cross import CONSTANT_SPREAD
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._features._maps import KernelFeatures
from fsic_fast._typing import Flags, Floats

# Below this a variance squared would underflow.
SMALLEST_VARIANCE = 1e-140
# Multiply-adds that one more pass costs for each location and row, beside one for each column.
PASS_COST = 120
# The features of wide rows are held between two passes, if they fit in this.
MAX_HELD_BYTES = 2**26


@dataclass(slots=True)
class WitnessMoments:
    """Sums over rows, centred on their means; ``_core/_moments.pyx`` gives the layout.

    Arrays of length 2J hold the features k of x, then the features l of y.
    """

    state: Floats
    n_locations: int

    @classmethod
    def empty(cls, n_locations: int) -> "WitnessMoments":
        return cls(np.zeros(engine.state_size(n_locations)), n_locations)

    def __add__(self, other: "WitnessMoments") -> "WitnessMoments":
        if not self.n_samples or not other.n_samples:
            return self if self.n_samples else other
        return WitnessMoments(
            engine.merge(self.state, other.state, self.n_locations), self.n_locations
        )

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
    null_covariance: Floats  # of √n·û when the rows of y are permuted
    zscores: Floats
    kurtosis_products: Floats
    largest_kurtosis_product: float
    n_live: int


def sample_covariance(witness: Floats, scatter: Floats, n: int) -> Floats:
    """Return ΓΓᵀ/n from û and the sum of (a∘b)(a∘b)ᵀ; leading axes are batches."""
    return scatter / n - (n - 2) / n * (witness[..., :, None] * witness[..., None, :])


class WitnessPlan(NamedTuple):
    """The `Plan` of NFSIC and FSIC: the kernels at their locations."""

    locations: Locations

    @property
    def needs_independent_rows(self) -> bool:
        return True

    @property
    def schemas(self) -> tuple[Schema, Schema]:
        return self.locations._schemas

    def sums(self, pair: Pair, n_threads: int, *, will_merge: bool) -> WitnessMoments:
        route = accumulate if will_merge else final_moments
        return route(pair, *self.locations._features, n_threads)


def accumulate(
    pair: Pair, left: KernelFeatures, right: KernelFeatures, n_threads: int
) -> WitnessMoments:
    """Stream the kept rows through the engine, once."""
    total = None
    for x, y, skipped in pair.blocks(min(left.max_rows, right.max_rows)):
        part = WitnessMoments(
            engine.accumulate(left.bind(x), right.bind(y), skipped, n_threads), left.count
        )
        total = part if total is None else total + part
    return WitnessMoments.empty(left.count) if total is None else _checked(total, pair)


def final_moments(
    pair: Pair, left: KernelFeatures, right: KernelFeatures, n_threads: int
) -> WitnessMoments:
    """Return moments that will not be merged, by the cheapest route.

    Merging needs 3J² more multiply-adds a row. With many locations it is cheaper to find the
    means in a first pass. The second computes the features again, unless they were held.
    """
    count = left.count
    holds = pair.n_columns > PASS_COST and 16 * count * pair.x.n_rows <= MAX_HELD_BYTES
    if 3 * count < PASS_COST + (0 if holds else pair.n_columns):
        return accumulate(pair, left, right, n_threads)

    def parts() -> Iterator[engine.FeatureBlocks]:
        for x, y, skipped in pair.blocks(min(left.max_rows, right.max_rows)):
            yield engine.FeatureBlocks(left.bind(x), right.bind(y), skipped)

    means, held = np.zeros(2 * count), []
    for part in parts():
        means += part.feature_sums(n_threads, holds) / pair.n_samples
        if holds:
            held.append(part)
    sums = reduce(iadd, (part.centred_sums(means, n_threads) for part in held or parts()))
    return _checked(WitnessMoments(engine.centred_state(means, sums), count), pair)


def _checked(moments: WitnessMoments, pair: Pair) -> WitnessMoments:
    # No sum is larger than these, and every feature is in them.
    if not math.isfinite(sum(moments.fourths.tolist())):
        pair.refuse_bad_value()
    return moments
