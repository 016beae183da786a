"""Slicing and joining rows in the user's own containers, before any column is coded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fsic_fast._data._columns import NUMERIC_KINDS
from fsic_fast._data._convert import as_matrix, as_table
from fsic_fast._data._each_column import as_columns, gaps_of
from fsic_fast._data._frames import as_frame
from fsic_fast._data._indexes import check_indexes
from fsic_fast._data._pair import BadValueError, check_equal_rows
from fsic_fast._data._sparse import as_csr
from fsic_fast._typing import Data, Indices

# A 2-D array, CSR, or a narwhals frame: each has `shape`, and takes a slice or row numbers.
RowSet: TypeAlias = Any
Batch: TypeAlias = tuple[RowSet, RowSet]


def as_row_sets(x: Data, y: Data) -> Batch:
    left, right = as_row_set(x, "x"), as_row_set(y, "y")
    check_equal_rows(left.shape[0], right.shape[0])
    check_indexes({"x": x, "y": y})
    return left, right


def as_row_set(values: Data, side: str) -> RowSet:
    if sparse.issparse(values):
        return as_csr(values, side)
    frame = as_frame(values, side)
    if isinstance(frame, nw.Series):
        return frame.alias("0" if frame.name in (None, "") else frame.name).to_frame()
    return as_matrix(values, side) if frame is None else frame


def take_rows(rows: RowSet, index: Indices) -> RowSet:
    """Copy rows, so that the source may reuse its memory."""
    return rows[:0] if not len(index) else rows[index]


def join_rows(parts: Sequence[RowSet]) -> RowSet:
    parts = [part for part in parts if part.shape[0]] or parts[:1]
    first = parts[0]
    if any(part.shape[1] != first.shape[1] for part in parts):
        raise ValueError(f"batches differ in their columns: {sorted({p.shape[1] for p in parts})}")
    if sparse.issparse(first):
        return sparse.vstack(parts, format="csr")
    if isinstance(first, np.ndarray):
        is_masked = any(isinstance(part, np.ma.MaskedArray) for part in parts)
        library: Any = np.ma if is_masked else np
        return library.concatenate(parts)
    for part in parts:
        if set(part.columns) != set(first.columns):
            raise ValueError(f"batches differ in their columns: {first.columns} and {part.columns}")
    # Each of these matches columns by name, and lets whole numbers turn fractional.
    natives, library = [part.to_native() for part in parts], nw.get_native_namespace(first)
    if first.implementation.is_pyarrow():
        return nw.from_native(library.concat_tables(natives, promote_options="permissive"))
    if first.implementation.is_polars():
        return nw.from_native(library.concat(natives, how="diagonal_relaxed"))
    # pandas forgets that a column is categorical if its batches have different categories.
    labelled = dict.fromkeys(natives[0].select_dtypes("category"), "category")
    return nw.from_native(library.concat(natives, ignore_index=True).astype(labelled))


def missing_rows(rows: RowSet) -> Indices:
    """Find the rows with a missing value, without deciding yet how labels are coded."""
    if not isinstance(rows, nw.DataFrame) and rows.dtype.kind in NUMERIC_KINDS:
        return as_table(rows, "x").missing_rows()
    source, is_missing = as_columns(rows, "x"), np.zeros(rows.shape[0], dtype=bool)
    for entry in source.read_all():
        if not isinstance(entry, str):
            is_missing |= gaps_of(entry)
    return np.flatnonzero(is_missing)


@contextmanager
def counted_from(row: int) -> Iterator[None]:
    """Tell, in an error about a batch, where in the whole that batch starts."""
    try:
        yield
    except BadValueError as error:
        raise error.in_row(row + error.row) from None
    except (TypeError, ValueError) as error:
        if row and type(error) in (TypeError, ValueError):
            raise type(error)(f"in the batch that starts at row {row:,}: {error}") from None
        raise
