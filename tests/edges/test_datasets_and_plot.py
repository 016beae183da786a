"""The synthetic problems, and the picture of the witness function."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import fsic_fast as ff

pyplot.switch_backend("Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("frequency", [1, 2.5])
def test_sin_has_the_published_density(frequency):
    x, y = ff.datasets.make_sin(100_000, frequency=frequency, rng=0)
    edges = np.linspace(-np.pi, np.pi, 13)
    counts = np.histogram2d(x[:, 0], y[:, 0], [edges, edges])[0]
    sines = -np.diff(np.cos(frequency * edges)) / frequency / np.diff(edges)
    expected = (1 + np.outer(sines, sines)) * len(x) / 144
    assert stats.chisquare(counts.ravel(), expected.ravel()).pvalue > 0.01


def test_gsign_and_sg():
    x, y = ff.datasets.make_gsign(5000, n_features=3, rng=0)
    assert np.array_equal(np.sign(y[:, 0]), np.sign(x.prod(axis=1)))
    assert stats.kstest(y[:, 0], "norm").pvalue > 0.01
    both = np.hstack(ff.datasets.make_sg(5000, n_features=2, rng=0))
    assert np.abs(np.cov(both.T) - np.eye(4)).max() < 0.06


def drawn_map(ax):
    """The z-scores by cell across and up, and the cells' edges."""
    mesh = ax.collections[0]
    corners = np.asarray(mesh.get_coordinates())
    return np.asarray(mesh.get_array()).T, corners[0, :, 0], corners[:, 0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_the_map_has_the_sign_of_the_rows_and_not_of_a_slice(seed):
    # y rises with the first column, but falls with it while the second is held.
    a, b, noise = np.random.default_rng(seed).standard_normal((3, 20_000))
    x = np.column_stack([a + b / 2, a])
    y = 2 * a - x[:, 0] + noise / 4
    ax = ff.plot.witness(x, y, ff.nfsic(x, y, rng=0), x_column=0)
    zscores, across, up = drawn_map(ax)
    zscores, n_clear = zscores.reshape(12, 10, 12, 10).mean(axis=(1, 3)), 0
    for i, j in np.argwhere(abs(zscores) > 3):
        in_x = (across[10 * i] <= x[:, 0]) & (x[:, 0] < across[10 * i + 10])
        in_y = (up[10 * j] <= y) & (y < up[10 * j + 10])
        assert ((in_x & in_y).sum() > in_x.sum() * in_y.mean()) == (zscores[i, j] > 0)
        n_clear += 1
    assert n_clear > 20
    mesh = ax.collections[0]
    red, _, blue, _ = mesh.to_rgba(9.0)
    assert red > blue
    assert mesh.norm.vmin == -mesh.norm.vmax


def test_the_map_of_labels_and_counts_is_their_cross_table():
    rng = np.random.default_rng(0)
    count = rng.integers(4, size=900)
    label = pd.Series(np.where(rng.random(900) < count / 4, "a", rng.choice(["b", "c"], 900)))
    label[::50] = None
    ax = ff.plot.witness(label, count, ff.nfsic(label, count, nan_policy="omit", rng=0))
    table = pd.crosstab(label, count).loc[[tick.get_text() for tick in ax.get_xticklabels()]]
    excess = table.to_numpy() - stats.contingency.expected_freq(table)
    assert np.array_equal(np.sign(drawn_map(ax)[0]), np.sign(excess))
    assert ax.get_yticks().tolist() == [0, 1, 2, 3]


def test_the_map_shows_a_faint_trend():
    x, noise = np.random.default_rng(0).standard_normal((2, 100_000))
    y = noise + 0.05 * x
    zscores = drawn_map(ff.plot.witness(x, y, ff.nfsic(x, y, locations="random", rng=0)))[0]
    assert min(zscores[30, 30], zscores[90, 90], -zscores[30, 90], -zscores[90, 30]) > 2


def test_names_labels_and_dates_stay_text():
    rng = np.random.default_rng(0)
    days = rng.integers(900, size=400)
    x = pd.DataFrame({r"$\bad{$": np.where(days > 500, "$^$", "b"), "noise": rng.random(400)})
    y = pd.Series(np.datetime64("2020-01-01") + days, name="day")
    result = ff.nfsic(x, y, rng=0)
    ax = ff.plot.witness(x, y, result)
    ax.figure.canvas.draw()
    assert ax.get_xlabel() == r"$\bad{$"
    assert ax.get_yticklabels()[2].get_text().startswith("2021-")
    with pytest.raises(ValueError, match="x_column='nose' is not among"):
        ff.plot.witness(x, y, result, x_column="nose")


def test_matrix_shows_only_discoveries():
    x, noise = np.random.default_rng(0).standard_normal((2, 300))
    result = ff.pairwise(pd.DataFrame({r"$\bad{$": x, "square": x**2, "noise": noise}))
    ax = ff.plot.matrix(result)
    ax.figure.canvas.draw()
    assert ax.images[0].get_array()[0, 1:].tolist() == [result.effect_size[0, 1], -1]
    assert ax.get_xticklabels()[0].get_text() == r"$\bad{$"


def test_matrix_prints_legible_numbers_if_they_fit():
    rng = np.random.default_rng(0)
    table = rng.standard_normal((2000, 1)) + rng.standard_normal((2000, 40)) * np.arange(1, 41) / 8
    result = ff.pairwise(table[:, ::4])
    ax = ff.plot.matrix(result)
    ax.figure.canvas.draw()
    assert len(ax.texts) == (result.qvalue <= 0.05).sum()
    assert {text.get_color() for text in ax.texts} == {"black", "white"}
    for text in ax.texts:
        value = result.effect_size[text.get_position()[::-1]]
        assert text.get_text() == f"{value:.2f}"
        assert text.get_window_extent().width < ax.bbox.width / 10
        # The contrast ratio of WCAG, which asks for 4.5.
        linear = ((np.array(ax.images[0].to_rgba(value)[:3]) + 0.055) / 1.055) ** 2.4
        cell = linear @ (0.2126, 0.7152, 0.0722) + 0.05
        assert (cell / 0.05 if text.get_color() == "black" else 1.05 / cell) > 4.3
    result = ff.pairwise(table)
    assert not ff.plot.matrix(result).texts
    assert ff.plot.matrix(result, ax=pyplot.subplots(figsize=(14, 8))[1]).texts


def test_the_dependence_plot_shows_what_its_cells_hold():
    x, noise = np.random.default_rng(0).standard_normal((2, 20_000))
    x, y = 1000 * np.exp(x), x**2 + noise
    ax = ff.plot.dependence(ff.independence_test(x, y))
    corners, ratios = ax.collections[0].get_coordinates(), ax.collections[0].get_array()
    observed = np.histogram2d(y, x, (corners[:, 0, 1], corners[0, :, 0]))[0]
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(x)
    assert observed.sum() == len(x)
    np.testing.assert_allclose(ratios, observed / expected, atol=1 / 64)
    assert ax.get_xlim() == (x.min(), x.max())


def test_the_dependence_plot_names_labels_dates_and_interactions():
    rng = np.random.default_rng(0)
    days, a, b = rng.integers(365, size=3000), *rng.standard_normal((2, 3000))
    when = pd.Series(np.datetime64("2021-01-01") + days.astype("m8[D]"), name="$when")
    ax = ff.plot.dependence(ff.independence_test(when, np.where(days + 99 * a > 200, "$_$", "low")))
    ax.figure.canvas.draw()
    assert ax.get_xticklabels()[0].get_text().startswith("2021-01-01 to 2021-02-")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$when (rows in brackets)", "share of low in y")
    ax = ff.plot.dependence(ff.independence_test(when, days + 99 * a))
    assert (ax.get_xlabel(), ax.get_xticklabels()[0].get_text()) == ("$when", "2021-01-01")
    result = ff.independence_test(np.array(["$_$", "a", "b"])[days // 130], days + 99 * a)
    ax = ff.plot.dependence(result)
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_xticklabels()] == ["$_$", "a", "b"]
    assert ax.lines[0].get_ydata() == pytest.approx([entry["y"] for entry in result.profile()])
    ax = ff.plot.dependence(ff.independence_test(np.column_stack([a, b]), a * b))
    assert ax.get_xlabel() == "x[0], x[1]"
    assert np.nanmax(ax.collections[0].get_array()) > 3
    with pytest.raises(TypeError, match="must come from independence_test"):
        ff.plot.dependence(ff.pairwise(a, b))
