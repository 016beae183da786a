"""Programs, pickles and files of every release keep working."""

import io
import json
import pickle

import numpy as np
import pytest

import fsic_fast as ff

from . import released
from .helpers import ROOT, assert_same_estimates, run_python

RELEASES = sorted((ROOT / "tests" / "fixtures").glob("release_*"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def read(release, name):
    return json.loads((release / f"{name}.json").read_text())


def assert_contains(now, promised, path=""):
    """Keys may be added, and nothing else may change."""
    if isinstance(promised, dict):
        for key, value in promised.items():
            assert key in now, f"{path}/{key} is gone"
            assert_contains(now[key], value, f"{path}/{key}")
    else:
        assert now == promised, path


@each_release
def test_old_calls_still_bind(release):
    now = released.signatures()
    for name, promised in read(release, "interface")["signatures"].items():
        assert name in now
        added = [parameter for parameter in now[name] or () if parameter not in (promised or ())]
        assert [p for p in now[name] or () if p not in added] == (promised or []), name
        assert all(kind == "KEYWORD_ONLY" and default for _, kind, default in added), name


@each_release
def test_flags_and_json_keys_remain(release):
    promised = read(release, "interface")
    assert_contains(released.flags(), promised["flags"])
    assert_contains(released.json_keys(), promised["json_keys"])


@each_release
def test_pickles_open_whole_and_pickle_again(release):
    opened = pickle.loads((release / "objects.pickle").read_bytes())
    for objects in (opened, pickle.loads(pickle.dumps(opened))):
        assert_contains(released.contents(objects), read(release, "objects"))
        assert all(map(repr, objects.values()))


@each_release
def test_pickles_open_before_the_package_is_imported(release):
    script = "import pickle, sys; print(len(pickle.load(open(sys.argv[1], 'rb'))))"
    count = run_python("-c", script, str(release / "objects.pickle"))
    assert int(count) == len(read(release, "objects"))


@each_release
def test_saved_files_open_and_go_on(release):
    pickled = pickle.loads((release / "objects.pickle").read_bytes())["NFSICAccumulator"]
    locations = ff.Locations.load(release / "locations.npz")
    saved = ff.NFSICAccumulator.load(release / "accumulator.npz")
    fresh = ff.NFSICAccumulator(locations).update(released.X, released.Y)
    assert_same_estimates((saved + fresh).result(), (fresh + pickled).result())
    assert_same_estimates(saved.result(), fresh.result())


def test_calls_adapters_and_wide_accumulators_of_230130c_open_and_go_on():
    old = pickle.loads((ROOT / "tests" / "fixtures" / "others_230130c.pickle").read_bytes())
    assert old["calls"] == {name: getattr(ff, name) for name in old["calls"]}
    assert 0.5 < old["interval"].low < old["interval"].high
    assert not old["pgmpy"]("größe", "y", ["kind"])
    assert old["causal-learn"](0, 1) < 1e-6
    assert old["accumulator"].result().statistic == pytest.approx(old["statistic"])
    rows = np.random.default_rng(0).permutation(80)
    more = old["accumulator"].update(released.X.iloc[rows], released.Y.iloc[rows]).result()
    assert (more.n_samples, more.statistic > old["statistic"]) == (160, True)


def test_pickles_name_one_module_of_ours():
    named = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    objects = released.objects()
    opened = Unpickler(io.BytesIO(pickle.dumps(objects))).load()
    assert {each for each in named if "fsic_fast" in each[0]} == {("fsic_fast._pickles", "restore")}
    assert released.contents(opened) == released.contents(objects)
