"""The randomised dependence coefficient."""

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._data._options import check_count, check_rng, check_workers
from fsic_fast._data._pair import Pair, as_pair
from fsic_fast._data._row_dependence._warning import serial_pair, warn_if_serial
from fsic_fast._inference._method import Method, PValueMethod
from fsic_fast._inference._result import IndependenceResult
from fsic_fast._published._features._approximations import draw_features
from fsic_fast._published._features._maps import FeatureRows, cross_moments
from fsic_fast._published._features._ranks import ranked_pair
from fsic_fast._published._nulls import CanonicalNull
from fsic_fast._published._statistics._canonical import CanonicalCorrelation
from fsic_fast._typing import Data, NanPolicy, Seed

# A permutation takes the eigenvalues of a square matrix of this side.
MAX_RDC_COMPONENTS = 256


def rdc(
    x: Data,
    y: Data,
    *,
    n_components: int = 20,
    method: Method = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    workers: int | None = None,
) -> IndependenceResult:
    """On independent rows, test x and y with the randomised dependence coefficient.

    It is that of Lopez-Paz et al. (2013).
    Columns become ranks, and ranks become random Fourier features of median width. The
    statistic is the largest canonical correlation of the two sets of features, in [0, 1].
    No increasing map of a column changes it. It is well above 0 on small independent
    samples, so judge it by its p-value.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        Paired, independent observations, one in each row.
    n_components : int
        The features of each side, from 1 to 256. At most one for every four rows is used.
    method : None, "asymptotic" or scipy.stats.PermutationMethod
        None picks a valid null: the largest root of a Wishart matrix where that holds,
        else permutations, else a conservative tail.
    nan_policy, rng, workers
        As for `nfsic`.

    Returns
    -------
    IndependenceResult

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import rdc
    >>> x = np.random.default_rng(0).uniform(-1, 1, 500)
    >>> round(rdc(x, x**2, rng=0).statistic, 2)
    1.0
    """
    n_components = check_count("n_components", n_components, 1, MAX_RDC_COMPONENTS)
    chosen, pair = PValueMethod.of(method, rng), as_pair(x, y, nan_policy)
    n_threads, rng = check_workers(workers), check_rng(chosen.rng)
    result = rdc_on(pair, n_components, chosen, rng, n_threads)
    warn_if_serial(serial_pair(pair))
    return result


def rdc_on(
    pair: Pair, n_components: int, chosen: PValueMethod, rng: np.random.Generator, n_threads: int
) -> IndependenceResult:
    # With as many features as rows, every pairing would have a correlation of 1.
    count = min(n_components, pair.n_samples // 4)

    with single_threaded_blas():
        ranks = ranked_pair(pair)
        features = draw_features(ranks, (None, None), "fourier", count, rng)
        rows = FeatureRows(ranks, *features, n_threads)
        statistic = CanonicalCorrelation(cross_moments(rows), rows)
        pvalue = chosen.pvalue(CanonicalNull(statistic), n_threads)
    return IndependenceResult._of(statistic, pvalue, pair.n_omitted)
