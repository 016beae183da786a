"""A table as separate columns, where a bad one is a reason and not an error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fsic_fast._input._columns import (
    NUMERIC_KINDS,
    Categories,
    Column,
    Numbers,
    column_from_array,
    column_from_series,
    is_ordered,
    to_float64,
)
from fsic_fast._input._convert import as_matrix
from fsic_fast._input._frames import as_frame, column_names
from fsic_fast._input._levels import check_levels
from fsic_fast._input._schema import Schema
from fsic_fast._input._sparse import as_csr
from fsic_fast._typing import Data, Floats

# A column's numbers, its categories, or the reason why it has neither.
Entry: TypeAlias = Floats | Categories | str


@dataclass(frozen=True)
class ColumnSource:
    side: str
    n_rows: int
    schema: Schema
    read: Callable[[int], Entry]
    # The library of a frame.
    backend: str | None = None
    # The columns that are ordered categories.
    ordered: tuple[int, ...] = ()


def as_columns(values: Data, side: str) -> ColumnSource:
    if sparse.issparse(values):
        stored = as_csr(values, side).tocsc()

        def read_stored(index: int) -> Entry:
            line, span = np.zeros(stored.shape[0]), slice(*stored.indptr[index : index + 2])
            line[stored.indices[span]] = stored.data[span]
            return line

        return ColumnSource(side, stored.shape[0], Schema(stored.shape[1]), read_stored)

    frame = as_frame(values, side)
    if frame is None:
        matrix = as_matrix(values, side)

        def read_matrix(index: int) -> Entry:
            if matrix.dtype.kind in NUMERIC_KINDS:
                return to_float64(matrix[:, index])
            return _entry(lambda: column_from_array(matrix[:, index], "it"))

        if matrix.dtype.kind == "c":
            raise TypeError(
                f"{side} has dtype {matrix.dtype}; real numbers, times or text are needed"
            )
        return ColumnSource(side, len(matrix), Schema(matrix.shape[1]), read_matrix)

    names: tuple[str, ...] | None
    if isinstance(frame, nw.Series):
        series, names = [frame], None if frame.name in (None, "") else (str(frame.name),)
    else:
        series, names = list(map(frame.get_column, frame.columns)), column_names(frame.columns)
    if not series:
        raise ValueError(f"{side} has no columns; at least one is needed")

    def read_series(index: int) -> Entry:
        return _entry(lambda: column_from_series(series[index], "it"))

    schema = Schema(len(series), names)
    ordered = tuple(index for index, column in enumerate(series) if is_ordered(column))
    return ColumnSource(side, len(frame), schema, read_series, str(frame.implementation), ordered)


def _entry(convert: Callable[[], Column]) -> Entry:
    try:
        column = convert()
        if isinstance(column, Numbers):
            return column.read(slice(None))
        check_levels(column, "it")
    except (TypeError, ValueError) as error:
        return str(error)
    return column
