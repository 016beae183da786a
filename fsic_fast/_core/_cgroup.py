"""The limits that Linux's control groups put on this process."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

PROC = Path("/proc/self")


def cgroup_limit(controller: str, files: list[list[str]], proc: Path) -> float:
    """Return the least limit on this process's cgroup or any above it; infinity if none.

    Each entry of `files` names the files that hold a limit, and its divisor if it has one.
    """
    limits = [math.inf]
    # Other systems have no such files.
    with contextlib.suppress(OSError, ValueError):
        for folder in _folders(controller, proc):
            for names in files:
                # "No limit" is a missing file, "max" or -1.
                with contextlib.suppress(OSError, ValueError):
                    words = " ".join((folder / name).read_text() for name in names).split()
                    amount, *period = map(int, words)
                    if amount > 0:
                        limits.append(amount / math.prod(period))
    return min(limits)


def _folders(controller: str, proc: Path) -> Iterator[Path]:
    """Yield the folders of this process's cgroup and of those above it, in versions 1 and 2."""
    own: dict[str, Path] = {}
    for line in _lines(proc / "cgroup"):
        _, controllers, path = line.split(":", 2)
        own |= dict.fromkeys(controllers.split(","), Path(path))
    for line in _lines(proc / "mountinfo"):
        _, _, _, root, mount, *_, kind, _, options = line.split(" ")
        if kind == "cgroup2" or (kind == "cgroup" and controller in options.split(",")):
            # Version 2 has one tree, which names no controller.
            group = own.get("" if kind == "cgroup2" else controller, Path(root))
            # A container may mount only its own branch of the tree.
            branch = group.relative_to(root) if group.is_relative_to(root) else Path()
            yield from (Path(mount) / folder for folder in (branch, *branch.parents))


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines()
