"""Runs the steps of the general test on two sides."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._pair import check_enough_rows
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._data._schema import Schema
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import warn
from fsic_fast._general._adjustment._doubts import (
    determined_text,
)
from fsic_fast._general._bins._ids import Ids, likeliest_ids, may_have_ids
from fsic_fast._general._design import Design
from fsic_fast._general._features._coarse import MAX_COARSE_WAVES
from fsic_fast._general._findings._findings import Findings
from fsic_fast._general._findings._of_parts import findings_of
from fsic_fast._general._findings._scatter import trend_inflation
from fsic_fast._general._pipeline import Combination, Part, Selection, Spectra, Step, part_of, steps
from fsic_fast._general._side import Columns, SideFeatures, id_features, rows_of
from fsic_fast._general._tail._anytime import log_evalue
from fsic_fast._general._tail._verdicts import Verdict
from fsic_fast._inference._method import PValue, warn_if_constant
from fsic_fast.exceptions import DeterminedColumnWarning, PooledLabelsWarning


@dataclass(frozen=True, eq=False)
class PreparedSide:
    """One side of a single test."""

    spectra: Spectra
    schema: Schema

    @classmethod
    def of(cls, columns: Columns, schema: Schema, design: Design) -> "PreparedSide":
        return cls(Spectra(SideFeatures(columns, design, together=True), design), schema)

    @property
    def side(self) -> SideFeatures:
        return self.spectra.side

    def of_ids(self, name: str) -> list[tuple[float, "PreparedSide"]]:
        """Return each column that may hold ids as labels, with its weight. This side is `name`."""
        return [
            (ids.weight, PreparedSide(spectra, ids.schema(self.schema.source_label(name, column))))
            for column, ids, spectra in self._ids
        ]

    @cached_property
    def _ids(self) -> list[tuple[int, Ids, Spectra]]:
        design, values, found = self.spectra.design, self.side.columns.values, {}
        if candidates := may_have_ids(self.schema):
            sample = design.blocks.sample(values)
            found = {c: ids for c in candidates if (ids := Ids.of(sample[c], MAX_COARSE_WAVES))}
        return [
            (column, ids, Spectra(id_features([(rows_of(values, column), ids)], design), design))
            for column, ids in likeliest_ids(found, self.schema.width).items()
        ]


def parts_of(
    x: PreparedSide,
    y: PreparedSide,
    design: Design,
    inflation: float = 1,
    chosen: list[Step] | None = None,
) -> Iterator[Part]:
    for step in chosen or steps(design, is_screen=False):
        if step.y is Selection.PRODUCTS and not y.spectra.of(step.y):
            continue
        left = x.spectra.of(step.x, step.lag)
        if left and (right := y.spectra.of(step.y, step.lag, is_y=True)):
            yield part_of(step, left, right, design, inflation)


class SteppedTest(Verdict):
    """`parts` begin with the levels at the lag 0."""

    def __init__(
        self,
        x: PreparedSide,
        y: PreparedSide,
        design: Design,
        parts: Iterator[Part],
        *,
        is_of_ids: bool = False,
    ) -> None:
        self._sides, self._design, self._first = (x, y), design, (first := next(parts))
        self.n_samples = int(first.cells.n_shared[0, 0])
        self.design_effect = float(first.null.grid.weighting.design_effect[0, 0])
        check_enough_rows(self.n_samples, design.blocks.n_rows - self.n_samples)
        self._combination = Combination((1, 1), design, is_of_ids=is_of_ids)
        self._strongest = [first, first]
        self._combination.add(first)
        for part in parts:
            for place, leads in enumerate(self._combination.add(part)):
                self._strongest[place] = part if leads.item() else self._strongest[place]
        varies = x.side.varies.any() and y.side.varies.any()
        self.statistic = float(self._combination.statistic[0, 0])
        log_pvalue = float(self._combination.log_pvalue[0, 0])
        self.pvalue = PValue.from_log(log_pvalue, "asymptotic" if varies else "constant")

    @cached_property
    def inflation(self) -> float:
        return trend_inflation(self._first)

    @cached_property
    def _described(self) -> Part:
        return self._strongest[0 if self._combination.levels_describe().item() else 1]

    @property
    def lag(self) -> int:
        return self._described.step.lag

    @property
    def is_of_levels(self) -> bool:
        return bool(self._combination.levels_describe().item())

    def findings(self, log_pvalue: float) -> Findings | None:
        (x, y), is_found = self._sides, log_pvalue <= math.log(SIGNIFICANCE)
        part = self._described if is_found else self._first
        if self._design.blocks.n_rows > MAX_SAMPLED:  # The other steps' features make room.
            x.spectra.forget()
            y.spectra.forget()
        return findings_of(
            (x.side, y.side), (x.schema, y.schema), self._design, part, self._first, log_pvalue
        )

    def log_evalue(self) -> float:
        part = self._strongest[1]
        weights = part.weights * part.step.weight / self._combination.total_weight[0, 0]
        freedom = part.null.degrees_of_freedom()
        return log_evalue(np.log(weights + 1e-300), part.log_pvalues, freedom, self.n_samples)

    def warn_of_columns(self) -> None:
        for own, name in zip(self._sides, "xy", strict=True):
            side, names = own.side, own.schema.source_labels(name)
            for column in np.flatnonzero(~side.varies)[: bool(self._design.control)]:
                warn(determined_text(names[column], is_exact=True), DeterminedColumnWarning)
            for column in np.flatnonzero(side.is_nearly_determined)[:1]:
                warn(determined_text(names[column], is_exact=False), DeterminedColumnWarning)
            warn_if_pooled(side, names)
        if self.pvalue.method == "constant" and not self._design.control:
            warn_if_constant(
                [n for n, own in zip("xy", self._sides, strict=True) if not own.side.varies.any()]
            )

    @property
    def log_pvalue_if_well_fitted(self) -> float:
        return float(self._combination.log_pvalue_if_well_fitted()[0, 0])


def warn_if_pooled(side: SideFeatures, names: tuple[str, ...]) -> None:
    for column, own in zip(np.flatnonzero(side.columns.is_label), side.labels, strict=True):
        if own.n_labels > own.count:
            warn(
                f"{shortened(names[column])} has {own.n_labels:,} labels; with these options, "
                f"the rarer ones share some of its {own.count} features, which costs power",
                PooledLabelsWarning,
            )
