"""Streams Parquet and .npy files as Arrow arrays."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from fsic_fast._sources._files._arrays import Lazy, Rows, pa, pc, rows_per_batch, width

datasets, parquet = Lazy("pyarrow.dataset"), Lazy("pyarrow.parquet")

NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
# These formats keep dead rows in their Parquet files, and say elsewhere which ones are live.
TABLE_FORMATS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream",
}


class _NumberedRows:
    def place(self, row: int) -> str:
        return f"row {row:,}"


class ParquetFiles(_NumberedRows):
    """A file, or a folder of them. Folders named ``key=value`` add a column."""

    def __init__(self, path: Path, labels: Sequence[str]) -> None:
        # With a schema, this only lists the files. Its own would be that of the first one.
        self.files = datasets.dataset(path, pa.schema([]), format="parquet").files
        if path.is_dir():
            _refuse_table_formats(path, self.files)
        if not self.files:
            raise ValueError("the folder has no Parquet files")
        self.n_rows, self.names = 0, list[str]()
        self._stored: dict[str, dict[Any, None]] = {}  # each column's distinct types
        for name in self.files:
            with _open(name) as file:
                self.n_rows += file.metadata.num_rows
                self.names = self.names or file.schema_arrow.names
                for field in file.schema_arrow:
                    self._stored.setdefault(field.name, {})[field.type] = None
        self._keys, known = _partition_keys(path, self.files, labels), set(self.names)
        self.names += [name for name in {**self._stored, **self._keys} if name not in known]

    def batches(self, columns: list[int]) -> Iterator[Rows]:
        kinds = {self.names[i]: self._common_type(self.names[i]) for i in columns}
        orders = {n: self._order(n) for n, kind in kinds.items() if getattr(kind, "ordered", False)}

        def column(path: str, batch: Any, index: int) -> Any:
            name = self.names[index]
            if kinds[name] is None:
                listed = ", ".join(map(str, self._stored[name]))
                raise ValueError(f"column {name!r} has different types in the files: {listed}")
            if batch.schema.get_field_index(name) >= 0:
                return _conform(batch[name], name, kinds[name], orders.get(name))
            if path not in self._keys.get(name, ()):
                raise ValueError(f"{path} has no column {name!r}")
            key = pa.repeat(self._keys[name][path], len(batch))
            return _conform(key, name, kinds[name], orders.get(name))

        for path, batch in self._read(list(kinds), rows_per_batch(map(width, kinds.values()))):
            yield len(batch), partial(column, path, batch)

    def _read(self, names: list[str], step: int = 4096) -> Iterator[tuple[str, Any]]:
        """Yield each file's path with batches of those columns that it has."""
        for path in self.files:
            with _open(path) as file:
                present = set(file.schema_arrow.names)
                for batch in file.iter_batches(step, columns=[n for n in names if n in present]):
                    yield path, batch

    def _arrays(self, name: str) -> Iterator[Any]:
        return (array for _, batch in self._read([name]) for array in batch.columns)

    def _common_type(self, name: str) -> Any:
        """Return None if the files cannot agree on one."""
        kinds = list(self._stored.get(name) or [next(iter(self._keys[name].values())).type])
        plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
        try:
            # Few of Arrow's functions take views.
            schemas = [pa.schema({name: "string" if k == pa.string_view() else k}) for k in plain]
            common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            return None
        if pa.types.is_list(common) or pa.types.is_large_list(common):  # how pandas saves vectors
            sizes = (size for array in self._arrays(name) for size in _sizes(array))
            return pa.list_(common.value_type, next(filter(None, sizes), 1))
        if plain == kinds:
            return common
        # The labels of all files together may outgrow the index type of each.
        return pa.dictionary(pa.int32(), common, all(getattr(k, "ordered", False) for k in kinds))

    def _order(self, name: str) -> list[Any] | None:
        """Return the labels in the one order that all the dictionaries allow, or else None."""
        dictionaries = {tuple(array.dictionary.to_pylist()) for array in self._arrays(name)}
        steps = {step for labels in dictionaries for step in itertools.pairwise(labels)}
        sorter = TopologicalSorter({label: () for labels in dictionaries for label in labels})
        for lower, higher in steps:
            sorter.add(higher, lower)
        with suppress(CycleError):
            order = list(sorter.static_order())
            if steps.issuperset(itertools.pairwise(order)):
                return order
        return None


def _open(name: str) -> Any:
    try:
        # Without the first two options pyarrow holds whole row groups, or the whole file.
        # In nanoseconds, Spark's INT96 times would wrap around outside 1677 to 2262.
        return parquet.ParquetFile(
            name, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit="us"
        )
    except pa.ArrowInvalid as error:
        raise ValueError(f"{Path(name).name} is not a whole Parquet file ({error})") from None


