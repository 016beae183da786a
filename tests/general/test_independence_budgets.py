"""`independence_test` on both sides of its budgets of columns and labels."""

import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse

import fsic_fast as ff
from asv_benchmarks.validation import cliffs
from fsic_fast._core._shapes import binned_moments
from fsic_fast._general._features._one_column import column_features
from fsic_fast._general._sums._counts import _label_side
from fsic_fast._general._sums._planning import _depth
from fsic_fast.exceptions import PooledLabelsWarning, TooManyColumnsWarning
from tests import grid_reference as plain
from tests.general.test_independence_test import run_grid
from tests.helpers import ROOT, assert_close


def log_pvalue(x, y):
    return ff.independence_test(x, y, method="asymptotic").log_pvalue


@pytest.mark.parametrize("width", [23, 24, 32, 33, 100, 128, 129, 300])
def test_a_pair_of_columns_is_found_and_named(width):
    *x, noise = np.random.default_rng(width).standard_normal((width + 1, 2000))
    sides = np.transpose(x), 0.6 * np.sign(x[3] * x[17]) + noise
    result = ff.independence_test(*sides[:: (-1) ** width])
    assert result.pvalue < 1e-6
    assert result.kind == "an interaction"
    assert {name[1:] for name in result.regions()[0]["xy"[width % 2]]} == {"[3]", "[17]"}


def test_pairs_match_plain_numpy():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((80, 24)), rng.standard_normal(80)
    part = run_grid(x, y)[1].parts[1]
    log_inverse_p = part.grid.cells(part.summary.covariances)[1]
    pvalues = np.exp(-log_inverse_p[0]) / log_inverse_p.size
    np.testing.assert_allclose(np.sort(pvalues), np.sort(plain.pair_tails(x, y)), rtol=5e-3)


def test_permuted_pairs_are_those_of_permuted_rows():
    rng = np.random.default_rng(0)
    (x, y), order = rng.standard_normal((2, 70, 24)), rng.permutation(70)
    for part, moved in zip(*(run_grid(x, own)[1].parts for own in (y, y[order])), strict=True):
        permuted = part.summary.permuted.prepare()(order[None])[0]
        assert_close(abs(permuted), abs(moved.summary.covariances), 1e-3)


def make_flags():
    x = np.random.default_rng(0).random((300, 33)) < 0.5
    return x, x[:, 3] ^ x[:, 17]


def test_pairs_merge_and_are_saved():
    x, y = make_flags()
    saved = ff.IndependenceAccumulator.load(ROOT / "tests/fixtures/independence_pairs_v4.npz")
    whole = ff.IndependenceAccumulator(x, y).update(x, y).result()
    assert saved.result().log_pvalue == pytest.approx(whole.log_pvalue, rel=1e-4)
    assert whole.log_pvalue < -100
    copy = pickle.loads(pickle.dumps(saved))
    merged = (saved + copy).result().log_pvalue
    assert copy.update(x, y).result().log_pvalue == pytest.approx(merged, rel=1e-4)


@pytest.mark.parametrize("width", [128, 255])
def test_one_more_column_changes_little(width):
    x = np.random.default_rng(0).standard_normal((400, width + 1))
    y = x[:, 0] ** 2 + x[:, 1:9].sum(axis=1) / 3
    runs = [run_grid(x[:, :d], y) for d in (width, width + 1)]
    fewer, more = (run.plan.series[0].count for run, _ in runs)
    assert more == pytest.approx(fewer, rel=0.03)
    assert runs[1][1].value == pytest.approx(runs[0][1].value, rel=0.02)


def test_the_depth_falls_gradually():
    with pytest.warns(TooManyColumnsWarning):
        depths = np.array([_depth(width, width) for width in range(2, 3000)])
    assert (depths[0], depths[1000], depths[-1]) == (2, 1, 0)
    assert abs(np.diff(depths)).max() < 0.01


@pytest.mark.filterwarnings("ignore::fsic_fast.exceptions.PooledLabelsWarning")
@pytest.mark.parametrize("name", [name for name in cliffs.PROBLEMS if "labels" in name])
def test_rare_labels_are_found(name):
    n, problem, effect = cliffs.PROBLEMS[name]
    assert ff.independence_test(*problem(1.5 * effect, n, np.random.default_rng(0))).pvalue < 1e-9


