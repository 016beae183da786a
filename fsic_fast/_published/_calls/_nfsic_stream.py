"""The NFSIC test in one pass over any iterable of batches."""

from collections.abc import Iterable
from typing import Literal

from fsic_fast._data._options import check_count
from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._data._samples import MAX_TRAINING_ROWS
from fsic_fast._data._sources._iterable import IterableSource
from fsic_fast._published._calls._nfsic import nfsic_on
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._typing import Data, NanPolicy, Seed, Whiten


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
    """Run `nfsic` in one pass over batches of independent rows, in constant memory.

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
    if n_train is not None:
        n_train = check_count("n_train", n_train, MIN_ROWS, MAX_TRAINING_ROWS)
    source = IterableSource(batches, nan_policy, progress, n_train)
    return nfsic_on(source, locations, n_locations, whiten, reg, rng, workers)
