"""The NFSIC test on rows that come in batches."""

from typing import Any, Self

import numpy as np

from fsic_fast._archive import Record, check_header
from fsic_fast._data._options import check_whitening
from fsic_fast._inference._accumulator import Accumulator
from fsic_fast._inference._method import PValueMethod
from fsic_fast._published._calls._at_locations import located_result
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._nulls import NFSICNull
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._published._statistics._witness import NFSIC
from fsic_fast._published._statistics._witness_sums import WitnessMoments, WitnessPlan
from fsic_fast._typing import Floats, NanPolicy, Whiten


class NFSICAccumulator(Accumulator[WitnessPlan]):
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

    _KIND = "NFSICAccumulator"
    _MISMATCH = "locations, kernels or columns differ; build both from one Locations"

    def __init__(self, locations: Locations, *, nan_policy: NanPolicy = "raise") -> None:
        if not isinstance(locations, Locations):
            raise TypeError(f"locations must be a Locations, got {locations!r:.60}")
        self._start(WitnessPlan(locations), WitnessMoments.empty(len(locations)), 0, nan_policy)

    @property
    def locations(self) -> Locations:
        return self._plan.locations

    def result(self, *, whiten: Whiten = "null", reg: float | None = None) -> NFSICResult:
        """Test the rows added so far; the options are those of `nfsic`.

        The rows are gone and cannot be permuted, so where χ² does not hold the p-value
        is the conservative one. Fix the number of rows in advance: stopping at the first
        small p-value is not a valid test.
        """
        reg, run = check_whitening(whiten, reg), self._run()
        statistic = NFSIC(run.tally.sums, None, whiten, reg)
        pvalue = PValueMethod(None, None).pvalue(NFSICNull(statistic), 1)
        return located_result(statistic, pvalue, run, None, 1)

    def _has_plan_of(self, other: Self) -> bool:
        return self.locations == other.locations

    def _contents(self, sums: WitnessMoments) -> Record:
        record = self.locations._to_record()
        return Record(record.header, record.arrays | {"state": sums.state})

    @staticmethod
    def _read_contents(record: Record) -> tuple[WitnessPlan, WitnessMoments]:
        locations, state = Locations._from_record(record), np.array(record.arrays["state"])
        empty = WitnessMoments.empty(len(locations))
        if state.shape != empty.state.shape or not np.isfinite(state).all():
            raise ValueError("its sums do not match its locations")
        if state[-1] % 1 or state[-1] < 0:
            raise ValueError(f"it counts {state[-1]} rows")
        return WitnessPlan(locations), WitnessMoments(state, len(locations))

    def __reduce__(self) -> tuple[Any, ...]:
        record = self._to_record()
        return _unpickle_accumulator, (record.header, record.arrays)

    def __repr__(self) -> str:
        return f"<NFSICAccumulator of {self.n_samples} rows at {len(self.locations)} locations>"


def _unpickle_accumulator(header: dict[str, Any], arrays: dict[str, Floats]) -> NFSICAccumulator:
    # Pickles name this function: if it moves, add its old module to _pickles.py.
    check_header(header, "NFSICAccumulator")
    return NFSICAccumulator._from_record(Record(header, arrays))
