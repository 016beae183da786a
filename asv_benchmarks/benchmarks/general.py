"""independence_test."""

from functools import partial

import numpy as np
from scipy import sparse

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


class Scaling:
    params = (1, 5)
    param_names = ("columns",)
    timeout = 600

    def call(self, n: int, d: int) -> partial:
        return partial(
            independence_test, *datasets.make_sg(n, n_features=d, rng=0), rng=0, workers=1
        )

    def track_cost_of_100000_rows_over_10000(self, d: int) -> float:
        return speedup(self.call(10**4, d), self.call(10**5, d), rounds=3)

    def track_cost_of_a_million_rows_over_100000(self, d: int) -> float:
        return speedup(self.call(10**5, d), self.call(10**6, d), rounds=1)

    def track_extra_megabytes_at_a_million_rows(self, d: int) -> float:
        return extra_megabytes(self.call(10**6, d))
