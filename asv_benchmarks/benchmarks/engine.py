"""The streaming pass, through `nfsic` with given locations."""

from functools import partial
from typing import ClassVar

import numpy as np

from fsic_fast import nfsic

from .common import extra_megabytes, gaussian_problem, numpy_nfsic, speedup

SHAPES = {"1+1": (1_000_000, 1, 1), "90+1": (400_000, 90, 1), "2000+1878": (10_000, 2000, 1878)}


class Engine:
    params = tuple(SHAPES)
    param_names = ("columns",)
    timeout = 300

    def setup(self, shape: str) -> None:
        self.x, self.y, self.locations = gaussian_problem(*SHAPES[shape])
        self.test = partial(nfsic, self.x, self.y, locations=self.locations, workers=1)

    def time_one_thread(self, shape: str) -> None:
        self.test()

    def peakmem_one_thread(self, shape: str) -> None:
        self.test()

    def track_speedup_over_numpy(self, shape: str) -> float:
        return speedup(self.test, partial(numpy_nfsic, self.x, self.y, self.locations), rounds=20)

    def track_speedup_of_two_threads(self, shape: str) -> float:
        return speedup(partial(self.test, workers=2), self.test, rounds=40)


class Shapes:
    params: ClassVar = [[1, 3, 10, 32, 100, 256], [1, 12, 300]]
    param_names = ("J", "columns")
    timeout = 300

    def track_speedup_over_numpy(self, n_locations: int, d: int) -> float:
        n = 20_000_000 // (10 * n_locations + d)
        x, y, locations = gaussian_problem(n, d, d, n_locations)
        ours = partial(nfsic, x, y, locations=locations, method="asymptotic", workers=1)
        return speedup(ours, partial(numpy_nfsic, x, y, locations), rounds=3)


class Memory:
    params: ClassVar = [[10**6, 10**7], ["float64", "float32", "int16"]]
    param_names = ("n", "dtype")
    unit = "MB"

    def track_extra_memory(self, n: int, dtype: str) -> float:
        x, y, locations = gaussian_problem(n, 3, 1)
        x, y = np.asfortranarray(x, dtype=dtype), y.astype(dtype)
        nfsic(x[:1000], y[:1000], locations=locations)
        return extra_megabytes(partial(nfsic, x, y, locations=locations))
