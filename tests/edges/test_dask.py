"""Dask arrays and frames, on threads and on a cluster of processes."""

import itertools
import os
import warnings
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import fsic_fast as ff
from fsic_fast._data._sources._dask_labels import IndexLabels
from tests.helpers import assert_same_estimates, problem


@settings(max_examples=15)
@given(st.integers(40, 500), st.integers(40, 500), st.integers(1, 3))
def test_any_chunking_equals_the_test_in_memory(x_rows, y_rows, x_columns):
    x, y, locations = problem(dx=3)
    lazy = da.from_array(x, (x_rows, x_columns)), da.from_array(y[:, 0], y_rows)
    assert_same_estimates(
        ff.dask.nfsic(*lazy, locations=locations), ff.nfsic(x, y, locations=locations)
    )


@pytest.mark.parametrize("n", [2000, 100_000])
def test_sorted_frames_with_labels_gaps_and_empty_partitions(n):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.choice(list("abc"), n), "x": rng.standard_normal(n)})
    table["y"] = np.sort(rng.standard_normal(n))
    table["x"] += table.y**2
    table.loc[[5, 900], "x"] = np.nan
    lazy = dd.from_pandas(table, npartitions=12)
    lazy, kept = lazy[lazy.y < 0.5], table[table.y < 0.5]
    result = ff.dask.nfsic(lazy[["g", "x"]], lazy.y, nan_policy="omit", rng=0)
    assert (result.n_omitted, result.n_train + result.n_samples) == (2, len(kept) - 2)
    expected = ff.nfsic(kept[["g", "x"]], kept.y, nan_policy="omit", rng=0)
    assert result.statistic > 0.7 * expected.statistic


def test_training_rows_are_left_out():
    x, y = da.random.default_rng(0).standard_normal((2, 40_000, 40), chunks=(1, 7000, 40))
    result = ff.dask.nfsic(x, y, rng=0)
    assert (result.n_train, result.n_samples) == (16_384, 23_616)
    assert result.pvalue > 0.01


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    """Four files. Each row has y = x + 1, so a wrong pairing shows."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("frame")
    n = 4000
    table = pd.DataFrame({"key": rng.integers(50, size=n), "id": rng.permutation(n)})
    table["x"], table["unused"] = rng.standard_normal((2, n))
    dd.from_pandas(table.assign(y=table.x + 1), npartitions=4).to_parquet(folder)
    return dd.read_parquet(folder)


def assert_paired(x, y, frame):
    locations, table = problem(dx=1)[2], frame.compute()
    expected = ff.nfsic(table.x, table.y, locations=locations)
    assert_same_estimates(ff.dask.nfsic(x, y, locations=locations), expected)


def scramble(part):
    """Order the rows anew on every run, as a shuffle may."""
    return part.iloc[np.random.default_rng().permutation(len(part))]


def lookup():
    return dd.from_pandas(pd.DataFrame({"key": range(50), "z": 0}), npartitions=3)


SHUFFLES = {
    "sort": lambda f: f.sort_values("key"),
    "sort and filter": lambda f: (g := f.sort_values("key"))[g.unused > 0],
    "index": lambda f: f.set_index("key"),
    "shuffle": lambda f: f.shuffle("key").repartition(npartitions=3),
    "merge": lambda f: f.merge(lookup(), on="key", broadcast=False),
    "broadcast": lambda f: f.merge(lookup(), on="key", broadcast=True),
    "group": lambda f: f.groupby("id").mean(split_out=3),
    "distinct": lambda f: f.drop_duplicates(split_out=3),
    "concat": lambda f: dd.concat([f[f.key > 99], f.shuffle("key"), f]),
    "sample": lambda f: f.sample(frac=0.5, random_state=0),
    "own": lambda f: f.map_partitions(scramble),
}


@pytest.mark.parametrize("method", ["disk", pytest.param("tasks", marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", SHUFFLES)
def test_columns_of_one_frame_stay_in_their_rows(frame, kind, method):
    with dask.config.set({"dataframe.shuffle.method": method}):
        shuffled = SHUFFLES[kind](frame)
        assert_paired(shuffled[["x"]], shuffled.y * 1, shuffled)


@pytest.mark.parametrize("kind", [None, "sort", "own"])
def test_a_plan_that_dask_cannot_optimise(frame, kind):
    labelled = frame.assign(g=frame.key.astype(str)).categorize("g")
    labelled = SHUFFLES[kind](labelled) if kind else labelled
    assert_paired(labelled.x, labelled.y, frame)
    assert ff.dask.nfsic(labelled[["g", "x"]], labelled.y, rng=0).pvalue < 1e-9


@pytest.mark.parametrize("method", ["disk", pytest.param("tasks", marks=pytest.mark.slow)])
def test_sides_that_are_shuffled_apart_are_refused_and_the_advice_works(frame, method):
    tied = frame.sort_values("key")
    for x, y in [
        (tied.x, frame.y),
        (frame[["key", "x"]].set_index("key").x, frame[["key", "y"]].set_index("key").y),
        (frame.x, frame.merge(lookup(), on="key").y),
        (frame.x, frame.merge(lookup(), on="key", broadcast=True).y),
        (frame.merge(lookup(), on="key").x, frame.assign(w=0).merge(lookup(), on="key").y),
        (frame.x, tied.repartition(npartitions=1).y),
        (tied.x.to_dask_array(), tied.y.to_dask_array()),
        (tied.x, tied.y.to_dask_array()),
    ]:
        with (
            dask.config.set({"dataframe.shuffle.method": method}),
            pytest.raises(ValueError, match=r"not shuffled together.*one Dask frame"),
        ):
            ff.dask.nfsic(x, y)
    kept, array = tied.persist(), tied[["x", "y"]].to_dask_array()
    assert_paired(kept.x.to_dask_array(), kept.y, frame)
    assert_paired(array[:, 0], array[:, 1], frame)


def test_shuffles_that_leave_one_order_are_taken(frame):
    assert_paired(frame[["id", "x"]].set_index("id").x, frame[["id", "y"]].set_index("id").y, frame)
    assert_paired(frame.x, frame.y + 0 * frame.key.nunique(), frame)


def test_arrays_that_mix_their_chunks_in_a_fixed_order_are_taken():
    x, y, locations = problem(dx=2)
    lazy, order = da.from_array(x, (len(x) // 3, 1)), np.random.default_rng(0).permutation(len(x))
    for step in [
        lambda a: a - a.mean(axis=0),
        lambda a: a @ a[:2],
        lambda a: a[order],
        lambda a: a[a[:, 0] < np.inf],
    ]:
        result = ff.dask.nfsic(step(lazy), da.from_array(y, 500), locations=locations)
        assert_same_estimates(result, ff.nfsic(step(x), y, locations=locations))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Ten files of nine columns. Dask fuses the files when it reads only a few columns."""
    values, folder = np.random.default_rng(0).random((2000, 9)), tmp_path_factory.mktemp("wide")
    table = pd.DataFrame(values, columns=list("xyabcdefg"))
    dd.from_pandas(table, npartitions=10).to_parquet(folder, write_index=False)
    return dd.read_parquet(folder)


