"""`independence_test` on rows that depend on one another. All rows are in memory."""

import math
from typing import NamedTuple

import numpy as np

from fsic_fast._api._on_grids import grid_result, plan_grid
from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._cells import harmonic_tail
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._memory import check_memory
from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._features._lines import Columns, as_one_side, is_continuous
from fsic_fast._findings._findings import Findings, Setting
from fsic_fast._findings._keeping import histogram_of
from fsic_fast._findings._lead_of_lines import lead_of_lines, score_sums
from fsic_fast._input._pair import MIN_ROWS, BadValueError, Pair
from fsic_fast._input._tables import CodeTable, Table, dense
from fsic_fast._nulls._design import Design, Versions, paired_rows
from fsic_fast._nulls._method import PValueMethod
from fsic_fast._nulls._permutation import Permutations
from fsic_fast._nulls._row_model import Cells
from fsic_fast._results._dependence import DependenceResult
from fsic_fast._sources._base import Run, Tally

MOST_COLUMNS = 256
# The lines of a side's only column, and of each among several.
DEPTH_ALONE, DEPTH_AMONG_OTHERS = 8, 3
# Each line is held in both versions, with its squares and its coefficients.
BYTES_PER_LINE = 40


class Look(NamedTuple):
    """The test of one version, levels or innovations, at one lag."""

    evidence: float
    version: int
    lag: int
    cells: Cells


def run_with_design(
    pair: Pair, design: Design, method: PValueMethod, n_threads: int
) -> DependenceResult:
    if isinstance(method.method, Permutations):
        raise ValueError(
            "a PermutationMethod would shuffle single rows, which is no valid null with rows=; "
            "use method=None"
        )
    columns = [_whole_columns(pair, table) for table in (pair.x, pair.y)]
    with single_threaded_blas():
        sides = [
            Versions(own, design, DEPTH_ALONE if len(own.values) == 1 else DEPTH_AMONG_OTHERS)
            for own in columns
        ]
        total, best = -math.inf, list[Look]()
        for version, share in enumerate(design.shares):
            x, y = (as_one_side(side.lines(version)) for side in sides)
            for lag in design.model.lags:
                cells = Cells(design.profile(x, 0, lag), design.profile(y, 1, lag))
                if version == lag == 0:
                    is_constant = not (x.weights.any() and y.weights.any())
                    if is_constant or (design.may_be_plain and cells.look_independent()[0, 0]):
                        return _plain(pair, method, n_threads)
                    unlagged = Look(0, 0, 0, cells)
                look = Look(float(cells.evidence()[0, 0]), version, lag, cells)
                total = np.logaddexp(
                    total, look.evidence + math.log(share / len(design.model.lags))
                )
                best[version:] = [max([*best[version:], look], key=lambda look: look.evidence)]
        entropy = design.entropy + float(x.entropies[0] + y.entropies[0])
        log_pvalue = harmonic_tail(max(total, 0), entropy)
        is_found = log_pvalue <= math.log(SIGNIFICANCE)
        look = _to_describe(best, design, entropy) if is_found else unlagged
        found = _describe(pair, sides, design, look, log_pvalue, is_found)
    result = DependenceResult(
        statistic=max(float(total), 0),
        pvalue=math.exp(log_pvalue),
        log_pvalue=log_pvalue,
        n_samples=pair.n_samples,
        n_omitted=pair.n_omitted,
        method="asymptotic",
        kind=None,
        columns=None,
        lag=look.lag,
    )
    return result._describing(found, effective_rows=pair.n_samples / _inflation(unlagged.cells))


def _plain(pair: Pair, method: PValueMethod, n_threads: int) -> DependenceResult:
    plan = plan_grid(pair, pair, pair.n_samples, n_threads)
    tally = Tally(plan.sums(pair, n_threads, will_merge=False), pair.n_omitted, pair)
    return grid_result(Run(plan, tally), method, n_threads)


