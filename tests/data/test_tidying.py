"""Titles, header rows, marks, flags, notes and totals are tidied alike in every format."""

import csv
import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import fsic_fast as ff

from .test_files import read, save
from .test_formats import workbook

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"geo": [f"land {i}" for i in range(65)], "a": RNG.gamma(9, size=65).round(1)}
).assign(b=RNG.integers(1, 900, size=65), c=RNG.choice(["red", "blue"], 65))
HEADER, ROWS = list(TABLE), TABLE.to_numpy().tolist()
TOTAL = ["Total", TABLE.a.sum(), int(TABLE.b.sum()), ""]


def as_csv(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def as_sheet(rows):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return file.getvalue()


def as_json_lines(rows):
    return "\n".join(json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:])


def as_parquet(rows):
    return pd.DataFrame(rows[1:], columns=rows[0]).to_parquet()


grids = pytest.mark.parametrize("write", [as_csv, as_sheet])
all_formats = pytest.mark.parametrize("write", [as_csv, as_sheet, as_json_lines, as_parquet])


def values(path, x="a", y="b", **options):
    return read(path, x, y, **options).fillna(-1).to_numpy().tolist()


def assert_is_clean(path, note, x="a", y="b"):
    with pytest.warns(RuntimeWarning, match=note):
        assert values(path, x, y) == [row[1:3] for row in ROWS]


@pytest.mark.parametrize(
    "mark", ["***", ":", ": c", "..", "…", "#DIV/0!", "(D)", "[x]", "n.a.", ".a"]
)
@pytest.mark.parametrize("write", [as_csv, as_json_lines])
def test_marks_among_numbers_are_missing(tmp_path, write, mark):
    rows = [HEADER, ["first", mark, 1, "red"], *ROWS, ["last", 1, mark, "red"]]
    assert values(save(tmp_path, write(rows))) == [[-1, 1], *(r[1:3] for r in ROWS), [1, -1]]


@pytest.mark.parametrize(
    "labels", [["*", "**", "***"], ["1 a", "1 b", "2 b"], ["+", "-", "++"], ["*", "**", "0"]]
)
def test_marks_and_flags_without_numbers_are_labels(tmp_path, labels):
    path = save(tmp_path, as_csv([["a", "b"], *([labels[i % 3], i] for i in range(30))]))
    assert read(path, "a", "b").a.tolist() == labels * 10


@grids
@pytest.mark.parametrize("flag", [" p", " bp", "*", " (e)", "[1]"])
def test_years_are_names_and_flags_are_dropped(tmp_path, write, flag):
    rows = [[g, f"{a}{flag}", f"{b}{flag}" if b % 2 else b] for g, a, b, _ in ROWS]
    path = save(tmp_path, write([["geo", 2019, 2020], *rows]))
    assert_is_clean(path, "dropped the flags", "2019", "2020")


@pytest.mark.parametrize("suffix", [" k", " bn", "M", "E", " kg"])
def test_what_may_multiply_a_number_is_not_dropped(tmp_path, suffix):
    path = save(tmp_path, as_csv([HEADER, *([g, f"{a}{suffix}", b, c] for g, a, b, c in ROWS)]))
    with pytest.raises(ValueError, match=r"line 2, column 'a'.*unit or flag"):
        read(path, "a", "b")


@pytest.mark.parametrize("names", [["2020-01-31", "2020-02-29"], ["2020", "2010"]])
def test_dates_and_falling_years_are_names(tmp_path, names):
    path = save(tmp_path, as_csv([names, *(row[1:3] for row in ROWS)]))
    assert values(path, *names) == [row[1:3] for row in ROWS]


def test_years_over_years_are_no_header(tmp_path):
    path = save(tmp_path, as_csv([1950 + i % 9, 1990 + i % 7] for i in range(30)))
    with pytest.warns(RuntimeWarning, match="no header"):
        assert len(values(path, "column1", "column2")) == 30


@grids
@pytest.mark.parametrize(
    "header",
    [
        [HEADER, ["Where?", "How far, in km?", "How old?", "Which?"], ['{"Id":"Q1"}'] * 4],
        [HEADER, ["", "kg", "", ""]],
        [HEADER, ["---"] * 4],
        [["Place", "Measures", "", "Other"], HEADER],
    ],
)
def test_extra_header_rows_are_skipped(tmp_path, write, header):
    assert_is_clean(save(tmp_path, write([*header, *ROWS])), "header rows")


def test_names_under_groups_are_joined(tmp_path):
    path = save(tmp_path, as_csv([["", "x", "x", "y"], ["", "mean", "sd", "mean"], *ROWS]))
    assert_is_clean(path, "header rows", "x mean", "x sd")


