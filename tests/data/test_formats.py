"""Every format gives the clean CSV's table, and one that cannot be read is named."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import feather

import fsic_fast as ff

from .test_files import CSV, TABLE, assert_is_the_table, read, save

PLAIN = TABLE.rename(columns={"café": "kind"}).astype({"day": "M8[ns]"})
NAMES = ["size", "kind", "day"]


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def arrow_stream(table):
    with pa.ipc.new_stream(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, max_chunksize=70)
    return file.getvalue()


def workbook(**sheets):
    with pd.ExcelWriter(file := io.BytesIO(), engine="xlsxwriter") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return file.getvalue()


def as_json(orient, **options):
    return TABLE.to_json(orient=orient, date_format="iso", **options)


SAVED_AS = {
    "xlsx": lambda: workbook(data=TABLE),
    "xlsx with notes": lambda: workbook(notes=pd.DataFrame({"Read me": ["a"] * 9}), data=TABLE),
    "xlsx in a zip": lambda: zipped(book=workbook(data=TABLE)),
    "JSON Lines": lambda: as_json("records", lines=True),
    "JSON Lines in UTF-16": lambda: as_json("records", lines=True).encode("utf-16"),
    "gzipped JSON Lines": lambda: gzip.compress(as_json("records", lines=True).encode()),
    "JSON records": lambda: as_json("records", indent=1),
    "JSON columns": lambda: as_json("columns"),
    "JSON index": lambda: as_json("index"),
    "JSON split": lambda: as_json("split"),
    "JSON table": lambda: as_json("table"),
    "JSON lists": lambda: json.dumps(TABLE.to_dict("list"), default=str),
    "JSON in an envelope": lambda: f'{{"page": 1, "results": {as_json("records")}}}',
    "Feather": lambda: written(lambda file: TABLE.to_feather(file, chunksize=70)),
    "Arrow stream": lambda: arrow_stream(pa.table(TABLE)),
    "Arrow stream of text": lambda: arrow_stream(pa.table(TABLE.astype(str))),
    "zipped Parquet": lambda: zipped(table=TABLE.to_parquet()),
    "zip": lambda: zipped(**{"a/t.csv": CSV, "__MACOSX/a/._t.csv": "\0", "a/": ""}),
    "bzip2": lambda: bz2.compress(CSV.encode()),
    "xz": lambda: lzma.compress(CSV.encode()),
    "zstd": lambda: pa.compress(CSV.encode(), "zstd", asbytes=True),
    "lz4": lambda: pa.compress(CSV.encode(), "lz4", asbytes=True),
    "Stata 15": lambda: written(lambda file: TABLE.to_stata(file, write_index=False, version=118)),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_the_bytes_decide_the_format(tmp_path, name):
    path = save(tmp_path, SAVED_AS[name](), "table.csv")
    assert_is_the_table(read(path))
    expected, names = ff.pairwise(TABLE), list(TABLE)
    np.testing.assert_allclose(ff.io.pairwise(path, names).log_pvalue, expected.log_pvalue, 1e-5)


@pytest.mark.parametrize(
    "write",
    [
        pyreadstat.write_sav,
        lambda table, path: pyreadstat.write_sav(table, path, compress=True),
        pyreadstat.write_xport,
        lambda table, path: table.to_stata(path, write_index=False, version=114),
    ],
)
def test_spss_sas_and_old_stata(tmp_path, write):
    write(PLAIN.replace("thé", "tea"), tmp_path / "table")
    assert_is_the_table(read(tmp_path / "table", NAMES).replace("tea", "thé"))


@pytest.mark.filterwarnings("ignore:.*[Ff]eather")
def test_the_first_version_of_feather(tmp_path):
    feather.write_feather(TABLE, tmp_path / "table", version=1)
    assert_is_the_table(read(tmp_path / "table"))


def test_value_labels_are_labels_and_declared_missing_values_are_missing(tmp_path):
    table = pd.DataFrame(
        {"vote": [3, 1, 9, 2], "age": [30, 99, -1, 41], "town": ["x", "", "dk", "y"]}
    ).assign(grade=[2, 1, 3, 1])
    labels = {"vote": {1: "left", 2: "right", 3: "green", 9: "refused"}, "age": {99: "unknown"}}
    pyreadstat.write_sav(
        table,
        path := tmp_path / "survey.sav",
        variable_value_labels=labels | {"grade": {1: "low", 2: "mid", 3: "high"}},
        missing_ranges={"vote": [9], "age": [{"lo": -9, "hi": -1}], "town": ["dk"]},
        variable_measure={"grade": "ordinal"},
    )
    with pytest.warns(RuntimeWarning, match="'age' as numbers.*99.0: 'unknown'.*--missing"):
        frame = read(path, ["vote", "age", "town"], "grade")
    assert frame.astype(object).fillna("-").to_numpy().T.tolist() == [
        ["green", "left", "-", "right"],
        [30, 99, "-", 41],
        ["x", "-", "-", "y"],
        ["mid", "low", "high", "low"],
    ]
    assert (frame.grade < "high").tolist() == [True, True, False, True]
    assert not frame.vote.cat.ordered
    for word in ("unknown", 99):
        assert read(path, "age", "vote", missing=word).age.isna().sum() == 2


def test_stata_has_labels_and_missing_values_of_its_own(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"a": [1, 2, 1, 2], "b": [1.5, "a", np.nan, 2.5]}),
        tmp_path / "t.dta",
        variable_value_labels={"a": {1: "no", 2: "yes"}},
        missing_user_values={"b": ["a"]},
    )
    frame = read(tmp_path / "t.dta", "a", "b")
    assert frame.a.tolist() == ["no", "yes"] * 2
    assert frame.b.fillna(0).tolist() == [1.5, 0, 0, 2.5]


def test_one_of_several_sheets_must_be_named(tmp_path):
    path = save(tmp_path, workbook(old=TABLE[:9], new=TABLE))
    with pytest.raises(ValueError, match=r"\['old', 'new'\].*--sheet"):
        read(path)
    with pytest.raises(ValueError, match=r"no sheet 'New', but \['old', 'new'\]"):
        read(path, sheet="New")
    assert_is_the_table(read(path, sheet="new"))


def test_an_option_that_a_format_cannot_use_is_named(tmp_path):
    path = save(tmp_path, TABLE.to_parquet())
    with pytest.warns(RuntimeWarning, match="no use for delimiter=, skip_lines="):
        assert_is_the_table(read(path, skip_lines=2, delimiter=";"))
    with pytest.raises(ValueError, match="is for a workbook"):
        read(path, sheet="a")
    with pytest.raises(ValueError, match="header must be True or False, got 0"):
        read(path, header=0)


def test_json_keys_may_come_late_or_nest(tmp_path):
    records = [{"a": i, "at": {"v": [i, 2]}} for i in range(600)] + [{"late": "x", "a": "n/a"}]
    path = save(tmp_path, "\n\n".join(map(json.dumps, records)))
    frame = read(path, ["a", "at.v"], "late")
    assert frame.isna().sum().tolist() == [1, 1, 600]
    assert (frame["at.v"][7].tolist(), frame.late[600]) == ([7, 2], "x")


@given(st.lists(st.floats(allow_nan=False) | st.integers(-(2**70), 2**70) | st.none(), min_size=2))
def test_json_numbers_come_back_exactly(tmp_path_factory, values):
    lines = "\n".join(json.dumps({"a": value, "b": 1}) for value in [*values, None])
    path = save(tmp_path_factory.mktemp("json"), '{"a": null, "b": 1}\n' + lines)
    found = [v for x, _ in ff.io.read_batches(path, "a", "b") for v in x["a"].to_pylist()]
    assert found[1:-1] == [None if value is None else float(value) for value in values]


@pytest.mark.parametrize("kind", [pa.string_view(), pa.large_string(), "json"])
@pytest.mark.parametrize("write", [arrow_stream, lambda t: written(lambda f: pq.write_table(t, f))])
def test_arrows_other_text_takes_options(tmp_path, kind, write):
    labels = pa.array(['"a"', "{}", '"b"']).cast(pa.json_() if kind == "json" else kind)
    path = save(tmp_path, write(pa.table({"k": labels, "y": [1, 2, -9]})))
    frame = read(path, "k", "y", missing=["{}", "-9"])
    assert frame.astype(object).fillna(0).to_numpy().tolist() == [['"a"', 1], [0, 2], ['"b"', 0]]


def test_declared_text_stays_text_unless_it_plainly_holds_values(tmp_path):
    columns = {
        "id": ["01", "2"],
        "version": ["1.1", "1.10"],
        "x": ["1.5", "***"],
        "y": ["a", "NA"],
    }
    frame = read(save(tmp_path, pd.DataFrame(columns).to_parquet()), ["id", "version", "x"], "y")
    assert frame.fillna({"x": 0}).to_dict("list") == columns | {"x": [1.5, 0]}


def tar_archive():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    return file.getvalue()


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        TABLE.to_sql("t", connection)
        return connection.serialize()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pickle.dumps(TABLE), "it is a pickle"),
        (database, "it is an SQLite database"),
        (tar_archive, "it is a tar archive"),
        (TABLE.to_html, "it is HTML"),
        (lambda: PLAIN.to_xml(parser="etree"), "it is XML"),
        (lambda: "% iris\n@RELATION iris\n@DATA\n1,2\n", "it is ARFF"),
        (lambda: "1 1:0.5 7:2\n0 2:1.5\n", "it is LIBSVM"),
        (lambda: zipped(a=CSV, b=CSV), r"zip of 2 files, \['a', 'b'\]"),
        (lambda: zipped(a=CSV)[:-30], "cannot be unpacked"),
        (lambda: lzma.compress(CSV.encode())[:-99], "cannot be unpacked"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(999), "damaged, encrypted, or not a workbook"),
        (lambda: SAVED_AS["Stata 15"]()[:3000], "cannot be read as Stata"),
        (lambda: as_json("records", lines=True)[:-9], "line 300, .* not valid JSON"),
        (lambda: '{"a": [{"x": 1}], "b": [{"x": 1}]}', "several tables"),
        (lambda: '{"a": [1, 2], "b": [1]}', "different lengths"),
        (lambda: '[{"size": 1}, 2]', "record 2 is 2"),
        (lambda: "[" * 10**5, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(tmp_path, make, message):
    with pytest.raises(ValueError, match=message):
        read(save(tmp_path, make()))


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("xlsx", "python_calamine", "excel"), ("Stata 15", "pyreadstat", "readstat")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    path = save(tmp_path, SAVED_AS[name]())
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf'pip install ".\[{extra}\]"'):
        read(path)
