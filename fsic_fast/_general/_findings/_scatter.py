"""How much a correlation differs between groups, or between stretches of time.

The null's inflation comes from each side alone. It misses a dependence that is stronger on some
days than on others, whose mean is then only as sure as the days are many.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from fsic_fast._general._blocks import Block, PerBlock
from fsic_fast._general._findings._lead_of_parts import leading_cell
from fsic_fast._general._pipeline import Part
from fsic_fast._typing import Floats

# Units that are alike scatter beyond chance this often.
CHANCE = 0.01
# Near a correlation of 1, the variance of normal variates vanishes, and rounding would decide.
MAX_SHAPE_INFLATION = 25


class _ClusterVariance(NamedTuple):
    """The cluster-robust variance of a correlation over that of independent rows."""

    inflation: float
    n_units: int


def trend_cell(part: Part) -> tuple[int, int]:
    return int(part.cells.x.features.leading[0]), int(part.cells.y.features.leading[0])


def trend_inflation(part: Part, *, is_plain: bool = False) -> float:
    """Return rows over effective rows. The units' noisy estimate counts only beyond chance."""
    is_plain |= part.null.model.are_rows_independent
    inflation = 1 if is_plain else float(part.null.grid.inflation[trend_cell(part)])
    if found := _cluster_variance(part, *trend_cell(part)):
        freedom = found.n_units - 1
        if found.inflation * freedom > inflation * special.chdtri(freedom, CHANCE):
            return found.inflation
    return inflation


def block_inflation(part: Part) -> float:
    """For the interval. It allows for the estimate's own error, by the variance of Student's t."""
    found = _cluster_variance(part, *leading_cell(part))
    return found.inflation * (found.n_units - 1) / (found.n_units - 3) if found else 1


def shape_inflation(part: Part) -> float:
    """The variance of a correlation over that of normal variates, which rare flags exceed."""
    influence, gram = _influence(part, *leading_cell(part))
    squares = part.cells.blocks.sum(lambda block: (each := influence(block)) @ each)
    scale = float(gram[0, 0]) * float(gram[1, 1]) + 1e-30
    normal = scale * (1 - float(gram[0, 1]) ** 2 / scale) ** 2 / float(part.cells.n_shared[0, 0])
    return min(float(squares) / (normal + 1e-30), MAX_SHAPE_INFLATION)


def _cluster_variance(part: Part, i: int, j: int) -> _ClusterVariance | None:
    """Sum the influence function within each unit."""
    blocks, model = part.cells.blocks, part.null.model
    if model.are_rows_independent:
        return None
    influence = _influence(part, i, j)[0]
    sums = model.unit_sums(influence, blocks)
    squares = blocks.sum(lambda block: (each := influence(block)) @ each) + 1e-30
    return _ClusterVariance(float(sums @ sums / squares) * len(sums) / (len(sums) - 1), len(sums))


def _influence(part: Part, i: int, j: int) -> tuple[PerBlock, Floats]:
    """Return ab − r(a² + b²)/2 for a cell's variates a and b, and their Gram matrix."""
    cells = part.cells
    x, y = cells.x.features, cells.y.features
    own = x.features_of(i), y.features_of(j)
    left, _, right = np.linalg.svd(cells.cross[own].astype(np.float32), full_matrices=False)

    def variates_of(block: Block) -> Floats:
        both = np.array([left[:, 0] @ x.values(block)[own[0]], right[0] @ y.values(block)[own[1]]])
        # A missing row is 0, and must be so on both sides.
        return both * both.all(axis=0) if cells.has_gaps else both

    variates = cells.blocks.keep(variates_of)
    gram = cells.blocks.sum(lambda block: (both := variates(block)) @ both.T)
    shares = gram[0, 1] / 2 / (gram.diagonal() + 1e-30)
    influence = cells.blocks.keep(lambda b: (both := variates(b))[0] * both[1] - shares @ both**2)
    return influence, gram
