"""The tiles of `pairwise`, from columns in memory or from batches.

Batches are reduced to whichever is smaller: the sums of all tiles, or the codes of all rows.
"""

import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fsic_fast._core._memory import check_memory, memory_limit
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._batches import Batch
from fsic_fast._data._each_column import ColumnSource, Entry
from fsic_fast._data._progress import tracked
from fsic_fast._data._row_dependence._observation import Observation, observe_samples
from fsic_fast._data._row_dependence._samples import RowSamples
from fsic_fast._data._sources._batched import BatchedSource
from fsic_fast._general._features._codings import Codes, TablePlan
from fsic_fast._general._sums._tiles import CodedPanel, TileSummer, TileSums, encoded
from fsic_fast._general._tail._pairs import PairMatrices

# The result and the look at the rows take this much for each pair.
BYTES_PER_PAIR = 100
# Codes that take less than a batch does, or less than the result, are kept without trying sums.
FEW_BYTES = 2**22
# Adding a batch holds up to this many sets of sums: the old total, the batch's and the new total.
COPIES_OF_SUMS = 3

# One side or two. With one, x is tested against itself.
Entries: TypeAlias = list[list[Entry]]
# Turns a batch into its sides.
BatchReader: TypeAlias = Callable[[Batch], list[ColumnSource]]
# Samples a batch, from its entries, its number of rows and its first row.
Watcher: TypeAlias = Callable[[Entries, int, int], RowSamples]
Item = TypeVar("Item")


def check_pair_memory(n_bytes: float, n_x: int, n_y: int, *, is_whole: bool = True) -> None:
    advice = "test a part of the columns at a time, as x"
    if is_whole and BYTES_PER_PAIR * n_x * n_y > n_bytes:
        advice = f"keep only the strongest, with top_pairs or screen --top, or {advice}"
    n_bytes += BYTES_PER_PAIR * n_x * n_y * is_whole
    check_memory(n_bytes, f"{n_x:,} × {n_y:,} pairs", advice)


def encode(
    plans: list[TablePlan], entries: Entries, n_rows: int, n_threads: int
) -> list[list[Codes]]:
    """Return the codes of each side's panels."""
    return [
        list(map_in_order(partial(encoded, entries=own, n_rows=n_rows), plan.panels, n_threads))
        for plan, own in zip(plans, entries, strict=True)
    ]


def score_codes(
    plans: list[TablePlan],
    codes: list[list[Codes]],
    observation: Observation,
    n_threads: int,
    progress: bool,
) -> PairMatrices:
    """Each tile is scored as soon as it is summed, so only the result grows with the pairs."""
    tiles, summer = _tiles(plans, codes, n_threads), TileSummer(plans[0], plans[-1])
    matrices = PairMatrices(plans[0], plans[-1], observation)

    def fill(tile: tuple[CodedPanel, CodedPanel]) -> None:
        matrices.fill(tile[0].plan, tile[1].plan, summer(*tile, will_merge=False))

    for _ in tracked(map_in_order(fill, tiles, n_threads), progress, "tile", len(tiles)):
        pass
    return matrices


def score_batches(
    source: BatchedSource,
    read: BatchReader,
    plans: list[TablePlan],
    watch: Watcher | None,
    n_threads: int,
) -> tuple[PairMatrices, Observation]:
    """Only a pass tells how many pairs of labels occur. If their sums outgrow the codes, they are
    dropped, and one more pass keeps the codes."""
    n_rows, widths = plans[0].n_rows, (plans[0].width, plans[-1].width)
    code_bytes = n_rows * sum(
        panel.code_type.itemsize * len(panel.places) for plan in plans for panel in plan.panels
    )
    budget = min(code_bytes, memory_limit() / COPIES_OF_SUMS)
    are_few = code_bytes <= max(FEW_BYTES, BYTES_PER_PAIR * widths[0] * widths[1])
    if not are_few and _dense_bytes(plans) <= budget:
        sums, observation = _watched(
            source, read, watch, partial(_sum_batch, plans, budget, n_threads)
        )
        _check_unchanged(n_rows, sums.n_rows)
        if sums.tiles is not None:
            matrices = PairMatrices(plans[0], plans[-1], observation)
            for (x, y), tile in zip(
                _pairs_of(plans, [p.panels for p in plans]), sums.tiles, strict=True
            ):
                matrices.fill(x, y, tile)
            return matrices, observation
    # Joining the batches copies their codes.
    check_pair_memory(2 * code_bytes, *widths)
    batches, observation = _watched(source, read, watch, partial(_code_batch, plans, n_threads))
    codes = _joined_codes(plans, batches)
    del batches
    return score_codes(plans, codes, observation, n_threads, progress=False), observation


