"""Warnings that reach the caller, and point at the caller's line."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from fsic_fast._input._text import shortened

# Only a very long name can take a message beyond this many characters.
LONGEST_MESSAGE = 1500
_HELD: ContextVar[list[str]] = ContextVar("held warnings")


def warn(message: str) -> None:
    """Warn at the first line outside this package."""
    if (held := _HELD.get(None)) is not None:
        held.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("fsic_fast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(shortened(message, LONGEST_MESSAGE), RuntimeWarning, stacklevel=level)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect this thread's messages instead, for work that runs away from the caller."""
    messages: list[str] = []
    token = _HELD.set(messages)
    try:
        yield messages
    finally:
        _HELD.reset(token)
