"""Screening many pairs of columns."""

import datetime
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats
from sklearn.feature_selection import SelectFdr, SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import fsic_fast as ff
from asv_benchmarks.validation.pairs import COLUMNS
from fsic_fast._nulls._qvalues import qvalues
from fsic_fast.sklearn import nfsic_score

from . import reference
from .helpers import run_python


def prefixes(column, rows):
    """Each prefix's orthonormal features on `rows`, by QR, with its weight."""
    if column.dtype == object:
        indicators = pd.get_dummies(column[rows], drop_first=True).to_numpy(float)
        return [(np.linalg.qr(indicators - indicators.mean(0))[0], 1)]
    ranks = (stats.rankdata(column, nan_policy="omit") - 0.5) / np.isfinite(column).sum()
    raw = reference.rank_features(ranks[rows])
    q = np.linalg.qr(raw - raw.mean(0))[0]
    return [(q[:, :1], 0.55), (q[:, :2], 0.25), (q, 0.2)]


def plain_statistic(x, y):
    rows, evidence = pd.notna(x) & pd.notna(y), []
    n = rows.sum()
    for a, weight_a in prefixes(x, rows):
        for b, weight_b in prefixes(y, rows):
            k, h = np.array([a.shape[1], b.shape[1]]), np.array([(a**2).sum(1), (b**2).sum(1)])
            squares = (h**2).sum(1)
            variance = 2 * np.prod(k * (n - 1 - k)) / (n + 1) / (n - 2) + (n - 1) * np.prod(
                n * (n + 1) * squares - (n - 1) * k * (k + 2)
            ) / ((n + 1) * n * (n - 2) * (n - 3))
            uneven = np.minimum(n * squares - k**2, n * h.max(1) - k)
            jump = np.maximum(uneven, ((k - 1) * (1 - k / n)) ** 2 / k).prod() / n
            statistic = (n - 1) * ((a.T @ b) ** 2).sum()
            pair_jump = (2 * np.prod(k / (n - k))) ** 0.5
            score = reference.cell_score(statistic, k.prod(), variance, jump, pair_jump)
            evidence.append(np.log(weight_a * weight_b) - special.log_ndtr(-score))
    return max(evidence)


@given(st.integers(0, 999), st.booleans(), st.booleans(), st.sampled_from([0, 0.2]))
def test_each_pair_matches_a_plain_computation(seed, x_is_text, y_is_text, gaps):
    rng = np.random.default_rng(seed)
    x, e = rng.standard_normal((2, 403))
    columns = []
    for values, is_text in ((x, x_is_text), (np.cos(rng.integers(1, 4) * x + 1) + e, y_is_text)):
        labels = np.array(list("abc"), dtype=object)[np.digitize(values, [-0.3, 0.5])]
        column = labels if is_text else values.copy()
        column[rng.random(403) < gaps] = np.nan
        columns.append(column)
    result, expected = ff.pairwise(*columns), plain_statistic(*columns)
    assert result.n_samples[0, 0] == (pd.notna(columns[0]) & pd.notna(columns[1])).sum()
    assert result.log_pvalue[0, 0] == pytest.approx(-max(expected, 0), rel=1e-4, abs=1e-3)


def test_two_categories_agree_with_pearsons_test():
    rng = np.random.default_rng(0)
    x, y = rng.choice(list("abc"), (2, 50_000))
    y[:400] = x[:400]
    expected = stats.chi2_contingency(pd.crosstab(x, y)).pvalue
    assert expected <= ff.pairwise(x, y).pvalue[0, 0] < 1.3 * expected


@given(st.lists(st.sampled_from([0, 1, np.nan]) | st.floats(0, 1), min_size=1))
def test_qvalues_match_scipy(values):
    pvalues = np.array([values], dtype=float)
    tested, actual = np.isfinite(pvalues), qvalues(pvalues, False)
    assert np.array_equal(np.isfinite(actual), tested)
    if tested.any():
        assert actual[tested] == pytest.approx(stats.false_discovery_control(pvalues[tested]))


def test_tiles_symmetry_threads_and_column_order():
    rng = np.random.default_rng(0)
    table = rng.standard_normal((150, 450)) + rng.standard_normal((150, 1)) * rng.random(450)
    table[:9, ::7] = np.nan
    result, upper, order = (
        ff.pairwise(table, workers=1),
        np.triu_indices(450, 1),
        rng.permutation(450),
    )
    assert result.qvalue[upper] == pytest.approx(
        stats.false_discovery_control(result.pvalue[upper])
    )
    assert np.array_equal(result.qvalue, result.qvalue.T, equal_nan=True)
    assert np.array_equal(result.pvalue, ff.pairwise(table, workers=3).pvalue, equal_nan=True)
    assert np.isnan(result.pvalue.diagonal()).all()
    close = {"rtol": 1e-3, "atol": 1e-3}
    shuffled, across = ff.pairwise(table[:, order]), ff.pairwise(table[:, :200], table[:, 200:])
    np.testing.assert_allclose(
        shuffled.log_pvalue, result.log_pvalue[np.ix_(order, order)], **close
    )
    np.testing.assert_allclose(across.log_pvalue, result.log_pvalue[:200, 200:], **close)


