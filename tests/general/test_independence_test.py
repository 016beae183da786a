"""The test with no settings."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from asv_benchmarks.validation import tails
from asv_benchmarks.validation.problems import NULLS, PROBLEMS
from fsic_fast import IndependenceAccumulator, independence_test
from fsic_fast._core._bins import cut, find_bins
from fsic_fast._core._shapes import shapes
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._pair import as_pair
from fsic_fast._data._sources._base import Run, Tally
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._sums import _products as _series
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._general._tail._grid import SAME_KIND_BONUS, GridStatistic
from tests import grid_reference as plain
from tests.helpers import assert_close, assert_size, problem


def run_grid(x, y):
    pair = as_pair(x, y, "raise", max_levels=MAX_GENERAL_LEVELS)
    plan = plan_grid(pair, pair, len(x))
    run = Run(plan, Tally(plan.sums(pair, 1, will_merge=False), 0, pair))
    return run, GridStatistic(run.plan.summarise(run.tally.sums, run.tally.rows), len(x))


def cell_tails(statistic):
    """Return each cell's statistic, p-value and weight."""
    x, y, summary = statistic.x, statistic.y, statistic.summary
    is_alike = summary.x.groups.kinds[x.groups, None] == summary.y.groups.kinds[y.groups]
    weights = np.outer(x.weights, y.weights) * np.where(is_alike, SAME_KIND_BONUS, 1)
    values, log_inverse_p = statistic.grid.cells(summary.covariances)
    return values, weights / weights.sum() / np.exp(log_inverse_p), weights


def members(features, groups, side):
    return [features[groups.starts[index] : groups.stops[index]] for index in side.groups]


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 3), min_size=1),
    st.integers(1, 12),
    st.sampled_from([2, 7, 96, 224]),
)
def test_bins_match_a_sorted_search(values, n_copies, n_even):
    sample = np.sort(np.outer(values, np.linspace(0.5, 1, n_copies)), axis=None)
    edges, counts = cut(sample[None], n_even, 256)
    bins = find_bins(sample[::-1, None], edges)[0, ::-1]
    assert bins.tolist() == np.searchsorted(edges[0], sample, side="right").tolist()
    assert counts[0].tolist() == np.bincount(bins, minlength=256).tolist()
    assert counts[0, 0] == 0
    # A value that fills two even bins shares its bin with no other.
    for value in sample[
        stats.rankdata(sample, "max") - stats.rankdata(sample, "min") > 3 + 2 * len(sample) / n_even
    ]:
        assert np.all(sample[bins == bins[np.argmax(sample == value)]] == value)


def test_bins_are_finer_in_the_tails():
    counts = cut(np.arange(16384.0)[None], 128, 256)[1][0]
    assert counts[:10].tolist() == [0, 1, 1, 2, 4, 8, 16, 32, 64, 128]
    assert counts[counts > 0].tolist() == counts[counts > 0][::-1].tolist()


def test_shapes_match_numerical_integration():
    values = np.random.default_rng(0).geometric(0.15, 400)
    _, bins, counts = np.unique(values, return_inverse=True, return_counts=True)
    expected = plain.column_features(values, 30, 12, 2)
    actual = shapes(counts[None] * 1.0, 30, 12, 2)[0][:, bins]
    assert_close(actual[:32], expected[:32], 1e-9)
    assert_close(actual[32:], expected[32:], 5e-3)  # the quadrature meets their corners


@pytest.mark.parametrize("decimals", [9, 0])
def test_one_pair_matches_plain_numpy(decimals):
    x, y = (side[:, 0].round(decimals) for side in problem(90, 1, strength=0.4)[:2])
    statistic, n_values = run_grid(x, y)[1], [len(set(x)), len(set(y))]
    values, pvalues, weights = cell_tails(statistic)
    left = members(plain.column_features(x, 13), statistic.summary.x.groups, statistic.x)
    right = members(plain.column_features(y, 13), statistic.summary.y.groups, statistic.y)
    assert_close(values, [[plain.cell_statistic(a, b) for b in right] for a in left], 1e-5)
    singles = [[plain.single_tail(a[0], b[0], n_values) for b in right[:4]] for a in left[:4]]
    np.testing.assert_allclose(pvalues[:4, :4], singles, rtol=5e-3)
    assert independence_test(x, y).pvalue == pytest.approx(
        plain.harmonic_pvalue(pvalues, weights), 1e-4
    )


