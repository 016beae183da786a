"""The result of `independence_test`."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._text import listed
from fsic_fast._general._adjustment._doubts import MISFIT, REMEDY
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._results._sentences import (
    groups_sentence,
    region_sentence,
    strength_sentence,
)
from fsic_fast._inference._reliance import Reliance, hints_of
from fsic_fast._inference._result import IndependenceResult


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DependenceResult(IndependenceResult):
    """An `IndependenceResult` that also says how strong the dependence is, which way, and where.

    These are worked out when they are first asked for, from a small table of counts. They
    describe the data, and are no further tests.

    Attributes
    ----------
    effect_size : float
        From 0 to 1: the largest correlation between a function of x and a function of y, less
        what chance explains. It is ``|ρ|`` for a Gaussian pair, and 0 if p > 0.05. It is
        scaled down near p = 0.05, and for a pattern in a small share of the rows.
    explained : float
        From 0 to 1: the share of y that x accounts for, less what chance explains. For numbers it
        is the share of the variance of y's rank score, which is ``ρ²`` for a Gaussian pair. For
        labels it is Goodman and Kruskal's τ. It is 0 if p > 0.05, and NaN in a pickle that lacks
        the counts for it.
    anytime_pvalue : float
        A p-value that stays valid however often the test is repeated as rows come in, and whenever
        that stops. It is never below `pvalue`, and is NaN in a pickle that lacks it.
    direction : int
        +1 or −1 if one pair of columns mainly rises or falls together, and else 0. Of two labels
        with no order, the later in the alphabet is the higher.
    kind : str or None
        The simplest pattern that explains most of the dependence, in words; None if p > 0.05.
        The words may change between releases.
    columns : tuple of two str, or None
        The column of x and the column of y, where one pair carries the dependence.
    lag : int
        With ``TimeSeries(max_lag)``, the rows by which x leads y; negative if y leads, and 0 if
        p > 0.05.
    effective_rows : float
        The independent rows that would say as much about a trend as these do.
    row_model : str
        The null that was used: ``"independent"``; ``"ordered"`` or ``"copies"`` if the test saw
        those in the rows; ``"time series"`` or ``"groups"`` if the user named them and they
        mattered. It is ``"unknown"`` in a pickle that does not hold it.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import independence_test
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    >>> result = independence_test(x, noise - x)
    >>> round(result.effect_size, 1), result.direction, result.kind
    (0.7, -1, 'a falling trend')
    """

    kind: str | None
    columns: tuple[str, str] | None
    lag: int = 0
    row_model: str = "unknown"

    if TYPE_CHECKING:
        _find: Callable[[], Findings] | None = None
        _of_rows: str = ""
        _reliance: Reliance | None = None
    else:
        # No fields: they are not for the constructor, and the pickles of early releases lack them.
        _find, _of_rows, _reliance = None, "", None

        def __getattr__(self, name: str) -> Any:
            if name not in ("kind", "columns"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
            found = self._found
            return found.pattern.shape.value if name == "kind" else found.column_names

        def __dir__(self) -> set[str]:
            return {*super().__dir__(), "kind", "columns"}

    def _describing(self, found: Findings | None, effective_rows: float, of_rows: str = "") -> Self:
        """Attach what the test kept, to a result that has just been made."""
        vars(self).update(_found=found, effective_rows=float(effective_rows), _of_rows=of_rows)
        if found and found.lead:
            # Fields that are absent go to `__getattr__`.
            for name in ("kind", "columns"):
                vars(self).pop(name, None)
        return self

    def _deferring(self, find: Callable[[], Findings]) -> Self:
        """Attach a way to the findings instead, which is taken when they are first needed."""
        vars(self)["_find"] = find
        if self.pvalue <= SIGNIFICANCE:
            del vars(self)["kind"], vars(self)["columns"]
        else:
            vars(self).update(effect_size=0.0, explained=0.0, direction=0)
        return self

    @cached_property
    def _found(self) -> Findings | None:
        found = self._find and self._find()
        vars(self).pop("_find", None)
        return found

    def _relying(self, reliance: Reliance | None) -> Self:
        vars(self)["_reliance"] = reliance
        return self._hinting(hints_of(reliance))

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the answers too, so that they stay the same in later releases."""
        names = "_found", "kind", "columns", "effect_size", "explained", "direction"
        answers = {name: getattr(self, name) for name in names}
        return vars(self) | answers | {"_reliance": None}

    @cached_property
    def effect_size(self) -> float:
        if self._found:
            return self._found.effect_size
        return 0.0 if self.method == "constant" else math.nan

    @cached_property
    def explained(self) -> float:
        if self._found:
            return self._found.explained
        return 0.0 if self.method == "constant" else math.nan

    @cached_property
    def anytime_pvalue(self) -> float:
        # Where the plain p-value shows nothing, the mixture's mean is below 1.
        if self.pvalue > SIGNIFICANCE:
            return 1.0
        if not self._found or math.isnan(log_evalue := self._found.log_evalue):
            return math.nan
        return max(math.exp(min(-log_evalue, 0)), self.pvalue)

    @cached_property
    def effective_rows(self) -> float:
        return float(self.n_samples)

    @cached_property
    def direction(self) -> int:
        return self._found.pattern.direction if self._found and self._found.pattern else 0

    def confidence_interval(self, confidence_level: float = 0.95) -> ConfidenceInterval:
        """Return the named pair ``(low, high)`` for the effect size.

        It leaves room for smooth patterns that the rows are too few to show, so it is often
        wider than a correlation's. Its coverage is measured, not proved.
        """
        if not (isinstance(confidence_level, numbers.Real) and 0 < confidence_level < 1):
            raise ValueError(f"confidence_level must be between 0 and 1, got {confidence_level!r}")
        if self.method == "constant":
            return ConfidenceInterval(0.0, 0.0)
        if self.method == "inconclusive":
            return ConfidenceInterval(0.0, 1.0)
        return ConfidenceInterval(*self._require_findings().interval(float(confidence_level)))

    def regions(self) -> list[dict[str, Any]]:
        """List up to four boxes with far more rows than expected, or far fewer; none if p > 0.05.

        They do not overlap, and the most telling comes first. They are chosen after looking,
        so they are descriptions and not tests. With a `lag`, y is shifted by it. A dependence that
        was found in residuals has no regions.

        Returns
        -------
        list of dict
            ``{"x": {name: (low, high)}, "y": {...}, "observed": 412, "expected": 150.3}``.
            Ranges are closed, and dates are in UTC. A categorical column has a tuple of labels,
            as text. `observed` counts the tested rows in the box, by weights of mean 1 if there are
            any, and `expected` is the product of its two margins over `n_samples`. Where the counts
            are scaled up from a sample, as on a long stream with several columns on a side, the key
            ``"estimated_from"`` holds the sample's rows.
        """
        return [] if self.method == "constant" else self._require_findings().regions()

    def profile(self) -> list[dict[str, Any]]:
        """List y by each label of x, or by about ten ranges of it, as a groupby would.

        With several columns on a side, it describes the most telling one. With a `lag`, y is
        shifted by it.

        Returns
        -------
        list of dict
            ``{"x": (low, high), "rows": 412, "y": 3.5}``. Ranges are closed, and a categorical x
            has a tuple of labels. ``"y"`` is the mean, or for labels a dict of their shares. With
            `given`, ``"expected"`` has the same form, and is what the given columns alone predict
            for those rows. With ``nan_policy="label"``, the gaps of x are the entry
            ``("(missing)",)``, and ``"missing"`` is the share of the rows that lack a numeric y.
            With `weights`, means and shares are weighted, and ``"weight"`` is the entry's share.
            Where the figures are estimates, ``"estimated_from"`` holds the rows that they rest on.

        Examples
        --------
        >>> from fsic_fast import independence_test
        >>> independence_test(["a", "b"] * 20, [1, 5, 3, 7] * 10).profile()[0]
        {'x': ('a',), 'rows': 20, 'y': 2.0}
        """
        if not (found := self._require_findings().profile):
            raise ValueError(
                "this result, or its accumulator, is from a release that kept no sums for a "
                "profile; run the test again"
            )
        return found.entries()

    def _require_findings(self) -> Findings:
        if self.method == "constant":
            raise ValueError("there is nothing to describe: one side does not vary")
        if not self._found:
            raise ValueError(
                "this result holds no counts to describe, as one from an early release or one "
                "that was built by hand; run the test again"
            )
        return self._found

    def _findings(self) -> list[str]:
        if self.method == "inconclusive":
            return [
                "The test is inconclusive.",
                f"  x and y look dependent, but {MISFIT}.",
                f"  {REMEDY}.",
            ]
        lines = [self._verdict()]
        if self._found:
            lines.append(strength_sentence(self._found, self.effect_size))
            lines += [groups_sentence(self._found)] if self._found.has_group_trends else []
            lines += (
                [region_sentence(self._found)]
                if self.kind and not self._found.setting.has_residuals
                else []
            )
            lines += [self._of_rows] * bool(self._of_rows)
            if (count := round(self.effective_rows)) < self.n_samples:
                whose = "In their levels, the" if self._found.setting.innovations else "The"
                lines.append(
                    f"{whose} {self.n_samples:,} rows count as about {count:,} independent "
                    f"row{'s' * (count != 1)}."
                )
        elif self.kind:
            between = f", between {listed(list(self.columns), 'and')}" if self.columns else ""
            lines.append(f"Found: {self.kind}{between}.")
        return [lines[0], *(f"  {line}" for line in lines[1:])]
