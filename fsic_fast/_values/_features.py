"""A kernel fixed at its locations: the functions that a test correlates."""

import sys
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from fsic_fast._core._features import BoundRows, FeatureMap, evaluate
from fsic_fast._input._pair import Pair
from fsic_fast._input._tables import rows_per_block
from fsic_fast._typing import Block, Floats


class Embedding(Protocol):
    """Maps rows to `count` features."""

    count: int
    max_rows: int

    def evaluate(self, block: Block, n_threads: int) -> Floats:
        """Return the values on a block, as an array of shape (count, rows)."""


class Features:
    """The J functions k(·, v) of one side.

    `prepare` maps a block before the compiled loop sees it; it holds `width` values a row.
    """

    def __init__(
        self,
        feature_map: FeatureMap,
        prepare: Callable[[Block], Floats] | None = None,
        width: int = 0,
    ) -> None:
        self._map, self._prepare = feature_map, prepare
        self.count = feature_map.n_locations
        self.max_rows = rows_per_block(width) if prepare else sys.maxsize

    def bind(self, block: Block) -> BoundRows:
        return BoundRows(self._map, self._prepare(block) if self._prepare else block)

    def evaluate(self, block: Block, n_threads: int) -> Floats:
        return evaluate(self.bind(block), n_threads)


def project(block: Block, centre: Floats, matrix: Floats) -> Floats:
    """Return (block − centre) @ matrix; a sparse block is not made dense first."""
    with np.errstate(all="ignore"):
        if isinstance(block, np.ndarray):
            return (block - centre) @ matrix
        return np.asarray(block @ matrix - centre @ matrix)


def feature_blocks(
    pair: Pair, left: Embedding, right: Embedding, n_threads: int
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the checked features of both sides, a few megabytes of kept rows at a time."""
    step = min(rows_per_block(max(left.count, right.count)), left.max_rows, right.max_rows)
    for x, y, skipped in pair.blocks(step):
        k, l = left.evaluate(x, n_threads), right.evaluate(y, n_threads)
        if len(skipped):
            k, l = np.delete(k, skipped, axis=1), np.delete(l, skipped, axis=1)
        if not (np.isfinite(k).all() and np.isfinite(l).all()):
            pair.refuse_bad_value()
        yield k, l
