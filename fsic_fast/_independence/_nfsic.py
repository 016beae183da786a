"""The NFSIC test on rows in memory."""

from functools import partial
from typing import Literal

from fsic_fast._independence._at_locations import run_at_locations
from fsic_fast._inference._conclude import check_whitening
from fsic_fast._inference._null import Method
from fsic_fast._inference._results import NFSICResult
from fsic_fast._inference._witness_null import NFSICNull
from fsic_fast._typing import Data, NanPolicy, Seed, Whiten
from fsic_fast._values._locations import Locations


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
    """Test whether x and y are dependent, and where, in time linear in the rows.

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
    make_null = partial(NFSICNull, whiten=whiten, reg=check_whitening(whiten, reg))
    return run_at_locations(
        x, y, make_null, locations, n_locations, train_size, method, nan_policy, rng, workers
    )
