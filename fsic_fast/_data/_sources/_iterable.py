"""Rows from an iterable of batches, which can be read only once."""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from fsic_fast._data._batches import (
    Batch,
    as_row_sets,
    counted_from,
    join_rows,
    missing_rows,
    take_rows,
)
from fsic_fast._data._pair import MIN_ROWS, as_pair, check_enough_rows
from fsic_fast._data._plan import Plan, Sums
from fsic_fast._data._progress import tracked
from fsic_fast._data._samples import max_training_rows
from fsic_fast._data._sources._base import Draw, Tally
from fsic_fast._data._sources._batched import BatchedSource, Total, add_in_turn
from fsic_fast._data._sources._memory import PairSource
from fsic_fast._typing import Data, NanPolicy


class IterableSource(BatchedSource):
    """Its sample is its first rows, which it holds until the plan is made."""

    def __init__(
        self,
        batches: Iterable[tuple[Data, Data]],
        nan_policy: NanPolicy,
        progress: bool,
        n_train: int | None = None,
    ) -> None:
        super().__init__(nan_policy)
        self._n_train = n_train
        self._batches = tracked(_checked(batches), progress, "row", size=lambda b: b[0].shape[0])
        # The rows before `_batches`, and those of them that had a missing value.
        self._n_passed = self._n_omitted = 0
        self._is_dropping = False

    @property
    def _first_row(self) -> int:
        return self._n_passed

    def _without_gaps(self, batch: Batch) -> Batch:
        """While the sample is drawn, drop incomplete rows: a stream may begin with many."""
        no_rows = np.empty(0, np.int64)
        missing = np.union1d(*map(missing_rows, batch)) if self._is_dropping else no_rows
        if not len(missing):
            return batch
        self._n_passed += len(missing)
        self._n_omitted += len(missing)
        kept = np.delete(np.arange(batch[0].shape[0]), missing)
        return take_rows(batch[0], kept), take_rows(batch[1], kept)

    def add_up(self, step: Callable[[Batch, int], Total]) -> Total:
        total, _ = add_in_turn(step, self._batches, self._n_passed)
        if total is None:
            raise ValueError(f"got 0 rows; a test needs at least {MIN_ROWS}")
        return total

    def fold(self, plan: Plan[Sums], n_threads: int) -> Tally[Sums]:
        tally = super().fold(plan, n_threads)
        return replace(tally, n_omitted=tally.n_omitted + self._n_omitted)

    def draw(self, rng: np.random.Generator, *, for_training: bool, max_levels: int) -> Draw:
        self._is_dropping = self.nan_policy == "omit" and not for_training
        batches = map(self._without_gaps, self._batches)
        (x, y), count, later = _read_ahead(batches, self._n_train if for_training else None)
        self._is_dropping = False
        if later is None and not for_training:
            check_enough_rows(x.shape[0], self._n_omitted)
            pair = replace(
                as_pair(x, y, self.nan_policy, max_levels=max_levels), n_omitted=self._n_omitted
            )
            return PairSource(pair).draw(rng, for_training=False, max_levels=max_levels)
        if x.shape[0] < count + MIN_ROWS:
            raise ValueError(
                f"the stream has {x.shape[0]} rows; {count} are needed to choose locations, "
                f"and at least {MIN_ROWS} more to test"
            )
        first, following = (x[:count], y[:count]), (x[count:], y[count:])
        pair = as_pair(*first, self.nan_policy, max_levels=max_levels)
        rows = pair.draw_rows(max_training_rows(pair.n_columns), rng) if for_training else None
        others = copy.copy(self)
        others._n_passed, others._n_omitted = count, pair.n_omitted
        others._batches = itertools.chain([following], later or ())
        self._batches = itertools.chain([(x, y)], later or ())
        n_others = x.shape[0] - count if later is None else math.inf
        return Draw(pair, rows, pair.n_samples, n_others, self, others, (first, following))


def _checked(batches: Iterable[tuple[Data, Data]]) -> Iterator[Batch]:
    n_read = 0
    for batch in batches:
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            raise TypeError(f"each batch must be a pair (x, y), got {batch!r:.60}")
        with counted_from(n_read):
            rows = as_row_sets(*batch)
        n_read += rows[0].shape[0]
        yield rows


def _read_ahead(
    batches: Iterator[Batch], n_train: int | None
) -> tuple[Batch, int, Iterator[Batch] | None]:
    """Return the leading rows, how many of them train, and the batches that follow, if any."""
    held: list[Batch] = []
    n_held, later = 0, None
    for x, y in batches:
        most = 2 * max(n_train or 0, max_training_rows(x.shape[1] + y.shape[1]))
        rows = np.arange(min(x.shape[0], most - n_held))
        held.append((take_rows(x, rows), take_rows(y, rows)))
        n_held += len(rows)
        if len(rows) < x.shape[0]:
            later = itertools.chain([(x[len(rows) :], y[len(rows) :])], batches)
            break
    n_train = n_train or max(n_held // 2, MIN_ROWS)
    if not held:
        raise ValueError(f"the stream has 0 rows; a test needs at least {MIN_ROWS}")
    left, right = zip(*held, strict=True)
    return (join_rows(left), join_rows(right)), n_train, later
