"""One test in each group."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse, stats

import fsic_fast as ff


def make_table():
    rng = np.random.default_rng(0)
    x, other, noise = rng.standard_normal((3, 12_000))
    store = rng.integers(40, size=12_000)
    table = pd.DataFrame({"store": store, "x": x, "other": other, "y": noise + (store == 7) * x**2})
    return table.assign(town=rng.choice(["Ely", "Rye", "Hay"], 12_000), x=table.x.mask(other > 2))


TABLE = make_table()


@pytest.mark.parametrize("columns", [["x"], ["town"], ["x", "other"]])
def test_each_group_gets_the_single_test(columns):
    result = ff.groupwise(TABLE[columns], TABLE.y, TABLE.store)
    singles = [
        ff.independence_test(rows[columns], rows.y, nan_policy="omit")
        for _, rows in TABLE.groupby("store")
    ]
    assert result.groups.tolist() == list(range(40))
    assert result.pvalue == pytest.approx([single.pvalue for single in singles], rel=1e-4)
    assert result.n_samples.tolist() == [single.n_samples for single in singles]
    assert result.n_omitted == sum(single.n_omitted for single in singles)
    assert result.qvalue == pytest.approx(stats.false_discovery_control(result.pvalue))


def test_groups_that_cannot_be_tested_get_reasons():
    table = TABLE.assign(store=TABLE.store.astype(str)).dropna()
    table.loc[table.store == "1", "y"] = 5.0
    table.loc[table.store == "2", "x"] = np.nan
    table.loc[table.index[:3], "store"] = "tiny"
    table.loc[table.index[table.store == "3"][9], "y"] = np.inf
    table.loc[table.index[5], "store"] = None
    result = ff.groupwise(table.x, table.y, table.store)
    assert result.reasons == {
        "1": "y is constant",
        "2": "it has 0 complete rows, and a test needs 4",
        "tiny": "it has 3 complete rows, and a test needs 4",
    }
    assert set(result.groups[np.isnan(result.qvalue)]) == set(result.reasons)
    assert result.n_samples.sum() + result.n_omitted == len(table)
    assert "7: effect size 0." in repr(result)
    assert "Not tested: tiny" in repr(pickle.loads(pickle.dumps(result)))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_of_each_library(library):
    columns = {
        "x": TABLE.x.fillna(0).tolist(),
        "y": TABLE.y.tolist(),
        "g": [None, *TABLE.store.tolist()[1:]],
    }
    table = library(columns)
    result = ff.groupwise(table["x"], table["y"], table["g"])
    listed = result.to_frame()
    assert type(listed) is type(table)
    assert (np.asarray(listed["group"])[0], result.n_omitted) == (7, 1)
    assert 0.4 < result.effect_size[7] < 0.9
    assert np.median(result.effect_size) == 0


def test_labels_keep_their_type_and_order():
    x, y = np.random.default_rng(0).standard_normal((2, 90))
    days = np.datetime64("2020-01-01") + np.arange(90) % 3
    assert ff.groupwise(x, y, days).groups.tolist() == days[:3].tolist()
    grades = pd.Categorical(
        ["low", "high", "mid"] * 30, ["low", "mid", "high", "top"], ordered=True
    )
    by_grade = ff.groupwise(x, y, grades)
    assert by_grade.groups.tolist() == ["low", "mid", "high"]
    assert by_grade.log_pvalue[2] == ff.independence_test(x[1::3], y[1::3]).log_pvalue


def test_threads_and_seeds():
    x, y = np.random.default_rng(0).standard_normal((2, 40_000, 2))
    groups = np.where(np.arange(40_000) < 30, 9, np.arange(40_000) % 3)
    one, two = (ff.groupwise(x, y, groups, rng=1, workers=workers) for workers in (1, 2))
    assert np.array_equal(one.pvalue, two.pvalue)
    assert one.pvalue[3] != ff.groupwise(x, y, groups, rng=2).pvalue[3]
    assert ff.groupwise(sparse.csr_array(x), y, groups, rng=1).pvalue == pytest.approx(one.pvalue)


def test_refusals_and_progress(capsys):
    with pytest.raises(ValueError, match="groups has 5 labels, but x and y have 12000"):
        ff.groupwise(TABLE.x, TABLE.y, np.arange(5))
    with pytest.raises(ValueError, match="groups has 2 columns"):
        ff.groupwise(TABLE.x, TABLE.y, TABLE[["store", "town"]])
    with pytest.raises(ValueError, match="x has a missing value in row"):
        ff.groupwise(TABLE.x, TABLE.y, TABLE.store, nan_policy="raise")
    with pytest.raises(ValueError, match="groups has a missing value in row 3"):
        ff.groupwise(np.arange(4), np.arange(4), [1, 1, 1, None], nan_policy="raise")
    ff.groupwise(TABLE.x, TABLE.y, TABLE.store, progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("is_ordered", [False, True])
def test_labels_are_chosen_within_each_group(is_ordered):
    rng, store = np.random.default_rng(0), np.repeat(np.arange(40), 200)
    clerk = rng.integers(4, size=len(store))
    x = pd.Categorical(4 * store + clerk, ordered=is_ordered)
    y = rng.standard_normal(len(store)) + 2 * (clerk == 1)
    assert ff.groupwise(x, y, store).pvalue.max() < 1e-4
    alone = ff.independence_test(x[:4000], y[:4000])
    assert ff.groupwise(x, y, store // 20).log_pvalue[0] == pytest.approx(alone.log_pvalue)


def test_awkward_labels_stay_apart():
    x, y = np.random.default_rng(0).standard_normal((2, 90))
    days = pd.to_datetime(np.arange(90) % 3, unit="D")
    backwards = pd.Categorical(days, days[2::-1], ordered=True)
    assert list(ff.groupwise(x, y, backwards).groups) == list(days[2::-1])
    local = days.tz_localize("US/Eastern")
    assert list(ff.groupwise(x, y, local).groups) == list(local[:3])
    assert ff.groupwise(x, y, [2**60 + 1, 2**60 + 2, np.nan] * 30).n_samples.tolist() == [30, 30]
