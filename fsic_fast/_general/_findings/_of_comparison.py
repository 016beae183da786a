"""What a test with `given` or `rows` keeps, so that its findings can be worked out later."""

from dataclasses import replace

import numpy as np

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._data._pair import MIN_ROWS, Pair
from fsic_fast._data._tables import CodeTable, Table
from fsic_fast._general._features._lines import is_continuous
from fsic_fast._general._findings._findings import Findings, Setting
from fsic_fast._general._findings._keeping import histogram_of
from fsic_fast._general._findings._lead_of_lines import (
    lead_of_lines,
    leading_cell,
    line_correlations,
    score_sums,
)
from fsic_fast._general._findings._pattern import Shape
from fsic_fast._general._findings._scatter import Scatter
from fsic_fast._general._rows._comparison import Comparison, Look
from fsic_fast._general._rows._design import Design, Versions, paired_rows
from fsic_fast._general._rows._line_cells import Cells


def _weightiest(cells: Cells) -> tuple[int, int]:
    """Return the cell of a trend."""
    return int(cells.x.groups.weights.argmax()), int(cells.y.groups.weights.argmax())


def trend_inflation(cells: Cells, *, is_plain: bool = False) -> float:
    """Return rows over effective rows. The blocks' noisy estimate counts only beyond chance."""
    cell = _weightiest(cells)
    inflation, scatter = 1 if is_plain else float(cells.inflation[cell]), Scatter.of(cells, *cell)
    return scatter.inflation if scatter and scatter.exceeds(inflation) else inflation


def block_inflation(cells: Cells, cell: tuple[int, int]) -> float:
    scatter = Scatter.of(cells, *cell)
    return scatter.for_interval if scatter else 1


def findings_of(
    tables: tuple[Table, Table],
    sides: list[Versions],
    design: Design,
    look: Look,
    comparison: Comparison,
) -> Findings | None:
    """Count the columns that the test points to, as it saw them."""
    n, log_pvalue, is_found = tables[0].n_rows, comparison.log_pvalue, comparison.is_found
    cell = leading_cell(look.cells)
    lead, chosen = lead_of_lines(look.cells, cell, (tables[0].schema, tables[1].schema))
    setting = Setting(
        design.model.innovations_are if look.version else "", design.controls, look.lag
    )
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
    is_complete = ~np.isnan(values[0].sum(axis=1) + values[1].sum(axis=1))
    if np.count_nonzero(is_complete) < MIN_ROWS:
        return None
    if strata := look.cells.x.strata:
        # A row that is alone in its stratum has no residual.
        is_paired = is_complete & (strata.sums(is_complete.astype(float)) > 1)[strata.codes]
        is_complete = is_paired if np.count_nonzero(is_paired) >= MIN_ROWS else is_complete
    x, y = map(CodeTable, "xy", values, schemas)
    histogram = histogram_of(Pair(x, y, np.flatnonzero(~is_complete), 0))
    if design.controls and not any(are_continuous):
        # The residuals of two discrete columns still show what was taken out of them.
        histogram = histogram._replace(counts=np.zeros_like(histogram.counts))
    inflation = max(look.cells.inflation[own] for own in (cell, _weightiest(look.cells)))
    row_worth = float(1 / inflation / np.ravel(look.cells.leverage_factor)[0])
    found = Findings(
        histogram,
        lead if is_found else None,
        score_sums(look.cells),
        log_pvalue,
        row_worth,
        setting=setting,
        block_inflation=block_inflation(look.cells, cell),
    )
    if look.is_modified:
        lead = lead._replace(shape=Shape.MODIFIED, is_one_column=(True, True))
        return replace(found, lead=lead, scores=None, of_lines=())
    if design.controls:
        n_effective = histogram.n_samples * row_worth
        return replace(
            found, of_lines=line_correlations(look.cells, chosen[0][0], chosen[1][0], n_effective)
        )
    return found