@pytest.mark.parametrize(
    ("columns", "size"), [("xyabcdefg", "6kB"), ("xya", "6kB"), ("xyabcdefg", "20kB")]
)
def test_partitions_of_a_given_size_lose_no_row(wide, columns, size):
    cut = wide[list(columns)].repartition(partition_size=size)
    assert_paired(cut.x, cut.y, wide)
    assert_paired(cut.x, cut.y.to_dask_array(), wide)


def test_every_call_tests_every_row(wide):
    cut = wide.repartition(partition_size="6kB")
    assert ff.dask.independence_test(cut.x, cut.y, rng=0).n_samples == 2000
    assert ff.dask.pairwise(cut[["x", "y"]]).n_samples[0, 1] == 2000


def test_a_plan_that_drops_partitions_is_refused(wide):
    # Labels that differ call for the plan as written, in which Dask keeps four of the ten files.
    cut = wide[["x", "y", "a"]].repartition(partition_size="4kB")
    with pytest.raises(ValueError, match="Persist the frame"):
        ff.dask.nfsic(cut.x, cut.y.reset_index(drop=True))


def test_only_the_columns_in_use_are_read():
    table, asked = pd.DataFrame(np.random.default_rng(0).random((400, 4)), columns=[*"xyab"]), set()

    def read(start, columns=None):
        asked.update(columns or table.columns)
        return table.iloc[start : start + 100][columns or table.columns]

    lazy = dd.from_map(read, range(0, 400, 100), meta=table[:0]).shuffle("a")
    assert ff.dask.independence_test(lazy.x, lazy.y).n_samples == 400
    assert asked == {"x", "y", "a"}


def test_rows_that_change_between_passes_are_refused():
    runs = itertools.count()
    array = da.ones((50, 2)).map_blocks(
        lambda block: block[next(runs) :], chunks=((np.nan,), (2,)), meta=np.ones((0, 2))
    )
    with pytest.raises(ValueError, match=r"49 rows where 50 were expected.*persist"):
        ff.dask.pairwise(array)


@pytest.mark.parametrize("call", [ff.dask.independence_test, ff.dask.nfsic, ff.dask.pairwise])
def test_the_same_labels_in_another_order_are_refused_across_partitions(call):
    table = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["x", "y"])
    # No piece of x shares a label with its piece of y.
    rolled = table.y.iloc[np.roll(np.arange(200), 100)]
    x, y = dd.from_pandas(table.x, 2), dd.from_pandas(rolled, 3, sort=False)
    with pytest.raises(ValueError, match=r"another order.*join them.*reset_index"):
        call(x, y)
    by_position = call(x.reset_index(drop=True), y.reset_index(drop=True), rng=0)
    expected = call(da.from_array(table.x.to_numpy()), da.from_array(rolled.to_numpy()), rng=0)
    np.testing.assert_allclose(by_position.statistic, expected.statistic)


