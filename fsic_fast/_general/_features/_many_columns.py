"""The features of a side of several columns that each depend on one column's bins."""

import math
from typing import NamedTuple

import numpy as np

from fsic_fast._core._shapes import FIRST_TAIL, shapes
from fsic_fast._data._levels import MAX_LEVELS
from fsic_fast._general._bins._bins import Bins
from fsic_fast._general._features._groups import FeatureGroups, Kind, kept_share
from fsic_fast._general._features._interactions import Atoms
from fsic_fast._general._features._one_column import (
    FIRST_KINDS,
    FIRST_SHARES,
    MIN_FEATURE_ROWS,
    label_scales,
)
from fsic_fast._general._features._principal import WIDE_COLUMNS
from fsic_fast._typing import Floats, Floats32, Indices

# The columns share this many cosines, but each has three at least, unless the side is wide.
SHARED_WAVES = 24
# Each column's lowest and highest 2⁻⁹ of the rows are features, if those are enough.
TAIL = 9
# Two columns get a grid of bumps, with this many steps each way as the rows allow.
MIN_STEPS, MAX_STEPS = 4, 10


class ColumnFunctions(NamedTuple):
    """First the scores, then their squares, and last cos 2πu. Each is a single in `groups`,
    with no share of the weight if it only repeats the score. Within each sort, the columns come in
    the order of their contents.
    """

    sources: Indices
    values: Floats32
    # The j of cos πju; 1 for an indicator or a flag, and 0 for what is no factor of interactions.
    degrees: Indices
    groups: FeatureGroups
    n_scores: int
    n_squares: int
    # All labels of each column that has more of them than scores.
    label_sets: FeatureGroups

    def atoms(self, first: int, order: Indices) -> Atoms:
        factors = np.flatnonzero(self.degrees)
        places = order.argsort()[self.sources[factors]]
        atoms = np.array([places, first + factors, self.degrees[factors]])
        return tuple(sorted(map(tuple, atoms.T.tolist())))

    def bump_pairs(self) -> Indices:
        """Pair every bump of one column with every bump of the other."""
        bumps = np.flatnonzero(self.groups.kinds == Kind.BUMP)
        left, right = np.meshgrid(*bumps.reshape(-1, 2).T)
        return np.column_stack([left.ravel(), right.ravel()])


class _Part(NamedTuple):
    """One function, for each of some columns."""

    sources: Indices
    values: Floats
    kind: Kind
    share: Floats | float = 1
    degrees: Indices | int = 0
    levels: Indices | int = -1


def column_functions(bins: Bins, order: Indices, n: float) -> ColumnFunctions:
    n_values = np.count_nonzero(bins.counts, axis=1)
    # Two labels act as two numbers do.
    is_label = np.zeros(len(order), bool)
    is_label[[column for column in bins.schema.levels if bins.n_labels(column) > 2]] = True
    labelled, numbers = order[is_label[order]].tolist(), order[~is_label[order]]
    n_varying = max(int(np.count_nonzero(n_values > 1)), 1)
    # These columns get cosines and tails.
    detailed = numbers[: round(len(numbers) * kept_share(n_varying, WIDE_COLUMNS))]
    n_waves = max(SHARED_WAVES // n_varying, 3) if len(detailed) else 0
    steps = int(min(MAX_STEPS, math.sqrt(n / MIN_FEATURE_ROWS)))
    fine = detailed[n_values[detailed] >= 2 * steps]
    n_bumps = steps if len(fine) == n_varying == 2 and steps >= MIN_STEPS else 0
    has_tails = n_waves > 0 and n >= MIN_FEATURE_ROWS * 2**TAIL
    values = shapes(bins.counts, n_waves, n_bumps, (TAIL + 1 - FIRST_TAIL) * has_tails)

    def shape(index: int, degree: int) -> _Part:
        # A column of m values has only m − 1 functions that differ, and a flag has its score.
        columns = detailed[n_values[detailed] > max(degree, 2)]
        kind, share = (
            (FIRST_KINDS[index], FIRST_SHARES[index]) if index < 4 else (Kind.WAVE, 1 / degree)
        )
        return _Part(columns, values[columns, index], kind, share, degree)

    scores = [_indicators(bins, column) for column in labelled]
    scores.append(
        _Part(numbers, values[numbers, 0], Kind.TREND, degrees=1 * (n_values[numbers] == 2))
    )
    # The radius sums the squares of all columns. To choose some by the sample would mark its rows.
    squares = _Part(numbers, values[numbers, 1], Kind.BEND, 1.0 * (n_values[numbers] > 2))
    tails = [_Part(fine, values[fine, index], Kind.TAIL) for index in (-2, -1) if has_tails]
    bumps = [_Part(fine, values[fine, 2 + n_waves + i], Kind.BUMP) for i in range(n_bumps)]
    # cos 2πu comes last, so that it forms one range with the products of two steps.
    cosines = [shape(j + 1, j) for j in sorted(range(1, n_waves + 1), key=lambda j: j == 2)]
    labels = [_all_labels(bins, c) for c in labelled if bins.n_labels(c) > MAX_LEVELS]
    parts = [*scores, squares, *labels, *tails, *bumps, *cosines]

    def joined(field: str) -> Indices:
        return np.concatenate([np.full(len(part.sources), getattr(part, field)) for part in parts])

    sources, levels = joined("sources").astype(np.int64), joined("levels")
    groups = FeatureGroups.of(
        joined("kind"),
        np.arange(len(sources)),
        n_values=np.where(levels < 0, n_values[sources], 2),
        shares=joined("share"),
        columns=bins.user_columns()[sources],
        levels=levels,
    )
    features = np.vstack([part.values for part in parts], dtype=np.float32)
    n_scores = sum(len(part.sources) for part in scores)
    sizes = np.array([len(part.sources) for part in labels], np.int64)
    starts = n_scores + len(numbers) + sizes.cumsum() - sizes
    # A set shares the weight of the scores, by as much as it adds to them.
    shares = 1 - MAX_LEVELS / sizes
    label_sets = FeatureGroups.of(
        Kind.SCORES, starts, sizes, n_values=sizes, shares=shares, columns=sources[starts]
    )
    return ColumnFunctions(
        sources, features, joined("degrees"), groups, n_scores, len(numbers), label_sets
    )


def _all_labels(bins: Bins, column: int) -> _Part:
    counts, levels = bins.counts[column], np.arange(bins.n_labels(column))
    values = np.diag(label_scales(counts))[levels + 1]
    return _Part(np.full(len(levels), column), values, Kind.LABEL, levels=levels)


def _indicators(bins: Bins, column: int) -> _Part:
    counts, levels = bins.counts[column], np.arange(min(bins.n_labels(column), MAX_LEVELS))
    centred = np.eye(len(counts))[levels + 1] - counts[levels + 1, None] / counts.sum()
    # On this scale two rows are as far apart as in a numeric column, if their labels differ.
    return _Part(np.full(len(levels), column), math.sqrt(2) * centred, Kind.TREND, 1, 1, levels)
