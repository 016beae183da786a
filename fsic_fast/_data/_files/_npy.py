"""NumPy's .npy files: a matrix, or a record array."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fsic_fast._data._files._arrays import pa, rows_per_batch
from fsic_fast._data._files._content import Content
from fsic_fast._data._files._raw import RawTable, Request, Rows


class NpyFile(RawTable):
    def __init__(self, content: Content) -> None:
        try:
            self.array = np.load(content.random_access(), "r" if content.path else None)
        except Exception as error:  # NumPy raises many kinds on a damaged header
            raise ValueError(f"it is truncated, or not a .npy of plain values ({error})") from None
        fields, shape = self.array.dtype.names, self.array.shape
        if len(shape) != (1 if fields else 2):
            raise ValueError(f"it has shape {shape}; a matrix or a record array is needed")
        self.names = list(fields or (f"column{i + 1}" for i in range(shape[1])))
        dtypes = [
            self.array.dtype[i] if fields else self.array.dtype for i in range(len(self.names))
        ]
        self.types = [pa.string() if dtype.kind == "U" else None for dtype in dtypes]
        self.n_rows = len(self.array)

    def batches(self, request: Request) -> Iterator[Rows]:
        dtype, columns = self.array.dtype, request.types
        step = rows_per_batch(math.prod(dtype[i].shape) if dtype.names else 1 for i in columns)
        for rows in (self.array[row : row + step] for row in range(0, len(self.array), step)):
            yield len(rows), partial(self._column, rows)

    def _column(self, rows: NDArray[Any], index: int) -> Any:
        line = rows[self.names[index]] if rows.dtype.names else rows[:, index]
        if line.dtype.kind in "cV":
            needed = "real numbers, times or text are needed"
            raise ValueError(f"column {self.names[index]!r} is {line.dtype}; {needed}")
        flat = pa.array(_for_arrow(line.ravel()))
        return pa.FixedSizeListArray.from_arrays(flat, line[0].size) if line.ndim > 1 else flat


def _for_arrow(line: NDArray[Any]) -> NDArray[Any]:
    """Copy values into a dtype that Arrow has."""
    line, kind = line.astype(line.dtype.newbyteorder("=")), line.dtype.kind
    if kind == "f" and line.itemsize not in (4, 8):
        return line.astype(np.float64)
    if kind not in "mM":
        return line
    unit, count = np.datetime_data(line.dtype)
    if unit in ("ps", "fs", "as"):
        # Nanoseconds would round these away, so they become seconds, as all times do later.
        seconds: NDArray[Any] = line.view(f"m8[{count}{unit}]") / np.timedelta64(1, "ns") / 1e9
        return seconds
    is_kept = unit in ("ms", "us", "ns") or (kind, unit) == ("M", "D")
    return line.astype(f"{kind}8[{unit if is_kept else 's'}]", copy=False)
