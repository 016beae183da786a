"""Text files give the clean file's values, or a message that names the cause."""

import gzip
import json
from datetime import datetime

import numpy as np
import pytest

from fsic_fast._cli._main import main

from .helpers import run_python
from .test_files import BODY, CSV, TABLE, assert_is_the_table, read, save

ABC = ["a", "b"], "c"


def lines(pattern, n=40):
    return "".join(pattern.format(i, 100 + i % 7, 200 + i % 3) + "\n" for i in range(n))


@pytest.mark.parametrize(
    ("header", "row"),
    [("a,b,c", "{},{},{},"), ("a,b,c,", "{},{},{}"), ("a;b;c", "{};{};{};;")],
)
def test_trailing_delimiters_on_one_side_shift_nothing(tmp_path, header, row):
    frame = read(save(tmp_path, f"{header}\n{lines(row)}"), *ABC)
    assert (len(frame), frame.loc[0].tolist()) == (40, [0, 100, 200])


@pytest.mark.parametrize(
    ("row", "expect", "kind"),
    [("{},{},{},7", pytest.warns, RuntimeWarning), ("{}.5,{},{},7", pytest.raises, ValueError)],
)
def test_a_value_without_a_name_needs_a_choice(tmp_path, row, expect, kind):
    path = save(tmp_path, "a,b,c\n" + lines(row))
    with expect(kind, match=r"--row-names.*--no-row-names"):
        read(path, *ABC)
    assert read(path, *ABC, row_names=True).loc[0].tolist() == [100, 200, 7]
    assert read(path, *ABC, row_names=False).loc[0].tolist()[1:] == [100, 200]


def test_a_late_value_without_a_name_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="line 602 has more values than the header has names"):
        read(save(tmp_path, "a,b,c\n" + lines("{},{},{},", 600) + "1,2,3,4\n"), *ABC)


@pytest.mark.parametrize("n_copies", [0, 20, 400])
@pytest.mark.parametrize("label", ["thé", "Müller", "Größe", "España", "naïve – “so”"])
def test_a_stray_byte_garbles_nothing(tmp_path, n_copies, label):
    clean = (CSV + BODY * n_copies).replace("thé", label).encode()
    path = save(tmp_path, clean + b"1,th\xe9,2020-01-01,1\n" + BODY.encode())
    with pytest.raises(ValueError, match="encoding="):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_head_that_ends_inside_the_file(tmp_path, encoding):
    frame = read(save(tmp_path, (CSV + BODY * 400).encode(encoding)))
    assert_is_the_table(frame[-300:])


def test_a_cell_cannot_declare_the_encoding(tmp_path):
    assert read(save(tmp_path, "a,b\ncharset=windows-1252,1\nthé,2\n"), "a", "b").a[1] == "thé"


def test_another_code_page_is_named_by_the_user(tmp_path):
    path = save(tmp_path, ("a,b,c\n" + lines("{},{},Москва")).encode("cp1251"))
    with pytest.raises(ValueError, match="encoding="):
        read(path, *ABC)
    assert read(path, *ABC, encoding="cp1251").c[0] == "Москва"


@pytest.mark.parametrize("cell", ["-999", "-999,0", " -999,00", "-9,99e2"])
def test_a_missing_code_is_matched_as_a_number(tmp_path, cell):
    path = save(tmp_path, f"a;b\n1,5;1\n{cell};2\n-999,5;3\n")
    assert read(path, "a", "b", missing=["-999"]).a.fillna(0).tolist() == [1.5, 0, -999.5]


def test_labels_that_spell_missing_are_counted_or_kept(tmp_path):
    path = save(tmp_path, "a,b\n" + "EU,1\nNA,NA\nSA,2\n,3\n" * 10)
    with pytest.warns(RuntimeWarning, match="10 of 'NA' in column 'a'.*--keep-labels NA"):
        assert read(path, "a", "b").a.isna().sum() == 20
    assert read(path, "a", "b", missing="NA").a.isna().sum() == 20
    kept = read(path, "a", "b", keep_labels=["NA", ""])
    assert (kept.a[:4].tolist(), kept.b.isna().sum()) == (["EU", "NA", "SA", ""], 10)


