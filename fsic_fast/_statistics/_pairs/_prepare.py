"""Each column's features, codes and missing rows."""

from dataclasses import dataclass

import numpy as np

from fsic_fast._core._columns import DEPTH, PADDING, Columns
from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._input._columns import Categories
from fsic_fast._input._each_column import ColumnSource
from fsic_fast._input._levels import levels_by_count
from fsic_fast._input._pair import MIN_ROWS
from fsic_fast._typing import Floats, Indices, NanPolicy, Orders

# A rare label makes the tail of the whole table heavy, so there is also a coding without any.
COMMON_ROWS = 10
CHUNK_VALUES = 2**14
CONSTANT = "it is constant"
CONSTANT_WHERE_PRESENT = (
    "it is constant where present, and its {:,} blanks count as missing; to test them as a "
    'label, fill them with one, such as "no"'
)


@dataclass(frozen=True)
class Prepared:
    """An ordered category has two entries: as numbers, and after all others as labels."""

    columns: Columns
    # Equal numbers mean equal sets of missing rows, across both sides.
    patterns: Indices
    n_present: Indices
    reasons: dict[int, str]
    # The ordered columns, in the order of their second entries.
    ordered: list[int]


def prepare(source: ColumnSource, nan_policy: NanPolicy, patterns: dict[bytes, int]) -> Prepared:
    """`patterns` numbers the sets of present rows seen so far, and is extended."""
    n, width = source.n_rows, source.schema.width + len(source.ordered)
    lines = np.zeros((width, DEPTH, n + -n % PADDING), np.float32)
    pattern_of, n_present = np.empty((2, width), np.int64)
    n_codings, reasons = np.zeros(width + 1, np.int64), {}
    codings: list[Orders] = []
    waiting: dict[int, Floats] = {}

    for index in range(width):
        is_second = index >= source.schema.width
        entry = source.read(source.ordered[index - source.schema.width] if is_second else index)
        if isinstance(entry, Categories) and entry.is_ordered and not is_second:
            entry = np.where(entry.codes < 0, np.nan, entry.codes)
        if isinstance(entry, str):
            present, reason = np.zeros(n, bool), entry
        else:
            values = entry.codes if isinstance(entry, Categories) else entry
            present = values >= 0 if isinstance(entry, Categories) else values == values
            if nan_policy == "raise" and not present.all():
                raise ValueError(
                    f"{source.side} has a missing value in row {np.argmin(present)}, "
                    f'{source.schema.describe(index)}; pass nan_policy="omit" to skip such rows'
                )
            reason = _fault(values[present])
            if reason == CONSTANT and not present.all():
                reason = CONSTANT_WHERE_PRESENT.format(n - np.count_nonzero(present))
        pattern_of[index] = patterns.setdefault(np.packbits(present).tobytes(), len(patterns))
        n_present[index] = np.count_nonzero(present)
        if reason:
            if not is_second:
                reasons[index] = reason
        elif isinstance(entry, Categories):
            new = _codings(entry, salt=str(index))
            codings, n_codings[index + 1] = codings + new, len(new)
        elif not isinstance(entry, str):
            waiting[index] = entry
        if waiting and (len(waiting) * n >= CHUNK_VALUES or index == width - 1):
            _add_features(lines, waiting)
            waiting = {}

    masks = np.zeros((len(patterns), lines.shape[2]), np.float32)
    for key, pattern in patterns.items():
        masks[pattern, :n] = np.unpackbits(np.frombuffer(key, np.uint8), count=n)
    codes = np.array(codings, np.int32).reshape(-1, n)
    orders = np.argsort(codes, axis=1, kind="stable").astype(np.int32)
    columns = Columns(lines, masks, pattern_of, np.cumsum(n_codings), codes, orders)
    columns.fit(0, width)
    return Prepared(columns, pattern_of, n_present, reasons, list(source.ordered))


def _fault(values: Floats | Orders) -> str:
    if len(values) < MIN_ROWS:
        return f"it has under {MIN_ROWS} values" if len(values) else "it is missing in every row"
    low, high = values.min(), values.max()
    if low == -np.inf or high == np.inf:
        return "it has an infinite value"
    return CONSTANT if low == high else ""


def _add_features(lines: Floats, columns: dict[int, Floats]) -> None:
    ranks = uniform_ranks(np.array(list(columns.values())))
    ranks[np.isnan(ranks)] = 0.5
    centred = 2 * ranks - 1
    trend, cosine = centred * (1 + 0.6 * centred**4), centred * (1.5 - 0.5 * centred * centred)
    square = cosine * cosine
    # The trend, the extremes, a wave, the bend: the first two carry most simple dependence.
    for position, feature in enumerate((trend, trend * trend, cosine * (4 * square - 3), square)):
        lines[list(columns), position, : ranks.shape[1]] = feature


def _codings(column: Categories, salt: str) -> list[Orders]:
    """Number the labels by count. If some are rare, also code the common ones alone."""
    order, counts = levels_by_count(column, salt)
    renumber = np.full(len(column.levels) + 1, -1, np.int32)
    renumber[order] = np.arange(len(order))
    codes, n_common = renumber[column.codes], int((counts >= COMMON_ROWS).sum())
    pool = n_common if counts[n_common:].sum() >= COMMON_ROWS else 0
    if n_common == len(counts) or n_common + (pool > 0) < 2:
        return [codes]
    return [codes, np.where(codes < n_common, codes, np.int32(pool))]
