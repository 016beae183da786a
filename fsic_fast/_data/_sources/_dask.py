"""Rows from Dask collections."""

import operator
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsic_fast._data._batches import Batch, as_row_sets
from fsic_fast._data._extras import import_extra
from fsic_fast._data._plan import Plan, Sums
from fsic_fast._data._sources._base import Draw, Tally
from fsic_fast._data._sources._batched import BatchedSource, Total
from fsic_fast._data._sources._dask_pieces import aligned_pieces
from fsic_fast._data._warnings import Notice, held_warnings, warn
from fsic_fast._typing import Data, NanPolicy

# So many are computed together, and held.
PIECES_AT_ONCE = 4
# Dask's threads race on Python's warning filters, and can leave "ignore" in force for good.
_filters_restored = warnings.catch_warnings


class DaskSource(BatchedSource):
    """Each piece is a task that makes new sums, so running it again counts nothing twice."""

    def __init__(self, x: Data, y: Data, nan_policy: NanPolicy) -> None:
        super().__init__(nan_policy)
        self._sides, self._delayed = {"x": x, "y": y}, import_extra("dask", "dask").delayed
        self._pieces: list[tuple[int, Any]] | None = None

    def draw(self, rng: np.random.Generator, *, for_training: bool, max_levels: int) -> Draw:
        # Training rows are left out by position, so both passes must see one run of a shuffle.
        self._pieces = self._cut(must_repeat=for_training)
        return super().draw(rng, for_training=for_training, max_levels=max_levels)

    def fold(self, plan: Plan[Sums], n_threads: int) -> Tally[Sums]:
        # Dask's own workers already use every core.
        return super().fold(plan, 1)

    @staticmethod
    def keys(seed: int, first_row: int) -> np.random.Generator:
        return np.random.default_rng([seed, first_row])

    def add_up(self, step: Callable[[Batch, int], Total]) -> Total:
        pieces = self._pieces = self._pieces or self._cut(must_repeat=False)
        # One copy of the step, and of the plan in it, serves all tasks.
        shared, add = self._delayed([step], traverse=False), self._delayed(operator.add)
        parts = [self._delayed(_run_step)(shared, piece, row) for row, piece in pieces]
        while len(parts) > 1:
            pairs = (parts[i : i + 2] for i in range(0, len(parts), 2))
            parts = [add(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
        with _filters_restored():
            outcome = parts[0].compute()
        for notice in outcome.notices:
            warn(*notice)
        total: Total = outcome.total
        return total

    def _cut(self, *, must_repeat: bool) -> list[tuple[int, Any]]:
        with _filters_restored():
            return aligned_pieces(self._sides, must_repeat)


def pieces_in_turn(inputs: dict[str, Data]) -> Iterator[tuple[Data, ...]]:
    """Bring the same rows of all inputs to this process, a few pieces at a time."""
    dask = import_extra("dask", "dask")
    with _filters_restored():
        pieces = [piece for _, piece in aligned_pieces(inputs, must_repeat=True)]
    for start in range(0, len(pieces), PIECES_AT_ONCE):
        with _filters_restored():
            found = dask.delayed(pieces[start : start + PIECES_AT_ONCE]).compute()
        yield from found


@dataclass(frozen=True)
class _TaskResult:
    """A task's sums, and its warnings, which on a worker would not reach the caller."""

    total: Any
    notices: list[Notice]

    def __add__(self, other: "_TaskResult") -> "_TaskResult":
        distinct = list(dict.fromkeys(self.notices + other.notices))
        return _TaskResult(self.total + other.total, distinct)


def _run_step(
    shared: list[Callable[[Batch, int], Any]], piece: Batch, first_row: int
) -> _TaskResult:
    with held_warnings() as notices:
        return _TaskResult(shared[0](as_row_sets(*piece), first_row), notices)
