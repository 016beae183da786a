"""The groups in which a side's features are tested, and what each looks for."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fsic_fast._typing import Floats, Indices


class Kind(IntEnum):
    """Saved accumulators hold these numbers. With u a column's uniform rank:"""

    TREND = 0  # nearly the normal score of u, and the smooth step cos πu
    BEND = 1  # that score squared, which marks the extremes, and cos 2πu
    WAVE = 2  # cos πju for one j, or for a band of them, which holds a wave of any phase
    DETAIL = 3  # the first 8, 16, 32, ... cosines
    BUMP = 4  # a narrow window of u
    TAIL = 5  # the lowest or highest few percent of u, and ever fewer
    LABEL = 6  # one label's indicator
    LABELS = 7  # all of a column's labels
    COMPONENTS = 8  # the first principal components of the scores, at unit variance
    SCORES = 9  # all columns' scores as they are, as in the RV coefficient
    RADIUS = 10  # the sum of the squared scores
    INTERACTION = 11  # a product of cosines of different columns
    QUADRATIC = 12  # every cos 2πu, and every product of two steps
    CLUSTER = 13  # a bump in each of two columns


def kept_share(cost: float, budget: float) -> float:
    """Return the share of some features to keep: all within their budget, none from twice that."""
    return min(max(2 - cost / budget, 0), 1)


@dataclass(frozen=True)
class FeatureGroups:
    """Ranges of a side's features. A group of one feature is a *single*.

    `table` has a column for each group, and the rows that the properties name.
    """

    table: Floats

    @classmethod
    def of(
        cls,
        kind: ArrayLike,
        starts: ArrayLike,
        sizes: ArrayLike = 1,
        *,
        n_values: ArrayLike,
        shares: ArrayLike = 1,
        columns: ArrayLike = -1,
        levels: ArrayLike = -1,
    ) -> "FeatureGroups":
        stops = np.add(starts, sizes)
        table = np.empty((7, stops.size))
        for row, values in zip(
            table, (starts, stops, kind, columns, levels, shares, n_values), strict=True
        ):
            row[:] = values
        return cls(table)

    @classmethod
    def joined(cls, parts: "list[FeatureGroups]") -> "FeatureGroups":
        return cls(np.hstack([part.table for part in parts]))

    def within(self, n_features: int) -> "FeatureGroups":
        """Keep what each group has among the first features."""
        table = self.table.compress(self.starts < n_features, axis=1)
        table[1] = np.minimum(table[1], n_features)
        return FeatureGroups(table)

    def shifted(self, n_features: int) -> "FeatureGroups":
        table = self.table.copy()
        table[:2] += n_features
        return FeatureGroups(table)

    @cached_property
    def _whole(self) -> list[Indices]:
        return list(self.table[:5].astype(np.int64))

    @property
    def starts(self) -> Indices:
        return self._whole[0]

    @property
    def stops(self) -> Indices:
        return self._whole[1]

    @property
    def kinds(self) -> Indices:
        return self._whole[2]

    @property
    def columns(self) -> Indices:
        """The user's column that the features come from; -1 if there are several."""
        return self._whole[3]

    @property
    def levels(self) -> Indices:
        """The position of an indicator's label, or -1."""
        return self._whole[4]

    @property
    def shares(self) -> Floats:
        """The weight of each group relative to the others of its kind."""
        return np.asarray(self.table[5])

    @property
    def n_values(self) -> Floats:
        """About how many values a feature takes."""
        return np.asarray(self.table[6])

    @cached_property
    def ranges(self) -> dict[int, slice]:
        """The features of each group that is no single."""
        several = np.flatnonzero(self.stops - self.starts > 1).tolist()
        return {index: slice(self.starts[index], self.stops[index]) for index in several}
