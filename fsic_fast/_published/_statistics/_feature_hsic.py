"""HSIC on explicit features, in linear time: ⟨K, L⟩ = ‖AᵀB‖² for K = AAᵀ and L = BBᵀ."""

import numpy as np

from fsic_fast._data._tables import Table
from fsic_fast._inference._cross import CrossMoments, Scatter
from fsic_fast._inference._statistic import PermutedValues, Permuter, product_work
from fsic_fast._published._features._maps import FeatureRows, Features
from fsic_fast._published._statistics._hsic import (
    CONSTANT_GRAM,
    HSIC,
    MAX_STORED_ROWS,
    SPECTRUM_ROWS,
    GramSummary,
    permuted_grams,
)
from fsic_fast._typing import Floats


def feature_hsic(
    moments: CrossMoments[Scatter], rows: FeatureRows, rng: np.random.Generator
) -> HSIC:
    pair, constant = rows.pair, moments.constant_sides()

    def summary(table: Table, features: Features, scatter: Scatter) -> GramSummary:
        sample = features.evaluate(pair.take(table, pair.draw_rows(SPECTRUM_ROWS, rng)), 1)
        return CONSTANT_GRAM if table.side in constant else _summarise(scatter, sample)

    sides = summary(pair.x, rows.x, moments.x), summary(pair.y, rows.y, moments.y)
    return HSIC(float((moments.cross**2).sum()), sides, moments.n_samples, _permuter(rows))


def _summarise(scatter: Scatter, sample: Floats) -> GramSummary:
    """AAᵀ has the spectrum of AᵀA. Only the kurtosis of its entries needs a `sample` of rows."""
    sample = sample - scatter.centre[:, None]
    entries = (sample.T @ sample)[np.triu_indices(sample.shape[1], 1)]
    entries -= entries.mean()
    squares = (entries / (np.abs(entries).max() or 1)) ** 2
    kurtosis = float((squares**2).mean() / squares.mean() ** 2) if squares.any() else 1.0
    gram = scatter.squares
    trace, eigenvalues = float(gram.trace()), np.linalg.eigvalsh(gram)
    return GramSummary(trace, float((gram**2).sum()), scatter.fourths, kurtosis, eigenvalues)


def _permuter(rows: FeatureRows) -> Permuter:
    """Permute the features or their Gram matrices, whichever is cheaper."""
    n = rows.pair.n_samples
    by_features = product_work(n, rows.x.count, rows.y.count)
    by_grams = n * n if n <= MAX_STORED_ROWS else np.inf

    def prepare(n_threads: int) -> PermutedValues:
        a, b = rows.centred()
        if by_grams < by_features:
            return permuted_grams(a @ a.T, b @ b.T, n_threads)
        return lambda orders: np.array([((a.T @ b.take(o, axis=0)) ** 2).sum() for o in orders])

    return Permuter(min(by_features, by_grams), 16 * n * (rows.x.count + rows.y.count), prepare)
