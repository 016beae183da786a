"""The pairs that the page shows, each with its words and its picture."""

from typing import NamedTuple

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._report._pictures import Picture, profile_picture
from fsic_fast._report._study import Study
from fsic_fast._report._words import named_findings, pattern_sentence, qvalue_text
from fsic_fast._typing import Floats

# Each finding costs a single test. They read about this many rows in all, within these counts.
FINDING_ROWS, MIN_FINDINGS, MAX_FINDINGS = 4_000_000, 30, 150
# A correlation misses a dependence if it is under this share of the effect size.
MISSED_SHARE = 0.5
FAR_VALUE = 'This rests on a repeated value far from the rest, which may be a code for "no value".'


class Finding(NamedTuple):
    x: str
    y: str
    sentence: str
    effect_size: float
    explained: float
    qvalue: str
    log_pvalue: float
    n_samples: int
    is_missed: bool
    is_of_target: bool
    # What the figures are of, unless it is the values as they are.
    level: str
    caution: str
    # The near-copies that the two columns stand for.
    folded: list[str]
    picture: Picture | None


def findings_of(study: Study, folds: dict[int, list[int]]) -> tuple[list[Finding], int]:
    """Return those with the largest effects, and how many there are among the unfolded columns.

    The target's come first, and take at most half of the room that others need.
    """
    shown = np.array(list(folds), np.int64)
    is_found = study.pairs.qvalue[np.ix_(shown, shown)] <= SIGNIFICANCE
    i, j = (shown[own] for own in np.nonzero(np.triu(is_found)))
    order = np.argsort(-study.effects[i, j], kind="stable")
    room = int(np.clip(FINDING_ROWS // study.source.n_rows, MIN_FINDINGS, MAX_FINDINGS))
    is_of_target = ((i == study.target) | (j == study.target))[order]
    others = order[~is_of_target]
    first = order[is_of_target][: max(room // 2, room - len(others))]
    chosen = np.append(first, others)[:room]
    return [_finding(study, folds, int(i[own]), int(j[own])) for own in chosen], len(order)


def _finding(study: Study, folds: dict[int, list[int]], x: int, y: int) -> Finding:
    def as_y(own: int, other: int) -> tuple[bool, bool, float]:
        """y is the target, or else a number beside labels, or else the better explained."""
        return own == study.target, study.has_order(own), study.explained[other, own]

    x, y = (x, y) if as_y(y, x) >= as_y(x, y) else (y, x)
    pairs, names = study.pairs, (study.names[x], study.names[y])
    result = study.test(study.column(x), study.column(y))
    found = named_findings(result, *names)
    return Finding(
        *names,
        pattern_sentence(found, *names),
        float(pairs.effect_size[x, y]),
        float(study.explained[x, y]),
        qvalue_text(pairs.qvalue[x, y]),
        float(pairs.log_pvalue[x, y]),
        int(pairs.n_samples[x, y]),
        _is_missed(study, x, y),
        y == study.target,
        study.level(x, y),
        FAR_VALUE if result and result._reliance else "",
        [study.names[place] for place in folds[x] + folds[y]],
        profile_picture(found, study.entries[x], study.values(y), study.weights),
    )


def _is_missed(study: Study, x: int, y: int) -> bool:
    """Labels with no order have no correlation, and are not marked. Nor is what remains of two
    columns, which a plain correlation does not measure."""
    is_remainder = study.options["given"] is not None or study.level(x, y)
    if is_remainder or not (study.has_order(x) and study.has_order(y)):
        return False
    both = np.array([study.values(x), study.values(y)])
    rows = np.isfinite(both).all(axis=0) & (study.weights > 0)
    return abs(_correlation(both[:, rows], study.weights[rows])) < MISSED_SHARE * float(
        study.effects[x, y]
    )


def _correlation(columns: Floats, weights: Floats) -> float:
    if not len(weights):
        return 0.0
    scaled = columns / (np.abs(columns).max(axis=1, keepdims=True) + 1e-300)
    covariance = np.cov(scaled, aweights=weights, ddof=0)
    return float(covariance[0, 1] / np.sqrt(covariance.diagonal().prod() + 1e-300))