def test_several_columns_match_plain_numpy():
    x, y, _ = problem(90, 3, 2)
    statistic = run_grid(x, y)[1]
    values = cell_tails(statistic)[0]

    def features(columns):
        own = np.array([plain.column_features(column, 2) for column in columns.T])
        pairs = [a * b for a, b in itertools.combinations(own[:, 2], 2)]
        return {
            Kind.SCORES: own[:, 0],
            Kind.COMPONENTS: np.linalg.svd(own[:, 0], full_matrices=False)[2],
            Kind.RADIUS: own[:, 1].sum(axis=0, keepdims=True),
            Kind.QUADRATIC: np.vstack([own[:, 3], pairs]),
        }

    def last(kind, groups, side):
        return np.flatnonzero(groups.kinds[side.groups] == kind)[-1]

    for (kind_x, a), (kind_y, b) in itertools.product(features(x).items(), features(y).items()):
        i = last(kind_x, statistic.summary.x.groups, statistic.x)
        j = last(kind_y, statistic.summary.y.groups, statistic.y)
        assert values[i, j] == pytest.approx(plain.cell_statistic(a, b), rel=1e-3, abs=1e-4)


def test_labels_give_pearsons_chi_squared():
    rng = np.random.default_rng(0)
    x, y = rng.choice(list("abcd"), 20_000, p=[0.1, 0.2, 0.3, 0.4]), rng.choice(list("xyz"), 20_000)
    y[:200][x[:200] == "a"] = "x"
    expected = stats.chi2_contingency(pd.crosstab(x, y))
    values, pvalues, _ = cell_tails(run_grid(x, y)[1])
    assert values[-1, -1] == pytest.approx(expected.statistic * 19_999 / 20_000)
    assert pvalues[-1, -1] == pytest.approx(expected.pvalue, rel=0.03)


@pytest.mark.parametrize("dx", [1, 3, 6])
def test_exact_means_and_pvalue_match_enumeration(dx):
    x, y, _ = problem(6, dx, min(dx, 2))
    statistic, orders = run_grid(x, y)[1], np.array(list(itertools.permutations(range(6))))
    cells = [statistic.grid.cells(c)[0] for c in statistic.summary.permuted.prepare()(orders)]
    assert_close(np.mean(cells, axis=0), np.outer(statistic.x.ranks, statistic.y.ranks), 1e-5)
    values = np.array([run_grid(x, y[order])[1].value for order in orders])
    exact = independence_test(x, y, method=stats.PermutationMethod(np.inf))
    assert exact.pvalue == pytest.approx(np.mean(values >= values[0] - 1e-5), abs=2 / 720)


def test_blocks_and_threads_do_not_matter(monkeypatch):
    x, y, _ = problem(3000, 3, 2, strength=0.1)
    whole, scatters, sizes = independence_test(x, y), _series._scatters, []

    def watched(lines, groups):
        sizes.append(lines.shape[1])
        return scatters(lines, groups)

    monkeypatch.setattr(_series, "_scatters", watched)
    monkeypatch.setattr(_series, "BLOCK_ROWS", (272, 272))
    one, two = (independence_test(x, y, workers=workers) for workers in (1, 2))
    assert sorted(set(sizes)) == [8, 272]
    assert one.statistic == two.statistic == pytest.approx(whole.statistic, rel=1e-5)


def test_threads_change_no_count():
    x, y, _ = problem(300_000, 1, strength=0.01)
    assert len({independence_test(x, y, workers=workers).statistic for workers in (1, 2, 5)}) == 1


@pytest.mark.parametrize("dx", [1, 2])
def test_a_bad_value_outside_the_sample_is_named(dx):
    x, y, _ = problem(100_000, dx)
    x[77_777, -1] = np.nan
    with pytest.raises(ValueError, match=r"x has .* value in row 77777"):
        independence_test(x, y)


@pytest.mark.parametrize("dx", [1, 2])
def test_rare_values_that_the_sample_missed_are_tested(dx):
    x, y = np.zeros((2, 1_000_000, dx))
    x[5::200_003, 0] = y[5::200_003, -1] = 1
    assert independence_test(x, y).pvalue < 1e-12


