"""Any columns of a file, for `pairwise`: one that cannot be read is a reason and not an error."""

from collections.abc import Iterator
from typing import Any

from fsic_fast._data._files._reader import ColumnNames, FileReader
from fsic_fast._data._sources._file import FileSource
from fsic_fast._typing import NanPolicy

# A file whose columns fit in this much is parsed only once.
KEPT_BYTES = 2**25


class WholeFileSource(FileSource):
    """With no x, that is every column of data but those of y. With no y, batches repeat x."""

    def __init__(
        self,
        reader: FileReader,
        x: ColumnNames | None,
        y: ColumnNames | None,
        nan_policy: NanPolicy,
        progress: bool,
    ) -> None:
        self._y = [] if y is None else reader.named(y)
        self._x = reader.data_columns(self._y) if x is None else reader.named(x)
        if not self._x:
            raise ValueError(f"{reader.path} has no other column to test")
        super().__init__(reader, self._x, self._y, nan_policy, progress)
        self._kept: list[Any] | None = None

    def _batches(self) -> Iterator[tuple[Any, Any]]:
        for table in self._kept or self._tables():
            x = table.select(self._x)
            yield x, table.select(self._y) if self._y else x

    def _tables(self) -> Iterator[Any]:
        kept: list[Any] = []
        n_bytes = 0
        for table in self._reader.tables(list(dict.fromkeys(self._x + self._y)), self.faults):
            n_bytes += table.nbytes
            kept = [*kept, table] if n_bytes <= KEPT_BYTES else []
            yield table
        self._kept = kept
        if len(self._y) == 1 and self._y[0] in self.faults:
            raise ValueError(f"{self._reader.path}: {self.faults[self._y[0]]}")
