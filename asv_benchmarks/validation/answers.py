"""Whether a result's interval covers the true effect size, and its words name the pattern."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import special
from sklearn import datasets

import fsic_fast as ff

from .dependent_rows import Case, ar, filtered
from .figures import Cell, Figure
from .problems import Problem, Sample

# The effect size at this many rows stands for a problem's true one, where no formula gives it.
MANY_ROWS = 2_000_000


def _curve(response: Callable[[np.ndarray, np.ndarray], np.ndarray], d: int = 1) -> Problem:
    def draw(n: int, rng: Generator) -> Sample:
        x = rng.standard_normal((n, d))
        return x, response(x.T.squeeze(), rng.standard_normal(n))

    return draw


def _gaussian(rho: float, d: int = 1) -> Problem:
    return _curve(lambda x, e: rho * np.atleast_2d(x).sum(0) / d**0.5 + (1 - rho**2) ** 0.5 * e, d)


def _cluster(share: float, centre: tuple[float, float], width: float) -> Problem:
    def draw(n: int, rng: Generator) -> Sample:
        rows, count = rng.standard_normal((n, 2)), int(share * n)
        rows[:count] = centre + width * rows[:count]
        return tuple(rng.permutation(rows).T)

    return draw


def _labels(n: int, rng: Generator) -> Sample:
    codes = rng.integers(5, size=n)
    return np.array(list("abcde"))[codes], np.array([0, 1, -1, 0, 0.5])[codes] + rng.normal(size=n)


def _flipped_slope(n: int, rng: Generator) -> Sample:
    sign, (x, e) = rng.choice([-1, 1], n), rng.standard_normal((2, n))
    return np.column_stack([sign, x]), sign * x + e / 2


def _among_others(problem: Problem) -> Problem:
    def draw(n: int, rng: Generator) -> Sample:
        x, y = problem(n, rng)
        return np.column_stack([rng.standard_normal((n, 3)), x]), y

    return draw


def _combination(correlations: Callable[[], np.ndarray]) -> Problem:
    """y is a random combination of correlated Gaussian columns, plus as much noise."""

    def draw(n: int, rng: Generator) -> Sample:
        matrix = correlations()
        x = rng.multivariate_normal(np.zeros(len(matrix)), matrix, n)
        weights = rng.standard_normal(len(matrix))
        return x, x @ weights / (weights @ matrix @ weights) ** 0.5 + rng.standard_normal(n)

    return draw


def _evenly_correlated(d: int) -> np.ndarray:
    return (1 + np.eye(d)) / 2


@cache
def _correlations_of(name: str) -> np.ndarray:
    return np.corrcoef(getattr(datasets, f"load_{name}")().data.T)


# Name: (generator, the maximal correlation if it is known).
COVERED: dict[str, tuple[Problem, float | None]] = {
    **{f"Gaussian, ρ = {rho}": (_gaussian(rho), rho) for rho in (0, 0.3, 0.8)},
    "Gaussian, ρ = 0.8 over 5 columns": (_gaussian(0.8, 5), 0.8),
    **{
        f"{d} columns correlated at 0.5": (_combination(partial(_evenly_correlated, d)), 0.5**0.5)
        for d in (20, 50)
    },
    **{
        f"the correlations of {name}": (_combination(partial(_correlations_of, name)), 0.5**0.5)
        for name in ("wine", "diabetes", "breast_cancer")
    },
    "y = x² + e": (_curve(lambda x, e: x**2 + e), None),
    "y = sin 3x + e": (_curve(lambda x, e: np.sin(3 * x) + e), None),
    "y = e·exp(x/2)": (_curve(lambda x, e: e * np.exp(x / 2)), None),
    "y = xe": (_curve(lambda x, e: x * e), None),
    "y = x₁x₂ + e": (_curve(lambda x, e: x[0] * x[1] + e, 2), None),
    "five labels": (_labels, None),
}


def _with_correlations(rho: np.ndarray | float, x: np.ndarray, e: np.ndarray) -> Sample:
    return x, rho * x + np.sqrt(1 - rho**2) * e


def _in_groups(n_groups: int, *, spread: float, level_share: float) -> Case:
    """Each group's ρ is uniform on 0.3 ± `spread`, and its level has a share of the variance."""

    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        labels = np.arange(n) % n_groups
        levels, rest = rng.standard_normal((2, n_groups))[:, labels], rng.standard_normal((2, n))
        rho = 0.3 + spread * rng.uniform(-1, 1, n_groups)[labels]
        x, y = _with_correlations(
            rho, *(level_share**0.5 * levels + (1 - level_share) ** 0.5 * rest)
        )
        return x, y, {"rows": ff.Groups(labels)}

    return draw


