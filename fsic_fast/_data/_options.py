"""Checks of scalar options."""

import math
import numbers
from collections.abc import Collection

import numpy as np

from fsic_fast._core._threads import allowed_threads
from fsic_fast._typing import Seed, Whiten

MAX_WORKERS = 1024


def check_choice(name: str, value: object, choices: Collection[str | None]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def check_count(name: str, value: object, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if not low <= value <= high:
        limits = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {limits}, got {value}")
    return int(value)


def check_non_negative(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, got {value}")
    return float(value)


def check_whitening(whiten: Whiten, reg: float | None) -> float:
    """Check both options, and return `reg` as a number."""
    check_choice("whiten", whiten, ("null", "sample"))
    return 0.0 if reg is None else check_non_negative("reg", reg)


def check_workers(workers: int | None) -> int:
    """Return the number of threads to use. None and -1 ask for the default."""
    if workers is None or workers == -1:
        return allowed_threads()
    return allowed_threads(check_count("workers", workers, 1, MAX_WORKERS))


def check_rng(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        message = f"rng must be None, a non-negative integer or a numpy Generator; got {rng!r}"
        raise type(error)(message) from None


def shared_rng(rng: Seed) -> np.random.Generator | None:
    """Return one generator for all steps of a call. None stays, as most calls never draw."""
    return None if rng is None else check_rng(rng)
