"""How much a correlation differs between groups, or between stretches of time.

The null's inflation comes from each side alone. It misses a dependence that is stronger on some
days than on others, whose mean is then only as sure as the days are many.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from fsic_fast._general._rows._line_cells import Cells

# Blocks that are alike scatter beyond chance this often.
CHANCE = 0.01


class Scatter(NamedTuple):
    """The cluster-robust variance of a correlation over that of independent rows, from G blocks."""

    inflation: float
    n_blocks: int

    @classmethod
    def of(cls, cells: Cells, i: int, j: int) -> "Scatter | None":
        """Sum the influence function ab − r(a² + b²)/2 of a cell's variates within each block."""
        x, y = cells.x, cells.y
        own = x.lines_of(i), y.lines_of(j)
        a, b = x.lines[own[0]], y.lines[own[1]]
        if len(a) == len(b) == 1:
            a, b = a[0], b[0]
        else:
            left, _, right = np.linalg.svd(cells.cross[own], full_matrices=False)
            a, b = left[:, 0] @ a, right[0] @ b
        # A missing row is 0, and must be so on both sides.
        if x.present is not None or y.present is not None:
            a, b = a * (b != 0), b * (a != 0)
        influence = a * b
        influence -= influence.sum() / 2 * (a * a / (a @ a + 1e-30) + b * b / (b @ b + 1e-30))
        sums = x.model.block_sums(influence)
        if sums is None:
            return None
        count = len(sums)
        return cls(
            float(sums @ sums / (influence @ influence + 1e-30)) * count / (count - 1), count
        )

    @property
    def for_interval(self) -> float:
        """Allow for the estimate's own error, by the variance of Student's t."""
        return self.inflation * (self.n_blocks - 1) / (self.n_blocks - 3)

    def exceeds(self, inflation: float) -> bool:
        freedom = self.n_blocks - 1
        return bool(self.inflation * freedom > inflation * special.chdtri(freedom, CHANCE))
