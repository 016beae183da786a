"""Each of Arrow's types acts as the Python values that it holds."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import fsic_fast as ff
from fsic_fast._data._arrow import plain_array, plain_type
from fsic_fast._data._groups import as_groups

N = 120
RNG = np.random.default_rng(0)
CODES = np.repeat(RNG.permutation(N // 2) % 10, 2)
Y, Z = CODES % 4 + RNG.standard_normal((2, N))


def cells(make):
    return [None if row == 7 else make(code) for row, code in enumerate(CODES.tolist())]


TEXT = cells(lambda code: f'"a label that is not inlined, {code}"')
BYTES = cells(lambda code: b"label %d" % code)
IDS = cells(lambda code: uuid.UUID(int=code * 2**124))
NUMBERS, WHOLE = cells(lambda code: code / 4), cells(int)
DATES = cells(lambda code: datetime.date(1965 + code, 1, 1))
VECTORS = np.column_stack([CODES, Z]).astype(np.float16)


def typed(values, kind):
    return pa.array(values, kind), values


def dictionary(values, kind):
    encoded = pa.array(values).dictionary_encode()
    labels = pa.array(encoded.dictionary.to_pylist(), kind)
    return pa.DictionaryArray.from_arrays(encoded.indices, labels), values


def runs(values, kind):
    encoded = pc.run_end_encode(pa.array(values))
    labels = pa.array(encoded.values.to_pylist(), kind)
    return pa.RunEndEncodedArray.from_arrays(encoded.run_ends, labels), values


def decimals(values, kind):
    return pa.array([None if v is None else Decimal(v) for v in values], kind), values


COLUMNS = {
    "string_view": typed(TEXT, pa.string_view()),
    "large_string": typed(TEXT, pa.large_string()),
    "binary": typed(BYTES, pa.binary()),
    "large_binary": typed(BYTES, pa.large_binary()),
    "binary_view": typed(BYTES, pa.binary_view()),
    "fixed_binary": typed(BYTES, pa.binary(7)),
    "dictionary_of_views": dictionary(TEXT, pa.string_view()),
    "runs_of_views": runs(TEXT, pa.string_view()),
    "runs_of_numbers": runs(NUMBERS, pa.float64()),
    "uuid": (pa.array([i and i.bytes for i in IDS], pa.uuid()), [i and str(i) for i in IDS]),
    "bool8": (
        pa.ExtensionArray.from_storage(pa.bool8(), pa.array(WHOLE, pa.int8())),
        cells(bool),
    ),
    "float16": (pa.array(NUMBERS).cast(pa.float16()), NUMBERS),
    "decimal128": decimals(NUMBERS, pa.decimal128(9, 2)),
    "decimal256": decimals(NUMBERS, pa.decimal256(50, 2)),
    "whole_decimal": decimals(WHOLE, pa.decimal128(9, 0)),
    "long_decimal128": decimals(WHOLE, pa.decimal128(38, 0)),
    "long_decimal256": decimals(WHOLE, pa.decimal256(50, 0)),
    "date64": typed(DATES, pa.date64()),
    "time32": typed(cells(datetime.time), pa.time32("s")),
    "time64": typed(cells(datetime.time), pa.time64("ns")),
    "duration": typed(cells(datetime.timedelta), pa.duration("ns")),
}
if hasattr(pa, "json_"):  # These came with pyarrow 19.
    COLUMNS["json"] = typed(TEXT, pa.json_())
    COLUMNS["decimal32"] = decimals(NUMBERS, pa.decimal32(5, 2))


def in_pandas(array):
    return pd.Series(pd.arrays.ArrowExtensionArray(array))


CONTAINERS = {
    "array": lambda array: array,
    "table": lambda array: pa.table({"a": pa.chunked_array([array[:25], array[25:]])}),
    "series": in_pandas,
    "frame": lambda array: in_pandas(array).to_frame("a"),
}


def in_batches(wrap, column):
    return [(wrap(column[:51]), Y[:51]), (wrap(column[51:]), Y[51:])]


OPTIONS = {"nan_policy": "omit", "rng": 0}


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_acts_as_its_values(name):
    array, values = COLUMNS[name]
    expected = pytest.approx(ff.independence_test(values, Y, **OPTIONS).statistic)
    for wrap in CONTAINERS.values():
        assert ff.independence_test(wrap(array), Y, **OPTIONS).statistic == expected
    sizes = [values.count(value) for value in sorted(set(values) - {None})]
    for wrap in (CONTAINERS["table"], in_pandas):
        assert ff.independence_stream(in_batches(wrap, array), **OPTIONS).statistic == expected
        assert np.bincount(as_groups(wrap(array), N, "groups").codes + 1).tolist() == [1, *sizes]


@pytest.mark.parametrize("name", ["string_view", "runs_of_numbers"])
def test_every_argument_takes_them(name):
    def statistics(column):
        return [
            ff.independence_test(Y, Z, given=column, nan_policy="omit").statistic,
            *ff.pairwise(column, Y).statistic[0],
            *ff.groupwise(Y, Z, column, rng=0).statistic,
        ]

    array, values = COLUMNS[name]
    np.testing.assert_allclose(statistics(array), statistics(values))


@pytest.mark.parametrize("name", COLUMNS)
def test_the_plain_type_is_known_without_the_values(name):
    array = COLUMNS[name][0]
    for part in (array[3:], array[:0], pa.chunked_array([], array.type)):
        plain = plain_array(part)
        assert plain.type == plain_type(array.type)
        assert plain_array(plain) is plain


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_tensors_are_vectors(wrap):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS.reshape(N, 1, 2))
    expected = ff.independence_test(VECTORS, Y, rng=0).statistic
    assert ff.independence_test(wrap(tensors), Y, rng=0).statistic == expected
    assert ff.independence_stream(in_batches(wrap, tensors), rng=0).statistic == expected


@pytest.mark.parametrize("kind", [pa.list_, pa.list_view, pa.large_list_view])
def test_list_views_are_refused_as_lists_are(kind):
    lists = pa.array([[1.0], None, [2.0, 3.0]] * (N // 3), kind(pa.float64()))
    assert plain_array(lists[1:]).to_pylist() == lists[1:].to_pylist()
    with pytest.raises(TypeError, match="fixed-size list"):
        ff.independence_stream([(lists, Y)])


def test_batches_may_differ_in_how_they_hold_text():
    forms = [COLUMNS[name][0] for name in ("string_view", "runs_of_views")] + [pa.array(TEXT)]
    batches = [(form[40 * i :][:40], Y[40 * i :][:40]) for i, form in enumerate(forms)]
    found = ff.independence_stream(batches, nan_policy="omit", rng=0)
    expected = ff.independence_test(TEXT, Y, nan_policy="omit", rng=0)
    assert found.statistic == pytest.approx(expected.statistic, rel=1e-12)


def test_decimals_keep_their_values():
    ids = pa.array([Decimal(10**30 + code) for code in CODES.tolist()], pa.decimal128(38, 0))
    assert len(ff.groupwise(Y, np.ones(N), ids).groups) == 10
    tenths = pa.array([Decimal("0.3"), Decimal("-9.99")], pa.decimal128(38, 20))
    assert plain_array(tenths).to_pylist() == [0.3, -9.99]


def test_times_of_day_keep_their_nanoseconds():
    times = pa.array(CODES, pa.time64("ns"))
    for wrap in (*CONTAINERS.values(), pl.from_arrow):
        found = ff.independence_test(wrap(times), Y, rng=0)
        assert found.statistic == ff.independence_test(CODES, Y, rng=0).statistic


def test_the_callers_frame_keeps_its_types():
    frame = CONTAINERS["frame"](COLUMNS["float16"][0]).assign(y=Y)
    ff.pairwise(frame)
    assert frame.dtypes["a"] == pd.ArrowDtype(pa.float16())
