"""`explained`, `profile()`, the words and gaps as a label, against formulas and a groupby."""

import json
import pickle
import warnings

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import fsic_fast as ff
from fsic_fast._cli._main import main

MISSING = "(missing)"


def draws(count, n=3000, seed=0):
    return np.random.default_rng(seed).standard_normal((count, n))


def explained_in_each_call(x, y):
    table, noise = pd.DataFrame({"x": x, "y": y}), draws(1, len(x), 9)[0]
    strata, lag = np.where(noise > 0, "a", "b"), ff.TimeSeries(max_lag=1)
    groups = ff.Groups(np.arange(len(x)) // 10)
    return [
        ff.independence_test(x, y).explained,
        ff.independence_test(table.assign(y=noise), y).explained,
        ff.independence_test(x, y, given=noise).explained,
        ff.independence_test(x, y, given=strata, rows=groups).explained,
        ff.independence_test(x, y, rows=lag).explained,
        ff.groupwise(x, y, np.zeros(len(x))).explained[0],
        ff.pairwise(table).explained[0, 1],
        ff.pairwise(table[["y", "x"]]).explained_reverse[0, 1],
        ff.pairwise(table.x, table.y, given=strata).explained[0, 0],
        ff.pairwise(table[["y", "x"]], given=strata).explained[1, 0],
        ff.pairwise(table, rows=lag).explained[0, 1],
    ]


def tau(x, y):
    shares = pd.crosstab(x, y, normalize=True)
    blind = (shares.sum() ** 2).sum()
    return (((shares**2).sum(axis=1) / shares.sum(axis=1)).sum() - blind) / (1 - blind)


@pytest.mark.parametrize("rho", [0.3, 0.7, 0.95])
def test_explained_is_the_squared_correlation_of_a_gaussian_pair(rho):
    x, e = draws(2)
    y = rho * x + (1 - rho**2) ** 0.5 * e
    assert explained_in_each_call(x, y) == pytest.approx(
        [np.corrcoef(x, y)[0, 1] ** 2] * 11, abs=0.03
    )


def test_explained_has_a_direction():
    (x,) = draws(1)
    plain, wide, fitted, *others = explained_in_each_call(x, x**2)
    assert min(plain, wide, *others) > 0.9
    # The fit's own error reorders the many values near 0.
    assert fitted > 0.8
    assert max(explained_in_each_call(x**2, x)) < 0.05


def test_an_amount_explains_the_flag_for_its_top_tenth():
    amount = np.exp(draws(1)[0])
    assert min(explained_in_each_call(amount, amount > np.quantile(amount, 0.9))) > 0.9


def test_rare_labels_explain_their_copy():
    labels = np.random.default_rng(0).permutation(np.repeat(list("abcd"), [2990, 4, 3, 3]))
    assert ff.independence_test(labels, labels).explained >= 0.97
    assert ff.pairwise(pd.DataFrame({"a": labels, "b": labels})).explained[0, 1] >= 0.97


def test_labels_that_share_one_level_have_their_tau():
    rng = np.random.default_rng(0)
    x, y = np.where(rng.random(3000) < 0.5, "none", rng.choice(list("abcde"), (2, 3000)))
    assert tau(x, y) < 0.5
    assert explained_in_each_call(x, y) == pytest.approx([tau(x, y)] * 11, abs=0.02)


@pytest.mark.parametrize("coded", [np.asarray, lambda ids: ids.astype(str)])
def test_many_ids_explain_their_share_with_no_bias(coded):
    rng = np.random.default_rng(0)
    ids, levels = rng.integers(500, size=4000), rng.standard_normal(500)
    y = levels[ids] / levels.std() + rng.standard_normal(4000)
    assert ff.independence_test(coded(ids), y).explained == pytest.approx(0.5, abs=0.04)
    assert ff.pairwise(coded(ids), y).explained[0, 0] == pytest.approx(0.5, abs=0.04)


def test_sorting_on_explained_finds_a_leak(tmp_path):
    a, b, e, f = draws(4, 40_000)
    target = a + e > 2
    table = pd.DataFrame({"a": a, "b": b, "refund": target * np.exp(f), "target": target})
    table.loc[::7, "refund"] = np.nan
    table.to_parquet(path := tmp_path / "table.parquet")
    frames = (
        ff.pairwise(table).to_frame(),
        ff.top_pairs(table, k=6),
        ff.io.pairwise(path).to_frame(),
    )
    for frame in map(pd.DataFrame, (*frames[:2], frames[2].to_pydict())):
        best = frame.sort_values("explained").iloc[-1]
        assert (best.x, best.y) == ("refund", "target")
        assert best.explained > 0.95


@pytest.mark.parametrize("width", [20, 100])
def test_correlated_columns_do_not_inflate_the_effect(width):
    rng, matrix = np.random.default_rng(1), (1 + np.eye(width)) / 2
    x = rng.multivariate_normal(np.zeros(width), matrix, 5000)
    for weights in (np.ones(width), *rng.standard_normal((3, width))):
        y = x @ weights / (weights @ matrix @ weights) ** 0.5 + rng.standard_normal(5000)
        result = ff.independence_test(x, y)
        assert result.effect_size == pytest.approx(0.5**0.5, abs=0.03)
        assert result.explained == pytest.approx(0.5, abs=0.04)


def test_flags_given_a_flag_have_their_partial_correlation():
    cells = np.repeat(np.arange(8), [1775, 151, 221, 58, 77, 38, 22, 38])
    z, x, y = np.unravel_index(np.random.default_rng(0).permutation(cells), (2, 2, 2))
    assert ff.independence_test(x, y, given=z).effect_size == pytest.approx(0.17, abs=0.01)


def sales(n):
    a, b, e = draws(3, n)
    size = pd.cut(a + b, [-9, -1, 0, 1, 9], labels=["S", "M", "L", "XL"])
    return pd.DataFrame(
        {
            "price": a.round(2),
            "amount": np.exp(a + e),
            "shop": np.array(list("dcba"))[(a > 0) + 2 * (b > 1)],
            "sold": np.where(a + e > 0, "yes", "no"),
            "size": size,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((30 * (a + b)).round(), "D"),
            "region": np.where(b > 0, "north", "south"),
            "noise": draws(1, n, 5)[0],
        }
    )


def rows_of(entry, x):
    if entry["x"] == (MISSING,):
        return x.isna()
    return x.isin(entry["x"]) if isinstance(entry["x"][0], str) else x.between(*entry["x"])


def assert_is_a_groupby(profile, x, y):
    assert sum(entry["rows"] for entry in profile) == len(x)
    for entry in profile:
        own = y[rows_of(entry, x)]
        assert entry["rows"] == len(own)
        if isinstance(entry["y"], dict):
            shares = own.astype(object).fillna(MISSING).value_counts(normalize=True).to_dict()
            assert {k: v for k, v in entry["y"].items() if v} == pytest.approx(shares)
        elif y.dtype.kind == "M":
            assert abs(entry["y"] - own.mean()) < pd.Timedelta("1s")
        else:
            assert entry["y"] == pytest.approx(own.mean(), nan_ok=True)
            assert entry.get("missing", 0) == pytest.approx(own.isna().mean())


COLUMNS = ["price", "amount", "shop", "sold", "size", "day"]


@pytest.mark.parametrize("x", COLUMNS)
@pytest.mark.parametrize("way", ["plain", "wide", "given", "groups", "stream"])
def test_the_profile_is_a_groupby(x, way):
    table = sales(1500)
    options = {"given": {"given": table.noise}, "groups": {"rows": ff.Groups(table.index // 5)}}
    for y in set(COLUMNS) - {x}:
        if way == "stream":
            halves = (
                ff.IndependenceAccumulator(table[x], table[y]).update(own[x], own[y])
                for own in (table[:700], table[700:])
            )
            result = pickle.loads(pickle.dumps(next(halves) + next(halves))).result()
        else:
            left = table[["noise", x]] if way == "wide" else table[x]
            result = ff.independence_test(left, table[y], **options.get(way, {}))
        assert_is_a_groupby(result.profile(), table[x], table[y])
    assert pickle.loads(pickle.dumps(result)).profile() == result.profile()


def test_the_profile_is_the_same_on_any_threads():
    x, e = draws(2, 1_200_000)
    y = np.where(e > 3, np.nan, x + e)
    for own in (y, x + e):
        one, two = (ff.independence_test(x, own, nan_policy="omit", workers=w) for w in (1, 2))
        assert one.profile() == two.profile()
    assert len(one.profile()) == 10


def test_the_profile_follows_the_lag():
    x, e = map(pd.Series, draws(2))
    y = x.shift(2, fill_value=0) + e
    result = ff.independence_test(x, y, rows=ff.TimeSeries(max_lag=3))
    assert_is_a_groupby(result.profile(), x[:-2], y.shift(-2)[:-2])


@pytest.mark.parametrize("y", ["amount", "size"])
def test_strata_predict_their_own_means(y, tmp_path):
    table = sales(40_000)
    table.to_parquet(path := tmp_path / "sales.parquet")
    own = table[y] == "XL" if y == "size" else table[y]
    means = own.groupby(table.shop).transform("mean")
    on_file = ff.io.independence_test(path, "price", y, given="shop")
    for result in (ff.independence_test(table.price, table[y], given=table.shop), on_file):
        assert_is_a_groupby(result.profile(), table.price, table[y])
        for entry in result.profile():
            expected = entry["expected"]["XL"] if y == "size" else entry["expected"]
            assert expected == pytest.approx(means[rows_of(entry, table.price)].mean())


@pytest.mark.parametrize("kind", ["number", "labels"])
def test_the_profile_shows_simpsons_paradox(kind):
    z, e, f = draws(3, 5000)
    labels = np.random.default_rng(1).integers(30, size=(3, 5000))
    if kind == "labels":
        z = sum(draws(1, 30, seed)[0][own] for seed, own in enumerate(labels)) / 3**0.5
    x = pd.Series(z + e / 2)
    y = 100 + 30 * z - 10 * x + 5 * f
    result = ff.independence_test(x, y, given=z if kind == "number" else labels.T.astype(str))
    first, *_, last = profile = result.profile()
    assert result.direction == -1
    assert first["expected"] < first["y"] < last["y"] < last["expected"]
    truth = [(100 + 20 * z)[rows_of(entry, x)].mean() for entry in profile]
    assert [entry["expected"] for entry in profile] == pytest.approx(truth, abs=1.5)


def test_the_hour_twelve_later_is_no_change_of_spread():
    hour = np.random.default_rng(0).integers(24, size=3000)
    assert ff.independence_test(hour, (hour + 12) % 24).kind == "a wave"


def test_a_line_in_a_walk_is_a_trend():
    for seed in range(12):
        steps, e = draws(2, 1000, seed)
        result = ff.independence_test(x := steps.cumsum(), x + 2 * e, rows=ff.TimeSeries())
        assert result.kind == "a rising trend"


@pytest.mark.parametrize("first", ["no", "yes"])
def test_two_labels_have_a_direction_in_every_call(first, tmp_path):
    dose, e, noise = draws(3, 40_000)
    table = pd.DataFrame({"dose": dose, "cured": np.where(dose + e > 0, "yes", "no")})
    table.loc[0, "cured"] = first
    table.assign(site=np.where(noise > 0, "a", "b")).to_csv(path := tmp_path / "t.csv", index=False)
    table, noise = table[:500], noise[:500]
    for options in ({}, {"given": noise}, {"rows": ff.TimeSeries(1)}):
        result = ff.independence_test(table.dose, table.cured, **options)
        assert result.direction == ff.pairwise(table, **options).direction[0, 1] == 1
        assert "the share of yes in cured rises with dose" in str(result)
    assert "dose is higher where cured is yes than where it is no" in str(
        ff.independence_test(table.cured, table.dose)
    )
    for options in ({}, {"given": "site"}):
        assert ff.io.pairwise(path, ["dose", "cured"], **options).direction[0, 1] == 1
        assert ff.io.independence_test(path, "dose", "cured", **options).direction == 1


def test_words_name_the_highest_and_the_lowest_label():
    table = sales(3000)
    means = table.groupby("shop").amount.mean()
    words = str(ff.independence_test(table.shop, table.amount))
    assert f"highest where shop is {means.idxmax()} ({means.max():.3g})" in words
    assert f"lowest where it is {means.idxmin()} ({means.min():.3g})" in words


@pytest.mark.parametrize(
    ("between", "within", "words"),
    [
        (1, -1, "between the groups, y rises with x; within them, y falls as x rises"),
        (1, 0, "between the groups, y rises with x; within them, no trend is clear"),
        (0, 1, "between the groups, no trend is clear; within them, y rises with x"),
    ],
)
def test_trends_between_and_within_groups_are_told_apart(between, within, words):
    groups, (e, f) = np.arange(3000) // 20, draws(2)
    a, b = draws(2, 150, 1)[:, groups]
    x, y = 2 * a + e, 2 * between * a + b + within * e + f
    result = ff.independence_test(x, y, rows=ff.Groups(groups))
    assert words in str(result)
    assert (result.direction == 0) == (between == -within)


def with_gaps(n):
    age, e, f, g = draws(4, n)
    is_gap = age + e > 1
    table = pd.DataFrame({"age": age, "pay": np.where(is_gap, np.nan, f), "other": g})
    return table.assign(job=pd.Series(np.array(list("abc"))[(f > 0) + 1 * (f > 1)]).mask(is_gap))


@pytest.mark.parametrize("column", ["pay", "job"])
def test_gaps_are_a_label_in_every_call(column, tmp_path, capsys):
    table, label = with_gaps(40_000), {"nan_policy": "label"}
    table.assign(site=np.where(table.other > 0, "a", "b")).to_csv(
        path := tmp_path / "t.csv", index=False
    )
    lazy, few = dd.from_pandas(table, 4), table[:2000]
    x, y = few[column], few.age
    assert ff.independence_test(x, y, nan_policy="omit").pvalue > 0.01
    results = [
        (2000, ff.independence_test(x, y, **label)),
        (2000, ff.independence_test(y, few[[column, "other"]], **label)),
        (2000, ff.independence_test(pl.from_pandas(x), y.to_numpy(), given=few.other, **label)),
        (2000, ff.independence_test(x, y, rows=ff.TimeSeries(1), **label)),
        (2000, ff.IndependenceAccumulator(x, y, **label).update(x, y).result()),
        (40_000, ff.independence_stream([(table[column], table.age)], **label)),
        (40_000, ff.io.independence_test(path, column, "age", **label)),
        (40_000, ff.io.independence_test(path, column, "age", given="site", **label)),
        (40_000, ff.dask.independence_test(lazy[column], lazy.age, **label)),
    ]
    for n, result in results:
        assert (result.n_samples, result.n_omitted, result.direction) == (n, 0, 0)
        assert result.pvalue < 1e-20
        assert "e+308" not in str(result)
    for pairs in (
        ff.pairwise(few, **label),
        ff.pairwise(few, given=few.index % 2, **label),
        ff.io.pairwise(path, list(table), **label),
        ff.dask.pairwise(lazy, **label),
    ):
        place = list(table).index(column)
        assert (pairs.pvalue[0, place] < 1e-20, pairs.direction[0, place]) == (True, 0)
        assert pairs.pvalue[2, place] > 1e-3
        assert "far value" not in str(pairs)
    assert ff.groupwise(x, y, few.index % 2, **label).n_samples.tolist() == [1000, 1000]
    assert (
        main(["detect", str(path), "--x", column, "--y", "age", "--nan-policy", "label", "--json"])
        == 0
    )
    assert [MISSING] in [entry["x"] for entry in json.loads(capsys.readouterr().out)["profile"]]


def test_gaps_are_described():
    table = with_gaps(3000)
    for x, y in (("pay", "age"), ("age", "pay"), ("age", "job"), ("job", "age")):
        for options in ({}, {"given": table.other}):
            result = ff.independence_test(table[x], table[y], nan_policy="label", **options)
            assert_is_a_groupby(result.profile(), table[x], table[y])
    words = str(ff.independence_test(table.age, table.pay, nan_policy="label"))
    assert "pay is missing more often as age rises" in words


def test_gaps_at_random_leave_the_pattern_of_the_values():
    x, e, f = draws(3)
    result = ff.independence_test(np.where(f > 1, np.nan, x), e - x, nan_policy="label")
    assert result.kind == "a falling trend"


def test_gaps_in_what_is_given_are_controlled_for():
    z, e, f, g = draws(4)
    common = np.where(g > 0.5, 3, z)
    result = ff.independence_test(
        common + e, common + f, given=np.where(g > 0.5, np.nan, z), nan_policy="label"
    )
    assert (result.n_samples, result.method) == (3000, "asymptotic")
    assert result.pvalue > 0.01


def test_a_batch_of_nothing_but_gaps_is_a_batch_of_labels():
    table = with_gaps(3000)
    state = ff.IndependenceAccumulator(table.job, table.age, rows="independent", nan_policy="label")
    state.update(table.job, table.age).update([np.nan] * 5, np.zeros(5))
    assert state.result().profile()[0]["rows"] == table.job.isna().sum() + 5


@pytest.mark.parametrize("call", [ff.nfsic, ff.hsic, ff.rdc, ff.fsic, ff.random_locations])
def test_the_published_tests_refuse_the_label(call):
    with pytest.raises(ValueError, match="published tests"):
        call(*draws(2, 100), nan_policy="label")


KINDS = {
    "number": lambda v: v,
    "huge": lambda v: np.where(v > 1, np.inf, np.where(v < -1, -1e308, v)),
    "flag": lambda v: v > 0.5,
    "text": lambda v: np.array(["$a", "b$", "_c"])[np.digitize(v, [0, 1])],
    "two": lambda v: np.where(v > 0, "x", "y"),
    "date": lambda v: np.datetime64("2020-01-01") + (9 * v).astype(int),
    "ordered": lambda v: pd.cut(v, 4, labels=list("zyxw")),
}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(list(KINDS)), min_size=2, max_size=2),
    st.sampled_from([30, 400]),
    st.sampled_from([0, 0.01, 0.3]),
    st.sampled_from(["plain", "wide", "given", "strata", "groups", "series"]),
    st.integers(0, 9),
)
def test_printing_and_drawing_never_warn_or_fail(kinds, n, gaps, way, seed):
    a, e, z, *masks = draws(5, n, seed)
    x, y = (
        pd.Series(KINDS[kind](own)).mask(mask < np.quantile(mask, gaps))
        for kind, own, mask in zip(kinds, (a, a + e / 2), masks, strict=True)
    )
    options = {
        "given": {"given": z},
        "strata": {"given": z > 0},
        "groups": {"rows": ff.Groups(np.arange(n) // 3)},
        "series": {"rows": ff.TimeSeries(2)},
    }.get(way, {})
    with warnings.catch_warnings(action="ignore", category=ff.exceptions.FSICWarning):
        left = pd.DataFrame({"x": x, "z": z}) if way == "wide" else x
        result = ff.independence_test(left, y, nan_policy="label", rng=0, **options)
    assert "nan" not in str(result).split()
    assert 0 <= result.explained <= 1
    assert sum(entry["rows"] for entry in result.profile()) == n - abs(result.lag)
    figure = ff.plot.dependence(result).figure
    if seed == 0:
        figure.canvas.draw()
    plt.close(figure)


def districts(n=3000):
    """Thirty districts lie one after another. Each has a level, about which prices wander."""
    rng, district = np.random.default_rng(3), np.arange(n) * 30 // n
    noise = signal.lfilter([0.6], [1, -0.8], rng.standard_normal(n))
    level = rng.standard_normal(30)[district] + np.linspace(-1, 1, n)
    floor = rng.standard_normal(n)
    return pd.DataFrame(
        {"district": [f"d{own}" for own in district], "level": level + 0.3 * floor}
    ).assign(price=level + floor + noise)


@pytest.mark.parametrize("option", ["none", "given", "weights"])
def test_an_order_leaves_a_screen_the_share_that_a_single_test_finds(option):
    table, noise = districts(), draws(1)[0]
    options = {"given": {"given": np.where(noise > 0, "a", "b")}, "none": {}}
    options = (options | {"weights": {"weights": np.exp(noise / 9)}})[option]
    screen = ff.pairwise(table[["district", "level"]], table[["price"]], **options)
    assert (screen.row_model == "ordered").all()
    for row, name in enumerate(screen.columns_x):
        single = ff.independence_test(table[name], table.price, **options)
        assert screen.explained[row, 0] == pytest.approx(single.explained, abs=0.04)
    # With weights the evidence is weak, and so the share is shrunk.
    share = table.level.corr(table.price) ** 2
    assert screen.explained[1, 0] == pytest.approx(share, abs=0.2 if option == "weights" else 0.06)


@pytest.mark.parametrize("is_given", [False, True])
def test_a_wave_on_a_trend_has_the_effect_size_of_both(is_given):
    x, (noise, other) = np.random.default_rng(1).uniform(-1, 1, 3000), draws(2)
    mean = x + np.sin(12 * x) + 0.5 * np.cos(25 * x)
    y, given = mean + noise, np.where(other > 0, "a", "b") if is_given else None
    found = [
        ff.independence_test(x, y, given=given).effect_size,
        ff.independence_test(y, x, given=given).effect_size,
        ff.pairwise(x, y, given=given).effect_size.item(),
    ]
    assert found == pytest.approx([mean.std() / y.std()] * 3, abs=0.06)


def test_words_name_the_shares_of_a_flag_with_weights_too():
    level, noise, weights = draws(3)
    x = pd.Series(np.array(list("bca"))[np.digitize(level, [-0.5, 0.5])], name="plan")
    y = pd.Series(np.where(level + noise > 0, "yes", "no"), name="left")
    share = np.average(y[x == "a"] == "yes", weights=np.exp(weights)[x == "a"])
    printed = str(ff.independence_test(x, y, weights=np.exp(weights)))
    assert f"the share of yes in left is highest where plan is a ({share:.1%})" in printed


@pytest.mark.parametrize("n", [20, 30, 60, 100, 130, 200, 400, 700])
def test_a_short_gaussian_pair_explains_its_squared_correlation(n):
    pairs = [(x, 0.8 * x + 0.6 * noise) for x, noise in (draws(2, n, seed) for seed in range(20))]
    errors = [ff.independence_test(*own).explained - np.corrcoef(own)[0, 1] ** 2 for own in pairs]
    assert max(errors) < 0.15
    assert np.median(errors) == pytest.approx(0, abs=0.25 if n <= 30 else 0.06)


@pytest.mark.parametrize("share", [0.1, 0.25, 0.4, 0.6])
def test_many_gaps_as_a_label_leave_a_given_number_its_fit(share):
    x, z, noise = draws(3, 2000)
    is_missing, y = np.random.default_rng(1).random(2000) < share, x + noise / 2
    assert (
        ff.independence_test(x, np.where(is_missing, np.nan, y), given=z, nan_policy="label").pvalue
        < 1e-10
    )
    gappy = np.where(is_missing, np.nan, x)
    result = ff.independence_test(
        np.nan_to_num(gappy) + z, np.nan_to_num(gappy) + noise, given=gappy, nan_policy="label"
    )
    assert result.pvalue > 0.01


def test_the_interval_of_rare_flags_given_a_flag_covers_their_correlation():
    def covers(rng):
        z = rng.random(1000) < 0.1
        x, other = rng.random((2, 1000)) < np.where(z, 0.4, 0.1)
        y = np.where(rng.random(1000) < 0.3, x, other)
        low, high = ff.independence_test(x, y, given=z).confidence_interval()
        return low <= 0.3 <= high

    assert np.mean(list(map(covers, np.random.default_rng(0).spawn(200)))) >= 0.9


@pytest.mark.parametrize("option", ["given", "weights", "rows"])
def test_many_rows_of_two_flags_have_their_correlation(option):
    rng, n = np.random.default_rng(0), 200_000
    x, other, z = rng.random((3, n)) < 0.13
    y = np.where(rng.random(n) < 0.3, x, other)
    values = {"given": z, "weights": 1 + z / 9, "rows": ff.TimeSeries(max_lag=1)}
    result = ff.independence_test(x, y, **{option: values[option]})
    assert (result.effect_size, result.kind) == (pytest.approx(0.3, abs=0.01), "a rising trend")
    screen = ff.pairwise(x, y, **{option: values[option]})
    assert screen.effect_size.item() == pytest.approx(0.3, abs=0.01)
