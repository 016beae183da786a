"""The null distribution of ⟨K, L⟩ for centred Gram matrices, when the rows are re-paired."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fsic_fast._core._tiles import permuted_products
from fsic_fast._inference._null import Null
from fsic_fast._inference._permutation import Statistic
from fsic_fast._inference._tails import log_gamma_tail, log_weighted_chi2_tail, poisson_shrinkage
from fsic_fast._typing import Floats

# The shape of the null comes from the Gram matrix of this many rows of each side.
SPECTRUM_ROWS = 192
LEADING_EIGENVALUES = 24
EFFECTIVE_ROWS = 100
# Up to this many rows, permuting keeps the two n × n matrices: 64 MiB.
MAX_STORED_ROWS = 2048

Real = TypeVar("Real", float, Floats)


@dataclass(frozen=True)
class GramSummary:
    """What the null needs of one side's centred Gram matrix K."""

    trace: float
    squares: float  # of all entries
    diagonal_squares: float
    entry_kurtosis: float  # off the diagonal
    eigenvalues: Floats  # up to a factor

    def factors(self, n: int) -> tuple[float, float]:
        return variance_factors(self.trace, self.squares, self.diagonal_squares, n)

    def varies(self, n: int) -> bool:
        """Tell whether re-pairing can matter: not if K is 0, or the centred identity."""
        return self.factors(n)[0] > 1e-9 * n * self.squares

    def pair_kurtosis(self, n: int) -> float:
        """Return the kurtosis of the entries that re-pairing moves.

        A narrow kernel makes K nearly the identity, whose centring hides the few pairs
        of rows that are alike. Then assume the worst: a single pair.
        """
        is_nearly_identity = self.factors(n)[0] < 0.1 * n * self.squares
        return n * n / 2 if is_nearly_identity else self.entry_kurtosis

    def row_kurtosis(self, n: int) -> float:
        """Return how unevenly the rows weigh; for a single feature, its kurtosis."""
        return 1 + (n * self.diagonal_squares - self.trace**2) / self.squares


def variance_factors(
    trace: Real, squares: Real, diagonal_squares: Real, n: int
) -> tuple[Real, Real]:
    """Return one side's parts of the two terms of the exact variance."""
    first = (n - 1) * squares - trace**2
    return first, n * (n + 1) * diagonal_squares - (n - 1) * (trace**2 + 2 * squares)


def permutation_variance(left: tuple[Real, Real], right: tuple[Real, Real], n: float) -> Real:
    """Return the exact variance of ⟨K, L⟩ from each side's `variance_factors`."""
    n = float(n)
    gaussian = 2 * left[0] * right[0] / ((n - 1) ** 2 * (n + 1) * (n - 2))
    return gaussian + left[1] * right[1] / ((n + 1) * n * (n - 1) * (n - 2) * (n - 3))


def centred(gram: Floats) -> Floats:
    """Centre a symmetric matrix in place."""
    means = gram.mean(axis=0)
    means -= means.mean() / 2
    gram -= means
    gram -= means[:, None]
    return gram


def stored_statistic(k: Floats, l: Floats, n_threads: int) -> Statistic:
    k, l = np.ascontiguousarray(k), np.ascontiguousarray(l)
    return lambda orders: permuted_products(k, l, orders, n_threads)


@dataclass(frozen=True)
class Repairing:
    """How a statistic is permuted, and at what cost; see `Null`."""

    work: float
    n_bytes: float
    statistic: Callable[[int], Statistic]


class GramNull(Null):
    """The mean and variance are exact; the shape is that of a weighted sum of χ²."""

    def __init__(
        self, product: float, left: GramSummary, right: GramSummary, n: int, repairing: Repairing
    ) -> None:
        self.n_samples, self.product, self.sides = n, product, (left, right)
        self.permutation_work, self.permutation_bytes = repairing.work, repairing.n_bytes
        self._repairing = repairing
        self.constant_sides = [
            name for name, side in zip("xy", self.sides, strict=True) if not side.varies(n)
        ]
        if self.constant_sides:
            return
        if not all(1e-100 < side.squares < 1e100 for side in self.sides):
            raise ValueError("the kernel's values are too large or too small; rescale the data")
        self.mean = left.trace * right.trace / (n - 1)
        variance = permutation_variance(left.factors(n), right.factors(n), n)
        self.deviation = math.sqrt(max(variance, 1e-20 * self.mean**2))
        # Rare rows make the tail heavy, and so do rare pairs of rows that are alike.
        self.effective_rows = n / max(
            left.row_kurtosis(n) * right.row_kurtosis(n),
            math.sqrt(left.pair_kurtosis(n) * right.pair_kurtosis(n)),
        )
        self.closed_form_holds = self.effective_rows >= EFFECTIVE_ROWS

    def log_closed_form(self) -> float:
        score = (self.product - self.mean) / self.deviation
        # A sample that missed a side's rare rows says nothing; one term has the heaviest tail.
        spectra = [np.sort(side.eigenvalues[side.eigenvalues > 0])[::-1] for side in self.sides]
        left, right = (values / values[0] if len(values) else np.ones(1) for values in spectra)
        weights = np.outer(left[:LEADING_EIGENVALUES], right[:LEADING_EIGENVALUES]).ravel()
        counts = np.ones(len(weights))
        half_variance = float(left @ left) * float(right @ right)
        # The other terms are taken at their largest weight, which errs towards a heavy tail.
        rest = max(
            left[LEADING_EIGENVALUES:].max(initial=0), right[LEADING_EIGENVALUES:].max(initial=0)
        )
        if rest > 1e-6:
            counts = np.append(counts, max(half_variance - weights @ weights, 0) / rest**2)
            weights = np.append(weights, rest)
        value = float(weights @ counts) + score * math.sqrt(2 * half_variance)
        return log_weighted_chi2_tail(weights, counts, value)

    def log_conservative(self) -> float:
        """Put all the variance in one χ² term, which has the heaviest tail.

        A small cluster is one such term, and the spectrum of a sample of rows may miss it.
        """
        score = (self.product - self.mean) / self.deviation
        shrunk = score * poisson_shrinkage(score, self.effective_rows)
        return min(0.0, math.log(2) + log_gamma_tail(1 / 2, (1 + shrunk * math.sqrt(2)) / 2))

    def permuted_statistic(self, n_threads: int) -> Statistic:
        return self._repairing.statistic(n_threads)
