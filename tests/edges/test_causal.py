"""causal-learn's searches, and pgmpy's calls. `causal_libraries.py` runs pgmpy and DoWhy."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from causallearn.search.ConstraintBased.CDNOD import cdnod
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from causallearn.utils.cit import CIT

import fsic_fast as ff

N = 400
SEARCHES = {
    "pc": lambda data, **options: pc(data, 0.01, "fsic", show_progress=False, **options).G,
    "fci": lambda data, **options: fci(data, "fsic", 0.01, show_progress=False, **options)[0],
    "cdnod": lambda data, **options: (
        cdnod(data[:, :-1], data[:, -1:], 0.01, "fsic", show_progress=False, **options).G
    ),
}
search = SEARCHES["pc"]


@pytest.fixture(autouse=True)
def _registered():
    ff.causal.register()


def draws(width, n=N):
    return np.random.default_rng(0).standard_normal((n, width))


def chain(n=N):
    a, e, f = draws(3, n).T
    b = np.abs(a) + e / 4
    return np.c_[a, b, b + f / 2]


def edges(graph):
    return np.argwhere(np.triu(graph.graph)).tolist()


def with_messages(call, *arguments, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = call(*arguments, **options)
    return result, [
        str(each.message) for each in caught if issubclass(each.category, RuntimeWarning)
    ]


@pytest.mark.parametrize("name", SEARCHES)
def test_searches_heed_rows_and_refuse_other_keywords(name):
    walks = draws(3).cumsum(axis=0)
    assert edges(SEARCHES[name](walks, rows=ff.TimeSeries())) == []
    with pytest.raises(TypeError, match="takes kernelX=, weights=;"):
        SEARCHES[name](walks, kernelX="Gaussian", weights=1)


@pytest.mark.parametrize("rows", [ff.TimeSeries(max_lag=2), ff.Groups(np.arange(N) // 10)])
@pytest.mark.parametrize("given", [[], [1]])
def test_rows_give_the_pvalue_of_the_single_test(rows, given):
    data = chain()
    expected = ff.independence_test(data[:, 0], data[:, 2], given=data[:, given], rows=rows).pvalue
    assert CIT(data, "fsic", rows=rows)(2, 0, given) == expected
    assert ff.causal.pgmpy_test(pd.DataFrame(data), rows=rows).run_test(0, 2, given)[1] == expected


@pytest.mark.parametrize(("name", "keyword"), [("pc", "mvpc"), ("cdnod", "mvcdnod")])
def test_modes_that_end_with_fishers_z_are_refused(name, keyword):
    data = chain()
    data[::9, 1] = np.nan
    with pytest.raises(ValueError, match=f"{keyword}=True"):
        SEARCHES[name](data, **{keyword: True})
    assert edges(SEARCHES[name](data)) == [[0, 1], [1, 2]]


def cached(data, method, path, **options):
    """Test two columns, and write the cache, which causal-learn does only twice a minute."""
    test = CIT(data, method, cache_path=str(path / "cache.json"), **options)
    pvalue = test(0, 1)
    test.last_time_cache_saved = 0
    test.save_to_local_cache()
    return pvalue


@pytest.mark.filterwarnings("ignore:codecs.open:DeprecationWarning")
@pytest.mark.parametrize("methods", [("fisherz", "fsic"), ("fsic", "fisherz")])
def test_a_cache_serves_only_its_test(methods, tmp_path):
    for method in methods:
        assert cached(chain(), method, tmp_path) == CIT(chain(), method)(0, 1)


@pytest.mark.filterwarnings("ignore:codecs.open:DeprecationWarning")
def test_a_cache_serves_only_its_data_and_options(tmp_path, monkeypatch):
    data = draws(3).round()
    data[:, :2] += draws(2, N // 10).round().repeat(10, axis=0)
    changed = data.copy()
    changed[10:40, 1] = changed[10:40, 0]
    assert str(changed) == str(data)
    groups = [{"rows": ff.Groups(np.arange(N) // size)} for size in (5, 10)]
    cases = [(changed, {}), *((data, each) for each in ({}, {"labels": [0]}, *groups))]
    expected = [CIT(table, "fsic", **options)(0, 1) for table, options in cases]
    assert len(set(expected)) == len(cases)
    for _ in ("write", "read"):
        assert [cached(table, "fsic", tmp_path, **options) for table, options in cases] == expected
        monkeypatch.setattr("fsic_fast.causal._bound.BoundTable.pvalue", None)


@pytest.mark.parametrize("name", ["pc", "fci"])
def test_each_column_gets_one_warning_for_a_cause_under_its_name(name):
    data = np.c_[draws(4).cumsum(axis=0), np.ones(N), np.full(N, np.nan)]
    names = ["y", "x", "oil", "gas", "flat", "no\nvalue"]
    _, messages = with_messages(SEARCHES[name], data, node_names=names)
    assert [message for message in messages if "p = 1" in message] == [
        "flat is constant, so its tests give p = 1",
        "no\\nvalue is missing in every row, so its tests give p = 1",
    ]
    assert len(messages) <= 8


def test_columns_that_share_no_rows_do_not_end_a_search_or_remove_an_edge():
    a, e, f = draws(3).T
    data = np.c_[a, a + e, a + f]
    data[:210, 1] = data[200:, 2] = np.nan
    graph, [message] = with_messages(search, data)
    assert edges(graph) == [[0, 1], [0, 2]]
    assert message.startswith("column 1 (X2) shares under")


@pytest.mark.parametrize("recode", [np.copy, np.exp, lambda values: 32 - 1.8 * values])
def test_a_copy_is_named(recode):
    data = np.c_[chain(), recode(chain()[:, 1])]
    _, messages = with_messages(search, data, node_names=list("abcd"))
    assert messages[0].startswith("d is a copy of b")
    assert not any("determine" in message for message in messages)


def test_a_noisy_copy_is_named_and_a_close_relative_is_not():
    a, e = draws(2).T
    with pytest.warns(RuntimeWarning, match=r"\(X2\) is a copy of column 0"):
        CIT(np.c_[a, a + 0.07 * e], "fsic")
    assert CIT(np.c_[a, a + 0.12 * e], "fsic")(0, 1) < 1e-9


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_renamed_labels_are_a_copy(frame):
    ids = np.random.default_rng(0).integers(3, size=N)
    table = frame({"code": np.array(list("abc"))[ids], "city": np.array(list("qrp"))[ids]})
    with pytest.warns(RuntimeWarning, match="city is a copy of code"):
        test = ff.causal.pgmpy_test(table)
    assert not pickle.loads(pickle.dumps(test))("code", "city")


def test_a_sum_is_named_with_its_parts():
    a, b, e = draws(3).T
    _, messages = with_messages(search, np.c_[a, b, a + b, a + b + e], node_names=list("absd"))
    assert sum(message.startswith("s is") for message in messages) == 1
    assert any("determined by a, b" in message for message in messages)


def test_declared_labels_give_one_graph_however_they_are_numbered():
    rng = np.random.default_rng(0)
    site = rng.integers(60, size=1200)
    effects = np.linspace(-1, 1, 60)[site, None] + draws(2, 1200)
    ff.causal.register(labels=[0])
    pvalues = []
    for numbering in (np.arange(60), rng.permutation(60)):
        found = pc(np.c_[numbering[site], effects], 0.01, "fsic", show_progress=False)
        assert edges(found.G) == [[0, 1], [0, 2]]
        pvalues.append(pickle.loads(pickle.dumps(found)).test(1, 2, [0]))
    expected = ff.independence_test(*effects.T, given=pd.Categorical(site)).pvalue
    assert pvalues[0] == pvalues[1] == pytest.approx(expected, rel=1e-4)


def test_labels_by_name_from_the_end_and_until_the_next_registration():
    data = chain().round()
    data[::7, 2] = np.nan
    expected = CIT(data, "fsic", labels=[2])(0, 2)
    ff.causal.register(labels=np.array([-1]))
    assert CIT(data, "fsic")(0, 2) == expected
    ff.causal.register(labels=["c"])
    assert (
        pc(data, 0.01, "fsic", node_names=list("abc"), show_progress=False).test(0, 2) == expected
    )
    ff.causal.register()
    assert CIT(data, "fsic")(0, 2) != expected


@pytest.mark.parametrize("labels", [0, "ab", [0.5], [True, False], [3], [-4], ["a"]])
def test_bad_labels_are_refused(labels):
    with pytest.raises((TypeError, ValueError), match=r"^labels"):
        search(chain(), labels=labels)


def test_an_error_names_its_columns():
    with pytest.raises(ValueError, match=r"a as x and b as y, there are too few groups"):
        search(chain(), node_names=list("abc"), rows=ff.Groups(np.arange(N) % 3))


def test_the_calls_of_pgmpy_agree_with_the_single_test():
    table = pd.DataFrame(chain(), columns=list("abc"))
    test = ff.causal.pgmpy_test(table)
    single = ff.independence_test(table.a, table.b, given=table.c)
    expected = single.effect_size, single.pvalue
    assert test.run_test(X="a", Y="b", Z={"c"}) == expected == (test.statistic_, test.p_value_)
    assert test("b", "a", Z=["c"], data=table, boolean=False) == expected
    assert test.is_independent(X="a", Y="c", Z=["b"], significance_level=0.01)
    assert not test.is_independent("a", "c", ["b"], significance_level=test.p_value_ * 1.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lambda_": 0}, "lambda_"),
        ({"independencies": []}, "independencies="),
        ({"data": chain(10)}, "data= has 10 rows"),
        ({"Z": "c"}, "list of names"),
        ({"Z": ["a"]}, "not given"),
    ],
)
def test_the_test_for_pgmpy_refuses_what_it_cannot_heed(options, message):
    test = ff.causal.pgmpy_test(pd.DataFrame(chain(), columns=list("abc")))
    with pytest.raises((TypeError, ValueError), match=message):
        test("a", "b", **options)
