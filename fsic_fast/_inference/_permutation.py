"""P-values by permuting the rows of y, for any statistic."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fsic_fast._core._permutations import random_orders
from fsic_fast._inference._statistic import PermutedValues
from fsic_fast._typing import Orders

# Statistics count as equal within these shares of their spread and of their size:
# rounding must not break a tie in our favour.
SPREAD_TOLERANCE, SIZE_TOLERANCE = 1e-7, 1e-11
# Batches of orders double from the first size, as most tests stop early, up to 1 MiB of them.
FIRST_BATCH, MAX_BATCH_VALUES = 48, 2**18


@dataclass(frozen=True)
class Permutations:
    """`count` random permutations, or fewer once `enough` reach the observed value."""

    count: float
    rng: np.random.Generator
    enough: int | None = None

    def pvalue(self, statistic: PermutedValues, n: int, n_threads: int) -> float:
        """Return (b + 1)/(B + 1), which is valid also after stopping early.

        See Besag and Clifford (1991). Where `count` covers all n! orders, they are
        enumerated instead.
        """
        observed = statistic(np.arange(n, dtype=np.int32)[None])[0]
        is_exhaustive = n < 20 and math.factorial(n) <= self.count
        batches = _all_other_orders(n) if is_exhaustive else self._random_orders(n, n_threads)
        reached = tried = 0
        for orders in batches:
            values = statistic(orders)
            tolerance = SPREAD_TOLERANCE * np.abs(values - observed).mean()
            tolerance += SIZE_TOLERANCE * abs(observed)
            hits = np.flatnonzero(values >= observed - tolerance)
            if self.enough and not is_exhaustive and reached + len(hits) >= self.enough:
                return (self.enough + 1) / (tried + int(hits[self.enough - reached - 1]) + 2)
            reached, tried = reached + len(hits), tried + len(values)
        return (reached + 1) / (tried + 1)

    def _random_orders(self, n: int, n_threads: int) -> Iterator[Orders]:
        left, size = int(self.count), FIRST_BATCH
        while left:
            size = min(size, left, max(2, MAX_BATCH_VALUES // n))
            seeds = self.rng.integers(2**64, size=size, dtype=np.uint64)
            yield random_orders(seeds, n, n_threads)
            left, size = left - size, 2 * size


def _all_other_orders(n: int) -> Iterator[Orders]:
    orders = itertools.islice(itertools.permutations(range(n)), 1, None)
    while batch := list(itertools.islice(orders, 4096)):
        yield np.array(batch, dtype=np.int32)
