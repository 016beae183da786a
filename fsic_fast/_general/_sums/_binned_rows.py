"""Rows as the bins of their columns: all that a description needs of them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._bins import find_bins, widen_extremes
from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import Pair
from fsic_fast._data._samples import sample_size, spread_rows
from fsic_fast._general._bins._bins import Bins, no_extremes, widest
from fsic_fast._typing import Floats


@dataclass(frozen=True)
class BinnedRows:
    """An even sample of `n_samples` rows, with x's columns before y's. Samples merge."""

    bins: NDArray[np.uint8]  # of shape (columns, rows)
    extremes: Floats
    n_samples: int

    @classmethod
    def empty(cls, sides: tuple[Bins, Bins]) -> "BinnedRows":
        width = sum(len(side.edges) for side in sides)
        return cls(np.empty((width, 0), np.uint8), no_extremes(width, _n_bins(sides)), 0)

    @classmethod
    def of(
        cls, sides: tuple[Bins, Bins], pair: Pair, rows: Rows, columns: list[list[int]] | None
    ) -> "BinnedRows":
        """Bin some rows, in all columns or in some of each side's."""
        parts, all_extremes = [], []
        for index, (side, table) in enumerate(zip(sides, (pair.x, pair.y), strict=True)):
            chosen = columns[index] if columns else slice(None)
            block = side.read(table, rows)[:, chosen]
            bins = find_bins(block, side.edges[chosen])
            if bins is None:
                pair.refuse_missing_value()
            extremes = no_extremes(len(bins), _n_bins(sides))
            widen_extremes(block, bins, extremes)
            parts.append(bins)
            all_extremes.append(extremes)
        return cls(np.vstack(parts), np.vstack(all_extremes), parts[0].shape[1])

    @classmethod
    def sample_of(cls, sides: tuple[Bins, Bins], pair: Pair) -> "BinnedRows":
        rows = spread_rows(pair, sample_size(sum(len(side.edges) for side in sides)))
        found = cls.of(sides, pair, rows, None)
        return cls(found.bins, found.extremes, pair.n_samples)

    def select(self, columns: list[list[int]], x_width: int) -> "BinnedRows":
        chosen = columns[0] + [x_width + column for column in columns[1]]
        return BinnedRows(self.bins[chosen], self.extremes[chosen], self.n_samples)

    def __add__(self, other: "BinnedRows") -> "BinnedRows":
        """Each gives rows in proportion to those that it stands for."""
        n, size = self.n_samples + other.n_samples, sample_size(len(self.bins))
        parts = [self.bins, other.bins]
        if n > size:
            rng = np.random.default_rng([self.n_samples, other.n_samples])
            first = int(size * self.n_samples / n + rng.random())
            for index, count in enumerate((first, size - first)):
                n_kept = parts[index].shape[1]
                dropped = rng.choice(n_kept, max(n_kept - count, 0), replace=False, shuffle=False)
                parts[index] = np.delete(parts[index], dropped, axis=1)
        return BinnedRows(np.hstack(parts), widest(self.extremes, other.extremes), n)


def _n_bins(sides: tuple[Bins, Bins]) -> int:
    return max(len(side.counts.T) for side in sides)
