"""Formats that hold Arrow's record batches. A column gets one type in all batches and files."""

import itertools
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from fsic_fast._data._arrow import plain_array, plain_type
from fsic_fast._data._files._arrays import (
    Lazy,
    as_vectors,
    list_sizes,
    pa,
    pc,
    rows_per_batch,
    width,
)
from fsic_fast._data._files._content import Content
from fsic_fast._data._files._raw import RawTable, Request, Rows

ipc, feather = Lazy("pyarrow.ipc"), Lazy("pyarrow.feather")


class ArrowFiles(RawTable):
    """`keys` are further columns, each with one value for each of the `sources`."""

    def __init__(self, sources: list[Any], keys: dict[str, Any]) -> None:
        self._sources, self._keys, self.names = sources, keys, []
        self._stored: dict[str, dict[Any, None]] = {}  # each column's distinct types
        for schema in map(self._read_schema, sources):
            self.names = self.names or schema.names
            for field in schema:
                self._stored.setdefault(field.name, {})[field.type] = None
        for name, values in keys.items():
            self._stored.setdefault(name, {next(iter(values.values())).type: None})
        known = set(self.names)
        self.names += [name for name in self._stored if name not in known]
        common = cache(_common_type)
        self.types = [common(*self._stored[name]) for name in self.names]

    @abstractmethod
    def _read_schema(self, source: Any) -> Any: ...

    @abstractmethod
    def _read_file(self, source: Any, names: list[str], step: int) -> Iterator[Any]:
        """Yield batches of at most `step` rows, with those of the columns that the file has."""

    def batches(self, request: Request) -> Iterator[Rows]:
        kinds = {self.names[i]: self._with_list_size(i) for i in request.types}
        orders = {n: self._order(n) for n, kind in kinds.items() if getattr(kind, "ordered", False)}

        def column(source: Any, batch: Any, index: int) -> Any:
            name = self.names[index]
            if kinds[name] is None:
                listed = ", ".join(map(str, self._stored[name]))
                raise ValueError(f"column {name!r} has different types in the files: {listed}")
            if batch.schema.get_field_index(name) >= 0:
                return _conform(batch[name], name, kinds[name], orders.get(name))
            if source not in self._keys.get(name, ()):
                raise ValueError(f"{source} has no column {name!r}")
            key = pa.repeat(self._keys[name][source], len(batch))
            return _conform(key, name, kinds[name], orders.get(name))

        step = rows_per_batch(map(width, kinds.values()))
        for source in self._sources:
            for batch in self._read_file(source, list(kinds), step):
                yield len(batch), partial(column, source, batch)

    def _arrays(self, name: str) -> Iterator[Any]:
        for source in self._sources:
            for batch in self._read_file(source, [name], 4096):
                yield from map(plain_array, batch.columns)

    def _with_list_size(self, index: int) -> Any:
        """pandas saves vectors as lists of any length, so take that of the first."""
        kind = self.types[index]
        if kind is None or not (pa.types.is_list(kind) or pa.types.is_large_list(kind)):
            return kind
        sizes = (size for array in self._arrays(self.names[index]) for size in list_sizes(array))
        return pa.list_(kind.value_type, next(filter(None, sizes), 1))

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


class IpcFile(ArrowFiles):
    """A Feather file of either version, or an Arrow stream."""

    def __init__(self, content: Content) -> None:
        super().__init__([content], {})

    def _read_schema(self, source: Content) -> Any:
        with suppress(StopIteration):
            return next(_ipc_batches(source)).schema
        raise ValueError("it has no rows")

    def _read_file(self, source: Content, names: list[str], step: int) -> Iterator[Any]:
        for batch in _ipc_batches(source):
            yield from (batch.select(names).slice(row, step) for row in range(0, len(batch), step))


def _ipc_batches(content: Content) -> Iterator[Any]:
    if content.head.startswith(b"FEA1"):
        yield from feather.read_table(content.random_access()).to_batches()
    elif content.head.startswith(b"ARROW1"):
        with ipc.open_file(content.random_access()) as reader:
            yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        with content.open() as file:
            yield from ipc.open_stream(file)


def _common_type(*kinds: Any) -> Any:
    """Return None if these types cannot agree on one."""
    # A code for a missing value must be rounded as the column was, so half floats stay.
    plain = [kind if kind == pa.float16() else plain_type(kind) for kind in kinds]
    values = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in plain]
    try:
        schemas = [pa.schema({"column": kind}) for kind in values]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return None
    if values == plain:
        return common
    # The labels of all files together may outgrow the index type of each.
    return pa.dictionary(pa.int32(), common, all(getattr(k, "ordered", False) for k in plain))


def _conform(array: Any, name: str, kind: Any, order: list[Any] | None) -> Any:
    """Give a column the same type in every batch, and the same codes if they are ordered."""
    array = plain_array(array)
    if hasattr(kind, "list_size"):
        return as_vectors(array, name, kind)
    if not pa.types.is_dictionary(kind):
        return array.cast(kind)
    if not pa.types.is_dictionary(array.type):
        array = array.cast(kind.value_type).dictionary_encode()
    labels, codes = array.dictionary.cast(kind.value_type), array.indices.cast(pa.int32())
    if order is not None:
        levels = pa.array(order, kind.value_type)
        labels, codes = levels, pc.index_in(labels, levels).take(codes)
    return pa.DictionaryArray.from_arrays(codes, labels, ordered=order is not None)
