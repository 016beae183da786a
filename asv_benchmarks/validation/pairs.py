"""The size and the power of pairwise."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from fsic_fast import pairwise

from .tables import format_ratio, markdown

LEVELS = (0.05, 1e-2, 1e-3, 1e-4, 1e-5)
Shape = tuple[int, int]


def _categories(shape: Shape, rng: Generator, weights: np.ndarray) -> pd.DataFrame:
    codes = rng.choice(len(weights), shape, p=weights / weights.sum())
    return pd.DataFrame({i: pd.Categorical(column) for i, column in enumerate(codes.T)})


def _equal_groups(shape: Shape, rng: Generator, size: int) -> pd.DataFrame:
    groups = np.arange(shape[0]) // size
    return pd.DataFrame({i: pd.Categorical(rng.permutation(groups)) for i in range(shape[1])})


def _shared_gaps(shape: Shape, rng: Generator) -> np.ndarray:
    return np.where(np.arange(shape[0])[:, None] % 3, rng.standard_normal(shape), np.nan)


COLUMNS: dict[str, Callable[[Shape, Generator], Any]] = {
    "Gaussian": lambda shape, rng: rng.standard_normal(shape),
    "five tied values": lambda shape, rng: rng.binomial(4, 0.4, shape),
    "1% ones": lambda shape, rng: rng.random(shape) < 0.01,
    "90% zeros": lambda shape, rng: (rng.random(shape) < 0.1) * rng.lognormal(size=shape),
    "30 even labels": lambda shape, rng: _categories(shape, rng, np.ones(30)),
    "100 Zipf labels": lambda shape, rng: _categories(shape, rng, 1 / np.arange(1, 101)),
    "groups of 2": lambda shape, rng: _equal_groups(shape, rng, 2),
    "groups of 10": lambda shape, rng: _equal_groups(shape, rng, 10),
    "shared gaps": _shared_gaps,
    "own gaps": lambda shape, rng: np.where(rng.random(shape) < 0.3, np.nan, rng.random(shape)),
}
NULL_PAIRS = [(name, name) for name in COLUMNS] + [
    ("100 Zipf labels", "90% zeros"),
    ("30 even labels", "1% ones"),
    ("groups of 2", "1% ones"),
    ("groups of 10", "1% ones"),
]

RESPONSES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "0.1x + e": lambda x, e: 0.1 * x + e,
    "0.1x² + e": lambda x, e: 0.1 * x**2 + e,
    "e·exp(0.09x)": lambda x, e: e * np.exp(0.09 * x),
    "0.3·sin 3x + e": lambda x, e: 0.3 * np.sin(3 * x) + e,
}


def _format_ratio(pvalues: np.ndarray, alpha: float) -> str:
    return format_ratio((pvalues <= alpha).sum(), alpha * np.isfinite(pvalues).sum())


def size_table(seed: int) -> str:
    rng, rows = np.random.default_rng(seed), []
    for names in NULL_PAIRS:
        for n in (100, 1000):
            pvalues = pairwise(*(COLUMNS[name]((n, 1000), rng) for name in names)).pvalue
            label = " against ".join(dict.fromkeys(names))
            rows.append([label, f"{n:,}", *(_format_ratio(pvalues, alpha) for alpha in LEVELS)])
    return markdown(["Columns", "n", *(f"α = {alpha:g}" for alpha in LEVELS)], rows)


def power_table(seed: int) -> str:
    x, e = np.random.default_rng(seed).standard_normal((2, 1000, 1000))
    powers = [np.mean(pairwise(x, y(x, e)).pvalue.diagonal() <= 0.05) for y in RESPONSES.values()]
    return markdown(["y", *RESPONSES], [["1,000 trials", *(f"{power:.2f}" for power in powers)]])