def mixed_columns():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(300)
    return {
        "number": x.tolist(),
        "flag": [None, *(x[1:] + rng.standard_normal(299) > 0).tolist()],
        "label": np.array(list("abcde"))[np.digitize(x, [-2.3, -1, 1, 2.3])].tolist(),
        "day": [
            datetime.date(2020, 1, 1) + datetime.timedelta(int(d))
            for d in rng.integers(99, size=300)
        ],
    }


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_bad_columns_and_spelling(frame):
    columns = mixed_columns()
    clean = ff.pairwise(pd.DataFrame(columns))
    columns["label"] = [chr(300 - ord(label)) for label in columns["label"]]
    bad = {
        "missing": [None] * 300,
        "constant": [1] * 300,
        "differs": [f"id{i}" for i in range(300)],
        "infinite": [np.inf, *columns["number"][1:]],
        "real numbers": [[1, 2]] * 300,
    }
    table = frame(columns | bad)
    result = ff.pairwise(table)
    assert all(word in result.reasons[word] for word in bad)
    np.testing.assert_allclose(result.qvalue[:4, :4], clean.qvalue, rtol=1e-4)
    listed = result.to_frame()
    assert type(listed) is type(table)
    evidence = np.asarray(listed["statistic"])
    assert (len(evidence), np.asarray(listed["x"])[0]) == (36, "number")
    assert (np.diff(evidence[:6]) <= 0).all()
    assert np.isnan(evidence[6:]).all()
    assert "number and label" in repr(result)


def test_gaps_that_depend_on_the_other_column_are_no_dependence():
    x, y = np.random.default_rng(0).standard_normal((2, 5000))
    assert ff.pairwise(np.where(y > 0, x, np.nan), np.where(x > 0, y, np.nan)).pvalue[0, 0] > 0.01


def test_strong_dependence_of_sparse_columns_survives():
    table = np.random.default_rng(0).random((1000, 600)) < 0.01
    table[:, 1] = table[:, 0]
    result = ff.pairwise(sparse.csr_array(table))
    assert np.argwhere(result.qvalue < 0.05).tolist() == [[0, 1], [1, 0]]
    assert np.array_equal(result.pvalue, ff.pairwise(table).pvalue, equal_nan=True)


@pytest.mark.parametrize("name", COLUMNS)
def test_size(name):
    pvalues = ff.pairwise(COLUMNS[name]((100, 400), np.random.default_rng(0))).pvalue
    for alpha in (0.05, 1e-3):
        assert np.mean(pvalues[np.isfinite(pvalues)] <= alpha) <= 2 * alpha


@pytest.mark.parametrize("test", [ff.pairwise, ff.independence_test])
@pytest.mark.parametrize(("n_groups", "n_flagged"), [(50, 2), (50, 4), (5, 10)])
def test_rare_flags_that_fall_in_one_of_many_equal_groups(test, n_groups, n_flagged):
    size = 1000 // n_groups
    groups = pd.Series(pd.Categorical(np.arange(1000) // size))
    exact = n_groups * special.comb(size, n_flagged) / special.comb(1000, n_flagged)
    assert test(groups, np.arange(1000) < n_flagged, rng=0).pvalue >= exact


@pytest.mark.parametrize("n", [10, 100, 10_000])
def test_effect_size(n):
    table = np.random.default_rng(0).standard_normal((n, 30))
    assert np.nanmean(ff.pairwise(table).effect_size) < 0.06
    assert ff.pairwise(table[:, 0], -table[:, 0]).effect_size[0, 0] == pytest.approx(1, abs=1e-3)
    if n == 10_000:
        correlated = ff.pairwise(table[:, 0], 0.6 * table[:, 0] + 0.8 * table[:, 1])
        assert correlated.effect_size[0, 0] == pytest.approx(0.6, abs=0.03)
        assert -np.inf < correlated.log_pvalue[0, 0] < -745


def test_refusals_and_progress(capsys):
    with pytest.raises(MemoryError, match="a part of the columns"):
        ff.pairwise(np.broadcast_to(0.0, (10, 3_000_000)))
    with pytest.raises(ValueError, match="missing value in row 0, column 'flag'"):
        ff.pairwise(pd.DataFrame(mixed_columns()), nan_policy="raise")
    with pytest.raises(ValueError, match="x has 5 rows and y has 6"):
        ff.pairwise(np.eye(5), np.eye(6))
    ff.pairwise(np.eye(5), progress=True)
    assert "100%" in capsys.readouterr().err


def test_ctrl_c():
    table = COLUMNS["own gaps"]((2000, 2000), np.random.default_rng(0))
    threading.Timer(0.8, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        ff.pairwise(table, workers=2)


@pytest.mark.parametrize("test", [ff.nfsic, ff.independence_test])
def test_single_calls_from_threads_and_joblib(test):
    samples = [ff.datasets.make_sg(600, rng=seed) for seed in range(6)]
    expected = [test(*sample, rng=0).pvalue for sample in samples]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda sample: test(*sample, rng=0).pvalue, samples)) == expected
    results = joblib.Parallel(2)(joblib.delayed(test)(*sample, rng=0) for sample in samples)
    assert [result.pvalue for result in results] == expected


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


def test_a_name_on_both_sides_keeps_both_reasons():
    x, y = pd.DataFrame({"a": np.ones(9)}), pd.DataFrame({"a": np.full(9, np.nan)})
    assert list(ff.pairwise(x, y).reasons) == ["a", "a (of y)"]


def test_the_example_ranks_the_departure_delay_first():
    printed = run_python("examples/screen_flights.py")
    assert printed.splitlines()[1].split()[0] == "dep_delay"
    assert "year was not tested: it is constant" in printed