@settings(max_examples=30)
@given(st.permutations(range(6)), st.integers(0, 6), st.sampled_from(["int32", "float", "M8[s]"]))
def test_the_digest_of_an_index_ignores_cuts_and_sees_order(order, cut, dtype):
    series = pd.Series(0, index=np.arange(6).astype(dtype))
    whole = IndexLabels.of(
        series.set_axis(series.index.astype("M8[ns]" if "M" in dtype else "int64"))
    )
    moved = IndexLabels.of(series.iloc[order[:cut]]) + IndexLabels.of(series.iloc[order[cut:]])
    assert (moved == whole) == (order == sorted(order))
    assert moved.are_reordered(whole) == (order != sorted(order))


def silence(part):
    """Leave the filters as Dask's threads can, when their `catch_warnings` blocks overlap."""
    warnings.simplefilter("ignore")
    return part


def assert_one_warning_reaches_this_file():
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((400, 2)), columns=["x", "y"])
    x, y = (dd.from_pandas(side, 4) for side in (table.x[1:], table.y[:-1]))
    with pytest.warns(RuntimeWarning, match="different pandas indexes") as caught:
        ff.dask.nfsic(x.map_partitions(silence, meta=x), y, locations=problem(dx=1)[2])
    assert [warning.filename for warning in caught] == [__file__]


def test_warnings_survive_tasks_that_change_the_filters():
    assert_one_warning_reaches_this_file()


def test_columns_of_one_array_stay_in_their_rows(frame):
    array = da.from_array(frame[["x", "y"]].compute().to_numpy(), (1000, 2))
    array = array.map_blocks(lambda block: np.random.default_rng().permutation(block))
    assert_paired(array[:, 0], array[:, 1], frame)


def test_the_rows_left_out_after_a_shuffle_are_those_that_trained():
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((40_000, 80))).add_prefix("c")
    runs = []

    def record(part):
        runs.append(scramble(part))
        return runs[-1]

    # One partition, so that the last run's order can be tested again as a plain frame.
    shuffled = dd.from_pandas(table, npartitions=2).shuffle(table.columns[0])
    shuffled = shuffled.repartition(npartitions=1).map_partitions(record, meta=table[:0])
    left, right = list(table.columns[:40]), list(table.columns[40:])
    result = ff.dask.nfsic(shuffled[left], shuffled[right], rng=0)
    plain = dd.from_pandas(runs[-1], npartitions=1, sort=False)
    assert result.n_train == 16_384
    assert_same_estimates(result, ff.dask.nfsic(plain[left], plain[right], rng=0))


def test_bad_input():
    x, y, _ = problem(60_000)
    x[54_321, 1] = np.nan
    with pytest.raises(ValueError, match="missing value in row 54321, column 1"):
        ff.dask.nfsic(da.from_array(x, 7000), da.from_array(y), rng=0)
    with pytest.raises(ValueError, match="x has 9 rows and y has 8"):
        ff.dask.nfsic(da.ones(9), da.ones(8))
    with pytest.raises(TypeError, match="y must be a Dask array"):
        ff.dask.nfsic(da.ones(9), np.ones(9))


def die_once(block, marker, block_info=None):
    if block_info[0]["chunk-location"][0] == 13 and not Path(marker).exists():
        Path(marker).write_text(str(os.getpid()))
        os.kill(os.getpid(), 9)
    return block


@pytest.mark.slow
def test_a_killed_worker_loses_no_row_and_counts_none_twice(tmp_path, frame, wide):
    x, y, locations = problem(60_000)
    lazy_x, lazy_y = da.from_array(x, (3000, 2)), da.from_array(y, 7000)
    on_threads = ff.dask.nfsic(lazy_x, lazy_y, rng=0)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        assert_same_estimates(ff.dask.nfsic(lazy_x, lazy_y, rng=0), on_threads, 0)
        for shuffled in (SHUFFLES[kind](frame) for kind in ("sort", "merge")):
            # A cluster shuffles in a way of its own.
            assert_paired(shuffled.x, shuffled.y, frame)
            with pytest.raises(ValueError, match="not shuffled together"):
                ff.dask.nfsic(shuffled.x, frame.y)
        cut = wide.repartition(partition_size="5kB")
        assert_paired(cut.x, cut.y, wide)
        assert_one_warning_reaches_this_file()
        marker = tmp_path / "killed"
        fatal = lazy_x.map_blocks(die_once, str(marker), meta=x[:0])
        result = ff.dask.nfsic(fatal, lazy_y, locations=locations)
        assert int(marker.read_text()) != os.getpid()
        marker.unlink()
        general = ff.dask.independence_test(fatal, lazy_y, rng=0)
    assert int(marker.read_text()) != os.getpid()
    assert general.n_samples == 60_000
    assert general.statistic == ff.dask.independence_test(lazy_x, lazy_y, rng=0).statistic
    assert_same_estimates(result, ff.nfsic(x, y, locations=locations))
