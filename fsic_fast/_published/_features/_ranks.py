"""Columns as ranks."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._data._columns import Categories, Column, Numbers, to_float64
from fsic_fast._data._pair import Pair
from fsic_fast._data._schema import Schema
from fsic_fast._data._sparse import SparseTable
from fsic_fast._data._tables import BLOCK_VALUES, ArrayTable, ColumnTable, Table
from fsic_fast._typing import Floats


def ranked(pair: Pair, table: Table) -> Table:
    """Return the kept rows of one side, each number replaced by (average rank − ½)/n.

    Indicators of categories stay 0 and 1. A sparse side stays sparse, so each of its ranks is
    less the rank of zero in that column.
    """
    side, n, schema = table.side, pair.n_samples, table.schema
    kept = pair.kept_rows() if len(pair.skipped) else slice(None)

    def rank(lines: Floats) -> Floats:
        if not np.isfinite(lines).all():
            pair.refuse_bad_value()
        return uniform_ranks(lines)

    def rank_column(column: Column) -> Column:
        if isinstance(column, Categories):
            if column.codes[kept].min() < 0:
                pair.refuse_bad_value()
            return replace(column, codes=column.codes[kept])
        return Numbers(rank(column.read(kept)[None])[0].__getitem__)

    if isinstance(table, ColumnTable):
        columns = [rank_column(column) for column in table.columns]
        return ColumnTable(side, n, columns, schema)
    if isinstance(table, ArrayTable):
        lines, step = np.empty((table.n_columns, n)), max(1, BLOCK_VALUES // n)
        for start in range(0, len(lines), step):
            chunk = slice(start, start + step)
            lines[chunk] = rank(to_float64(table.values[kept, chunk]).T)
        return ArrayTable(side, lines.T, schema)
    matrix = sparse.csr_array(pair.take(table, kept), copy=True)
    filled = np.union1d(matrix.indices, [0])
    if len(filled) < table.n_columns // 4:
        # Hashed features leave most columns empty, and landmarks would hold them all.
        matrix, names = matrix[:, filled], tuple(f"{side}[{column}]" for column in filled)
        schema = Schema(len(filled), names)
    _rank_stored_values(matrix)
    return SparseTable(side, matrix, schema)


def _rank_stored_values(matrix: "sparse.csr_array[Any]") -> None:
    """Rank in place, relative to the rank of zero in each column."""
    matrix.eliminate_zeros()
    (n, d), columns, values = matrix.shape, matrix.indices, matrix.data
    order = np.lexsort((values, columns))
    columns, values = columns[order], values[order]
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = (columns[1:] != columns[:-1]) | (values[1:] != values[:-1])
    starts = np.flatnonzero(is_new)
    middles = ((starts + np.append(starts[1:], len(order))) / 2)[np.cumsum(is_new) - 1]

    counts = np.bincount(columns, minlength=d)
    negatives = np.bincount(columns[values < 0], minlength=d)
    zeros, offsets = n - counts, (negatives + (n - counts) / 2) / n
    within = middles - (np.cumsum(counts) - counts)[columns]
    matrix.data[order] = (within + (values > 0) * zeros[columns]) / n - offsets[columns]


def ranked_pair(pair: Pair) -> Pair:
    """Return a pair of ranks, up to a shift of each column."""
    left, right = ranked(pair, pair.x), ranked(pair, pair.y)
    return Pair(left, right, pair.skipped[:0], pair.n_omitted)
