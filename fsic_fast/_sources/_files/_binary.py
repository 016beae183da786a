"""Streams Parquet and .npy files as Arrow tables."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from fsic_fast._sources._files._arrays import Faults, Lazy, give_up, pa, pc, rows_per_batch

datasets, parquet = Lazy("pyarrow.dataset"), Lazy("pyarrow.parquet")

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
        self.n_rows = 0
        self._stored: dict[str, list[Any]] = {}  # each column's distinct types
        for name in self.files:
            with _open(name) as file:
                self.n_rows += file.metadata.num_rows
                schema = file.schema_arrow
            if name == self.files[0]:
                self.names = schema.names
            for field in schema:
                if field.type not in self._stored.setdefault(field.name, []):
                    self._stored[field.name].append(field.type)
        self._keys = self._partition_keys(path, labels)
        known = set(self.names)
        self.names += [name for name in {**self._stored, **self._keys} if name not in known]

    def _partition_keys(self, root: Path, labels: Sequence[str]) -> dict[str, dict[str, Any]]:
        """Return each key's value for each file."""
        found: dict[str, dict[str, str | None]] = {}
        for name in self.files:
            folder = Path(name).absolute().parent
            for part in (folder.relative_to(root.absolute()) if root.is_dir() else folder).parts:
                key, is_key, value = map(unquote, part.partition("="))
                if is_key:
                    is_null = value == "__HIVE_DEFAULT_PARTITION__"
                    found.setdefault(key, {})[name] = None if is_null else value
        keys = {}
        for key, values in found.items():
            text = pa.array(values.values(), pa.string())
            keys[key] = dict(zip(values, text if key in labels else _typed(text), strict=True))
        return keys

    def tables(self, columns: list[int], faults: Faults = None) -> Iterator[Any]:
        names = [self.names[index] for index in columns]
        kinds = {name: self._common_type(name, faults) for name in names}
        orders = {name: self._order(name) for name in names if _is_ordered(kinds[name])}
        for path, batch in self._batches(names, rows_per_batch(kinds.values())):
            arrays = dict(zip(batch.column_names, batch.columns, strict=True))
            for name, kind in kinds.items():
                if name not in arrays and path in self._keys.get(name, ()):
                    arrays[name] = pa.repeat(self._keys[name][path], len(batch))
                if name not in arrays:
                    give_up(name, f"{path} has no column {name!r}", faults)
                elif fault := _uneven(arrays[name], kind):
                    give_up(name, f"column {name!r} {fault}", faults)
                if faults and name in faults:
                    arrays[name] = pa.nulls(len(batch))
                else:
                    arrays[name] = _conform(arrays[name], kind, orders.get(name))
            yield pa.table({name: arrays[name] for name in names})

    def _batches(self, names: list[str], step: int = 4096) -> Iterator[tuple[str, Any]]:
        """Yield each file's path with batches of those columns that it has."""
        for path in self.files:
            with _open(path) as file:
                present = set(file.schema_arrow.names)
                for batch in file.iter_batches(step, columns=[n for n in names if n in present]):
                    yield path, batch

    def _arrays(self, name: str) -> Iterator[Any]:
        return (array for _, batch in self._batches([name]) for array in batch.columns)

    def _common_type(self, name: str, faults: Faults) -> Any:
        kinds = self._stored.get(name) or [next(iter(self._keys[name].values())).type]
        plain = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds]
        try:
            # Few of Arrow's functions take views.
            schemas = [pa.schema({name: "string" if k == pa.string_view() else k}) for k in plain]
            common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            listed = ", ".join(map(str, kinds))
            give_up(name, f"column {name!r} has different types in the files: {listed}", faults)
            return pa.null()
        if pa.types.is_list(common) or pa.types.is_large_list(common):  # how pandas saves vectors
            sizes = (pc.max(_lengths(array)).as_py() for array in self._arrays(name))
            return pa.list_(common.value_type, next(filter(None, sizes), 1))
        if plain == kinds:
            return common
        if len(kinds) == 1 and _is_ordered(kinds[0]):
            return kinds[0]
        # The labels of all files together may outgrow the index type of each.
        return pa.dictionary(pa.int32(), common, all(map(_is_ordered, kinds)))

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


def _typed(text: Any) -> Any:
    """Give a key the first type that fits all its values and keeps them apart."""
    for kind in ("int64", "float64", "bool", "date32", "timestamp[us]", pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            values = text.cast(kind)
            return values if len(values.unique()) == len(text.unique()) else text
    return text


def _lengths(lists: Any) -> Any:
    return lists.cast("int32") if pa.types.is_null(lists.type) else pc.list_value_length(lists)


def _uneven(array: Any, kind: Any) -> str | None:
    if pa.types.is_fixed_size_list(kind):
        for size in set(_lengths(array).unique().to_pylist()) - {kind.list_size, None}:
            return f"has lists of {size} and of {kind.list_size} values; vectors need one length"
    return None


def _conform(array: Any, kind: Any, order: list[Any] | None) -> Any:
    """Give a column the same type in every batch, and the same codes if they are ordered."""
    if not pa.types.is_dictionary(kind):
        return array.cast(kind)
    if not pa.types.is_dictionary(array.type):
        array = array.cast(kind.value_type).dictionary_encode()
    labels, codes = array.dictionary.cast(kind.value_type), array.indices.cast(pa.int32())
    if order is None:
        return pa.DictionaryArray.from_arrays(codes, labels)
    levels = pa.array(order, kind.value_type)
    codes = pc.index_in(labels, levels).take(codes)
    if len(order) <= 2 ** (kind.index_type.bit_width - 1):
        codes = codes.cast(kind.index_type)
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=True)


def _is_ordered(kind: Any) -> bool:
    return bool(getattr(kind, "ordered", False))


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
            raise ValueError(
                f"it is truncated, or not a .npy file of plain values ({error})"
            ) from None
        fields = self.array.dtype.names
        if self.array.ndim != (1 if fields else 2):
            raise ValueError(
                f"it has shape {self.array.shape}; a matrix or a record array is needed"
            )
        self.names = list(fields or (f"column{i + 1}" for i in range(self.array.shape[1])))
        self.n_rows = len(self.array)

    def tables(self, columns: list[int], faults: Faults = None) -> Iterator[Any]:
        def column(rows: NDArray[Any], index: int) -> Any:
            name = self.names[index]
            line = rows[name] if rows.dtype.names else rows[:, index]
            if line.dtype.kind in "cV":
                needed = "real numbers, times or text are needed"
                give_up(name, f"column {name!r} is {line.dtype}; {needed}", faults)
                return pa.nulls(len(line))
            flat = pa.array(_for_arrow(line.ravel()))
            return pa.FixedSizeListArray.from_arrays(flat, line[0].size) if line.ndim > 1 else flat

        if self.n_rows:
            step = rows_per_batch(column(self.array[:1], i).type for i in columns)
            for rows in (self.array[row : row + step] for row in range(0, self.n_rows, step)):
                yield pa.table({self.names[i]: column(rows, i) for i in columns})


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
