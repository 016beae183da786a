"""The far values in a test with `given` or `rows`, and its columns without them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fsic_fast._data._schema import Schema
from fsic_fast._general._blocks import Block
from fsic_fast._general._design import Design
from fsic_fast._general._side import Columns
from fsic_fast._inference._far_values import FarValues, far_in_sample
from fsic_fast._inference._reliance import holds_any
from fsic_fast._typing import Flags, Floats


def far_in_columns(
    columns: Columns, schema: Schema, side: str, design: Design
) -> dict[int, FarValues]:
    suspects = {}
    for column, sample in enumerate(design.blocks.margins(columns.values)):
        is_date = column in schema.dates
        if column not in schema.levels and (values := far_in_sample(sample, is_date=is_date)):
            suspects[column] = FarValues(schema.source_label(side, column), values, is_date)
    return suspects


def far_in_given(design: Design) -> tuple[list[FarValues], Flags | bool]:
    """Return the far values of the numbers that are given, and the rows that hold one."""
    far, given = [], design.control and design.control.given
    if not given:
        return [], False
    rows = np.zeros(design.blocks.n_rows, bool)
    for numbers, (name, is_date) in zip(given.numbers, given.about_numbers, strict=True):
        if values := far_in_sample(numbers, is_date=is_date):
            far.append(FarValues(name, values, is_date))
            rows |= np.isin(numbers, values)
    return far, rows


def without_far(
    sides: Sequence[Columns],
    suspects: Sequence[dict[int, FarValues]],
    rows: Flags | bool,
    design: Design,
) -> list[Columns]:
    """Rows become gaps and are not cut out, as a series must keep its steps."""

    def cleaned(columns: Columns, block: Block) -> Floats:
        is_far = rows
        for side, own in zip(sides, suspects, strict=True):
            is_far = is_far | holds_any(side.values(block).T, own)
        return np.where(is_far, np.nan, columns.values(block))

    return [own._replace(values=design.blocks.keep(partial(cleaned, own))) for own in sides]
