"""Locations that are not tuned, for a weak and simple signal that the training rows miss."""

import numpy as np

from fsic_fast._published._tuning._space import Placement, Space

# Where a broad location lies on each side, as quantiles. A kernel at an end is a trend and
# one in the middle is a bend, so these ask for: a trend, twice; a U; a spread; linked extremes.
QUANTILES = np.array([(1, 1), (0, 0), (0.5, 1), (1, 0.5), (0.5, 0.5)])
# Short of this many tested rows, a signal too weak for tuning is too weak for the test.
MIN_TESTED_ROWS = 4096
# In median distances. This wide, they keep about 80% of a linear signal's χ², and 60% of a bend's.
WIDTH = 2


def count_broad(n_locations: int, n_train: int, n_tested: float) -> int:
    """Give up half of the locations once the tested rows far outnumber the training rows."""
    return n_locations // 2 if n_tested >= max(2 * n_train, MIN_TESTED_ROWS) else 0


def with_broad(
    space: Space, tuned: Placement, side: int, count: int, rng: np.random.Generator
) -> Placement:
    """Append `count` locations: rows at the `QUANTILES` along random directions."""
    directions = rng.standard_normal((space.n_columns, count))
    # In one column every direction is then upwards, and no two of the five coincide.
    directions[0] = np.abs(directions[0])
    orders = np.argsort(space.rows @ directions, axis=0, kind="stable")
    places = np.resize(QUANTILES[:, side], count) * (len(orders) - 1)
    widths = np.full(count, WIDTH * space.typical_width)
    points = np.clip(
        space.rows[orders[places.astype(int), np.arange(count)]], *space.bounds(widths)
    )
    return Placement(
        np.vstack([tuned.points, points]),
        np.append(tuned.log_widths, np.log(widths)),
        tuned.log_scales,
    )
