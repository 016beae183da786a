"""`given`, `rows` and `method` mean the same in every call."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fsic_fast as ff
from fsic_fast._data._samples import MAX_HELD_ROWS
from fsic_fast.exceptions import FewGroupsWarning


def visits(n, seed=0, slope=0.0):
    """x and y share a site's effect, and each has an intercept for each patient."""
    rng, patient = np.random.default_rng(seed), np.arange(n) // 10
    site, (u, v) = rng.integers(5, size=n), rng.standard_normal((2, n // 10 + 1))[:, patient]
    e, f, age = rng.standard_normal((3, n))
    return pd.DataFrame(
        {
            "x": site + u + e,
            "y": site + v + f + slope * e,
            "kind": np.array(list("pqr"))[rng.integers(3, size=n)],
            "site": np.array(list("abcde"))[site],
            "age": age,
            "patient": patient,
        }
    )


DESIGNS = {
    "a label": lambda column: {"given": column("site")},
    "a number": lambda column: {"given": column("age")},
    "groups": lambda column: {"rows": ff.Groups(column("patient"))},
    "both": lambda column: {"given": column("site"), "rows": ff.Groups(column("patient"))},
    "a series": lambda column: {"rows": ff.TimeSeries(2)},
}
each_design = pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
by_sums = pytest.mark.parametrize("name", ["a label", "groups", "both"])
pytestmark = pytest.mark.filterwarnings("ignore::fsic_fast.exceptions.FewGroupsWarning")


@each_design
def test_a_group_equals_the_single_test_on_its_rows(design):
    table, store = visits(900, slope=0.5), np.arange(900) % 3
    table.loc[::17, "x"] = np.nan
    result = ff.groupwise(table.x, table.y, store, **design(table.get), rng=3)
    for index in range(3):
        own = table[store == index]
        single = ff.independence_test(own.x, own.y, **design(own.get), nan_policy="omit", rng=3)
        for name in ("log_pvalue", "statistic", "effect_size", "n_samples", "lag"):
            assert getattr(result, name)[index] == pytest.approx(getattr(single, name), rel=1e-5)
    assert result.n_omitted == table.x.isna().sum()


@pytest.mark.parametrize("method", [None, "asymptotic", stats.PermutationMethod(99)])
def test_a_group_is_permuted_as_the_single_test_is(method):
    x, y = np.random.default_rng(0).standard_normal((2, 90, 2))
    result = ff.groupwise(x, y, np.arange(90) % 3, method=method, rng=5)
    singles = [ff.independence_test(x[i::3], y[i::3], method=method, rng=5) for i in range(3)]
    assert result.pvalue.tolist() == pytest.approx([single.pvalue for single in singles])


def test_groups_that_a_design_cannot_test_get_reasons_and_warnings_come_once():
    table, store = visits(330), np.arange(330) // 150
    result = ff.groupwise(table.x, table.y, store, rows=ff.Groups(table.patient))
    assert list(result.reasons) == [2]
    assert "groups" in result.reasons[2]
    x, y = np.random.default_rng(0).standard_normal((2, 900))
    with pytest.warns(FewGroupsWarning, match="in groups 0, 1 and 2: ") as caught:
        ff.groupwise(x, y, np.arange(900) // 300, rows=ff.Groups(np.arange(900) % 6))
    assert len(caught) == 1


@each_design
def test_a_short_file_equals_the_table(design, tmp_path):
    (table := visits(600, slope=0.3)).to_parquet(path := tmp_path / "visits.parquet")
    found = ff.io.independence_test(path, "x", "y", **design(str))
    assert (
        found.log_pvalue == ff.independence_test(table.x, table.y, **design(table.get)).log_pvalue
    )
    screen = ff.io.pairwise(path, ["x", "y", "kind"], **design(str))
    expected = ff.pairwise(table[["x", "y", "kind"]], **design(table.get))
    np.testing.assert_allclose(screen.log_pvalue, expected.log_pvalue, rtol=1e-5)


@by_sums
def test_a_file_just_too_long_to_hold_agrees_with_the_table(name, tmp_path):
    table, design = visits(MAX_HELD_ROWS + 10, slope=0.06), DESIGNS[name]
    table.loc[::29, "x"], table.loc[::31, "kind"], table.loc[::37, "site"] = np.nan, None, None
    table.to_parquet(path := tmp_path / "visits.parquet")
    for x in (["x"], ["x", "kind"]):
        found = ff.io.independence_test(path, x, "y", **design(str), nan_policy="omit")
        expected = ff.independence_test(table[x], table.y, **design(table.get), nan_policy="omit")
        assert found.n_samples == expected.n_samples
        assert found.log_pvalue == pytest.approx(expected.log_pvalue, rel=0.03)
        assert found.effect_size == pytest.approx(expected.effect_size, abs=0.01)
        assert found.columns == expected.columns
    screen = ff.io.pairwise(path, ["x", "y", "kind"], **design(str))
    expected = ff.pairwise(table[["x", "y", "kind"]], **design(table.get))
    np.testing.assert_array_equal(screen.n_samples, expected.n_samples)
    np.testing.assert_allclose(screen.log_pvalue, expected.log_pvalue, rtol=0.03, atol=0.05)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("x", np.nan, "'x': the value is missing"),
        ("site", None, "'site': the value is missing"),
        ("patient", np.nan, "'patient': the group is missing"),
    ],
)
def test_a_bad_value_in_a_long_file_is_named(column, value, message, tmp_path):
    table = visits(MAX_HELD_ROWS + 10)
    table[column] = table[column].where(table.index != 30_000, value)
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    with pytest.raises(ValueError, match=rf"30,?002, column {message}"):
        ff.io.independence_test(path, "x", "y", given="site", rows=ff.Groups("patient"))


def test_the_few_complete_rows_of_a_long_file_are_all_described(tmp_path):
    table = visits(100_000)
    table["y"] = (table.x + 0.3 * table.age).where(table.index % 1000 == 7)
    table.to_parquet(path := tmp_path / "visits.parquet")
    found = ff.io.independence_test(path, "x", "y", rows=ff.Groups("patient"), nan_policy="omit")
    assert (found.n_samples, found.direction) == (100, 1)
    assert found.effect_size > 0.9


def test_a_file_takes_names_and_not_values(tmp_path):
    (table := visits(50)).to_csv(path := tmp_path / "visits.csv", index=False)
    with pytest.raises(TypeError, match="names of columns"):
        ff.io.independence_test(path, "x", "y", given=table.age)
    with pytest.raises(TypeError, match="name of a column"):
        ff.io.pairwise(path, rows=ff.Groups(table.patient))


@pytest.mark.slow
def test_memory_on_a_file_does_not_grow_with_the_rows(tmp_path):
    peaks = []
    for n in (600_000, 1_800_000):
        table = visits(n)
        table.assign(patient=table.patient % 1000).to_parquet(path := tmp_path / "visits.parquet")
        tracemalloc.start()
        ff.io.independence_test(path, "x", "y", given="site", rows=ff.Groups("patient"))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
