"""Sets of rows, such as groups, seasons or the strata of a label, and means within them."""

from functools import cached_property

import numpy as np

from fsic_fast._typing import Floats, Indices


class Strata:
    """Each row's stratum, from any whole numbers."""

    def __init__(self, codes: Indices) -> None:
        sizes = np.bincount(codes)
        self.codes, self.sizes = (np.cumsum(sizes > 0, dtype=np.int64) - 1)[codes], sizes[sizes > 0]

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
        return np.add.reduceat(values[..., self.order], self.starts, axis=-1)

    def means(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the means of the values that are present, and how many those are."""
        sums, counts = self.sums(values), self.sizes.astype(values.dtype)
        if np.isnan(sums).any():
            is_present = values == values
            sums = self.sums(np.where(is_present, values, 0))
            counts = self.sums(is_present.astype(values.dtype))
        return sums / np.maximum(counts, 1), counts

    def less_means(self, values: Floats) -> Floats:
        return values - self.means(values)[0].take(self.codes, axis=-1)

    def stacks(self) -> list[Indices]:
        """Stack the rows of strata of about one size. The number of rows pads the shorter ones."""
        n, octaves, stacks = len(self.codes), np.log2(self.sizes).astype(np.int64), []
        rows = np.append(np.arange(n)[self.order], n)
        for octave in np.flatnonzero(np.bincount(octaves)):
            starts, sizes = (own[octaves == octave, None] for own in (self.starts, self.sizes))
            steps = np.arange(sizes.max())
            stacks.append(rows[np.where(steps < sizes, starts + steps, n)])
        return stacks
