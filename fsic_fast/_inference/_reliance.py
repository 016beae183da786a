"""Whether a finding rests on far values: the rows are tested again without them."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._columns import Rows
from fsic_fast._data._pair import MIN_ROWS, Pair, as_pair
from fsic_fast._data._samples import sample_size, spread_rows
from fsic_fast._data._sparse import MAX_SPARSE_COLUMNS
from fsic_fast._data._tables import ArrayTable, Table, dense, rows_per_block
from fsic_fast._inference._far_values import (
    FarValues,
    far_in_sample,
    may_have_far_values,
)
from fsic_fast._inference._far_words import far_hint
from fsic_fast._inference._result import format_pvalue
from fsic_fast._typing import Flags, Floats

# A finding stands if the other rows have a p-value under this. At 0.05, chance alone would hide
# one code in twenty.
STANDS_BELOW = 0.01
# It also stands if they have this share of the evidence that their number leads one to expect,
# as when a weak finding slips over the line for the loss of a few rows.
STANDING_SHARE = 0.5
# The far values of each side, by column.
Suspects: TypeAlias = list[dict[int, FarValues]]
# Tests some rows, and returns the logarithm of the p-value.
Test: TypeAlias = Callable[[Pair], float]


class Reliance(NamedTuple):
    """The far values that a finding rests on, and the test without them."""

    far: list[FarValues]
    log_pvalue: float
    # The rows of the sample that was tested, if not all were at hand.
    n_sampled: int = 0


def hints_of(reliance: Reliance | None) -> tuple[str, ...]:
    if not reliance:
        return ()
    sample = f", in a sample of {reliance.n_sampled:,}" * bool(reliance.n_sampled)
    outcome = f"Without those rows{sample}, p = {format_pvalue(reliance.log_pvalue)}"
    return far_hint("This finding rests", reliance.far, outcome)


def has_vanished(before: Any, after: Any, share_left: Any) -> Any:
    """Compare the log p-values with the far values and without; numbers or arrays."""
    return (after > math.log(STANDS_BELOW)) & (after > STANDING_SHARE * share_left * before)


def far_in_rows(rows: Pair, n_samples: int, test: Test) -> Reliance | None:
    """Look at the finding of another test of `n_samples` rows, in those at hand."""
    suspects = suspects_of_rows(rows)
    return reliance_in_sample(rows, suspects, n_samples, test) if any(suspects) else None


def suspects_of_rows(pair: Pair) -> Suspects:
    rows = spread_rows(pair, sample_size(pair.x.schema.width + pair.y.schema.width))
    suspects: Suspects = [{}, {}]
    for table, own in zip((pair.x, pair.y), suspects, strict=True):
        if _is_clear_in_place(table, rows):
            continue
        schema, block = table.schema, table.take_codes(rows)
        if not isinstance(block, np.ndarray) and schema.width > MAX_SPARSE_COLUMNS:
            continue
        block = dense(block)
        for column in np.flatnonzero(may_have_far_values(block)).tolist():
            is_date = column in schema.dates
            if column not in schema.levels and (
                values := far_in_sample(block[:, column], is_date=is_date)
            ):
                own[column] = FarValues(schema.source_label(table.side, column), values, is_date)
    return suspects


def _is_clear_in_place(table: Table, rows: Rows) -> bool:
    """Look at a plain matrix where it lies, since copying the rows costs more than the look."""
    values = table.values if isinstance(table, ArrayTable) else None
    if type(values) is not np.ndarray or values.dtype != float or not values.flags.aligned:
        return False
    return not may_have_far_values(values, rows).any()


def reliance_in_rows(
    pair: Pair, suspects: Suspects, log_pvalue: float, test: Test
) -> Reliance | None:
    if not any(suspects):
        return None
    is_far = _far_rows(pair.x, suspects[0]) | _far_rows(pair.y, suspects[1])
    others = pair.without(np.flatnonzero(is_far))
    if others.n_samples < MIN_ROWS:
        return None
    after = test(others)
    is_gone = has_vanished(log_pvalue, after, others.n_samples / pair.n_samples)
    return Reliance(all_suspects(suspects), after) if is_gone else None


def reliance_in_sample(
    pair: Pair, suspects: Suspects, n_samples: int, test: Test
) -> Reliance | None:
    """The sample must itself show the dependence, or its lack of power would pass for a loss."""
    # A rare code that two sides share shows best as a pair of flags.
    kept = pair.kept_rows()
    flags = [
        _far_rows(table, own)[kept] for table, own in zip((pair.x, pair.y), suspects, strict=True)
    ]
    before = min(test(rows) for rows in (pair, as_pair(flags[0], flags[1], "raise")))
    found = (
        reliance_in_rows(pair, suspects, before, test) if before <= math.log(SIGNIFICANCE) else None
    )
    return found and found._replace(n_sampled=pair.n_samples * (pair.n_samples < n_samples))


def _far_rows(table: Table, suspects: dict[int, FarValues]) -> Flags:
    is_far, step = np.zeros(table.n_rows, bool), rows_per_block(table.schema.width)
    for start in range(0, table.n_rows if suspects else 0, step):
        rows = slice(start, min(start + step, table.n_rows))
        is_far[rows] = holds_any(dense(table.take_codes(rows)), suspects)
    return is_far


def holds_any(block: Floats, suspects: dict[int, FarValues]) -> Flags:
    is_far = np.zeros(len(block), bool)
    for column, far in suspects.items():
        is_far |= np.isin(block[:, column], far.values)
    return is_far


def all_suspects(suspects: Suspects) -> list[FarValues]:
    return [far for side in suspects for far in side.values()]
