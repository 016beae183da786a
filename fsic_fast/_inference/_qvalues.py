"""Benjamini-Hochberg q-values, with one sorted copy as the only large temporary.

`scipy.stats.false_discovery_control` sorts indices, which is several times slower, and holds
several more copies: gigabytes at 10,000 columns.
"""

import numpy as np

from fsic_fast._typing import Floats

CHUNK, N_BINS = 2**13, 2**10
# A tally lists this many p-values. More go in bins: 2^TALLY_BITS for each octave of 1 − ln p, in
# octaves that reach past the smallest p of double precision.
MAX_LISTED, TALLY_BITS, TALLY_OCTAVES = 2**22, 18, 10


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


class PValueTally:
    """Gives the q-values of the smallest among any number of p-values, in bounded memory.

    Many p-values are counted in narrow bins, which each keep their largest. That one's rank is
    exact, so a q-value is never too small. It is too large by under 4e-6·(1 − ln p) of itself.
    """

    def __init__(self) -> None:
        self.n_tests = 0
        self._listed: list[Floats] = []
        self._counts, self._largest = np.zeros(0, np.int64), np.zeros(0)

    def add(self, log_pvalues: Floats) -> None:
        """NaN is no test."""
        self._listed.append(log_pvalues[log_pvalues == log_pvalues])
        self.n_tests += len(self._listed[-1])
        if self.n_tests > MAX_LISTED and not len(self._counts):
            size = TALLY_OCTAVES << TALLY_BITS
            self._counts, self._largest = np.zeros(size, np.int64), np.zeros(size)
        while len(self._counts) and self._listed:
            logs = self._listed.pop()
            # The leading bits of 1 − ln p, which is at least 1.
            bits = (1 - logs).view(np.int64) - np.float64(1).view(np.int64)
            bins = (
                len(self._counts) - 1 - np.minimum(bits >> 52 - TALLY_BITS, len(self._counts) - 1)
            )
            np.add.at(self._counts, bins, 1)
            np.maximum.at(self._largest, bins, np.exp(logs))

    def qvalues(self, smallest: Floats) -> Floats:
        """Take the smallest of all the p-values, in ascending order."""
        if len(self._counts):
            filled = np.flatnonzero(self._counts)
            ordered, ranks = self._largest[filled], self._counts[filled].cumsum()
        else:
            ordered = np.sort(np.exp(np.concatenate(self._listed)))
            ranks = np.arange(1, len(ordered) + 1)
        beyond = ranks.searchsorted(len(smallest), "right")
        rest = (ordered[beyond:] * self.n_tests / ranks[beyond:]).min(initial=1)
        ratios = smallest * self.n_tests / np.arange(1, len(smallest) + 1)
        return np.asarray(np.fmin.accumulate(np.minimum(ratios, rest)[::-1])[::-1])
