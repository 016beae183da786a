"""`independence_test` on both sides of its budgets, and one wave in every call."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from fsic_fast import Groups, TimeSeries, independence_test, pairwise
from fsic_fast.exceptions import PooledLabelsWarning

from .figures import Cell, Figure, sizes
from .problems import Problem, Sample

MIN_POWER, MIN_WAVE_POWER = 0.9, 0.85


def pair_of_columns(width: int, effect: float, n: int, rng: Generator) -> Sample:
    """y = effect·sign(x_i x_j) + e, for two columns that may stand anywhere, on either side."""
    x = rng.standard_normal((n, width))
    i, j = rng.choice(width, 2, replace=False)
    y = effect * np.sign(x[:, i] * x[:, j]) + rng.standard_normal(n)
    return (x, y) if rng.random() < 0.5 else (y, x)


def _zipf_codes(count: int, n: int, rng: Generator) -> np.ndarray:
    shares = 1 / np.arange(1, count + 1)
    return rng.choice(count, n, p=shares / shares.sum())


def rare_labels(count: int, n_others: int, effect: float, n: int, rng: Generator) -> Sample:
    """Labels with shares like 1/rank, beside other columns. All but 100 shift y by ±effect."""
    codes, shifts = _zipf_codes(count, n, rng), rng.choice([-effect, effect], count)
    x = pd.DataFrame(rng.standard_normal((n, n_others))).add_prefix("noise ")
    x["label"] = pd.Categorical(codes)
    return x, shifts[codes] * (codes >= 100) + rng.standard_normal(n)


def two_labels(count: int, share: float, n: int, rng: Generator) -> Sample:
    """Two such columns. Where x is not among its 100 commonest, y copies it in a share of rows."""
    x, y = _zipf_codes(count, n, rng), _zipf_codes(count, n, rng)
    y = np.where((x >= 100) & (rng.random(n) < share), x, y)
    return tuple(pd.Series(pd.Categorical(codes)) for codes in (x, y))


# Name: the rows, the generator without its effect, and the effect.
PROBLEMS = {
    **{
        f"a pair in {d} columns": (2000, partial(pair_of_columns, d), 0.3)
        for d in (23, 24, 100, 129)
    },
    "300 labels": (20_000, partial(rare_labels, 300, 0), 0.2),
    "300 labels and two columns": (20_000, partial(rare_labels, 300, 2), 0.2),
    "3,000 labels": (20_000, partial(rare_labels, 3000, 0), 0.3),
    "300 labels a side": (20_000, partial(two_labels, 300), 0.1),
}


def _measure(problem: Problem, n: int, is_null: bool, trials: int, seed: int) -> list[Figure]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PooledLabelsWarning)
        rngs = np.random.default_rng(seed).spawn(trials)
        found = np.array([independence_test(*problem(n, r), rng=r, workers=1).pvalue for r in rngs])
    if is_null:
        return sizes(found)
    return [Figure("power", 0.05, np.mean(found <= 0.05), lowest=MIN_POWER)]


def wave(effect: float, n: int, rng: Generator) -> Sample:
    x = rng.standard_normal(n)
    return x, effect * np.sin(6 * x) + rng.standard_normal(n)


def _with_intercepts(x: np.ndarray, y: np.ndarray, rng: Generator) -> float:
    groups = np.arange(len(x)) // 20
    y = y + rng.standard_normal(len(x))[groups]
    return independence_test(x, y, rows=Groups(groups), workers=1).pvalue


def _with_a_walk(x: np.ndarray, y: np.ndarray, rng: Generator) -> float:
    y = y + 0.1 * rng.standard_normal(len(x)).cumsum()
    return independence_test(x, y, rows=TimeSeries(), workers=1).pvalue


# The rows of the last two depend on one another, so that the plain test cannot stand in.
WAVE_CALLS: dict[str, Callable[[np.ndarray, np.ndarray, Generator], float]] = {
    "given a number": lambda x, y, rng: independence_test(x, y, given=rng.random(len(x))).pvalue,
    "given a label": lambda x, y, rng: (
        independence_test(x, y, given=rng.random(len(x)) < 0.5).pvalue
    ),
    "pairwise, given": lambda x, y, rng: pairwise(x, y, given=rng.random(len(x))).pvalue[0, 0],
    "rows=Groups": _with_intercepts,
    "rows=TimeSeries": _with_a_walk,
}


def _measure_wave(test: str, trials: int, seed: int) -> list[Figure]:
    with warnings.catch_warnings(action="ignore"):
        rngs = np.random.default_rng(seed).spawn(trials)
        found = np.array([WAVE_CALLS[test](*wave(0.4, 1000, rng), rng) for rng in rngs])
    return [Figure("power", 0.05, np.mean(found <= 0.05), lowest=MIN_WAVE_POWER)]


def cells() -> Iterator[Cell]:
    for test in WAVE_CALLS:
        measure = partial(_measure_wave, test)
        yield Cell("no cliffs, power", test, "0.4·sin 6x + e", 1000, 300, measure)
    for name, (n, problem, effect) in PROBLEMS.items():
        for table, own in (("no cliffs, size", 0), ("no cliffs, power", effect)):
            measure = partial(_measure, partial(problem, own), n, not own)
            yield Cell(table, "independence_test", name, n, 300, measure)
