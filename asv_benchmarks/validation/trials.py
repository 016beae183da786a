"""Runs seeded trials on all cores."""

import multiprocessing
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .problems import Source
from .procedures import AS_PUBLISHED, PROCEDURES


def _prepare_worker() -> None:
    threadpool_limits(1)
    # Rare values often leave a small sample constant; p = 1 is then the right answer.
    warnings.filterwarnings("ignore", "there is nothing to test")


def in_parallel(function: Callable[..., Any], *arguments: Sequence[Any]) -> Iterator[Any]:
    """`map`, in one process for each core."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=context, initializer=_prepare_worker) as pool:
        yield from tqdm(pool.map(function, *arguments), total=len(arguments[0]), disable=None)


def pvalues(procedure: str, source: Source, trials: int, seed: int) -> np.ndarray:
    """All procedures see the same samples."""
    problem = zlib.crc32(f"{source.name} {source.n} {source.is_null}".encode())
    test, found = (PROCEDURES | AS_PUBLISHED)[procedure], []
    for trial in range(trials):
        data_rng, test_rng = np.random.default_rng([seed, problem, trial]).spawn(2)
        found.append(test(*source.draw(data_rng), rng=test_rng, workers=1).pvalue)
    return np.array(found)
