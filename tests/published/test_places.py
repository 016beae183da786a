"""NFSIC's places, held against plain filters of the rows."""

import gc
import operator
import pickle
import re
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fsic_fast as ff

COMPARE = {">=": operator.ge, "<": operator.lt, "==": operator.eq}
LINE = re.compile(r"  (More|Fewer) rows than expected where (.*), with (.*): (.*) against (.*)")


def make_table(n, seed=0):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.standard_normal((3, n))
    grades = pd.cut(a, [-9, -1, 0, 1, 2, 9], labels=["poor", "fair", "good", "fine", "best"])
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "trend": a + noise / 2,
            "product": a * b + noise / 4,
            "count": rng.poisson(np.exp(a)),
            "flag": a + noise > 0,
            "price": np.round(a / 4 + 0.7, 1).astype(np.float32),
            "tiny": 1e-9 * a - 1e-3,
            "day": np.datetime64("2020-06-01") + (100 * a).astype(int),
            "shop": np.where(a > 1, "web", rng.choice(["north", "south"], n)),
            "grade": grades,
            "gappy": np.where(rng.random(n) < 0.1, np.nan, a),
        }
    )


def counts(table, place):
    in_x, in_y = (
        np.all([COMPARE[s](table[name], v) for name in side for s, v in side[name].items()], axis=0)
        for side in (place["x"], place["y"])
    )
    return (in_x & in_y).sum(), in_x.sum() * in_y.mean()


def places(result):
    found = [entry["place"] for entry in result.where() if "place" in entry]
    assert found
    return found


@pytest.mark.parametrize("locations", ["optimize", "random"])
@pytest.mark.parametrize(
    "x", ["a b", "count", "flag", "price", "tiny", "day", "shop b", "grade", "gappy b"]
)
def test_counts_are_those_of_a_filter(x, locations):
    table = make_table(1500)[[*x.split(), "trend"]]
    result = ff.nfsic(
        table[x.split()], table["trend"], locations=locations, nan_policy="omit", rng=0
    )
    assert len(result.where()) == 10
    for place in places(result):
        assert (place["observed"], place["expected"]) == pytest.approx(
            counts(table.dropna(), place)
        )
    for entry in result.where():
        if place := entry.get("place"):
            assert (place["observed"] > place["expected"]) == (entry["zscore"] > 0)
    assert f"Counted in all {len(table.dropna()):,} " in repr(result)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("y", ["trend", "product", "count"])
def test_printed_places_are_true_and_do_not_repeat(y, seed):
    table = make_table(2000, seed)
    lines = LINE.findall(repr(ff.nfsic(table[["a", "b"]], table[y], rng=seed)))
    assert lines
    earlier = []
    for kind, *sides, observed, expected in lines:
        in_x, in_y = (table.eval(re.sub(r"(?<=\w)=", "==", side)) for side in sides)
        rows, due = in_x & in_y, in_x.sum() * in_y.mean()
        assert observed == (f"{rows.sum():,}" if rows.any() else "none")
        assert float(expected.replace(",", "")) == pytest.approx(due, abs=0.5)
        assert (rows.sum() > due) == (kind == "More")
        assert all((rows & other).sum() <= min(rows.sum(), other.sum()) / 3 for other in earlier)
        earlier.append(rows)


def test_an_empty_place_says_so():
    x = np.random.default_rng(0).standard_normal(500)
    locations = ff.Locations([2], [-2], ff.Gaussian(1), ff.Gaussian(1))
    assert LINE.search(repr(ff.nfsic(x, x, locations=locations))).group(1, 4) == ("Fewer", "none")


def test_one_column_among_many_and_sparse_ones():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000, 30))
    y = x[:, 17] + rng.standard_normal(1000) / 2
    table = pd.DataFrame(x).add_prefix("x[").add_suffix("]").assign(y=y)
    for given in (x, sparse.csr_array(x)):
        place = places(ff.nfsic(given, y, rng=0))[0]
        assert list(place["x"]) == ["x[17]"]
        assert place["observed"] == counts(table, place)[0]


def test_estimates_from_sorted_rows_and_files_say_so(tmp_path):
    table = make_table(60_000)[["a", "trend"]].sort_values("a")
    table.to_parquet(path := tmp_path / "rows.parquet", index=False)
    for result in (
        ff.nfsic(table["a"], table["trend"], rng=0),
        ff.io.nfsic(path, "a", "trend", rng=0),
    ):
        assert "Estimated from a sample of 16,384 of the 60,000 rows." in repr(result)
        for place in places(result):
            estimates = place["observed"], place["expected"]
            assert estimates == pytest.approx(counts(table, place), rel=0.15, abs=40)


def test_a_stream_counts_its_first_rows():
    table = make_table(4000)
    batches = ((table["a"][i : i + 500], table["trend"][i : i + 500]) for i in range(0, 4000, 500))
    result = ff.nfsic_stream(batches, rng=0)
    assert "Counted in the first 2,000 rows of the stream." in repr(result)
    for place in places(result):
        assert (place["observed"], place["expected"]) == pytest.approx(counts(table[:2000], place))


def test_without_rows_nothing_is_counted_or_repeated():
    table = make_table(2000)
    locations = ff.Locations(
        [1, 1.05, 0.95, -1], [1, 1, 1.1, 1], ff.Gaussian(0.5), ff.Gaussian(0.5)
    )
    result = ff.NFSICAccumulator(locations).update(table["a"], table["trend"]).result()
    assert [line.split()[0] for line in repr(result).splitlines()[2:]] == ["More", "Less", "Not"]
    assert all("place" not in entry for entry in result.where())


def test_a_result_holds_little_and_its_pickle_no_rows():
    x = np.random.default_rng(0).standard_normal((200_000, 4))
    y, original = x[:, 0].copy(), weakref.ref(x)
    ff.nfsic(x, y, locations="random", rng=0)
    tracemalloc.start()
    result = ff.nfsic(x, y, locations="random", rng=0)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    del x
    gc.collect()
    assert original() is None
    assert held < 600_000
    saved = pickle.dumps(result)
    assert len(saved) < 10_000
    assert places(pickle.loads(saved)) == places(result)


def test_later_changes_to_the_data_change_no_place():
    x = np.random.default_rng(0).standard_normal(500)
    first, second = (ff.nfsic(x, x, rng=0) for _ in range(2))
    expected = repr(first)
    x[:] = 0
    assert repr(second) == expected
