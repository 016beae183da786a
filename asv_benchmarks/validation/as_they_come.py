"""Calls with no options, on tables that are ordered, joined, sorted or carry ids."""

import math
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import signal

import fsic_fast as ff

from .figures import Cell, Figure
from .problems import Sample


def autoregression(slope: float, n: int, rng: Generator) -> np.ndarray:
    """Return two unrelated series. With the slope 1 they are random walks."""
    return signal.lfilter([1], [1, -slope], rng.standard_normal((2, n + 200)))[:, 200:]


def volatile(n: int, rng: Generator) -> np.ndarray:
    return np.exp(0.25 * autoregression(0.95, n, rng)) * rng.standard_normal((2, n))


def seasons(n: int, rng: Generator) -> np.ndarray:
    phases = 2 * np.pi * (np.arange(n) / 12 + rng.random((2, 1)))
    return np.sin(phases) + 0.7 * rng.standard_normal((2, n))


def panel(n_firms: int, by: str, n: int, rng: Generator) -> np.ndarray:
    firms = np.arange(n) % n_firms if by == "date" else np.arange(n) * n_firms // n
    return rng.standard_normal((2, n_firms))[:, firms] + rng.standard_normal((2, n))


def some_twice(n: int, rng: Generator) -> np.ndarray:
    n_distinct = round(n / 1.05)
    return rng.standard_normal((2, n_distinct))[:, rng.permutation(n) % n_distinct]


