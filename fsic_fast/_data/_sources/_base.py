"""What every source of rows offers, and the one driver that runs a test on any of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from fsic_fast._data._batches import Batch
from fsic_fast._data._levels import MAX_LEVELS
from fsic_fast._data._options import check_rng
from fsic_fast._data._pair import Pair, check_enough_rows, coded_apart
from fsic_fast._data._plan import Plan, Sums
from fsic_fast._data._row_dependence._warning import SerialPair, warn_if_serial
from fsic_fast._typing import Indices, Seed

AnyPlan = TypeVar("AnyPlan", bound=Plan[Any])


@dataclass(slots=True)
class Tally(Generic[Sums]):
    """A plan's sums over some rows, and how many more were omitted for a missing value."""

    sums: Sums
    n_omitted: int
    # The rows themselves, if all are in memory, so that they can be permuted.
    rows: Pair | None = None
    # Two columns that follow the order of the first batch, if there are such.
    serial: SerialPair = None

    def __add__(self, other: "Tally[Sums]") -> "Tally[Sums]":
        n_omitted, serial = self.n_omitted + other.n_omitted, self.serial or other.serial
        return Tally(self.sums + other.sums, n_omitted, serial=serial)


@dataclass(slots=True)
class Draw:
    """A sample of a source's rows, to make a plan from."""

    pair: Pair
    # For training: the rows of `pair` that may be read, in random order.
    training_rows: Indices | None
    n_drawn: int
    n_others: float  # infinite if that is not known yet
    # The source with the drawn rows, and without them.
    everything: "Source"
    others: "Source"
    # If the sample is the first rows, and so may not be random: those, and some that come next.
    leading: tuple[Batch, Batch] | None = None


class Source(ABC):
    """Paired rows, from anywhere."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, *, for_training: bool, max_levels: int) -> Draw:
        """Draw a sample. One for training must leave rows to test; any other may be all rows."""

    @abstractmethod
    def fold(self, plan: Plan[Sums], n_threads: int) -> Tally[Sums]:
        """Take the plan's sums over all rows."""


class Planner(ABC, Generic[AnyPlan]):
    """Makes a plan from a sample. It `trains` if it looks at how x and y are paired."""

    trains: bool
    # The labels that a column of the sample keeps.
    max_levels = MAX_LEVELS

    @abstractmethod
    def fit(self, draw: Draw, rng: np.random.Generator, n_threads: int) -> AnyPlan: ...


@dataclass(slots=True)
class Run(Generic[AnyPlan]):
    plan: AnyPlan
    tally: Tally[Any]
    # The sample that made the plan, if its rows were left out of the tally.
    held_out: Draw | None = None


def run_pass(
    source: Source, planner: AnyPlan | Planner[AnyPlan], rng: Seed, n_threads: int
) -> Run[AnyPlan]:
    """Sample and plan, unless a plan is given; then fold over the rows that may be tested."""
    if isinstance(planner, Planner):
        rng = check_rng(rng)
        draw = source.draw(rng, for_training=planner.trains, max_levels=planner.max_levels)
        if draw.n_others and not planner.trains:
            # The sample's rows will be tested among others, so its labels must not mark them.
            x, y = coded_apart(draw.pair, draw.pair)
            draw.pair = replace(draw.pair, x=x, y=y)
        plan: AnyPlan = planner.fit(draw, rng, n_threads)
        held_out, tested = (draw, draw.others) if planner.trains else (None, draw.everything)
    else:
        plan, held_out, tested = planner, None, source
    tally = tested.fold(plan, n_threads)
    check_enough_rows(tally.sums.n_samples, tally.n_omitted)
    warn_if_serial(tally.serial)
    return Run(plan, tally, held_out)
