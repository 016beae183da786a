"""Any supported file, read by column name."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fsic_fast._input._pair import BadValueError
from fsic_fast._input._warnings import warn
from fsic_fast._sources._files._arrays import is_text, pa, pc, rows_per_batch, width, without
from fsic_fast._sources._files._binary import NpyFile, ParquetFiles
from fsic_fast._sources._files._layout import TextOptions
from fsic_fast._sources._files._text import TextFile
from fsic_fast._typing import FilePath, NanPolicy

ColumnNames: TypeAlias = str | Sequence[str]

# What pandas and Dask call an index that has no name.
_INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)?")


class FileReader:
    def __init__(self, path: FilePath, options: TextOptions) -> None:
        self.path, self.options = Path(path), options
        if not (self.path.is_file() or self.path.is_dir()):
            raise FileNotFoundError(f"{path} is not a file or a folder")
        self.file: TextFile | ParquetFiles | NpyFile
        with self._naming_the_file():
            magic = b"" if self.path.is_dir() else np.fromfile(self.path, np.uint8, 6).tobytes()
            if self.path.is_dir() or magic.startswith(b"PAR1"):
                self.file = ParquetFiles(self.path, options.text)
            elif magic == b"\x93NUMPY":
                self.file = NpyFile(self.path)
            else:
                self.file = TextFile(self.path, options)
        self._labels = {self.file.names[i] for i in self.find(options.text)} if options.text else ()

    def keep_empty_rows(self) -> None:
        if isinstance(self.file, TextFile):
            self.file.keeps_empty_rows = True

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise
        except UnicodeError as error:
            advice = "mend it, or pass encoding= (--encoding), such as cp1252, cp1251 or utf-16-le"
            raise ValueError(f"{self.path}: {error}; {advice}") from None
        except (ValueError, OSError, pa.ArrowException) as error:
            raise ValueError(f"{self.path}: {error}") from None

    def find(self, wanted: ColumnNames) -> list[int]:
        names, wanted = self.file.names, [wanted] if isinstance(wanted, str) else list(wanted)
        if not wanted or len(set(wanted)) < len(wanted):
            raise ValueError(f"name at least one column, and each once; got {wanted}")
        uses, places = Counter(names), {name: index for index, name in enumerate(names)}
        for name in wanted:
            if uses[name] > 1:
                raise ValueError(f"{self.path} has {uses[name]} columns named {name!r}")
            if not uses[name]:
                lowered = {known.lower(): known for known in names}
                close = difflib.get_close_matches(str(name).lower(), lowered, 1)
                hint = f"did you mean {lowered[close[0]]!r}?" if close else f"it has {names!r:.300}"
                raise ValueError(f"{self.path} has no column {name!r}; {hint}")
        return [places[name] for name in wanted]

    def _tables(self, columns: list[int], faults: dict[str, str] | None = None) -> Iterator[Any]:
        """Yield tables of 8 MB or more; each costs some Python, so small ones are joined.

        With `faults`, a column that cannot be read is no error, and its reason is put there.
        """
        names, waiting = {i: self.file.names[i] for i in columns}, []
        with self._naming_the_file():
            for n_rows, read in self.file.batches(columns):
                arrays = dict.fromkeys(names.values(), pa.nulls(n_rows))
                for i, name in names.items():
                    try:
                        if not (faults and name in faults):
                            arrays[name] = self._with_options(read(i), name)
                    except ValueError as error:
                        if faults is None:
                            raise
                        faults[name] = str(error)
                waiting.append(table := pa.table(arrays))
                if 2 * sum(map(len, waiting)) >= rows_per_batch(map(width, table.schema.types)):
                    yield _joined(waiting)
                    waiting = []
            if waiting:
                yield _joined(waiting)

    def _with_options(self, array: Any, name: str) -> Any:
        is_declared = pa.types.is_dictionary(array.type) or name in self._labels
        if not isinstance(self.file, TextFile):  # Its reader sees to these as it parses.
            stored, array = array, without(array, self.options.missing)
            if "" in self.options.keep_labels and (is_declared or is_text(array.type)):
                array = pc.if_else(stored.is_null(), "", array.cast(pa.string()))
        if is_declared and not pa.types.is_dictionary(array.type):
            # As a declared category, numerals are not mistaken for numbers read as text.
            return array.cast(pa.string()).dictionary_encode()
        return array

    def batches(
        self, x: ColumnNames, y: ColumnNames, nan_policy: NanPolicy = "omit"
    ) -> Iterator[tuple[Any, Any]]:
        """Check the names now, and read when iterated."""
        sides = self.find(x), self.find(y)
        left, right = ([self.file.names[index] for index in side] for side in sides)
        tables = self._tables(sorted({*sides[0], *sides[1]}))
        checked = _without_gaps(tables) if nan_policy == "raise" else tables
        return ((table.select(left), table.select(right)) for table in checked)

    def named(self, wanted: ColumnNames) -> list[str]:
        return [self.file.names[index] for index in self.find(wanted)]

    def data_columns(self, apart_from: list[str]) -> list[str]:
        """Return the names of the columns, without an index or the rows' names."""
        names = [name for name in self.file.names if not _INDEX_NAME.fullmatch(name)]
        has_row_names = isinstance(self.file, TextFile) and self.file.layout.has_row_names
        if has_row_names and names[0] not in apart_from:
            warn(
                f"{self.path.name}: left out {names.pop(0)}, which has no name, as the rows' "
                "names; pass --no-row-names if it is data"
            )
        others = set(apart_from)
        return [name for name in names if name not in others]

    def tables(self, names: list[str], faults: dict[str, str]) -> Iterator[Any]:
        """Read the columns. An unreadable one turns missing, and gets a reason in `faults`."""
        return self._tables(sorted(self.find(names)), faults)


def _joined(tables: list[Any]) -> Any:
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()


def _without_gaps(tables: Iterator[Any]) -> Iterator[Any]:
    """The test would find these too, but only in its second pass."""
    n_rows = 0
    for table in tables:
        names = [name for name in table.column_names if table[name].null_count]
        if names:
            row, name = min((table[name].is_null().index(True).as_py(), name) for name in names)
            raise BadValueError("the file", n_rows + row, f"column {name!r}", True)
        n_rows += len(table)
        yield table
