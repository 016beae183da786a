"""The NFSIC test."""

from typing import Literal

from fsic_fast._data._options import check_whitening, check_workers
from fsic_fast._data._sources._base import Source, run_pass
from fsic_fast._data._sources._memory import MemorySource
from fsic_fast._inference._method import Method, PValueMethod
from fsic_fast._published._calls._at_locations import (
    LocationsOption,
    feature_rows,
    located_result,
    plan_locations,
)
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._nulls import NFSICNull
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._published._statistics._witness import NFSIC
from fsic_fast._typing import Data, NanPolicy, Seed, Whiten


def nfsic(
    x: Data,
    y: Data,
    *,
    locations: Locations | Literal["optimize", "random"] = "optimize",
    n_locations: int = 10,
    train_size: float = 0.5,
    whiten: Whiten = "null",
    reg: float | None = None,
    method: Method = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    workers: int | None = None,
) -> NFSICResult:
    """On independent rows, test whether x and y are dependent, and where, in linear time.

    The statistic is n·ûᵀ(Σ + reg·I)⁻¹û, where û holds the covariance of k(x, v) and
    l(y, w) at each of J locations (v, w).

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        Paired, independent observations, one in each row. A 1-D array is one column.
    locations : "optimize", "random" or Locations
        ``"optimize"`` tunes them on a random part of the rows, as `optimize_locations`
        does, and tests the others. ``"random"`` draws them as `random_locations` does.
        With those, or with given ones, all rows are tested.
    n_locations : int
        J, from 1 to 256. Not used with given locations.
    train_size : float
        The share of the rows to tune on. At most 16,384 rows are taken; fewer above
        512 columns.
    whiten : {"null", "sample"}
        Σ is the exact covariance under independence, or the published ΓΓᵀ/n, which
        needs far more rows before χ² holds.
    reg : float, optional
        A ridge on Σ. By default, directions of negligible variance are dropped instead.
    method : None, "asymptotic" or scipy.stats.PermutationMethod
        None picks a valid null: χ² where it holds, else permutations, else a
        conservative tail. ``"asymptotic"`` forces χ², even where it is wrong.
    nan_policy : {"raise", "omit"}
        What to do with rows that have a missing value.
    rng : int or numpy.random.Generator, optional
        The source of randomness.
    workers : int, optional
        The number of threads; by default all that are available. It never changes
        the result.

    Returns
    -------
    NFSICResult

    References
    ----------
    W. Jitkrittum, Z. Szabó and A. Gretton, "An Adaptive Test of Independence with
    Analytic Kernel Embeddings", ICML 2017.

    Examples
    --------
    Correlation cannot see that the spread of y follows x.

    >>> import numpy as np
    >>> from fsic_fast import nfsic
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 2000))
    >>> nfsic(x, x * noise, rng=0).pvalue < 1e-10
    True
    >>> nfsic(x, noise, rng=0).pvalue < 0.01
    False
    """
    source = MemorySource(x, y, nan_policy, train_size)
    return nfsic_on(source, locations, n_locations, whiten, reg, rng, workers, method)


def nfsic_on(
    source: Source,
    locations: LocationsOption = "optimize",
    n_locations: int = 10,
    whiten: Whiten = "null",
    reg: float | None = None,
    rng: Seed = None,
    workers: int | None = None,
    method: Method = None,
) -> NFSICResult:
    """Run `nfsic` on rows from any source."""
    reg, n_threads = check_whitening(whiten, reg), check_workers(workers)
    chosen, planner = PValueMethod.of(method, rng), plan_locations(locations, n_locations)

    run = run_pass(source, planner, chosen.rng, n_threads)
    statistic = NFSIC(run.tally.sums, feature_rows(run, n_threads), whiten, reg)
    pvalue = chosen.pvalue(NFSICNull(statistic), n_threads)
    return located_result(statistic, pvalue, run, chosen.rng, n_threads)
