"""`weights=` and `counts=`, in every call."""

import json

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats

import fsic_fast as ff
from asv_benchmarks.validation import weights as problems
from fsic_fast._cli._main import main
from fsic_fast._data._samples import MAX_HELD_ROWS
from fsic_fast._data._weights import weighted_quantiles
from tests.helpers import sampled


def survey(n, slope=0.15, seed=0):
    rng = np.random.default_rng(seed)
    z, x, noise = rng.standard_normal((3, n))
    return pd.DataFrame(
        {
            "x": x + z / 2,
            "y": slope * x + noise,
            "z": z,
            "kind": rng.choice(list("abcd"), n),
            "shop": rng.integers(n // 15, size=n).astype(str),
            "day": rng.integers(n // 30, size=n).astype(str),
            "w": rng.lognormal(0, 0.7, n),
            "m": rng.integers(4, size=n),
        }
    )


DESIGNS = {
    "plain": lambda t: {},
    "strata": lambda t: {"given": t["kind"]},
    "effects": lambda t: {"given": t[["shop", "day"]]},
    "numbers": lambda t: {"given": t[["z", "kind"]]},
    "groups": lambda t: {"rows": ff.Groups(t["shop"])},
    "series": lambda t: {"rows": ff.TimeSeries(max_lag=1)},
}


def answers(result):
    return [result.log_pvalue, result.effect_size, result.explained, result.effective_rows]


@pytest.mark.parametrize("design", DESIGNS)
def test_the_scale_of_the_weights_does_not_matter(design):
    t = survey(1500)
    own, *others = (
        ff.independence_test(t.x, t.y, weights=t.w * scale, **DESIGNS[design](t))
        for scale in (1, 1e-200, 3e306)
    )
    assert own.pvalue < 0.05
    for other in others:
        assert answers(other) == pytest.approx(answers(own), rel=0.01)


@pytest.mark.parametrize("design", DESIGNS)
def test_equal_weights_change_nothing(design):
    t = survey(600)
    plain = ff.independence_test(t.x, t.y, **DESIGNS[design](t))
    equal = ff.independence_test(t.x, t.y, weights=[2.5] * 600, **DESIGNS[design](t))
    assert answers(equal) == answers(plain)


def test_nearly_equal_weights_change_little():
    t = survey(2000, 0.1)
    plain = ff.independence_test(t.x, t.y)
    near = ff.independence_test(t.x, t.y, weights=1 + 1e-9 * t.w)
    assert answers(near) == pytest.approx(answers(plain), rel=0.2)


@pytest.mark.parametrize("design", [name for name in DESIGNS if name != "series"])
def test_a_weight_of_zero_drops_its_row(design):
    t = survey(900)
    t.loc[t.m == 0, ["x", "w"]] = np.nan, 0
    whole, kept = (
        ff.independence_test(own.x, own.y, weights=own.w, **DESIGNS[design](own))
        for own in (t, t[t.m > 0])
    )
    assert answers(whole) == answers(kept)
    assert (whole.n_samples, whole.n_omitted) == ((t.m > 0).sum(), 0)


def test_in_a_series_a_weight_of_zero_leaves_a_gap():
    t, rows = survey(900), ff.TimeSeries(max_lag=2)
    y = t.x.shift(2).fillna(0) + t.y
    weighted = ff.independence_test(t.x, y, weights=t.m > 0, rows=rows)
    gaps = ff.independence_test(t.x.where(t.m > 0), y.where(t.m > 0), rows=rows, nan_policy="omit")
    assert (answers(weighted), weighted.lag) == (answers(gaps), 2)


def test_a_trend_has_the_z_score_of_the_sandwich_variance():
    rng = np.random.default_rng(0)
    x, w = rng.integers(2, size=3000), rng.lognormal(0, 0.5, 3000)
    y = rng.random(3000) < 0.45 + 0.08 * x
    terms = w * (x - np.average(x, weights=w)) * (y - np.average(y, weights=w))
    expected = 2 * stats.norm.sf(abs(terms.sum()) / np.sqrt(terms @ terms))
    result = ff.independence_test(x, y, weights=w)
    assert result.log_pvalue == pytest.approx(np.log(expected), rel=0.05)
    assert result.effective_rows == pytest.approx(w.sum() ** 2 / (w @ w))


@pytest.mark.parametrize("name", sampled(problems.NULLS))
def test_size_with_weights(name):
    rng = np.random.default_rng(1)
    pvalues = [problems.NULLS[name](rng).pvalue for _ in range(60)]
    assert np.mean(np.array(pvalues) <= 0.05) <= 0.15


def test_weights_undo_a_dependence_that_the_sampling_made():
    x, y, w = problems.oversampled(np.random.default_rng(0), 20_000)
    assert ff.independence_test(x, y).pvalue < 1e-20
    assert ff.independence_test(x, y, weights=w).pvalue > 0.05


@pytest.mark.parametrize("design", ["plain", "strata", "effects", "numbers"])
def test_effect_sizes_are_those_of_the_population(design):
    x, y, w = problems.oversampled(np.random.default_rng(0), 24_000, slope=-0.75)
    options = DESIGNS[design](survey(len(x))) | {"weights": w}
    single, screen = ff.independence_test(x, y, **options), ff.pairwise(x, y, **options)
    assert [single.effect_size, screen.effect_size.item()] == pytest.approx([0.6] * 2, abs=0.04)
    assert [single.explained, screen.explained.item()] == pytest.approx([0.36] * 2, abs=0.04)
    assert single.direction == screen.direction.item() == -1
    assert screen.effective_rows.item() == pytest.approx(single.effective_rows)


def test_the_profile_is_a_weighted_groupby():
    t = survey(1000)
    t["high"] = np.where(t.z > 0, "yes", "no")
    profile = ff.independence_test(t.kind, t.x, given=t.high, weights=t.w).profile()
    t["fit"] = (t.x * t.w).groupby(t.high).transform("sum") / t.w.groupby(t.high).transform("sum")
    for entry, (label, own) in zip(profile, t.groupby("kind"), strict=True):
        assert (entry["x"], entry["rows"]) == ((label,), len(own))
        means = np.average(own[["x", "fit"]], weights=own.w, axis=0)
        assert [entry["y"], entry["expected"]] == pytest.approx(means)
        assert entry["weight"] == pytest.approx(own.w.sum() / t.w.sum())


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 50)), min_size=1, max_size=30))
def test_weighted_quantiles_are_those_of_the_repeated_values(pairs):
    values, weights = np.array(pairs, float).T
    found = weighted_quantiles(values[None], weights)[0]
    levels = (np.arange(len(found)) + (5**0.5 - 1) / 2) / len(found)
    repeated = values.repeat(weights.astype(int))
    assert found.tolist() == np.quantile(repeated, levels, method="inverted_cdf").tolist()


