"""Text files give the clean file's values, or a message that names the cause."""

import gzip
import json
from datetime import datetime

import numpy as np
import pytest

from fsic_fast._cli._main import main
from tests.helpers import run_python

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


def test_a_quote_left_open_in_the_header_is_named(tmp_path):
    with pytest.raises(ValueError, match="line 1: a quote is left open"):
        read(save(tmp_path, 'a,b,"c\n' + lines("{},{},{}")), "a", "b", header=True)
    path = save(tmp_path, 'a,b,"c\nin cm"\n' + lines("{},{},{}"))
    assert len(read(path, "a", "c\nin cm")) == 40


def test_a_late_value_without_a_name_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="line 602 has more values than the header has names"):
        read(save(tmp_path, "a,b,c\n" + lines("{},{},{},", 600) + "1,2,3,4\n"), *ABC)


@pytest.mark.parametrize(
    ("header", "row", "first"),
    [
        ('"a","b","c"', '"{}",2.303,{},', [2.303, 100, -1]),
        ('"a","b","c"', '"car {}",2.303,{},', [2.303, 100, -1]),
        ('"a","b","c"', '"1{}","{}","{}",', [10, 100, 200]),
        ("a,b,c", "1{},{},{},", [10, 100, 200]),
        ("a b c", "{} {} {} 7.5", [100, 200, 7.5]),
    ],
)
def test_what_may_be_row_names_is_never_settled_in_silence(tmp_path, header, row, first):
    path = save(tmp_path, f"{header}\n{lines(row)}")
    with pytest.warns(RuntimeWarning, match=r"--row-names.*--no-row-names"):
        assert read(path, *ABC).fillna(-1).loc[0].tolist() == first


@pytest.mark.parametrize("row", [0, 20, 900])
@pytest.mark.parametrize("usual", ["", ","])
def test_a_trailing_delimiter_on_only_some_rows_is_an_error(tmp_path, row, usual):
    rows = [f"{i}.5,1,2{usual if i != row else ',' * (not usual)}\n" for i in range(999)]
    with pytest.raises(ValueError, match=f"line {row + 2} has.*trailing delimiter"):
        read(save(tmp_path, "a,b,c\n" + "".join(rows)), *ABC)


@pytest.mark.parametrize("n_copies", [0, 20, 400])
@pytest.mark.parametrize("label", ["thé", "Größe", "±1", "€"])
def test_a_stray_byte_is_never_silent(tmp_path, n_copies, label):
    clean = (CSV.replace("thé", label, 1) + BODY * n_copies).replace("thé", "tea").encode()
    path = save(tmp_path, clean + b"1,th\xe9,2020-01-01,1\n")
    # As the suite makes an error of a warning, it ends the reading too.
    with pytest.raises((ValueError, RuntimeWarning), match="encoding="):
        read(path)
    with pytest.raises(ValueError, match=f"line {302 + 300 * n_copies:,} is not text.*encoding="):
        read(path, encoding="utf-8")


@pytest.mark.parametrize("label", ["thé", "±1", "£5 note", "é/è/à", "½", "€"])
def test_any_label_in_windows_1252_or_unicode_is_read(tmp_path, label):
    text = "a,b,c\n" + lines("{},{}," + label)
    for encoding in ("utf-8", "utf-16"):
        assert read(save(tmp_path, text.encode(encoding)), *ABC).c[0] == label
    path = save(tmp_path, text.encode("cp1252"))
    with pytest.warns(RuntimeWarning, match="Windows-1252.*encoding="):
        assert read(path, *ABC).c[0] == label
    assert read(path, *ABC, encoding="cp1252").c[0] == label


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_head_that_ends_inside_the_file(tmp_path, encoding):
    frame = read(save(tmp_path, (CSV + BODY * 400).encode(encoding)))
    assert_is_the_table(frame[-300:])


@pytest.mark.parametrize("block", [1, 7, 50, 333])
def test_a_block_may_end_anywhere(tmp_path, monkeypatch, block):
    monkeypatch.setattr("fsic_fast._data._files._text.BLOCK", block)
    notes = np.resize(["plain", 'a\n"b", c', "\n\n,,,,\n", "x,y"], 300)
    content = TABLE.assign(note=notes).to_csv(index=False, lineterminator="\r\n")
    assert_is_the_table(read(save(tmp_path, content.rstrip())))
    with pytest.raises(ValueError, match="line 602 has 2 cells"):
        read(save(tmp_path, content + "1,2"))


