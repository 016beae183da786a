"""What the gaps depend on: a screen of each column's "is missing" against the table."""

from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._calls._pairwise import pairwise
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._results._sentences import some_labels, span_text
from fsic_fast._report._pictures import Picture, profile_picture
from fsic_fast._report._study import Study
from fsic_fast._report._words import named_findings, qvalue_text

# The page shows this many patterns of gaps, the largest first, each with that many causes.
MAX_PATTERNS, MAX_CAUSES = 24, 3


class Cause(NamedTuple):
    name: str
    effect_size: float
    qvalue: str


class Gap(NamedTuple):
    """Columns that are missing in the very same rows."""

    title: str
    n_rows: int
    share: float
    sentence: str
    causes: list[Cause]
    picture: Picture | None
    # The share of the target that being missing explains.
    of_target: float


def gaps_of(study: Study, folds: dict[int, list[int]]) -> tuple[list[Gap], int]:
    """Also return how many patterns there are."""
    patterns: dict[bytes, list[int]] = {}
    for place in range(len(study.names)):
        if (
            is_missing := np.isnan(study.values(place))
        ) @ study.weights > 0 and not is_missing.all():
            patterns.setdefault(np.packbits(is_missing).tobytes(), []).append(place)
    largest = sorted(patterns.values(), key=lambda own: -np.isnan(study.values(own[0])).sum())
    if not (shown := largest[:MAX_PATTERNS]):
        return [], 0
    flags = np.isnan([study.values(own[0]) for own in shown])
    with held_warnings():  # The screen of the table has given them.
        screen = pairwise(study.native, flags.T, **study.options, nan_policy="label")
    return [
        _gap(study, folds, screen, *own) for own in enumerate(zip(shown, flags, strict=True))
    ], len(largest)


def _gap(
    study: Study, folds: dict[int, list[int]], screen: PairwiseResult, number: int, pattern: Any
) -> Gap:
    members, is_missing = pattern
    effects = np.where(screen.qvalue[:, number] <= SIGNIFICANCE, screen.effect_size[:, number], 0)
    places = sorted(
        (c for c in folds if effects[c] and c not in members), key=lambda c: -effects[c]
    )
    count, picture, of_target = int(is_missing.sum()), None, 0.0
    if are_few := min(count, len(is_missing) - count) < MIN_ROWS:
        places = []
    causes = [
        Cause(study.names[c], float(effects[c]), qvalue_text(screen.qvalue[c, number]))
        for c in places[:MAX_CAUSES]
    ]
    if places:
        sentence, picture = _described(study, places[0], is_missing)
    elif are_few:
        sentence = "These rows are too few to tell what they depend on."
    else:
        sentence = "No column shows where the gaps fall."
    if study.target in places and screen.explained_reverse is not None:
        of_target = float(screen.explained_reverse[study.target, number])
    title, share = (
        some_labels([study.names[c] for c in members], "and"),
        np.average(is_missing, weights=study.weights),
    )
    return Gap(title, count, float(share), sentence, causes, picture, of_target)


def _described(study: Study, cause: int, is_missing: Any) -> tuple[str, Picture | None]:
    name, labels = study.names[cause], np.where(is_missing, "yes", "no")
    found = named_findings(
        study.test(study.column(cause), labels, nan_policy="label"), name, "gaps"
    )
    picture = profile_picture(found, study.entries[cause], is_missing * 1.0, study.weights)
    if not (found and found.profile and picture):
        return f"The gaps depend on {name}.", None
    picture.caption = picture.caption.replace(
        "The share of yes in gaps", "The share that is missing"
    )
    profile = found.profile
    if not (places := profile.extremes(-1)):
        return f"The gaps depend on {name}.", picture
    most, least = (
        f"{profile.values[own, -1]:.1%} where {name} is "
        + span_text(profile.x, profile.span(own), 3)
        for own in places
    )
    return f"The share that is missing is {most}, and {least}.", picture
