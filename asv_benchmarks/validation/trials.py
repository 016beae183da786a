"""Runs seeded trials on all cores."""

import multiprocessing
import warnings
import zlib
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .problems import Source
from .procedures import AS_PUBLISHED, PROCEDURES

Cell = tuple[str, Source]
TRIALS_PER_TASK = 25


def _prepare_worker() -> None:
    threadpool_limits(1)
    # Rare values often leave a small sample constant; p = 1 is then the right answer.
    warnings.filterwarnings("ignore", "there is nothing to test")


def _run(task: tuple[Cell, range], seed: int) -> list[float]:
    (procedure, source), trials = task
    problem = zlib.crc32(f"{source.name} {source.n} {source.is_null}".encode())
    test, pvalues = (PROCEDURES | AS_PUBLISHED)[procedure], []
    for trial in trials:
        data_rng, test_rng = np.random.default_rng([seed, problem, trial]).spawn(2)
        pvalues.append(test(*source.draw(data_rng), rng=test_rng, workers=1).pvalue)
    return pvalues


def measure(cells: list[Cell], n_trials: int, seed: int) -> dict[Cell, np.ndarray]:
    """Return each cell's p-values. All procedures see the same data."""
    parts = [range(n_trials)[i : i + TRIALS_PER_TASK] for i in range(0, n_trials, TRIALS_PER_TASK)]
    tasks = [(cell, part) for cell in cells for part in parts]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, initializer=_prepare_worker) as pool:
        done = list(tqdm(pool.map(partial(_run, seed=seed), tasks), total=len(tasks), disable=None))
    return dict(zip(cells, np.concatenate(done).reshape(len(cells), -1), strict=True))
