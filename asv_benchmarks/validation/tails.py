"""The size of `independence_test`'s closed form down to α = 1e-5.

Each sample is permuted many times. Under independence that gives p-values with the law that
fresh samples have, at a tenth of the cost.
"""

import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import optimize
from threadpoolctl import threadpool_limits

from fsic_fast._core._cells import harmonic_tail
from fsic_fast._core._permutations import random_orders
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._pair import as_pair
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._general._tail._grid import GridStatistic

from .figures import TAIL_LEVELS, Cell, Figure, tail_sizes
from .problems import MORE_NULLS, NULLS

ORDERS_PER_SAMPLE = 2000
CELLS = (
    *[("Gaussian, 1+1", n) for n in (20, 100, 1000)],
    *[(name, 200) for name in (*list(NULLS)[3:8], *MORE_NULLS)],
)


def _critical_value(alpha: float, entropy: float) -> float:
    return optimize.brentq(lambda value: harmonic_tail(value, entropy) - np.log(alpha), 0, 40)


def rejections(name: str, n: int, trials: int, seed: int) -> np.ndarray:
    """Count the rejections at each of `TAIL_LEVELS`."""
    rng, counts = (
        np.random.default_rng([seed, n, zlib.crc32(name.encode())]),
        np.zeros(len(TAIL_LEVELS)),
    )
    with threadpool_limits(1):
        for _ in range(trials // ORDERS_PER_SAMPLE):
            x, y = (NULLS | MORE_NULLS)[name](n, rng)
            pair = as_pair(x, y, "raise", max_levels=MAX_GENERAL_LEVELS)
            plan = plan_grid(pair, pair, n)
            statistic = GridStatistic(plan.summarise(plan.sums(pair, 1, will_merge=False), pair), n)
            if not statistic.constant_sides:
                orders = random_orders(
                    rng.integers(2**63, size=ORDERS_PER_SAMPLE, dtype="u8"), n, 1
                )
                values = statistic.permuter().prepare(1)(orders)
                counts += [
                    (values >= _critical_value(a, statistic.entropy)).sum() for a in TAIL_LEVELS
                ]
    return counts


def _measure(name: str, n: int, trials: int, seed: int) -> list[Figure]:
    trials = max(trials // ORDERS_PER_SAMPLE, 1) * ORDERS_PER_SAMPLE
    return tail_sizes(rejections(name, n, trials, seed), trials)


def cells() -> Iterator[Cell]:
    for name, n in CELLS:
        yield Cell("far tail", "independence_test", name, n, 10**6, partial(_measure, name, n))
