"""`independence_test` on batches, files and Dask."""

import json
import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fsic_fast as ff
from fsic_fast._cli._main import main
from tests.helpers import ROOT, assert_size, problem

SIDES = {"one pair": (["a"], ["y"]), "mixed": (["a", "town", "day"], ["y"])}


def make_table(n, strength=0.05, seed=0):
    rng = np.random.default_rng(seed)
    a, noise = rng.standard_normal((2, n))
    table = pd.DataFrame({"a": a, "y": strength * np.cos(3 * a) + noise})
    table["town"] = rng.choice(["Ely", "Rye", "Hay"], n)
    table["day"] = np.datetime64("2020-01-01") + rng.integers(999, size=n).astype("m8[D]")
    return table.mask(rng.random(table.shape) < 0.01)


TABLE = make_table(100_000)


def batches(table, x, y, size=7000):
    return ((table[x][i : i + size], table[y][i : i + size]) for i in range(0, len(table), size))


def accumulate(table, x, y, sample=TABLE[:5000]):
    state = ff.IndependenceAccumulator(sample[x], sample[y], nan_policy="omit")
    for batch in batches(table, x, y):
        state.update(*batch)
    return state


def on_file(table, x, y, folder):
    table.to_parquet(folder / "table.parquet")
    return ff.io.independence_test(folder / "table.parquet", x, y, nan_policy="omit", rng=0)


def on_dask(table, x, y, folder):
    frame = dd.from_pandas(table.reset_index(drop=True), npartitions=5)
    return ff.dask.independence_test(frame[x], frame[y], nan_policy="omit", rng=0)


def on_stream(table, x, y, folder):
    return ff.independence_stream(batches(table, x, y), nan_policy="omit")


def on_accumulator(table, x, y, folder):
    return accumulate(table, x, y).result()


def assert_agrees(result, table, x, y):
    expected = ff.independence_test(table[x], table[y], nan_policy="omit")
    assert result.n_samples == len(table[x + y].dropna())
    assert result.n_samples + result.n_omitted == len(table)
    assert expected.log_pvalue < -20
    assert result.log_pvalue == pytest.approx(expected.log_pvalue, rel=0.1)
    assert result.columns == ("a", "y")


@pytest.mark.parametrize("sides", SIDES)
@pytest.mark.parametrize("run", [on_file, on_dask, on_stream, on_accumulator])
def test_every_source_tests_every_row_as_memory_does(run, sides, tmp_path):
    assert_agrees(run(TABLE, *SIDES[sides], tmp_path), TABLE, *SIDES[sides])


@pytest.mark.parametrize("sides", SIDES)
@pytest.mark.parametrize("run", [on_file, on_dask])
def test_a_sorted_file_loses_nothing(run, sides, tmp_path):
    assert_agrees(run(TABLE.sort_values("a"), *SIDES[sides], tmp_path), TABLE, *SIDES[sides])


@pytest.mark.parametrize("dx", [1, 3])
def test_size_with_untypical_samples_which_warn(dx):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(40):
        x, y = np.sort(rng.standard_normal((20_000, dx)), axis=0), rng.standard_normal(20_000)
        with pytest.warns(RuntimeWarning, match=r"not typical.*loses power"):
            pvalues.append(ff.IndependenceAccumulator(x[:99], y[:99]).update(x, y).result().pvalue)
    assert_size(pvalues, 0.05)
    assert on_stream(TABLE.sort_values("a"), ["a", "day"][:dx], ["y"], None).pvalue < 0.01


def test_ids_in_the_sample_do_not_look_dependent():
    rng = np.random.default_rng(0)
    x, y = (pd.Series(pd.Categorical(rng.integers(10**5, size=200_000))) for _ in "xy")
    state = ff.IndependenceAccumulator(x[:1500], y[:1500])
    with pytest.warns(RuntimeWarning, match="first sample lacked"):
        assert state.update(x, y).result().pvalue > 0.01


def test_a_short_stream_is_the_call_in_memory():
    x, y, _ = problem(6)
    assert (
        ff.independence_stream([(x, y)], rng=0).pvalue == ff.independence_test(x, y, rng=0).pvalue
    )
    with pytest.raises(ValueError, match="0 rows"):
        ff.independence_stream([])


@given(st.lists(st.integers(0, 600), max_size=4), st.sampled_from([1, 3]))
def test_batches_and_merging_do_not_matter(cuts, dx):
    x, y, _ = problem(600, dx)
    parts = zip(np.split(x, sorted(cuts)), np.split(y, sorted(cuts)), strict=True)
    total = empty = ff.IndependenceAccumulator(x, y[:300])
    for part in parts:
        total = ff.IndependenceAccumulator(x, y[:300]).update(*part) + total
    assert empty.n_samples == 0
    assert total.result().statistic == pytest.approx(empty.update(x, y).result().statistic, 1e-4)


