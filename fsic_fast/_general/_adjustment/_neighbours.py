"""Whether a fit's residuals still follow their nearest neighbours in z, as a misfit makes them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fsic_fast._data._strata import Strata
from fsic_fast._typing import Flags, Floats, Floats32, Indices

# Each leading row gets one more neighbour than z has columns, up to this, among all rows.
N_NEIGHBOURS, MAX_ROWS = 4, 3000
# A neighbour may be farther than the true one by this factor plus 1, which speeds the search.
SLACK = 1


class Nearness(NamedTuple):
    """Rows whose `places` are within `reach` are alike anyway: of one group, or near in time."""

    places: Floats
    reach: float

    def in_rows(self, rows: Any) -> "Nearness":
        return self._replace(places=self.places[rows])

    def are_apart(self, left: Indices, right: Indices) -> Flags:
        return np.asarray(np.abs(self.places[left] - self.places[right]) > self.reach)


class Neighbours:
    """The graph N, within strata where those have enough rows."""

    def __init__(self, z: Floats32, strata: Strata | None, nearness: Nearness | None) -> None:
        from scipy.spatial import KDTree  # slow to import

        points = z.T if strata is None else np.column_stack([z.T, 10.0 * strata.codes])
        # Rows at one point may be copies, whose residuals agree anyway, so only the first counts.
        firsts = np.sort(np.unique(points @ np.cos(np.arange(points.shape[1])), True)[1])
        n, size = len(points), min(len(z) + 2, N_NEIGHBOURS + 1)
        tree = KDTree(points[firsts], balanced_tree=False, compact_nodes=False)
        found = np.asarray(tree.query(points[:MAX_ROWS], size, eps=SLACK)[1])
        own = np.arange(len(found))[:, None]
        self._others = others = firsts[found[:, 1:] % len(firsts)]
        self._links = (np.isin(own, firsts) & (found[:, 1:] < len(firsts))).astype(np.float32)
        self._links *= nearness.are_apart(own, others) if nearness else 1
        is_mutual = (others[np.minimum(others, len(own) - 1)] == own[:, None]).any(axis=2)
        # A pair of mutual neighbours is there twice.
        self._repeats = (1 + (is_mutual & (others < len(own)))).astype(np.float32)
        is_same = (
            np.ones(others.shape) if strata is None else strata.codes[others] == strata.codes[own]
        )
        ends = np.arange(0, others.size + 1, size - 1)
        self._graphs = [
            sparse.csr_array(
                (links.ravel().astype(np.float32), others.ravel(), ends), (len(own), n)
            )
            for links in (self._links, self._links * is_same)
        ]

    def pulls(self, basis: Floats32, *, is_by_stratum: bool = False) -> Floats:
        """Return the diagonal of NP, for the projection P = basis·basisᵀ or its blocks."""
        basis = np.ascontiguousarray(basis)
        sums = self._graphs[is_by_stratum] @ basis
        return np.asarray(np.einsum("ij,ij->i", sums, basis[: len(sums)]))

    def zscores(self, features: Floats32, pulls: Floats) -> Floats:
        """Return eᵀNe over its standard deviation, for each feature e.

        A projection makes neighbours' residuals differ, by about Pᵢⱼ·σᵢ², which is added back.
        """
        own = features[:, : len(pulls)]
        products = own[:, :, None] * features.take(self._others, axis=1) * self._links
        variances = np.square(products).reshape(len(features), -1) @ self._repeats.ravel()
        return np.asarray(
            (products.sum(axis=(1, 2)) + (own * own) @ pulls) / np.sqrt(variances + 1e-30)
        )
