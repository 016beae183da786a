"""One test in each group of rows."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from fsic_fast._data._frames import library_of
from fsic_fast._data._groups import as_groups
from fsic_fast._data._inputs import Inputs
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._options import check_rng, check_workers
from fsic_fast._data._pair import BadValueError, Pair, as_batch
from fsic_fast._data._progress import tracked
from fsic_fast._data._row_models import RowsOption, design_inputs, vouches
from fsic_fast._data._warnings import Notice, warn
from fsic_fast._general._calls._far_in_tests import hints_of_groups
from fsic_fast._general._calls._group_tests import GroupTests
from fsic_fast._general._calls._weighing import weighed
from fsic_fast._general._calls._with_design import check_method
from fsic_fast._general._design import DesignOptions
from fsic_fast._general._results._groupwise import GroupwiseResult
from fsic_fast._inference._far_words import some_of
from fsic_fast._inference._method import Method, PValueMethod
from fsic_fast._inference._qvalues import qvalues
from fsic_fast._typing import Data, Indices, NanPolicy, Seed
from fsic_fast.exceptions import FSICWarning, PooledLabelsWarning


def groupwise(
    x: Data,
    y: Data,
    groups: Data,
    *,
    given: Data = None,
    rows: RowsOption = None,
    weights: Data = None,
    counts: Data = None,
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
    given, rows, weights, counts, method
        As for `independence_test`, within each group. A group's rows keep their order, so with
        ``rows=TimeSeries()`` each group is a series of its own.
    nan_policy : {"omit", "raise", "label"}
        What to do with rows that have a missing value, or no group. With ``"label"``, "missing" is
        one more value of its column, and only the rows with no group are dropped.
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
    with weighed(Inputs((x, y, groups), given, rows, weights, counts)) as inputs:
        return _test_groups(inputs, chosen, nan_policy, n_threads, progress)


def _test_groups(
    inputs: Inputs, chosen: PValueMethod, nan_policy: NanPolicy, n_threads: int, progress: bool
) -> GroupwiseResult:
    (x, y, groups), given, rows, weights, counts = inputs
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
    if options := DesignOptions.of(given, rows, pair.x.n_rows, nan_policy, weights=weights):
        check_method(chosen)
    tests = GroupTests(pair, codes, len(labels), options, vouches(rows) or chosen.permutes, chosen)
    if counts is not None:
        tests.count_rows(inputs._replace(sides=(x, y)), nan_policy)
    for _ in tracked(tests.run(n_threads), progress, "group", len(labels), int):
        pass

    pvalue = np.exp(tests.log_pvalues)
    keys = list(labels) if labels.dtype.kind in "mM" else labels.tolist()
    _warn_once({keys[group]: own for group, own in sorted(tests.notices.items())})
    return GroupwiseResult(
        groups=labels,
        statistic=tests.statistics,
        pvalue=pvalue,
        log_pvalue=tests.log_pvalues,
        qvalue=(qvalue := qvalues(pvalue, is_symmetric=False)),
        n_samples=tests.n_samples,
        n_omitted=int((len(codes) if counts is None else counts.sum()) - tests.n_samples.sum()),
        reasons={keys[group]: own for group, own in sorted(tests.reasons.items())},
        _found=tests.found,
        _hints=hints_of_groups(labels, qvalue, tests.found),
        _row_models=tests.row_models,
        _inflation=tests.inflation,
        _lags=tests.lags,
        _backend=library_of(groups, x, y),
    )


def _refuse_gaps(pair: Pair, codes: Indices) -> None:
    if len(pair.x.missing_rows()) or len(pair.y.missing_rows()):
        pair.refuse_missing_value()
    if codes.min(initial=0) < 0:
        raise BadValueError("groups", int(codes.argmin()), "column 0", True)


def _warn_once(notices: dict[Any, list[Notice]]) -> None:
    """Give one warning for each cause, in the words of the first group that has it."""
    causes: dict[type[FSICWarning], tuple[str, list[Any]]] = {}
    for label, own in notices.items():
        for message, category in own:
            causes.setdefault(category, (message, []))[1].append(label)
    for category, (message, groups) in causes.items():
        warn(f"in group{'s' * (len(set(groups)) > 1)} {some_of(groups)}: {message}", category)
