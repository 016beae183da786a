"""The result of `pairwise`."""

from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._data._text import listed, shortened
from fsic_fast._general._results._row_words import UNKNOWN, count_of_models
from fsic_fast._general._results._screen import Discovery, Screen, not_tested
from fsic_fast._general._results._sentences import lag_text
from fsic_fast._typing import Flags, Floats, Indices


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PairwiseResult(Screen):
    """Matrices with a row for each column of x, and a column for each of y (or of x again).

    A pair that was not tested is NaN in all but `n_samples`, `direction` and `lag`, and does not
    count towards the q-values. Such are the diagonal, the pairs of a column in `reasons`, and a
    pair with under 4 shared rows or a side that is constant on them.

    Attributes
    ----------
    statistic : ndarray
        −`log_pvalue`.
    pvalue, log_pvalue : ndarray
        The logarithm stays finite where the p-value underflows.
    qvalue : ndarray
        Benjamini and Hochberg's adjusted p-value, over all tested pairs.
    effect_size : ndarray
        On the scale of `DependenceResult`: ``|ρ|`` for a Gaussian pair, and 0 if p > 0.05.
    explained, explained_reverse : ndarray
        The share of y's column that x's accounts for, as in `DependenceResult`, and the other way
        round. They are None in a pickle that does not hold them.
    direction : ndarray
        +1 or −1 for columns that mainly rise or fall together, and else 0.
    lag : ndarray
        With ``TimeSeries(max_lag)``, the rows by which x's column leads y's; else 0. It and
        `direction` are None in a pickle that does not hold them.
    n_samples : ndarray
        The rows where both columns are present; 0 for a column in `reasons`.
    effective_rows, row_model : ndarray
        As in `DependenceResult`. They are NaN and ``"unknown"`` in a pickle that lacks them.
    columns_x, columns_y : tuple of str
    reasons : dict
        Why a column could not be tested, by its name; "name (of y)" if x has that name too.
    method : str

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import pairwise
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    >>> pairwise(np.column_stack([x, noise - x])).direction.tolist()
    [[0, -1], [-1, 0]]
    """

    statistic: Floats
    pvalue: Floats
    log_pvalue: Floats
    qvalue: Floats
    effect_size: Floats
    n_samples: Indices
    columns_x: tuple[str, ...]
    columns_y: tuple[str, ...]
    reasons: dict[str, str]
    method: str = "asymptotic"
    direction: NDArray[np.int8] | None = None
    lag: NDArray[np.int32] | None = None
    explained: Floats | None = None
    explained_reverse: Floats | None = None
    _is_symmetric: bool = field(default=False)
    _backend: Any = field(default="pandas")
    _controls: tuple[str, ...] = field(default=())
    # What the innovations are, and the pairs whose effect is theirs.
    _innovations: tuple[str, Flags] | None = field(default=None)
    # The pairs whose finding rests on far values, and lines that say so.
    _rests_on_far: Flags | None = field(default=None)
    _hints: tuple[str, ...] = field(default=())
    _row_models: Any = field(default=UNKNOWN)
    _inflation: Any = field(default=np.nan)

    def to_frame(self) -> Any:
        """List each pair once, strongest evidence first and untested pairs last.

        The frame is of the input's library, of pandas for arrays, or of Arrow for a file. Its
        columns are x, y, statistic, pvalue, log_pvalue, qvalue, effect_size, n_samples,
        direction, lag, effective_rows, row_model, explained and explained_reverse.
        """
        if self._is_symmetric:
            rows, columns = np.triu_indices(len(self.columns_x), 1)
        else:
            rows, columns = np.indices(self.pvalue.shape).reshape(2, -1)
        order = np.argsort(-self.statistic[rows, columns], kind="stable")
        rows, columns = rows[order], columns[order]
        table = {
            "x": np.array(self.columns_x, dtype=object)[rows],
            "y": np.array(self.columns_y, dtype=object)[columns],
            **self._fields_at((rows, columns)),
        }
        return nw.from_dict(table, backend=self._backend).to_native()

    def _found(self) -> tuple[Indices, ...]:
        is_found = self.qvalue <= 0.05
        return np.nonzero(np.triu(is_found) if self._is_symmetric else is_found)

    def _summary(self) -> str:
        n_tested = np.count_nonzero(self.pvalue >= 0) // (1 + self._is_symmetric)
        given = f" given {listed(list(self._controls), 'and')}" if self._controls else ""
        return f"{n_tested:,} pairs tested{given}, {len(self._found()[0]):,} dependent at q <= 0.05"

    def _left_out(self) -> list[str]:
        """Say what the discoveries and the reasons do not."""
        models = self._row_models
        if np.ndim(models):
            is_tested = self.pvalue >= 0
            models = models[np.triu(is_tested) if self._is_symmetric else is_tested]
        return [*count_of_models(models, "pair"), *self._untested_pairs(), *self._hints]

    def _untested_pairs(self) -> list[str]:
        """Count the untested pairs that `reasons` does not explain, by their cause."""
        in_both = set() if self._is_symmetric else set(self.columns_x)
        names_y = [f"{name} (of y)" if name in in_both else name for name in self.columns_y]
        usable_x, usable_y = (
            [name not in self.reasons for name in names] for names in (self.columns_x, names_y)
        )
        is_left_out = np.isnan(self.pvalue) & np.outer(usable_x, usable_y)
        if self._is_symmetric:
            is_left_out = np.triu(is_left_out, 1)
        has_rows, lines = self.n_samples >= MIN_ROWS, []
        for pairs, why in (
            (is_left_out & ~has_rows, f"with under {MIN_ROWS} rows in common"),
            (is_left_out & has_rows, "with too little variation in the rows they have in common"),
        ):
            if count := int(np.count_nonzero(pairs)):
                i, j = np.unravel_index(np.argmax(pairs), pairs.shape)
                lines.append(
                    f"Not tested: {count:,} pair{'s' * (count > 1)} {why}, such as "
                    f"{shortened(self.columns_x[i])} and {shortened(self.columns_y[j])}"
                )
        return lines

    def _discoveries(self, count: int) -> list[Discovery]:
        rows, columns = self._found()
        largest = np.argsort(-self.effect_size[rows, columns], kind="stable")[:count]
        return [
            Discovery.of(self, self._pair_name(i, j), (i, j))
            for i, j in zip(rows[largest], columns[largest], strict=True)
        ]

    def _pair_name(self, i: int, j: int) -> str:
        x, y = shortened(self.columns_x[i]), shortened(self.columns_y[j])
        notes = []
        if self._innovations and self._innovations[1][i, j]:
            notes.append(f"in their {self._innovations[0]}")
        if self._rests_on_far is not None and self._rests_on_far[i, j]:
            notes.append("rests on a far value")
        return pair_name(x, y, 0 if self.lag is None else int(self.lag[i, j]), *notes)

    def _notes(self) -> list[str]:
        return not_tested(self.reasons) + self._left_out()


def pair_name(x: str, y: str, lag: int, *notes: str) -> str:
    notes = (lag_text(x, y, lag), *notes) if lag else notes
    return f"{x} and {y}" + f" ({'; '.join(notes)})" * bool(notes)
