"""Takes numeric columns z, within the strata of any labels, out of another column's features.

Only the product of the two sides' biases then remains (Shah and Peters, 2020), so the fit decides
whether the test is valid. A network finds the directions in which the column varies with z. The
features are then projected off its whole Jacobian, which removes the errors of its weights to
first order, and off a basis of z that all columns share.
"""

import itertools
import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._features._lines import centred
from fsic_fast._features._neighbours import Neighbours
from fsic_fast._features._network import STAGES, Network, Trainer
from fsic_fast._features._strata import Strata
from fsic_fast._input._pair import golden_keys
from fsic_fast._typing import Flags, Floats, Indices, Lines

# The network is fitted on at most this many rows. Projections take that many at a time, which
# costs degrees of freedom but adds no bias.
FITTED_ROWS, CHUNK_ROWS = 5000, 12_000
# A single column of z gets this times ∛n cosines. Among others it gets fewer.
COSINES_PER_CUBE_ROOT = 6
COSINES_OF_FIT = 5
# The whole, and each stratum, gets a function of the shared basis for every this many rows.
ROWS_PER_FUNCTION = 5
# A stratum is cramped if its functions are over this share of its rows.
CRAMPED_SHARE = 0.3
# Up to this many strata are inputs of the network. More are told apart by their means.
MOST_INPUT_STRATA = 5
# Small strata stay whole in runs of this many rows.
RUN_ROWS = 256
# If the shared basis leaves a misfit with this z-score, the network is fitted.
ROUGH_MISFIT = 1.5
# Added to the z-scores of a network that may have missed something, as neighbours show little in
# many columns.
UNSURE_MISFIT = 1.8
# Of 1 − leverage.
LEAST_FREEDOM = 0.02
# Relative to lines of length 1, in single precision.
RIDGE = 2e-5


class Adjusted(NamedTuple):
    """One column with z taken out."""

    residuals: Floats
    lines: Lines
    # For each line: how far its squares fall short by the fit's leverage, as a factor, and how
    # clearly it still follows its neighbours in z, as a z-score.
    leverage_factors: Floats
    misfits: Floats


