"""`given=`."""

import itertools
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fsic_fast as ff
from asv_benchmarks.validation import conditional as problems
from asv_benchmarks.validation.designs import GIVEN_ALTERNATIVES, outcomes
from fsic_fast._cli._main import main
from fsic_fast._general._adjustment._network import Network
from fsic_fast._general._adjustment._regression import Regression
from fsic_fast._general._sums._concentration import concentration
from tests.general.parts import features_of, first_part
from tests.helpers import sampled

pytestmark = pytest.mark.filterwarnings("error")
NULLS = problems.NULLS | problems.LABEL_NULLS | problems.MIXED_NULLS


def draws(count, n=1000, seed=0):
    return np.random.default_rng(seed).standard_normal((count, n))


def test_the_mean_given_labels_is_that_of_all_permutations_within_strata():
    labels = np.array(list("aaabbbbcc"))
    part = first_part(*draws(2, 9), given=labels)
    a, b = features_of(part.cells.x), features_of(part.cells.y)
    strata = (itertools.permutations(np.flatnonzero(labels == label)) for label in "abc")
    orders = [np.concatenate(parts) for parts in itertools.product(*strata)]
    expected = np.mean([(a @ b[:, order].T) ** 2 for order in orders], axis=0)
    np.testing.assert_allclose(part.null.means, expected, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_labels_nested_in_many_strata_get_the_sum_of_the_strata_chi_squares(seed):
    z = np.repeat(np.arange(12), 500)
    x, y = np.random.default_rng(seed).integers(2, size=(2, len(z)))
    table = pd.DataFrame({"x": 2 * z + x, "y": 2 * z + y}).astype("category")
    statistic = sum(500 * stats.pearsonr(x[z == k], y[z == k])[0] ** 2 for k in range(12))
    screen = ff.pairwise(table, given=pd.Categorical(z))
    assert screen.pvalue[0, 1] == pytest.approx(stats.chi2.sf(statistic, 12), rel=0.1)


def test_the_concentration_matches_a_sum_over_pairs_of_rows(monkeypatch):
    monkeypatch.setattr("fsic_fast._general._sums._concentration.STEP_ROWS", 64)
    z = np.arange(200) % 3
    spreads = np.where(np.arange(3)[:, None] == z, 1, 0.2)
    cells = first_part(
        *(spreads * draws(3, 200, seed) for seed in (0, 1)), given=z.astype(str)
    ).cells

    def alignment(gram):
        apart = 1 - np.eye(200)
        return np.sum(apart * gram**2) / np.sum(apart * np.outer(gram.diagonal(), gram.diagonal()))

    a, b = (features_of(side)[side.features.features_of(-1)] for side in (cells.x, cells.y))
    expected = alignment((a.T @ a) * (b.T @ b)) / (alignment(a.T @ a) * alignment(b.T @ b))
    assert expected > 1.2  # these spreads do concentrate it
    assert concentration(cells)[-1, -1] == pytest.approx(expected, rel=1e-4)


def test_the_jacobian_matches_finite_differences():
    rng = np.random.default_rng(0)
    inputs, weights, outputs = (
        np.vstack([np.ones(20), draws(2, 20)]),
        draws(7, 3, 1),
        rng.normal(size=8),
    )
    network, step = Network(weights, 2, outputs), 1e-6 * rng.normal(size=weights.shape)
    change = outputs @ (
        Network(weights + step, 2, outputs).terms(inputs)[1] - network.terms(inputs)[1]
    )
    jacobian = network.jacobian(inputs, *network.terms(inputs))
    np.testing.assert_allclose(step.ravel() @ jacobian[8:], change, rtol=1e-3, atol=1e-10)


@pytest.mark.parametrize("name", sampled(NULLS))
def test_size(name):
    """A valid test rejects more often than this with a chance of 1 in 800."""
    assert np.count_nonzero(outcomes(name, NULLS[name], 1000, 25, 0)[0] <= 0.05) <= 5


@pytest.mark.parametrize("name", GIVEN_ALTERNATIVES)
def test_power(name):
    assert np.mean(outcomes(name, GIVEN_ALTERNATIVES[name], 1500, 15, 0)[0] <= 0.05) > 0.7


@pytest.mark.parametrize("n", [2000, 30_000])
def test_the_effect_is_the_partial_correlation(n):
    z, w, e, f = draws(4, n)
    label = np.where(w > 0.5, "high", "low")
    x, y = np.sin(2 * z) + (w > 0.5) * z + e, 2 * z * z + (w > 0.5) - 0.4 * e + 0.84**0.5 * f
    confounders = pd.DataFrame({"z": z, "label": label})
    result, pairs = (
        ff.independence_test(x, y, given=confounders),
        ff.pairwise(x, y, given=confounders),
    )
    assert [result.effect_size, pairs.effect_size[0, 0]] == pytest.approx([0.4] * 2, abs=0.04)
    assert result.direction == pairs.direction[0, 0] == -1
    assert "Given z and label, the effect size" in repr(result)
    assert "tested given z and label" in repr(pairs)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize("is_label", [False, True])
def test_a_correlation_whose_sign_follows_z_is_found(is_label):
    z, e, f = draws(3)
    result = ff.independence_test(
        e, 0.25 * np.sign(z) * e + f, given=np.where(z > 0, "p", "q") if is_label else z
    )
    assert result.pvalue < 1e-4
    assert (result.kind, result.direction) == ("a correlation that varies with what is given", 0)


def test_a_fit_that_misses_gives_no_finding():
    *z, e, f = draws(4)
    common, given = np.floor(2 * np.array(z)).sum(axis=0) % 2, np.transpose(z)
    for test in (ff.independence_test, ff.pairwise):
        with pytest.warns(ff.exceptions.PoorFitWarning, match="of x and y is inconclusive: both"):
            result = test(common + e / 4, common + f / 4, given=given)
        assert np.all(result.pvalue > 0.9)
        assert np.all(result.effect_size == 0)
        assert "inconclusive" in repr(result)
    with pytest.warns(ff.exceptions.PoorFitWarning, match="in group 0"):
        assert (
            ff.groupwise(common + e / 4, common + f / 4, 0 * e.astype(int), given=given).pvalue
            > 0.9
        )
    # One good fit is enough, and a strong link outweighs few rows.
    assert ff.independence_test(common + e / 4, e + f, given=given).pvalue < 1e-10
    assert ff.independence_test(e[:200], e[:200] + f[:200], given=draws(8, 200, 1).T).pvalue < 1e-4


def test_easy_cases_seldom_warn():
    name = "Σz; correlation 0.12"
    assert outcomes(name, problems.ALTERNATIVES[name], 1000, 60, 0)[1].mean() <= 0.07


def test_a_column_that_is_determined():
    z, w, e = draws(3)
    month = np.arange(1000) % 12
    for x, options in (
        (2 * z + 1, {"given": z}),
        (np.exp(z), {"given": np.column_stack([w, z])}),
        (z - w, {"given": np.column_stack([w, z])}),
        (np.sin(month), {"given": month}),
        (np.array(list("abc"))[month % 3], {"given": month}),
        (np.sin(np.arange(1000) * np.pi / 6), {"rows": ff.TimeSeries(period=12)}),
    ):
        y = z + month + e
        with pytest.warns(RuntimeWarning, match="x is constant, or what is given determines it"):
            result = ff.independence_test(x, y, **options)
        assert (result.pvalue, result.method, result.effect_size) == (1, "constant", 0)
        assert ff.pairwise(x, y, **options).reasons == {"x": "what is given determines it"}
    with pytest.warns(RuntimeWarning, match="determines x almost exactly"):
        ff.independence_test(np.sin(z) * np.tanh(w), e, given=np.column_stack([z, w]))


def mixed_table(n=900):
    z, w, e, f, g = draws(5, n)
    table = pd.DataFrame(
        {"z": z, "town": np.array(["Ely", "Rye", "Hay"])[np.digitize(w, [-0.5, 0.5])]}
    )
    table["day"] = np.datetime64("2020-01-01") + (1e6 * g).astype("m8[s]")
    table = table.assign(x=z + g + e, y=np.tanh(z) + g + f + (table.town == "Hay"))
    return table.assign(grade=np.array(list("abc"))[np.digitize(z + e, [-1, 1])])


def test_missing_values_drop_their_rows():
    table, names = mixed_table(), ["z", "town", "day"]
    gappy = table.mask(draws(6, 900, 1).T > 2)
    with pytest.raises(ValueError, match="given has a missing value in row"):
        ff.independence_test(table.x, table.y, given=gappy[names])
    result = ff.independence_test(gappy.x, gappy.grade, given=gappy[names], nan_policy="omit")
    complete = gappy[[*names, "x", "grade"]].dropna()
    expected = ff.independence_test(complete.x, complete.grade, given=complete[names])
    assert (result.n_samples, result.n_omitted) == (len(complete), 900 - len(complete))
    assert result.effect_size == pytest.approx(expected.effect_size, abs=0.04)
    pairs = ff.pairwise(gappy[["x", "y", "grade"]], given=pl.from_pandas(gappy[names]))
    assert pairs.n_samples[0, 2] == len(complete)
    assert np.argwhere(np.triu(pairs.qvalue < 0.01)).tolist() == [[0, 2]]


def test_gaps_that_follow_the_other_side_make_no_finding():
    z, e, f = draws(3, 3000)
    x, y = np.where(z + f > 0.5, np.nan, z + e), np.where(z + e > 0.5, np.nan, z + f)
    assert ff.independence_test(x, y, given=z, nan_policy="omit").pvalue > 0.01


@pytest.mark.parametrize("size", [3, 4, 5, 8])
def test_small_strata_beside_numbers_make_no_finding(size):
    e, f, *z = draws(4, 9600)
    confounders = pd.DataFrame(np.transpose(z)).assign(unit=pd.Categorical(np.arange(9600) // size))
    assert ff.independence_test(np.exp(e), np.exp(f), given=confounders).pvalue > 0.01
    with warnings.catch_warnings(action="ignore"):
        result = ff.independence_test(e, f + 0.3 * e, given=confounders)
    assert result.effect_size == pytest.approx(0.29, abs=0.05)


def test_slopes_that_differ_between_small_strata_make_no_finding():
    name = "300 labels, a slope for each"
    assert np.count_nonzero(outcomes(name, problems.HARD_NULLS[name], 1000, 10, 0)[0] <= 0.05) <= 2
    # Pairs have no room for slopes of their own, so there the test is inconclusive.
    z, e, f, slopes = draws(4)
    pair = np.arange(1000) // 2
    confounders = pd.DataFrame({"z": z, "pair": pd.Categorical(pair)})
    with pytest.warns(RuntimeWarning, match="inconclusive"):
        ff.independence_test(slopes[pair] * z + e / 2, slopes[pair] * z + f / 2, given=confounders)
    assert ff.independence_test(z + e, z + e + f, given=confounders).pvalue < 1e-6


def test_lone_rows_and_shared_spreads_do_not_count_as_effect():
    e, f, z = draws(3, 4000)
    lone = pd.Categorical(np.minimum(np.arange(4000), 2000))
    for scale, confounder in ((1, lone), (np.exp(z), z)):
        with warnings.catch_warnings(action="ignore"):
            result = ff.independence_test(scale * e, scale * (0.3 * e + 0.95 * f), given=confounder)
        assert result.effect_size == pytest.approx(0.3, abs=0.06)
        assert result.kind == "a rising trend"


def test_each_column_is_fitted_once(monkeypatch):
    calls, adjust = [], Regression.adjust
    monkeypatch.setattr(Regression, "adjust", lambda *given: calls.append(1) or adjust(*given))
    table = pd.DataFrame(draws(6, 300).T, columns=list("abcdez"))
    ff.pairwise(table[list("abcde")], given=table.z)
    assert len(calls) == 5
    test = ff.causal.pgmpy_test(table)
    for x, y in itertools.permutations("abcde", 2):
        test(x, y, ["z"])
    assert len(calls) == 10
    assert test.p_value_ == ff.independence_test(table.d, table.e, given=table.z).pvalue
    assert pickle.loads(pickle.dumps(test))("e", "d", ("z",)) == (test.p_value_ >= 0.05)


@settings(max_examples=10)
@given(st.integers(0, 99), st.sampled_from([1e-200, 1e200]))
def test_units_seeds_and_threads_do_not_matter(seed, scale):
    z, e, f = draws(3, 400, seed)
    x, y = z * z + e, z * z + f + e / 5
    with warnings.catch_warnings(action="ignore"):
        expected = ff.independence_test(x, y, given=z, rng=0, workers=1).log_pvalue
        assert ff.independence_test(x, y, given=z, rng=1, workers=2).log_pvalue == expected
        found = ff.independence_test(scale * (x + 3), y, given=scale * z).log_pvalue
    assert found == pytest.approx(expected, abs=0.1)


def test_residuals_that_follow_the_order_are_allowed_for_and_strata_are_no_order():
    level, e, f = draws(3)
    labels = np.arange(1000) // 2
    paired = ff.independence_test(level[labels] + e, level[labels] + f, given=labels)
    walks = ff.pairwise(e.cumsum(), f.cumsum(), given=level > 0)
    assert (paired.row_model, walks.row_model.item()) == ("independent", "ordered")
    assert walks.pvalue > 0.01


def test_bad_input():
    x, y, z = draws(3)
    assert (
        ff.independence_test(x, y, given=np.empty((1000, 0))).pvalue
        == ff.independence_test(x, y).pvalue
    )
    for bad, message in (
        (z[1:], "given has 999 rows"),
        (np.zeros((1000, 501)), "the limit is 500"),
        ("age", "must hold the values"),
        (["age", "sex"], "must hold the values"),
        ([f"id{i}" for i in range(1000)], "differs in every row"),
    ):
        for test in (ff.independence_test, ff.pairwise):
            with pytest.raises((ValueError, TypeError), match=message):
                test(x, y, given=bad)
    with pytest.raises(ValueError, match="PermutationMethod"):
        ff.independence_test(x, y, given=z, method=stats.PermutationMethod())


def test_the_commands(tmp_path, capsys):
    table, path, names = mixed_table(), str(tmp_path / "table.csv"), ["z", "town", "day"]
    table.to_csv(path, index=False)
    assert main(["detect", path, "--x", "x", "--y", "y", "--given", *names, "--json"]) == 0
    expected = ff.independence_test(table.x, table.y, given=table[names]).pvalue
    assert json.loads(capsys.readouterr().out)["pvalue"] == pytest.approx(expected, rel=0.01)
    assert main(["screen", path, "--given", *names]) == 0
    assert "3 pairs tested given z, town and day, 1 dependent" in capsys.readouterr().out
