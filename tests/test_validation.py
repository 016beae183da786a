"""The commands that produce the figures of the docs."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from asv_benchmarks.validation import summary
from asv_benchmarks.validation.figures import DATA_FILE, Cell, Figure, run
from asv_benchmarks.validation.problems import load_real, read_year_prediction

from .helpers import run_python


@pytest.fixture
def songs(tmp_path):
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.integers(1922, 2012, 20), rng.normal(0, 50, (20, 90)).round(5)])
    np.savetxt(tmp_path / "songs.txt", table, ["%d", *["%.5f"] * 90], ",")
    return tmp_path / "songs.txt", table


def test_the_published_song_file_is_read_zipped(songs):
    path, table = songs
    with zipfile.ZipFile(path.with_name("YearPredictionMSD.txt.zip"), "w") as archive:
        archive.write(path, "YearPredictionMSD.txt")
    x, y = load_real("songs", path.parent)
    np.testing.assert_allclose(np.column_stack([y, x]), table)


def test_a_truncated_song_file_is_refused(songs):
    songs[0].write_text(songs[0].read_text()[:-100])
    with pytest.raises(ValueError, match="record 20"):
        read_year_prediction(songs[0])


@pytest.mark.slow
def test_the_comparison_runs(tmp_path):
    options = "--quick", "--trials", "1", "--output", str(tmp_path / "figure.png")
    assert "QHSIC" in run_python("-m", "asv_benchmarks.validation.paper", *options)
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_measures_the_cells_that_are_asked_for():
    options = "--only", "^size/fsic/binary y/1000$", "--trials", "100"
    printed = run_python("-m", "asv_benchmarks.validation", *options)
    assert printed.startswith("size/fsic/binary y/1000/0.0")
    assert "of 2 figures" in printed


def test_a_figure_that_fails_is_measured_again_with_more_trials_and_another_seed():
    def measure(trials, seed):
        return [Figure("size", 0.05, trials / 1000, highest=0.06), Figure("power", 0.05, seed)]

    size, power = run(Cell("table", "test", "problem", 50, 70, measure), seed=1)
    assert (size["value"], size["retrial"], size["fails_twice"]) == (0.07, 0.35, True)
    assert (power["value"], np.isnan(power["retrial"]), power["fails_twice"]) == (1, True, False)


def test_the_page_agrees_with_the_data_file():
    page = summary.PAGE.read_text(encoding="utf-8")
    assert summary.filled(page, pd.read_csv(DATA_FILE)) == page