def warped(values: Floats) -> Floats:
    """Standardise each column, with logarithms far out. Ranks would add a jitter that two sides
    share."""
    values = values / np.fmax.reduce(np.abs(values), axis=1, keepdims=True, initial=1e-300)
    lines = np.empty_like(values)
    for line, own in zip(lines, values, strict=True):
        ordered = np.sort(own[own == own])
        distances = np.abs(ordered - ordered[len(ordered) // 2])
        distances = np.sort(distances[distances > 0])
        scale = 3 * distances[3 * len(distances) // 4] if len(distances) else 1
        u = (own - ordered[len(ordered) // 2]) / scale
        line[:] = np.clip(u, -1, 1) + np.sign(u) * np.log(np.maximum(np.abs(u), 1))
        present = line[own == own]
        line[:] = (line - present.mean()) / (present.std() or 1)
    return lines


class Regression:
    """On z, of shape (columns, rows), which is warped and has no gaps."""

    def __init__(self, z: Floats, codes: Indices | None) -> None:
        self._z, self._codes, n = z.astype(np.float32), codes, z.shape[1]
        self._strata = None if codes is None else Strata(codes)
        # Strata stay together. Within them, rows are dealt out in no relation to their order.
        order = np.arange(n)
        if n > FITTED_ROWS:
            order = np.argsort(golden_keys(0, n))
        if n > FITTED_ROWS and self._strata:
            # A large stratum is cut into runs, and the runs of all are shuffled.
            order = order[np.argsort(self._strata.codes[order], kind="stable")]
            places = np.arange(n) - self._strata.starts.repeat(self._strata.sizes)
            runs = np.cumsum(places % RUN_ROWS == 0)
            order = order[np.argsort(golden_keys(0, runs[-1] + 1)[runs], kind="stable")]
        n_first = n if n < 1.5 * FITTED_ROWS else FITTED_ROWS
        rest = (
            np.array_split(order[n_first:], -((n_first - n) // CHUNK_ROWS)) if n > n_first else []
        )
        self._chunks = [_Chunk(self._z, codes, rows) for rows in (order[:n_first], *rest)]
        self._fitted = self._chunks[0].rows

    def _inputs(self, values: Floats) -> Lines:
        strata, lines = self._strata, [np.ones((1, len(values)), np.float32), self._z]
        if strata and len(strata.sizes) <= MOST_INPUT_STRATA:
            shares = strata.sizes[1:, None] / len(values)
            lines.append(2 * ((strata.codes == np.arange(1, len(strata.sizes))[:, None]) - shares))
        elif strata:
            # Each stratum's intercept in a rough additive fit.
            rough = np.vstack([self._z, self._z**2, np.tanh(2 * self._z)]).astype(float)
            slopes = np.linalg.lstsq(
                strata.less_means(rough).T, strata.less_means(values), rcond=1e-6
            )[0]
            means = centred(strata.means(values - slopes @ rough)[0][strata.codes])
            lines.append((means / (means.std() or 1))[None])
        return np.vstack(lines, dtype=np.float32)

    def _trainer(self, inputs: Lines) -> Trainer:
        codes = self._codes
        return Trainer(
            inputs[:, self._fitted], None if codes is None else Strata(codes[self._fitted])
        )

    @cached_property
    def _shared(self) -> tuple[Lines, Trainer]:
        inputs = self._inputs(self._z[0])
        return inputs, self._trainer(inputs)

    def adjust(self, values: Floats, features: Callable[[Floats, Floats], Lines]) -> Adjusted:
        """`values` are standardised. `features` maps some of them and their residuals to lines."""
        has_intercepts = bool(self._strata and len(self._strata.sizes) > MOST_INPUT_STRATA)
        if has_intercepts:
            inputs = self._inputs(values)
            trainer = self._trainer(inputs)
        else:
            inputs, trainer = self._shared
        first, fitted = self._chunks[0], self._fitted
        # The shared basis alone follows what is smooth and additive, at no cost in fitting.
        rough = first.projection(None, None)
        errors = rough.less_fit(values[None, first.rows].astype(np.float32))
        is_rough = first.misfits(errors, rough)[0] > ROUGH_MISFIT or trainer.finds_something(
            errors[0]
        )
        level, is_unsure = trainer.fit(values[fitted], len(STAGES) * is_rough)
        if is_rough:
            fit = level.outputs @ level.terms(inputs[:, fitted])[1]
            errors = rough.less_fit((values[fitted] - fit).astype(np.float32)[None])
        sizes = np.abs(2 * uniform_ranks(errors) - 1).astype(np.float32)
        has_spread = trainer.finds_something(rough.less_fit(sizes)[0])
        spread = trainer.fit(sizes[0], int(has_spread))[0]

        parts = []
        for chunk in self._chunks:
            rows, own = chunk.rows, inputs[:, chunk.rows]
            # An intercept is a weight too, and its error is removed in the same way.
            slopes = level.slopes_by_last_input(own) if has_intercepts and is_rough else None
            projection = chunk.projection(_own_basis(level, spread, own), slopes)
            residuals = projection.less_fit(values[None, rows].astype(np.float32))
            # At one variance, so that the leverage, which both sides share, leaves no mark.
            residuals /= np.sqrt(np.maximum(1 - projection.leverages, LEAST_FREEDOM))
            lines = features(values[rows], residuals[0])
            if chunk.is_cramped.any():
                # There only the residual itself surely has the mean 0, and no function of it.
                lines[:, chunk.is_cramped] = 0
                plain = projection.less_fit(values[None, rows].astype(np.float32))[0]
                lines[0] += chunk.is_cramped * plain / (plain.std() + 1e-20)
            lines = projection.less_fit(lines)
            parts.append(np.vstack([residuals, projection.leverages, lines]))
            if chunk is first:
                misfits = chunk.misfits(lines, projection) + UNSURE_MISFIT * is_unsure
        whole = np.empty((len(parts[0]), len(values)), np.float32)
        whole[:, np.concatenate([chunk.rows for chunk in self._chunks])] = np.hstack(parts)
        residuals, leverages, lines = whole[0], whole[1], whole[2:]
        fourths = np.square(np.square(lines)) + 1e-20
        factors = fourths @ (1 / np.maximum(1 - leverages, LEAST_FREEDOM)) / fourths.sum(axis=1)
        return Adjusted(residuals, lines, factors, misfits)


def _own_basis(level: Network, spread: Network, inputs: Lines) -> Lines:
    """The Jacobian, the spread's terms, and cosines of the fit, which the shape may follow."""
    units, terms = level.terms(inputs)
    jacobian = level.jacobian(inputs, units, terms)[len(inputs) :]
    cosines = _cosines(uniform_ranks((level.outputs @ terms)[None]), COSINES_OF_FIT)[:, 0]
    return np.vstack([jacobian, spread.terms(inputs)[1][len(inputs) :], cosines])


def _cosines(ranks: Floats, count: int) -> Lines:
    angles = np.pi * np.arange(1, count + 1)[:, None, None]
    return np.asarray(np.cos(angles.astype(np.float32) * ranks.astype(np.float32)))


class _Projection(NamedTuple):
    chunk: "_Chunk"
    # Nearly orthonormal lines, which are orthogonal to the strata's own.
    basis: Lines
    leverages: Lines
    # One more function in each stratum, of length 1 there.
    local: Lines | None

    def less_fit(self, lines: Lines) -> Lines:
        lines = self.chunk.within_strata(lines, self.local)
        for _ in range(2):  # the second pass removes what the ridge left
            lines = lines - (lines @ self.basis.T) @ self.basis
        return lines


class _Chunk:
    """Some rows, and the basis of z on them that all columns share."""

    def __init__(self, z: Lines, codes: Indices | None, rows: Indices) -> None:
        self.rows, self._z = rows, z[:, rows]
        self._strata = None if codes is None else Strata(codes[rows])

    @cached_property
    def _functions(self) -> Lines:
        """The smoothest first: 1, z, squares, products of two columns, and cosines of the ranks."""
        z, n = self._z, len(self.rows)
        products = [z[i] * z[j] for i, j in itertools.combinations(range(len(z)), 2)]
        count = max(round(COSINES_PER_CUBE_ROOT * math.cbrt(n) / len(z) ** 1.4), 3)
        cosines = _cosines(uniform_ranks(z), count).reshape(-1, n)
        lines = np.vstack([np.ones((1, n), np.float32), z, z * z, *products, cosines])
        return lines[: max(n // ROWS_PER_FUNCTION, 1 + len(z))]

    @cached_property
    def _blocks(self) -> list[tuple[Indices, Lines]]:
        """For stacks of strata: their padded rows, and an orthonormal basis on each."""
        if self._strata is None:
            return []
        blocks, n = [], len(self.rows)
        functions = np.vstack([self._functions.T, np.zeros(len(self._functions), np.float32)])
        for rows in self._strata.stacks():
            sizes = (rows < n).sum(axis=1)
            # Slopes come first, and may take half of the rows.
            counts = np.maximum(
                sizes // ROWS_PER_FUNCTION, np.clip((sizes + 1) // 2, 1, len(self._z) + 1)
            )
            own = functions[:, : counts.max()][rows].astype(float)
            own *= np.arange(own.shape[2]) < counts[:, None, None]
            variances, directions = np.linalg.eigh(own.swapaxes(1, 2) @ own)
            scales = np.where(variances > 1e-9 * variances[:, -1:], variances, np.inf) ** -0.5
            blocks.append((rows, (own @ (directions * scales[:, None])).astype(np.float32)))
        return blocks

    def within_strata(self, lines: Lines, local: Lines | None = None) -> Lines:
        if self._strata is None:
            return lines
        padded = np.vstack([lines.T, np.zeros(len(lines), np.float32)])
        for rows, basis in self._blocks:
            padded[rows] -= basis @ (basis.swapaxes(1, 2) @ padded[rows])
        lines = np.ascontiguousarray(padded[:-1].T)
        if local is not None:
            lines -= local * self._strata.sums(lines * local).take(self._strata.codes, axis=1)
        return lines

    @cached_property
    def _block_leverages(self) -> Lines:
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
    def _shared(self) -> tuple[Lines, Lines]:
        basis = _orthonormal(self.within_strata(_unit(self._functions)))
        return basis, self._block_leverages + np.einsum("ij,ij->j", basis, basis)

    def projection(self, own: Lines | None, local: Lines | None) -> _Projection:
        """Add a column's `own` lines to the shared ones, and a `local` line in each stratum."""
        if own is None:
            return _Projection(self, *self._shared, None)
        if local is None or self._strata is None:
            shared, leverages = self._shared
            own = self.within_strata(_unit(own))
            own -= (own @ shared.T) @ shared
        else:
            strata, local = self._strata, self.within_strata(local[None])[0]
            local *= ((strata.sizes > ROWS_PER_FUNCTION) / np.sqrt(strata.sums(local**2) + 1e-6))[
                strata.codes
            ]
            shared, leverages = own[:0], self._block_leverages + local**2
            own = self.within_strata(_unit(np.vstack([self._functions, own])), local)
        own = _orthonormal(own)
        leverages = leverages + np.einsum("ij,ij->j", own, own)
        return _Projection(self, np.vstack([shared, own]), leverages, local)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._z, self._strata)

    def misfits(self, lines: Lines, projection: _Projection) -> Floats:
        neighbours, pulls = self._neighbours, self._block_pulls
        pulls = pulls + neighbours.pulls(projection.basis.T)
        if projection.local is not None:
            pulls += neighbours.pulls(projection.local[:, None], is_by_stratum=True)
        return neighbours.zscores(
            lines, pulls / np.maximum(1 - projection.leverages[: len(pulls)], LEAST_FREEDOM)
        )

    @cached_property
    def _block_pulls(self) -> Floats | float:
        if not self._blocks:
            return 0.0
        width = max(basis.shape[2] for _, basis in self._blocks)
        whole = np.zeros((len(self.rows) + 1, width), np.float32)
        for rows, basis in self._blocks:
            whole[rows, : basis.shape[2]] = basis
        return self._neighbours.pulls(whole[:-1], is_by_stratum=True)


def _unit(lines: Lines) -> Lines:
    return np.asarray(lines / np.sqrt(np.einsum("ij,ij->i", lines, lines) + 1e-20)[:, None])


def _orthonormal(lines: Lines) -> Lines:
    """Return L⁻¹·lines, with LLᵀ their Gram matrix and a ridge. Their lengths are at most 1."""
    from scipy.linalg import blas, lapack  # slow to import

    gram = (lines @ lines.T).astype(float)
    for ridge in RIDGE * 10.0 ** np.arange(6):
        factor, fault = lapack.dpotrf(gram + ridge * np.eye(len(gram)), lower=True, clean=True)
        if not fault:
            break
    inverse = lapack.strtri(factor.astype(np.float32), lower=True)[0]
    return np.asarray(
        blas.strmm(1, inverse, lines.T, side=1, lower=True, trans_a=True, overwrite_b=True).T
    )
