"""`nfsic_score`, as scikit-learn's selectors call it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fsic_fast as ff
from fsic_fast.sklearn import nfsic_score
from tests.helpers import assert_size


@pytest.mark.parametrize("labels", [np.arange(12) * 5 % 12, np.array(list("lkjihgfedcba"))])
def test_selectors_with_classes(labels):
    rng = np.random.default_rng(0)
    X, classes = rng.standard_normal((600, 20)), rng.integers(12, size=600)
    X[:, 4] += classes % 2
    X[:, 9] *= 1 + classes % 3
    model = make_pipeline(SelectKBest(nfsic_score, k=2), LogisticRegression()).fit(
        X, labels[classes]
    )
    assert model[0].get_support(indices=True).tolist() == [4, 9]


def test_selectors_with_a_number_and_a_constant_feature():
    X = np.random.default_rng(0).standard_normal((600, 20))
    X[:, 0] = 1
    with pytest.warns(RuntimeWarning, match="constant"):
        selector = SelectFdr(nfsic_score).fit(sparse.csr_matrix(X), X[:, 3] ** 2 + X[:, 7])
    assert selector.get_support(indices=True).tolist() == [3, 7]


def test_the_kind_of_target_does_not_depend_on_its_dtype():
    X = np.random.default_rng(0).standard_normal((300, 3))
    y = np.digitize(X[:, 0] + X[:, 1], [-1, -0.5, 0, 0.5, 1])
    for target in ("auto", "classes", "numbers"):
        expected = nfsic_score(X, y, target=target)
        np.testing.assert_allclose(nfsic_score(X, y.astype(object), target=target), expected)
    np.testing.assert_allclose(nfsic_score(X, y.astype(str), target="numbers"), expected)
    with pytest.raises(ValueError, match="of y: it is constant"):
        nfsic_score(X, np.ones(300))


@pytest.mark.parametrize("dtype", [int, float, object, str, "category"])
def test_a_hundred_classes_are_classes(dtype):
    rng = np.random.default_rng(0)
    X, ids = rng.standard_normal((2000, 30)), rng.integers(100, size=2000)
    X[:, [3, 17]] += 0.4 * rng.standard_normal((100, 2))[ids]
    selector = SelectFdr(nfsic_score, alpha=1e-6).fit(X, pd.Series(ids).astype(dtype))
    assert selector.get_support(indices=True).tolist() == [3, 17]


def test_whole_amounts_keep_their_power():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 3))
    prices = np.round(100 + 4 * X[:, 0] + 20 * rng.standard_normal(2000))
    as_amounts = ff.pairwise(X, prices).pvalue[0, 0]
    assert nfsic_score(X, prices)[1][0] == pytest.approx(as_amounts / 0.8, rel=1e-6, abs=0)
    assert as_amounts < 1e-6 * nfsic_score(X, prices, target="classes")[1][0]


@pytest.mark.parametrize(
    ("n_values", "weights"),
    [(32, (0, 1)), (33, (0.8, 0.2)), (200, (0.8, 0.2)), (201, (1, 0))],
)
def test_where_whole_numbers_are_read_both_ways(n_values, weights):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((400, 10)), rng.permutation(400) % n_values
    each = [ff.pairwise(X, view).statistic[:, 0] for view in (y, pd.Categorical(y))]
    expected = np.max([own + np.log(w) for own, w in zip(each, weights, strict=True) if w], axis=0)
    np.testing.assert_allclose(nfsic_score(X, y)[0], expected, atol=1e-4)


def test_more_prices_than_classes_can_be_kept_get_no_warning():
    rng = np.random.default_rng(0)
    prices = rng.integers(1500, size=4000)
    assert nfsic_score(prices + 3000 * rng.standard_normal(4000), prices)[1] < 1e-6


@pytest.mark.parametrize("labels", [np.arange(13).astype(str), 2**60 + np.arange(13)])
def test_numerals_and_long_ids_are_classes(labels):
    rng = np.random.default_rng(0)
    X, ids = rng.standard_normal((400, 3)), rng.integers(13, size=400)
    expected = ff.pairwise(X, pd.Categorical(ids)).statistic[:, 0]
    scores = SelectKBest(nfsic_score, k=1).fit(X, labels[ids]).scores_
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_an_ordered_category_keeps_its_order():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 3))
    y = pd.qcut(X[:, 0] + 3 * rng.standard_normal(400), 5, labels=list("caebd"))
    assert nfsic_score(X, y)[0][0] == pytest.approx(ff.pairwise(X, y).statistic[0, 0], rel=1e-4)


@pytest.mark.parametrize(
    "targets",
    [
        lambda a, b: np.c_[a, b],
        lambda a, b: np.c_[a > 1, b > 1],
        lambda a, b: sparse.csr_array(np.c_[a > 1, b > 1].astype(int)),
        lambda a, b: pd.DataFrame({"size": a, "kind": np.where(b > 1, "far", "near")}),
    ],
)
def test_several_columns_are_several_targets(targets):
    X = np.random.default_rng(0).standard_normal((400, 10))
    selector = SelectFdr(nfsic_score, alpha=1e-4).fit(X, targets(X[:, 2] ** 2, X[:, 6] ** 2))
    assert selector.get_support(indices=True).tolist() == [2, 6]


def test_a_constant_target_among_others_is_named_and_costs_nothing():
    X = np.random.default_rng(0).standard_normal((400, 3))
    with pytest.warns(RuntimeWarning, match=r"y\[1\]: it is constant"):
        found = nfsic_score(X, np.c_[X[:, 0] ** 2, np.zeros(400)])
    np.testing.assert_allclose(found, nfsic_score(X, X[:, 0] ** 2))


def test_size_with_several_targets_and_readings():
    rng = np.random.default_rng(0)
    y = np.c_[rng.integers(50, size=(400, 3)), rng.standard_normal(400)]
    assert_size(nfsic_score(rng.standard_normal((400, 2000)), y)[1], 0.05)


@pytest.mark.parametrize("dtype", [float, "category"])
def test_rows_are_paired_by_position(dtype):
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((300, 3))).sample(
        frac=1, random_state=0
    )
    y = pd.Series(X[0].round().to_numpy(), dtype=dtype)
    np.testing.assert_array_equal(nfsic_score(X, y), nfsic_score(X.to_numpy(), y.to_numpy()))
