"""The features of the columns that forward selection may choose, and those of its target."""

import math
from typing import NamedTuple

import numpy as np

from fsic_fast._core._memory import check_memory
from fsic_fast._data._each_column import ColumnSource
from fsic_fast._data._options import check_workers
from fsic_fast._data._samples import MAX_SAMPLED, spread_positions
from fsic_fast._data._schema import Schema
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._bins._census import LabelCensus
from fsic_fast._general._blocks import OneBlock, constant
from fsic_fast._general._calls._screen_table import LoadedTable
from fsic_fast._general._calls._screening import screen_in_memory
from fsic_fast._general._calls._screening_with_design import ScreenInput
from fsic_fast._general._design import Design
from fsic_fast._general._features._codings import fault_of, ids_among
from fsic_fast._general._features._sets import FeatureSet
from fsic_fast._general._results._screen import not_tested
from fsic_fast._general._rows._independent import IndependentRows
from fsic_fast._general._side import Columns, SideFeatures
from fsic_fast._typing import Floats, Indices
from fsic_fast.exceptions import UntestedColumnWarning

# Of a wider table, only this many columns with the strongest evidence of their own are candidates.
MAX_CANDIDATES = 1000
# A longer table gives evenly spread rows: this many values, but at least `MAX_SAMPLED` rows.
MAX_VALUES = 2**23
# A column also offers its finer waves, and its reading as ids, if alone it has this p-value.
PROMISING = 0.01
# A screen at this level adds little to the chance of choosing any column of noise.
CLEAR = 0.002


class Candidates(NamedTuple):
    """Each is a variable of `x`: a column, or its reading as ids."""

    x: FeatureSet
    y: FeatureSet
    columns: Indices
    # Rows over effective rows, by the order and the copies that a screen saw.
    inflation: Floats
    # All columns that could be tested, and their readings as ids.
    n_tested: int
    has_classes: bool = False

    @classmethod
    def of(
        cls, source: ColumnSource, targets: list[ColumnSource], *, is_observed: bool
    ) -> "Candidates":
        n, n_threads = source.n_rows, check_workers(None)
        check_memory(12 * n * source.schema.width, f"{source.schema.width:,} columns of {n:,} rows")
        target = ColumnSource("y", n, Schema(len(targets)), lambda place: targets[place].read(0))
        entries = [source.read_all(), target.read_all()]
        table = LoadedTable.of(
            [source, target], entries, "omit", n_threads, is_observed=is_observed
        )
        census, (x_values, y_values) = table.census, ScreenInput.of(table, n_threads).columns
        if all(faults := [fault_of(own, n) for own in census.columns[1]]):
            raise ValueError(f"y cannot be a target: {faults[0]}")
        with held_warnings():  # The user sees no figure of this screen.
            alone = screen_in_memory(table, n_threads, progress=False)
        # Constant columns are usual, and plainly add nothing.
        reasons = {
            k: v for k, v in alone.reasons.items() if k in alone.columns_x and "constant" not in v
        }
        if reasons:
            warn("; ".join(not_tested(reasons, "")), UntestedColumnWarning)
        log_pvalues = np.fmin.reduce(alone.log_pvalue, axis=1)
        n_tested = int(np.count_nonzero(log_pvalues == log_pvalues))
        columns = np.sort(np.argsort(log_pvalues, kind="stable")[: min(n_tested, MAX_CANDIDATES)])
        count = max(MAX_VALUES // max(len(columns), 1), MAX_SAMPLED)
        rows = slice(None) if n <= count else spread_positions(n, count)
        blocks = OneBlock(min(n, count), None, None)

        def side(
            values: list[Floats], is_label: list[bool], *, together: bool = False
        ) -> SideFeatures:
            own = Columns(
                constant(np.array([each[rows] for each in values])), np.array(is_label, bool)
            )
            return SideFeatures(
                own, Design(blocks, IndependentRows(is_fitted=False), None), together=together
            )

        usable = [place for place, fault in enumerate(faults) if not fault]
        y = side(
            [blocks.first(y_values[place]) for place in usable],
            [_is_label(census.columns[1][place]) for place in usable],
            together=True,
        ).levels
        if not len(columns):
            return cls(y, y, columns, np.ones(0), 0)
        is_promising = log_pvalues <= math.log(PROMISING)
        all_ids = ids_among(census.columns[0], census.dates[0])
        ids = {c: own for c, own in all_ids.items() if is_promising[c] and c in columns}
        values = [blocks.first(x_values[c]) for c in columns]
        values += [own.codes(blocks.first(x_values[c])) + 1 for c, own in ids.items()]
        is_label = [_is_label(census.columns[0][c]) for c in columns] + [True] * len(ids)
        columns = np.append(columns, list(ids)).astype(np.int64)
        x = side(values, is_label).levels
        waved = np.flatnonzero(is_promising[columns] & ~np.array(is_label))
        if len(waved) and (
            detail := side([values[c] for c in waved], [False] * len(waved)).detail()
        ):
            detail.groups["variable"] = waved[detail.groups["variable"]]
            x = x.beside(detail)
        has_classes = all(isinstance(own, LabelCensus) for own in census.columns[1])
        inflation = alone.n_samples / np.maximum(alone.effective_rows, 1)
        # A column that the screen found in spite of an order has no need of that safe bound.
        is_found = alone.log_pvalue <= math.log(CLEAR / alone.pvalue.size)
        inflation[is_found & (alone.row_model == "ordered")] = 1
        inflation = np.maximum(np.fmax.reduce(inflation, axis=1)[columns], 1)
        return cls(x, y, columns, inflation, n_tested + len(all_ids), has_classes)


def _is_label(found: object) -> bool:
    return (
        isinstance(found, LabelCensus)
        and not found.is_ordered
        and int(np.count_nonzero(found.counts)) > 2
    )
