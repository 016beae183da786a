"""Whole numbers that repeat may be amounts or ids, and nobody can tell. They are read as both."""

from typing import NamedTuple

import numpy as np

from fsic_fast._core._ties import Counter, are_whole
from fsic_fast._data._columns import Rows
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import Table
from fsic_fast._general._features._groups import kept_share
from fsic_fast._typing import Floats

# The share of the weight for the reading as labels. It costs amounts about 0.01 of power.
ID_WEIGHT = 0.1
# That reading begins to count where this share of the rows repeats a value other than the
# commonest, and counts in full from twice that.
REPEATED_SHARE = 0.15
# A side of a single test has at most this many such readings, each of which costs a test. They thin
# out beyond that many columns, where whole numbers are pixels or counts.
MAX_READINGS, NARROW_COLUMNS = 2, 16


class Ids(NamedTuple):
    """The values that become labels, commonest first."""

    values: Floats
    weight: float

    @classmethod
    def of(cls, sample: Floats, n_waves: int) -> "Ids | None":
        """The column's cosines tell as many values apart as there are of them."""
        if not are_whole(sample):
            return None
        values, counts = np.unique(sample[np.abs(sample) < 2**53], return_counts=True)
        if len(values) <= n_waves:
            return None
        others = np.sort(counts)[:-1]
        repeated = others[others > 1].sum() / others.sum()
        weight = ID_WEIGHT * (1 - kept_share(repeated, REPEATED_SHARE))
        weight *= 1 - kept_share(len(values), n_waves)
        order = np.argsort(-counts, kind="stable")[:MAX_GENERAL_LEVELS]
        return cls(values[order], float(weight)) if weight else None

    def codes(self, values: Floats) -> Floats:
        """Return each value's place, which is −1 if it is unknown, and NaN if it is missing."""
        places = Counter(len(self.values)).add(self.values, np.arange(1, len(self.values) + 1))
        return np.where(values == values, places.counts_of(values) - 1.0, np.nan)

    def schema(self, name: str) -> Schema:
        return Schema(1, (name,), {0: tuple(map(str, self.values.astype(np.int64).tolist()))})


def likeliest_ids(found: dict[int, Ids], width: int) -> dict[int, Ids]:
    """Choose among the columns of one side, by their values and not by their places."""
    columns = sorted(found, key=lambda c: (len(found[c].values), found[c].values.tobytes()))
    columns, share = columns[-MAX_READINGS:], kept_share(width, NARROW_COLUMNS)
    return {c: found[c]._replace(weight=found[c].weight * share / len(columns)) for c in columns}


def may_have_ids(schema: Schema) -> list[int]:
    columns = range(schema.width if kept_share(schema.width, NARROW_COLUMNS) else 0)
    return [c for c in columns if c not in schema.levels and c not in schema.dates]


class IdTable(Table):
    """One column of another table, as labels."""

    def __init__(self, table: Table, column: int, ids: Ids, schema: Schema) -> None:
        super().__init__(table.side, table.n_rows, schema)
        self._table, self._column, self._ids = table, column, ids

    def take(self, rows: Rows) -> Floats:
        return self._ids.codes(self._table.take_columns([self._column], rows)[0])[:, None]
