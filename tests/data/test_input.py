"""Containers, missing values and bad input."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fsic_fast import Gaussian, Locations, NFSICAccumulator, nfsic, random_locations
from tests.helpers import assert_same_estimates, problem

FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}


def run(x, y, **options):
    return nfsic(x, y, **{"locations": "random", "rng": 0} | options)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    moved = np.ndarray(array.shape, float, bytearray(array.nbytes + 1), offset=1)
    moved[:] = array
    return moved


CONTAINERS = {
    "list": np.ndarray.tolist,
    "read-only": read_only,
    "unaligned": unaligned,
    "masked": np.ma.array,
    "series": pd.Series,
    "nullable": lambda a: pd.Series(a, dtype="Int64"),
    "arrow-backed": lambda a: pd.Series(a, dtype="double[pyarrow]"),
    "frame": pd.DataFrame,
    "polars": pl.Series,
    "decimal": lambda a: pl.Series(a).cast(pl.Decimal(9, 1)),
    "int128": lambda a: pl.Series(a).cast(pl.Int128),
    "chunked": lambda a: pa.chunked_array([a[:100], a[100:]]),
    "arrow array": pa.array,
    **{
        dtype: lambda a, dtype=dtype: a.astype(dtype)
        for dtype in ("i1", "u8", "f2", "f4", ">f8", "longdouble", "object")
    },
    "timedelta": lambda a: a.astype(int).astype("m8[s]").astype("m8[ms]"),
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_give_the_float64_result(convert):
    x, y = np.random.default_rng(0).integers(20, size=(2, 700)).astype(float)
    assert_same_estimates(run(convert(x), convert(y)), run(x, y), tolerance=0)


def test_memmap_and_bool(tmp_path):
    x, y, _ = problem()
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert_same_estimates(run(mapped, y > 0), run(x, 1.0 * (y > 0)), tolerance=0)


def test_converted_blocks_cover_every_row():
    x, y, locations = problem(300_000)
    x = np.round(3 * x)
    assert_same_estimates(
        run(x.astype(int), y, locations=locations), run(x, y, locations=locations)
    )


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_frames_with_text_dates_and_missing_values(frame):
    rng = np.random.default_rng(0)
    group = rng.choice(3, 400, p=[0.6, 0.3, 0.1])
    days, flag, y = rng.integers(999, size=400), rng.random(400) < 0.5, rng.standard_normal(400)
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
    times = [epoch + datetime.timedelta(days=int(day)) for day in days]
    columns = {
        "group": [None, *np.array(["b", "=a", "c"])[group[1:]].tolist()],
        "time": [times[0], None, *times[2:]],
        "date": [time.date() for time in times],
        "flag": [True, True, None, *flag[3:].tolist()],
    }
    result = run(frame(columns), y, nan_policy="omit")
    plain = np.column_stack([np.eye(3)[group], days * 86400, days * 86400, flag])
    assert_same_estimates(result, run(plain[3:], y[3:]))
    assert result.n_omitted == 3
    assert result.locations.columns_x == ("group=b", "group==a", "group=c", "time", "date", "flag")
    with pytest.raises(ValueError, match="row 0, column 'group'"):
        run(frame(columns), y)


def test_batches_are_coded_like_the_locations():
    x, y, _ = problem(600)
    frame = pd.DataFrame({"size": x[:, 0], "kind": np.where(x[:, 1] > 0, "up", "down")})
    frame = frame.sort_values("kind").astype({"kind": "category"})
    locations = random_locations(frame, y, rng=0)
    accumulator = NFSICAccumulator(locations).update(frame[:100], y[:100])
    accumulator.update(frame[100:][["kind", "size"]], y[100:])
    assert_same_estimates(accumulator.result(), run(frame, y, locations=locations))
    with pytest.raises(ValueError, match="but the test was set up for"):
        accumulator.update(frame.rename(columns={"size": "weight"}), y)
    with pytest.raises(TypeError, match="column 'kind' of x holds numbers"):
        accumulator.update(frame.assign(kind=1), y)


def test_arrow_string_views():
    labels = ["a", "b", None, "b"] * 20
    views = pa.chunked_array([pa.array(labels, pa.string_view())])
    assert_same_estimates(*(run(x, range(80), nan_policy="omit") for x in (views, labels)))


def test_too_many_categories_are_never_pooled_in_silence():
    y = np.arange(200.0)
    with pytest.warns(RuntimeWarning, match="100 categories"):
        run([f"id{i % 100}" for i in range(200)], y)
    with pytest.raises(ValueError, match="differs in every row"):
        run(y.astype(str), y)


@pytest.mark.parametrize("locations", ["random", "given"])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "a missing"), (-np.inf, "an infinite")])
@pytest.mark.parametrize("d", [3, 200])
def test_a_bad_value_is_named(value, word, locations, d):
    x, y, fixed = problem(70_003, 1, d)
    y[70_000, 2] = value
    with pytest.raises(ValueError, match=f"y has {word} value in row 70000, column 2"):
        run(x, y, locations=fixed if locations == "given" else locations)


@given(st.sets(st.integers(0, 399), max_size=390), st.sampled_from([3, 70]))
def test_omitting_equals_deleting(missing, n_locations):
    x, y, _ = problem(400)
    rows = sorted(missing)
    x[rows[::2], 1] = y[rows[1::2], 0] = np.nan
    omitted = run(x, y, nan_policy="omit", n_locations=n_locations)
    deleted = run(np.delete(x, rows, 0), np.delete(y, rows, 0), n_locations=n_locations)
    assert_same_estimates(omitted, deleted)
    assert omitted.n_omitted == len(rows)


def test_whole_blocks_may_be_missing():
    x, y, locations = problem(20_000)
    x[:10_000] = np.nan
    result = run(x, y, locations=locations, nan_policy="omit")
    assert_same_estimates(result, run(x[10_000:], y[10_000:], locations=locations))


@pytest.mark.parametrize(
    "x",
    [
        np.ma.array([1, 2, 9, 4, 5, 7], mask=[0, 0, 1, 0, 0, 0]),
        pd.Series([1, 2, pd.NA, 4, 5, 7], dtype="Int64"),
        pd.Series([1, 2, pd.NA, 4, 5, 7], dtype=object),
        [1, 2, None, 4, 5, 7],
        ["a", "b", np.nan, "a", "b", "a"],
        np.array([1, 2, "NaT", 4, 5, 7], dtype="M8[D]"),
    ],
)
def test_every_kind_of_missing(x):
    with pytest.raises(ValueError, match="x has a missing value in row 2"):
        run(x, np.arange(6))
    assert run(x, np.arange(6), nan_policy="omit").n_omitted == 1


def test_huge_values_are_far_away_or_refused():
    x, y, locations = problem()
    x[7] = 1e3
    expected = run(x, y, locations=locations)
    x[7] = 1e100
    assert_same_estimates(run(x, y, locations=locations), expected)
    x[7, 1] = 1e300
    with pytest.raises(ValueError, match=r"1e\+300 in x, row 7, column 1"):
        run(x, y, locations=locations)


TEN = np.arange(10.0)


@pytest.mark.parametrize(
    ("x", "y", "error", "message"),
    [
        (TEN, TEN[:9], ValueError, "x has 10 rows and y has 9"),
        ([], [], ValueError, "got 0 rows; a test needs at least 4"),
        (TEN[:3], TEN[:3], ValueError, "got 3 rows"),
        (np.ones((10, 2, 2)), TEN, ValueError, r"x has shape \(10, 2, 2\)"),
        (TEN, np.ones((10, 0)), ValueError, "at least one column"),
        (TEN * 1j, TEN, TypeError, "x has dtype complex128"),
        (pd.DataFrame({"z": TEN * 1j}), TEN, TypeError, "column 'z' of x has dtype complex128"),
        (3.0, TEN, TypeError, "x must be an array or a frame of rows, got float"),
        (TEN, iter(TEN), TypeError, "y must be an array"),
        ([[1, 2], [3]], [1, 2], ValueError, "equal lengths"),
        ([1, 2, "n/a", 4], TEN[:4], TypeError, "mixes text with other values"),
        (pd.Series([1, 2, "n/a", 4]), TEN[:4], TypeError, "mixes text with other values"),
        (pd.Series(["a"] * 200 + [4]), np.arange(201), TypeError, "mixes text"),
        ([str(i % 20 / 8) for i in range(50)], range(50), ValueError, "looks like numbers"),
        ([10**400] * 10, TEN, ValueError, "too large for float64"),
        (pd.DataFrame(np.eye(10, 2), columns=["a", "a"]), TEN, ValueError, "x repeats a column"),
        (pl.LazyFrame({"a": TEN}), TEN, TypeError, "lazy frame"),
    ],
)
def test_bad_data(x, y, error, message):
    with pytest.raises(error, match=message):
        run(x, y)


@pytest.mark.parametrize(
    "option",
    [
        {"n_locations": 0},
        {"n_locations": 257},
        {"n_locations": 2.5},
        {"locations": "best"},
        {"locations": TEN},
        {"whiten": "yes"},
        {"reg": -1},
        {"reg": np.nan},
        {"method": "permutation"},
        {"nan_policy": "propagate"},
        {"workers": 0},
        {"rng": "seed"},
    ],
    ids=str,
)
def test_bad_options_are_named(option):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(option))} must"):
        run(TEN, TEN, **option)


@pytest.mark.parametrize("bandwidth", [0, -1, np.inf, np.nan, [], [[1]], "wide", 1j])
def test_bad_bandwidths(bandwidth):
    with pytest.raises((TypeError, ValueError), match="bandwidth must"):
        Gaussian(bandwidth)


@pytest.mark.parametrize(
    ("v", "w", "kernel", "message"),
    [
        ([0, 1], [0], Gaussian(1), "come in pairs"),
        (np.zeros(257), np.zeros(257), Gaussian(1), "from 1 to 256"),
        ([np.nan], [0], Gaussian(1), "v must be finite"),
        ([0], [0], Gaussian([1, 2]), "bandwidth has 2 entries, but there are 1 columns"),
        ([0], [0], 1.0, "kernel_x must be a kernel"),
    ],
)
def test_bad_locations(v, w, kernel, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Locations(v, w, kernel, Gaussian(1))


def test_a_failed_update_changes_nothing():
    x, y, locations = problem(300_000)
    accumulator = NFSICAccumulator(locations).update(x[:500], y[:500])
    before = accumulator.result()
    y = y.astype(np.float16)
    y[-1] = np.nan
    for batch, message in [((x, y), "missing"), ((y, y), "x has 1 columns, but .* set up for 2")]:
        with pytest.raises(ValueError, match=message):
            accumulator.update(*batch)
    assert_same_estimates(accumulator.result(), before, tolerance=0)


def test_integer_labels_stay_the_same_when_a_gap_makes_them_floats():
    codes, y = np.random.default_rng(0).integers(3, size=(2, 300))
    whole, gapped = (
        pd.Series(codes, dtype="category"),
        pd.Series([np.nan, *codes[1:]], dtype="category"),
    )
    locations = random_locations(whole, y, rng=0)
    omitted = run(gapped, y, locations=locations, nan_policy="omit")
    assert_same_estimates(omitted, run(whole[1:], y[1:], locations=locations))
    with pytest.warns(RuntimeWarning, match="none of the labels"):
        NFSICAccumulator(locations).update(["a", "b"], [0, 1])


def test_names_are_matched_however_they_are_given():
    x, y, plain = problem()
    frame, expected = pd.DataFrame(x), run(x, y, locations=plain)
    swapped = Locations(pd.DataFrame(plain.v)[[1, 0]], plain.w, plain.kernel_x, plain.kernel_y)
    assert_same_estimates(run(frame, y, locations=swapped), expected)
    a, b = pd.Series(x[:, 0], name="a"), pd.Series(x[:, 1], name="b")
    with pytest.raises(ValueError, match="but the test was set up for"):
        run(b, a, locations=random_locations(a, b))


def test_an_empty_column_is_named():
    with pytest.raises(ValueError, match="column 'b' of x is missing in every row"):
        run(pd.DataFrame({"a": TEN, "b": np.nan}), TEN, nan_policy="omit")
