"""FSIC, HSIC, RDC, and sparse input."""

from functools import partial

import numpy as np
from scipy import sparse

import fsic_fast as ff

from .common import extra_megabytes, hyppo_hsic, speedup

TESTS = {
    "fsic": ff.fsic,
    "hsic": ff.hsic,
    "nystrom": partial(ff.hsic, approximation="nystrom"),
    "fourier": partial(ff.hsic, approximation="fourier"),
    "rdc": ff.rdc,
}


class Baselines:
    params = tuple(TESTS)
    param_names = ("test",)

    def setup(self, name: str) -> None:
        x, y = ff.datasets.make_sg(4000, n_features=5, rng=0)
        self.test = partial(TESTS[name], x, y, rng=0, workers=1)

    def time_test(self, name: str) -> None:
        self.test()

    def peakmem_test(self, name: str) -> None:
        self.test()


class ExactHSIC:
    timeout = 600

    def track_speedup_over_hyppo(self) -> float:
        x, y = ff.datasets.make_sg(4000, n_features=5, rng=0)
        return speedup(
            partial(ff.hsic, x, y, rng=0, workers=1), partial(hyppo_hsic, x, y), rounds=5
        )

    def track_extra_megabytes_at_50000_rows(self) -> float:
        return extra_megabytes(partial(ff.hsic, *ff.datasets.make_sg(50_000, n_features=5, rng=0)))


class Sparse:
    def track_speedup_over_dense(self) -> float:
        """1% of 2000+2000 columns are filled."""
        rng = np.random.default_rng(0)
        x, y = (np.maximum(rng.random((20_000, 2000)) - 0.99, 0) for _ in "xy")
        test = partial(
            ff.nfsic, locations=ff.random_locations(x, y, rng=0), method="asymptotic", workers=1
        )
        return speedup(partial(test, sparse.csr_array(x), sparse.csr_array(y)), partial(test, x, y))
