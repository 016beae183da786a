"""Sets of orthonormal functions of one side of a histogram, from coarse to fine."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import special

from fsic_fast._core._effects import rare_below
from fsic_fast._core._shapes import shapes
from fsic_fast._general._findings._histogram import Histogram
from fsic_fast._typing import Floats

# The functions of each ordered column. The first three are those of `pairwise`.
DEPTHS = (1, 3, 8, 16, 32, 64)
# A set has at most one function for this many rows, and one of products at most that many.
ROWS_PER_FUNCTION, MAX_PRODUCTS = 6, 256
# Keeps the Cholesky factor finite where a function repeats earlier ones.
RIDGE = 1e-8


class Basis(NamedTuple):
    # Of shape (functions, cells), with mean 0 and variance 1.
    values: Floats
    # The same, but smaller in a cell whose few rows could carry a function alone.
    weighted: Floats
    # The variance of all weighted functions: their effective number.
    rank: float
    depth: int
    # Whether it has products of different columns.
    is_joint: bool = False

    @classmethod
    def of(cls, functions: Floats, shares: Floats, n: float, depth: int) -> "Basis":
        """Orthonormalise in order, as Gram-Schmidt does, and drop what is not new."""
        functions = np.vstack([np.ones(len(shares)), functions])
        functions /= np.sqrt(functions**2 @ shares + 1e-300)[:, None]
        gram = (functions * shares) @ functions.T + RIDGE * np.eye(len(functions))
        values = np.linalg.inv(np.linalg.cholesky(gram))[1:] @ functions
        values = values[values**2 @ shares > 0.5]
        # For a label, n/leverage is its count.
        leverages = 1 + (values**2).sum(axis=0)
        weights = np.minimum(n / (leverages * rare_below(n, len(values))), 1)
        rank = float((leverages - 1) * weights @ shares)
        return cls(values, values * np.sqrt(weights), rank, depth)


def side_bases(histogram: Histogram, side: int) -> list[Basis]:
    """Return the sums of the columns' functions at each depth, and then their products too."""
    axes = (range(histogram.n_x), range(histogram.n_x, histogram.counts.ndim))[side]
    n, shape = histogram.n_counted, [histogram.counts.shape[axis] for axis in axes]
    shares = histogram.table.sum(axis=1 - side) / n
    most = max(n // ROWS_PER_FUNCTION, DEPTHS[1])
    depths = [depth for depth in DEPTHS if depth <= min(most, 7 * math.cbrt(n))]
    columns = [
        _functions(histogram.margin(axis), depths[-1])
        if histogram.columns[axis].is_ordered
        else np.eye(size)[1:]
        for axis, size in zip(axes, shape, strict=True)
    ]
    bins = np.indices(shape).reshape(len(shape), -1)
    bases: list[Basis] = []
    n_functions = -1
    for depth in depths:
        parts = [
            functions[: depth if histogram.columns[axis].is_ordered else None]
            for axis, functions in zip(axes, columns, strict=True)
        ]
        if sum(map(len, parts)) == n_functions or (bases and sum(map(len, parts)) > most):
            break
        n_functions = sum(map(len, parts))
        sums = np.vstack([part[:, own] for part, own in zip(parts, bins, strict=True)])
        bases.append(Basis.of(sums, shares, n, depth))
        n_products = math.prod(len(part) + 1 for part in parts) - 1
        if n_functions < n_products <= min(most, MAX_PRODUCTS):
            factors = (np.vstack([np.ones(part.shape[1]), part]) for part in parts)
            products = Basis.of(functools.reduce(np.kron, factors)[1:], shares, n, depth)
            bases.append(products._replace(is_joint=True))
    return bases


def _functions(counts: Floats, depth: int) -> Floats:
    """Return the score, its square, cos 3πu, the normal score, and the other cosines."""
    values = shapes(counts[None], max(depth, 3), 0, 0)[0]
    ranks = np.append(0, counts.cumsum()) / counts.sum()
    # The mean of a normal variable between two quantiles is the fall of its density, over the
    # share between them. With it a Gaussian pair loses nothing to the bounded score.
    normal = -np.diff(np.exp(-(special.ndtri(ranks) ** 2) / 2)) / np.diff(ranks)
    return np.vstack([values[[0, 1, 4]], normal, values[2:4], values[5:]])[: len(counts) - 1]
