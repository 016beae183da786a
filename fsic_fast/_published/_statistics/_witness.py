"""NFSIC and FSIC: statistics of the witness û, the covariance of k and l at each location."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from fsic_fast._core._estimates import solve_if_regular
from fsic_fast._core._permutations import PairedFeatures
from fsic_fast._inference._statistic import PermutedValues, Permuter, Statistic
from fsic_fast._published._features._maps import FeatureRows
from fsic_fast._published._features._whitening import RANK_TOLERANCE, whitener
from fsic_fast._published._statistics._witness_sums import WitnessMoments, sample_covariance
from fsic_fast._typing import Floats, Indices, Orders, Whiten


class Whitened:
    """n·ûᵀΣ⁻¹û, and how far another estimate of Σ exceeds it in the direction of Σ⁻¹û.

    Whitening can isolate a rare value that no single feature shows, such as a third
    category. If a few such rows drive the statistic, the two estimates disagree: for a
    count, `excess` is its surplus over its mean, relative to that mean.
    """

    def __init__(self, witness: Floats, n: int, used: Floats, other: Floats, reg: float) -> None:
        self.used, self.reg, self.rank = used, reg, len(witness)
        solved = None if reg else solve_if_regular(witness, used, other, RANK_TOLERANCE)
        if solved is None:
            whitened = witness @ self.matrix
            direction = self.matrix @ whitened
            solved = float(whitened @ whitened), float(direction @ other @ direction)
            self.rank = max(1, int(np.count_nonzero(self.matrix.any(axis=0))))
        length, spread = solved
        self.statistic, self.excess = n * length, spread / length - 1 if length else 0.0

    @cached_property
    def matrix(self) -> Floats:
        return whitener(self.used, self.reg)


class WitnessStatistic(Statistic):
    """What NFSIC and FSIC share. Locations with a constant feature are left out."""

    df: int = 0

    def __init__(self, moments: WitnessMoments, rows: FeatureRows | None) -> None:
        self.moments, self.rows, self.n_samples = moments, rows, moments.n_samples
        self.estimates = found = moments.estimates()
        self.constant_sides = []
        self.kept: slice | Indices = slice(None)
        self.witness, self.covariances = found.witness, (found.null_covariance, found.covariance)
        if found.n_live < moments.n_locations:
            self.kept = np.flatnonzero(found.kurtosis_products)
            square = np.ix_(self.kept, self.kept)
            self.witness = found.witness[self.kept]
            self.covariances = found.null_covariance[square], found.covariance[square]
        if not found.n_live:
            halves = zip("xy", moments.varies.reshape(2, -1), strict=True)
            self.constant_sides = [side for side, half in halves if not half.any()] or ["x or y"]

    @property
    def effective_rows(self) -> float:
        """The rows that stand behind the least well covered location: n / (kurt k · kurt l)."""
        return self.n_samples / self.estimates.largest_kurtosis_product

    @cached_property
    def under_null(self) -> Whitened:
        return Whitened(self.witness, self.n_samples, *self.covariances, reg=0)

    def permuter(self) -> Permuter | None:
        if self.rows is None:
            return None
        n, count = self.n_samples, self.moments.n_locations
        # Shuffling costs as much as ten locations do; features are padded to eight doubles.
        return Permuter(n * max(count, 10), 16 * n * (count + -count % 8), self._permuted_values)

    @abstractmethod
    def _permuted_values(self, n_threads: int) -> PermutedValues: ...

    def _paired_features(self) -> PairedFeatures:
        assert self.rows is not None
        means = self.moments.means.reshape(2, -1, 1)[:, self.kept]
        features = PairedFeatures(self.n_samples, len(self.witness))
        for k, l in self.rows.blocks():
            features.append(k[self.kept] - means[0], l[self.kept] - means[1])
        return features


class NFSIC(WitnessStatistic):
    """n·ûᵀ(Σ + reg·I)⁻¹û, where `whiten` picks the estimate Σ."""

    def __init__(
        self, moments: WitnessMoments, rows: FeatureRows | None, whiten: Whiten, reg: float
    ) -> None:
        super().__init__(moments, rows)
        self.whiten, self.reg = whiten, reg
        if self.constant_sides:
            return
        used, other = self.covariances if whiten == "null" else self.covariances[::-1]
        self.whitened = Whitened(self.witness, self.n_samples, used, other, reg)
        self.value = self.whitened.statistic
        self.df = moments.n_locations if reg else self.whitened.rank

    def _permuted_values(self, n_threads: int) -> PermutedValues:
        features, n = self._paired_features(), self.n_samples

        def with_null_covariance(orders: Orders) -> Floats:
            whitened: Floats = features.sums(orders, n_threads) @ self.whitened.matrix
            return np.asarray(np.einsum("ij,ij->i", whitened, whitened))

        def with_sample_covariance(orders: Orders) -> Floats:
            values = []
            # Each order has a J × J matrix of its own, so take few at a time.
            for part in np.array_split(orders, 1 + len(orders) * len(self.witness) ** 2 // 2**17):
                witness = features.sums(part, n_threads) / (n - 1)
                covariance = sample_covariance(witness, features.grams(part, n_threads), n)
                whitened = witness[:, None, :] @ whitener(covariance, self.reg)
                values.append((whitened**2).sum(axis=(1, 2)))
            return np.concatenate(values)

        return with_null_covariance if self.whiten == "null" else with_sample_covariance


class FSIC(WitnessStatistic):
    """‖û‖²/J."""

    def __init__(self, moments: WitnessMoments, rows: FeatureRows | None) -> None:
        super().__init__(moments, rows)
        if not self.constant_sides:
            self.value = float(self.witness @ self.witness) / moments.n_locations
            self.df = self.under_null.rank

    def _permuted_values(self, n_threads: int) -> PermutedValues:
        features = self._paired_features()
        return lambda orders: (features.sums(orders, n_threads) ** 2).sum(axis=1)
