"""The columns that explain a target, what each adds to the others, and leaks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry, as_columns
from fsic_fast._data._gaps import with_gap_label, with_gap_value
from fsic_fast._report._study import Study

# A column that explains this share of the target by itself may hold the answer.
LEAK = 0.85
# This many columns are each tested given the others, which takes a fit for each.
MAX_DRIVERS = 6
MAX_LEAKS = 10
# A smaller share would read as 0%.
LEAST_SHARE = 0.005


class Driver(NamedTuple):
    name: str
    explained: float
    # The share of what the others leave of the target that it explains; NaN if that is unclear.
    adds: float
    # In words, for the table.
    addition: str


class Target(NamedTuple):
    name: str
    drivers: list[Driver]
    leaks: list[tuple[str, float]]
    # The columns that depend on the target, leaks apart.
    n_dependent: int


def target_of(study: Study, folds: dict[int, list[int]]) -> Target | None:
    if (target := study.target) is None:
        return None
    explained, effects = study.explained[:, target], study.effects[:, target]
    places = sorted((c for c in folds if effects[c]), key=lambda c: (-explained[c], -effects[c]))
    leaks: dict[int, float] = {}
    for place in places[:MAX_LEAKS]:
        # A screen's few waves cannot follow a sharp threshold, as a single test's bins can.
        result = study.test(study.column(place), study.column(target))
        if (share := explained[place]) < LEAK and result:
            share = result.explained
        leaks |= {place: float(share)} if share >= LEAK else {}
    others = [place for place in places if place not in leaks]
    best = others[:MAX_DRIVERS]
    drivers = [
        Driver(study.names[c], float(explained[c]), *_addition(study, c, best)) for c in best
    ]
    return Target(
        study.names[target],
        drivers,
        [(study.names[c], own) for c, own in leaks.items()],
        len(others),
    )


def _addition(study: Study, place: int, best: list[int]) -> tuple[float, str]:
    if len(best) == 1:
        return np.nan, "it is the only one"
    assert study.target is not None
    entries = [study.entries[other] for other in best if other != place]
    if study.options["given"] is not None:
        entries += as_columns(study.options["given"], "given").read_all()
    given = np.column_stack([_as_given(own) for own in entries])
    result = study.test(study.column(place), study.column(study.target), given=given)
    if not result or result.method == "inconclusive":
        return np.nan, "cannot be told apart from the others"
    if result.pvalue > SIGNIFICANCE or result.method == "constant":
        return 0.0, "nothing clear"
    share = "under 1%" if result.explained < LEAST_SHARE else f"{result.explained:.0%}"
    return result.explained, f"{share} of what they leave"


def _as_given(entry: Entry) -> NDArray[np.object_]:
    """A gap is one more value, so that the rows tested do not follow the others' gaps."""
    if isinstance(entry, Categories):
        # The prefix keeps numerals from being refused as numbers that were read as text.
        codes = with_gap_label(entry).codes
        return np.asarray(
            np.array([f"label {code}" for code in range(codes.max() + 1)], object)[codes]
        )
    assert not isinstance(entry, str)
    return with_gap_value(entry).astype(object)
