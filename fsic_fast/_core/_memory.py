"""How much memory this process could ever have."""

import contextlib
import math
import os
from pathlib import Path


def memory_limit(cgroup: Path = Path("/sys/fs/cgroup")) -> float:
    """Return the machine's bytes, or the container's if fewer; infinity if unknown."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limits.append(int((cgroup / name).read_text()))
    return min(limits)
