"""The p-value of each cell under any model of the rows, and their sums for each pair of variables.

The model turns a statistic into the one that would be as surprising on independent rows. That has
the one tail of ``csrc/tails.h``, which also allows for rare values.
"""

import math

import numpy as np

from fsic_fast._core._cells import cell_tails, group_traits
from fsic_fast._general._rows._null import CellNull
from fsic_fast._general._sums._plain import Cells, Moments
from fsic_fast._typing import Floats

# exp of this is finite, with room for a sum.
LARGEST_EXPONENT = 600


def log_pvalues(null: CellNull) -> Floats:
    """A gap is a 0, and the tail takes the other rows for rare values that meet by chance. Where
    the sides share their gaps, they meet as if among n/overlap rows, here rounded up to n/2ᵏ."""
    cells = null.grid.cells
    found = _among_rows(null, cells.blocks.n_rows)
    if cells.has_gaps:
        halvings = np.log2(np.maximum(cells.overlap, 1)).astype(np.int64)
        for k in np.unique(halvings[halvings > 0]).tolist():
            own = _among_rows(null, math.ceil(cells.blocks.n_rows / 2**k))
            found = np.where(halvings == k, own, found)
    return found


def _among_rows(null: CellNull, n: int) -> Floats:
    cells = null.grid.cells
    x, y, ratios = cells.x.features, cells.y.features, cells.values / (null.means * null.inflation)
    left, right = _traits(cells.x, n), _traits(cells.y, n)
    singles = slice(x.n_singles), slice(y.n_singles)
    values = np.empty(ratios.shape)
    if ratios[singles].size < ratios.size:
        plain = np.outer(left[0, : len(x.sizes)], right[0, : len(y.sizes)])
        values = plain * equivalent(ratios, np.minimum(null.degrees_of_freedom(), plain), plain)
    values[singles] = np.copysign(np.sqrt(ratios[singles]), cells.cross[singles])
    inflation = np.full(values.shape, null.inflation, float)
    return cell_tails(values, left, right, x.n_singles, y.n_singles, n, inflation)


def equivalent(ratios: Floats, freedom: Floats, plain: Floats) -> Floats:
    """Carry χ²/df over to other degrees of freedom. Its cube root is nearly normal, with the mean
    1 − v and the variance v = 2/(9·df) (Wilson and Hilferty, 1931)."""
    own, other = 2 / (9 * freedom), 2 / (9 * plain)
    return np.asarray(
        np.maximum((np.cbrt(ratios) - 1 + own) * np.sqrt(other / own) + 1 - other, 0) ** 3
    )


def _traits(side: Moments, n: int) -> Floats:
    features, n_singles = side.features, side.features.n_singles
    # The null's mean has allowed for heavy rows, so they need not count as rare values too.
    moments, (cubes, fourths) = np.zeros((6, len(features.sizes))), side.weighted_powers
    moments[0], moments[2], moments[4], moments[5] = side.energy / n, 1, fourths / n, np.inf
    moments[1], moments[3, :n_singles] = moments[0] ** 2, cubes / n
    first = n_singles
    for grams in side.grams:
        squares, own = grams @ grams / n**2, slice(first, first + len(grams))
        moments[1, own], first = np.einsum("gii->g", squares), own.stop
        moments[2, own] = moments[1, own] ** 2 / (
            np.einsum("gij,gij->g", squares, squares) + 1e-300
        )
    n_values = np.ascontiguousarray(features.groups["n_values"])
    return group_traits(moments, (features.sizes == 1).view(np.uint8), n_values, n)


def cell_weights(cells: Cells) -> Floats:
    """Multiply the two groups' weights. A fine group meets only a leading one."""
    x, y = cells.x.features, cells.y.features
    (x_fine, x_leads), (y_fine, y_leads) = x.roles, y.roles
    is_left_out = (x_fine[:, None] & ~y_leads) | (~x_leads[:, None] & y_fine)
    return np.asarray(x.groups["weight"][:, None] * y.groups["weight"] * ~is_left_out)


def by_variables(cells: Cells, values: Floats) -> Floats:
    """Sum something of each cell, for each pair of variables."""
    return cells.x.features.membership @ values @ cells.y.features.membership.T


def log_inverse_sums(cells: Cells, weights: Floats, log_pvalues: Floats) -> Floats:
    """Return ln Σ weight/p for each pair of variables."""
    inverses = np.exp(np.minimum(-log_pvalues, LARGEST_EXPONENT))
    sums = np.log(by_variables(cells, weights * inverses) + 1e-300)
    if log_pvalues.min() < -LARGEST_EXPONENT:  # There the largest term is nearly all.
        far = np.nonzero((log_pvalues < -LARGEST_EXPONENT) & (weights > 0))
        pairs = (
            cells.x.features.groups["variable"][far[0]],
            cells.y.features.groups["variable"][far[1]],
        )
        np.maximum.at(sums, pairs, np.log(weights[far]) - log_pvalues[far])
    return np.asarray(sums)
