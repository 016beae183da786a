"""Every column against every column."""

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._memory import memory_limit
from fsic_fast._input._each_column import ColumnSource, as_columns
from fsic_fast._input._frames import warn_if_indexes_disagree
from fsic_fast._input._options import check_choice, check_rng, check_workers
from fsic_fast._input._pair import NAN_POLICIES, check_enough_rows, check_equal_rows
from fsic_fast._nulls._qvalues import qvalues
from fsic_fast._results._pairwise import PairwiseResult
from fsic_fast._statistics._pairs._ordered import join_ordered
from fsic_fast._statistics._pairs._prepare import prepare
from fsic_fast._statistics._pairs._tiles import all_pairs
from fsic_fast._typing import Data, NanPolicy, Seed

BYTES_PER_PAIR, BYTES_PER_VALUE = 56, 20


def pairwise(
    x: Data,
    y: Data = None,
    *,
    nan_policy: NanPolicy = "omit",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> PairwiseResult:
    """Test each column of x against each column of y, or against each other column of x.

    It finds trends, bends, changes of spread and slow waves, and any difference between
    categories. Rows must be independent of one another, and each test is unconditional.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        Tables with the same rows. Columns may be numbers, booleans, dates, categories
        or text. One that cannot be tested gets an entry in the result's `reasons`.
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
    check_enough_rows(sources[0].n_rows, 0)
    warn_if_indexes_disagree(x, y)
    _check_memory(sources)

    patterns: dict[bytes, int] = {}
    sides = [prepare(source, nan_policy, patterns) for source in sources]
    with single_threaded_blas():
        tests = all_pairs(sides[0], sides[-1], n_threads, progress)
    statistic, effect_size, n_samples = join_ordered(tests, sides[0], sides[-1])
    names = [source.schema.source_labels(source.side) for source in sources]
    reasons = {names[0][index]: reason for index, reason in sides[0].reasons.items()}
    if y is not None:
        for index, reason in sides[1].reasons.items():
            name = names[1][index]
            reasons[f"{name} (of y)" if name in names[0] else name] = reason
    del sides

    log_pvalue = np.negative(statistic)
    pvalue = np.exp(np.minimum(log_pvalue, 0, out=log_pvalue))
    return PairwiseResult(
        statistic=statistic,
        pvalue=pvalue,
        log_pvalue=log_pvalue,
        qvalue=qvalues(pvalue, is_symmetric=y is None),
        effect_size=effect_size,
        n_samples=n_samples,
        columns_x=names[0],
        columns_y=names[-1],
        reasons=reasons,
        _is_symmetric=y is None,
        _backend=sources[0].backend or sources[-1].backend or "pandas",
    )


def _check_memory(sources: list[ColumnSource]) -> None:
    widths = [source.schema.width for source in sources]
    needed = BYTES_PER_PAIR * widths[0] * widths[-1] + BYTES_PER_VALUE * sources[0].n_rows * sum(
        widths
    )
    if needed > memory_limit():
        raise MemoryError(
            f"{widths[0]:,} × {widths[-1]:,} pairs of {sources[0].n_rows:,} rows need "
            f"{needed / 1e9:,.0f} GB, and there are {memory_limit() / 1e9:,.0f} GB; "
            "test a part of the columns at a time, with pairwise(part, x)"
        )
