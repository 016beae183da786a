"""All that the page says, and the sentences that open it."""

from typing import NamedTuple

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._text import joined, listed, shortened
from fsic_fast._general._results._sentences import some_labels
from fsic_fast._report._findings import Finding, findings_of
from fsic_fast._report._gaps import Gap, gaps_of
from fsic_fast._report._map import Map, map_of
from fsic_fast._report._study import Study
from fsic_fast._report._table_notes import Note, ids_of, near_copies, table_notes
from fsic_fast._report._target import LEAK, LEAST_SHARE, Target, target_of
from fsic_fast._report._words import counted

# A sentence of the summary names at most this many columns.
NAMED = 3


class Contents(NamedTuple):
    title: str
    subtitle: str
    n_rows: int
    is_weighted: bool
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
        folds, ids = near_copies(study), ids_of(study)
        findings, n_findings = findings_of(study, folds)
        target, (gaps, n_gaps) = target_of(study, folds, list(ids)), gaps_of(study, folds)
        summary = _of_leaks(target, gaps) if target else []
        summary += _of_target(target, has_leaks=bool(summary)) if target else []
        summary += _of_pairs(study, findings, [study.names[c] for c in ids]) + _of_table(
            study, folds, gaps
        )
        return cls(
            f"What is related to what in {shortened(title or 'the table')}",
            _subtitle(study),
            study.source.n_rows,
            study.options["weights"] is not None,
            summary,
            target,
            table_notes(study, folds, ids, warnings),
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
    leaks = list(map(str, target.leaks))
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
    name, others = target.name, target.others
    best = [str(own) for own in others[:NAMED] if own.value >= LEAST_SHARE]
    opening = "Apart from that, the" if has_leaks else "The"
    if not others:
        line = f"No {'other ' * has_leaks}column shows a dependence with {name} by itself."
    elif not best:
        columns = some_labels([own.name for own in others], "and")
        line = f"{name} depends on {columns}, but only faintly or in its spread."
    elif best[1:]:
        line = f"{opening} columns that explain most of {name} are {joined(best, 'and')}."
    else:
        line = f"{opening} column that explains most of {name} is {best[0]}."
    adding = [own.alone.name for own in target.drivers if own.adds > 0]
    # The selector keeps fewer labels apart than a screen does, and so may explain less.
    if adding[1:] and target.together > (others[0].value if others else 0):
        return [line, f"Together, {joined(adding, 'and')} explain {target.together:.0%}."]
    return [line]


def _of_pairs(study: Study, findings: list[Finding], ids: list[str]) -> list[str]:
    findings = [own for own in findings if not (own.x in ids or own.y in ids or own.caution)]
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
            "The rows follow an order or repeat one another, which leaves "
            f"{counted(count, 'more pair')} in doubt. If the rows are independent all the same, "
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
