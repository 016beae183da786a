"""The three null distributions, and the choice among them."""

import itertools
import math
from collections import Counter
from functools import partial

import numpy as np
import pytest
from scipy import stats

from asv_benchmarks.validation.problems import NULLS
from fsic_fast import Gaussian, Locations, NFSICAccumulator, fsic, hsic, independence_test, nfsic
from fsic_fast._core._permutations import random_orders
from fsic_fast._inference._tails import log_chi2_tail
from tests import reference
from tests.helpers import assert_close, assert_size, problem, reference_features, sampled


@pytest.mark.parametrize("whiten", ["null", "sample"])
@pytest.mark.parametrize("ties", [False, True])
def test_enumeration_matches_numpy(whiten, ties):
    x, y, locations = problem(6, n_locations=2)
    y = 1.0 * (y > np.median(y)) if ties else y
    K, L = reference_features(x, y, locations)
    values = [reference.statistic(K, L[:, p], whiten) for p in itertools.permutations(range(6))]
    method = stats.PermutationMethod(n_resamples=np.inf)
    result = nfsic(x, y, locations=locations, whiten=whiten, method=method)
    assert result.pvalue == pytest.approx(np.mean(np.array(values) >= values[0] * (1 - 1e-9)))


@pytest.mark.parametrize("whiten", ["null", "sample"])
@pytest.mark.parametrize("n_locations", [3, 19])
def test_random_permutations_match_numpy(whiten, n_locations):
    x, y, locations = problem(301, 3, 3, n_locations, strength=0.1)
    K, L = reference_features(x, y, locations)
    rng = np.random.default_rng(0)
    values = [reference.statistic(K, rng.permutation(L, axis=1), whiten) for _ in range(2000)]
    expected = np.mean(np.array(values) >= reference.statistic(K, L, whiten))
    result = nfsic(
        x, y, locations=locations, whiten=whiten, method=stats.PermutationMethod(), rng=0
    )
    assert result.pvalue == pytest.approx(expected, abs=0.04)


def test_null_covariance_is_the_exact_covariance_under_permutation():
    x, y, locations = problem(6, n_locations=3)
    K, L = reference_features(x, y, locations)
    orders = itertools.permutations(range(6))
    witnesses = np.array([reference.witness_and_covariance(K, L[:, p])[0] for p in orders])
    moments = NFSICAccumulator(locations).update(x, y)._tally.sums
    assert_close(moments.estimates().null_covariance, 6 * np.cov(witnesses.T, bias=True))
    zscores = nfsic(x, y, locations=locations).zscores
    assert_close(zscores, witnesses[0] / witnesses.std(axis=0))


@pytest.mark.parametrize("n", [4, 5])
def test_shuffles_are_uniform(n):
    seeds = np.random.default_rng(0).integers(2**64, size=60_000, dtype=np.uint64)
    counts = Counter(map(tuple, random_orders(seeds, n, 1).tolist()))
    assert set(counts) == set(itertools.permutations(range(n)))
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize("shape", [1, 5, 128, 30_000])
@pytest.mark.parametrize("distance", [0, 5, 36, 40, 700, 1e6])
def test_log_tail_matches_the_poisson_sum(shape, distance):
    x = shape + distance * shape**0.5
    expected = np.logaddexp.reduce(stats.poisson.logpmf(np.arange(shape), x))
    assert log_chi2_tail(2 * shape, 2 * x) == pytest.approx(expected, rel=1e-9)


def test_the_default_picks_each_null_where_it_belongs():
    x, y, locations = problem(100_000, strength=0)
    narrow = Locations(locations.v, locations.w, Gaussian(0.05), Gaussian(0.05))
    assert nfsic(x, y, locations=locations).method == "asymptotic"
    assert nfsic(x, y, locations=narrow).method == "conservative"
    assert nfsic(x[:80], y[:80], locations=locations, rng=0).method == "permutation"
    assert NFSICAccumulator(locations).update(x[:80], y[:80]).result().method == "conservative"


def test_strong_signals_are_still_ranked():
    x, noise = np.random.default_rng(0).standard_normal((2, 1_000_000))
    strong, weaker = (nfsic(x, y, locations="random", rng=0) for y in (x, x + noise))
    assert -math.inf < strong.log_pvalue < weaker.log_pvalue < -1000
    assert "Strong evidence that x and y are dependent" in repr(strong)
    method = stats.PermutationMethod(99)
    assert nfsic(x[:99], x[:99], locations="random", method=method, rng=0).pvalue == 0.01


def test_small_samples_reach_below_the_floor_of_permutations():
    x = np.random.default_rng(0).standard_normal(150)
    assert nfsic(x, x, locations="random", rng=0).pvalue < 1e-8


