"""What every test correlates: functions of one side's rows, fixed before the pass."""

import operator
import sys
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from fsic_fast._core._features import BoundRows, FeatureMap, evaluate
from fsic_fast._data._pair import Pair
from fsic_fast._data._tables import rows_per_block
from fsic_fast._inference._cross import CrossMoments, Scatter
from fsic_fast._typing import Block, Floats


class Features(Protocol):
    """Maps rows to `count` features, at most `max_rows` at a time."""

    count: int
    max_rows: int

    def evaluate(self, block: Block, n_threads: int) -> Floats:
        """Return the values on a block, as an array of shape (count, rows)."""


class KernelFeatures:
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


class ProjectedFeatures:
    """Linear combinations of other features: matrix @ (features − centre)."""

    def __init__(self, features: Features, matrix: Floats, centre: Floats | None = None) -> None:
        self._features, self._matrix, self._centre = features, matrix, centre
        self.count, self.max_rows = (
            len(matrix),
            min(features.max_rows, rows_per_block(features.count)),
        )

    def evaluate(self, block: Block, n_threads: int) -> Floats:
        values = self._features.evaluate(block, n_threads)
        if self._centre is not None:
            values -= self._centre[:, None]
        with np.errstate(all="ignore"):
            return self._matrix @ values


def project(block: Block, centre: Floats, matrix: Floats) -> Floats:
    """Return (block − centre) @ matrix; a sparse block is not made dense first."""
    with np.errstate(all="ignore"):
        if isinstance(block, np.ndarray):
            return (block - centre) @ matrix
        return np.asarray(block @ matrix - centre @ matrix)


class FeatureRows(NamedTuple):
    """Rows in memory, seen through each side's features. Nothing is computed until asked."""

    pair: Pair
    x: Features
    y: Features
    n_threads: int

    def blocks(self) -> Iterator[tuple[Floats, Floats]]:
        """Yield the checked features of both sides, a few megabytes of kept rows at a time."""
        pair, left, right, n_threads = self
        step = min(rows_per_block(max(left.count, right.count)), left.max_rows, right.max_rows)
        for x, y, skipped in pair.blocks(step):
            k, l = left.evaluate(x, n_threads), right.evaluate(y, n_threads)
            if len(skipped):
                k, l = np.delete(k, skipped, axis=1), np.delete(l, skipped, axis=1)
            if not (np.isfinite(k).all() and np.isfinite(l).all()):
                pair.refuse_bad_value()
            yield k, l

    def centred(self) -> tuple[Floats, Floats]:
        """Return all rows' features less their means, as two arrays of shape (rows, features)."""
        a, b = (np.hstack(side).T for side in zip(*self.blocks(), strict=True))
        return np.ascontiguousarray(a - a.mean(axis=0)), np.ascontiguousarray(b - b.mean(axis=0))


def cross_moments(rows: FeatureRows) -> CrossMoments[Scatter]:
    """Fold over the rows, once."""
    with np.errstate(over="ignore", invalid="ignore"):
        parts = (CrossMoments.of(a, b) for a, b in rows.blocks() if a.shape[1])
        total = reduce(operator.add, parts)
    if not np.isfinite(total.x.fourths + total.y.fourths):
        rows.pair.refuse_bad_value()
    return total
