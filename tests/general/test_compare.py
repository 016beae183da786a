"""`compare`, and its command."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import fsic_fast as ff
from asv_benchmarks.validation import drift
from fsic_fast._cli._main import main
from fsic_fast._data._samples import MAX_HELD_ROWS


def table(n, *, is_new):
    rng = np.random.default_rng([n, is_new])
    e, gaps = rng.standard_normal((6, n)), rng.random(n) < (0.15 if is_new else 0.02)
    modes = 0.95 * np.sign(e[3]) + 0.3 * e[4]
    return pd.DataFrame(
        {
            "same": e[0],
            "shift": e[1] + 0.5 * is_new,
            "spread": e[2] * (1 + 0.6 * is_new),
            "shape": modes if is_new else e[3],
            "gaps": np.where(gaps, np.nan, e[5]),
            "kind": rng.choice(list("abcz"[: 3 + is_new]), n),
            "mix": rng.choice(list("uvw"), n, p=[0.5, 0.25, 0.25] if is_new else None),
            "constant": 1.0,
        }
    )


@pytest.fixture(scope="module")
def found():
    old, new = table(3000, is_new=False), table(1000, is_new=True)
    return old, new, ff.compare(old, new[new.columns[::-1]])


def test_each_kind_of_change_is_found_and_named(found):
    old, new, result = found
    frame = result.to_frame().set_index("column")
    assert set(frame.index[frame.qvalue > 0.05]) == {"same", "constant"}
    shares = (old.mix == "u").mean(), (new.mix == "u").mean()
    words = {
        "same": "no evidence",
        "shift": f"the mean went from {old['shift'].mean():.2g} to {new['shift'].mean():.2g}",
        "spread": "more spread out",
        "gaps": f"rose from {old.gaps.isna().mean():.1%} to {new.gaps.isna().mean():.1%}",
        "kind": f"the new label z, in {(new.kind == 'z').sum()} rows",
        "mix": "share of u rose from {:.1%} to {:.1%}".format(*shares),
        "constant": "one value",
    }
    for column, expected in words.items():
        assert expected in frame.sentence[column]


def test_a_column_has_the_general_test_against_its_table(found):
    old, new, result = found
    both, is_new = pd.concat([old, new], ignore_index=True), np.repeat([0, 1], [3000, 1000])
    expected = [
        ff.independence_test(is_new, both[name], nan_policy="label").log_pvalue
        for name in result.columns[:-1]
    ]
    assert result.log_pvalue[:-1] == pytest.approx(expected, rel=0.01)
    assert result.qvalue == pytest.approx(stats.false_discovery_control(result.pvalue))


def test_a_result_prints_and_pickles(found):
    result = found[2]
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert "6 of 8 columns changed" in result._repr_html_()


def test_the_effect_size_does_not_follow_the_size_of_the_batch():
    # A shift by d between equal tables has the correlation d/√(d² + 4).
    assert drift.shift_sizes(np.random.default_rng(0)) == pytest.approx([0.243] * 2, abs=0.03)


def test_overall_finds_a_change_in_how_columns_go_together():
    old = np.random.default_rng(0).standard_normal((1500, 6))
    new = old.copy()
    new[:, 1] = np.sort(old[:, 1])[stats.rankdata(old[:, 1] + old[:, 4]).astype(int) - 1]
    result = ff.compare(old, new[::-1], rows="independent")
    assert result.qvalue.min() > 0.5
    assert result.overall.pvalue < 1e-10
    assert result.has_changed()
    assert "x[1] and x[4]" in repr(result) or "x[4] and x[1]" in repr(result)


def test_a_series_that_only_wanders_is_seldom_a_change():
    walks = np.random.default_rng(0).standard_normal((600, 40)).cumsum(axis=0)
    assert (ff.compare(walks[:300], walks[300:]).pvalue <= 0.05).mean() <= 0.15


@pytest.mark.parametrize("n", [2000, MAX_HELD_ROWS])
def test_a_run_in_one_table_and_a_sorted_column_are_changes(n):
    old, new = table(2000, is_new=False), table(n + 1, is_new=False)
    new.loc[: n // 10, ["same", "kind"]] = np.nan, "z"
    old["shift"], new["shift"] = np.sort(old["shift"]), np.sort(new["shift"]) + 0.3
    frame = ff.compare(old, new).to_frame()
    assert set(frame.column[frame.qvalue < 1e-6]) == {"same", "kind", "shift"}


def test_columns_that_came_went_or_have_another_type_are_reported():
    old = pd.DataFrame({"a": range(9), "gone": 1, "b": range(9), "c": range(9), "d": np.nan})
    new = pl.DataFrame(
        {"a": range(9), "b": list("ppqqrrsst"), "d": list("ppqqrrsst"), "e": range(9)}
    )
    new = new.with_columns(c=pl.date(2020, 1, 1))
    result = ff.compare(old, new)
    assert (result.only_old, result.only_new) == (("gone",), ("e",))
    assert result.retyped == {"b": ("numbers", "text"), "c": ("numbers", "dates")}
    assert np.isnan(result.pvalue).tolist() == [False, True, True, False]
    assert "fell from 100.0% to 0.0%" in result.sentences[3]
    assert len(result.to_frame()) == 6
    assert all(word in repr(result) for word in ("gone", "now holds text"))


def test_tables_that_cannot_be_compared_get_a_clear_error():
    own = pd.DataFrame({"a": range(9)})
    with pytest.raises(ValueError, match="no column in common: a has a, and b has z"):
        ff.compare(own, own.rename(columns={"a": "z"}))
    with pytest.raises(ValueError, match="b has no rows"):
        ff.compare(own, own[:0])
    assert ff.compare(own, own.astype(str) + "x").overall is None


@pytest.mark.parametrize("n", [1000, MAX_HELD_ROWS])
def test_the_command_agrees_with_the_call(tmp_path, capsys, n):
    old, new = table(2000, is_new=False), table(n, is_new=True)
    old.to_csv(first := tmp_path / "old.csv", index=False)
    new.to_parquet(second := tmp_path / "new.parquet")
    assert main(["compare", str(first), str(second), "--json"]) == 0
    printed = pd.DataFrame(json.loads(capsys.readouterr().out)["columns"]).set_index("column")
    expected = ff.compare(old, new).to_frame().set_index("column").loc[printed.index]
    assert printed.log_pvalue.tolist() == pytest.approx(expected.log_pvalue, rel=0.05, abs=0.1)
    assert printed.effect_size.tolist() == pytest.approx(expected.effect_size, abs=0.01)
    assert printed.sentence["kind"] == expected.sentence["kind"]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 0),
        ("--fail-on-change", 3),
        ("--fail-on-change --columns same", 0),
        ("--fail-on-change --columns shift --min-effect 0.5", 0),
        ("--alpha 0.1", 1),
    ],
)
def test_the_exit_status_tells_of_a_change(tmp_path, found, flags, status):
    paths = [tmp_path / "old.csv", tmp_path / "new.csv"]
    for own, path in zip(found, paths, strict=False):
        own.to_csv(path, index=False)
    assert main(["compare", *map(str, paths), *flags.split()]) == status


def test_the_storage_of_a_table_is_no_change(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"depth": rng.normal(60, 2, 3000).round(1), "ok": rng.random(3000) < 0.3})
    assert not ff.compare(table, table.assign(depth=table.depth * 0.1 * 10)).has_changed()
    table.to_csv(old := tmp_path / "old.csv", index=False)
    table.astype({"depth": "float32"}).to_parquet(new := tmp_path / "new.parquet")
    assert main(["compare", str(old), str(new), "--fail-on-change"]) == 0


@pytest.mark.parametrize(
    "spoilt", [lambda own: f"${own:,.2f}", lambda own: "unknown" if own > 2 else own]
)
def test_numbers_that_became_text_are_a_change(spoilt, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((1000, 2)), columns=["a", "b"])
    later = table.assign(a=table.a.map(spoilt))
    assert list(ff.compare(table, later).retyped) == ["a"]
    for name, own in (("old", table), ("new", later)):
        own.to_csv(tmp_path / name, index=False)
    assert main(["compare", str(tmp_path / "old"), str(tmp_path / "new"), "--fail-on-change"]) == 3


@pytest.mark.parametrize("order", ["sorted", "shuffled", "one shuffled"])
def test_a_join_is_no_change_in_any_order(order):
    rng = np.random.default_rng(0)

    def joined(is_new):
        table = pd.DataFrame({"a": rng.standard_normal(300), "k": rng.integers(40, size=300)})
        table = table.loc[table.index.repeat(5)]
        if order == "sorted":
            return table.sort_values("k")
        return table.sample(frac=1, random_state=rng) if is_new or order == "shuffled" else table

    assert sum(ff.compare(joined(False), joined(True)).has_changed() for _ in range(15)) <= 3


def test_the_overall_effect_size_does_not_follow_the_batch():
    rng = np.random.default_rng(0)
    old = rng.standard_normal((30_000, 2)) @ [[1, 0.5], [0, 0.866]]
    small, large = (
        ff.compare(old, rng.standard_normal((n, 2))).overall.effect_size for n in (500, 30_000)
    )
    assert small == pytest.approx(large, abs=0.06)
    with pytest.raises(ValueError, match="between 0 and 1"):
        ff.compare(old[:100], old[100:200]).has_changed(alpha=5)


def test_columns_are_matched_however_they_are_numbered_or_chosen(tmp_path):
    old = pd.DataFrame(np.random.default_rng(0).standard_normal((500, 2)) + np.array([0, 5]))
    assert not ff.compare(old[:250], old[250:][[1, 0]]).has_changed()
    old.add_prefix("c").to_csv(tmp_path / "old", index=False)
    old.set_axis(["c0", "d"], axis=1).to_csv(tmp_path / "new", index=False)
    command = ["compare", str(tmp_path / "old"), str(tmp_path / "new"), "--fail-on-change"]
    assert main([*command, "--columns", "c0", "c1"]) == 3
    assert main([*command, "--columns", "c0", "c2"]) == 1
