"""The size and the power of `pairwise`, and the size of `groupwise`."""

import math
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from fsic_fast import groupwise, pairwise

from .figures import TAIL_LEVELS, Cell, Figure, power, sizes, tail_sizes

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


def _generator(seed: int, n: int, *names: str) -> Generator:
    return np.random.default_rng([seed, n, zlib.crc32(" ".join(names).encode())])


def _pair_sizes(names: tuple[str, str], n: int, trials: int, seed: int) -> list[Figure]:
    """Each of √trials columns meets each of as many others."""
    rng, shape = _generator(seed, n, *names), (n, math.isqrt(trials))
    pvalues = pairwise(*(COLUMNS[name](shape, rng) for name in names), workers=1).pvalue
    rejections = [(pvalues <= alpha).sum() for alpha in TAIL_LEVELS]
    return tail_sizes(np.array(rejections), np.isfinite(pvalues).sum())


def _pair_power(name: str, n: int, trials: int, seed: int) -> list[Figure]:
    x, e = _generator(seed, n, name).standard_normal((2, n, trials))
    return power(pairwise(x, RESPONSES[name](x, e), workers=1).pvalue.diagonal())


def _group_sizes(name: str, n: int, trials: int, seed: int) -> list[Figure]:
    """Each trial is a group of n rows."""
    rng = _generator(seed, n, name)
    x, y = (COLUMNS[name]((n * trials, 1), rng) for _ in "xy")
    pvalues = groupwise(x, y, np.arange(n * trials) // n, rng=rng, workers=1).pvalue
    return sizes(pvalues[np.isfinite(pvalues)])


def cells() -> Iterator[Cell]:
    for names in NULL_PAIRS:
        problem = " against ".join(dict.fromkeys(names))
        for n in (100, 1000):
            yield Cell("far tail", "pairwise", problem, n, 10**6, partial(_pair_sizes, names, n))
    for name in RESPONSES:
        yield Cell("pairs, power", "pairwise", name, 1000, 1000, partial(_pair_power, name, 1000))
    for name in ("Gaussian", "five tied values", "90% zeros", "30 even labels", "own gaps"):
        for n in (20, 200):
            yield Cell("size", "groupwise", name, n, 2000, partial(_group_sizes, name, n))
