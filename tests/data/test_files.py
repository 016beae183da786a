"""Reading CSV, Parquet and .npy files."""

import gzip
import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fsic_fast as ff
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._reader import FileReader
from fsic_fast._data._sources._file import FileSource
from fsic_fast._published._calls._nfsic import nfsic_on
from tests.helpers import assert_same_estimates

X, Y = ["size", "café", "day"], "price"


def make_table(n):
    rng = np.random.default_rng(0)
    size = rng.standard_normal(n).round(4)
    return pd.DataFrame(
        {
            "size": size,
            "café": rng.choice(["thé", "lait", "noir"], n),
            "day": np.datetime64("2020-01-01") + rng.integers(999, size=n),
            "price": (size**2 + rng.standard_normal(n)).round(4),
        }
    )


TABLE = make_table(300)
CSV = TABLE.to_csv(index=False, lineterminator="\n")
BODY = CSV.partition("\n")[2]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """Give files of a test's size several batches."""
    monkeypatch.setattr("fsic_fast._data._files._arrays.BATCH_VALUES", 2**17)


def read(path, x=X, y=Y, **options):
    batches = list(ff.io.read_batches(path, x, y, **options))
    sides = (pa.concat_tables(side).to_pandas() for side in zip(*batches, strict=True))
    return pd.concat(sides, axis=1)


def assert_is_the_table(frame):
    assert frame.to_numpy().tolist() == TABLE.to_numpy().tolist()


