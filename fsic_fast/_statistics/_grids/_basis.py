"""Groups of raw features become nested orthonormal ones, by row blocks."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from fsic_fast._core._grids import nested_whitener
from fsic_fast._typing import Floats

# A feature is dropped if those before it leave less than this share of its variance.
DEPENDENT = 1e-7
LEVELLED = 4
# Raw features up to this many values are kept for the second pass: 16 MB.
CACHED_VALUES = 2**22
# Blocks stay in the cache and reuse their memory, yet are long enough for fast products.
BLOCK_VALUES = 160_000


@dataclass(frozen=True)
class RawFeatures:
    """`evaluate` maps a slice of rows to a new array of shape (groups, depth, rows).

    There are many groups of one feature, or one group of many. That begins with `n_leading`
    features whose order says nothing. They are replaced by their principal components, under
    `metric`.
    """

    evaluate: Callable[[slice], Floats]
    n_groups: int
    depth: int
    n_leading: int = 0
    metric: Floats | None = None


def row_blocks(n: int, values_per_row: int) -> list[slice]:
    step = max(256, BLOCK_VALUES // values_per_row)
    return [slice(start, min(start + step, n)) for start in range(0, n, step)]


class Basis:
    """Centred, orthonormal features. One that repeats earlier ones is zero."""

    def __init__(self, raw: RawFeatures, n: int) -> None:
        self._raw, self.n_groups = raw, raw.n_groups
        shape = raw.n_groups, raw.depth, n
        self._cache = np.empty(shape, np.float32) if math.prod(shape) <= CACHED_VALUES else None
        self._shift = raw.evaluate(slice(0, min(n, 256))).mean(axis=2, keepdims=True)
        self._means, scatters = self._moments(n)

        # Constant features keep a scatter of rounding errors, far below this.
        noise = n * ((1e-9 * self._shift[:, :, 0]) ** 2 + 1e-24)
        self._transform, self._spectrum = _orthonormaliser(raw, scatters, noise)
        is_live = np.asarray(self._transform.any(axis=2))
        kept = np.flatnonzero(is_live.any(axis=0))
        self._transform, self.depth, self.n_leading = (
            self._transform[:, kept],
            len(kept),
            len(self._spectrum),
        )
        self._single = self._transform.astype(np.float32)
        # The mean of a prefix's statistic is the product of these, one from each side.
        self.ranks: Floats = np.cumsum(is_live[:, kept], axis=1, dtype=float)

    def unwhitened(self) -> "Basis":
        """Return the principal components, each weighed by its variance, as HSIC does.

        The first few are levelled, and the total is scaled to the effective rank, so that
        the whole behaves like that many orthonormal features.
        """
        weights = self._spectrum[: self.depth]
        weights = np.minimum(weights, weights[:LEVELLED].min(initial=np.inf))
        weights *= weights.sum() / max(weights @ weights, 1e-300)
        result = copy.copy(self)
        result._transform = self._transform * np.sqrt(weights)[:, None]
        result._single = result._transform.astype(np.float32)
        result.ranks = np.cumsum(weights)[None]
        return result

    def _moments(self, n: int) -> tuple[Floats, Floats]:
        raw = self._raw
        sums = np.zeros((raw.n_groups, raw.depth, 1))
        scatters = np.zeros((raw.n_groups, raw.depth, raw.depth))
        for rows in row_blocks(n, raw.n_groups * raw.depth):
            rounded = self._rounded(rows)
            if self._cache is not None:
                self._cache[:, :, rows] = rounded
            block = rounded.astype(np.float64)
            sums += block.sum(axis=2, keepdims=True)
            scatters += block @ block.swapaxes(1, 2)
        return sums / n, scatters - sums * sums.swapaxes(1, 2) / n

    def _rounded(self, rows: slice) -> Floats:
        # Any function of a row is a valid feature, so single precision costs no validity.
        block = self._raw.evaluate(rows)
        return np.asarray(np.subtract(block, self._shift, out=np.empty(block.shape, np.float32)))

    def lines(self, rows: slice, dtype: DTypeLike = np.float32) -> Floats:
        """Return the features of some rows, of shape (groups, depth, rows)."""
        block = self._rounded(rows) if self._cache is None else self._cache[:, :, rows]
        block = np.subtract(block, self._means.astype(dtype), dtype=dtype)
        transform = self._single if dtype is np.float32 else self._transform
        return np.asarray(transform * block if self._raw.depth == 1 else transform @ block)


def _orthonormaliser(raw: RawFeatures, scatters: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Return the maps to nested orthonormal features, and the variances of the principal ones."""
    if raw.n_groups > 1 or not raw.n_leading:
        return np.where(scatters > noise[:, :, None], scatters, np.inf) ** -0.5, np.empty(0)
    lead, scatter = raw.n_leading, scatters[0]
    metric = np.eye(lead) if raw.metric is None else raw.metric
    values, vectors = np.linalg.eigh(metric @ scatter[:lead, :lead] @ metric.T)
    floors = np.maximum(DEPENDENT * scatter.diagonal(), noise[0])
    components = vectors.T @ metric
    lowest = np.maximum(DEPENDENT * values[-1], components**2 @ floors[:lead])
    kept = np.flatnonzero(values > lowest)[::-1]
    principal = components[kept] / np.sqrt(values[kept])[:, None]
    if lead == raw.depth:
        return principal[None], values[kept]

    # Gram-Schmidt for the others: take out the principal components, then those before.
    overlap = principal @ scatter[:lead, lead:]
    inverse = nested_whitener(scatter[lead:, lead:] - overlap.T @ overlap, floors[lead:])
    transform = np.zeros((len(kept) + len(inverse), raw.depth))
    transform[: len(kept), :lead] = principal
    transform[len(kept) :] = np.hstack([-inverse @ (overlap.T @ principal), inverse])
    return transform[None], values[kept]


class Leverages:
    """For each group and prefix: how unevenly its rows weigh, h being a row's squared norm."""

    def __init__(self, basis: Basis, prefixes: Mapping[int, float]) -> None:
        self.sizes, merged = np.unique(np.minimum(list(prefixes), basis.depth), return_inverse=True)
        self.weights = np.zeros(len(self.sizes))
        np.maximum.at(self.weights, merged, list(prefixes.values()))
        self.ranks = basis.ranks[:, self.sizes - 1]
        self.summing = (np.arange(basis.depth) < self.sizes[:, None]).astype(np.float32)
        self.squares, self.largest = np.zeros((2, *self.ranks.shape))

    def add(self, lines: Floats) -> None:
        h = lines * lines if lines.shape[1] == 1 else self.summing @ (lines * lines)
        self.squares += np.einsum("gpr,gpr->gp", h, h)
        self.largest = np.maximum(self.largest, h.max(axis=2))

    def jumps(self, n: int) -> Floats:
        """Estimate the squared skewness of the prefix's rarest direction.

        For one feature this is kurtosis − 1, which is exact for a flag. Even where all rows
        weigh the same, k features can single out one in k + 1 of them, as equal groups do.
        That fades as groups shrink to single rows, which re-pairing cannot bring together.
        """
        k = self.ranks
        uneven = np.minimum(n * self.squares - k**2, n * self.largest - k)
        return np.asarray(np.maximum(uneven, ((k - 1) * (1 - k / n)) ** 2 / np.maximum(k, 1)))
