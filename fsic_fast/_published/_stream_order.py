"""Notices when the leading rows of a stream are no random part of it."""

import numpy as np

from fsic_fast._data._pair import Pair
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._features._maps import FeatureRows
from fsic_fast._published._statistics._witness_sums import WitnessMoments, accumulate
from fsic_fast._typing import Flags

# A z-score that rows in random order do not reach, even as the best of 256.
ORDERED_ZSCORE = 5


def follows_both_sides(
    training: Pair, following: Pair, locations: Locations, tested: WitnessMoments
) -> bool:
    """Tell whether the order of the leading rows follows x and y, each or through their product.

    It looks for a lag-one autocorrelation in the features. The rows `following` the training
    rows are centred as all `tested` ones are, so a side that is constant at first and changes
    later counts too. The training rows chose the features, and keep their own means. An order
    that follows one side alone does no harm.
    """
    own = accumulate(training, *locations._features, 1)
    products, x, y = _autocorrelated(training, locations, own) | _autocorrelated(
        following, locations, tested
    )
    return bool(products or (x and y))


def _autocorrelated(pair: Pair, locations: Locations, moments: WitnessMoments) -> Flags:
    """Answer for the products of the two sides' features, for those of x, and for those of y."""
    mean_k, mean_l = moments.means.reshape(2, -1, 1)
    sums, squares = np.zeros((2, 3, moments.n_locations))
    for k, l in FeatureRows(pair, *locations._features, 1).blocks():
        a, b = k - mean_k, l - mean_l
        centred = np.array([a * b - moments.witness[:, None], a, b])
        lagged = centred[..., 1:] * centred[..., :-1]
        sums += lagged.sum(axis=2)
        squares += (lagged * lagged).sum(axis=2)
    # The sum's variance, by the larger of two estimates: rare values can fool either one.
    variances = moments.gram.diagonal()[:-1].reshape(3, -1) / moments.n_samples
    deviations = np.sqrt(np.maximum(squares, pair.n_samples * variances**2))
    varies_x, varies_y = moments.varies.reshape(2, -1)
    varies = np.array([varies_x & varies_y, varies_x, varies_y])
    return np.asarray((varies & (sums > ORDERED_ZSCORE * deviations)).any(axis=1))
