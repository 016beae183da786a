"""The few rows that a significant NFSIC result holds until its places are asked for."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fsic_fast._data._pair import Pair
from fsic_fast._data._samples import max_training_rows
from fsic_fast._data._tables import Table, dense
from fsic_fast._typing import Floats, Indices

# Half a megabyte, and at least 1,024 rows.
MAX_VALUES, MAX_COLUMNS = 2**16, 64
# Of a side whose columns have importances.
LEADING_COLUMNS = 3


@dataclass(slots=True)
class KeptRows:
    """Each side's kept columns by position, likeliest to matter first, with labels as codes."""

    x: dict[int, Floats]
    y: dict[int, Floats]
    # The rows that these stand for: all, or only themselves if they are a stream's first.
    n_represented: int
    is_whole: bool


def keep_rows(
    pair: Pair, n_rows: int, importance: tuple[dict[str, float], dict[str, float]], *, leads: bool
) -> KeptRows | None:
    """Copy some of `pair`: a uniform sample of `n_rows`, or the first of them if it `leads`."""
    x, y = _leading(pair.x, importance[0]), _leading(pair.y, importance[1])
    width = len(x) + len(y)
    if width > MAX_COLUMNS:
        return None
    count = min(pair.n_samples, MAX_VALUES // width, max_training_rows(pair.n_columns))
    rows: slice | Indices = slice(count)
    if count < pair.n_samples and not leads:
        rows = _uniform_positions(pair.n_samples, count)
    if len(pair.skipped):
        rows = pair.rows_at(np.arange(count) if isinstance(rows, slice) else rows)
    left, right = _copy(pair.x, rows, x), _copy(pair.y, rows, y)
    return KeptRows(left, right, count if leads else n_rows, count == n_rows)


def _leading(table: Table, importance: dict[str, float]) -> list[int] | range:
    if len(importance) < 2:
        return range(table.schema.width)
    labels = table.schema.source_labels(table.side)
    return [labels.index(name) for name in list(importance)[:LEADING_COLUMNS]]


@lru_cache(maxsize=4)
def _uniform_positions(n_rows: int, count: int) -> Indices:
    """The seed is fixed, so that the caller's generator is left alone and loops draw only once."""
    return np.sort(np.random.default_rng(n_rows).choice(n_rows, count, replace=False))


def _copy(table: Table, rows: slice | Indices, columns: list[int] | range) -> dict[int, Floats]:
    codes = table.take_codes(rows)
    copied = dense(codes if isinstance(columns, range) else codes[:, columns]).copy("K")
    return dict(zip(columns, copied.T, strict=True))
