"""Runs the tests of `groupwise`: in batches where they are small, and else one by one."""

import copy
import math
from collections.abc import Iterator

import numpy as np

from fsic_fast._core._bins import is_constant
from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._inputs import Inputs
from fsic_fast._data._levels import MAX_LEVELS
from fsic_fast._data._pair import MIN_ROWS, Pair, TooFewRowsError
from fsic_fast._data._tables import dense
from fsic_fast._data._warnings import Notice, held_warnings
from fsic_fast._general._calls._concluding import Describe
from fsic_fast._general._calls._independence_test import single_test
from fsic_fast._general._calls._on_grids import run_in_steps, small_result, small_tests
from fsic_fast._general._calls._with_design import run_with_design
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._row_words import INDEPENDENT, ROW_MODELS
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import Floats, Indices, NanPolicy

# A task takes groups of about this many rows in all, and a batch of small tests that many.
TASK_ROWS, BATCH_ROWS = 2**13, 2**15
# Threads only wait on one another if groups have fewer values than this: Python sets the pace.
THREADED_VALUES = 8000


class GroupTests:
    """`run` fills in an entry for each group."""

    def __init__(
        self,
        pair: Pair,
        codes: Indices,
        n_groups: int,
        options: DesignOptions | None,
        is_vouched: bool,
        method: PValueMethod,
    ) -> None:
        self._pair, self._options = pair, options
        self._is_vouched, self._method = is_vouched, method
        self._is_skipped = np.zeros(len(codes), bool)
        self._is_skipped[pair.skipped] = True
        # Rows of no group come first. A series keeps its gaps as rows.
        places = (codes + 1).astype(np.min_scalar_type(n_groups))
        if not options:
            places[pair.skipped] = 0
        self._order = np.argsort(places, kind="stable")
        ends = places.take(self._order).searchsorted(
            np.arange(n_groups + 1, dtype=places.dtype), "right"
        )
        self._starts, self._sizes = ends[:-1], np.diff(ends)

        self.n_samples = self._sizes.astype(np.int64)
        self.statistics, self.log_pvalues = np.full((2, n_groups), np.nan)
        self.row_models = np.full(n_groups, INDEPENDENT, np.int8)
        self.inflation, self.lags = np.ones(n_groups), np.zeros(n_groups, np.int64)
        # These have entries for only some groups: the first for those with a finding.
        self.found: dict[int, DependenceResult] = {}
        self.reasons: dict[int, str] = {}
        self.notices: dict[int, list[Notice]] = {}
        self._counted: tuple[Inputs, NanPolicy] | None = None

    def count_rows(self, inputs: Inputs, nan_policy: NanPolicy) -> None:
        """Let each row stand for as many as its count says. The groups then run one by one."""
        self._counted = inputs, nan_policy

    def run(self, n_threads: int) -> Iterator[int]:
        """Yield how many more groups are done."""
        is_left = np.ones(len(self._sizes), bool)
        is_plain = not (self._options or self._counted or self._method.permutes)
        for groups in self._batches(n_threads) if is_plain else ():
            is_left[groups] = np.isnan(self.log_pvalues[groups])
            # This thread would else only wait for the next batch.
            if self._sizes[groups[0]] * self._pair.n_columns < THREADED_VALUES:
                self._run_one_by_one(groups[is_left[groups]])
                is_left[groups] = False
            yield int(np.count_nonzero(~is_left[groups]))
        groups = np.flatnonzero(is_left)
        sizes = self._sizes[groups]
        if sizes.sum() * self._pair.n_columns < THREADED_VALUES * len(groups):
            n_threads = 1
        cuts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // TASK_ROWS)) + 1
        tasks = np.split(groups, cuts) if len(groups) else []
        yield from map_in_order(self._run_one_by_one, tasks, n_threads)

    def _batches(self, n_threads: int) -> Iterator[Indices]:
        """Yield the groups of each batch of small tests, once it has run."""
        tests, batches = small_tests(self._pair, self._is_vouched, self._method), []
        by_size = np.argsort(self._sizes, kind="stable")
        for alike in np.split(by_size, np.flatnonzero(np.diff(self._sizes[by_size])) + 1):
            if len(alike) and tests.suit(n := int(self._sizes[alike[0]])):
                batches += np.array_split(alike, -(-len(alike) * n // BATCH_ROWS))
        columns = list(self._pair.coded_columns()) if batches else []

        def run(groups: Indices) -> Indices:
            rows = self._order[self._starts[groups, None] + np.arange(self._sizes[groups[0]])]
            values = np.array([column[rows] for column in columns])
            statistics, logs = self.statistics[groups], self.log_pvalues[groups] = tests.run(values)
            for i in np.flatnonzero(logs <= math.log(SIGNIFICANCE)).tolist():
                self.found[int(groups[i])] = small_result(
                    values[:, i].copy(), tests.schemas, float(statistics[i]), float(logs[i]), 0
                )
            return groups

        return map_in_order(run, batches, n_threads)

    def _run_one_by_one(self, groups: Indices) -> int:
        if not len(groups):
            return 0
        pair, starts, sizes = self._pair, self._starts[groups], self._sizes[groups]
        rows = [
            self._order[start : start + size] for start, size in zip(starts, sizes, strict=True)
        ]
        if max(pair.x.schema.most_levels, pair.y.schema.most_levels) > MAX_LEVELS:
            # Labels that a group lacks would take up its bins.
            parts = [pair.coded_on(own).select(own) for own in rows]
        else:
            # One read serves all groups of a task, as frames are slow to index.
            read = pair.select(np.concatenate(rows))
            ends = zip(sizes.cumsum(), sizes, strict=True)
            parts = [read.select(slice(end - size, end)) for end, size in ends]
        with single_threaded_blas():
            for group, part, own in zip(groups.tolist(), parts, rows, strict=True):
                part.skipped = np.flatnonzero(self._is_skipped[own])
                part.n_omitted = len(part.skipped)
                self.n_samples[group], self.statistics[group] = part.n_samples, np.nan
                try:
                    self._record(group, part, own)
                except TooFewRowsError as error:
                    self.reasons[group] = str(error)
        return len(groups)

    def _record(self, group: int, pair: Pair, rows: Indices) -> None:
        """`pair` holds the group's `rows` of the whole table."""
        if self._counted:
            self.n_samples[group] = np.delete(self._counted[0].counts[rows], pair.skipped).sum()
        if (n := int(self.n_samples[group])) < MIN_ROWS:
            raise TooFewRowsError(
                f"it has {n} complete row{'s' * (n != 1)}, and a test needs {MIN_ROWS}"
            )
        # Each group starts from the same draws, as a single test with this seed would.
        method = copy.deepcopy(self._method) if self._method.method else self._method
        with held_warnings() as notices:
            if self._counted:
                with self._counted[0].in_rows(rows) as own:
                    result = single_test(own, method, self._counted[1], 1)
            elif options := self._options and self._options.in_rows(rows):
                design = Design.of(options, pair.coded_columns())
                result = run_with_design(pair, design, method, 1, Describe.IF_FOUND)
            else:
                result = run_in_steps(pair, self._is_vouched, method, 1, Describe.IF_FOUND)
        self.n_samples[group] = result.n_samples
        if result.method == "constant":
            self.reasons[group] = _constant_sides(pair) or notices[0].message
            return
        self.statistics[group], self.log_pvalues[group] = result.statistic, result.log_pvalue
        self.row_models[group], self.lags[group] = ROW_MODELS.index(result.row_model), result.lag
        self.inflation[group] = result.n_samples / result.effective_rows
        if result.pvalue <= SIGNIFICANCE:
            self.found[group] = result
        if notices:
            self.notices[group] = notices


def _constant_sides(pair: Pair) -> str:
    sides = [
        table.side
        for table in (pair.x, pair.y)
        if all(map(is_constant, *_range_of(dense(table.take_codes(pair.kept_rows())))))
    ]
    return f"{' and '.join(sides)} {'is' if len(sides) == 1 else 'are'} constant" * bool(sides)


def _range_of(block: Floats) -> tuple[Floats, Floats]:
    return block.min(axis=0), block.max(axis=0)
