"""Problems for ``given=``. e and f are the standard normal noises of x and y."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats

import fsic_fast as ff

from .dependent_rows import FIFTY, Case, ar, equal_groups, intercepts, uneven_groups

# Maps (e, f) to the noise of y.
Link = Callable[[np.ndarray, np.ndarray], np.ndarray]
# Maps (n, rng, e, f) to (x, y, z).
Model = Callable[[int, Generator, np.ndarray, np.ndarray], tuple[Any, Any, Any]]


def _case(model: Model, link: Link = lambda e, f: f) -> Case:
    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        e, f = rng.standard_normal((2, n))
        x, y, z = model(n, rng, e, link(e, f))
        return x, y, {"given": z}

    return draw


def _correlated(rho: float) -> Link:
    return lambda e, f: rho * e + (1 - rho**2) ** 0.5 * f


def _of_z(d: int, sides: Callable[..., tuple[Any, Any]]) -> Model:
    def model(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
        z = rng.standard_normal((d, n))
        return *sides(z, e, f, rng), z.T

    return model


def _shared(
    d: int, function: Callable[[np.ndarray, Generator], np.ndarray], noise: float = 0.5
) -> Model:
    def sides(z: np.ndarray, e: np.ndarray, f: np.ndarray, rng: Generator) -> tuple[Any, Any]:
        common = stats.zscore(1.0 * function(z, rng))
        return common + noise * e, common + noise * f

    return _of_z(d, sides)


def _network(z: np.ndarray, rng: Generator, n_units: int = 8) -> np.ndarray:
    hidden = rng.standard_normal((n_units, len(z))) @ z + rng.standard_normal((n_units, 1))
    return rng.standard_normal(n_units) @ np.tanh(hidden)


def _heavy(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    z = rng.standard_t(2, (n, 2))
    x, y = z.sum(axis=1) + np.array([e, f]) / np.sqrt(rng.chisquare(2, (2, n)) / 2)
    return x, y, z


def _table(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    z = rng.integers(4, size=(3, n))
    common = rng.standard_normal((4, 4, 4))[tuple(z)]
    return common + e / 2, np.round(common + f / 2), z.T


SUM = _shared(5, lambda z, rng: z.sum(axis=0))
SINE = _shared(1, lambda z, rng: np.sin(3 * z[0]) + z[0] / 2)
WARPED = _of_z(2, lambda z, e, f, rng: (np.exp(-abs(z.mean(0) + e / 2)), (z.mean(0) + f / 2) ** 3))
SPREAD = _of_z(2, lambda z, e, f, rng: z[1] + np.exp(0.7 * z[0]) * np.array([e, f]))
FLAGS = _of_z(2, lambda z, e, f, rng: z[0] + z[1] ** 2 - 1 + np.array([e, f]) > 0)
NETWORK = _shared(5, _network)
TEN = _shared(10, lambda z, rng: z[0] * z[1] + z[2] * z[3] + np.sin(z[4] + z[5]) + abs(z[6]))

# These shaped the method.
NULLS: dict[str, Case] = {
    "shared Σz, d = 5": _case(SUM),
    "shared sin 3z + z/2": _case(SINE),
    "exp(−abs(z̄ + e/2)) and (z̄ + f/2)³": _case(WARPED),
    "z₂ + exp(0.7z₁)·noise": _case(SPREAD),
    "z₁ + z₂ + noise, all t₂": _case(_heavy),
    "z₁ + z₂² − 1 + noise > 0": _case(FLAGS),
    "a table of three 4-level columns": _case(_table),
    "shared (z₁ > 0.3) xor (z₂ > −0.5)": _case(
        _shared(2, lambda z, rng: (z[0] > 0.3) ^ (z[1] > -0.5))
    ),
    "shared 8 tanh units, d = 5": _case(NETWORK),
    "shared z₁z₂ + z₃z₄ + sin(z₅ + z₆) + abs(z₇), d = 10": _case(TEN),
}
ALTERNATIVES: dict[str, Case] = {
    "Σz; correlation 0.12": _case(SUM, _correlated(0.12)),
    "sin 3z; f + 0.12(e² − 1)": _case(SINE, lambda e, f: f + 0.12 * (e * e - 1)),
    "warped; correlation 0.25": _case(WARPED, _correlated(0.25)),
    "spread; f·exp(0.2e)": _case(SPREAD, lambda e, f: f * np.exp(0.2 * e)),
    "flags; correlation 0.25": _case(FLAGS, _correlated(0.25)),
    "table; f + 0.4·cos 3e": _case(_table, lambda e, f: f + 0.4 * np.cos(3 * e)),
    "tanh units; f + 0.3(e² − 1)": _case(NETWORK, lambda e, f: f + 0.3 * (e * e - 1)),
    "d = 10; correlation 0.2": _case(TEN, _correlated(0.2)),
}


def _as_text(codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical(codes).rename_categories("label {}".format)


def _strata(
    layout: Callable[[int], np.ndarray], *, scaled: bool = False, cut: bool = False
) -> Model:
    def model(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
        labels = layout(n)
        scales = np.exp(intercepts(labels, rng) * scaled)
        sides = intercepts(labels, rng) + scales * np.array([e, f])
        return *(sides > 1 if cut else sides), _as_text(labels)

    return model


def _labels_in_strata(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    x, y, z = _strata(FIFTY)(n, rng, e, f)
    return *(_as_text(np.digitize(side, [-1.5, -0.5, 0.5, 1.5])) for side in (x, y)), z


def _nested_labels(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    z = rng.integers(8, size=n)
    return _as_text(2 * z + (e > 0)), _as_text(2 * z + (f > 0)), _as_text(z)


def _own_factors(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    z, loadings = rng.integers(5, size=n), rng.standard_normal((2, 5, 6))
    sides = loadings[:, z] * np.array([e, f])[..., None] + rng.normal(0, 0.4, (2, n, 6))
    return *sides, _as_text(z)


PAIRS = equal_groups(size=2)
LABEL_NULLS: dict[str, Case] = {
    "50 strata": _case(_strata(FIFTY)),
    "pairs": _case(_strata(PAIRS)),
    "uneven strata": _case(_strata(uneven_groups)),
    "shared scales": _case(_strata(FIFTY, scaled=True)),
    "flags": _case(_strata(FIFTY, cut=True)),
    "five labels a side": _case(_labels_in_strata),
    "two labels of its own in each stratum": _case(_nested_labels),
    "6+6 columns, a factor for each stratum": _case(_own_factors),
}
LABEL_ALTERNATIVES: dict[str, Case] = {
    "50 strata; 0.11e + f": _case(_strata(FIFTY), lambda e, f: 0.11 * e + f),
    "50 strata; 0.1(e² − 1) + f": _case(_strata(FIFTY), lambda e, f: 0.1 * (e * e - 1) + f),
    "pairs; 0.14e + f": _case(_strata(PAIRS), lambda e, f: 0.14 * e + f),
}


def _beside_a_label(count: int, function: Callable[..., np.ndarray], d: int = 1) -> Case:
    def model(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
        labels, z = rng.integers(count, size=n), rng.standard_normal((d, n))
        common = function(z, *rng.standard_normal((2, count))[:, labels])
        return common + e / 2, common + f / 2, pd.DataFrame(z.T).assign(label=_as_text(labels))

    return _case(model)


def _sloped_pairs(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    labels, z = np.arange(n) // 2, rng.standard_normal((3, n))
    intercepts, slopes = rng.standard_normal((2, n))[:, labels]
    common = intercepts + (1 + 0.4 * slopes) * z[0]
    return common + e / 2, common + f / 2, pd.DataFrame(z.T).assign(label=_as_text(labels))


def _chosen(z: np.ndarray, e: np.ndarray, f: np.ndarray, rng: Generator) -> tuple[Any, Any]:
    utilities = np.array([z[0], z[1], z[0] * z[1], 0 * e]) + rng.gumbel(size=(2, 4, len(e)))
    return tuple(map(_as_text, utilities.argmax(axis=1)))


def _binned(z: np.ndarray, e: np.ndarray, f: np.ndarray, rng: Generator) -> tuple[Any, Any]:
    return tuple(map(_as_text, np.digitize(z[0] + 0.3 * np.array([e, f]), np.arange(-3, 4) / 2)))


def _firms(n: int, rng: Generator, as_labels: bool = True) -> tuple[Any, Any, dict[str, Any]]:
    firm, year = np.divmod(np.arange(n), 10)
    x, y = (intercepts(firm, rng) + ar(0.6)(n, rng) + np.sqrt(year) for _ in "xy")
    given = _as_text(year) if as_labels else year + intercepts(firm, rng)
    common = 0 if as_labels else np.tanh(given - 4)
    return (
        x + common,
        y + common,
        {"given": given if as_labels else np.column_stack([given, year]), "rows": ff.Groups(firm)},
    )


def _driven_series(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
    z, e, f = ar(0.8, width=3)(n, rng).T
    return np.sin(z) + z + e, np.sin(z) + z + f, {"given": z, "rows": ff.TimeSeries()}


MIXED_NULLS: dict[str, Case] = {
    "3 labels, a slope for each, d = 2": _beside_a_label(3, lambda z, a, b: a + b * z[0] + z[1], 2),
    "4 labels, a phase for each": _beside_a_label(4, lambda z, a, b: np.sin(2 * z[0] + 2 * a)),
    "50 labels, a slope for each": _beside_a_label(50, lambda z, a, b: a + b * z[0]),
    "50 labels inside a curve, d = 2": _beside_a_label(
        50, lambda z, a, b: 2 * np.tanh(a + z[0]) + z[1] ** 2, 2
    ),
    "four labels a side, d = 2": _case(_of_z(2, _chosen)),
    "eight bins of z + noise a side": _case(_of_z(1, _binned)),
    "3+2 columns, d = 3": _case(
        _of_z(
            3,
            lambda z, e, f, rng: (
                (z * z[0] + rng.normal(size=z.shape)).T,
                (z[1:] * z[0] + [e, f]).T,
            ),
        )
    ),
    "firms given the year, as labels": _firms,
    "firms given the year and their size": lambda n, rng: _firms(n, rng, as_labels=False),
    "two series given a third": _driven_series,
}


def _skewed(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    z = rng.standard_normal((2, n))
    return z.sum(axis=0) + e / 2, z.sum(axis=0) + f / 2, np.exp(1.5 * z.T)


def _collinear(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    level, step = rng.standard_normal((2, n))
    common = np.tanh(2 * step) + level
    return common + e / 2, common + f / 2, np.column_stack([level, level + step / 20])


# These shaped the warning. Many are beyond any fit.
HARD_NULLS: dict[str, Case] = {
    "shared length of z, d = 4": _case(_shared(4, lambda z, rng: np.linalg.norm(z, axis=0))),
    "shared largest of z, d = 5": _case(_shared(5, lambda z, rng: z.max(axis=0))),
    "shared z₁z₂z₃": _case(_shared(3, lambda z, rng: z.prod(axis=0))),
    "shared sin 2z₁·cos 2z₂": _case(_shared(2, lambda z, rng: np.sin(2 * z[0]) * np.cos(2 * z[1]))),
    "shared sin 12z": _case(_shared(1, lambda z, rng: np.sin(12 * z[0]))),
    "shared floor of 2z": _case(_shared(1, lambda z, rng: np.floor(2 * z[0]) % 3)),
    "shared checkerboard": _case(_shared(2, lambda z, rng: np.floor(z).sum(axis=0) % 2)),
    "shared cos Σz, d = 5": _case(_shared(5, lambda z, rng: np.cos(z.sum(axis=0)))),
    "shared 30 tanh units, d = 10": _case(_shared(10, lambda z, rng: _network(z, rng, 30))),
    "shared z₁ + z₂², noise 0.02": _case(_shared(2, lambda z, rng: z[0] + z[1] ** 2, 0.02)),
    "shared spread exp(z₁z₂/2)": _case(
        _of_z(2, lambda z, e, f, rng: np.exp(z[0] * z[1] / 2) * [e, f])
    ),
    "Poisson counts, d = 3": _case(
        _of_z(3, lambda z, e, f, rng: rng.poisson(np.exp(z.sum(0) / 2), (2, len(e))))
    ),
    "rare flags, d = 2": _case(_of_z(2, lambda z, e, f, rng: z.sum(0) + np.array([e, f]) > 3)),
    "300 labels, a slope for each": _beside_a_label(300, lambda z, a, b: a + b * z[0]),
    "700 labels, a slope for each": _beside_a_label(700, lambda z, a, b: a + b * z[0]),
    "300 labels, a slope for each, d = 3": _beside_a_label(300, lambda z, a, b: a + b * z[0], 3),
    "pairs, with slopes that differ a little, d = 3": _case(_sloped_pairs),
    "lognormal z": _case(_skewed),
    "nearly collinear z": _case(_collinear),
    "Σz, d = 20": _case(_shared(20, lambda z, rng: z.sum(axis=0))),
}


def _uniform(n: int, rng: Generator, e: np.ndarray, f: np.ndarray) -> tuple[Any, Any, Any]:
    z = rng.random((5, n))
    common = 2 * np.sin(np.pi * z[0] * z[1]) + 4 * (z[2] - 0.5) ** 2 + 2 * z[3] + z[4]
    return common + e / 2, common + f / 2, z.T


# These were written after the method was fixed, and shaped nothing.
HELD_OUT: dict[str, Case] = {
    "Friedman's first function, d = 5": _case(_uniform),
    "shared ring, d = 2": _case(_shared(2, lambda z, rng: np.exp(-4 * (np.hypot(*z) - 1) ** 2))),
    "shared z₁/(1 + z₂²)": _case(_shared(2, lambda z, rng: z[0] / (1 + z[1] ** 2))),
    "shared [Σz > 0], d = 3": _case(_shared(3, lambda z, rng: z.sum(axis=0) > 0)),
    "shared abs(z₁ − z₂) + sin 5z₃": _case(
        _shared(3, lambda z, rng: abs(z[0] - z[1]) + np.sin(5 * z[2]))
    ),
    "shared angle of z, d = 2": _case(_shared(2, lambda z, rng: np.arctan2(*z))),
    "z·noise": _case(_of_z(1, lambda z, e, f, rng: z[0] * [e, f])),
    "tanh(Σz + noise), d = 4": _case(
        _of_z(4, lambda z, e, f, rng: np.tanh(z.sum(0) + np.array([e, f])))
    ),
    "zero where z₁ + noise < 0": _case(
        _of_z(2, lambda z, e, f, rng: np.maximum(z[0] + [e, f], 0) * np.exp(z[1] / 2))
    ),
    "skewed noise, whose sign follows z": _case(
        _of_z(1, lambda z, e, f, rng: np.tanh(2 * z[0]) * (np.exp([e, f]) - 1.65))
    ),
}
