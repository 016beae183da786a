"""The first and last steps of `independence_test`, for any source of rows."""

import numpy as np

from fsic_fast._api._far_in_tests import far_in_grid, hints_of
from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._threads import map_in_order
from fsic_fast._features._bins import Bins, sample_size, spread_rows
from fsic_fast._features._principal import MAX_COMPONENTS
from fsic_fast._features._series import RankSeries, many_column_series, one_column_series
from fsic_fast._findings._keeping import keep_findings
from fsic_fast._input._columns import Rows
from fsic_fast._input._pair import Pair
from fsic_fast._input._warnings import warn
from fsic_fast._moments._counts import CountPlan
from fsic_fast._moments._grid import GridPlan
from fsic_fast._moments._series import SeriesPlan
from fsic_fast._nulls._independent_rows import GridNull
from fsic_fast._nulls._method import PValueMethod
from fsic_fast._results._dependence import DependenceResult
from fsic_fast._sources._base import Draw, Planner, Run
from fsic_fast._statistics._grid import GridStatistic
from fsic_fast._typing import Seed
from fsic_fast.exceptions import SortedStreamWarning, TooManyColumnsWarning

# The most covariances, each a multiply-add for every row, at each depth: with every function of
# single columns, and with their scores alone. The second take 32 MiB.
MAX_COVARIANCES = {2: 2**19, 1: 2**22}
# A narrow side has about this many more features for each column.
OTHER_FEATURES = 8
# Against a wide side, a single column gets the features that suit this many rows: about 16.
COARSE_ROWS = 90
# A column's mean score is this far from the sample's once about a quarter of the rows lie
# beyond the sample on one side.
SORTED_DRIFT = 0.4
SORTED_STREAM = (
    "the rows that fixed the bins are not typical of the others, as in a sorted stream. The "
    "p-value is valid if the order follows one side alone, but the test loses power, and the "
    "effect size and the pattern may be far off. Shuffle the rows,"
    " or use fsic_fast.io.independence_test on a file"
)


class GridPlanner(Planner[GridPlan]):
    trains = False

    def fit(self, draw: Draw, rng: Seed, n_threads: int) -> GridPlan:
        return plan_grid(draw.pair, draw.pair, draw.n_drawn + draw.n_others, n_threads)


def plan_grid(with_x: Pair, with_y: Pair, n_expected: float, n_threads: int = 1) -> GridPlan:
    """Fix each side's features from a sample of that side alone."""
    count = sample_size(with_x.x.schema.width + with_y.y.schema.width)
    if with_x.x.schema.width == with_y.y.schema.width == 1:
        rows = spread_rows(with_x, count)
        x = Bins.of(with_x, with_x.x, rows, n_expected)
        rows = rows if with_y is with_x else spread_rows(with_y, count)
        return CountPlan((x, Bins.of(with_y, with_y.y, rows, n_expected)))

    samples = [
        (pair, table, _sample_rows(pair, side, count, n_expected))
        for side, (pair, table) in enumerate([(with_x, with_x.x), (with_y, with_y.y)])
    ]
    # Starting threads costs more than planning on a short sample does.
    n_threads = n_threads if with_x.n_samples >= count else 1
    bins = list(map_in_order(lambda sample: Bins.of(*sample, n_expected), samples, n_threads))
    depth = _depth(*(len(b.edges) + sum(map(len, b.schema.levels.values())) for b in bins))
    is_wide = max(len(b.edges) for b in bins) > MAX_COMPONENTS

    def series(side: int) -> RankSeries:
        own = bins[side]
        if len(own.edges) == 1:
            return one_column_series(own, min(n_expected, COARSE_ROWS) if is_wide else n_expected)
        with single_threaded_blas():
            return many_column_series(own, own.find(*samples[side]), n_expected, depth)

    left, right = map_in_order(series, range(2), n_threads)
    return SeriesPlan((bins[0], bins[1]), (left, right))


def plan_for_rows(pair: Pair) -> GridPlan:
    return plan_grid(pair, pair, pair.n_samples)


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


def _depth(*widths: int) -> int:
    """Return 2 if all functions of single columns fit, 1 if their scores do, and else 0."""
    for depth, most in MAX_COVARIANCES.items():
        left, right = (depth * w + min(OTHER_FEATURES * w, MAX_COMPONENTS) for w in widths)
        if left * right <= most:
            return depth
    warn(
        f"{widths[0] * widths[1]:,} pairs of columns are too many to look at one by one, so "
        "dependence in a single pair may be missed; pairwise tests each",
        TooManyColumnsWarning,
    )
    return 0


def grid_result(run: Run[GridPlan], method: PValueMethod, n_threads: int) -> DependenceResult:
    plan, (sums, rows) = run.plan, (run.tally.sums, run.tally.rows)
    with single_threaded_blas():
        statistic = GridStatistic(plan.summarise(sums, rows), sums.n_samples)
        null = GridNull(statistic)
        pvalue = method.pvalue(null, n_threads)
    has_drifted = False
    if rows is None:
        # Five standard errors of a mean score, in the sample or in the tested rows.
        chance = 5 / np.sqrt(min(sums.n_samples, *(b.counts[0].sum() for b in plan.bins)))
        if has_drifted := plan.drift(sums) > SORTED_DRIFT + chance:
            warn(SORTED_STREAM, SortedStreamWarning)
    found = None
    if not statistic.constant_sides:
        is_found = pvalue.value <= SIGNIFICANCE
        found = keep_findings(
            statistic,
            plan,
            sums,
            rows,
            null.asymptotic_tail(),
            is_found=is_found,
            has_drifted=has_drifted,
        )
    result = DependenceResult._of(statistic, pvalue, run.tally.n_omitted, kind=None, columns=None)
    reliance = far_in_grid(plan, sums, rows, pvalue.log, plan_for_rows)
    return result._describing(found)._hinting(hints_of(reliance))
