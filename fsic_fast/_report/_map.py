"""The map of all pairs, with related columns side by side."""

from typing import NamedTuple

import numpy as np

from fsic_fast._data._text import shortened
from fsic_fast._report._study import Study

# More columns would leave a cell too small to point at.
MAX_MAPPED = 80
LONGEST_TICK = 26


class Cell(NamedTuple):
    row: int
    column: int
    # "rising", "falling", "other", "doubtful" or "untested".
    kind: str
    effect_size: float


class Map(NamedTuple):
    names: list[str]
    ticks: list[str]
    cells: list[Cell]
    # The columns that it leaves out, though they stand for themselves.
    n_left_out: int
    has_folds: bool


def map_of(study: Study, folds: dict[int, list[int]]) -> Map | None:
    from scipy.cluster import hierarchy  # slow to import
    from scipy.spatial.distance import squareform

    if len(shown := np.array(list(folds), np.int64)) < 2:
        return None
    strength = study.effects[np.ix_(shown, shown)].max(axis=1)
    if study.target is not None:  # The target and its best columns are always there.
        nearest = np.argsort(-study.effects[shown, study.target], kind="stable")[: MAX_MAPPED // 4]
        strength[nearest] += study.effects[shown[nearest], study.target] > 0
        strength[shown == study.target] = np.inf
    places = np.sort(shown[np.argsort(-strength, kind="stable")[:MAX_MAPPED]])
    distances = squareform(1 - study.effects[np.ix_(places, places)], checks=False).clip(0)
    places = places[
        hierarchy.leaves_list(hierarchy.linkage(distances, "average", optimal_ordering=True))
    ]
    block = np.ix_(places, places)
    assert study.pairs.direction is not None
    effects, is_untested = study.effects[block], np.isnan(study.pairs.pvalue[block])
    kinds = np.where(
        is_untested,
        "untested",
        np.array(["other", "rising", "falling"])[study.pairs.direction[block]],
    )
    kinds = np.where(study.is_doubtful[block], "doubtful", kinds)
    cells = [
        Cell(i, j, str(kinds[i, j]), float(effects[i, j]))
        for i, j in np.argwhere((effects > 0) | is_untested | study.is_doubtful[block]).tolist()
    ]
    names = [study.names[place] for place in places]
    ticks = [
        shortened(name, LONGEST_TICK) + f" (+{len(folds[place])})" * bool(folds[place])
        for name, place in zip(names, places.tolist(), strict=True)
    ]
    return Map(names, ticks, cells, len(shown) - len(places), any(folds.values()))
