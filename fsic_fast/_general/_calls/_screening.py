"""The steps of `pairwise`: a census of the columns, their codes, tiles of sums, and the result."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fsic_fast._data._batches import Batch
from fsic_fast._data._each_column import ColumnSource, Entry, as_columns, gaps_of
from fsic_fast._data._pair import BadValueError, check_enough_rows
from fsic_fast._data._row_order import SerialPair, serial_columns, warn_if_serial
from fsic_fast._data._samples import sample_size
from fsic_fast._data._sources._batched import BatchedSource
from fsic_fast._general._bins._census import CensusTaker, ColumnCensus, merged
from fsic_fast._general._calls._far_in_screens import Cleaning, with_far_hints
from fsic_fast._general._features._codings import TablePlan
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


@dataclass(frozen=True)
class Census:
    columns: list[list[ColumnCensus]]
    names: list[tuple[str, ...]]
    n_rows: int
    backend: str | None
    # Two columns that follow the order of the first batch, if there are such.
    serial: SerialPair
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
        serial = None if first_row else serial_columns(entries, names, n_rows)
        columns = [list(map(take, side)) for side in entries]
        return cls(columns, names, n_rows, backend, serial, [source.dates for source in sources])

    def __add__(self, other: "Census") -> "Census":
        if self.names != other.names:
            raise ValueError(
                f"batches differ in their columns: {self.names!r:.99} and {other.names!r:.99}"
            )
        columns = [
            list(map(merged, *sides)) for sides in zip(self.columns, other.columns, strict=True)
        ]
        n_rows, serial = self.n_rows + other.n_rows, self.serial or other.serial
        dates = list(map(set.union, self.dates, other.dates))
        return Census(columns, self.names, n_rows, self.backend, serial, dates)

    def amended(self, faults: dict[str, str]) -> "Census":
        """Give columns the reasons that their reader found."""
        columns = [
            [faults.get(name, found) for name, found in zip(*side, strict=True)]
            for side in zip(self.names, self.columns, strict=True)
        ]
        return replace(self, columns=columns)

    def plans(self) -> list[TablePlan]:
        check_enough_rows(self.n_rows, 0)
        return [TablePlan.of(side, self.n_rows) for side in self.columns]


def _refuse_gaps(source: ColumnSource, entries: list[Entry], first_row: int) -> None:
    for index, entry in enumerate(entries):
        if not isinstance(entry, str):
            is_missing = gaps_of(entry)
            if is_missing.any():
                row = first_row + int(is_missing.argmax())
                raise BadValueError(source.side, row, source.schema.describe(index), True)


def screen_in_memory(
    sources: list[ColumnSource], nan_policy: NanPolicy, n_threads: int, progress: bool
) -> PairwiseResult:
    def screen_again(clean: Cleaning) -> PairwiseResult:
        return _screen_columns(clean(sources), "omit", n_threads, progress=False)[0]

    result, census = _screen_columns(sources, nan_policy, n_threads, progress)
    return with_far_hints(result, census.columns, census.dates, screen_again)


def _screen_columns(
    sources: list[ColumnSource], nan_policy: NanPolicy, n_threads: int, progress: bool
) -> tuple[PairwiseResult, Census]:
    check_screen_memory(
        sources, BYTES_PER_VALUE * sources[0].n_rows * sum(s.schema.width for s in sources)
    )
    entries = [source.read_all() for source in sources]
    census = Census.of(sources, entries, nan_policy)
    return _plain_result(*screen_entries(census, entries, n_threads, progress), census), census


def screen_entries(
    census: Census, entries: Entries, n_threads: int, progress: bool
) -> tuple[PairMatrices, list[TablePlan]]:
    """It empties `entries` once they are coded, to free their memory."""
    plans = census.plans()
    codes = encode(plans, entries, census.n_rows, n_threads)
    entries.clear()
    return score_codes(plans, codes, n_threads, progress), plans


def screen_batches(source: BatchedSource, is_symmetric: bool, n_threads: int) -> PairwiseResult:
    """One pass over the batches takes the census, and the next the sums or the codes."""
    read = partial(_sides_of, is_symmetric)
    census = source.add_up(partial(_count_batch, read, source.nan_policy))
    census = census.amended(source.faults)
    plans = census.plans()
    result = _plain_result(score_batches(source, read, plans, n_threads), plans, census)
    screen_again = partial(_screen_cleaned, source, read, n_threads)
    return with_far_hints(result, census.columns, census.dates, screen_again)


def plain_outcomes(source: BatchedSource, census: Census, n_threads: int) -> Outcomes:
    """Screen batches whose census has been taken."""
    read = partial(_sides_of, len(census.columns) == 1)
    return score_batches(source, read, census.plans(), n_threads).finish()


def _screen_cleaned(
    source: BatchedSource, read: BatchReader, n_threads: int, clean: Cleaning
) -> PairwiseResult:
    read = partial(_cleaned_sides, read, clean)
    census = source.add_up(partial(_count_batch, read, "omit"))
    plans = census.plans()
    return _plain_result(score_batches(source, read, plans, n_threads), plans, census)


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


def _plain_result(matrices: PairMatrices, plans: list[TablePlan], census: Census) -> PairwiseResult:
    warn_if_serial(census.serial)
    return screen_result(
        census, [plan.reasons for plan in plans], matrices.finish(), matrices.spare
    )


def screen_result(
    census: Census, reasons: list[dict[int, str]], outcomes: Outcomes, spare: Floats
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
        _backend=census.backend or "pandas",
    )
