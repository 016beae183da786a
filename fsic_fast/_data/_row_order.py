"""Notices when the rows of both sides depend on their neighbours, which voids the plain tests."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from fsic_fast._core._serial import haar_spectra
from fsic_fast._data._columns import Categories, Rows
from fsic_fast._data._each_column import Entry
from fsic_fast._data._pair import Pair
from fsic_fast._data._warnings import warn
from fsic_fast._typing import Floats, Indices
from fsic_fast.exceptions import RowOrderWarning

# Of many rows, this many evenly spaced runs of that many are read.
N_RUNS, RUN_ROWS = 16, 256
# A single test looks at this many leading columns of each side.
MAX_COLUMNS = 16
# The chance that a side of independent rows looks serial.
FALSE_ALARMS = 1e-5
# Two serial columns do harm if their covariance's variance is this many times the usual.
HARMFUL_INFLATION = 1.15

# The names of two such columns.
SerialPair = tuple[str, str] | None


def serial_pair(pair: Pair) -> SerialPair:
    rows, tables = _runs(pair.x.n_rows), (pair.x, pair.y)
    # Mostly the first side settles it, so begin with the narrower.
    order = sorted(range(2), key=lambda side: tables[side].schema.width)
    found = _find(
        [functools.partial(tables[side].leading_codes, rows, MAX_COLUMNS) for side in order]
    )
    if found is None:
        return None
    x, y = (
        table.schema.source_label(table.side, found[order[i]]) for i, table in enumerate(tables)
    )
    return x, y


def serial_columns(
    sides: list[list[Entry]], names: list[tuple[str, ...]], n_rows: int
) -> SerialPair:
    """The same among all columns of two sides, or of one."""
    rows = _runs(n_rows)

    def read(entries: list[Entry]) -> Floats:
        lines = np.zeros((len(entries), min(n_rows, N_RUNS * RUN_ROWS)))
        for line, entry in zip(lines, entries, strict=True):
            if isinstance(entry, Categories):
                line[:] = entry.codes[rows]
                line[line < 0] = np.nan
            elif not isinstance(entry, str):
                line[:] = entry[rows]
        return lines.T

    found = _find([functools.partial(read, entries) for entries in sides])
    return found and (names[0][found[0]], names[-1][found[1]])


def serial_residuals(sides: list[Floats], names: list[tuple[str, ...]]) -> SerialPair:
    """The same for centred residuals. Centring in strata distorts their spectra, but can only
    lower their autocorrelations, so it looks at those."""
    serial = []
    for lines in sides:
        correlations, zscores = autocorrelations(lines)
        serial.append(correlations * (zscores > -special.ndtri(FALSE_ALARMS / len(lines))))
    inflation = 1 + 2 * np.outer(serial[0], serial[-1])
    inflation = np.triu(inflation, 1) if len(sides) == 1 else inflation
    i, j = divmod(int(inflation.argmax()), inflation.shape[1])
    return (names[0][i], names[-1][j]) if inflation[i, j] > HARMFUL_INFLATION else None


def autocorrelations(lines: Floats) -> tuple[Floats, Floats]:
    """Return each centred line's at lag one, and its z-score, which allows for rare values."""
    products, squares = lines[:, 1:] * lines[:, :-1], np.einsum("ij,ij->i", lines, lines) + 1e-30
    variances = np.maximum(
        np.einsum("ij,ij->i", products, products), squares * (squares / lines.shape[1])
    )
    sums = products.sum(axis=1)
    return sums / squares, sums / np.sqrt(variances + 1e-30)


def warn_if_serial(names: SerialPair) -> None:
    if names:
        warn(
            f"{names[0]} and {names[1]} both follow the order of the rows. If the rows are in time "
            "order, or are repeated measures, the p-value is too small: pass rows=TimeSeries() "
            "or rows=Groups(labels) to independence_test or pairwise (--time-series or --groups). "
            "If they are independent, and were only sorted, it is right",
            RowOrderWarning,
        )


def _runs(n_rows: int) -> Rows:
    if n_rows <= N_RUNS * RUN_ROWS:
        return slice(None)
    starts = np.arange(N_RUNS, dtype=np.int64) * (n_rows - RUN_ROWS) // (N_RUNS - 1)
    return np.add.outer(starts, np.arange(RUN_ROWS)).ravel()


def _find(readers: Sequence[Callable[[], Floats]]) -> tuple[int, int] | None:
    """Return the most harmful pair of serial columns: one of each block, or two of the only one."""
    sides: list[tuple[Indices, Floats]] = []
    for read in readers:
        deviances, spectra = haar_spectra(read())
        serial = np.flatnonzero(deviances > _threshold(*spectra.shape))
        if not len(serial):
            return None
        sides.append((serial, spectra[serial]))
    (left, x), (right, y) = sides[0], sides[-1]
    inflation = x @ y.T
    if len(sides) == 1:
        inflation = np.triu(inflation, 1)
    i, j = np.unravel_index(inflation.argmax(), inflation.shape)
    return (int(left[i]), int(right[j])) if inflation[i, j] > HARMFUL_INFLATION else None


@functools.lru_cache(maxsize=256)
def _threshold(n_columns: int, n_bands: int) -> float:
    return float(special.chdtri(n_bands, FALSE_ALARMS / n_columns))
