"""Rows are paired by position, unless their labels ask for another pairing."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import fsic_fast as ff
from fsic_fast.causal import dowhy_test

N = 60
X, Y, Z = (pd.Series(line) for line in np.random.default_rng(0).standard_normal((3, N)))
LABELS = pd.Series(np.arange(N) % 12)
REFUSAL = r"same row labels in another order.*align.*drop the labels"


def shuffled(series):
    return series.sample(frac=1, random_state=0)


def statistic(x, y):
    return ff.fsic(x, y, rng=0).statistic


PAIR_CALLS = {
    "independence_test": ff.independence_test,
    "pairwise": ff.pairwise,
    "groupwise": lambda x, y: ff.groupwise(x, y, LABELS.to_numpy()),
    "nfsic": ff.nfsic,
    "fsic": ff.fsic,
    "hsic": ff.hsic,
    "rdc": ff.rdc,
    "random_locations": ff.random_locations,
    "optimize_locations": ff.optimize_locations,
    "independence_stream": lambda x, y: ff.independence_stream([(X, Y), (x, y)]),
    "nfsic_stream": lambda x, y: ff.nfsic_stream([(x, y)]),
    "IndependenceAccumulator": lambda x, y: ff.IndependenceAccumulator(x, y).update(x, y),
    "NFSICAccumulator": lambda x, y: ff.NFSICAccumulator(ff.random_locations(X, Y)).update(x, y),
    "witness": lambda x, y: ff.plot.witness(x, y, ff.nfsic(X, Y, locations="random")),
    "dowhy_test": dowhy_test,
}
THIRD_INPUTS = {
    "given": lambda x, y, third: ff.independence_test(x, y, given=third),
    "Groups": lambda x, y, third: ff.independence_test(x, y, rows=ff.Groups(third)),
    "pairwise given": lambda x, y, third: ff.pairwise(x, y, given=third),
    "pairwise Groups": lambda x, y, third: ff.pairwise(x, y, rows=ff.Groups(third)),
    "groups": ff.groupwise,
}


@pytest.mark.parametrize("name", PAIR_CALLS)
def test_every_call_refuses_another_order(name):
    with pytest.raises(ValueError, match=f"x and y have the {REFUSAL}"):
        PAIR_CALLS[name](X.to_frame(), shuffled(Y))


@pytest.mark.parametrize("name", THIRD_INPUTS)
def test_any_two_inputs_are_compared(name):
    third = name.split()[-1]
    for x in (X.to_numpy(), X.set_axis(X.index + N)):
        with pytest.raises(ValueError, match=f"y and {third} have the {REFUSAL}"):
            THIRD_INPUTS[name](x, Y, shuffled(LABELS))


def test_given_is_compared_with_groups():
    with pytest.raises(ValueError, match=f"given and Groups have the {REFUSAL}"):
        ff.independence_test(X.array, Y.array, given=Z, rows=ff.Groups(shuffled(LABELS)))


INDEXES = {
    "text": pd.Index([f"id{row}" for row in range(N)]),
    "dates": pd.date_range("2020", periods=N, tz="UTC"),
    "periods": pd.period_range("2020", periods=N, freq="M"),
    "repeats": pd.Index(np.arange(N) // 5),
    "gaps": pd.Index([np.nan, *range(1, N)]),
    "categories": pd.CategoricalIndex(np.arange(N) // 2),
    "intervals": pd.interval_range(0, N),
    "levels": pd.MultiIndex.from_product([range(6), range(10)], names=["firm", "year"]),
    "unnamed levels": pd.MultiIndex.from_product([list("abcdef"), range(10)]),
}


@pytest.mark.parametrize("name", INDEXES)
def test_every_kind_of_index_is_read(name):
    x, y = X.set_axis(INDEXES[name]), Y.set_axis(INDEXES[name].copy(deep=True))
    assert statistic(x, y) == statistic(X.array, Y.array)
    with pytest.raises(ValueError, match=REFUSAL):
        statistic(x, y.iloc[::-1])
    with pytest.warns(RuntimeWarning, match="paired by position"):
        assert statistic(x.iloc[1:], y.iloc[:-1]) == statistic(X.array[1:], Y.array[:-1])


def test_both_ways_out_work():
    y = shuffled(Y)
    assert statistic(*X.align(y, join="inner", axis=0)) == statistic(X.array, Y.array)
    assert statistic(X, y.reset_index(drop=True)) == statistic(X.array, y.array)


def test_levels_are_matched_by_name():
    x, y = (side.set_axis(INDEXES["levels"]) for side in (X, Y))
    for same in (y.swaplevel(), y.droplevel("year")):
        assert statistic(x, same) == statistic(X, Y)
        with pytest.raises(ValueError, match=REFUSAL):
            statistic(x, same.iloc[::-1])


def test_indexes_with_no_label_in_common_say_nothing():
    assert statistic(X[:30], X[30:]) == statistic(X.array[:30], X.array[30:])
    for index in INDEXES["text"], INDEXES["dates"], INDEXES["levels"]:
        assert statistic(X, Y.set_axis(index)) == statistic(X, Y)


def test_sides_that_lost_different_rows_are_refused():
    with pytest.raises(ValueError, match=r"stand in different rows.*row 5 is 6 in one and 5 in"):
        statistic(X.drop(5), Y.drop(40))


def test_a_split_against_a_reset_index_gets_one_warning():
    x, y, z = (shuffled(side)[:40] for side in (X, Y, Z))
    with pytest.warns(RuntimeWarning, match="paired by position") as caught:
        found = ff.independence_test(x, y.reset_index(drop=True), given=z)
    assert len(caught) == 1
    assert found.statistic == ff.independence_test(x, y, given=z).statistic


def test_unequal_lengths_keep_their_own_error():
    with pytest.raises(ValueError, match="given has 59 rows"):
        ff.independence_test(X, Y, given=shuffled(Z)[1:])


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.permutations([0, 0, 1, 1, 2, 3]))
def test_only_the_same_order_passes(order):
    x, y = X[:6].set_axis([0, 0, 1, 1, 2, 3]), Y[:6].set_axis(order)
    if order == x.index.tolist():
        assert ff.pairwise(x, y).n_samples == 6
    else:
        with pytest.raises(ValueError, match=REFUSAL):
            ff.pairwise(x, y)


def test_xarray_labels_its_first_dimension():
    x = xr.DataArray(np.column_stack([X, Z]), {"row": X.index, "part": ["a", "b"]})
    for y in (x[::-1], shuffled(Y)):
        with pytest.raises(ValueError, match=REFUSAL):
            statistic(x, y)
    assert statistic(*xr.align(x, x[::-1])) == statistic(x.values, x.values)
    assert statistic(x, x[::-1].drop_vars("row")) == statistic(x.values, x.values[::-1])
