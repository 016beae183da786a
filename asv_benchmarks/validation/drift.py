"""`compare` beside Kolmogorov and Smirnov's test and MMD, and `anytime_pvalue` on streams."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import fsic_fast as ff

from .figures import Cell, Figure, sizes

ROWS, PERMUTATIONS = 300, 199


def _mixed(share: float, other: Callable[[int, Generator], np.ndarray]) -> Callable:
    return lambda e, rng: np.where(rng.random(e.shape) < share, other(e.shape, rng), e)


def _correlated(e: np.ndarray, rng: Generator) -> np.ndarray:
    return np.column_stack([0.35 * e[:, 1] + (1 - 0.35**2) ** 0.5 * e[:, 0], e[:, 1:]])


# Each maps standard normal rows to those of the new table, and has a number of columns.
CHANGES = {
    "none": (lambda e, _: e, 1),
    "none, five columns": (lambda e, _: e, 5),
    "a shift by 0.2": (lambda e, _: e + 0.2, 1),
    "a spread of 1.2": (lambda e, _: 1.2 * e, 1),
    "a second mode in 4% of the rows": (_mixed(0.04, lambda n, rng: rng.normal(3, 0.2, n)), 1),
    "a spike in 10% of the rows": (_mixed(0.1, lambda n, rng: rng.normal(0.5, 0.02, n)), 1),
    "a shift by 0.3 in one of five columns": (lambda e, _: e + np.eye(5)[0] * 0.3, 5),
    "a correlation of 0.35 among five columns": (_correlated, 5),
}


def mmd_pvalue(old: np.ndarray, new: np.ndarray, rng: Generator) -> float:
    """Permute the quadratic MMD, with a Gaussian kernel of the median distance."""
    squares = pdist(np.vstack([old, new]), "sqeuclidean")
    kernel = squareform(np.exp(-squares / (2 * np.median(squares))))
    signs = np.repeat([1 / len(old), -1 / len(new)], [len(old), len(new)])
    signs = np.vstack([signs, rng.permuted(np.tile(signs, (PERMUTATIONS, 1)), axis=1)])
    values = np.einsum("ij,ij->i", signs @ kernel, signs)
    return float(np.mean(values >= values[0]))


TESTS = {
    "compare": lambda old, new, _: ff.compare(old, new, rng=0, workers=1).overall.pvalue,
    "Kolmogorov–Smirnov": lambda old, new, _: stats.ks_2samp(old, new).pvalue.min() * old.shape[1],
    "MMD": mmd_pvalue,
}


def _rejections(test: str, change: str, trials: int, seed: int) -> list[Figure]:
    move, width = CHANGES[change]
    pvalues = []
    for rng in np.random.default_rng(seed).spawn(trials):
        old, new = rng.standard_normal((2, ROWS, width))
        pvalues.append(TESTS[test](old, move(new, rng), rng))
    if change.startswith("none"):
        return sizes(np.array(pvalues))
    return [Figure("power", 0.05, np.mean(np.array(pvalues) <= 0.05))]


def shift_sizes(rng: Generator) -> list[float]:
    """Return the effect sizes of one shift, for new batches of 500 and 50,000 rows."""
    old = rng.standard_normal(10_000)
    news = (rng.standard_normal(n) + 0.5 for n in (500, 50_000))
    return [ff.compare(old, new, workers=1).effect_size.item() for new in news]


def _batch_sizes(trials: int, seed: int) -> list[Figure]:
    small, large = np.mean(
        list(map(shift_sizes, np.random.default_rng(seed).spawn(trials))), axis=0
    )
    return [
        Figure("effect size with 500 new rows", np.nan, small),
        Figure("effect size with 50,000 new rows", np.nan, large, small - 0.06, small + 0.06),
    ]


def looks(rng: Generator, n_looks: int, step: int, slope: float = 0) -> np.ndarray:
    """Return the plain p-value and the anytime one at each look, in two rows."""
    accumulator, found = ff.IndependenceAccumulator(*rng.standard_normal((2, 2000))), []
    for _ in range(n_looks):
        x, noise = rng.standard_normal((2, step))
        result = accumulator.update(x, slope * x + noise).result()
        found.append((result.pvalue, result.anytime_pvalue))
    return np.array(found).T


def _false_alarms(trials: int, seed: int) -> list[Figure]:
    streams = np.random.default_rng(seed).spawn(trials)
    plain, anytime = np.mean([looks(rng, 1000, 20).min(axis=1) <= 0.05 for rng in streams], axis=0)
    return [
        Figure("false alarms of pvalue", 0.05, plain),
        Figure("false alarms of anytime_pvalue", 0.05, anytime, highest=0.05),
    ]


def _delay(trials: int, seed: int) -> list[Figure]:
    streams = np.random.default_rng(seed).spawn(trials)
    plain, anytime = np.stack([looks(rng, 60, 500, 0.035) <= 0.05 for rng in streams], axis=1)
    plain, anytime = plain.mean(axis=0), np.maximum.accumulate(anytime, axis=1).mean(axis=0)
    return [
        Figure("power of anytime_pvalue", 0.05, anytime[-1], lowest=0.8),
        Figure("rows for a power of 0.8, at one look", 0.05, 500 * (1 + np.argmax(plain >= 0.8))),
        Figure("rows for a power of 0.8, at any look", 0.05, 500 * (1 + np.argmax(anytime >= 0.8))),
    ]


def cells() -> Iterator[Cell]:
    for change in CHANGES:
        for test in TESTS:
            yield Cell("drift", test, change, ROWS, 400, partial(_rejections, test, change))
    yield Cell("drift, effect size", "compare", "a shift by 0.5", 10_000, 30, _batch_sizes)
    yield Cell("monitoring", "accumulator", "1,000 looks of 20 rows", 20_000, 100, _false_alarms)
    yield Cell("monitoring", "accumulator", "y = 0.035x + e, 60 looks", 30_000, 200, _delay)
