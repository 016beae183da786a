"""One side's ranks, and what its families share."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fsic_fast._core._features import FeatureMap
from fsic_fast._core._grids import farthest_points
from fsic_fast._features._approximations import nystrom
from fsic_fast._features._bandwidth import SAMPLE_ROWS, median_distance
from fsic_fast._features._kernels import Gaussian
from fsic_fast._features._maps import KernelFeatures
from fsic_fast._features._ranks import Ranks
from fsic_fast._input._sparse import SparseTable
from fsic_fast._input._tables import dense
from fsic_fast._statistics._grids._basis import Basis, RawFeatures
from fsic_fast._typing import Floats

COVERED_ROWS = 2048
MAX_LANDMARKS = 256
# Narrow kernels in more columns than this hold single rows.
FEW_COLUMNS = 4
PRINCIPAL_LANDMARKS_PER_COLUMN, MAX_PRINCIPAL_LANDMARKS = 8, 192


def stretched(ranks: Floats) -> Floats:
    """Return nearly the normal scores of the ranks, but bounded, so that no row dominates."""
    centred = 2 * ranks - 1
    square = centred * centred
    return np.asarray(centred * (1 + 0.6 * square * square))


class Side:
    """Ranks, with a random sample of their rows. Constant columns are not among `columns`."""

    def __init__(self, ranks: Ranks, rng: np.random.Generator, n_threads: int) -> None:
        self.ranks, self.table, self.n_threads = ranks, ranks.table, n_threads
        self.n = n = self.table.n_rows
        self._sample_rows = rng.choice(n, min(n, COVERED_ROWS), replace=False)
        self.variances = self._variances()
        self.columns = np.flatnonzero(self.variances > 1e-3 / n)

    def _variances(self) -> Floats:
        if isinstance(self.table, SparseTable):
            whole = self.table.take(slice(None))
            squares = np.bincount(whole.indices, whole.data**2, whole.shape[1]) / self.n
            return np.asarray(squares - (0.5 - self.ranks.offsets) ** 2)
        first, sums = self.table.take(slice(1)), np.zeros((2, self.table.n_columns))
        for _, block in self.table.scan():
            steps = block - first
            sums += steps.sum(axis=0), np.einsum("ij,ij->j", steps, steps)
        return np.asarray(sums[1] / self.n - (sums[0] / self.n) ** 2)

    def label(self, column: int) -> str:
        return self.table.schema.labels(self.table.side)[column]

    def is_label(self, column: int) -> bool:
        return self.table.schema.sources()[column] in self.table.schema.levels

    def sample(self, count: int) -> Floats:
        return dense(self.table.take(self._sample_rows[:count]))

    @cached_property
    def median_width(self) -> float:
        sample = self.table.take(self._sample_rows[:SAMPLE_ROWS])
        return median_distance(sample, np.ones(self.table.n_columns))

    @cached_property
    def landmarks(self) -> tuple[Floats, Floats]:
        """Rows that cover the others ever more finely, and the radius that each prefix needs."""
        sample = self.table.take(self._sample_rows)
        lines = np.ascontiguousarray(dense(sample[:, self.columns]).T)
        # A sparse side is shifted, so rounding makes its ties fall as a dense side's do.
        lines = np.rint((lines - lines[:, :1]) * (2 * self.n))
        picked, radii = farthest_points(lines, MAX_LANDMARKS if len(lines) > 1 else 64)
        # Once every distinct row is a landmark, the last gap between them is the scale.
        floor = radii[radii > 0].min(initial=2 * self.n)
        return dense(sample[picked]), np.maximum(radii, floor / 2 if radii[-1] == 0 else 0) / (
            2 * self.n
        )

    @cached_property
    def principal_gaussians(self) -> Basis:
        """The principal components of a Gaussian kernel exp(−d²/median²), by Nyström's method."""
        count = min(PRINCIPAL_LANDMARKS_PER_COLUMN * len(self.columns), MAX_PRINCIPAL_LANDMARKS)
        features, metric = nystrom(Gaussian(self.median_width / 2**0.5), self.sample(count))

        def evaluate(rows: slice) -> Floats:
            return features.evaluate(self.table.read(rows.start, rows.stop), self.n_threads)[None]

        return Basis(RawFeatures(evaluate, 1, features.count, features.count, metric), self.n)

    def gaussians(self, points: Floats, widths: Floats) -> Callable[[slice], Floats]:
        """Return the map from rows to the Gaussians at `points`, one line for each."""
        d = self.table.n_columns
        features = KernelFeatures(FeatureMap(points, 0.5 / widths**2, np.zeros(d), np.ones(d)))
        return lambda rows: features.evaluate(
            self.table.read(rows.start, rows.stop), self.n_threads
        )
