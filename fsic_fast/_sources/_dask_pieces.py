"""Cuts two Dask collections into pieces that hold the same rows, even after a shuffle."""

import bisect
import itertools
import math
import operator
import re
from typing import Any

from fsic_fast._input._extras import import_extra
from fsic_fast._input._pair import check_enough_rows, check_equal_rows
from fsic_fast._typing import Data

# Dask names tasks after their step. These steps promise no order of rows.
_SHUFFLE = re.compile(r"((simple|task|disk|p2p)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]+")


def _checked(values: Data, side: str) -> Data:
    if not hasattr(values, "to_delayed"):
        kind = type(values).__name__
        raise TypeError(f"{side} must be a Dask array, frame or series, got {kind}")
    if _is_array(values) and values.ndim not in (1, 2):
        raise ValueError(f"{side} has shape {values.shape}; (rows,) or (rows, columns) is needed")
    return values.rechunk({1: -1}) if _is_array(values) and values.ndim == 2 else values


# These ask the type, because a frame's columns are attributes too.
def _is_array(values: Data) -> bool:
    return hasattr(type(values), "chunks")


def _is_frame(values: Data) -> bool:
    return hasattr(type(values), "divisions")


def _as_frame(step: Any) -> Data:
    return import_extra("dask.dataframe", "dask").get_collection_type(step._meta)(step)


def _simplified(x: Data, y: Data) -> list[Data]:
    """Optimise both sides so that a step which they share still runs once, for both.

    Planned alone, each side would shuffle its own columns, and order their rows its own way.
    """
    try:
        if not (_is_frame(x) and _is_frame(y)):
            return [side.simplify() if _is_frame(side) else side for side in (x, y)]
        # This never runs. As the parent of both, it makes Dask keep the columns of both.
        both = x.map_partitions(max, y, meta=(None, float), align_dataframes=False).simplify()
        return list(map(_as_frame, both.expr.dependencies()))
    except Exception:  # Dask's optimiser fails on some valid plans, as after `categorize`.
        return [x, y]


def _planned_together(x: Data, y: Data) -> tuple[Data, Data]:
    left, right = _simplified(x, y)
    if _shuffles(left) == _shuffles(right):
        return left, right
    if _shuffles(x) != _shuffles(y) and _reordering_shuffles(x) != _reordering_shuffles(y):
        raise ValueError(
            "x and y are not shuffled together, so their rows may come in different orders. "
            "Sort, merge or group one Dask frame that holds both, and pass its columns, as in "
            "nfsic(frame[['a', 'b']], frame['c']). If you need arrays, persist that frame, "
            "never each side, and take them from it; or slice one frame.to_dask_array()"
        )
    return x, y


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def _shuffles(*sides: Data) -> set[str]:
    names = {_name(key) for side in sides for key in side.__dask_graph__()}
    return set(filter(_SHUFFLE.fullmatch, names))


def _reordering_shuffles(values: Data) -> set[str]:
    """Leave out the shuffles that lead only to a scalar, or to a sort without ties."""
    steps = values.expr.walk() if _is_frame(values) else ()
    fixed = {step.lower_completely()._name for step in steps if _has_one_order(step)}
    graph = {k: None if _name(k) in fixed else v for k, v in values.__dask_graph__().items()}
    needed, _ = import_extra("dask.optimization", "dask").cull(graph, values.__dask_keys__())
    return set(filter(_SHUFFLE.fullmatch, map(_name, needed))) - fixed


def _has_one_order(step: Any) -> bool:
    kind = type(step).__name__
    if kind not in ("SetIndex", "SortValues"):
        return bool(step.ndim == 0)
    keys = _as_frame(step).index.to_frame() if kind == "SetIndex" else _as_frame(step)[step.by]
    # A sort brings equal keys to one partition.
    ties = keys.map_partitions(operator.methodcaller("duplicated"), meta=(None, bool))
    return not ties.any().compute()


def aligned_pieces(x: Data, y: Data, must_repeat: bool) -> list[tuple[int, Any]]:
    """Cut both sides wherever either is cut; return (first row, delayed rows) for each piece.

    Where two passes `must_repeat` the order of the rows, the result of a shuffle is kept.
    """
    x, y = _planned_together(_checked(x, "x"), _checked(y, "y"))
    dask = import_extra("dask", "dask")
    # Optimising now would give each side its own copy of the steps that they share.
    sides = [side.to_delayed(optimize_graph=False) for side in (x, y)]
    sides = [parts if isinstance(parts, list) else parts.ravel().tolist() for parts in sides]
    sides = dask.persist(*sides) if must_repeat and _shuffles(x, y) else sides
    lengths = dask.compute(*map(_lengths, (x, y), sides))
    x_starts, y_starts = ([0, *itertools.accumulate(each)] for each in lengths)
    check_equal_rows(x_starts[-1], y_starts[-1])
    check_enough_rows(x_starts[-1], 0)
    pieces = []
    for first, stop in itertools.pairwise(sorted({*x_starts, *y_starts})):
        arguments = []
        for parts, starts in zip(sides, (x_starts, y_starts), strict=True):
            index = bisect.bisect(starts, first) - 1
            arguments += [parts[index], first - starts[index]]
        pieces.append((first, dask.delayed(_cut)(*arguments, stop - first)))
    return pieces


def _lengths(values: Data, parts: list[Any]) -> list[Any]:
    is_known = _is_array(values) and not math.isnan(values.shape[0])
    return list(values.chunks[0]) if is_known else [part.shape[0] for part in parts]


def _cut(x: Data, x_start: int, y: Data, y_start: int, count: int) -> tuple[Data, Data]:
    left, right = (part.iloc if hasattr(part, "iloc") else part for part in (x, y))
    return left[x_start : x_start + count], right[y_start : y_start + count]
