"""What the tests return, and how it reads when printed."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from fsic_fast._data._text import printable
from fsic_fast._inference._html import as_html
from fsic_fast._inference._method import PValue
from fsic_fast._inference._statistic import Statistic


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
        ``"conservative"``, or ``"constant"`` where there was nothing to test. It is
        ``"inconclusive"`` where a poor fit of what is given may be all that the test saw.

    Examples
    --------
    >>> from fsic_fast import datasets, hsic
    >>> result = hsic(*datasets.make_sin(500, rng=0), rng=0)
    >>> result.n_samples, result.pvalue < 0.001
    (500, True)
    """

    statistic: float
    pvalue: float
    log_pvalue: float
    n_samples: int
    n_omitted: int
    method: str

    if TYPE_CHECKING:
        _hints: tuple[str, ...] = ()
    else:
        # No field: it is not for the constructor, and the pickles of early releases lack it.
        _hints = ()

    @classmethod
    def _of(cls, statistic: Statistic, pvalue: PValue, n_omitted: int, **others: Any) -> Self:
        return cls(
            statistic=statistic.value,
            pvalue=pvalue.value,
            log_pvalue=pvalue.log,
            n_samples=statistic.n_samples,
            n_omitted=n_omitted,
            method=pvalue.method,
            **others,
        )

    def _hinting(self, hints: tuple[str, ...]) -> Self:
        """Attach lines that are printed after the findings, to a result that has just been made."""
        vars(self)["_hints"] = hints
        return self

    def __repr__(self) -> str:
        omitted = f", n_omitted={self.n_omitted}" if self.n_omitted else ""
        summary = (
            f"{type(self).__name__}(statistic={self.statistic:.4g}, "
            f"pvalue={format_pvalue(self.log_pvalue)}, n_samples={self.n_samples}{omitted}, "
            f"method={self.method!r})"
        )
        return "\n".join([summary, *self._lines()])

    def _repr_html_(self) -> str:
        fields = {
            "statistic": f"{self.statistic:.4g}",
            "pvalue": format_pvalue(self.log_pvalue),
            "n_samples": f"{self.n_samples:,}",
            "n_omitted": f"{self.n_omitted:,}",
            "method": self.method,
        }
        rows = [list(fields.values())]
        return as_html(type(self).__name__, list(fields), rows, before=self._lines())

    def _in_words(self) -> str:
        omitted = f"; {self.n_omitted:,} with missing values were dropped" if self.n_omitted else ""
        summary = (
            f"p = {format_pvalue(self.log_pvalue)}, on {self.n_samples:,} tested rows{omitted}."
        )
        return "\n".join([*self._lines(), summary])

    def _lines(self) -> list[str]:
        return [*map(printable, self._findings()), *(f"  {hint}" for hint in self._hints)]

    def _findings(self) -> list[str]:
        return [self._verdict(), *(self._details() if self.pvalue <= 0.05 else [])]

    def _verdict(self) -> str:
        if self.method == "constant":
            return "Nothing to test: one side does not vary in the tested rows."
        for level, strength in ((0.001, "Strong"), (0.01, "Clear"), (0.05, "Some")):
            if self.pvalue <= level:
                return f"{strength} evidence that x and y are dependent (p <= {level})."
        return "No evidence that x and y are dependent (p > 0.05)."

    def _details(self) -> list[str]:
        return []


def format_pvalue(log_pvalue: float) -> str:
    if log_pvalue > -700:
        return f"{math.exp(log_pvalue):.3g}"
    return f"1e{math.ceil(log_pvalue / math.log(10))}"
