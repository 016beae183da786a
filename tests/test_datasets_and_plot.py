"""The synthetic problems, and the picture of the witness function."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import fsic_fast as ff

from . import reference
from .helpers import assert_close, problem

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


def test_the_map_is_the_witness_function():
    x, y, locations = problem(800, strength=1)
    result = ff.nfsic(x, y, locations=locations)
    mesh = ff.plot.witness(x, y, result, x_column=1).collections[0]
    corners = np.asarray(mesh.get_coordinates())
    centres = (corners[1:, 1:] + corners[:-1, :-1]) / 2
    strongest = locations.v[np.argmax(abs(result.zscores))]
    K = reference.gaussian([[strongest[0], v] for v in centres[0, :, 0]], x, 2**0.5)
    L = reference.gaussian(centres[:, 0, 1], y, 1)
    assert_close(np.asarray(mesh.get_array()), 799**0.5 * np.corrcoef(L, K)[:120, 120:], 1e-8)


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
