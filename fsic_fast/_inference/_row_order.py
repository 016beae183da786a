"""Notices when the leading rows of a stream are no random part of it."""

import numpy as np

from fsic_fast._input._pair import Pair
from fsic_fast._values._features import feature_blocks
from fsic_fast._values._locations import Locations
from fsic_fast._values._moments import Moments

# A z-score that rows in random order do not reach, even as the best of 256.
ORDERED_ZSCORE = 5


def are_both_sides_ordered(leading: Pair, locations: Locations, tested: Moments) -> bool:
    """Tell whether a feature of each side has a lag-one autocorrelation in the `leading` rows.

    Features are centred on their mean in the `tested` rows, so that a side which is constant
    at first and changes later counts too. An order that follows one side alone does no harm.
    """
    sums, squares = np.zeros((2, len(tested.means)))
    for blocks in feature_blocks(leading, *locations._features, n_threads=1):
        centred = np.vstack(blocks) - tested.means[:, None]
        products = centred[:, 1:] * centred[:, :-1]
        sums += products.sum(axis=1)
        squares += np.einsum("ij,ij->i", products, products)
    # The sum's variance, by the larger of two estimates: rare values can fool either one.
    variances = np.maximum(squares, leading.n_samples * tested.variances**2)
    is_ordered = tested.varies & (sums > ORDERED_ZSCORE * np.sqrt(variances))
    return bool(is_ordered.reshape(2, -1).any(axis=1).all())
