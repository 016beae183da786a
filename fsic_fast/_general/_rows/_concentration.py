"""How much what is given narrows the directions in which a cell's AᵀB varies.

Given z, a row's term a⊗b has the covariance Gˣ(z)⊗Gʸ(z). The mean of that is not the product of
the means if both sides' covariances follow z, as those of labels that are nested in regions do.
Fewer directions then carry T, and its tail is heavier though its mean is right.
"""

import numpy as np

from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._lines import LineGroups
from fsic_fast._typing import Floats, Floats32, Indices

# The products of a group's lines far outnumber the lines, so they are made in blocks of rows.
BLOCK_ROWS = 2048
TINY = 1e-30


class SecondMoments:
    """Each row's aaᵀ for each group, as lines. Labels keep only its diagonal, which is cheap."""

    def __init__(self, groups: LineGroups, lines: Floats32, squares: Floats) -> None:
        self._groups, self._lines, self.squares = groups, lines, squares
        is_mixed = (groups.sizes > 1) & (groups.kinds != Kind.LABELS)
        self._mixed = np.flatnonzero(is_mixed)
        sizes = np.where(is_mixed, groups.sizes * (groups.sizes + 1) // 2, groups.sizes)
        self._starts: Indices = sizes.cumsum() - sizes
        # Each row's ‖aaᵀ‖², which for a whole matrix is ‖a‖⁴.
        self.norms = groups.by_group(np.square(np.square(lines)))
        self.norms[is_mixed] = np.square(squares[is_mixed])

    def block(self, rows: slice) -> Floats32:
        lines, groups = self._lines[:, rows], self._groups
        parts, done = [], 0
        for start, size in zip(groups.starts[self._mixed], groups.sizes[self._mixed], strict=True):
            own = lines[start : start + size]
            twice = np.float32(np.sqrt(2)) * own  # an entry off the diagonal counts twice
            parts.append(np.square(lines[done : start + size]))
            parts += [twice[k] * own[:k] for k in range(1, size)]
            done = start + size
        return np.vstack([*parts, np.square(lines[done:])])

    def by_group(self, values: Floats, axis: int = 0) -> Floats:
        return np.add.reduceat(values, self._starts, axis)

    def alignment(self, sums: Floats) -> Floats:
        """Return each group's tr G²/(tr G)², given the sums of all blocks."""
        squares = self.squares.astype(float)
        return _alignment(
            self.by_group(sums**2) - self.norms.sum(axis=1, dtype=float),
            squares.sum(axis=1) ** 2 - np.einsum("ij,ij->i", squares, squares),
        )


def concentration(x: SecondMoments, y: SecondMoments) -> Floats:
    """Return each cell's tr Σ²/(tr Σ)², over what it would be if Σ were Gˣ⊗Gʸ.

    Σ is the sum of the rows' aaᵀ⊗bbᵀ. Each square leaves out a row's product with itself, which
    would count sampling noise as concentration.
    """
    cross, x_sums, y_sums = np.zeros((3, 1))
    for start in range(0, x.squares.shape[1], BLOCK_ROWS):
        left, right = (side.block(slice(start, start + BLOCK_ROWS)) for side in (x, y))
        cross = cross + left @ right.T
        x_sums, y_sums = x_sums + left.sum(axis=1), y_sums + right.sum(axis=1)
    joint = _alignment(
        y.by_group(x.by_group(cross**2), axis=1) - x.norms @ y.norms.T,
        (x.squares @ y.squares.T).astype(float) ** 2 - x.squares**2 @ (y.squares**2).T,
    )
    return joint / np.outer(x.alignment(x_sums), y.alignment(y_sums))


def _alignment(trace_of_square: Floats, squared_trace: Floats) -> Floats:
    """The mean squared cosine between two rows' terms: one over the number of directions."""
    return np.asarray(np.maximum(trace_of_square, TINY) / np.maximum(squared_trace, TINY))