@pytest.mark.parametrize("n", [20, 60, 500])
def test_size_on_continuous_columns_is_close_to_alpha(n):
    counts = tails.rejections("Gaussian, 1+1", n, 20_000, seed=0)
    assert 0.7 < counts[0] / 20_000 / 0.05 < 1.2
    assert 0.7 < counts[1] / 20_000 / 0.01 < 1.3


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
        (lambda x, e: x[3] + e, "a rising trend", ("x[3]", "y")),
        (lambda x, e: x[3], "a rising trend", ("x[3]", "y")),
        (lambda x, e: x[5] ** 2 + e, "a bend", ("x[5]", "y")),
        (lambda x, e: e * np.exp(x[1] / 2), "a change of spread", ("x[1]", "y")),
        (lambda x, e: x.sum(axis=0) + e, "a trend", None),
        (lambda x, e: x[0] * x[1] + e, "an interaction", None),
    ],
)
def test_the_result_says_what_was_found(response, words, columns):
    x, noise, _ = problem(2000, 8, strength=0)
    result = independence_test(x, response(x.T, noise[:, 0]), rng=0)
    assert result.kind == words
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
@pytest.mark.parametrize(
    "name",
    [pytest.param(own, marks=[pytest.mark.slow] * (own == "90% zeros, 10+10")) for own in NULLS],
)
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
    assert peak < 40e6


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
    assert result.kind == "a falling trend"
    assert result.columns[1] == "y"


def test_empty_sparse_columns_cost_nothing():
    flag = np.arange(500) % 5 == 0
    words = sparse.csr_array((np.ones(500), (np.arange(500), 777 * flag + 9)), shape=(500, 2**22))
    assert independence_test(words, flag, rng=0).pvalue < 1e-20


@pytest.mark.parametrize("n", [1000, 200_000])
def test_size_of_a_single_coincidence(n):
    x = np.arange(n) == 0
    assert independence_test(x, x, rng=0).pvalue >= 1 / n


def test_a_rare_label_that_coincides_keeps_its_exact_chance():
    x = np.array(["rare"] * 3 + ["a", "b"] * 98 + ["a"])
    y = np.array(["rare"] * 3 + ["a"] * 98 + ["b"] * 99)
    assert independence_test(x, y, method="asymptotic").pvalue > stats.hypergeom.pmf(3, 200, 3, 3)


def test_columns_beyond_the_fullest_sparse_ones_still_count():
    rng = np.random.default_rng(0)
    flag = np.arange(3000) < 30
    common = sparse.random_array((3000, 4096), density=0.02, random_state=rng)
    assert independence_test(sparse.hstack([common, flag[:, None] * 1.0]), flag).pvalue < 1e-10


@pytest.mark.parametrize("is_sparse", [False, True])
def test_size_is_not_raised_by_the_rows_that_fix_the_features(is_sparse):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(3):
        x, y = rng.standard_normal((2, 2200, 500))
        if is_sparse:
            x, y = (sparse.csr_array(side * (rng.random(side.shape) < 0.003)) for side in (x, y))
        state = IndependenceAccumulator(x[:1000], y[:1000]).update(x, y)
        pvalues += [independence_test(x, y).pvalue, state.result().pvalue]
    assert min(pvalues) > 0.01


def test_one_coincidence_against_the_skew_keeps_its_chance():
    x, y = np.zeros((2, 1000))
    x[:6], y[[2, 10, 11]] = [1, 2, -1, 3, 4, 5], [-1, 1, 2]
    assert independence_test(x, y, method="asymptotic").pvalue > 1 / 1000


def test_power_for_the_difference_of_two_close_columns():
    rng = np.random.default_rng(0)
    start, duration = rng.uniform(0, 8760, 5000), rng.exponential(2, 5000)
    x, y = np.c_[start, start + duration], duration + rng.standard_normal(5000)
    assert independence_test(x, y).pvalue < 1e-6


def test_power_for_a_rare_tail_beside_another_column():
    x, other, noise = np.random.default_rng(0).standard_normal((3, 500_000))
    assert independence_test(np.c_[x, other], noise + 0.5 * (x > 3.09)).pvalue < 1e-6
