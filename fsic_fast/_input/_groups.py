"""A column that assigns rows to groups."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fsic_fast._input._columns import Categories, column_from_series, is_missing, is_ordered
from fsic_fast._input._convert import as_matrix
from fsic_fast._input._frames import as_frame
from fsic_fast._typing import Data, Indices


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
        matrix = as_matrix(groups, name)
        _check_width(matrix.shape[1], name)
        if isinstance(groups, list | tuple) and matrix.dtype.kind == "f" and np.isnan(matrix).any():
            # A NaN must not round the list's integers to floats.
            matrix = np.array(groups, dtype=object).reshape(-1, 1)
        values, is_present = np.ma.getdata(matrix)[:, 0], ~np.ma.getmaskarray(matrix)[:, 0]
    else:
        # Without its gaps, a column of integers does not turn into floats.
        is_present = ~series.is_null().to_numpy().astype(bool)
        values = series.drop_nulls().to_numpy()
        if values.ndim > 1:
            raise TypeError(f"{name} has the type {series.dtype}; join its parts into text")
        if getattr(series.dtype, "time_zone", None):
            values = np.array(series.drop_nulls().to_list(), dtype=object)
    if len(is_present) != n_rows:
        raise ValueError(f"{name} has {len(is_present)} labels, but x and y have {n_rows} rows")

    labels, found = _numbered(values if series is not None else values[is_present], name)
    if series is not None and is_ordered(series):
        category = column_from_series(series, name)
        assert isinstance(category, Categories)
        places = np.empty(len(labels), np.int64)
        places[found] = category.codes[is_present]
        order = np.argsort(places)
        labels, found = labels[order], np.argsort(order)[found]
    codes = np.full(n_rows, -1)
    codes[is_present] = found
    return GroupCodes(labels, codes)


def _check_width(width: int, name: str) -> None:
    if width != 1:
        raise ValueError(f"{name} has {width} columns; join them into one label for each row")


def _numbered(values: NDArray[Any], name: str) -> tuple[NDArray[Any], Indices]:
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
