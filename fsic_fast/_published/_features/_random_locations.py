"""Locations drawn from the data, with median widths."""

import numpy as np

from fsic_fast._data._pair import Pair
from fsic_fast._data._tables import Table, dense
from fsic_fast._published._features._bandwidth import SAMPLE_ROWS, default_bandwidth
from fsic_fast._published._features._kernel_base import Kernel
from fsic_fast._published._features._kernels import Gaussian, KernelLike, as_kernel
from fsic_fast._published._features._locations import Locations
from fsic_fast._typing import Floats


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
