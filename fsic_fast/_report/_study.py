"""A table with its options, its screen, and single tests of its columns."""

import difflib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._batches import RowSet, as_row_set
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import ColumnSource, Entry, as_columns
from fsic_fast._data._files._reader import FileReader
from fsic_fast._data._pair import TooFewRowsError
from fsic_fast._data._row_models import Groups, RowsOption
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import held_warnings
from fsic_fast._data._weights import as_weights
from fsic_fast._general._calls._file_design import FileDesign
from fsic_fast._general._calls._independence_test import independence_test
from fsic_fast._general._calls._on_files import held_inputs
from fsic_fast._general._calls._pairwise import pairwise
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._typing import Data, Flags, Floats, Indices, NanPolicy

# A name on the page has at most this many characters.
LONGEST_NAME = 80


@dataclass(frozen=True, eq=False)
class Study:
    """Columns go by their places among those that are tested."""

    table: RowSet
    source: ColumnSource
    target: int | None
    # The arguments `given`, `rows` and `weights` of every call.
    options: dict[str, Any]
    pairs: PairwiseResult

    @classmethod
    def of(
        cls, table: Data, target: str | int | None, given: Data, rows: RowsOption, weights: Data
    ) -> "Study":
        whole, names = as_row_set(table, "table"), _names(table)
        used: set[int] = set()

        def named(value: Data) -> Data:
            """A list of names is shorter than the table, and a list of labels is not."""
            is_list = isinstance(value, list | tuple) and 0 < len(value) != whole.shape[0]
            if not (isinstance(value, str) or is_list):
                return value
            places = [_place(name, names) for name in (value if is_list else [value])]
            used.update(places)
            return _columns(whole, places)

        rows = Groups(named(rows.labels)) if isinstance(rows, Groups) else rows
        options = {"given": named(given), "rows": rows, "weights": named(weights)}
        kept = [place for place in range(len(names)) if place not in used]
        place = None if target is None else _place(target, names)
        if place in used:
            raise ValueError(f"the target {target!r} cannot also be given, a group or a weight")
        if len(kept) < 2:
            raise ValueError(f"a report needs at least 2 columns to test, got {len(kept)}")
        table = _columns(whole, kept) if used else table
        pairs = pairwise(table, **options)
        place = None if place is None else kept.index(place)
        if place is not None and (reason := pairs.reasons.get(pairs.columns_x[place])):
            raise ValueError(f"the target {target!r} cannot be tested, as {reason}")
        return cls(as_row_set(table, "table"), as_columns(table, "x"), place, options, pairs)

    @cached_property
    def names(self) -> list[str]:
        return [shortened(name, LONGEST_NAME) for name in self.pairs.columns_x]

    @cached_property
    def entries(self) -> list[Entry]:
        return self.source.read_all()

    @cached_property
    def weights(self) -> Floats:
        own, n = self.options["weights"], self.source.n_rows
        weights = np.ones(n) if own is None else as_weights(own, "weights", n)
        return np.asarray(weights / weights.max())

    @cached_property
    def is_tested(self) -> Flags:
        return np.array([name not in self.pairs.reasons for name in self.pairs.columns_x])

    @cached_property
    def effects(self) -> Floats:
        """Each pair's effect size, or 0 unless its q-value is at most 0.05."""
        return np.where(self.pairs.qvalue <= SIGNIFICANCE, self.pairs.effect_size, 0)

    @cached_property
    def explained(self) -> Floats:
        """Likewise the share of column j that column i explains."""
        assert self.pairs.explained is not None
        return np.where(self.pairs.qvalue <= SIGNIFICANCE, self.pairs.explained, 0)

    @cached_property
    def is_doubtful(self) -> Flags:
        """The pairs that only an order of the rows, or their copies, keep from being findings."""
        is_open = np.isin(self.pairs.row_model, ("ordered", "copies")) & (
            self.pairs.qvalue > SIGNIFICANCE
        )
        if not is_open.any():
            return np.asarray(is_open)
        with held_warnings():  # The first screen has given them.
            given, weights = self.options["given"], self.options["weights"]
            plain = pairwise(self.native, given=given, rows="independent", weights=weights)
        return np.asarray(is_open & (plain.qvalue <= SIGNIFICANCE))

    @property
    def native(self) -> Data:
        return nw.to_native(self.table, pass_through=True)

    def level(self, x: int, y: int) -> str:
        """Name what a pair's figures are of, unless that is the values as they are."""
        words, pairs = self.pairs._innovations or ("", None)
        return words if pairs is not None and pairs[x, y] else ""

    def column(self, place: int) -> Data:
        return _columns(self.table, [place])

    def columns(self, places: list[int], rows: Indices) -> Data:
        return _columns(self.table[rows], places)

    def values(self, place: int) -> Floats:
        """Return a column's numbers, or its labels' codes. A gap is NaN."""
        entry = self.entries[place]
        if isinstance(entry, Categories):
            return np.where(entry.codes < 0, np.nan, entry.codes)
        return np.zeros(self.source.n_rows) if isinstance(entry, str) else entry

    def has_order(self, place: int) -> bool:
        entry = self.entries[place]
        if not isinstance(entry, Categories) or entry.is_ordered:
            return True
        return len(np.unique(entry.codes[entry.codes >= 0])) <= 2

    def test(
        self, x: Data, y: Data, nan_policy: NanPolicy = "omit", **options: Any
    ) -> DependenceResult | None:
        """Return None if the rows are too few. The screen has given the warnings that matter."""
        try:
            with held_warnings():
                return independence_test(
                    x, y, nan_policy=nan_policy, rng=0, **self.options | options
                )
        except TooFewRowsError:
            return None


def study_of_file(
    reader: FileReader, columns: list[str] | None, target: str | None, design: FileDesign
) -> Study:
    names = reader.data_columns(design.names) if columns is None else reader.named(columns)
    if target in design.names:
        raise ValueError(f"the target {target!r} cannot also be given, a group or a weight")
    names = list(dict.fromkeys(names + ([] if target is None else reader.named(target))))
    faults: dict[str, str] = {}
    inputs = held_inputs(reader, names, [], design, faults, progress=False)
    if target in faults:
        raise ValueError(f"{reader.path}: {faults[target]}")
    study = Study.of(inputs.sides[0], target, inputs.given, inputs.rows, inputs.weights)
    study.pairs.reasons.update(faults)
    return study


def _names(table: Data) -> tuple[str, ...]:
    return as_columns(table, "x").schema.source_labels("x")


def _place(name: object, names: tuple[str, ...]) -> int:
    if not isinstance(name, str | int | np.integer):
        raise TypeError(f"a column goes by its name or its position, got {type(name).__name__}")
    for spelling in (str(name), f"x[{name}]"):
        if spelling in names:
            return names.index(spelling)
    close = difflib.get_close_matches(str(name), names, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"it has {list(names)!r:.300}"
    raise ValueError(f"the table has no column {name!r}; {hint}")


def _columns(table: RowSet, places: list[int]) -> Data:
    return nw.to_native(table[:, places], pass_through=True)
