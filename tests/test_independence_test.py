"""The test with no settings."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from fsic_fast._core._grids import cell_scores
from fsic_fast._statistics._grids import _basis
from fsic_fast._statistics._grids._combined import GridStatistic, combine
from fsic_fast._statistics._grids._ladder import ladder
from fsic_fast._statistics._grids._side import Side, stretched
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats

from asv_benchmarks.validation.problems import NULLS, PROBLEMS
from fsic_fast import independence_test
from fsic_fast._features._ranks import ranked
from fsic_fast._input._pair import as_pair

from .helpers import assert_close, assert_size, problem


def combined_null(x, y):
    pair, rng = as_pair(x, y, "raise"), np.random.default_rng(0)
    return GridStatistic(
        *(Side(ranked(pair, table, np.float32), rng, 1) for table in (pair.x, pair.y))
    )


@pytest.mark.parametrize("dx", [1, 3, 6])
def test_exact_moments_and_pvalue_match_enumeration(dx):
    x, y, _ = problem(7, dx, 2)
    null, orders = combined_null(x, y), np.array(list(itertools.permutations(range(7))), np.int32)
    for family in null.families:
        statistics = family.permuted()(orders)
        assert_close(statistics[0], family.observed, 1e-4)
        assert_close(statistics.mean(axis=0), family.means, 1e-5)
        assert_close(statistics.var(axis=0), family.variances, 1e-4)
    values = null.permuter().prepare(1)(orders)
    exact = independence_test(x, y, method=stats.PermutationMethod(np.inf), rng=0)
    assert exact.pvalue == pytest.approx(np.mean(values >= values[0] - 1e-9), abs=2 / 5040)


@pytest.mark.parametrize("dx", [1, 3])
def test_permuting_features_equals_permuting_rows(dx):
    x, y, _ = problem(300, dx, 4 - dx)
    order = np.random.default_rng(0).permutation(300).astype(np.int32)
    ladder = combined_null(x, y).families[0]
    a, b = (stretched((stats.rankdata(side, axis=0) - 0.5) / 300) for side in (x, y[order]))
    qa, qb = (np.linalg.qr(side - side.mean(axis=0))[0] for side in (a, b))
    cells = [ladder.cell(index) for index in range(len(ladder.means))]
    statistic = ladder.permuted()(order[None])[0, cells.index((0, dx, 0, 4 - dx))]
    assert statistic == pytest.approx(299 * ((qa.T @ qb) ** 2).sum(), 1e-5)


@pytest.mark.parametrize("cached_values", [0, _basis.CACHED_VALUES])
def test_blocks_and_caching_do_not_matter(monkeypatch, cached_values):
    x, y, _ = problem(3000, 3, 2, strength=0.1)
    lines, seen = _basis.Basis.lines, set()

    def watched(basis, rows, *dtype):
        seen.add((rows.start, basis._cache is not None))
        return lines(basis, rows, *dtype)

    monkeypatch.setattr(_basis.Basis, "lines", watched)
    monkeypatch.setattr(_basis, "BLOCK_VALUES", 10**9)
    whole = independence_test(x, y, rng=0)
    assert seen == {(0, True)}

    seen.clear()
    monkeypatch.setattr(_basis, "BLOCK_VALUES", 1)
    monkeypatch.setattr(_basis, "CACHED_VALUES", cached_values)
    in_blocks = independence_test(x, y, rng=0)
    assert seen == {(start, cached_values > 0) for start in range(0, 3000, 256)}
    assert in_blocks.statistic == pytest.approx(whole.statistic, rel=1e-5)


@pytest.mark.parametrize("df", [1, 2, 16, 4096])
def test_cell_tails_are_chi_squared_without_rare_values(df):
    pvalues = np.array([0.9, 0.5, 0.05, 1e-3, 1e-8, 1e-100])
    none, df = np.zeros(1), np.full(1, float(df))
    scores = cell_scores(stats.chi2.isf(pvalues, df), df, 2 * df, none, none)
    ratios = special.ndtr(-scores) / pvalues
    assert np.all((ratios > 0.93) & (ratios < 1.3))


def test_combination_matches_the_cauchy_formula_and_never_underflows():
    pvalues, weights = np.array([0.3, 0.004, 0.8]), np.array([0.5, 0.2, 0.3])
    expected = stats.cauchy.logsf(weights @ stats.cauchy.isf(pvalues))
    assert combine(stats.norm.isf(pvalues), weights, -9) == pytest.approx(expected)
    far = combine(np.array([0.0, 80, -1]), weights, -9)
    assert far == pytest.approx(stats.norm.logsf(80) - np.log(0.2))


def test_increasing_maps_change_nothing():
    x, y, _ = problem(600, 3)
    assert independence_test(np.exp(x), y**3, rng=0).pvalue == independence_test(x, y, rng=0).pvalue


@pytest.mark.parametrize("d", [1, 3, 30, 200])
def test_sparse_equals_dense(d):
    x, y, _ = problem(600, d, strength=0.5)
    x = np.round(x) * (abs(x) > 1)
    expected = independence_test(x, y, rng=0).statistic
    assert independence_test(sparse.csr_array(x), y, rng=0).statistic == pytest.approx(
        expected, 1e-4
    )


@pytest.mark.parametrize(
    ("response", "words", "columns"),
    [
        (lambda x, e: x[3] + e, "rises or falls", ("x[3]", "y")),
        (lambda x, e: x[3], "rises or falls", ("x[3]", "y")),
        (lambda x, e: x[5] ** 2 + e, "U-shaped trend in y", ("x[5]", "y")),
        (lambda x, e: e * np.exp(x[1] / 2), "spread of y", ("x[1]", "y")),
        (lambda x, e: x.sum(axis=0) + e, "trend that is spread", None),
        (lambda x, e: x[0] * x[1] + e, "nonlinear pattern", None),
    ],
)
def test_the_result_says_what_was_found(response, words, columns):
    x, noise, _ = problem(2000, 8, strength=0)
    result = independence_test(x, response(x.T, noise[:, 0]), rng=0)
    assert words in result.kind
    assert words in repr(result)
    assert result.columns == columns


def test_nothing_is_described_without_evidence():
    result = independence_test(*problem(strength=0)[:2], rng=0)
    assert (result.kind, result.columns) == (None, None)


def test_categories_are_named():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(
        {"age": rng.random(900), "town": rng.choice(["Ely", "Rye", "Hay", "Par"], 900)}
    )
    y = pd.Series(rng.standard_normal(900) + (x.town == "Hay"), name="rent")
    assert independence_test(x, y, rng=0).columns == ("town=Hay", "rent")


@pytest.mark.filterwarnings("ignore:there is nothing to test")
@given(
    st.lists(st.tuples(*[st.sampled_from([0, 0, 0, 1, -3.5, 1e300])] * 7), min_size=4),
    st.integers(1, 6),
)
def test_degenerate_data_never_gives_nan(rows, cut):
    rows = np.array(rows, dtype=float)
    result = independence_test(rows[:, :cut], rows[:, cut:], rng=0)
    assert 0 < result.pvalue <= 1
    assert np.isfinite(result.statistic)


def test_strong_signals_are_still_ranked():
    x, noise = np.random.default_rng(0).standard_normal((2, 20_000))
    strong, weaker = (independence_test(x, y, rng=0).log_pvalue for y in (x, x + noise))
    assert -np.inf < strong < weaker < -1000
    assert (
        independence_test(x[:99], x[:99], method=stats.PermutationMethod(99), rng=0).pvalue == 0.01
    )


@pytest.mark.parametrize("n", [200, 5000])
def test_size_in_the_far_tail_with_rare_values(n):
    x = np.arange(n) < 4
    for overlap in range(1, 5):
        exact = stats.hypergeom.sf(overlap - 1, n, 4, 4)
        assert independence_test(x, np.roll(x, 4 - overlap), rng=0).pvalue >= 0.5 * exact


@pytest.mark.filterwarnings("ignore:there is nothing to test")
@pytest.mark.parametrize("name", NULLS)
def test_size_of_the_closed_form(name):
    rng = np.random.default_rng(0)
    assert_size(
        [independence_test(*NULLS[name](500, rng), rng=rng).pvalue for _ in range(120)], 0.05
    )


@pytest.mark.parametrize(
    ("name", "n"), [("Sin 10", 4000), ("GSign 4", 1000), ("interaction", 3000), ("blob", 4000)]
)
def test_power(name, n):
    rng = np.random.default_rng(0)
    pvalues = [independence_test(*PROBLEMS[name](n, rng), rng=rng).pvalue for _ in range(10)]
    assert np.mean(np.array(pvalues) <= 0.05) >= 0.8


def test_size_of_memory():
    x, y, _ = problem(200_000, 2)
    tracemalloc.start()
    independence_test(x, y, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6


@pytest.mark.parametrize("n", [6, 7, 8])
def test_a_perfect_line_in_a_tiny_sample(n):
    assert independence_test(np.arange(n), np.arange(n), rng=0).pvalue < 0.02


@pytest.mark.parametrize(("n", "dx", "dy"), [(300, 520, 520), (100, 13_000, 1)])
def test_power_for_one_copied_column_among_very_many(n, dx, dy):
    x, y, _ = problem(n, dx, dy, strength=0)
    y[:, -1] = x[:, -1]
    assert independence_test(x, y, rng=0).columns[0] == f"x[{dx - 1}]"


def test_plain_inputs_are_described_plainly():
    x, noise, _ = problem(1000, 5, strength=0)
    assert "trend" in independence_test(x, x, rng=0).kind
    result = independence_test(np.where(x[:, 0] > 0, "a", "b"), x[:, 0] + noise[:, 0], rng=0)
    assert result.kind == "a difference between groups"
    assert result.columns[1] == "y"


def test_empty_sparse_columns_cost_nothing():
    flag = np.arange(500) % 5 == 0
    words = sparse.csr_array((np.ones(500), (np.arange(500), 777 * flag + 9)), shape=(500, 2**22))
    assert independence_test(words, flag, rng=0).pvalue < 1e-20


@pytest.mark.parametrize("n", [1000, 200_000])
def test_size_of_a_single_coincidence(n):
    x = np.arange(n) == 0
    assert independence_test(x, x, rng=0).pvalue >= 1 / n


@pytest.mark.parametrize(("scale", "n_copies"), [(6, 1), (12, 1), (40, 1), (3, 140)])
def test_features_stay_orthonormal_on_unevenly_tied_columns(scale, n_copies):
    for rng in np.random.default_rng(0).spawn(10):
        years = np.rint(rng.exponential(scale, (1000, 1))).repeat(n_copies, axis=1)
        pair = as_pair(years, years, "raise")
        side = Side(ranked(pair, pair.x, np.float32), rng, 1)
        lines = ladder(side, side).bases[0].lines(slice(0, 1000))[0].astype(float)
        assert np.abs(lines @ lines.T - np.eye(len(lines))).max() < 2e-3
        assert np.abs(lines.sum(axis=1)).max() < 0.02