@grids
@pytest.mark.parametrize(
    "above",
    [
        [[f"# note {i}", "and more"] for i in range(150)],
        [[f"A line of prose, number {i}"] for i in range(150)],
        [["Exported", "2020-01-01"], ["Rows", 65], []],
    ],
)
def test_comments_and_titles_may_outnumber_the_rows(tmp_path, write, above):
    assert_is_clean(save(tmp_path, write([*above, HEADER, *ROWS])), "title or comments")


def test_any_comments_are_skipped_anywhere(tmp_path):
    above = '# 1,2,3,4\n#,"open\n' * 400 + "#\n"
    assert_is_clean(save(tmp_path, above + as_csv([HEADER, *ROWS])), "lines 1 to 801")
    path = save(tmp_path, as_csv([HEADER, *ROWS[:9], ["# recalibrated"], *ROWS[9:]]))
    assert_is_clean(path, "skipped comments: 1")


def test_cells_that_begin_like_comments_stay(tmp_path):
    path = save(tmp_path, "#,a,b\n" + "".join(f"{'#' * (i < 9)}t{i},{i},1\n" for i in range(40)))
    assert len(values(path)) == 40


@pytest.mark.parametrize("change", [lambda row: row[:-1], lambda row: [*row, "more"]])
@pytest.mark.parametrize("first", [0, 1])
def test_a_change_of_width_is_an_error_at_its_line(tmp_path, change, first):
    rows = [row[first:] for row in (HEADER, *ROWS[:20], *map(change, ROWS[20:]))]
    with pytest.raises(ValueError, match=f"line 22 has . cells where {4 - first} are expected"):
        read(save(tmp_path, as_csv(rows)), "a", "b")


@grids
def test_notes_below_a_total_are_skipped(tmp_path, write):
    rows = [HEADER, *ROWS, TOTAL, [], ["Source: the office"], ["* provisional"]]
    assert_is_clean(save(tmp_path, write(rows)), "notes below the table: 2|line 67 as a total")


@all_formats
@pytest.mark.parametrize("label", ["Total", "Grand total:", "World", None])
@pytest.mark.parametrize("is_first", [False, True])
def test_a_total_is_left_out_with_a_word(tmp_path, write, label, is_first):
    total = [label, *TOTAL[1:]]
    rows = [total, *ROWS] if is_first else [*ROWS, total]
    assert_is_clean(save(tmp_path, write([HEADER, *rows])), "left out .* as a total")


def test_subtotals_and_means_are_left_out_and_later_lines_keep_their_numbers(tmp_path):
    def summary(label, rows, how=np.sum):
        return [label, *how([row[1:3] for row in rows], axis=0).round(1), ""]

    first, second = ROWS[:30], ROWS[30:]
    rows = [HEADER, *first, summary("Total north", first), *second, summary("Subtotal", second)]
    rows += [TOTAL, summary("Average", ROWS, np.mean)]
    assert_is_clean(save(tmp_path, as_csv(rows)), "line 32 as a total.* and 3 more")
    rows[40] = [*rows[40][:3], ""]
    with pytest.warns(RuntimeWarning), pytest.raises(ValueError, match="line 41, column 'c'"):
        ff.io.independence_test(save(tmp_path, as_csv(rows)), "a", "c")


def test_a_total_under_years_costs_no_column(tmp_path):
    rows = [[1900 + i, *row[1:]] for i, row in enumerate(ROWS)]
    with pytest.warns(RuntimeWarning, match="line 67 as a total"):
        result = ff.io.pairwise(save(tmp_path, as_csv([HEADER, *rows, TOTAL])))
    assert (result.reasons, result.n_samples[0, 1]) == ({}, 65)


def test_a_total_is_found_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("fsic_fast._data._files._text.BLOCK", 200)
    assert_is_clean(save(tmp_path, as_csv([HEADER, *ROWS, ["", *TOTAL[1:]]])), "line 67 as a total")
    with pytest.raises(ValueError, match="line 2 holds the sums"):
        read(save(tmp_path, as_csv([HEADER, TOTAL, *ROWS])), "a", "b")


def test_a_firm_named_total_stays(tmp_path):
    path = save(tmp_path, as_csv([HEADER, *ROWS, ["Total", 3.5, 7, "red"]]))
    with pytest.warns(RuntimeWarning, match="labelled as totals.*were tested: 1"):
        assert values(path)[-1] == [3.5, 7]


@pytest.mark.parametrize(("base", "is_kept"), [(2, True), (1.7, True), (1, False)])
def test_only_a_sum_far_beyond_its_parts_needs_no_label(tmp_path, base, is_kept):
    """With the base 1, the last row is 20 times any other."""
    parts = [base**i for i in range(20)]
    path = save(tmp_path, as_csv([["a", "b"], *([a, 1] for a in [*parts, sum(parts)])]))
    with warnings.catch_warnings(action="ignore"):
        assert len(values(path)) == 20 + is_kept


