"""A kernel fixed at its locations: the functions that a test correlates."""

import sys
from collections.abc import Iterator

import numpy as np

from fsic_fast._core._features import BoundRows, FeatureMap, evaluate
from fsic_fast._input._pair import Pair
from fsic_fast._input._tables import rows_per_block
from fsic_fast._typing import Block, Floats


class Features:
    """The J functions k(·, v) of one side."""

    max_rows = sys.maxsize

    def __init__(self, feature_map: FeatureMap) -> None:
        self._map = feature_map
        self.count = feature_map.n_locations

    def bind(self, block: Block) -> BoundRows:
        return BoundRows(self._map, block)

    def evaluate(self, block: Block, n_threads: int) -> Floats:
        """Return the values on a block, as an array of shape (J, rows)."""
        return evaluate(self.bind(block), n_threads)


def feature_blocks(
    pair: Pair, left: Features, right: Features, n_threads: int
) -> Iterator[tuple[Floats, Floats]]:
    """Yield the checked features of both sides, a few megabytes of kept rows at a time."""
    step = min(rows_per_block(max(left.count, right.count)), left.max_rows, right.max_rows)
    for x, y, skipped in pair.blocks(step):
        k, l = left.evaluate(x, n_threads), right.evaluate(y, n_threads)
        if len(skipped):
            k, l = np.delete(k, skipped, axis=1), np.delete(l, skipped, axis=1)
        if not np.isfinite(k.sum() + l.sum()):
            pair.refuse_bad_value()
        yield k, l
