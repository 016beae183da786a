"""Rows that come in batches. A source of this kind only has to say how to visit them."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fsic_fast._data._batches import Batch, counted_from
from fsic_fast._data._options import check_choice
from fsic_fast._data._pair import NAN_POLICIES, as_batch, check_enough_rows, check_published_policy
from fsic_fast._data._plan import Plan, Sums
from fsic_fast._data._row_dependence._warning import serial_pair
from fsic_fast._data._samples import max_training_rows
from fsic_fast._data._sources._base import Draw, Source, Tally
from fsic_fast._data._sources._memory import PairSource
from fsic_fast._data._sources._reservoir import Keys, Reservoir
from fsic_fast._typing import NanPolicy

Total = TypeVar("Total")


class BatchedSource(Source):
    """Two passes: the first keeps a `Reservoir`, and the second sums."""

    def __init__(self, nan_policy: NanPolicy) -> None:
        check_choice("nan_policy", nan_policy, NAN_POLICIES)
        self.nan_policy = nan_policy
        self.reservoir: Reservoir | None = None
        # After a pass, for `pairwise`: why columns could not be read.
        self.faults: dict[str, str] = {}
        # Rows with a key up to this threshold are left out.
        self._left_out: tuple[Keys, float] | None = None

    @property
    def _first_row(self) -> int:
        return 0

    @abstractmethod
    def add_up(self, step: Callable[[Batch, int], Total]) -> Total:
        """Return the sum of step(batch, number of its first row) over all batches."""

    @staticmethod
    def keys(seed: int, first_row: int) -> np.random.Generator:
        """Keys follow the rows and not the batches, so a file's format changes no result."""
        return np.random.Generator(np.random.PCG64(seed).advance(first_row))

    def draw(self, rng: np.random.Generator, *, for_training: bool, max_levels: int) -> Draw:
        keys = partial(self.keys, int(rng.integers(2**63)))
        self.reservoir = found = self.add_up(partial(Reservoir.of, keys, self.nan_policy))
        if found.is_whole:
            check_enough_rows(found.n_complete, found.n_omitted)
            pair = replace(found.as_pair(self.nan_policy, max_levels), n_omitted=found.n_omitted)
            return PairSource(pair).draw(rng, for_training=for_training, max_levels=max_levels)
        half, others = found.half(), copy.copy(self)
        others._left_out = keys, float(half.keys.max())
        pair = half.as_pair(self.nan_policy, max_levels)
        rows = pair.draw_rows(max_training_rows(pair.n_columns), rng) if for_training else None
        return Draw(pair, rows, pair.n_samples, found.n_complete - pair.n_samples, self, others)

    def fold(self, plan: Plan[Sums], n_threads: int) -> Tally[Sums]:
        options = plan, self.nan_policy, n_threads, self._left_out
        return self.add_up(partial(_tally_step, options, self._first_row))


def _tally_step(
    options: tuple[Any, Any, int, Any], start: int, batch: Batch, first_row: int
) -> Tally[Any]:
    with counted_from(first_row):
        return tally_batch(*options, batch, first_row, start)


def tally_batch(
    plan: Plan[Sums],
    nan_policy: NanPolicy,
    n_threads: int,
    left_out: tuple[Keys, float] | None,
    batch: Batch,
    first_row: int,
    start: int,
) -> Tally[Sums]:
    """`start` is the number of the first row of all batches."""
    if plan.needs_independent_rows:
        check_published_policy(nan_policy)
    pair = as_batch(*batch, nan_policy, plan.schemas)
    pair.first_row = first_row - start
    if left_out:
        keys, threshold = left_out
        pair = pair.without(np.flatnonzero(keys(first_row).random(pair.x.n_rows) <= threshold))
    sums = plan.sums(pair, n_threads, will_merge=True)
    serial = serial_pair(pair) if first_row == start and plan.needs_independent_rows else None
    return Tally(sums, pair.n_omitted, serial=serial)


def add_in_turn(
    step: Callable[[Batch, int], Total], batches: Iterable[Batch], first_row: int = 0
) -> tuple[Total | None, int]:
    """Return the sum of the steps, None if there is no batch, and the number of the next row."""
    total: Any = None
    for batch in batches:
        part = step(batch, first_row)
        total = part if total is None else total + part
        first_row += batch[0].shape[0]
    return total, first_row