@pytest.mark.parametrize("label", ["total", "Total knee", "Average"])
@pytest.mark.parametrize("outcomes", [["yes", "no"], [0, 1], [1, 1]])
@pytest.mark.parametrize("count", [3, 40])
def test_a_category_that_sounds_like_a_total_stays(tmp_path, label, outcomes, count):
    rows = [[own, outcomes[i % 2]] for i, own in enumerate(["partial"] * 60 + [label] * count)]
    with warnings.catch_warnings(action="ignore"):
        assert len(values(save(tmp_path, as_csv([["a", "b"], *rows])))) == 60 + count


def test_subtotals_may_be_labelled_in_a_later_column(tmp_path):
    rows = [["region", *HEADER]]
    for start in range(0, 65, 13):
        part = ROWS[start : start + 13]
        sums = np.sum([row[1:3] for row in part], axis=0)
        rows += [[f"R{start}", *row] for row in (*part, ["Total", *sums, ""])]
    assert_is_clean(save(tmp_path, as_csv(rows)), "line 15 as a total.* and 4 more")


def test_one_sum_vouches_for_the_other_last_rows(tmp_path):
    rows = [HEADER, *ROWS, ["Sum", *TOTAL[1:]], ["Median", 9, 400, ""], ["SD", 3, 250, ""]]
    path = save(tmp_path, as_csv(rows))
    assert_is_clean(path, "line 67 as a total.* and 2 more.*--no-tidy")
    assert len(values(path, tidy=False)) == 68


@pytest.mark.parametrize(("count", "is_kept"), [(19, True), (20, False)])
def test_one_small_count_is_no_proof_of_a_total(tmp_path, count, is_kept):
    path = save(tmp_path, as_csv([["a", "b"], *[[1, 7]] * count, [count, 7]]))
    with warnings.catch_warnings(action="ignore"):
        assert len(values(path)) == count + is_kept


@pytest.mark.parametrize("second", [["Your sex?", "Will you vote?"], ["Response", "Response"]])
def test_header_rows_over_labels_alone(tmp_path, second):
    path = save(tmp_path, as_csv([["a", "b"], second, *[["M", "Yes"], ["F", "No"]] * 50]))
    with pytest.warns(RuntimeWarning, match="header rows"):
        assert len(values(path)) == 100


@grids
@pytest.mark.parametrize("names", [[2019, 2020], ["h", "w"]])
def test_the_name_of_a_group_spreads_over_its_columns(tmp_path, write, names):
    rows = [["", "pre", "", "post", ""], ["", *names * 2], ["geo", "", "", "", ""]]
    path = save(tmp_path, write(rows + [[g, 1.5, a, 2.5, b] for g, a, b, _ in ROWS]))
    assert_is_clean(path, "header rows", f"pre {names[1]}", f"post {names[1]}")


def test_a_comment_as_wide_as_the_rows_is_still_one(tmp_path):
    path = save(tmp_path, "# Station 5\n# NOAA, Boulder\na,b\n" + "M,Yes\n# F,No\nF,No\n" * 20)
    with pytest.warns(RuntimeWarning, match="lines 1 to 2|skipped comments: 20"):
        assert len(values(path)) == 40


def test_last_rows_that_miss_their_cells_are_no_notes(tmp_path):
    path = save(tmp_path, "a,b\n" + "Agree,yes\n" * 50 + "Do not agree,\n" * 30)
    assert len(values(path, keep_labels="", header=True)) == 80


def test_a_value_under_a_limit_is_no_header_row(tmp_path):
    with pytest.raises(ValueError, match=r"line 2, column 'a': '<0\.5'"):
        read(save(tmp_path, "b,a\ns,<0.5\n" + as_csv(row[:2] for row in ROWS)), "a", "b")


def test_a_repeated_header_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"line 67, column 'a'.*repeats the header"):
        read(save(tmp_path, as_csv([HEADER, *ROWS] * 2)), "a", "b")


def test_a_merged_label_stands_for_all_its_rows(tmp_path):
    table = TABLE.sort_values("c").set_index(["c", "geo"])
    table.to_excel(tmp_path / "t.xlsx", engine="xlsxwriter", merge_cells=True)
    assert read(tmp_path / "t.xlsx", "c", "a").c.tolist() == sorted(TABLE.c)


def test_a_sheet_keeps_its_row_numbers(tmp_path):
    path = save(
        tmp_path, as_sheet([[""], *(["", *row] for row in [HEADER, *ROWS, ["x", "?!", 1]])])
    )
    with pytest.raises(ValueError, match="line 68, column 'a'"):
        read(path, "a", "b")
    path = save(tmp_path, workbook(data=TABLE.assign(a=TABLE.a.astype(str).str.replace(".", ","))))
    assert values(path) == [row[1:3] for row in ROWS]
