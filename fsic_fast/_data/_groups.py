"""A column that assigns rows to groups."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fsic_fast._data._columns import Categories, Series, column_from_series, is_missing
from fsic_fast._data._convert import as_matrix
from fsic_fast._data._frames import as_frame
from fsic_fast._data._pair import BadValueError
from fsic_fast._data._strata import Strata
from fsic_fast._typing import Data, Flags, Indices


class GroupCodes(NamedTuple):
    labels: NDArray[Any]  # in the user's own type
    codes: Indices  # each row's position in `labels`, or -1 if it has none


def as_groups(groups: Data, n_rows: int, name: str) -> GroupCodes:
    """Number the labels in sorted order, or in that of an ordered category."""
    series = as_frame(groups, name)
    if isinstance(series, nw.DataFrame):
        _check_width(series.shape[1], name)
        series = series.get_column(series.columns[0])
    if series is None:
        labels, codes = _from_array(groups, name)
    elif series.dtype in (nw.Categorical, nw.Enum) or (
        series.dtype == nw.String and series.implementation.is_polars()
    ):
        labels, codes = _from_categories(series, name)
    else:
        labels, codes = _from_series(series, name)
    if len(codes) != n_rows:
        raise ValueError(f"{name} has {len(codes)} labels, but x and y have {n_rows} rows")
    return GroupCodes(labels, codes)


def _from_array(groups: Data, name: str) -> GroupCodes:
    matrix = as_matrix(groups, name)
    _check_width(matrix.shape[1], name)
    if isinstance(groups, list | tuple) and matrix.dtype.kind == "f" and np.isnan(matrix).any():
        # A NaN must not round the list's integers to floats.
        matrix = np.array(groups, dtype=object).reshape(-1, 1)
    values, is_present = np.ma.getdata(matrix)[:, 0], ~np.ma.getmaskarray(matrix)[:, 0]
    return _with_gaps(values if is_present.all() else values[is_present], is_present, name)


def _from_series(series: Series, name: str) -> GroupCodes:
    # Without its gaps, a column of integers does not turn into floats.
    is_present, present = ~series.is_null().to_numpy().astype(bool), series.drop_nulls()
    # NumPy would drop a time zone, and pad polars' text to the longest.
    is_padded = series.dtype == nw.String and series.implementation.is_polars()
    if is_padded or getattr(series.dtype, "time_zone", None):
        values = np.array(present.to_list(), dtype=object)
    else:
        values = present.to_numpy()
    if values.ndim > 1:
        raise TypeError(f"{name} has the type {series.dtype}; join its parts into text")
    return _with_gaps(values, is_present, name)


def _from_categories(series: Series, name: str) -> GroupCodes:
    """Read each label from one of its rows, so that a long one is not copied for them all."""
    category = column_from_series(series, name)
    assert isinstance(category, Categories)
    rows = np.full(len(category.levels) + 1, -1)
    rows[category.codes] = np.arange(len(series))
    used = np.flatnonzero(rows[:-1] >= 0)
    labels, places = _from_series(series[rows[used]], name)
    if category.is_ordered:
        labels, places = labels[places], np.arange(len(used))
    # The last entry serves the code of a missing value.
    place_of = np.full(len(rows), -1)
    place_of[used] = places
    return GroupCodes(labels, place_of[category.codes])


def _with_gaps(values: NDArray[Any], is_present: Flags, name: str) -> GroupCodes:
    if len(values) == len(is_present):
        return GroupCodes(*_numbered(values, name))
    codes = np.full(len(is_present), -1)
    labels, codes[is_present] = _numbered(values, name)
    return GroupCodes(labels, codes)


def _check_width(width: int, name: str) -> None:
    if width != 1:
        raise ValueError(f"{name} has {width} columns; join them into one label for each row")


def _numbered(values: NDArray[Any], name: str) -> tuple[NDArray[Any], Indices]:
    if values.dtype.kind in "iu" and len(values):
        # Counting is much faster than sorting.
        low, high = values.min(), values.max()
        if int(high) - int(low) < min(len(values), np.iinfo(values.dtype).max):
            found = Strata((values - low).astype(np.int64, copy=False))
            return found.labels.astype(values.dtype) + low, found.codes
    if values.dtype.kind != "O":
        labels, codes = np.unique(values, return_inverse=True)
        # NaN and NaT sort last, as one label.
        n_labels = int(np.count_nonzero(labels == labels))
        return labels[:n_labels], np.where(codes < n_labels, codes, -1)
    # Hashing objects is far faster than sorting them all.
    items = values.tolist()
    try:
        distinct = sorted(item for item in set(items) if not is_missing(item))
    except TypeError as error:
        raise TypeError(f"{name} must hold labels of one type: {error}") from None
    places = {label: place for place, label in enumerate(distinct)}
    codes = np.fromiter((places.get(item, -1) for item in items), np.int64, len(items))
    return np.fromiter(distinct, object, len(distinct)), codes


class NoGroupError(BadValueError):
    def __str__(self) -> str:
        return f"Groups has no label for row {self.row}; drop such rows, or give each its own"


def check_groups(codes: Indices) -> None:
    if codes.min(initial=0) < 0:
        raise NoGroupError("Groups", int(codes.argmin()), "column 0", True)