def _partition_keys(root: Path, files: list[str], labels: Sequence[str]) -> dict[str, Any]:
    """Return each key's value for each file."""
    found: dict[str, dict[str, str | None]] = {}
    for name in files:
        folder = Path(name).absolute().parent
        for part in (folder.relative_to(root.absolute()) if root.is_dir() else folder).parts:
            key, is_key, value = map(unquote, part.partition("="))
            if is_key:
                found.setdefault(key, {})[name] = None if value == NULL_KEY else value
    return {
        key: dict(zip(values, _typed(values.values(), key in labels), strict=True))
        for key, values in found.items()
    }


def _typed(keys: Iterable[str | None], are_labels: bool) -> Any:
    """Give a key the first type that fits all its values and keeps them apart."""
    kinds = "int64", "float64", "bool", "date32", "timestamp[us]", pa.timestamp("us", "UTC")
    text = pa.array(keys, pa.string())
    for kind in () if are_labels else kinds:
        with suppress(pa.ArrowInvalid):
            values = text.cast(kind)
            return values if len(values.unique()) == len(text.unique()) else text
    return text


def _sizes(lists: Any) -> set[int]:
    present = lists.drop_null()  # A file with only nulls may not have a list type.
    return set(pc.list_value_length(present).unique().tolist()) if len(present) else set()


def _conform(array: Any, name: str, kind: Any, order: list[Any] | None) -> Any:
    """Give a column the same type in every batch, and the same codes if they are ordered."""
    if hasattr(kind, "list_size") and (sizes := _sizes(array) - {kind.list_size}):
        fault = f"has lists of {min(sizes)} and of {kind.list_size} values"
        raise ValueError(f"column {name!r} {fault}; vectors need one length")
    if not pa.types.is_dictionary(kind):
        return array.cast(kind)
    if not pa.types.is_dictionary(array.type):
        array = array.cast(kind.value_type).dictionary_encode()
    labels, codes = array.dictionary.cast(kind.value_type), array.indices.cast(pa.int32())
    if order is not None:
        levels = pa.array(order, kind.value_type)
        labels, codes = levels, pc.index_in(labels, levels).take(codes)
    return pa.DictionaryArray.from_arrays(codes, labels, ordered=order is not None)


def _refuse_table_formats(root: Path, files: list[str]) -> None:
    """Look above the folder too: it may be one partition of a table."""
    folders = {root.resolve(), *(up for file in files for up in Path(file).resolve().parents)}
    for folder in sorted(folders):
        for pattern, kind in TABLE_FORMATS.items():
            if any(folder.glob(pattern)):
                raise ValueError(
                    f"{folder} is {kind}, whose files also hold rows that were deleted or never "
                    "committed; read it with its own library, and save it as plain Parquet"
                )


class NpyFile(_NumberedRows):
    def __init__(self, path: Path) -> None:
        try:
            self.array = np.lib.format.open_memmap(path, mode="r")
        except Exception as error:  # NumPy raises many kinds on a damaged header
            raise ValueError(f"it is truncated, or not a .npy of plain values ({error})") from None
        fields, shape = self.array.dtype.names, self.array.shape
        if len(shape) != (1 if fields else 2):
            raise ValueError(f"it has shape {shape}; a matrix or a record array is needed")
        self.names = list(fields or (f"column{i + 1}" for i in range(shape[1])))
        self.n_rows = len(self.array)

    def batches(self, columns: list[int]) -> Iterator[Rows]:
        dtype = self.array.dtype
        step = rows_per_batch(math.prod(dtype[i].shape) if dtype.names else 1 for i in columns)
        for rows in (self.array[row : row + step] for row in range(0, self.n_rows, step)):
            yield len(rows), partial(self._column, rows)

    def _column(self, rows: NDArray[Any], index: int) -> Any:
        line = rows[self.names[index]] if rows.dtype.names else rows[:, index]
        if line.dtype.kind in "cV":
            needed = "real numbers, times or text are needed"
            raise ValueError(f"column {self.names[index]!r} is {line.dtype}; {needed}")
        flat = pa.array(_for_arrow(line.ravel()))
        return pa.FixedSizeListArray.from_arrays(flat, line[0].size) if line.ndim > 1 else flat


def _for_arrow(line: NDArray[Any]) -> NDArray[Any]:
    """Copy values into a dtype that Arrow has."""
    line, kind = line.astype(line.dtype.newbyteorder("=")), line.dtype.kind
    if kind == "f" and line.itemsize not in (4, 8):
        return line.astype(np.float64)
    if kind not in "mM":
        return line
    unit, count = np.datetime_data(line.dtype)
    if unit in ("ps", "fs", "as"):
        # Nanoseconds would round these away, so they become seconds, as all times do later.
        seconds: NDArray[Any] = line.view(f"m8[{count}{unit}]") / np.timedelta64(1, "ns") / 1e9
        return seconds
    is_kept = unit in ("ms", "us", "ns") or (kind, unit) == ("M", "D")
    return line.astype(f"{kind}8[{unit if is_kept else 's'}]", copy=False)