def join(n: int, rng: Generator) -> np.ndarray:
    return rng.standard_normal((2, n // 5))[:, rng.integers(n // 5, size=n)]


def join_of_integers(n: int, rng: Generator) -> Sample:
    x, y = join(n, rng)
    return np.round(200 * x), y > 0


def join_of_two_levels(n: int, rng: Generator) -> Sample:
    """A store's size, against the sales of its days."""
    size, level = join(n, rng)
    return size, level + rng.standard_normal(n)


def linear(slope: float, n: int, rng: Generator) -> np.ndarray:
    x, e = rng.standard_normal((2, n))
    return np.array([x, slope * x + e])


def sorted_by(side: int, n: int, rng: Generator) -> np.ndarray:
    both = linear(0.3, n, rng)
    return both[:, both[side].argsort()]


def sorted_by_a_third(n: int, rng: Generator) -> np.ndarray:
    return 0.7 * np.sort(rng.standard_normal(n)) + rng.standard_normal((2, n))


def stacked(n: int, rng: Generator) -> Sample:
    is_second = np.arange(n) >= n // 2
    return np.where(is_second, "new", "old"), 0.6 * is_second + rng.standard_normal(n)


def three_times(n: int, rng: Generator) -> np.ndarray:
    return linear(0.12, n // 3, rng)[:, rng.permutation(n) % (n // 3)]


def ids(n: int, rng: Generator) -> Sample:
    codes = rng.integers(500, size=n)
    return codes, 0.2 * rng.standard_normal(500)[codes] + rng.standard_normal(n)


def linked_walks(n: int, rng: Generator) -> np.ndarray:
    return linear(0.3, n, rng).cumsum(axis=1)


def in_a_stream(x: Any, y: Any) -> float:
    batches = ((x[i : i + 5000], y[i : i + 5000]) for i in range(0, len(x), 5000))
    return ff.independence_stream(batches, rng=0, workers=1).pvalue


def given_noise(x: Any, y: Any) -> float:
    noise = np.random.default_rng(0).random(len(x))
    return ff.independence_test(x, y, given=noise, workers=1).pvalue


def every_third(x: np.ndarray, y: np.ndarray, *, drops: bool) -> float:
    rows = slice(None, None, 3 if drops else 1)
    x = np.where(np.arange(len(x)) % 3, np.nan, x)
    return ff.independence_test(x[rows], y[rows], rows=ff.TimeSeries(), nan_policy="omit").pvalue


CALLS: dict[str, Callable[[Any, Any], float]] = {
    "independence_test": lambda x, y: ff.independence_test(x, y, rng=0, workers=1).pvalue,
    "pairwise": lambda x, y: ff.pairwise(pd.Series(x), pd.Series(y), workers=1).pvalue.item(),
    "independence_stream": in_a_stream,
    "given noise": given_noise,
    "TimeSeries, every third row": partial(every_third, drops=False),
    "TimeSeries, gaps dropped": partial(every_third, drops=True),
}
IN_MEMORY, GAPS = ("independence_test", "pairwise", "given noise"), tuple(CALLS)[-2:]


class Case(NamedTuple):
    draw: Callable[[int, Generator], Any]
    n: int
    # The largest size, or the least power.
    limit: float
    calls: tuple[str, ...] = IN_MEMORY


NULLS = {
    **{f"AR({s})": Case(partial(autoregression, s), 1000, 0.07) for s in (0.3, 0.9)},
    "AR(0.9), short": Case(partial(autoregression, 0.9), 100, 0.12),
    "AR(0.95)": Case(partial(autoregression, 0.95), 60_000, 0.08, ("independence_stream",)),
    "random walks": Case(partial(autoregression, 1), 1000, 0.08, IN_MEMORY + GAPS),
    "volatile spells": Case(volatile, 1000, 0.08),
    "a shared season": Case(seasons, 1000, 0.12),
    "50 firms, by date": Case(partial(panel, 50, "date"), 1000, 0.12),
    "50 firms, by firm": Case(partial(panel, 50, "firm"), 1000, 0.12),
    "5% of the rows twice": Case(some_twice, 1000, 0.07),
    "a join": Case(join, 2500, 0.08),
    "a long join": Case(join, 60_000, 0.08, ("independence_stream",)),
    "a join of integers and a flag": Case(join_of_integers, 2500, 0.08),
    "a join of two levels": Case(join_of_two_levels, 2500, 0.08, IN_MEMORY[:2]),
}
ALTERNATIVES = {
    "y = 0.3x + e, sorted by x": Case(partial(sorted_by, 0), 200, 0.85),
    "y = 0.3x + e, sorted by y": Case(partial(sorted_by, 1), 200, 0.85),
    "sorted by a common cause": Case(sorted_by_a_third, 200, 0.85),
    "two stacked samples": Case(stacked, 200, 0.85),
    "y = 0.12x + e, each row three times": Case(three_times, 3000, 0.75),
    "500 integer ids": Case(ids, 5000, 0.9),
    "walks with linked steps": Case(linked_walks, 900, 0.9, IN_MEMORY + GAPS),
}


def pvalues(call: str, name: str, trials: int, seed: int) -> np.ndarray:
    case, rng = (
        (NULLS | ALTERNATIVES)[name],
        np.random.default_rng([seed, zlib.crc32(name.encode())]),
    )
    with warnings.catch_warnings(action="ignore", category=ff.exceptions.PoorFitWarning):
        return np.array([CALLS[call](*case.draw(case.n, own)) for own in rng.spawn(trials)])


def _measure(call: str, name: str, trials: int, seed: int) -> list[Figure]:
    found = pvalues(call, name, trials, seed)
    if name in ALTERNATIVES:
        return [Figure("power", 0.05, np.mean(found <= 0.05), lowest=ALTERNATIVES[name].limit)]
    limits = {0.05: NULLS[name].limit, 0.01: math.nan}
    return [Figure("size", a, np.mean(found <= a), highest=limit) for a, limit in limits.items()]


def cells() -> Iterator[Cell]:
    for table, cases in (("as they come", NULLS), ("as they come, found", ALTERNATIVES)):
        for name, case in cases.items():
            for call in case.calls:
                trials = 300 if case.n > 3000 else 500
                yield Cell(table, call, name, case.n, trials, partial(_measure, call, name))
