"""Dask arrays and frames. Needs the ``dask`` extra."""

import itertools
import operator
from typing import Any, Literal

import numpy as np

from fsic_fast._independence._accumulator import NFSICAccumulator
from fsic_fast._independence._split_stream import Plan, Reservoir, Start
from fsic_fast._inference._results import NFSICResult
from fsic_fast._input._batches import as_row_sets, counted_from
from fsic_fast._input._extras import import_extra
from fsic_fast._input._options import check_rng
from fsic_fast._input._pair import check_enough_rows, check_equal_rows
from fsic_fast._typing import Data, Indices, NanPolicy, Seed, Whiten
from fsic_fast._values._locations import Locations

__all__ = ["nfsic"]


def nfsic(
    x: Data,
    y: Data,
    *,
    locations: Locations | Literal["optimize", "random"] = "optimize",
    n_locations: int = 10,
    whiten: Whiten = "null",
    reg: float | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
) -> NFSICResult:
    """Run `fsic_fast.nfsic` on Dask collections, with one accumulator for each partition.

    It runs on the current ``distributed`` client if there is one, and else on threads.
    The collections are computed up to three times: for the lengths of partitions where
    those are unknown, for training rows, and to test. They must give the same rows in the
    same order each time; ``persist`` one that is shuffled or costly.

    Parameters
    ----------
    x, y : Dask array, frame or series
        Rows are paired by position. The two may be chunked differently.
    locations, n_locations, whiten, reg, nan_policy, rng
        As for `fsic_fast.nfsic`.

    Returns
    -------
    NFSICResult
    """
    plan, rng = Plan(locations, n_locations, whiten, reg, nan_policy, None), check_rng(rng)
    delayed, seed = import_extra("dask", "dask").delayed, int(rng.integers(2**63))
    pieces = _aligned_pieces(x, y)
    if isinstance(locations, Locations):
        start = Start(locations)
    else:
        sample: Reservoir = _tree_sum(
            [delayed(_sample)(piece, seed, row, nan_policy) for row, piece in pieces]
        )
        if sample.is_whole:
            return sample.test_in_memory(plan, rng)
        start = sample.start(plan, rng)
    shared = delayed(start, traverse=False)
    parts = [delayed(_accumulate)(piece, seed, row, shared, nan_policy) for row, piece in pieces]
    return plan.finish(_tree_sum(parts), start)


def _partitions(values: Data, side: str) -> tuple[list[Any], Indices]:
    """Return the delayed partitions, and the row at which each starts, then the total."""
    dask = import_extra("dask", "dask")
    if not hasattr(values, "to_delayed"):
        raise TypeError(
            f"{side} must be a Dask array, frame or series, got {type(values).__name__}"
        )
    lengths = [np.nan]
    if hasattr(values, "chunks"):
        if values.ndim not in (1, 2):
            raise ValueError(
                f"{side} has shape {values.shape}; (rows,) or (rows, columns) is needed"
            )
        values = values.rechunk({1: -1}) if values.ndim == 2 else values
        lengths = values.chunks[0]
    parts = values.to_delayed()
    parts = parts if isinstance(parts, list) else parts.ravel().tolist()
    if np.isnan(lengths).any():
        lengths = dask.compute(*(part.shape[0] for part in parts))
    return parts, np.cumsum([0, *lengths])


def _aligned_pieces(x: Data, y: Data) -> list[tuple[int, Any]]:
    """Cut both sides wherever either is cut; return (first row, delayed rows) for each piece."""
    delayed = import_extra("dask", "dask").delayed
    sides = _partitions(x, "x"), _partitions(y, "y")
    x_starts, y_starts = (starts.tolist() for _, starts in sides)
    check_equal_rows(x_starts[-1], y_starts[-1])
    check_enough_rows(x_starts[-1], 0)
    pieces = []
    for first, stop in itertools.pairwise(sorted({*x_starts, *y_starts})):
        arguments = []
        for parts, starts in sides:
            index = int(np.searchsorted(starts, first, side="right")) - 1
            arguments += [parts[index], first - int(starts[index])]
        pieces.append((first, delayed(_cut)(*arguments, stop - first)))
    return pieces


def _cut(x: Data, x_start: int, y: Data, y_start: int, count: int) -> tuple[Data, Data]:
    left, right = (part.iloc if hasattr(part, "iloc") else part for part in (x, y))
    return left[x_start : x_start + count], right[y_start : y_start + count]


def _sample(
    piece: tuple[Data, Data], seed: int, first_row: int, nan_policy: NanPolicy
) -> Reservoir:
    keys = np.random.default_rng([seed, first_row])
    return Reservoir.of(as_row_sets(*piece), keys, first_row, nan_policy)


def _accumulate(
    piece: tuple[Data, Data], seed: int, first_row: int, start: Start, nan_policy: NanPolicy
) -> NFSICAccumulator:
    # A task makes a new accumulator, so running it again after a failure counts nothing twice.
    x, y = as_row_sets(*piece)
    training = start.training_rows(np.random.default_rng([seed, first_row]), x.shape[0])
    accumulator = NFSICAccumulator(start.locations, nan_policy=nan_policy)
    with counted_from(first_row):
        accumulator._update(x, y, 1, training)
    return accumulator


def _tree_sum(parts: list[Any]) -> Any:
    add = import_extra("dask", "dask").delayed(operator.add)
    while len(parts) > 1:
        pairs = (parts[i : i + 2] for i in range(0, len(parts), 2))
        parts = [add(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return parts[0].compute()
