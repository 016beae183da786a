"""What the tests return, and how it reads when printed."""

import math
from dataclasses import dataclass

from fsic_fast._typing import Floats
from fsic_fast._values._locations import Locations


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class IndependenceResult:
    """The outcome of a test of independence.

    Attributes
    ----------
    statistic : float
    pvalue : float
    log_pvalue : float
        The natural logarithm, which stays finite where `pvalue` underflows to 0.
    n_samples : int
        The rows that were tested.
    n_omitted : int
        The rows that ``nan_policy="omit"`` dropped.
    method : str
        The source of the p-value: ``"asymptotic"``, ``"permutation"``,
        ``"conservative"``, or ``"constant"`` where there was nothing to test.
    """

    statistic: float
    pvalue: float
    log_pvalue: float
    n_samples: int
    n_omitted: int
    method: str

    def __repr__(self) -> str:
        omitted = f", n_omitted={self.n_omitted}" if self.n_omitted else ""
        summary = (
            f"{type(self).__name__}(statistic={self.statistic:.4g}, "
            f"pvalue={format_pvalue(self.log_pvalue)}, n_samples={self.n_samples}{omitted}, "
            f"method={self.method!r})"
        )
        details = self._details() if self.pvalue <= 0.05 else []
        return "\n".join([summary, self._verdict(), *details])

    def _verdict(self) -> str:
        if self.method == "constant":
            return "Nothing to test: one side does not vary."
        for level, strength in ((0.001, "Strong"), (0.01, "Clear"), (0.05, "Some")):
            if self.pvalue <= level:
                return f"{strength} evidence that x and y are dependent (p <= {level})."
        return "No evidence that x and y are dependent (p > 0.05)."

    def _details(self) -> list[str]:
        return []


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NFSICResult(IndependenceResult):
    """An `IndependenceResult`, with what was seen at each location.

    Attributes
    ----------
    df : int
        The degrees of freedom: J, less the locations that repeat others.
    n_train : int
        The rows that chose the locations. They are not among `n_samples`.
    witness : ndarray of shape (J,)
        û. It is positive where rows near (v, w) are commoner than independence predicts.
    covariance : ndarray of shape (J, J)
        ΓΓᵀ/n, the estimated covariance of √n·û.
    zscores : ndarray of shape (J,)
        û over its standard deviation under independence.
    locations : Locations
    """

    df: int
    n_train: int
    witness: Floats
    covariance: Floats
    zscores: Floats
    locations: Locations


def format_pvalue(log_pvalue: float) -> str:
    if log_pvalue > -700:
        return f"{math.exp(log_pvalue):.3g}"
    return f"1e{math.ceil(log_pvalue / math.log(10))}"
