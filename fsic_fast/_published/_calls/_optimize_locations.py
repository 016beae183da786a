"""Locations that are tuned on training rows."""

from fsic_fast._data._options import check_count, check_rng, check_workers
from fsic_fast._data._pair import as_pair
from fsic_fast._data._samples import max_training_rows
from fsic_fast._published._features._kernel_base import Kernel
from fsic_fast._published._features._kernels import as_kernel
from fsic_fast._published._features._locations import MAX_LOCATIONS, Locations
from fsic_fast._published._tuning._search import DEFAULT_ITERATIONS, search
from fsic_fast._typing import Data, NanPolicy, Seed


def optimize_locations(
    x: Data,
    y: Data,
    *,
    n_locations: int = 10,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    init: Locations | None = None,
    maxiter: int | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    workers: int | None = None,
) -> Locations:
    """Search for the locations where x and y look most dependent.

    Test them on **other rows**: on these, the p-value would be far too small.
    ``nfsic(x, y)`` makes that split for you.

    Parameters
    ----------
    x, y : array_like or frame
        Training rows. A random 16,384 are used at most; fewer above 512 columns.
    n_locations : int
        J, from 1 to 256. Not used with `init`.
    kernel_x, kernel_y : kernel, optional
        A kernel that is given stays as it is. By default the columns are warped, and
        a Gaussian's width at each location and scale in each column are tuned too.
        With `Laplacian`, `Matern52` or `Polynomial`, locations are picked among the rows
        and not refined. A callable is refused.
    init : Locations, optional
        Start from these, and from their kernels, instead of screening.
    maxiter : int, optional
        Iterations of L-BFGS-B, 8 by default. More fit the noise as well.
    nan_policy : {"raise", "omit"}
        What to do with rows that have a missing value.
    rng : int or numpy.random.Generator, optional
        The source of randomness.
    workers : int, optional
        The number of threads. It never changes the result.

    Returns
    -------
    Locations

    Examples
    --------
    >>> from fsic_fast import datasets, nfsic, optimize_locations
    >>> locations = optimize_locations(*datasets.make_sin(2000, frequency=3, rng=0), rng=0)
    >>> nfsic(*datasets.make_sin(2000, frequency=3, rng=1), locations=locations).pvalue < 0.01
    True
    """
    n_locations = check_count("n_locations", n_locations, 1, MAX_LOCATIONS)
    maxiter = DEFAULT_ITERATIONS if maxiter is None else check_count("maxiter", maxiter, 0)
    if not (init is None or isinstance(init, Locations)):
        raise TypeError(f"init must be None or a Locations, got {init!r:.60}")
    kernel_x = None if kernel_x is None else as_kernel("kernel_x", kernel_x)
    kernel_y = None if kernel_y is None else as_kernel("kernel_y", kernel_y)
    n_threads, rng = check_workers(workers), check_rng(rng)
    pair = as_pair(x, y, nan_policy, init._schemas if init else None)
    if init:
        init = Locations(*init._points, kernel_x or init._kernels[0], kernel_y or init._kernels[1])
    rows = pair.draw_rows(max_training_rows(pair.n_columns), rng)
    return search(pair, rows, n_locations, rng, n_threads, (kernel_x, kernel_y), init, maxiter)
