"""How many threads a call may use."""

import functools
import math
import os
from pathlib import Path

from fsic_fast._core._runtime import HAS_OPENMP, openmp_threads

_is_forked_child = False


def _note_fork() -> None:
    global _is_forked_child
    _is_forked_child = True


# libgomp's pool does not survive a fork: a child that asked for it would hang.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


@functools.cache
def cpu_quota(cgroup: Path = Path("/sys/fs/cgroup")) -> float:
    """Return the CPUs that the container may use; OpenMP sees only the host's."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            words = " ".join((cgroup / name).read_text() for name in names).split()
            quota, period = map(int, words)
        except (OSError, ValueError):
            continue
        if quota > 0 and period > 0:
            return math.ceil(quota / period)
    return math.inf


def allowed_threads(requested: int | None = None) -> int:
    if _is_forked_child or not HAS_OPENMP:
        return 1
    return requested or int(min(openmp_threads(), cpu_quota()))
