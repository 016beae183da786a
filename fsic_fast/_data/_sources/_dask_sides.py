"""Turns two Dask collections into delayed partitions: fixed tasks, which Dask cannot plan again.

Neither of a frame's two plans can be taken on trust. The optimised one may give each side its
own copy of a shuffle. The one as written may lose rows, because ``repartition(partition_size=)``
measures the partitions of the optimised one.
"""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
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


def as_sides(inputs: dict[str, Data]) -> list[LazySide]:
    """Prefer the optimised plan, which reads only the columns in use, if it keeps rows paired."""
    collections = [_checked(values, name) for name, values in inputs.items()]
    if any(map(_is_array, collections)):
        return _surveyed(list(map(_alone, collections)), list(map(_known_lengths, collections)))
    optimized = None
    # The optimiser fails on some valid plans. An error in the data is raised again below.
    with contextlib.suppress(Exception):
        optimized = first, *others = _optimized_together(collections)
        if all(first.labels == own.labels and not are_shuffled_apart(first, own) for own in others):
            return optimized
    # As the user wrote them, the steps that the sides share have the same keys, and so run once.
    written = [frame.to_delayed(optimize_graph=False) for frame in collections]
    keys = graph_of(written[0]).keys()
    if optimized and all(keys.isdisjoint(graph_of(own)) for own in written[1:]):
        return optimized
    sides = _surveyed(written)
    if [sum(side.lengths) for side in sides] != list(map(len, collections)):
        raise ValueError(
            "Dask's plans for x and y do not give the same rows each time. Persist the frame "
            "that holds both, or write it to Parquet and read it back, and pass its columns"
        )
    return sides


def are_shuffled_apart(x: LazySide, y: LazySide) -> bool:
    return x.is_shuffled(apart_from=y) or y.is_shuffled(apart_from=x)


def persisted(sides: list[LazySide]) -> list[LazySide]:
    """Run all once and keep the partitions. They are counted anew, since this is another run."""
    return _surveyed(import_extra("dask", "dask").persist(*(side.partitions for side in sides)))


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


def _surveyed(sides: Sequence[list[Any]], lengths: Sequence[Sequence[int]] = ()) -> list[LazySide]:
    """Run all at once, since two runs of a step that they share may differ."""
    dask = import_extra("dask", "dask")
    digest = dask.delayed(_digest)
    wanted = [list(known or map(digest, own)) for own, known in zip_longest(sides, lengths)]
    return list(map(LazySide.of, sides, dask.delayed(wanted).compute()))


def _digest(partition: Data) -> IndexLabels | int:
    return IndexLabels.of(partition) if hasattr(partition, "iloc") else int(partition.shape[0])


def _optimized_together(collections: list[Data]) -> list[LazySide]:
    """Stack the sides, so that the optimiser sees all and keeps all their columns in one plan."""
    dask, frames = import_extra("dask", "dask"), import_extra("dask.dataframe", "dask")
    boxed = [
        frame.map_partitions(_box, side, meta=(None, object), clear_divisions=True)
        for side, frame in enumerate(collections)
    ]
    # With unknown divisions first, concat asks for no others. To ask may start a computation
    # under a lock, which on Python 3.11 hangs a scheduler in the same process.
    blank = frames.from_delayed(dask.delayed(_box)(None, 0), meta=(None, object))
    boxes = frames.concat([blank, *boxed]).to_delayed()[1:]
    # Only the boxes can tell how many partitions the optimiser left to each side.
    found = dask.delayed(list(map(dask.delayed(_side_and_labels), boxes))).compute()
    sides: list[tuple[list[Any], list[Any]]] = [([], []) for _ in collections]
    for box, (side, labels) in zip(boxes, found, strict=True):
        sides[side][0].append(dask.delayed(_unbox)(box))
        sides[side][1].append(labels)
    return [LazySide.of(*own) for own in sides]


def _box(partition: Data, side: int) -> Data:
    """Put a partition in the one cell of a series, which stacks whatever its columns are."""
    cell = np.empty(1, dtype=object)
    cell[0] = partition
    return import_extra("pandas", "dask").Series(cell, index=[side], dtype=object)


def _unbox(box: Data) -> Data:
    return box.iloc[0]


def _side_and_labels(box: Data) -> tuple[int, IndexLabels]:
    return box.index[0], IndexLabels.of(_unbox(box))