def _in_time(slope: float, *, spread: float) -> Case:
    """Two AR(`slope`) series, whose ρ drifts over 0.3 ± `spread` with a memory of n/50 rows."""

    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        memory = 1 - 50 / n
        drift = filtered(rng.standard_normal(2 * n), memory)[n:] * (1 - memory**2) ** 0.5
        rho = 0.3 + spread * (2 * special.ndtr(drift) - 1)
        return *_with_correlations(rho, *ar(slope, width=2)(n, rng).T), {"rows": ff.TimeSeries()}

    return draw


def _given(curve: Callable[[np.ndarray], np.ndarray]) -> Case:
    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        z, *noises = rng.standard_normal((3, n))
        x, y = _with_correlations(0.3, *noises)
        return x + curve(z), y + curve(z), {"given": z}

    return draw


def _flags_given_a_flag(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
    """y copies x in 30% of the rows, and is else drawn anew at the stratum's rate."""
    z = rng.random(n) < 0.1
    x, other = rng.random((2, n)) < np.where(z, 0.4, 0.1)
    return x, np.where(rng.random(n) < 0.3, x, other), {"given": z}


def _wide(**options: Callable[[int, Generator], Any]) -> Case:
    def draw(n: int, rng: Generator) -> tuple[Any, Any, dict[str, Any]]:
        x = rng.multivariate_normal(np.zeros(20), matrix := _evenly_correlated(20), n)
        weights = rng.standard_normal(20)
        combined = x @ weights / (weights @ matrix @ weights) ** 0.5
        y = _with_correlations(0.3, combined, rng.standard_normal(n))[1]
        return x, y, {name: make(n, rng) for name, make in options.items()}

    return draw


# Over all rows, the correlation of each is 0.3.
COVERED_WITH_DESIGN: dict[str, Case] = {
    "50 groups with levels": _in_groups(50, spread=0, level_share=0.5),
    "50 groups, each with its own ρ": _in_groups(50, spread=0.3, level_share=0),
    "12 groups with levels and their own ρ": _in_groups(12, spread=0.3, level_share=0.2),
    "AR(0.8)": _in_time(0.8, spread=0),
    "white noise, ρ drifts": _in_time(0, spread=0.3),
    "AR(0.5), ρ drifts": _in_time(0.5, spread=0.3),
    "flags, given a flag": _flags_given_a_flag,
    "20 correlated columns, given noise": _wide(given=lambda n, rng: rng.standard_normal(n)),
    "20 correlated columns, in groups": _wide(rows=lambda n, rng: ff.Groups(np.arange(n) // 10)),
    "given z": _given(lambda z: z),
    "given sin 2z": _given(lambda z: np.sin(2 * z)),
}
_ONE_COLUMN: list[tuple[str, str, Problem]] = [
    ("a rising trend", "y = 0.4x + e", _curve(lambda x, e: 0.4 * x + e)),
    ("a rising trend", "y = exp(x) + e/4", _curve(lambda x, e: np.exp(x) + e / 4)),
    ("a rising trend", "y = u(1 + e), uniform u", _curve(lambda x, e: special.ndtr(x) * (1 + e))),
    ("a falling trend", "y = −2·[x > 0.5] + e", _curve(lambda x, e: e - 2 * (x > 0.5))),
    ("a bend", "y = x²/2 + e", _curve(lambda x, e: x**2 / 2 + e)),
    ("a bend", "y = −abs(x) + e/10", _curve(lambda x, e: e / 10 - abs(x))),
    ("a change of spread", "y = e·exp(x/2)", _curve(lambda x, e: e * np.exp(x / 2))),
    ("a change of spread", "y = xe", _curve(lambda x, e: x * e)),
    ("a wave", "y = sin 4x + e", _curve(lambda x, e: np.sin(4 * x) + e)),
    ("a wave", "y = cos 9x + e/2", _curve(lambda x, e: np.cos(9 * x) + e / 2)),
    ("a cluster", "8% of the rows near (0.5, −1)", _cluster(0.08, (0.5, -1), 0.05)),
    ("a cluster", "20% of the rows near (1, 1)", _cluster(0.2, (1, 1), 0.15)),
    ("a cluster", "15% of the rows near (2, 2)", _cluster(0.15, (2, 2), 0.15)),
]
# (the right words, the problem's name, its generator)
NAMED = [
    *_ONE_COLUMN,
    *((kind, f"{name}, among 4", _among_others(draw)) for kind, name, draw in _ONE_COLUMN[::2]),
    ("a difference between labels", "five labels", _labels),
    ("a trend", "y = x₁ − x₂ + e/10", _curve(lambda x, e: x[0] - x[1] + e / 10, 2)),
    ("a trend", "y = u₁ + u₂, uniform u", _curve(lambda x, e: special.ndtr(x).sum(axis=0), 2)),
    ("an interaction", "a flag flips a slope", _flipped_slope),
    ("an interaction", "y = x₁x₂ + e/2", _curve(lambda x, e: x[0] * x[1] + e / 2, 2)),
    (
        "an interaction",
        "y = sign(x₁x₃) + e, among 4",
        _curve(lambda x, e: np.sign(x[0] * x[2]) + e, 4),
    ),
]


def _results(draw: Problem, n: int, trials: int, seed: int) -> list[ff.DependenceResult]:
    samples = (draw(n, rng) for rng in np.random.default_rng([seed, n]).spawn(trials))
    return [ff.independence_test(x, y, rng=0, workers=1) for x, y in samples]


def _coverage(name: str, n: int, trials: int, seed: int) -> list[Figure]:
    draw, truth = COVERED[name]
    truth = _results(draw, MANY_ROWS, 1, seed)[0].effect_size if truth is None else truth
    return _interval_figures(_results(draw, n, trials, seed), truth)


def _interval_figures(results: list[ff.DependenceResult], truth: float) -> list[Figure]:
    low, high = np.transpose([result.confidence_interval() for result in results])
    return [
        Figure("coverage", 0.05, np.mean((low <= truth) & (truth <= high)), lowest=0.9),
        Figure("widest interval", 0.05, (high - low).max()),
    ]


def _coverage_with_design(name: str, n: int, trials: int, seed: int) -> list[Figure]:
    cases = (
        COVERED_WITH_DESIGN[name](n, r) for r in np.random.default_rng([seed, n]).spawn(trials)
    )
    results = [ff.independence_test(x, y, **options, rng=0, workers=1) for x, y, options in cases]
    return _interval_figures(results, 0.3)[:1]


def _right_kinds(index: int, n: int, trials: int, seed: int) -> list[Figure]:
    kind, _, draw = NAMED[index]
    share = np.mean([result.kind == kind for result in _results(draw, n, trials, seed)])
    return [Figure("right kind", math.nan, share, lowest=0.9)]


def cells() -> Iterator[Cell]:
    cell = partial(Cell, "answers", "independence_test")
    for name in COVERED:
        for n in (200, 1000, 20_000):
            yield cell(name, n, 300, partial(_coverage, name, n))
    for name in COVERED_WITH_DESIGN:
        for n in (1000, 20_000):
            measure = partial(_coverage_with_design, name, n)
            yield Cell("answers", "rows= or given=", name, n, 300, measure)
    for index, (kind, name, _) in enumerate(NAMED):
        for n, trials in ((500, 300), (500_000, 10)):
            yield cell(f"{kind}: {name}", n, trials, partial(_right_kinds, index, n))
