"""Finds the rows that hold the sums of others. One such row would be an outlier in every column."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fsic_fast._sources._files._arrays import is_text, pa, pc
from fsic_fast._typing import Flags, Floats, Indices

TOTAL = r"(?i)\b(sub-?)?totals?\b"
SUMMARY = (
    rf"{TOTAL}|^\W*(sum|all|overall|average|mean|gesamt|insgesamt|summe|totale|totaal|totalt|somme"
    r"|suma|razem|итого|всего|合计|总计|合計|総計)\W*$"
)
# Some of this many columns will be of the kind that adds up.
MOST_COLUMNS = 16
# A published total is often that of unrounded parts. One without a label must match more closely.
LABELLED_TOLERANCE, UNLABELLED_TOLERANCE = 1e-2, 1e-3
# In a series that doubles, the last row is nearly the sum of the others, and twice the largest.
LEAST_UNLABELLED_RATIO = 2.5


def labelled_rows(columns: Iterable[Any], n_rows: int, pattern: str) -> Flags:
    """Mark the rows that have a matching label in any of these columns."""
    is_labelled = np.zeros(n_rows, bool)
    for labels in columns:
        is_dictionary = pa.types.is_dictionary(labels.type)
        if is_text(labels.type.value_type if is_dictionary else labels.type):
            distinct = labels.dictionary if is_dictionary else labels.unique()
            if len(found := distinct.filter(pc.match_substring_regex(distinct, pattern))):
                is_labelled |= pc.is_in(labels, found).to_numpy(zero_copy_only=False)
    return is_labelled


class TotalFinder:
    """Keeps running sums over the batches of one pass. Labelled rows stay out of them."""

    def __init__(self) -> None:
        zero: Floats = np.zeros(1)
        self._sums = self._sums_at_label = self._largest = self._first = zero
        self._n_rows = self._n_summed = 0
        # Whether the first row turned out to be a total, after its batch was gone.
        self.is_first_missed = False

    def find(self, columns: list[Any], is_labelled: Flags, is_last: bool) -> Indices:
        """Return the totals among a batch's rows."""
        values, is_first = _numbers(columns, len(is_labelled)), not self._n_rows
        last, is_total = values[:, -1].copy(), np.zeros(len(is_labelled), bool)
        if is_first:
            self._first = values[:, 0].copy()
        # A total at the top has no rows above it, and is checked at the end.
        rows = np.flatnonzero(is_labelled[is_first:]) + is_first
        if len(rows):
            is_total[rows] = self._hold_sums(values, rows, is_last)
        self._sums = self._sums + values.sum(axis=1)
        inner = values[:, is_first : len(is_labelled) - is_last]
        sizes = np.maximum(inner.max(axis=1, initial=0), -inner.min(axis=1, initial=0))
        self._largest = np.maximum(self._largest, sizes)
        self._n_rows += len(is_labelled)
        self._n_summed += len(is_labelled) - len(rows)
        if is_last:
            last *= ~is_labelled[-1]
            is_total[-1] |= self._is_sum_of_others(last, self._first, False)
            if self._is_sum_of_others(self._first, last, is_first and is_labelled[0]):
                is_total[0] |= is_first
                self.is_first_missed = not is_first
        return np.flatnonzero(is_total)

    def _hold_sums(self, values: Floats, rows: Indices, is_last: bool) -> bool:
        """Tell whether all these rows sum those above, or those since the last. It zeroes them.

        If some do not, "total" is a label like any other, and a match is chance.
        """
        claims = values[:, rows]
        values[:, rows] = 0
        above = self._sums[:, None] + values.cumsum(axis=1)[:, rows]
        at_label = np.broadcast_to(self._sums_at_label, len(values))[:, None]
        self._sums_at_label = above[:, -1]
        counts = np.maximum(self._n_summed + rows - np.arange(len(rows)), 1)

        def equal(expected: Floats) -> Flags:
            return np.where(claims == 0, False, np.isclose(claims, expected, LABELLED_TOLERANCE, 0))

        is_sum = (equal(above) | equal(np.diff(above, prepend=at_label))).any(axis=0)
        is_mean = (equal(above / counts) | (claims == 0)).all(axis=0)
        # Means, and rows with nothing to check, count only in the last rows of the table.
        is_footer = is_last & (rows == values.shape[1] - len(rows) + np.arange(len(rows)))
        return bool((is_sum | (is_mean & is_footer)).all())

    def _is_sum_of_others(self, row: Floats, other_end: Floats, is_labelled: bool) -> bool:
        tolerance = LABELLED_TOLERANCE if is_labelled else UNLABELLED_TOLERANCE
        least = np.maximum(self._largest, abs(other_end)) * (
            1 if is_labelled else LEAST_UNLABELLED_RATIO
        )
        return bool((np.isclose(row, self._sums - row, tolerance, 0) & (abs(row) > least)).any())


def _numbers(columns: list[Any], n_rows: int) -> Floats:
    """Return the first columns with 0 for what is missing, or is no number."""
    values = np.zeros((max(len(columns), 1), n_rows))
    for line, column in zip(values, columns, strict=False):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            line[:] = column.to_numpy(zero_copy_only=False)
    # This also keeps the sums from overflowing.
    values[~(abs(values) < 1e290)] = 0
    return values
