"""A uniform sample of any number of rows, in constant memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from fsic_fast._data._batches import Batch, RowSet, join_rows, missing_rows, take_rows
from fsic_fast._data._pair import Pair, as_pair
from fsic_fast._data._samples import max_training_rows
from fsic_fast._typing import Floats, Indices, NanPolicy

# Maps the number of a batch's first row to the generator of that batch's keys.
Keys: TypeAlias = Callable[[int], np.random.Generator]


@dataclass(frozen=True)
class Reservoir:
    """The rows with the smallest random keys: a uniform sample that merges in any order.

    A second pass draws the same keys again, and so recognises the training rows.
    """

    keys: Floats
    rows: Indices  # their numbers in the source
    x: RowSet
    y: RowSet
    # The rows that were seen, with no missing value and with one.
    n_complete: int
    n_omitted: int

    @classmethod
    def of(cls, keys: Keys, nan_policy: NanPolicy, batch: Batch, first_row: int) -> "Reservoir":
        count = batch[0].shape[0]
        drawn, missing = keys(first_row).random(count), np.empty(0, np.int64)
        if nan_policy == "omit":
            missing = np.union1d(*map(missing_rows, batch))
            drawn[missing] = np.inf
        positions = first_row + np.arange(count, dtype=np.int64)
        whole = cls(drawn, positions, *batch, count - len(missing), len(missing))
        return (whole._up_to(1) if len(missing) else whole)._trimmed()

    def __add__(self, later: "Reservoir") -> "Reservoir":
        if not self.is_whole:
            # Once full, few new rows can enter: spare the copy of the others.
            later = later._up_to(float(self.keys.max()))
        return Reservoir(
            np.concatenate([self.keys, later.keys]),
            np.concatenate([self.rows, later.rows]),
            join_rows([self.x, later.x]),
            join_rows([self.y, later.y]),
            self.n_complete + later.n_complete,
            self.n_omitted + later.n_omitted,
        )._trimmed()

    @property
    def is_whole(self) -> bool:
        return len(self.keys) == self.n_complete

    def half(self) -> "Reservoir":
        return self._up_to(self._nth_key(len(self.keys) // 2))

    def as_pair(self, nan_policy: NanPolicy, max_levels: int) -> Pair:
        """Code the rows. An error about one of them gives its number in the source."""
        return replace(
            as_pair(self.x, self.y, nan_policy, max_levels=max_levels), row_numbers=self.rows
        )

    def _nth_key(self, count: int) -> float:
        return float(np.partition(self.keys, count - 1)[count - 1])

    def _trimmed(self) -> "Reservoir":
        capacity = 2 * max_training_rows(self.x.shape[1] + self.y.shape[1])
        return self._up_to(self._nth_key(capacity)) if len(self.keys) > capacity else self

    def _up_to(self, threshold: float) -> "Reservoir":
        kept = np.flatnonzero(self.keys <= threshold)
        x, y = take_rows(self.x, kept), take_rows(self.y, kept)
        return replace(self, keys=self.keys[kept], rows=self.rows[kept], x=x, y=y)
