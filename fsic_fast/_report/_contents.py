"""All that the page says, and the sentences that open it."""

import math
from typing import NamedTuple

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._text import joined, listed, shortened
from fsic_fast._report._findings import Finding, findings_of
from fsic_fast._report._gaps import Gap, gaps_of
from fsic_fast._report._map import Map, map_of
from fsic_fast._report._study import Study
from fsic_fast._report._table_notes import Note, near_copies, table_notes
from fsic_fast._report._target import LEAK, LEAST_SHARE, Target, target_of
from fsic_fast._report._words import counted

# A sentence of the summary names at most this many columns.
NAMED = 3


class Contents(NamedTuple):
    title: str
    subtitle: str
    n_rows: int
    summary: list[str]
    target: Target | None
    notes: list[Note]
    map: Map | None
    findings: list[Finding]
    n_findings: int
    gaps: list[Gap]
    n_gaps: int

    @classmethod
    def of(cls, study: Study, warnings: list[str], title: str) -> "Contents":
        folds = near_copies(study)
        findings, n_findings = findings_of(study, folds)
        target, (gaps, n_gaps) = target_of(study, folds), gaps_of(study, folds)
        summary = _of_leaks(target, gaps) if target else []
        summary += _of_target(target, has_leaks=bool(summary)) if target else []
        summary += _of_pairs(study, findings) + _of_table(study, folds, gaps)
        return cls(
            f"What is related to what in {shortened(title or 'the table')}",
            _subtitle(study),
            study.source.n_rows,
            summary,
            target,
            table_notes(study, folds, warnings),
            map_of(study, folds),
            findings,
            n_findings,
            gaps,
            n_gaps,
        )


def _subtitle(study: Study) -> str:
    text = f"{counted(study.source.n_rows, 'row')} and {counted(len(study.names), 'column')}."
    if controls := list(study.pairs._controls):
        text += f" Every figure is of what remains given {listed(controls, 'and')}."
    return text + " The rows are weighted." * (study.options["weights"] is not None)


def _of_leaks(target: Target, gaps: list[Gap]) -> list[str]:
    leaks = [f"{name} ({share:.0%})" for name, share in target.leaks]
    leaks += [
        f"the gaps of {own.title} ({own.of_target:.0%})" for own in gaps if own.of_target >= LEAK
    ]
    if not leaks:
        return []
    return [
        f"Check for a leak: nearly all of {target.name} is explained by "
        f"{joined(leaks, 'and by')}. Such a column may have been made from the target, or recorded "
        "after it."
    ]


def _of_target(target: Target, *, has_leaks: bool) -> list[str]:
    name, drivers = target.name, target.drivers
    if not drivers:
        return [f"No {'other ' * has_leaks}column shows a dependence with {name}."]
    best = [f"{own} ({share:.0%})" for own, share in target.best if share >= LEAST_SHARE]
    if not best:
        columns = counted(target.n_dependent, "column")
        return [f"{name} depends on {columns}, but none of them explains 1% of it."]
    subject = (
        f"columns that explain most of {name} are"
        if best[1:]
        else f"column that explains most of {name} is"
    )
    lines = [
        f"{'Apart from that, the' if has_leaks else 'The'} {subject} {joined(best[:NAMED], 'and')}."
    ]
    if len(adding := [own for own in drivers if own.adds >= LEAST_SHARE]) > 1:
        share = 1 - math.prod(1 - own.adds for own in adding)
        lines.append(
            f"Together, {joined([own.name for own in adding], 'and')} explain {share:.0%}."
        )
    return lines


def _of_pairs(study: Study, findings: list[Finding]) -> list[str]:
    n_tested = int(np.count_nonzero(study.pairs.pvalue >= 0)) // 2
    n_found = int(np.count_nonzero(study.pairs.qvalue <= SIGNIFICANCE)) // 2
    if not n_tested:
        return ["No pair of columns could be tested."]
    tested = counted(n_tested, "pair")
    if not n_found:
        return [f"There is no evidence of a dependence in the {tested} of columns."]
    lines = [f"Of the {tested} of columns, {n_found:,} {'are' if n_found > 1 else 'is'} dependent."]
    if own := next((own for own in findings if not own.is_of_target), None):
        lines[0] += (
            f" The strongest link{' apart from the target' * (study.target is not None)} is that "
            f"of {own.x} and {own.y}, with an effect size of {own.effect_size:.2f}."
        )
    if missed := [own for own in findings if own.is_missed]:
        more = f", and {len(missed) - 1} more on this page" * (len(missed) > 1)
        lines.append(f"A correlation would miss the link of {missed[0].x} and {missed[0].y}{more}.")
    return lines


def _of_table(study: Study, folds: dict[int, list[int]], gaps: list[Gap]) -> list[str]:
    lines = []
    if count := int(study.is_doubtful.sum()) // 2:
        lines.append(
            f"The rows follow an order, which leaves {counted(count, 'more pair')} in doubt, as "
            "unrelated series often look alike. If the rows are independent and were only sorted, "
            'say so with rows="independent" or --independent-rows.'
        )
    if count := sum(map(len, folds.values())):
        verbs = (
            "copy others, and are folded into those"
            if count > 1
            else "copies another, and is folded into it"
        )
        lines.append(f"{counted(count, 'column')} nearly {verbs}.")
    if count := len(study.pairs.reasons):
        lines.append(f"{counted(count, 'column')} could not be tested.")
    if own := next((own for own in gaps if own.causes), None):
        cause = own.causes[0].name
        lines.append(f"The gaps in {own.title} are not at random: they depend on {cause}.")
    return lines
