"""The result of `compare`."""

from dataclasses import dataclass, field
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._text import printable, shortened
from fsic_fast._general._results._changes import Change
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._row_words import VOUCH
from fsic_fast._general._results._screen import SHOWN_IN_HTML, not_tested
from fsic_fast._general._results._sentences import some_labels
from fsic_fast._inference._html import as_html
from fsic_fast._inference._qvalues import qvalues
from fsic_fast._inference._result import format_pvalue
from fsic_fast._typing import Floats, Indices

_FIGURES = "pvalue", "log_pvalue", "qvalue", "effect_size"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ComparisonResult:
    """What changed between two tables. Arrays have an entry for each column that both have.

    Attributes
    ----------
    columns : tuple of str
    pvalue, log_pvalue, qvalue : ndarray
        As in `PairwiseResult`. They are NaN for a column in `reasons`.
    effect_size : ndarray
        From 0 to 1: how well the column tells the tables apart, as a correlation, if they had
        equally many rows. A shift by half a standard deviation is 0.24. It is 0 if p > 0.05.
    sentences : tuple of str
        How each column changed, in words, which may change between releases.
    overall : DependenceResult
        The test of all columns together, which also sees a change in how they go together. Its x
        is the table that a row is from. It is None if no column could be tested.
    only_old, only_new : tuple of str
        The columns that only one table has.
    retyped : dict
        For a column whose type changed, what it held and what it holds, such as
        ``("numbers", "text")``.
    reasons : dict
        Why a column of both tables could not be tested.
    n_samples : tuple of two int
        The rows of the old table and of the new one.

    Examples
    --------
    >>> from fsic_fast import compare
    >>> compare(["a", "b"] * 50, ["a", "b", "c", "c"] * 25, rows="independent").sentences
    ('It has the new label c, in 50 rows (50.0%).',)
    """

    columns: tuple[str, ...]
    pvalue: Floats
    log_pvalue: Floats
    qvalue: Floats
    effect_size: Floats
    sentences: tuple[str, ...]
    overall: DependenceResult | None
    only_old: tuple[str, ...]
    only_new: tuple[str, ...]
    retyped: dict[str, tuple[str, str]]
    reasons: dict[str, str]
    n_samples: tuple[int, int]
    _backend: Any = field(default="pandas")
    # The columns that show no change once their order is allowed for.
    _wandering: tuple[str, ...] = field(default=())
    # Those of them that have moved far all the same, with the effect size of that.
    _moved: dict[str, float] = field(default_factory=dict)

    @classmethod
    def _of(cls, names: list[str], changes: dict[str, Change], **others: Any) -> Self:
        found = list(map(changes.get, names))
        log_pvalue = np.array([own.result.log_pvalue if own else np.nan for own in found])
        qvalue = qvalues(pvalue := np.exp(log_pvalue), is_symmetric=False)
        sentences = (
            own.sentence(is_discovery=q <= SIGNIFICANCE)
            if own
            else f"It was not tested, as {others['reasons'][name]}."
            for name, own, q in zip(names, found, qvalue, strict=True)
        )
        return cls(
            columns=tuple(names),
            pvalue=pvalue,
            log_pvalue=log_pvalue,
            qvalue=qvalue,
            effect_size=np.array([own.effect_size if own else np.nan for own in found]),
            sentences=tuple(sentences),
            _wandering=tuple(
                name
                for name, own, q in zip(names, found, qvalue, strict=True)
                if own and own.result.row_model == "ordered" and q > SIGNIFICANCE
            ),
            _moved={
                name: own.far_move.effect_size
                for name, own, q in zip(names, found, qvalue, strict=True)
                if own and q > SIGNIFICANCE and own.far_move
            },
            **others,
        )

    def has_changed(self, alpha: float = 0.05, min_effect: float = 0) -> bool:
        """Tell whether a column came, went, has another type or changed, or all did together.

        A change counts if its q-value is at most `alpha`, and its effect size at least
        `min_effect`. As `overall` is a second test, false alarms have a chance of up to 2·`alpha`.
        A wandering series also counts if it moved by an effect size of 0.5, whatever its q-value.
        """
        if not (0 <= alpha <= 1 and 0 <= min_effect <= 1):
            raise ValueError(
                f"alpha and min_effect must be between 0 and 1, got {alpha} and {min_effect}"
            )
        if self.only_old or self.only_new or self.retyped:
            return True
        if any(size >= min_effect for size in self._moved.values()):
            return True
        whole = self.overall
        if whole and whole.pvalue <= alpha and whole.effect_size >= min_effect:
            return True
        return bool(((self.qvalue <= alpha) & (self.effect_size >= min_effect)).any())

    def to_frame(self) -> Any:
        """List every column of either table, with the strongest evidence first.

        The frame is of the old table's library, of pandas for arrays, or of Arrow for a file. Its
        columns are column, pvalue, log_pvalue, qvalue, effect_size and sentence.
        """
        return nw.from_dict(self._table(), backend=self._backend).to_native()

    def _table(self) -> dict[str, Any]:
        order = np.argsort(self.log_pvalue, kind="stable")
        alone = dict.fromkeys(self.only_old, "Only the old table has it.")
        alone |= dict.fromkeys(self.only_new, "Only the new table has it.")
        return {
            "column": [*(self.columns[place] for place in order), *alone],
            **{
                name: np.append(getattr(self, name)[order], [np.nan] * len(alone))
                for name in _FIGURES
            },
            "sentence": [*(self.sentences[place] for place in order), *alone.values()],
        }

    def _changed(self) -> Indices:
        """Return the columns with q <= 0.05, the largest effect first."""
        places = np.flatnonzero(self.qvalue <= SIGNIFICANCE)
        return places[np.argsort(-self.effect_size[places], kind="stable")]

    def _summary(self) -> str:
        n_tested, (old, new) = np.count_nonzero(self.pvalue >= 0), self.n_samples
        return (
            f"{len(self._changed()):,} of {n_tested:,} columns changed at q <= 0.05, between "
            f"{old:,} old rows and {new:,} new ones"
        )

    def _changes(self, count: int) -> list[tuple[str, str, str, str]]:
        return [
            (
                shortened(self.columns[place]),
                f"{self.effect_size[place]:.2f}",
                f"{self.qvalue[place]:.2g}",
                self.sentences[place],
            )
            for place in self._changed()[:count]
        ]

    def _notes(self, count: int, where: str) -> list[str]:
        n_more = len(self._changed()) - count
        notes = [f"... and {n_more:,} more{where}."] * (n_more > 0)
        if self.overall and len(self.columns) - len(self.reasons) > 1:
            notes.append(_overall_sentence(self.overall, has_changes=bool(len(self._changed()))))
        notes += [
            f"{shortened(name)}: {self.sentences[self.columns.index(name)]}"
            for name in list(self._moved)[:count]
        ]
        if self._wandering:
            listed = some_labels(list(self._wandering), "and")
            notes.append(
                f"The rows' order may explain any difference in {listed}. "
                f"If the rows are independent, pass {VOUCH}."
            )
        for which, names in (("old", self.only_old), ("new", self.only_new)):
            notes += (
                [f"Only the {which} table has {some_labels(list(names), 'and')}."] if names else []
            )
        return notes + not_tested(self.reasons, where)

    def _lines(self, count: int, where: str = " in .to_frame()") -> list[str]:
        changes = ("{}: effect size {}, q = {}. {}".format(*own) for own in self._changes(count))
        return [printable(f"  {line}") for line in (*changes, *self._notes(count, where))]

    def __repr__(self) -> str:
        return "\n".join([f"ComparisonResult({self._summary()})", *self._lines(SHOWN_IN_HTML)])

    def _repr_html_(self) -> str:
        header, rows = ["", "effect_size", "qvalue", ""], self._changes(SHOWN_IN_HTML)
        notes = self._notes(SHOWN_IN_HTML, " in .to_frame()")
        return as_html("ComparisonResult", header, rows, before=[self._summary()], after=notes)


def _overall_sentence(overall: DependenceResult, *, has_changes: bool) -> str:
    pvalue = f"(p = {format_pvalue(overall.log_pvalue)})"
    if overall.pvalue > SIGNIFICANCE:
        return f"All columns together show no change {pvalue}."
    if has_changes or not overall._found:
        return f"All columns together show a change {pvalue}."
    kept = overall._found.kept
    names = some_labels([column.name for column in kept.columns[kept.n_x :]], "and")
    return f"No column changed clearly alone, but all together did {pvalue}, chiefly in {names}."
