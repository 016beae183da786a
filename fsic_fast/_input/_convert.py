"""Recognises what the user passed for one side, and makes a table of it."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fsic_fast._input._columns import (
    NUMERIC_KINDS,
    Categories,
    Column,
    Numbers,
    column_from_array,
    column_from_series,
)
from fsic_fast._input._options import warn
from fsic_fast._input._schema import Schema
from fsic_fast._input._tables import ArrayTable, ColumnTable, Table
from fsic_fast._typing import Data

MAX_LEVELS = 64


def as_table(values: Data, side: str, expected: Schema | None = None) -> Table:
    """Wrap one side. With `expected`, code it as the locations' data was coded."""
    if not isinstance(values, np.ndarray | list | tuple):
        values = nw.from_native(values, pass_through=True, allow_series=True)
        if isinstance(values, nw.LazyFrame):
            raise TypeError(f"{side} is a lazy frame; collect it, or pass it in batches")
        if isinstance(values, nw.Series):
            return _from_series(values, side, expected)
        if isinstance(values, nw.DataFrame):
            return _from_frame(values, side, expected)
    return _from_matrix(as_matrix(values, side), side, None, expected)


def as_matrix(values: Data, side: str) -> NDArray[Any]:
    """Return a 2-D array of any dtype; a 1-D input is one column."""
    if isinstance(values, np.ma.MaskedArray):
        matrix: NDArray[Any] = values
    else:
        try:
            matrix = np.asarray(values)
        except ValueError as error:
            raise ValueError(f"the rows of {side} must have equal lengths: {error}") from None
        if matrix.dtype.kind in "US" and isinstance(values, list | tuple):
            # NumPy would spell the numbers and NaN of a mixed list as text.
            matrix = np.array(values, dtype=object)
    if matrix.ndim == 0:
        raise TypeError(f"{side} must be an array or a frame of rows, got {type(values).__name__}")
    if matrix.ndim > 2 or 0 in matrix.shape[1:]:
        raise ValueError(
            f"{side} has shape {matrix.shape}; (rows,) or (rows, columns) is needed, "
            "with at least one column"
        )
    return matrix[:, None] if matrix.ndim == 1 else matrix


def _from_series(series: "nw.Series[Any]", side: str, expected: Schema | None) -> Table:
    names = None if series.name in (None, "") else (str(series.name),)
    _check_width(side, 1, expected)
    columns = [column_from_series(series, side)]
    return _from_columns(columns, len(series), side, names, expected)


def _from_frame(frame: "nw.DataFrame[Any]", side: str, expected: Schema | None) -> Table:
    keys = frame.columns
    names = tuple(map(str, keys))
    if not names:
        raise ValueError(f"{side} has no columns; at least one is needed")
    _check_width(side, len(names), expected)
    if names == tuple(map(str, range(len(keys)))):
        # pandas' default labels say nothing about which column is which.
        schema = Schema(len(keys))
    elif expected and expected.names and names != expected.names:
        if sorted(names) != sorted(expected.names):
            raise ValueError(
                f"{side} has columns {list(names)}, but the locations have {list(expected.names)}"
            )
        key_of = dict(zip(names, keys, strict=True))
        keys, schema = [key_of[name] for name in expected.names], expected
    else:
        schema = Schema(len(keys), names)

    if keys == frame.columns and _is_one_float_array(frame):
        return _from_matrix(frame.to_numpy(), side, schema.names, expected)
    columns = [
        column_from_series(frame.get_column(key), f"{schema.describe(index)} of {side}")
        for index, key in enumerate(keys)
    ]
    return _from_columns(columns, len(frame), side, schema.names, expected)


def _is_one_float_array(frame: "nw.DataFrame[Any]") -> bool:
    """Tell whether a pandas frame is a single array, which can be read in place."""
    if not frame.implementation.is_pandas():
        return False
    head = frame.to_native().iloc[:2]
    values = head.to_numpy()
    return bool(values.dtype.kind == "f" and np.may_share_memory(values, head.to_numpy()))


def _from_matrix(
    matrix: NDArray[Any], side: str, names: tuple[str, ...] | None, expected: Schema | None
) -> Table:
    width = matrix.shape[1]
    _check_width(side, width, expected)
    if matrix.dtype.kind in NUMERIC_KINDS and not (expected and expected.levels):
        return ArrayTable(side, matrix, Schema(width, names) if names or not expected else expected)
    columns = [
        column_from_array(matrix[:, index], side if width == 1 else f"column {index} of {side}")
        for index in range(width)
    ]
    return _from_columns(columns, len(matrix), side, names, expected)


def _check_width(side: str, width: int, expected: Schema | None) -> None:
    if expected and width != expected.width:
        raise ValueError(f"{side} has {width} columns, but the locations have {expected.width}")


def _from_columns(
    columns: list[Column],
    n_rows: int,
    side: str,
    names: tuple[str, ...] | None,
    expected: Schema | None,
) -> Table:
    schema = Schema(len(columns), names or (expected.names if expected else None))
    labels = [f"{schema.describe(index)} of {side}" for index in range(len(columns))]
    if expected:
        levels = expected.levels
        columns = [
            _as_kind(column, index in levels, n_rows, labels[index])
            for index, column in enumerate(columns)
        ]
    else:
        levels = {
            index: _commonest_levels(column, labels[index])
            for index, column in enumerate(columns)
            if isinstance(column, Categories)
        }
    return ColumnTable(side, n_rows, columns, Schema(schema.width, schema.names, levels))


def _as_kind(column: Column, is_text: bool, n_rows: int, label: str) -> Column:
    """Check that a column is text, or numbers. One that is all missing may be either."""
    if isinstance(column, Categories) == is_text:
        return column
    if isinstance(column, Categories) and not column.levels:
        return Numbers(np.full(n_rows, np.nan).__getitem__)
    if isinstance(column, Numbers) and np.isnan(column.read(slice(None))).all():
        return Categories(np.full(n_rows, -1, dtype=np.int32), [])
    found, needed = ("numbers", "text") if is_text else ("text", "numbers")
    raise TypeError(f"{label} holds {found}, but the locations were made for {needed}")


def _commonest_levels(column: Categories, label: str) -> tuple[str, ...]:
    counts = np.bincount(column.codes + 1, minlength=len(column.levels) + 1)[1:]
    if len(counts) > MAX_LEVELS:
        if counts.max() == 1:
            raise ValueError(
                f"{label} is text that differs in every row, such as {column.levels[0]!r:.60}; "
                "drop it, or convert it to numbers"
            )
        warn(
            f"{label} has {len(counts)} categories; all but the {MAX_LEVELS} commonest "
            "are treated as one"
        )
    # Ties keep their order of appearance, so the spelling of a label never matters.
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    return tuple(column.levels[index] for index in commonest) or ("",)
