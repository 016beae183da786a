"""`independence_test` with nothing given, for any source of rows."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import MIN_ROWS, Pair
from fsic_fast._data._row_dependence._observation import Observation, pairs_in_doubt
from fsic_fast._data._schema import Schema
from fsic_fast._data._sources._base import Run, Tally
from fsic_fast._data._tables import CodeTable
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._calls._concluding import Describe, Evidence, conclude
from fsic_fast._general._calls._far_in_tests import far_in_grid
from fsic_fast._general._calls._small_tests import SmallTests
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._keeping import keep_findings
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._general._sums._readings import Readings, plan_readings
from fsic_fast._general._sums._summary import GridPlan
from fsic_fast._general._tail._grid import GridNull, GridStatistic
from fsic_fast._general._tail._verdicts import Verdict, joined, joined_log_evalue
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import Floats
from fsic_fast.exceptions import SortedStreamWarning

# A column's mean score is this far from the sample's once about a quarter of the rows lie
# beyond the sample on one side.
SORTED_DRIFT = 0.4
UNTYPICAL_SAMPLES = (
    "the samples that fixed the bins are not typical of the rows, so the test loses power, and the "
    "effect size and the pattern may be far off. Build the accumulator from rows from all over"
)


class GridTest(Verdict):
    """One reading on a grid. Rows that depend on one another cannot be permuted."""

    def __init__(
        self,
        plan: GridPlan,
        sums: Any,
        rows: Pair | None,
        inflation: float,
        method: PValueMethod,
        n_threads: int,
    ) -> None:
        self._plan, self._sums, self._rows, self.n_samples = plan, sums, rows, sums.n_samples
        self._grid = GridStatistic(plan.summarise(sums, rows), sums.n_samples, inflation)
        method = method if inflation == 1 else PValueMethod("asymptotic", None)
        self.statistic, self.pvalue = (
            self._grid.value,
            method.pvalue(GridNull(self._grid), n_threads),
        )
        self.has_drifted = False
        if rows is None:
            # Five standard errors of a mean score, in the sample or in the tested rows.
            chance = 5 / np.sqrt(min(sums.n_samples, *(b.counts[0].sum() for b in plan.bins)))
            self.has_drifted = plan.drift(sums) > SORTED_DRIFT + chance

    def findings(self, log_pvalue: float) -> Findings:
        is_found, grid = log_pvalue <= math.log(SIGNIFICANCE), self._grid
        if self.pvalue.method == "permutation":  # The closed form goes on where permutations end.
            log_pvalue = GridNull(grid).asymptotic_tail()
        if grid.inflation > 1:  # The lead is that of the rows as they are.
            grid = GridStatistic(grid.summary, grid.n_samples)
        return keep_findings(
            grid,
            self._plan,
            self._sums,
            self._rows,
            log_pvalue,
            is_found=is_found,
            has_drifted=self.has_drifted,
        )

    def log_evalue(self) -> float:
        return 0.0 if self._grid.constant_sides else self._grid.log_evalue()

    @property
    def plain_log_pvalue(self) -> float:
        """That of independent rows."""
        if self._grid.inflation == 1:
            return self.pvalue.log
        return GridNull(GridStatistic(self._grid.summary, self.n_samples)).asymptotic_tail()


class _SortedStream(Verdict):
    """The first rows of a sorted stream give poor bins. Its evenly spaced rows get their own."""

    def __init__(self, whole: GridTest, spaced: Pair, *options: Any) -> None:
        with held_warnings():
            plan = plan_grid(spaced, spaced, spaced.n_samples)
            self._spaced = GridTest(plan, plan.sums(spaced, 1, will_merge=False), spaced, *options)
        self._whole, self.n_samples = whole, whole.n_samples
        self.statistic, self.pvalue, _ = joined([(0.5, whole), (0.5, self._spaced)])

    def log_evalue(self) -> float:
        return joined_log_evalue([(0.5, self._whole), (0.5, self._spaced)])

    def findings(self, log_pvalue: float) -> Findings:
        if (
            self._spaced.pvalue.log > max(log_pvalue, math.log(SIGNIFICANCE))
            or self._spaced.pvalue.method == "constant"
        ):
            return self._whole.findings(log_pvalue)
        found = self._spaced.findings(log_pvalue)
        worth = self._spaced.n_samples / self.n_samples if found.scores else 1
        return replace(found, kept=found.kept._replace(n_samples=self.n_samples), row_worth=worth)


def grid_result(
    run: Run[Readings],
    method: PValueMethod,
    n_threads: int,
    describe: Describe = Describe.ALWAYS,
    observation: Observation | None = None,
) -> DependenceResult:
    """An `observation` takes the place of what the run's own rows show."""
    plan, sums, rows = run.plan, run.tally.sums, run.tally.rows
    with single_threaded_blas():
        observation = observation or plan.observe(sums, rows, n_threads)
        options = observation.most_inflation, method, n_threads
        grid = GridTest(plan.grid, sums.grids[0], rows, *options)
        main: Verdict = grid
        if grid.has_drifted and plan.is_saved:
            warn(UNTYPICAL_SAMPLES, SortedStreamWarning)
        elif grid.has_drifted and (spaced := plan.spaced_rows(sums)).n_samples >= MIN_ROWS:
            main = _SortedStream(grid, spaced, *options)
        of_ids: list[tuple[float, Verdict]] = []
        for reading, own in zip(plan.of_ids, sums.grids[1:], strict=True):
            with held_warnings():
                test = GridTest(reading.plan, own, rows and reading.rows(rows), *options)
            test.reads_y_as_ids = bool(reading.side)
            of_ids += [(reading.ids.weight, test)] * (test.pvalue.method != "constant")
        schemas = plan.watched_schemas() if observation.order else ()
        evidence = Evidence(main, of_ids, observation, schemas, None)
        result = conclude(evidence, run.tally.n_omitted, describe)
    if result.pvalue > SIGNIFICANCE:
        return result
    return result._relying(far_in_grid(plan.grid, sums.grids[0], rows, grid.plain_log_pvalue))