@pytest.mark.parametrize("make_seed", [int, np.random.RandomState, np.random.default_rng])
def test_the_seed_of_a_permutation_method_is_used(make_seed):
    x, y, locations = problem(60, strength=0)
    methods = (stats.PermutationMethod(random_state=make_seed(seed)) for seed in (1, 1, 2))
    first, again, other = (nfsic(x, y, locations=locations, method=m).pvalue for m in methods)
    assert first == again != other


def test_infeasible_permutations_are_refused():
    x, y, locations = problem(30)
    with pytest.raises(ValueError, match="finite n_resamples"):
        nfsic(x, y, locations=locations, method=stats.PermutationMethod(np.inf))
    x, y, locations = problem(530_000, 1, 1, 256)
    with pytest.raises(ValueError, match="use method=None"):
        nfsic(x, y, locations=locations, method=stats.PermutationMethod())


@pytest.mark.filterwarnings("ignore:there is nothing to test")
@pytest.mark.parametrize("n", [50, 2000])
@pytest.mark.parametrize("name", sampled(NULLS))
def test_size_with_random_locations(name, n):
    rng = np.random.default_rng(0)
    draws = (NULLS[name](n, rng) for _ in range(300))
    assert_size([nfsic(x, y, locations="random", rng=rng).pvalue for x, y in draws], 0.05)


@pytest.mark.parametrize("n", [100, 10_000])
def test_size_on_coin_flips_is_nominal(n):
    rng = np.random.default_rng(0)
    draws = (rng.integers(2, size=(2, n)) for _ in range(600))
    pvalues = np.array([nfsic(x, y, locations="random", rng=rng).pvalue for x, y in draws])
    assert_size(pvalues, 0.05)
    assert np.mean(pvalues <= 0.05) > 0.015


def test_size_in_the_far_tail_with_rare_values():
    """With 4 ones in 200 on each side, the overlap's law is hypergeometric."""
    x = np.arange(200) < 4
    locations = Locations([0, 1], [1, 1], Gaussian(1), Gaussian(1))
    for overlap in range(5):
        y = np.roll(x, 4 - overlap)
        exact = stats.hypergeom.sf(overlap - 1, 200, 4, 4)
        assert nfsic(x, y, locations=locations, rng=0).pvalue >= 0.6 * exact
        assert NFSICAccumulator(locations).update(x, y).result().pvalue >= exact


@pytest.mark.parametrize("whiten", ["null", "sample"])
@pytest.mark.parametrize("overlap", [0, 1, 2])
def test_a_rare_value_hidden_among_common_ones(overlap, whiten):
    """No single feature has a high kurtosis here, but whitening isolates the rare value."""
    x, y = np.tile([0.0, 1], 5000), np.tile([0.0, 0, 1, 1], 2500)
    x[:10], y[10 - overlap : 20 - overlap] = 2, 2
    locations = Locations([0, 0, 1, 1], [0, 1, 0, 1], Gaussian(1), Gaussian(1))
    exact = stats.hypergeom.sf(overlap - 1, 10_000, 10, 10)
    assert nfsic(x, y, locations=locations, whiten=whiten, rng=0).pvalue >= 0.5 * exact
    assert NFSICAccumulator(locations).update(x, y).result(whiten=whiten).pvalue >= 0.5 * exact


@pytest.mark.parametrize(
    ("test", "n", "d", "n_shifted", "n_shared", "shift"),
    [
        (hsic, 500, 500, 15, 5, 1),
        (hsic, 200, 1000, 10, 5, 1),
        (partial(hsic, approximation="nystrom"), 500, 50, 15, 5, 3),
        (partial(hsic, approximation="fourier"), 500, 500, 15, 5, 3),
        (fsic, 3000, 200, 6, 2, 2),
    ],
)
def test_small_clusters_that_overlap_by_chance(test, n, d, n_shifted, n_shared, shift):
    chance = stats.hypergeom.sf(n_shared - 1, n, n_shifted, n_shifted)
    for seed in range(3):
        x, y = np.random.default_rng(seed).standard_normal((2, n, d))
        x[:n_shifted] += shift
        y[n_shifted - n_shared : 2 * n_shifted - n_shared] += shift
        assert test(x, y, rng=seed).pvalue >= chance / 2


def test_permutations_thin_out_before_they_stop():
    """Each side has 1% of ones, and two of them coincide."""
    results = {}
    for n in (700, 1100, 1500, 2048, 2049):
        x = np.arange(n) < n // 100
        results[n] = hsic(x, np.roll(x, n // 100 - 2), rng=0)
    assert [result.method for result in results.values()] == 3 * ["permutation"] + 2 * [
        "conservative"
    ]
    assert results[2048].pvalue == pytest.approx(results[2049].pvalue, rel=0.05)


def test_a_closed_form_is_not_called_conservative():
    x = np.random.default_rng(0).standard_normal(200)
    result = independence_test(x, x**2, rng=0)
    closed = independence_test(x, x**2, method="asymptotic", rng=0)
    assert (result.method, result.log_pvalue) == ("asymptotic", closed.log_pvalue)
