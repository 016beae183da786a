"""Solves Gβ = b, where G is the Gram matrix of fixed effects whose columns have the length 1."""

from typing import Any

import numpy as np

from fsic_fast._typing import Floats, Indices

# Up to this many columns, a dense factor is faster than iterating.
MAX_FACTORED = 1500
# Many columns repeat others. This keeps their equations definite.
RIDGE = 1e-10


class NormalEquations:
    """The levels of one term are orthogonal, so those of the largest are eliminated exactly.

    That leaves the Schur complement of the others. Its Cholesky factor serves the small terms.
    If there are further large ones, it preconditions conjugate gradients.
    """

    def __init__(self, gram: Any, term_of: Indices) -> None:
        from scipy.linalg import cho_factor  # slow to import

        sizes = np.bincount(term_of)
        order = np.argsort(sizes[term_of] * len(sizes) + term_of, kind="stable")
        self._rest, self._largest = np.split(order, [len(order) - sizes.max()])
        ends = np.sort(sizes).cumsum()[:-1]
        n_small = int(ends[ends <= MAX_FACTORED].max(initial=0))
        rows = (gram if isinstance(gram, np.ndarray) else gram.tocsr())[self._rest]
        self._within, self._across = rows[:, self._rest], rows[:, self._largest]

        small = self._within[:n_small, :n_small] - self._across[:n_small] @ self._across[:n_small].T
        small = small if isinstance(small, np.ndarray) else small.toarray()
        self._factor = (
            cho_factor(small + RIDGE * np.eye(n_small), check_finite=False) if n_small else None
        )
        self._diagonal = np.maximum(1 - (self._across[n_small:] ** 2).sum(axis=1), 1e-3)[:, None]
        self._n_small = n_small

    def solve(self, products: Floats) -> Floats:
        """Take and return an array of shape (columns, right-hand sides)."""
        found, of_largest = np.empty(products.shape), products[self._largest]
        rest = products[self._rest] - self._across @ of_largest
        is_factored = self._n_small == len(rest)
        rest = self._precondition(rest) if is_factored else self._iterate(rest, products)
        found[self._rest], found[self._largest] = rest, of_largest - self._across.T @ rest
        return found

    def _precondition(self, values: Floats) -> Floats:
        from scipy.linalg import cho_solve  # slow to import

        small, large = np.split(values, [self._n_small])
        small = cho_solve(self._factor, small, check_finite=False) if self._factor else small
        return np.vstack([small, large / self._diagonal])

    def _iterate(self, right: Floats, products: Floats) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg  # slow to import

        def times_complement(values: Floats) -> Any:
            return self._within @ values - self._across @ (self._across.T @ values) + RIDGE * values

        def on_flat(function: Any) -> LinearOperator:
            shape = right.size, right.size
            return LinearOperator(
                shape, lambda flat: function(flat.reshape(right.shape)).ravel(), dtype=float
            )

        # All right-hand sides are solved at once, so each is scaled to count alike.
        scales = np.linalg.norm(products, axis=0) + 1e-300
        found, _ = cg(
            on_flat(times_complement),
            (right / scales).ravel(),
            rtol=0,
            atol=1e-7,
            maxiter=len(right),
            M=on_flat(self._precondition),
        )
        return np.asarray(found.reshape(right.shape) * scales)
