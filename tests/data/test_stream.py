"""One pass over an iterable of batches, and checkpoints."""

import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fsic_fast as ff
from tests.helpers import assert_same_estimates, assert_size, problem


def in_batches(x, y, count):
    return zip(np.array_split(x, count), np.array_split(y, count), strict=True)


@given(st.lists(st.integers(0, 500)))
def test_any_batching_equals_the_test_in_memory(cuts):
    x, y, locations = problem()
    batches = zip(np.split(x, sorted(cuts)), np.split(y, sorted(cuts)), strict=True)
    assert_same_estimates(
        ff.nfsic_stream(batches, locations=locations), ff.nfsic(x, y, locations=locations)
    )


@pytest.mark.parametrize("n_batches", [1, 7, 300])
@pytest.mark.parametrize(("n_train", "expected"), [(None, 1500), (400, 400)])
def test_the_first_rows_train_and_are_not_tested(n_batches, n_train, expected):
    x, y, _ = problem(3000)
    result = ff.nfsic_stream(in_batches(x, y, n_batches), n_train=n_train, rng=0)
    assert result.n_train == expected
    assert result.locations == ff.optimize_locations(x[:expected], y[:expected], rng=0)
    assert_same_estimates(result, ff.nfsic(x[expected:], y[expected:], locations=result.locations))


def test_random_locations_test_every_row():
    x, y, _ = problem(3000)
    result = ff.nfsic_stream(in_batches(x, y, 5), locations="random", rng=0)
    assert (result.n_train, result.n_samples) == (0, 3000)


def test_the_source_may_reuse_its_arrays():
    x, y, _ = problem(3000)

    def reusing():
        left, right = np.empty((300, 2)), np.empty((300, 1))
        for left[:], right[:] in in_batches(x, y, 10):
            yield left, right

    expected = ff.nfsic_stream([(x, y)], rng=0)
    assert_same_estimates(ff.nfsic_stream(reusing(), rng=0), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.filterwarnings("ignore:.*labels that the first sample lacked")
def test_frames_with_labels_that_come_late(frame):
    rng = np.random.default_rng(0)
    labels = np.concatenate([rng.choice(["a", "b"], 1500), rng.choice(["c", "b", "a"], 500)])
    y = (labels == "a") + rng.standard_normal(2000)
    batches = ((frame({"g": g.tolist()}), frame({"y": v})) for g, v in in_batches(labels, y, 9))
    result = ff.nfsic_stream(batches, rng=0)
    assert result.pvalue < 1e-10
    assert_same_estimates(result, ff.nfsic(labels[1000:], y[1000:], locations=result.locations))


def test_frames_with_numbered_columns_and_their_own_categories():
    x, y, _ = problem(2000)
    codes = np.append(y[1:] > 0, 2)
    batches = (
        (pd.DataFrame(a), pd.Series(b, dtype="category")) for a, b in in_batches(x, codes, 9)
    )
    result = ff.nfsic_stream(batches, rng=0)
    tested = x[1000:], pd.Series(codes[1000:], dtype="category")
    assert_same_estimates(result, ff.nfsic(*tested, locations=result.locations))


def test_sparse_batches():
    x, y, _ = problem(2000, 5)
    x *= x > 1
    batches = ((sparse.csr_array(a), b) for a, b in in_batches(x, y, 6))
    result = ff.nfsic_stream(batches, rng=0)
    assert_same_estimates(result, ff.nfsic(x[1000:], y[1000:], locations=result.locations))


@pytest.mark.parametrize("row", [3, 700, 2900])
def test_a_missing_value_is_named_or_counted(row):
    x, y, _ = problem(3000)
    x[row, 1] = np.nan
    with pytest.raises(ValueError, match=f"x has a missing value in row {row}, column 1"):
        ff.nfsic_stream(in_batches(x, y, 12), n_train=500, rng=0)
    result = ff.nfsic_stream(in_batches(x, y, 12), n_train=500, nan_policy="omit", rng=0)
    assert (result.n_omitted, result.n_train + result.n_samples) == (1, 2999)


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "the stream has 0 rows"),
        ([np.ones((9, 2))], "must be a pair"),
        ([(np.ones(9), np.ones(9)), (np.ones(3), np.ones(4))], "starts at row 9: x has 3 rows"),
        ([(np.eye(9), np.ones(9)), (np.eye(4), np.ones(4))], "differ in their columns"),
    ],
)
def test_bad_streams(batches, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ff.nfsic_stream(batches)


def test_size_of_memory_does_not_follow_the_rows():
    rng = np.random.default_rng(0)
    tracemalloc.start()
    result = ff.nfsic_stream((tuple(rng.random((2, 20_000))) for _ in range(200)), rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n_train + result.n_samples == 4_000_000
    assert peak < 32e6  # half of the stream


@pytest.mark.parametrize("share", [0.5, 0.01])
def test_size(share):
    def pvalue(rng):
        batches = ((rng.standard_normal(500), rng.random(500) < share) for _ in range(6))
        return ff.nfsic_stream(batches, n_train=500, rng=rng, workers=1).pvalue

    assert_size([pvalue(rng) for rng in np.random.default_rng(0).spawn(120)], 0.05)


SAVING_FOREVER = """
import sys, numpy as np, fsic_fast as ff
x, y = np.random.default_rng(0).standard_normal((2, 300))
accumulator = ff.NFSICAccumulator(ff.random_locations(x, y, n_locations=200, rng=0)).update(x, y)
while True:
    accumulator.save(sys.argv[1])
"""


def test_a_process_killed_while_saving_leaves_the_checkpoint_whole(tmp_path):
    path = tmp_path / "checkpoint.npz"
    for _ in range(20):
        with subprocess.Popen([sys.executable, "-c", SAVING_FOREVER, path]) as process:
            while process.poll() is None and not (path.exists() and any(tmp_path.glob(".*.tmp"))):
                time.sleep(0.001)
            process.kill()
        assert ff.NFSICAccumulator.load(path).n_samples == 300
        if any(tmp_path.glob(".*.tmp")):
            return  # the draft is still there, so the kill fell in mid-save
    pytest.fail("no kill fell in mid-save")
