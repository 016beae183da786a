"""An ordered category is tested as numbers and as labels; this joins the two tests."""

import numpy as np

from fsic_fast._statistics._pairs._prepare import Prepared
from fsic_fast._typing import Floats, Indices

# The labels' share of α in a weighted Bonferroni test. Most patterns follow the order.
LABELS_WEIGHT = 0.2


def join_ordered(
    tests: tuple[Floats, Floats, Indices], x: Prepared, y: Prepared
) -> tuple[Floats, Floats, Indices]:
    """Fold the last rows and columns, which hold the tests as labels, into those as numbers."""
    statistic, effect_size, n_samples = tests
    if not (x.ordered or y.ordered):
        return tests
    statistic += np.add.outer(_log_weights(x), _log_weights(y))
    statistic, effect_size = (
        _fold(_fold(matrix.T, y.ordered).T, x.ordered) for matrix in (statistic, effect_size)
    )
    if x is y:
        np.fill_diagonal(statistic, np.nan)
        np.fill_diagonal(effect_size, np.nan)
    return statistic, effect_size, n_samples[: len(statistic), : statistic.shape[1]]


def _log_weights(side: Prepared) -> Floats:
    weights = np.ones(len(side.patterns))
    weights[side.ordered] = 1 - LABELS_WEIGHT
    weights[len(weights) - len(side.ordered) :] = LABELS_WEIGHT
    return np.log(weights)


def _fold(matrix: Floats, ordered: list[int]) -> Floats:
    height = len(matrix) - len(ordered)
    matrix[ordered] = np.fmax(matrix[ordered], matrix[height:])
    return matrix[:height]
