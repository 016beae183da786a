"""How one column differs between two tables: the findings of its test, in the tables' terms."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fsic_fast._data._gaps import GAP, MISSING
from fsic_fast._data._text import shortened
from fsic_fast._general._bins._census import ColumnCensus, LabelCensus, NumberCensus
from fsic_fast._general._findings._boxes import CHANCE_G2
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._histogram import as_date
from fsic_fast._general._findings._pattern import Shape, pair_shape
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._sentences import some_labels, span_text, value_text

# A change of spread is told by the range between these quantiles.
MIDDLE = 0.1, 0.9
# One share that was named in advance passes this G² by chance once in a thousand times.
CLEAR_G2 = 10.8
# The effect size of a shift by about 1.2 standard deviations.
FAR_MOVE = 0.5


def balanced(result: DependenceResult) -> DependenceResult:
    """Describe two tables of one size, so that the effect size does not follow their sizes.

    Tables of n₁ and n₂ rows tell as much as two equal ones with 4n₁n₂/(n₁ + n₂) rows in all.
    """
    found = result._found if result.kind else None
    if not (found and found.lead) or np.count_nonzero(rows := found.kept.margin(0)) != 2:
        return result
    kept, worth = found.kept, 4 * float(np.prod(rows[rows > 0] / rows.sum()))
    factors = (rows.sum() / 2 / np.maximum(rows, 1)).reshape(-1, *[1] * (kept.counts.ndim - 1))
    found = replace(
        found,
        kept=kept._replace(counts=kept.counts * factors),
        lead=found.lead._replace(correlation=min(found.lead.correlation / worth**0.5, 1)),
        row_worth=found.row_worth * worth,
    )
    result = copy.copy(result)
    vars(result).pop("effect_size", None)
    vars(result)["_found"] = found
    return result


@dataclass
class Change:
    """`result` tests the table that a row is from, as x, against the column."""

    result: DependenceResult
    old: ColumnCensus
    new: ColumnCensus
    # Of a column that wanders like a series: the test that ignores its order.
    if_independent: DependenceResult | None = None

    @cached_property
    def _found(self) -> Findings | None:
        return balanced(self.result)._found if self.result.kind else None

    @cached_property
    def far_move(self) -> "Change | None":
        """A series that has moved this far is news for whoever uses it, by chance or not."""
        change = self.if_independent and Change(self.if_independent, self.old, self.new)
        return change if change and change.effect_size >= FAR_MOVE else None

    @property
    def effect_size(self) -> float:
        return self._found.effect_size if self._found else 0.0

    def sentence(self, *, is_discovery: bool) -> str:
        if self.result.method == "constant":
            return "It has one value, the same in both tables."
        found, news = self._found if is_discovery else None, self._new_labels()
        if not found and self.far_move:
            words = self.far_move.sentence(is_discovery=True)
            return f"{words} It wanders from row to row in both tables, so that may be chance."
        if not found:
            is_ordered = self.result.row_model == "ordered"
            doubt = ", beyond how it moves from row to row" * is_ordered
            return " ".join([f"There is no evidence of a change{doubt}.", *news])
        sentences = [*self._of_gaps(found), *news]
        if isinstance(self.old, NumberCensus) and isinstance(self.new, NumberCensus):
            sentences = self._of_numbers(found, is_only=not sentences) + sentences
        else:
            sentences += self._of_labels(is_only=not sentences)
        return " ".join(sentences or ["Its distribution changed, in no clear pattern."])

    @cached_property
    def _counts(self) -> list[dict[str, int]]:
        """Each table's labels. A column of nothing but gaps reads as numbers."""
        return [
            {label: n for label, n in zip(own.levels, own.counts.tolist(), strict=True) if n}
            if isinstance(own, LabelCensus)
            else {MISSING: own.n_present if isinstance(own, NumberCensus) else 0}
            for own in (self.old, self.new)
        ]

    def _new_labels(self) -> list[str]:
        before, after = self._counts
        labels = sorted(
            after.keys() - before.keys() - {MISSING}, key=lambda own: (-after[own], own)
        )
        if not labels:
            return []
        n, noun = sum(after[label] for label in labels), f"label{'s' * (len(labels) > 1)}"
        return [
            f"It has the new {noun} {some_labels(labels, 'and')}, in {n:,} row{'s' * (n > 1)} "
            f"({n / sum(after.values()):.1%})."
        ]

    def _of_gaps(self, found: Findings) -> list[str]:
        if isinstance(self.old, LabelCensus) or isinstance(self.new, LabelCensus):
            rows = [(own.get(MISSING, 0), sum(own.values())) for own in self._counts]
        else:
            entries = self.result.profile()
            rows = [(own.get("missing", 0) * own["rows"], own["rows"]) for own in entries]
        is_main = found.pattern and found.pattern.shape is Shape.GAPS
        if not (is_main or _deviance(*rows) > CLEAR_G2):
            return []
        return [f"The share of missing values {_went(*(part / whole for part, whole in rows))}."]

    def _of_labels(self, *, is_only: bool) -> list[str]:
        """Name the label whose share changed most clearly, among those that the old table has."""
        before, after = self._counts
        if not (labels := sorted(before.keys() - {MISSING})):
            return []
        totals = [sum(own.get(label, 0) for label in labels) for own in self._counts]
        deviances = {
            label: _deviance((before[label], totals[0]), (after.get(label, 0), totals[1]))
            for label in labels
        }
        label = max(labels, key=lambda own: (round(deviances[own], 6), own))
        if not (is_only or deviances[label] > CHANCE_G2):
            return []
        shares = (own.get(label, 0) / sum(own.values()) for own in self._counts)
        return [f"The share of {shortened(label)} {_went(*shares)}."]

    def _of_numbers(self, found: Findings, *, is_only: bool) -> list[str]:
        shape = found.pattern and found.pattern.shape
        if found.gaps and shape is Shape.GAPS:
            shape = pair_shape(found.gaps.present) if found.gaps.present else None
            if not shape:
                return []
        if shape in (Shape.RISING, Shape.FALLING):
            return [self._of_level(found, is_higher=shape is Shape.RISING)]
        if shape is Shape.SPREAD:
            return [self._of_spread(found)]
        return _of_region(found) if is_only or shape is not Shape.UNCLEAR else []

    def _quantiles(self, found: Findings, levels: tuple[float, ...]) -> list[list[Any]]:
        """Those of each table's sample, in the column's own type."""
        samples = [own.values for own in (self.old, self.new) if isinstance(own, NumberCensus)]
        is_date = found.kept.columns[1].is_date
        return [
            [
                as_date(value, 0) if is_date else value
                for value in np.quantile(
                    own[own != GAP] if (own != GAP).any() else [0.0], levels, method="inverted_cdf"
                ).tolist()
            ]
            for own in samples
        ]

    def _of_level(self, found: Findings, *, is_higher: bool) -> str:
        words = ("earlier", "later") if found.kept.columns[1].is_date else ("lower", "higher")
        means = [own["y"] for own in self.result.profile()]
        medians = [own[0] for own in self._quantiles(found, (0.5,))]
        # A few far values may pull the mean the other way.
        for name, (old, new) in (("mean went from", means), ("median went from about", medians)):
            if np.isfinite([old, new]).all() and (new > old if is_higher else new < old):
                return f"Its values are {words[is_higher]}: the {name} {_from_to(old, new)}."
        return f"Its values are {words[is_higher]}."

    def _of_spread(self, found: Findings) -> str:
        old, new = self._quantiles(found, MIDDLE)
        before, after = (own[1] - own[0] for own in (old, new))
        if not (before < after or after < before):
            return " ".join(["Its spread changed.", *_of_region(found)])
        return (
            f"Its values are {'more' if after > before else 'less'} spread out: the middle "
            f"{MIDDLE[1] - MIDDLE[0]:.0%} span about {_from_to(*new)}, where they spanned "
            f"{_from_to(*old)}."
        )


