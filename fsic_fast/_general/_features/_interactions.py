"""Which products of different columns' cosines to test: the smoothest that fit a budget."""

import functools
import itertools

import numpy as np

from fsic_fast._general._features._groups import kept_share
from fsic_fast._typing import Floats, Indices

# The budget for products of two steps, which 23 columns fit. `PairGrid` takes over beyond it.
MAX_PAIRS = 256
# Longer and finer products are added up to this many in all, or one for every four rows.
MAX_PRODUCTS = 128

Atoms = tuple[tuple[int, int, int], ...]


def interactions(atoms: Atoms, first: int, n: float) -> tuple[Indices, Floats, int]:
    """Return each product's two factors, its share of the weight, and how many are plain pairs.

    `atoms` are sorted (column, feature, degree). The products are numbered from `first`.
    """
    n_pairs = count_pairs([column for column, _, degree in atoms if degree == 1])
    if not 0 < n_pairs < 2 * MAX_PAIRS:
        return np.empty((0, 2), np.int64), np.empty(0), 0
    budget = max(min(n_pairs, MAX_PAIRS), int(min(MAX_PRODUCTS, n / 4)))
    factors, shares = _smoothest(atoms, first, budget)
    return factors, shares, min(n_pairs, len(factors))


def count_pairs(columns: Indices | list[int]) -> int:
    """Count the pairs of features that come from different columns."""
    sizes = np.bincount(columns)
    return int(sizes.sum() ** 2 - sizes @ sizes) // 2


@functools.lru_cache(maxsize=256)
def _smoothest(atoms: Atoms, first: int, budget: int) -> tuple[Indices, Floats]:
    # A product costs the sum of its degrees cubed, so that steps in up to seven columns come
    # before any bend. Costs only grow, so the cheapest products extend the cheapest ones.
    terms: list[tuple[int, tuple[int, ...]]] = [(0, ())]
    for _, own in itertools.groupby(atoms, key=lambda atom: atom[0]):
        terms += [(cost + j**3, (*term, feature)) for _, feature, j in own for cost, term in terms]
        terms = sorted(terms)[: len(atoms) + 2 * budget + 2]
    products = [(cost, term) for cost, term in terms if len(term) > 1]
    if len(products) > budget:
        # The products of the cost at which the budget runs out thin out within what is left.
        costs = [cost for cost, _ in products]
        n_cheaper, size = costs.index(costs[budget]), costs.count(costs[budget])
        room = budget - n_cheaper
        products = products[: n_cheaper + (room and round(room * kept_share(size, room)))]
    chosen = [term for _, term in products]
    degrees = {feature: degree for _, feature, degree in atoms}
    numbers = {(feature,): feature for feature in degrees} | {
        t: first + i for i, t in enumerate(chosen)
    }
    factors = np.array([(numbers[term[:-1]], term[-1]) for term in chosen], np.int64).reshape(-1, 2)
    return factors, np.array([sum(map(degrees.__getitem__, term)) ** -3.0 for term in chosen])
