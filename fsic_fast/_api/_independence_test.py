"""The test with no settings."""

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._features._ranks import ranked
from fsic_fast._input._options import check_rng, check_workers
from fsic_fast._input._pair import as_pair
from fsic_fast._nulls._independent_rows import GridNull
from fsic_fast._nulls._method import Method, PValueMethod
from fsic_fast._results._single import DependenceResult
from fsic_fast._statistics._grids._combined import GridStatistic
from fsic_fast._statistics._grids._side import Side
from fsic_fast._typing import Data, NanPolicy, Seed


def independence_test(
    x: Data,
    y: Data,
    *,
    method: Method = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    workers: int | None = None,
) -> DependenceResult:
    """Test whether x and y are dependent in any way, with nothing to choose.

    It runs NFSIC on grids of locations at many scales, on the ranks of all rows, and
    combines the evidence. No increasing map of a column changes the result.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        Paired, independent observations, one in each row, of any width.
    method : None, "asymptotic" or scipy.stats.PermutationMethod
        None permutes small samples, and otherwise uses a closed form whose size is
        measured down to α = 0.001, not proved. A ``PermutationMethod`` gives an exact
        p-value for the same statistic.
    nan_policy, rng, workers
        As for `nfsic`.

    Returns
    -------
    DependenceResult
        Its statistic is minus the logarithm of the combined p-value, before calibration.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import independence_test
    >>> x = np.random.default_rng(0).standard_normal((1000, 20))
    >>> y = x[:, 7] ** 2 + np.random.default_rng(1).standard_normal(1000)
    >>> independence_test(x, y, rng=0).columns
    ('x[7]', 'y')
    """
    n_threads, rng = check_workers(workers), check_rng(rng)
    chosen, pair = PValueMethod.of(method, rng), as_pair(x, y, nan_policy)

    with single_threaded_blas():
        left, right = (Side(ranked(pair, t, np.float32), rng, n_threads) for t in (pair.x, pair.y))
        statistic = GridStatistic(left, right)
        pvalue = chosen.pvalue(GridNull(statistic), n_threads)
    kind, columns = statistic.finding() if pvalue.value <= 0.05 else (None, None)
    return DependenceResult._of(statistic, pvalue, pair.n_omitted, kind=kind, columns=columns)
