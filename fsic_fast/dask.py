"""Dask arrays and frames. Needs the ``dask`` extra."""

import bisect
import contextlib
import itertools
import operator
import re
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._independence._accumulator import NFSICAccumulator
from fsic_fast._independence._split_stream import Plan, Reservoir, Start
from fsic_fast._inference._results import NFSICResult
from fsic_fast._input._batches import as_row_sets, counted_from, take_rows
from fsic_fast._input._extras import import_extra
from fsic_fast._input._options import check_rng
from fsic_fast._input._pair import check_enough_rows, check_equal_rows
from fsic_fast._typing import Data, Indices, NanPolicy, Seed, Whiten
from fsic_fast._values._locations import Locations

__all__ = ["nfsic"]

# Dask names tasks after their step. These steps promise no order of rows.
_SHUFFLE = re.compile(r"((simple|task|disk|p2p)shuffle|hashjoinp2p|broadcastjoin)-[0-9a-f]+")


class _Side(NamedTuple):
    """Delayed partitions, and their lengths, which are NaN if unknown."""

    parts: list[Any]
    lengths: tuple[float, ...] = (np.nan,)


class _RowsChangedError(RuntimeError):
    def __init__(self, message: str = "x and y give other rows each time they are computed"):
        super().__init__(message)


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
    those are unknown, for training rows, and to test. If their rows change from one time
    to the next, they are persisted and the test starts again.

    Parameters
    ----------
    x, y : Dask array, frame or series
        Rows are paired by position. The two may be chunked differently. Columns of one
        frame stay in their rows after any shuffle.
    locations, n_locations, whiten, reg, nan_policy, rng
        As for `fsic_fast.nfsic`.

    Returns
    -------
    NFSICResult

    Raises
    ------
    ValueError
        If x and y are shuffled apart, so that their positions need not correspond.
    """
    plan, rng = Plan(locations, n_locations, whiten, reg, nan_policy, None), check_rng(rng)
    dask = import_extra("dask", "dask")
    x, y = _planned_together(_checked(x, "x"), _checked(y, "y"))
    sides = _side(x), _side(y)
    settle = not isinstance(locations, Locations) and bool(_shuffles(x) or _shuffles(y))
    with contextlib.suppress(_RowsChangedError):
        return _test(_aligned_pieces(*sides, settle), plan, rng)
    left, right = dask.persist(sides[0].parts, sides[1].parts)
    return _test(_aligned_pieces(_Side(left), _Side(right), settle), plan, rng)


def _test(pieces: list[tuple[int, Any]], plan: Plan, rng: np.random.Generator) -> NFSICResult:
    dask, seed, policy = import_extra("dask", "dask"), int(rng.integers(2**63)), plan.nan_policy
    if isinstance(plan.locations, Locations):
        start = Start(plan.locations)
    else:
        samples = [dask.delayed(_sample)(piece, seed, row, policy) for row, piece in pieces]
        sample: Reservoir = _tree_sum(samples).compute()
        if sample.is_whole:
            return sample.test_in_memory(plan, rng)
        start = sample.start(plan, rng)
    shared, accumulate = dask.delayed(start, traverse=False), dask.delayed(_accumulate, nout=2)
    parts = [accumulate(piece, seed, row, shared, policy) for row, piece in pieces]
    tested, left_out = dask.compute(*map(_tree_sum, zip(*parts, strict=True)))
    if start.threshold is not None:
        _check_left_out(left_out, sample, start.threshold)
    return plan.finish(tested, start)


def _checked(values: Data, side: str) -> Data:
    if not hasattr(values, "to_delayed"):
        raise TypeError(
            f"{side} must be a Dask array, frame or series, got {type(values).__name__}"
        )
    if _is_frame(values) or not hasattr(values, "chunks"):
        return values
    if values.ndim not in (1, 2):
        raise ValueError(f"{side} has shape {values.shape}; (rows,) or (rows, columns) is needed")
    return values.rechunk({1: -1}) if values.ndim == 2 else values


def _is_frame(values: Data) -> bool:
    return hasattr(values, "map_partitions") and hasattr(values, "expr")


def _planned_together(x: Data, y: Data) -> tuple[Data, Data]:
    """Optimise both sides so that a step which they share still runs once, for both.

    Planned alone, each side would shuffle its own columns, and order their rows its own way.
    """
    plans = [(x, y)]
    if _is_frame(x) and _is_frame(y):
        # This never runs. As the parent of both, it makes Dask keep the columns of both.
        both = x.map_partitions(_cut, y, meta=(None, float), clear_divisions=True).simplify()
        plans.insert(0, tuple(map(_as_frame, both.expr.dependencies())))
    for left, right in plans:
        if _shuffles(left, _in_fixed_order(left)) == _shuffles(right, _in_fixed_order(right)):
            break
    else:
        left, right = (_shuffles(side, _in_fixed_order(side, check_ties=True)) for side in (x, y))
        if left != right:
            raise ValueError(
                "x and y are not shuffled together, so their rows may come in different orders. "
                "Sort, merge or group one Dask frame that holds both, and pass its columns, as in "
                "nfsic(frame[['a', 'b']], frame['c']). If you need arrays, take them from "
                "frame.persist(), or slice one frame.to_dask_array()"
            )
        return x, y
    if _is_frame(x) and _is_frame(y):
        return left, right
    if _is_frame(x) or _is_frame(y):
        return (x, y) if _shuffles(x) else tuple(s.simplify() if _is_frame(s) else s for s in (x, y))
    return import_extra("dask", "dask").optimize(x, y)


def _as_frame(step: Any) -> Data:
    return import_extra("dask.dataframe", "dask").get_collection_type(step._meta)(step)


def _shuffles(values: Data, ignored: Collection[str] = ()) -> set[str]:
    """Name the shuffles that lead to `values`, other than by way of the `ignored` steps."""
    dask = import_extra("dask", "dask")
    graph = dict(values.__dask_graph__())
    names = {key: str(key[0] if isinstance(key, tuple) else key) for key in graph}
    if ignored:
        graph |= {key: None for key, name in names.items() if name in ignored}
        graph, _ = dask.optimization.cull(graph, values.__dask_keys__())
    return set(filter(_SHUFFLE.fullmatch, {names[key] for key in graph}))


def _in_fixed_order(values: Data, check_ties: bool = False) -> set[str]:
    """Name the steps that no shuffle can disorder: scalars, and sorts that leave no ties."""
    steps = values.expr.walk() if _is_frame(values) else ()
    return {
        step.lower_completely()._name
        for step in steps
        if step.ndim == 0 or (check_ties and _is_strict_sort(step))
    }


def _is_strict_sort(step: Any) -> bool:
    kind = type(step).__name__
    if kind not in ("SetIndex", "SortValues"):
        return False
    frame = _as_frame(step)
    keys = frame.index.to_frame() if kind == "SetIndex" else frame[step.by]
    # A sort brings equal keys to one partition.
    ties = keys.map_partitions(operator.methodcaller("duplicated"), meta=(None, bool))
    return not ties.any().compute()


def _side(values: Data) -> _Side:
    parts = values.to_delayed(optimize_graph=False)
    if isinstance(parts, list):
        return _Side(parts)
    return _Side(parts.ravel().tolist(), values.chunks[0])


def _aligned_pieces(x: _Side, y: _Side, settle: bool) -> list[tuple[int, Any]]:
    """Cut both sides wherever either is cut; return (first row, delayed rows) for each piece."""
    dask = import_extra("dask", "dask")
    lengths = dask.compute(
        *(
            [part.shape[0] for part in side.parts] if np.isnan(side.lengths).any() else side.lengths
            for side in (x, y)
        )
    )
    x_starts, y_starts = ([0, *itertools.accumulate(each)] for each in lengths)
    check_equal_rows(x_starts[-1], y_starts[-1])
    check_enough_rows(x_starts[-1], 0)
    pieces = []
    for first, stop in itertools.pairwise(sorted({*x_starts, *y_starts})):
        arguments = []
        for side, starts in ((x, x_starts), (y, y_starts)):
            index = bisect.bisect_right(starts, first) - 1
            start, length = starts[index], starts[index + 1] - starts[index]
            arguments += [side.parts[index], length, first - start]
        piece = dask.delayed(_cut)(*arguments, stop - first)
        pieces.append((first, dask.delayed(_settled)(piece, first) if settle else piece))
    return pieces


def _cut(
    x: Data, x_length: int, x_start: int, y: Data, y_length: int, y_start: int, count: int
) -> tuple[Data, Data]:
    if (x.shape[0], y.shape[0]) != (x_length, y_length):
        raise _RowsChangedError
    return _take(x, slice(x_start, x_start + count)), _take(y, slice(y_start, y_start + count))


def _take(part: Data, rows: slice | Indices) -> Data:
    return (part.iloc if hasattr(part, "iloc") else part)[rows]


def _settled(piece: tuple[Data, Data], first_row: int) -> tuple[Data, Data]:
    """Put shuffled rows in a random order that is the same however they arrive."""
    pd = import_extra("pandas", "dask")
    try:
        hashes = [pd.util.hash_pandas_object(pd.DataFrame(part), index=False) for part in piece]
    except (TypeError, ValueError):
        # Some cells have no hash. If their order does change, `_check_left_out` notices.
        return piece
    order = np.random.default_rng(first_row).permutation(np.lexsort(hashes))
    return _take(piece[0], order), _take(piece[1], order)


def _sample(
    piece: tuple[Data, Data], seed: int, first_row: int, nan_policy: NanPolicy
) -> Reservoir:
    keys = np.random.default_rng([seed, first_row])
    return Reservoir.of(as_row_sets(*piece), keys, first_row, nan_policy)


def _accumulate(
    piece: tuple[Data, Data], seed: int, first_row: int, start: Start, nan_policy: NanPolicy
) -> tuple[NFSICAccumulator, NFSICAccumulator]:
    """Sum the tested rows, and apart from them the rows that are left out."""
    # A task makes new accumulators, so running it again after a failure counts nothing twice.
    x, y = as_row_sets(*piece)
    training = start.training_rows(np.random.default_rng([seed, first_row]), x.shape[0])
    tested, left_out = (NFSICAccumulator(start.locations, nan_policy=nan_policy) for _ in range(2))
    with single_threaded_blas(), counted_from(first_row):
        tested._update(x, y, 1, training)
        if training is not None:
            left_out.update(take_rows(x, training), take_rows(y, training), workers=1)
    return tested, left_out


def _check_left_out(left_out: NFSICAccumulator, sample: Reservoir, threshold: float) -> None:
    """Rows are left out by position, so make sure by their sums that they are those that trained."""
    rows = np.flatnonzero(sample.keys <= threshold)
    trained = NFSICAccumulator(left_out.locations)
    trained.update(take_rows(sample.x, rows), take_rows(sample.y, rows))
    first, second = trained._totals[0], left_out._totals[0]
    if first.n_samples != second.n_samples or not (
        np.allclose(first.means, second.means, rtol=1e-9, atol=1e-12)
        and np.allclose(first.witness, second.witness, rtol=1e-9, atol=1e-12)
    ):
        raise _RowsChangedError


def _tree_sum(parts: Sequence[Any]) -> Any:
    add = import_extra("dask", "dask").delayed(operator.add)
    while len(parts) > 1:
        pairs = (parts[i : i + 2] for i in range(0, len(parts), 2))
        parts = [add(*pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return parts[0]
