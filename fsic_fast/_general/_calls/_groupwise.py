"""One test in each group of rows."""

import copy
import math
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._bins import is_constant
from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._frames import library_of
from fsic_fast._data._groups import as_groups
from fsic_fast._data._levels import MAX_GENERAL_LEVELS, MAX_LEVELS
from fsic_fast._data._options import check_rng, check_workers
from fsic_fast._data._pair import MIN_ROWS, BadValueError, Pair, TooFewRowsError, as_batch
from fsic_fast._data._progress import tracked
from fsic_fast._data._row_models import RowsOption, design_inputs, vouches
from fsic_fast._data._tables import dense
from fsic_fast._data._warnings import Notice, held_warnings, warn
from fsic_fast._general._calls._concluding import Describe
from fsic_fast._general._calls._far_in_tests import hints_of_groups
from fsic_fast._general._calls._on_grids import run_in_memory
from fsic_fast._general._calls._with_design import check_method, run_with_design
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._results._groupwise import GroupwiseResult
from fsic_fast._general._results._row_words import INDEPENDENT, ROW_MODELS
from fsic_fast._inference._far_words import some_of
from fsic_fast._inference._method import Method, PValueMethod
from fsic_fast._inference._qvalues import qvalues
from fsic_fast._inference._reliance import Reliance
from fsic_fast._typing import Data, Floats, Indices, NanPolicy, Seed
from fsic_fast.exceptions import FSICWarning, PooledLabelsWarning

# A task takes groups of about this many rows in all.
TASK_ROWS = 2**13
# Threads only wait on one another if groups have fewer values than this: Python sets the pace.
THREADED_VALUES = 8000


