"""Single tests with nothing given, on blocks of rows. One pass serves any number of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._pair import Pair, check_enough_rows
from fsic_fast._data._samples import MAX_HELD_ROWS
from fsic_fast._data._schema import Schema
from fsic_fast._data._sources._base import Run, Tally
from fsic_fast._data._tables import CodeTable
from fsic_fast._general._blocks import Block, Blocks, PerBlock
from fsic_fast._general._calls._on_grids import grid_result, run_in_memory, summed
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._sums._binned_rows import BinnedRows
from fsic_fast._general._sums._products import SeriesSums
from fsic_fast._general._sums._readings import Readings, ReadingSums, plan_readings
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import Floats, Indices


class GridsOnBlocks:
    """The `columns` of x and y are as their `schemas` describe them. Rows that are held fit in
    memory."""

    def __init__(
        self,
        blocks: Blocks,
        columns: Sequence[Sequence[PerBlock]],
        schemas: Sequence[Schema],
        *,
        is_held: bool = False,
    ) -> None:
        self._is_held = is_held or blocks.n_rows <= MAX_HELD_ROWS
        self._blocks, self._columns, self.schemas = blocks, [], []
        for name, side, schema in zip("xy", columns, schemas, strict=True):
            side, levels = list(side), dict(schema.levels)
            for place in levels.keys() - set(schema.ordered):
                side[place], kept = _commonest_first(side[place], len(levels[place]), blocks, name)
                levels[place] = tuple(levels[place][code] for code in kept)
            self._columns += side
            self.schemas.append(replace(schema, levels=levels))

    def run(
        self, tests: Sequence[list[int]], is_vouched: bool, method: PValueMethod, n_threads: int
    ) -> Iterator[DependenceResult]:
        """Test x against each of some lists of y's columns."""
        if self._is_held:
            return (run_in_memory(self._held(own), is_vouched, method, n_threads) for own in tests)
        return (
            grid_result(own, method, n_threads) for own in self.sums(tests, is_vouched, n_threads)
        )

    def sums(
        self, tests: Sequence[list[int]], is_vouched: bool, n_threads: int
    ) -> Iterator[Run[Readings]]:
        blocks = self._blocks
        if self._is_held or not tests:
            yield from (summed(self._held(own), is_vouched, n_threads) for own in tests)
            return
        sample = blocks.sample(self._table)
        samples = [self._pair(sample, own) for own in tests]
        for pair in samples:
            check_enough_rows(pair.n_samples, pair.n_omitted)
        plans = [plan_readings(own, own, blocks.n_rows, is_vouched, n_threads) for own in samples]
        totals: list[dict[int, ReadingSums]] = [{} for _ in tests]
        for block in blocks:
            table = self._table(block)
            for own, plan, total in zip(tests, plans, totals, strict=True):
                pair = replace(self._pair(table, own), first_row=block.first_row)
                sums = plan.sums(pair, n_threads, will_merge=not is_vouched)
                total[block.times] = total[block.times] + sums if block.times in total else sums
        for plan, total, pair in zip(plans, totals, samples, strict=True):
            sums = _repeated(total)
            sums = _with_sample(sums, plan, pair) if is_vouched else sums
            yield Run(plan, Tally(sums, blocks.n_rows - sums.n_samples))

    def y_in(self, rows: slice) -> Floats:
        """Return y's columns in some rows, as they are tested."""
        return self._in_rows(rows)[self.schemas[0].width :]

    @cached_property
    def _whole(self) -> Floats:
        return self._in_rows(slice(None))

    def _in_rows(self, rows: slice) -> Floats:
        return np.asarray(self._blocks.in_rows(rows, lambda block, own: self._table(block)[:, own]))

    def _held(self, y_columns: list[int]) -> Pair:
        return self._pair(self._whole, y_columns)

    def _table(self, block: Block) -> Floats:
        return np.array([column(block) for column in self._columns])

    def _pair(self, table: Floats, y_columns: list[int]) -> Pair:
        (x_schema, y_schema), width = self.schemas, self.schemas[0].width
        x, y = table[:width].T, table[width:][y_columns].T
        missing = np.flatnonzero(np.isnan(x).any(axis=1) | np.isnan(y).any(axis=1))
        if len(y_columns) < y_schema.width:
            y_schema = y_schema.part("y", y_columns, as_numbers=[])
        return Pair(CodeTable("x", x, x_schema), CodeTable("y", y, y_schema), missing, len(missing))


def _commonest_first(
    codes: PerBlock, n_labels: int, blocks: Blocks, side: str
) -> tuple[PerBlock, Indices]:
    """Number labels as a table in memory does. Also return the old codes of those that are kept."""

    def whole(block: Block) -> Indices:
        return np.nan_to_num(codes(block), nan=n_labels).astype(np.int64)

    counts = blocks.sum(lambda block: np.bincount(whole(block), minlength=n_labels + 1))[:-1]
    used = np.random.default_rng(list(side.encode())).permutation(np.flatnonzero(counts))
    kept = used[np.argsort(-counts[used], kind="stable")][:MAX_GENERAL_LEVELS]
    places = np.append(np.full(n_labels, -1.0), np.nan)
    places[kept] = np.arange(len(kept))
    return lambda block: places[whole(block)], kept


def _repeated(totals: dict[int, ReadingSums]) -> ReadingSums:
    """Add sums that each count a power of two times, by doubling (Horner's rule)."""
    times = max(totals)
    found = totals[times]
    while times := times // 2:
        found = found + found
        found = found + totals[times] if times in totals else found
    return found


def _with_sample(sums: ReadingSums, plan: Readings, sample: Pair) -> ReadingSums:
    """The findings of several columns come from a sample of the rows."""
    grids: list[Any] = [
        replace(own, sample=replace(BinnedRows.sample_of(grid.bins, rows), n_samples=own.n_samples))
        if isinstance(own, SeriesSums)
        else own
        for own, grid, rows in zip(sums.grids, plan.plans, plan.pairs(sample), strict=True)
    ]
    return replace(sums, grids=tuple(grids))
