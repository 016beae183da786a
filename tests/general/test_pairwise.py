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

import fsic_fast as ff
from asv_benchmarks.validation import screens
from asv_benchmarks.validation.pairs import COLUMNS
from fsic_fast._core._cells import cell_tails, group_traits
from fsic_fast._general._features import _codings
from fsic_fast._general._features._coarse import SMOOTH_KINDS, n_coarse_waves
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._weights import kind_weights
from fsic_fast._inference._qvalues import qvalues
from tests import grid_reference as plain
from tests.helpers import run_python


def plain_weights(n):
    """The shares of the smooth features, and the weight of the detail."""
    weights = kind_weights(n, is_coarse=True)
    smooth = weights[list(SMOOTH_KINDS)]
    return smooth / smooth.sum(), weights[Kind.DETAIL]


def plain_features(column, shared):
    """A column's smooth features, orthonormal by QR, and its detail, on the shared rows."""
    is_present = ~np.isnan(column)
    raw = plain.column_features(column[is_present], n_coarse_waves(len(column)))
    raw = raw[:, shared[is_present]]
    raw -= raw.mean(axis=1, keepdims=True)
    return np.linalg.qr(raw[[0, 1, 4]].T)[0].T * shared.sum() ** 0.5, raw[5:]


def group_tail(a, b, largest_eigenvalue):
    """The p-value of a group against one feature, with the moments taken row by row."""
    n, traits = a.shape[1], []
    for group, bound in ((a, largest_eigenvalue), (b, 1)):
        gram, norms = group @ group.T / n, (group**2).sum(axis=0)
        squares, top = (gram**2).sum(), min(abs(gram).sum(axis=1).max(), bound)
        moments = [norms.mean(), squares, max(squares / top**2, 1), (group[0] ** 3).mean()]
        moments = np.array([*moments, (norms**2).mean(), norms.max()])[:, None]
        traits.append(group_traits(moments, np.uint8([len(group) == 1]), np.full(1, 1.0 * n), n))
    return np.exp(
        cell_tails(
            np.array([[plain.cell_statistic(a, b)]]), *traits, 0, 0, n, np.ones((1, 1))
        ).item()
    )


@given(st.integers(0, 999), st.sampled_from([0, 0.2]), st.sampled_from([0, 0.2]))
def test_numbers_match_a_plain_computation(seed, x_gaps, y_gaps):
    rng = np.random.default_rng(seed)
    x, e = rng.standard_normal((2, 93))
    y = np.cos(rng.integers(1, 7) * x + 1) + e
    x[rng.random(93) < x_gaps], y[rng.random(93) < y_gaps] = np.nan, np.nan
    shared = ~np.isnan(x + y)
    n, (smooth, detail) = shared.sum(), plain_weights(93)
    (left, x_detail), (right, y_detail) = plain_features(x, shared), plain_features(y, shared)
    pvalues = [plain.single_tail(a, b, [n, n]) for a in left for b in right] + [
        group_tail(x_detail, right[:1], np.isfinite(x).sum() / n),
        group_tail(y_detail, left[:1], np.isfinite(y).sum() / n),
    ]
    weights = np.append(np.outer(smooth, smooth), [detail * smooth[0]] * 2)
    expected = plain.harmonic_pvalue(np.array(pvalues), weights, overlap=0)
    result = ff.pairwise(x, y)
    assert result.n_samples[0, 0] == shared.sum()
    assert result.pvalue[0, 0] == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("sizes", [(3, 5), (4, 20), (20, 4), (15, 13)])
def test_labels_with_gaps_match_pearsons_test(sizes):
    rng = np.random.default_rng(0)
    codes = rng.integers(sizes, size=(60_000, 2))
    codes[:150] = codes[:150] % 3
    table = pd.DataFrame(codes).mask(rng.random(codes.shape) < 0.1).astype("category")
    expected = stats.chi2_contingency(pd.crosstab(table[0], table[1])).pvalue
    assert ff.pairwise(table).log_pvalue[0, 1] == pytest.approx(
        np.log(expected), rel=0.04, abs=0.02
    )


@pytest.mark.parametrize("n_labels", [4, 30])
def test_labels_against_numbers_match_analyses_of_variance(n_labels):
    rng = np.random.default_rng(0)
    codes, y = rng.integers(n_labels, size=20_000), rng.integers(60, size=20_000) * 1.0
    y[codes == 1] = (y[codes == 1] + 1).clip(max=59)
    y += 0.5  # Whole numbers would also be read as labels.
    y[::9], labels = np.nan, pd.Series(codes).mask(rng.random(20_000) < 0.1).astype("category")
    shared = labels.notna().to_numpy() & ~np.isnan(y)
    (smooth, detail), codes = plain_features(y, shared), codes[shared]
    are_in = codes == np.arange(n_labels)[:, None]
    pvalues = [stats.f_oneway(*(feature[rows] for rows in are_in)).pvalue for feature in smooth]
    statistic = plain.cell_statistic(are_in / are_in.mean(axis=1, keepdims=True) ** 0.5, detail)
    pvalues.append(stats.chi2.sf(statistic, (n_labels - 1) * plain.scaled(detail).var(1).sum()))
    weights = np.append(*plain_weights(20_000))
    expected = plain.harmonic_pvalue(np.array(pvalues), weights, overlap=0)
    assert ff.pairwise(labels, y).pvalue[0, 0] == pytest.approx(expected, rel=0.05)
    assert ff.pairwise(y, labels).pvalue == pytest.approx(ff.pairwise(labels, y).pvalue)


