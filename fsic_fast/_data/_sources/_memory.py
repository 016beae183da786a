"""Rows that are all in memory."""

from dataclasses import dataclass

import numpy as np

from fsic_fast._data._pair import MIN_ROWS, Pair, as_pair
from fsic_fast._data._plan import Plan, Sums
from fsic_fast._data._row_dependence._warning import serial_pair
from fsic_fast._data._samples import max_training_rows
from fsic_fast._data._sources._base import Draw, Source, Tally
from fsic_fast._typing import Data, NanPolicy


class MemorySource(Source):
    """x and y in any container, not read until they are needed."""

    def __init__(self, x: Data, y: Data, nan_policy: NanPolicy, train_size: float = 0.5) -> None:
        if not (isinstance(train_size, float | np.floating) and 0 < train_size < 1):
            raise ValueError(f"train_size must be a fraction between 0 and 1, got {train_size!r}")
        self._rows, self._train_size = (x, y, nan_policy), float(train_size)

    def draw(self, rng: np.random.Generator, *, for_training: bool, max_levels: int) -> Draw:
        return PairSource(as_pair(*self._rows, max_levels=max_levels), self._train_size).draw(
            rng, for_training=for_training, max_levels=max_levels
        )

    def fold(self, plan: Plan[Sums], n_threads: int) -> Tally[Sums]:
        return PairSource(as_pair(*self._rows, plan.schemas)).fold(plan, n_threads)


@dataclass(slots=True)
class PairSource(Source):
    """Rows whose columns are coded already."""

    pair: Pair
    train_size: float = 0.5

    def draw(self, rng: np.random.Generator, *, for_training: bool, max_levels: int) -> Draw:
        pair, n = self.pair, self.pair.n_samples
        if not for_training:
            return Draw(pair, None, n, 0, self, self)
        count = min(round(self.train_size * n), max_training_rows(pair.n_columns))
        if min(count, n - count) < MIN_ROWS:
            raise ValueError(
                f"train_size={self.train_size} splits {n} rows into {count} to tune and "
                f"{n - count} to test, and each part needs at least {MIN_ROWS}; "
                'locations="random" needs no split'
            )
        rows = pair.draw_rows(count, rng)
        pair = pair.coded_on(rows)
        return Draw(pair, rows, count, n - count, PairSource(pair), PairSource(pair.without(rows)))

    def fold(self, plan: Plan[Sums], n_threads: int) -> Tally[Sums]:
        sums = plan.sums(self.pair, n_threads, will_merge=False)
        serial = serial_pair(self.pair) if plan.needs_independent_rows else None
        return Tally(sums, self.pair.n_omitted, self.pair, serial)
