"""The NFSIC test on rows that come in batches."""

import threading
from typing import Any

import numpy as np

from fsic_fast._api._at_locations import located_result
from fsic_fast._archive import Record, check_header, read_record, write_record
from fsic_fast._features._locations import Locations
from fsic_fast._input._options import check_choice, check_count, check_whitening, check_workers
from fsic_fast._input._pair import NAN_POLICIES, check_enough_rows
from fsic_fast._moments._witness import WitnessMoments, WitnessPlan
from fsic_fast._nulls._independent_rows import NFSICNull
from fsic_fast._nulls._method import PValueMethod
from fsic_fast._results._single import NFSICResult
from fsic_fast._sources._base import Run, Tally
from fsic_fast._sources._batched import tally_batch
from fsic_fast._statistics._witness import NFSIC
from fsic_fast._typing import Data, FilePath, Floats, NanPolicy, Whiten


class NFSICAccumulator:
    """NFSIC at fixed locations, in constant memory, over any number of batches.

    Accumulators with equal locations add up with ``+``. The batching and the order of
    merging do not matter beyond rounding.

    Parameters
    ----------
    locations : Locations
    nan_policy : {"raise", "omit"}
        What to do with rows that have a missing value.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import NFSICAccumulator, random_locations
    >>> x = np.random.default_rng(0).standard_normal(3000)
    >>> y = np.cos(x)
    >>> locations = random_locations(x, y, rng=0)
    >>> first = NFSICAccumulator(locations).update(x[:1000], y[:1000])
    >>> second = NFSICAccumulator(locations).update(x[1000:], y[1000:])
    >>> (first + second).result().n_samples
    3000
    """

    def __init__(self, locations: Locations, *, nan_policy: NanPolicy = "raise") -> None:
        if not isinstance(locations, Locations):
            raise TypeError(f"locations must be a Locations, got {locations!r:.60}")
        check_choice("nan_policy", nan_policy, NAN_POLICIES)
        self._locations = locations
        self._nan_policy = nan_policy
        # The moments and the omitted rows change together, in one assignment.
        self._tally = Tally(WitnessMoments.empty(len(locations)), 0)
        self._lock = threading.Lock()

    @property
    def locations(self) -> Locations:
        return self._locations

    @property
    def n_samples(self) -> int:
        """The rows added so far, without those that were omitted."""
        return self._tally.sums.n_samples

    @property
    def n_omitted(self) -> int:
        """The rows that ``nan_policy="omit"`` has dropped so far."""
        return self._tally.n_omitted

    def update(self, x: Data, y: Data, *, workers: int | None = None) -> "NFSICAccumulator":
        """Add a batch of rows, and return this accumulator.

        An update that fails or is interrupted changes nothing.
        """
        plan, n_threads = WitnessPlan(self._locations), check_workers(workers)
        part = tally_batch(plan, self._nan_policy, n_threads, None, (x, y), 0)
        with self._lock:
            self._tally += part
        return self

    def __add__(self, other: "NFSICAccumulator") -> "NFSICAccumulator":
        """Return a new accumulator of the rows of both, with the left one's `nan_policy`."""
        if not isinstance(other, NFSICAccumulator):
            return NotImplemented
        if self._locations != other._locations:
            raise ValueError(
                "cannot merge accumulators whose locations, kernels or columns differ; "
                "build both from one Locations"
            )
        total = NFSICAccumulator(self._locations, nan_policy=self._nan_policy)
        total._tally = self._tally + other._tally
        return total

    def result(self, *, whiten: Whiten = "null", reg: float | None = None) -> NFSICResult:
        """Test the rows added so far; the options are those of `nfsic`.

        The rows are gone and cannot be permuted, so where χ² does not hold the p-value
        is the conservative one. Fix the number of rows in advance: stopping at the first
        small p-value is not a valid test.
        """
        reg = check_whitening(whiten, reg)
        run = Run(WitnessPlan(self._locations), self._tally)
        check_enough_rows(run.tally.sums.n_samples, run.tally.n_omitted)
        statistic = NFSIC(run.tally.sums, None, whiten, reg)
        pvalue = PValueMethod(None, None).pvalue(NFSICNull(statistic), 1)
        return located_result(statistic, pvalue, run, None, 1)

    def save(self, path: FilePath) -> None:
        """Write an ``.npz`` file at exactly `path`, atomically."""
        write_record(path, self._to_record())

    @classmethod
    def load(cls, path: FilePath) -> "NFSICAccumulator":
        """Read what `save` wrote, in this or any earlier release."""
        return read_record(path, "NFSICAccumulator", cls._from_record)

    def _to_record(self) -> Record:
        tally, record = self._tally, self._locations._to_record()
        header = record.header | {"nan_policy": self._nan_policy, "n_omitted": tally.n_omitted}
        return Record.create(
            "NFSICAccumulator", header, record.arrays | {"state": tally.sums.state}
        )

    @classmethod
    def _from_record(cls, record: Record) -> "NFSICAccumulator":
        loaded = cls(Locations._from_record(record), nan_policy=record.header["nan_policy"])
        state, empty = record.arrays["state"], loaded._tally.sums
        if state.shape != empty.state.shape or not np.isfinite(state).all():
            raise ValueError("its sums do not match its locations")
        moments = WitnessMoments(np.array(state), empty.n_locations)
        if state[-1] % 1 or state[-1] < 0:
            raise ValueError(f"it counts {state[-1]} rows")
        loaded._tally = Tally(moments, check_count("n_omitted", record.header["n_omitted"], 0))
        return loaded

    def __reduce__(self) -> tuple[Any, ...]:
        record = self._to_record()
        return _unpickle_accumulator, (record.header, record.arrays)

    def __repr__(self) -> str:
        return f"<NFSICAccumulator of {self.n_samples} rows at {len(self._locations)} locations>"


def _unpickle_accumulator(header: dict[str, Any], arrays: dict[str, Floats]) -> NFSICAccumulator:
    # Pickles name this function: if it moves, add its old module to _pickles.py.
    check_header(header, "NFSICAccumulator")
    return NFSICAccumulator._from_record(Record(header, arrays))
