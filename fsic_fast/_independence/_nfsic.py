"""The NFSIC test on rows in memory."""

from dataclasses import replace
from functools import partial
from typing import Literal

from fsic_fast._inference._conclude import check_whitening, conclude
from fsic_fast._inference._importance import column_importance
from fsic_fast._inference._null import Calibration, Method
from fsic_fast._inference._random_locations import draw_locations
from fsic_fast._inference._results import NFSICResult
from fsic_fast._inference._search._optimize import (
    check_train_size,
    draw_training_rows,
    most_training_rows,
    search,
)
from fsic_fast._inference._witness_null import NFSICNull
from fsic_fast._input._options import check_count, check_rng, check_workers
from fsic_fast._input._pair import Pair, as_pair
from fsic_fast._typing import Data, NanPolicy, Seed, Whiten
from fsic_fast._values._features import feature_blocks
from fsic_fast._values._locations import MAX_LOCATIONS, Locations
from fsic_fast._values._moments import final_moments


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
    x, y : array_like or frame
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
    n_locations = check_count("n_locations", n_locations, 1, MAX_LOCATIONS)
    reg = check_whitening(whiten, reg)
    n_threads = check_workers(workers)
    if rng is not None:
        rng = check_rng(rng)
    calibration = Calibration.of(method, rng)

    train_size = check_train_size(train_size)

    def test(pair: Pair, locations: Locations) -> NFSICResult:
        moments = final_moments(pair, *locations._features, n_threads)
        replay = partial(feature_blocks, pair, *locations._features, n_threads)
        null = NFSICNull(moments, replay, whiten, reg or 0.0)
        return conclude(null, locations, calibration, n_omitted=pair.n_omitted, n_threads=n_threads)

    if isinstance(locations, Locations):
        return test(as_pair(x, y, nan_policy, locations._schemas), locations)
    if not (isinstance(locations, str) and locations in ("optimize", "random")):
        raise ValueError(
            f"locations must be 'optimize', 'random' or a Locations; got {locations!r:.60}"
        )
    pair, rng = as_pair(x, y, nan_policy), check_rng(rng)
    if locations == "random":
        return test(pair, draw_locations(pair, n_locations, rng))

    training = draw_training_rows(pair, train_size, rng)
    tuned, held_out = search(pair, training, n_locations, rng, n_threads), pair.without(training)
    result = test(held_out, tuned)
    sample = held_out.draw_rows(most_training_rows(pair), rng)
    left, right = column_importance(held_out, sample, tuned, n_threads)
    return replace(result, n_train=len(training), importance_x=left, importance_y=right)
