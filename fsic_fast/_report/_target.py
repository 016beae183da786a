"""The columns that explain a target, what each adds to the others, and leaks."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry, as_columns
from fsic_fast._data._gaps import with_gap_label, with_gap_value
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._calls._selection import select_columns
from fsic_fast._report._study import Study

# A column that explains this share of the target by itself may hold the answer.
LEAK = 0.85
# The table of what the columns add has this many.
MAX_DRIVERS = 6
MAX_LEAKS = 10
# A smaller share would read as 0%.
LEAST_SHARE = 0.005


class Driver(NamedTuple):
    name: str
    explained: float
    # The share that it explains of what those before it leave; NaN if that is unclear.
    adds: float

    @property
    def addition(self) -> str:
        if not self.adds > 0:
            return "nothing clear" if self.adds == 0 else "cannot be told apart from them"
        return f"{'under 1%' if self.adds < LEAST_SHARE else f'{self.adds:.0%}'} of what they leave"


class Target(NamedTuple):
    name: str
    drivers: list[Driver]
    # The columns that explain most of it alone, and then the leaks, each with that share.
    best: list[tuple[str, float]]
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
    is_plain = all(study.options[name] is None for name in ("given", "weights"))
    additions = (_selected if is_plain else _tested_in_turn)(study, others) if others else {}
    return Target(
        study.names[target],
        [Driver(study.names[c], float(explained[c]), adds) for c, adds in additions.items()],
        [(study.names[c], float(explained[c])) for c in others[:MAX_DRIVERS]],
        [(study.names[c], own) for c, own in leaks.items()],
        len(others),
    )


def _selected(study: Study, places: list[int]) -> dict[int, float]:
    """Choose as `DependenceSelector` does, on the rows that have the target."""
    assert study.target is not None
    rows = np.flatnonzero(~np.isnan(study.values(study.target)))
    x, y = study.columns(places, rows), study.columns([study.target], rows)
    with held_warnings():  # The screen has given them.
        order, log_pvalues, explained = select_columns(
            as_columns(x, "x", "label"),
            [as_columns(y, "y")],
            min(MAX_DRIVERS, len(places)),
            SIGNIFICANCE,
        )
    adds = 1 - (1 - explained) / np.maximum(1 - np.append(0, explained[:-1]), 1e-12)
    adds = np.where(log_pvalues <= np.log(SIGNIFICANCE), adds.clip(1e-9), 0)
    return {places[own]: float(share) for own, share in zip(order, adds, strict=True)}


def _tested_in_turn(study: Study, places: list[int]) -> dict[int, float]:
    """The selector takes no controls or weights. So test each column given the better ones."""
    assert study.target is not None
    given = study.options["given"]
    entries = [] if given is None else as_columns(given, "given").read_all()
    additions = {places[0]: float(study.explained[places[0], study.target])}
    for before, place in itertools.pairwise(places[:MAX_DRIVERS]):
        entries.append(study.entries[before])
        controls = np.column_stack([_as_given(own) for own in entries])
        result = study.test(study.column(place), study.column(study.target), given=controls)
        additions[place] = (
            result.explained if result and result.method != "inconclusive" else np.nan
        )
    return additions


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
