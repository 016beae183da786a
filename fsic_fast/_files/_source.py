"""Any supported file, read by column name."""

import difflib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from fsic_fast._files._binary import BATCH_VALUES, NpyFile, ParquetFiles
from fsic_fast._files._layout import TextOptions
from fsic_fast._files._text import TextFile
from fsic_fast._input._extras import import_extra
from fsic_fast._input._pair import BadValueError
from fsic_fast._typing import FilePath, NanPolicy

ColumnNames: TypeAlias = str | Sequence[str]


class Source:
    def __init__(self, path: FilePath, options: TextOptions) -> None:
        self.path, self.pa = Path(path), import_extra("pyarrow", "files")
        if not (self.path.is_file() or self.path.is_dir()):
            raise FileNotFoundError(f"{path} is not a file or a folder")
        self.file: TextFile | ParquetFiles | NpyFile
        with self._naming_the_file():
            if self.path.is_dir() or self._starts_with(b"PAR1"):
                self.file = ParquetFiles(self.path)
            elif self._starts_with(b"\x93NUMPY"):
                self.file = NpyFile(self.path)
            else:
                self.file = TextFile(self.path, options)
        self.labels = [self.file.names[i] for i in self.find(options.text)] if options.text else []

    def _starts_with(self, magic: bytes) -> bool:
        with self.path.open("rb") as file:
            return file.read(len(magic)) == magic

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except (ValueError, OSError, self.pa.ArrowException) as error:
            raise ValueError(f"{self.path}: {error}") from None

    def find(self, wanted: ColumnNames) -> list[int]:
        names, wanted = self.file.names, [wanted] if isinstance(wanted, str) else list(wanted)
        if not wanted or len(set(wanted)) < len(wanted):
            raise ValueError(f"name at least one column, and each once; got {wanted}")
        for name in wanted:
            if names.count(name) > 1:
                raise ValueError(f"{self.path} has {names.count(name)} columns named {name!r}")
            if name not in names:
                lowered = {known.lower(): known for known in names}
                close = difflib.get_close_matches(str(name).lower(), lowered, 1)
                hint = f"did you mean {lowered[close[0]]!r}?" if close else f"it has {names!r:.300}"
                raise ValueError(f"{self.path} has no column {name!r}; {hint}")
        return [names.index(name) for name in wanted]

    def tables(self, columns: list[int]) -> Iterator[Any]:
        """Yield tables of 8 MB or more; each costs some Python, so small ones are joined."""
        waiting: list[Any] = []
        with self._naming_the_file():
            for table in self.file.tables(columns):
                waiting.append(table)
                if sum(map(len, waiting)) * len(columns) >= BATCH_VALUES // 2:
                    yield self._joined(waiting)
                    waiting = []
            if waiting:
                yield self._joined(waiting)

    def _joined(self, tables: list[Any]) -> Any:
        table = self.pa.concat_tables(tables, promote_options="permissive").combine_chunks()
        for index, name in enumerate(table.column_names):
            if name in self.labels and not self.pa.types.is_dictionary(table[index].type):
                # As a declared category, numerals are not mistaken for numbers read as text.
                labels = table[index].cast(self.pa.string()).dictionary_encode()
                table = table.set_column(index, name, labels)
        return table

    def batches(
        self, x: ColumnNames, y: ColumnNames, nan_policy: NanPolicy = "omit"
    ) -> Iterator[tuple[Any, Any]]:
        """Check the names now, and read when iterated."""
        sides = self.find(x), self.find(y)
        columns = sorted({*sides[0], *sides[1]})
        left, right = ([self.file.names[index] for index in side] for side in sides)
        tables = self.tables(columns)
        checked = _without_gaps(tables) if nan_policy == "raise" else tables
        return ((table.select(left), table.select(right)) for table in checked)

    def whole(self) -> Any:
        tables = list(self.tables(self.find(list(dict.fromkeys(self.file.names)))))
        if not tables:
            raise ValueError(f"{self.path} has no rows")
        return self._joined(tables)


def _without_gaps(tables: Iterator[Any]) -> Iterator[Any]:
    """The test would find these too, but only in its second pass."""
    n_rows = 0
    for table in tables:
        gaps = [
            (array.is_null().index(True).as_py(), name)
            for name, array in zip(table.column_names, table.columns, strict=True)
            if array.null_count
        ]
        if gaps:
            row, name = min(gaps)
            raise BadValueError("the file", n_rows + row, f"column {name!r}", True)
        n_rows += len(table)
        yield table
