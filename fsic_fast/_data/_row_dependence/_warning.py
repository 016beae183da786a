"""The published tests need independent rows, and warn where the order says otherwise."""

import numpy as np

from fsic_fast._data._pair import Pair
from fsic_fast._data._row_dependence._observation import QUICK_ROWS, may_be_ordered, order_of
from fsic_fast._data._row_dependence._pairs import PairReader
from fsic_fast._data._row_dependence._samples import series_rows
from fsic_fast._data._warnings import warn
from fsic_fast.exceptions import RowOrderWarning

# These leading columns of each side are looked at.
MAX_COLUMNS = 16

# The names of two columns that follow the order of the rows.
SerialPair = tuple[str, str] | None


def serial_pair(pair: Pair) -> SerialPair:
    x, y = (list(range(min(table.schema.width, MAX_COLUMNS))) for table in (pair.x, pair.y))
    reader = PairReader(pair, (x, y))
    if not may_be_ordered(reader, layout := reader.layout(())):
        return None
    columns = range(len(x) + len(y))
    series = [reader.take(columns, rows) for rows in series_rows(reader.n_rows, QUICK_ROWS)]
    order = order_of(series, reader.n_rows, layout)
    if not (order and order.doubt.max() == 1):
        return None
    i, j = np.unravel_index(order.inflation.argmax(), order.inflation.shape)
    return pair.x.schema.source_label("x", int(i)), pair.y.schema.source_label("y", int(j))


def warn_if_serial(names: SerialPair) -> None:
    if names:
        warn(
            f"{names[0]} and {names[1]} both follow the order of the rows, so the p-value may be "
            "too small: this test needs independent rows. independence_test (fsic-fast detect) "
            "allows for their order",
            RowOrderWarning,
        )
