"""Single columns of any library, as numbers or as categories."""

import datetime
import decimal
import numbers
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fsic_fast._typing import Floats, Indices

Rows: TypeAlias = slice | Indices
Series: TypeAlias = "nw.Series[Any]"


@dataclass(frozen=True)
class Numbers:
    """Reads rows as float64, with NaN for a missing value."""

    read: Callable[[Rows], Floats]
    is_date: bool = False


@dataclass(frozen=True)
class Categories:
    """Each row's index into `levels`, or -1 for a missing value."""

    codes: NDArray[np.int32]
    levels: list[str]
    is_declared: bool = False  # by a categorical dtype, so labels like "7" are meant as labels
    is_ordered: bool = False  # then `levels` ascend


Column: TypeAlias = Numbers | Categories
NUMERIC_KINDS = "biufmM"


def to_float64(values: NDArray[Any]) -> Floats:
    """Convert numbers, and times as seconds. Masked values and NaT become NaN."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, to_float64(values.data))
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] in ("Y", "M"):
        values = values.astype(f"{values.dtype.kind}8[s]")
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    return np.asarray(values, dtype=np.float64)


def column_from_array(values: NDArray[Any], label: str) -> Column:
    if values.dtype.kind in NUMERIC_KINDS:
        return Numbers(lambda rows: to_float64(values[rows]), values.dtype.kind == "M")
    if values.dtype.kind in "OUST":
        return _column_from_objects(values.tolist(), label)
    raise TypeError(f"{label} has dtype {values.dtype}; real numbers, times or text are needed")


def arrow_array(series: Series) -> Any:
    """Return a series as one Arrow array; pandas may hold it in several chunks."""
    array: Any = series.to_arrow()
    return array.combine_chunks() if hasattr(array, "chunks") else array


def is_ordered(series: Series) -> bool:
    """Tell whether this is an ordered category. A polars Enum is: it sorts by its categories."""
    if series.implementation.is_polars():
        return series.dtype == nw.Enum
    native = series.to_native()
    dtype = native.type if series.implementation.is_pyarrow() else native.dtype
    return bool(getattr(getattr(dtype, "pyarrow_dtype", dtype), "ordered", False))


def column_from_frame(frame: "nw.DataFrame[Any]", key: Any, label: str) -> Column:
    # On a wide pandas frame, wrapping each column would cost more than testing it.
    column = (
        _from_pandas(frame.to_native()[key], label) if frame.implementation.is_pandas() else None
    )
    return column or column_from_series(frame.get_column(key), label)


def _from_pandas(native: Any, label: str) -> Column | None:
    dtype = native.dtype
    if dtype.name == "category":
        levels = list(map(_label, dtype.categories.tolist()))
        return Categories(native.array.codes.astype(np.int32), levels, True, dtype.ordered)
    if dtype.name in ("str", "string"):
        codes, levels = native.array.factorize()
        return Categories(codes.astype(np.int32), levels.tolist())
    if dtype.name.startswith("period"):
        return column_from_array(native.dt.to_timestamp().to_numpy(), label)
    return column_from_array(native.to_numpy(), label) if isinstance(dtype, np.dtype) else None


def column_from_series(series: Series, label: str) -> Column:
    if series.implementation.is_pandas() and (column := _from_pandas(series.to_native(), label)):
        return column
    dtype = series.dtype
    if dtype == nw.String and series.implementation.is_pyarrow():
        return replace(
            _categories_from_arrow(arrow_array(series).dictionary_encode()), is_declared=False
        )
    if dtype == nw.Categorical and not series.implementation.is_polars():
        return _categories_from_arrow(arrow_array(series))
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        return _categories_from_series(series)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (nw.Datetime, nw.Duration):
        return Numbers(lambda rows: to_float64(series[rows].to_numpy()), dtype == nw.Datetime)
    if dtype == nw.Date:
        midnight = nw.Datetime("ms")
        return Numbers(lambda rows: to_float64(series[rows].cast(midnight).to_numpy()), True)
    if dtype == nw.Time:
        return Numbers(_seconds_since_midnight(series).__getitem__)
    if dtype.is_numeric() or dtype == nw.Boolean:
        return _numbers_from_series(series)
    return _column_from_objects(series.to_list(), label)


def _seconds_since_midnight(series: Series) -> Floats:
    if series.implementation.is_polars():
        nanoseconds = series.cast(nw.Int64).to_numpy()
    else:
        array = arrow_array(series).cast("time64[ns]").cast("int64")
        nanoseconds = array.to_numpy(zero_copy_only=False)
    return to_float64(nanoseconds) / 1e9


def _numbers_from_series(series: Series) -> Numbers:
    if series.dtype in (nw.Decimal, nw.Int128, nw.UInt128):
        series = series.cast(nw.Float64)
    native = series.to_native()
    n_chunks = (
        native.n_chunks() if hasattr(native, "n_chunks") else getattr(native, "num_chunks", 0)
    )
    if n_chunks == 1 and not series.null_count() and series.dtype != nw.Boolean:
        view = series.to_numpy()
        return Numbers(lambda rows: to_float64(view[rows]))

    def read(rows: Rows) -> Floats:
        part = series[rows]
        return to_float64((part.cast(nw.Float64) if part.dtype == nw.Boolean else part).to_numpy())

    return Numbers(read)


def _label(level: object) -> str:
    # One missing value turns a batch of integers into floats; 1.0 must stay the label "1".
    is_whole = isinstance(level, float | np.floating) and level.is_integer()
    return f"{level:.0f}" if is_whole else str(level)


def _categories_from_series(series: Series) -> Categories:
    if series.implementation.is_polars():
        return _categories_from_polars(series)
    present = ~series.is_null()
    text, dtype = series.cast(nw.String).filter(present), series.dtype
    levels = list(
        dtype.categories if isinstance(dtype, nw.Enum) else text.unique(maintain_order=True)
    )
    codes = np.full(len(series), -1, dtype=np.int32)
    if levels:
        numbered = text.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int32)
        codes[present.to_numpy().astype(bool)] = numbered.to_numpy()
    return Categories(codes, levels, dtype != nw.String, is_ordered(series))


def _categories_from_polars(series: Series) -> Categories:
    """An Enum of the labels holds their codes."""
    column, dtype = series.to_native(), series.dtype
    if dtype != nw.Enum:
        levels = [
            level for level in column.unique(maintain_order=True).to_list() if level is not None
        ]
        column = column.cast(nw.get_native_namespace(series).Enum(levels))
    codes = column.to_physical().to_numpy()  # floats, if some are missing
    codes = np.where(codes == codes, codes, np.int32(-1)).astype(np.int32)
    return Categories(
        codes, column.dtype.categories.to_list(), dtype != nw.String, dtype == nw.Enum
    )


def _categories_from_arrow(array: Any) -> Categories:
    """Read a dictionary array. Arrow lets its dictionary hold a label twice, or a null."""
    entries = [None if is_missing(e) else _label(e) for e in array.dictionary.to_pylist()]
    labels = _column_from_objects([*entries, None], "")
    if isinstance(labels, Numbers):
        return Categories(np.full(len(array), -1, np.int32), [], True, array.type.ordered)
    indices = array.indices.cast("int64").fill_null(-1).to_numpy()
    return Categories(labels.codes[indices], labels.levels, True, array.type.ordered)


def is_missing(item: object) -> bool:
    is_nan = isinstance(item, float | np.floating) and item != item
    return item is None or is_nan or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant")


def _as_number(item: object, label: str) -> float:
    if is_missing(item):
        return np.nan
    if isinstance(item, np.datetime64 | np.timedelta64):
        return float(to_float64(np.array([item]))[0])
    if isinstance(item, numbers.Real | decimal.Decimal | np.bool_):
        try:
            return float(item)
        except OverflowError:
            raise ValueError(f"{label} holds a number too large for float64") from None
    if isinstance(item, datetime.datetime):
        return (item if item.tzinfo else item.replace(tzinfo=datetime.UTC)).timestamp()
    if isinstance(item, datetime.date):
        return (item - datetime.date(1970, 1, 1)).total_seconds()
    if isinstance(item, datetime.timedelta):
        return item.total_seconds()
    if isinstance(item, datetime.time):
        return 3600 * item.hour + 60 * item.minute + item.second + item.microsecond / 1e6
    if type(item).__name__ == "Period":
        return _as_number(getattr(item, "start_time", None), label)
    is_vector = isinstance(item, list | np.ndarray)
    advice = ", or vectors of a fixed-size list type (in pandas, arrays of one length)" * is_vector
    raise TypeError(f"{label} holds {item!r:.60}; real numbers, times or text are needed{advice}")


def _column_from_objects(items: list[Any], label: str) -> Column:
    if items and set(map(type, items)) == {str}:
        code_of = {level: code for code, level in enumerate(dict.fromkeys(items))}
        return Categories(np.fromiter(map(code_of.get, items), np.int32, len(items)), list(code_of))
    if not any(isinstance(item, str | bytes) for item in items):
        values = np.array([_as_number(item, label) for item in items], dtype=np.float64)
        first = next((item for item in items if not is_missing(item)), None)
        return Numbers(values.__getitem__, isinstance(first, datetime.date | np.datetime64))
    index: dict[str, int] = {}
    codes = np.full(len(items), -1, dtype=np.int32)
    for row, item in enumerate(items):
        if isinstance(item, bytes):
            item = item.decode(errors="backslashreplace")
        if isinstance(item, str):
            codes[row] = index.setdefault(item, len(index))
        elif not is_missing(item):
            raise TypeError(
                f"{label} mixes text with other values, such as {item!r:.60} in row {row}; "
                "convert it to numbers or to text"
            )
    return Categories(codes, list(index))
