"""`given` and `rows` that name columns of a file, and the file's rows as the test needs them."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._bins import is_constant
from fsic_fast._data._batches import as_row_sets, join_rows
from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import Entry, as_columns, gaps_of
from fsic_fast._data._files._reader import ColumnNames, FileReader
from fsic_fast._data._groups import as_groups
from fsic_fast._data._outliers import LARGEST_FLOAT
from fsic_fast._data._pair import BadValueError
from fsic_fast._data._progress import tracked
from fsic_fast._data._row_models import Groups, TimeSeries, vouches
from fsic_fast._data._samples import MAX_SAMPLED
from fsic_fast._general._adjustment._controls import Control
from fsic_fast._general._bins._census import ColumnCensus, NumberCensus
from fsic_fast._general._blocks import Block, PerBlock
from fsic_fast._general._calls._screen_table import Census
from fsic_fast._general._calls._screening import check_screen_memory
from fsic_fast._general._design import Design
from fsic_fast._general._on_disk import DiskBlocks, Numbering
from fsic_fast._general._rows._groups import GroupsModel
from fsic_fast._general._rows._independent import IndependentRows
from fsic_fast._typing import Floats, NanPolicy

# A file of up to this many rows is tested in memory, as it is without `given` and `rows`.
MAX_HELD_ROWS = 2 * MAX_SAMPLED


class CodedFile(NamedTuple):
    design: Design
    census: Census
    # For each side and column: its values, and the labels that they stand for.
    columns: list[list[PerBlock]]
    labels: list[list[tuple[str, ...]]]


class FileDesign:
    """It is false for nothing given and no model of the user's."""

    def __init__(self, reader: FileReader, given: ColumnNames | None, rows: object) -> None:
        self.is_vouched = vouches(rows)
        if given is not None and not all(isinstance(name, str) for name in given):
            raise TypeError('for a file, given takes the names of columns, as in given="age"')
        if isinstance(rows, Groups) and not isinstance(rows.labels, str):
            raise TypeError('for a file, Groups takes the name of a column, as in Groups("id")')
        self._reader, self._series = reader, rows if isinstance(rows, TimeSeries) else None
        self._given = [] if given is None or not len(given) else reader.named(given)
        self._groups = reader.named(rows.labels) if isinstance(rows, Groups) else []
        self.names = list(dict.fromkeys(self._given + self._groups))
        if self._series:
            reader.keep_empty_rows()

    def __bool__(self) -> bool:
        return bool(self.names or self._series)

    def read(self, tables: Iterable[Any], progress: bool, *, is_held: bool = False) -> Any:
        """Return one table if the rows are few or must be in memory, and else an iterator."""
        tables = self._checked(tracked(tables, progress, "row", self._reader.n_rows, len))
        held, n_rows = [], 0
        for table in tables:
            held.append(table)
            n_rows += len(table)
            if n_rows > MAX_HELD_ROWS and not is_held and self._needs_only_sums(table):
                return itertools.chain(held, tables)
        if not held:
            raise ValueError(f"{self._reader.path} has no rows")
        joined = join_rows([as_row_sets(table, table)[0] for table in held])
        return joined.to_native().unify_dictionaries()

    def _checked(self, tables: Iterable[Any]) -> Iterator[Any]:
        n_rows = 0
        for table in tables:
            for name in self._groups:
                if (is_missing := table[name].is_null(nan_is_null=True)).index(True).as_py() >= 0:
                    place = self._reader.place(n_rows + is_missing.index(True).as_py())
                    raise ValueError(
                        f"{self._reader.path}: {place}, column {name!r}: the group is missing"
                    )
            n_rows += len(table)
            yield table

    def _needs_only_sums(self, table: Any) -> bool:
        """Lags and the fit of given numbers look at many rows at once. A flag is a label."""
        given = zip(self._given, self._given_entries(table), strict=True)
        return not self._series and all(
            isinstance(entry, Categories) or str(table[name].type) == "bool"
            for name, entry in given
        )

    def _given_entries(self, table: Any) -> list[Entry]:
        return as_columns(table.select(self._given), "given").read_all() if self._given else []

    def in_memory(self, table: Any) -> dict[str, Any]:
        """Return the arguments `given` and `rows` for a table."""
        rows = Groups(table[self._groups[0]]) if self._groups else self._series
        return {
            "given": table.select(self._given) if self._given else None,
            "rows": "independent" if self.is_vouched else rows,
        }

    @contextmanager
    def on_disk(
        self, tables: Iterable[Any], sides: list[list[str]], nan_policy: NanPolicy
    ) -> Iterator[CodedFile]:
        """Parse the file once. The test's passes then read numbers from a temporary file."""
        numberings = [[Numbering() for _ in side] for side in sides]
        given, strata, groups = [Numbering() for _ in self._given], Numbering(), Numbering()
        with tempfile.TemporaryFile() as file:
            blocks, census = DiskBlocks(file), None
            for table in tables:
                n, first_row = len(table), blocks.n_rows
                sources = [
                    as_columns(table.select(own), side)
                    for own, side in zip(sides, "xy", strict=False)
                ]
                check_screen_memory(sources, 0)
                entries = [source.read_all() for source in sources]
                part = Census.of(sources, entries, nan_policy, first_row)
                census = census + part if census else part
                values = np.array(
                    [
                        numbering.values(entry, n)
                        for side in zip(numberings, entries, strict=True)
                        for numbering, entry in zip(*side, strict=True)
                    ]
                )
                stratum = strata.of_rows(self._given_codes(table, given, nan_policy, first_row))
                values[:, np.isnan(stratum)] = np.nan
                blocks.append(values, np.nan_to_num(stratum), self._group_codes(table, groups))
            assert census
            places = itertools.count()
            columns = [[_column_at(next(places), own) for own in side] for side in census.columns]
            model = GroupsModel(blocks) if self._groups else IndependentRows(is_fitted=False)
            control = Control(tuple(self._given), blocks) if self._given else None
            labels = [[tuple(own.numbers) for own in side] for side in numberings]
            design = Design(blocks, model, control, not (self._groups or self.is_vouched))
            yield CodedFile(design, census, columns, labels)

    def _given_codes(
        self, table: Any, numberings: list[Numbering], nan_policy: NanPolicy, first_row: int
    ) -> Floats:
        codes = np.empty((len(self._given), len(table)))
        for place, entry in enumerate(self._given_entries(table)):
            column = f"column {self._given[place]!r}"
            if isinstance(entry, str):
                raise ValueError(f"{column} of given cannot be used: {entry}")
            if nan_policy == "raise" and (gaps := gaps_of(entry)).any():
                raise BadValueError("given", first_row + int(gaps.argmax()), column, True)
            codes[place] = numberings[place].values(entry, len(table))
        return codes

    def _group_codes(self, table: Any, numbering: Numbering) -> Floats:
        if not self._groups:
            return np.zeros(len(table))
        # Read as labels, since whole numbers beyond 2**53 would run together as floats.
        labels, codes = as_groups(table[self._groups[0]], len(table), "Groups")
        return numbering.of_labels(Categories(codes.astype(np.int32), labels.tolist()))


def _column_at(place: int, found: ColumnCensus) -> PerBlock:
    """As `as_finite` would leave it."""
    low, high = -LARGEST_FLOAT, LARGEST_FLOAT
    if isinstance(found, NumberCensus) and is_constant(found.low, found.high):
        low = high = 0

    def values(block: Block) -> Floats:
        assert block.table is not None
        return np.asarray(block.table[place].clip(low, high))

    return values
