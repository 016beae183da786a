"""Which products of different columns' cosines to test: the smoothest that fit a budget."""

import functools
import itertools
import math

import numpy as np

from fsic_fast._typing import Floats, Indices

# All products of two steps are taken, or none. Up to 23 columns they fit.
MAX_PAIRS = 256
# Longer and finer products are added up to this many in all, or one for every four rows.
MAX_PRODUCTS = 128

Atoms = tuple[tuple[int, int, int], ...]


def interactions(atoms: Atoms, first: int, n: float) -> tuple[Indices, Floats, int]:
    """Return each product's two factors, its share of the weight, and how many are plain pairs.

    `atoms` are sorted (column, feature, degree). The products are numbered from `first`.
    """
    steps = np.bincount([column for column, _, degree in atoms if degree == 1])
    n_pairs = int(steps.sum() ** 2 - steps @ steps) // 2
    if not 0 < n_pairs <= MAX_PAIRS:
        return np.empty((0, 2), np.int64), np.empty(0), 0
    return *_smoothest(atoms, first, max(n_pairs, int(min(MAX_PRODUCTS, n / 4)))), n_pairs


@functools.lru_cache(maxsize=256)
def _smoothest(atoms: Atoms, first: int, count: int) -> tuple[Indices, Floats]:
    # A product costs the sum of its degrees cubed, so that steps in up to seven columns come
    # before any bend. Costs only grow, so the cheapest products extend the cheapest ones.
    terms: list[tuple[int, tuple[int, ...]]] = [(0, ())]
    for _, own in itertools.groupby(atoms, key=lambda atom: atom[0]):
        terms += [(cost + j**3, (*term, line)) for _, line, j in own for cost, term in terms]
        terms = sorted(terms)[: len(atoms) + count + 2]
    products = [(cost, term) for cost, term in terms if len(term) > 1]
    # Stop where the cost rises, so that the order of the columns does not matter.
    too_dear = products[count][0] if len(products) > count else math.inf
    chosen = [term for cost, term in products if cost < too_dear]
    degrees = {line: degree for _, line, degree in atoms}
    numbers = {(line,): line for line in degrees} | {t: first + i for i, t in enumerate(chosen)}
    factors = np.array([(numbers[term[:-1]], term[-1]) for term in chosen], np.int64)
    return factors, np.array([sum(map(degrees.__getitem__, term)) ** -3.0 for term in chosen])
