"""Decides how each given column is taken out: by exact strata, as a fixed effect, or by a fit."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._ties import are_whole
from fsic_fast._data._given import Given
from fsic_fast._data._row_dependence._copies import FINE
from fsic_fast._data._strata import by_first_row, crossed, tie_chance
from fsic_fast._typing import Floats, Indices

# Labels are crossed into exact strata if that costs, beyond the largest label's levels, one degree
# of freedom for this many rows. Beside numbers a stratum has its own fit, which takes the second.
ROWS_PER_STRATUM, ROWS_PER_FITTED_STRATUM = 10, 50
# A number with up to this many values is crossed like a label, where that is cheap.
FEW_VALUES = 4
# A number may be an id if this share of the rows repeats a value other than the commonest.
REPEATED_SHARE = 0.1


class GivenLayout(NamedTuple):
    """Each array has an entry for each row. One that misses a given value has 0, or NaN."""

    strata: Indices
    # All labels, if the strata are only the largest of them.
    labels: list[Indices]
    numbers: list[Floats]
    # The codes of those numbers whose values repeat, and may be ids. If the combinations of several
    # given columns repeat, those come last.
    ids: list[Indices]

    def in_rows(self, rows: Any) -> "GivenLayout":
        strata, labels, numbers, ids = (
            [own[rows] for own in part] for part in ([self.strata], *self[1:])
        )
        return GivenLayout(by_first_row(strata[0]), labels, numbers, ids)


def is_crossing_cheap(n_cells: int, largest: int, n_rows: int, per_stratum: int) -> bool:
    return (n_cells - largest) * per_stratum <= n_rows


def in_order(labels: Iterable[Indices]) -> list[Indices]:
    """Number and sort labels by their values alone, with the most levels last. Then neither the
    order of the given columns nor their spelling can change a fit."""
    numbered = (own for own in map(by_first_row, labels) if own.any())
    return sorted(numbered, key=_sort_key)


def _sort_key(codes: Indices) -> tuple[int, bytes]:
    return int(codes.max()), codes.astype(">i8").tobytes()


def layout_of(
    given: Given | None,
    season: Indices | None,
    tested: Iterable[Floats],
    groups: Indices | None = None,
) -> GivenLayout:
    """The `tested` columns are read only to tell values that repeat from copies of single rows."""
    labels = [*(given.labels if given else ()), *(() if season is None else (season,))]
    present = given.present if given else np.ones(len(labels[0]), bool)
    n, labels = int(np.count_nonzero(present)), in_order(own[present] for own in labels)
    ranked = [
        (np.unique(own[present], return_inverse=True)[1], own)
        for own in (given.numbers if given else ())
    ]
    ranked = sorted((own for own in ranked if own[0].any()), key=lambda own: _sort_key(own[0]))

    if groups is not None:
        labels, ranked = _as_panel(labels, ranked, by_first_row(groups[present]))

    def crossing(columns: list[Indices]) -> Indices:
        return functools.reduce(crossed, columns, np.zeros(n, np.int64))

    def is_cheap(cells: Indices, columns: list[Indices], per_stratum: int) -> bool:
        largest = max((int(own.max()) + 1 for own in columns), default=1)
        return is_crossing_cheap(int(cells.max()) + 1, largest, n, per_stratum)

    def in_all_rows(codes: Indices) -> Indices:
        whole = np.zeros(len(present), np.int64)
        whole[present] = by_first_row(codes)
        return whole

    columns = labels + [ranks for ranks, _ in ranked]
    cells = crossing(columns)
    repeats = bool(ranked) and _may_be_ids(cells, [own[present] for _, own in ranked])
    are_copies = repeats and _are_copies(cells, (own[present] for own in tested))
    if (not ranked or (_repeats(cells) and not are_copies)) and is_cheap(
        cells, columns, ROWS_PER_STRATUM
    ):
        return GivenLayout(in_all_rows(cells), [], [], [])

    labels = in_order(labels + [ranks for ranks, _ in ranked if ranks.max() == 1])
    ranked = [own for own in ranked if own[0].max() > 1]
    ids = [ranks for ranks, own in ranked if _may_be_ids(ranks, [own[present]]) and not are_copies]
    if repeats and not are_copies and ranked and len(columns) > 1:
        ids.append(cells)
    strata = crossing(labels)
    if ranked and is_cheap(strata, labels, ROWS_PER_FITTED_STRATUM):
        labels = []
        for ranks in (ranks for ranks, _ in ranked if ranks.max() < FEW_VALUES):
            if ((finer := crossed(strata, ranks)).max() + 1) * ROWS_PER_FITTED_STRATUM <= n:
                strata = finer
    return GivenLayout(
        in_all_rows(labels[-1] if labels else strata),
        list(map(in_all_rows, labels)),
        [np.where(present, own, np.nan) for _, own in ranked],
        list(map(in_all_rows, ids)),
    )


def _repeats(codes: Indices) -> bool:
    """Tell whether most values occur twice. One common value, such as 0, does not make it so."""
    return bool(np.mean(np.bincount(codes) > 1) >= 0.5)


def _may_be_ids(codes: Indices, numbers: list[Floats]) -> bool:
    """Ids may have a long tail, so that most occur once while many rows have a partner. Fractions
    that do so are only rounded, and as labels would leave most rows nothing to be compared with."""
    if not all(map(are_whole, numbers)):
        return _repeats(codes)
    others = np.sort(np.bincount(codes))[:-1]
    return bool((others - 1).sum() >= REPEATED_SHARE * others.sum()) or _repeats(codes)


def _as_panel(
    labels: list[Indices], ranked: list[tuple[Indices, Floats]], groups: Indices
) -> tuple[list[Indices], list[tuple[Indices, Floats]]]:
    """A number that only names the groups is a label. Beside such a label, so is a single other
    number that the groups share, as a year is: that asks for the effects of units and periods."""

    def names_groups(codes: Indices) -> bool:
        return np.array_equal(by_first_row(codes), groups)

    numbers = [own for own in ranked if not names_groups(own[0])]
    labels = labels + [groups] * (len(numbers) < len(ranked))
    if len(numbers) == 1 and any(map(names_groups, labels)):
        periods = numbers[0][0]
        if np.median(np.bincount(periods)) > groups.max() / 2:
            return in_order([*labels, periods]), []
    return in_order(labels), numbers


def _are_copies(cells: Indices, tested: Iterable[Floats]) -> bool:
    """Tell whether each cell is one row that was repeated, which leaves nothing to compare."""
    if cells.max() * FINE < 1:
        return False
    values, has_key = np.empty(cells.max() + 1), False
    for column in tested:
        values[cells] = column
        if not np.array_equal(values[cells], column, equal_nan=True):
            return False
        has_key = has_key or tie_chance(column) < FINE
    return has_key
