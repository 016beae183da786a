"""`top_pairs` is the head of the frame of `pairwise`, however many parts it takes."""

import json
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fsic_fast as ff
from fsic_fast._cli._main import main
from fsic_fast._general._calls import _on_files, _top_pairs
from fsic_fast._inference import _qvalues
from fsic_fast.exceptions import UntestedColumnWarning

pytestmark = pytest.mark.filterwarnings("error")
N = 400


def mixed_table():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((N, 14))
    table = pd.DataFrame(noise + 0.4 * noise[:, :1]).add_prefix("n")
    return table.assign(
        wave=np.sin(3 * table.n1) + table.n2 / 3,
        walk=noise[:, 3].cumsum(),
        gaps=table.n4.where(rng.random(N) < 0.8),
        label=pd.cut(table.n5, 4, labels=list("abcd")).astype(str),
        ids=rng.integers(40, size=N),
        flag=table.n6 > 0.5,
        other_walk=noise[:, 7].cumsum(),
    )


TABLE = mixed_table()
OPTIONS = {
    "default": {},
    "vouched": {"rows": "independent"},
    "given a label": {"given": np.arange(N) % 3 == 0},
    "given a number": {"given": np.random.default_rng(2).standard_normal(N)},
    "series": {"rows": ff.TimeSeries(max_lag=2)},
    "groups": {"rows": ff.Groups(np.arange(N) // 5)},
}


@pytest.fixture
def small_parts(monkeypatch):
    for module in (_top_pairs, _on_files):
        monkeypatch.setattr(module, "PART_COLUMNS", 8)


def assert_is_head(found, whole, k):
    pd.testing.assert_frame_equal(found, whole.to_frame().head(k), rtol=1e-3, atol=1e-200)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_it_takes_every_option(options):
    warnings.simplefilter("ignore", ff.exceptions.PoorFitWarning)
    assert_is_head(ff.top_pairs(TABLE, k=40, **options), ff.pairwise(TABLE, **options), 40)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("k", [1, 30, 10_000])
@pytest.mark.parametrize("n_x", [1, 10, 20])
def test_two_sides(n_x, k):
    x, y = TABLE.iloc[:, :n_x], TABLE.iloc[:, n_x:]
    assert_is_head(ff.top_pairs(x, y, k=k), ff.pairwise(x, y), k)


@pytest.mark.usefixtures("small_parts")
def test_a_column_of_another_part_shows_the_copies():
    rng = np.random.default_rng(0)
    flags = pd.DataFrame(rng.random((300, 16)) < 0.5).add_prefix("flag")
    table = flags.assign(key=rng.random(300)).sample(1200, replace=True, random_state=0)
    found = ff.top_pairs(table, k=50)
    assert set(found.row_model) == {"copies"}
    assert_is_head(found, ff.pairwise(table), 50)


@pytest.mark.usefixtures("small_parts")
def test_untested_pairs_come_last_and_their_columns_are_named():
    table = TABLE.assign(same=1.0)
    with pytest.warns(UntestedColumnWarning, match="^Not tested: same, as it is constant$"):
        found = ff.top_pairs(table, k=225)
    assert_is_head(found, ff.pairwise(table), 225)
    assert found.qvalue.isna().sum() == 15


def test_the_frame_is_of_the_library_of_the_input():
    assert ff.top_pairs(pl.DataFrame(TABLE.iloc[:, :3].to_dict("list")), k=2).shape == (2, 14)
    assert len(ff.top_pairs(TABLE.n1.to_numpy())) == 0


@pytest.mark.parametrize(("k", "error"), [(0, ValueError), (2.5, TypeError)])
def test_k_is_a_count(k, error):
    with pytest.raises(error, match="k must be"):
        ff.top_pairs(TABLE, k=k)


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 99), st.sampled_from([0.5, 1, 1.1, 3, 100]), st.sampled_from([100, 2**22]))
def test_a_tally_has_the_qvalues_of_scipy(seed, power, most):
    logs = power * np.log(np.random.default_rng(seed).random((4, 50_000)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_qvalues, "MAX_LISTED", most)
        tally = _qvalues.PValueTally()
        for own in logs:
            tally.add(np.append(own, np.nan))
    ordered = np.sort(np.exp(logs), axis=None)
    expected, found = stats.false_discovery_control(ordered)[:50], tally.qvalues(ordered[:50])
    np.testing.assert_allclose(found, expected, rtol=1e-5 if most == 100 else 1e-12)
    assert (found >= expected * (1 - 1e-12)).all()


def test_memory_does_not_follow_the_pairs(monkeypatch):
    monkeypatch.setattr(_top_pairs, "PART_COLUMNS", 128)
    table = np.random.default_rng(0).standard_normal((40, 1000))
    ff.top_pairs(table[:, :300], k=1)
    tracemalloc.start()
    ff.top_pairs(table, k=100, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 1000**2  # a third of what the matrices of `pairwise` take


def test_progress_counts_the_pairs(capsys):
    ff.top_pairs(TABLE, progress=True)
    assert "210/210" in capsys.readouterr().err


@pytest.mark.parametrize("is_wide", [False, True])
def test_the_command(is_wide, tmp_path, capsys, request):
    if is_wide:
        request.getfixturevalue("small_parts")
    TABLE.assign(same=1).to_parquet(path := tmp_path / "table.parquet")
    assert not main(["screen", str(path), "--top", "5", "--output", str(tmp_path / "top.csv")])
    text, expected = capsys.readouterr().out, ff.pairwise(TABLE).to_frame().head(5)
    assert text.startswith("210 pairs tested; of the strongest 5, 5 dependent")
    assert "Not tested: same, as it is constant" in text
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "top.csv"), expected, check_dtype=False, rtol=1e-3
    )
    main(["screen", str(path), "--top", "2", "--target", "n0", "--json"])
    assert len(json.loads(capsys.readouterr().out)["pairs"]) == 2
    assert main(["screen", str(path), "--top", "0"]) == 1
    assert "--top must be at least 1" in capsys.readouterr().err
