"""`pairwise` on files and Dask."""

import json
import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fsic_fast as ff
from fsic_fast._cli._main import main
from fsic_fast._general._sums import _tiling


def make_table(n):
    """Sorted, with gaps, a label that comes late, and a column that is nearly empty."""
    rng = np.random.default_rng(0)
    a, noise = rng.standard_normal((2, n))
    table = pd.DataFrame({"a": np.sort(a), "b": 0.05 * np.sort(a) ** 2 + noise, "same": 1.0})
    table["town"] = np.where(np.arange(n) > 0.95 * n, "Par", rng.choice(["Ely", "Rye", "Hay"], n))
    table["shop"] = np.char.add("shop ", rng.integers(40, size=n).astype(str))
    table["road"] = np.char.add("road ", rng.integers(20, size=n).astype(str))
    table["flag"] = noise > 3
    table = table.mask(rng.random(table.shape) < 0.03).astype({"flag": float})
    return table.assign(late=table.b.where(table.index > n - 30))


TABLE = make_table(40_000)


def assert_same(result, expected):
    assert (result.columns_x, result.columns_y) == (expected.columns_x, expected.columns_y)
    assert result.reasons == expected.reasons
    assert np.array_equal(result.n_samples, expected.n_samples)
    np.testing.assert_allclose(result.log_pvalue, expected.log_pvalue, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("kept_bytes", [0, 2**25])
def test_a_file_gives_the_result_in_memory(suffix, kept_bytes, tmp_path, monkeypatch):
    path, sizes = tmp_path / f"table.{suffix}", []
    options = {"row_group_size": 3000} if suffix == "parquet" else {}
    getattr(TABLE, f"to_{suffix}")(path, index=False, **options)
    monkeypatch.setattr("fsic_fast._data._sources._whole_file.KEPT_BYTES", kept_bytes)
    # With none, the batches are summed, and else their codes are kept.
    monkeypatch.setattr(_tiling, "FEW_BYTES", kept_bytes)
    monkeypatch.setattr("fsic_fast._data._files._text.BLOCK", 2**17)
    monkeypatch.setattr(
        "fsic_fast._data._files._reader.rows_per_batch", lambda _: sizes.append(1) or 1
    )
    assert_same(ff.io.pairwise(path), ff.pairwise(TABLE))
    assert len(sizes) > 1 or suffix == "parquet"
    assert_same(ff.io.pairwise(path, y="b"), ff.pairwise(TABLE.drop(columns="b"), TABLE.b))
    assert_same(ff.io.pairwise(path, ["town", "a"]), ff.pairwise(TABLE[["town", "a"]]))


def test_dask_gives_the_result_in_memory():
    frame = dd.from_pandas(TABLE, npartitions=7)
    assert_same(ff.dask.pairwise(frame), ff.pairwise(TABLE))
    assert_same(
        ff.dask.pairwise(frame[["a", "town"]], frame.b), ff.pairwise(TABLE[["a", "town"]], TABLE.b)
    )
    assert_same(ff.dask.pairwise(frame[frame.a > 1]), ff.pairwise(TABLE[TABLE.a > 1]))
    numbers = TABLE[["a", "b", "flag"]].to_numpy()
    assert_same(ff.dask.pairwise(da.from_array(numbers, (9000, 2))), ff.pairwise(numbers))


def test_a_missing_value_can_be_refused(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    with pytest.raises(ValueError, match=f"line {TABLE.a.isna().argmax() + 2}, column 'a'"):
        ff.io.pairwise(tmp_path / "table.csv", ["a", "b"], nan_policy="raise")


def test_size_of_memory_does_not_follow_the_rows(tmp_path):
    peaks = []
    for n in (2_000_000, 6_000_000):
        np.save(tmp_path / "table.npy", np.random.default_rng(0).random((n, 3)))
        tracemalloc.start()
        assert ff.io.pairwise(tmp_path / "table.npy").n_samples[0, 1] == n
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_screen_takes_columns(tmp_path, capsys):
    TABLE.to_csv(path := tmp_path / "table.csv", index=False)
    assert main(["screen", str(path), "--columns", "a", "shop", "--target", "b", "--json"]) == 0
    pairs = json.loads(capsys.readouterr().out)["pairs"]
    assert [(pair["x"], pair["y"]) for pair in pairs] == [("a", "b"), ("shop", "b")]


def label_table(n_rows, n_columns, n_labels, *, are_copies=False):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_labels, size=(1 if are_copies else n_columns, n_rows))
    names = [f"label {i}" for i in range(n_labels)]
    return pd.DataFrame(
        {
            f"c{i}": pd.Categorical.from_codes(codes[i % len(codes)], rng.permutation(names))
            for i in range(n_columns)
        }
    )


def with_peak(call, *arguments):
    tracemalloc.start()
    try:
        return call(*arguments, workers=1), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("n_label_columns", "n_numeric"), [(30, 0), (10, 100)])
def test_a_short_file_takes_the_memory_of_a_table(n_label_columns, n_numeric, tmp_path):
    numbers = pd.DataFrame(np.random.default_rng(1).random((1500, n_numeric))).add_prefix("n")
    table = label_table(1500, n_label_columns, 300).join(numbers)
    table.to_parquet(path := tmp_path / "table.parquet")
    (expected, in_memory), (result, peak) = (
        with_peak(ff.pairwise, table),
        with_peak(ff.io.pairwise, path),
    )
    assert_same(result, expected)
    assert peak < 2 * in_memory + 5e6


@pytest.mark.parametrize(("are_copies", "keeps_codes"), [(True, False), (False, True)])
def test_a_long_file_keeps_the_smaller_of_sums_and_codes(
    are_copies, keeps_codes, tmp_path, monkeypatch
):
    table = label_table(40_000, 4, 400, are_copies=are_copies)
    table.to_parquet(path := tmp_path / "table.parquet")
    kept, all_codes = [], _tiling._joined_codes
    monkeypatch.setattr(_tiling, "FEW_BYTES", 0)
    monkeypatch.setattr(
        _tiling, "_joined_codes", lambda *given: kept.append(1) or all_codes(*given)
    )
    expected = ff.pairwise(table)
    for result in (ff.io.pairwise(path), ff.dask.pairwise(dd.from_pandas(table, npartitions=3))):
        assert_same(result, expected)
        np.testing.assert_allclose(result.effect_size, expected.effect_size, atol=1e-6)
    assert len(kept) == 2 * keeps_codes
