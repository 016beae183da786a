"""Canonical correlations, from a histogram or from a test's sums; see `_core/_effects.pyx`."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from fsic_fast._core._effects import gain_beyond_chance, less_chance
from fsic_fast._general._findings._bases import Basis, side_bases
from fsic_fast._general._findings._histogram import Histogram
from fsic_fast._typing import Flags, Floats

# Where both tails are long, as in y = x² + e, ever fewer rows correlate ever better, and Rényi's
# correlation tends to 1. So beyond the smooth functions of `pairwise`, r² is scaled down where
# both variates have a kurtosis above this: that of an indicator of a fifth of the rows is 3.25.
BROAD_KURTOSIS, SMOOTH_DEPTH = 4, 3
# The interval leaves room for patterns up to this product of the two sides' depths, even where
# the rows are too few to show them.
PLAUSIBLE_DEPTHS = 24
# A Gaussian pair keeps this share of ρ in its bins, and that in bounded scores or coarse bins.
# The weights of its extreme rows cost about 1/2n more.
BIN_FIDELITY, SCORE_FIDELITY = 0.998, 0.98
# The numbers of a wide side's principal components to try, beside all of them.
N_COMPONENTS = (1, 4, 16, 64, 256)


class Correlation(NamedTuple):
    """The first canonical correlation of k features and l features, on n effective rows."""

    value: float
    k: float
    l: float
    n: float
    # Its standard error over that of normal features.
    error_ratio: float = 1
    fidelity: float = 1

    @property
    def gain(self) -> float:
        """For each row, so that a sample's correlation compares with that of all rows."""
        return gain_beyond_chance(self.value, self.k, self.l, self.n) / self.n

    @property
    def square(self) -> float:
        """The share of variance that it explains, or 0 if chance could."""
        return self.bound() ** 2 if self.gain > 0 else 0

    def bound(self, zscore: float = 0) -> float:
        """Move Fisher's z by this many standard errors, and take out what chance explains."""
        step = zscore * self.error_ratio / math.sqrt(max(self.n - 3, 1))
        moved = max(math.tanh(math.atanh(min(self.value, 1 - 1e-12)) + step), 0)
        found = less_chance(moved, self.k, self.l, self.n)
        return min(found / self.fidelity, 1) if zscore > 0 else found


class Variates(NamedTuple):
    """The two functions of two bases that correlate best, in each cell of their side."""

    x: Floats
    y: Floats
    depths: tuple[int, int]
    are_joint: tuple[bool, bool]
    # The lesser of the two: a cluster is narrow on both sides.
    kurtosis: float
    as_found: Correlation

    @property
    def discount(self) -> float:
        is_smooth = max(self.depths) <= SMOOTH_DEPTH
        return 1 if is_smooth else math.sqrt(BROAD_KURTOSIS / max(self.kurtosis, BROAD_KURTOSIS))

    @property
    def correlation(self) -> Correlation:
        return self.as_found._replace(value=self.as_found.value * self.discount)