@dataclass(frozen=True)
class _Watched:
    """What a pass takes of some batches, beside the samples of their rows."""

    total: Any
    samples: RowSamples | None

    def __add__(self, other: "_Watched") -> "_Watched":
        left, right = self.samples, other.samples
        return _Watched(self.total + other.total, left + right if left and right else left or right)


def _watched(
    source: BatchedSource,
    read: BatchReader,
    watch: Watcher | None,
    step: Callable[[Entries, int], Any],
) -> tuple[Any, Observation]:
    found = source.add_up(partial(_watch_batch, read, watch, step))
    return found.total, observe_samples(found.samples)


def _watch_batch(
    read: BatchReader,
    watch: Watcher | None,
    step: Callable[[Entries, int], Any],
    batch: Batch,
    first_row: int,
) -> _Watched:
    n_rows, entries = batch[0].shape[0], [source.read_all() for source in read(batch)]
    samples = watch(entries, n_rows, first_row) if watch and n_rows else None
    return _Watched(step(entries, n_rows), samples)


def _dense_bytes(plans: list[TablePlan]) -> int:
    """Return what the sums take at least: the products of all but two counted panels."""
    n_sums = 0
    for x, y in _pairs_of(plans, [[(p, p.compiled()) for p in plan.panels] for plan in plans]):
        if not (x[0].is_counted and y[0].is_counted):
            n_sums += x[1].n_features * y[1].n_features
            for (plan, own), (_, other) in [(x, y)] if x is y else [(x, y), (y, x)]:
                n_sums += len(plan.places) * own.n_detail * other.n_leading
    return 8 * n_sums


@dataclass(frozen=True)
class _BatchSums:
    # None once they have taken more bytes than the budget.
    tiles: list[TileSums] | None
    n_rows: int
    budget: float

    def __add__(self, other: "_BatchSums") -> "_BatchSums":
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        tiles = None
        if self.tiles is not None and other.tiles is not None:
            tiles = _within(self.budget, map(operator.add, self.tiles, other.tiles))
        return replace(self, tiles=tiles, n_rows=self.n_rows + other.n_rows)


def _within(budget: float, tiles: Iterable[TileSums]) -> list[TileSums] | None:
    kept, n_bytes = [], 0
    for tile in tiles:
        kept.append(tile)
        n_bytes += tile.n_bytes
        if n_bytes > budget:
            return None
    return kept


def _sum_batch(
    plans: list[TablePlan], budget: float, n_threads: int, entries: Entries, n_rows: int
) -> _BatchSums:
    codes = encode(plans, entries, n_rows, n_threads)
    tiles, summer = (
        _tiles(plans, codes, n_threads) if n_rows else [],
        TileSummer(plans[0], plans[-1]),
    )
    sums = map_in_order(lambda tile: summer(*tile, will_merge=True), tiles, n_threads)
    return _BatchSums(_within(budget, sums), n_rows, budget)


def _code_batch(
    plans: list[TablePlan], n_threads: int, entries: Entries, n_rows: int
) -> list[tuple[int, list[list[Codes]]]]:
    """Return the number of rows and their codes, in a list, as lists add up in order."""
    return [(n_rows, encode(plans, entries, n_rows, n_threads))]


def _joined_codes(
    plans: list[TablePlan], coded: list[tuple[int, list[list[Codes]]]]
) -> list[list[Codes]]:
    lengths, batches = zip(*coded, strict=True)
    _check_unchanged(plans[0].n_rows, sum(lengths))
    return [
        [np.hstack(parts) for parts in zip(*side, strict=True)]
        for side in zip(*batches, strict=True)
    ]


def _check_unchanged(n_rows: int, n_again: int) -> None:
    if n_again != n_rows:
        raise ValueError(f"the data changed between two passes: {n_rows} rows, then {n_again}")


def _tiles(
    plans: list[TablePlan], codes: list[list[Codes]], n_threads: int
) -> list[tuple[CodedPanel, CodedPanel]]:
    def coded(plan: TablePlan, own: list[Codes]) -> list[CodedPanel]:
        panels = zip(plan.panels, own, strict=True)
        return list(map_in_order(lambda each: CodedPanel(*each, plan.most_gaps), panels, n_threads))

    return _pairs_of(plans, list(map(coded, plans, codes)))


def _pairs_of(plans: list[TablePlan], sides: Sequence[list[Item]]) -> list[tuple[Item, Item]]:
    """Pair something of each panel. Ids are tested against the other's amounts, and not its ids."""
    x, y = (list(zip(plans[side].panels, sides[side], strict=True)) for side in (0, -1))
    tiles = (
        itertools.combinations_with_replacement(x, 2)
        if len(sides) == 1
        else itertools.product(x, y)
    )
    return [(left, right) for (a, left), (b, right) in tiles if not (a.is_of_ids and b.is_of_ids)]
