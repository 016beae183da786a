"""The commands that produce the figures of the docs."""

import zipfile

import numpy as np
import pytest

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


def test_the_comparison_runs(tmp_path):
    options = "--quick", "--trials", "1", "--output", str(tmp_path / "figure.png")
    assert "QHSIC" in run_python("-m", "asv_benchmarks.validation.paper", *options)
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


def test_the_size_table_is_printed():
    options = "--tables", "size", "--tests", "fsic", "--trials", "100", "--n", "1000"
    assert "| binary y | 0.0" in run_python("-m", "asv_benchmarks.validation", *options)
