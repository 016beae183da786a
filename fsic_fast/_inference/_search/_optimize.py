"""The whole search, from checked rows to `Locations`."""

from dataclasses import replace

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._inference._search._broad import count_broad, with_broad
from fsic_fast._inference._search._refine import refine
from fsic_fast._inference._search._screen import screen
from fsic_fast._inference._search._space import GaussianSpace, ScreenedSpace, Space, WarpedSpace
from fsic_fast._input._options import check_count, check_rng, check_workers
from fsic_fast._input._pair import MIN_ROWS, Pair, as_pair
from fsic_fast._input._schema import Schema
from fsic_fast._input._sparse import SparseTable
from fsic_fast._input._tables import dense
from fsic_fast._typing import Data, Indices, NanPolicy, Sample, Seed
from fsic_fast._values._kernel_base import Kernel
from fsic_fast._values._kernels import CallableKernel, FullGaussian, Gaussian, as_kernel
from fsic_fast._values._locations import MAX_LOCATIONS, Locations
from fsic_fast._values._warped import WarpedGaussian

MAX_TRAINING_ROWS = 16_384
# Wide data trains on fewer rows, down to the second number, to hold about this many values.
MAX_TRAINING_VALUES, FEWEST_CAPPED_ROWS = 2**23, 1024
MAX_DENSE_COLUMNS = 8192
# Stopping early is the regulariser: later steps mostly fit noise, above all in many columns.
DEFAULT_ITERATIONS = 8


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
    return tune(pair, n_locations, rng, n_threads, (kernel_x, kernel_y), init, maxiter)


def tune(
    pair: Pair,
    n_locations: int,
    rng: np.random.Generator,
    n_threads: int,
    kernels: tuple[Kernel | None, Kernel | None] = (None, None),
    init: Locations | None = None,
    maxiter: int = DEFAULT_ITERATIONS,
    *,
    n_tested: float = 0,
) -> Locations:
    """Search on a pair that is all for training."""
    rows = pair.draw_rows(most_training_rows(pair.n_columns), rng)
    if not init:
        # A given kernel is for all columns; the default one can do without the empty ones.
        x, y = (
            table.coded_on(rows) if isinstance(table, SparseTable) and not kernel else table
            for table, kernel in zip((pair.x, pair.y), kernels, strict=True)
        )
        pair = replace(pair, x=x, y=y)
    return search(
        pair, rows, n_locations, rng, n_threads, kernels, init, maxiter, n_tested=n_tested
    )


def most_training_rows(n_columns: int) -> int:
    fitting = MAX_TRAINING_VALUES // n_columns
    return min(MAX_TRAINING_ROWS, max(FEWEST_CAPPED_ROWS, fitting))


def check_train_size(train_size: object) -> float:
    if not (isinstance(train_size, float | np.floating) and 0 < float(train_size) < 1):
        raise ValueError(f"train_size must be a fraction between 0 and 1, got {train_size!r}")
    return float(train_size)


def draw_training_rows(pair: Pair, train_size: float, rng: np.random.Generator) -> Indices:
    count = min(round(train_size * pair.n_samples), most_training_rows(pair.n_columns))
    if min(count, pair.n_samples - count) < MIN_ROWS:
        raise ValueError(
            f"train_size={train_size} splits {pair.n_samples} rows into {count} to tune and "
            f"{pair.n_samples - count} to test, and each part needs at least {MIN_ROWS}; "
            'locations="random" needs no split'
        )
    return pair.draw_rows(count, rng)


def search(
    pair: Pair,
    rows: Indices,
    n_locations: int,
    rng: np.random.Generator,
    n_threads: int,
    kernels: tuple[Kernel | None, Kernel | None] = (None, None),
    init: Locations | None = None,
    maxiter: int = DEFAULT_ITERATIONS,
    *,
    n_tested: float,
) -> Locations:
    """Tune on `rows`, which come in random order, for a test on `n_tested` others."""
    n_broad = count_broad(n_locations, len(rows), n_tested)
    kernel_x, kernel_y = init._kernels if init else kernels
    with np.errstate(over="ignore", invalid="ignore"):
        x = _space(
            pair.take(pair.x, rows), pair.x.schema, kernel_x, is_fixed=kernels[0] is not None
        )
        y = _space(
            pair.take(pair.y, rows), pair.y.schema, kernel_y, is_fixed=kernels[1] is not None
        )
    if not (np.isfinite(x.rows).all() and np.isfinite(y.rows).all()):
        pair.refuse_bad_value()

    with single_threaded_blas():
        best = (
            (x.enter(init._points[0]), y.enter(init._points[1]))
            if init
            else screen(x, y, n_locations - n_broad, rng, n_threads)
        )
        if maxiter:
            best = refine(x, y, best, maxiter, n_threads)
        if n_broad:
            best = with_broad(x, best[0], 0, n_broad, rng), with_broad(y, best[1], 1, n_broad, rng)
    (v, kernel_x), (w, kernel_y) = x.leave(best[0]), y.leave(best[1])
    return Locations(v, w, kernel_x, kernel_y)._with_schemas(pair.x.schema, pair.y.schema)


def _space(training: Sample, schema: Schema, kernel: Kernel | None, *, is_fixed: bool) -> Space:
    if isinstance(kernel, WarpedGaussian) and is_fixed:
        raise ValueError("a tuned kernel belongs to its locations; pass those as init")
    if kernel is None or isinstance(kernel, WarpedGaussian):
        return WarpedSpace(training, schema, kernel)
    if isinstance(kernel, CallableKernel):
        raise ValueError("a callable kernel cannot be tuned; use it with random_locations")
    if not isinstance(training, np.ndarray) and training.shape[1] > MAX_DENSE_COLUMNS:
        raise ValueError(
            f"a given kernel is tuned on dense rows, of at most {MAX_DENSE_COLUMNS:,} "
            f"columns; got {training.shape[1]:,}. Leave the kernel at its default"
        )
    if isinstance(kernel, Gaussian | FullGaussian):
        return GaussianSpace(dense(training), kernel)
    return ScreenedSpace(dense(training), kernel)
