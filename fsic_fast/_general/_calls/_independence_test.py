"""The test with no settings."""

from fsic_fast._data._inputs import Inputs
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._options import check_choice, check_workers, shared_rng
from fsic_fast._data._pair import NAN_POLICIES, as_pair
from fsic_fast._data._row_models import RowsOption, design_inputs, vouches
from fsic_fast._data._sources._base import Source, run_pass
from fsic_fast._general._calls._disk_design import in_blocks
from fsic_fast._general._calls._on_grids import grid_result, run_in_memory
from fsic_fast._general._calls._weighing import weighed
from fsic_fast._general._calls._with_design import run_with_design
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._sums._readings import ReadingsPlanner
from fsic_fast._inference._method import Method, PValueMethod
from fsic_fast._typing import Data, NanPolicy, Seed


def independence_test(
    x: Data,
    y: Data,
    *,
    given: Data = None,
    rows: RowsOption = None,
    weights: Data = None,
    counts: Data = None,
    method: Method = None,
    nan_policy: NanPolicy = "raise",
    rng: Seed = None,
    workers: int | None = None,
) -> DependenceResult:
    """Test whether x and y are dependent in any way, with nothing to choose.

    It runs NFSIC on grids of features at many scales, on the ranks of all rows, and
    combines the evidence. On independent rows of fractions with nothing given, no increasing map of
    a column changes the result.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        Paired observations, one in each row, of any width. Text and categories are labels. Whole
        numbers that repeat are tested both as amounts and as labels.
    given : array_like or frame, optional
        Up to 500 columns to control for: the test is then of dependence among rows that agree in
        these. Labels are strata or fixed effects, and numbers are fitted. No such test is valid for
        every confounder, so where the fit looks too poor the result is inconclusive.
    rows : "independent", TimeSeries or Groups, optional
        How the rows depend on one another. By default the test looks for an order and for copies,
        and allows for what it finds. ``"independent"`` vouches for the rows. The other two have
        more power than the default; with them, `given` or `weights`, rows cannot be permuted.
    weights : array_like, optional
        Sampling or importance weights, whose scale does not matter. The test is then of the
        population that they stand for. A weight of 0 drops its row.
    counts : array_like, optional
        Whole numbers: each row stands for so many independent rows.
    method : None, "asymptotic" or scipy.stats.PermutationMethod
        None uses a closed form whose size is measured, not proved: down to α = 1e-5, or to 0.01
        with `given` or `rows`. Where that is conservative, it permutes: with rare values, or with
        several columns and under 100 rows.
        A ``PermutationMethod`` gives an exact p-value for the same statistic, and vouches for
        the rows.
    nan_policy : {"raise", "omit", "label"}
        Refuse a missing value, drop its row, or take "missing" as one more value of its column.
    rng : int or numpy.random.Generator, optional
        Draws the permutations.
    workers : int, optional
        The number of threads; by default all that are available. It never changes the result.

    Returns
    -------
    DependenceResult
        Its statistic is minus the logarithm of the harmonic mean of the features' p-values.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import independence_test
    >>> x = np.random.default_rng(0).standard_normal((1000, 20))
    >>> y = x[:, 7] ** 2 + np.random.default_rng(1).standard_normal(1000)
    >>> independence_test(x, y, rng=0).columns
    ('x[7]', 'y')
    """
    inputs = Inputs((x, y), given, rows, weights, counts)
    return single_test(inputs, PValueMethod.of(method, rng), nan_policy, check_workers(workers))


def single_test(
    inputs: Inputs, method: PValueMethod, nan_policy: NanPolicy, n_threads: int
) -> DependenceResult:
    if not inputs.is_weighed:  # A loop of small tests would notice the cost of the context.
        return _test_rows(inputs, method, nan_policy, n_threads)
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    with weighed(inputs) as kept:
        if kept.counts is None:
            return _test_rows(kept, method, nan_policy, n_threads)
        if method.permutes:
            raise ValueError(
                f"{kept.counts.sum():,.0f} counted rows are too many to permute; use method=None"
            )
        return in_blocks(kept, nan_policy).test()


def _test_rows(
    inputs: Inputs, method: PValueMethod, nan_policy: NanPolicy, n_threads: int
) -> DependenceResult:
    (x, y), given, rows, weights, _ = inputs
    is_vouched = vouches(rows)
    pair = as_pair(x, y, nan_policy, max_levels=MAX_GENERAL_LEVELS, **design_inputs(given, rows))
    options = DesignOptions.of(given, rows, pair.x.n_rows, nan_policy, x, y, weights=weights)
    if options is None:
        return run_in_memory(pair, is_vouched or method.permutes, method, n_threads)
    return run_with_design(pair, Design.of(options, pair.coded_columns()), method, n_threads)


def independence_test_on(
    source: Source, rows: object, rng: Seed = None, workers: int | None = None
) -> DependenceResult:
    """Run `independence_test` on rows that come in batches."""
    planner = ReadingsPlanner(vouches(rows, is_streamed=True))
    rng, n_threads = shared_rng(rng), check_workers(workers)
    return grid_result(
        run_pass(source, planner, rng, n_threads), PValueMethod(None, rng), n_threads
    )
