"""Tests that model the rows."""

import warnings
from functools import partial

import numpy as np
from scipy import signal

from fsic_fast import Groups, TimeSeries, independence_test, pairwise

from .common import speedup

GROUP_SIZES = {"groups": 20, "groups of two": 2}


def dependent_rows(model: str, n: int, width: int) -> tuple[np.ndarray, TimeSeries | Groups]:
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((n, width))
    if model in GROUP_SIZES:
        labels = np.arange(n) // GROUP_SIZES[model]
        return noise + rng.standard_normal((n, width))[labels], Groups(labels)
    return signal.lfilter([1], [1, -0.9 * (model == "series")], noise, axis=0), TimeSeries()


class Rows:
    params = ("series", "independent", *GROUP_SIZES)
    param_names = ("rows",)
    timeout = 600

    def setup(self, model: str) -> None:
        warnings.simplefilter("ignore")
        self.table, self.rows = dependent_rows(model, 1000, 300)
        self.sides = self.table.T[:2].copy()
        self.test = partial(independence_test, *self.sides, rows=self.rows, workers=1)

    def time_test(self, model: str) -> None:
        self.test()

    def time_pairwise(self, model: str) -> None:
        pairwise(self.table, rows=self.rows, workers=1)

    def track_cost_over_plain(self, model: str) -> float:
        return speedup(self._single("independent"), self.test, rounds=50)

    def track_default_cost_over_plain(self, model: str) -> float:
        return speedup(self._single("independent"), self._single(None), rounds=50)

    def track_pairwise_cost_over_plain(self, model: str) -> float:
        return speedup(self._screen("independent"), self._screen(self.rows), rounds=2)

    def track_pairwise_default_cost_over_plain(self, model: str) -> float:
        return speedup(self._screen("independent"), self._screen(None), rounds=2)

    def _single(self, rows: object) -> partial:
        return partial(independence_test, *self.sides, rows=rows, workers=1)

    def _screen(self, rows: object) -> partial:
        return partial(pairwise, self.table, rows=rows, workers=1)

    def track_cost_of_a_million_rows_over_a_tenth(self, model: str) -> float:
        tables = (dependent_rows(model, n, 2) for n in (10**5, 10**6))
        tests = (
            partial(independence_test, *table.T, rows=rows, workers=1) for table, rows in tables
        )
        return speedup(*tests, rounds=3)


class BesideHyppo:
    timeout = 900

    def track_speedup_over_dcorrx(self) -> float:
        from hyppo.time_series import DcorrX

        table, rows = dependent_rows("series", 1000, 2)
        ours = partial(independence_test, *table.T, rows=rows, workers=1)
        return speedup(ours, partial(DcorrX().test, table[:, :1], table[:, 1:]), rounds=1)
