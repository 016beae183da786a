"""HSIC, ⟨K, L⟩/n² for centred Gram matrices, with its exact moments under permutation."""

import math
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from fsic_fast._core._tiles import permuted_products
from fsic_fast._inference._statistic import PermutedValues, Permuter, Statistic
from fsic_fast._typing import Floats

# The shape of the null comes from the Gram matrix of this many rows of each side.
SPECTRUM_ROWS = 192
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
        """Tell whether permuting can matter: not if K is 0, or the centred identity."""
        return self.factors(n)[0] > 1e-9 * n * self.squares

    def pair_kurtosis(self, n: int) -> float:
        """Return the kurtosis of the entries that permuting moves.

        A narrow kernel makes K nearly the identity, whose centring hides the few pairs
        of rows that are alike. Then assume the worst: a single pair.
        """
        is_nearly_identity = self.factors(n)[0] < 0.1 * n * self.squares
        return n * n / 2 if is_nearly_identity else self.entry_kurtosis

    def row_kurtosis(self, n: int) -> float:
        """Return how unevenly the rows weigh; for a single feature, its kurtosis."""
        return 1 + (n * self.diagonal_squares - self.trace**2) / self.squares


CONSTANT_GRAM = GramSummary(0, 0, 0, 0, np.empty(0))


def variance_factors(
    trace: Real, squares: Real, diagonal_squares: Real, n: int
) -> tuple[Real, Real]:
    """Return one side's parts of the two terms of the exact variance."""
    first = (n - 1) * squares - trace**2
    return first, n * (n + 1) * diagonal_squares - (n - 1) * (trace**2 + 2 * squares)


def permutation_variance(left: tuple[Real, Real], right: tuple[Real, Real], n: float) -> Real:
    """Return the variance of ⟨K, L⟩ over all permutations, from each side's `variance_factors`.

    The first term is all that Gaussian features leave; the second is for uneven rows.
    """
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


def permuted_grams(k: Floats, l: Floats, n_threads: int) -> PermutedValues:
    k, l = np.ascontiguousarray(k), np.ascontiguousarray(l)
    return lambda orders: permuted_products(k, l, orders, n_threads)


class HSIC(Statistic):
    """`product` is ⟨K, L⟩, and `zscore` standardises it by its exact mean and variance."""

    def __init__(
        self, product: float, sides: tuple[GramSummary, GramSummary], n: int, permuter: Permuter
    ) -> None:
        self.n_samples, self.product, self.sides, self._permuter = n, product, sides, permuter
        left, right = sides
        self.constant_sides = [name for name, s in (("x", left), ("y", right)) if not s.varies(n)]
        if self.constant_sides:
            return
        if not all(1e-100 < side.squares < 1e100 for side in sides):
            raise ValueError("the kernel's values are too large or too small; rescale the data")
        self.value, self.mean = product / n**2, left.trace * right.trace / (n - 1)
        variance = permutation_variance(left.factors(n), right.factors(n), n)
        self.deviation = math.sqrt(max(variance, 1e-20 * self.mean**2))
        self.zscore = (product - self.mean) / self.deviation
        # Rare rows make the tail heavy, and so do rare pairs of rows that are alike.
        self.effective_rows = n / max(
            left.row_kurtosis(n) * right.row_kurtosis(n),
            math.sqrt(left.pair_kurtosis(n) * right.pair_kurtosis(n)),
        )

    def permuter(self) -> Permuter:
        return self._permuter