def save(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


SAVED_AS = {
    "clean": CSV,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "pipes": TABLE.to_csv(index=False, sep="|"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "empty rows": "\n" + CSV.replace("0\n", "0\n\n") + "  \n",
    "quoted line breaks": TABLE.assign(note='a\n"b", c').to_csv(index=False),
    "inches": CSV.replace("\n", ',5" nail\n'),
    "nanoseconds": TABLE.to_csv(index=False, date_format="%Y-%m-%d %H:%M:%S.%f000"),
    "NumPy": "# " + TABLE.to_csv(index=False, sep=" "),
    "gzip": gzip.compress(CSV.encode()),
    "spaces": CSV.replace(",", " , "),
    "trailing delimiter": CSV.replace("\n", ",\n"),
    "no last newline": CSV.rstrip(),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_files_as_people_save_them(tmp_path, name):
    assert_is_the_table(read(save(tmp_path, SAVED_AS[name])))


@pytest.mark.parametrize("title", ["Sales\n\n", "Sales, 2020\n", "Sales,,,\n,,,\n", "# a\n# b\n"])
def test_a_title_is_skipped_with_a_note(tmp_path, title):
    path = save(tmp_path, title + CSV)
    with pytest.warns(RuntimeWarning, match="title"):
        assert_is_the_table(read(path))
    assert_is_the_table(read(path, skip_lines=title.count("\n")))


def test_an_option_for_rows_in_memory_is_refused_by_name(tmp_path):
    with pytest.raises(TypeError, match=r"method= is no option for a file.*in memory"):
        ff.io.independence_test(tmp_path / "a.csv", "a", "b", method="asymptotic")


def test_no_header(tmp_path):
    path, names = save(tmp_path, BODY), (["column1", "column2", "column3"], "column4")
    with pytest.warns(RuntimeWarning, match="no header"):
        assert_is_the_table(read(path, *names))
    assert_is_the_table(read(path, *names, header=False))


@given(st.lists(st.floats(allow_nan=False) | st.none(), min_size=1), st.sampled_from(",;\t"))
def test_numbers_come_back_exactly(tmp_path_factory, values, delimiter):
    rows = [f"{'NA' if value is None else repr(value)}{delimiter}1" for value in values]
    path = save(tmp_path_factory.mktemp("csv"), "\n".join([f"a{delimiter}b", *rows]))
    assert [v for x, _ in ff.io.read_batches(path, "a", "b") for v in x["a"].to_pylist()] == values


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """More rows than are ever held, sorted by the price, in each format."""
    folder, table = tmp_path_factory.mktemp("large"), make_table(150_000)
    table = table.sort_values("price", ignore_index=True)
    table.to_csv(folder / "t.csv", index=False)
    (folder / "t.csv.gz").write_bytes(gzip.compress((folder / "t.csv").read_bytes(), 1))
    table.to_parquet(folder / "t.parquet", row_group_size=40_000)
    (folder / "parts").mkdir()
    for index in range(3):
        table[50_000 * index :][:50_000].to_parquet(folder / "parts" / f"{index}.parquet")
    kinds = {"café": "U4", "day": "M8[s]"}
    np.save(folder / "t.npy", table.to_records(index=False, column_dtypes=kinds))
    return folder, table, ff.io.nfsic(folder / "t.parquet", X, Y, rng=0)


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "parts", "t.npy"])
def test_every_format_equals_the_test_in_memory(large, name):
    folder, table, tuned = large
    assert_same_estimates(
        ff.io.nfsic(folder / name, X, Y, locations=tuned.locations),
        ff.nfsic(table[X], table[Y], locations=tuned.locations),
    )
    assert_same_estimates(ff.io.nfsic(folder / name, X, Y, rng=0), tuned, 1e-7)


def test_training_rows_come_from_all_over_a_sorted_file(large):
    _, table, tuned = large
    assert (tuned.n_train, tuned.n_samples) == (16_384, 150_000 - 16_384)
    assert tuned.statistic > 0.8 * ff.nfsic(table[X], table[Y], rng=0).statistic


def test_training_rows_are_exactly_those_left_out(tmp_path):
    rows = np.random.default_rng(0).standard_normal((300_000, 2))
    np.save(tmp_path / "t.npy", rows)
    reader = FileReader(tmp_path / "t.npy", FileOptions())
    source = FileSource(reader, "column1", "column2", "raise", progress=False)
    result, sample = nfsic_on(source, rng=0), source.reservoir
    others = np.delete(rows, sample.rows[np.argsort(sample.keys)[:16_384]], axis=0)
    assert_same_estimates(result, ff.nfsic(*others.T, locations=result.locations))


def test_late_surprises_lose_no_row(tmp_path):
    """Whole numbers that turn fractional, then an empty row, then padded and missing cells."""
    content = "a,b\n" + "1,2\n3,5\n" * 500_000 + "2.5,1\n,\n NA ,7\n,NA\n4,1e3\n"
    with pytest.warns(RuntimeWarning, match="only empty cells: 1$"):
        frame = read(save(tmp_path, content), "a", "b").fillna(-1)
    assert frame[999_999:].to_numpy().tolist() == [[3, 5], [2.5, 1], [-1, 7], [-1, -1], [4, 1000]]


@pytest.mark.parametrize("missing", ["", "NA", "N/A", "#N/A", "null", "NaN", "None", "-", "?"])
def test_missing_values_are_named_or_counted(tmp_path, missing):
    path = save(tmp_path, f"{CSV}\n{missing},noir,2020-01-01,1\n")
    with pytest.raises(ValueError, match=r"line 303, column 'size'.*missing.*--nan-policy omit"):
        ff.io.nfsic(path, X, Y)
    result = ff.io.nfsic(path, X, Y, nan_policy="omit", rng=0)
    assert (result.n_omitted, result.n_train + result.n_samples) == (1, 300)


@pytest.mark.parametrize("rows", [slice(70_000, 70_001), slice(70_000, None)])
def test_an_infinite_value_has_its_row_in_either_pass(tmp_path, rows):
    values = np.random.default_rng(0).random((100_000, 2))
    values[rows, 1] = np.inf
    np.save(tmp_path / "t.npy", values)
    with pytest.raises(ValueError, match=r"row 70,0\d\d, column 'column2': the value is infinite"):
        ff.io.nfsic(tmp_path / "t.npy", "column1", "column2", rng=0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "oops,noir,2020-01-01,1\n", "line 302, column 'size': 'oops' is not a plain number"),
        (CSV + "1,noir,2020-13-01,1\n", "line 302, column 'day': '2020-13-01' is not an ISO date"),
        (CSV + "1,noir\n", "line 302 has 2 cells where 4 are expected"),
        (CSV + '1,"noir,2020-01-01,1\n' + BODY, "line 302: a quote is left open"),
        (TABLE.to_csv(index=False, date_format="%d/%m/%Y"), "--date-format"),
        ("size;café;day;price\n1,200;a;2020-01-01;3,400\n", "thousands separator.*--decimal"),
        ("size;café;day;price\n994;a;2020-01-01;3.400\n", "thousands separator.*--decimal"),
        (CSV.replace("\n", "\n" + "unknown,noir,2020-01-01,1\n" * 400, 1), "'unknown'.*--missing"),
        (CSV.replace("day", "size"), "2 columns named 'size'"),
        (CSV.replace("price", "Prices"), "did you mean 'Prices'"),
        ("", "no rows"),
        (b"\0\1\2" * 99, "not text"),
        (b"PAR1 and no more", "table.csv"),
        (b"\x93NUMPY\1\0", "truncated"),
        ("1," * 2**20, "longer than the limit"),
        (CSV + BODY * 400 + "a" * 2**22, "line"),
        (("1," * 30_000 + "1\n") * 3, "the limit is 20,000"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_files(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(save(tmp_path, content))


def test_options_settle_what_is_ambiguous(tmp_path):
    path = save(
        tmp_path, TABLE.to_csv(index=False, date_format="%d/%m/%Y", sep="~").encode("cp850")
    )
    assert_is_the_table(read(path, date_format="%d/%m/%Y", delimiter="~", encoding="cp850"))


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_numerals_as_labels(tmp_path, name):
    codes = np.random.default_rng(0).integers(20, size=40_000)
    table = pd.DataFrame({"code": codes, "y": codes % 2})
    getattr(table, f"to_{name[2:]}")(tmp_path / name, index=False)
    assert "code=17" in ff.io.nfsic(tmp_path / name, "code", "y", text="code").locations.columns_x


def test_a_partitioned_folder_keeps_its_key(tmp_path):
    table = pa.Table.from_pandas(TABLE.rename(columns={"café": "kind"}))
    pq.write_to_dataset(table, tmp_path, partition_cols=["kind"])
    frame = read(tmp_path, ["size", "kind", "day"])
    assert sorted(frame.to_numpy().tolist()) == sorted(TABLE.to_numpy().tolist())


@pytest.mark.parametrize("rows", [[100], [700], [700, 800]])
def test_a_stray_quote_in_an_unused_column_swallows_no_row(tmp_path, rows):
    lines = [f"{i},{i % 7},{chr(34) * (i in rows)}Nice\n" for i in range(1000)]
    path = save(tmp_path, "a,b,note\n" + "".join(lines))
    with pytest.raises(ValueError, match=f"line {rows[0] + 2}: a quote is left open.*--no-quoting"):
        read(path, "a", "b")
    assert len(read(path, "a", "b", quoting=False)) == 1000


def test_times_formats_and_late_starters(tmp_path):
    content = "t,d,late\n" + "01:02:03.5,20200102,\n" * 600 + "13:05,unknown,yes\n"
    frame = read(
        save(tmp_path, content), ["t", "d"], "late", date_format="%Y%m%d", missing="unknown"
    )
    assert frame.t[599:].tolist() == [3723.5, 47100]
    assert (frame.d[0], frame.late[600]) == (pd.Timestamp("2020-01-02"), "yes")
    assert frame.isna().sum().tolist() == [0, 1, 600]


def test_finding_columns_takes_linear_time(tmp_path):
    np.save(tmp_path / "t.npy", np.zeros((1, 20_000)))
    reader, comparisons = FileReader(tmp_path / "t.npy", FileOptions()), itertools.count()

    class Name(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            assert next(comparisons) < 200_000
            return str.__eq__(self, other)

    assert reader.find(list(map(Name, reader.names))) == list(range(20_000))


def test_a_doubtful_header_gets_a_note(tmp_path):
    path = save(tmp_path, "".join(f"u{i},v{i}\n" for i in range(99)))
    with pytest.warns(RuntimeWarning, match="took line 1 for a header"):
        read(path, "u0", "v0")


@pytest.mark.parametrize("step", [2, 2500])
def test_incomplete_rows_do_not_crowd_out_the_training_rows(tmp_path, step):
    x = np.full(100_000, np.nan)
    x[::step] = np.random.default_rng(0).random(100_000 // step)
    pd.DataFrame({"x": x, "y": x}).to_parquet(tmp_path / "t.parquet")
    result = ff.io.nfsic(tmp_path / "t.parquet", "x", "y", nan_policy="omit", rng=0)
    assert result.n_train == min(16_384, 50_000 // step)
    assert result.n_omitted == 100_000 - result.n_train - result.n_samples == np.isnan(x).sum()
