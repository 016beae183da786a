"""Statistics of the witness vector û, and their null distributions."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fsic_fast._core._estimates import solve_if_regular
from fsic_fast._core._permutations import PairedFeatures
from fsic_fast._inference._null import Null
from fsic_fast._inference._permutation import Statistic
from fsic_fast._inference._tails import (
    log_conservative_tail,
    log_gamma_tail,
    log_weighted_chi2_tail,
    poisson_deviance,
)
from fsic_fast._inference._whitening import RANK_TOLERANCE, whitener
from fsic_fast._typing import Floats, Indices, Orders, Whiten
from fsic_fast._values._moments import Moments, sample_covariance

# Computes the features again, by blocks; None for a stream, whose rows are gone.
Replay: TypeAlias = Callable[[], Iterator[tuple[Floats, Floats]]] | None

# χ² needs this many effective rows, n / max(kurt k · kurt l), for up to ten locations.
EFFECTIVE_ROWS = {"null": 100, "sample": 500}
# With this share of them it still holds in the bulk, where no test is decided.
BULK_SHARE, BULK_PVALUE = 0.2, 0.15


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

    def rests_on(self, n_rows: float) -> bool:
        """Tell whether that many rows stand behind it: a count's mean is z² / excess²."""
        return self.excess <= math.sqrt(max(self.statistic, 9) / n_rows)


class WitnessNull(Null):
    """What statistics of û share. Locations with a constant feature are left out."""

    statistic: float
    df: int

    def __init__(self, moments: Moments, replay: Replay) -> None:
        n, count = moments.n_samples, moments.n_locations
        self.moments, self.replay, self.n_samples = moments, replay, n
        self.estimates = found = moments.estimates()
        self.statistic, self.df, self.constant_sides = 0.0, 0, []
        self.kept: slice | Indices = slice(None)
        self.witness, self.covariances = found.witness, (found.null_covariance, found.covariance)
        if found.n_live < count:
            self.kept = np.flatnonzero(found.kurtosis_products)
            square = np.ix_(self.kept, self.kept)
            self.witness = found.witness[self.kept]
            self.covariances = found.null_covariance[square], found.covariance[square]
        if not found.n_live:
            halves = zip("xy", moments.varies.reshape(2, -1), strict=True)
            self.constant_sides = [side for side, half in halves if not half.any()] or ["x or y"]

        self.permutation_work = n * max(count, 10) if replay else math.inf
        self.permutation_bytes = 16 * n * (count + -count % 8)

    @property
    def effective_rows(self) -> float:
        return self.n_samples / self.estimates.largest_kurtosis_product

    @cached_property
    def under_null(self) -> Whitened:
        return Whitened(self.witness, self.n_samples, *self.covariances, reg=0)

    def log_conservative(self) -> float:
        """Combine, by Bonferroni, a tail for the best location and one for all together."""
        joint, found = self.under_null, self.estimates
        deviance = float(poisson_deviance(np.array(joint.statistic), np.array(joint.excess)))
        smaller = min(
            log_conservative_tail(
                found.zscores[self.kept], found.kurtosis_products[self.kept], self.n_samples
            ),
            log_gamma_tail(joint.rank / 2, deviance / 2),
        )
        return min(0.0, math.log(2) + smaller)

    def paired_features(self) -> PairedFeatures:
        assert self.replay is not None
        means = self.moments.means.reshape(2, -1, 1)[:, self.kept]
        features = PairedFeatures(self.n_samples, len(self.witness))
        for k, l in self.replay():
            features.append(k[self.kept] - means[0], l[self.kept] - means[1])
        return features


class NFSICNull(WitnessNull):
    """n·ûᵀ(Σ + reg·I)⁻¹û."""

    def __init__(self, moments: Moments, replay: Replay, whiten: Whiten, reg: float) -> None:
        super().__init__(moments, replay)
        self.whiten, self.reg = whiten, reg
        if self.constant_sides:
            return
        used, other = self.covariances if whiten == "null" else self.covariances[::-1]
        self.own = own = Whitened(self.witness, self.n_samples, used, other, reg)
        self.statistic, self.df = own.statistic, moments.n_locations if reg else own.rank
        share = self.effective_rows / (EFFECTIVE_ROWS[whiten] * max(1, self.df / 10))
        if BULK_SHARE <= share < 1 and self.log_closed_form() > math.log(BULK_PVALUE):
            share = 1
        self.closed_form_holds = share >= 1 and own.rests_on(EFFECTIVE_ROWS["null"])

    def log_closed_form(self) -> float:
        return log_gamma_tail(self.df / 2, self.statistic / 2)

    def permuted_statistic(self, n_threads: int) -> Statistic:
        features, n = self.paired_features(), self.n_samples

        def with_null_covariance(orders: Orders) -> Floats:
            whitened: Floats = features.sums(orders, n_threads) @ self.own.matrix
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


class FSICNull(WitnessNull):
    """‖û‖²/J. n‖û‖² tends to a sum of χ², weighted by the eigenvalues of the null covariance."""

    def __init__(self, moments: Moments, replay: Replay) -> None:
        super().__init__(moments, replay)
        if self.constant_sides:
            return
        self.length = self.n_samples * float(self.witness @ self.witness)
        self.statistic = self.length / (self.n_samples * moments.n_locations)
        self.weights = np.maximum(np.linalg.eigvalsh(self.covariances[0]), 0)
        self.df = self.under_null.rank
        self.closed_form_holds = self.effective_rows >= EFFECTIVE_ROWS["null"]

    def log_closed_form(self) -> float:
        return log_weighted_chi2_tail(self.weights, np.ones(len(self.weights)), self.length)

    def log_conservative(self) -> float:
        # Rare rows may stand out in û's direction though noise hides them in each feature.
        expected, observed = (self.witness @ sigma @ self.witness for sigma in self.covariances)
        excess = max(
            math.sqrt(self.length / self.weights[-1] / self.effective_rows),
            observed / expected - 1 if expected else 0,
        )
        deviance = float(poisson_deviance(np.array(self.length), np.array(excess)))
        tail = log_weighted_chi2_tail(self.weights, np.ones(len(self.weights)), deviance)
        return min(0.0, math.log(2) + tail)

    def permuted_statistic(self, n_threads: int) -> Statistic:
        features = self.paired_features()
        return lambda orders: (features.sums(orders, n_threads) ** 2).sum(axis=1)