def test_other_bins_do_not_merge():
    x, y, locations = problem()
    with pytest.raises(ValueError, match="bins, columns or rows= differ"):
        ff.IndependenceAccumulator(x, y) + ff.IndependenceAccumulator(x[1:], y)
    with pytest.raises(TypeError):
        ff.IndependenceAccumulator(x, y) + ff.NFSICAccumulator(locations)


def test_a_failed_update_changes_nothing():
    x, y, _ = problem(50_000, 1)
    state = ff.IndependenceAccumulator(x[:999], y[:999]).update(x, y)
    before = state.result().statistic
    x[-1] = np.nan
    with pytest.raises(ValueError, match="missing value in row 49999"):
        state.update(x, y)
    assert (state.n_samples, state.result().statistic) == (50_000, before)


@pytest.mark.parametrize("sides", SIDES)
def test_saved_and_pickled_accumulators_go_on(sides, tmp_path):
    x, y = SIDES[sides]
    state = accumulate(TABLE[:20_000], x, y)
    state.save(tmp_path / "state.npz")
    copies = (
        ff.IndependenceAccumulator.load(tmp_path / "state.npz"),
        pickle.loads(pickle.dumps(state)),
    )
    results = [(each.update(TABLE[x], TABLE[y]) + each).result() for each in (state, *copies)]
    assert len({(r.statistic, r.n_samples, r.n_omitted) for r in results}) == 1


def test_a_wide_sparse_accumulator_saves(tmp_path):
    x = sparse.random_array((300, 9000), density=0.001, rng=0, format="csr")
    state = ff.IndependenceAccumulator(x, np.arange(300) % 2).update(x, np.arange(300) % 2)
    assert pickle.loads(pickle.dumps(state)).result().statistic == state.result().statistic


@pytest.mark.filterwarnings(
    "ignore:the samples that fixed the bins"
)  # in its sample, day is constant
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("sides", SIDES)
def test_every_format_version_opens(sides, version):
    x, y = SIDES[sides]
    name = f"independence_{sides.replace(' ', '_')}_v{version}.npz"
    state, table = (
        ff.IndependenceAccumulator.load(ROOT / "tests/fixtures" / name),
        make_table(999, 1),
    )
    assert (state.n_samples, state.n_omitted) == (len(table[x + y].dropna()), 999 - state.n_samples)
    opened = state.result()
    assert opened.columns == ("a", "y")
    assert 0.15 < opened.effect_size < 0.4
    # Version 2 kept no sample of the rows of several columns.
    assert bool(opened.regions()) == ((version, sides) != (2, "mixed"))
    before = opened.log_pvalue
    assert state.update(table[x], table[y]).result().log_pvalue < before < -10


@pytest.mark.parametrize(
    "name", ["x.sources", "x.factors", "x.groups", "x.edges", "cross", "sample"]
)
def test_a_damaged_file_is_refused(name, tmp_path):
    with np.load(ROOT / "tests/fixtures/independence_mixed_v3.npz") as file:
        arrays = dict(file)
    arrays[name] = arrays[name][1:] if name in ("cross", "x.edges") else arrays[name] + 1e6
    np.savez(tmp_path / "damaged.npz", **arrays)
    with pytest.raises(ValueError, match=r"damaged.*do not match"):
        ff.IndependenceAccumulator.load(tmp_path / "damaged.npz")


def test_size_of_memory_does_not_follow_the_stream():
    rng = np.random.default_rng(0)
    tracemalloc.start()
    result = ff.independence_stream(tuple(rng.random((2, 100_000))) for _ in range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n_samples == 10**7
    assert peak < 15e6


def test_the_detect_command(tmp_path, capsys):
    TABLE.to_csv(path := tmp_path / "table.csv", index=False)
    command = ["detect", str(path), "--x", "a", "town", "--y", "y", "--seed", "0"]
    assert main(command) == 1
    assert "--nan-policy omit" in capsys.readouterr().err
    assert main([*command, "--nan-policy", "omit", "--plot", str(tmp_path / "where.svg")]) == 0
    assert "y shifts back and forth as a rises" in capsys.readouterr().out
    assert "observed / expected" in (tmp_path / "where.svg").read_text()
    assert main([*command, "--nan-policy", "omit", "--json"]) == 0
    expected = ff.io.independence_test(path, ["a", "town"], "y", nan_policy="omit", rng=0)
    printed = json.loads(capsys.readouterr().out)
    assert printed["log_pvalue"] == expected.log_pvalue
    assert printed["confidence_interval"] == list(expected.confidence_interval())


@pytest.mark.parametrize("n", [50_000, 100_000])
def test_a_stream_may_begin_with_missing_rows(n):
    table = TABLE[:n].assign(a=TABLE.a.mask(TABLE.index < 40_000))
    result = on_stream(table, ["a"], ["y"], None)
    assert result.n_samples == n - result.n_omitted == len(table[["a", "y"]].dropna())


def test_labels_that_first_come_late_get_a_warning():
    table = TABLE.assign(town=TABLE.town.mask(TABLE.index > 90_000, "Par"))
    with pytest.warns(RuntimeWarning, match="first sample"):
        on_stream(table, ["town"], ["y"], None)
