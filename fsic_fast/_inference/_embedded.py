"""Covariances of explicit features, by row blocks: the base of the linear-time tests."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fsic_fast._inference._gram_null import (
    MAX_STORED_ROWS,
    SPECTRUM_ROWS,
    GramNull,
    GramSummary,
    Repairing,
    stored_statistic,
)
from fsic_fast._inference._permutation import Statistic
from fsic_fast._inference._random_locations import draw_side
from fsic_fast._input._pair import Pair
from fsic_fast._typing import Floats
from fsic_fast._values._approximations import FourierFeatures, nystrom
from fsic_fast._values._features import Embedding, feature_blocks
from fsic_fast._values._kernels import KernelLike
from fsic_fast._values._moments import CONSTANT_SPREAD

# A gathered product costs about this many multiply-adds of a matrix product.
GATHER_COST = 16


@dataclass(frozen=True)
class EmbeddedPair:
    """Each side's centred features, then mapped by its `bases` entry if it has one."""

    pair: Pair
    embeddings: tuple[Embedding, Embedding]
    means: tuple[Floats, Floats]
    n_threads: int
    bases: tuple[Floats | None, Floats | None] = (None, None)

    @classmethod
    def of(
        cls,
        pair: Pair,
        embeddings: tuple[Embedding, Embedding],
        n_threads: int,
        bases: tuple[Floats | None, Floats | None] = (None, None),
    ) -> "EmbeddedPair":
        sums = [np.zeros(embedding.count) for embedding in embeddings]
        for blocks in feature_blocks(pair, *embeddings, n_threads):
            for total, block in zip(sums, blocks, strict=True):
                total += block.sum(axis=1)
        return cls(
            pair, embeddings, (sums[0] / pair.n_samples, sums[1] / pair.n_samples), n_threads, bases
        )

    def blocks(self) -> Iterator[list[Floats]]:
        for blocks in feature_blocks(self.pair, *self.embeddings, self.n_threads):
            yield [self._centre(side, block) for side, block in enumerate(blocks)]

    def _centre(self, side: int, block: Floats) -> Floats:
        means, basis = self.means[side][:, None], self.bases[side]
        block -= means
        # What is left of a constant feature is rounding error, which a basis would magnify.
        block[np.abs(block).max(axis=1, initial=0) <= CONSTANT_SPREAD * np.abs(means[:, 0])] = 0
        return block if basis is None else basis @ block

    @cached_property
    def sums(self) -> tuple[Floats, Sequence[Floats], list[float]]:
        """Σ abᵀ, and for each side Σ aaᵀ and Σ ‖a‖⁴."""
        cross, scatters, fourths = (
            np.zeros(self.sizes),
            [np.zeros((k, k)) for k in self.sizes],
            [0.0, 0.0],
        )
        for blocks in self.blocks():
            cross += blocks[0] @ blocks[1].T
            for side, block in enumerate(blocks):
                scatters[side] += block @ block.T
                fourths[side] += float((np.einsum("ij,ij->j", block, block) ** 2).sum())
        if not np.isfinite(sum(fourths)):
            self.pair.refuse_bad_value()
        return cross, scatters, fourths

    @property
    def sizes(self) -> tuple[int, int]:
        left, right = (
            len(means if basis is None else basis)
            for means, basis in zip(self.means, self.bases, strict=True)
        )
        return left, right

    def whole(self) -> tuple[Floats, Floats]:
        """Return all rows' features, as two arrays of shape (rows, features)."""
        left, right = (np.vstack([b.T for b in side]) for side in zip(*self.blocks(), strict=True))
        return np.ascontiguousarray(left), np.ascontiguousarray(right)

    def summary(self, side: int, rng: np.random.Generator) -> GramSummary:
        _, scatters, fourths = self.sums
        table, embedding = (self.pair.x, self.pair.y)[side], self.embeddings[side]
        rows = self.pair.take(table, self.pair.draw_rows(SPECTRUM_ROWS, rng))
        sample = self._centre(side, embedding.evaluate(rows, 1))
        return feature_summary(scatters[side], fourths[side], sample)

    def frobenius_null(self, rng: np.random.Generator) -> GramNull:
        """Return the null of ‖Σ abᵀ‖², the inner product of the two Gram matrices."""
        n, summaries = self.pair.n_samples, (self.summary(0, rng), self.summary(1, rng))
        repairing = frobenius_repairing(self.whole, n, *self.sizes)
        return GramNull(float((self.sums[0] ** 2).sum()), *summaries, n, repairing)


def feature_summary(scatter: Floats, fourths: float, sample: Floats) -> GramSummary:
    """Summarise the Gram matrix of centred features; `sample` holds some rows' as columns."""
    entries = (sample.T @ sample)[np.triu_indices(sample.shape[1], 1)]
    entries -= entries.mean()
    squares = (entries / max(np.abs(entries).max(), 1e-300)) ** 2
    kurtosis = float((squares**2).mean() / squares.mean() ** 2) if squares.any() else 1.0
    trace, eigenvalues = float(scatter.trace()), np.linalg.eigvalsh(scatter)
    return GramSummary(trace, float((scatter**2).sum()), fourths, kurtosis, eigenvalues)


def frobenius_repairing(
    whole: Callable[[], tuple[Floats, Floats]], n: int, n_left: int, n_right: int
) -> Repairing:
    """Permute ‖AᵀB‖² through the features or their Gram matrices, whichever is cheaper."""
    by_features = n * n_right * (n_left + GATHER_COST)
    by_grams = GATHER_COST * n * n / 2 if n <= MAX_STORED_ROWS else np.inf

    def statistic(n_threads: int) -> Statistic:
        a, b = whole()
        if by_grams < by_features:
            return stored_statistic(a @ a.T, b @ b.T, n_threads)
        return lambda orders: np.array(
            [((a.T @ b.take(order, axis=0)) ** 2).sum() for order in orders]
        )

    work, n_bytes = min(by_features, by_grams), 16 * n * (n_left + n_right)
    return Repairing(work / 8, n_bytes, statistic)


def embed(
    pair: Pair,
    kernels: tuple[KernelLike | None, KernelLike | None],
    approximation: str,
    count: int,
    rng: np.random.Generator,
    n_threads: int,
) -> EmbeddedPair:
    """Draw each side's features from that side alone, so that re-pairing is an exact null."""
    n_rows = min(count, pair.n_samples) if approximation == "nystrom" else 1
    streams = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=2)]
    sides = [
        draw_side(pair, table, n_rows, kernel, stream)
        for table, kernel, stream in zip((pair.x, pair.y), kernels, streams, strict=True)
    ]
    if approximation == "nystrom":
        (left, basis_x), (right, basis_y) = (nystrom(kernel, rows) for rows, kernel in sides)
        return EmbeddedPair.of(pair, (left, right), n_threads, (basis_x, basis_y))
    waves = [
        FourierFeatures(kernel, rows[0], count, stream)
        for (rows, kernel), stream in zip(sides, streams, strict=True)
    ]
    return EmbeddedPair.of(pair, (waves[0], waves[1]), n_threads)
