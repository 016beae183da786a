"""Warnings that reach the caller, and point at the caller's line."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from fsic_fast._data._text import shortened
from fsic_fast.exceptions import FSICWarning

# Only a very long name can take a message beyond this many characters.
LONGEST_MESSAGE = 1500


class Notice(NamedTuple):
    """The arguments of `warn`."""

    message: str
    category: type[FSICWarning]


_HELD: ContextVar[list[Notice]] = ContextVar("held warnings")


def warn(message: str, category: type[FSICWarning]) -> None:
    """Warn at the first line outside this package."""
    if (held := _HELD.get(None)) is not None:
        held.append(Notice(message, category))
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("fsic_fast."):
        frame, level = frame.f_back, level + 1
    warnings.warn(shortened(message, LONGEST_MESSAGE), category, stacklevel=level)


@contextmanager
def held_warnings() -> Iterator[list[Notice]]:
    """Collect this thread's notices instead, for work that runs away from the caller."""
    notices: list[Notice] = []
    token = _HELD.set(notices)
    try:
        yield notices
    finally:
        _HELD.reset(token)
