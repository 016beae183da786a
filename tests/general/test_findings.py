"""Effect sizes, intervals, directions, patterns and regions."""

import dataclasses
import itertools
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fsic_fast as ff
from asv_benchmarks.validation import answers


def gaussian(n, rho, seed=0):
    x, noise = np.random.default_rng(seed).standard_normal((2, n))
    return x, rho * x + (1 - rho**2) ** 0.5 * noise


def as_labels(values, count):
    codes = stats.rankdata(values, "ordinal") * count // (len(values) + 1)
    return pd.Series(
        np.char.add("label ", np.random.default_rng(1).permutation(count).astype(str))[codes]
    )


def effects(x, y):
    """The effect size and the direction, from each of the three calls."""
    results = ff.independence_test(x, y, rng=0), ff.pairwise(x, y), ff.groupwise(x, y, [0] * len(x))
    return np.array([(np.ravel(r.effect_size)[0], np.ravel(r.direction)[0]) for r in results]).T


@pytest.mark.parametrize("counts", [(0, 0), (5, 5), (20, 20), (5, 0), (0, 20)])
def test_one_correlation_reads_alike_for_every_type_and_call(counts):
    sides = gaussian(20_000, -0.5)
    sizes, directions = effects(
        *(as_labels(s, c) if c else s for s, c in zip(sides, counts, strict=True))
    )
    assert ((sizes > 0.43) & (sizes < 0.52)).all()
    assert np.ptp(sizes) < 0.015
    assert (directions == (0 if any(counts) else -1)).all()


@pytest.mark.parametrize("count", [4, 30])
def test_labels_give_the_first_singular_value_of_correspondence_analysis(count):
    x, y = (as_labels(side, count) for side in gaussian(60_000, 0.7))
    shares = pd.crosstab(x, y, normalize=True).to_numpy()
    expected = np.linalg.svd(shares / np.sqrt(np.outer(shares.sum(1), shares.sum(0))))[1][1]
    assert effects(x, y)[0] == pytest.approx(expected, abs=0.002)


def test_flags_give_the_phi_coefficient():
    x, y = (side > 1.5 for side in gaussian(50_000, 0.6))
    sizes, directions = effects(x, y)
    assert sizes == pytest.approx(np.corrcoef(x, y)[0, 1], abs=0.001)
    assert directions.tolist() == [1, 1, 1]
    assert effects(np.where(x, "yes", "no"), y)[1].tolist() == [1, 1, 1]


@pytest.mark.parametrize("n", [60, 1000, 100_000])
def test_a_function_is_near_one(n):
    x = gaussian(n, 0)[0]
    sizes, directions = effects(x, x**2)
    assert sizes.min() > 0.9
    assert not directions.any()


def test_a_trend_over_many_columns_gives_the_multiple_correlation():
    x, y = answers.COVERED["Gaussian, ρ = 0.8 over 5 columns"][0](20_000, np.random.default_rng(0))
    result = ff.independence_test(x, y)
    assert result.effect_size == pytest.approx(0.8, abs=0.02)
    assert (result.kind, result.columns, result.direction) == ("a trend", None, 0)


def test_ordered_categories_have_a_direction_unless_they_zigzag():
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(7, size=3000), rng.standard_normal(3000)
    x = pd.Series(pd.Categorical.from_codes(codes, list("gfedcba"), ordered=True))
    assert effects(x, noise - codes / 4)[1].tolist() == [-1, -1, -1]
    assert effects(x, noise + 2 * (codes % 2) + codes / 12)[1].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("n", "width", "n_labels"), [(20, 1, 0), (200, 40, 0), (150, 1, 40), (5000, 1, 20)]
)
def test_independence_is_near_zero(n, width, n_labels):
    sizes = []
    for rng in np.random.default_rng(0).spawn(25):
        x, y = rng.standard_normal((2, n, width)).squeeze()
        x, y = (as_labels(x, n_labels), as_labels(y, n_labels)) if n_labels else (x, y)
        sizes += [
            ff.independence_test(x, y, rng=0).effect_size,
            ff.pairwise(x, y).effect_size.mean(),
        ]
    assert np.mean(sizes) < 0.03


