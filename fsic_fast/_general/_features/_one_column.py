"""The features of a side of one column, as functions of its bins."""

import functools
import math

import numpy as np

from fsic_fast._core._shapes import FIRST_TAIL, shapes
from fsic_fast._general._features._groups import FeatureGroups, Kind
from fsic_fast._typing import Floats

# The first features of `shapes` are the score, its square, cos πu and cos 2πu.
FIRST_KINDS, FIRST_SHARES = (Kind.TREND, Kind.BEND, Kind.TREND, Kind.BEND), (1, 1, 0.8, 0.5)
# Cosines go up to 3∛n half-waves, and up to this.
MAX_WAVES = 96
MAX_BUMPS = 32
# A bump, a tail or a label with fewer rows than this has too little to show alone.
MIN_FEATURE_ROWS = 12
# The sample places no edge beyond this tail.
LAST_TAIL = 14
# More rows than this add no feature.
FINEST_ROWS = 2 * MIN_FEATURE_ROWS * 2**LAST_TAIL


def column_features(counts: Floats, n: float, *, is_label: bool) -> tuple[Floats, FeatureGroups]:
    """Return the value of each feature in each bin, and their groups, to suit `n` rows."""
    n_values = int(np.count_nonzero(counts))
    if is_label and n_values > 2:
        return np.diag(label_scales(counts)), label_groups(len(counts))
    n_waves, n_bumps, n_tails = resolution(n, n_values)
    values = shapes(counts[None], n_waves, n_bumps, n_tails)[0]
    # Of two values, every function is the score.
    return values[: 1 if n_values <= 2 else None], _groups(n_waves, n_bumps, n_tails, n_values)


def label_scales(counts: Floats) -> Floats:
    """On this scale all indicators together give Pearson's χ², but rare labels weigh less."""
    return np.asarray(np.sqrt(counts.sum() / np.maximum(counts, MIN_FEATURE_ROWS)))


def resolution(n: float, n_values: int) -> tuple[int, int, int]:
    """Return how many cosines, bumps and pairs of tails the rows and their values can show."""
    n_bumps = int(min(MAX_BUMPS, n / MIN_FEATURE_ROWS, n_values / 2))
    # A few wide bumps would only repeat the cosines.
    n_bumps *= n_bumps >= 8
    n_tails = (
        int(min(math.log2(n / MIN_FEATURE_ROWS), LAST_TAIL)) + 1 - FIRST_TAIL if n_bumps else 0
    )
    return int(min(MAX_WAVES, 3 * math.cbrt(n))) * (n_values > 2), n_bumps, max(n_tails, 0)


@functools.lru_cache(maxsize=256)
def _groups(n_waves: int, n_bumps: int, n_tails: int, n_values: int) -> FeatureGroups:
    of = functools.partial(FeatureGroups.of, n_values=n_values, columns=0)
    if n_values <= 2:
        return of(Kind.TREND, 0)
    # Feature j + 1 is cos πju.
    # A wave's ranks stretch and squeeze it, so finer waves get wider bands. They half overlap.
    bands, j = [], 2
    while j + 2 <= min(n_waves, n_values - 1):
        bands.append((j + 1, min(max(3, j // 3), n_waves + 1 - j)))
        j += bands[-1][1] // 2
    starts, widths = np.array(bands, np.int64).reshape(-1, 2).T
    sizes = [size for size in (8, 16, 32, 64) if size < min(n_waves, n_values)]
    return FeatureGroups.joined(
        [
            of(FIRST_KINDS, np.arange(4), shares=FIRST_SHARES),
            of(Kind.WAVE, starts, widths, shares=(widths // 2) / starts),
            of(Kind.DETAIL, 2, [*sizes, n_waves]),
            of(Kind.BUMP, 2 + n_waves + np.arange(n_bumps)),
            of(Kind.TAIL, 2 + n_waves + n_bumps + np.arange(2 * n_tails), n_values=2),
        ]
    )


@functools.lru_cache(maxsize=64)
def label_groups(n_bins: int) -> FeatureGroups:
    bins = np.arange(n_bins)
    return FeatureGroups.joined(
        [
            FeatureGroups.of(Kind.LABEL, bins, n_values=2, columns=0, levels=bins - 1),
            FeatureGroups.of(Kind.LABELS, 0, n_bins, n_values=n_bins, columns=0),
        ]
    )
