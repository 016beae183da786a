"""Benjamini-Hochberg q-values, with one sorted copy as the only large temporary.

`scipy.stats.false_discovery_control` sorts indices, which is several times slower, and holds
several more copies: gigabytes at 10,000 columns.
"""

import numpy as np

from fsic_fast._typing import Floats

CHUNK, N_BINS = 2**13, 2**10


def qvalues(pvalues: Floats, is_symmetric: bool, out: Floats | None = None) -> Floats:
    """NaN is no test, and a symmetric matrix holds each test twice. `out` must be contiguous."""
    steps, levels = _staircase(pvalues, is_symmetric)
    # Most p-values lie between steps, so a table of equal bins spares them the search.
    first_steps = steps.searchsorted(np.arange(N_BINS + 2) / N_BINS)
    by_bin = np.where(np.diff(first_steps) > 0, np.nan, np.append(levels, 1)[first_steps[:-1]])
    result, levels = np.empty(pvalues.shape) if out is None else out, np.append(levels, np.nan)
    flat, flat_result = pvalues.reshape(-1), result.reshape(-1)
    for start in range(0, len(flat), CHUNK):
        part, own = flat[start : start + CHUNK], flat_result[start : start + CHUNK]
        by_bin.take((np.fmin(part, 1) * N_BINS).astype(np.intp), out=own, mode="clip")
        # NaN falls in the last bin, with the step at 1, and then sorts past that step.
        unsure = np.flatnonzero(np.isnan(own))
        # A search for sorted keys stays in the cache.
        unsure = unsure[part[unsure].argsort()] if len(steps) > CHUNK else unsure
        own[unsure] = levels[steps.searchsorted(part[unsure])]
    return result


def _staircase(pvalues: Floats, is_symmetric: bool) -> tuple[Floats, Floats]:
    """Return the p-values at which q rises, and the q up to each."""
    ordered = (
        np.concatenate([row[i + 1 :] for i, row in enumerate(pvalues)])
        if is_symmetric
        else pvalues.flatten()
    )
    ordered.sort()
    n_below, n_tests = ordered.searchsorted([1, np.inf]).tolist()

    steps: list[Floats] = [np.ones(1)]
    levels: list[Floats] = [np.ones(1)]
    lowest = 1.0
    for stop in range(n_below, 0, -CHUNK):
        ranks = np.arange(stop, max(stop - CHUNK, 0), -1)
        descending = ordered[ranks - 1]
        running = np.minimum.accumulate(np.append(lowest, descending * n_tests / ranks))
        falls = running[1:] < running[:-1]
        steps.append(descending[falls])
        levels.append(running[1:][falls])
        lowest = running[-1]
    del ordered
    return np.concatenate(steps)[::-1].copy(), np.concatenate(levels)[::-1]
