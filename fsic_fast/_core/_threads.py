"""How many threads a call may use."""

import functools
import math
from pathlib import Path

from fsic_fast._core import _fork
from fsic_fast._core._cgroup import PROC, cgroup_limit
from fsic_fast._core._runtime import HAS_OPENMP, openmp_threads


@functools.cache
def cpu_quota(proc: Path = PROC) -> float:
    """Return the CPUs that the container may use; OpenMP sees only the host's."""
    quota = cgroup_limit("cpu", [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]], proc)
    return math.ceil(quota) if quota < math.inf else quota


def allowed_threads(requested: int | None = None) -> int:
    if _fork.has_inherited_openmp or not HAS_OPENMP:
        return 1
    return requested or int(min(openmp_threads(), cpu_quota()))