@pytest.mark.parametrize("n", [100, 5000])
@pytest.mark.parametrize("others", [1, 3, 8, "labels", "columns"])
def test_one_coincidence_is_not_large(n, others):
    # Apart from the first row, every pair of values is equally common.
    rng, count = np.random.default_rng(0), others if isinstance(others, int) else 3
    x, y = np.array(np.divmod(np.arange(n), count), float) % count
    x[0] = y[0] = 99
    if others == "columns":
        sides = (np.column_stack([side == 99, rng.random(n)]) for side in (x, y))
        assert ff.independence_test(*sides, rng=0).effect_size < 0.25
    else:
        sides = (
            np.char.add("a", side.astype(str)) if others == "labels" else side for side in (x, y)
        )
        assert effects(*sides)[0].max() < 0.25


def test_gaps_that_cut_off_a_tail_do_not_inflate_a_pair():
    x, y = gaussian(50_000, 0.5)
    x[x > 1.4] = np.nan
    expected = ff.independence_test(x, y, nan_policy="omit").effect_size
    assert ff.pairwise(x, y).effect_size[0, 0] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("Gaussian, ρ = 0", 0),
        ("Gaussian, ρ = 0.3", 0.3),
        ("Gaussian, ρ = 0.8", 0.8),
        ("y = x² + e", None),
        ("y = sin 3x + e", None),
    ],
)
def test_the_interval_covers(name, truth):
    draw, rng = answers.COVERED[name][0], np.random.default_rng(0)
    truth = ff.independence_test(*draw(200_000, rng)).effect_size if truth is None else truth
    results = [ff.independence_test(*draw(200, rng)) for _ in range(100)]
    intervals = [result.confidence_interval() for result in results]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.89
    assert all(i.low <= r.effect_size <= i.high for i, r in zip(intervals, results, strict=True))
    low, high = ff.independence_test(*draw(1000, rng)).confidence_interval()
    assert high - low < 0.25


def test_the_interval_of_a_gaussian_pair_is_near_fishers():
    x, y = gaussian(5000, 0.5)
    result = ff.independence_test(x, y)
    for level in (0.8, 0.99):
        expected = stats.pearsonr(x, y).confidence_interval(level)
        assert result.confidence_interval(level) == pytest.approx(expected, abs=0.012)
    for level in (95, 0, "0.9", np.nan):
        with pytest.raises(ValueError, match="between 0 and 1"):
            result.confidence_interval(level)


@pytest.mark.parametrize(
    ("kind", "name", "draw"), answers.NAMED, ids=lambda v: v if isinstance(v, str) else ""
)
def test_the_pattern_is_named(kind, name, draw):
    rng = np.random.default_rng(0)
    results = [ff.independence_test(*draw(n, rng)) for n in [500] * 5 + [40_000]]
    assert sum(result.kind == kind for result in results) >= 5
    assert results[-1].kind == kind
    assert results[-1].direction == {"a rising trend": 1, "a falling trend": -1}.get(kind, 0)


def make_table(n, seed=0):
    rng = np.random.default_rng(seed)
    common = rng.standard_normal(n)
    noisy = common + rng.standard_normal((8, n))
    levels = pd.Categorical.from_codes(
        np.digitize(noisy[2], [-1, 0, 1]), list("zyxw"), ordered=True
    )
    return pd.DataFrame(
        {
            "real": noisy[0],
            "single": (noisy[1] * 7).round(1).astype(np.float32),
            "level": levels,
            "town": np.array(["Ely", "<Rye>", "Hay"])[np.digitize(noisy[3], [-1, 0.5])],
            "count": rng.poisson(np.exp(noisy[4] / 2)),
            "flag": noisy[5] > 1,
            "day": np.datetime64("2020-01-01") + (noisy[6] * 99).astype("m8[D]"),
            "instant": np.datetime64("2020-01-01", "ns") + (noisy[7] * 1e13).astype("m8[ns]"),
        }
    )


