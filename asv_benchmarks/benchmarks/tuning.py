"""The search for locations, and the whole tuned test."""

from functools import partial

import numpy as np

from fsic_fast import datasets, nfsic
from fsic_fast._core._moments import accumulate
from fsic_fast._data._schema import Schema
from fsic_fast._published._tuning._objective import objective
from fsic_fast._published._tuning._space import Placement, WarpedSpace

from .common import hyppo_hsic, speedup

# The most rows that the search takes at each width.
TRAINING = {"1+1": (16_384, 1, 1), "90+1": (16_384, 90, 1), "2000+1878": (2163, 2000, 1878)}


class Gradient:
    params = tuple(TRAINING)
    param_names = ("columns",)

    def setup(self, shape: str) -> None:
        n, *widths = TRAINING[shape]
        rng = np.random.default_rng(0)
        x, y = (WarpedSpace(rng.standard_normal((n, d)), Schema(d)) for d in widths)
        at_x, at_y = (
            Placement(side.rows[:10], np.full(10, np.log(side.typical_width)), 0 * side.rows[0])
            for side in (x, y)
        )
        self.objective = partial(objective, x, y, at_x, at_y, 1)
        self.engine = partial(accumulate, x.bind(at_x), y.bind(at_y), np.empty(0, np.int64), 1)

    def time_objective(self, shape: str) -> None:
        self.objective()

    def track_engine_passes(self, shape: str) -> float:
        return speedup(self.engine, self.objective, rounds=100)


class TunedTest:
    params = ("SG", "Sin 6")
    param_names = ("problem",)
    timeout = 600

    def setup(self, problem: str) -> None:
        is_null = problem == "SG"
        make = datasets.make_sg if is_null else partial(datasets.make_sin, frequency=6)
        self.x, self.y = make(4000, rng=0)
        self.test = partial(nfsic, self.x, self.y, rng=0, workers=1)
        self.test()

    def time_nfsic(self, problem: str) -> None:
        self.test()

    def peakmem_nfsic(self, problem: str) -> None:
        self.test()

    def track_speedup_over_hyppo(self, problem: str) -> float:
        return speedup(self.test, partial(hyppo_hsic, self.x, self.y), rounds=5)
