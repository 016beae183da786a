"""Notices when the leading rows of a stream are no random part of it."""

import numpy as np

from fsic_fast._input._pair import Pair
from fsic_fast._typing import Flags
from fsic_fast._values._features import feature_blocks
from fsic_fast._values._locations import Locations
from fsic_fast._values._moments import Moments, accumulate

# A z-score that rows in random order do not reach, even as the best of 256.
ORDERED_ZSCORE = 5


def are_both_sides_ordered(
    training: Pair, following: Pair, locations: Locations, tested: Moments
) -> bool:
    """Tell whether a feature of each side has a lag-one autocorrelation in the leading rows.

    The rows `following` the training rows are centred on the mean of all `tested` ones, so a
    side that is constant at first and changes later counts too. The training rows chose the
    features, and keep their own mean. An order that follows one side alone does no harm.
    """
    own = accumulate(training, *locations._features, 1)
    is_ordered = _is_autocorrelated(training, locations, own)
    is_ordered |= _is_autocorrelated(following, locations, tested)
    return bool(is_ordered.reshape(2, -1).any(axis=1).all())


def _is_autocorrelated(pair: Pair, locations: Locations, moments: Moments) -> Flags:
    sums, squares = np.zeros((2, len(moments.means)))
    for blocks in feature_blocks(pair, *locations._features, 1):
        centred = np.vstack(blocks) - moments.means[:, None]
        products = centred[:, 1:] * centred[:, :-1]
        sums += products.sum(axis=1)
        squares += np.einsum("ij,ij->i", products, products)
    # The sum's variance, by the larger of two estimates: rare values can fool either one.
    variances = np.maximum(squares, pair.n_samples * moments.variances**2)
    return np.asarray(moments.varies & (sums > ORDERED_ZSCORE * np.sqrt(variances)))
