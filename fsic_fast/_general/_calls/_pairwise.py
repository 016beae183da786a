"""Every column against every column."""

from fsic_fast._data._each_column import as_columns, coded_columns
from fsic_fast._data._indexes import check_indexes
from fsic_fast._data._options import check_choice, check_rng, check_workers
from fsic_fast._data._pair import NAN_POLICIES, check_equal_rows
from fsic_fast._data._row_models import RowsOption, design_inputs, vouches
from fsic_fast._general._calls._screening import screen_in_memory
from fsic_fast._general._calls._screening_with_design import screen_with_design
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._typing import Data, NanPolicy, Seed


def pairwise(
    x: Data,
    y: Data = None,
    *,
    given: Data = None,
    rows: RowsOption = None,
    nan_policy: NanPolicy = "omit",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> PairwiseResult:
    """Test each column of x against each column of y, or against each other column of x.

    It finds trends, bends, changes of spread and slow waves, and any difference between
    categories.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        Tables with the same rows. Columns may be numbers, booleans, dates, categories
        or text. One that cannot be tested gets an entry in the result's `reasons`.
    given : array_like or frame, optional
        Columns to control for, as for `independence_test`. Each column is fitted once.
    rows : "independent", TimeSeries or Groups, optional
        How the rows depend on one another, as for `independence_test`. By default the
        test looks for an order and for copies, and allows for them pair by pair.
    nan_policy : {"omit", "raise"}
        With ``"omit"``, each pair uses the rows where both columns are present.
    progress : bool
        Show a progress bar. Needs tqdm, from the ``files`` extra.
    rng : int or numpy.random.Generator, optional
        Accepted as by the other tests; nothing here is random.
    workers : int, optional
        The number of threads. It never changes the result.

    Returns
    -------
    PairwiseResult

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import pairwise
    >>> table = np.random.default_rng(0).standard_normal((500, 4))
    >>> table[:, 3] = np.abs(table[:, 0])
    >>> np.argwhere(pairwise(table).qvalue < 0.01).tolist()
    [[0, 3], [3, 0]]
    """
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    n_threads, _ = check_workers(workers), check_rng(rng)
    sources = [as_columns(x, "x")] if y is None else [as_columns(x, "x"), as_columns(y, "y")]
    check_equal_rows(sources[0].n_rows, sources[-1].n_rows)
    check_indexes({"x": x, "y": y, **design_inputs(given, rows)})
    if options := DesignOptions.of(given, rows, sources[0].n_rows, nan_policy, x, y):
        design = Design.of(options, coded_columns(*sources))
        return screen_with_design(sources, design, nan_policy, n_threads, progress)
    return screen_in_memory(sources, vouches(rows), nan_policy, n_threads, progress)
