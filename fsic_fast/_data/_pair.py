"""The two sides of a test, and the rows that it leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NoReturn

import numpy as np
from scipy import sparse

from fsic_fast._data._convert import as_table
from fsic_fast._data._indexes import check_indexes
from fsic_fast._data._levels import MAX_LEVELS
from fsic_fast._data._options import check_choice
from fsic_fast._data._schema import Schema
from fsic_fast._data._tables import CodeTable, Table, rows_within
from fsic_fast._typing import Block, Data, Floats, Indices, NanPolicy, Sample

MIN_ROWS = 4
GOLDEN_RATIO = (1 + 5**0.5) / 2
NAN_POLICIES = ("raise", "omit", "label")
_NO_ROWS: Indices = np.empty(0, np.int64)


class BadValueError(ValueError):
    """A missing or infinite value. Those who cut rows into batches renumber its row."""

    def __init__(self, side: str, row: int, column: str, is_missing: bool) -> None:
        super().__init__(side, row, column, is_missing)
        self.side, self.row, self.column, self.is_missing = side, row, column, is_missing

    def in_row(self, row: int) -> "BadValueError":
        return type(self)(self.side, row, self.column, self.is_missing)

    def __str__(self) -> str:
        cell = f"row {self.row}, {self.column}"
        if not self.is_missing:
            return f"{self.side} has an infinite value in {cell}"
        return (
            f'{self.side} has a missing value in {cell}; pass nan_policy="omit" to drop such rows'
        )


class TooFewRowsError(ValueError):
    """These rows cannot be tested, though others of the same table might."""


@dataclass(slots=True)
class Pair:
    """Paired rows. Those in the sorted `skipped` are omitted or held out, not copied away.

    Values are not checked up front, which would cost a pass. The compiled loops turn
    a bad value into NaN, and whoever sees that calls `refuse_bad_value`.
    """

    x: Table
    y: Table
    skipped: Indices
    n_omitted: int
    # If these rows are a sample: the number of each in its source, for error messages.
    row_numbers: Indices | None = None
    # If they are a batch: the rows that came before it.
    first_row: int = 0

    @property
    def n_samples(self) -> int:
        return self.x.n_rows - len(self.skipped)

    @property
    def n_columns(self) -> int:
        return self.x.n_columns + self.y.n_columns

    def coded_columns(self) -> Iterator[Floats]:
        for table in (self.x, self.y):
            for column in range(table.schema.width):
                yield table.take_columns([column], slice(None))[0]

    def rows_at(self, positions: Indices) -> Indices:
        """Turn positions among the kept rows into row numbers."""
        kept_before = self.skipped - np.arange(len(self.skipped))
        return positions + np.searchsorted(kept_before, positions, side="right")

    def draw_rows(self, count: int, rng: np.random.Generator) -> Indices:
        """Return up to `count` distinct kept rows, in random order."""
        return self.rows_at(rng.choice(self.n_samples, min(count, self.n_samples), replace=False))

    def without(self, rows: Indices) -> "Pair":
        return replace(self, skipped=np.union1d(self.skipped, rows))

    def take(self, table: Table, rows: Indices | slice) -> Sample:
        """Return rows of one side, checked."""
        values = table.take(rows)
        if not np.isfinite(values if isinstance(values, np.ndarray) else values.data).all():
            self.refuse_bad_value()
        return values

    def coded_on(self, rows: Indices) -> "Pair":
        return replace(self, x=self.x.coded_on(rows), y=self.y.coded_on(rows))

    def kept_rows(self) -> Indices:
        return np.delete(np.arange(self.x.n_rows), self.skipped)

    def select(self, rows: slice | Indices) -> "Pair":
        """Return some rows, none of them skipped, with labels as their codes."""
        x, y = (CodeTable(t.side, t.take_codes(rows), t.schema) for t in (self.x, self.y))
        return Pair(x, y, _NO_ROWS, 0)

    def stretches(self, step: int) -> Iterator[slice | Indices]:
        """Yield the kept rows among each `step` rows, unless there are none."""
        for start in range(0, self.x.n_rows, step):
            stop = min(start + step, self.x.n_rows)
            skipped = rows_within(self.skipped, start, stop)
            if not len(skipped):
                yield slice(start, stop)
            elif len(skipped) < stop - start:
                yield np.delete(np.arange(start, stop), skipped)

    def half(self, side: int) -> Indices:
        """Return one of two disjoint halves of the kept rows. They interleave with no period."""
        rows = self.kept_rows()
        return rows.compress((golden_keys(0, len(rows)) < 0.5) == side)

    def blocks(self, max_rows: int) -> Iterator[tuple[Block, Block, Indices]]:
        """Yield (rows of x, rows of y, those of them to skip)."""
        step = min(max_rows, self.x.block_rows, self.y.block_rows)
        for start in range(0, self.x.n_rows, step):
            stop = start + step
            skipped = rows_within(self.skipped, start, stop)
            yield self.x.read(start, stop), self.y.read(start, stop), skipped

    def refuse_missing_value(self) -> NoReturn:
        """Raise an error that names the first one. It suits a test that ranks an infinity."""
        for table in (self.x, self.y):
            for row in np.setdiff1d(table.missing_rows(), self.skipped)[:1].tolist():
                cells = sparse.coo_array(table.take_codes(slice(row, row + 1)))
                column = table.schema.describe(int(cells.col[np.isnan(cells.data).argmax()]))
                row = row if self.row_numbers is None else int(self.row_numbers[row])
                raise BadValueError(table.side, row, column, True)
        raise ValueError("the data changed while it was read")

    def refuse_bad_value(self) -> NoReturn:
        """Find the value that made a result NaN, and raise an error that names it."""
        largest, place = -1.0, ""
        for table in (self.x, self.y):
            size, row, name = table.worst_cell(self.skipped)
            row = row if self.row_numbers is None else int(self.row_numbers[row])
            if not np.isfinite(size):
                raise BadValueError(table.side, row, name, bool(np.isnan(size)))
            if size > largest:
                largest, place = size, f"{table.side}, row {row}, {name}"
        raise ValueError(
            f"the kernel overflows: the largest value, of size {largest:.3g} in {place}, "
            "is too large for the kernel's scale"
        )


def golden_keys(first: int, count: int) -> Floats:
    """Return frac(i·φ) for these i: spread evenly over [0, 1), and in step with no period."""
    keys = np.arange(first, first + count) * GOLDEN_RATIO
    keys -= np.floor(keys)
    return keys


def coded_apart(with_x: Pair, with_y: Pair) -> tuple[Table, Table]:
    """Return a sample's x and y, with labels that do not mark the same rows.

    A label that is kept for being in the sample marks the sample's rows. If both sides keep only
    some labels, the shared mark would look like dependence. So each then looks at its own half.
    """
    x, y = with_x.x, with_y.y
    if not all(table.schema.most_levels >= MAX_LEVELS for table in (x, y)):
        return x, y
    return x.coded_on(with_x.half(0)), y.coded_on(with_y.half(1))


def check_published_policy(nan_policy: NanPolicy) -> None:
    if nan_policy == "label":
        raise ValueError(
            'the published tests have no place for a missing value, so nan_policy must be "raise" '
            'or "omit"; independence_test takes "label"'
        )


def check_equal_rows(n_x: int, n_y: int) -> None:
    if n_x != n_y:
        raise ValueError(
            f"x has {n_x} rows and y has {n_y}; they need the same number, "
            "with one observation in each row"
        )


def check_enough_rows(n_samples: int, n_omitted: int) -> None:
    if n_samples < MIN_ROWS:
        omitted = f" after omitting {n_omitted} with missing values" if n_omitted else ""
        raise TooFewRowsError(f"got {n_samples} rows{omitted}; a test needs at least {MIN_ROWS}")


def as_batch(
    x: Data,
    y: Data,
    nan_policy: NanPolicy,
    schemas: tuple[Schema, Schema] | None = None,
    *,
    max_levels: int = MAX_LEVELS,
    **others: Data,
) -> Pair:
    """Pair any number of rows, even none. `others` are the call's further inputs for these rows.

    Without `schemas`, a column keeps its `max_levels` commonest labels. With `MAX_GENERAL_LEVELS`,
    read the tables through `take_codes`, as `take` has a column for each label.
    """
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    schema_x, schema_y = schemas or (None, None)
    left = as_table(x, "x", schema_x, max_levels, nan_policy)
    right = as_table(y, "y", schema_y, max_levels, nan_policy)
    check_equal_rows(left.n_rows, right.n_rows)
    check_indexes({"x": x, "y": y, **others})
    if nan_policy != "omit":
        return Pair(left, right, _NO_ROWS, 0)
    missing = np.union1d(left.missing_rows(), right.missing_rows())
    return Pair(left, right, missing, len(missing))


def as_pair(
    x: Data,
    y: Data,
    nan_policy: NanPolicy,
    schemas: tuple[Schema, Schema] | None = None,
    *,
    max_levels: int = MAX_LEVELS,
    **others: Data,
) -> Pair:
    """Pair enough rows for a test."""
    if max_levels == MAX_LEVELS:
        check_published_policy(nan_policy)
    pair = as_batch(x, y, nan_policy, schemas, max_levels=max_levels, **others)
    if pair.n_omitted and not pair.n_samples:
        for table in (pair.x, pair.y):
            present = sum((~np.isnan(block)).sum(axis=0) for _, block in table.scan_codes())
            if not np.all(present):
                column = table.schema.describe(int(np.argmin(present)))
                raise ValueError(f"{column} of {table.side} is missing in every row")
    check_enough_rows(pair.n_samples, pair.n_omitted)
    return pair


def as_one_side(values: Data, side: str, nan_policy: NanPolicy, max_levels: int) -> Pair:
    """Pair a sample of one side with itself, so that it is read and checked as any rows are."""
    table = as_table(values, side, None, max_levels, nan_policy)
    missing = table.missing_rows() if nan_policy == "omit" else _NO_ROWS
    if table.n_rows - len(missing) < MIN_ROWS:
        raise ValueError(
            f"the sample of {side} has {table.n_rows - len(missing)} complete rows; "
            f"at least {MIN_ROWS} are needed, and a few thousand are best"
        )
    return Pair(table, table, missing, len(missing))
