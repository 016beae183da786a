"""The compiled small test equals the test in steps, or leaves the sample to it."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fsic_fast as ff
from fsic_fast._core._bins import MAX_BINS, count_pairs, cut
from fsic_fast._core._columns import column_codes, column_ranges, column_values
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._pair import as_pair
from fsic_fast._general._bins._bins import no_extremes
from fsic_fast._general._calls._concluding import Describe
from fsic_fast._general._calls._on_grids import run_in_steps
from fsic_fast._inference._method import PValueMethod

pytestmark = pytest.mark.filterwarnings("ignore::fsic_fast.exceptions.ConstantInputWarning")
COLUMNS = {
    "normal": lambda z: z,
    "rounded": lambda z: z.round(1),
    "whole": lambda z: (10 * z).round(),
    "flag": lambda z: z > 0.3,
    "rare flag": lambda z: z > 2,
    "mostly zero": lambda z: np.maximum(z - 0.5, 0),
    "infinite": lambda z: np.where(np.abs(z) > 2, z * np.inf, z),
    "far code": lambda z: np.where(z > 1.3, 999, z),
    "label": lambda z: pd.Series((2 * z).round().astype(str)),
    "ordered": lambda z: pd.Series(pd.cut(z, 6)).cat.rename_categories(str),
    "gaps": lambda z: np.where(np.arange(len(z)) % 9 == 4, np.nan, z),
    "copied": lambda z: z[np.arange(len(z)) * 7 % (len(z) // 2)],
    "walk": np.cumsum,
}


def in_steps(x, y, is_vouched=False):
    pair = as_pair(x, y, "omit", max_levels=MAX_GENERAL_LEVELS)
    return run_in_steps(pair, is_vouched, PValueMethod.of(None, 0), 1, Describe.ALWAYS)


def assert_same(found, expected):
    assert found.log_pvalue == pytest.approx(expected.log_pvalue, rel=1e-7, abs=1e-7)
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-7, abs=1e-7)
    assert found.confidence_interval() == pytest.approx(expected.confidence_interval(), rel=1e-6)
    assert found.regions() == expected.regions()
    assert found._lines() == expected._lines()
    for name in ("n_samples", "n_omitted", "method", "row_model", "kind", "columns", "direction"):
        assert getattr(found, name) == getattr(expected, name)


@settings(max_examples=150, deadline=None)
@given(
    st.sampled_from(list(COLUMNS)),
    st.sampled_from(list(COLUMNS)),
    st.sampled_from([19, 20, 64, 200, 1500]),
    st.sampled_from([0, 0.5]),
    st.booleans(),
    st.integers(0, 999),
)
def test_it_equals_the_test_in_steps(left, right, n, slope, is_vouched, seed):
    a, b = np.random.default_rng(seed).standard_normal((2, n))
    x, y = COLUMNS[left](a), COLUMNS[right](b + slope * a)
    rows = "independent" if is_vouched else None
    found = ff.independence_test(x, y, rows=rows, nan_policy="omit", rng=0)
    assert_same(found, in_steps(x, y, is_vouched))


@pytest.mark.parametrize("n", [200, 5000, 16_384, 16_385])
@pytest.mark.parametrize("name", ["normal", "flag"])
def test_plain_columns_are_settled_up_to_the_limit(name, n):
    a, b = np.random.default_rng(1).standard_normal((2, n))
    x, y = COLUMNS[name](a), b + 0.5 * a
    found = ff.independence_test(x, y, nan_policy="omit")
    assert bool(found._find) == (n <= 16_384)
    assert_same(found, in_steps(x, y))


def test_a_result_outlives_its_input_and_its_pickle_holds_no_rows():
    x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    y = x + noise
    expected, found = in_steps(x, y), ff.independence_test(x, y)
    middle, x[:], y[:] = np.sort(x)[995:1006].copy(), 0, 0
    saved = pickle.dumps(found)
    assert sum(value.tobytes() in saved for value in middle) <= 2  # the ends of a bin
    for own in (found, copy.copy(found), pickle.loads(saved)):
        assert_same(own, expected)


@pytest.mark.parametrize("workers", [1, 3])
def test_each_group_of_a_batch_is_the_single_test(workers):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(-30, 30), rng.choice([3, 15, 60, 61, 200], 60)))
    x, noise = rng.standard_normal((2, len(groups)))
    x = np.where(groups % 3 == 0, x.round(1), np.where(groups % 7 == 0, 1, x))
    y = noise + x * (groups % 2)
    result = ff.groupwise(x, y, groups, rng=0, workers=workers)
    for i, group in enumerate(result.groups):
        if group not in result.reasons:
            single = ff.independence_test(x[groups == group], y[groups == group], rng=0)
            for name in ("statistic", "log_pvalue", "effect_size", "direction", "n_samples"):
                assert getattr(result, name)[i] == getattr(single, name)
    assert np.isnan(result.statistic).sum() == len(result.reasons) > 5


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64, np.uint64])
def test_whole_groups_keep_their_labels(dtype):
    limits, values = np.iinfo(dtype), np.random.default_rng(0).standard_normal((2, 600))
    for labels in ([limits.min, limits.max], [limits.max - 100, limits.max]):
        result = ff.groupwise(*values, np.resize(np.array(labels, dtype), 600))
        assert (result.groups.tolist(), result.groups.dtype) == (labels, dtype)


SPREADS = {
    "normal": lambda z: z,
    "heavy": lambda z: np.sinh(3 * z),
    "far apart": lambda z: z + 1e9 * (z > 0),
    "tied": lambda z: z.round(1),
    "offset": lambda z: 1e15 + 100 * z,
    "tiny": lambda z: 1e-310 * z,
    "huge": lambda z: 3e307 * z,
    "infinite": COLUMNS["infinite"],
}


@pytest.mark.parametrize("spread", SPREADS.values(), ids=SPREADS)
def test_long_columns_get_the_bins_of_a_search(spread):
    values = spread(np.random.default_rng(0).standard_normal(9001))
    edges = cut(np.sort(values[None, :3000]), 224, MAX_BINS)[0]
    values[-200:] = edges[0, :200].clip(max=1e308)
    expected = edges[0].searchsorted(values.clip(max=np.finfo(float).max), "right")
    table = np.zeros((MAX_BINS, MAX_BINS))
    sums = table, no_extremes(2, MAX_BINS), np.zeros(MAX_BINS)
    assert count_pairs(values, edges[0], values[::-1], edges[0], *sums, 0, 1)
    np.testing.assert_array_equal(table.sum(axis=0), np.bincount(expected, minlength=MAX_BINS))
    values[::97], expected[::97] = np.nan, MAX_BINS - 1
    np.testing.assert_array_equal(column_codes([values], len(values), edges)[0], expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1, 1), (7, 17), (4200, 35)])
def test_passes_over_columns_equal_numpy(shape, order):
    table = np.asarray(np.random.default_rng(0).standard_normal(shape), order=order)
    table[1::3, ::2] = np.nan
    columns, n = list(table.T), len(table)
    expected = np.nanmin(table, axis=0), np.nanmax(table, axis=0), np.isfinite(table).sum(axis=0)
    np.testing.assert_array_equal(column_ranges(columns, n).T, expected)
    for rows in (slice(None, None, 3), np.array([n - 1, 0]), np.empty(0, int)):
        np.testing.assert_array_equal(column_values(columns, n, rows), table[rows].T)
