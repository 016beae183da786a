"""The tables of the tests that take ``rows=`` or ``given=``."""

import multiprocessing
import warnings
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import fsic_fast as ff

from . import conditional, dependent_rows
from .dependent_rows import Case
from .tables import LEVELS, format_size, markdown

ROW_NULLS = dependent_rows.SERIES_NULLS | dependent_rows.GROUP_NULLS
ROW_ALTERNATIVES = dependent_rows.SERIES_ALTERNATIVES | dependent_rows.GROUP_ALTERNATIVES
GIVEN_ALTERNATIVES = conditional.ALTERNATIVES | conditional.LABEL_ALTERNATIVES
# The tables of conditional nulls, and their numbers of rows.
GIVEN_NULLS = {
    "given numbers": (conditional.NULLS, (200, 1000, 10_000)),
    "given labels": (conditional.LABEL_NULLS, (200, 1000, 10_000)),
    "given mixed": (conditional.MIXED_NULLS, (200, 1000)),
    "given hard": (conditional.HARD_NULLS, (200, 1000)),
    "given held out": (conditional.HELD_OUT, (200, 1000)),
}
TABLES: dict[str, dict[str, Case]] = {
    "rows size": ROW_NULLS,
    "rows power": ROW_ALTERNATIVES,
    "given power": GIVEN_ALTERNATIVES,
    **{table: cases for table, (cases, _) in GIVEN_NULLS.items()},
}
# A conditional test may reject this often with no warning.
MOST_SILENT = 0.12


def outcomes(
    name: str, case: Case, n: int, trials: int, seed: int, **changes: object
) -> np.ndarray:
    """Return the p-values, and whether each came with a warning."""
    found = []
    for rng in np.random.default_rng([seed, n, zlib.crc32(name.encode())]).spawn(trials):
        x, y, options = case(n, rng)
        with warnings.catch_warnings(record=True, action="always") as caught:
            pvalue = ff.independence_test(x, y, **options | changes, rng=0, workers=1).pvalue
        found.append((pvalue, bool(caught)))
    return np.array(found).T


def _run(table: str, n: int, trials: int, seed: int, changes: dict, name: str) -> np.ndarray:
    return outcomes(name, TABLES[table][name], n, trials, seed, **changes)


def _measure(table: str, n: int, trials: int, seed: int, **changes: object) -> list[np.ndarray]:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(partial(_run, table, n, trials, seed, changes), TABLES[table]))


def _sizes(pvalues: np.ndarray) -> str:
    return " / ".join(format_size(pvalues, alpha) for alpha in LEVELS)


def _table(table: str, trials: int, columns: dict[str, list[str]]) -> tuple[str, str]:
    rows = list(zip(TABLES[table], *columns.values(), strict=True))
    return table, markdown([f"{trials:,} trials", *columns], rows)


def _powers(table: str, trials: int, seed: int, **changes: object) -> list[str]:
    return [f"{np.mean(p <= 0.05):.2f}" for p, _ in _measure(table, 1000, trials, seed, **changes)]


def row_tables(trials: int, seed: int) -> Iterator[tuple[str, str]]:
    columns = {
        f"n = {n:,}": [_sizes(p) for p, _ in _measure("rows size", n, trials, seed)]
        for n in (100, 1000)
    }
    columns[f"plain, {trials // 10} trials"] = _powers("rows size", trials // 10, seed, rows=None)
    yield _table("rows size", trials, columns)
    yield _table("rows power", trials, {"power": _powers("rows power", trials, seed)})


def _conditional_cell(pvalues: np.ndarray, is_warned: np.ndarray) -> str:
    silent = np.mean((pvalues <= 0.05) & (is_warned == 0))
    sizes = " / ".join(f"{np.mean(pvalues <= alpha):.3f}" for alpha in LEVELS)
    return f"{sizes} ({silent:.2f})" if silent <= MOST_SILENT else f"{sizes} (**{silent:.2f}**)"


def given_tables(trials: int, seed: int) -> Iterator[tuple[str, str]]:
    for table, (_, sizes) in GIVEN_NULLS.items():
        columns = {
            f"n = {n:,}": [_conditional_cell(*found) for found in _measure(table, n, trials, seed)]
            for n in sizes
        }
        yield _table(table, trials, columns)
    found = _measure("given power", 1000, trials, seed)
    power, warned = (
        [f"{np.mean(f(each)):.2f}" for each in found]
        for f in (lambda o: o[0] <= 0.05, lambda o: o[1])
    )
    yield _table("given power", trials, {"power": power, "warned": warned})
