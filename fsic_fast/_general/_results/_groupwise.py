"""The result of `groupwise`."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fsic_fast._data._text import shortened
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._row_words import UNKNOWN, count_of_models
from fsic_fast._general._results._screen import Discovery, Screen, not_tested
from fsic_fast._typing import Floats, Indices


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GroupwiseResult(Screen):
    """Arrays with an entry for each group.

    A group in `reasons` is NaN in all but `n_samples` and `direction`, and does not count
    towards the q-values.

    Attributes
    ----------
    groups : ndarray
        The groups' labels, sorted; those of an ordered category in its order.
    statistic, pvalue, log_pvalue : ndarray
        As `independence_test` gives them for the group's rows.
    qvalue : ndarray
        Benjamini and Hochberg's adjusted p-value, over all tested groups.
    effect_size, explained, direction : ndarray
        As in `DependenceResult`, and likewise worked out when they are first asked for.
    lag : ndarray
        As in `DependenceResult`. It is 0 unless `rows` is a `TimeSeries` with a `max_lag`.
    n_samples : ndarray
        The group's complete rows.
    effective_rows, row_model : ndarray
        As in `DependenceResult`. They are NaN and ``"unknown"`` in a pickle that lacks them.
    n_omitted : int
        The rows that had a missing value, or no group.
    reasons : dict
        Why a group could not be tested, by its label.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import groupwise
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    >>> sign = np.resize([-1, 1], 2000)
    >>> result = groupwise(x, sign * x + noise, sign)
    >>> result.groups.tolist(), result.direction.tolist()
    ([-1, 1], [-1, 1])
    """

    groups: np.ndarray[Any, Any]
    statistic: Floats
    pvalue: Floats
    log_pvalue: Floats
    qvalue: Floats
    n_samples: Indices
    n_omitted: int
    reasons: dict[Any, str]
    # The results of the groups with p <= 0.05, by their places.
    _found: dict[int, DependenceResult]
    _backend: Any = field(default="pandas")
    # Lines that say which findings rest on far values.
    _hints: tuple[str, ...] = field(default=())
    _lags: Indices | None = field(default=None)
    _row_models: Any = field(default=UNKNOWN)
    _inflation: Any = field(default=np.nan)

    @property
    def lag(self) -> Indices:
        return np.zeros(len(self.groups), np.int64) if self._lags is None else self._lags

    @cached_property
    def _effects(self) -> Floats:
        effects = np.zeros((3, len(self.groups)))
        for index, result in self._found.items():
            # A copy's working memory is freed at once.
            found = result._find() if result._find else result._found and replace(result._found)
            if found and found.pattern:
                effects[:, index] = found.effect_size, found.pattern.direction, found.explained
        effects[::2, np.isnan(self.pvalue)] = np.nan
        return effects

    @property
    def effect_size(self) -> Floats:
        return np.asarray(self._effects[0])

    @property
    def explained(self) -> Floats:
        """NaN in a pickle that does not hold it."""
        return np.asarray(self._effects[2] if len(self._effects) > 2 else np.nan * self.pvalue)

    @property
    def direction(self) -> NDArray[np.int8]:
        return np.asarray(self._effects[1], np.int8)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_effects": self._effects, "_found": {}}

    def to_frame(self) -> Any:
        """List the groups, strongest evidence first and untested ones last.

        The frame is of the library of `groups` or x, or of pandas for arrays. Its columns are
        group, statistic, pvalue, log_pvalue, qvalue, effect_size, n_samples, direction, lag,
        effective_rows, row_model and explained.
        """
        order = np.argsort(self.log_pvalue, kind="stable")
        table = {"group": self.groups[order]} | self._fields_at(order)
        return nw.from_dict(table, backend=self._backend).to_native()

    def _summary(self) -> str:
        n_found, n_tested = (
            np.count_nonzero(self.qvalue <= 0.05),
            len(self.groups) - len(self.reasons),
        )
        omitted = f"; {self.n_omitted:,} rows with missing values dropped" if self.n_omitted else ""
        return f"{n_tested:,} groups tested, {n_found:,} dependent at q <= 0.05{omitted}"

    def _discoveries(self, count: int) -> list[Discovery]:
        found = np.flatnonzero(self.qvalue <= 0.05)
        largest = found[np.argsort(-self.effect_size[found], kind="stable")[:count]]
        return [Discovery.of(self, shortened(self.groups[index]), index) for index in largest]

    def _notes(self) -> list[str]:
        return [
            *not_tested(self.reasons),
            *count_of_models(self._row_models, "group"),
            *self._hints,
        ]
