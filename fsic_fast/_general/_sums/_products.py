"""Several columns on a side: sums of the features of `RankSeries`, block by block."""

import operator
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fsic_fast._core._bins import centre
from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import Pair
from fsic_fast._data._samples import spread_rows
from fsic_fast._data._schema import Schema
from fsic_fast._general._bins._bins import Bins
from fsic_fast._general._features._groups import FeatureGroups
from fsic_fast._general._features._series import RankSeries
from fsic_fast._general._sums._binned_rows import BinnedRows
from fsic_fast._general._sums._pair_grids import PairGrid
from fsic_fast._general._sums._summary import GridSide, GridSummary, Permuted
from fsic_fast._inference._cross import CrossMoments, GroupScatters, Scatter
from fsic_fast._typing import Floats, Floats32, Orders

# A block is summed in single precision, so it has at most the larger number of rows. It holds
# 20 MB of features, as threads wait on one another between blocks, but never too few rows for
# the products to run at speed.
BLOCK_ROWS, BLOCK_FEATURES = (1024, 8192), 5 * 2**20
# The pairs of this many rows measure how alike two rows can be.
KERNEL_SKEWNESS_ROWS = 128

SeriesMoments = CrossMoments[GroupScatters]


@dataclass(frozen=True)
class SeriesSums:
    moments: SeriesMoments
    # For describing the dependence once the rows are gone. Sums that will not merge have none.
    sample: BinnedRows | None
    # Those of each `PairGrid`.
    of_pairs: tuple[Floats, ...]

    @property
    def n_samples(self) -> int:
        return self.moments.n_samples

    def __add__(self, other: "SeriesSums") -> "SeriesSums":
        sample = self.sample + other.sample if self.sample and other.sample else None
        of_pairs = tuple(map(operator.add, self.of_pairs, other.of_pairs))
        return SeriesSums(self.moments + other.moments, sample, of_pairs)


