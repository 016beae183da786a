"""All that a single test takes in its pass: its grid, one for each column that may hold ids, and
samples that show how the rows depend on one another."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._bins import find_bins
from fsic_fast._core._glance import MIN_KEY_VALUES
from fsic_fast._core._ties import are_whole, fractions_by_hash
from fsic_fast._data._columns import Rows
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._pair import Pair
from fsic_fast._data._row_dependence._observation import (
    INDEPENDENT,
    Observation,
    Survey,
    observe,
    observe_samples,
)
from fsic_fast._data._row_dependence._pairs import PairReader, layout_of
from fsic_fast._data._row_dependence._samples import Layout, RowReader, RowSamples
from fsic_fast._data._samples import sample_size, spread_rows
from fsic_fast._data._schema import Schema
from fsic_fast._data._sources._base import Draw, Planner
from fsic_fast._data._tables import CodeTable
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._bins._bins import Bins
from fsic_fast._general._bins._ids import Ids, IdTable, likeliest_ids, may_have_ids
from fsic_fast._general._features._many_columns import SHARED_WAVES
from fsic_fast._general._features._one_column import resolution
from fsic_fast._general._sums._planning import plan_grid
from fsic_fast._general._sums._summary import GridPlan
from fsic_fast._typing import Floats, Seed

# Of each side, this many columns are looked at, and that many of those for copies.
MAX_WATCHED, MAX_KEYS = 256, 4


class IdReading(NamedTuple):
    """One column as labels, against the other side."""

    side: int
    column: int
    ids: Ids
    plan: GridPlan

    def rows(self, pair: Pair) -> Pair:
        return _with_ids(pair, self.side, self.column, self.ids, self.plan.schemas[self.side])


def _with_ids(pair: Pair, side: int, column: int, ids: Ids, schema: Schema) -> Pair:
    table = IdTable(pair.y if side else pair.x, column, ids, schema)
    return replace(pair, y=table) if side else replace(pair, x=table)


@dataclass(frozen=True)
class ReadingSums:
    """Those of the main grid, and then of each `IdReading`."""

    grids: tuple[Any, ...]
    # None if the rows are at hand, or are saved and vouched for, or were saved without.
    samples: RowSamples | None

    @property
    def n_samples(self) -> int:
        return int(self.grids[0].n_samples)

    def __add__(self, other: "ReadingSums") -> "ReadingSums":
        left, right = self.samples, other.samples
        grids = tuple(map(operator.add, self.grids, other.grids))
        return ReadingSums(grids, left + right if left and right else left or right)


@dataclass(frozen=True)
class Readings:
    """The `Plan` of the general test."""

    grid: GridPlan
    of_ids: tuple[IdReading, ...]
    # Whether the user vouches for the rows.
    is_vouched: bool
    # Whether the sums may be saved, so that their samples must not hold the rows' values.
    is_saved: bool = False
    needs_independent_rows = False

    @property
    def schemas(self) -> tuple[Schema, Schema]:
        return self.grid.schemas

    @property
    def plans(self) -> list[GridPlan]:
        return [self.grid, *(own.plan for own in self.of_ids)]

    def pairs(self, pair: Pair) -> list[Pair]:
        return [pair, *(own.rows(pair) for own in self.of_ids)]

    def empty(self) -> ReadingSums:
        return ReadingSums(tuple(plan.empty() for plan in self.plans), None)

    def sums(self, pair: Pair, n_threads: int, *, will_merge: bool) -> ReadingSums:
        readings = zip(self.plans, self.pairs(pair), strict=True)
        grids = tuple(plan.sums(own, n_threads, will_merge=will_merge) for plan, own in readings)
        if (self.is_vouched and self.is_saved) or not (will_merge and pair.x.n_rows):
            return ReadingSums(grids, None)
        reader: RowReader = PairReader(pair, self.watched)
        of_ties = reader
        if self.is_saved:
            # In a series, the hash would pass for the white noise that a sort leaves.
            reader, of_ties = (_BlurredReader(reader, self._edges, own) for own in (False, True))
        layout = self.layout._replace(keys=()) if self.is_vouched else self.layout
        return ReadingSums(grids, RowSamples.of(reader, layout, pair.first_row, of_ties))

    def observe(self, sums: ReadingSums, rows: Pair | None, n_threads: int) -> Observation:
        if self.is_vouched:
            return INDEPENDENT
        if rows:
            reader = PairReader(rows, self.watched)
            return observe(reader, self.layout, Survey.of(reader, self.layout, n_threads))
        return observe_samples(sums.samples)

    def watched_schemas(self) -> list[Schema]:
        sides = zip(self.schemas, "xy", self.watched, strict=True)
        return [schema.part(name, columns, as_numbers=[]) for schema, name, columns in sides]

    def spaced_rows(self, sums: ReadingSums) -> Pair:
        """Return the evenly spaced sample of a stream, in the watched columns."""
        assert sums.samples
        values = sums.samples.spaced
        sides = zip(
            "xy", np.split(values.T, [self.layout.n_x], axis=1), self.watched_schemas(), strict=True
        )
        x, y = (CodeTable(*side) for side in sides)
        return Pair(x, y, np.flatnonzero(np.isnan(values).any(axis=0)), 0)

    @cached_property
    def _binned(self) -> list[list[int]]:
        """Each side's watched columns among those that are binned, the finest first."""
        return list(map(_finest_columns, self.grid.bins))

    @cached_property
    def watched(self) -> tuple[list[int], list[int]]:
        """The same among the user's columns."""
        x, y = (
            own if bins.kept is None else bins.kept[own].tolist()
            for bins, own in zip(self.grid.bins, self._binned, strict=True)
        )
        return x, y

    @cached_property
    def layout(self) -> Layout:
        keys, (x, y) = [], self._binned
        for bins, own, first in zip(self.grid.bins, (x, y), (0, len(x)), strict=True):
            fine = [first + i for i, c in enumerate(own) if bins.n_bins(c) > MIN_KEY_VALUES]
            keys += fine[:: max(-(-len(fine) // MAX_KEYS), 1)]
        return layout_of(self.schemas, self.watched, keys)

    @cached_property
    def _edges(self) -> list[Floats | None]:
        """Those of each watched column of numbers."""
        sides = zip(self.grid.bins, self._binned, strict=True)
        return [
            None if c in bins.schema.levels else bins.edges[c : c + 1]
            for bins, own in sides
            for c in own
        ]


def _finest_columns(bins: Bins) -> list[int]:
    width = len(bins.edges if bins.kept is None else bins.kept)
    if width == 1:
        return [0]
    counts, edges = bins.counts[:width], bins.edges[:width]
    order = np.lexsort((edges[:, 1], edges[:, 0], (counts * counts).sum(axis=1)))
    return list(order[:MAX_WATCHED].tolist())


class _BlurredReader(NamedTuple):
    """Gives a number's bin, and whether it is whole. With a hash of it, its ties stay too."""

    reader: RowReader
    edges: list[Floats | None]
    has_hash: bool

    @property
    def n_rows(self) -> int:
        return self.reader.n_rows

    def take(self, columns: range, rows: Rows) -> Floats:
        return np.array(list(map(self._blurred, columns, self.reader.take(columns, rows))))

    def scan(self, column: int) -> Iterator[Floats]:
        return (self._blurred(column, block) for block in self.reader.scan(column))

    def _blurred(self, column: int, values: Floats) -> Floats:
        if (edges := self.edges[column]) is None:
            return values
        is_missing = np.isnan(values)
        bins = find_bins(np.where(is_missing, 0, values)[:, None], edges)
        assert bins is not None
        blurred = 2.0**24 * (bins + (fractions_by_hash(values[None]) if self.has_hash else 0))[0]
        return np.where(is_missing, np.nan, blurred + 0.5 * (np.floor(values) < values))


@dataclass(frozen=True)
class ReadingsPlanner(Planner[Readings]):
    is_vouched: bool
    trains, max_levels = False, MAX_GENERAL_LEVELS

    def fit(self, draw: Draw, rng: Seed, n_threads: int) -> Readings:
        n_expected = draw.n_drawn + draw.n_others
        return plan_readings(draw.pair, draw.pair, n_expected, self.is_vouched, n_threads)


def plan_readings(
    with_x: Pair, with_y: Pair, n_expected: float, is_vouched: bool, n_threads: int = 1
) -> Readings:
    """Fix each side's features from a sample of that side alone."""
    grid, of_ids = plan_grid(with_x, with_y, n_expected, n_threads), []
    for side, (pair, bins) in enumerate(zip((with_x, with_y), grid.bins, strict=True)):
        for column, ids in _ids_of(pair, side, bins, n_expected).items():
            schema = ids.schema(bins.schema.source_label("xy"[side], column))
            own = _with_ids(pair, side, column, ids, schema)
            x, y = (with_x, own) if side else (own, with_y)
            with held_warnings():  # The user did not ask for labels, so none are said to be pooled.
                of_ids.append(IdReading(side, column, ids, plan_grid(x, y, n_expected, n_threads)))
    return Readings(grid, tuple(of_ids), is_vouched)


def _ids_of(pair: Pair, side: int, bins: Bins, n_expected: float) -> dict[int, Ids]:
    width, found = bins.schema.width, {}
    for column in may_have_ids(bins.schema):
        # The first edge is the sample's least value.
        if are_whole(bins.edges[column, :1]):
            n_waves = resolution(n_expected, 3)[0] if width == 1 else max(SHARED_WAVES // width, 4)
            if bins.n_bins(column) > n_waves:
                table, rows = (pair.x, pair.y)[side], spread_rows(pair, sample_size(1))
                if ids := Ids.of(table.take_columns([column], rows)[0], n_waves):
                    found[column] = ids
    return found and likeliest_ids(found, width)
