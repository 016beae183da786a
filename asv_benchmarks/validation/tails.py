"""The size of `independence_test`'s closed form down to α = 1e-5.

Each sample is permuted many times. Under independence that gives p-values with the law that
fresh samples have, at a tenth of the cost.
"""

import argparse
import multiprocessing
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import optimize
from threadpoolctl import threadpool_limits

from fsic_fast._api._on_grids import GridPlanner
from fsic_fast._core._cells import harmonic_tail
from fsic_fast._core._permutations import random_orders
from fsic_fast._sources._base import run_pass
from fsic_fast._sources._memory import MemorySource
from fsic_fast._statistics._grid import GridStatistic

from .problems import MORE_NULLS, NULLS

LEVELS = (0.05, 0.01, 1e-3, 1e-4, 1e-5)
ORDERS_PER_SAMPLE = 2000


def _critical_value(alpha: float, entropy: float) -> float:
    return optimize.brentq(lambda value: harmonic_tail(value, entropy) - np.log(alpha), 0, 40)


def rejections(name: str, n: int, trials: int, seed: int) -> np.ndarray:
    """Count the rejections at each of `LEVELS`."""
    rng, counts = np.random.default_rng([seed, n, zlib.crc32(name.encode())]), np.zeros(len(LEVELS))
    with threadpool_limits(1):
        for _ in range(trials // ORDERS_PER_SAMPLE):
            source = MemorySource(*(NULLS | MORE_NULLS)[name](n, rng), "raise")
            run = run_pass(source, GridPlanner(), rng, 1)
            statistic = GridStatistic(run.plan.summarise(run.tally.sums, run.tally.rows), n)
            if not statistic.constant_sides:
                orders = random_orders(
                    rng.integers(2**63, size=ORDERS_PER_SAMPLE, dtype="u8"), n, 1
                )
                values = statistic.permuter().prepare(1)(orders)
                counts += [
                    (values >= _critical_value(a, statistic.grid.entropy)).sum() for a in LEVELS
                ]
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nulls", nargs="+", default=list(NULLS | MORE_NULLS))
    parser.add_argument("--rows", nargs="+", type=int, default=[20, 100, 1000])
    parser.add_argument("--trials", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=2017)
    options = parser.parse_args()
    cells = [(name, n) for name in options.nulls for n in options.rows]
    count = partial(rejections, trials=options.trials, seed=options.seed)
    print(f"| size/α, {options.trials:,} trials | n | {' | '.join(f'{a:g}' for a in LEVELS)} |")
    print("| --- " * (2 + len(LEVELS)) + "|")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for (name, n), counts in zip(
            cells, pool.map(count, *zip(*cells, strict=True)), strict=True
        ):
            ratios = " | ".join(f"{ratio:.2f}" for ratio in counts / options.trials / LEVELS)
            print(f"| {name} | {n:,} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
