"""The options that name columns of a file, and the file's rows as the test needs them."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from fsic_fast._data._batches import as_row_set, join_rows
from fsic_fast._data._files._reader import ColumnNames, FileReader
from fsic_fast._data._inputs import Inputs
from fsic_fast._data._progress import tracked
from fsic_fast._data._row_models import Groups, RowsOption, TimeSeries, vouches
from fsic_fast._data._samples import MAX_HELD_ROWS
from fsic_fast._data._weights import as_weights
from fsic_fast._general._calls._coded_rows import CodedRows
from fsic_fast._general._calls._disk_design import (
    needs_only_sums,
    on_disk,
)
from fsic_fast._typing import NanPolicy


class FileDesign:
    """It is false for nothing given, no weights or counts, and no model of the user's."""

    def __init__(
        self,
        reader: FileReader,
        given: ColumnNames | None,
        rows: RowsOption,
        weights: str | None = None,
        counts: str | None = None,
    ) -> None:
        self.is_vouched = vouches(rows)
        if given is not None and not all(isinstance(name, str) for name in given):
            raise TypeError('for a file, given takes the names of columns, as in given="age"')
        if isinstance(rows, Groups) and not isinstance(rows.labels, str):
            raise TypeError('for a file, Groups takes the name of a column, as in Groups("id")')
        self._weights = {"weights": weights, "counts": counts}
        for option, name in self._weights.items():
            if not isinstance(name, str | None):
                raise TypeError(
                    f'for a file, {option} takes the name of a column, as in {option}="w"'
                )
        self._rows = rows
        self._reader, self._series = reader, rows if isinstance(rows, TimeSeries) else None
        self._given = [] if given is None or not len(given) else reader.named(given)
        self._groups = reader.named(rows.labels) if isinstance(rows, Groups) else []
        weighing = [reader.named(own)[0] for own in (weights, counts) if own is not None]
        self.names = list(dict.fromkeys(self._given + self._groups + weighing))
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
            for option, own in self._weights.items():
                if own is not None:
                    as_weights(table[own], option, len(table), partial(self._place, own, n_rows))
            n_rows += len(table)
            yield table

    def _place(self, name: str, first_row: int, row: int) -> str:
        return f"{self._reader.path}, {self._reader.place(first_row + row)}, column {name!r}"

    def inputs(self, table: Any, sides: list[list[str]]) -> Inputs:
        """Return the arguments of a call on some of the file's rows."""
        return Inputs(
            list(map(table.select, sides)),
            table.select(self._given) if self._given else None,
            Groups(table[self._groups[0]]) if self._groups else self._rows,
            *(None if name is None else table[name] for name in self._weights.values()),
        )

    def on_disk(
        self, tables: Iterable[Any], sides: list[list[str]], nan_policy: NanPolicy
    ) -> AbstractContextManager[CodedRows]:
        return on_disk((self.inputs(table, sides) for table in tables), nan_policy)


def _joined(tables: list[Any]) -> Any:
    return join_rows([as_row_set(table, "x") for table in tables]).to_native().unify_dictionaries()
