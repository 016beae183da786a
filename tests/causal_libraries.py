"""The adapters against the real libraries. `make causal` installs those, and runs this."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import fsic_fast as ff

# The libraries warn of one another's deprecations.
pytestmark = pytest.mark.filterwarnings("ignore")
EDGES = [("a", "b"), ("a", "c"), ("b", "d"), ("c", "d")]
SKELETON = set(map(frozenset, EDGES))


def diamond(n=1500):
    """Correlations see none of the edges from a."""
    a, e, f, g = np.random.default_rng(0).standard_normal((4, n))
    b, c = np.abs(a) + e / 2, np.cos(2 * a) + f / 2
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": b + np.tanh(2 * c) + g / 2})


def test_causal_learn():
    from causallearn.search.ConstraintBased.FCI import fci
    from causallearn.search.ConstraintBased.PC import pc
    from causallearn.utils.cit import CIT

    ff.causal.register()
    data = diamond().to_numpy()
    for graph in (
        pc(data, 0.01, indep_test="fsic", show_progress=False).G,
        fci(data, "fsic", 0.01, show_progress=False)[0],
    ):
        assert {frozenset(("abcd"[i], "abcd"[j])) for i, j in np.argwhere(graph.graph)} == SKELETON
    expected = ff.independence_test(data[:, 0], data[:, 3], given=data[:, 1:3]).pvalue
    assert CIT(data, "fsic")(3, 0, (2, 1)) == pytest.approx(expected, rel=1e-3)


def test_dowhy():
    from dowhy import gcm

    tests = dict.fromkeys(
        ("independence_test", "conditional_independence_test"), ff.causal.dowhy_test
    )
    verdicts = [
        gcm.refute_causal_structure(nx.DiGraph(edges), diamond(), **tests)[0].name
        for edges in (EDGES, EDGES[:3])
    ]
    assert verdicts == ["NOT_REJECTED", "REJECTED"]


@pytest.mark.parametrize("variant", ["stable", "parallel"])
def test_pgmpy(variant):
    from pgmpy import causal_discovery, estimators

    data = diamond()
    data["b"] = pd.qcut(data.b, 4, labels=list("pqrs"))
    data["d"] = (
        data.b.cat.codes % 2 + np.tanh(2 * data.c) + np.random.default_rng(1).normal(size=len(data))
    )
    options = {
        "ci_test": ff.causal.pgmpy_test(data),
        "significance_level": 0.01,
        "variant": variant,
    }
    options |= {"n_jobs": 2, "show_progress": False}
    for graph in (
        causal_discovery.PC(**options).fit(data).causal_graph_,
        estimators.PC(data).estimate(**options),
    ):
        assert set(map(frozenset, graph.edges())) == SKELETON


def test_pgmpy_orients_colliders_by_pvalue_and_effect():
    from pgmpy.causal_discovery import PC

    data = diamond()
    for rule in ("pvalue", "effect"):
        search = PC(ci_test=ff.causal.pgmpy_test(data), orient_rule=rule, show_progress=False)
        assert search.fit(data).causal_graph_.directed_edges == {("b", "d"), ("c", "d")}


def test_pgmpy_metrics():
    from pgmpy import metrics
    from pgmpy.base import DAG

    data = diamond()
    options = {"ci_test": ff.causal.pgmpy_test(data), "show_progress": False}
    right, wrong = DAG(EDGES), DAG(EDGES[:3])
    assert metrics.FisherC(**options)(data, right) > 0.01 > metrics.FisherC(**options)(data, wrong)
    assert metrics.ImpliedCIs(**options)(data, right)["p-value"].min() > 0.01
    apart = data[["a", "b"]].assign(e=np.random.default_rng(1).normal(size=len(data)))
    graph = DAG(EDGES[:1])
    graph.add_node("e")
    score = metrics.CorrelationScore(ci_test=ff.causal.pgmpy_test(apart), significance_level=0.01)
    assert score(apart, graph) == 1
    strengths = right.edge_strength(data, ci_test=options["ci_test"])
    expected = ff.independence_test(data.b, data.d, given=data.c).effect_size
    assert strengths["b", "d"] == pytest.approx(expected)


def test_pgmpy_with_an_expert():
    from pgmpy import causal_discovery, estimators

    data = diamond()
    options = {
        "ci_test": ff.causal.pgmpy_test(data),
        "pval_threshold": 0.01,
        "orientation_fn": lambda *pair, **_: tuple(sorted(pair)),
        "show_progress": False,
    }
    assert set(causal_discovery.ExpertInLoop(**options).fit(data).causal_graph_.edges()) == set(
        EDGES
    )
    assert set(estimators.ExpertInLoop(data).estimate(**options).edges()) == set(EDGES)


def test_dowhy_falsifies_a_graph_with_labels_and_numbers():
    from dowhy.gcm.falsify import FalsifyConst, validate_lmc

    data = diamond()
    data["e"] = np.where(data.a + np.random.default_rng(1).normal(size=len(data)) > 0, "up", "down")
    data["d"] += data.e == "up"
    tests = dict.fromkeys(
        ("independence_test", "conditional_independence_test"), ff.causal.dowhy_test
    )
    right, wrong = (
        validate_lmc(nx.DiGraph(edges), data, significance_level=0.001, n_jobs=1, **tests)
        for edges in ([*EDGES, ("a", "e"), ("e", "d")], [*EDGES, ("e", "d")])
    )
    assert right[FalsifyConst.N_VIOLATIONS] == 0 < wrong[FalsifyConst.N_VIOLATIONS]
