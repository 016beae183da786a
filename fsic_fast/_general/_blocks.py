"""The rows of a test with `given` or `rows`, as blocks that can be read any number of times.

Each step of such a test is a function of a block, and each sum is a pass over the blocks. Rows in
memory are one block, and there each function is worked out once. So one definition serves a table
and a file, and on a file the memory follows the strata and the groups, and not the rows.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import golden_keys
from fsic_fast._data._samples import MAX_SAMPLED, spread_positions
from fsic_fast._data._strata import Strata
from fsic_fast._data._weights import weighted_quantiles
from fsic_fast._typing import Floats, Indices


class Block(NamedTuple):
    first_row: int
    n_rows: int
    # With nothing given, all rows are one stratum. Without `Groups`, they are one group.
    strata: Strata
    groups: Strata
    # The combinations of all given labels. They are the strata, unless those are only the largest.
    cells: Strata
    # The columns of a block that was read from disk.
    table: Floats | None = None
    # What has been worked out from them in this pass.
    kept: dict[Any, Floats] | None = None
    # Sampling weights, whose mean over all blocks is 1.
    weights: Floats | None = None
    # How often each row stands in the table. `first_row` counts all the repeats before it.
    times: int = 1

    @property
    def stored(self) -> Floats:
        assert self.table is not None
        return self.table

    @property
    def row_weights(self) -> Floats:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def weighed(self, values: Floats, power: float = 1) -> Floats:
        """Multiply each row by a power of its weight."""
        if self.weights is None:
            return values
        return np.asarray(values * (self.weights**power).astype(values.dtype))

    def drawn(self, share: float) -> Indices:
        """Return this share of the rows, repeats included, at offsets with no period."""
        counts = np.ceil(self.times * min(share, 1) - golden_keys(self.first_row, self.n_rows))
        return np.arange(self.n_rows).repeat(counts.astype(np.int64))

    def pieces(self) -> list[slice]:
        """Cut the rows so that a few copies of a piece take little memory."""
        return [slice(start, start + MAX_SAMPLED) for start in range(0, self.n_rows, MAX_SAMPLED)]


# Gives an array for a block, with the rows along its last axis. A missing value is NaN.
PerBlock: TypeAlias = Callable[[Block], Floats]
Partition: TypeAlias = Literal["strata", "groups", "cells"]


class Blocks(ABC):
    n_rows: int
    # The rows in each stratum, group and cell.
    sizes: dict[Partition, Indices]
    is_weighted = False

    @abstractmethod
    def __iter__(self) -> Iterator[Block]: ...

    @abstractmethod
    def keep(self, values: PerBlock) -> PerBlock:
        """Return the same function, which saves its result for as long as memory allows."""

    def store(self, values: PerBlock) -> PerBlock:
        """Likewise, but for all passes, as suits a few columns that are dear to work out."""
        return self.keep(values)

    @abstractmethod
    def at_hand(self, values: Callable[[Block], Any]) -> Any:
        """Return all rows if they are in memory, and else a sample of the complete ones."""

    def first(self, values: PerBlock) -> Floats:
        """Return the values of the first block. In memory, that is all rows."""
        return values(next(iter(self)))

    def sum(self, terms: Callable[[Block], Any]) -> Any:
        """Add up an array over the blocks, or each of a list of arrays."""
        parts = (_repeated(terms(block), block.times) for block in self)
        total = next(parts)
        for part in parts:
            is_list = isinstance(part, list)
            total = (
                [np.add(*each, dtype=float) for each in zip(total, part, strict=True)]
                if is_list
                else np.add(total, part, dtype=float)
            )
        return total

    def sums_by(self, partition: Partition, values: PerBlock) -> tuple[Floats, Floats]:
        """Sum and count the values that are present, within each stratum, group or cell."""
        totals = None
        for block in self:
            own: Strata = getattr(block, partition)
            found = own.sums_and_counts(values(block))
            if block.n_rows == self.n_rows and len(own.sizes) == len(self.sizes[partition]):
                return found
            if totals is None:
                totals = np.zeros((2, *found[0].shape[:-1], len(self.sizes[partition])))
            totals[..., own.labels] += np.multiply(found, float(block.times), dtype=float)
        assert totals is not None
        return totals[0], totals[1]

    def means_by(self, partition: Partition, values: PerBlock) -> tuple[Floats, Floats]:
        """Return the weighted mean of the values that are present, and their weight."""
        sums, weights = self.sums_by(partition, lambda block: block.weighed(values(block)))
        if self.is_weighted:
            weights = self.sums_by(partition, lambda b: b.weighed(0 * values(b) + 1))[0]
        return sums / np.where(weights > 0, weights, 1), weights

    def less(self, partition: Partition, values: PerBlock, offsets: Floats) -> PerBlock:
        """Subtract from each row the offset of its stratum, group or cell."""

        def subtract(block: Block) -> Floats:
            own, found = getattr(block, partition), values(block)
            shifts = offsets[..., own.labels].astype(found.dtype)
            if len(own.labels) == 1:
                return found - shifts
            spread = shifts.take(own.codes, axis=-1)
            return np.asarray(np.subtract(found, spread, out=spread))

        return subtract

    def centred(self, values: PerBlock, *, by_weight: bool = True) -> PerBlock:
        """Subtract the mean of each stratum."""
        values = self.keep(values)
        if by_weight:
            return self.keep(self.less("strata", values, self.means_by("strata", values)[0]))
        sums, counts = self.sums_by("strata", values)
        return self.keep(self.less("strata", values, sums / np.maximum(counts, 1)))

    def root_weighted(self, values: PerBlock) -> PerBlock:
        """Multiply each row by the root of its weight, which makes sums of products weighted."""
        return self.keep(lambda b: b.weighed(values(b), 0.5)) if self.is_weighted else values

    def in_rows(self, rows: Rows, values: Callable[[Block, Rows], Any]) -> Any:
        """Gather some rows, which ascend. `values` gets a block, and its own share of them."""
        parts = []
        for block in self:
            if block.n_rows == self.n_rows:
                return values(block, rows)
            rows = np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows
            ends = block.first_row, block.first_row + block.n_rows * block.times
            own = rows[slice(*rows.searchsorted(ends))] - block.first_row
            parts.append(values(block, own // block.times))
        return np.concatenate(parts, axis=-1)

    def sample(self, values: PerBlock) -> Floats:
        """Return one row of each of `MAX_SAMPLED` equal stretches, at offsets with no period."""
        rows = (
            slice(None)
            if self.n_rows <= MAX_SAMPLED
            else spread_positions(self.n_rows, MAX_SAMPLED)
        )
        return np.asarray(self.in_rows(rows, lambda block, own: values(block)[..., own]))

    def margins(self, values: PerBlock) -> Floats:
        """Likewise, but each column from the rows that it has, however few. NaN pads them."""
        sample = self.sample(values)
        if self.n_rows <= MAX_SAMPLED or not np.isnan(sample).any():
            return sample
        counts = self.sum(lambda block: np.count_nonzero(~np.isnan(values(block)), axis=1))
        parts: list[list[Floats]] = [[] for _ in sample]
        for block in self:
            rows = functools.cache(block.drawn)
            for own, column, count in zip(parts, values(block), counts, strict=True):
                drawn = column[rows(MAX_SAMPLED / max(count, 1))]
                own.append(drawn[drawn == drawn])
        # A column's sample must not depend on whether others have gaps.
        columns = [
            np.concatenate(own) if np.isnan(whole).any() else whole
            for own, whole in zip(parts, sample, strict=True)
        ]
        padded = np.full((len(columns), max(*map(len, columns), 1)), np.nan)
        for row, column in zip(padded, columns, strict=True):
            row[: len(column)] = column
        return padded

    def weighted_margins(self, values: PerBlock) -> Floats:
        """Likewise, but with each value as often as its weight says."""
        if not self.is_weighted:
            return self.margins(values)
        weights = self.margins(lambda b: np.where(np.isnan(values(b)), np.nan, b.row_weights))
        return weighted_quantiles(self.margins(values), weights)

    def mapped(self, values: PerBlock, increasing: Callable[[Floats], Floats]) -> PerBlock:
        """Apply a map of whole columns. Beyond a sample's rows, interpolate the sample's map."""
        if self.n_rows <= MAX_SAMPLED and len(list(self)) == 1:
            return self.keep(lambda block: increasing(values(block)))
        # Differences between the knots must stay finite.
        sample = np.sort(self.margins(values).clip(-1e300, 1e300))
        knots = [(x[x == x], y[x == x]) for x, y in zip(sample, increasing(sample), strict=True)]

        def interpolate(block: Block) -> Floats:
            found = values(block).copy()
            for column, (x, y) in zip(found, knots, strict=True):
                column[:] = np.where(
                    column == column, np.interp(column, x, y) if len(x) else 0, np.nan
                )
            return found

        return self.store(interpolate)


class OneBlock(Blocks):
    def __init__(
        self,
        n_rows: int,
        strata: Indices | None,
        groups: Indices | None,
        cells: Indices | None = None,
        weights: Floats | None = None,
    ) -> None:
        everything = (
            Strata(np.zeros(n_rows, np.int64)) if strata is None or groups is None else None
        )
        parts: list[Any] = [everything if own is None else Strata(own) for own in (strata, groups)]
        parts.append(parts[0] if cells is None else Strata(cells))
        self.n_rows, self.is_weighted = n_rows, weights is not None
        self.block = Block(0, n_rows, *parts)._replace(
            weights=None if weights is None else weights / weights.mean()
        )
        self.sizes = {name: getattr(self.block, name).sizes for name in get_args(Partition)}
        for part in parts:  # Those that occur are all that there are.
            part.labels = np.arange(len(part.sizes))

    def __iter__(self) -> Iterator[Block]:
        yield self.block

    def keep(self, values: PerBlock) -> PerBlock:
        return constant(values(self.block))

    def at_hand(self, values: Callable[[Block], Any]) -> Any:
        return values(self.block)

    def centred(self, values: PerBlock, *, by_weight: bool = True) -> PerBlock:
        if self.is_weighted and by_weight:
            return super().centred(values)
        own, strata = values(self.block), self.block.strata
        if len(strata.sizes) > 1 or np.isnan((sums := own.sum(axis=-1, keepdims=True)).sum()):
            return constant(strata.less_means(own))
        return constant(own - sums / self.n_rows)


def _repeated(terms: Any, times: int) -> Any:
    if times == 1:
        return terms
    if isinstance(terms, list):
        return [_repeated(own, times) for own in terms]
    return np.multiply(terms, float(times), dtype=float)


def constant(array: Floats) -> PerBlock:
    """Give an array of all rows the form of a function. It suits only rows in memory."""
    return lambda _: array
