"""Turns two Dask collections into delayed partitions: fixed tasks, which Dask cannot plan again.

Neither of a frame's two plans can be taken on trust. The optimised one may give each side its
own copy of a shuffle. The one as written may lose rows, because ``repartition(partition_size=)``
measures the partitions of the optimised one.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fsic_fast._data._extras import import_extra
from fsic_fast._data._sources._dask_graphs import graph_of, is_shuffled
from fsic_fast._data._sources._dask_labels import IndexLabels
from fsic_fast._typing import Data


@dataclass(frozen=True)
class LazySide:
    """The delayed partitions of x or y, and what one run of them showed."""

    partitions: list[Any]
    lengths: list[int]
    labels: IndexLabels | None  # An array has none.

    @classmethod
    def of(cls, partitions: list[Any], digests: list[Any]) -> "LazySide":
        if not isinstance(digests[0], IndexLabels):
            return cls(partitions, digests, None)
        return cls(partitions, [digest.count for digest in digests], sum(digests, IndexLabels()))

    def is_shuffled(self, apart_from: "LazySide | None" = None) -> bool:
        shared = graph_of(apart_from.partitions) if apart_from else ()
        return is_shuffled(self.partitions, shared, is_frame=self.labels is not None)


def as_sides(x: Data, y: Data) -> tuple[LazySide, LazySide]:
    """Prefer the optimised plan, which reads only the columns in use, if it keeps rows paired."""
    x, y = _checked(x, "x"), _checked(y, "y")
    if _is_array(x) or _is_array(y):
        return _surveyed(_alone(x), _alone(y), _known_lengths(x), _known_lengths(y))
    optimized = None
    # The optimiser fails on some valid plans. An error in the data is raised again below.
    with contextlib.suppress(Exception):
        optimized = left, right = _optimized_together(x, y)
        if left.labels == right.labels and not are_shuffled_apart(left, right):
            return optimized
    # As the user wrote them, the steps that x and y share have the same keys, and so run once.
    written = [frame.to_delayed(optimize_graph=False) for frame in (x, y)]
    if optimized and graph_of(written[0]).keys().isdisjoint(graph_of(written[1])):
        return optimized
    left, right = _surveyed(written[0], written[1])
    if (sum(left.lengths), sum(right.lengths)) != (len(x), len(y)):
        raise ValueError(
            "Dask's plans for x and y do not give the same rows each time. Persist the frame "
            "that holds both, or write it to Parquet and read it back, and pass its columns"
        )
    return left, right


def are_shuffled_apart(x: LazySide, y: LazySide) -> bool:
    return x.is_shuffled(apart_from=y) or y.is_shuffled(apart_from=x)


def persisted(x: LazySide, y: LazySide) -> tuple[LazySide, LazySide]:
    """Run both once and keep the partitions. They are counted anew, since this is another run."""
    return _surveyed(*import_extra("dask", "dask").persist(x.partitions, y.partitions))


def _checked(values: Data, side: str) -> Data:
    if _is_array(values):
        if values.ndim not in (1, 2):
            needed = "(rows,) or (rows, columns) is needed"
            raise ValueError(f"{side} has shape {values.shape}; {needed}")
        return values.rechunk({1: -1}) if values.ndim == 2 else values
    frames = import_extra("dask.dataframe", "dask")
    if not isinstance(values, frames.DataFrame | frames.Series):
        kind = type(values).__name__
        raise TypeError(f"{side} must be a Dask array, frame or series, got {kind}")
    return values.to_series() if isinstance(values, frames.Index) else values


def _is_array(values: Data) -> bool:
    return isinstance(values, import_extra("dask.array", "dask").Array)


def _alone(values: Data) -> list[Any]:
    if _is_array(values):
        # Optimising would give each array its own copy of the steps that they share.
        return list(values.to_delayed(optimize_graph=False).ravel())
    return list(values.to_delayed())


def _known_lengths(values: Data) -> Sequence[int]:
    return values.chunks[0] if _is_array(values) and not math.isnan(values.shape[0]) else ()


def _surveyed(
    x: list[Any], y: list[Any], x_lengths: Sequence[int] = (), y_lengths: Sequence[int] = ()
) -> tuple[LazySide, LazySide]:
    """Run both at once, since two runs of a step that they share may differ."""
    dask = import_extra("dask", "dask")
    digest = dask.delayed(_digest)
    wanted = [list(x_lengths or map(digest, x)), list(y_lengths or map(digest, y))]
    x_digests, y_digests = dask.delayed(wanted).compute()
    return LazySide.of(x, x_digests), LazySide.of(y, y_digests)


def _digest(partition: Data) -> IndexLabels | int:
    return IndexLabels.of(partition) if hasattr(partition, "iloc") else int(partition.shape[0])


def _optimized_together(x: Data, y: Data) -> tuple[LazySide, LazySide]:
    """Stack x on y, so that the optimiser sees both and keeps the columns of both in one plan."""
    dask, frames = import_extra("dask", "dask"), import_extra("dask.dataframe", "dask")
    boxed = [
        frame.map_partitions(_box, side, meta=(None, object), clear_divisions=True)
        for side, frame in enumerate((x, y))
    ]
    # With unknown divisions first, concat asks for no others. To ask may start a computation
    # under a lock, which on Python 3.11 hangs a scheduler in the same process.
    blank = frames.from_delayed(dask.delayed(_box)(None, 0), meta=(None, object))
    boxes = frames.concat([blank, *boxed]).to_delayed()[1:]
    # Only the boxes can tell how many partitions the optimiser left to each side.
    found = dask.delayed(list(map(dask.delayed(_side_and_labels), boxes))).compute()
    n_x, digests = sum(side == 0 for side, _ in found), [labels for _, labels in found]
    partitions = list(map(dask.delayed(_unbox), boxes))
    return LazySide.of(partitions[:n_x], digests[:n_x]), LazySide.of(
        partitions[n_x:], digests[n_x:]
    )


def _box(partition: Data, side: int) -> Data:
    """Put a partition in the one cell of a series, which stacks whatever its columns are."""
    cell = np.empty(1, dtype=object)
    cell[0] = partition
    return import_extra("pandas", "dask").Series(cell, index=[side], dtype=object)


def _unbox(box: Data) -> Data:
    return box.iloc[0]


def _side_and_labels(box: Data) -> tuple[int, IndexLabels]:
    return box.index[0], IndexLabels.of(_unbox(box))
