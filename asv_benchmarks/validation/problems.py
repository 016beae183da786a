"""Generators of (x, y), as functions of the number of rows and a random generator."""

import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse
from sklearn.preprocessing import StandardScaler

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


def _labels(n: int, shares: np.ndarray, rng: Generator) -> pd.Series:
    codes = rng.choice(len(shares), n, p=shares / shares.sum())
    return pd.Series(pd.Categorical.from_codes(codes, [f"label {i}" for i in range(len(shares))]))


# Further nulls for the far tail of the tests on grids.
MORE_NULLS: dict[str, Problem] = {
    "Gaussian, 3+1": lambda n, rng: (rng.standard_normal((n, 3)), rng.standard_normal(n)),
    "Gaussian, 2+2": lambda n, rng: tuple(rng.standard_normal((2, n, 2))),
    "97% zeros, signed": lambda n, rng: tuple(
        (rng.random((2, n)) < 0.03) * rng.standard_normal((2, n))
    ),
    "coins": lambda n, rng: tuple(rng.integers(2, size=(2, n))),
    "Poisson counts": lambda n, rng: tuple(rng.poisson(1, (2, n))),
    "five labels": lambda n, rng: tuple(_labels(n, np.ones(5), rng) for _ in "xy"),
    "Zipf labels": lambda n, rng: tuple(_labels(n, 1 / np.arange(1, 41), rng) for _ in "xy"),
    "5% ones, 5+5": lambda n, rng: tuple(rng.random((2, n, 5)) < 0.05),
}
# The files of each data set; the first choice that is complete is used.
REAL_DATA = {
    "songs": [["YearPredictionMSD.txt"], ["YearPredictionMSD.txt.zip"], ["million_song.npz"]],
    "images": [["corel5k_images.npz", "corel5k_words.npz"]],
}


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


def _heavy_tails(n: int, rng: Generator) -> Sample:
    return tuple(rng.standard_normal((2, n)) / np.sqrt(rng.chisquare(3, n)))


def _latent_factor(n: int, rng: Generator) -> Sample:
    loadings = rng.standard_normal((2, 1, 10))
    return tuple(0.25 * rng.standard_normal((n, 1)) * loadings + rng.standard_normal((2, n, 10)))


def _rotated(n: int, rng: Generator) -> Sample:
    u, v = rng.uniform(-(3**0.5), 3**0.5, (2, n))
    sides = rng.standard_normal((2, n, 3))
    sides[:, :, 0] = (u + v) / 2**0.5, (u - v) / 2**0.5
    return tuple(sides @ np.linalg.qr(rng.standard_normal((2, 3, 3)))[0])


def _class_labels(n: int, rng: Generator) -> Sample:
    classes = rng.integers(5, size=n)
    return rng.standard_normal((n, 5)) + 0.4 * np.eye(5)[classes], np.array(list("abcde"))[classes]


def _poisson_counts(n: int, rng: Generator) -> Sample:
    x = rng.lognormal(size=n)
    return x, rng.poisson(0.2 * x**0.35)


