"""A finding that rests on a code for "no value" says so."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import fsic_fast as ff
from fsic_fast._cli._main import main
from fsic_fast._inference._far_values import far_in_sample

HINT = "far from the rest: -9999 in a and b."


def coded_table(n=1000, slope=0.0):
    """But for `slope`, a and b share only the rows of their code."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((n, 4)), columns=list("abcd"))
    table["b"] += slope * table.a
    table.loc[rng.random(n) < 0.05, ["a", "b"]] = -9999
    return table


def accumulated(x, y):
    return (
        ff.IndependenceAccumulator(x, y).update(x[:400], y[:400]).update(x[400:], y[400:]).result()
    )


def on_dask(table):
    return dd.from_pandas(table, npartitions=3)


CALLS = {
    "one column": lambda t: ff.independence_test(t.a, t.b),
    "several": lambda t: ff.independence_test(t[["c", "a"]], t[["b", "d"]]),
    "given": lambda t: ff.independence_test(t.a, t.b, given=t.c),
    "series": lambda t: ff.independence_test(t.a, t.b, rows=ff.TimeSeries(max_lag=2)),
    "groups": lambda t: ff.independence_test(t.a, t.b, rows=ff.Groups(np.arange(len(t)) // 9)),
    "accumulator": lambda t: accumulated(t.a, t.b),
    "accumulator of several": lambda t: accumulated(t[["c", "a"]], t[["b", "d"]]),
    "nfsic": lambda t: ff.nfsic(t.a, t.b, rng=0),
    "groupwise": lambda t: ff.groupwise(t.a, t.b, np.arange(len(t)) % 2),
    "pairwise": ff.pairwise,
    "pairwise of two": lambda t: ff.pairwise(t[["c", "a"]], t[["d", "b"]]),
    "pairwise given": lambda t: ff.pairwise(t[["a", "b", "d"]], given=t.c),
    "dask": lambda t: ff.dask.pairwise(on_dask(t)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_finding_names_the_code_only_if_it_rests_on_it(call):
    result = call(coded_table())
    text = repr(result)
    assert HINT in text
    assert "missing=['-9999'] (--missing=-9999)" in text
    assert HINT in result._repr_html_()
    assert repr(pickle.loads(pickle.dumps(result))) == text
    assert "far " not in repr(call(coded_table(slope=0.5)))


def test_the_hint_gives_the_pvalue_of_the_other_rows():
    table = coded_table()
    others = table[table.a != -9999]
    expected = f"Without those rows, p = {ff.independence_test(others.a, others.b).pvalue:.3g}."
    assert expected in repr(ff.independence_test(table.a, table.b))


def test_a_weak_finding_that_loses_a_few_rows_gets_no_hint():
    table = coded_table(slope=0.1).assign(b=lambda t: t.b.mask(t.b == -9999, t.c))
    results = [ff.independence_test(table.a[:n], table.b[:n]) for n in range(200, 1000, 40)]
    assert any(0.01 < result.pvalue < 0.05 for result in results)
    assert not any("far " in repr(result) for result in results)


def test_a_long_stream_names_the_code():
    table = coded_table(40_000)
    parts = [table[:20_000], table[20_000:]]
    assert HINT in repr(ff.independence_stream((t.a, t.b) for t in parts))
    text = repr(ff.independence_stream((t[["a", "c"]], t.b) for t in parts))
    assert f"{HINT} Without those rows, in a sample of 16,384" in text


def test_a_code_among_what_is_given_is_named():
    z, x, y = np.random.default_rng(0).standard_normal((3, 2000))
    table = pd.DataFrame(
        {"x": x + 2 * z, "y": y + 2 * z, "z": np.where(np.arange(2000) % 5, z, 999)}
    )
    assert "999 in z." in repr(ff.independence_test(table.x, table.y, given=table.z))
    assert "999 in z." in repr(ff.pairwise(table[["x", "y"]], given=table.z))


def test_codes_are_spelled_as_in_the_data():
    rng, is_coded = np.random.default_rng(0), np.arange(1000) % 10 == 0
    days = np.datetime64("2020-01-01") + rng.integers(900, size=1000)
    table = pd.DataFrame(
        {
            "born": np.where(is_coded, np.datetime64("1900-01-01"), days),
            "rain": np.where(is_coded, -9.99, 500 * rng.random(1000)).astype(np.float32),
        }
    )
    for result in (ff.independence_test(table.born, table.rain), ff.pairwise(table)):
        assert "1900-01-01 in born; -9.99 in rain." in repr(result)


def test_a_screen_marks_the_pairs_that_rest_on_the_code():
    text = repr(ff.pairwise(coded_table().assign(e=lambda t: t.a.clip(-3) + t.c)))
    assert "a and b (rests on a far value)" in text
    assert "a and e: effect size" in text


@pytest.mark.parametrize("command", [["screen"], ["detect", "--x", "a", "--y", "b"]])
def test_the_command_names_a_flag_that_works(command, tmp_path, capsys):
    coded_table().to_csv(path := tmp_path / "table.csv", index=False, float_format="%.6g")
    arguments = [command[0], str(path), *command[1:]]
    assert main(arguments) == 0
    assert HINT in capsys.readouterr().out
    assert (
        main([*arguments, "--missing=-9999", *["--nan-policy", "omit"] * (len(command) > 1)]) == 0
    )
    printed = capsys.readouterr().out
    assert "No evidence" in printed or " 0 dependent" in printed


RNG = np.random.default_rng(0)
NORMAL, AMOUNTS = RNG.standard_normal(1000), RNG.lognormal(size=1000)


@pytest.mark.parametrize(
    ("others", "codes"),
    [
        (NORMAL, [-9999, -999, 9999]),
        (NORMAL, [-1e308, 1e308]),
        (1000 * AMOUNTS, [-9.99]),
        (range(18, 91), [99]),
        (range(4), [-1]),
        (range(1, 6), [9]),
        (range(1, 6), [-2, -1, 98, 99]),
        (range(1, 6), [99, 999]),
        ([0, 1], [7]),
        ([1, 10], [999]),
    ],
)
def test_codes_are_far(others, codes):
    assert far_in_sample(np.r_[others, others, codes, codes].astype(float), is_date=False) == codes


@pytest.mark.parametrize(
    "values",
    [
        [0, 9999],
        [0, 1, 5],
        [0, 1, 2, 3, 7, 12],
        [-1, 0, 1, 2],
        range(-3, 8),
        [1, 2, 3, 4, 5, 8],
        [*range(18, 91), 97],
        [*range(1000), 1050],
        [1, 10, 100, 1000],
        np.where(NORMAL > 0, 100 + AMOUNTS, 0),
        np.minimum(AMOUNTS, 8),
        RNG.poisson(0.3, 1000),
    ],
)
def test_flags_scales_doses_zeros_ceilings_and_counts_are_not(values):
    assert far_in_sample(np.repeat(values, 3).astype(float), is_date=False) == []


def test_a_code_beyond_a_long_tail_is_far():
    x, y = np.random.default_rng(0).lognormal(4, 1, (2, 20_000))
    x[::50] = y[::50] = 9999
    assert "9999 in x and y." in repr(accumulated(x, y))


def test_a_value_that_is_not_repeated_is_no_code():
    assert far_in_sample(np.r_[NORMAL, -9999], is_date=False) == []