@pytest.mark.parametrize("index", [False, True])
def test_columns_aligned_by_spaces(tmp_path, index):
    assert_is_the_table(read(save(tmp_path, TABLE.to_string(index=index))))


def test_aligned_columns_after_a_byte_order_mark(tmp_path):
    path = save(tmp_path, lines("{:7.2f}{:7}{:4}").encode("utf-8-sig"))
    assert read(path, "column1", "column3", header=False).loc[1].tolist() == [1, 201]


def test_two_single_spaces_still_enclose_an_empty_cell(tmp_path):
    frame = read(save(tmp_path, "a b c\n" + lines("{} {} {}") + "1  3\n"), *ABC)
    assert frame.fillna(-1).loc[40].tolist() == [1, -1, 3]


def screen(capsys, *arguments):
    assert main(["screen", *map(str, arguments), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    tested = [(p["x"], p["y"]) for p in printed["pairs"] if p["pvalue"] is not None]
    return tested, printed["reasons"]


def test_a_bad_cell_costs_only_its_column(tmp_path, capsys):
    path = save(tmp_path, "a,b,c\n" + lines("{},{},{}") + "1,<0.5,200\n")
    tested, reasons = screen(capsys, path)
    assert (tested, list(reasons)) == ([("a", "c")], ["b"])
    assert "line 42, column 'b': '<0.5'" in reasons["b"]
    assert main(["screen", str(path), "--target", "b"]) == 1


def test_blanks_can_be_screened_as_a_label(tmp_path, capsys):
    path = save(tmp_path, "a,b\n" + "".join(f"{i},{'yes' * (i > 20)}\n" for i in range(40)))
    pairs, reasons = screen(capsys, path)
    assert not pairs
    assert "21 blanks count as missing" in reasons["b"]
    assert "--keep-labels" in reasons["b"]
    assert screen(capsys, path, "--keep-labels", "") == ([("a", "b")], {})


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_an_index_is_screened_only_on_request(tmp_path, capsys, name):
    getattr(TABLE[["size", "price"]].sort_values("size"), f"to_{name[2:]}")(tmp_path / name)
    assert screen(capsys, tmp_path / name) == ([("size", "price")], {})
    index = "column1" if name == "t.csv" else "__index_level_0__"
    assert len(screen(capsys, tmp_path / name, "--target", index)[0]) == 2


@pytest.mark.parametrize(
    ("date_format", "cell", "expected"),
    [
        ("%d/%m/%Y %H:%M:%S.%f", "02/01/2020 03:04:05.25", datetime(2020, 1, 2, 3, 4, 5, 250_000)),
        ("%d/%m/%Y %H:%M %z", "02/01/2020 03:04 +0100", datetime(2020, 1, 2, 2, 4)),
        ("%Y-%j", "1500-032", datetime(1500, 2, 1)),
    ],
)
def test_date_formats_are_pythons(tmp_path, date_format, cell, expected):
    path = save(tmp_path, f"a,b\n{cell},1\n")
    assert read(path, "a", "b", date_format=date_format).a[0] == expected


def test_a_day_that_does_not_exist_is_an_error(tmp_path):
    path = save(tmp_path, "a,b\n01/02/2020,1\n02/02/2020,1\n31/02/2020,1\n")
    with pytest.raises(ValueError, match="line 4, column 'a': '31/02/2020' does not fit"):
        read(path, "a", "b", date_format="%d/%m/%Y")


def test_a_program_may_exit_in_the_middle_of_a_file(tmp_path):
    """The digits are random, so that pyarrow is still unpacking them when the program ends."""
    rows = "".join(f"{a},{b}\n" for a, b in np.random.default_rng(0).random((15_000, 2)))
    path = save(tmp_path, gzip.compress(b"a,b\n") + gzip.compress(rows.encode(), 1) * 100)
    program = "import sys, fsic_fast; rest = fsic_fast.io.read_batches(sys.argv[1], 'a', 'b')"
    assert (
        run_python("-c", f"{program}; print(next(rest)[0].num_rows < 1_500_000)", path) == "True\n"
    )