def _checkerboard(n: int, rng: Generator) -> Sample:
    x, y = rng.uniform(0, 6, (2, n))
    is_moved = ((x // 1 + y // 1) % 2 == 1) & (rng.random(n) < 0.25)
    return x, np.where(is_moved, (y + 1) % 6, y)


def _cauchy_noise(n: int, rng: Generator) -> Sample:
    x = rng.standard_cauchy((n, 2))
    return x, 0.1 * x[:, 0] + rng.standard_cauchy(n)


def _shared_volatility(n: int, rng: Generator) -> Sample:
    return tuple(rng.standard_normal((2, n, 10)) * np.exp(0.15 * rng.standard_normal((n, 1))))


def _oblique_wave(n: int, rng: Generator) -> Sample:
    x, direction = rng.standard_normal((n, 3)), rng.standard_normal(3)
    return x, 0.5 * np.cos(2 * x @ direction / np.linalg.norm(direction)) + rng.standard_normal(n)


def _xor_labels(n: int, rng: Generator) -> Sample:
    x = rng.standard_normal((n, 4))
    return x, np.where((x[:, 0] * x[:, 1] > 0) ^ (rng.random(n) < 0.33), "yes", "no")


def _spiral(n: int, rng: Generator) -> Sample:
    t = rng.uniform(0, 4 * np.pi, n)
    return tuple(t * np.array([np.cos(t), np.sin(t)]) + 1.8 * rng.standard_normal((2, n)))


def _two_slopes(n: int, rng: Generator) -> Sample:
    x, e = rng.standard_normal((2, n))
    return x, rng.choice([-0.5, 0.5], n) * x + e


def _step_in_heavy_tails(n: int, rng: Generator) -> Sample:
    x = rng.standard_t(2, (n, 8))
    return x, 0.7 * (x[:, 2] > 0.5) + rng.standard_t(3, n)


def _survey(n: int, rng: Generator) -> Sample:
    answers = 0.3 * rng.standard_normal((n, 1)) + rng.standard_normal((2, n, 6))
    return tuple(np.digitize(answers, [-1.2, -0.4, 0.4, 1.2]))


def _two_labels(n: int, rng: Generator) -> Sample:
    x = rng.integers(8, size=n)
    y = np.where(rng.random(n) < 0.17, x % 6, rng.integers(6, size=n))
    return tuple(np.array(list("abcdefgh"))[[x, y]])


def _tiny_counts(n: int, rng: Generator) -> Sample:
    return tuple(rng.poisson(1, n) + rng.poisson(1, (2, n)))


# Name: (rows, generator). These shaped `independence_test`, and no other test.
OTHER_KINDS: dict[str, tuple[int, Problem]] = {
    "spiral": (400, _spiral),
    "two slopes": (200, _two_slopes),
    "step in heavy tails": (250, _step_in_heavy_tails),
    "survey": (150, _survey),
    "two labels": (150, _two_labels),
    "tiny counts": (30, _tiny_counts),
    "checkerboard": (600, _checkerboard),
    "Cauchy noise": (200, _cauchy_noise),
    "tiny parabola": (25, _model(1, lambda x, e: x[0] ** 2 + 0.8 * e)),
    "shared volatility": (150, _shared_volatility),
    "oblique wave": (400, _oblique_wave),
    "XOR labels": (400, _xor_labels),
    "periodic": (500, _model(1, lambda x, e: 0.35 * np.sin(8 * x[0]) + e)),
    "heavy tails": (150, _heavy_tails),
    "tiny n": (20, _model(1, lambda x, e: 0.7 * x[0] + e)),
    "latent factor": (200, _latent_factor),
    "rotated": (500, _rotated),
    "class labels": (200, _class_labels),
    "counts": (300, _poisson_counts),
}


def _narrow_cluster(n: int, rng: Generator) -> Sample:
    x, y = rng.standard_normal((2, n))
    x[:18], y[:18] = 0.7 + 0.03 * x[:18], -0.2 + 0.03 * y[:18]
    return x, y


def _one_odd_label(n: int, rng: Generator) -> Sample:
    x = _labels(n, np.ones(40), rng)
    return x, 0.9 * (x == "label 7").to_numpy() + rng.standard_normal(n)


# Further problems that shaped the tests on grids.
SMALL_AND_LARGE: dict[str, tuple[int, Problem]] = {
    "line": (40, _model(1, lambda x, e: 0.5 * x[0] + e)),
    "step": (40, _model(1, lambda x, e: 0.9 * (x[0] > 0) + e)),
    "narrow cluster": (1000, _narrow_cluster),
    "one odd label": (1000, _one_odd_label),
    "wave in five columns": (2000, _model(5, lambda x, e: 0.4 * np.cos(x.sum(axis=0)) + e)),
    "faint wave": (200_000, _model(1, lambda x, e: 0.03 * np.sin(25 * x[0]) + e)),
    "far tail": (200_000, _model(1, lambda x, e: 0.6 * (x[0] > 3.1) + e)),
    "faint signs": (200_000, _model(3, lambda x, e: 0.03 * np.sign(x - 0.3).prod(axis=0) + e)),
}


def _annulus(n: int, rng: Generator) -> Sample:
    x = rng.standard_normal((n, 2))
    return x, 0.5 * (abs(np.hypot(*x.T) - 1.2) < 0.3) + rng.standard_normal(n)


def _label_changes_slope(n: int, rng: Generator) -> Sample:
    x = pd.DataFrame({"dose": rng.standard_normal(n), "arm": _labels(n, np.ones(3), rng)})
    return x, 0.22 * x.dose * (x.arm.cat.codes - 1) + rng.standard_normal(n)


def _small_difference(n: int, rng: Generator) -> Sample:
    x = rng.standard_normal((n, 1)) + 0.2 * rng.standard_normal((n, 6))
    return x, 0.6 * (x[:, 0] - x[:, 1]) + rng.standard_normal(n)


# These were written after the design of the tests on grids was fixed.
HELD_OUT: dict[str, tuple[int, Problem]] = {
    "sawtooth": (800, _model(1, lambda x, e: 0.8 * (2 * x[0] % 1) + e)),
    "skew follows x": (500, _model(1, lambda x, e: e + 0.15 * np.tanh(x[0]) * (e * e - 1))),
    "hinge": (100, _model(1, lambda x, e: 0.9 * (x[0] - 0.5).clip(0) + e)),
    "annulus": (800, _annulus),
    "largest of eight": (300, _model(8, lambda x, e: 0.45 * x.max(axis=0) + e)),
    "label changes slope": (600, _label_changes_slope),
    "small difference": (600, _small_difference),
}


def _sg(d: int) -> Problem:
    return lambda n, rng: datasets.make_sg(n, n_features=d, rng=rng)


PROBLEMS: dict[str, Problem] = {
    **NULLS,
    **{name: problem for name, (_, problem) in (OTHER_KINDS | SMALL_AND_LARGE | HELD_OUT).items()},
    **{f"SG {d}": _sg(d) for d in range(50, 251, 50)},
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


def read_year_prediction(path: Path) -> Sample:
    """Read UCI's YearPredictionMSD as published: no header, the year, then 90 features."""
    try:
        table = pd.read_csv(path, header=None, dtype=float, encoding="utf-8-sig").to_numpy()
    except ValueError as error:
        raise ValueError(f"{path} is not 91 numbers a line, separated by commas: {error}") from None
    if table.shape[1] != 91:
        raise ValueError(f"{path} has {table.shape[1]} columns; the published file has 91")
    is_bad = ~np.isfinite(table).all(axis=1) | (table[:, 0] < 1900) | (table[:, 0] % 1 != 0)
    if is_bad.any():
        raise ValueError(
            f"{path}: record {is_bad.argmax() + 1} is not a year and 90 finite numbers"
        )
    return table[:, 1:], table[:, 0]


def find_real(name: str, folder: Path | None) -> list[Path]:
    """Return the files of a data set, or none."""
    choices = [[folder / file for file in files] for files in REAL_DATA[name]] if folder else []
    return next((paths for paths in choices if all(path.is_file() for path in paths)), [])


@functools.cache
def load_real(name: str, folder: Path) -> Sample:
    paths = find_real(name, folder)
    if name == "images":
        return tuple(sparse.csr_array(sparse.load_npz(path), dtype=float) for path in paths)
    if paths[0].suffix != ".npz":
        return read_year_prediction(paths[0])
    with np.load(paths[0]) as songs:
        return songs["X"].astype(float), songs["y"].astype(float)


@functools.cache
def load_standardised(name: str, folder: Path) -> Sample:
    """Columns are scaled and not centred, which changes no distance and keeps them sparse."""
    return tuple(
        StandardScaler(with_mean=False).fit_transform(side.reshape(side.shape[0], -1))
        for side in load_real(name, folder)
    )


def available_real(folder: Path | None) -> list[str]:
    """Return the data sets in the folder, and say which are left out."""
    found = [name for name in REAL_DATA if find_real(name, folder)]
    for name in sorted(set(REAL_DATA) - set(found)):
        print(f"skipping {name}: --data names no folder with {REAL_DATA[name]}", file=sys.stderr)
    return found


@dataclass(frozen=True)
class Source:
    """Where the rows of one cell of a table come from."""

    name: str
    n: int
    is_null: bool
    folder: Path | None = None
    standardised: bool = False

    @property
    def alpha(self) -> float:
        """The paper's level for this kind of problem."""
        return 0.01 if self.name in REAL_DATA else 0.05

    def draw(self, rng: Generator) -> Sample:
        if self.name not in REAL_DATA:
            return PROBLEMS[self.name](self.n, rng)
        x, y = (load_standardised if self.standardised else load_real)(self.name, self.folder)
        rows = [rng.choice(y.shape[0], self.n, replace=self.n > y.shape[0]) for _ in "xy"]
        return x[rows[0]], y[rows[1 if self.is_null else 0]]
