"""All products of two scores of a wide side, against a few features of the other side.

With s a row's scores and t one such *target*, the matrix Σ t·ssᵀ holds every pair for the cost of
one matrix product. Scores and targets that are too many are dealt in turn into fewer sums, so that
each pair still counts, more faintly.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fsic_fast._general._features._groups import FeatureGroups, Kind
from fsic_fast._general._features._interactions import MAX_PAIRS, count_pairs
from fsic_fast._general._features._principal import WIDE_COLUMNS
from fsic_fast._general._features._series import RankSeries
from fsic_fast._general._sums._summary import GridSide, GridSummary, Permuted
from fsic_fast._typing import Flags, Floats, Floats32, Orders

# The targets share this many multiply-adds, a few milliseconds. As more rows leave fewer targets,
# they make up for the fainter signal. Two keep a single column's score and its square apart.
TARGET_WORK, MIN_TARGETS = 10**8, 2
# With more targets for so few rows, the default could no longer afford to permute them.
ROWS_PER_TARGET = 32
# The powers are summed in single precision, so a variance under this share of a mean square is 0.
MIN_VARIANCE_SHARE = 1e-4


class PairGrid(NamedTuple):
    """Its sums have a row for each target and then four more, and a column for each pair.

    Those four hold the pairs' powers 1 to 4. Further columns hold those of the targets.
    """

    side: int
    n_factors: int
    n_targets: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_targets + 4, self.n_factors * (self.n_factors - 1) // 2 + self.n_targets

    def sums(self, series: Sequence[RankSeries], features: Sequence[Floats32]) -> Floats:
        """Sum a block of both sides' features, which are not centred."""
        factors, targets = self._factors_and_targets(series, features)
        matrices = np.empty((self.n_targets + 4, self.n_factors, self.n_factors), np.float32)
        sums, work = np.zeros(self.shape), np.empty_like(factors)
        for target, matrix in zip(targets, matrices, strict=False):
            np.matmul(np.multiply(factors, target, out=work), factors.T, out=matrix)
        powers = factors
        for degree, matrix in enumerate(matrices[-4:]):
            powers = np.multiply(powers, factors, out=work) if degree else factors
            np.matmul(powers, powers.T, out=matrix)
        target_powers = np.array([targets, (squares := targets**2), squares * targets, squares**2])
        sums[-4:, -self.n_targets :] = target_powers.sum(axis=2, dtype=float)
        sums[:, : -self.n_targets] = matrices[:, self._is_pair()]
        return sums

    def summarise(
        self,
        series: Sequence[RankSeries],
        sums: Floats,
        n: int,
        read_rows: Callable[[], Sequence[Floats32]] | None,
    ) -> GridSummary:
        cross, powers = np.split(sums / n, [self.n_targets])
        of_pairs, of_targets = np.split(powers, [-self.n_targets], axis=1)
        covariances = cross[:, : -self.n_targets] - np.outer(of_targets[0], of_pairs[0])

        def prepare() -> Callable[[Orders], Floats]:
            assert read_rows
            a, b = (own.astype(float) for own in self._factors_and_targets(series, read_rows()))
            b, is_pair = (b - b.mean(axis=1, keepdims=True)) / n, self._is_pair()

            def permuted(orders: Orders) -> Floats:
                # To move y's pairs is to move x's targets back.
                moved = b[:, orders.argsort(axis=1) if self.side else orders].swapaxes(0, 1)
                return np.ascontiguousarray(((moved[:, :, None] * a) @ a.T)[:, :, is_pair])

            return permuted

        size = n * self.n_targets * self.n_factors
        permuted = Permuted(size * (2 + self.n_factors / 8), 8 * size, prepare)
        return GridSummary(
            _singles(of_targets, series[1 - self.side]),
            _singles(of_pairs, series[self.side]),
            covariances,
            False,
            permuted if read_rows else None,
        )

    def columns_of(
        self, series: Sequence[RankSeries], sample: Sequence[Floats32], target: int, pair: int
    ) -> list[list[int]]:
        """Return x's and y's binned columns behind a cell. Of a sum, take the best in a sample."""
        own, other = series[self.side], series[1 - self.side]
        left, right = (
            np.arange(own.scores.start + factor, own.scores.stop, self.n_factors)
            for factor in np.argwhere(self._is_pair())[pair]
        )
        targets = np.arange(other.leading.start + target, other.leading.stop, self.n_targets)
        a, b, t = sample[self.side][left], sample[self.side][right], sample[1 - self.side][targets]
        t = t - t.mean(axis=1, keepdims=True)
        i, j = divmod(int(np.abs((a * t.sum(axis=0)) @ b.T).argmax()), len(b))
        factors = sorted({*own.columns_of(left[i]), *own.columns_of(right[j])})
        columns = [factors, other.columns_of(targets[np.abs(t @ (a[i] * b[j])).argmax()])]
        return columns[::-1] if self.side else columns

    def _is_pair(self) -> Flags:
        return np.tri(self.n_factors, k=-1, dtype=bool)

    def _factors_and_targets(
        self, series: Sequence[RankSeries], features: Sequence[Floats32]
    ) -> tuple[Floats32, Floats32]:
        own, other = self.side, 1 - self.side
        return (
            _dealt(features[own][series[own].scores], self.n_factors),
            _dealt(features[other][series[other].leading], self.n_targets),
        )


def pair_grids(series: Sequence[RankSeries], n: float) -> tuple[PairGrid, ...]:
    """Plan for `n` rows, on each side whose own features cannot hold all of its pairs."""
    columns = [own.sources[: own.projection.shape[1]] for own in series]
    sides, grids = [side for side in range(2) if count_pairs(columns[side]) > MAX_PAIRS], []
    for side in sides:
        n_factors, targets = min(len(columns[side]), WIDE_COLUMNS), series[1 - side].leading
        most = max(min(TARGET_WORK / (n * n_factors**2), n / ROWS_PER_TARGET), MIN_TARGETS)
        # Two grids share the budget.
        n_targets = min(targets.stop - targets.start, int(most / len(sides)))
        grids.append(PairGrid(side, n_factors, n_targets))
    return tuple(grids)


def _dealt(features: Floats32, size: int) -> Floats32:
    """Return `size` sums, of which the i-th has the features i, i + size, and so on."""
    if len(features) == size:
        return features
    n_whole = len(features) // size * size
    sums: Floats32 = features[:n_whole].reshape(-1, size, features.shape[1]).sum(axis=0)
    sums[: len(features) - n_whole] += features[n_whole:]
    return sums


def _singles(powers: Floats, series: RankSeries) -> GridSide:
    """Describe features by the means of their powers 1 to 4."""
    mean, squares, cubes, fourths = powers
    variance = squares - mean * mean
    third = cubes - mean * (squares + 2 * variance)
    fourth = fourths - mean * (4 * cubes - 3 * mean * (squares + variance))
    variance *= variance > MIN_VARIANCE_SHARE * squares
    unknown = np.full(len(mean), np.inf)
    moments = np.array([variance, variance**2, np.ones(len(mean)), third, fourth, unknown])
    n_values = series.groups.n_values[0]
    groups = FeatureGroups.of(Kind.INTERACTION, np.arange(len(mean)), n_values=n_values)
    return GridSide(groups, moments, unknown)
