"""Cuts two Dask collections into pieces that hold the same rows, or refuses them."""

import bisect
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from fsic_fast._data._extras import import_extra
from fsic_fast._data._pair import check_enough_rows, check_equal_rows
from fsic_fast._data._sources._dask_sides import LazySide, are_shuffled_apart, as_sides, persisted
from fsic_fast._typing import Data

Pairing: TypeAlias = Callable[[Data, Data], tuple[Data, Data]]

_SHUFFLED_APART = (
    "x and y are not shuffled together, so their rows may come in different orders. "
    "Sort, merge or group one Dask frame that holds both, and pass its columns, as in "
    "nfsic(frame[['a', 'b']], frame['c']). If you need arrays, persist that frame, "
    "never each side, and take them from it; or slice one array that holds both"
)


def aligned_pieces(inputs: dict[str, Data], must_repeat: bool) -> list[tuple[int, Any]]:
    """Cut all inputs wherever any is cut; return (first row, delayed rows) for each piece.

    Where two passes `must_repeat` the order of the rows, the result of a shuffle is kept.
    """
    delayed, sides = import_extra("dask", "dask").delayed, as_sides(inputs)
    pairings = [
        _pairing(sides[0], *other) for other in zip(sides[1:], list(inputs)[1:], strict=True)
    ]
    pair = delayed(partial(_paired, pairings))
    if must_repeat and any(side.is_shuffled() for side in sides):
        sides = persisted(sides)
    starts = [[0, *itertools.accumulate(side.lengths)] for side in sides]
    check_equal_rows(starts[0][-1], starts[1][-1])
    for name, own in zip(inputs, starts, strict=True):
        if own[-1] != starts[0][-1]:
            raise ValueError(f"{name} has {own[-1]} rows, but x and y have {starts[0][-1]}")
    check_enough_rows(starts[0][-1], 0)
    pieces = []
    for first, stop in itertools.pairwise(sorted(set().union(*starts))):
        rows = []
        for side, own in zip(sides, starts, strict=True):
            number = bisect.bisect(own, first) - 1
            span = first - own[number], stop - own[number], side.lengths[number]
            rows.append(delayed(_cut)(side.partitions[number], *span))
        pieces.append((first, pair(*rows)))
    return pieces


def _paired(pairings: list[Pairing], x: Data, *others: Data) -> tuple[Data, ...]:
    pairs = [pairing(x, other) for pairing, other in zip(pairings, others, strict=True)]
    return pairs[0][0], *(other for _, other in pairs)


def _pairing(x: LazySide, y: LazySide, name: str) -> Pairing:
    """Choose how the rows of each piece are paired, unless their order is in doubt."""
    if are_shuffled_apart(x, y):
        if not (x.labels and y.labels and x.labels.match_rows(y.labels)):
            raise ValueError(_SHUFFLED_APART.replace("x and y", f"x and {name}"))
        return _with_equal_labels
    if x.labels and y.labels:
        if x.labels.are_positions and y.labels.are_positions:
            return _without_labels
        if x.labels.are_reordered(y.labels):
            raise ValueError(
                f"x and {name} have the same row labels in another order. To pair the rows by "
                "label, join them in one Dask frame and pass its columns. To pair them by "
                "position, drop the labels of both with reset_index(drop=True)"
            )
    return _as_they_are


def _as_they_are(x: Data, y: Data) -> tuple[Data, Data]:
    return x, y


def _without_labels(x: Data, y: Data) -> tuple[Data, Data]:
    """Dask numbers the rows of each partition from 0, so a cut can only seem to be a lag."""
    return x.reset_index(drop=True), y.reset_index(drop=True)


def _with_equal_labels(x: Data, y: Data) -> tuple[Data, Data]:
    """Sides that are shuffled apart may agree in one pass, and not in the next."""
    if not x.index.equals(y.index):
        raise ValueError(_SHUFFLED_APART)
    return x, y


def _cut(partition: Data, start: int, stop: int, length: int) -> Data:
    if partition.shape[0] != length:
        raise ValueError(
            f"a Dask partition has {partition.shape[0]:,} rows where {length:,} were expected. "
            "If its rows change from run to run, persist the frame or array first. "
            "If an array's chunks are wrong, call compute_chunk_sizes()"
        )
    return (partition.iloc if hasattr(partition, "iloc") else partition)[start:stop]
