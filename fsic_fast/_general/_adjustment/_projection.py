"""Projections off functions of z, on one chunk of rows: in each stratum, and over all."""

import itertools
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._data._strata import Strata
from fsic_fast._general._adjustment._effects import Effects, Term
from fsic_fast._general._adjustment._neighbours import Nearness, Neighbours
from fsic_fast._typing import Flags, Floats, Floats32, Indices

# A single column of z gets this times ∛n cosines. Among others it gets fewer.
COSINES_PER_CUBE_ROOT = 6
# The total of many columns gets up to this many.
TOTAL_WAVES = 24
# The whole, and each stratum, gets a function of the shared basis for every this many rows.
ROWS_PER_FUNCTION, MAX_FUNCTIONS = 5, 600
# A stratum is cramped if its functions are over this share of its rows.
CRAMPED_SHARE = 0.3
# Of 1 − leverage.
MIN_FREEDOM = 0.02
# Relative to features of length 1, in single precision.
RIDGE = 2e-5


def rank_cosines(ranks: Floats, count: int) -> Floats32:
    angles = np.pi * np.arange(1, count + 1)[:, None, None]
    return np.asarray(np.cos(angles.astype(np.float32) * ranks.astype(np.float32)))


def shared_functions(z: Floats32, most: int, total: Floats32 | None = None) -> Floats32:
    """The smoothest first: 1, z, squares, waves of the `total` of many columns, products of two
    columns, and cosines of the ranks."""
    width, n = z.shape
    pairs = itertools.islice(itertools.combinations(range(width), 2), most)
    count = max(round(COSINES_PER_CUBE_ROOT * math.cbrt(n) / width**1.4), 3)
    cosines = rank_cosines(uniform_ranks(z), min(count, -(-most // width))).reshape(-1, n)
    products = (z[i] * z[j] for i, j in pairs)
    waves = () if total is None else rank_cosines(total[None], min(most // 2, TOTAL_WAVES))[:, 0]
    return np.vstack([np.ones((1, n), np.float32), z, z * z, *waves, *products, cosines])[:most]


class Numbers(NamedTuple):
    """The given numbers as the fit sees them."""

    # Warped, of shape (columns, rows).
    z: Floats32
    # Of many columns: their plain sum, scaled to lie between 0 and 1.
    total: Floats32 | None
    nearness: Nearness | None
    weights: Floats32 | None

    def in_rows(self, rows: Indices | Flags) -> "Numbers":
        total, weights = (None if own is None else own[rows] for own in (self.total, self.weights))
        nearness = self.nearness and self.nearness.in_rows(rows)
        return Numbers(self.z[:, rows], total, nearness, weights)


class Projection(NamedTuple):
    chunk: "Chunk"
    # Nearly orthonormal features, which are orthogonal to the strata's own.
    basis: Floats32
    leverages: Floats32
    # One more function in each stratum, of length 1 there.
    local: Floats32 | None

    def less_fit(self, features: Floats32) -> Floats32:
        features = self.chunk.within_strata(self.chunk.scaled(features), self.local)
        for _ in range(2):  # the second pass removes what the ridge left
            features = features - (features @ self.basis.T) @ self.basis
        return self.chunk.scaled(features, -0.5)


class Chunk:
    """Some rows, and the basis of z on them that all columns share."""

    def __init__(self, given: Numbers, codes: Indices | None, rows: Indices) -> None:
        self.rows, self._given = rows, given.in_rows(rows)
        self._z = self._given.z
        self._strata = None if codes is None else Strata(codes[rows])
        self.weights = self._given.weights

    def scaled(self, features: Floats32, power: float = 0.5) -> Floats32:
        """Least squares are weighted once all functions hold the roots of the weights."""
        return features if self.weights is None else features * self.weights**power

    @cached_property
    def _functions(self) -> Floats32:
        most = min(len(self.rows) // ROWS_PER_FUNCTION, MAX_FUNCTIONS)
        most = max(most, 1 + len(self._z))
        return self.scaled(shared_functions(self._z, most, self._given.total))

    @cached_property
    def _blocks(self) -> list[tuple[Indices, Floats32]]:
        """For stacks of strata: their padded rows, and an orthonormal basis on each."""
        if self._strata is None:
            return []
        blocks = []
        functions = np.vstack([self._functions.T, np.zeros(len(self._functions), np.float32)])
        function_counts = _function_counts(self._strata.sizes, len(self._z))
        for rows in self._strata.stacks:
            counts = function_counts[self._strata.codes[rows[:, 0]]]
            own = functions[:, : counts.max()][rows].astype(float)
            own *= np.arange(own.shape[2]) < counts[:, None, None]
            variances, directions = np.linalg.eigh(own.swapaxes(1, 2) @ own)
            scales = np.where(variances > 1e-9 * variances[:, -1:], variances, np.inf) ** -0.5
            blocks.append((rows, (own @ (directions * scales[:, None])).astype(np.float32)))
        return blocks

    def within_strata(self, features: Floats32, local: Floats32 | None = None) -> Floats32:
        if self._strata is None:
            return features
        padded = np.vstack([features.T, np.zeros(len(features), np.float32)])
        for rows, basis in self._blocks:
            padded[rows] -= basis @ (basis.swapaxes(1, 2) @ padded[rows])
        features = np.ascontiguousarray(padded[:-1].T)
        if local is not None:
            features -= local * self._strata.sums(features * local).take(self._strata.codes, axis=1)
        return features

    @cached_property
    def _block_leverages(self) -> Floats32:
        leverages = np.zeros(len(self.rows) + 1, np.float32)
        for rows, basis in self._blocks:
            leverages[rows] = np.square(basis).sum(axis=2)
        return leverages[:-1]

    @cached_property
    def is_cramped(self) -> Flags:
        """The rows of strata whose own slopes take much of their freedom."""
        if self._strata is None:
            return np.zeros(len(self.rows), bool)
        counts = self._strata.sums(self._block_leverages)
        return np.asarray(
            ((counts > 1.5) & (counts > CRAMPED_SHARE * self._strata.sizes))[self._strata.codes]
        )

    @cached_property
    def _shared(self) -> tuple[Floats32, Floats32]:
        basis = _orthonormal(self.within_strata(_unit(self._functions)))
        return basis, self._block_leverages + np.einsum("ij,ij->j", basis, basis)

    def projection(self, own: Floats32 | None, local: Floats32 | None) -> Projection:
        """Add a column's `own` features to the shared ones, and a `local` one in each stratum."""
        if own is None:
            return Projection(self, *self._shared, None)
        own = self.scaled(own)
        if local is None or self._strata is None:
            shared, leverages = self._shared
            own = self.within_strata(_unit(own))
            own -= (own @ shared.T) @ shared
        else:
            strata, local = self._strata, self.within_strata(self.scaled(local[None]))[0]
            local *= ((strata.sizes > ROWS_PER_FUNCTION) / np.sqrt(strata.sums(local**2) + 1e-6))[
                strata.codes
            ]
            shared, leverages = own[:0], self._block_leverages + local**2
            own = self.within_strata(_unit(np.vstack([self._functions, own])), local)
        own = _orthonormal(own)
        leverages = leverages + np.einsum("ij,ij->j", own, own)
        return Projection(self, np.vstack([shared, own]), leverages, local)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._z, self._strata, self._given.nearness)

    def lack_of_fit(self, features: Floats32, projection: Projection) -> Floats:
        neighbours, pulls = self._neighbours, self._block_pulls
        pulls = pulls + neighbours.pulls(projection.basis.T)
        if projection.local is not None:
            pulls += neighbours.pulls(projection.local[:, None], is_by_stratum=True)
        return neighbours.zscores(
            features, pulls / np.maximum(1 - projection.leverages[: len(pulls)], MIN_FREEDOM)
        )

    def curvature(self, values: Floats, residuals: Floats32) -> float:
        """Tell from 0 to 1 how much more the fit explains than a line in each stratum does.

        It is a little more if the rows are too few to tell: for all products of z's columns, or for
        each stratum's slopes.
        """
        width, n = self._z.shape
        z, own = np.split(
            self.within_strata(np.vstack([self._z, values], dtype=np.float32)), [width]
        )
        if n < 30 + 4 * width**2 or (self._strata is not None and np.square(z).sum() > 1e-3 * n):
            return 1.25
        basis = _orthonormal(z / np.float32(n**0.5))
        errors = own @ own.T - np.square(basis @ own.T).sum()
        freedom = max(n - width - self._block_leverages.sum(), 1)
        return float(np.clip(errors / freedom / (np.mean(residuals**2) + 1e-12) - 1, 0, 1).item())

    def slope_misfit(self, residuals: Floats32) -> float:
        """As a z-score: do strata that are too small for their own slopes seem to need them?

        The residuals then grow with a row's distance in z from its stratum's others.
        """
        if not self._block_leverages.any():
            return -np.inf
        squares, freedoms = np.square(self.within_strata(self._z)), 1 - self._block_leverages
        rows = np.flatnonzero((squares.sum(axis=0) > 1e-6) & (freedoms > MIN_FREEDOM))
        freedom = freedoms[rows].sum()
        if freedom < ROWS_PER_FUNCTION:
            return -np.inf
        # The squares of normal scores weigh the large ones, which show the most.
        ranks = uniform_ranks(
            np.vstack([np.abs(residuals[rows]), squares[:, rows] / freedoms[rows]])
        )
        scores = special.ndtri(0.5 + 0.49 * ranks) ** 2
        sizes, *distances = _unit(scores - scores.mean(axis=1, keepdims=True))
        zscores = np.array(distances) @ sizes * math.sqrt(freedom)
        return float(zscores.max() - math.sqrt(math.log(len(zscores))))

    @cached_property
    def _block_pulls(self) -> Floats | float:
        if not self._blocks:
            return 0.0
        width = max(basis.shape[2] for _, basis in self._blocks)
        whole = np.zeros((len(self.rows) + 1, width), np.float32)
        for rows, basis in self._blocks:
            whole[rows, : basis.shape[2]] = basis
        return self._neighbours.pulls(whole[:-1], is_by_stratum=True)


class EffectsChunk(Chunk):
    """Fixed effects take the place of the strata. `index` is their sum in a rough fit."""

    def __init__(self, given: Numbers, terms: list[Term], index: Floats32, rows: Indices) -> None:
        super().__init__(given, None, rows)
        own = [Term(*(None if part is None else part[rows] for part in term)) for term in terms]  # type: ignore[arg-type]
        weights = np.ones(len(rows)) if self.weights is None else self.weights.astype(float)
        self._effects, self._index = Effects(own, weights), index[rows]

    def within_strata(self, features: Floats32, local: Floats32 | None = None) -> Floats32:
        fitted = self._effects.fitted(self.scaled(features, -0.5))
        return np.asarray(features - self.scaled(fitted), np.float32)

    @cached_property
    def _block_leverages(self) -> Floats32:
        return self.scaled(self._effects.leverages.astype(np.float32), 1).clip(0, 1)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(np.vstack([self._z, self._index]), None, self._given.nearness)

    @cached_property
    def _block_pulls(self) -> Floats | float:
        return self._neighbours.pulls(self._effects.probes.T.astype(np.float32))


def _function_counts(sizes: Indices, width: int) -> Indices:
    """How many functions of z each stratum gets. Its intercept and slopes come first.

    Slopes that differ between strata, and that both sides share, look like dependence. So all
    strata get all slopes if that keeps a quarter of the freedom. Else they take half of the rows.
    """
    whole = np.maximum(sizes // ROWS_PER_FUNCTION, np.minimum(sizes, width + 1))
    sparing = np.minimum(whole, (sizes + 1) // 2)
    return np.asarray(whole if 4 * (sizes - whole).sum() >= (sizes - sparing).sum() else sparing)


def _unit(features: Floats32) -> Floats32:
    return np.asarray(
        features / np.sqrt(np.einsum("ij,ij->i", features, features) + 1e-20)[:, None]
    )


def _orthonormal(features: Floats32) -> Floats32:
    """Return L⁻¹·features, with LLᵀ their Gram matrix and a ridge. Their lengths are at most 1."""
    from scipy.linalg import blas, lapack  # slow to import

    gram = (features @ features.T).astype(float)
    for ridge in RIDGE * 10.0 ** np.arange(6):
        factor, fault = lapack.dpotrf(gram + ridge * np.eye(len(gram)), lower=True, clean=True)
        if not fault:
            break
    inverse = lapack.strtri(factor.astype(np.float32), lower=True)[0]
    return np.asarray(
        blas.strmm(1, inverse, features.T, side=1, lower=True, trans_a=True, overwrite_b=True).T
    )
