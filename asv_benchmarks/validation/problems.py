"""Generators of (x, y), as functions of the number of rows and a random generator."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

Sample = tuple[Any, Any]


def _rare(n: int, rng: Generator) -> np.ndarray:
    return (rng.random(n) < 0.01).astype(float)


def _counts(n: int, d: int, rng: Generator) -> np.ndarray:
    return (rng.random((n, d)) < 0.1) * (1.0 + rng.poisson(3, (n, d)))


NULLS: dict[str, Callable[[int, Generator], Sample]] = {
    "Gaussian, 1+1": lambda n, rng: tuple(rng.standard_normal((2, n))),
    "Gaussian, 50+50": lambda n, rng: tuple(rng.standard_normal((2, n, 50))),
    "Cauchy, lognormal": lambda n, rng: (rng.standard_cauchy(n), rng.lognormal(size=n)),
    "binary y": lambda n, rng: (rng.standard_normal(n), rng.integers(2, size=n)),
    "1% ones in y": lambda n, rng: (rng.standard_normal(n), _rare(n, rng)),
    "1% ones in both": lambda n, rng: (_rare(n, rng), _rare(n, rng)),
    "90% zeros, 1+1": lambda n, rng: (_counts(n, 1, rng), _counts(n, 1, rng)),
    "90% zeros, 10+10": lambda n, rng: (_counts(n, 10, rng), _counts(n, 10, rng)),
}
REAL_DATA = ("songs", "images")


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
            return NULLS[self.name](self.n, rng)
        x, y = load_real(self.name, self.folder)
        rows = [rng.choice(len(y), self.n, replace=self.n > len(y)) for _ in "xy"]
        return x[rows[0]], y[rows[1 if self.is_null else 0]]
