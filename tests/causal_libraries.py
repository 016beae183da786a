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


def lagged_series(n=1000):
    """The first drives the second through a bend, and the second the third two steps later."""
    values = np.random.default_rng(0).standard_normal((n, 3))
    for t in range(2, n):
        values[t] += 0.5 * values[t - 1]
        values[t, 1:] += np.abs(values[t - 1, 0]), -0.5 * values[t - 2, 1]
    return values


LINKS = {(0, 0, 1), (1, 1, 1), (2, 2, 1), (0, 1, 1), (1, 2, 2)}


def search(values, test=None, **options):
    from tigramite.data_processing import DataFrame
    from tigramite.pcmci import PCMCI

    return PCMCI(DataFrame(values, **options), test or ff.causal.tigramite_test())


def links_of(found):
    return set(map(tuple, np.argwhere(found["graph"] == "-->").tolist()))


def test_tigramite():
    pcmci = search(lagged_series())
    found = pcmci.run_pcmci(tau_max=2, pc_alpha=0.05, alpha_level=0.001)
    assert links_of(found) == LINKS
    assert found["val_matrix"][1, 2, 2] < -0.3 < 0.3 < found["val_matrix"][0, 0, 1]
    assert links_of(pcmci.run_pcmciplus(tau_max=2, pc_alpha=0.001)) == LINKS
    with pytest.raises(ValueError, match="pass one number"):
        pcmci.run_pcmci(tau_max=1, pc_alpha=None)


def test_tigramite_heeds_masks_and_missing_values():
    values, mask = lagged_series(), np.zeros((1000, 3), bool)
    mask[300:400], values[300:400], values[500:900:20] = True, values[300:400, :1] * 9, 999
    options = {"mask": mask, "missing_flag": 999}
    found = search(values, **options).run_pcmci(tau_max=2, pc_alpha=0.05, alpha_level=0.001)
    assert links_of(found) == LINKS
    assert found["p_matrix"][0, 2, 0] > 0.001
    unmasked = search(values, ff.causal.tigramite_test(mask_type=None), **options).cond_ind_test
    assert unmasked.run_test([(0, 0)], [(2, 0)], [(0, -1), (2, -1)], 2)[1] < 0.001


def test_tigramite_reads_discrete_variables_as_labels():
    values = lagged_series()
    values[:, 0] = np.digitize(values[:, 0], [-1, 0, 1])
    types, pvalues = np.tile([1, 0, 0], (1000, 1)), []
    for codes in ([0, 1, 2, 3], [7, 1, 9, 4]):
        own = np.column_stack([np.take(codes, values[:, 0].astype(int)), values[:, 1:]])
        pvalues.append(
            search(own, data_type=types).cond_ind_test.run_test([(0, -1)], [(1, 0)], [(1, -1)], 1)[
                1
            ]
        )
    assert pvalues[0] == pytest.approx(pvalues[1])
    assert pvalues[0] < 1e-10
