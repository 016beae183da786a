"""A table as separate columns, where a bad one is a reason and not an error."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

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
    to_float64,
)
from fsic_fast._data._convert import as_matrix
from fsic_fast._data._frames import as_frame, column_names, is_one_float_array
from fsic_fast._data._gaps import with_gap_label, with_gap_value
from fsic_fast._data._schema import Schema
from fsic_fast._data._sparse import as_csr
from fsic_fast._typing import Data, Flags, Floats, NanPolicy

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
    # The columns of dates, among those that have been read.
    dates: set[int] = field(default_factory=set)

    def read_all(self) -> list[Entry]:
        return list(map(self.read, range(self.schema.width)))


def gaps_of(entry: Floats | Categories) -> Flags:
    return np.asarray(entry.codes < 0 if isinstance(entry, Categories) else np.isnan(entry))


def as_columns(values: Data, side: str, nan_policy: NanPolicy = "omit") -> ColumnSource:
    source = _with_gaps(values, side)

    def read(index: int) -> Entry:
        if isinstance(entry := source.read(index), str):
            return entry
        return with_gap_label(entry) if isinstance(entry, Categories) else with_gap_value(entry)

    return replace(source, read=read) if nan_policy == "label" else source


def _with_gaps(values: Data, side: str) -> ColumnSource:
    if sparse.issparse(values):
        stored = as_csr(values, side).tocsc()

        def read_stored(index: int) -> Entry:
            line, span = np.zeros(stored.shape[0]), slice(*stored.indptr[index : index + 2])
            line[stored.indices[span]] = stored.data[span]
            return line

        return ColumnSource(side, stored.shape[0], Schema(stored.shape[1]), read_stored)

    frame = as_frame(values, side)
    if frame is None:
        return _from_matrix(as_matrix(values, side), side)
    if isinstance(frame, nw.Series):
        frame = frame.alias("0" if frame.name in (None, "") else frame.name).to_frame()
    if not frame.columns:
        raise ValueError(f"{side} has no columns; at least one is needed")
    schema, backend = (
        Schema(len(frame.columns), column_names(frame.columns)),
        str(frame.implementation),
    )
    if is_one_float_array(frame):
        return replace(_from_matrix(frame.to_numpy(), side), schema=schema, backend=backend)
    keys, dates = frame.columns, set[int]()

    def read_column(index: int) -> Entry:
        return _entry(lambda: column_from_frame(frame, keys[index], "it"), index, dates)

    return ColumnSource(side, len(frame), schema, read_column, backend, dates)


def _from_matrix(matrix: NDArray[Any], side: str) -> ColumnSource:
    if matrix.dtype.kind == "c":
        raise TypeError(f"{side} has dtype {matrix.dtype}; real numbers, times or text are needed")
    dates = set(range(matrix.shape[1])) if matrix.dtype.kind == "M" else set()
    is_in_place = type(matrix) is np.ndarray and matrix.dtype == np.float64 and matrix.flags.aligned

    def read_column(index: int) -> Entry:
        if is_in_place:
            return matrix[:, index]
        if matrix.dtype.kind in NUMERIC_KINDS:
            return np.ascontiguousarray(to_float64(matrix[:, index]))
        return _entry(lambda: column_from_array(matrix[:, index], "it"), index, dates)

    return ColumnSource(side, len(matrix), Schema(matrix.shape[1]), read_column, dates=dates)


def _entry(convert: Callable[[], Column], index: int, dates: set[int]) -> Entry:
    try:
        column = convert()
        if isinstance(column, Numbers) and column.is_date:
            dates.add(index)
        return column.read(slice(None)) if isinstance(column, Numbers) else column
    except (TypeError, ValueError) as error:
        return str(error)


def coded_columns(*sources: ColumnSource) -> Iterator[Floats]:
    """Yield each column that can be tested, with a label as its code."""
    for source in sources:
        for entry in map(source.read, range(source.schema.width)):
            if not isinstance(entry, str):
                yield entry.codes.astype(float) if isinstance(entry, Categories) else entry
