"""Conditional tests, beside causal-learn's RCIT."""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from fsic_fast import causal, independence_test, pairwise

from .common import speedup


def confounded(shape: str, n: int) -> np.ndarray:
    """Return the columns x, y and z."""
    rng, (function, width) = np.random.default_rng(0), shape.split(", d = ")
    z, noises = rng.standard_normal((int(width), n)), rng.standard_normal((2, n))
    common = {
        "sum": z.sum(axis=0),
        "sine": np.sin(3 * z[0]) + z[-1] / 2,
        "network": rng.standard_normal(8) @ np.tanh(rng.standard_normal((8, len(z))) @ z + 0.5),
    }[function]
    return np.vstack([common / common.std() + noises / 2, z]).T


def conditional_test(table: np.ndarray) -> object:
    return independence_test(table[:, 0], table[:, 1], given=table[:, 2:], workers=1)


class Given:
    params = ("sum, d = 1", "sum, d = 5", "sine, d = 1", "sine, d = 3", "network, d = 5")
    param_names = ("confounder",)
    timeout = 600

    def setup(self, shape: str) -> None:
        self.table = confounded(shape, 1000)

    def time_test(self, shape: str) -> None:
        conditional_test(self.table)

    def track_speedup_over_rcit(self, shape: str) -> float:
        from causallearn.utils.cit import CIT

        given = list(range(2, self.table.shape[1]))
        ours = partial(conditional_test, self.table)
        return speedup(ours, lambda: CIT(self.table, "rcit")(0, 1, given), rounds=20)

    def track_cost_of_100_times_the_rows(self, shape: str) -> float:
        large = partial(conditional_test, confounded(shape, 100_000))
        return speedup(partial(conditional_test, self.table), large, rounds=3)


class Screen:
    def time_pairwise_of_50_columns(self) -> None:
        table = confounded("sine, d = 3", 1000)
        noise = np.random.default_rng(1).standard_normal((1000, 50))
        pairwise(table[:, :1] + noise, given=table[:, 2:], workers=1)


def random_graph(
    rng: np.random.Generator, n: int = 1000, size: int = 10
) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of a random graph with about 1.4 edges a node, and its skeleton."""
    edges = np.triu(rng.random((size, size)) < 0.3, 1)
    curves = (np.tanh, np.square, np.abs, lambda v: np.sin(2 * v), lambda v: v)
    columns = rng.standard_normal((size, n))
    for child, own in enumerate(columns):
        for parent in np.flatnonzero(edges[:, child]):
            effect = curves[rng.integers(len(curves))](columns[parent])
            own += rng.choice([-1, 1]) * rng.uniform(0.5, 1.5) * effect / effect.std()
        own[:] = (own - own.mean()) / own.std()
    return columns.T.copy(), edges | edges.T


def searched(graph: Callable, peer: str) -> dict[str, tuple[float, float]]:
    """Return the mean F1 of the skeleton and the mean time, for our test and for the peer."""
    from causallearn.search.ConstraintBased.PC import pc
    from threadpoolctl import threadpool_limits

    causal.register()
    found = {"fsic": [], peer: []}
    for rng in np.random.default_rng(2017).spawn(10):
        table, truth = graph(rng)
        for test, outcomes in found.items():
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                start = time.perf_counter()
                edges = pc(table, indep_test=test, show_progress=False).G.graph != 0
            score = 2 * (edges & truth).sum() / (edges.sum() + truth.sum())
            outcomes.append((score, time.perf_counter() - start))
    return {test: tuple(np.mean(outcomes, axis=0)) for test, outcomes in found.items()}


class Discovery:
    """The PC algorithm on ten random graphs."""

    timeout = 1800

    def setup_cache(self) -> dict[str, tuple[float, float]]:
        return searched(random_graph, "rcit")

    def track_f1(self, found: dict[str, tuple[float, float]]) -> float:
        return found["fsic"][0]

    def track_f1_of_rcit(self, found: dict[str, tuple[float, float]]) -> float:
        return found["rcit"][0]

    def track_speedup_over_rcit(self, found: dict[str, tuple[float, float]]) -> float:
        return found["rcit"][1] / found["fsic"][1]


def discrete_graph(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return 5,000 rows of 18 three-valued columns with up to three parents, and their skeleton."""
    columns, edges = np.zeros((18, 5000), int), np.zeros((18, 18), bool)
    for child, own in enumerate(columns):
        parents = rng.choice(child, min(child, rng.integers(4)), replace=False)
        edges[parents, child] = True
        chances = rng.dirichlet([1, 1, 1], 3 ** len(parents)).cumsum(axis=1)[:, :2]
        cases = 3 ** np.arange(len(parents)) @ columns[parents]
        own[:] = (rng.random((len(own), 1)) > chances[cases]).sum(axis=1)
    return columns.T.copy(), edges | edges.T


class DiscreteDiscovery:
    """The PC algorithm on ten random networks of labels, beside the G² test."""

    timeout = 1800

    def setup_cache(self) -> dict[str, tuple[float, float]]:
        return searched(discrete_graph, "gsq")

    def track_f1(self, found: dict[str, tuple[float, float]]) -> float:
        return found["fsic"][0]

    def track_f1_of_gsq(self, found: dict[str, tuple[float, float]]) -> float:
        return found["gsq"][0]

    def track_time_over_gsq(self, found: dict[str, tuple[float, float]]) -> float:
        return found["fsic"][1] / found["gsq"][1]
