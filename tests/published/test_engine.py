"""The compiled pass against plain NumPy. test_runtime.py repeats it on every instruction set."""

import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fsic_fast import Gaussian, Locations, NFSICAccumulator, nfsic
from fsic_fast._core._extremes import repeated_extremes
from fsic_fast._core._permutations import PairedFeatures
from fsic_fast._published._statistics import _witness_sums as _witness
from tests import reference
from tests.helpers import assert_close, assert_same_estimates, problem, reference_features

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(np.repeat(a, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
}


def check_against_reference(x, y, locations):
    result = nfsic(x, y, locations=locations, method="asymptotic")
    witness, covariance = reference.witness_and_covariance(*reference_features(x, y, locations))
    assert_close(result.witness, witness)
    assert_close(result.covariance, covariance)


@pytest.mark.parametrize("n_locations", [1, 2, 3, 7, 10, 11, 33, 60, 256])
@pytest.mark.parametrize("n", [4, 287, 288, 289, 9001])
def test_any_number_of_rows_and_locations(n, n_locations):
    check_against_reference(*problem(n, 3, 2, n_locations))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("d", [1, 2, 7, 8, 9, 33, 90, 63, 64, 65, 203, 257, 3300])
def test_any_width_type_and_layout(d, dtype, layout):
    x, y, locations = problem(289 + d % 5, d, 2, 13)
    check_against_reference(layout(x.astype(dtype)), layout(y.astype(dtype)), locations)


@pytest.mark.parametrize("n_locations", [1, 2, 4, 5, 6, 10, 20, 21, 45, 200])
@pytest.mark.parametrize("d", [64, 131, 300, 771])
def test_wide_rows_with_any_number_of_locations(d, n_locations):
    check_against_reference(*problem(615, d, d, n_locations))


@pytest.mark.parametrize("n_locations", [1, 3, 10, 13, 29])
def test_permuted_sums_do_not_depend_on_the_other_orders(n_locations):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, n_locations, 51))
    orders = np.array([rng.permutation(51) for _ in range(7)], np.int32)
    features = PairedFeatures(51, n_locations)
    features.append(a, b)
    sums = features.sums(orders, 1)
    assert_close(sums, np.einsum("jr,jkr->kj", a, b[:, orders]))
    np.testing.assert_array_equal(sums, [features.sums(order[None], 1)[0] for order in orders])


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("d", [1, 7, 8, 515])
@pytest.mark.parametrize("n", [0, 1, 2, 4, 11])
def test_repeated_extremes(n, d, layout):
    rng = np.random.default_rng(0)
    values = rng.choice([-np.inf, np.inf, np.nan, np.nan, -0.0, *range(9)], (20, d))
    rows = 19 - rng.permutation(20)[:n]
    ends = (end.reduce(values[rows], initial=np.nan) for end in (np.fmin, np.fmax))
    expected = np.any([(values[rows] == end).sum(axis=0) > 1 for end in ends], axis=0)
    np.testing.assert_array_equal(repeated_extremes(layout(values), rows), expected)
    with pytest.raises(IndexError, match="no row 20"):
        repeated_extremes(values, np.array([20]))


@pytest.mark.parametrize("dtype", [np.float64, np.float16], ids=["in place", "converted"])
@pytest.mark.parametrize("held_bytes", [0, 2**26], ids=["recomputed", "held"])
def test_two_passes_leave_out_the_same_rows(held_bytes, dtype, monkeypatch):
    monkeypatch.setattr(_witness, "MAX_HELD_BYTES", held_bytes)
    x, y, locations = problem(9001, 130, 2, 90)
    x, dropped = x.astype(dtype), np.r_[0, 280:900, 5000:9001:7, 9000]
    x[dropped, 3] = np.nan
    one, many = (
        nfsic(x, y, locations=locations, method="asymptotic", nan_policy="omit", workers=workers)
        for workers in (1, 3)
    )
    K, L = reference_features(np.delete(x, dropped, 0), np.delete(y, dropped, 0), locations)
    witness, covariance = reference.witness_and_covariance(K, L)
    assert_close(one.witness, witness)
    assert_close(one.covariance, covariance)
    assert one.statistic == pytest.approx(reference.statistic(K, L, "null"), rel=1e-9)
    assert_same_estimates(one, many, tolerance=0)
    with pytest.raises(ValueError, match="missing value in row 0"):
        nfsic(x, y, locations=locations)


@pytest.mark.parametrize("expected_overlap", [6, 12, 25])
def test_size_is_near_nominal_where_few_rows_are_trusted_to_chi_squared(expected_overlap):
    """Two flags overlap by a hypergeometric law, so the size is a sum over the overlaps."""
    n = 1000
    count = round((n * expected_overlap) ** 0.5)
    x, overlaps = np.arange(n) < count, np.arange(2 * expected_overlap + 10)
    test = partial(nfsic, x, locations=Locations([1], [1], Gaussian(1), Gaussian(1)), workers=1)
    assert test(np.roll(x, count - expected_overlap)).method == "asymptotic"
    pvalues = np.array(
        [[test(np.roll(x, count - k), rng=seed).pvalue for k in overlaps] for seed in range(10)]
    )
    chances = stats.hypergeom.pmf(overlaps, n, count, count)
    for alpha in (0.001, 0.01, 0.05, 0.1):
        assert (pvalues <= alpha).mean(axis=0) @ chances <= 1.25 * alpha


