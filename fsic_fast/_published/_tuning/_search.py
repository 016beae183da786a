"""The whole search, from checked rows to `Locations`."""

from dataclasses import replace

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._data._pair import Pair
from fsic_fast._data._schema import Schema
from fsic_fast._data._sparse import SparseTable
from fsic_fast._data._tables import dense
from fsic_fast._published._features._kernel_base import Kernel
from fsic_fast._published._features._kernels import CallableKernel, FullGaussian, Gaussian
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._features._warped import WarpedGaussian
from fsic_fast._published._tuning._broad import count_broad, with_broad
from fsic_fast._published._tuning._refine import refine
from fsic_fast._published._tuning._screen import screen
from fsic_fast._published._tuning._space import GaussianSpace, ScreenedSpace, Space, WarpedSpace
from fsic_fast._typing import Indices, Sample

# A given kernel is tuned on dense rows: 64 MiB of them at this width.
MAX_DENSE_COLUMNS = 8192
# Stopping early is the regulariser: later steps mostly fit noise, above all in many columns.
DEFAULT_ITERATIONS = 8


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
    n_tested: float = 0,
) -> Locations:
    """Tune on `rows`, which come in random order, for a test on `n_tested` others."""
    n_broad = count_broad(n_locations, len(rows), n_tested)
    kernel_x, kernel_y = init._kernels if init else kernels
    # A given kernel is for all columns; the default one can do without the empty ones.
    left, right = (
        table.coded_on(rows) if isinstance(table, SparseTable) and not kernel else table
        for table, kernel in ((pair.x, kernel_x), (pair.y, kernel_y))
    )
    pair = replace(pair, x=left, y=right)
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
