"""What streams, files and Dask share: their options, and a random sample of unbounded rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fsic_fast._independence._accumulator import NFSICAccumulator
from fsic_fast._independence._nfsic import nfsic
from fsic_fast._inference._conclude import check_whitening
from fsic_fast._inference._random_locations import draw_locations
from fsic_fast._inference._results import NFSICResult
from fsic_fast._inference._search._optimize import most_training_rows, tune
from fsic_fast._input._batches import Batch, RowSet, join_rows, missing_rows, take_rows
from fsic_fast._input._levels import MAX_LEVELS
from fsic_fast._input._options import check_choice, check_count, check_workers
from fsic_fast._input._pair import NAN_POLICIES, BadValueError, as_pair, check_enough_rows
from fsic_fast._typing import Floats, Indices, NanPolicy, Whiten
from fsic_fast._values._locations import MAX_LOCATIONS, Locations, check_locations_option


@dataclass(frozen=True)
class Plan:
    """The options of a test on batches, checked before any row is read."""

    locations: Locations | Literal["optimize", "random"]
    n_locations: int
    whiten: Whiten
    reg: float | None
    nan_policy: NanPolicy
    workers: int | None

    def __post_init__(self) -> None:
        check_locations_option(self.locations)
        check_count("n_locations", self.n_locations, 1, MAX_LOCATIONS)
        check_whitening(self.whiten, self.reg)
        check_choice("nan_policy", self.nan_policy, NAN_POLICIES)
        check_workers(self.workers)

    def start(self, x: RowSet, y: RowSet, n_others: float, rng: np.random.Generator) -> "Start":
        """Choose locations from these rows, which `n_others` more will follow."""
        pair = as_pair(x, y, self.nan_policy)
        if self.locations == "optimize":
            n_threads = check_workers(self.workers)
            locations = tune(pair, self.n_locations, rng, n_threads, n_tested=n_others)
            return Start(locations, pair.n_samples, pair.n_omitted)
        locations = draw_locations(pair, self.n_locations, rng)
        # Labels that got an indicator for being common in these rows mark these rows. If both
        # sides have such labels, the mark is shared and would look like dependence.
        if all(MAX_LEVELS in map(len, s.levels.values()) for s in locations._schemas):
            return Start(locations, pair.n_samples, pair.n_omitted)
        return Start(locations)

    def finish(self, accumulator: NFSICAccumulator, start: "Start") -> NFSICResult:
        result = accumulator.result(whiten=self.whiten, reg=self.reg)
        return replace(result, n_train=start.n_train, n_omitted=result.n_omitted + start.n_omitted)


@dataclass(frozen=True)
class Start:
    """Locations, and the rows that tuning used up. Those have keys up to `threshold`."""

    locations: Locations
    n_train: int = 0
    n_omitted: int = 0
    threshold: float | None = None

    def training_rows(self, keys: np.random.Generator, count: int) -> Indices | None:
        """Draw the next `count` keys again, and return the rows among them that trained."""
        return (
            None if self.threshold is None else np.flatnonzero(keys.random(count) <= self.threshold)
        )


@dataclass(frozen=True)
class Reservoir:
    """The rows with the smallest random keys: a uniform sample that merges in any order.

    A second pass draws the same keys again, and so recognises the training rows.
    """

    keys: Floats
    rows: Indices
    x: RowSet
    y: RowSet
    n_complete: int
    n_omitted: int

    @classmethod
    def of(
        cls, batch: Batch, keys: np.random.Generator, first_row: int, nan_policy: NanPolicy
    ) -> "Reservoir":
        count = batch[0].shape[0]
        drawn, missing = keys.random(count), np.empty(0, np.int64)
        if nan_policy == "omit":
            missing = np.union1d(*map(missing_rows, batch))
            drawn[missing] = np.inf
        whole = cls(drawn, first_row + np.arange(count), *batch, count - len(missing), len(missing))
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

    @property
    def n_seen(self) -> int:
        return self.n_complete + self.n_omitted

    def test_in_memory(self, plan: Plan, rng: np.random.Generator) -> NFSICResult:
        check_enough_rows(self.n_complete, self.n_omitted)
        with self._with_true_row_numbers():
            result = nfsic(self.x, self.y, rng=rng, **vars(plan))
        return replace(result, n_omitted=result.n_omitted + self.n_omitted)

    def start(self, plan: Plan, rng: np.random.Generator) -> Start:
        threshold = self._nth_key(len(self.keys) // 2)
        training = self._up_to(threshold)
        with training._with_true_row_numbers():
            start = plan.start(training.x, training.y, self.n_complete - len(training.keys), rng)
        # The second pass counts all the omitted rows.
        return Start(start.locations, start.n_train, 0, threshold if start.n_train else None)

    @contextmanager
    def _with_true_row_numbers(self) -> Iterator[None]:
        try:
            yield
        except BadValueError as error:
            raise error.in_row(int(self.rows[error.row])) from None

    def _nth_key(self, count: int) -> float:
        return float(np.partition(self.keys, count - 1)[count - 1])

    def _trimmed(self) -> "Reservoir":
        capacity = 2 * most_training_rows(self.x.shape[1] + self.y.shape[1])
        return self._up_to(self._nth_key(capacity)) if len(self.keys) > capacity else self

    def _up_to(self, threshold: float) -> "Reservoir":
        kept = np.flatnonzero(self.keys <= threshold)
        x, y = take_rows(self.x, kept), take_rows(self.y, kept)
        return replace(self, keys=self.keys[kept], rows=self.rows[kept], x=x, y=y)
