"""How much memory this process could ever have."""

import contextlib
import os
from pathlib import Path

from fsic_fast._core._cgroup import PROC, cgroup_limit


def memory_limit(proc: Path = PROC) -> float:
    """Return the machine's bytes, or the container's if fewer; infinity if unknown."""
    limit = cgroup_limit("memory", [["memory.max"], ["memory.limit_in_bytes"]], proc)
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limit = min(limit, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return limit
