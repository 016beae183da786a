"""A trend between the groups and a trend within them, which may well be opposite."""

import numpy as np

from fsic_fast._general._blocks import Block
from fsic_fast._general._features._sets import FeatureSet
from fsic_fast._typing import Floats

# A trend is named from this z-score, by the scatter of the groups' own terms.
CLEAR_TREND = 2.2


def group_trends(x: FeatureSet, y: FeatureSet, columns: tuple[int, int]) -> tuple[int, int]:
    """Return the signs of the two trends of these columns' scores a and b; 0 if one is unclear.

    In a group of m rows, W = Σab − ΣaΣb/m measures the trend within. ΣaΣb/m − W/(m − 1) has only
    the products of two different rows, and so measures the trend of the groups' levels.
    """
    i, j = (
        own.starts[np.argmax(own.groups["columns"][:, 0] == column)]
        for own, column in zip((x, y), columns, strict=True)
    )

    def terms(block: Block) -> Floats:
        a, b = x.values(block)[i].astype(float), y.values(block)[j]
        # A missing row is 0 on its side.
        roots = np.sqrt(block.row_weights)
        return np.where(a * b != 0, [roots * a, roots * b, a * b, roots**2], np.nan)

    sums, counts = x.blocks.sums_by("groups", terms)
    (a, b, products, weights), sizes = sums[:, counts[0] > 1], counts[0, counts[0] > 1]
    of_means, within = a * b / weights, products - a * b / weights

    def sign(own: Floats) -> int:
        # What rounding leaves of a column that is constant in each group is no trend.
        is_clear = own.sum() ** 2 > CLEAR_TREND**2 * (own @ own) + 1e-6 * sizes.sum()
        return int(np.sign(own.sum()) * is_clear)

    # Where the given columns take out the groups' levels, their means show nothing.
    between = sign(of_means - within / (sizes - 1))
    return between if between == sign(of_means) else 0, sign(within)
