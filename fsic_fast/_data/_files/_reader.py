"""Any supported file, read by column name."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from fsic_fast._data._files._arrays import pa, rows_per_batch, width
from fsic_fast._data._files._formats import open_table
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._tidy._table import TidyTable
from fsic_fast._data._pair import BadValueError
from fsic_fast._data._warnings import warn
from fsic_fast._typing import FilePath, NanPolicy
from fsic_fast.exceptions import FileLayoutWarning

ColumnNames: TypeAlias = str | Sequence[str]

# What pandas and Dask call an index that has no name.
_INDEX_NAME = re.compile(r"__index_level_\d+__|__null_dask_index__|Unnamed: 0(\.\d+)?")
# What a damaged archive raises. They go by name, as some builds of Python have no lzma to import.
_UNPACKING_ERRORS = "builtins.EOFError", "_lzma.LZMAError", "zipfile.BadZipFile", "zlib.error"


class FileReader:
    def __init__(self, path: FilePath, options: FileOptions) -> None:
        self.path = Path(path)
        if not (self.path.is_file() or self.path.is_dir()):
            raise FileNotFoundError(f"{path} is not a file or a folder")
        with self._naming_the_file():
            self._raw = open_table(self.path, options)
        self._tidy = TidyTable(self._raw, options, self.path.name)
        self.names, self.n_rows = self._raw.names, self._raw.n_rows
        if options.text:
            self.find(options.text)

    def keep_empty_rows(self) -> None:
        self._raw.keeps_empty_rows = True

    def place(self, row: int) -> str:
        """Return where a row is, in the words of an error message."""
        return self._tidy.place(row)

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
        except Exception as error:
            if f"{type(error).__module__}.{type(error).__name__}" not in _UNPACKING_ERRORS:
                raise
            raise ValueError(f"{self.path}: it cannot be unpacked ({error})") from None

    def find(self, wanted: ColumnNames) -> list[int]:
        names, wanted = self.names, [wanted] if isinstance(wanted, str) else list(wanted)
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
        waiting = []
        with self._naming_the_file():
            for table in self._tidy.tables(columns, faults):
                waiting.append(table)
                if 2 * sum(map(len, waiting)) >= rows_per_batch(map(width, table.schema.types)):
                    yield _joined(waiting)
                    waiting = []
            if waiting:
                yield _joined(waiting)

    def batches(
        self, x: ColumnNames, y: ColumnNames, nan_policy: NanPolicy = "omit"
    ) -> Iterator[tuple[Any, Any]]:
        """Check the names now, and read when iterated."""
        sides = self.find(x), self.find(y)
        left, right = ([self.names[index] for index in side] for side in sides)
        tables = self._tables(sorted({*sides[0], *sides[1]}))
        checked = _without_gaps(tables) if nan_policy == "raise" else tables
        return ((table.select(left), table.select(right)) for table in checked)

    def named(self, wanted: ColumnNames) -> list[str]:
        return [self.names[index] for index in self.find(wanted)]

    def data_columns(self, apart_from: list[str]) -> list[str]:
        """Return the names of the columns, without an index, the rows' names, or padding."""
        # Delimiters at the ends of each line make columns with no name and no value.
        ends = [i for i in {0, len(self.names) - 1} if self.names[i] == f"column{i + 1}"]
        with self._naming_the_file():
            padding = {self.names[i] for i, cells in self._tidy.samples(ends).items() if not cells}
        names = [n for n in self.names if not (_INDEX_NAME.fullmatch(n) or n in padding)]
        if self._raw.has_row_names and self.names[0] not in (*apart_from, *padding):
            warn(
                f"{self.path.name}: left out {names.pop(0)}, which has no name, as the rows' "
                "names; pass --no-row-names if it is data",
                FileLayoutWarning,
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
