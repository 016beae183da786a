"""Size and power with ``rows=``, on time series and repeated measures."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import signal

import fsic_fast as ff

# Draws one side, or both, and says how the rows depend on one another.
Process = Callable[[int, Generator], Any]
Case = Callable[[int, Generator], tuple[Any, Any, dict[str, Any]]]
BURN_IN = 200


def filtered(innovations: np.ndarray, *slopes: float) -> np.ndarray:
    return signal.lfilter([1], [1, *np.negative(slopes)], innovations, axis=0)


def ar(*slopes: float, width: int | None = None) -> Process:
    shape = () if width is None else (width,)
    return lambda n, rng: filtered(rng.standard_normal((n + BURN_IN, *shape)), *slopes)[BURN_IN:]


def _garch(n: int, rng: Generator) -> np.ndarray:
    values, variance = rng.standard_normal(n + BURN_IN).tolist(), 1.0
    for t, shock in enumerate(values):
        values[t] = shock * variance**0.5
        variance = 0.05 + 0.1 * values[t] ** 2 + 0.85 * variance
    return np.array(values[BURN_IN:])


def _markov(n_labels: int, stay: float) -> Process:
    def draw(n: int, rng: Generator) -> pd.Categorical:
        runs = np.cumsum(rng.random(n) > stay)
        codes = rng.integers(n_labels, size=n + 1)[runs]
        return pd.Categorical.from_codes(codes, [f"state {i}" for i in range(n_labels)])

    return draw


def _series(x: Process, y: Process | None = None, **options: int) -> Case:
    rows = ff.TimeSeries(**options)
    return lambda n, rng: (x(n, rng), (y or x)(n, rng), {"rows": rows})


def _shared_gaps(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
    x, y = ar(0.9, width=2)(n, rng).T + np.where(rng.random(n) < 0.3, np.nan, 0)
    return x, y, {"rows": ff.TimeSeries(), "nan_policy": "omit"}


def _walks_with_gaps(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
    x, y = (1 + rng.normal(size=(2, n))).cumsum(axis=1) + np.where(rng.random(n) < 0.2, np.nan, 0)
    return x, y, {"rows": ff.TimeSeries(), "nan_policy": "omit"}


SERIES_NULLS: dict[str, Case] = {
    "independent rows": _series(ar(0)),
    "AR(0.9)": _series(ar(0.9)),
    "random walks": _series(ar(1)),
    "a trend plus noise": _series(lambda n, rng: np.linspace(0, 3, n) + rng.normal(size=n)),
    "GARCH(1,1)": _series(_garch),
    "a spread that triples": _series(lambda n, rng: rng.normal(size=n) * np.repeat([1, 3], n // 2)),
    "a spike every 12 rows, with its period": _series(
        lambda n, rng: ar(0.5)(n, rng) + 4 * (np.arange(n) % 12 == 0), period=12
    ),
    "AR(0.25)": _series(ar(0.25)),
    "AR(−0.8)": _series(ar(-0.8)),
    "AR(2), nearly periodic": _series(ar(1.3, -0.95)),
    "twice integrated": _series(lambda n, rng: ar(1)(n, rng).cumsum()),
    "AR(0.8), Cauchy shocks": _series(lambda n, rng: filtered(rng.standard_cauchy(n), 0.8)),
    "bursts, 3% of the rows": _series(lambda n, rng: ar(0.95)(n, rng) > 6),
    "AR(0.9), 30% shared gaps": _shared_gaps,
    "drifting walks, 20% shared gaps": _walks_with_gaps,
    "values held for 5 rows": _series(lambda n, rng: rng.normal(size=n // 5).repeat(5)),
    "a walk held for 5 rows": _series(lambda n, rng: ar(1)(n // 5, rng).repeat(5)),
    "AR(0.9), max_lag=5": _series(ar(0.9), max_lag=5),
    "AR(0.9), 3+3 columns": _series(ar(0.9, width=3)),
    "random walks, 5+2 columns": _series(ar(1, width=5), ar(1, width=2)),
    "5 sticky labels": _series(_markov(5, 0.9)),
    "20 slightly sticky labels": _series(_markov(20, 0.2)),
    "sticky labels and AR(0.9)": _series(_markov(4, 0.95), ar(0.9)),
}


def _coupled(slope: float, coupling: float, lag: int = 0) -> Case:
    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        e, f = rng.standard_normal((2, n + BURN_IN))
        x, y = filtered(e, slope), filtered(coupling * np.roll(e, lag) + f, slope)
        return x[BURN_IN:], y[BURN_IN:], {"rows": ff.TimeSeries(max_lag=lag)}

    return draw


def _square(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
    x, noise = ar(0.7, width=2)(n, rng).T
    return x, 0.08 * x**2 + noise, {"rows": ff.TimeSeries()}


SERIES_ALTERNATIVES: dict[str, Case] = {
    "independent rows; 0.1e + f": _coupled(0, 0.1),
    "AR(0.9); 0.11e + f": _coupled(0.9, 0.11),
    "random walks; 0.11e + f": _coupled(1, 0.11),
    "AR(0.5); 0.13e + f, three rows later": _coupled(0.5, 0.13, 3),
    "y = 0.08x² + AR(0.7)": _square,
}


def equal_groups(count: int | None = None, size: int | None = None) -> Callable[[int], np.ndarray]:
    return lambda n: np.arange(n) // size if size else np.arange(n) * count // n


def uneven_groups(n: int) -> np.ndarray:
    """At 1,000 rows, 100 groups of 4 and 10 of 60."""
    return np.append(np.arange(2 * n // 5) // 4, n + np.arange(n - 2 * n // 5) // (6 * n // 100))


def intercepts(labels: np.ndarray, rng: Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal((labels.max() + 1, *shape))[labels]


def _noisy(labels: np.ndarray, rng: Generator, *shape: int) -> np.ndarray:
    return intercepts(labels, rng, *shape) + rng.standard_normal((len(labels), *shape))


def _slopes(labels: np.ndarray, rng: Generator) -> np.ndarray:
    return (
        intercepts(labels, rng) * np.cos(np.arange(len(labels))) + rng.normal(size=len(labels)) / 2
    )


def _cycles(labels: np.ndarray, rng: Generator) -> np.ndarray:
    angles = np.arange(len(labels)) * 2 * np.pi * (labels.max() + 1) / len(labels)
    return np.sin(angles + 9 * intercepts(labels, rng)) + 0.7 * rng.normal(size=len(labels))


def _less_means(labels: np.ndarray, rng: Generator) -> np.ndarray:
    values = pd.Series(ar(0.7)(len(labels), rng))
    return (values - values.groupby(labels).transform("mean")).to_numpy()


def _as_labels(values: np.ndarray) -> np.ndarray:
    return np.array(list("abcde"))[np.digitize(values, [-1.2, -0.4, 0.4, 1.2])]


def _grouped(layout: Callable[[int], np.ndarray], side: Callable[..., Any] = _noisy) -> Case:
    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        labels = layout(n)
        return side(labels, rng), side(labels, rng), {"rows": ff.Groups(labels)}

    return draw


FIFTY, TEN = equal_groups(50), equal_groups(10)
GROUP_NULLS: dict[str, Case] = {
    "50 groups": _grouped(FIFTY),
    "10 groups": _grouped(TEN),
    "pairs": _grouped(equal_groups(size=2)),
    "uneven groups": _grouped(uneven_groups),
    "a scale for each group": _grouped(
        FIFTY, lambda g, rng: _noisy(g, rng) * np.exp(intercepts(g, rng))
    ),
    "10 groups, faint intercepts": _grouped(
        TEN, lambda g, rng: 0.2 * intercepts(g, rng) + rng.normal(size=len(g))
    ),
    "a slope for each group": _grouped(FIFTY, _slopes),
    "AR(0.7) less the groups' means": _grouped(TEN, _less_means),
    "a cycle with a phase for each group": _grouped(equal_groups(20), _cycles),
    "a rare flag for each group": _grouped(
        equal_groups(size=5), lambda g, rng: intercepts(g, rng) > 1.3
    ),
    "10 groups, 3+3 columns": _grouped(TEN, lambda g, rng: _noisy(g, rng, 3)),
    "50 groups, 3+3 columns": _grouped(FIFTY, lambda g, rng: _noisy(g, rng, 3)),
    "five labels": _grouped(FIFTY, lambda g, rng: _as_labels(_noisy(g, rng))),
    "a label for each of 20 groups": _grouped(
        equal_groups(20), lambda g, rng: _as_labels(intercepts(g, rng))
    ),
}


def _within(noise: Callable[[np.ndarray], np.ndarray], shared: float = 0) -> Case:
    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        labels, e = FIFTY(n), rng.standard_normal(n)
        level = intercepts(labels, rng)
        return (
            level + e,
            shared * level + noise(e) + _noisy(labels, rng),
            {"rows": ff.Groups(labels)},
        )

    return draw


GROUP_ALTERNATIVES: dict[str, Case] = {
    "50 groups; 0.12e + f": _within(lambda e: 0.12 * e),
    "50 groups; 0.11(e² − 1) + f": _within(lambda e: 0.11 * (e * e - 1)),
    "50 groups; y gains 0.6 of x's intercept": _within(np.zeros_like, 0.6),
}