@pytest.mark.parametrize("design", DESIGNS)
def test_counts_equal_the_expanded_table(design):
    t = survey(900)
    long = t.loc[t.index.repeat(t.m)]
    options = {"rows": "independent"} | DESIGNS[design](long)
    counted = ff.independence_test(t.x, t.y, counts=t.m, **DESIGNS[design](t))
    assert answers(counted) == answers(ff.independence_test(long.x, long.y, **options))
    assert counted.n_samples == len(long)


def cells(total, seed=0):
    """Return a contingency table with a faint dependence, a row for each cell."""
    levels = [list("abc"), [1.5, 2.5, 7.0, 9.0], list("uvw"), np.arange(12).astype(str)]
    t = pd.MultiIndex.from_product(levels, names=["x", "y", "z", "g"]).to_frame(index=False)
    rates = 1 + (t.x == "a") * (t.y > 5) * 30 / total**0.5
    t["m"] = np.random.default_rng(seed).multinomial(total, rates / rates.sum())
    return t


@pytest.mark.parametrize("total", [MAX_HELD_ROWS, MAX_HELD_ROWS + 1, 200_000])
@pytest.mark.parametrize("design", ["plain", "wide", "given", "groups"])
def test_large_counts_equal_the_expanded_table(total, design):
    t = cells(total)
    long = t.loc[t.index.repeat(t.m)]

    def run(call, own, **options):
        options |= {"given": own.z} if design == "given" else {}
        options |= {"rows": ff.Groups(own.g)} if design == "groups" else {}
        return call(own[["x", "z"] if design == "wide" else ["x"]], own.y, **options)

    counted = run(ff.independence_test, t, counts=t.m)
    expanded = run(ff.independence_test, long, rows="independent")
    assert answers(counted) == pytest.approx(answers(expanded), rel=0.05, abs=0.005)
    assert counted.n_samples == total
    if design != "wide":
        assert counted.profile()[0]["y"] == pytest.approx(long.y[long.x == "a"].mean())
    if design != "groups":
        counted, expanded = (
            run(ff.pairwise, t, counts=t.m),
            run(ff.pairwise, long, rows="independent"),
        )
        assert counted.log_pvalue == pytest.approx(expanded.log_pvalue, rel=0.02, abs=0.01)
        assert counted.effect_size == pytest.approx(expanded.effect_size, abs=0.003)