def small_tests(pair: Pair, is_vouched: bool, method: PValueMethod) -> SmallTests:
    return SmallTests((pair.x.schema, pair.y.schema), is_vouched, method.method == "asymptotic")


def small_result(
    values: Floats,
    schemas: tuple[Schema, Schema],
    statistic: float,
    log_pvalue: float,
    n_omitted: int,
) -> DependenceResult:
    """The result keeps the `values`, of shape (2, rows), until it is asked for its findings."""

    def find() -> Findings:
        x, y = map(CodeTable, "xy", values[:, :, None], schemas)
        pair = Pair(x, y, np.empty(0, np.int64), 0)
        with single_threaded_blas():
            plan = plan_grid(pair, pair, pair.n_samples)
            sums, method = plan.sums(pair, 1, will_merge=False), PValueMethod("asymptotic", None)
            test = GridTest(plan, sums, pair, 1, method, 1)
            return replace(test.findings(log_pvalue), log_evalue=test.log_evalue())

    result = DependenceResult(
        statistic=statistic,
        pvalue=math.exp(log_pvalue),
        log_pvalue=log_pvalue,
        n_samples=values.shape[1],
        n_omitted=n_omitted,
        method="asymptotic",
        kind=None,
        columns=None,
        row_model="independent",
    )
    return result._deferring(find)


def run_in_memory(
    pair: Pair,
    is_vouched: bool,
    method: PValueMethod,
    n_threads: int,
    describe: Describe = Describe.ALWAYS,
) -> DependenceResult:
    tests = small_tests(pair, is_vouched, method)
    if tests.suit(pair.n_samples) and not method.permutes and (result := _run_small(pair, tests)):
        return result
    return run_in_steps(pair, is_vouched, method, n_threads, describe)


def _run_small(pair: Pair, tests: SmallTests) -> DependenceResult | None:
    values = np.array(list(pair.coded_columns()))
    if pair.n_omitted:
        # A period shows only while the gaps keep their places.
        if not tests.is_vouched and pairs_in_doubt(values, tests.is_label):
            return None
        values = values.take(pair.kept_rows(), axis=1)
    statistic, log_pvalue = (own.item() for own in tests.run(values[:, None]))
    if math.isnan(log_pvalue):
        return None
    return small_result(values, tests.schemas, statistic, log_pvalue, pair.n_omitted)


def run_in_steps(
    pair: Pair, is_vouched: bool, method: PValueMethod, n_threads: int, describe: Describe
) -> DependenceResult:
    return grid_result(summed(pair, is_vouched, n_threads), method, n_threads, describe)


def summed(pair: Pair, is_vouched: bool, n_threads: int) -> Run[Readings]:
    plan = plan_readings(pair, pair, pair.n_samples, is_vouched, n_threads)
    return Run(plan, Tally(plan.sums(pair, n_threads, will_merge=False), pair.n_omitted, pair))
