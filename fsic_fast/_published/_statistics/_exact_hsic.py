"""HSIC on the full n × n kernel matrices, a strip at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fsic_fast._core._tiles import strip_sums
from fsic_fast._data._pair import Pair
from fsic_fast._data._tables import dense
from fsic_fast._inference._cross import CONSTANT_SPREAD
from fsic_fast._inference._statistic import PermutedValues, Permuter
from fsic_fast._published._features._kernel_base import Kernel
from fsic_fast._published._statistics._hsic import (
    CONSTANT_GRAM,
    HSIC,
    MAX_STORED_ROWS,
    SPECTRUM_ROWS,
    GramSummary,
    centred,
    permuted_grams,
)
from fsic_fast._typing import Floats, Indices, Orders, Sample

# The rows that serve as locations at one time: under the engine's limit, in whole tiles.
STRIP_ROWS = 240
# Multiply-adds between two looks for Ctrl-C.
WORK_PER_CALL = 4e9


@dataclass(frozen=True)
class KernelRows:
    rows: Sample
    kernel: Kernel

    def take(self, order: Indices | Orders) -> "KernelRows":
        return KernelRows(self.rows[order], self.kernel)

    def gram(self, n_threads: int) -> Floats:
        n = self.rows.shape[0]
        gram = np.empty((n, n))
        for top in range(0, n, STRIP_ROWS):
            features = self.kernel._at(dense(self.rows[top : top + STRIP_ROWS]))
            for start in range(0, n, features.max_rows):
                span = slice(start, start + features.max_rows)
                gram[top : top + STRIP_ROWS, span] = features.evaluate(self.rows[span], n_threads)
        return gram

    def diagonal(self) -> Floats:
        if self.kernel._is_normalised:
            return np.ones(self.rows.shape[0])
        rows = (self.rows[top : top + 64] for top in range(0, self.rows.shape[0], 64))
        return np.concatenate(
            [KernelRows(part, self.kernel).gram(1).diagonal().copy() for part in rows]
        )


def sum_matrices(
    x: KernelRows, y: KernelRows, centres: Floats, n_threads: int
) -> tuple[Floats, Floats]:
    """With a = K_ij − centre_i − centre_j, and b likewise: return their row sums, and
    the totals of (ab, a², b², a⁴, b⁴). Only the upper triangle is computed.
    """
    n = centres.shape[1]
    row_sums, totals = np.zeros((2, n)), np.zeros(5)
    for top in range(0, n, STRIP_ROWS):
        strip = slice(top, top + STRIP_ROWS)
        left, right = (side.kernel._at(dense(side.rows[strip])) for side in (x, y))
        work = STRIP_ROWS * (x.rows.shape[1] + y.rows.shape[1] + 50)
        step = min(left.max_rows, right.max_rows, max(2048, int(WORK_PER_CALL / work)))
        for span in _spans(strip, n, step):
            along, down, sums = strip_sums(
                left.bind(x.rows[span]),
                right.bind(y.rows[span]),
                centres[:, strip].copy(),
                centres[:, span],
                n_threads,
            )
            row_sums[:, strip] += along
            if span is not strip:
                row_sums[:, span] += down
            totals += sums if span is strip else 2 * sums
    return row_sums, totals


def _spans(strip: slice, n: int, step: int) -> Iterator[slice]:
    yield strip
    yield from (slice(start, start + step) for start in range(strip.stop, n, step))


def exact_hsic(
    pair: Pair, kernels: tuple[Kernel, Kernel], rng: np.random.Generator, n_threads: int
) -> HSIC:
    """Make two passes: one for the means that centre the matrices, and one for their sums."""
    n, kept = pair.n_samples, pair.kept_rows()
    x, y = (
        KernelRows(pair.take(pair.x, kept), kernels[0]),
        KernelRows(pair.take(pair.y, kept), kernels[1]),
    )
    for side in (x, y):
        side.kernel._check_is_kernel(side.rows[:SPECTRUM_ROWS])
    means = sum_matrices(x, y, np.zeros((2, n)), n_threads)[0] / n
    centres = means - means.mean(axis=1, keepdims=True) / 2
    totals = sum_matrices(x, y, centres, n_threads)[1]
    if not np.isfinite(totals).all():
        pair.refuse_bad_value()
    left, right = (
        _summarise(side, centres[i], totals[1 + i], totals[3 + i], rng)
        for i, side in enumerate((x, y))
    )

    def prepare(n_threads: int) -> PermutedValues:
        if n <= MAX_STORED_ROWS:
            return permuted_grams(centred(x.gram(n_threads)), centred(y.gram(n_threads)), n_threads)

        def recomputed(order: Orders) -> float:
            moved = np.array([centres[0], centres[1, order]])
            return float(sum_matrices(x, y.take(order), moved, n_threads)[1][0])

        return lambda orders: np.array([recomputed(order) for order in orders])

    return HSIC(float(totals[0]), (left, right), n, Permuter(n * n, 0, prepare))


def _summarise(
    side: KernelRows, centres: Floats, squares: float, fourths: float, rng: np.random.Generator
) -> GramSummary:
    n = len(centres)
    if math.sqrt(squares) <= CONSTANT_SPREAD * n * np.abs(centres).max():
        return CONSTANT_GRAM
    diagonal = side.diagonal() - 2 * centres
    diagonal_squares = float(diagonal @ diagonal)
    off_diagonal = max(squares - diagonal_squares, 1e-6 * squares)
    kurtosis = n * (n - 1) * (max(fourths - (diagonal**4).sum(), 0) / off_diagonal / off_diagonal)
    sample = side.take(rng.choice(n, min(n, SPECTRUM_ROWS), replace=False))
    eigenvalues = np.linalg.eigvalsh(centred(sample.gram(1)))
    # Rounding noise is no spectrum.
    eigenvalues[eigenvalues < 1e-9 * math.sqrt(squares) / n] = 0
    return GramSummary(float(diagonal.sum()), squares, diagonal_squares, kurtosis, eigenvalues)
