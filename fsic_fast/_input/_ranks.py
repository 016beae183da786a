"""Columns as ranks."""

import numpy as np
from scipy import sparse

from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._input._pair import Pair
from fsic_fast._input._tables import Table
from fsic_fast._typing import Sample


def ranked(pair: Pair, table: Table) -> Sample:
    """Return the kept rows with each value replaced by (average rank − ½)/n.

    A sparse side stays sparse: each of its columns is shifted so that zero keeps the value 0.
    """
    values = (
        pair.take(table, pair.kept_rows()) if len(pair.skipped) else pair.take(table, slice(None))
    )
    if not isinstance(values, np.ndarray):
        return _sparse_ranks(values)
    lines = np.empty(values.shape[::-1])
    step = max(1, 2**18 // len(values))
    for start in range(0, len(lines), step):
        lines[start : start + step] = uniform_ranks(values[:, start : start + step].T)
    return lines.T


def _sparse_ranks(matrix: "sparse.csr_array[np.float64]") -> Sample:
    matrix = matrix.copy()
    matrix.eliminate_zeros()
    (n, d), columns, values = matrix.shape, matrix.indices, matrix.data
    order = np.lexsort((values, columns))
    columns, values = columns[order], values[order]
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = (columns[1:] != columns[:-1]) | (values[1:] != values[:-1])
    starts = np.flatnonzero(is_new)
    middles = ((starts + np.append(starts[1:], len(order))) / 2)[np.cumsum(is_new) - 1]

    counts = np.bincount(columns, minlength=d)
    first_positive = np.cumsum(counts) - np.bincount(columns[values > 0], minlength=d)
    half_the_zeros = (n - counts[columns]) / 2
    matrix.data[order] = (middles - first_positive[columns] + np.sign(values) * half_the_zeros) / n
    return matrix
