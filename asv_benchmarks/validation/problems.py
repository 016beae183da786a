"""Generators of (x, y), as functions of the number of rows and a random generator."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from fsic_fast import datasets

Sample = tuple[Any, Any]
Problem = Callable[[int, Generator], Sample]


def _rare(n: int, rng: Generator) -> np.ndarray:
    return (rng.random(n) < 0.01).astype(float)


def _counts(n: int, d: int, rng: Generator) -> np.ndarray:
    return (rng.random((n, d)) < 0.1) * (1.0 + rng.poisson(3, (n, d)))


NULLS: dict[str, Problem] = {
    "Gaussian, 1+1": lambda n, rng: tuple(rng.standard_normal((2, n))),
    "Gaussian, 50+50": lambda n, rng: tuple(rng.standard_normal((2, n, 50))),
    "Cauchy, lognormal": lambda n, rng: (rng.standard_cauchy(n), rng.lognormal(size=n)),
    "binary y": lambda n, rng: (rng.standard_normal(n), rng.integers(2, size=n)),
    "1% ones in y": lambda n, rng: (rng.standard_normal(n), _rare(n, rng)),
    "1% ones in both": lambda n, rng: (_rare(n, rng), _rare(n, rng)),
    "coins, 1% third value": lambda n, rng: tuple(rng.choice(3, (2, n), p=[0.495, 0.495, 0.01])),
    "90% zeros, 1+1": lambda n, rng: (_counts(n, 1, rng), _counts(n, 1, rng)),
    "90% zeros, 10+10": lambda n, rng: (_counts(n, 10, rng), _counts(n, 10, rng)),
}
REAL_DATA = ("songs", "images")


def _model(d: int, response: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Problem:
    """y = response(x, e), for standard normal e and x; x comes as d vectors."""

    def draw(n: int, rng: Generator) -> Sample:
        x = rng.standard_normal((n, d))
        return x, response(x.T, rng.standard_normal(n))

    return draw


def _sin(frequency: int) -> Problem:
    return lambda n, rng: datasets.make_sin(n, frequency=frequency, rng=rng)


def _gsign(d: int) -> Problem:
    return lambda n, rng: datasets.make_gsign(n, n_features=d, rng=rng)


def _blob(n: int, rng: Generator) -> Sample:
    x, y = rng.standard_normal((2, n, 2))
    x[:30], y[:30] = (0.5, -0.4) + 0.15 * x[:30], (-0.3, 0.6) + 0.15 * y[:30]
    return x, y


def _circle(n: int, rng: Generator) -> Sample:
    angle = rng.uniform(0, 2 * np.pi, n)
    return tuple(np.array([np.cos(angle), np.sin(angle)]) + 0.5 * rng.standard_normal((2, n)))


ALTERNATIVES: dict[str, Problem] = {
    **{f"Sin {frequency}": _sin(frequency) for frequency in range(1, 11)},
    **{f"GSign {d}": _gsign(d) for d in range(1, 7)},
    "linear": _model(1, lambda x, e: 0.1 * x[0] + 0.995 * e),
    "spread": _model(1, lambda x, e: e * np.exp(0.09 * x[0])),
    "one in 20": _model(20, lambda x, e: 0.15 * x[0] ** 2 + e),
    "dense": _model(20, lambda x, e: 0.15 * x.sum(axis=0) / 20**0.5 + e),
    "interaction": _model(20, lambda x, e: 0.3 * x[0] * x[1] + e),
    "blob": _blob,
    "circle": _circle,
}


@functools.cache
def load_real(name: str, folder: Path) -> Sample:
    if name == "images":
        files = (folder / f"corel5k_{part}.npz" for part in ("images", "words"))
        return tuple(sparse.load_npz(file).toarray().astype(float) for file in files)
    with np.load(folder / "million_song.npz") as songs:
        return songs["X"].astype(float), songs["y"].astype(float)


@dataclass(frozen=True)
class Source:
    """Where the rows of one cell of a table come from."""

    name: str
    n: int
    is_null: bool
    folder: Path | None = None

    def draw(self, rng: Generator) -> Sample:
        if self.name not in REAL_DATA:
            return (NULLS if self.is_null else ALTERNATIVES)[self.name](self.n, rng)
        x, y = load_real(self.name, self.folder)
        rows = [rng.choice(len(y), self.n, replace=self.n > len(y)) for _ in "xy"]
        return x[rows[0]], y[rows[1 if self.is_null else 0]]
