"""Inputs that break other tools, for every test with its default settings."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import PermutationMethod

import fsic_fast as ff
from fsic_fast._core._runtime import HAS_OPENMP
from tests.helpers import problem

TESTS = {
    "independence_test": ff.independence_test,
    "fsic": ff.fsic,
    "hsic": ff.hsic,
    "nystrom": partial(ff.hsic, approximation="nystrom"),
    "fourier": partial(ff.hsic, approximation="fourier"),
    "rdc": ff.rdc,
    "nfsic": ff.nfsic,
    "nfsic-random": partial(ff.nfsic, locations="random"),
}


@pytest.fixture(params=TESTS)
def run(request):
    return partial(TESTS[request.param], rng=0)


@pytest.fixture
def data():
    x, y, _ = problem(400, 3, strength=0.25)
    # On a grid, so that a large offset rounds nothing away.
    return np.round(x * 256) / 256, y


def assert_same_answer(first, second):
    assert first.statistic == pytest.approx(second.statistic, rel=1e-5)
    assert first.log_pvalue == pytest.approx(second.log_pvalue, rel=1e-5)


def test_median_distance_of_zero(run):
    y = np.repeat([0, 1], [50, 200])
    noise = np.random.default_rng(0).standard_normal(250)
    assert run(noise + 2 * y, y).pvalue < 0.002
    assert run(noise, y).pvalue > 0.01


@pytest.mark.parametrize("value", [0.0, 0.1, 1.7e9])
@pytest.mark.parametrize("n", [10, 3000])
def test_a_constant_side(run, value, n):
    with pytest.warns(RuntimeWarning, match="x is constant") as caught:
        result = run(np.full((n, 3), value), np.arange(n))
    assert (result.statistic, result.pvalue, result.log_pvalue) == (0, 1, 0)
    assert caught[0].filename == __file__


def test_a_constant_column(run, data):
    x, y = data
    assert_same_answer(run(np.column_stack([x, np.ones(len(x))]), y), run(x, y))


def test_a_large_offset(run, data):
    x, y = data
    assert_same_answer(run(x + 1.7e9, y), run(x, y))
    steps = np.arange(300.0)
    assert_same_answer(run(steps + 1e12, steps + 1e12), run(steps, steps))


@pytest.mark.parametrize("factor", [1e-12, 1e20, np.array([1, 1000, 1])])
def test_units(run, data, factor):
    x, y = data
    assert_same_answer(run(x * factor, y), run(x, y))


def test_sorted_rows(run):
    rng = np.random.default_rng(0)
    y = np.sort(rng.standard_normal(600))
    assert run(y + rng.standard_normal(600) > 0, y).pvalue < 0.002
    rejections = sum(run(rng.integers(2, size=600), y).pvalue <= 0.05 for _ in range(60))
    assert rejections <= 8


def with_threads_started(call):
    """Return the result, and how many threads the call started; None if that cannot be seen."""
    threads = Path("/proc/self/task")
    if not (HAS_OPENMP and threads.exists()):
        return call(), None

    def watch():
        # Python's own threads end with the call, so they are noted as they run.
        before, seen = set(threads.iterdir()), set()
        threading.setprofile(lambda *_: seen.add(threading.get_ident()))
        try:
            return call(), len(set(threads.iterdir()) - before) + len(seen)
        finally:
            threading.setprofile(None)

    # OpenMP keeps a pool for each calling thread, so a new thread starts with none.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(watch).result()


def test_threads_change_no_bit_and_inputs_stay_as_they_were(run):
    x, y, _ = problem(9000 if run.func is ff.independence_test else 4500, 200, strength=0.05)
    if run.keywords.get("approximation") == "fourier":
        # Only its permutations use threads.
        run = partial(run, method=PermutationMethod(99), n_components=10)
    copies = x.copy(), y.copy()
    one = run(x, y, workers=1)
    two, n_started = with_threads_started(partial(run, x, y, workers=2))
    assert n_started != 0
    assert (one.statistic, one.pvalue) == (two.statistic, two.pvalue)
    assert np.array_equal(x, copies[0])
    assert np.array_equal(y, copies[1])


def test_missing_values(run, data):
    x, y = data
    x[70, 1] = np.nan
    with pytest.raises(ValueError, match="x has a missing value in row 70, column 1"):
        run(x, y)
    omitted = run(x, y, nan_policy="omit")
    assert omitted.n_omitted == 1
    assert_same_answer(omitted, run(np.delete(x, 70, 0), np.delete(y, 70, 0)))


def test_the_printed_result_says_what_was_found(run, data):
    assert "evidence that x and y are dependent (p <=" in str(run(data[1], data[1]))


def test_values_too_rare_for_the_sample_of_rows_keep_their_scale():
    x = np.zeros(200_000)
    x[[5, 77_777, 123_456]] = 1e-9
    assert ff.nfsic(x, x, locations="random", rng=0).pvalue < 1e-6