@dataclass(frozen=True)
class SeriesPlan:
    bins: tuple[Bins, Bins]
    series: tuple[RankSeries, RankSeries]
    pair_grids: tuple[PairGrid, ...]

    @property
    def schemas(self) -> tuple[Schema, Schema]:
        return self.bins[0].schema, self.bins[1].schema

    def features(self, pair: Pair, rows: Rows) -> list[Floats32]:
        sides = zip(self.bins, self.series, (pair.x, pair.y), strict=True)
        return [series.evaluate(bins.find(pair, table, rows)) for bins, series, table in sides]

    def empty(self) -> SeriesSums:
        x, y = (_scatters(np.zeros((s.n_tested, 1), np.float32), s.groups) for s in self.series)
        cross = np.zeros([series.n_tested for series in self.series])
        of_pairs = tuple(np.zeros(grid.shape) for grid in self.pair_grids)
        return SeriesSums(CrossMoments(0, x, y, cross), BinnedRows.empty(self.bins), of_pairs)

    def sums(self, pair: Pair, n_threads: int, *, will_merge: bool) -> SeriesSums:
        """Blocks depend on the plan alone, and merge in order, so threads change no bit."""
        step = int(np.clip(BLOCK_FEATURES // sum(s.count for s in self.series), *BLOCK_ROWS))
        # An odd number of cache lines keeps the features from sharing sets of the cache.
        step = (step // 16 | 1) * 16
        if not pair.n_samples:
            return self.empty()
        (left, right), own = self.series, threading.local()
        middle, size = np.cumsum([left.count, right.count]) * min(step, pair.x.n_rows)

        def sum_block(rows: Rows) -> SeriesSums:
            # Each thread reuses its memory: fresh pages would cost as much as the products.
            if not hasattr(own, "space"):
                own.space = np.empty(size, np.float32)
            with single_threaded_blas():
                a = left.evaluate(self.bins[0].find(pair, pair.x, rows), own.space)
                b = right.evaluate(self.bins[1].find(pair, pair.y, rows), own.space[middle:])
                of_pairs = tuple(grid.sums(self.series, (a, b)) for grid in self.pair_grids)
                a, b = a[: left.n_tested], b[: right.n_tested]
                x, y = _scatters(a, left.groups), _scatters(b, right.groups)
                moments = CrossMoments(a.shape[1], x, y, (a @ b.T).astype(np.float64))
                return SeriesSums(moments, None, of_pairs)

        sums = reduce(operator.add, map_in_order(sum_block, pair.stretches(step), n_threads))
        return replace(sums, sample=BinnedRows.sample_of(self.bins, pair)) if will_merge else sums

    def summarise(self, sums: SeriesSums, rows: Pair | None) -> GridSummary:
        n, moments = sums.n_samples, sums.moments
        samples = (
            self.features(rows, spread_rows(rows, KERNEL_SKEWNESS_ROWS)) if rows else [None, None]
        )
        x, y = (
            GridSide(
                s.groups, _moments(own, s.groups, n), _kernel_skewness(sample, own.centre, s.groups)
            )
            for s, own, sample in zip(self.series, (moments.x, moments.y), samples, strict=True)
        )

        def read_rows() -> list[Floats32]:
            assert rows
            return self.features(rows, rows.kept_rows())

        def prepare() -> Callable[[Orders], Floats]:
            # Double precision here, so that rounding breaks no ties.
            sides = zip(read_rows(), self.series, strict=True)
            a, b = (features[: series.n_tested].astype(float) for features, series in sides)
            a = (a - a.mean(axis=1, keepdims=True)) / n
            b = np.ascontiguousarray(b.T - b.mean(axis=1))
            return lambda orders: a @ b[orders]

        k, l = moments.cross.shape
        permuted = Permuted(n * l * (2 + k / 8), 20 * n * (k + l), prepare) if rows else None
        of_pairs = tuple(
            (grid.side, grid.summarise(self.series, own, n, read_rows if rows else None))
            for grid, own in zip(self.pair_grids, sums.of_pairs, strict=True)
        )
        return GridSummary(x, y, moments.cross / n, False, permuted, of_pairs)

    def drift(self, sums: SeriesSums) -> float:
        drifts, moments = [], sums.moments
        for bins, series, own in zip(self.bins, self.series, (moments.x, moments.y), strict=True):
            means = own.centre[series.scores]
            values, counts = series.values[: len(means)], bins.counts[series.sources[: len(means)]]
            drift = np.abs(means - (values * counts).sum(axis=1) / counts[0].sum()).max()
            drifts.append(drift if len(bins.edges) > 1 or bins.can_drift(0) else 0)
        return float(max(drifts))


def _scatters(features: Floats32, groups: FeatureGroups) -> GroupScatters:
    """Centre a block of features in place, and sum what their groups' nulls need."""
    means, *powers = centre(features)
    ranges = tuple(groups.ranges.values())
    scatters = tuple(Scatter.of(means[part], features[part]) for part in ranges)
    return GroupScatters(means, np.array(powers), scatters, ranges)


def _moments(sums: GroupScatters, groups: FeatureGroups, n: int) -> Floats:
    squares, cubes, fourths = sums.powers[:, groups.starts] / n
    ones = np.ones(len(squares))
    moments = np.array([squares, squares**2, ones, cubes, fourths, np.inf * ones])
    for index, scatter in zip(groups.ranges, sums.scatters, strict=True):
        covariance = scatter.squares / n
        square = covariance @ covariance.T
        shape = square.trace() ** 2 / max(np.vdot(square, square), 1e-300)
        moments[:5, index] = covariance.trace(), square.trace(), shape, 0, scatter.fourths / n
    return moments


def _kernel_skewness(sample: Floats32 | None, means: Floats, groups: FeatureGroups) -> Floats:
    kernel_skewness = np.full(len(groups.starts), np.inf)
    for index, part in groups.ranges.items() if sample is not None else ():
        assert sample is not None
        centred = sample[part] - means[part, None]
        products = centred.T @ centred
        np.fill_diagonal(products, 0)
        squares, n_pairs = products * products, products.size - len(products)
        if squares.any():
            skewness = np.vdot(squares, products) / n_pairs / (squares.sum() / n_pairs) ** 1.5
            kernel_skewness[index] = max(skewness, 0)
    return kernel_skewness
