"""Dask arrays and frames, on threads and on a cluster of processes."""

import os
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import fsic_fast as ff

from .helpers import assert_same_estimates, problem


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


def test_a_killed_worker_loses_no_row_and_counts_none_twice(tmp_path):
    x, y, locations = problem(60_000)
    lazy_x, lazy_y = da.from_array(x, (3000, 2)), da.from_array(y, 7000)
    on_threads = ff.dask.nfsic(lazy_x, lazy_y, rng=0)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        assert_same_estimates(ff.dask.nfsic(lazy_x, lazy_y, rng=0), on_threads, 0)
        marker = tmp_path / "killed"
        fatal = lazy_x.map_blocks(die_once, str(marker), meta=x[:0])
        result = ff.dask.nfsic(fatal, lazy_y, locations=locations)
    assert int(marker.read_text()) != os.getpid()
    assert_same_estimates(result, ff.nfsic(x, y, locations=locations))
