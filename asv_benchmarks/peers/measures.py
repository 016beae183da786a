"""The time that each contender takes for some rows, and to reach some power."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np

from ..benchmarks.common import best_times
from ..validation.problems import PROBLEMS
from .contenders import CONTENDERS

ROWS = (30, 100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000)
# Steps of √2, up to 128,000 rows.
ROWS_TRIED = tuple(round(125 * 2 ** (step / 2)) for step in range(-2, 21))
POWER, ALPHA = 0.9, 0.05
# A contender gets no more rows once a call takes this many seconds.
LONGEST_CALL = 0.25
TIMED_SAMPLES = 5


class Effort(NamedTuple):
    """The fewest rows that give the power, or the most that were tried, and one call's time."""

    n: int
    seconds: float
    has_power: bool


def draw_sample(problem: str, n: int, trial: int) -> list[np.ndarray]:
    rng = np.random.default_rng([2017, n, trial])
    return [np.ascontiguousarray(side).reshape(n, -1) for side in PROBLEMS[problem](n, rng)]


def time_curves() -> dict[str, dict[int, float]]:
    """At each n the contenders take turns, after one call each to warm up."""
    curves: dict[str, dict[int, float]] = {name: {} for name in CONTENDERS}
    for n in ROWS:
        names = [name for name in curves if max(curves[name].values(), default=0) < LONGEST_CALL]
        sample = draw_sample("Gaussian, 1+1", n, 0)
        times = best_times(*(partial(CONTENDERS[name], *sample) for name in names), rounds=5)
        for name, seconds in zip(names, times, strict=True):
            curves[name][n] = seconds
    return curves


def rows_for_power(name: str, problem: str, trials: int) -> tuple[int, bool]:
    np.random.seed(2017)  # noqa: NPY002 (causal-learn draws from the global generator)
    for n in ROWS_TRIED:
        misses, seconds = 0, []
        while len(seconds) < trials and misses <= round((1 - POWER) * trials):
            sample, start = draw_sample(problem, n, len(seconds)), time.process_time()
            misses += not CONTENDERS[name](*sample) <= ALPHA
            seconds.append(time.process_time() - start)
        has_power = misses <= round((1 - POWER) * trials)
        if has_power or min(seconds) > LONGEST_CALL:
            break
    return n, has_power


def efforts(problem: str, rows: dict[str, tuple[int, bool]]) -> dict[str, Effort]:
    """Time each contender at its own rows, on dependent samples, as some then work harder."""
    times = [
        best_times(
            *(partial(CONTENDERS[name], *draw_sample(problem, rows[name][0], i)) for name in rows),
            rounds=2,
        )
        for i in range(TIMED_SAMPLES)
    ]
    return {
        name: Effort(n, seconds, has_power)
        for (name, (n, has_power)), seconds in zip(rows.items(), np.mean(times, 0), strict=True)
    }
