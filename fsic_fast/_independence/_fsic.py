"""FSIC, the statistic without whitening."""

from typing import Literal

from fsic_fast._independence._at_locations import run_at_locations
from fsic_fast._inference._null import Method
from fsic_fast._inference._results import NFSICResult
from fsic_fast._inference._witness_null import FSICNull
from fsic_fast._typing import Data, NanPolicy, Seed
from fsic_fast._values._locations import Locations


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
    """Test independence with the finite set independence criterion, ‖û‖²/J.

    This is `nfsic` without the whitening, so the locations where the kernels vary most
    weigh most. Its closed-form null is a weighted sum of χ². The options and the result
    are those of `nfsic`; ``"optimize"`` trains on half of the rows.

    Examples
    --------
    >>> from fsic_fast import datasets, fsic
    >>> fsic(*datasets.make_sin(1000, rng=0), rng=0).pvalue < 0.001
    True
    """
    return run_at_locations(
        x, y, FSICNull, locations, n_locations, 0.5, method, nan_policy, rng, workers
    )
