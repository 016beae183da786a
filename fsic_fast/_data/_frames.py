"""Frames and series of any library, in the one form that the rest of the package reads."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray

from fsic_fast._data._arrow import plain_array, plain_type
from fsic_fast._data._columns import Series, arrow_array, is_missing
from fsic_fast._data._text import printable
from fsic_fast._typing import Data

Frame: TypeAlias = "nw.DataFrame[Any]"


def as_frame(values: Data, side: str) -> "Frame | Series | None":
    """Return a frame or a series, or None if `values` is neither.

    A column of vectors, such as embeddings, becomes the columns ``name[0]``, ``name[1]``, ...
    """
    values = _in_plain_types(_as_labelled(values))
    try:
        frame = nw.from_native(values, pass_through=True, allow_series=True)
    except DuplicateError as error:
        raise ValueError(
            f"{side} repeats a column name. {printable(' '.join(str(error).splitlines()))}"
        ) from None
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"{side} is a lazy frame; collect it, or pass it in batches")
    if isinstance(frame, nw.DataFrame):
        return _with_vectors_spread(frame, side)
    if not isinstance(frame, nw.Series):
        return None
    if _vectors(frame) is None:
        return frame
    return _with_vectors_spread(frame.alias(frame.name or side).to_frame(), side)


def column_names(keys: Sequence[object]) -> tuple[str, ...]:
    """Spell the keys as text. pandas tells 1 from "1", so keys that spell alike get their repr."""
    uses = Counter(map(str, keys))
    return tuple(str(key) if uses[str(key)] == 1 else repr(key) for key in keys)


def is_one_float_array(frame: Frame) -> bool:
    """Tell whether a pandas frame is a single array, which can be read in place."""
    if not (frame.implementation.is_pandas() and frame.to_native().iloc[:, 0].dtype.kind == "f"):
        return False
    head = frame.to_native().iloc[:2]
    values = head.to_numpy()
    return bool(values.dtype.kind == "f" and np.may_share_memory(values, head.to_numpy()))


def library_of(*inputs: Data) -> str:
    """Name the library of the first frame or series; pandas if there is none."""
    wrapped = (nw.from_native(values, pass_through=True, allow_series=True) for values in inputs)
    return next((str(w.implementation) for w in wrapped if hasattr(w, "implementation")), "pandas")


def _as_labelled(values: Data) -> Data:
    """Wrap the bare arrays of pandas and Arrow, which NumPy would strip of their types."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if pandas and isinstance(values, pandas.Index | pandas.api.extensions.ExtensionArray):
        is_tuples = isinstance(values, pandas.MultiIndex)
        return values if is_tuples else pandas.Series(values, copy=False)
    if arrow and isinstance(values, arrow.RecordBatch):
        return arrow.Table.from_batches([values])
    if arrow and isinstance(values, arrow.Array):
        return arrow.chunked_array([values])
    return values


def _in_plain_types(values: Data) -> Data:
    """Give the columns that Arrow holds, in its own containers or in pandas', their plain types."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if not arrow:
        return values
    if isinstance(values, arrow.ChunkedArray):
        return plain_array(values)
    if isinstance(values, arrow.Table):
        if all(plain_type(kind) == kind for kind in values.schema.types):
            return values
        return arrow.table(list(map(plain_array, values.columns)), values.column_names)
    if not (pandas and isinstance(values, pandas.Series | pandas.DataFrame)):
        return values

    def is_unusual(dtype: Any) -> bool:
        is_arrow = isinstance(dtype, pandas.ArrowDtype)
        return is_arrow and plain_type(dtype.pyarrow_dtype) != dtype.pyarrow_dtype

    def plain(column: Any) -> Any:
        return pandas.arrays.ArrowExtensionArray(plain_array(column.array.__arrow_array__()))

    if isinstance(values, pandas.Series):
        if is_unusual(values.dtype):
            return pandas.Series(plain(values), values.index, name=values.name)
    elif places := [place for place, dtype in enumerate(values.dtypes) if is_unusual(dtype)]:
        values = values.copy(deep=False)
        for place in places:
            values.isetitem(place, plain(values.iloc[:, place]))
    return values


def _with_vectors_spread(frame: Frame, side: str) -> Frame:
    if frame.implementation.is_pandas():
        # narwhals would look into every column to name its type, which is slow on wide frames.
        types = zip(frame.columns, frame.to_native().dtypes, strict=True)
        suspects = [key for key, dtype in types if dtype.kind == "O" and not _is_text(dtype)]
    else:
        suspects = [key for key, dtype in frame.schema.items() if dtype == nw.Array]
    vectors = {key: v for key in suspects if (v := _vectors(frame.get_column(key))) is not None}
    if not vectors:
        return frame
    columns: list[tuple[str, Any]] = []
    for key in frame.columns:
        if key in vectors:
            columns += [(f"{key}[{index}]", line) for index, line in enumerate(vectors[key].T)]
        else:
            columns.append((key, frame.get_column(key)))
    key, uses = Counter(key for key, _ in columns).most_common(1)[0]
    if uses > 1:
        raise ValueError(
            f"{side} has a column {key!r}, and a column of vectors that needs the name"
        )
    return nw.from_dict(dict(columns), backend=frame.implementation)


def _is_text(pandas_dtype: Any) -> bool:
    return pandas_dtype.name in ("category", "str", "string")


def _vectors(series: Series) -> NDArray[Any] | None:
    """Return a column of equally long numeric vectors as a matrix; a missing one is all NaN."""
    native = series.to_native()
    if series.implementation.is_pandas() and native.dtype == object:
        return _stacked(native)
    dtype = series.dtype
    if not (isinstance(dtype, nw.Array) and len(dtype.shape) == 1 and dtype.size):
        return None
    if not (dtype.inner.is_numeric() or dtype.inner == nw.Boolean):
        return None
    is_present = ~series.is_null().to_numpy()
    present = series.drop_nulls()
    if series.implementation.is_polars():
        values = present.to_native().explode().to_numpy()[: len(present) * dtype.size]
    else:
        values = arrow_array(present).flatten().to_numpy(zero_copy_only=False)
    return _with_gaps(values.reshape(-1, dtype.size), is_present)


def _stacked(column: Any) -> NDArray[Any] | None:
    """pandas has no type for vectors, and holds them as one array in each cell."""
    cells = column.to_numpy()
    first = next((cell for cell in cells if not is_missing(cell)), None)
    if not (isinstance(first, np.ndarray) and first.ndim == 1 and first.size):
        return None
    is_present = column.notna().to_numpy()
    if any(np.shape(cell) != first.shape for cell in cells[is_present]):
        return None
    values = np.stack(list(cells[is_present]))
    return _with_gaps(values, is_present) if values.dtype.kind in "biuf" else None


def _with_gaps(values: NDArray[Any], is_present: NDArray[np.bool_]) -> NDArray[Any]:
    if is_present.all() and values.dtype.kind == "f":
        return values
    matrix = np.full((len(is_present), values.shape[1]), np.nan)
    matrix[is_present] = values
    return matrix
