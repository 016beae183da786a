"""Recognises what the user passed for one side, and makes a table of it."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fsic_fast._data._columns import (
    NUMERIC_KINDS,
    Categories,
    Column,
    Numbers,
    column_from_array,
    column_from_frame,
    column_from_series,
)
from fsic_fast._data._frames import as_frame, column_names, is_one_float_array
from fsic_fast._data._gaps import with_gap_value, without_gaps
from fsic_fast._data._levels import MAX_LEVELS, chosen_levels, conform
from fsic_fast._data._schema import Schema
from fsic_fast._data._sparse import NarrowedTable, SparseTable, as_csr
from fsic_fast._data._tables import ArrayTable, ColumnTable, Table
from fsic_fast._typing import Data, NanPolicy


class _Coding(NamedTuple):
    max_levels: int
    labels_gaps: bool


def as_table(
    values: Data,
    side: str,
    expected: Schema | None = None,
    max_levels: int = MAX_LEVELS,
    nan_policy: NanPolicy = "raise",
) -> Table:
    """Wrap one side. With `expected`, code it as the plan's sample was coded."""
    coding = _Coding(max_levels, nan_policy == "label")
    if coding.labels_gaps and sparse.issparse(values):
        values = as_csr(values, side).astype(float)
        values.data = with_gap_value(values.data)
    if expected and expected.subset:
        stored = values if sparse.issparse(values) else sparse.csr_array(as_matrix(values, side))
        matrix = as_csr(stored, side)
        _check_width(side, matrix.shape[1], Schema(expected.subset.full_width))
        return NarrowedTable(side, matrix, expected)
    if type(values) is not np.ndarray:
        if sparse.issparse(values):
            return _from_sparse(values, side, expected)
        frame = as_frame(values, side)
        if isinstance(frame, nw.Series):
            return _from_series(frame, side, expected, coding)
        if frame is not None:
            return _from_frame(frame, side, expected, coding)
    return _from_matrix(as_matrix(values, side), side, None, expected, coding)


def as_matrix(values: Data, side: str) -> NDArray[Any]:
    """Return a 2-D array of any dtype; a 1-D input is one column."""
    if isinstance(values, np.ma.MaskedArray):
        matrix: NDArray[Any] = values
    else:
        try:
            matrix = _as_array(values)
        except ValueError as error:
            raise ValueError(f"the rows of {side} must have equal lengths: {error}") from None
    if matrix.ndim == 0:
        raise TypeError(f"{side} must be an array or a frame of rows, got {type(values).__name__}")
    if matrix.ndim > 2 or 0 in matrix.shape[1:]:
        raise ValueError(
            f"{side} has shape {matrix.shape}; (rows,) or (rows, columns) is needed, "
            "with at least one column"
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _as_array(values: Data) -> NDArray[Any]:
    if not (isinstance(values, Sequence) and _holds_text(values)):
        return np.asarray(values)
    # NumPy would pad each text to the longest, and spell the numbers and NaN among them as text.
    cells = np.array(values, dtype=object)
    if cells.ndim == 1 and any(
        issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, cells))
    ):
        raise ValueError("some have more cells than others")
    return cells


def _holds_text(items: Sequence[Any]) -> bool:
    """Look for text among some cells, or in the cells of some rows."""
    kinds = set(map(type, items))
    if any(issubclass(kind, np.ndarray) for kind in kinds) and any(
        item.dtype.kind in "US" for item in items if isinstance(item, np.ndarray)
    ):
        return True
    if row_kinds := tuple(kind for kind in kinds if issubclass(kind, list | tuple)):
        rows = (item for item in items if isinstance(item, row_kinds))
        kinds.update(map(type, itertools.chain.from_iterable(rows)))
    return any(issubclass(kind, str | bytes) for kind in kinds)


