"""The simplest pattern that explains most of the dependence between two columns.

Each pattern is a model of y given x, and explains a share of y that is like a squared
correlation, less what chance would explain.
"""

import functools
import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fsic_fast._core._effects import gain_beyond_chance
from fsic_fast._general._findings._boxes import CHANCE_G2, BoxSearch
from fsic_fast._general._findings._strength import TableFit
from fsic_fast._typing import Floats

# A curve is a trend if that has this share of its variance, and nearly as much as a bend has.
# It is a bend if that has nearly all.
MOST, NEARLY_ALL = 0.7, 0.88
# A simpler pattern wins if it explains this share of what the next one does.
SIMPLER_SHARE = 0.5
# A pattern with under this share of what another explains is left unsaid.
MINOR_SHARE = 0.2
# A cluster has at most this share of the rows on each side, of columns with this many bins.
CLUSTER_SHARE, CLUSTER_BINS = 0.4, 5
# The variates of a trend or a wave have a kurtosis under this. A small cluster's is larger.
TREND_KURTOSIS = 3.5


class Shape(StrEnum):
    RISING = "a rising trend"
    FALLING = "a falling trend"
    TREND = "a trend"
    BEND = "a bend"
    SPREAD = "a change of spread"
    WAVE = "a wave"
    CLUSTER = "a cluster"
    GAP = "a gap"
    LABELS = "a difference between labels"
    INTERACTION = "an interaction"
    MODIFIED = "a correlation that varies with what is given"
    OPPOSED = "opposite trends between and within the groups"
    GAPS = "a pattern in the missing values"
    UNCLEAR = "no clear pattern"


class Curve(NamedTuple):
    """The mean of one feature of y in each bin of x, and the share of it that x explains."""

    means: Floats
    explained: float
    gain: float


def pair_shape(fit: TableFit) -> Shape | None:
    """Return None if the histogram shows no pattern beyond chance."""
    if not all(column.has_direction for column in fit.histogram.columns):
        return Shape.LABELS
    # y's second basis begins with its score, and with the square of that, which marks extremes.
    curves = [_curve(fit, feature) for feature in fit.y[:2][-1].values[:2]]
    if not curves:
        return None
    level, spread = curves[0], curves[-1]
    smooth = max(level.explained, spread.explained)
    fine = fit.sharpest.as_found.square
    is_local = fit.sharpest.kurtosis > TREND_KURTOSIS
    shape: Shape | None = None
    if not is_local and smooth < MINOR_SHARE * fine:
        shape, smooth = Shape.WAVE, fine
    elif level.gain > 0 and level.explained >= SIMPLER_SHARE * spread.explained:
        shape = _shape_of_curve(level, fit.x_shares)
        if shape is Shape.WAVE and _beyond_level(spread, level, fit.x_shares) > level.explained:
            shape = shape if _shape_of_curve(spread, fit.x_shares) is shape else Shape.SPREAD
    elif spread.gain > 0:
        shape = Shape.SPREAD
    if is_local or shape is None or smooth < MOST * fine or shape is Shape.WAVE:
        # A cluster is simpler than a wave, but must beat any other pattern.
        local, explained = local_shape(fit)
        if explained > smooth * (SIMPLER_SHARE if shape in (None, Shape.WAVE) else 1):
            return local
    return shape


def faint_shape(fit: TableFit, of_lead: Shape) -> Shape:
    """Name a pattern that only the test shows beyond chance. The counts can still contradict it."""
    if not (
        all(own.has_direction for own in fit.histogram.columns) and fit.x[0].rank * fit.y[0].rank
    ):
        return of_lead
    x, y = (bases[:2][-1].values for bases in (fit.x, fit.y))
    correlations = x @ fit.shares @ y.T
    if correlations[0, 0] ** 2 >= SIMPLER_SHARE * np.square(correlations).sum():
        return Shape.RISING if correlations[0, 0] > 0 else Shape.FALLING
    return Shape.UNCLEAR if of_lead is Shape.WAVE else of_lead


def _beyond_level(spread: Curve, level: Curve, shares: Floats) -> float:
    """Where y's level is extreme, so are its values. That part is no change of spread."""
    squares = level.means**2 - level.means**2 @ shares
    return float(
        spread.explained - (spread.means * squares @ shares) ** 2 / (squares**2 @ shares + 1e-30)
    )


def is_interaction(fit: TableFit, total: float) -> bool:
    """Tell whether products of one side's columns explain most of `total`, and sums do not."""
    return any(
        SIMPLER_SHARE * joint > fit.explained_by(side, is_joint=False)
        and joint > SIMPLER_SHARE * total
        for side in range(2)
        for joint in [fit.explained_by(side, is_joint=True)]
    )


def local_shape(fit: TableFit) -> tuple[Shape, float]:
    """Return what the best small box explains: Linfoot's 1 − exp(−2·mutual information)."""
    histogram = fit.histogram
    has_room = min(fit.shares.shape) >= CLUSTER_BINS
    box = BoxSearch(histogram, CLUSTER_SHARE).next_box() if has_room else None
    if box is None:
        return Shape.CLUSTER, 0
    explained = -math.expm1(CHANCE_G2 / fit.n - box.g2 / histogram.n_counted)
    # The dense end of a trend is no cluster: the trend goes on outside it.
    rest = fit.without(functools.reduce(np.multiply.outer, box.bins[: histogram.n_x]).ravel())
    if rest and rest.best.square > MINOR_SHARE * explained:
        explained = 0
    return Shape.CLUSTER if box.observed > box.expected else Shape.GAP, explained


def _curve(fit: TableFit, feature: Floats) -> Curve:
    def on(functions: Floats) -> Curve:
        slopes = functions @ (fit.shares @ feature)
        square, k = float(slopes @ slopes), len(slopes)
        explained = max(square - k * (1 - square) / max(fit.n - k, 1), 0)
        return Curve(slopes @ functions, explained, gain_beyond_chance(square**0.5, k, 1, fit.n))

    return max((on(basis.values) for basis in fit.x), key=lambda curve: curve.gain)


def _shape_of_curve(curve: Curve, shares: Floats) -> Shape:
    from scipy.optimize import isotonic_regression  # slow to import

    def rising(means: Floats, weights: Floats) -> float:
        """Return the sum of squares of the nearest rising curve."""
        return float(isotonic_regression(means, weights=weights).x ** 2 @ weights)

    def peaked(means: Floats) -> float:
        """Likewise for a curve that rises and then falls, at the best of a few turns."""
        turns = np.searchsorted(shares.cumsum(), np.arange(1, 10) / 10).clip(1, len(means) - 1)
        return max(
            rising(means[:turn], shares[:turn]) + rising(-means[turn:], shares[turn:])
            for turn in np.unique(turns)
        )

    up, down = rising(curve.means, shares), rising(-curve.means, shares)
    if max(up, down) >= NEARLY_ALL * curve.explained:
        turning = 0.0  # no bend could do much better
    else:
        turning = max(peaked(curve.means), peaked(-curve.means))
    if max(up, down) >= max(MOST * curve.explained, NEARLY_ALL * turning):
        return Shape.RISING if up > down else Shape.FALLING
    return Shape.BEND if turning >= NEARLY_ALL * curve.explained else Shape.WAVE
