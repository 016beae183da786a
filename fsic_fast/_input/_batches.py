"""Slicing and joining rows in the user's own containers, before any column is coded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fsic_fast._input._convert import as_frame, as_matrix
from fsic_fast._input._pair import BadValueError, check_equal_rows
from fsic_fast._input._sparse import as_csr
from fsic_fast._typing import Data

# A 2-D array, CSR, or a narwhals frame: each has `shape`, and takes a slice or row numbers.
RowSet: TypeAlias = Any
Batch: TypeAlias = tuple[RowSet, RowSet]


def as_row_sets(x: Data, y: Data) -> Batch:
    left, right = _as_row_set(x, "x"), _as_row_set(y, "y")
    check_equal_rows(left.shape[0], right.shape[0])
    return left, right


def _as_row_set(values: Data, side: str) -> RowSet:
    if sparse.issparse(values):
        return as_csr(values, side)
    frame = as_frame(values, side)
    if isinstance(frame, nw.Series):
        return frame.alias("0" if frame.name in (None, "") else frame.name).to_frame()
    return as_matrix(values, side) if frame is None else frame


def take_rows(rows: RowSet, index: np.ndarray[Any, Any]) -> RowSet:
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
    natives = [part[first.columns].to_native() for part in parts]
    library = nw.get_native_namespace(first)
    # A column may be whole numbers in one batch, and not in the next.
    if first.implementation.is_pyarrow():
        return nw.from_native(library.concat_tables(natives, promote_options="permissive"))
    if first.implementation.is_polars():
        return nw.from_native(library.concat(natives, how="vertical_relaxed"))
    return nw.from_native(library.concat(natives, ignore_index=True))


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
