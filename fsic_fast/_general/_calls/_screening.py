"""The steps of `pairwise`: a census of the columns, their codes, tiles of sums, and the result."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fsic_fast._data._batches import Batch
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import ColumnSource, Entry, as_columns, gaps_of
from fsic_fast._data._pair import BadValueError, check_enough_rows
from fsic_fast._data._row_dependence._observation import INDEPENDENT, Observation, observe
from fsic_fast._data._row_dependence._samples import Layout, ListedColumns, RowSamples
from fsic_fast._data._samples import sample_size
from fsic_fast._data._sources._batched import BatchedSource
from fsic_fast._general._bins._census import (
    CensusTaker,
    ColumnCensus,
    LabelCensus,
    NumberCensus,
    merged,
)
from fsic_fast._general._calls._far_in_screens import Cleaning, with_far_hints
from fsic_fast._general._calls._screen_rows import RowCosts, allow_for_rows, screen_layout
from fsic_fast._general._features._coarse import MAX_COARSE_WAVES
from fsic_fast._general._features._codings import TablePlan, ids_among
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._sums._tiling import (
    BatchReader,
    Entries,
    check_pair_memory,
    encode,
    score_batches,
    score_codes,
)
from fsic_fast._general._tail._pairs import Outcomes, PairMatrices
from fsic_fast._inference._qvalues import qvalues
from fsic_fast._typing import Floats, NanPolicy

# A table in memory takes this much for each value.
BYTES_PER_VALUE = 12
# Where the codes of a stream's ids would be more than the first number, ids share labels until
# their sums are within the second. Either takes 64 MiB.
ID_CODES, ID_SUMS = 2**24, 2**23


@dataclass(frozen=True)
class Census:
    columns: list[list[ColumnCensus]]
    names: list[tuple[str, ...]]
    n_rows: int
    backend: str | None
    # Each side's columns of dates.
    dates: list[set[int]]

    @classmethod
    def of(
        cls,
        sources: list[ColumnSource],
        entries: Entries,
        nan_policy: NanPolicy,
        first_row: int = 0,
    ) -> "Census":
        n_rows = sources[0].n_rows
        take = CensusTaker(first_row, n_rows, sample_size(sum(map(len, entries)) // 4 + 1))
        for source, side in zip(sources, entries, strict=True) if nan_policy == "raise" else ():
            _refuse_gaps(source, side, first_row)
        names = [source.schema.source_labels(source.side) for source in sources]
        backend = sources[0].backend or sources[-1].backend
        columns = [list(map(take, side)) for side in entries]
        return cls(columns, names, n_rows, backend, [source.dates for source in sources])

    def __add__(self, other: "Census") -> "Census":
        if self.names != other.names:
            raise ValueError(
                f"batches differ in their columns: {self.names!r:.99} and {other.names!r:.99}"
            )
        columns = [
            list(map(merged, *sides)) for sides in zip(self.columns, other.columns, strict=True)
        ]
        dates = list(map(set.union, self.dates, other.dates))
        return Census(columns, self.names, self.n_rows + other.n_rows, self.backend, dates)

    def amended(self, faults: dict[str, str]) -> "Census":
        """Give columns the reasons that their reader found."""
        columns = [
            [faults.get(name, found) for name, found in zip(*side, strict=True)]
            for side in zip(self.names, self.columns, strict=True)
        ]
        return replace(self, columns=columns)

    def plans(self, *, is_streamed: bool) -> list[TablePlan]:
        check_enough_rows(self.n_rows, 0)
        ids, max_ids = list(map(ids_among, self.columns, self.dates)), math.inf
        n_ids, width = sum(map(len, ids)), sum(map(len, self.columns))
        if is_streamed and n_ids * self.n_rows > ID_CODES:
            max_ids = ID_SUMS / (n_ids * width * MAX_COARSE_WAVES)
        return [
            TablePlan.of(side, self.n_rows, own, max_ids)
            for side, own in zip(self.columns, ids, strict=True)
        ]

    def reader(self, entries: Entries, n_rows: int) -> ListedColumns:
        """Give labels the codes of the census, which are the same in every batch."""
        columns = []
        for side in zip(self.columns, entries, strict=True):
            for found, entry in zip(*side, strict=True):
                if isinstance(found, LabelCensus) and isinstance(entry, Categories):
                    codes = {level: code for code, level in enumerate(found.levels)}
                    columns.append(
                        np.array([*map(codes.get, entry.levels), None], float)[entry.codes]
                    )
                elif isinstance(found, NumberCensus) and isinstance(entry, np.ndarray):
                    columns.append(entry)
                else:
                    columns.append(np.broadcast_to(np.nan, n_rows))
        return ListedColumns(columns)


def _refuse_gaps(source: ColumnSource, entries: list[Entry], first_row: int) -> None:
    for index, entry in enumerate(entries):
        if not isinstance(entry, str):
            is_missing = gaps_of(entry)
            if is_missing.any():
                row = first_row + int(is_missing.argmax())
                raise BadValueError(source.side, row, source.schema.describe(index), True)


def screen_in_memory(
    sources: list[ColumnSource],
    is_vouched: bool,
    nan_policy: NanPolicy,
    n_threads: int,
    progress: bool,
) -> PairwiseResult:
    def screen_again(clean: Cleaning) -> PairwiseResult:
        return _screen_columns(clean(sources), is_vouched, "omit", n_threads, progress=False)[0]

    result, census = _screen_columns(sources, is_vouched, nan_policy, n_threads, progress)
    return with_far_hints(result, census.columns, census.dates, screen_again)


def _screen_columns(
    sources: list[ColumnSource],
    is_vouched: bool,
    nan_policy: NanPolicy,
    n_threads: int,
    progress: bool,
) -> tuple[PairwiseResult, Census]:
    check_screen_memory(
        sources, BYTES_PER_VALUE * sources[0].n_rows * sum(s.schema.width for s in sources)
    )
    entries = [source.read_all() for source in sources]
    census, observation = Census.of(sources, entries, nan_policy), INDEPENDENT
    plans = census.plans(is_streamed=False)
    if not is_vouched:
        layout = screen_layout(census.columns, is_streamed=False)
        observation = observe(census.reader(entries, census.n_rows), layout)
    matrices = screen_entries(plans, entries, observation.inflation, n_threads, progress)
    return _plain_result(matrices, observation, plans, census, n_threads), census


def screen_entries(
    plans: list[TablePlan],
    entries: Entries,
    inflation: Floats | float,
    n_threads: int,
    progress: bool,
) -> PairMatrices:
    """It empties `entries` once they are coded, to free their memory."""
    codes = encode(plans, entries, plans[0].n_rows, n_threads)
    entries.clear()
    return score_codes(plans, codes, inflation, n_threads, progress)


def screen_batches(
    source: BatchedSource, is_symmetric: bool, is_vouched: bool, n_threads: int
) -> PairwiseResult:
    """One pass over the batches takes the census, and the next the sums or the codes."""

    def screen(read: BatchReader, census: Census) -> PairwiseResult:
        plans, watch = census.plans(is_streamed=True), None
        if not is_vouched:
            watch = partial(_sample_batch, census, screen_layout(census.columns, is_streamed=True))
        matrices, observation = score_batches(source, read, plans, watch, n_threads)
        return _plain_result(matrices, observation, plans, census, n_threads)

    def screen_again(clean: Cleaning) -> PairwiseResult:
        cleaned = partial(_cleaned_sides, read, clean)
        return screen(cleaned, source.add_up(partial(_count_batch, cleaned, "omit")))

    read = partial(_sides_of, is_symmetric)
    census = source.add_up(partial(_count_batch, read, source.nan_policy))
    census = census.amended(source.faults)
    return with_far_hints(screen(read, census), census.columns, census.dates, screen_again)


def plain_outcomes(source: BatchedSource, census: Census, n_threads: int) -> Outcomes:
    """Screen batches of independent rows, whose census has been taken."""
    read = partial(_sides_of, len(census.columns) == 1)
    return score_batches(source, read, census.plans(is_streamed=True), None, n_threads)[0].finish()


def _sample_batch(
    census: Census, layout: Layout, entries: Entries, n_rows: int, first_row: int
) -> RowSamples:
    return RowSamples.of(census.reader(entries, n_rows), layout, first_row)


def _cleaned_sides(read: BatchReader, clean: Cleaning, batch: Batch) -> list[ColumnSource]:
    return clean(read(batch))


def _sides_of(is_symmetric: bool, batch: Batch) -> list[ColumnSource]:
    return list(map(as_columns, batch, "x" if is_symmetric else "xy"))


def _count_batch(read: BatchReader, nan_policy: NanPolicy, batch: Batch, first_row: int) -> Census:
    sources = read(batch)
    check_screen_memory(sources, 0)
    return Census.of(sources, [source.read_all() for source in sources], nan_policy, first_row)


def check_screen_memory(sources: list[ColumnSource], n_bytes: float) -> None:
    check_pair_memory(n_bytes, sources[0].schema.width, sources[-1].schema.width)


def _plain_result(
    matrices: PairMatrices,
    observation: Observation,
    plans: list[TablePlan],
    census: Census,
    n_threads: int,
) -> PairwiseResult:
    outcomes, costs = allow_for_rows(
        matrices.finish(), observation, census.columns, None, n_threads
    )
    return screen_result(census, [plan.reasons for plan in plans], outcomes, costs, matrices.spare)


def screen_result(
    census: Census,
    reasons: list[dict[int, str]],
    outcomes: Outcomes,
    costs: RowCosts,
    spare: Floats,
) -> PairwiseResult:
    """`spare` is room for three more matrices."""
    names, is_symmetric = census.names, len(reasons) == 1
    named = {names[0][index]: reason for index, reason in reasons[0].items()}
    for index, reason in () if is_symmetric else reasons[1].items():
        name = names[1][index]
        named[f"{name} (of y)" if name in names[0] else name] = reason
    statistic, pvalue, qvalue = spare
    return PairwiseResult(
        statistic=np.subtract(0, outcomes.log_pvalue, out=statistic),
        pvalue=np.exp(outcomes.log_pvalue, out=pvalue),
        qvalue=qvalues(pvalue, is_symmetric=is_symmetric, out=qvalue),
        **outcomes._asdict(),
        columns_x=names[0],
        columns_y=names[-1],
        reasons=named,
        _is_symmetric=is_symmetric,
        _row_models=costs.models,
        _inflation=costs.inflation,
        _innovations=None
        if costs.is_of_innovations is None
        else (costs.innovations_are, costs.is_of_innovations),
        _backend=census.backend or "pandas",
    )
