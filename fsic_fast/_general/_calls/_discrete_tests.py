"""The cells of `pairwise` given exact strata, for columns with few values and independent rows.

Such a test needs only a table of counts, so a causal search can afford thousands.
"""

import math
from typing import NamedTuple

import numpy as np

from fsic_fast._core._cells import cell_tails, group_traits, harmonic_tail
from fsic_fast._core._strata import MAX_VALUES, count_in_strata, sums_in_strata
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry, gaps_of
from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._general._features._coarse import N_SMOOTH, SMOOTH_KINDS, coarse_features
from fsic_fast._general._features._one_column import label_scales
from fsic_fast._general._features._weights import kind_weights
from fsic_fast._general._rows._model import RARE_KURTOSIS, SECOND_ESTIMATE_SHARE
from fsic_fast._general._tail._cells import equivalent
from fsic_fast._typing import Floats

# The given columns may have this many combinations for each row. A fifth of the rows' freedom is
# then left, if all are alike likely.
COMBINATIONS_PER_ROW = 2


class _Column(NamedTuple):
    # Of shape (features, values). Those of labels form one group.
    features: Floats
    is_group: bool
    weights: Floats


class DiscreteTests:
    """Holds the codes of the columns that have few values. Each is known by its place."""

    def __init__(self, entries: list[Entry], n_rows: int) -> None:
        self._codes = np.full((len(entries), n_rows), 255, np.uint8)
        self._sizes, self.columns = np.zeros(len(entries), np.int64), dict[int, _Column]()
        weights = kind_weights(n_rows, is_coarse=True)[list(SMOOTH_KINDS)]
        for place, entry in enumerate(entries):
            if isinstance(entry, str):
                continue
            is_present, is_label = ~gaps_of(entry), isinstance(entry, Categories)
            values = entry.codes if isinstance(entry, Categories) else entry
            _, codes, counts = np.unique(
                values[is_present], return_inverse=True, return_counts=True
            )
            if len(counts) > MAX_VALUES:
                continue
            self._codes[place, is_present], self._sizes[place] = codes, len(counts)
            if is_label and len(counts) > 2 and not entry.is_ordered:  # type: ignore[union-attr]
                self.columns[place] = _Column(
                    np.diag(label_scales(counts.astype(float))), True, np.ones(1)
                )
            elif 1 < len(counts) <= N_SMOOTH + 1:  # More values have detail.
                features = coarse_features(counts[None] * 1.0, N_SMOOTH, is_orthonormal=False)
                self.columns[place] = _Column(np.ascontiguousarray(features[0]), False, weights)

    def suit(self, x: int, y: int, given: tuple[int, ...]) -> bool:
        n_strata = math.prod(int(self._sizes[place]) for place in given)
        has_rows = 0 < n_strata <= COMBINATIONS_PER_ROW * self._codes.shape[1]
        return has_rows and x in self.columns and y in self.columns

    def log_pvalue(self, x: int, y: int, given: tuple[int, ...]) -> float | None:
        """Return None if the given columns leave nothing of a side."""
        table = count_in_strata(self._codes, self._sizes, [*given, x, y])
        n, sides = float(table.sum()), (self.columns[x], self.columns[y])
        if n < MIN_ROWS:
            return None
        *moments, (values, means, squares, by_rows) = sums_in_strata(
            table, *sides[0][:2], *sides[1][:2], n
        )
        weights = np.outer(
            *(s.weights * (m[0] > 1e-8) for s, m in zip(sides, moments, strict=True))
        )
        if not weights.any():
            return None
        is_rare = np.outer(*(own[4] > RARE_KURTOSIS * own[0] ** 2 for own in moments))
        raised = np.maximum(means, is_rare * SECOND_ESTIMATE_SHARE * by_rows)
        raised = np.maximum(raised, MIN_ROWS * np.outer(moments[0][0], moments[1][0])) + 1e-30
        left, right = (
            group_traits(own, np.full(own.shape[1], not side.is_group, np.uint8), own[5], n)
            for side, own in zip(sides, moments, strict=True)
        )
        n_singles = [len(side.weights) * (not side.is_group) for side in sides]
        if all(n_singles):
            values = np.copysign(np.sqrt(np.abs(values) / raised), values)
        else:
            plain = np.outer(left[0, : len(weights)], right[0, : len(weights.T)])
            freedom = np.clip(means**2 / (squares + 1e-60), 1, plain)
            values = plain * equivalent(values / raised, freedom, plain)
        logs = cell_tails(values, left, right, n_singles[0], n_singles[1], n, np.ones(values.shape))
        logs, weights = logs[weights > 0], weights[weights > 0] / weights.sum()
        statistic = math.log(weights @ np.exp(logs.min() - logs)) - logs.min()
        return harmonic_tail(max(statistic, 0), -weights @ np.log(weights))