def test_one_bandwidth_for_each_column():
    x, y, given_locations = problem(dx=3)
    kernels = Gaussian([0.5, 2, 7]), Gaussian([0.3])
    check_against_reference(x, y, Locations(given_locations.v, given_locations.w, *kernels))


def test_exp_is_accurate_to_its_cutoff_and_zero_beyond():
    x = np.linspace(0, 20, 100_001)[:, None]
    values = Gaussian(1.0)._at(np.zeros((1, 1))).evaluate(x, 1)[0]
    exponent = x[:, 0].astype(np.longdouble) ** 2 / 2
    kept = exponent < 149
    assert np.all(np.abs(values / np.exp(-exponent) - 1)[kept] < 6e-16 * (1 + exponent[kept]))
    assert not values[exponent > 150].any()


def test_narrow_widths_far_from_the_first_location_keep_their_digits():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((300, 200)) + rng.integers(2, size=(300, 1)) * 1e4
    v = x[:6] + 0.5
    expected = np.exp(-((x - v[:, None]) ** 2).sum(axis=2) / 200)
    assert_close(Gaussian(10.0)._at(v).evaluate(x, 1), expected)


@pytest.mark.parametrize("whiten", ["null", "sample"])
@pytest.mark.parametrize("reg", [None, 1e-4])
def test_statistic_and_chi_squared(whiten, reg):
    x, y, locations = problem(dx=3, dy=2)
    result = nfsic(x, y, locations=locations, whiten=whiten, reg=reg, method="asymptotic")
    expected = reference.statistic(*reference_features(x, y, locations), whiten, reg or 0)
    assert result.statistic == pytest.approx(expected, rel=1e-9)
    assert result.pvalue == pytest.approx(stats.chi2.sf(expected, 5), rel=1e-8)
    assert result.df == 5


def test_repeated_locations_lower_the_degrees_of_freedom():
    x, y, once = problem()
    twice = Locations(
        np.tile(once.v, (2, 1)), np.tile(once.w, (2, 1)), once.kernel_x, once.kernel_y
    )
    results = [nfsic(x, y, locations=each, method="asymptotic") for each in (once, twice)]
    assert results[1].df == 5
    assert results[1].statistic == pytest.approx(results[0].statistic)


def test_higher_moments_survive_merging():
    x, y, locations = problem(20_000)
    x = np.sort(x, axis=0)
    accumulator = NFSICAccumulator(locations).update(x[:77], y[:77]).update(x[77:], y[77:])
    moments, features = accumulator._tally.sums, np.vstack(reference_features(x, y, locations))
    assert_close(moments.cubes / len(x), stats.moment(features, 3, axis=1))
    assert_close(moments.fourths / len(x), stats.moment(features, 4, axis=1))


def test_agrees_with_the_authors_code(outside_file):
    for case in json.loads(outside_file("authors_values.json").read_text()):
        kernels = Gaussian(case["bandwidth_x"]), Gaussian(case["bandwidth_y"])
        result = nfsic(case["x"], case["y"], locations=Locations(case["v"], case["w"], *kernels))
        n, biased = len(case["x"]), np.array(case["u_biased"])
        gap = biased / (n - 1)
        assert_close(result.witness, biased + gap)
        assert_close(result.covariance, case["sigma_biased"] + np.outer(gap, gap))


@given(
    seed=st.integers(0, 999),
    cuts=st.lists(st.integers(0, 20_000), max_size=8),
    is_sorted=st.booleans(),
    width=st.sampled_from([0.05, 1.0, 10.0]),
    order=st.randoms(use_true_random=False),
)
def test_batching_and_merge_order_do_not_matter(seed, cuts, is_sorted, width, order):
    x, y, drawn = problem(20_000, 1, 1, seed=seed, strength=2)
    locations = Locations(drawn.v, drawn.v * 2, Gaussian(width), Gaussian(4 * width))
    whole = nfsic(x, y, locations=locations, method="asymptotic")
    rows = np.argsort(y[:, 0]) if is_sorted else np.arange(len(x))
    parts = [NFSICAccumulator(locations).update(x[r], y[r]) for r in np.split(rows, sorted(cuts))]
    while len(parts) > 1:
        order.shuffle(parts)
        parts.append(parts.pop() + parts.pop())
    assert_same_estimates(parts[0].result(), whole)


def test_rare_values_sorted_to_the_top_keep_their_digits():
    x, y = np.zeros((2, 200_000))
    x[:256], y[128:384] = 1, 1
    check_against_reference(x, y, Locations([0, 1], [0, 1], Gaussian(0.5), Gaussian(0.5)))


@given(
    n=st.integers(4, 40_000),
    dx=st.sampled_from([1, 20, 200]),
    n_locations=st.sampled_from([1, 10, 70]),
    workers=st.integers(2, 7),
)
def test_thread_count_changes_no_bit(n, dx, n_locations, workers):
    x, y, locations = problem(n // (1 + dx // 50) + 4, dx, 1, n_locations, strength=0)
    one, many = (nfsic(x, y, locations=locations, rng=0, workers=w) for w in (1, workers))
    assert (one.statistic, one.pvalue) == (many.statistic, many.pvalue)
    assert one.covariance.tobytes() == many.covariance.tobytes()
