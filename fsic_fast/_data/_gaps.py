"""With ``nan_policy="label"``, "missing" is one more value of its column.

Among labels it is a label. Among numbers it is a value below all finite others, which ranks give a
bin of its own.
"""

from dataclasses import replace

import numpy as np

from fsic_fast._data._columns import Categories, Column, Numbers
from fsic_fast._typing import Floats

MISSING = "(missing)"
# No measurement or fill value has these digits.
GAP = -1.2345678987654321e308


def with_gap_value(values: Floats) -> Floats:
    is_missing = np.isnan(values)
    return np.where(is_missing, GAP, values) if is_missing.any() else values


def with_gap_label(column: Categories) -> Categories:
    """The label comes first, and is there in every batch, so that ordered levels stay alike."""
    others = [level for level in column.levels if level != MISSING]
    codes = {level: code for code, level in enumerate([MISSING, *others])}
    recoded = np.array([*map(codes.__getitem__, column.levels), 0], np.int32)
    return replace(column, codes=recoded[column.codes], levels=list(codes))


def without_gaps(column: Column) -> Column:
    if isinstance(column, Categories):
        return with_gap_label(column)
    return Numbers(lambda rows: with_gap_value(column.read(rows)), column.is_date)
