"""The general test beside the correlation that it replaces, as whole default calls."""

from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy import stats

import fsic_fast as ff
from fsic_fast._core._runtime import supported_targets

from .common import speedup
from .instruction_sets import in_new_process


def draws(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape)


def single(n: int, decimals: int | None = None) -> tuple:
    """Some samples need a closer look at their rows, so short ones are many."""
    samples = draws(min(200, 1 + 10**6 // n), 2, n)
    samples = samples if decimals is None else samples.round(decimals)
    return (
        lambda **options: [ff.independence_test(*own, **options) for own in samples],
        lambda: [stats.pearsonr(*own) for own in samples],
    )


def groups() -> tuple:
    (x, y), labels = draws(2, 5000, 200), np.arange(10**6) // 200
    return partial(ff.groupwise, x.ravel(), y.ravel(), labels), partial(
        stats.spearmanrho, x, y, axis=1
    )


def target() -> tuple:
    from sklearn.feature_selection import f_regression

    x, y = draws(100_000, 200), draws(100_000)
    return partial(ff.pairwise, x, y), partial(f_regression, x, y)


def all_pairs(kind: str) -> tuple:
    """In some tables a column follows the order of the rows by chance, so there are several."""
    tables = numbers = draws(4, 1000, 600)
    if kind == "gaps":
        tables = np.where(np.random.default_rng(0).random(numbers.shape) < 0.02, np.nan, numbers)
    elif kind == "labels":
        tables = [
            pd.DataFrame(own * 1000 // 1 % 5).astype(str).astype("category") for own in numbers
        ]
    return (
        lambda **options: [ff.pairwise(own, **options) for own in tables],
        lambda: [np.corrcoef(own, rowvar=False) for own in numbers],
    )


# Each makes our call and its peer's.
CASES = {
    **{f"{n} rows": partial(single, n) for n in (100, 1000, 10_000, 100_000, 4_000_000)},
    "1000 rounded rows": partial(single, 1000, 2),
    "groups": groups,
    "target": target,
    **{f"pairs of {kind}": partial(all_pairs, kind) for kind in ("numbers", "gaps", "labels")},
}


def cost_over_peer(case: str) -> float:
    ours, theirs = CASES[case]()
    return speedup(theirs, partial(ours, workers=1), rounds=7)


class BesideCorrelations:
    """The targets are 1 for single tests, and 0.5 on 4,000,000 rows; 2.5 for groups; 4 against a
    target; and 12, 30 and 20 for pairs of numbers, of gaps and of labels."""

    params: ClassVar = [list(CASES), ["best", "avx2"]]
    param_names = ("case", "instructions")
    timeout = 300

    def setup(self, case: str, instructions: str) -> None:
        if instructions == "avx2" and "avx2" not in supported_targets():
            raise NotImplementedError  # asv skips the benchmark

    def track_cost_over_peer(self, case: str, instructions: str) -> float:
        return in_new_process(cost_over_peer, case, instructions)


THREADED = {
    "8000000 rows": lambda: partial(ff.independence_test, *draws(2, 8_000_000)),
    "5+5": lambda: partial(ff.independence_test, *draws(2, 1_000_000, 5)),
    **{
        case: lambda case=case: CASES[case]()[0]
        for case in ("groups", "target", "pairs of numbers")
    },
}


class TwoThreads:
    """The target is 1.7."""

    params = tuple(THREADED)
    param_names = ("case",)
    timeout = 300

    def track_speedup(self, case: str) -> float:
        call = THREADED[case]()
        return speedup(partial(call, workers=2), partial(call, workers=1))


class TopPairs:
    params = ("300x12000", "1000x20000")
    param_names = ("shape",)
    timeout = 1800
    number = repeat = rounds = 1

    def setup(self, shape: str) -> None:
        self.table = draws(*map(int, shape.split("x")))

    def time_top_pairs(self, shape: str) -> None:
        ff.top_pairs(self.table)

    def peakmem_top_pairs(self, shape: str) -> None:
        ff.top_pairs(self.table)
