"""Fair timing, and the inputs that the benchmarks share."""

import runpy
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from threadpoolctl import threadpool_limits

from fsic_fast import Gaussian, Locations

# By path, so that `asv continuous` times the installed commit and not the checkout.
reference = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "tests/reference.py")))


def best_times(*calls: Callable[[], object], rounds: int = 9) -> list[float]:
    """Time the calls in turn, with one BLAS thread, and return the best of each."""
    times = np.empty((rounds + 1, len(calls)))
    with threadpool_limits(1, user_api="blas"):
        for lap in times:
            for index, call in enumerate(calls):
                start = time.perf_counter()
                call()
                lap[index] = time.perf_counter() - start
    return times[1:].min(axis=0).tolist()


def speedup(ours: Callable[[], object], theirs: Callable[[], object], rounds: int = 9) -> float:
    our_time, their_time = best_times(ours, theirs, rounds=rounds)
    return their_time / our_time


def gaussian_problem(
    n: int, dx: int, dy: int, n_locations: int = 10
) -> tuple[np.ndarray, np.ndarray, Locations]:
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((n, dx)), rng.standard_normal((n, dy))
    v, w = rng.standard_normal((n_locations, dx)), rng.standard_normal((n_locations, dy))
    return x, y, Locations(v, w, Gaussian(dx**0.5), Gaussian(dy**0.5))


def numpy_nfsic(x: np.ndarray, y: np.ndarray, locations: Locations) -> tuple[float, float]:
    widths = locations.kernel_x.bandwidth, locations.kernel_y.bandwidth
    return reference.nfsic(x, y, locations.v, locations.w, *widths)


def extra_megabytes(call: Callable[[], object]) -> float:
    """Return how far the call raises the process's resident memory (Linux only)."""

    def read(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) * 1024 / 1e6

    if not Path("/proc/self/clear_refs").exists():
        return float("nan")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = read("VmRSS:")
    call()
    return read("VmHWM:") - before


def hyppo_hsic(x: np.ndarray, y: np.ndarray) -> object:
    """Run hyppo's fast default, a χ² approximation."""
    from hyppo.independence import Hsic

    return Hsic().test(x, y, workers=1, auto=True)
