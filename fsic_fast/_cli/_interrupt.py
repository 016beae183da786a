"""Ctrl-C ends the command with status 130 and no traceback, even during its imports.

A KeyboardInterrupt cannot do that: the package is imported before `main` can catch one, and
an extension module that is loading may turn it into an ImportError.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

INTERRUPTED = 130


def _exit(*_: object) -> None:
    os._exit(INTERRUPTED)


def _is_the_command() -> bool:
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # Python is still looking for the module to run.
        return sys.orig_argv[-len(sys.argv) :][0].removeprefix("-m") == "fsic_fast"
    return Path(program).name in ("fsic-fast", "fsic-fast.exe")


def exit_on_interrupt() -> None:
    """A program that imports the package keeps its own handling of Ctrl-C."""
    if _is_the_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _exit)


@contextmanager
def raising_on_interrupt() -> Iterator[None]:
    """Let code that has to clean up see a KeyboardInterrupt."""
    if signal.getsignal(signal.SIGINT) is not _exit:
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, _exit)