def _of_region(found: Findings) -> list[str]:
    if not found.boxes or found.histogram.counts.shape[0] != 2:
        return []
    column, bins, table = found.histogram.columns[1], found.boxes[0].bins[1], found.histogram.table
    span = span_text(column, column.span(bins))
    return [f"The share of the rows where it is {span} {_went(*table @ bins / table.sum(axis=1))}."]


def _from_to(first: Any, second: Any) -> str:
    """Spell two values with just the digits that tell them well apart."""
    width = abs(second - first)
    if isinstance(width, np.timedelta64):
        unit = (
            "D"
            if width > np.timedelta64(2, "D")
            else "s"
            if width > np.timedelta64(2, "s")
            else "us"
        )
        first, second = (own.astype(f"M8[{unit}]") for own in (first, second))
    return f"{value_text(first, width, 2)} to {value_text(second, width, 2)}"


def _went(before: float, after: float) -> str:
    digits = next((d for d in range(1, 6) if f"{before:.{d}%}" != f"{after:.{d}%}"), 1)
    return f"{'rose' if after > before else 'fell'} from {before:.{digits}%} to {after:.{digits}%}"


def _deviance(*shares: tuple[float, float]) -> float:
    """Return G² for two shares, each as a part and its whole. It only chooses what to mention."""
    table = np.array([(part, whole - part) for part, whole in shares], float)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(2 * table[table > 0] @ np.log(table[table > 0] / expected[table > 0]))
