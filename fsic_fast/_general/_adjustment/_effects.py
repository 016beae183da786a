"""Least squares on fixed effects, in time and memory that follow the rows and the levels.

The rows may be grouped in *cells*, whose rows agree in all terms. Only a cell's count and its means
matter then.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fsic_fast._general._adjustment._normal_equations import NormalEquations
from fsic_fast._typing import Flags, Floats, Indices

# The products of a design's columns are faster in dense blocks of this many cells, if that share
# of a block is filled.
DENSE_CELLS, DENSE_SHARE = 2048, 0.04
# The trace of a projection is estimated from this many random vectors (Hutchinson, 1989).
N_PROBES = 12


class Term(NamedTuple):
    """A column for each level: its indicator, times the `values` if there are any."""

    levels: Indices
    values: Floats | None = None
    # The cells that are needed, where other terms span the rest.
    is_needed: Flags | None = None

    @property
    def n_levels(self) -> int:
        return int(self.levels.max(initial=0)) + 1


def design_matrix(terms: list[Term], *, is_whole: bool = False) -> sparse.csr_array:
    """Return a matrix of shape (cells, columns). Unless `is_whole`, it has only what is needed."""
    n, starts = len(terms[0].levels), np.cumsum([0, *(term.n_levels for term in terms)])
    columns, values = np.empty((len(terms), n), np.int64), np.ones((len(terms), n))
    for term, start, own, weights in zip(terms, starts, columns, values, strict=False):
        np.add(term.levels, start, out=own)
        if term.values is not None:
            weights[:] = term.values
        if term.is_needed is not None and not is_whole:
            weights *= term.is_needed
    ends = np.arange(0, values.size + 1, len(terms))
    matrix = sparse.csr_array((values.T.ravel(), columns.T.ravel(), ends), (n, starts[-1]))
    if not is_whole:
        matrix.eliminate_zeros()
    return matrix


def cross_products(matrix: sparse.csr_array, weights: Floats) -> Any:
    """Return Dᵀ·diag(weights)·D, which is dense for a few columns and else sparse."""
    if matrix.nnz < DENSE_SHARE * matrix.shape[0] * matrix.shape[1]:
        scaled = matrix.data * weights.repeat(np.diff(matrix.indptr))
        return matrix.T @ sparse.csr_array((scaled, matrix.indices, matrix.indptr), matrix.shape)
    total = np.zeros((matrix.shape[1],) * 2)
    for start in range(0, len(weights), DENSE_CELLS):
        rows = slice(start, start + DENSE_CELLS)
        block = (matrix if len(weights) <= DENSE_CELLS else matrix[rows]).toarray()
        total += block.T * weights[rows] @ block
    return total


class Effects:
    """The projection on some terms, for cells with these `counts`, or sums of weights."""

    def __init__(self, terms: list[Term], counts: Floats) -> None:
        self.terms, self.counts, whole = terms, counts, design_matrix(terms)
        weights = counts.repeat(np.diff(whole.indptr))
        squares = np.bincount(whole.indices, whole.data**2 * weights, whole.shape[1])
        # Empty columns are left out, and the others get the length 1.
        is_kept, places = squares[whole.indices] > 0, np.cumsum(squares > 0) - 1
        data = whole.data / np.sqrt(np.where(is_kept, squares[whole.indices], np.inf))
        self._matrix = sparse.csr_array(
            (data, places[whole.indices].clip(0), whole.indptr),
            (len(counts), max(places[-1] + 1, 1)),
        )
        self._term_of = np.repeat(np.arange(len(terms)), [t.n_levels for t in terms])[squares > 0]
        self._term_of = self._term_of if len(self._term_of) else np.zeros(1, np.int64)
        self._equations = NormalEquations(cross_products(self._matrix, counts), self._term_of)

    def fitted(self, means: Floats, n_left_out: int = 0) -> Floats:
        """Fit `means` of shape (columns, cells), and leave out the first terms' part."""
        coefficients = self._equations.solve(self._matrix.T @ (means * self.counts).T)
        coefficients[: self._term_of.searchsorted(n_left_out)] = 0
        return np.ascontiguousarray((self._matrix @ coefficients).T)

    @cached_property
    def probes(self) -> Floats:
        """Fits of white noise. The mean product of two cells' is an entry of the projection."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(self.counts), N_PROBES)).T
        return self.fitted(signs / np.sqrt(N_PROBES * np.where(self.counts, self.counts, 1)))

    @cached_property
    def rank(self) -> float:
        return min(float(np.square(self.probes).sum(axis=0) @ self.counts), self._matrix.shape[1])

    @cached_property
    def leverages(self) -> Floats:
        """Those of a row of weight 1 in each cell. Terms that are orthogonal add their own, and the
        others are scaled to the rank. The probes' estimate would leave its noise on both sides."""
        squares = self._matrix.power(2)
        sums = squares.sum(axis=1)
        scaled = sums * min(self.rank / (sums @ self.counts + 1e-300), 1)
        return np.asarray(np.maximum(scaled, squares.max(axis=1).toarray().ravel()))
