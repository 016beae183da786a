"""Tuning: its gradient, its isolation from the test rows, and its power."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from threadpoolctl import threadpool_info

import fsic_fast as ff
from asv_benchmarks.validation.problems import NULLS, PROBLEMS
from fsic_fast._data._schema import Schema
from fsic_fast._published._tuning._objective import objective
from fsic_fast._published._tuning._refine import refine
from fsic_fast._published._tuning._space import Placement, WarpedSpace
from tests import reference
from tests.helpers import ROOT, assert_close, assert_same_estimates, assert_size, problem, sampled


def spaces_and_placements(n, dx, dy, count, seed):
    rng = np.random.default_rng(seed)
    spaces = [
        WarpedSpace(rows, Schema(rows.shape[1]))
        for rows in problem(n, dx, dy, seed=seed, strength=1)[:2]
    ]
    placements = [
        Placement(
            rng.standard_normal((count, d)),
            rng.normal(np.log(d) / 2, 0.3, count),
            rng.normal(0, 0.3, d),
        )
        for d in (dx, dy)
    ]
    return spaces, placements


def plain_objective(spaces, placements):
    K, L = (
        np.exp(
            -0.5 * (((s.rows - v[:, None]) * np.exp(scales)) ** 2).sum(2) / np.exp(2 * w)[:, None]
        )
        for s, (v, w, scales) in zip(spaces, placements, strict=True)
    )
    K, L, n = stats.zscore(K, axis=1), stats.zscore(L, axis=1), K.shape[1]
    r, ridge = (
        (K * L).mean(1),
        0.01 + (sum(s.n_columns for s in spaces) + (K**4).mean(1) * (L**4).mean(1)) / n,
    )
    return n * r @ np.linalg.solve((K @ K.T) * (L @ L.T) / n**2 + np.diag(ridge), r)


@given(
    n=st.sampled_from([37, 256, 700]),
    dx=st.integers(1, 6),
    dy=st.integers(1, 2),
    count=st.integers(1, 7),
    seed=st.integers(0, 99),
)
def test_gradient_matches_finite_differences(n, dx, dy, count, seed):
    spaces, placements = spaces_and_placements(n, dx, dy, count, seed)
    value, *gradients = objective(*spaces, *placements, 1)
    assert value == pytest.approx(plain_objective(spaces, placements), rel=1e-9)
    for placement, gradient in zip(placements, gradients, strict=True):
        for parameters, analytic in zip(placement, gradient, strict=True):
            numeric = np.empty_like(parameters)
            for index, start in np.ndenumerate(parameters.copy()):
                values = []
                for step in (2e-4, 1e-4, -1e-4, -2e-4, 0):
                    parameters[index] = start + step
                    values.append(objective(*spaces, *placements, 1)[0])
                numeric[index] = np.dot(values, [-1, 8, -8, 1, 0]) / 12e-4
            assert_close(analytic, numeric, 1e-6)


def test_refining_climbs_and_survives_a_start_with_no_signal():
    spaces, start = spaces_and_placements(500, 2, 1, 3, 0)
    assert (
        objective(*spaces, *refine(*spaces, start, 8, 1), 1)[0] > objective(*spaces, *start, 1)[0]
    )
    start[0].points[:] = 1e3
    assert refine(*spaces, start, 8, 1) is start


def test_tuned_kernel_matches_its_formula():
    x, y, _ = problem(600, 3, strength=1)
    x[:, 2] = x[:, 2] > 1.5
    locations = ff.optimize_locations(x, y, rng=0)

    def features(kernel, points, rows):
        centre, scale, bend, widths = kernel._parameters.values()
        a, b = (
            t / np.sqrt(1 + bend * t**2)
            for t in ((points - centre) * scale, (rows - centre) * scale)
        )
        return np.exp(-((b - a[:, None]) ** 2).sum(2) / (2 * widths[:, None] ** 2))

    K, L = (
        features(locations.kernel_x, locations.v, x),
        features(locations.kernel_y, locations.w, y),
    )
    result = ff.nfsic(x, y, locations=locations)
    witness, covariance = reference.witness_and_covariance(K, L)
    assert_close(result.witness, witness)
    assert_close(result.covariance, covariance)
    assert np.all((x.min(0) - 1e-4 <= locations.v) & (locations.v <= x.max(0) + 1e-4))


def test_no_test_row_influences_the_locations_and_no_training_row_is_tested():
    x, y, _ = problem(40)
    first = ff.nfsic(x, y, rng=0)
    tested = []
    for row in range(40):
        changed = x.copy(), y.copy()
        changed[0][row], changed[1][row] = 1e3, -1e3
        if ff.nfsic(*changed, rng=0).locations == first.locations:
            tested.append(row)
    assert len(tested) == first.n_samples == first.n_train == 20
    assert_same_estimates(first, ff.nfsic(x[tested], y[tested], locations=first.locations))


def test_training_rows_are_bounded():
    result = ff.nfsic(*ff.datasets.make_sg(100_000, rng=0), rng=0)
    assert (result.n_train, result.n_samples) == (16_384, 83_616)


def test_tuned_locations_save_and_feed_an_accumulator(tmp_path):
    locations = ff.optimize_locations(*ff.datasets.make_gsign(1000, n_features=3, rng=0), rng=0)
    locations.save(tmp_path / "tuned.npz")
    loaded = ff.Locations.load(tmp_path / "tuned.npz")
    rebuilt = ff.Locations(loaded.v, loaded.w, loaded.kernel_x, loaded.kernel_y)
    assert locations == loaded == rebuilt == pickle.loads(pickle.dumps(locations))
    x, y = ff.datasets.make_gsign(1000, n_features=3, rng=1)
    streamed = ff.NFSICAccumulator(loaded).update(x, y).result()
    assert_same_estimates(streamed, ff.nfsic(x, y, locations=locations))
    assert streamed.pvalue < 1e-10


def test_tuned_locations_of_format_version_1_still_open():
    locations = ff.Locations.load(ROOT / "tests/fixtures/tuned_v1.npz")
    assert (
        ff.nfsic(*ff.datasets.make_gsign(500, n_features=2, rng=1), locations=locations).pvalue
        < 1e-10
    )


def test_a_given_kernel_is_kept_and_init_is_improved():
    x, y, start = problem(1000, strength=0.6)
    tuned = ff.optimize_locations(x, y, init=start)
    assert (tuned.kernel_x, len(tuned)) == (start.kernel_x, len(start))
    assert ff.nfsic(x, y, locations=tuned).statistic > ff.nfsic(x, y, locations=start).statistic
    mixed = ff.optimize_locations(x, y, kernel_y=ff.Gaussian(0.7), rng=0)
    assert mixed.kernel_y == ff.Gaussian(0.7)
    assert_close(ff.optimize_locations(x, y, init=mixed, maxiter=0).v, mixed.v)


@pytest.mark.parametrize("n", [4, 7])
def test_too_few_rows_to_split(n):
    with pytest.raises(ValueError, match='locations="random" needs no split'):
        ff.nfsic(np.arange(n), np.arange(n))


@pytest.mark.filterwarnings("ignore:there is nothing to test")
@given(
    st.lists(st.tuples(*[st.sampled_from([0, 0, 0, 1, -3.5, 1e9, 1e-9])] * 3), min_size=8),
    st.sampled_from([1, 10, 40]),
)
def test_degenerate_data_never_gives_nan(rows, n_locations):
    rows = np.array(rows, dtype=float)
    result = ff.nfsic(rows[:, :2], rows[:, 2], n_locations=n_locations, rng=0)
    assert 0 < result.pvalue <= 1
    assert np.isfinite([result.statistic, *result.zscores, *result.importance_x.values()]).all()


def test_locations_from_constant_training_rows_still_see_rare_values():
    locations = ff.optimize_locations(np.zeros(50), np.zeros(50), rng=0)
    x = 1e-12 * (np.arange(1000) < 10)
    assert ff.nfsic(x, x, locations=locations).pvalue < 1e-10


def test_threads_leave_the_blas_setting_as_it_was():
    x, y, _ = problem()
    expected, before = ff.nfsic(x, y, rng=0).statistic, threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: ff.nfsic(x, y, rng=0).statistic, range(16))) == {expected}
    assert threadpool_info() == before


@pytest.mark.parametrize(("name", "n"), [("Sin 5", 4000), ("GSign 4", 1000), ("GSign 5", 4000)])
def test_power(name, n):
    rng = np.random.default_rng(0)
    assert sum(ff.nfsic(*PROBLEMS[name](n, rng), rng=rng).pvalue <= 0.05 for _ in range(20)) >= 18


@pytest.mark.filterwarnings("ignore:there is nothing to test")
@pytest.mark.parametrize("name", sampled(NULLS))
def test_size(name):
    rng = np.random.default_rng(0)
    assert_size([ff.nfsic(*NULLS[name](200, rng), rng=rng).pvalue for _ in range(150)], 0.05)


def test_where_is_answered_in_the_users_terms():
    rng = np.random.default_rng(0)
    start, days = np.datetime64("2020-01-01"), rng.integers(365, size=6000)
    x = pd.DataFrame(
        {
            "noise": rng.standard_normal(6000),
            "day": start + days,
            "shop": rng.choice(["north", "south", "web"], 6000),
        }
    )
    sale = (abs(days - 200) < 25) & (x["shop"] == "web")
    price = pd.Series(rng.normal(np.where(sale, 700, 1000), 60), name="price")
    result = ff.nfsic(x, price, rng=0)
    best = result.where()[0]
    assert (best["zscore"], best["x"]["shop"]) == (result.zscores.max(), "web")
    assert abs(best["x"]["day"] - (start + 200)) < np.timedelta64(25, "D")
    assert best["y"]["price"] < 800
    assert min(result.importance_x["day"], result.importance_x["shop"]) > 0.3
    assert result.importance_x["noise"] < 0.1
    assert "shop=web" in repr(result)


def test_the_column_that_matters_is_found_among_many():
    x, noise, _ = problem(4000, 60, strength=0)
    assert next(iter(ff.nfsic(x, x[:, 41] + noise[:, 0], rng=0).importance_x)) == "x[41]"


@pytest.mark.parametrize("seed", range(8))
def test_labels_are_named_with_the_right_sign(seed):
    rng = np.random.default_rng(seed)
    x, other = rng.choice(list("abcde"), (2, 4000))
    places = ff.nfsic(x, np.where(rng.random(4000) < 0.2, x, other), rng=seed).where()
    found = [(place["x"]["x"], place["y"]["y"]) for place in places if place["zscore"] > 3]
    assert all(left == right for left, right in found)
    assert len(set(found)) >= 4


@pytest.mark.filterwarnings("ignore:.*categories")
def test_pooled_labels_are_named_as_such_and_chosen_on_training_rows():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(6000) < 0.15, rng.integers(100, 600, 6000), rng.integers(64, size=6000))
    y = rng.standard_normal(6000) + 1.5 * (x >= 100)
    result = ff.nfsic(np.char.add("c", x.astype(str)), y, rng=0)
    assert result.where()[0]["x"] == {"x": "(other)"}
    tested = np.setdiff1d(
        np.arange(6000), np.random.default_rng(0).choice(6000, 3000, replace=False)
    )
    x[tested] = np.arange(3000) % 3 + 63
    assert ff.nfsic(np.char.add("c", x.astype(str)), y, rng=0).locations == result.locations


def test_a_flag_that_training_never_saw():
    flag, noise = np.zeros((2, 2000))
    noise += np.random.default_rng(0).standard_normal(2000)
    locations = ff.optimize_locations(np.column_stack([flag, noise]), flag, rng=0)
    flag[:20] = 1
    assert ff.nfsic(np.column_stack([flag, noise]), flag, locations=locations, rng=0).pvalue < 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_dependence_in_a_far_tail(seed):
    x, noise = np.random.default_rng(seed).standard_normal((2, 50_000))
    assert ff.nfsic(x, noise + 3 * (x > 3), rng=0).pvalue < 1e-4


def test_places_print_as_the_data_is_written():
    flag = np.random.default_rng(0).random(1000) < 0.5
    assert {place["x"]["x"] for place in ff.nfsic(flag, flag, rng=0).where()} <= {0, 1}
    latitude = 45 + np.random.default_rng(0).random(1000) / 500
    result = ff.nfsic(latitude, latitude, rng=0)
    assert " 45.00" in repr(result)
    assert "x=45.00" in repr(
        ff.NFSICAccumulator(result.locations).update(latitude, latitude).result()
    )