def test_billions_of_counted_rows_give_pearsons_test():
    table = np.array([[250_000_000_000, 250_001_000_000], [250_001_500_000, 249_997_500_000]])
    x, y, counts = ["a", "a", "b", "b"], [0, 1, 0, 1], table.ravel()
    expected = stats.chi2_contingency(table.astype(float), correction=False).pvalue
    assert ff.independence_test(x, y, counts=counts).pvalue == pytest.approx(expected, rel=0.01)
    assert ff.pairwise(x, y, counts=counts).pvalue.item() == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("option", ["weights", "small counts", "large counts"])
def test_a_group_has_the_result_of_its_own_test(option):
    t = survey(800)
    values = {
        "weights": t.w.where(t.kind != "a", 2),
        "small counts": t.m,
        "large counts": t.m * 999,
    }
    t["own"], name = values[option], option.split()[-1]
    result = ff.groupwise(t.x, t.y, t.kind, **{name: t.own}, rng=0)
    singles = [ff.independence_test(g.x, g.y, **{name: g.own}, rng=0) for _, g in t.groupby("kind")]
    assert result.log_pvalue == pytest.approx([own.log_pvalue for own in singles], rel=1e-4)
    assert result.n_samples.tolist() == [own.n_samples for own in singles]
    assert result.n_omitted == 0


@pytest.mark.parametrize("name", ["weights", "counts"])
def test_top_pairs_takes_them(name):
    t = survey(500)
    table, options = t[["x", "y", "z", "kind"]], {name: t.w if name == "weights" else t.m * 99}
    expected = ff.pairwise(table, **options).to_frame()[:2]
    pd.testing.assert_frame_equal(ff.top_pairs(table, k=2, **options), expected, check_dtype=False)


