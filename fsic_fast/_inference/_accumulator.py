"""What the accumulators share: a frozen plan, and its sums over the batches so far."""

import threading
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, Self

from fsic_fast._archive import Record, read_record, write_record
from fsic_fast._data._options import check_choice, check_count, check_workers
from fsic_fast._data._pair import NAN_POLICIES, check_enough_rows, check_published_policy
from fsic_fast._data._plan import Mergeable
from fsic_fast._data._row_dependence._warning import warn_if_serial
from fsic_fast._data._sources._base import AnyPlan, Run, Tally
from fsic_fast._data._sources._batched import tally_batch
from fsic_fast._typing import Data, FilePath, NanPolicy


class Accumulator(ABC, Generic[AnyPlan]):
    # The name in saved files, and the error when two plans differ.
    _KIND: ClassVar[str]
    _MISMATCH: ClassVar[str]

    def _start(self, plan: AnyPlan, sums: Mergeable, n_omitted: int, nan_policy: NanPolicy) -> Self:
        check_choice("nan_policy", nan_policy, NAN_POLICIES)
        if plan.needs_independent_rows:
            check_published_policy(nan_policy)
        self._plan, self._nan_policy = plan, nan_policy
        # The sums and the omitted rows change together, in one assignment.
        self._tally: Tally[Any] = Tally(sums, check_count("n_omitted", n_omitted, 0))
        self._lock = threading.Lock()
        return self

    @property
    def n_samples(self) -> int:
        """The rows added so far, without those that were omitted."""
        return int(self._tally.sums.n_samples)

    @property
    def n_omitted(self) -> int:
        """The rows that ``nan_policy="omit"`` has dropped so far."""
        return self._tally.n_omitted

    def update(self, x: Data, y: Data, *, workers: int | None = None) -> Self:
        """Add a batch of rows, and return this accumulator.

        An update that fails or is interrupted changes nothing.
        """
        options = self._plan, self._nan_policy, check_workers(workers), None
        part = tally_batch(*options, (x, y), self._next_row(), 0)
        warn_if_serial(part.serial)
        with self._lock:
            self._tally += part
        return self

    def __add__(self, other: Self) -> Self:
        """Return a new accumulator of the rows of both, with the left one's `nan_policy`."""
        if getattr(other, "_KIND", None) != self._KIND:
            return NotImplemented
        if not self._has_plan_of(other):
            raise ValueError(f"cannot merge accumulators whose {self._MISMATCH}")
        total = self._tally + other._tally
        return object.__new__(type(self))._start(
            self._plan, total.sums, total.n_omitted, self._nan_policy
        )

    def save(self, path: FilePath) -> None:
        """Write an ``.npz`` file at exactly `path`, atomically."""
        write_record(path, self._to_record())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` wrote, in this or any earlier release."""
        return read_record(path, cls._KIND, cls._from_record)

    def _next_row(self) -> int:
        return self.n_samples + self.n_omitted

    def _run(self) -> Run[AnyPlan]:
        run = Run(self._plan, self._tally)
        check_enough_rows(run.tally.sums.n_samples, run.tally.n_omitted)
        return run

    def _to_record(self) -> Record:
        tally = self._tally
        contents = self._contents(tally.sums)
        header = contents.header | {"nan_policy": self._nan_policy, "n_omitted": tally.n_omitted}
        return Record.create(self._KIND, header, contents.arrays)

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        n_omitted, nan_policy = record.header["n_omitted"], record.header["nan_policy"]
        return object.__new__(cls)._start(*cls._read_contents(record), n_omitted, nan_policy)

    @abstractmethod
    def _has_plan_of(self, other: Self) -> bool: ...

    @abstractmethod
    def _contents(self, sums: Any) -> Record:
        """Return the plan and the sums, to be saved."""

    @staticmethod
    @abstractmethod
    def _read_contents(record: Record) -> tuple[AnyPlan, Mergeable]: ...
