"""`independence_test` in one pass over any iterable of batches."""

from collections.abc import Iterable

from fsic_fast._data._row_models import StreamedRowsOption
from fsic_fast._data._sources._iterable import IterableSource
from fsic_fast._general._calls._independence_test import independence_test_on
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._typing import Data, NanPolicy, Seed


def independence_stream(
    batches: Iterable[tuple[Data, Data]],
    *,
    rows: StreamedRowsOption = None,
    nan_policy: NanPolicy = "raise",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> DependenceResult:
    """Run `independence_test` in one pass over batches of rows, in constant memory.

    Every row is tested. The first rows fix the bins. If they prove untypical, as in a sorted
    stream, up to 32,768 evenly spaced rows are also tested with bins of their own. Fix the length
    of the stream in advance: stopping at the first small p-value is not a valid test.

    Parameters
    ----------
    batches : iterable of (x, y)
        Each as for `independence_test`, with any number of rows. The source may reuse its
        arrays. A stream of up to 32,768 rows is tested in memory.
    rows : "independent", optional
        By default the test looks for an order and for copies, as it does in memory.
    progress : bool
        Show a progress bar. Needs tqdm, from the ``files`` extra.
    nan_policy, rng, workers
        As for `independence_test`.

    Returns
    -------
    DependenceResult

    Examples
    --------
    >>> from fsic_fast import datasets, independence_stream
    >>> batches = (datasets.make_sin(10_000, frequency=4, rng=seed) for seed in range(10))
    >>> result = independence_stream(batches)
    >>> result.n_samples, result.pvalue < 1e-10
    (100000, True)
    """
    return independence_test_on(IterableSource(batches, nan_policy, progress), rows, rng, workers)
