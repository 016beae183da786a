"""Dask arrays and frames. Needs the ``dask`` extra."""

from typing import Literal

from fsic_fast._api._nfsic import nfsic_on
from fsic_fast._features._locations import Locations
from fsic_fast._results._single import NFSICResult
from fsic_fast._sources._dask import DaskSource
from fsic_fast._typing import Data, NanPolicy, Seed, Whiten

__all__ = ["nfsic"]


def nfsic(
    x: Data,
    y: Data,
    *,
    locations: Locations | Literal["optimize", "random"] = "optimize",
    n_locations: int = 10,
    whiten: Whiten = "null",
    reg: float | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
) -> NFSICResult:
    """Run `fsic_fast.nfsic` on Dask collections, with one accumulator for each partition.

    It runs on the current ``distributed`` client if there is one, and else on threads.
    The collections are computed up to three times: for the lengths of partitions where
    those are unknown, for training rows, and to test. They must give the same rows in the
    same order each time. Dask's shuffles do not, so tuning persists shuffled columns.

    Parameters
    ----------
    x, y : Dask array, frame or series
        Rows are paired by position. The two may be chunked differently. Columns of one
        frame stay in their rows after any shuffle; sides that are shuffled apart are refused.
    locations, n_locations, whiten, reg, nan_policy, rng
        As for `fsic_fast.nfsic`.

    Returns
    -------
    NFSICResult
    """
    return nfsic_on(DaskSource(x, y, nan_policy), locations, n_locations, whiten, reg, rng, None)
