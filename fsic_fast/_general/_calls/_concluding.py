"""The last step of every single test: allow for what its rows show, and make the result."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import NamedTuple

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import TooFewRowsError
from fsic_fast._data._row_dependence._observation import Observation
from fsic_fast._data._schema import Schema
from fsic_fast._general._adjustment._doubts import warn_if_inconclusive
from fsic_fast._general._calls._compare_sides import PreparedSide, SteppedTest, parts_of
from fsic_fast._general._design import Design
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._row_words import row_model_of, rows_sentence
from fsic_fast._general._rows._observed import SERIES_WEIGHT, SeriesSample, series_samples
from fsic_fast._general._side import Columns
from fsic_fast._general._tail._verdicts import Verdict, joined, joined_log_evalue

# An amount's labels follow it as closely as its curve does, and often a little more.
AMOUNTS_SHARE = 0.8


class Describe(Enum):
    """When a test keeps what describes the dependence. A loop of tests may not need it."""

    ALWAYS, IF_FOUND, NEVER = range(3)


class Evidence(NamedTuple):
    """The readings of a test, which have allowed for the inflation that the rows showed."""

    main: Verdict
    of_ids: list[tuple[float, Verdict]]
    observation: Observation
    # Those of the observed columns; empty if nothing was observed.
    schemas: Sequence[Schema]
    design: Design | None


def conclude(evidence: Evidence, n_omitted: int, describe: Describe) -> DependenceResult:
    main, of_ids, observation, _, design = evidence
    readings = [(1 - sum(weight for weight, _ in of_ids), main), *of_ids]
    statistic, pvalue, lead = joined(readings)
    strongest, inflation = lead, observation.most_copies
    if series := _series_tests(evidence):
        doubt = observation.most_doubt
        readings = [(weight * (1 - SERIES_WEIGHT * doubt), own) for weight, own in readings]
        readings += [(SERIES_WEIGHT * doubt / len(series), test) for test in series]
        statistic, pvalue, strongest = joined(readings)
        of_order = max(sample.inflation(test.inflation) for test, sample in series.items())
        inflation = max(inflation, of_order**doubt)
    is_found = pvalue.value <= SIGNIFICANCE
    if_well_fitted = min(own.log_pvalue_if_well_fitted - math.log(w) for w, own in readings if w)
    is_inconclusive = not is_found and if_well_fitted < math.log(SIGNIFICANCE)
    if is_inconclusive:
        names = zip(evidence.schemas, "xy", strict=True)
        warn_if_inconclusive(
            " and ".join(s.source_label(n, 0) if s.width == 1 else n for s, n in names)
        )
    result = DependenceResult(
        statistic=statistic,
        pvalue=pvalue.value,
        log_pvalue=pvalue.log,
        n_samples=main.n_samples,
        n_omitted=n_omitted,
        method="inconclusive" if is_inconclusive else pvalue.method,
        kind=None,
        columns=None,
        lag=strongest.lag if is_found else 0,
        row_model=row_model_of(observation) or (design.model.name if design else "independent"),
    )
    if is_inconclusive:
        vars(result)["_log_pvalue_if_well_fitted"] = if_well_fitted
    if pvalue.method == "constant" or describe is Describe.NEVER:
        return result
    found = None
    # Users know the levels, and a series may be only a sample of the rows.
    if is_found and strongest in series and not strongest.is_of_levels:
        found = strongest.findings(pvalue.log)
    elif is_found or describe is Describe.ALWAYS:
        lead, found = _described(main, lead if is_found else main, pvalue.log)
        if found and inflation > 1:
            # Copies add no information. An order leaves the effect size, but widens its interval.
            worth, scatter = found.row_worth / observation.most_copies, found.block_inflation
            found = replace(
                found, row_worth=worth, block_inflation=max(scatter, inflation * main.design_effect)
            )
    described = strongest if strongest in series and not strongest.is_of_levels else lead
    if found and is_found and (described in series or described.reads_y_as_ids):
        # y's own figures are those of all rows, and of y as the user gave it.
        own = main.findings(pvalue.log)
        found = replace(found, profile_sums=own and own.profile_sums)
    if found and is_found:
        found = replace(found, log_evalue=joined_log_evalue(readings))
    effective_rows = max(main.n_samples / max(inflation, main.inflation) / main.design_effect, 1)
    return result._describing(found, effective_rows, rows_sentence(observation, is_found=is_found))


def _described(main: Verdict, lead: Verdict, log_pvalue: float) -> tuple[Verdict, Findings | None]:
    """Whole numbers are described as amounts, unless as ids they show clearly more."""
    found = lead.findings(log_pvalue)
    if lead is not main and found and main.pvalue.value <= SIGNIFICANCE:
        own = main.findings(log_pvalue)
        is_as_strong = own and own.effect_size >= AMOUNTS_SHARE * found.effect_size
        # The effect size pools the labels of many ids, which the share explained keeps apart.
        if is_as_strong and (
            lead.reads_y_as_ids or own.explained >= AMOUNTS_SHARE**2 * found.explained
        ):
            return main, own
    return lead, found


def _series_tests(evidence: Evidence) -> dict[Verdict, SeriesSample]:
    tests: dict[Verdict, SeriesSample] = {}
    for sample in series_samples(evidence.observation):
        values = np.where(np.isnan(sample.values).any(axis=0), np.nan, sample.values)
        sides = zip(np.split(values, [evidence.schemas[0].width]), evidence.schemas, strict=True)
        # A sample may have too few complete rows, or none that share a stratum.
        with contextlib.suppress(TooFewRowsError):
            design = sample.design(evidence.design)
            x, y = (
                PreparedSide.of(Columns.of_codes(own, schema), schema, design)
                for own, schema in sides
            )
            test = SteppedTest(x, y, design, parts_of(x, y, design))
            if test.pvalue.method != "constant":
                tests[test] = sample
    return tests