def _whole_columns(pair: Pair, table: Table) -> Columns:
    """Read a side. A row that misses one of its values misses them all."""
    schema = table.schema
    if schema.width > MOST_COLUMNS:
        raise ValueError(
            f"{table.side} has {schema.width:,} columns; with rows= a side can have {MOST_COLUMNS}"
        )
    n_lines = schema.n_columns + DEPTH_ALONE * schema.width
    check_memory(BYTES_PER_LINE * n_lines * table.n_rows, f"the features of {table.side}")
    values = np.array(dense(table.take_codes(slice(None))).T, order="C")
    if not np.isfinite(values.sum()):
        is_bad = np.isinf(values) if len(pair.skipped) else ~np.isfinite(values)
        for row, column in np.argwhere(is_bad.T)[:1].tolist():
            is_missing = bool(np.isnan(values[column, row]))
            raise BadValueError(table.side, row, schema.describe(column), is_missing)
        values[:, np.isnan(values).any(axis=0)] = np.nan
    is_label = np.zeros(schema.width, bool)
    for column, levels in schema.levels.items():
        is_label[column] = column not in schema.ordered and len(levels) > 2
        values[column] += is_label[column]  # pooled labels have the code −1
    return Columns.of(values, is_label)


def _inflation(cells: Cells) -> float:
    """Return rows over effective rows, for the weightiest cell."""
    return float(cells.inflation[cells.x.groups.weights.argmax(), cells.y.groups.weights.argmax()])


def _to_describe(best: list[Look], design: Design, entropy: float) -> Look:
    """Prefer the levels, which users know, unless only the innovations show the dependence."""
    levels, strongest = best[0], max(best, key=lambda look: look.evidence)
    alone = harmonic_tail(max(levels.evidence - math.log(len(design.model.lags)), 0), entropy)
    is_clear = alone < math.log(SIGNIFICANCE) and levels.lag == strongest.lag
    return levels if is_clear else strongest


def _describe(
    pair: Pair, sides: list[Versions], design: Design, look: Look, log_pvalue: float, is_found: bool
) -> Findings | None:
    """Count the columns that the test points to, as it saw them."""
    tables, n = (pair.x, pair.y), pair.x.n_rows
    lead, chosen, inflation = lead_of_lines(look.cells, (pair.x.schema, pair.y.schema))
    setting = Setting(design.model.innovations_are * look.version, design.controls, look.lag)
    values, schemas, are_continuous = [], [], []
    for index, (side, table, columns) in enumerate(zip(sides, tables, chosen, strict=True)):
        schema, own = table.schema, side.columns.values[columns]
        own -= side.columns.is_label[columns, None]
        ordered = [c for c in columns if c in schema.ordered or c not in schema.levels]
        residuals = ordered if setting.has_residuals else []
        are_continuous.append(bool(design.controls) and is_continuous(own[0]))
        if residuals:
            own[np.isin(columns, residuals)] = 100 * uniform_ranks(
                side.values(look.version)[residuals]
            )
        values.append(own[:, paired_rows(n, index, look.lag)].T)
        schemas.append(schema.part(table.side, columns, as_numbers=residuals))
    incomplete = np.flatnonzero(np.isnan(values[0][:, 0] + values[1][:, 0]))
    if len(values[0]) - len(incomplete) < MIN_ROWS:
        return None
    x, y = map(CodeTable, "xy", values, schemas)
    histogram = histogram_of(Pair(x, y, incomplete, 0))
    if design.controls and not any(are_continuous):
        # The residuals of two discrete columns still show what was taken out of them.
        histogram = histogram._replace(counts=np.zeros_like(histogram.counts))
    row_worth = 1 / max(inflation, _inflation(look.cells))
    scores = score_sums(look.cells)
    return Findings(
        histogram, lead if is_found else None, scores, log_pvalue, row_worth, setting=setting
    )
