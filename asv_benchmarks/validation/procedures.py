"""The tests under study, as functions of (x, y, rng)."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.random import Generator

import fsic_fast as ff


def _accumulated(x: Any, y: Any, rng: Generator, workers: int) -> ff.IndependenceResult:
    accumulator = ff.NFSICAccumulator(ff.random_locations(x, y, rng=rng))
    return accumulator.update(x, y, workers=workers).result()


PROCEDURES: dict[str, Callable[..., ff.IndependenceResult]] = {
    "nfsic": ff.nfsic,
    "nfsic-random": partial(ff.nfsic, locations="random"),
    "nfsic-sample": partial(ff.nfsic, locations="random", whiten="sample"),
    "accumulator": _accumulated,
}
# The columns of the table of power.
COMPARED = ["nfsic", "nfsic-random"]
