"""Parquet files, and folders of them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fsic_fast._data._files._arrays import Lazy, pa
from fsic_fast._data._files._arrow import ArrowFiles
from fsic_fast._data._files._content import Content

datasets, parquet = Lazy("pyarrow.dataset"), Lazy("pyarrow.parquet")

NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
# These formats keep dead rows in their Parquet files, and say elsewhere which ones are live.
TABLE_FORMATS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream",
}


class ParquetFiles(ArrowFiles):
    """Folders named ``key=value`` add a column, which is text if `labels` names it."""

    def __init__(self, content: Content, labels: Sequence[str]) -> None:
        self.n_rows = 0
        if content.path is None:
            super().__init__([content.random_access()], {})
            return
        # With a schema, this only lists the files. Its own would be that of the first one.
        files = datasets.dataset(content.path, pa.schema([]), format="parquet").files
        if content.path.is_dir():
            _refuse_table_formats(content.path, files)
        if not files:
            raise ValueError("the folder has no Parquet files")
        super().__init__(files, _partition_keys(content.path, files, labels))

    def _read_schema(self, source: Any) -> Any:
        with _open(source) as file:
            self.n_rows += file.metadata.num_rows
            return file.schema_arrow

    def _read_file(self, source: Any, names: list[str], step: int) -> Iterator[Any]:
        with _open(source) as file:
            present = set(file.schema_arrow.names)
            yield from file.iter_batches(step, columns=[n for n in names if n in present])


def _open(source: Any) -> Any:
    try:
        # Without the first two options pyarrow holds whole row groups, or the whole file.
        # In nanoseconds, Spark's INT96 times would wrap around outside 1677 to 2262.
        return parquet.ParquetFile(
            source, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit="us"
        )
    except pa.ArrowInvalid as error:
        name = Path(source).name if isinstance(source, str) else "it"
        raise ValueError(f"{name} is not a whole Parquet file ({error})") from None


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
