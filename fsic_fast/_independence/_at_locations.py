"""What `nfsic` and `fsic` share: find the locations, make the pass, conclude."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

from fsic_fast._inference._conclude import conclude
from fsic_fast._inference._importance import column_importance
from fsic_fast._inference._null import Calibration, Method
from fsic_fast._inference._random_locations import draw_locations
from fsic_fast._inference._results import NFSICResult
from fsic_fast._inference._search._optimize import (
    check_train_size,
    draw_training_rows,
    most_training_rows,
    search,
)
from fsic_fast._inference._witness_null import Replay, WitnessNull
from fsic_fast._input._options import check_count, check_rng, check_workers
from fsic_fast._input._pair import Pair, as_pair
from fsic_fast._typing import Data, NanPolicy, Seed
from fsic_fast._values._features import feature_blocks
from fsic_fast._values._locations import MAX_LOCATIONS, Locations, check_locations_option
from fsic_fast._values._moments import Moments, final_moments


def run_at_locations(
    x: Data,
    y: Data,
    make_null: Callable[[Moments, Replay], WitnessNull],
    locations: Locations | Literal["optimize", "random"],
    n_locations: int,
    train_size: float,
    method: Method,
    nan_policy: NanPolicy,
    rng: Seed,
    workers: int | None,
) -> NFSICResult:
    n_locations = check_count("n_locations", n_locations, 1, MAX_LOCATIONS)
    n_threads = check_workers(workers)
    if rng is not None:
        rng = check_rng(rng)
    calibration = Calibration.of(method, rng)

    train_size = check_train_size(train_size)

    def test(pair: Pair, locations: Locations) -> NFSICResult:
        moments = final_moments(pair, *locations._features, n_threads)
        replay = partial(feature_blocks, pair, *locations._features, n_threads)
        null = make_null(moments, replay)
        return conclude(null, locations, calibration, n_omitted=pair.n_omitted, n_threads=n_threads)

    if isinstance(locations, Locations):
        return test(as_pair(x, y, nan_policy, locations._schemas), locations)
    check_locations_option(locations)
    pair, rng = as_pair(x, y, nan_policy), check_rng(rng)
    if locations == "random":
        return test(pair, draw_locations(pair, n_locations, rng))

    training = draw_training_rows(pair, train_size, rng)
    pair = pair.coded_on(training)
    held_out = pair.without(training)
    tuned = search(pair, training, n_locations, rng, n_threads, n_tested=held_out.n_samples)
    result = test(held_out, tuned)
    if result.method == "constant":
        return replace(result, n_train=len(training))
    sample = held_out.draw_rows(most_training_rows(pair.n_columns), rng)
    left, right = column_importance(held_out, sample, tuned, n_threads)
    return replace(result, n_train=len(training), importance_x=left, importance_y=right)
