"""FSIC, HSIC and RDC: their statistics and their nulls."""

import itertools
import json
import operator
import tracemalloc
from functools import partial, reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse, stats

import fsic_fast as ff
from asv_benchmarks.validation.problems import NULLS
from fsic_fast._data._pair import as_pair
from fsic_fast._inference._cross import CrossMoments
from fsic_fast._inference._tails import log_largest_root_tail, log_weighted_chi2_tail
from fsic_fast._published._features._approximations import draw_features
from fsic_fast._published._features._maps import FeatureRows, cross_moments
from fsic_fast._published._features._ranks import ranked
from fsic_fast._published._statistics import _exact_hsic
from fsic_fast._published._statistics._canonical import CanonicalCorrelation
from tests import reference
from tests.helpers import assert_close, assert_size, problem, sampled

UNIT = {"kernel_x": ff.Gaussian(1), "kernel_y": ff.Gaussian(1)}
BASELINES = {
    "fsic": ff.fsic,
    "hsic": ff.hsic,
    "nystrom": partial(ff.hsic, approximation="nystrom", n_components=20),
    "fourier": partial(ff.hsic, approximation="fourier", n_components=20),
    "rdc": partial(ff.rdc, n_components=5),
}


def grams(x, y):
    return reference.gaussian(x, x, 1), reference.gaussian(y, y, 1)


def test_hsic_agrees_with_the_authors_code(outside_file):
    for case in json.loads(outside_file("authors_values.json").read_text()):
        kernels = {f"kernel_{side}": ff.Gaussian(case[f"bandwidth_{side}"]) for side in "xy"}
        expected = case["hsic"] * (1 - 1 / len(case["x"])) ** 2
        assert_close(ff.hsic(case["x"], case["y"], **kernels).statistic, expected)


def test_nystrom_matches_a_dense_computation():
    x, y, _ = problem(30_000, 3, 2)
    seen = {}

    def recording(a, b):
        seen[b.shape[1]] = b
        return reference.gaussian(a, b, 1)

    options = {"approximation": "nystrom", "n_components": 12, "rng": 0}
    ff.hsic(x, y, kernel_x=recording, kernel_y=recording, **options)
    a, b = (
        np.linalg.solve(
            np.linalg.cholesky(reference.gaussian(z, z, 1)), reference.gaussian(z, rows, 1)
        )
        for z, rows in ((seen[3], x), (seen[2], y))
    )
    expected = (np.cov(a, b, bias=True)[:12, 12:] ** 2).sum()
    assert_close(ff.hsic(x, y, **UNIT, **options).statistic, expected, 1e-9)


def test_nystrom_on_all_rows_is_exact():
    x, y, _ = problem(60, 3, 3)
    assert_close(
        ff.hsic(x, y, **UNIT, approximation="nystrom").statistic, reference.hsic(*grams(x, y))
    )


def test_fourier_hsic_and_canonical_correlation_match_dense_computations():
    x, y, _ = problem(700, 3, 2)
    pair = as_pair(x, y, "raise")
    features = draw_features(pair, (None, None), "fourier", 9, np.random.default_rng(0))
    a, b = (
        (2 / 9) ** 0.5 * np.cos((rows - waves.centre) @ waves.frequencies + waves.phases)
        for rows, waves in zip((x, y), features, strict=True)
    )
    result = ff.hsic(x, y, approximation="fourier", n_components=9, rng=0)
    assert_close(result.statistic, reference.hsic(a @ a.T, b @ b.T), 1e-9)
    expected = np.cos(linalg.subspace_angles(a - a.mean(0), b - b.mean(0)).min())
    rows = FeatureRows(pair, *features, 1)
    assert_close(CanonicalCorrelation(cross_moments(rows), rows).value, expected, 1e-9)


def test_rdc_is_that_correlation_on_ranks():
    x, y, _ = problem(700, 3, 2)
    copula = as_pair(*((stats.rankdata(side, axis=0) - 0.5) / 700 for side in (x, y)), "raise")
    features = draw_features(copula, (None, None), "fourier", 20, np.random.default_rng(0))
    a, b = FeatureRows(copula, *features, 1).centred()
    bases = [np.linalg.svd(side, full_matrices=False)[:2] for side in (a, b)]
    a, b = (vectors[:, values**2 > 1e-9 * values[0] ** 2] for vectors, values in bases)
    assert_close(ff.rdc(np.exp(x), y**3, rng=0).statistic, np.linalg.norm(a.T @ b, 2), 1e-6)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=5), st.sampled_from([0, 1e6]))
def test_cross_moments_merge_to_those_of_all_rows(sizes, offset):
    rng = np.random.default_rng(sizes)
    blocks = [offset + i + rng.exponential(size=(5, size)) for i, size in enumerate([2, *sizes])]
    centred = np.hstack(blocks) - np.hstack(blocks).mean(axis=1, keepdims=True)
    a, b = centred[:2], centred[2:]
    total = reduce(operator.add, (CrossMoments.of(block[:2], block[2:]) for block in blocks))
    assert_close(total.cross, a @ b.T, 1e-8)
    assert_close(total.y.squares, b @ b.T, 1e-8)
    assert_close(total.x.fourths, ((a**2).sum(axis=0) ** 2).sum(), 1e-8)


def test_ranks_with_ties_dense_and_sparse():
    x = np.random.default_rng(0).choice([-2.0, -1, 0, 0, 0, 3, 4.5], (50, 6))
    x[:, 4], x[:, 5] = 0, abs(x[:, 5]) + 1
    pair, expected = (
        as_pair(x, sparse.csr_array(x), "raise"),
        (stats.rankdata(x, axis=0) - 0.5) / 50,
    )
    assert_close(ranked(pair, pair.x).take(slice(None)), expected)
    shifted = ranked(pair, pair.y).take(slice(None)).toarray()
    assert_close(shifted - shifted[0], expected - expected[0])


