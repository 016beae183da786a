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


@contextlib.contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The setting is global, so the first thread in sets it and the last one out restores it."""
    global _users, _limit
    with _turn():
        if not _users:
            _limit = _controller().limit(limits=1, user_api="blas")
        _users += 1
    try:
        yield
    finally:
        with _turn():
            _users -= 1
            if not _users:
                _limit.restore_original_limits()
