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


def _streamed(test: Callable[..., Any], x: Any, y: Any, **options: Any) -> ff.IndependenceResult:
    batches = ((x[i : i + 1000], y[i : i + 1000]) for i in range(0, x.shape[0], 1000))
    return test(batches, **options)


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
    "NFSICAccumulator": _accumulated,
    "nfsic_stream": partial(_streamed, ff.nfsic_stream),
    "independence_stream": partial(_streamed, ff.independence_stream),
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


def _median_kernel(rows: Any, rng: Generator, divisor: float) -> ff.Gaussian:
    """exp(−‖a − b‖²/(divisor·median²)), on the columns as they come."""
    steps = (
        rows[rng.integers(rows.shape[0], size=2000)] - rows[rng.integers(rows.shape[0], size=2000)]
    )
    squares = (steps.toarray() if sparse.issparse(steps) else steps).reshape(2000, -1) ** 2
    return ff.Gaussian(np.sqrt(divisor * np.median(squares.sum(axis=1)) / 2))


def _with_median_kernels(
    test: Callable[..., Any], x: Any, y: Any, rng: Generator, divisor: float = 1, **options: Any
) -> Any:
    kernels = {
        "kernel_x": _median_kernel(x, rng, divisor),
        "kernel_y": _median_kernel(y, rng, divisor),
    }
    return test(x, y, rng=rng, **kernels, **options)


def _nfsic_med(x: Any, y: Any, rng: Generator, workers: int) -> ff.IndependenceResult:
    locations = _with_median_kernels(ff.random_locations, x, y, rng)
    return ff.nfsic(x, y, locations=locations, rng=rng, workers=workers)


# The paper's six methods. NFSIC-opt is our default; the others follow its code in their sizes and
# kernels. Its ten Fourier features are ten frequencies with a sine and a cosine each, and are of a
# wider kernel.
AS_PUBLISHED: dict[str, Callable[..., ff.IndependenceResult]] = {
    "NFSIC-opt": ff.nfsic,
    "NFSIC-med": _nfsic_med,
    "QHSIC": partial(_with_median_kernels, ff.hsic),
    "NyHSIC": partial(_with_median_kernels, ff.hsic, approximation="nystrom", n_components=10),
    "FHSIC": partial(
        _with_median_kernels, ff.hsic, approximation="fourier", n_components=20, divisor=2
    ),
    "RDC": partial(ff.rdc, n_components=20),
}
