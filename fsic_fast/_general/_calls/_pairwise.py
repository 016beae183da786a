"""Every column against every column."""

from typing import NamedTuple

from fsic_fast._data._each_column import ColumnSource, as_columns, coded_columns
from fsic_fast._data._indexes import check_indexes
from fsic_fast._data._inputs import Inputs
from fsic_fast._data._options import check_choice, check_rng, check_workers
from fsic_fast._data._pair import NAN_POLICIES, check_equal_rows
from fsic_fast._data._row_models import RowsOption
from fsic_fast._general._calls._disk_design import in_blocks
from fsic_fast._general._calls._far_in_screens import Cleaning, with_far_hints
from fsic_fast._general._calls._screen_table import LoadedTable
from fsic_fast._general._calls._screening import screen_in_memory
from fsic_fast._general._calls._screening_with_design import (
    ScreenInput,
    screen_columns,
    screen_pairs,
    without_rows,
)
from fsic_fast._general._calls._weighing import weighed
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._features._coarse import MAX_COARSE_WAVES
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._side import BYTES_PER_FEATURE
from fsic_fast._general._sums._tiling import check_pair_memory
from fsic_fast._typing import Data, NanPolicy, Seed

# A table in memory takes this much for each value.
BYTES_PER_VALUE = 12


def pairwise(
    x: Data,
    y: Data = None,
    *,
    given: Data = None,
    rows: RowsOption = None,
    weights: Data = None,
    counts: Data = None,
    nan_policy: NanPolicy = "omit",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> PairwiseResult:
    """Test each column of x against each column of y, or against each other column of x.

    It finds trends, bends, changes of spread and slow waves, and any difference between
    categories.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        Tables with the same rows. Columns may be numbers, booleans, dates, categories
        or text. One that cannot be tested gets an entry in the result's `reasons`.
    given : array_like or frame, optional
        Columns to control for, as for `independence_test`. Each column is fitted once.
    rows : "independent", TimeSeries or Groups, optional
        How the rows depend on one another, as for `independence_test`. By default the
        test looks for an order and for copies, and allows for them pair by pair.
    weights, counts : array_like, optional
        As for `independence_test`.
    nan_policy : {"omit", "raise", "label"}
        With ``"omit"``, each pair uses the rows where both columns are present. With ``"label"``,
        "missing" is one more value of its column.
    progress : bool
        Show a progress bar. Needs tqdm, from the ``files`` extra.
    rng : int or numpy.random.Generator, optional
        Accepted as by the other tests; nothing here is random.
    workers : int, optional
        The number of threads. It never changes the result.

    Returns
    -------
    PairwiseResult

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import pairwise
    >>> table = np.random.default_rng(0).standard_normal((500, 4))
    >>> table[:, 3] = np.abs(table[:, 0])
    >>> np.argwhere(pairwise(table).qvalue < 0.01).tolist()
    [[0, 3], [3, 0]]
    """
    check_rng(rng)
    inputs = Inputs([x] if y is None else [x, y], given, rows, weights, counts)
    return screen_all(inputs, nan_policy, check_workers(workers), progress)


def screen_all(
    inputs: Inputs, nan_policy: NanPolicy, n_threads: int, progress: bool
) -> PairwiseResult:
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    with weighed(inputs) as kept:
        if kept.counts is not None:
            return in_blocks(kept, nan_policy).screen(None, n_threads, progress)
        return ScreenCall.of(kept, nan_policy, n_threads).run_whole(progress)


class ScreenCall(NamedTuple):
    """The arguments of a screen in memory, checked."""

    sources: list[ColumnSource]
    design: Design | None
    is_observed: bool
    nan_policy: NanPolicy
    n_threads: int

    @classmethod
    def of(cls, inputs: Inputs, nan_policy: NanPolicy, n_threads: int) -> "ScreenCall":
        """The inputs were `weighed`, and have no counts."""
        sides, given, rows, weights, _ = inputs
        sources = [as_columns(*own, nan_policy) for own in zip(sides, "xy", strict=False)]
        check_equal_rows(n := sources[0].n_rows, sources[-1].n_rows)
        check_indexes(inputs.by_name())
        options = DesignOptions.of(given, rows, n, nan_policy, *sides, weights=weights)
        design = Design.of(options, coded_columns(*sources)) if options else None
        return cls(sources, design, rows is None, nan_policy, n_threads)

    def load(self, *, is_whole: bool) -> LoadedTable:
        """Read the columns. Their pairs will be tested as a whole, or in parts."""
        sources, absent = self.sources, self.design.absent if self.design else None
        widths = [source.schema.width for source in sources]
        has_features = self.design and is_whole
        per_value = BYTES_PER_FEATURE * MAX_COARSE_WAVES // 2 if has_features else BYTES_PER_VALUE
        n_bytes = per_value * sources[0].n_rows * sum(widths)
        check_pair_memory(n_bytes, widths[0], widths[-1], is_whole=is_whole)
        entries = [source.read_all() for source in sources]
        if absent is not None:
            entries = [[without_rows(entry, absent) for entry in side] for side in entries]
        return LoadedTable.of(
            sources, entries, self.nan_policy, self.n_threads, is_observed=self.is_observed
        )

    def run(self, table: LoadedTable, *, progress: bool) -> PairwiseResult:
        if not self.design:
            return screen_in_memory(table, self.n_threads, progress)
        columns = ScreenInput.of(table, self.n_threads)
        return screen_pairs(columns, self.design, self.n_threads, progress)

    def run_whole(self, progress: bool) -> PairwiseResult:
        """Also tell which findings rest on far values."""

        def screen_again(clean: Cleaning) -> PairwiseResult:
            call = self._replace(sources=clean(self.sources), nan_policy="omit")
            return call.run(call.load(is_whole=True), progress=False)

        table = self.load(is_whole=True)
        if self.design:
            columns = ScreenInput.of(table, self.n_threads)
            return screen_columns(columns, self.design, self.n_threads, progress)
        result = self.run(table, progress=progress)
        return with_far_hints(result, table.census.columns, table.census.dates, screen_again)
