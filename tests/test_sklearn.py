"""`nfsic_score`, as scikit-learn's selectors call it."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fsic_fast.sklearn import nfsic_score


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


@pytest.mark.parametrize("dtype", [int, float, object])
def test_many_whole_numbers_are_never_silently_misread(dtype):
    rng = np.random.default_rng(0)
    X, ids = rng.standard_normal((2000, 3)), rng.integers(100, size=2000)
    X[:, 1] += rng.standard_normal(100)[ids]
    y = ids.astype(dtype)
    with pytest.warns(RuntimeWarning, match='100 different whole numbers.*target="classes"'):
        guessed = nfsic_score(X, y)
    np.testing.assert_array_equal(guessed, nfsic_score(X, y, target="numbers"))
    as_text = nfsic_score(X, np.char.add("c", ids.astype(str)))
    np.testing.assert_allclose(nfsic_score(X, y, target="classes"), as_text)
    np.testing.assert_allclose(nfsic_score(X, pd.Series(ids, dtype="category")), as_text)
    # Few values are classes, and mostly different ones are amounts, with no warning.
    for whole, target in ((ids % 20, "classes"), (np.round(X[:, 0] * 1e4), "numbers")):
        expected = nfsic_score(X, whole, target=target)
        np.testing.assert_allclose(nfsic_score(X, whole.astype(dtype)), expected)