def inside(table, conditions):
    rows = np.ones(len(table), bool)
    for name, span in conditions.items():
        is_text = isinstance(span[0], str)
        rows &= (table[name].isin(span) if is_text else table[name].between(*span)).to_numpy()
    return rows


def assert_counts_are_the_users(result, table):
    regions, boxes = result.regions(), []
    assert regions
    for region in regions:
        in_x, in_y = inside(table, region["x"]), inside(table, region["y"])
        assert set(region) == {"x", "y", "observed", "expected"}
        assert region["observed"] == np.count_nonzero(in_x & in_y)
        assert region["expected"] == pytest.approx(in_x.sum() * in_y.sum() / len(table))
        boxes.append(in_x & in_y)
    assert not any((a & b).any() for a, b in itertools.combinations(boxes, 2))


@settings(max_examples=40)
@given(
    st.permutations(list(make_table(1))),
    st.integers(1, 3),
    st.integers(1, 2),
    st.sampled_from([700, 30_000]),
)
def test_regions_hold_what_a_filter_counts(names, n_x, n_y, n):
    table = make_table(n)
    assert_counts_are_the_users(
        ff.independence_test(table[names[:n_x]], table[names[-n_y:]]), table
    )


def test_regions_find_a_planted_box_and_an_interaction():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((20_000, 4)), columns=list("abcy"))
    table.loc[table.a.between(0.6, 0.7) & (table.c < 0.3), "y"] *= 0.2
    result = ff.independence_test(table[list("abc")], table.y)
    assert_counts_are_the_users(result, table)
    first = result.regions()[0]
    found = [*first["x"]["a"], *first["x"]["c"], *first["y"]["y"]]
    assert found == pytest.approx([0.6, 0.7, 0, 0.3, 0, 0.2], abs=0.04)


def test_pooled_labels_are_in_no_region():
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.3, 9000) % 300
    table = pd.DataFrame(
        {"name": [f"n{code}" for code in codes], "y": np.log1p(codes) + rng.random(9000)}
    )
    assert_counts_are_the_users(ff.independence_test(table.name, table.y), table)


@pytest.mark.parametrize("x", [["single"], ["real", "town"]])
def test_a_stream_counts_exactly_or_says_that_it_estimates(x, tmp_path):
    table = make_table(90_000).sort_values("count")
    state = ff.IndependenceAccumulator(table[x], table["count"])
    for start in range(0, len(table), 7000):
        state.update(table[x][start : start + 7000], table["count"][start : start + 7000])
    state.save(tmp_path / "state")
    result = ff.IndependenceAccumulator.load(tmp_path / "state").result()
    in_memory = ff.independence_test(table[x], table["count"])
    assert result.effect_size == pytest.approx(in_memory.effect_size, abs=0.02)
    if len(x) == 1:
        assert_counts_are_the_users(result, table)
        return
    assert "estimated from a sample of 16,384 rows" in repr(result)
    for region in result.regions():
        rows = inside(table, region["x"]) & inside(table, region["y"])
        assert region["estimated_from"] == 16_384
        assert region["observed"] == pytest.approx(rows.sum(), rel=0.1)


def test_a_faint_trend_in_a_long_stream_is_told_from_all_rows():
    x, y = gaussian(600_000, -0.012)
    x = np.column_stack([np.random.default_rng(9).random(len(x)), x])
    result = ff.independence_stream(zip(np.split(x, 6), np.split(y, 6), strict=True))
    assert (result.kind, result.direction, result.columns) == ("a falling trend", -1, ("x[1]", "y"))
    assert result.effect_size == pytest.approx(0.012, abs=0.004)


@pytest.mark.parametrize("width", [1, 3])
def test_a_result_neither_holds_nor_follows_the_data(width):
    x = np.random.default_rng(0).standard_normal((200_000, width))
    y, held = x.sum(axis=1), weakref.ref(x)
    expected, result = ff.independence_test(x, y).regions(), ff.independence_test(x, y)
    x[:] = 0
    del x
    assert held() is None
    copy = pickle.loads(pickled := pickle.dumps(result))
    assert len(pickled) < 300_000
    assert result.regions() == copy.regions() == expected
    assert repr(copy) == repr(result)
    assert dataclasses.asdict(result)["kind"] == result.kind


