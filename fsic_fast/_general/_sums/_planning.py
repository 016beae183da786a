"""Fixes each side's bins and features from a sample, and picks the kernel that sums them."""

import math

import numpy as np

from fsic_fast._core._bins import MAX_BINS
from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import Pair
from fsic_fast._data._samples import sample_size, spread_rows
from fsic_fast._data._schema import Schema
from fsic_fast._data._warnings import warn
from fsic_fast._general._bins._bins import Bins
from fsic_fast._general._features._groups import kept_share
from fsic_fast._general._features._one_column import FINEST_ROWS
from fsic_fast._general._features._principal import WIDE_COLUMNS
from fsic_fast._general._features._series import RankSeries, many_column_series, one_column_series
from fsic_fast._general._sums._counts import CountPlan
from fsic_fast._general._sums._pair_grids import pair_grids
from fsic_fast._general._sums._products import SeriesPlan
from fsic_fast._general._sums._summary import GridPlan
from fsic_fast.exceptions import TooManyColumnsWarning

# The budget of covariances, each a multiply-add for every row, at each depth: with every function
# of single columns, and with their scores alone. The second take 32 MiB.
MAX_COVARIANCES = {2: 2**19, 1: 2**22}
# A narrow side has about this many more features for each column.
OTHER_FEATURES = 8
# Against a wide side, a single column gets the features that suit this many rows: about 16.
COARSE_ROWS = 90
# The most entries of a table of counts, which take 8 MiB.
MAX_COUNTS = 2**20


def plan_grid(with_x: Pair, with_y: Pair, n_expected: float, n_threads: int = 1) -> GridPlan:
    """Fix each side's features from a sample of that side alone."""
    count = sample_size(with_x.x.schema.width + with_y.y.schema.width)
    if with_x.x.schema.width == with_y.y.schema.width == 1:
        rows, most = spread_rows(with_x, count), _max_label_bins(with_x.x.schema, with_y.y.schema)
        x = Bins.of(with_x, with_x.x, rows, n_expected, most)
        rows = rows if with_y is with_x else spread_rows(with_y, count)
        return CountPlan((x, Bins.of(with_y, with_y.y, rows, n_expected, most)))

    samples = [
        (pair, table, _sample_rows(pair, side, count, n_expected))
        for side, (pair, table) in enumerate([(with_x, with_x.x), (with_y, with_y.y)])
    ]
    # Starting threads costs more than planning on a short sample does.
    n_threads = n_threads if with_x.n_samples >= count else 1
    bins = list(map_in_order(lambda sample: Bins.of(*sample, n_expected), samples, n_threads))
    depth = _depth(*(len(b.edges) + sum(map(b.n_labels, b.schema.levels)) for b in bins))
    share = kept_share(max(len(b.edges) for b in bins), WIDE_COLUMNS)
    suited_rows = min(n_expected, COARSE_ROWS * (FINEST_ROWS / COARSE_ROWS) ** share)

    def series(side: int) -> RankSeries:
        own = bins[side]
        if len(own.edges) == 1:
            return one_column_series(own, suited_rows)
        with single_threaded_blas():
            return many_column_series(own, own.find(*samples[side]), side, n_expected, depth)

    left, right = map_in_order(series, range(2), n_threads)
    return SeriesPlan((bins[0], bins[1]), (left, right), pair_grids((left, right), n_expected))


def _max_label_bins(*schemas: Schema) -> int:
    """Share `MAX_COUNTS` between two single columns. What the shorter leaves goes to the other."""
    shorter = max(min(schema.most_levels for schema in schemas) + 1, MAX_BINS)
    return max(MAX_COUNTS // shorter, math.isqrt(MAX_COUNTS))


def _sample_rows(pair: Pair, side: int, count: int, n_expected: float) -> Rows:
    """Choose rows so that being in the sample cannot look like dependence.

    Principal components fit their own sample, whose rows then have larger norms. Rows that stand
    out on both sides would be a false finding. If all rows are at hand, the two sides draw
    independently, which is exact. If not, they take disjoint halves, which errs towards no finding.
    """
    n, rng = pair.n_samples, np.random.default_rng(side)
    if n < n_expected:
        return np.sort(rng.permutation(pair.half(side))[:count])
    return np.sort(pair.draw_rows(count, rng)) if n > count else spread_rows(pair, n)


def _depth(*widths: int) -> float:
    """Return 2 if all functions of single columns fit, 1 if their scores do, and 0 if none."""
    shares = []
    for depth, budget in MAX_COVARIANCES.items():
        left, right = (depth * w + min(OTHER_FEATURES * w, WIDE_COLUMNS) for w in widths)
        shares.append(kept_share(left * right, budget))
    if sum(shares) < 1:
        warn(
            f"{widths[0] * widths[1]:,} pairs of columns are too many to look at one by one, so "
            "dependence in a single pair may be missed; pairwise tests each",
            TooManyColumnsWarning,
        )
    return sum(shares)
