"""The streaming pass, through `nfsic` with given locations."""

from functools import partial
from typing import ClassVar

import numpy as np

from fsic_fast import Gaussian, Locations, nfsic, optimize_locations

from .common import extra_megabytes, gaussian_problem, numpy_nfsic, speedup
from .limits import against_limits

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

    def track_share_of_the_binding_limit(self, shape: str) -> float:
        """The target is 0.7."""
        return against_limits(self.test, self.x, self.y, len(self.locations)).share

    def track_speedup_of_two_threads(self, shape: str) -> float:
        return speedup(partial(self.test, workers=2), self.test, rounds=40)


class Shapes:
    """The speedup on plain input of one shape, and the least among awkward inputs.

    The targets are 2 at J = 100; at J = 256, 1.5 for 12 columns and 1.3 for 300.
    """

    params: ClassVar = [[1, 10, 32, 100, 256], [1, 12, 300, 2000]]
    param_names = ("J", "columns")
    timeout = 600

    def track_speedup_over_numpy(self, n_locations: int, d: int) -> float:
        x, y, locations = shape_problem(n_locations, d)
        ours = partial(nfsic, x, y, locations=locations, method="asymptotic", workers=1)
        return speedup(ours, partial(numpy_nfsic, x, y, locations))

    def track_least_speedup_over_numpy(self, n_locations: int, d: int) -> float:
        return min(awkward_speedups(n_locations, d).values())


class ShapeTimes:
    params: ClassVar = [[1, 32, 256], [1, 12, 300], ["C", "F"]]
    param_names = ("J", "columns", "order")

    def setup(self, n_locations: int, d: int, order: str) -> None:
        x, y, locations = gaussian_problem(20_000, d, d, n_locations)
        x, y = np.asarray(x, order=order), np.asarray(y, order=order)
        self.test = partial(nfsic, x, y, locations=locations, method="asymptotic", workers=1)

    def time_nfsic(self, *shape: object) -> None:
        self.test()


def shape_problem(n_locations: int, d: int) -> tuple[np.ndarray, np.ndarray, Locations]:
    return gaussian_problem(30_000_000 // (10 * n_locations + 2 * d + 50), d, d, n_locations)


def awkward_speedups(n_locations: int, d: int) -> dict[str, float]:
    x, y, plain = shape_problem(n_locations, d)
    narrow = Locations(x[:n_locations], y[:n_locations], *[Gaussian(d**0.5 / 30)] * 2)
    tuned = optimize_locations(x[:600], y[:600], n_locations=n_locations, maxiter=0, rng=0)
    # Name: (x, y, our locations, the reference's). It has no warp, so its task is the easier one.
    cases = {
        "plain": (x, y, plain, plain),
        "float32": (x.astype(np.float32), y.astype(np.float32), plain, plain),
        "Fortran": (np.asfortranarray(x), np.asfortranarray(y), plain, plain),
        "narrow": (x, y, narrow, narrow),
        "tuned": (x, y, tuned, plain),
    }
    return {
        name: speedup(
            partial(nfsic, a, b, locations=ours, method="asymptotic", workers=1),
            partial(numpy_nfsic, a, b, theirs),
            rounds=5,
        )
        for name, (a, b, ours, theirs) in cases.items()
    }


class Memory:
    params: ClassVar = [[10**6, 10**7], ["float64", "float32", "int16"]]
    param_names = ("n", "dtype")
    unit = "MB"

    def track_extra_memory(self, n: int, dtype: str) -> float:
        x, y, locations = gaussian_problem(n, 3, 1)
        x, y = np.asfortranarray(x, dtype=dtype), y.astype(dtype)
        nfsic(x[:1000], y[:1000], locations=locations)
        return extra_megabytes(partial(nfsic, x, y, locations=locations))