def _from_sparse(values: Data, side: str, expected: Schema | None) -> Table:
    matrix = as_csr(values, side)
    _check_width(side, matrix.shape[1], expected)
    if expected and expected.levels:
        raise TypeError(f"{side} holds numbers, but the test was set up for categories")
    return SparseTable(side, matrix, expected or Schema(matrix.shape[1]))


def _from_series(
    series: "nw.Series[Any]", side: str, expected: Schema | None, coding: _Coding
) -> Table:
    names = None if series.name in (None, "") else (str(series.name),)
    _check_width(side, 1, expected)
    _check_names(side, names, expected)
    columns = [column_from_series(series, side)]
    return _from_columns(columns, len(series), side, names, expected, coding)


def _from_frame(
    frame: "nw.DataFrame[Any]", side: str, expected: Schema | None, coding: _Coding
) -> Table:
    keys = frame.columns
    names = column_names(keys)
    if not names:
        raise ValueError(f"{side} has no columns; at least one is needed")
    _check_width(side, len(names), expected)
    _check_names(side, names, expected)
    if expected and expected.names:
        key_of = dict(zip(names, keys, strict=True))
        keys, names = [key_of[name] for name in expected.names], expected.names
    schema = Schema(len(keys), names)

    if keys == frame.columns and is_one_float_array(frame):
        return _from_matrix(frame.to_numpy(), side, schema.names, expected, coding)
    columns = [
        column_from_frame(frame, key, f"{schema.describe(index)} of {side}")
        for index, key in enumerate(keys)
    ]
    return _from_columns(columns, len(frame), side, schema.names, expected, coding)


def _from_matrix(
    matrix: NDArray[Any],
    side: str,
    names: tuple[str, ...] | None,
    expected: Schema | None,
    coding: _Coding,
) -> Table:
    width = matrix.shape[1]
    _check_width(side, width, expected)
    if matrix.dtype.kind in NUMERIC_KINDS and not (
        coding.labels_gaps or (expected and expected.levels)
    ):
        dates = tuple(range(width)) if matrix.dtype.kind == "M" else ()
        schema = Schema(width, names, dates=dates) if names or not expected else expected
        return ArrayTable(side, matrix, schema)
    columns = [
        column_from_array(matrix[:, index], side if width == 1 else f"column {index} of {side}")
        for index in range(width)
    ]
    return _from_columns(columns, len(matrix), side, names, expected, coding)


def _check_width(side: str, width: int, expected: Schema | None) -> None:
    if expected and width != expected.width:
        raise ValueError(
            f"{side} has {width} columns, but the test was set up for {expected.width}"
        )


def _check_names(side: str, names: tuple[str, ...] | None, expected: Schema | None) -> None:
    if names and expected and expected.names and sorted(names) != sorted(expected.names):
        raise ValueError(
            f"{side} has columns {list(names)}, but the test was set up for {list(expected.names)}"
        )


def _from_columns(
    columns: list[Column],
    n_rows: int,
    side: str,
    names: tuple[str, ...] | None,
    expected: Schema | None,
    coding: _Coding,
) -> Table:
    schema = Schema(len(columns), names or (expected.names if expected else None))
    labels = [f"{schema.describe(index)} of {side}" for index in range(len(columns))]
    if expected:
        levels, ordered = expected.levels, expected.ordered
        columns = [
            conform(column, expected, index, n_rows, labels[index])
            for index, column in enumerate(columns)
        ]
    if coding.labels_gaps:
        columns = list(map(without_gaps, columns))
    if not expected:
        levels = {
            index: chosen_levels(column, labels[index], side, coding.max_levels)
            for index, column in enumerate(columns)
            if isinstance(column, Categories)
        }
        ordered = tuple(
            i for i, c in enumerate(columns) if isinstance(c, Categories) and c.is_ordered
        )
    dates = tuple(i for i, c in enumerate(columns) if isinstance(c, Numbers) and c.is_date)
    schema = Schema(schema.width, schema.names, levels, dates, ordered)
    return ColumnTable(side, n_rows, columns, schema, coding.max_levels)
