"""independence_test."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, stats

from fsic_fast import datasets, independence_test

from .common import extra_megabytes, hyppo_hsic, speedup


def make_input(name: str) -> tuple[np.ndarray, np.ndarray]:
    n, d = (4000, int(name.split("+")[0])) if name in ("1+1", "5+5") else (2000, 500)
    x, y = datasets.make_sg(n, n_features=d, rng=0)
    return (x * (x > 2), y * (y > 2)) if "sparse" in name else (x, y)


class General:
    params = ("1+1", "5+5", "500+500", "500+500 sparse", "500+500 sparse, as dense")
    param_names = ("columns",)
    timeout = 600

    def setup(self, name: str) -> None:
        self.dense = make_input(name)
        given = map(sparse.csr_array, self.dense) if name.endswith("sparse") else self.dense
        self.test = partial(independence_test, *given, rng=0, workers=1)

    def time_test(self, name: str) -> None:
        self.test()

    def peakmem_test(self, name: str) -> None:
        self.test()

    def track_speedup_over_hyppo(self, name: str) -> float:
        return speedup(self.test, partial(hyppo_hsic, *self.dense), rounds=3)


def gaussian_sides(shape: str) -> tuple[np.ndarray, np.ndarray]:
    n, d = map(int, shape.split("x"))
    x, y = np.random.default_rng(1).standard_normal((2, n, d))
    return x.squeeze(), y.squeeze()


class BesideScipy:
    """Whole calls on rows x columns a side. From a million rows, SciPy runs `pearsonr`."""

    params = (
        *(f"{n}x1" for n in (30, 100, 499, 1000, 10_000, 100_000, 4_000_000)),
        *("4000x5", "400000x5"),
    )
    param_names = ("shape",)
    timeout = 600

    def setup(self, shape: str) -> None:
        self.sides = gaussian_sides(shape)
        self.test = partial(independence_test, *self.sides, workers=1)

    def time_test(self, shape: str) -> None:
        self.test()

    def track_cost_over_scipy(self, shape: str) -> float:
        n = len(self.sides[0])
        correlation = partial(stats.pearsonr if n >= 10**6 else stats.spearmanr, *self.sides)
        return speedup(correlation, self.test, rounds=200 if n <= 10_000 else 7)

    def track_cost_over_scipy_if_dependent(self, shape: str) -> float:
        x, y = self.sides
        self.sides = x, x + y
        self.test = partial(independence_test, *self.sides, workers=1)
        return self.track_cost_over_scipy(shape)


class Findings:
    """What is worked out on demand."""

    params = ("100x1", "1000x1", "100000x1", "4000x5")
    param_names = ("shape",)

    def setup(self, shape: str) -> None:
        x, noise = gaussian_sides(shape)
        self.test = partial(independence_test, x, x**2 + noise, workers=1)

    def time_effect_size(self, shape: str) -> float:
        return self.test().effect_size

    def time_printing(self, shape: str) -> str:
        return repr(self.test())


class Large:
    params = ("100000x1", "1000000x1", "4000000x1", "100000x5", "1000000x5", "20000x50")
    param_names = ("shape",)
    timeout = 600

    def setup(self, shape: str) -> None:
        self.test = partial(independence_test, *gaussian_sides(shape))

    def time_test(self, shape: str) -> None:
        self.test(workers=1)

    def track_speedup_of_two_threads(self, shape: str) -> float:
        return speedup(partial(self.test, workers=2), partial(self.test, workers=1), rounds=15)

    def track_extra_megabytes(self, shape: str) -> float:
        return extra_megabytes(partial(self.test, workers=1))


class ColumnTypes:
    params = (("rounded", "binary", "categorical"), (100, 10_000, 1_000_000))
    param_names = ("type", "rows")

    def track_cost_over_untied(self, kind: str, n: int) -> float:
        untied = [pd.Series(side) for side in gaussian_sides(f"{n}x1")]
        convert = {
            "rounded": lambda side: side.round(1),
            "binary": lambda side: side > 0,
            "categorical": lambda side: (side * 1000 // 1 % 5).astype("category"),
        }[kind]
        tests = (partial(independence_test, *s, workers=1) for s in (untied, map(convert, untied)))
        return speedup(*tests, rounds=30)
