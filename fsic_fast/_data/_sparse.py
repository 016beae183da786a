"""Sparse matrices as tables. No method here costs more than the stored values."""

from typing import Any

import numpy as np
from scipy import sparse

from fsic_fast._data._columns import Rows
from fsic_fast._data._schema import Schema, Subset
from fsic_fast._data._tables import Table, rows_per_block, worst_index
from fsic_fast._typing import Floats, Indices

# Of a sparse side, the fullest columns are binned. The others add their signs into a few sums.
MAX_SPARSE_COLUMNS, N_HASHED_SUMS = 4096, 256

MAX_COLUMNS = 2**24
# Locations are dense, so tuning keeps at most this many columns: the fullest.
MAX_TUNED_COLUMNS = 2**16


def as_csr(matrix: Any, side: str) -> "sparse.csr_array[Any]":
    """Return checked, canonical CSR. It shares the input's arrays if that is CSR already."""
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"{side} has dtype {matrix.dtype}; real numbers are needed")
    if matrix.ndim == 1:
        matrix = matrix.tocoo().reshape((-1, 1))
    if matrix.ndim != 2 or not 1 <= matrix.shape[1] <= MAX_COLUMNS:
        raise ValueError(
            f"{side} has shape {matrix.shape}; (rows, columns) is needed, "
            f"with 1 to {MAX_COLUMNS:,} columns"
        )
    csr = sparse.csr_array(matrix)
    # SciPy builds a matrix without checking these, and the compiled loops trust them.
    in_range = not csr.nnz or 0 <= csr.indices.min() <= csr.indices.max() < csr.shape[1]
    if not in_range or (np.diff(csr.indptr) < 0).any():
        raise ValueError(f"{side} is not a valid sparse matrix: its indices are out of range")
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return csr


class SparseTable(Table):
    def __init__(self, side: str, matrix: "sparse.csr_array[Any]", schema: Schema) -> None:
        super().__init__(side, matrix.shape[0], schema)
        self._matrix = matrix

    @property
    def block_rows(self) -> int:
        if self._matrix.dtype == np.float64 and self._matrix.indices.dtype == np.int32:
            return max(self.n_rows, 1)
        return rows_per_block(self._matrix.nnz / max(self.n_rows, 1))

    def take(self, rows: Rows) -> "sparse.csr_array[np.float64]":
        is_whole = isinstance(rows, slice) and len(range(self.n_rows)[rows]) == self.n_rows
        part: Any = self._matrix if is_whole else self._matrix[rows]
        result: sparse.csr_array[np.float64] = sparse.csr_array(part, dtype=np.float64)
        result.data = np.ascontiguousarray(result.data)
        result.indices = np.ascontiguousarray(result.indices, dtype=np.int32)
        result.indptr = np.ascontiguousarray(result.indptr, dtype=np.int32)
        return result

    def coded_on(self, rows: Indices) -> Table:
        if self.n_columns <= MAX_TUNED_COLUMNS:
            return self
        filled, counts = np.unique(np.append(self._matrix[rows].indices, 0), return_counts=True)
        kept = np.sort(filled[np.argsort(-counts, kind="stable")[:MAX_TUNED_COLUMNS]]).tolist()
        names = tuple(f"{self.side}[{column}]" for column in kept)
        subset = Subset(self.n_columns, tuple(kept))
        return NarrowedTable(self.side, self._matrix, Schema(len(kept), names, subset=subset))

    def _rows_of(self, entries: Indices) -> Indices:
        return np.searchsorted(self._matrix.indptr, entries, side="right") - 1

    def _kept(self, skipped: Indices) -> Floats:
        """Return the stored values, with those of skipped rows set to 0."""
        is_skipped = np.zeros(self.n_rows, dtype=bool)
        is_skipped[skipped] = True
        return np.where(np.repeat(is_skipped, np.diff(self._matrix.indptr)), 0.0, self._matrix.data)

    def missing_rows(self) -> Indices:
        return np.unique(self._rows_of(np.flatnonzero(np.isnan(self._matrix.data))))

    def reach(self, columns: Indices, origin: Floats, skipped: Indices) -> Floats:
        values, indices = self._kept(skipped), self._matrix.indices
        origins, reach = np.zeros((2, self.n_columns))
        origins[columns] = origin
        with np.errstate(invalid="ignore"):
            np.maximum.at(
                reach, indices, np.where(values != 0, np.abs(values - origins[indices]), 0)
            )
        has_zeros = np.bincount(indices, values != 0, self.n_columns) < self.n_rows - len(skipped)
        return np.asarray(np.maximum(reach, np.abs(origins) * has_zeros)[columns])

    def worst_cell(self, skipped: Indices) -> tuple[float, int, str]:
        if not self._matrix.nnz:
            return 0.0, 0, self.schema.describe(0)
        sizes = np.abs(self._kept(skipped))
        entry = worst_index(sizes)
        row = self._rows_of(np.array([entry]))[0]
        return float(sizes[entry]), int(row), self.schema.describe(self._matrix.indices[entry])


class NarrowedTable(SparseTable):
    """The columns of its schema's `subset`. A bad value in any other column still counts."""

    def __init__(self, side: str, matrix: "sparse.csr_array[Any]", schema: Schema) -> None:
        assert schema.subset
        kept = np.array(schema.subset.columns)
        position = np.minimum(np.searchsorted(kept, matrix.indices), len(kept) - 1)
        stays = (kept[position] == matrix.indices) | ~np.isfinite(matrix.data)
        entries = matrix.data[stays], position[stays], np.append(0, stays.cumsum())[matrix.indptr]
        narrow = sparse.csr_array(entries, shape=(matrix.shape[0], len(kept)))
        narrow.sum_duplicates()
        super().__init__(side, narrow, schema)
        self._whole = SparseTable(side, matrix, Schema(matrix.shape[1]))

    def worst_cell(self, skipped: Indices) -> tuple[float, int, str]:
        return self._whole.worst_cell(skipped)
