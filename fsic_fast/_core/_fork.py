"""Whether this process was forked from one that may have used OpenMP.

libgomp's pool does not survive a fork: a child that asked for it would hang.
"""

import os
from pathlib import Path

# From Linux's include/linux/sched.h: the process was forked and has not called exec.
PF_FORKNOEXEC = 0x40


def _was_forked_with_openmp() -> bool:
    """Look for a fork before this import, which no handler of ours could see."""
    try:
        # The flags are the seventh field after the command's name, which may hold anything.
        flags = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6])
        return bool(flags & PF_FORKNOEXEC) and b"libgomp" in Path("/proc/self/maps").read_bytes()
    except (OSError, IndexError, ValueError):
        return False


def _note_fork() -> None:
    global has_inherited_openmp
    has_inherited_openmp = True


has_inherited_openmp = _was_forked_with_openmp()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)
