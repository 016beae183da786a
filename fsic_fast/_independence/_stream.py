"""The NFSIC test in one pass over any iterable of batches."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from fsic_fast._independence._accumulator import NFSICAccumulator
from fsic_fast._independence._nfsic import nfsic
from fsic_fast._independence._split_stream import Plan, Start
from fsic_fast._inference._results import NFSICResult
from fsic_fast._inference._row_order import are_both_sides_ordered
from fsic_fast._inference._search._optimize import MAX_TRAINING_ROWS, most_training_rows
from fsic_fast._input._batches import Batch, as_row_sets, counted_from, join_rows, take_rows
from fsic_fast._input._options import check_count, check_rng, warn
from fsic_fast._input._pair import MIN_ROWS, as_batch
from fsic_fast._input._progress import tracked
from fsic_fast._typing import Data, NanPolicy, Seed, Whiten
from fsic_fast._values._locations import Locations

SORTED_STREAM = (
    "the stream looks sorted, or ordered in time, on both sides. Its first rows chose the "
    "locations and were left out, which can make the others look dependent, so do not trust a "
    "small p-value. Shuffle the rows, use fsic_fast.io.nfsic on a file, or pass Locations, "
    "which test every row"
)


def nfsic_stream(
    batches: Iterable[tuple[Data, Data]],
    *,
    locations: Locations | Literal["optimize", "random"] = "optimize",
    n_train: int | None = None,
    n_locations: int = 10,
    whiten: Whiten = "null",
    reg: float | None = None,
    nan_policy: NanPolicy = "raise",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> NFSICResult:
    """Run `nfsic` in one pass over batches of rows, in constant memory.

    The first rows choose the locations, so they should be typical of the rest. If the order
    follows both x and y, the p-value is void and a warning says so; for a sorted file, use
    `fsic_fast.io.nfsic`. Fix the length of the stream in advance: stopping at the first
    small p-value is not a valid test.

    Parameters
    ----------
    batches : iterable of (x, y)
        Each as for `nfsic`, with any number of rows. The source may reuse its arrays.
    locations : "optimize", "random" or Locations
        With ``"optimize"``, the training rows are left out of the test.
    n_train : int, optional
        The leading rows that ``"optimize"`` tunes on, at most 16,384. By default as many
        as `nfsic` would take: half of a short stream.
    progress : bool
        Show a progress bar. Needs tqdm, from the ``files`` extra.
    n_locations, whiten, reg, nan_policy, rng, workers
        As for `nfsic`.

    Returns
    -------
    NFSICResult
        The rows cannot be permuted, so where χ² does not hold the p-value is conservative.

    Examples
    --------
    >>> from fsic_fast import datasets, nfsic_stream
    >>> batches = (datasets.make_sin(10_000, frequency=4, rng=seed) for seed in range(10))
    >>> result = nfsic_stream(batches, rng=0)
    >>> result.n_train, result.n_samples, result.pvalue < 1e-10
    (16384, 83616, True)
    """
    plan, rng = Plan(locations, n_locations, whiten, reg, nan_policy, workers), check_rng(rng)
    if n_train is not None:
        n_train = check_count("n_train", n_train, MIN_ROWS, MAX_TRAINING_ROWS)
    rest = tracked(_checked(batches), progress, "row", size=lambda batch: batch[0].shape[0])
    if isinstance(locations, Locations):
        return plan.finish(_accumulate(rest, Start(locations), plan), Start(locations))

    (x, y), n_train, later = _read_ahead(rest, None if locations == "random" else n_train)
    if later is None and locations == "random":
        return nfsic(x, y, rng=rng, **vars(plan))
    n_others = x.shape[0] - n_train if later is None else math.inf
    start = plan.start(x[:n_train], y[:n_train], n_others, rng)
    n_used = start.n_train + start.n_omitted
    rest = itertools.chain([(x[n_used:], y[n_used:])], later or ())
    accumulator = _accumulate(rest, start, plan)
    result = plan.finish(accumulator, start)
    if start.n_train:
        training, following = (
            as_batch(x[rows], y[rows], nan_policy, start.locations._schemas)
            for rows in (slice(n_used), slice(n_used, None))
        )
        if are_both_sides_ordered(training, following, start.locations, accumulator._totals[0]):
            warn(SORTED_STREAM)
    return result


def _accumulate(batches: Iterable[Batch], start: Start, plan: Plan) -> NFSICAccumulator:
    accumulator = NFSICAccumulator(start.locations, nan_policy=plan.nan_policy)
    n_read = start.n_train + start.n_omitted
    for x, y in batches:
        with counted_from(n_read):
            accumulator.update(x, y, workers=plan.workers)
        n_read += x.shape[0]
    return accumulator


def _checked(batches: Iterable[tuple[Data, Data]]) -> Iterator[Batch]:
    n_read = 0
    for batch in batches:
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            raise TypeError(f"each batch must be a pair (x, y), got {batch!r:.60}")
        with counted_from(n_read):
            rows = as_row_sets(*batch)
        n_read += rows[0].shape[0]
        yield rows


def _read_ahead(
    batches: Iterator[Batch], n_train: int | None
) -> tuple[Batch, int, Iterator[Batch] | None]:
    """Return the leading rows, how many of them train, and the batches that follow, if any."""
    held: list[Batch] = []
    n_held, later = 0, None
    for x, y in batches:
        most = 2 * max(n_train or 0, most_training_rows(x.shape[1] + y.shape[1]))
        rows = np.arange(min(x.shape[0], most - n_held))
        held.append((take_rows(x, rows), take_rows(y, rows)))
        n_held += len(rows)
        if len(rows) < x.shape[0]:
            later = itertools.chain([(x[len(rows) :], y[len(rows) :])], batches)
            break
    n_train = n_train or max(n_held // 2, MIN_ROWS)
    if n_held < n_train + MIN_ROWS:
        raise ValueError(
            f"the stream has {n_held} rows; {n_train} are needed to choose locations, "
            f"and at least {MIN_ROWS} more to test"
        )
    left, right = zip(*held, strict=True)
    return (join_rows(left), join_rows(right)), n_train, later