class TableFit:
    """The canonical correlations of a histogram's bases. Each row is worth `row_worth` rows."""

    def __init__(self, histogram: Histogram, row_worth: float, *, has_all_bins: bool) -> None:
        self.histogram, self.n = histogram, histogram.n_counted * row_worth
        self._has_all_bins = has_all_bins
        self._fidelity = (
            BIN_FIDELITY if has_all_bins else SCORE_FIDELITY
        ) - 1 / histogram.n_counted / 2
        self.shares = histogram.table / histogram.n_counted
        self.x_shares, self.y_shares = self.shares.sum(axis=1), self.shares.sum(axis=0)
        self.x, self.y = side_bases(histogram, 0), side_bases(histogram, 1)
        excess = self.shares - np.outer(self.x_shares, self.y_shares)
        self._all = [
            self._variates(left @ b.weighted.T, a, b)
            for a in self.x
            for left in [a.weighted @ excess]
            for b in self.y
        ]
        self._best = max(self._all, key=lambda variates: variates.correlation.gain)
        self.best = self._best.correlation
        # The best with no discount, which may rest on few rows.
        self.sharpest = max(self._all, key=lambda variates: variates.as_found.gain)

    def _variates(self, matrix: Floats, a: Basis, b: Basis) -> Variates:
        value, x, y = 0.0, 0 * self.x_shares, 0 * self.y_shares
        if matrix.size:
            left, values, right = np.linalg.svd(matrix, full_matrices=False)
            value, x, y = float(values[0]), left[:, 0] @ a.weighted, right[0] @ b.weighted
        kurtosis = min(_kurtosis(x, self.x_shares), _kurtosis(y, self.y_shares))
        correlation = Correlation(value, a.rank, b.rank, self.n, fidelity=self._fidelity)
        return Variates(x, y, (a.depth, b.depth), (a.is_joint, b.is_joint), kurtosis, correlation)

    def error_ratio(self) -> float:
        """Compare the variance of r's influence function, ab − r(a² + b²)/2, with (1 − r²)²."""
        best, r = self._best, self.best.value
        influence = np.outer(best.x, best.y) - best.as_found.value / 2 * np.add.outer(
            best.x**2, best.y**2
        )
        variance = np.vdot(self.shares, influence**2) - np.vdot(self.shares, influence) ** 2
        if best.discount < 1:
            # The kurtosis is as uncertain as a count of n/kurtosis rows.
            variance = variance * best.discount**2 + r * r * best.kurtosis / 4
        return max(math.sqrt(max(variance, 0)) / max(1 - r * r, 1e-9), 1)

    def without(self, cells: Flags) -> "TableFit | None":
        """Fit the rows that lie outside some cells of x."""
        counts = (self.histogram.table * ~cells[:, None]).reshape(self.histogram.counts.shape)
        if not counts.any():
            return None
        rest = self.histogram._replace(counts=counts).without_empty_bins()
        return TableFit(rest, self.n / self.histogram.n_counted, has_all_bins=self._has_all_bins)

    def explained_by(self, side: int, *, is_joint: bool) -> float:
        """Return the r² of one side's sums, or products, with the other side's scores."""
        found = [
            variates.as_found
            for variates in self._all
            if variates.are_joint[side] == is_joint
            and (variates.depths[1 - side], variates.are_joint[1 - side]) == (1, False)
        ]
        return max((correlation.square for correlation in found), default=0)

    def plausible(self) -> list[Correlation]:
        return [
            variates.correlation
            for variates in self._all
            if math.prod(variates.depths) <= PLAUSIBLE_DEPTHS or variates.correlation.gain > 0
        ]


def _kurtosis(values: Floats, shares: Floats) -> float:
    squares = values * values
    return float(squares * squares @ shares) / max(float(squares @ shares) ** 2, 1e-300)


class ScoreSums(NamedTuple):
    """The covariances of all columns' scores, for a trend that is spread over many of them."""

    x: Floats
    y: Floats
    cross: Floats
    # No direction of a side counts as having less variance, or a rare value would carry it.
    least_variances: tuple[float, float]

    def correlations(self, n: float) -> list[Correlation]:
        """Correlate the leading principal components of the two sides, while the rows allow."""
        left, right = map(whitening, (self.x, self.y), self.least_variances)
        matrix = left.T @ self.cross @ right
        sizes = ([*(k for k in N_COMPONENTS if k < size), size] for size in matrix.shape)
        return [
            Correlation(largest_singular_value(matrix[:k, :l]), k, l, n, fidelity=SCORE_FIDELITY)
            for k, l in itertools.product(*sizes)
            if k + l <= n / 2
        ]


def whitening(covariance: Floats, least_variance: float) -> Floats:
    variances, directions = np.linalg.eigh(covariance)
    kept = np.flatnonzero(variances > 1e-6 * variances[-1])[::-1]
    return np.asarray(directions[:, kept] / np.sqrt(np.maximum(variances[kept], least_variance)))


def largest_singular_value(matrix: Floats) -> float:
    if min(matrix.shape) <= 1:
        return math.sqrt(np.vdot(matrix, matrix))
    return float(np.linalg.svd(matrix, compute_uv=False)[0])
