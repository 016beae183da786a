"""`independence_test` on rows that come in batches."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fsic_fast._archive import Record, check_header
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._options import check_choice, check_rng
from fsic_fast._data._pair import NAN_POLICIES, as_one_side, coded_apart
from fsic_fast._data._plan import Mergeable
from fsic_fast._data._row_models import StreamedRowsOption, vouches
from fsic_fast._general._calls._on_grids import grid_result
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._sums._readings import Readings, plan_readings
from fsic_fast._general._sums._saving_readings import plan_record, read_plan, read_sums, sums_record
from fsic_fast._inference._accumulator import Accumulator
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import Data, Floats, NanPolicy, Seed


class IndependenceAccumulator(Accumulator[Readings]):
    """`independence_test` in constant memory, over any number of batches.

    Accumulators that were built from the same samples add up with ``+``. The right one's rows then
    count as coming next. On independent rows, the batching and the order of merging do not matter
    beyond rounding. Across machines, send copies of one empty
    accumulator, as another BLAS may round the features differently.

    Parameters
    ----------
    x_sample, y_sample : array_like, frame or sparse matrix
        Typical rows of each side; a few thousand are enough. They fix the bins and the labels,
        and are not counted. They need not be paired, and may be added later like any rows.
    rows : "independent", optional
        By default the test looks for an order and for copies, as `independence_test` does.
    nan_policy : {"raise", "omit", "label"}
        Refuse a missing value, drop its row, or take "missing" as one more value of its column.
    rng : int or numpy.random.Generator, optional
        Accepted like that of the other tests. The bins depend on the samples alone.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import IndependenceAccumulator
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 30_000))
    >>> y = 0.1 * np.cos(4 * x) + noise
    >>> first = IndependenceAccumulator(x[:2000], y[:2000]).update(x[:10_000], y[:10_000])
    >>> second = IndependenceAccumulator(x[:2000], y[:2000]).update(x[10_000:], y[10_000:])
    >>> result = (first + second).result()
    >>> result.n_samples, result.pvalue < 1e-6
    (30000, True)
    """

    _KIND = "IndependenceAccumulator"
    _MISMATCH = (
        "bins, columns or rows= differ; build both from the same samples, or copy an empty one"
    )

    def __init__(
        self,
        x_sample: Data,
        y_sample: Data,
        *,
        rows: StreamedRowsOption = None,
        nan_policy: NanPolicy = "raise",
        rng: Seed = None,
    ) -> None:
        check_choice("nan_policy", nan_policy, NAN_POLICIES)
        check_rng(rng)
        with_x, with_y = (
            as_one_side(x_sample, "x", nan_policy, MAX_GENERAL_LEVELS),
            as_one_side(y_sample, "y", nan_policy, MAX_GENERAL_LEVELS),
        )
        x, y = coded_apart(with_x, with_y)
        samples = replace(with_x, x=x), replace(with_y, y=y)
        plan = plan_readings(*samples, math.inf, vouches(rows, is_streamed=True))
        plan = replace(plan, is_saved=True)
        self._start(plan, plan.empty(), 0, nan_policy)

    def result(self) -> DependenceResult:
        """Test the rows added so far.

        The rows are gone and cannot be permuted, so with rare values the p-value is
        conservative. To look repeatedly, and stop at the first small p-value, read the
        result's `anytime_pvalue`: `pvalue` holds only for a number of rows fixed in advance.
        """
        return grid_result(self._run(), PValueMethod(None, None), 1)

    def _next_row(self) -> int:
        """The rows of an early format version were not sampled, so the samples begin after them."""
        samples = self._tally.sums.samples
        return int(samples.stop) if samples else 0

    def _has_plan_of(self, other: Self) -> bool:
        own, theirs = plan_record(self._plan), plan_record(other._plan)
        return (
            [plan.schemas for plan in self._plan.plans]
            == [plan.schemas for plan in other._plan.plans]
            and self._plan.is_vouched == other._plan.is_vouched
            and own.arrays.keys() == theirs.arrays.keys()
            and all(np.array_equal(own.arrays[name], theirs.arrays[name]) for name in own.arrays)
        )

    def _contents(self, sums: Any) -> Record:
        plan, own = plan_record(self._plan), sums_record(sums)
        return Record(plan.header | own.header, plan.arrays | own.arrays)

    @staticmethod
    def _read_contents(record: Record) -> tuple[Readings, Mergeable]:
        plan = read_plan(record)
        return plan, read_sums(record, plan)

    def __reduce__(self) -> tuple[Any, ...]:
        record = self._to_record()
        return _unpickle, (record.header, record.arrays)

    def __repr__(self) -> str:
        widths = "+".join(str(schema.width) for schema in self._plan.schemas)
        return f"<IndependenceAccumulator of {self.n_samples} rows in {widths} columns>"


def _unpickle(header: dict[str, Any], arrays: dict[str, Floats]) -> IndependenceAccumulator:
    # Pickles name this function: if it moves, add its old module to _pickles.py.
    check_header(header, IndependenceAccumulator._KIND)
    return IndependenceAccumulator._from_record(Record(header, arrays))
