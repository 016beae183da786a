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


def check_memory(n_bytes: float, what: str, advice: str = "") -> None:
    """Refuse at once what cannot fit. Looking the limit up takes longer than a small test."""
    if n_bytes > 1e7 and n_bytes > memory_limit():
        raise MemoryError(
            f"{what} need {n_bytes / 1e9:,.0f} GB, and there are {memory_limit() / 1e9:,.0f} GB"
            + f"; {advice}" * bool(advice)
        )