def groupwise(
    x: Data,
    y: Data,
    groups: Data,
    *,
    given: Data = None,
    rows: RowsOption = None,
    method: Method = None,
    nan_policy: NanPolicy = "omit",
    progress: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> GroupwiseResult:
    """Run `independence_test` within each group of rows, such as each gene, store or sensor.

    Parameters
    ----------
    x, y : array_like, frame or sparse matrix
        As for `independence_test`.
    groups : array_like
        A label for each row. A group that cannot be tested gets an entry in `reasons`.
    given, rows, method
        As for `independence_test`, within each group. A group's rows keep their order, so with
        ``rows=TimeSeries()`` each group is a series of its own.
    nan_policy : {"omit", "raise"}
        What to do with rows that have a missing value, or no group.
    progress : bool
        Show a progress bar. Needs tqdm, from the ``files`` extra.
    rng : int or numpy.random.Generator, optional
        The source of the permutations, in groups that need them. With a whole number, each
        group's result is that of `independence_test` on its rows with the same number.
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
    n_threads, generator = check_workers(workers), check_rng(rng)
    seed = rng if isinstance(rng, int | np.integer) else int(generator.integers(2**63))
    chosen = replace(PValueMethod.of(method, seed), rng=seed)
    with warnings.catch_warnings():
        # Labels are pooled within each group, and not over the whole table.
        warnings.simplefilter("ignore", PooledLabelsWarning)
        pair = as_batch(
            x,
            y,
            nan_policy,
            max_levels=MAX_GENERAL_LEVELS,
            groups=groups,
            **design_inputs(given, rows),
        )
    labels, codes = as_groups(groups, pair.x.n_rows, "groups")
    if nan_policy == "raise":
        _refuse_gaps(pair, codes)
    # The index of a table of many series is in time order only within each, so it is not checked.
    if options := DesignOptions.of(given, rows, pair.x.n_rows, nan_policy):
        check_method(chosen)
    test, is_skipped = (
        _GroupTest(options, vouches(rows) or chosen.permutes, chosen),
        np.zeros(len(codes), bool),
    )
    # A series keeps its gaps as rows.
    is_skipped[pair.skipped] = True
    if not options:
        codes[is_skipped] = -1
    order, sizes = (
        np.argsort(codes, kind="stable"),
        np.bincount(codes + 1, minlength=len(labels) + 1),
    )
    ends = sizes.cumsum()

    # Labels that a group lacks would take up its bins.
    has_many_labels = max(pair.x.schema.most_levels, pair.y.schema.most_levels) > MAX_LEVELS

    def run(task: Indices) -> list[_Outcome]:
        spans = [slice(ends[i], ends[i + 1]) for i in task]
        if has_many_labels:
            parts = [pair.coded_on(order[span]).select(order[span]) for span in spans]
        else:
            # One read serves all groups of a task, as frames are slow to index.
            first = spans[0].start
            read = pair.select(order[first : spans[-1].stop])
            parts = [read.select(slice(span.start - first, span.stop - first)) for span in spans]
        for part, span in zip(parts, spans, strict=True) if options else ():
            part.skipped = np.flatnonzero(is_skipped[order[span]])
            part.n_omitted = len(part.skipped)
        with single_threaded_blas():
            return [test(part, order[span]) for part, span in zip(parts, spans, strict=True)]

    cuts = np.flatnonzero(np.diff(ends[:-1] // TASK_ROWS)) + 1
    tasks = np.split(np.arange(len(labels)), cuts) if len(labels) else []
    if sizes[1:].sum() * pair.n_columns < THREADED_VALUES * len(labels):
        n_threads = 1
    done = tracked(map_in_order(run, tasks, n_threads), progress, "group", len(labels), len)
    outcomes = [outcome for task in done for outcome in task]

    statistic, log_pvalue = np.array([o[1:3] for o in outcomes]).reshape(-1, 2).T.copy()
    pvalue, n_samples = np.exp(log_pvalue), np.array([o.n_samples for o in outcomes], np.int64)
    keys = list(labels) if labels.dtype.kind in "mM" else labels.tolist()
    _warn_once(keys, outcomes)
    return GroupwiseResult(
        groups=labels,
        statistic=statistic,
        pvalue=pvalue,
        log_pvalue=log_pvalue,
        qvalue=(qvalue := qvalues(pvalue, is_symmetric=False)),
        n_samples=n_samples,
        n_omitted=len(codes) - int(n_samples.sum()),
        reasons={key: o.reason for key, o in zip(keys, outcomes, strict=True) if o.reason},
        _found=[o.found for o in outcomes],
        _hints=hints_of_groups(labels, qvalue, [o.reliance for o in outcomes]),
        _row_models=np.array([o.row_model for o in outcomes], np.int8),
        _inflation=np.array([o.inflation for o in outcomes], float),
        _lags=np.array([o.lag for o in outcomes], np.int64),
        _backend=library_of(groups, x, y),
    )


class _Outcome(NamedTuple):
    n_samples: int
    statistic: float = math.nan
    log_pvalue: float = math.nan
    found: Findings | None = None
    reason: str = ""
    reliance: Reliance | None = None
    lag: int = 0
    row_model: int = INDEPENDENT
    inflation: float = 1
    notices: tuple[Notice, ...] = ()


def _refuse_gaps(pair: Pair, codes: Indices) -> None:
    if len(pair.x.missing_rows()) or len(pair.y.missing_rows()):
        pair.refuse_missing_value()
    if codes.min(initial=0) < 0:
        raise BadValueError("groups", int(codes.argmin()), "column 0", True)


@dataclass(frozen=True)
class _GroupTest:
    """The test of any one group."""

    options: DesignOptions | None
    is_vouched: bool
    method: PValueMethod

    def __call__(self, pair: Pair, rows: Indices) -> _Outcome:
        """`pair` holds the group's `rows` of the whole table."""
        n = pair.n_samples
        if n < MIN_ROWS:
            return _Outcome(
                n, reason=f"it has {n} complete row{'s' * (n != 1)}, and a test needs {MIN_ROWS}"
            )
        # Each group starts from the same draws, as a single test with this seed would.
        method = copy.deepcopy(self.method) if self.method.method else self.method
        try:
            with held_warnings() as notices:
                if self.options:
                    design = Design.of(self.options.in_rows(rows), pair.coded_columns())
                    result = run_with_design(pair, design, method, 1, Describe.IF_FOUND)
                else:
                    result = run_in_memory(pair, self.is_vouched, method, 1, Describe.IF_FOUND)
        except TooFewRowsError as error:
            return _Outcome(n, reason=str(error))
        if result.method == "constant":
            return _Outcome(result.n_samples, reason=_constant_sides(pair) or notices[0].message)
        return _Outcome(
            result.n_samples,
            result.statistic,
            result.log_pvalue,
            result._found if result.pvalue <= SIGNIFICANCE else None,
            reliance=result._reliance,
            lag=result.lag,
            row_model=ROW_MODELS.index(result.row_model),
            inflation=result.n_samples / result.effective_rows,
            notices=tuple(notices),
        )


def _constant_sides(pair: Pair) -> str:
    sides = [
        table.side
        for table in (pair.x, pair.y)
        if all(map(is_constant, *_range_of(dense(table.take_codes(pair.kept_rows())))))
    ]
    return f"{' and '.join(sides)} {'is' if len(sides) == 1 else 'are'} constant" * bool(sides)


def _range_of(block: Floats) -> tuple[Floats, Floats]:
    return block.min(axis=0), block.max(axis=0)


def _warn_once(labels: list[Any], outcomes: list[_Outcome]) -> None:
    """Give one warning for each cause, in the words of the first group that has it."""
    causes: dict[type[FSICWarning], tuple[str, list[Any]]] = {}
    for label, outcome in zip(labels, outcomes, strict=True):
        for message, category in outcome.notices:
            causes.setdefault(category, (message, []))[1].append(label)
    for category, (message, groups) in causes.items():
        warn(f"in group{'s' * (len(set(groups)) > 1)} {some_of(groups)}: {message}", category)
