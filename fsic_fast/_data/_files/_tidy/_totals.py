"""Finds the rows that hold the sums of others. One such row would be an outlier in every column.

A label alone proves nothing, as "total" is also a kind of surgery and the name of a firm.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fsic_fast._data._files._arrays import is_text, pa, pc
from fsic_fast._typing import Flags, Floats, Indices

TOTAL = (
    r"(?i)^\W*(sub-?)?totals?\b.{0,25}$|^.{0,25}\b(sub-?)?totals?\W*$"
    r"|^\W*(gesamt|insgesamt|summe|totale|totaal|totalt|somme|suma|razem|итого|всего|合计|总计|合計)\W*$"
)
# The labels of the last rows, where a table is summed up.
SUMMARY = (
    rf"{TOTAL}|^\W*(sum|all|overall|average|avg|mean|median|sd|std|st(andard|d)?\.? ?dev(iation)?"
    r"|min(imum)?|max(imum)?|count|n)\W*$"
)
MAX_SUMMARY_ROWS = 8
# Some of this many columns will be of the kind that adds up.
MAX_COLUMNS = 16
# A published total is often that of unrounded parts. One without a label must match more closely.
LABELLED_TOLERANCE, UNLABELLED_TOLERANCE = 1e-2, 1e-3
# In a series that doubles, the last row is nearly the sum of the others, and twice the largest.
MIN_UNLABELLED_RATIO = 2.5
# Smaller counts match by chance, so one column of them is no proof.
MIN_TELLING_COUNT = 20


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
    """Keeps the running sums of the rows of data, over the batches of one pass."""

    def __init__(self) -> None:
        zero: Floats = np.zeros(1)
        self._sums = self._sums_at_subtotal = self._largest = self._first = zero
        self._n_summed = 0
        # The rows that were kept, though they are labelled as totals.
        self.n_unproven = 0
        # Whether the first row turned out to be a total, after its batch was gone.
        self.is_first_missed = False

    def find(self, amounts: list[Any], labels: list[Any], n_rows: int, is_last: bool) -> Flags:
        """Mark the totals among the rows of the next batch."""
        values, is_first = _numbers(amounts, n_rows), not self._n_summed
        says_total, is_total = labelled_rows(labels, n_rows, TOTAL), np.zeros(n_rows, bool)
        end = n_rows - _count_summary_rows(labels, n_rows) * is_last
        if is_first:
            self._first = values[:, 0].copy()
        # A total at the top has no rows above it, and is checked at the end.
        subtotals = np.flatnonzero(says_total[is_first:end]) + is_first
        if len(subtotals) and self._hold_sums(values, subtotals):
            is_total[subtotals], values[:, subtotals] = True, 0
        self._add(values[:, :end], is_first, is_last and end == n_rows)
        self._n_summed += end - int(np.count_nonzero(is_total))
        if is_last:
            is_total[end:] = self._sum_up(values[:, end:], says_total[end:])
            last = values[:, -1] * (end == n_rows)
            is_total[-1] |= self._is_sum_of_others(last, self._first, False)
            if self._is_sum_of_others(self._first, last, bool(is_first and says_total[0])):
                is_total[0] |= is_first
                self.is_first_missed = not is_first
        self.n_unproven += int(np.count_nonzero(says_total & ~is_total))
        return is_total

    def _add(self, values: Floats, has_first: bool, has_last: bool) -> None:
        self._sums = self._sums + values.sum(axis=1)
        inner = values[:, has_first : values.shape[1] - has_last]
        sizes = np.maximum(inner.max(axis=1, initial=0), -inner.min(axis=1, initial=0))
        self._largest = np.maximum(self._largest, sizes)

    def _hold_sums(self, values: Floats, rows: Indices) -> bool:
        """Tell whether all these rows sum those above, or those since the last of them.

        If some do not, "total" is a label like any other, and a match is chance.
        """
        claims = values[:, rows]
        above = self._sums[:, None] + values.cumsum(axis=1)[:, rows] - claims.cumsum(axis=1)
        earlier = np.broadcast_to(self._sums_at_subtotal, len(values))[:, None]
        is_sum = _match(claims, above) | _match(claims, np.diff(above, prepend=earlier))
        if holds := bool(is_sum.any(axis=0).all()):
            self._sums_at_subtotal = above[:, -1]
        return holds

    def _sum_up(self, rows: Floats, says_total: Flags) -> bool:
        """Tell whether one of the last rows holds sums or means, and so vouches for the others."""
        sums, since = self._sums[:, None], (self._sums - self._sums_at_subtotal)[:, None]
        is_mean = _match(rows, sums / max(self._n_summed, 1))
        are_means = is_mean.any(axis=0) & (is_mean | (rows == 0)).all(axis=0) & ~says_total
        return bool((_match(rows, sums) | _match(rows, since)).any() or are_means.any())

    def _is_sum_of_others(self, row: Floats, other_end: Floats, is_labelled: bool) -> bool:
        largest, others = np.maximum(self._largest, abs(other_end)), self._sums - row
        if is_labelled:
            return bool((_match(row, others) & (abs(row) > largest)).any())
        is_far = abs(row) > MIN_UNLABELLED_RATIO * largest
        sums = row[_match(row, others, UNLABELLED_TOLERANCE) & is_far]
        return len(sums) > 1 or bool(((abs(sums) >= MIN_TELLING_COUNT) | (sums % 1 > 0)).any())


def _match(claims: Floats, expected: Floats, tolerance: float = LABELLED_TOLERANCE) -> Flags:
    return np.where(claims == 0, False, np.isclose(claims, expected, tolerance, 0))


def _count_summary_rows(labels: list[Any], n_rows: int) -> int:
    """Count the last rows that have labels such as "Sum" and "Median"."""
    size = min(n_rows, MAX_SUMMARY_ROWS + 1)
    is_labelled = labelled_rows((column[-size:] for column in labels), size, SUMMARY)
    count = int(is_labelled[::-1].argmin())
    # A word that recurs, as the grade "Average" does, is a label of the data.
    for column in labels if count else ():
        words = column[-count:].filter(~labelled_rows([column[-count:]], count, TOTAL))
        words = words.filter(labelled_rows([words], len(words), SUMMARY)).cast(pa.string())
        if len(words) and pc.sum(pc.is_in(column, words)).as_py() > len(words.unique()):
            return 0
    return count


def _numbers(columns: list[Any], n_rows: int) -> Floats:
    """Return the columns with 0 for what is missing, or is no number."""
    values = np.zeros((max(len(columns), 1), n_rows))
    for line, column in zip(values, columns, strict=False):
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            line[:] = column.to_numpy(zero_copy_only=False)
    # This also keeps the sums from overflowing.
    if not -1e290 < values.min() <= values.max() < 1e290:
        values[~(abs(values) < 1e290)] = 0
    return values
