"""Each statistic's null if the rows are independent of one another.

A conservative tail treats the statistic as if it came from a count of rare rows (see
`poisson_deviance`), and then doubles the p-value. Its size is measured, not proved.
"""

import math
from functools import cached_property

import numpy as np

from fsic_fast._inference._null import ASYMPTOTIC_ROWS, Null
from fsic_fast._inference._tails import (
    log_chi2_tail,
    log_largest_root_tail,
    log_largest_z_tail,
    log_weighted_chi2_tail,
    poisson_deviance,
    poisson_shrinkage,
)
from fsic_fast._published._statistics._canonical import CanonicalCorrelation
from fsic_fast._published._statistics._hsic import HSIC
from fsic_fast._published._statistics._witness import FSIC, NFSIC
from fsic_fast._typing import Floats

LOG_TWO = math.log(2)
# The published covariance ΓΓᵀ/n is noisy, and needs this many times the rows.
SAMPLE_COVARIANCE_ROWS = 5
# χ² fails in the far tail first. With a share of the rows, it still holds above some p-value.
SHARES_AND_PVALUES = {"null": ((0.05, 0.15), (0.2, 0.01)), "sample": ((0.2, 0.15),)}
# HSIC's weighted χ² keeps this many eigenvalues of each side apart.
LEADING_EIGENVALUES = 24


class NFSICNull(Null[NFSIC]):
    """χ² with the rank of Σ as its degrees of freedom."""

    def is_asymptotic(self) -> bool:
        nfsic = self.statistic
        needed = ASYMPTOTIC_ROWS * (1 if nfsic.whiten == "null" else SAMPLE_COVARIANCE_ROWS)
        share = nfsic.effective_rows / (needed * max(1, nfsic.df / 10))
        if share < 1:
            pvalue, steps = math.exp(self.asymptotic_tail()), SHARES_AND_PVALUES[nfsic.whiten]
            if not any(share >= least and pvalue > lowest for least, lowest in steps):
                return False
        # If a count drives the statistic, its mean is z²/excess². Judge it at z = 3 at least.
        return nfsic.whitened.excess <= math.sqrt(max(nfsic.value, 3**2) / ASYMPTOTIC_ROWS)

    def asymptotic_tail(self) -> float:
        return log_chi2_tail(self.statistic.df, self.statistic.value)

    def conservative_tail(self) -> float:
        """Combine, by Bonferroni, a tail for the best location and one for all together."""
        nfsic = self.statistic
        joint, found, kept = nfsic.under_null, nfsic.estimates, nfsic.kept
        best = log_largest_z_tail(
            found.zscores[kept], found.kurtosis_products[kept], nfsic.n_samples
        )
        together = log_chi2_tail(joint.rank, float(poisson_deviance(joint.statistic, joint.excess)))
        return min(0.0, LOG_TWO + min(best, together))


class FSICNull(Null[FSIC]):
    """n‖û‖² tends to a sum of χ², weighted by the eigenvalues of the null covariance."""

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(np.linalg.eigvalsh(self.statistic.covariances[0]).clip(min=0))

    @property
    def _length(self) -> float:
        return self.statistic.n_samples * float(self.statistic.witness @ self.statistic.witness)

    def _tail(self, length: float) -> float:
        return log_weighted_chi2_tail(self._weights, np.ones(len(self._weights)), length)

    def is_asymptotic(self) -> bool:
        return self.statistic.effective_rows >= ASYMPTOTIC_ROWS

    def asymptotic_tail(self) -> float:
        return self._tail(self._length)

    def conservative_tail(self) -> float:
        fsic = self.statistic
        # Rare rows may stand out in û's direction though noise hides them in each feature.
        expected, observed = (fsic.witness @ sigma @ fsic.witness for sigma in fsic.covariances)
        excess = max(
            math.sqrt(self._length / self._weights[-1] / fsic.effective_rows),
            observed / expected - 1 if expected else 0,
        )
        return min(0.0, LOG_TWO + self._tail(float(poisson_deviance(self._length, excess))))


class HSICNull(Null[HSIC]):
    """The exact mean and variance, with the shape of χ² terms weighted by both spectra."""

    def is_asymptotic(self) -> bool:
        return self.statistic.effective_rows >= ASYMPTOTIC_ROWS

    def asymptotic_tail(self) -> float:
        # A sample that missed a side's rare rows says nothing; one term has the heaviest tail.
        sides = self.statistic.sides
        spectra = [np.sort(side.eigenvalues[side.eigenvalues > 0])[::-1] for side in sides]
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
        value = float(weights @ counts) + self.statistic.zscore * math.sqrt(2 * half_variance)
        return log_weighted_chi2_tail(weights, counts, value)

    def conservative_tail(self) -> float:
        """Put all the variance in one χ² term, which has the heaviest tail.

        A small cluster is one such term, and the spectrum of a sample of rows may miss it.
        """
        zscore = self.statistic.zscore
        shrunk = zscore * poisson_shrinkage(zscore, self.statistic.effective_rows)
        return min(0.0, LOG_TWO + log_chi2_tail(1, 1 + shrunk * math.sqrt(2)))


class CanonicalNull(Null[CanonicalCorrelation]):
    """(n − 1)ρ² tends to the largest root of a Wishart matrix."""

    @property
    def _root(self) -> float:
        return (self.statistic.n_samples - 1) * self.statistic.value**2

    def is_asymptotic(self) -> bool:
        return self.statistic.effective_rows >= ASYMPTOTIC_ROWS

    def asymptotic_tail(self) -> float:
        return log_largest_root_tail(*self.statistic.sizes, self._root)

    def conservative_tail(self) -> float:
        # The best direction may be one rare value's, which holds a whole side's kurtosis.
        sizes = self.statistic.sizes
        excess = math.sqrt(self._root * math.prod(sizes) / self.statistic.effective_rows)
        deviance = float(poisson_deviance(self._root, excess))
        return min(0.0, LOG_TWO + log_largest_root_tail(*sizes, deviance))
