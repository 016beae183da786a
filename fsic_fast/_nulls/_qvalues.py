"""Benjamini-Hochberg q-values, with one sorted copy as the only large temporary."""

import numpy as np

from fsic_fast._typing import Floats

CHUNK = 2**16


def qvalues(pvalues: Floats, is_symmetric: bool) -> Floats:
    """NaN is no test, and a symmetric matrix holds each test twice."""
    steps, levels = _staircase(pvalues, is_symmetric)
    result = pvalues.copy()
    flat = result.reshape(-1)
    for start in range(0, len(flat), CHUNK):
        part = flat[start : start + CHUNK]
        below = np.flatnonzero(part < 1)
        part[below] = levels[np.searchsorted(steps, part[below])]
    return result


def _staircase(pvalues: Floats, is_symmetric: bool) -> tuple[Floats, Floats]:
    """Return the p-values at which q rises, and the q up to each."""
    ordered, n_below, n_tests = np.empty(pvalues.size // (1 + is_symmetric)), 0, 0
    for index, row in enumerate(pvalues):
        tests = row[index + 1 :] if is_symmetric else row
        below = tests[tests < 1]
        ordered[n_below : n_below + len(below)] = below
        n_below, n_tests = n_below + len(below), n_tests + int(np.count_nonzero(tests == tests))
    ordered[:n_below].sort()

    steps, levels = [np.ones(1)], [np.ones(1)]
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
