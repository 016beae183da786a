"""Streams Parquet and .npy files as Arrow tables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fsic_fast._input._extras import import_extra

# 16 MB. Smaller batches make a Parquet file a third slower to test.
BATCH_VALUES = 2**21


class _NumberedRows:
    def place(self, row: int) -> str:
        return f"row {row:,}"


class ParquetFiles(_NumberedRows):
    """A file, or a folder of them. Folders named ``key=value`` add a column."""

    def __init__(self, path: Path) -> None:
        self.pa, self.datasets, self.parquet = (
            import_extra(f"pyarrow{part}", "files") for part in ("", ".dataset", ".parquet")
        )
        self.dataset = self.datasets.dataset(path, format="parquet", partitioning="hive")
        if not self.dataset.files:
            raise ValueError("the folder has no Parquet files")
        self.names, self.n_rows = self.dataset.schema.names, self.dataset.count_rows()

    def tables(self, columns: list[int]) -> Iterator[Any]:
        names = [self.names[index] for index in columns]
        for fragment in self.dataset.get_fragments():
            keys = self.datasets.get_partition_keys(fragment.partition_expression)
            # Without these options pyarrow holds whole row groups, or the whole file.
            with self.parquet.ParquetFile(
                fragment.path, pre_buffer=False, buffer_size=2**16
            ) as file:
                stored = [name for name in names if name in file.schema_arrow.names]
                if absent := set(names) - set(stored) - set(keys):
                    raise ValueError(f"{fragment.path} has no column {min(absent)!r}")
                for batch in file.iter_batches(
                    max(512, BATCH_VALUES // len(names)), columns=stored
                ):
                    arrays = [
                        batch[name] if name in stored else self.pa.repeat(keys[name], len(batch))
                        for name in names
                    ]
                    yield self.pa.table(arrays, names)


class NpyFile(_NumberedRows):
    def __init__(self, path: Path) -> None:
        self.pa = import_extra("pyarrow", "files")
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

    def tables(self, columns: list[int]) -> Iterator[Any]:
        names, step = (
            [self.names[index] for index in columns],
            max(512, BATCH_VALUES // len(columns)),
        )
        for start in range(0, self.n_rows, step):
            part = self.array[start : start + step]
            lines = [part[self.names[i]] if part.dtype.names else part[:, i] for i in columns]
            yield self.pa.table(
                [line.astype(line.dtype.newbyteorder("=")) for line in lines], names
            )
