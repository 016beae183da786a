"""The NFSIC test in one pass over any iterable of batches."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from fsic_fast._independence._accumulator import NFSICAccumulator
from fsic_fast._independence._split_stream import Plan, Start
from fsic_fast._inference._results import NFSICResult
from fsic_fast._inference._search._optimize import MAX_TRAINING_ROWS, most_training_rows
from fsic_fast._input._batches import Batch, as_row_sets, counted_from, join_rows, take_rows
from fsic_fast._input._options import check_count, check_rng
from fsic_fast._input._pair import MIN_ROWS
from fsic_fast._input._progress import tracked
from fsic_fast._typing import Data, NanPolicy, Seed, Whiten
from fsic_fast._values._locations import Locations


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

    The first rows choose the locations, so they should be typical of the rest; for a
    sorted file, use `fsic_fast.io.nfsic`. Fix the length of the stream in advance:
    stopping at the first small p-value is not a valid test.

    Parameters
    ----------
    batches : iterable of (x, y)
        Each as for `nfsic`, with any number of rows. The source may reuse its arrays.
    locations : "optimize", "random" or Locations
        With ``"optimize"``, the training rows are left out of the test.
    n_train : int, optional
        The leading rows that choose the locations, at most 16,384. By default as many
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
    n_read = 0
    if isinstance(locations, Locations):
        start = Start(locations)
    else:
        (x, y), n_train, rest = _read_ahead(rest, n_train)
        start = plan.start(x[:n_train], y[:n_train], rng)
        n_read = start.n_train + start.n_omitted
        rest = itertools.chain([(x[n_read:], y[n_read:])], rest)

    accumulator = NFSICAccumulator(start.locations, nan_policy=nan_policy)
    for x, y in rest:
        with counted_from(n_read):
            accumulator.update(x, y, workers=workers)
        n_read += x.shape[0]
    return plan.finish(accumulator, start)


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
) -> tuple[Batch, int, Iterator[Batch]]:
    """Return the leading rows, how many of them train, and the batches that follow."""
    held: list[Batch] = []
    n_held, rest = 0, batches
    for x, y in batches:
        most = n_train or most_training_rows(x.shape[1] + y.shape[1])
        rows = np.arange(min(x.shape[0], 2 * most - n_held))
        held.append((take_rows(x, rows), take_rows(y, rows)))
        n_held += len(rows)
        if n_held == 2 * most:
            rest = itertools.chain([(x[len(rows) :], y[len(rows) :])], batches)
            break
    n_train = n_train or max(n_held // 2, MIN_ROWS)
    if n_held < n_train + MIN_ROWS:
        raise ValueError(
            f"the stream has {n_held} rows; {n_train} are needed to choose locations, "
            f"and at least {MIN_ROWS} more to test"
        )
    left, right = zip(*held, strict=True)
    return (join_rows(left), join_rows(right)), n_train, rest
