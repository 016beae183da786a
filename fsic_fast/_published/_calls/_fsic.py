"""FSIC, the statistic without whitening."""

from typing import Literal

from fsic_fast._data._options import check_workers
from fsic_fast._data._sources._base import run_pass
from fsic_fast._data._sources._memory import MemorySource
from fsic_fast._inference._method import Method, PValueMethod
from fsic_fast._published._calls._at_locations import feature_rows, located_result, plan_locations
from fsic_fast._published._features._locations import Locations
from fsic_fast._published._nulls import FSICNull
from fsic_fast._published._results._nfsic import NFSICResult
from fsic_fast._published._statistics._witness import FSIC
from fsic_fast._typing import Data, NanPolicy, Seed


def fsic(
    x: Data,
    y: Data,
    *,
    locations: Locations | Literal["optimize", "random"] = "random",
    n_locations: int = 10,
    method: Method = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    workers: int | None = None,
) -> NFSICResult:
    """On independent rows, test x and y with the finite set independence criterion, ‖û‖²/J.

    This is `nfsic` without the whitening, so the locations where the kernels vary most
    weigh most. Its closed-form null is a weighted sum of χ². The options and the result
    are those of `nfsic`; ``"optimize"`` trains on half of the rows.

    Examples
    --------
    >>> from fsic_fast import datasets, fsic
    >>> fsic(*datasets.make_sin(1000, rng=0), rng=0).pvalue < 0.001
    True
    """
    n_threads = check_workers(workers)
    chosen, plan = PValueMethod.of(method, rng), plan_locations(locations, n_locations)

    run = run_pass(MemorySource(x, y, nan_policy), plan, chosen.rng, n_threads)
    statistic = FSIC(run.tally.sums, feature_rows(run, n_threads))
    pvalue = chosen.pvalue(FSICNull(statistic), n_threads)
    return located_result(statistic, pvalue, run, rng, n_threads)
