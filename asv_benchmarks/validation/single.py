"""The size and the power of the tests of one x and one y, on independent rows."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from .figures import Cell, Figure, power, sizes
from .problems import (
    HELD_OUT,
    NULLS,
    OTHER_KINDS,
    REAL_DATA,
    SMALL_AND_LARGE,
    Source,
    available_real,
)
from .procedures import COMPARED, PROCEDURES
from .trials import pvalues

MAIN_PROBLEMS = (
    *[("Sin 4", 4000), ("Sin 6", 4000), ("Sin 10", 4000)],
    *[("GSign 4", 1000), ("GSign 5", 4000), ("GSign 6", 4000)],
    *[("songs", 500), ("songs", 250), ("images", 100), ("images", 2000)],
    *[("linear", 1000), ("spread", 1000), ("one in 20", 1000), ("dense", 1000)],
    *[("interaction", 2000), ("blob", 4000), ("circle", 200)],
)
# Each table of power: its problems with their rows, and its tests.
POWER_TABLES = {
    "power": (MAIN_PROBLEMS, COMPARED[:3]),
    "power, other kinds": ([(name, n) for name, (n, _) in OTHER_KINDS.items()], COMPARED),
    "power, held out": ([(name, n) for name, (n, _) in HELD_OUT.items()], COMPARED),
    "power, few or many rows": (
        [(name, n) for name, (n, _) in SMALL_AND_LARGE.items()],
        COMPARED[:1],
    ),
}


def _measure(test: str, source: Source, trials: int, seed: int) -> list[Figure]:
    found = pvalues(test, source, trials, seed)
    return sizes(found) if source.is_null else power(found, source.alpha)


def _cell(table: str, test: str, source: Source) -> Cell:
    trials = 1000 if test == "independence_test" and source.n <= 4000 else 300
    return Cell(table, test, source.name, source.n, trials, partial(_measure, test, source))


def cells(folder: Path | None) -> Iterator[Cell]:
    real = available_real(folder)
    for test in PROCEDURES:
        fewest = (20,) if test == "independence_test" else ()
        for n in (*fewest, 50, 200, 1000, 10_000):
            for name in (*NULLS, *real):
                yield _cell("size", test, Source(name, n, True, folder))
    for table, (problems, tests) in POWER_TABLES.items():
        for name, n in problems:
            if name in real or name not in REAL_DATA:
                yield from (_cell(table, test, Source(name, n, False, folder)) for test in tests)
