"""Rows are paired by position. This checks that their labels do not ask for another pairing."""

import itertools
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from fsic_fast._data._warnings import warn
from fsic_fast._typing import Data, Indices
from fsic_fast.exceptions import RowLabelsWarning

WAYS_OUT = (
    "To pair the rows by label, align them first, as with a.align(b, join='inner', axis=0) or "
    "xarray.align(a, b). To pair them by position, drop the labels with reset_index(drop=True) "
    "or to_numpy()"
)


def index_of(values: Data) -> Any:
    """Return the labels of the rows as a pandas index, or None if they have none."""
    pandas, xarray = sys.modules.get("pandas"), sys.modules.get("xarray")
    if xarray and isinstance(values, xarray.DataArray):
        return values.indexes.get(values.dims[0]) if values.dims else None
    index = getattr(values, "index", None)
    return index if pandas and isinstance(index, pandas.Index) else None


def check_indexes(inputs: Mapping[str, Data]) -> None:
    """Refuse any two inputs of a call, given by name, whose labels put the rows in two orders.

    A lag such as ``x[1:]`` against ``y[:-1]``, and a subset against a reset index, are usually
    meant by position. A slip can look just the same, so they get a warning.
    """
    distinct: dict[str, Any] = {}
    for name, values in inputs.items():
        index = index_of(values)
        if index is not None and not any(map(index.equals, distinct.values())):
            distinct[name] = index
    doubtful = []
    for first, second in itertools.combinations(distinct, 2):
        names = f"{first} and {second}"
        if _is_doubtful(distinct[first], distinct[second], names):
            doubtful.append(names)
    if doubtful:
        warn(
            f"{doubtful[0]} have different pandas indexes, and rows are paired by position. "
            + WAYS_OUT,
            RowLabelsWarning,
        )


def _is_doubtful(left: Any, right: Any, names: str) -> bool:
    """Tell whether two indexes differ but share labels. Raise if they contradict each other."""
    if len(left) != len(right):
        return False  # The callers have a plainer error for this.
    codes = _shared_codes(left, right)
    counts = np.array([np.bincount(own, minlength=codes.size) for own in codes])
    if np.array_equal(*codes) or not counts.all(axis=0).any():
        return False
    if np.array_equal(*counts):
        problem = "the same row labels in another order"
    elif _is_reset(left) or _is_reset(right) or _is_shift(codes, counts):
        return True
    else:
        problem = "row labels in common that stand in different rows"
    row = int(np.argmax(codes[0] != codes[1]))
    first, second = (index[row : row + 1].tolist()[0] for index in (left, right))
    raise ValueError(
        f"{names} have {problem}, so it is unclear which rows belong together: row {row} is "
        f"{first!r:.60} in one and {second!r:.60} in the other. {WAYS_OUT}"
    )


def _shared_codes(left: Any, right: Any) -> Indices:
    """Number the labels of both indexes together, in an array of two rows."""
    # As pandas does, match the levels of a MultiIndex by name.
    levels = [
        name
        for name in left.names
        if name is not None and left.names.count(name) == right.names.count(name) == 1
    ]
    if levels and (len(levels) == min(left.nlevels, right.nlevels)):
        left, right = (
            sys.modules["pandas"].MultiIndex.from_arrays(list(map(index.get_level_values, levels)))
            for index in (left, right)
        )
    elif left.nlevels != right.nlevels:
        left, right = left.to_flat_index(), right.to_flat_index()
    codes = left.append(right).factorize(use_na_sentinel=False)[0]
    return np.reshape(codes, (2, -1))


def _is_reset(index: Any) -> bool:
    return bool(index.equals(sys.modules["pandas"].RangeIndex(len(index))))


def _is_shift(codes: Indices, counts: Indices) -> bool:
    """Tell whether the labels that each index has once are all the same number of rows apart."""
    rows = np.zeros_like(counts)
    np.put_along_axis(rows, codes, np.arange(codes.shape[1]), axis=1)
    distances = (rows[0] - rows[1])[(counts == 1).all(axis=0)]
    return bool((distances == distances[:1]).all())
