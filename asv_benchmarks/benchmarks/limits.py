"""How near the engine comes to what one core can do."""

import ctypes
import functools
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .common import best_times

MULTIPLY_ADDS = 10**9
# A Gaussian's exponential: 5 to reduce the argument, 10 for the polynomial, 2 to scale.
EXPONENTIAL_OPERATIONS = 17
# Of a location's two values: 2 to centre, 3 products, and 7 sums of their powers.
CENTRING_OPERATIONS = 12


class Limits(NamedTuple):
    multiply_adds_per_second: float
    bytes_per_second: float
    binding: str
    share: float


@functools.cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), Path(folder, "limits.so")
        flags = "-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", built], check=True)
        return ctypes.CDLL(str(built))


def operations_per_row(n_columns: int, n_locations: int) -> int:
    """Count the engine's own one-pass arithmetic, with the sums that only recentring needs."""
    per_location = n_columns + 2 * EXPONENTIAL_OPERATIONS + CENTRING_OPERATIONS
    return n_locations * per_location + 3 * n_locations * (3 * n_locations + 1) // 2


def against_limits(
    test: Callable[[], object], x: np.ndarray, y: np.ndarray, n_locations: int
) -> Limits:
    """Time the test in turn with bare multiply-adds, and with a bare read of its own input."""
    library = _library()

    def read() -> None:
        for side in (x, y):
            library.read_all(ctypes.c_void_p(side.ctypes.data), ctypes.c_long(side.size))

    def compute() -> None:
        library.multiply_add(ctypes.c_long(MULTIPLY_ADDS), ctypes.c_double(0.5))

    ours, reading, computing = best_times(test, read, compute, rounds=15)
    rate = MULTIPLY_ADDS / computing
    arithmetic = len(x) * operations_per_row(x.shape[1] + y.shape[1], n_locations) / rate
    binding = "arithmetic" if arithmetic > reading else "memory"
    return Limits(rate, (x.nbytes + y.nbytes) / reading, binding, max(arithmetic, reading) / ours)
