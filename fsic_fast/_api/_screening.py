"""The steps of `pairwise`: a census of the columns, their codes, tiles of sums, and the result."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from fsic_fast._core._memory import check_memory
from fsic_fast._core._threads import map_in_order
from fsic_fast._features._bins import sample_size
from fsic_fast._features._census import CensusTaker, ColumnCensus, merged
from fsic_fast._features._codings import TablePlan
from fsic_fast._input._batches import Batch
from fsic_fast._input._each_column import ColumnSource, Entry, as_columns, gaps_of
from fsic_fast._input._pair import BadValueError, check_enough_rows
from fsic_fast._input._progress import tracked
from fsic_fast._moments._tiles import CodedPanel, TileSummer, TileSums, needs_refitting
from fsic_fast._nulls._qvalues import qvalues
from fsic_fast._nulls._serial import SerialPair, serial_columns, warn_if_serial
from fsic_fast._results._pairwise import PairwiseResult
from fsic_fast._sources._batched import BatchedSource
from fsic_fast._statistics._pairs import Outcomes, PairMatrices
from fsic_fast._typing import Floats, NanPolicy

# The result takes this much for each pair; a table in memory this much for each value.
BYTES_PER_PAIR, BYTES_PER_VALUE = 61, 12
# Over batches, each pair of lines has sums and powers, in the total and in a batch.
BYTES_PER_PAIR_OF_LINES = 150

# One side or two. With one, x is tested against itself.
Entries: TypeAlias = list[list[Entry]]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Census:
    columns: list[list[ColumnCensus]]
    names: list[tuple[str, ...]]
    n_rows: int
    backend: str | None
    # Two columns that follow the order of the first batch, if there are such.
    serial: SerialPair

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
        return cls([list(map(take, side)) for side in entries], names, n_rows, backend, serial)

    def __add__(self, other: "Census") -> "Census":
        if self.names != other.names:
            raise ValueError(
                f"batches differ in their columns: {self.names!r:.99} and {other.names!r:.99}"
            )
        columns = [
            list(map(merged, *sides)) for sides in zip(self.columns, other.columns, strict=True)
        ]
        n_rows, serial = self.n_rows + other.n_rows, self.serial or other.serial
        return Census(columns, self.names, n_rows, self.backend, serial)

    def amended(self, faults: dict[str, str], phantoms: set[str]) -> "Census":
        """Give columns the reasons that their reader found. Phantoms come last, and are cut off."""
        names = [tuple(name for name in side if name not in phantoms) for side in self.names]
        columns = [
            [faults.get(name, found) for name, found in zip(*side, strict=False)]
            for side in zip(names, self.columns, strict=True)
        ]
        return replace(self, columns=columns, names=names)

    def plans(self) -> list[TablePlan]:
        check_enough_rows(self.n_rows, 0)
        return [
            TablePlan.of(*side, self.n_rows) for side in zip(self.columns, self.names, strict=True)
        ]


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
    """Each tile is scored as soon as it is summed, so only the result grows with the pairs."""
    check_screen_memory(
        sources, BYTES_PER_VALUE * sources[0].n_rows * sum(s.schema.width for s in sources)
    )
    entries = [source.read_all() for source in sources]
    census = Census.of(sources, entries, nan_policy)
    return _plain_result(*screen_entries(census, entries, n_threads, progress), census)


def screen_entries(
    census: Census, entries: Entries, n_threads: int, progress: bool
) -> tuple[PairMatrices, list[TablePlan]]:
    """It empties `entries` once they are coded, to free their memory."""
    plans = census.plans()
    tiles, summer = (
        _tiles(plans, entries, census.n_rows, n_threads),
        TileSummer(plans[0], plans[-1]),
    )
    matrices = PairMatrices(plans[0], plans[-1])
    entries.clear()

    def fill(tile: tuple[CodedPanel, CodedPanel]) -> None:
        matrices.fill(tile[0].plan, tile[1].plan, summer(*tile, will_merge=False))

    for _ in tracked(map_in_order(fill, tiles, n_threads), progress, "tile", len(tiles)):
        pass
    return matrices, plans


def screen_batches(source: BatchedSource, is_symmetric: bool, n_threads: int) -> PairwiseResult:
    """Two passes over the batches: the census, and the sums."""
    census = source.add_up(partial(_count_batch, is_symmetric, source.nan_policy))
    census = census.amended(source.faults, source.phantoms)
    plans = census.plans()
    n_lines = [sum(int(panel.offsets[-1]) for panel in plan.panels) for plan in plans]
    _check_bytes(
        BYTES_PER_PAIR_OF_LINES * n_lines[0] * n_lines[-1] / (1 + is_symmetric),
        plans[0].width,
        plans[-1].width,
    )
    total = source.add_up(partial(_sum_batch, plans, n_threads))
    if total.n_rows != census.n_rows:
        raise ValueError(
            f"the data changed between two passes: {census.n_rows} rows, then {total.n_rows}"
        )
    matrices = PairMatrices(plans[0], plans[-1])
    for (x, y), sums in zip(_pairs_of([plan.panels for plan in plans]), total.tiles, strict=True):
        matrices.fill(x, y, sums)
    return _plain_result(matrices, plans, census)


@dataclass(frozen=True)
class _BatchSums:
    tiles: list[TileSums]
    n_rows: int

    def __add__(self, other: "_BatchSums") -> "_BatchSums":
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        return _BatchSums(
            list(map(operator.add, self.tiles, other.tiles)), self.n_rows + other.n_rows
        )


def _count_batch(is_symmetric: bool, nan_policy: NanPolicy, batch: Batch, first_row: int) -> Census:
    sources = list(map(as_columns, batch, "x" if is_symmetric else "xy"))
    check_screen_memory(sources, 0)
    return Census.of(sources, [source.read_all() for source in sources], nan_policy, first_row)


def _sum_batch(plans: list[TablePlan], n_threads: int, batch: Batch, first_row: int) -> _BatchSums:
    n_rows, summer = batch[0].shape[0], TileSummer(plans[0], plans[-1])
    entries = [source.read_all() for source in map(as_columns, batch, "xy"[: len(plans)])]
    tiles = _tiles(plans, entries, n_rows, n_threads) if n_rows else []
    return _BatchSums(
        list(map_in_order(lambda tile: summer(*tile, will_merge=True), tiles, n_threads)), n_rows
    )


def _tiles(
    plans: list[TablePlan], entries: Entries, n_rows: int, n_threads: int
) -> list[tuple[CodedPanel, CodedPanel]]:
    code = partial(CodedPanel, n_rows=n_rows, are_mixed=needs_refitting(plans[0], plans[-1]))
    coded = (
        map_in_order(partial(code, entries=own), plan.panels, n_threads)
        for plan, own in zip(plans, entries, strict=True)
    )
    return _pairs_of(list(map(list, coded)))


def _pairs_of(sides: Sequence[list[Item]]) -> list[tuple[Item, Item]]:
    if len(sides) == 1:
        return list(itertools.combinations_with_replacement(sides[0], 2))
    return list(itertools.product(sides[0], sides[1]))


def check_screen_memory(sources: list[ColumnSource], n_bytes: float) -> None:
    _check_bytes(n_bytes, sources[0].schema.width, sources[-1].schema.width)


def _check_bytes(n_bytes: float, n_x: int, n_y: int) -> None:
    advice = "test a part of the columns at a time, as x"
    check_memory(n_bytes + BYTES_PER_PAIR * n_x * n_y, f"{n_x:,} × {n_y:,} pairs", advice)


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
