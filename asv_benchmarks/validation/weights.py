"""Problems for ``weights=``: samples that favour some rows, and weights with a heavy tail."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import fsic_fast as ff

from .dependent_rows import ar
from .figures import Cell, Figure, sizes

Problem = Callable[[Generator], Any]
POPULATION = 4000


def _kept(x: np.ndarray, y: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Keep the rows of one corner three times as often. Return them, and their weights."""
    chances = np.where((x > 0) & (y > 0), 1 / 2, 1 / 6)
    rows = np.flatnonzero(rng.random(len(x)) < chances)
    return rows, 1 / chances[rows]


def oversampled(rng: Generator, n: int = POPULATION, slope: float = 0) -> tuple[np.ndarray, ...]:
    x, noise = rng.standard_normal((2, n))
    rows, weights = _kept(x, y := slope * x + noise, rng)
    return x[rows], y[rows], weights


def _controls(kind: str, n: int, rng: Generator) -> tuple[np.ndarray, Callable[[Any], Any]]:
    """Return what both sides share, and the call's options for some rows."""
    z, (a, b) = rng.standard_normal(n), rng.integers([[n // 100], [12]], size=(2, n))
    of_a, of_b = rng.standard_normal(n)[[a, b]]
    text = pd.DataFrame({"a": a.astype(str), "b": b.astype(str), "z": z})
    pairs = np.arange(n) // 2
    shared, given = {
        "nothing": (np.zeros(n), None),
        "a label": (of_b, text[["b"]]),
        "pairs of rows": (z[pairs], pd.DataFrame({"pair": pairs.astype(str)})),
        "two labels": (of_a + of_b, text[["a", "b"]]),
        "a number": (z + np.sin(2 * z), text[["z"]]),
        "labels and a number": (of_a + of_b + z, text),
    }[kind]
    return shared, lambda rows: {"given": None if given is None else given.iloc[rows]}


def _problem(weights: str, controls: str, slope: float, rng: Generator) -> Any:
    n = POPULATION if weights == "one corner" else POPULATION // 4
    x, noise = rng.standard_normal((2, n))
    if controls == "groups":
        groups = np.arange(n) // (n // 100)
        x, noise = (x, noise) + rng.standard_normal((2, 100))[:, groups]
        shared, options = 0, lambda rows: {"rows": ff.Groups(groups[rows])}
    elif controls.endswith("series"):
        x, noise = ar(0.7, width=2)(n, rng).T
        shared, options = 0, lambda _: {"rows": ff.TimeSeries() if controls == "series" else None}
    else:
        shared, options = _controls(controls, n, rng)
    x, y = shared + x, shared + slope * x + noise
    if weights == "one corner":
        rows, own = _kept(x, y, rng)
    else:
        rows, own = np.arange(n), rng.lognormal(0, 1.5, n)
    return ff.independence_test(x[rows], y[rows], weights=own, **options(rows), workers=1)


def _of_labels(rng: Generator) -> Any:
    x, y = rng.choice(list("abcdefgh"), (2, 1000), p=np.arange(1, 9) / 36)
    return ff.independence_test(x, y, weights=rng.lognormal(0, 1.5, 1000), workers=1)


def _of_flags(rng: Generator) -> Any:
    x, y = rng.random((2, 1000)) < 0.05
    return ff.independence_test(x, y, weights=rng.lognormal(0, 1.5, 1000), workers=1)


def _of_wide_sides(rng: Generator) -> Any:
    x, y = rng.standard_normal((2, POPULATION, 5))
    rows, weights = _kept(x[:, 0], y[:, 0], rng)
    return ff.independence_test(x[rows], y[rows], weights=weights, workers=1)


CONTROLS = "nothing", "a label", "pairs of rows", "two labels", "a number", "labels and a number"
_SETTINGS = {
    f"{weights}, {'given ' * (own in CONTROLS)}{own}": (weights, own)
    for weights in ("one corner", "lognormal")
    for own in (*CONTROLS, "groups", "series", "undeclared series")
    # A pair that is kept whole has a weight of its own, which no row's weight gives.
    if (weights, own) != ("one corner", "pairs of rows")
}
NULLS: dict[str, Problem] = {
    **{name: partial(_problem, *own, 0) for name, own in _SETTINGS.items()},
    "lognormal, eight labels a side": _of_labels,
    "lognormal, rare flags": _of_flags,
    "one corner, five columns a side": _of_wide_sides,
}


def _pvalues(problem: Problem, trials: int, seed: int) -> np.ndarray:
    return np.array([problem(rng).pvalue for rng in np.random.default_rng(seed).spawn(trials)])


def _measure(name: str, trials: int, seed: int) -> list[Figure]:
    found = sizes(_pvalues(NULLS[name], trials, seed))
    if name in _SETTINGS:
        slope = 0.15 if name.startswith("one corner") else 0.3
        pvalues = _pvalues(partial(_problem, *_SETTINGS[name], slope), trials // 2, seed)
        found.append(Figure("power", 0.05, np.mean(pvalues <= 0.05)))
    return found


def cells() -> Iterator[Cell]:
    for name in NULLS:
        trials = 2000 if name.endswith("nothing") else 400
        yield Cell("weights", "independence_test", name, 1000, trials, partial(_measure, name))
