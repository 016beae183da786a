"""Locations that are drawn from the rows."""

from fsic_fast._data._options import check_count, check_rng
from fsic_fast._data._pair import as_pair
from fsic_fast._published._features._kernels import KernelLike
from fsic_fast._published._features._locations import MAX_LOCATIONS, Locations
from fsic_fast._published._features._random_locations import draw_locations
from fsic_fast._typing import Data, NanPolicy, Seed


def random_locations(
    x: Data,
    y: Data,
    *,
    n_locations: int = 10,
    kernel_x: KernelLike | None = None,
    kernel_y: KernelLike | None = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
) -> Locations:
    """Draw locations from the rows of x and, separately, from the rows of y.

    The draw never sees how the rows are paired, so the same rows may then be tested.

    Parameters
    ----------
    x, y : array_like or frame
        Paired observations, one in each row.
    n_locations : int
        J, from 1 to 256.
    kernel_x, kernel_y : kernel, optional
        By default a `Gaussian` with the median distance as its width, after each
        column is scaled by its spread.
    nan_policy : {"raise", "omit"}
        What to do with rows that have a missing value. Only the rows that are
        drawn are sure to be checked.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    Locations

    Examples
    --------
    >>> from fsic_fast import datasets, nfsic, random_locations
    >>> x, y = datasets.make_sin(1000, rng=0)
    >>> nfsic(x, y, locations=random_locations(x, y, rng=0), rng=0).pvalue < 0.001
    True
    """
    n_locations = check_count("n_locations", n_locations, 1, MAX_LOCATIONS)
    pair = as_pair(x, y, nan_policy)
    return draw_locations(pair, n_locations, check_rng(rng), kernel_x, kernel_y)