@pytest.mark.parametrize(("count", "n_others"), [(64, 1), (255, 1), (255, 0), (4095, 0)])
def test_one_more_label_changes_little(count, n_others):
    rng, found = np.random.default_rng(0), []
    codes = rng.permutation(np.arange(10_000) % (count + 1))
    y = rng.standard_normal(count + 1)[codes] / 2 + rng.standard_normal(len(codes))
    x = pd.DataFrame(rng.random((len(codes), n_others))).add_prefix("noise ")
    for own in (np.minimum(codes, count - 1), codes):
        is_pooled = own.max() >= (255 if n_others else 4095)
        with pytest.warns(PooledLabelsWarning) if is_pooled else contextlib.nullcontext():
            found.append(log_pvalue(x.assign(label=pd.Categorical(own)), y))
    assert found[0] < -20
    assert found[1] == pytest.approx(found[0], rel=0.1)


@pytest.mark.parametrize("n_others", [0, 1])
def test_one_label_among_many_is_named(n_others):
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.append(np.arange(5000) % 200, [200] * 20))
    x = pd.DataFrame(rng.random((5020, n_others))).add_prefix("noise ")
    x["shop"] = pd.Categorical(codes)
    result = ff.independence_test(x, rng.standard_normal(5020) + 4 * (codes == 200))
    assert result.columns == ("shop", "y")
    assert [region["x"] for region in result.regions()] == [{"shop": ("200",)}]


def test_indicators_need_no_matrix():
    counts = np.array([0, 500, 30, 12, 5, 1, 1.0])
    features, groups = column_features(counts, counts.sum(), is_label=True)
    expected = binned_moments(features, counts, groups.starts, groups.stops)
    feature_sums, side = _label_side(counts)
    assert_close(side.moments[[0, 1, 2, 4, 5], 1:], expected[[0, 1, 2, 4, 5], 1:], 1e-9)
    assert_close(side.moments[3, :-1], expected[3, :-1], 1e-9)
    assert_close(feature_sums(np.eye(7)), features, 1e-9)


@pytest.mark.filterwarnings("ignore::fsic_fast.exceptions.PooledLabelsWarning")
@settings(max_examples=3)
@given(st.integers(0, 300), st.integers(2, 320), st.integers(0, 99))
@example(0, 300, 0)
@example(9, 2, 0)
@example(25, 3, 0)
@example(1100, 70, 0)
def test_the_order_of_columns_and_the_spelling_change_nothing(width, n_labels, seed):
    rng, n = np.random.default_rng(seed), 640
    codes = [rng.permutation(np.arange(n) % n_labels) for _ in "xy"]
    numbers = rng.standard_normal((n, width)).round(seed % 3)

    def spelled():
        x, y = (pd.Categorical(rng.permutation(n_labels)[own]) for own in codes)
        table = pd.DataFrame(numbers).add_prefix("number ").assign(label=x)
        return table.iloc[:, rng.permutation(width + 1)], y

    assert log_pvalue(*spelled()) == pytest.approx(log_pvalue(*spelled()), rel=1e-6)


def test_the_order_of_hashed_columns_changes_nothing():
    rng = np.random.default_rng(0)
    x, y = sparse.random_array((100, 9000), density=0.01, rng=rng).tocsr(), rng.random(100) < 0.5
    assert log_pvalue(x[:, rng.permutation(9000)], y) == pytest.approx(log_pvalue(x, y), rel=1e-6)


@pytest.mark.filterwarnings("ignore::fsic_fast.exceptions.PooledLabelsWarning")
def test_tied_labels_do_not_favour_the_same_rows():
    # Ids that are numbered as they appear: an order that both sides shared would pair them up.
    rng, n = np.random.default_rng(0), 4000
    x, y = (pd.factorize(rng.permutation(np.arange(n) // 2))[0] for _ in "xy")
    table = pd.DataFrame({"id": pd.Categorical(x), "noise": rng.random(n)})
    assert log_pvalue(table, pd.Categorical(y)) > np.log(0.01)
