"""Blocks of rows in a temporary file, for a table that need not fit in memory."""

import math
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import IO, Any, TypeAlias

import numpy as np

from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry
from fsic_fast._data._gaps import MISSING
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._data._strata import Strata, by_first_row, crossed
from fsic_fast._general._blocks import Block, Blocks, PerBlock
from fsic_fast._typing import Floats, Indices

# A block's features then take some tens of megabytes, however many columns it has.
BLOCK_VALUES = 2**17
# An array's first byte in the file, and its shape.
_Place: TypeAlias = tuple[int, tuple[int, ...]]


class Numbering:
    """Numbers the labels of all batches from 0, in the order in which they first occur."""

    def __init__(self) -> None:
        self.numbers: dict[Any, int] = {}

    def _of(self, labels: Iterable[Hashable]) -> Floats:
        return np.array([self.numbers.setdefault(own, len(self.numbers)) for own in labels], float)

    def of_rows(self, keys: Floats) -> Floats:
        """Number the distinct columns of a matrix. One that holds a NaN has no number."""
        is_present, found = ~np.isnan(keys).any(axis=0), np.full(keys.shape[1], np.nan)
        keys, codes = keys[:, is_present], np.zeros(np.count_nonzero(is_present), np.int64)
        for own in keys:
            codes = crossed(codes, np.unique(own, return_inverse=True)[1])
        codes = by_first_row(codes)
        firsts = np.unique(codes, return_index=True)[1]
        found[is_present] = self._of(map(tuple, keys[:, firsts].T.tolist()))[codes]
        return found

    def of_labels(self, column: Categories) -> Floats:
        """A missing label is NaN. Ordered ones are numbered in their own order."""
        present, firsts = np.unique(column.codes, return_index=True)
        used = np.arange(len(column.levels)) if column.is_ordered else present[firsts.argsort()]
        used, numbers = used[used >= 0], np.full(len(column.levels) + 1, np.nan)
        numbers[used] = self._of(column.levels[code] for code in used.tolist())
        return np.asarray(numbers[column.codes])

    def values(self, entry: Entry, n_rows: int) -> Floats:
        """Return any column as numbers. One that could not be read is missing."""
        if isinstance(entry, str):
            return np.full(n_rows, np.nan)
        return self.of_labels(entry) if isinstance(entry, Categories) else entry

    def of_gaps(self) -> float:
        return float(self._of([MISSING])[0])


class _ArrayFile:
    """Arrays of floats in a file. Any thread may use it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._lock = file, threading.Lock()

    def write(self, array: Floats) -> _Place:
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(array.astype(float, copy=False).tobytes())
        return start, array.shape

    def read(self, place: _Place) -> Floats:
        start, shape = place
        with self._lock:
            self._file.seek(start)
            return np.frombuffer(self._file.read(8 * math.prod(shape))).reshape(shape)


class DiskBlocks(Blocks):
    """Any number of passes, from any thread. Only the strata's and groups' sizes stay in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.n_rows, self._n_complete = _ArrayFile(file), 0, 0
        # Each block's place, and how often each of its rows stands in the table.
        self._places: list[tuple[_Place, int]] = []
        self._mean_weight = 0.0
        self.sizes = {"cells": np.zeros(0, np.int64), "groups": np.zeros(0, np.int64)}
        self._strata: Indices | None = None

    def set_strata(self, of_cells: Indices | None) -> None:
        """Once all rows are added, give each cell's stratum, or None if it is one."""
        self._strata, cells = of_cells, self.sizes["cells"]
        self.sizes["strata"] = (
            cells if of_cells is None else np.bincount(of_cells, cells).astype(np.int64)
        )

    def append(
        self,
        columns: Floats,
        cells: Floats,
        groups: Floats,
        weights: Floats | None,
        counts: Floats | None,
    ) -> None:
        """Add a batch. Cells and groups are numbered from 0, with no number left out.

        A row goes into one block for each binary digit of its count, so all rows of a block
        stand for equally many.
        """
        self.is_weighted = weights is not None
        table = np.vstack([cells, groups, columns, *([] if weights is None else [weights])])
        if counts is None:
            self._append(table, 1)
            return
        for digit in range(int(counts.max()).bit_length()):
            if (has_digit := counts // 2**digit % 2 > 0).any():
                self._append(table[:, has_digit], 2**digit)

    def _append(self, table: Floats, times: int) -> None:
        for partition, codes in zip(self.sizes, table[:2].astype(np.int64), strict=True):
            self.sizes[partition] = _with_counts(self.sizes[partition], codes, times)
        # A screen works on one panel of columns at a time, so a wide table needs no shorter blocks.
        n, width = table.shape[1], len(table) - 2
        parts = np.array_split(table, -(-n * min(width, 128) // BLOCK_VALUES), axis=1)
        self._places += [(self._file.write(part), times) for part in parts]
        self.n_rows += n * times
        self._n_complete += times * int(np.count_nonzero(~np.isnan(table).any(axis=0)))
        if self.is_weighted:  # A running mean, as the sum may overflow.
            self._mean_weight += ((table[-1] - self._mean_weight) * (times / self.n_rows)).sum()

    def __iter__(self) -> Iterator[Block]:
        first_row = 0
        for place, times in self._places:
            table, weights = self._file.read(place), None
            if self.is_weighted:
                table, weights = table[:-1], table[-1] / self._mean_weight
            cells, groups = map(Strata, codes := table[:2].astype(np.int64))
            strata = cells if self._strata is None else Strata(self._strata[codes[0]])
            n = table.shape[1]
            yield Block(first_row, n, strata, groups, cells, table[2:], {}, weights, times)
            first_row += n * times

    def at_hand(self, values: Callable[[Block], Any]) -> Any:
        def sampled(block: Block) -> Indices:
            rows = block.drawn(MAX_SAMPLED / max(self._n_complete, 1))
            return np.asarray(rows[~np.isnan(block.stored[:, rows]).any(axis=0)])

        return np.concatenate([values(block)[..., sampled(block)] for block in self], axis=-1)

    def store(self, values: PerBlock) -> PerBlock:
        places = {block.first_row: self._file.write(values(block)) for block in self}
        return self.keep(lambda block: self._file.read(places[block.first_row]))

    def keep(self, values: PerBlock) -> PerBlock:
        def once(block: Block) -> Floats:
            assert block.kept is not None
            if values not in block.kept:
                block.kept[values] = values(block)
            return block.kept[values]

        return once


def _with_counts(sizes: Indices, codes: Indices, times: int) -> Indices:
    counts = np.bincount(codes, minlength=len(sizes)) * times
    counts[: len(sizes)] += sizes
    return counts
