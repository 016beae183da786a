"""The first and last steps of `independence_test`, for any source of rows."""

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._sources._base import Run
from fsic_fast._data._warnings import warn
from fsic_fast._general._calls._far_in_tests import far_in_grid
from fsic_fast._general._findings._keeping import keep_findings
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._sums._summary import GridPlan
from fsic_fast._general._tail._grid import GridNull, GridStatistic
from fsic_fast._inference._method import PValueMethod
from fsic_fast._inference._reliance import hints_of
from fsic_fast.exceptions import SortedStreamWarning

# A column's mean score is this far from the sample's once about a quarter of the rows lie
# beyond the sample on one side.
SORTED_DRIFT = 0.4
SORTED_STREAM = (
    "the rows that fixed the bins are not typical of the others, as in a sorted stream. The "
    "p-value is valid if the order follows one side alone, but the test loses power, and the "
    "effect size and the pattern may be far off. Shuffle the rows,"
    " or use fsic_fast.io.independence_test on a file"
)


def grid_result(run: Run[GridPlan], method: PValueMethod, n_threads: int) -> DependenceResult:
    plan, (sums, rows) = run.plan, (run.tally.sums, run.tally.rows)
    with single_threaded_blas():
        statistic = GridStatistic(plan.summarise(sums, rows), sums.n_samples)
        null = GridNull(statistic)
        pvalue = method.pvalue(null, n_threads)
    has_drifted = False
    if rows is None:
        # Five standard errors of a mean score, in the sample or in the tested rows.
        chance = 5 / np.sqrt(min(sums.n_samples, *(b.counts[0].sum() for b in plan.bins)))
        if has_drifted := plan.drift(sums) > SORTED_DRIFT + chance:
            warn(SORTED_STREAM, SortedStreamWarning)
    found = None
    if not statistic.constant_sides:
        is_found = pvalue.value <= SIGNIFICANCE
        found = keep_findings(
            statistic,
            plan,
            sums,
            rows,
            null.asymptotic_tail(),
            is_found=is_found,
            has_drifted=has_drifted,
        )
    result = DependenceResult._of(statistic, pvalue, run.tally.n_omitted, kind=None, columns=None)
    reliance = far_in_grid(plan, sums, rows, pvalue.log)
    return result._describing(found)._hinting(hints_of(reliance))
