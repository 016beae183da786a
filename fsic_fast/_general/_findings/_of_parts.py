"""What a test with `given` or `rows` keeps, so that its findings can be worked out later."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._data._pair import MIN_ROWS, Pair
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._data._schema import Schema
from fsic_fast._data._strata import tie_chance
from fsic_fast._data._tables import CodeTable
from fsic_fast._general._adjustment._fit import MAX_TIES
from fsic_fast._general._design import Design
from fsic_fast._general._findings._explained import ratios_of_sides
from fsic_fast._general._findings._findings import Findings, Setting
from fsic_fast._general._findings._group_trends import group_trends
from fsic_fast._general._findings._histogram import Histogram
from fsic_fast._general._findings._keeping import histogram_of
from fsic_fast._general._findings._lead_of_parts import (
    code_sign,
    lead_of,
    leading_cell,
    score_sums,
    smooth_correlations,
)
from fsic_fast._general._findings._pattern import Shape
from fsic_fast._general._findings._profile_of_parts import profile_sums
from fsic_fast._general._findings._scatter import block_inflation, shape_inflation, trend_cell
from fsic_fast._general._findings._strength import SCORE_FIDELITY, Correlation
from fsic_fast._general._pipeline import Part, Selection, paired_rows
from fsic_fast._general._rows._groups import GroupsModel
from fsic_fast._general._side import SideFeatures


def findings_of(
    sides: tuple[SideFeatures, SideFeatures],
    schemas: tuple[Schema, Schema],
    design: Design,
    part: Part,
    levels: Part,
    log_pvalue: float,
) -> Findings | None:
    """Count the columns that the described `part` points to, as the test saw them."""
    step, grid = part.step, part.null.grid
    lead, chosen = lead_of(part, schemas)
    cell, is_modified = leading_cell(part), step.x is Selection.MODIFIED
    is_fine = part.cells.x.features.roles[0][cell[0]] or part.cells.y.features.roles[0][cell[1]]
    # A fine pattern is of the columns themselves, though the model has filtered its features.
    is_new = step.x in (Selection.INNOVATIONS, Selection.WITH_DETAIL) and not is_fine
    innovations = design.model.innovations_are if is_new else ""
    setting = Setting(innovations, design.controls, step.lag, design.blocks.is_weighted)
    histogram = _histogram(sides, schemas, chosen, design, setting, int(part.cells.n_shared[0, 0]))
    if histogram is None:
        return None
    leading = chosen[0][0], chosen[1][0]
    row_worth = min(grid.row_worth[own] for own in (cell, trend_cell(part)))
    row_worth = float(row_worth / grid.leverage_factor[0, 0])
    scatter = float(grid.weighting.design_effect[0, 0])
    if design.controls and log_pvalue <= math.log(SIGNIFICANCE):  # No histogram then tells it.
        scatter = max(scatter, shape_inflation(part))
    found = Findings(
        histogram,
        lead if log_pvalue <= math.log(SIGNIFICANCE) else None,
        score_sums((levels if is_fine or is_modified else part).cells),
        log_pvalue,
        row_worth,
        setting=setting,
        block_inflation=block_inflation(part) * scatter,
        profile_sums=profile_sums(sides, schemas, leading, step.lag),
        y_width=schemas[1].width,
    )
    is_pair = all(lead.is_one_column) and all(
        not side.columns.is_label[column] for side, column in zip(sides, leading, strict=True)
    )
    if found.lead and is_pair and isinstance(design.model, GroupsModel):
        signs = math.prod(map(code_sign, schemas, leading))
        between, within = group_trends(sides[0].levels, sides[1].levels, leading)
        found = replace(found, group_trends=(signs * between, signs * within))
    least = 0.0
    if found.lead and design.controls:
        rows = part.cells.weight[0], row_worth * part.cells.n_shared[0]
        pair = np.array(leading[:1]), np.array(leading[1:])
        measure = partial(ratios_of_sides, rows=rows, of_innovations=bool(innovations))
        ratios, by_x = measure(*sides, pair, lag=step.lag)
        by_y = measure(*sides[::-1], pair[::-1], lag=-step.lag)[1]
        found, least = replace(found, ratio=float(ratios[0])), float(max(by_x[0], by_y[0]))
    if is_modified:
        lead = lead._replace(shape=Shape.MODIFIED, is_one_column=(True, True))
        return replace(found, lead=lead, scores=None, of_lines=())
    if design.controls:
        n_effective = histogram.n_samples * row_worth
        correlations = smooth_correlations(part.cells, *leading, n_effective) if not is_fine else ()
        detailed = [Correlation(least, 1, 1, n_effective, fidelity=SCORE_FIDELITY)] * (least > 0)
        return replace(found, of_lines=(*correlations, *detailed))
    return found


def _histogram(
    sides: tuple[SideFeatures, SideFeatures],
    schemas: tuple[Schema, Schema],
    chosen: list[list[int]],
    design: Design,
    setting: Setting,
    n_samples: int,
) -> Histogram | None:
    blocks, tables, are_continuous, are_complete = design.blocks, [], [], []
    for name, side, schema, columns in zip("xy", sides, schemas, chosen, strict=True):
        own = blocks.at_hand(side.columns.values)[columns] - side.columns.is_label[columns, None]
        are_continuous.append(
            bool(design.controls)
            and tie_chance(own[0, :: len(own.T) // MAX_SAMPLED + 1]) <= MAX_TIES
        )
        ordered = [c for c in columns if c in schema.ordered or c not in schema.levels]
        residuals = ordered if setting.has_residuals else []
        if residuals:
            seen = blocks.at_hand(side.values(of_innovations=bool(setting.innovations)))
            own[np.isin(columns, residuals)] = 100 * uniform_ranks(seen[residuals])
        own = own[:, paired_rows(own.shape[1], setting.lag, is_y=name == "y")].T
        are_complete.append(~np.isnan(own).any(axis=1))
        tables.append(CodeTable(name, own, schema.part(name, columns, as_numbers=residuals)))
    is_complete = np.logical_and(*are_complete)
    if np.count_nonzero(is_complete) < MIN_ROWS:
        return None
    is_whole = len(is_complete) + abs(setting.lag) == blocks.n_rows
    if design.control and design.control.is_exact and is_whole:
        # A row that is alone in its stratum has no residual.
        strata = blocks.at_hand(lambda block: block.strata.labels[block.strata.codes])
        strata = strata[paired_rows(len(strata), setting.lag, is_y=False)]
        is_paired = is_complete & (np.bincount(strata, is_complete) > 1)[strata]
        is_complete = is_paired if np.count_nonzero(is_paired) >= MIN_ROWS else is_complete
    weights = None
    if blocks.is_weighted:
        weights = blocks.at_hand(lambda block: block.weights)
        weights = weights[paired_rows(len(weights), setting.lag, is_y=False)]
        weights = weights / weights[is_complete].mean()
    histogram = histogram_of(Pair(tables[0], tables[1], np.flatnonzero(~is_complete), 0), weights)
    if design.controls and not any(are_continuous):
        # The residuals of two discrete columns still show what was taken out of them.
        histogram = histogram._replace(counts=np.zeros_like(histogram.counts))
    return histogram if is_whole else histogram._replace(n_samples=n_samples)
