"""How many threads a call may use, and a pool of them for work that NumPy does."""

import functools
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from fsic_fast._core import _fork
from fsic_fast._core._cgroup import PROC, cgroup_limit
from fsic_fast._core._runtime import HAS_OPENMP, openmp_threads

Item = TypeVar("Item")
Output = TypeVar("Output")


@functools.cache
def cpu_quota(proc: Path = PROC) -> float:
    """Return the CPUs that the container may use; OpenMP sees only the host's."""
    quota = cgroup_limit("cpu", [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]], proc)
    return math.ceil(quota) if quota < math.inf else quota


def allowed_threads(requested: int | None = None) -> int:
    if _fork.has_inherited_openmp or not HAS_OPENMP:
        return 1
    return requested or int(min(openmp_threads(), cpu_quota()))


def map_in_order(
    function: Callable[[Item], Output], items: Iterable[Item], n_threads: int
) -> Iterator[Output]:
    """Map on threads. Unlike `Executor.map`, hold only a few outputs at a time."""
    items = iter(items)
    leading = list(itertools.islice(items, 2 * n_threads))
    if n_threads == 1 or len(leading) < 2:
        yield from map(function, itertools.chain(leading, items))
        return
    pool = ThreadPoolExecutor(n_threads)
    try:
        running = deque(pool.submit(function, item) for item in leading)
        while running:
            output = running.popleft().result()
            running.extend(pool.submit(function, item) for item in itertools.islice(items, 1))
            yield output
    finally:
        pool.shutdown(cancel_futures=True)
