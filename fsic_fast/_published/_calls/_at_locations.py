"""The first and last steps of the tests at locations, `nfsic` and `fsic`."""

from typing import Literal, TypeAlias

import numpy as np

from fsic_fast._data._options import check_count, check_rng
from fsic_fast._data._pair import Pair, as_batch
from fsic_fast._data._samples import max_training_rows
from fsic_fast._data._sources._base import Draw, Planner, Run
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._inference._method import PValue, PValueMethod
from fsic_fast._inference._reliance import far_in_rows, hints_of
from fsic_fast._published._calls._rdc import rdc_on
from fsic_fast._published._features._locations import MAX_LOCATIONS, Locations
from fsic_fast._published._features._maps import FeatureRows
from fsic_fast._published._features._random_locations import draw_locations
from fsic_fast._published._results._kept_rows import keep_rows
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._published._statistics._witness import WitnessStatistic
from fsic_fast._published._statistics._witness_sums import WitnessPlan
from fsic_fast._published._stream_order import follows_both_sides
from fsic_fast._published._tuning._importance import column_importance
from fsic_fast._published._tuning._search import search
from fsic_fast._typing import Seed
from fsic_fast.exceptions import SortedStreamWarning

LocationsOption: TypeAlias = Locations | Literal["optimize", "random"]

RANK_FEATURES = 10
SORTED_STREAM = (
    "the stream looks sorted, or ordered in time, on both sides. Its first rows chose the "
    "locations and were left out, which can make the others look dependent, so do not trust a "
    "small p-value. Shuffle the rows, use fsic_fast.io.nfsic on a file, or pass Locations, "
    "which test every row"
)


class LocationPlanner(Planner[WitnessPlan]):
    """Tunes locations on a sample, or draws them from it."""

    def __init__(self, n_locations: int, *, trains: bool) -> None:
        self.n_locations, self.trains = n_locations, trains

    def fit(self, draw: Draw, rng: np.random.Generator, n_threads: int) -> WitnessPlan:
        pair, rows, count = draw.pair, draw.training_rows, self.n_locations
        if rows is None:
            return WitnessPlan(draw_locations(pair, count, rng))
        return WitnessPlan(search(pair, rows, count, rng, n_threads, n_tested=draw.n_others))


def plan_locations(locations: LocationsOption, n_locations: int) -> WitnessPlan | LocationPlanner:
    n_locations = check_count("n_locations", n_locations, 1, MAX_LOCATIONS)
    if isinstance(locations, Locations):
        return WitnessPlan(locations)
    if not (isinstance(locations, str) and locations in ("optimize", "random")):
        raise ValueError(
            f"locations must be 'optimize', 'random' or a Locations; got {locations!r:.60}"
        )
    return LocationPlanner(n_locations, trains=locations == "optimize")


def feature_rows(run: Run[WitnessPlan], n_threads: int) -> FeatureRows | None:
    """Return the tested rows as features, if they are in memory."""
    pair = run.tally.rows
    return FeatureRows(pair, *run.plan.locations._features, n_threads) if pair else None


def located_result(
    statistic: WitnessStatistic, pvalue: PValue, run: Run[WitnessPlan], rng: Seed, n_threads: int
) -> NFSICResult:
    locations, training, tested = run.plan.locations, run.held_out, run.tally.rows
    importance: tuple[dict[str, float], dict[str, float]] = {}, {}
    if training and tested and not statistic.constant_sides:
        sample = tested.draw_rows(max_training_rows(tested.n_columns), check_rng(rng))
        importance = column_importance(tested, sample, locations, n_threads)
    if training and training.leading:
        first, following = (as_batch(*rows, "omit", run.plan.schemas) for rows in training.leading)
        if follows_both_sides(first, following, locations, statistic.moments):
            warn(SORTED_STREAM, SortedStreamWarning)
    result = NFSICResult._of(
        statistic,
        pvalue,
        run.tally.n_omitted,
        df=int(statistic.df),
        n_train=training.n_drawn if training else 0,
        witness=statistic.estimates.witness,
        covariance=statistic.estimates.covariance,
        zscores=statistic.estimates.zscores,
        locations=locations,
        importance_x=importance[0],
        importance_y=importance[1],
    )
    at_hand = training.pair if training else tested
    if at_hand is None or result.pvalue > 0.05:
        return result
    n_rows, leads = result.n_samples + result.n_train, bool(training and training.leading)
    result._hinting(hints_of(far_in_rows(at_hand, n_rows, _test_ranks)))
    return result._keeping(keep_rows(at_hand, n_rows, importance, leads=leads))


def _test_ranks(pair: Pair) -> float:
    """Far values have set the kernels' widths, so a test of ranks judges the other rows.

    Its seed is fixed, so that the caller's generator is left alone.
    """
    rng = np.random.default_rng(0)
    with held_warnings():
        return rdc_on(pair, RANK_FEATURES, PValueMethod(None, rng), rng, 1).log_pvalue
