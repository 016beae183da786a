"""Time series, repeated measures, and the warning for those who do not ask."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, stats

import fsic_fast as ff
from asv_benchmarks.validation import dependent_rows as problems
from asv_benchmarks.validation.dependent_rows import ar
from asv_benchmarks.validation.designs import outcomes
from fsic_fast._cli._main import main
from tests.general.parts import first_part
from tests.helpers import assert_size, sampled

pytestmark = pytest.mark.filterwarnings("error")
NULLS = problems.SERIES_NULLS | problems.GROUP_NULLS
SERIES, PATIENT = ff.TimeSeries(), np.arange(1000) // 20


def two(slope, n=1000, seed=0):
    return ar(slope, width=2)(n, np.random.default_rng(seed)).T.copy()


def trend_pvalue(x, y, rows):
    """Before the tail allows for skewness and kurtosis."""
    part = first_part(x, y, rows=rows)
    return stats.chi2.sf((part.cells.values / part.null.means)[0, 0], 1)


def score(values):
    """The test averages it within bins."""
    c = 2 * (stats.rankdata(values) - 0.5) / len(values) - 1
    return stats.zscore(c + 0.9 * c**7)


def test_a_cell_of_two_series_follows_the_formula():
    x, y = two(0.8, 400)
    a, b = score(x), score(y)
    variance = np.sum((fft.dct(a, norm="ortho") * fft.dct(b, norm="ortho")) ** 2)
    blocks = [(v * v).reshape(20, 20).sum(axis=1) for v in (a, b)]
    variance *= max(1, blocks[0] @ blocks[1] / 20 / (400**2 / 399))
    expected = stats.chi2.sf((a @ b) ** 2 / variance, 1)
    assert trend_pvalue(x, y, SERIES) == pytest.approx(expected, rel=0.03)


def test_a_cell_of_groups_is_the_cluster_robust_t_test():
    rng = np.random.default_rng(0)
    labels = rng.integers(30, size=900)
    x, y = rng.standard_normal((2, 30))[:, labels] * rng.standard_normal(900) + two(0, 900)
    expected = stats.ttest_1samp(np.bincount(labels, score(x) * score(y)), 0).pvalue
    found = trend_pvalue(x, y, ff.Groups(labels))
    assert found == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("name", sampled(NULLS))
def test_size(name):
    found = [outcomes(name, NULLS[name], n, 60, 0)[0] for n in (100, 1000)]
    assert_size(np.concatenate(found), 0.05)


@pytest.mark.parametrize("name", [*problems.SERIES_ALTERNATIVES, *problems.GROUP_ALTERNATIVES])
def test_power(name):
    case = (problems.SERIES_ALTERNATIVES | problems.GROUP_ALTERNATIVES)[name]
    assert np.mean(outcomes(name, case, 1000, 100, 0)[0] <= 0.05) > 0.7


@pytest.mark.parametrize("rows", [SERIES, ff.Groups(PATIENT)])
def test_independent_rows_get_the_plain_test(rows):
    x, noise = two(0)
    y = 0.5 * np.sin(8 * x) + noise
    result, plain = ff.independence_test(x, y, rows=rows), ff.independence_test(x, y)
    for name in ("pvalue", "effect_size", "kind", "effective_rows"):
        assert getattr(result, name) == getattr(plain, name)
    table = np.column_stack([x, y, x + noise])
    np.testing.assert_array_equal(ff.pairwise(table, rows=rows).pvalue, ff.pairwise(table).pvalue)


@pytest.mark.parametrize("lag", [-4, 0, 2])
def test_the_lag_is_found_across_gaps(lag):
    x, noise = two(0.6)
    y = noise - np.roll(x, lag)
    x[100:131], y[np.arange(1000) % 7 == 0] = np.nan, np.nan
    rows, table = ff.TimeSeries(max_lag=5), pd.DataFrame({"x": x, "y": y})
    result, pairs = (
        ff.independence_test(x, y, rows=rows, nan_policy="omit"),
        ff.pairwise(table, rows=rows),
    )
    assert (result.lag, result.direction) == (lag, -1)
    assert pairs.lag.tolist() == [[0, lag], [-lag, 0]]
    assert pairs.to_frame()[["lag", "direction"]].to_numpy().tolist() == [[lag, -1]]
    assert [result.effect_size, pairs.effect_size[0, 1]] == pytest.approx([0.5**0.5] * 2, abs=0.05)
    assert ("y leads x by 4 rows" in repr(result)) == ("y leads x" in repr(pairs)) == (lag < 0)
    region = result.regions()[0]
    is_inside = table.x.between(*region["x"]["x"]) & table.y.shift(-lag).between(*region["y"]["y"])
    assert is_inside.sum() == region["observed"]


def test_a_season_is_taken_out_and_leaves_a_true_dependence():
    season, (x, y) = 6.0 * (np.arange(1000) % 12 == 3), two(0.3)
    rows = ff.TimeSeries(period=12)
    assert ff.independence_test(x + season, y + season, rows=rows).pvalue > 0.05
    result = ff.independence_test(x + season, y - x / 2 + season, rows=rows)
    assert (result.direction, result.regions()) == (-1, [])
    assert result.effect_size == pytest.approx(0.2**0.5, abs=0.06)
    assert "Given the season" in repr(result)
    assert ff.plot.dependence(result).get_xlabel() == "x (rows in brackets)"


def test_effective_rows_follow_bartlett_and_moulton_and_widen_the_interval():
    x, noise = two(0.8, 20_000)
    result = ff.independence_test(x, x + noise, rows=SERIES)
    assert result.effective_rows == pytest.approx(20_000 * (1 - 0.64) / (1 + 0.64), rel=0.15)
    order = np.random.default_rng(0).permutation(len(x))
    plain = ff.independence_test(x[order], (x + noise)[order])
    assert plain.effective_rows == plain.n_samples
    widening = np.ptp(result.confidence_interval()) / np.ptp(plain.confidence_interval())
    assert widening == pytest.approx((20_000 / result.effective_rows) ** 0.5, rel=0.25)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)

    labels = np.arange(20_000) // 20
    x, y = two(0, 1000, 1)[:, labels] + two(0, 20_000)
    result = ff.independence_test(x, y, rows=ff.Groups(labels))
    assert result.effective_rows == pytest.approx(20_000 / (1 + 19 / 4), rel=0.15)


@pytest.mark.parametrize("n_blocks", [12, 40])
def test_a_strength_that_varies_counts_as_in_the_cluster_robust_variance(n_blocks):
    rng = np.random.default_rng(0)
    block = np.arange(24_000) * n_blocks // 24_000
    rho, (x, e) = rng.uniform(0, 0.6, n_blocks), two(0, 24_000)
    y = rho[block] * x + np.sqrt(1 - rho[block] ** 2) * e
    result = ff.independence_test(x, y, rows=SERIES if n_blocks == 12 else ff.Groups(block))
    error = stats.sem([stats.pearsonr(x[block == i], y[block == i])[0] for i in range(n_blocks)])
    assert np.ptp(result.confidence_interval()) == pytest.approx(4 * error, rel=0.25)
    assert result.effective_rows == pytest.approx(((1 - rho.mean() ** 2) / error) ** 2, rel=0.25)


def test_walks_are_described_by_their_steps_where_their_levels_mislead():
    e, f = two(0, seed=3)
    x, y = e.cumsum(), (f - 0.3 * e).cumsum() + np.sign(e.sum()) * np.arange(1000)
    result, pairs = ff.independence_test(x, y, rows=SERIES), ff.pairwise(x, y, rows=SERIES)
    assert "In the changes from row to row" in repr(result)
    assert result.direction == pairs.direction[0, 0] == -1
    assert [result.effect_size, pairs.effect_size[0, 0]] == pytest.approx([0.29] * 2, abs=0.07)


def mixed_table(n=600, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c, d = ar(0.85, width=4)(n, rng).T
    labels = np.array(list("pqrs"))[np.digitize(a + c, [-2, 0, 2])]
    table = pd.DataFrame(
        {
            "a": a,
            "b": b,
            "label": labels,
            "twin": labels,
            "flag": np.where(a > d, "yes", "no"),
            "same": 1,
        }
    )
    return table.assign(b=table.b.mask(rng.random(n) < 0.1))


@pytest.mark.parametrize("rows", [SERIES, ff.Groups(np.arange(600) // 20)])
def test_pairwise_agrees_with_single_tests_on_a_mixed_table(rows):
    table = mixed_table()
    pairs = ff.pairwise(table, rows=rows, workers=2)
    assert pairs.reasons == {"same": "it is constant"}
    np.testing.assert_array_equal(pairs.pvalue, ff.pairwise(table, rows=rows, workers=1).pvalue.T)
    against = ff.pairwise(table[["label", "b"]], table[["a"]], rows=rows)
    assert against.log_pvalue[:, 0] == pytest.approx(pairs.log_pvalue[[2, 1], 0], rel=1e-3)
    for i, j in ((0, 1), (0, 2), (2, 3), (4, 0)):
        single = ff.independence_test(
            table.iloc[:, i], table.iloc[:, j], rows=rows, nan_policy="omit"
        )
        assert pairs.log_pvalue[i, j] == pytest.approx(single.log_pvalue, rel=0.1, abs=0.5)
        assert pairs.effect_size[i, j] == pytest.approx(single.effect_size, abs=0.05)
        assert (pairs.direction[i, j], pairs.n_samples[i, j]) == (
            single.direction,
            single.n_samples,
        )


def test_size_of_pairwise_with_gaps():
    rng = np.random.default_rng(0)
    table = ar(0.9, width=150)(400, rng)
    table[rng.random(table.shape) < 0.1] = np.nan
    found = ff.pairwise(table[:, :75], table[:, 75:], rows=ff.TimeSeries(max_lag=1)).pvalue
    assert 0.015 < np.mean(found <= 0.05) < 0.06


def test_several_columns_point_to_the_right_one():
    x = ar(0.95, width=5)(1500, np.random.default_rng(0))
    y = two(0.95, 1500, 1)[0] + x[:, 3] ** 2 / 4
    result = ff.independence_test(x, y, rows=SERIES)
    assert (result.columns, result.kind) == (("x[3]", "y"), "a bend")


@given(st.integers(0, 99), st.sampled_from([1e-200, 1, 1e200]))
def test_units_and_the_order_of_grouped_rows_do_not_matter(seed, scale):
    (x, y), order = two(0.8, 200, seed), np.random.default_rng(seed).permutation(200)
    expected = ff.independence_test(x, y, rows=SERIES).log_pvalue
    found = ff.independence_test(scale * (3 + x), y, rows=SERIES).log_pvalue
    assert found == pytest.approx(expected, abs=0.01)
    expected = ff.independence_test(x, y, rows=ff.Groups(PATIENT[:200])).log_pvalue
    found = ff.independence_test(x[order], y[order], rows=ff.Groups(PATIENT[order])).log_pvalue
    assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("test", [ff.independence_test, ff.pairwise])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ff.Groups(PATIENT[1:]), "999 labels, but x and y have 1000"),
        (ff.Groups(np.where(PATIENT == 7, np.nan, PATIENT)), "no label for row 140"),
        (ff.Groups(PATIENT % 3), "too few groups: 3"),
        (ff.TimeSeries(max_lag=251), "max_lag=251 is too long.*at most 250"),
        (ff.TimeSeries(period=400), "period=400 is too long"),
        (PATIENT, 'rows must be None, "independent", TimeSeries'),
        (ff.TimeSeries, 'rows must be None, "independent", TimeSeries'),
    ],
)
def test_a_bad_model_is_refused(test, rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        test(*two(0), rows=rows)


def test_other_bad_input():
    x, y = two(0.5)
    for options in ({"max_lag": -1}, {"max_lag": 1.5}, {"period": 1}):
        with pytest.raises((ValueError, TypeError), match=next(iter(options))):
            ff.TimeSeries(**options)
    with pytest.raises(ValueError, match="PermutationMethod would shuffle"):
        ff.independence_test(x, y, rows=SERIES, method=stats.PermutationMethod())
    with pytest.raises(ValueError, match="x has a missing value in row 5"):
        ff.independence_test(np.where(np.arange(1000) == 5, np.nan, x), y, rows=SERIES)
    with pytest.warns(RuntimeWarning, match="nothing to test"):
        assert ff.independence_test(0 * x, y, rows=SERIES).method == "constant"


def test_an_index_of_times_is_checked():
    table = pd.DataFrame(two(0.5).T, pd.bdate_range("2020", periods=1000), ["x", "y"])
    ff.pairwise(table, rows=ff.TimeSeries(max_lag=1))
    with pytest.warns(RuntimeWarning, match="not in time order"):
        ff.independence_test(table.x[::-1], table.y[::-1], rows=SERIES)
    with pytest.warns(RuntimeWarning, match="not evenly spaced"):
        ff.pairwise(table.drop(table.index[50:60]), rows=ff.TimeSeries(period=5))


def stream(x, y):
    batches = zip(np.split(x, 4), np.split(y, 4), strict=True)
    return ff.nfsic_stream(batches, locations=ff.random_locations(x, y, rng=0))


def accumulate(x, y):
    return ff.NFSICAccumulator(ff.random_locations(x, y, rng=0)).update(x, y).update(x, y).result()


def nystrom(x, y):
    return ff.hsic(x, y, approximation="nystrom")


@pytest.mark.parametrize("n", [1000, 80_000])
@pytest.mark.parametrize("test", [ff.nfsic, nystrom, ff.rdc, stream, accumulate])
def test_the_papers_tests_warn_once(test, n):
    x, y = two(0.5, n)
    with pytest.warns(RuntimeWarning, match="needs independent rows") as caught:
        test(x, y)
    assert [warning.filename for warning in caught] == [__file__]


def count_warnings(samples):
    with warnings.catch_warnings(record=True, action="always") as caught:
        for x, y in samples:
            ff.fsic(x, y, method="asymptotic", rng=0)
    return sum("order of the rows" in str(warning.message) for warning in caught)


def test_the_warning_is_sensitive_and_specific():
    rng = np.random.default_rng(0)
    assert count_warnings(two(0.5, seed=seed) for seed in range(300)) >= 298
    draws = [rng.standard_normal, lambda n: rng.random(n) < 0.02, lambda n: rng.poisson(1, n)]
    samples = [(draw(n), draw(n)) for draw in draws for n in (40, 1000) for _ in range(50)]
    assert count_warnings(samples) == count_warnings((np.sort(x), y) for x, y in samples) == 0


def test_the_commands(tmp_path, capsys):
    table, path = mixed_table().assign(unit=np.arange(600) // 20), str(tmp_path / "table.csv")
    table.to_csv(path, index=False)
    detect = ["detect", path, "--x", "a", "--y", "b", "--nan-policy", "omit", "--json"]
    for command in (detect, ["screen", path]):
        for flags in ([], ["--independent-rows"]):
            assert main([*command, "--json", *flags]) == 0
            out, err = capsys.readouterr()
            assert ('"row_model": "ordered"' in out, err) == (not flags, "")
    for flags, rows in (
        (["--time-series", "--max-lag", "2", "--period", "7"], ff.TimeSeries(2, 7)),
        (["--groups", "unit"], ff.Groups(table.unit)),
    ):
        assert main(detect + flags) == 0
        expected = ff.independence_test(table.a, table.b, rows=rows, nan_policy="omit")
        printed = json.loads(capsys.readouterr().out)
        assert (printed["pvalue"], printed["effective_rows"]) == pytest.approx(
            (expected.pvalue, expected.effective_rows), rel=1e-4
        )
        assert main(["screen", path, "--target", "a", "--json", *flags]) == 0
        printed = {
            row["x"]: row["log_pvalue"] for row in json.loads(capsys.readouterr().out)["pairs"]
        }
        expected = ff.pairwise(table.label, table.a, rows=rows).log_pvalue[0, 0]
        assert printed["label"] == pytest.approx(expected, rel=1e-4)
        assert ("unit" in printed) == (flags[0] == "--time-series")
    assert main([*detect, "--max-lag", "2"]) == main([*detect[:6], "--time-series"]) == 1
    errors = capsys.readouterr().err
    assert "need --time-series" in errors
    assert "--nan-policy omit" in errors


def test_a_row_of_empty_cells_in_a_file_keeps_its_place(tmp_path, capsys):
    table = pd.DataFrame(
        two(0.3, 700).T + 5.0 * (np.arange(700) % 7 == 0)[:, None], columns=["x", "y"]
    )
    table.iloc[[100, 250, 400, 401]] = np.nan
    table.to_csv(path := tmp_path / "gaps.csv", index=False)
    flags = ["--x", "x", "--y", "y", "--time-series", "--period", "7", "--json"]
    assert main(["detect", str(path), *flags]) == 1
    assert "line 102" in capsys.readouterr().err
    assert main(["detect", str(path), *flags, "--nan-policy", "omit"]) == 0
    expected = ff.independence_test(
        table.x, table.y, rows=ff.TimeSeries(period=7), nan_policy="omit"
    )
    assert json.loads(capsys.readouterr().out)["pvalue"] == pytest.approx(expected.pvalue, rel=1e-4)


def test_one_outlier_does_not_hide_related_walks():
    x, other = two(1, 500)
    y = x + 2 * other
    y[100] = -9999
    assert ff.independence_test(x, y, rows=SERIES).pvalue < 1e-8
