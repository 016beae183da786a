"""The proxy for power that the search maximises, and its gradient.

On standardised features, with r their J correlations and R = Corr(k)∘Corr(l),

    F = n·rᵀ(R + D)⁻¹r,    D = diag(RIDGE + (columns + kurt k · kurt l) / n).

Without the kurtosis term the search would chase single rows. Without the columns it
would, on wide data, fit noise with the small differences between locations.
"""

import numpy as np

from fsic_fast._core import _moments as engine
from fsic_fast._core._gradient import GradientSide, weighted_sums
from fsic_fast._published._statistics._witness_sums import WitnessMoments
from fsic_fast._published._tuning._space import Placement, Space
from fsic_fast._typing import Floats

# Keeps two locations that nearly coincide from gaining by their small difference.
RIDGE = 0.01
_ALL_ROWS = np.empty(0, np.int64)


def penalty(kurtosis_products: Floats, x: Space, y: Space) -> Floats:
    return np.asarray(RIDGE + (x.n_columns + y.n_columns + kurtosis_products) / len(x.rows))


def objective(
    x: Space, y: Space, at_x: Placement, at_y: Placement, n_threads: int
) -> tuple[float, Placement, Placement]:
    """Return F and its gradient on each side, from two passes over the rows."""
    rows_x, rows_y = x.bind(at_x), y.bind(at_y)
    moments = WitnessMoments(
        engine.accumulate(rows_x, rows_y, _ALL_ROWS, n_threads), len(at_x.points)
    )
    value, terms = _value_and_terms(moments, x, y)
    sums_x, sums_y = weighted_sums(
        GradientSide(rows_x, x.lines, terms[0]),
        GradientSide(rows_y, y.lines, terms[1]),
        n_threads,
    )
    return value, x.gradient(at_x, sums_x), y.gradient(at_y, sums_y)


def _value_and_terms(moments: WitnessMoments, x: Space, y: Space) -> tuple[float, Floats]:
    """Return F, and ∂F/∂k as a polynomial in one row's features (see ``weigh_block``).

    The leading axis of each array here is the side, so ``[::-1]`` is the other side.
    """
    n, count = moments.n_samples, moments.n_locations
    means = moments.means.reshape(2, -1)
    inverse_sd = np.where(moments.varies, moments.variances, np.inf).reshape(2, -1) ** -0.5
    standardise = inverse_sd[:, :, None] * inverse_sd[:, None, :]
    within = np.array([moments.scatter(1), moments.scatter(2)]) * (standardise / n)
    skewness = moments.cubes.reshape(2, -1) * (inverse_sd**3 / n)
    kurtosis = moments.fourths.reshape(2, -1) * (inverse_sd**4 / n)
    joint_scale = inverse_sd[0] * inverse_sd[1]
    r = moments.witness * joint_scale * ((n - 1) / n)

    ridge = penalty(kurtosis[0] * kurtosis[1], x, y)
    alpha = np.linalg.solve(within[0] * within[1] + np.diag(ridge), r)

    # First the derivative in the standardised features. Standardising then removes its
    # mean and its component along the feature; for the latter, (R + D)α = r is used.
    cubic = (-4 / n) * alpha**2 * kurtosis[::-1]
    along = 2 * alpha**2 * ridge + cubic * kurtosis
    mix = -2 * np.outer(alpha, alpha) * within[::-1] - along[:, :, None] * np.eye(count)

    mix, partner = mix * standardise, 2 * alpha * joint_scale
    centring = partner * means[::-1] + (mix @ means[:, :, None])[:, :, 0]
    constant = -cubic * skewness * inverse_sd - centring
    scalars = np.stack(np.broadcast_arrays(constant, partner, cubic * inverse_sd**4, means), axis=2)
    return n * float(r @ alpha), np.concatenate([scalars, mix], axis=2)
