"""Sets of rows, such as groups, seasons or the strata of a label, and means within them."""

from functools import cached_property

import numpy as np

from fsic_fast._typing import Floats, Indices


class Strata:
    """Each row's stratum, from any whole numbers. `labels` are those that occur."""

    def __init__(self, labels: Indices) -> None:
        sizes = np.bincount(labels)
        self.labels = np.flatnonzero(sizes)
        self.sizes = sizes[self.labels]
        self.codes = (
            labels if len(self.labels) == len(sizes) else (np.cumsum(sizes > 0) - 1)[labels]
        )

    @cached_property
    def order(self) -> Indices | slice:
        """The rows, stratum by stratum."""
        is_sorted = (self.codes[1:] >= self.codes[:-1]).all()
        return slice(None) if is_sorted else np.argsort(self.codes, kind="stable")

    @cached_property
    def starts(self) -> Indices:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    def sums(self, values: Floats) -> Floats:
        """Sum along the last axis within each stratum."""
        ordered = values if isinstance(self.order, slice) else values.take(self.order, axis=-1)
        return np.add.reduceat(ordered, self.starts, axis=-1)

    def sums_and_counts(self, values: Floats) -> tuple[Floats, Floats]:
        """Sum and count the values that are not missing."""
        sums = self.sums(values)
        if not np.isnan(sums).any():
            return sums, np.zeros_like(sums) + self.sizes.astype(sums.dtype)
        is_present = values == values
        return self.sums(np.where(is_present, values, 0)), self.sums(
            is_present.astype(values.dtype)
        )

    def means(self, values: Floats) -> Floats:
        sums, counts = self.sums_and_counts(values)
        return sums / np.maximum(counts, 1)

    def less_means(self, values: Floats) -> Floats:
        means = self.means(values).take(self.codes, axis=-1)
        return np.asarray(np.subtract(values, means, out=means))

    @cached_property
    def stacks(self) -> list[Indices]:
        """The rows of strata of about one size, stacked. The number of rows pads shorter ones."""
        n, octaves, stacks = len(self.codes), np.log2(self.sizes).astype(np.int64), []
        rows = np.append(np.arange(n, dtype=np.int64)[self.order], n)
        for octave in np.flatnonzero(np.bincount(octaves)):
            starts, sizes = (own[octaves == octave, None] for own in (self.starts, self.sizes))
            steps = np.arange(sizes.max())
            stacks.append(rows[np.where(steps < sizes, starts + steps, n)])
        return stacks


def by_first_row(codes: Indices) -> Indices:
    """Number labels in the order in which they first occur, which their spelling cannot change."""
    firsts = np.full(codes.max(initial=0) + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return np.argsort(np.argsort(firsts)).astype(np.int64)[codes]


def crossed(codes: Indices, others: Indices) -> Indices:
    """Number the pairs of two labels that occur, from 0."""
    pairs = codes * (others.max(initial=0) + 1) + others
    return np.asarray(np.unique(pairs, return_inverse=True)[1], np.int64)


def tie_chance(values: Floats) -> float:
    """Return the chance that two rows have the same value."""
    counts = np.unique(values[values == values], return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1) / max(counts.sum() ** 2, 1))
