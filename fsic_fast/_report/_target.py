"""The columns that explain a target, what each adds to the others, and leaks."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry, as_columns
from fsic_fast._data._gaps import with_gap_label, with_gap_value
from fsic_fast._data._row_models import Groups, TimeSeries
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


class Share(NamedTuple):
    """What a column explains of the target by itself."""

    name: str
    value: float
    # Such as "changes from row to row", if the share is not of the values as they are.
    of: str

    def __str__(self) -> str:
        return f"{self.name} ({self.value:.0%}{f' of its {self.of}' * bool(self.of)})"


class Driver(NamedTuple):
    alone: Share
    # The share that it explains of what those before it leave; NaN if that is unclear.
    adds: float

    @property
    def addition(self) -> str:
        if not self.adds > 0:
            return "nothing clear" if self.adds == 0 else "cannot be told apart from them"
        return f"{'under 1%' if self.adds < LEAST_SHARE else f'{self.adds:.0%}'} of what they leave"


class Target(NamedTuple):
    name: str
    leaks: list[Share]
    # The other columns that depend on the target, the best first.
    others: list[Share]
    drivers: list[Driver]
    # The share that the drivers explain together; NaN unless one fit has measured it.
    together: float


def target_of(study: Study, folds: dict[int, list[int]], ids: list[int]) -> Target | None:
    """The `ids` only number the rows, and so explain nothing that a user could act on."""
    if (target := study.target) is None:
        return None
    explained, effects = study.explained[:, target], study.effects[:, target]
    columns = [c for c in folds if c != target and c not in ids]
    found = sorted((c for c in columns if effects[c]), key=lambda c: (-explained[c], -effects[c]))
    shares = {
        c: Share(study.names[c], float(explained[c]), study.level(c, target)) for c in columns
    }
    leaks = {}
    for place in found[:MAX_LEAKS]:
        share = shares[place]
        # A screen's few waves cannot follow a sharp threshold, as a single test's bins can.
        if share.value < LEAK and (result := study.test(*map(study.column, (place, target)))):
            share = share._replace(value=result.explained)
        if share.value >= LEAK:
            leaks[place] = share
    others = [place for place in found if place not in leaks]
    additions, together = dict[int, float](), np.nan
    if _suits_the_selector(study, [shares[c] for c in others[:MAX_DRIVERS]]):
        # A column that shows nothing alone may matter beside others, unless an order hides it.
        is_plain = study.pairs.row_model[:, target] == "independent"
        quiet = [c for c in columns if not effects[c] and is_plain[c]]
        additions, together = _selected(study, others + quiet)
        additions |= {c: 0.0 for c in others if c not in additions}
    elif others:
        additions = _tested_in_turn(study, others)
    drivers = [Driver(shares[c], adds) for c, adds in additions.items()][:MAX_DRIVERS]
    return Target(
        study.names[target], list(leaks.values()), [shares[c] for c in others], drivers, together
    )


def _suits_the_selector(study: Study, best: list[Share]) -> bool:
    """It takes no controls or weights, and fits the values as they are."""
    options = study.options
    has_model = isinstance(options["rows"], Groups | TimeSeries) or any(own.of for own in best)
    return options["given"] is None and options["weights"] is None and not has_model


def _selected(study: Study, places: list[int]) -> tuple[dict[int, float], float]:
    """Choose as `DependenceSelector` does, on the rows that have the target.

    Return what each clear choice adds, and what they explain together.
    """
    assert study.target is not None
    if not places:
        return {}, np.nan
    rows = np.flatnonzero(~np.isnan(study.values(study.target)))
    x, y = (
        as_columns(study.columns(places, rows), "x", "label"),
        study.columns([study.target], rows),
    )
    with held_warnings():  # The screen has given them.
        order, log_pvalues, explained = select_columns(
            x, [as_columns(y, "y")], min(MAX_DRIVERS, len(places)), SIGNIFICANCE, is_observed=False
        )
    adds = 1 - (1 - explained) / np.maximum(1 - np.append(0, explained[:-1]), 1e-12)
    is_clear = np.logical_and.accumulate(log_pvalues <= np.log(SIGNIFICANCE))
    chosen = zip(order[is_clear], adds[is_clear].clip(1e-9).tolist(), strict=True)
    return {places[own]: share for own, share in chosen}, float(explained[is_clear].max(initial=0))


def _tested_in_turn(study: Study, places: list[int]) -> dict[int, float]:
    """Test each column given the better ones."""
    assert study.target is not None
    given = study.options["given"]
    entries = [] if given is None else as_columns(given, "given").read_all()
    additions = {places[0]: float(study.explained[places[0], study.target])}
    for before, place in itertools.pairwise(places[:MAX_DRIVERS]):
        entries.append(study.entries[before])
        controls = np.column_stack([_as_given(own) for own in entries])
        result = study.test(study.column(place), study.column(study.target), given=controls)
        is_clear = result and result.method != "inconclusive"
        additions[place] = result.explained if result and is_clear else np.nan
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