def test_a_cell_cannot_declare_the_encoding(tmp_path):
    assert read(save(tmp_path, "a,b\ncharset=windows-1252,1\nthé,2\n"), "a", "b").a[1] == "thé"


def test_utf_8_wins_where_windows_1252_looks_tidier(tmp_path):
    minus = "\N{MINUS SIGN}"
    rows = (f"{minus * (i % 2)}0.132,{i}.25,Rye,2020-01-01\n" for i in range(200))
    assert read(save(tmp_path, "a,b,c,d\n" + "".join(rows)), "b", "c").c[0] == "Rye"  # no warning


def test_another_code_page_is_named_by_the_user(tmp_path):
    path = save(tmp_path, ("a,b,c\n" + lines("{},{},Москва")).encode("cp1251"))
    with pytest.warns(RuntimeWarning, match="garbles other code pages.*encoding="):
        read(path, *ABC)
    assert read(path, *ABC, encoding="cp1251").c[0] == "Москва"


@pytest.mark.parametrize("cell", ["-999", "-999,0", " -999,00", "-9,99e2"])
def test_a_missing_code_is_matched_as_a_number(tmp_path, cell):
    path = save(tmp_path, f"a;b\n1,5;1\n{cell};2\n-999,5;3\n")
    assert read(path, "a", "b", missing=["-999"]).a.fillna(0).tolist() == [1.5, 0, -999.5]


def test_a_missing_code_is_matched_among_labels_and_dates(tmp_path):
    path = save(tmp_path, "a,b\n-999.0,1900-01-01 00:00\n-999,2020-01-01 12:00\n-0999,1900-01-01\n")
    frame = read(path, "a", "b", text="a", missing=["-999", "1900-01-01"])
    assert frame.isna().to_numpy().tolist() == [[True, True], [True, False], [False, True]]


def test_labels_that_spell_missing_are_counted_or_kept(tmp_path):
    path = save(tmp_path, "a,b\n" + "EU,1\nNA,NA\nSA,2\n,3\n" * 10)
    with pytest.warns(RuntimeWarning, match="10 of 'NA' in column 'a'.*--keep-labels NA"):
        assert read(path, "a", "b").a.isna().sum() == 20
    assert read(path, "a", "b", missing="NA").a.isna().sum() == 20
    kept = read(path, "a", "b", keep_labels=["NA", ""])
    assert (kept.a[:4].tolist(), kept.b.isna().sum()) == (["EU", "NA", "SA", ""], 10)


@pytest.mark.parametrize("index", [False, True])
def test_columns_aligned_by_spaces(tmp_path, index):
    assert_is_the_table(read(save(tmp_path, TABLE.to_string(index=index)), row_names=index))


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


@pytest.mark.parametrize(("delimiter", "cell"), [(",", '"1,20{}"'), (";", "1.20{}")])
def test_a_doubtful_mark_costs_only_its_column(tmp_path, capsys, delimiter, cell):
    rows = [["a", "b", "c"], *([str(i), cell.format(i % 7), str(i % 5)] for i in range(40))]
    path = save(tmp_path, "\n".join(map(delimiter.join, rows)))
    tested, reasons = screen(capsys, path)
    assert (tested, list(reasons)) == ([("a", "c")], ["b"])
    assert "thousands separator" in reasons["b"]
    assert len(screen(capsys, path, "--decimal", cell.strip('"')[1])[0]) == 3


def test_trailing_delimiters_add_no_column_to_a_screen(tmp_path, capsys):
    tested, reasons = screen(capsys, save(tmp_path, "a,b,c,\n" + lines("{},{},{},")))
    assert (len(tested), reasons) == (3, {})


def test_blanks_can_be_screened_as_a_label(tmp_path, capsys):
    path = save(tmp_path, "a,b\n" + "".join(f"{i},{'yes' * (i > 20)}\n" for i in range(40)))
    pairs, reasons = screen(capsys, path)
    assert not pairs
    assert "21 blanks count as missing" in reasons["b"]
    assert "--nan-policy label" in reasons["b"]
    assert screen(capsys, path, "--nan-policy", "label") == ([("a", "b")], {})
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


def test_whole_numbers_are_dates_only_with_all_their_digits(tmp_path):
    content = "a,b\n20200102,123456\n20201231,201911\n"
    frame = read(save(tmp_path, content), "a", "b", date_format="%Y%m%d")
    assert frame.loc[0].tolist() == [datetime(2020, 1, 2), 123456]
    with pytest.raises(ValueError, match="line 4, column 'a': '2020111' does not fit"):
        read(save(tmp_path, content + "2020111,1\n"), "a", "b", date_format="%Y%m%d")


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
