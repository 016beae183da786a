"""Many given labels are additive effects, with the interactions that the data show."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg

import fsic_fast as ff
from asv_benchmarks.validation import fixed_effects as problems
from asv_benchmarks.validation.designs import outcomes
from fsic_fast._data._each_column import as_columns
from fsic_fast._data._samples import MAX_HELD_ROWS
from fsic_fast._general._adjustment import _normal_equations
from fsic_fast._general._adjustment._doubts import discounted
from fsic_fast._general._adjustment._effects import Effects, Term
from fsic_fast._general._calls._discrete_tests import DiscreteTests

pytestmark = pytest.mark.filterwarnings("error::fsic_fast.exceptions.FSICWarning")


def shops(n, levels=(40, 12, 7), slope=0.15, seed=0):
    rng = np.random.default_rng(seed)
    labels = [rng.integers(count, size=n) for count in levels]
    common = sum(rng.standard_normal(count)[own] for count, own in zip(levels, labels, strict=True))
    e, f, z = rng.standard_normal((3, n))
    table = pd.DataFrame({f"g{i}": own.astype(str) for i, own in enumerate(labels)})
    return table.assign(
        x=common + e, y=common + slope * e + f, z=z, unit=rng.integers(n // 8, size=n)
    )


LABELS = ["g0", "g1", "g2"]


@settings(max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.sampled_from([0, 8, 1500]))
def test_effects_equal_dense_least_squares(levels, most_factored):
    rng = np.random.default_rng(levels)
    counts, means, z = (
        rng.integers(4, size=150) * 1.0,
        rng.normal(size=(2, 150)),
        rng.normal(size=150),
    )
    terms = [Term(rng.integers(count, size=150)) for count in levels]
    terms.append(Term(terms[0].levels // 9, z))
    dense = np.hstack(
        [np.eye(t.n_levels)[t.levels] * (1 if t.values is None else z[:, None]) for t in terms]
    )
    roots = np.sqrt(counts)
    basis = linalg.orth(dense * roots[:, None])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_normal_equations, "MAX_FACTORED", most_factored)
        effects = Effects(terms, counts)
    np.testing.assert_allclose(
        effects.fitted(means) * roots, means * roots @ basis @ basis.T, atol=1e-3
    )
    assert effects.rank == pytest.approx(basis.shape[1], abs=8)


@pytest.mark.parametrize("name", problems.NULLS)
def test_size(name):
    pvalues = outcomes(name, problems.NULLS[name], 1000, 6, 0)[0]
    assert np.count_nonzero(pvalues <= 0.02) <= 2
    assert pvalues.min() > 1e-4


@pytest.mark.parametrize("name", problems.ALTERNATIVES)
def test_power(name):
    assert np.median(outcomes(name, problems.ALTERNATIVES[name], 1000, 5, 0)[0]) < 0.02


@pytest.mark.parametrize("columns", [LABELS, [*LABELS, "z"]])
def test_the_effect_size_is_the_partial_correlation(columns):
    table = shops(5000, slope=-0.5)
    result = ff.independence_test(table.x, table.y, given=table[columns])
    assert result.effect_size == pytest.approx(0.5 / 1.25**0.5, abs=0.04)
    assert result.direction == -1
    screen = ff.pairwise(table[["x", "y"]], given=table[columns])
    assert screen.log_pvalue[0, 1] == pytest.approx(result.log_pvalue, rel=0.01)


@pytest.mark.parametrize("columns", [LABELS, [*LABELS, "z"]])
def test_neither_order_nor_spelling_matters(columns):
    table = shops(1000)
    respelt = table.assign(g0=table.g0.map(lambda text: text[::-1] + "?"))[columns[::-1]]
    first, second = (
        ff.independence_test(table.x, table.y, given=z) for z in (table[columns], respelt)
    )
    assert first.pvalue == pytest.approx(second.pvalue, rel=1e-4)


def test_what_the_labels_determine_is_not_tested():
    table = shops(1000)
    with pytest.warns(ff.exceptions.DeterminedColumnWarning):
        assert (
            ff.independence_test(table.g0.astype(int) ** 0.5, table.y, given=table[LABELS]).pvalue
            == 1
        )


def test_labels_and_gaps_may_be_tested_too():
    table = shops(2000, slope=0.5)
    table = table.assign(
        kind=pd.qcut(table.x, 4, labels=False).astype(str), y=table.y.mask(table.z > 1)
    )
    screen = ff.pairwise(table[["kind", "y", "z"]], given=table[LABELS])
    assert screen.pvalue[0, 1] < 1e-10 < 1e-3 < screen.pvalue[0, 2]


def test_the_answer_does_not_jump_where_labels_are_no_longer_crossed():
    table = shops(2000, (20, 11), slope=0.2)
    logs = [
        ff.independence_test(table.x[:n], table.y[:n], given=table[:n][["g0", "g1"]]).log_pvalue
        for n in (1990, 2000)
    ]
    assert logs[0] == pytest.approx(logs[1], rel=0.25)


@pytest.mark.parametrize("n_zeros", [1000, 1800])
def test_the_answer_does_not_jump_with_the_zeros(n_zeros):
    rng = np.random.default_rng(0)
    (e, f), amounts, logs = rng.standard_normal((2, 2000)), rng.exponential(size=2000), []
    for count in (n_zeros - 1, n_zeros, n_zeros + 1):
        z = amounts * (np.arange(2000) * 7 % 2000 >= count)
        logs.append(ff.independence_test(z + e, z + f + e * (z > 0), given=z).log_pvalue)
    assert max(logs) < -5
    assert max(logs) == pytest.approx(min(logs), rel=0.2)


def test_the_allowance_for_a_poor_fit_grows_gradually():
    misfits = np.linspace(0, 4, 400)
    logs = discounted(np.full((400, 400), -18.0), misfits, misfits, 1000).diagonal()
    assert (logs[0], logs[-1]) == (-18, 0)
    assert 0 <= np.diff(logs).min() <= np.diff(logs).max() < 0.5


DESIGNS = {
    "one label": lambda get: {"given": get("g0")},
    "whole numbers": lambda get: {"given": get("unit")},
    "fixed effects": lambda get: {"given": get(LABELS)},
    "Groups": lambda get: {"rows": ff.Groups(get("unit"))},
    "both": lambda get: {"given": get(LABELS), "rows": ff.Groups(get("unit"))},
    "a number": lambda get: {"given": get(["g2", "z"])},
}


def assert_agree(found, expected):
    np.testing.assert_array_equal(found.n_samples, expected.n_samples)
    np.testing.assert_allclose(found.log_pvalue, expected.log_pvalue, rtol=0.05)
    np.testing.assert_allclose(found.effect_size, expected.effect_size, atol=0.01)


@pytest.mark.parametrize("n", [2000, MAX_HELD_ROWS + 5000])
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_dask_and_files_agree_with_the_table(design, n, tmp_path):
    table = shops(n, (200, 12, 7), slope=0.1)
    table.loc[::41, "y"] = np.nan
    frame, options = dd.from_pandas(table, npartitions=6), {"nan_policy": "omit"}
    expected = ff.independence_test(table.x, table.y, **design(table.get), **options)
    found = ff.dask.independence_test(frame.x, frame.y, **design(frame.__getitem__), **options)
    assert_agree(found, expected)
    if "g1" in getattr(design(table.get).get("given"), "columns", ()):
        table.to_parquet(path := tmp_path / "shops.parquet")
        assert_agree(
            ff.io.independence_test(path, "x", "y", **design(lambda n: n), **options), expected
        )
        assert_agree(
            ff.dask.pairwise(frame[["x", "y"]], **design(frame.__getitem__)),
            ff.pairwise(table[["x", "y"]], **design(table.get)),
        )


@pytest.mark.slow
def test_a_cluster_agrees_with_the_table_after_a_shuffle():
    from distributed import Client

    table = shops(MAX_HELD_ROWS + 5000, (200, 12, 7), slope=0.05)
    expected = ff.independence_test(table.x, table.y, **DESIGNS["both"](table.get))
    with (
        warnings.catch_warnings(action="ignore"),
        Client(n_workers=2, dashboard_address="127.0.0.1:0"),
    ):
        frame = dd.from_pandas(table, npartitions=9).shuffle("unit")
        found = ff.dask.independence_test(frame.x, frame.y, **DESIGNS["both"](frame.__getitem__))
    assert found.log_pvalue == pytest.approx(expected.log_pvalue, rel=0.1)


def test_dask_refuses_what_does_not_pair():
    frame = dd.from_pandas(shops(1000), npartitions=3)
    with pytest.raises(TypeError, match="given must be a Dask"):
        ff.dask.independence_test(frame.x, frame.y, given=np.zeros(1000))
    with pytest.raises(ValueError, match="given has 500 rows"):
        ff.dask.independence_test(frame.x, frame.y, given=dd.from_pandas(shops(500).g0))
    with pytest.raises(ValueError, match="x and Groups are not shuffled together"):
        ff.dask.independence_test(frame.x, frame.y, rows=ff.Groups(frame.shuffle("g0").unit))


@settings(max_examples=40, deadline=None)
@given(st.integers(2, 4), st.booleans(), st.booleans(), st.integers(1, 3), st.integers(0, 99))
def test_a_table_of_counts_gives_the_pvalue_of_the_screen(
    size, x_is_label, y_is_label, width, seed
):
    rng = np.random.default_rng(seed)
    z, (e, f) = rng.integers(3, size=(3000, width)), rng.standard_normal((2, 3000))
    shift = rng.standard_normal((3,) * width)[tuple(z.T)]
    x, y = (pd.qcut(shift + own, size, labels=False) for own in (e, f + seed % 3 * e / 10))
    table = pd.DataFrame(z).assign(
        x=x.astype(str) if x_is_label else x, y=y.astype(str) if y_is_label else y
    )
    tests = DiscreteTests(as_columns(table, "x").read_all(), 3000)
    found = tests.log_pvalue(width, width + 1, tuple(range(width)))
    expected = ff.pairwise(table.x, table.y, given=z, rows="independent").log_pvalue.item()
    assert found == pytest.approx(
        expected, rel=0.15 if x_is_label or y_is_label else 1e-3, abs=0.01
    )
