"""What the tests return, and how it reads when printed."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fsic_fast._features._locations import Locations
from fsic_fast._nulls._method import PValue
from fsic_fast._statistics._base import Statistic
from fsic_fast._typing import Floats

SHOWN_LOCATIONS, SHOWN_COLUMNS = 3, 6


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

    def __repr__(self) -> str:
        omitted = f", n_omitted={self.n_omitted}" if self.n_omitted else ""
        summary = (
            f"{type(self).__name__}(statistic={self.statistic:.4g}, "
            f"pvalue={format_pvalue(self.log_pvalue)}, n_samples={self.n_samples}{omitted}, "
            f"method={self.method!r})"
        )
        return "\n".join([summary, *self._findings()])

    def _in_words(self) -> str:
        omitted = f"; {self.n_omitted:,} with missing values were dropped" if self.n_omitted else ""
        summary = (
            f"p = {format_pvalue(self.log_pvalue)}, on {self.n_samples:,} tested rows{omitted}."
        )
        return "\n".join([*self._findings(), summary])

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
    importance_x, importance_y : dict
        With ``locations="optimize"``: for each column, by name and largest first, the
        share of the statistic that is lost when the kernel ignores it. It is measured on
        held-out rows, for the 20 columns that the kernel is most sensitive to. Columns that
        stand in for one another each get little, and without a small p-value the shares
        are noise. Otherwise empty.
    """

    df: int
    n_train: int
    witness: Floats
    covariance: Floats
    zscores: Floats
    locations: Locations
    importance_x: dict[str, float] = field(default_factory=dict)
    importance_y: dict[str, float] = field(default_factory=dict)

    def where(self) -> list[dict[str, Any]]:
        """List the locations, strongest first, in the units and names of the data.

        Each is ``{"zscore": z, "x": {name: value}, "y": {name: value}}``. A positive z
        means that rows near this x and this y are commoner than independence predicts.
        """
        (schema_x, schema_y), (v, w) = self.locations._schemas, self.locations._points
        return [
            {
                "zscore": float(self.zscores[index]),
                "x": schema_x.decode(v[index], "x"),
                "y": schema_y.decode(w[index], "y"),
            }
            for index in np.argsort(-np.abs(self.zscores), kind="stable")
        ]

    def _details(self) -> list[str]:
        lines: list[str] = []
        places = self.where()
        shown = [
            _leading_columns(importance, places[0][side])
            for side, importance in zip("xy", (self.importance_x, self.importance_y), strict=True)
        ]
        for place in places[:SHOWN_LOCATIONS]:
            x, y = (
                _describe(place[side], names, [other[side] for other in places])
                for side, names in zip("xy", shown, strict=True)
            )
            kind = "More" if place["zscore"] > 0 else "Fewer"
            if not lines or abs(place["zscore"]) >= 2:
                lines.append(
                    f"  {kind} rows than expected near {x} with {y} (z = {place['zscore']:+.1f})"
                )
        for importance in (self.importance_x, self.importance_y):
            shares = [f"{name} {share:.0%}" for name, share in importance.items() if share >= 0.1]
            if len(importance) > 1 and shares:
                lines.append(f"  Columns that mattered: {', '.join(shares[:SHOWN_COLUMNS])}")
        return list(dict.fromkeys(lines))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DependenceResult(IndependenceResult):
    """An `IndependenceResult`, with the simplest account of what was found.

    Attributes
    ----------
    kind : str or None
        The kind of dependence, in words; None if p > 0.05. A description, not a test,
        and its wording may change.
    columns : tuple of two str, or None
        The column of x and the column of y, where one pair carries the dependence.
    """

    kind: str | None
    columns: tuple[str, str] | None

    def _details(self) -> list[str]:
        between = f", between {' and '.join(self.columns)}" if self.columns else ""
        return [f"  Found: {self.kind}{between}."]


def _leading_columns(importance: dict[str, float], point: dict[str, Any]) -> list[str]:
    mattered = [name for name, share in importance.items() if share >= 0.1]
    return (mattered or list(importance)[:1] or list(point))[:SHOWN_COLUMNS]


def _describe(point: dict[str, Any], names: list[str], all_points: list[dict[str, Any]]) -> str:
    values = [f"{name}={_format(point[name], [p[name] for p in all_points])}" for name in names]
    return ", ".join(values + ["..."] * (len(point) > len(names)))


def _format(value: object, peers: list[Any]) -> str:
    """Show enough digits to tell a number from its peers, such as latitudes in one town."""
    if not isinstance(value, float):
        return str(value)
    spread = max(peers) - min(peers)
    extra = int(math.log10(abs(value) / spread)) if abs(value) > spread > 0 else 0
    return (
        np.format_float_positional(value, 3 + extra, fractional=False, trim="-")
        if 1e-4 < abs(value) < 1e15
        else f"{value:.{3 + extra}g}"
    )


def format_pvalue(log_pvalue: float) -> str:
    if log_pvalue > -700:
        return f"{math.exp(log_pvalue):.3g}"
    return f"1e{math.ceil(log_pvalue / math.log(10))}"
