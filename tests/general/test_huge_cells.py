"""One huge cell costs one row, and one long label costs its own length."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import fsic_fast as ff
from fsic_fast._data._outliers import far_cells, origin_among

N = 360
ROWS = np.arange(N)
X, NOISE, Z = np.random.default_rng(0).standard_normal((3, N))
Y, SEASON = 0.7 * (X + NOISE), 3 * np.sin(ROWS * np.pi / 6)
MONTHS = ff.TimeSeries(period=12)
run = ff.independence_test

# Each takes the function that spoils a column.
CALLS = {
    "period": lambda spoil: run(spoil(X + SEASON), Y + SEASON, rows=MONTHS),
    "walks": lambda spoil: run(spoil(X.cumsum()), Y.cumsum(), rows=ff.TimeSeries(max_lag=2)),
    "seasonal walks": lambda spoil: run(spoil(X.cumsum() + SEASON), Y.cumsum(), rows=MONTHS),
    "groups": lambda spoil: run(spoil(X + Z[ROWS // 6]), Y, rows=ff.Groups(ROWS // 6)),
    "given labels": lambda spoil: run(spoil(X + ROWS % 6), Y + ROWS % 6, given=ROWS % 6),
    "alone in its stratum": lambda spoil: run(spoil(X), Y, given=ROWS == 100),
    "given numbers": lambda spoil: run(spoil(X + Z), Y + Z, given=Z),
    "in x and given": lambda spoil: run(spoil(X + 9 * Z), Y + Z, given=spoil(Z)),
    "pairwise": lambda spoil: ff.pairwise(spoil(X), Y, rows=MONTHS),
}


def spoiled(column, value, rows=100):
    column = column.copy()
    column[rows] = value
    return column


@pytest.mark.parametrize("name", CALLS)
def test_the_result_is_as_without_the_cell(name):
    expected = CALLS[name](lambda column: column).log_pvalue
    assert expected < -20
    for spoil in (
        lambda column: spoiled(column, 1e20),
        lambda column: spoiled(1e-305 * column, -1.7e308),
    ):
        assert CALLS[name](spoil).log_pvalue == pytest.approx(expected, rel=0.15)


def test_a_huge_cell_does_not_hide_a_confounder():
    assert run(X + 2 * Z, NOISE + 2 * Z, given=spoiled(1e-20 * Z, 1e308)).pvalue > 0.01


def test_huge_cells_may_overflow_their_sum():
    assert run(spoiled(X, 1.7e308, [3, 50]), Y, rows=MONTHS).pvalue < 1e-10


def test_a_huge_season_is_taken_out():
    peak = 1e9 * (ROWS % 12 == 0)
    found = run(X + peak, Y + peak, rows=MONTHS)
    assert found.log_pvalue == pytest.approx(run(X, Y, rows=MONTHS).log_pvalue, rel=0.01)


def test_far_begins_at_ten_usual_distances():
    column = np.array([*[-1.0, 0, 1] * 10, np.nan, 9.9, -10.1])
    assert np.flatnonzero(far_cells(column[None])).tolist() == [32]


def test_the_first_row_is_the_origin_unless_it_is_huge():
    assert origin_among(np.array([[1e5], [1], [2]])) == 1e5
    assert origin_among(np.array([[1e7], [1], [2]])) == 2


@pytest.mark.parametrize("kernel", [None, ff.FullGaussian([[0.5]])])
def test_a_huge_first_row_leaves_a_kernel_its_digits(kernel):
    near, far = (ff.hsic(spoiled(X, v, 0), Y, kernel_x=kernel, rng=0) for v in (1e3, 1e20))
    assert far.statistic == pytest.approx(near.statistic)


def test_a_column_too_small_for_a_kernel_gets_a_warning():
    with pytest.warns(RuntimeWarning, match="multiply it by a large number"):
        ff.hsic(np.column_stack([1e-305 * X, Z]), Y, rng=0)
    assert ff.hsic(np.column_stack([1e-295 * X, Z]), Y, rng=0).pvalue < 1e-3


def test_the_largest_floats_are_printed_and_drawn():
    result = run(spoiled(X, [1.79e308, -1.79e308], [3, 50]), Y)
    ax = ff.plot.dependence(result, Figure().subplots())
    ax.figure.draw_without_rendering()
    assert ax.get_xticklabels()[-1].get_text() == "1.79e+308"
    assert "inf" not in repr(result)


@pytest.mark.parametrize("x", [X[:100], X.round()], ids=["few rows", "few values"])
def test_a_huge_cell_does_not_squeeze_the_witness(x):
    x, y = spoiled(x, 1e20, 9), Y[: len(x)]
    ax = ff.plot.witness(x, y, ff.nfsic(x, y, locations="random", rng=0), ax=Figure().subplots())
    assert np.abs(ax.get_xlim()).max() < 5


CODES = ROWS % 12
NAMES = ["long" * 25_000, *"abcdefghijk"]
LABELS = [NAMES[code] for code in CODES]
CONTAINERS = {
    "list": lambda: LABELS,
    "tuple of lists": lambda: tuple([label] for label in LABELS),
    "list of arrays": lambda: list(map([np.array([name]) for name in NAMES].__getitem__, CODES)),
    "polars": lambda: pl.Series(NAMES).gather(CODES),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_long_label_costs_its_own_length(name):
    labels, y = CONTAINERS[name](), X + 5 * (CODES == 0)
    tracemalloc.start()
    try:
        results = run(labels, y, rng=0), run(X, y, rows=ff.Groups(labels))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    # Padding every row to the longest label would take 144 MB.
    assert peak < 20e6
    assert results[0].pvalue < 1e-6


def test_a_long_label_is_cut_short_in_a_picture():
    result = ff.nfsic(LABELS, X, locations="random", rng=0)
    ax = ff.plot.witness(LABELS, X, result, ax=Figure().subplots())
    assert max(len(label.get_text()) for label in ax.get_xticklabels()) == 30


def test_ragged_rows_of_text_are_refused():
    with pytest.raises(ValueError, match="rows of x must have equal lengths"):
        run([["a"], ["b", "c"]] * 5, X[:10])
