"""Runs seeded trials on all cores."""

import multiprocessing
import warnings
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from .problems import Source
from .procedures import PROCEDURES

Cell = tuple[str, Source]
TRIALS_PER_TASK = 25


def _prepare_worker() -> None:
    threadpool_limits(1)
    # Rare values often leave a small sample constant; p = 1 is then the right answer.
    warnings.filterwarnings("ignore", "there is nothing to test")


def _run(task: tuple[Cell, range], seed: int) -> list[float]:
    (procedure, source), trials = task
    problem = zlib.crc32(f"{source.name} {source.n} {source.is_null}".encode())
    pvalues = []
    for trial in trials:
        data_rng, test_rng = np.random.default_rng([seed, problem, trial]).spawn(2)
        pvalues.append(
            PROCEDURES[procedure](*source.draw(data_rng), rng=test_rng, workers=1).pvalue
        )
    return pvalues


def run_cells(cells: list[Cell], n_trials: int, seed: int) -> Iterator[tuple[Cell, np.ndarray]]:
    """Yield each cell's p-values. All procedures see the same data."""
    parts = [range(n_trials)[i : i + TRIALS_PER_TASK] for i in range(0, n_trials, TRIALS_PER_TASK)]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, initializer=_prepare_worker) as pool:
        done = pool.map(partial(_run, seed=seed), [(c, part) for c in cells for part in parts])
        for cell in cells:
            yield cell, np.concatenate([next(done) for _ in parts])
