"""How much what is given narrows the directions in which a cell's AᵀB varies.

Given z, a row's term a⊗b has the covariance Gˣ(z)⊗Gʸ(z). The mean of that is not the product of
the means if both sides' covariances follow z, as those of labels that are nested in regions do.
Fewer directions then carry T, and its tail is heavier though its mean is right.
"""

from typing import Any

import numpy as np

from fsic_fast._general._blocks import Block
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._sets import FeatureSet
from fsic_fast._general._sums._plain import Cells
from fsic_fast._typing import Floats, Floats32, Indices

# The products of a group's features far outnumber those, so they are made a few rows at a time.
STEP_ROWS = 2048


class _OuterProducts:
    """Each row's aaᵀ for each group. Labels and cosines keep only its diagonal, which is cheap."""

    def __init__(self, features: FeatureSet) -> None:
        self._features, sizes = features, features.sizes
        is_whole = (sizes > 1) & ~np.isin(features.groups["kind"], (Kind.LABELS, Kind.DETAIL))
        self._whole = np.flatnonzero(is_whole)
        counts = np.where(is_whole, sizes * (sizes + 1) // 2, sizes)
        self._starts: Indices = counts.cumsum() - counts

    def __call__(self, values: Floats32) -> Floats32:
        parts, done = [], 0
        for own in map(self._features.features_of, self._whole.tolist()):
            twice = np.float32(np.sqrt(2)) * values[own]  # An entry off the diagonal counts twice.
            parts.append(np.square(values[done : own.stop]))
            parts += [twice[k] * values[own][:k] for k in range(1, len(twice))]
            done = own.stop
        return np.vstack([*parts, np.square(values[done:])])

    def by_group(self, values: Floats, axis: int = 0) -> Floats:
        return np.add.reduceat(values, self._starts, axis)

    def norms(self, values: Floats32, squares: Floats32) -> Floats32:
        """Return each row's ‖aaᵀ‖², which for a whole matrix is ‖a‖⁴."""
        norms = self._features.by_group(np.square(np.square(values)))
        norms[self._whole] = np.square(squares[self._whole])
        return norms


def concentration(cells: Cells) -> Floats:
    """Return each cell's tr Σ²/(tr Σ)², over what it would be if Σ were Gˣ⊗Gʸ.

    Σ is the sum of the rows' aaᵀ⊗bbᵀ. Each square leaves out a row's product with itself, which
    would count sampling noise as concentration.
    """
    x, y = cells.x, cells.y
    of_x, of_y = _OuterProducts(x.features), _OuterProducts(y.features)

    def sums(block: Block) -> list[Any]:
        a, b = x.features.values(block), y.features.values(block)
        x_squares, y_squares, totals = x.squares(block), y.squares(block), [np.zeros(())] * 7
        for rows in (
            slice(start, start + STEP_ROWS) for start in range(0, block.n_rows, STEP_ROWS)
        ):
            left, right = of_x(a[:, rows]), of_y(b[:, rows])
            p, q = x_squares[:, rows], y_squares[:, rows]
            u, v = of_x.norms(a[:, rows], p), of_y.norms(b[:, rows], q)
            parts = [
                left @ right.T,
                u @ v.T,
                p**2 @ (q**2).T,
                *(m.sum(axis=1) for m in (left, u, right, v)),
            ]
            totals = [total + part for total, part in zip(totals, parts, strict=True)]
        return totals

    cross, own, own_traces, x_sums, x_own, y_sums, y_own = cells.blocks.sum(sums)
    joint = _alignment(
        of_y.by_group(of_x.by_group(cross**2), axis=1) - own, cells.by_rows**2 - own_traces
    )
    left = _alignment(of_x.by_group(x_sums**2) - x_own, x.energy**2 - x.fourths)
    right = _alignment(of_y.by_group(y_sums**2) - y_own, y.energy**2 - y.fourths)
    return joint / np.outer(left, right)


def _alignment(trace_of_square: Floats, squared_trace: Floats) -> Floats:
    """The mean squared cosine between two rows' terms: one over the number of directions."""
    return np.asarray(np.maximum(trace_of_square, 1e-30) / np.maximum(squared_trace, 1e-30))