@pytest.mark.parametrize("n", [100, 1000])
def test_size_on_continuous_columns_is_near_uniform(n):
    pvalues = ff.pairwise(*np.random.default_rng(0).standard_normal((2, n, 300))).pvalue
    for alpha in (0.5, 0.05, 0.01):
        assert 0.8 < np.mean(pvalues <= alpha) / alpha < 1.2
    assert np.mean(pvalues > 0.99) < 0.02


def test_power_where_y_is_present_in_a_part_of_the_range_of_x():
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    u = (x[:, None] - 0.8) / 0.2
    y = np.where(u > 0, 6 * (u - 0.5) ** 2 + rng.standard_normal((1000, 100)), np.nan)
    assert np.mean(ff.pairwise(x, y).pvalue < 1e-3) > 0.7


def test_rounding_finds_nothing_in_shared_rows_that_are_nearly_constant():
    rng, m = np.random.default_rng(0), 200_000
    x, y = np.full((2, 2 * m, 3), np.nan)
    x[:m] = y[:m] = 5
    x[m : m + m // 2], y[m + m // 2 :] = rng.standard_normal((2, m // 2, 3))
    x[:4] = y[4:8] = 0
    assert ff.pairwise(x, y).pvalue.min() > 0.5


def test_a_short_perfect_line():
    assert ff.pairwise(np.arange(17), np.arange(17)).pvalue[0, 0] < 1e-4


@pytest.mark.parametrize("gap_share", [0, 0.1])
def test_power_on_a_wave(gap_share):
    assert not screens.wave_power(gap_share, 1000, 100, 0)[0].fails


def test_power_on_rare_labels():
    assert not screens.rare_label_power(20_000, 50, 0)[0].fails


def test_a_wave_has_an_effect_size_and_no_direction():
    x, e = np.random.default_rng(0).standard_normal((2, 5000))
    y = np.sin(6 * x) + e
    labels = pd.Categorical(np.digitize(y, [-0.5, 0.5]))
    result = ff.pairwise(pd.DataFrame({"y": y, "x": x, "again": y, "labels": labels}))
    # The maximal correlation is √(1/3), of which the features reach nine tenths.
    assert result.effect_size[1, [0, 2, 3]] == pytest.approx([0.53, 0.53, 0.48], abs=0.04)
    assert not result.direction[1].any()


@pytest.mark.parametrize("n_labels", [1500, 70_000])
def test_any_number_of_labels_is_kept_apart(n_labels):
    rng = np.random.default_rng(0)
    codes = np.arange(3 * n_labels) % n_labels
    table = pd.DataFrame({"a": codes, "b": codes // 2, "c": rng.permutation(codes)})
    y = rng.standard_normal(n_labels)[codes] + rng.standard_normal(len(codes))
    pvalues = ff.pairwise(table.astype("category").assign(y=y)).pvalue
    assert pvalues[0, [1, 3]].max() < 1e-50
    assert pvalues[2, [0, 1, 3]].min() > 0.01


def test_spelling_order_and_the_way_of_summing_change_no_pvalue(monkeypatch):
    rng, sizes = np.random.default_rng(0), [4, 12, 13, 1100, 1300]
    codes = pd.DataFrame(rng.integers(sizes, size=(6000, 5))).astype("category")
    table = codes.assign(y=rng.random(6000)).mask(rng.random((6000, 6)) < 0.05).rename(columns=str)
    expected = ff.pairwise(table).log_pvalue
    for name in table.columns[:5]:
        table[name] = table[name].map(lambda code: f"id {code * 7919 % 1301}", "ignore")
    for few in (3, 12, 13):
        monkeypatch.setattr(_codings, "FEW_LABELS", few)
        actual = ff.pairwise(table.iloc[:, ::-1]).log_pvalue[::-1, ::-1]
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_two_categories_agree_with_pearsons_test():
    rng = np.random.default_rng(0)
    x, y = rng.choice(list("abc"), (2, 50_000))
    y[:400] = x[:400]
    expected = stats.chi2_contingency(pd.crosstab(x, y)).pvalue
    assert 0.99 * expected <= ff.pairwise(x, y).pvalue[0, 0] < 1.3 * expected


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
        "under 4": [1.0, 2.0] + [np.nan] * 298,
        "real numbers": [[1, 2]] * 300,
    }
    table = frame(columns | bad)
    result = ff.pairwise(table)
    assert all(word in result.reasons[word] for word in bad)
    np.testing.assert_allclose(result.qvalue[:4, :4], clean.qvalue, rtol=1e-4)
    listed = result.to_frame()
    assert type(listed) is type(table)
    log_inverse_p = np.asarray(listed["statistic"])
    assert (len(log_inverse_p), np.asarray(listed["x"])[0]) == (36, "number")
    assert (np.diff(log_inverse_p[:6]) <= 0).all()
    assert np.isnan(log_inverse_p[6:]).all()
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
    table = COLUMNS["own gaps"]((2000, 4000), np.random.default_rng(0))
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


def test_a_name_on_both_sides_keeps_both_reasons():
    x, y = pd.DataFrame({"a": np.ones(9)}), pd.DataFrame({"a": np.full(9, np.nan)})
    assert list(ff.pairwise(x, y).reasons) == ["a", "a (of y)"]


@pytest.mark.slow
def test_the_example_ranks_the_departure_delay_first():
    printed = run_python("examples/screen_flights.py")
    assert printed.splitlines()[1].split()[0] == "dep_delay"
    assert "year was not tested: it is constant" in printed
