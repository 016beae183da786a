"""Saved locations and accumulators."""

import copy
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fsic_fast import Gaussian, Locations, NFSICAccumulator, _archive, nfsic, random_locations
from tests.helpers import ROOT, assert_same_estimates, problem

FIXTURES = ROOT / "tests" / "fixtures"


def fixture_rows():
    """The rows behind the files in fixtures/; one has a missing value."""
    step = np.arange(60.0)
    x = pd.DataFrame({"größe": np.sin(step), "kind": np.where(step % 3, "=a", "b")})
    return x, pd.Series(np.where(step == 7, np.nan, np.cos(2 * step)), name="y")


@pytest.fixture
def accumulator():
    locations = random_locations(*fixture_rows(), n_locations=3, nan_policy="omit", rng=0)
    return NFSICAccumulator(locations, nan_policy="omit").update(*fixture_rows())


@pytest.fixture
def saved(accumulator, tmp_path):
    accumulator.save(tmp_path / "state")
    return tmp_path / "state"


def rewrite(path, header=None, **arrays):
    with np.load(path) as file:
        members = dict(file) | arrays
    text = json.dumps(json.loads(members["header"].tobytes()) | (header or {}))
    with path.open("wb") as file:
        np.savez(file, **members | {"header": np.frombuffer(text.encode(), np.uint8)})


def test_round_trips_resume_exactly(accumulator, saved):
    copies = NFSICAccumulator.load(saved), pickle.loads(pickle.dumps(accumulator))
    copies += (copy.copy(accumulator),)
    expected = accumulator.update(*fixture_rows()).result()
    for restored in copies:
        assert restored.locations == accumulator.locations
        assert_same_estimates(restored.update(*fixture_rows()).result(), expected, tolerance=0)
        assert restored.n_omitted == 2
    assert [path.name for path in saved.parent.iterdir()] == ["state"]


def test_locations_are_immutable_values(tmp_path):
    x, y, locations = problem()
    locations.save(tmp_path / "l.npz")
    result = pickle.loads(pickle.dumps(nfsic(x, y, locations=locations)))
    assert len({locations, Locations.load(tmp_path / "l.npz"), result.locations}) == 1
    with pytest.raises(ValueError, match="read-only"):
        result.locations.v[0] = 1
    with pytest.raises(AttributeError):
        locations.v = locations.w


def test_format_version_1_still_opens():
    locations = Locations.load(FIXTURES / "locations_v1.npz")
    assert locations.columns_x == ("größe", "kind==a", "kind=b")
    expected = nfsic(*fixture_rows(), locations=locations, nan_policy="omit")
    for accumulator in (
        NFSICAccumulator.load(FIXTURES / "accumulator_v1.npz"),
        pickle.loads((FIXTURES / "accumulator_v1.pickle").read_bytes()),
    ):
        assert (accumulator.locations, accumulator.n_omitted) == (locations, 1)
        assert_same_estimates(accumulator.result(), expected)


def rows_of_version_2():
    """Ordered labels, and a sparse side that is too wide to keep whole."""
    step = np.arange(60)
    x = pd.Categorical.from_codes(step % 3, ["low", "mid", "high"], ordered=True)
    return x, sparse.csr_array((np.cos(step), (step, 9000 * (step % 4))), shape=(60, 2**17))


def test_format_version_2_still_opens():
    accumulator = NFSICAccumulator.load(FIXTURES / "accumulator_v2.npz")
    locations = accumulator.locations
    assert locations.columns_x == ("x>=low", "x>=mid", "x>=high")
    assert np.flatnonzero(locations.w.any(axis=0)).tolist() == [0, 9000, 18000, 27000]
    assert_same_estimates(accumulator.result(), nfsic(*rows_of_version_2(), locations=locations))


def test_merging_different_locations_is_refused():
    locations = problem()[2]
    wider = Locations(locations.v, locations.w, Gaussian(9), locations.kernel_y)
    for other in (problem(seed=1)[2], wider):
        with pytest.raises(ValueError, match="cannot merge"):
            NFSICAccumulator(locations) + NFSICAccumulator(other)


def test_every_truncation_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 37):
        saved.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            NFSICAccumulator.load(saved)


def test_a_flipped_byte_is_refused_or_harmless(accumulator, saved):
    whole = saved.read_bytes()
    for position in range(0, len(whole), 3):
        damaged = bytearray(whole)
        damaged[position] ^= 0x55
        saved.write_bytes(damaged)
        try:
            loaded = NFSICAccumulator.load(saved)
        except ValueError:
            continue
        assert loaded.result().statistic == accumulator.result().statistic


def test_foreign_files_are_refused(saved, tmp_path):
    with pytest.raises(ValueError, match=r"holds 'fsic_fast\.NFSICAccumulator'"):
        Locations.load(saved)
    np.savez(tmp_path / "other.npz", v=np.ones(3))
    with pytest.raises(ValueError, match="fsic_fast did not write"):
        Locations.load(tmp_path / "other.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"header": {"version": 99}}, "format version 99.*upgrade"),
        ({"state": np.zeros(5)}, "sums do not match"),
        ({"v": np.array([{}], dtype=object)}, "wrong type"),
    ],
)
def test_altered_files_are_refused(saved, change, message):
    rewrite(saved, **change)
    with pytest.raises(ValueError, match=message):
        NFSICAccumulator.load(saved)


def test_oversized_files_are_refused_before_reading(saved):
    claim = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(claim, header)
    with zipfile.ZipFile(saved, "a") as archive:
        archive.writestr("more.npy", claim.getvalue())
    with pytest.raises(ValueError, match="wrong type or size"):
        NFSICAccumulator.load(saved)
    with saved.open("wb") as file:
        file.truncate(_archive.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="the limit is"):
        NFSICAccumulator.load(saved)
