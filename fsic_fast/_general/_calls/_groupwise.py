"""One test in each group of rows."""

import math
import warnings
from typing import NamedTuple

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._frames import library_of
from fsic_fast._data._groups import as_groups
from fsic_fast._data._levels import MAX_GENERAL_LEVELS, MAX_LEVELS
from fsic_fast._data._options import check_rng, check_workers
from fsic_fast._data._pair import MIN_ROWS, BadValueError, Pair, as_batch
from fsic_fast._data._progress import tracked
from fsic_fast._general._calls._far_in_tests import far_in_grid, hints_of_groups
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._keeping import keep_findings
from fsic_fast._general._results._groupwise import GroupwiseResult
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._general._tail._grid import GridNull, GridStatistic
from fsic_fast._inference._method import PValueMethod
from fsic_fast._inference._qvalues import qvalues
from fsic_fast._inference._reliance import Reliance
from fsic_fast._typing import Data, Indices, NanPolicy, Seed
from fsic_fast.exceptions import PooledLabelsWarning

# A task takes groups of about this many rows in all.
TASK_ROWS = 2**13
# Threads only wait on one another if groups have fewer values than this: Python sets the pace.
THREADED_VALUES = 8000


def groupwise(
    x: Data,
    y: Data,
    groups: Data,
    *,
    nan_policy: NanPolicy = "omit",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> GroupwiseResult:
    """Run `independence_test` within each group of rows, such as each gene, store or sensor.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        As for `independence_test`. Within a group, rows must be independent of one another.
    groups : array_like
        A label for each row. A group that cannot be tested gets an entry in `reasons`.
    nan_policy : {"omit", "raise"}
        What to do with rows that have a missing value, or no group.
    progress : bool
        Show a progress bar. Needs tqdm, from the ``files`` extra.
    rng : int or numpy.random.Generator, optional
        The source of the permutations, in groups that need them.
    workers : int, optional
        The most threads to use. It never changes the result.

    Returns
    -------
    GroupwiseResult

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast import groupwise
    >>> x, noise = np.random.default_rng(0).standard_normal((2, 3000))
    >>> store = np.arange(3000) % 10
    >>> result = groupwise(x, noise + (store == 7) * x**2, store)
    >>> result.groups[result.qvalue < 0.01].tolist()
    [7]
    """
    n_threads, seed = check_workers(workers), int(check_rng(rng).integers(2**63))
    with warnings.catch_warnings():
        # Labels are pooled within each group, and not over the whole table.
        warnings.simplefilter("ignore", PooledLabelsWarning)
        pair = as_batch(x, y, nan_policy, max_levels=MAX_GENERAL_LEVELS, groups=groups)
    labels, codes = as_groups(groups, pair.x.n_rows, "groups")
    if nan_policy == "raise":
        _refuse_gaps(pair, codes)
    codes[pair.skipped] = -1
    order, sizes = (
        np.argsort(codes, kind="stable"),
        np.bincount(codes + 1, minlength=len(labels) + 1),
    )
    n_omitted, ends, sizes = int(sizes[0]), sizes.cumsum(), sizes[1:]

    # Labels that a group lacks would take up its bins.
    has_many_labels = max(pair.x.schema.most_levels, pair.y.schema.most_levels) > MAX_LEVELS

    def run(task: Indices) -> list[_Outcome]:
        spans = [slice(ends[i], ends[i + 1]) for i in task]
        if has_many_labels:
            parts = [pair.coded_on(order[span]).select(order[span]) for span in spans]
        else:
            # One read serves all groups of a task, as frames are slow to index.
            first = spans[0].start
            rows = pair.select(order[first : spans[-1].stop])
            parts = [rows.select(slice(span.start - first, span.stop - first)) for span in spans]
        with single_threaded_blas():
            return [_test(part, (seed, i)) for part, i in zip(parts, task.tolist(), strict=True)]

    cuts = np.flatnonzero(np.diff(ends[:-1] // TASK_ROWS)) + 1
    tasks = np.split(np.arange(len(labels)), cuts) if len(labels) else []
    if sizes.sum() * pair.n_columns < THREADED_VALUES * len(labels):
        n_threads = 1
    done = tracked(map_in_order(run, tasks, n_threads), progress, "group", len(labels), len)
    outcomes = [outcome for task in done for outcome in task]

    statistic, log_pvalue = np.array([o[:2] for o in outcomes]).reshape(-1, 2).T.copy()
    pvalue = np.exp(log_pvalue)
    keys = list(labels) if labels.dtype.kind in "mM" else labels.tolist()
    return GroupwiseResult(
        groups=labels,
        statistic=statistic,
        pvalue=pvalue,
        log_pvalue=log_pvalue,
        qvalue=(qvalue := qvalues(pvalue, is_symmetric=False)),
        n_samples=sizes,
        n_omitted=n_omitted,
        reasons={key: o.reason for key, o in zip(keys, outcomes, strict=True) if o.reason},
        _found=[o.found for o in outcomes],
        _hints=hints_of_groups(labels, qvalue, [o.reliance for o in outcomes]),
        _backend=library_of(groups, x, y),
    )


class _Outcome(NamedTuple):
    statistic: float = math.nan
    log_pvalue: float = math.nan
    found: Findings | None = None
    reason: str = ""
    reliance: Reliance | None = None


def _refuse_gaps(pair: Pair, codes: Indices) -> None:
    if len(pair.x.missing_rows()) or len(pair.y.missing_rows()):
        pair.refuse_bad_value()
    if codes.min(initial=0) < 0:
        raise BadValueError("groups", int(codes.argmin()), "column 0", True)


def _test(pair: Pair, seed: tuple[int, int]) -> _Outcome:
    n = pair.n_samples
    if n < MIN_ROWS:
        return _Outcome(
            reason=f"it has {n} complete row{'s' * (n != 1)}, and a test needs {MIN_ROWS}"
        )
    try:
        plan = plan_grid(pair, pair, n)
        sums = plan.sums(pair, 1, will_merge=False)
        statistic = GridStatistic(plan.summarise(sums, pair), n)
    except BadValueError as error:
        return _Outcome(reason=f"{error.side} has an infinite value")
    if sides := statistic.constant_sides:
        return _Outcome(
            reason=f"{' and '.join(sides)} {'is' if len(sides) == 1 else 'are'} constant"
        )
    null = GridNull(statistic)
    pvalue, found = PValueMethod(None, seed).pvalue(null, 1), None
    if pvalue.value <= SIGNIFICANCE:
        found = keep_findings(statistic, plan, sums, pair, null.asymptotic_tail(), is_found=True)
    reliance = far_in_grid(plan, sums, pair, pvalue.log)
    return _Outcome(statistic.value, pvalue.log, found, reliance=reliance)
