"""Keeps BLAS to one thread for a while.

Its idle threads spin against ours, and their number can change a product's last bit.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator
from typing import Any

_lock = threading.Lock()
_users = 0
_limit: Any = None


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@functools.cache
def _controller() -> Any:
    # A controller is slow to build, and sees only what is loaded: SciPy has its own BLAS.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextlib.contextmanager
def _turn() -> Iterator[None]:
    # Recent threadpoolctl ignores all threads but the first to set a limit, until that
    # thread leaves a `with` block. This one selects no library, so it restores nothing.
    with _lock, _controller().select(user_api="none").limit():
        yield


@functools.cache
def _by_scope() -> tuple[Any, Any]:
    """Return controllers of the libraries with a limit for each thread, and of the others.

    MKL and OpenBLAS on OpenMP may be of the first kind, depending on threadpoolctl's version.
    So set a limit, and look at it from another thread.
    """
    blas = _controller().select(user_api="blas")
    with blas.limit(limits=1):
        here, there = blas.info(), []
        thread = threading.Thread(target=lambda: there.extend(blas.info()))
        thread.start()
        thread.join()
    pairs = zip(here, there, strict=True)
    local = [a["filepath"] for a, b in pairs if a["num_threads"] != b["num_threads"]]
    shared = [a["filepath"] for a in here if a["filepath"] not in local]
    return blas.select(filepath=local), blas.select(filepath=shared)


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS in the calling thread. Every thread that multiplies must enter for itself.

    Where a limit binds the whole process, the first thread in sets it and the last one out
    restores it.
    """
    global _users, _limit
    with _turn():
        local, shared = _by_scope()
        own_limit = local.limit(limits=1)
        if not _users:
            _limit = shared.limit(limits=1)
        _users += 1
    try:
        yield
    finally:
        with _turn():
            own_limit.restore_original_limits()
            _users -= 1
            if not _users:
                _limit.restore_original_limits()
