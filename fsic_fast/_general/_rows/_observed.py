"""The default model of the rows: the test looks at them.

Copies and an order multiply each cell's variance by at most some factor, and the test for
independent rows runs with that factor. For an order it is only a bound. So the test also runs on
the rows as a series, whose null is sharp, and the harmonic mean joins the p-values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._glance import MIN_ORDERED_ROWS
from fsic_fast._data._columns import Rows
from fsic_fast._data._row_dependence._copies import copy_inflation
from fsic_fast._data._row_dependence._observation import (
    Observation,
    Survey,
    order_of,
)
from fsic_fast._data._row_dependence._samples import Layout, series_rows
from fsic_fast._data._row_models import TimeSeries
from fsic_fast._data._strata import Strata, by_first_row
from fsic_fast._general._adjustment._controls import control_in_memory
from fsic_fast._general._adjustment._layout import GivenLayout
from fsic_fast._general._blocks import Block, Blocks, OneBlock, Partition, PerBlock
from fsic_fast._general._design import Design
from fsic_fast._general._rows._ordered import OrderedRows
from fsic_fast._typing import Floats

# The share of the weight that goes to the rows as a series, once their order is beyond doubt.
SERIES_WEIGHT = 0.8


class SeriesSample(NamedTuple):
    """Some rows in their order, of shape (columns, rows), to be tested as a series."""

    values: Floats
    # The rows that each of them stands for.
    stride: float
    # Which rows those are.
    rows: Rows

    def design(self, whole: Design | None) -> Design:
        n, control = self.values.shape[1], whole and whole.control
        weights = None
        if whole and whole.blocks.is_weighted:
            weights = whole.blocks.in_rows(self.rows, lambda block, own: block.row_weights[own])
        model = OrderedRows(TimeSeries(), n, is_weighted=weights is not None)
        if not (whole and control):
            return Design(OneBlock(n, None, None, weights=weights), model, None)
        if control.layout:
            layout = control.layout.in_rows(self.rows)
        else:
            cells = _codes_in(whole.blocks, "cells", self.rows)
            labels = [own[cells] for own in control.label_fit.labels] if control.label_fit else []
            strata = by_first_row(_codes_in(whole.blocks, "strata", self.rows))
            layout = GivenLayout(strata, labels, [], [])
        own = control_in_memory(control.names, None, layout, None, weights, is_series=True)
        return Design(own.blocks, model, own)

    def inflation(self, own: Any) -> Any:
        """Turn the sample's rows over its effective rows into those of all rows."""
        return 1 + self.stride * (own - 1)


def series_samples(observation: Observation) -> list[SeriesSample]:
    order = observation.order
    if not (order and order.doubt.any()):
        return []
    places = series_rows(order.n_rows, order.series[0].shape[1])
    return [
        SeriesSample(values, order.n_rows / values.shape[1] if place else 1, rows)
        for place, (values, rows) in enumerate(zip(order.series, places, strict=True))
        if values.shape[1] >= MIN_ORDERED_ROWS
    ]


@dataclass(frozen=True)
class BlockReader:
    """A `RowReader`. Its columns come in `runs`, each a function with the places that it fills."""

    blocks: Blocks
    runs: Sequence[tuple[Sequence[int], PerBlock]]

    @property
    def n_rows(self) -> int:
        return self.blocks.n_rows

    def take(self, columns: range, rows: Rows) -> Floats:
        def values(block: Block, own: Rows) -> Floats:
            count = len(range(block.n_rows)[own]) if isinstance(own, slice) else len(own)
            found = np.full((len(columns), count), np.nan)
            for places, run in self.runs:
                if places[0] in columns:
                    found[np.subtract(places, columns.start)] = np.atleast_2d(run(block))[:, own]
            return found

        return np.asarray(self.blocks.in_rows(rows, values))

    def scan(self, column: int) -> Iterator[Floats]:
        for places, run in self.runs:
            for block in self.blocks if column in places else ():
                yield np.atleast_2d(run(block))[list(places).index(column)]


def observe_adjusted(
    columns: BlockReader, residuals: BlockReader, layout: Layout, survey: Survey | None = None
) -> Observation:
    """Copies show in the columns. An order matters only if it is left in their residuals."""
    survey, order, n = survey or Survey.of(columns, layout), None, columns.n_rows
    if survey.may_be_ordered:
        places = series_rows(n, survey.series_rows)
        strata = [Strata(_codes_in(columns.blocks, "strata", rows)) for rows in places]
        order = order_of(survey.series(residuals, layout), n, layout, strata)
        order = order and replace(order, series=survey.series(columns, layout))
    return Observation(order, copy_inflation(survey.keys, layout, is_adjusted=True))


def _codes_in(blocks: Blocks, partition: Partition, rows: Rows) -> Any:
    def codes(block: Block, own: Rows) -> Any:
        sets: Strata = getattr(block, partition)
        return sets.labels[sets.codes[own]]

    return blocks.in_rows(rows, codes)
