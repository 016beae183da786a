"""Dask arrays and frames. Needs the ``dask`` extra."""

from typing import Literal

from fsic_fast._data._inputs import Inputs
from fsic_fast._data._options import check_rng
from fsic_fast._data._row_models import RowsOption
from fsic_fast._data._sources._dask import DaskSource
from fsic_fast._general._calls._on_dask import independence_test_on_dask, pairwise_on_dask
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._published._calls._nfsic import nfsic_on
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._typing import Data, NanPolicy, Seed, Whiten

__all__ = ["independence_test", "nfsic", "pairwise"]


def independence_test(
    x: Data,
    y: Data,
    *,
    given: Data = None,
    rows: RowsOption = None,
    weights: Data = None,
    counts: Data = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
) -> DependenceResult:
    """Run `fsic_fast.independence_test` on every row of Dask collections.

    It runs on the current ``distributed`` client if there is one, and else on threads. The
    collections are usually computed three times: to count their rows, for a sample that fixes
    the bins, and to test.

    Parameters
    ----------
    x, y : Dask array, frame or series
        Paired as for `fsic_fast.dask.nfsic`.
    given : Dask array, frame or series, optional
        Columns to control for. Labels need only sums, for which the rows pass through a temporary
        file of this process. Other numbers are fitted with the columns in its memory.
    rows : "independent", TimeSeries or Groups, optional
        As in memory. `Groups` takes a Dask array or series, and needs only sums too.
    weights, counts : Dask array or series, optional
        As in memory. They need only sums as well.
    nan_policy, rng
        As for `fsic_fast.independence_test`. `rng` draws the sample.

    Returns
    -------
    DependenceResult

    Examples
    --------
    >>> import dask.array as da
    >>> import fsic_fast
    >>> x, y = (da.from_array(v, 1000) for v in fsic_fast.datasets.make_sin(4000, rng=0))
    >>> fsic_fast.dask.independence_test(x, y, rng=0).pvalue < 0.001
    True
    """
    return independence_test_on_dask(Inputs((x, y), given, rows, weights, counts), nan_policy, rng)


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
    The collections are usually computed three times: to count their rows, for training rows,
    and to test. They must give the same rows in the same order each time. Dask's shuffles
    do not, so tuning persists shuffled columns.

    Parameters
    ----------
    x, y : Dask array, frame or series
        Rows are paired by position. The two may be chunked differently. Columns of one
        frame stay in their rows after any shuffle. Sides that are shuffled apart are refused,
        and so are frames with the same index labels in another order.
    locations, n_locations, whiten, reg, nan_policy, rng
        As for `fsic_fast.nfsic`.

    Returns
    -------
    NFSICResult

    Examples
    --------
    >>> import dask.array as da
    >>> import fsic_fast
    >>> x, y = (da.from_array(v, 1000) for v in fsic_fast.datasets.make_sin(4000, rng=0))
    >>> fsic_fast.dask.nfsic(x, y, rng=0).pvalue < 0.001
    True
    """
    return nfsic_on(DaskSource(x, y, nan_policy), locations, n_locations, whiten, reg, rng, None)


def pairwise(
    x: Data,
    y: Data = None,
    *,
    given: Data = None,
    rows: RowsOption = None,
    weights: Data = None,
    counts: Data = None,
    nan_policy: NanPolicy = "omit",
    rng: Seed = None,
) -> PairwiseResult:
    """Run `fsic_fast.pairwise` on Dask collections, with one set of sums for each partition.

    The collections are usually computed three times: to count their rows, for each column's
    labels or bins, and for the sums.

    Parameters
    ----------
    x, y : Dask array, frame or series
        Paired as for `fsic_fast.dask.nfsic`. With no y, x's columns are tested in pairs.
    given : Dask array, frame or series, optional
        Columns to control for. Labels need only sums, for which the rows pass through a temporary
        file of this process. Other numbers are fitted with the columns in its memory.
    rows : "independent", TimeSeries or Groups, optional
        As in memory. `Groups` takes a Dask array or series, and needs only sums too.
    weights, counts : Dask array or series, optional
        As in memory. They need only sums as well.
    nan_policy, rng
        As for `fsic_fast.pairwise`.

    Returns
    -------
    PairwiseResult

    Examples
    --------
    >>> import dask.array as da
    >>> import fsic_fast
    >>> x, y = (da.from_array(v, 1000) for v in fsic_fast.datasets.make_sin(4000, rng=0))
    >>> fsic_fast.dask.pairwise(x, y).n_samples.tolist()
    [[4000]]
    """
    check_rng(rng)
    inputs = Inputs([x] if y is None else [x, y], given, rows, weights, counts)
    return pairwise_on_dask(inputs, nan_policy)
