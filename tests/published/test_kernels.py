"""Every kernel against its formula, on dense and sparse rows."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import fsic_fast as ff
from fsic_fast._published._features._approximations import FourierFeatures
from tests import reference
from tests.helpers import ROOT, assert_close, assert_same_estimates, problem

WIDTHS = np.array([1.0, 2.5, 0.7])
MATRIX = np.array([[0.5, 0.2, 0], [0.2, 0.3, -0.1], [0, -0.1, 0.4]])


def matern(a, b):
    s = 5**0.5 * cdist(a / WIDTHS, b / WIDTHS)
    return (1 + s + s**2 / 3) * np.exp(-s)


def poisson(a, b):
    return np.prod(0.75 / (1.25 - np.cos(a[:, None] - b)), axis=2)


# Name: (kernel, its formula).
KERNELS = {
    "gaussian": (ff.Gaussian(WIDTHS), partial(reference.gaussian, bandwidth=WIDTHS)),
    "full": (
        ff.FullGaussian(MATRIX),
        lambda a, b: np.exp(-(cdist(a, b, "mahalanobis", VI=MATRIX) ** 2)),
    ),
    "laplacian": (
        ff.Laplacian(WIDTHS),
        lambda a, b: np.exp(-cdist(a / WIDTHS, b / WIDTHS, "cityblock")),
    ),
    "matern": (ff.Matern52(WIDTHS), matern),
    "polynomial": (ff.Polynomial(3, 0.5), lambda a, b: (a @ b.T + 0.5) ** 3),
    "callable": (poisson, poisson),
}
each_kernel = pytest.mark.parametrize(("kernel", "formula"), KERNELS.values(), ids=KERNELS)
each_container = pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array, sparse.coo_matrix])


def thinned(n, n_locations=5):
    x, y, drawn = problem(n, 3, 3, n_locations, strength=1)
    return x * (x > 0), y * (abs(y) > 0.7), drawn.v, drawn.w


@each_kernel
@each_container
@pytest.mark.parametrize("n_locations", [1, 21, 70])
def test_nfsic_and_fsic(kernel, formula, wrap, n_locations):
    x, y, v, w = thinned(531, n_locations)
    witness, covariance = reference.witness_and_covariance(formula(v, x), formula(w, y))
    options = {"locations": ff.Locations(v, w, kernel, kernel), "method": "asymptotic"}
    result = ff.nfsic(wrap(x), wrap(y), **options)
    assert_close(result.witness, witness)
    assert_close(result.covariance, covariance)
    assert_close(ff.fsic(wrap(x), wrap(y), **options).statistic, np.mean(witness**2))


@each_kernel
@each_container
@pytest.mark.parametrize("n", [5, 240, 777])
def test_hsic(kernel, formula, wrap, n):
    x, y, _, _ = thinned(n)
    result = ff.hsic(wrap(x), wrap(y), kernel_x=kernel, kernel_y=kernel, method="asymptotic")
    assert_close(result.statistic, reference.hsic(formula(x, x), formula(y, y)))


@each_kernel
@each_container
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_values_are_named(kernel, formula, wrap, bad):
    x, y, v, w = thinned(300)
    x[123, 1] = bad
    locations = ff.Locations(v, w, kernel, kernel)
    with pytest.raises(ValueError, match=r"x has .* value in row 123, column 1"):
        ff.nfsic(wrap(x), y, locations=locations)
    y[123] = np.nan
    omitted = ff.nfsic(wrap(x), wrap(y), locations=locations, nan_policy="omit")
    assert_same_estimates(omitted, ff.nfsic(*np.delete([x, y], 123, 1), locations=locations))


@pytest.mark.parametrize("name", ["gaussian", "full", "laplacian", "matern"])
def test_fourier_features_approximate_their_kernel(name):
    (kernel, formula), x = KERNELS[name], thinned(10)[0]
    features = FourierFeatures(kernel, x[0], 200_000, np.random.default_rng(0)).evaluate(x, 1)
    assert_close(features.T @ features, formula(x, x), 0.01)


@pytest.mark.parametrize("name", [name for name in KERNELS if name != "callable"])
def test_built_in_kernels_are_tuned_and_saved(name, tmp_path):
    kernel, (x, y, _, _) = KERNELS[name][0], thinned(1000)
    locations = ff.optimize_locations(x[:500], y[:500], kernel_x=kernel, rng=0)
    assert ff.nfsic(x[500:], y[500:], locations=locations, rng=0).pvalue < 1e-3
    locations.save(tmp_path / "saved")
    assert ff.Locations.load(tmp_path / "saved") == locations
    assert locations.kernel_x == kernel == pickle.loads(pickle.dumps(kernel))


def test_kernels_of_format_version_1_still_open():
    for first, second in (("full", "laplacian"), ("matern", "polynomial")):
        locations = ff.Locations.load(ROOT / f"tests/fixtures/{first}_{second}_v1.npz")
        assert (locations.kernel_x, locations.kernel_y) == (KERNELS[first][0], KERNELS[second][0])


def test_impossible_combinations_are_refused_by_name(tmp_path):
    x, y, v, w = thinned(50)
    accumulator = ff.NFSICAccumulator(ff.Locations(v, w, poisson, poisson)).update(x, y)
    assert pickle.loads(pickle.dumps(accumulator)).locations.kernel_x is poisson
    for value in (accumulator, accumulator.locations):
        with pytest.raises(ValueError, match="cannot save the callable kernel"):
            value.save(tmp_path / "saved")
    with pytest.raises(ValueError, match="callable kernel cannot be tuned"):
        ff.optimize_locations(x, y, kernel_x=poisson)
    for kernel, name in ((ff.Polynomial(2), "Polynomial"), (poisson, "Callable")):
        with pytest.raises(ValueError, match=f"{name}.* has no Fourier features"):
            ff.hsic(x, y, kernel_y=kernel, approximation="fourier")
    with pytest.raises(ValueError, match=r"shape \(len\(A\), len\(B\)\)"):
        ff.hsic(x, y, kernel_x=lambda a, b: a)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ff.FullGaussian([1, 2]), "square"),
        (lambda: ff.FullGaussian([[1, 0], [0.5, 1]]), "symmetric"),
        (lambda: ff.FullGaussian([[1, 2], [2, 1]]), "positive definite"),
        (lambda: ff.Polynomial(0), "degree must"),
        (lambda: ff.Polynomial(2, -1), "offset must"),
    ],
)
def test_bad_parameters(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def bag_of_words(n, d, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.poisson(0.05, (n, d)) * rng.choice([-1.0, 1, 1], (n, d))
    x[:, 0] = rng.poisson(2, n)
    return x, x[:, :7] + rng.poisson(0.3, (n, 7))


SPARSE_TESTS = [
    ff.nfsic,
    partial(ff.nfsic, locations="random"),
    ff.hsic,
    partial(ff.hsic, approximation="nystrom", n_components=30),
    partial(ff.hsic, approximation="fourier", n_components=30),
    ff.rdc,
]


@given(st.sampled_from(SPARSE_TESTS), st.sampled_from([40, 700]), st.integers(0, 99))
def test_sparse_equals_dense_with_default_settings(test, n, seed):
    x, y = bag_of_words(n, 60, seed)
    stored = sparse.csc_matrix(x.astype(np.int16)), sparse.csr_array(y.astype(np.float32))
    assert_close(test(*stored, rng=seed).statistic, test(x, y, rng=seed).statistic, 1e-9)


def test_sparse_columns_with_a_large_offset_and_duplicate_entries():
    x, y = bag_of_words(300, 9)
    x[:, 0] += 1.7e9
    locations, halves = ff.random_locations(x, y, rng=0), sparse.csr_array(x / 2)
    arrays = np.repeat(halves.data, 2), np.repeat(halves.indices, 2), 2 * halves.indptr
    doubled = sparse.csr_array(arrays, shape=x.shape)
    streamed = ff.NFSICAccumulator(locations).update(doubled, y).result()
    assert_same_estimates(streamed, ff.nfsic(x, y, locations=locations))
    assert doubled.nnz == 2 * halves.nnz


@pytest.mark.parametrize("test", SPARSE_TESTS)
def test_sparse_input_is_never_made_dense(test):
    rng, n, d = np.random.default_rng(0), 3000, 30_000  # 720 MB if dense
    words = sparse.csr_array((np.ones(5 * n), (np.arange(5 * n) // 5, rng.integers(d, size=5 * n))))
    tracemalloc.start()
    test(words, rng.standard_normal(n), method="asymptotic", rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_broken_sparse_indices_are_refused():
    broken = sparse.csr_array((np.ones(4), [0, 1, 9, 0], np.arange(5)), shape=(4, 2))
    with pytest.raises(ValueError, match="indices are out of range"):
        ff.nfsic(broken, np.arange(4))
