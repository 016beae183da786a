"""The few features of a column that a screen or a model of the rows can afford.

An ordered column has three *smooth* features, each tested alone against each of the other side's.
Its further cosines form one group, its *detail*. That is tested only against the other side's
leading group, which is its trend or its labels, and so finds a wave of any shape in that mean.
"""

import math

import numpy as np

from fsic_fast._core._shapes import shapes
from fsic_fast._general._features._groups import Kind
from fsic_fast._typing import Floats

# The score, its square and cos 3πu, and their places among `shapes`.
SMOOTH_KINDS, _SMOOTH_SHAPES = (Kind.TREND, Kind.BEND, Kind.WAVE), [0, 1, 4]
N_SMOOTH = len(SMOOTH_KINDS)
# Those past the third hold 84% of sin 6x for a normal x.
# Each further one adds a degree of freedom to the null.
MAX_COARSE_WAVES = 16
# Those of a residual stop at the sixth, as the error of what was taken out blurs finer ones.
N_RESIDUAL_DETAIL = 3
# A feature with less than this share of its variance left only repeats earlier ones: in double
# precision, and in single.
REPEATING_SHARE, SINGLE_REPEATING_SHARE = 1e-6, 5e-5


def n_coarse_waves(n: float) -> int:
    return min(round(2 * math.cbrt(n)), MAX_COARSE_WAVES)


def coarse_features(counts: Floats, n_waves: int, *, is_orthonormal: bool = True) -> Floats:
    """Return centred functions of each column's bins, of shape (columns, features, bins).

    The smooth ones come first, and are orthonormal; cos πju follows, from j = 4 to `n_waves`.
    A column of m values has only m − 1 functions that differ, so a feature may be 0.
    """
    values = shapes(counts, max(n_waves, N_SMOOTH), 0, 0)
    values = values[:, [*_SMOOTH_SHAPES, *range(_SMOOTH_SHAPES[-1] + 1, values.shape[1])]]
    shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[:, None]
    values -= (values * shares).sum(axis=2, keepdims=True)
    if is_orthonormal:  # A caller that changes them further does this afterwards.
        smooth = values[:, :N_SMOOTH]
        smooth[:] = (
            gram_schmidt((smooth * shares) @ smooth.swapaxes(1, 2), REPEATING_SHARE) @ smooth
        )
    values[np.count_nonzero(counts, axis=1) <= N_SMOOTH + 1, N_SMOOTH:] = 0
    return values


def gram_schmidt(covariances: Floats, share: float = SINGLE_REPEATING_SHARE) -> Floats:
    """Return the triangular maps that make features with these covariances orthonormal, in turn."""
    size = covariances.shape[-1]
    floors = share * covariances.diagonal(0, 1, 2) + 1e-10
    # Gaussian elimination turns the identity beside the covariances into the map.
    both = np.concatenate([covariances, np.eye(size) + 0 * covariances], axis=2)
    for i in range(size):
        own = both[:, i]
        own *= (np.where(own[:, i] > floors[:, i], own[:, i], np.inf) ** -0.5)[:, None]
        both[:, i + 1 :] -= own[:, i + 1 : size, None] * own[:, None]
    return both[:, :, size:]
