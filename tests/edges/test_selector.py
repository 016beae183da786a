"""`DependenceSelector`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from asv_benchmarks.validation.selection import friedman, madelon
from fsic_fast._general._calls import _candidates
from fsic_fast.exceptions import UntestedColumnWarning
from fsic_fast.sklearn import DependenceSelector


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([DependenceSelector(), DependenceSelector(2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("k", [5, None])
def test_it_takes_one_of_many_copies(k):
    chosen = DependenceSelector(k).fit(*friedman(np.random.default_rng(0))).order_
    assert sorted(np.where(chosen >= 90, 3, chosen)) == [0, 1, 2, 3, 4]


def test_it_finds_madelons_columns():
    chosen = DependenceSelector().fit(*madelon(np.random.default_rng(0))).order_
    assert len(chosen) >= 4
    assert chosen.max() < 20


def test_it_finds_columns_that_matter_only_together():
    x = np.random.default_rng(0).standard_normal((1500, 80))
    y = x[:, 7] * x[:, 40] * (1 + 2 * (x[:, 60] > 0)) + x[:, 79]
    assert DependenceSelector().fit(x[:, :79], y).get_support(indices=True).tolist() == [7, 40, 60]


@pytest.mark.parametrize("is_series", [False, True])
def test_on_noise_it_seldom_chooses_any(is_series):
    tables = np.random.default_rng(0).standard_normal((40, 300, 21))
    tables = tables.cumsum(axis=1) if is_series else tables
    assert sum(len(DependenceSelector().fit(t[:, 1:], t[:, 0]).order_) > 0 for t in tables) <= 5


@pytest.mark.parametrize("target", ["number", "classes", "two"])
def test_it_takes_a_raw_frame(target):
    rng, n = np.random.default_rng(0), 2000
    e, shop = rng.standard_normal((5, n)), rng.integers(60, size=n)
    x = pd.DataFrame(
        {
            "noise": e[0],
            "kind": rng.choice(["a", "b", "c", None], n),
            "gaps": np.where(e[1] > 1, np.nan, e[2]),
            "wave": e[3],
            "shop": shop,
            "when": pd.Timestamp("2020") + pd.to_timedelta(rng.random(n), "D"),
            "constant": 1,
        }
    )
    y = (
        (x.kind == "b")
        + 1.0 * x.gaps.isna()
        + np.sin(5 * e[3])
        + rng.normal(0, 0.7, 60)[shop]
        + e[4] / 2
    )
    y = {"number": y, "classes": pd.qcut(y, 4, list("pqrs")).astype(str), "two": np.c_[y, e[4]]}[
        target
    ]
    selector = DependenceSelector().set_output(transform="pandas")
    pd.testing.assert_frame_equal(selector.fit_transform(x, y), x[["kind", "gaps", "wave", "shop"]])
    assert pickle.loads(pickle.dumps(selector)).order_.tolist() == selector.order_.tolist()
    assert b"_selector" not in pickle.dumps(selector)


def test_k_is_met_with_any_columns():
    x = pd.DataFrame({"id": [f"k{i}" for i in range(40)], "one": 1, "x": np.arange(40.0)})
    with pytest.warns(UntestedColumnWarning, match="id"):
        assert DependenceSelector(9).fit(x, x.x**2).order_.tolist() == [2, 0, 1]


def test_a_wide_table_keeps_its_strongest_candidates():
    x = np.random.default_rng(0).standard_normal((300, _candidates.MAX_CANDIDATES + 200))
    assert DependenceSelector().fit(x, x[:, -1] + x[:, 5] ** 2).get_support(True).tolist() == [
        5,
        x.shape[1] - 1,
    ]


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"k": 0}, range(9), "k must"),
        ({"alpha": 2}, range(9), "alpha must"),
        ({}, [1.5] * 9, "constant"),
        ({}, [*range(8), np.nan], "missing value in row 8"),
        ({}, range(8), "rows"),
    ],
)
def test_bad_input_gets_a_clear_error(options, y, message):
    with pytest.raises(ValueError, match=message):
        DependenceSelector(**options).fit(np.arange(18.0).reshape(9, 2), list(y))
