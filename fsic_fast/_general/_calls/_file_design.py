"""`given` and `rows` that name columns of a file, and the file's rows as the test needs them."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from fsic_fast._data._batches import as_row_set, join_rows
from fsic_fast._data._files._reader import ColumnNames, FileReader
from fsic_fast._data._progress import tracked
from fsic_fast._data._row_models import Groups, TimeSeries, vouches
from fsic_fast._general._calls._disk_design import (
    MAX_HELD_ROWS,
    CodedRows,
    DesignBatch,
    needs_only_sums,
    on_disk,
)
from fsic_fast._typing import NanPolicy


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
        held, n_rows, is_held = [], 0, is_held or bool(self._series)
        for table in tables:
            held.append(table)
            n_rows += len(table)
            if n_rows > MAX_HELD_ROWS and not is_held:
                if needs_only_sums(_joined(held).select(self._given) if self._given else None):
                    return itertools.chain(held, tables)
                is_held = True
        if not held:
            raise ValueError(f"{self._reader.path} has no rows")
        return _joined(held)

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

    def in_memory(self, table: Any) -> dict[str, Any]:
        """Return the arguments `given` and `rows` for a table."""
        rows = Groups(table[self._groups[0]]) if self._groups else self._series
        return {
            "given": table.select(self._given) if self._given else None,
            "rows": "independent" if self.is_vouched else rows,
        }

    def on_disk(
        self, tables: Iterable[Any], sides: list[list[str]], nan_policy: NanPolicy
    ) -> AbstractContextManager[CodedRows]:
        batches = (
            DesignBatch(
                list(map(table.select, sides)),
                table.select(self._given) if self._given else None,
                table[self._groups[0]] if self._groups else None,
            )
            for table in tables
        )
        return on_disk(batches, nan_policy, is_vouched=self.is_vouched)


def _joined(tables: list[Any]) -> Any:
    return join_rows([as_row_set(table, "x") for table in tables]).to_native().unify_dictionaries()
