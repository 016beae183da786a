"""JSON Lines, which is streamed, and JSON documents that hold one table."""

import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from fsic_fast._data._files._arrays import as_vectors, pa, rows_per_batch
from fsic_fast._data._files._content import Text
from fsic_fast._data._files._options import FileOptions
from fsic_fast._data._files._raw import RawTable, Request, Rows
from fsic_fast._data._files._sheets import cell_text, read_grid
from fsic_fast._data._files._tidy._layout import MAX_COLUMNS
from fsic_fast._data._warnings import warn
from fsic_fast.exceptions import FileLayoutWarning

Object: TypeAlias = dict[str, Any]

# A value takes about this many times more memory in Python than in Arrow.
PYTHON_OVERHEAD = 16
# Those of a document that pandas wrote with orient="split".
SPLIT_KEYS = "columns", "data"


def read_json(text: Text, options: FileOptions) -> RawTable:
    rows: Callable[[], Iterable[Any]] = partial(_lines, text)
    if not _has_lines(text):
        with text.open() as file:
            document = _parse(text, file.read(), 1)
        if isinstance(document, dict) and all(
            isinstance(document.get(k), list) for k in SPLIT_KEYS
        ):
            grid = _all_of_type(list, [document["columns"], *document["data"]])
            return read_grid(text.name, grid, replace(options, header=True))
        rows = partial(iter, _rows_of(document, text.name))
    if isinstance(next(iter(rows()), None), list):
        return read_grid(text.name, _all_of_type(list, rows()), options)
    return JsonRecords(lambda: map(_flattened, _all_of_type(dict, rows())))


class JsonRecords(RawTable):
    """Each key of any record is a column. JSON has no dates, so its text is typed as a CSV's is."""

    is_typed = False

    def __init__(self, records: Callable[[], Iterator[Object]]) -> None:
        self._records, self.n_rows = records, 0
        first_values: Object = {}
        for record in records():
            self.n_rows += 1
            for key, value in record.items():
                if not first_values.get(key):
                    first_values[key] = value
            if len(first_values) > MAX_COLUMNS:
                raise ValueError(f"it has over {MAX_COLUMNS:,} keys, which is the limit")
        if not first_values:
            raise ValueError("it has no rows")
        self.names = list(first_values)
        self.types = [
            pa.list_(pa.float64(), len(value) or 1) if isinstance(value, list) else pa.string()
            for value in first_values.values()
        ]

    def batches(self, request: Request) -> Iterator[Rows]:
        records, step = self._records(), rows_per_batch([PYTHON_OVERHEAD * len(self.names)])
        while batch := list(itertools.islice(records, step)):
            yield len(batch), partial(self._column, batch, request)

    def place(self, row: int) -> str:
        return f"record {row + 1:,}"

    def _column(self, records: list[Object], request: Request, index: int) -> Any:
        name = self.names[index]
        values = [record.get(name) for record in records]
        kinds = set(map(type, values)) - {type(None)}
        if kinds & {list} or self.types[index] != pa.string():
            with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
                if self.types[index] != pa.string():
                    return as_vectors(
                        pa.array(values, pa.list_(pa.float64())), name, self.types[index]
                    )
            raise ValueError(f"column {name!r} holds lists, and not all are lists of numbers")
        if request.types[index] == pa.float64() and kinds <= {int, float}:
            with suppress(pa.ArrowInvalid):  # It refuses whole numbers that it would round.
                return pa.array(values, pa.float64(), from_pandas=True)
        return pa.array([cell_text(value, request.decimal) for value in values], pa.string())


def _parse(text: Text, document: str, first_line: int) -> Any:
    text.check(document, first_line)
    try:
        return json.loads(document.removeprefix("\ufeff"))
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1:,}, character {error.colno:,}"
        raise ValueError(f"{place}: it is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None


def _lines(text: Text) -> Iterator[Any]:
    with text.open() as file:
        for number, line in enumerate(file, 1):
            if not line.isspace():
                yield _parse(text, line.rstrip("\n"), number)


def _has_lines(text: Text) -> bool:
    """Tell whether the first line is a whole value, and another one follows."""
    with text.open() as file:
        lines = list(itertools.islice((line for line in file if not line.isspace()), 2))
    with suppress(ValueError):
        return len(lines) == 2 and isinstance(_parse(text, lines[0], 1), dict | list)
    return False


def _rows_of(document: Any, file_name: str) -> list[Any]:
    """Find the table in any of the shapes that pandas, R and web services write."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise ValueError("its JSON is a single value, and no table")
    values = list(document.values())
    tables = [key for key, value in document.items() if _holds_records(value)]
    if len(tables) == 1:
        return list(document[tables[0]])
    if not tables and all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise ValueError("its JSON has lists of different lengths, which are no table")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if all(isinstance(value, dict) for value in values):
        return _rows_of_nested(document, file_name)
    found = f"several tables, {tables!r:.200}" if tables else "no list of records"
    raise ValueError(f"its JSON has {found}; save one table as a list of records")


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _rows_of_nested(document: dict[str, Object], file_name: str) -> list[Object]:
    """pandas writes {column: {row: value}} by default, and {row: {column: value}} on request."""
    inner = list(dict.fromkeys(itertools.chain.from_iterable(document.values())))
    inner_are_numbers, outer_are_numbers = ("".join(keys).isdecimal() for keys in (inner, document))
    inner_are_rows = inner_are_numbers
    if inner_are_numbers == outer_are_numbers:
        inner_are_rows = len(inner) >= len(document)
        example = inner[0] if inner_are_rows else next(iter(document))
        warn(
            f"{file_name}: took keys such as {example!r:.60} for the names of rows, as those are "
            "more; if they name columns, save the table as a list of records",
            FileLayoutWarning,
        )
    if not inner_are_rows:
        return list(document.values())
    return [{name: column.get(row) for name, column in document.items()} for row in inner]


def _all_of_type(kind: type, rows: Iterable[Any]) -> Iterator[Any]:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, kind):
            raise ValueError(f"record {number:,} is {row!r:.60}, and no row of a table")
        yield row


def _flattened(record: Object) -> Object:
    """Turn {"a": {"b": 1}} into {"a.b": 1}."""
    if dict not in map(type, record.values()):
        return record
    flat: Object = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{name}": each for name, each in _flattened(value).items()}
        else:
            flat[key] = value
    return flat
