"""The tests under study, as functions of (x, y, rng)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

import fsic_fast as ff


def _accumulated(x: Any, y: Any, rng: Generator, workers: int) -> ff.IndependenceResult:
    accumulator = ff.NFSICAccumulator(ff.random_locations(x, y, rng=rng))
    return accumulator.update(x, y, workers=workers).result()


def _streamed(x: Any, y: Any, rng: Generator, workers: int) -> ff.IndependenceResult:
    batches = ((x[i : i + 1000], y[i : i + 1000]) for i in range(0, x.shape[0], 1000))
    return ff.nfsic_stream(batches, rng=rng, workers=workers)


PROCEDURES: dict[str, Callable[..., ff.IndependenceResult]] = {
    "independence_test": ff.independence_test,
    "nfsic": ff.nfsic,
    "nfsic-random": partial(ff.nfsic, locations="random"),
    "nfsic-sample": partial(ff.nfsic, locations="random", whiten="sample"),
    "fsic": ff.fsic,
    "hsic": ff.hsic,
    "hsic-nystrom": partial(ff.hsic, approximation="nystrom"),
    "hsic-fourier": partial(ff.hsic, approximation="fourier"),
    "rdc": ff.rdc,
    "accumulator": _accumulated,
    "stream": _streamed,
}
# The columns of the tables of power. The first table has only the first three.
COMPARED = [
    "independence_test",
    "nfsic",
    "nfsic-random",
    "fsic",
    "hsic",
    "hsic-nystrom",
    "hsic-fourier",
    "rdc",
]


def _median_kernel(rows: Any, rng: Generator) -> ff.Gaussian:
    """exp(−‖a − b‖²/median²) on the columns as they come, as in the authors' code."""
    steps = (
        rows[rng.integers(rows.shape[0], size=2000)] - rows[rng.integers(rows.shape[0], size=2000)]
    )
    squares = (steps.toarray() if sparse.issparse(steps) else steps).reshape(2000, -1) ** 2
    return ff.Gaussian(np.sqrt(np.median(squares.sum(axis=1)) / 2))


def _with_median_kernels(
    test: Callable[..., Any], x: Any, y: Any, rng: Generator, **options: Any
) -> Any:
    kernels = {"kernel_x": _median_kernel(x, rng), "kernel_y": _median_kernel(y, rng)}
    return test(x, y, rng=rng, **kernels, **options)


def _nfsic_med(x: Any, y: Any, rng: Generator, workers: int) -> ff.IndependenceResult:
    locations = _with_median_kernels(ff.random_locations, x, y, rng)
    return ff.nfsic(x, y, locations=locations, rng=rng, workers=workers)


# The paper's six methods with its settings: ten locations or components, and median widths.
AS_PUBLISHED: dict[str, Callable[..., ff.IndependenceResult]] = {
    "NFSIC-opt": ff.nfsic,
    "NFSIC-med": _nfsic_med,
    "QHSIC": partial(_with_median_kernels, ff.hsic),
    "NyHSIC": partial(_with_median_kernels, ff.hsic, approximation="nystrom", n_components=10),
    "FHSIC": partial(_with_median_kernels, ff.hsic, approximation="fourier", n_components=10),
    "RDC": partial(ff.rdc, n_components=10),
}