@pytest.mark.parametrize("stored_rows", [0, 2048])
def test_hsic_null_matches_enumeration(stored_rows, monkeypatch):
    monkeypatch.setattr(_exact_hsic, "MAX_STORED_ROWS", stored_rows)
    x, y, _ = problem(6)
    K, L = grams(x, y)
    values = np.array(
        [36 * reference.hsic(K, L[np.ix_(p, p)]) for p in itertools.permutations(range(6))]
    )
    null = _exact_hsic.exact_hsic(
        as_pair(x, y, "raise"), tuple(UNIT.values()), np.random.default_rng(0), 1
    )
    assert_close([null.mean, null.deviation], [values.mean(), values.std()])
    result = ff.hsic(x, y, **UNIT, method=stats.PermutationMethod(np.inf))
    assert result.pvalue == pytest.approx(np.mean(values >= values[0] * (1 - 1e-12)))


@pytest.mark.parametrize("test", BASELINES.values(), ids=BASELINES)
@pytest.mark.parametrize("strength", [0.1, 0.14])
def test_closed_form_agrees_with_permutations(test, strength):
    x, y, _ = problem(600, strength=strength)
    closed = test(x, y, method="asymptotic", rng=0).pvalue
    permuted = test(x, y, method=stats.PermutationMethod(3999), rng=0).pvalue
    assert closed == pytest.approx(permuted, rel=0.3, abs=3 * (permuted / 4000) ** 0.5)


@pytest.mark.parametrize("x", [0.3, 2.6, 2.61, 8, 40, 3000])
def test_weighted_chi_squared_tail(x):
    """With two degrees of freedom each, the sum is of exponentials, and its tail is known."""
    expected = -x / 2 + np.log((1 - 0.3 * np.exp(x / 2 - x / 0.6)) / 0.7)
    actual = log_weighted_chi2_tail(np.array([1, 0.3]), np.array([2.0, 2]), x)
    assert actual == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(("p", "q"), [(1, 4), (2, 2), (7, 3), (20, 20)])
def test_largest_root_tail(p, q):
    roots = np.linalg.norm(np.random.default_rng(0).standard_normal((30_000, p, q)), 2, (1, 2)) ** 2
    for alpha in (0.2, 0.05, 0.01):
        tail = np.exp(log_largest_root_tail(p, q, np.quantile(roots, 1 - alpha)))
        assert 0.85 * alpha < tail < 1.2 * alpha


@pytest.mark.filterwarnings("ignore:there is nothing to test")
@pytest.mark.parametrize("test", BASELINES.values(), ids=BASELINES)
@pytest.mark.parametrize(
    "name", sampled(["1% ones in both", "Cauchy, lognormal", "90% zeros, 10+10"])
)
def test_size(test, name):
    rng = np.random.default_rng(0)
    assert_size([test(*NULLS[name](150, rng), rng=rng).pvalue for _ in range(200)], 0.05)


@pytest.mark.parametrize("test", BASELINES.values(), ids=BASELINES)
@pytest.mark.parametrize("n", [200, 3000])
def test_size_in_the_far_tail_with_rare_values(test, n):
    x = np.arange(n) < 4
    for overlap in range(1, 5):
        exact = stats.hypergeom.sf(overlap - 1, n, 4, 4)
        assert test(x, np.roll(x, 4 - overlap), rng=0).pvalue >= 0.5 * exact


@pytest.mark.parametrize("approximation", [None, "nystrom", "fourier"])
def test_size_of_memory(approximation):
    x, y, _ = problem(12_000)
    tracemalloc.start()
    ff.hsic(x, y, approximation=approximation, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        (9, {"approximation": "nys"}, "approximation must be one of"),
        (9, {"n_components": 5}, "n_components needs approximation"),
        (9, {"approximation": "fourier", "n_components": 10**6}, "n_components must be from"),
        (200_001, {}, 'Use approximation="nystrom"'),
    ],
)
def test_bad_options(n, options, message):
    with pytest.raises(ValueError, match=message):
        ff.hsic(np.arange(n), np.arange(n), **options)


@pytest.mark.parametrize(("seed", "n", "width"), [(64, 100, 0.9), (1438, 300, 0.8)])
def test_a_kernel_so_narrow_that_one_pair_of_rows_decides(seed, n, width):
    """These independent samples have one pair that is close on both sides."""
    x, y = np.random.default_rng(seed).normal(size=(2, n, 20))
    kernel = ff.Gaussian(width)
    assert ff.hsic(x, y, kernel_x=kernel, kernel_y=kernel, rng=0).pvalue > 1e-4


@pytest.mark.parametrize("approximation", [None, "nystrom"])
@pytest.mark.parametrize(
    ("kernel", "scale", "message"),
    [
        (lambda a, b: np.exp(-((a - b.T - 1) ** 2)), 1, "symmetric"),
        (lambda a, b: np.abs(a - b.T), 1, "positive semi-definite"),
        (ff.Polynomial(10), 1e4, "too large"),
        (ff.Polynomial(10, 0), 1e-5, "too small"),
    ],
)
def test_unusable_kernels_are_refused(kernel, scale, message, approximation):
    x, y = scale * np.random.default_rng(0).standard_normal((2, 300))
    with pytest.raises(ValueError, match=message):
        ff.hsic(x, y, kernel_x=kernel, kernel_y=kernel, approximation=approximation)


def test_very_wide_sparse_input_is_refused_at_once():
    with pytest.raises(ValueError, match="drop rare columns, or use nfsic"):
        ff.hsic(sparse.eye_array(300, 2**20), np.arange(300))
