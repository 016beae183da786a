"""Reads some columns of the two sides of a single test."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import Pair
from fsic_fast._data._row_dependence._samples import Layout
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import BLOCK_VALUES
from fsic_fast._typing import Floats


def layout_of(
    schemas: Sequence[Schema], columns: Sequence[list[int]], keys: Sequence[int]
) -> Layout:
    sides = zip(schemas, columns, strict=True)
    is_label = [c in own.levels and c not in own.ordered for own, side in sides for c in side]
    return Layout(np.array(is_label, np.uint8), len(columns[0]), keys, is_one_test=True)


class PairReader(NamedTuple):
    """A `RowReader`. Omitted rows stay in their places, so that a period stays whole."""

    pair: Pair
    columns: tuple[list[int], list[int]]

    @property
    def n_rows(self) -> int:
        return self.pair.x.n_rows

    def layout(self, keys: Sequence[int]) -> Layout:
        return layout_of((self.pair.x.schema, self.pair.y.schema), self.columns, keys)

    def take(self, columns: range, rows: Rows) -> Floats:
        x, y = self.columns
        parts = [self.pair.x.take_columns(x, rows)] if columns.start == 0 else []
        parts += [self.pair.y.take_columns(y, rows)] if columns.stop > len(x) else []
        return parts[0] if len(parts) == 1 else np.vstack(parts)

    def scan(self, column: int) -> Iterator[Floats]:
        x, y = self.columns
        table, own = (
            (self.pair.x, x[column]) if column < len(x) else (self.pair.y, y[column - len(x)])
        )
        for start in range(0, max(table.n_rows, 1), BLOCK_VALUES):
            yield table.take_columns([own], slice(start, start + BLOCK_VALUES))[0]