@pytest.mark.parametrize("n", [1000, MAX_HELD_ROWS + 3000])
@pytest.mark.parametrize("options", [{"weights": "w"}, {"counts": "m", "given": "kind"}])
def test_files_and_dask_agree_with_memory(tmp_path, n, options):
    t = survey(n, 5 / n**0.5)
    t.loc[::7, "w"] = 0
    t.to_parquet(path := tmp_path / "survey.parquet")
    columns = {option: t[name] for option, name in options.items()}
    expected = ff.independence_test(t.x, t.y, **columns)
    chunks = {
        name: da.from_array(own.to_numpy(), n // 3)
        for name, own in columns.items()
        if name != "given"
    }
    chunks |= {"given": da.from_array(t.kind.to_numpy(str), n // 3)} if "given" in options else {}
    x, y = (da.from_array(t[name].to_numpy(), n // 3) for name in "xy")
    for result in (
        ff.io.independence_test(path, "x", "y", **options),
        ff.dask.independence_test(x, y, **chunks),
    ):
        assert answers(result) == pytest.approx(answers(expected), rel=0.2, abs=0.02)
        assert result.n_samples == expected.n_samples
    expected = ff.pairwise(t.x, t.y, **columns)
    for result in (ff.io.pairwise(path, "x", "y", **options), ff.dask.pairwise(x, y, **chunks)):
        assert result.log_pvalue == pytest.approx(expected.log_pvalue, rel=0.03)


def test_the_command_takes_them(tmp_path, capsys):
    t = survey(500)[["x", "y", "w", "m"]]
    t.to_csv(path := tmp_path / "survey.csv", index=False)
    assert not main(["screen", str(path), "--weights", "w", "--counts", "m", "--json"])
    (pair,) = json.loads(capsys.readouterr().out)["pairs"]
    expected = ff.pairwise(t.x, t.y, weights=t.w, counts=t.m).pvalue.item()
    assert pair["pvalue"] == pytest.approx(expected, rel=1e-3)
    t.assign(w=t.w.where(t.index != 3, -1)).to_csv(path, index=False)
    assert main(["detect", str(path), "--x", "x", "--y", "y", "--weights", "w"]) == 1
    assert "negative, in " + f"{path}, line 5, column 'w'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "container", [list, pl.Series, pa.array, lambda v: sparse.csr_array(v[:, None])]
)
def test_any_container_is_cut_alike(container):
    t = survey(300)
    found = ff.independence_test(container(t.x.to_numpy()), t.y, counts=container(t.m.to_numpy()))
    assert found.pvalue == ff.independence_test(t.x, t.y, counts=t.m).pvalue


@pytest.mark.parametrize("call", [ff.independence_test, ff.pairwise, ff.top_pairs])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": [1, 2, -1, 1, 1]}, "negative, in row 2"),
        ({"weights": [1, None, 1, 1, 1]}, "missing, in row 1"),
        ({"weights": [1, 1, 1, np.inf, 1]}, "infinite, in row 3"),
        ({"weights": [0] * 5}, "none is left"),
        ({"weights": [1, 2]}, "2 values, but there are 5 rows"),
        ({"weights": np.ones((5, 2))}, "2 columns"),
        ({"weights": list("abcde")}, "must be numbers"),
        ({"counts": [1, 1.5, 1, 1, 1]}, "not whole"),
        ({"counts": [1e12] * 5}, "the limit is"),
        ({"counts": [1, 0, 2, 2, 2], "given": [1, 2]}, "given has 2 rows"),
    ],
)
def test_bad_weights_get_a_clear_error(call, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call([1, 2, 3, 4, 5], [2, 1, 4, 3, 5], **options)


@pytest.mark.parametrize("count", [2, 10**6])
def test_an_error_names_the_row_of_the_table_as_given(count):
    with pytest.raises(ValueError, match="missing value in row 4"):
        ff.independence_test([1, 2, 3, 4, np.nan], [2, 1, 4, 3, 5], counts=[0] + [count] * 4)


def test_weighted_rows_are_not_permuted_and_misaligned_ones_are_refused():
    t = survey(90)
    with pytest.raises(ValueError, match="weights="):
        ff.independence_test(t.x, t.y, weights=t.w, method=stats.PermutationMethod())
    with pytest.raises(ValueError, match="another order"):
        ff.independence_test(t.x, t.y, weights=t.w[::-1])
    with pytest.warns(ff.exceptions.ConstantInputWarning):
        assert ff.independence_test(t.x, t.y * 0, weights=t.w).pvalue == 1
