"""The columns that a test controls for."""

from typing import NamedTuple

import numpy as np

from fsic_fast._data._columns import Categories
from fsic_fast._data._each_column import as_columns, gaps_of
from fsic_fast._data._gaps import GAP
from fsic_fast._data._levels import check_levels, level_counts
from fsic_fast._data._outliers import as_finite
from fsic_fast._data._pair import BadValueError, check_enough_rows
from fsic_fast._typing import Data, Flags, Floats, Indices, NanPolicy

MAX_COLUMNS = 500


class Given(NamedTuple):
    names: tuple[str, ...]
    numbers: list[Floats]
    # Whole numbers from 0. Every label is kept, however rare.
    labels: list[Indices]
    # The rows that have all columns.
    present: Flags
    # For each of `numbers`, its name and whether it holds dates.
    about_numbers: list[tuple[str, bool]]

    def in_rows(self, rows: Indices) -> "Given":
        present = self.present[rows]
        check_enough_rows(int(present.sum()), int((~present).sum()))
        numbers, labels = [own[rows] for own in self.numbers], [own[rows] for own in self.labels]
        return self._replace(numbers=numbers, labels=labels, present=present)


def as_given(given: Data, n_rows: int, nan_policy: NanPolicy) -> Given | None:
    """Return None for a table with no columns, which controls for nothing."""
    if given is None or tuple(getattr(given, "shape", ()))[1:] == (0,):
        return None
    if isinstance(given, str) or (
        isinstance(given, list)
        and len(given) != n_rows
        and all(isinstance(name, str) for name in given)
    ):
        raise TypeError(f"given must hold the values, as in table[{given!r:.60}], and not names")
    source = as_columns(given, "given", nan_policy)
    if source.n_rows != n_rows:
        raise ValueError(f"given has {source.n_rows} rows, but x and y have {n_rows}")
    if source.schema.width > MAX_COLUMNS:
        raise ValueError(
            f"given has {source.schema.width:,} columns, and the limit is {MAX_COLUMNS}: no fit "
            "of so many can be trusted. Keep the likeliest confounders, or principal components"
        )
    found = Given(source.schema.source_labels("z"), [], [], np.ones(n_rows, bool), [])
    for index, entry in enumerate(source.read_all()):
        column = source.schema.describe(index)
        if isinstance(entry, str):
            raise ValueError(f"{column} of given cannot be used: {entry}")
        is_missing = gaps_of(entry)
        if nan_policy == "raise" and is_missing.any():
            raise BadValueError("given", int(is_missing.argmax()), column, True)
        found.present[is_missing] = False
        if isinstance(entry, Categories):
            check_levels(entry, level_counts(entry), f"{column} of given")
            found.labels.append(np.maximum(entry.codes, 0).astype(np.int64))
        else:
            if (is_gap := entry == GAP).any():
                # A fit has no place for it among the numbers, so it is a flag beside a usual value.
                found.labels.append(is_gap.astype(np.int64))
                entry = np.where(is_gap, np.sort(entry)[(is_gap.sum() + n_rows - 1) // 2], entry)
            found.numbers.append(as_finite(entry))
            found.about_numbers.append((found.names[index], index in source.dates))
    n_present = int(np.count_nonzero(found.present))
    check_enough_rows(n_present, n_rows - n_present)
    return found
