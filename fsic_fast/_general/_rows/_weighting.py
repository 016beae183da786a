"""What unequal weights do to the mean of T.

With terms w·abᵀ that mean is Σ w²‖a‖²‖b‖², as in the sandwich variance of a survey's estimates.
It holds where the weights follow x and y, as Kish's simpler formula does not.
"""

from functools import cached_property

import numpy as np

from fsic_fast._general._blocks import Block, PerBlock
from fsic_fast._general._sums._plain import Cells, Moments
from fsic_fast._typing import Floats


class Weighting:
    """Each factor is 1 without weights."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._is_weighted = cells, cells.blocks.is_weighted

    @cached_property
    def _squared_weights(self) -> Floats:
        """Σw² over the rows that each pair of variables shares."""
        return self._cells.over_pairs(lambda side, block: np.square(side.mask(block), dtype=float))

    @cached_property
    def design_effect(self) -> Floats:
        """Each pair of variables' rows over its effective rows, n·Σw²/(Σw)² (Kish, 1965)."""
        cells = self._cells
        if not self._is_weighted:
            return np.ones(cells.n_shared.shape)
        return np.asarray(np.maximum(cells.n_shared * self._squared_weights / cells.weight**2, 1))

    @cached_property
    def factor(self) -> Floats | float:
        """Each cell's mean over that of unweighted rows, if ‖a‖ and ‖b‖ are unrelated.

        It rests on all rows, and so is steadier than the sum of the terms' squares.
        """
        if not self._is_weighted:
            return 1.0
        cells = self._cells
        means = np.outer(*map(_variances, (cells.x, cells.y)))
        means *= cells.of_variables(self._squared_weights)
        return np.asarray((means + 1e-70) / (cells.if_independent * cells.overlap + 1e-70))

    @cached_property
    def centring_factor(self) -> Floats:
        """How far the terms' squares fall short, as a heavy row pulls its stratum's mean."""
        cells = self._cells
        x, y = map(_restored_squares, (cells.x, cells.y))
        return np.asarray(
            (cells.blocks.sum(lambda b: x(b) @ y(b).T) + 1e-70) / (cells.by_rows + 1e-70)
        )


def _variances(side: Moments) -> Floats:
    """Return each group's mean ‖a‖², with the weights w²."""
    variables = side.features.groups["variable"]

    def sums(block: Block) -> list[Floats]:
        weights = np.square(side.mask(block), dtype=float)
        return [(weights[variables] * side.squares(block)).sum(axis=1), (weights**2).sum(axis=1)]

    squares, weights = side.features.blocks.sum(sums)
    return np.asarray(squares / (weights[variables] + 1e-300))


def _restored_squares(side: Moments) -> PerBlock:
    """Return one side's squares, times the root of its stratum's factor.

    Let h be a row's share of the stratum's weight, and sₖ = Σhᵏ. For independent unit variances,
    Σh(a − ā)(b − b̄) has the variance s₂ − 2s₃ + s₂², and its terms' squares have the mean
    Σh²(1 − 2h + s₂)². For m equal weights their ratio is m/(m − 1).
    """
    blocks = side.features.blocks

    def powers(block: Block) -> Floats:
        weights = np.square(side.mask(block), dtype=float)
        return np.array([weights, squares := weights**2, squares * weights, squares**2])

    total, *sums = blocks.sums_by("strata", powers)[0]
    s2, s3, s4 = (own / (total**k + 1e-300) for k, own in enumerate(sums, 2))
    variance, squares = s2 - 2 * s3 + s2**2, (1 + s2) ** 2 * s2 - 4 * (1 + s2) * s3 + 4 * s4
    # Where one row has nearly all the weight, both are lost in rounding.
    ratios = np.maximum(variance / np.maximum(squares, 1e-15), 1)
    roots = np.sqrt(ratios)[side.features.groups["variable"]]
    return lambda b: side.squares(b) * roots[:, b.strata.labels].take(b.strata.codes, axis=1)
