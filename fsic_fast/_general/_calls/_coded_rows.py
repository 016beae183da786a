"""The tests of a table whose rows have been coded into blocks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fsic_fast._data._levels import check_levels
from fsic_fast._data._schema import Schema
from fsic_fast._general._bins._census import LabelCensus
from fsic_fast._general._blocks import Block, PerBlock
from fsic_fast._general._calls._grids_on_blocks import GridsOnBlocks
from fsic_fast._general._calls._screen_table import Census
from fsic_fast._general._calls._screening_with_design import ScreenInput, screen_columns
from fsic_fast._general._calls._with_design import compare_columns
from fsic_fast._general._design import Design
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._side import Columns, labels_of
from fsic_fast._general._tail._pairs import Outcomes
from fsic_fast._inference._method import PValueMethod
from fsic_fast._typing import Floats


class CodedRows(NamedTuple):
    design: Design
    census: Census
    # For each side and column: its values, and the labels that they stand for.
    columns: list[list[PerBlock]]
    labels: list[list[tuple[str, ...]]]
    # Whether any row has a count or a weight, which the source's own plain test would not heed.
    is_weighed: bool

    def test(self, plain: Callable[[], DependenceResult] | None = None) -> DependenceResult:
        """`plain` runs the test for independent rows."""
        schemas = self.schema(0), self.schema(1)

        def on_grids() -> DependenceResult:
            grids = GridsOnBlocks(self.design.blocks, self.columns, schemas)
            every = list(range(schemas[1].width))
            return next(grids.run([every], True, PValueMethod(None, 0), 1))

        if self.design.may_be_plain and self.design.model.are_rows_independent:
            return on_grids()
        columns = _columns(self, 0, schemas[0]), _columns(self, 1, schemas[1])
        chosen = plain if plain and not self.is_weighed else on_grids
        return compare_columns(columns, schemas, self.design, chosen)

    def screen(
        self, plain: Callable[[], Outcomes] | None, n_threads: int, progress: bool
    ) -> PairwiseResult:
        table = ScreenInput(self.census, self.columns, None if self.is_weighed else plain)
        return screen_columns(table, self.design, n_threads, progress)

    def with_y(self, kept: list[int]) -> "CodedRows":
        """Keep some of y's columns."""
        (x, y), (x_labels, y_labels) = self.columns, self.labels
        return self._replace(
            census=self.census.part(range(len(x)), kept),
            columns=[x, [y[place] for place in kept]],
            labels=[x_labels, [y_labels[place] for place in kept]],
        )

    def schema(self, side: int) -> Schema:
        """Describe a side, and refuse a column that cannot be tested."""
        names, levels, ordered = self.census.names[side], {}, []
        for place, found in enumerate(self.census.columns[side]):
            column = f"column {names[place]!r}"
            if isinstance(found, str):
                raise ValueError(f"{column} cannot be tested: {found}")
            if not found.n_present:
                raise ValueError(f"{column} is missing in every row")
            if isinstance(found, LabelCensus):
                check_levels(found, found.counts, column)
                levels[place] = self.labels[side][place]
                ordered += [place] * found.is_ordered
        dates = tuple(sorted(self.census.dates[side]))
        return Schema(len(names), names, levels, dates, tuple(ordered))


def _columns(coded: CodedRows, side: int, schema: Schema) -> Columns:
    """As `whole_columns` gives them, where a row that misses any value misses them all."""
    is_label = labels_of(schema)

    def values(block: Block) -> Floats:
        own = np.array([column(block) for column in coded.columns[side]]) + is_label[:, None]
        own[:, np.isnan(block.stored).any(axis=0)] = np.nan
        return np.asarray(own)

    return Columns(values, is_label)
