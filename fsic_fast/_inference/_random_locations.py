"""Locations drawn from the data, with median widths."""

import numpy as np

from fsic_fast._inference._scales import SAMPLE_ROWS, default_bandwidth
from fsic_fast._input._options import check_count, check_rng
from fsic_fast._input._pair import Pair, as_pair
from fsic_fast._input._tables import Table, dense
from fsic_fast._typing import Data, Floats, NanPolicy, Seed
from fsic_fast._values._kernel_base import Kernel
from fsic_fast._values._kernels import Gaussian, KernelLike, as_kernel
from fsic_fast._values._locations import MAX_LOCATIONS, Locations


def random_locations(
    x: Data,
    y: Data,
    *,
    n_locations: int = 10,
    kernel_x: KernelLike | None = None,
    kernel_y: KernelLike | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
) -> Locations:
    """Draw locations from the rows of x and, separately, from the rows of y.

    The draw never sees how the rows are paired, so the same rows may then be tested.

    Parameters
    ----------
    x, y : array_like or frame
        Paired observations, one in each row.
    n_locations : int
        J, from 1 to 256.
    kernel_x, kernel_y : kernel, optional
        By default a `Gaussian` with the median distance as its width, after each
        column is scaled by its spread.
    nan_policy : {"raise", "omit"}
        What to do with rows that have a missing value. Only the rows that are
        drawn are sure to be checked.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    Locations
    """
    n_locations = check_count("n_locations", n_locations, 1, MAX_LOCATIONS)
    pair = as_pair(x, y, nan_policy)
    return draw_locations(pair, n_locations, check_rng(rng), kernel_x, kernel_y)


def draw_locations(
    pair: Pair,
    n_locations: int,
    rng: np.random.Generator,
    kernel_x: KernelLike | None = None,
    kernel_y: KernelLike | None = None,
) -> Locations:
    v, kernel_x = draw_side(pair, pair.x, n_locations, kernel_x, rng)
    w, kernel_y = draw_side(pair, pair.y, n_locations, kernel_y, rng)
    return Locations(v, w, kernel_x, kernel_y)._with_schemas(pair.x.schema, pair.y.schema)


def draw_side(
    pair: Pair, table: Table, count: int, kernel: KernelLike | None, rng: np.random.Generator
) -> tuple[Floats, Kernel]:
    """Return `count` random rows of one side, and its kernel."""
    sample = pair.take(table, pair.draw_rows(max(count, SAMPLE_ROWS), rng))
    if kernel is None:
        kernel = Gaussian(default_bandwidth(pair, table, sample))
    n_drawn = sample.shape[0]
    chosen = np.arange(count) if count <= n_drawn else rng.integers(n_drawn, size=count)
    return dense(sample[chosen]), as_kernel(f"kernel_{table.side}", kernel)
