"""Parquet and .npy files keep their rows, values and types."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fsic_fast as ff
from fsic_fast._cli._main import main


def column(path, name="k", other="y", **options):
    return pa.concat_tables(x for x, _ in ff.io.read_batches(path, name, other, **options))[name]


def write(path, values, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"k": values, "y": range(len(values))}), path, **options)
    return path


def categories(labels, codes, ordered=False):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), labels, ordered=ordered)


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/a", "Hudi"),
        ("metadata/1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("part", ["", "day=1"])
def test_a_table_format_is_refused(tmp_path, marker, kind, part):
    write(tmp_path / "day=1" / "dead.parquet", [1, 2])
    (tmp_path / marker).parent.mkdir()
    (tmp_path / marker).touch()
    with pytest.raises(ValueError, match=f"{kind}.*deleted"):
        column(tmp_path / part)


@pytest.mark.parametrize("writer", ["polars", "pyarrow"])
@pytest.mark.parametrize(
    "keys",
    [[1, 2], [0.5, 1.5], [False, True], ["a b", "c/d"], ["01", "1"], [date(2020, 1, 2), None]],
)
def test_partition_keys_keep_their_type(tmp_path, writer, keys):
    frame = pl.DataFrame({"k": keys, "y": [0, 1]})
    if writer == "polars":
        frame.write_parquet(tmp_path, partition_by="k")
    else:
        pq.write_to_dataset(pa.table(frame.to_dict(as_series=False)), tmp_path, ["k"])
    assert column(tmp_path).to_pylist() == keys


def test_files_may_differ_in_dictionaries_and_widths(tmp_path):
    labels = [f"label {i}" for i in range(200)]
    for i in (0, 100):
        write(tmp_path / "labels" / f"{i}.parquet", categories(labels[i : i + 100], range(100)))
    assert column(tmp_path / "labels").to_pylist() == labels
    for i, values in enumerate([[None], [1], [2.5]]):
        write(tmp_path / "numbers" / f"{i}.parquet", values)
    assert column(tmp_path / "numbers").to_pylist() == [None, 1, 2.5]
    write(tmp_path / "numbers" / "3.parquet", ["text"])
    with pytest.raises(ValueError, match="column 'k' has different types"):
        column(tmp_path / "numbers")


def test_an_order_survives_files_that_each_lack_a_level(tmp_path):
    write(tmp_path / "0.parquet", categories(["mid", "high"], [1, 0], True))
    write(tmp_path / "1.parquet", categories(["low", "mid"], [1, 0], True))
    values = column(tmp_path).combine_chunks()
    assert values.to_pylist() == ["high", "mid", "mid", "low"]
    assert (values.type.ordered, values.dictionary.to_pylist()) == (True, ["low", "mid", "high"])


@pytest.mark.parametrize("options", [{}, {"missing": "-999"}])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
        categories(["low", "mid", "high"], [2, 0, 1], True),
    ],
    ids=["lists", "ordered"],
)
def test_lists_and_orders_come_through_intact(tmp_path, values, options):
    path = write(tmp_path / "t.parquet", values, row_group_size=2)
    found = column(path, **options).combine_chunks()
    assert found.cast(values.type).equals(values)
    assert getattr(found.type, "ordered", True)


def test_options_apply_to_parquet(tmp_path):
    path = write(tmp_path / "t.parquet", pa.array([-999.9, 1], pa.float32()))
    assert column(path, missing="-999.9").to_pylist() == [None, 1]
    write(path, ["yes", None, "NA", "unknown"])
    assert column(path, missing="unknown", keep_labels="").to_pylist() == ["yes", "", "NA", None]


@pytest.mark.parametrize(
    ("values", "word"),
    [
        (pa.array([date(9999, 12, 31), date(2020, 1, 1)]), "9999-12-31"),
        (pa.array([datetime(1900, 1, 1), datetime(2020, 1, 1)]), "1900-01-01"),
        (pa.array([-3600, 0], pa.timestamp("s", "Europe/Paris")), "1970-01-01"),
        (pa.array([0, 1], pa.timestamp("s", "Europe/Paris")), "1970-01-01T00:00Z"),
        (pa.array(["unknown", "a"], pa.string_view()), "unknown"),
        (pa.array(np.float16([-999.9, 1])), "-999.9"),
        (pa.array([2**62 + 1, 2**62], pa.int64()), str(2**62 + 1)),
        (pa.array([-999, 0]), "-999.0"),
        (pa.array(["-999.0", "-999.5"]), "-999"),
        (categories(["-999", "a"], [0, 1]), "-999"),
    ],
    ids=lambda value: str(getattr(value, "type", value)),
)
@pytest.mark.parametrize("text", [(), "k"])
def test_missing_applies_to_every_type(tmp_path, values, word, text):
    found = column(
        write(tmp_path / "t.parquet", values), missing=[word, "other", "1970-01-01"], text=text
    )
    assert found.is_null().to_pylist() == [True, False]


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, lambda item: pa.list_(item, 2)])
def test_lists_of_one_length_are_vectors(tmp_path, kind):
    rows = np.random.default_rng(0).integers(99, size=(200, 2)).tolist()
    rows[5][1] = -999
    path = write(tmp_path / "t.parquet", pa.array(rows, kind(pa.float64())), row_group_size=50)
    assert column(path).to_pylist() == rows
    assert column(path, missing="-999")[5].as_py() == [rows[5][0], None]
    result = ff.io.nfsic(path, "k", "y", missing="-999", nan_policy="omit")
    assert (list(result.locations.columns_x), result.n_omitted) == (["k[0]", "k[1]"], 1)


def test_lists_may_be_missing_but_not_uneven(tmp_path):
    for i, rows in enumerate([[None], [None, [1.0, 2.0]]]):
        write(tmp_path / f"{i}.parquet", rows)
    assert column(tmp_path, missing="9").to_pylist() == [None, None, [1, 2]]
    write(tmp_path / "2.parquet", [[1.0, 2.0, 3.0]])
    with pytest.raises(ValueError, match="column 'k' has lists of 3 and of 2 values"):
        column(tmp_path)


def test_a_column_that_cannot_be_read_is_left_out_of_a_screen(tmp_path, capsys):
    rows = np.random.default_rng(0).random((99, 3)).tolist()
    table = pa.table({"k": rows, "uneven": [*rows[1:], []], "y": [row[0] for row in rows]})
    pq.write_table(table, tmp_path / "t.parquet")
    np.save(tmp_path / "t.npy", np.rec.fromarrays([range(99), range(99), [1j] * 99]))
    for name, words in (("t.parquet", "lists of 0 and of 3"), ("t.npy", "is complex128")):
        assert main(["screen", str(tmp_path / name)]) == 0
        printed = capsys.readouterr().out
        assert words in printed
        assert " 1 dependent" in printed


def test_old_and_far_int96_times(tmp_path):
    times = [datetime(1500, 1, 1), datetime(9999, 12, 31)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert column(write(tmp_path / "t.parquet", times, **options)).to_pylist() == times


@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "2D", "h", "m", "s", "10ms", "us", "ns"])
def test_npy_dates_in_any_unit(tmp_path, unit):
    rows = np.array([(0, 0), (3, 1), ("NaT", 2)], [("k", f">M8[{unit}]"), ("y", float)])
    np.save(tmp_path / "t.npy", rows)
    np.testing.assert_array_equal(column(tmp_path / "t.npy").to_numpy(), rows["k"])


@pytest.mark.parametrize("kind", ["M8[ps]", "M8[as]", "m8[fs]", "m8[D]", "m8[M]", "m8[Y]", "m8"])
def test_npy_times_that_arrow_lacks_stay_apart(tmp_path, kind):
    steps = np.arange(200)
    np.save(tmp_path / "t.npy", np.rec.fromarrays([steps.astype(kind), steps], names="k,y"))
    assert len(column(tmp_path / "t.npy").unique()) == 200
    assert ff.io.nfsic(tmp_path / "t.npy", "k", "y", rng=0).pvalue < 1e-6