def test_with_no_finding_there_is_only_an_upper_bound():
    result = ff.independence_test(*gaussian(1000, 0))
    assert (result.effect_size, result.direction, result.regions()) == (0, 0, [])
    assert f"under {result.confidence_interval().high:.2f}" in repr(result)
    with pytest.warns(RuntimeWarning, match="nothing to test"):
        constant = ff.independence_test(np.ones(9), np.arange(9))
    assert (constant.effect_size, constant.confidence_interval(), constant.regions()) == (
        0,
        (0, 0),
        [],
    )


def test_the_printed_result_gives_the_first_region():
    table = make_table(3000)
    result = ff.independence_test(table["count"], table.level)
    region, (low, high) = result.regions()[0], result.confidence_interval()
    assert f"{result.effect_size:.2f} (95% interval {low:.2f} to {high:.2f})" in repr(result)
    assert "level rises with count" in repr(result)
    assert "count is {:.0f} to {:.0f}".format(*region["x"]["count"]) in repr(result)
    assert (
        f"{region['observed']:,} rows; independence would give {region['expected']:,.1f}"
        in repr(result)
    )


def test_screens_list_the_largest_effects_first():
    (a, b), (c, d) = gaussian(5000, 0.3), gaussian(5000, -0.9, seed=1)
    c[40:] = np.nan
    pairs = ff.pairwise(pd.DataFrame({"a": a, "b": b, "c": c, "d": d}))
    groups = ff.groupwise(np.append(a, c), np.append(b, d), np.repeat(["ab", "cd"], 5000))
    for result in (pairs, groups, pickle.loads(pickle.dumps(groups))):
        assert result.to_frame().direction.tolist()[:2] == [1, -1]
        first, second = repr(result).splitlines()[1:3]
        assert "falling" in first
        assert "rising" in second


def test_html_escapes_the_users_text():
    name, table = '<img src="a">&', make_table(900)
    table = table[["real", "town", "count"]].rename(columns={"real": name})
    x, y = table[[name]], table.town
    results = (
        ff.independence_test(x, y),
        ff.nfsic(x, y, rng=0),
        ff.pairwise(table.assign(**{"<i>": 1})),
    )
    for result in (*results, ff.groupwise(x, table["count"], y)):
        html = result._repr_html_()
        assert "&lt;" in html
        assert not any(tag in html for tag in ("<img", "<Rye", "<i>"))
    assert "Strong evidence" in ff.hsic(x, y, rng=0)._repr_html_()


def test_coarse_bins_are_owned_up_to():
    x, y = gaussian(120_000, 0.9)
    order = np.argsort(x)
    first = order[:16_000]
    with pytest.warns(RuntimeWarning):
        sorted_stream = ff.IndependenceAccumulator(x[first], y[first]).update(x, y).result()
    pooled = ff.independence_test(as_labels(x, 900), y)
    for result, reason in ((sorted_stream, "the first rows"), (pooled, "the rarer labels of x")):
        assert f"may be far off: {reason}" in repr(result)
        assert result.confidence_interval().high == 1


def test_a_region_lists_every_level_of_a_long_ordered_category():
    x, y = gaussian(9000, 0.6)
    levels = pd.Categorical([f"{value:03.0f}" for value in 400 * stats.norm.cdf(x)], ordered=True)
    table = pd.DataFrame({"level": levels, "y": y})
    assert_counts_are_the_users(ff.independence_test(table.level, table.y), table)


def test_the_region_of_a_weak_trend_is_seldom_a_coincidence_of_a_few_rows():
    x, e = np.random.default_rng(11).standard_normal((2, 60, 400))
    regions = (ff.independence_test(a, b).regions() for a, b in zip(x, 0.17 * x + e, strict=True))
    assert np.mean([found[0]["expected"] < 3 for found in regions if found]) < 0.12


def test_completion_offers_the_answers_that_are_not_yet_worked_out():
    x, e = np.random.default_rng(0).standard_normal((2, 200))
    assert {"kind", "columns", "effect_size"} <= set(dir(ff.independence_test(x, x + e)))
