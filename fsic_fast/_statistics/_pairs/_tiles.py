"""Runs the tiles of pairs on threads, and fills the matrices of the result."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._pairs import score_tile
from fsic_fast._input._progress import tracked
from fsic_fast._statistics._pairs._prepare import Prepared
from fsic_fast._typing import Floats, Indices

# A tile has this many pairs times rows, so that Ctrl-C never waits long.
TILE_VALUES = 2**24
MAX_TILE_SIDE = 128


def all_pairs(
    x: Prepared, y: Prepared, n_threads: int, progress: bool
) -> tuple[Floats, Floats, Indices]:
    """Return the statistic, the effect size and the rows used. Where x is y, they are symmetric."""
    shape, length = (len(x.patterns), len(y.patterns)), x.columns.lines.shape[2]
    statistic, effect, n_used = np.empty(shape), np.empty(shape), np.empty(shape, np.int64)
    side = min(MAX_TILE_SIDE, max(2, math.isqrt(TILE_VALUES // length)))

    def run(corner: tuple[int, int]) -> None:
        rows, columns = (slice(start, start + side) for start in corner)
        a, b = (
            x.columns.lines[rows].reshape(-1, length),
            y.columns.lines[columns].reshape(-1, length),
        )
        same_masks = (x.patterns[rows, None] == y.patterns[columns]).view(np.uint8)
        with single_threaded_blas():
            tile = score_tile(x.columns, y.columns, *corner, a @ b.T, same_masks)
        if x is y and rows == columns:
            tile = np.where(np.tri(tile.shape[1], dtype=bool), tile.swapaxes(1, 2), tile)
            np.fill_diagonal(tile[2], x.n_present[rows])
        for matrix, values in zip((statistic, effect, n_used), tile, strict=True):
            matrix[rows, columns] = values
            if x is y:
                matrix[columns, rows] = values.T

    tops, lefts = (range(0, size, side) for size in shape)
    corners = [(top, left) for top in tops for left in lefts if x is not y or top <= left]
    if n_threads == 1 or len(corners) == 1:
        _drain(map(run, corners), len(corners), progress)
    else:
        pool = ThreadPoolExecutor(n_threads)
        try:
            _drain(pool.map(run, corners), len(corners), progress)
        finally:
            pool.shutdown(cancel_futures=True)
    return statistic, effect, n_used


def _drain(tasks: Iterable[None], total: int, progress: bool) -> None:
    for _ in tracked(tasks, progress, "tile", total):
        pass
