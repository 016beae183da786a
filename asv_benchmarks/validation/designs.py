"""The size and the power of the tests that take ``rows=`` or ``given=``."""

import math
import warnings
import zlib
from collections.abc import Iterator
from functools import partial

import numpy as np

import fsic_fast as ff

from . import conditional, dependent_rows, fixed_effects
from .dependent_rows import Case
from .figures import Cell, Figure, power, sizes

GIVEN_ALTERNATIVES = conditional.ALTERNATIVES | conditional.LABEL_ALTERNATIVES
# For each table and test: the problems, and their numbers of rows.
PROBLEMS: dict[tuple[str, str], tuple[dict[str, Case], tuple[int, ...]]] = {
    ("rows", "rows=TimeSeries"): (dependent_rows.SERIES_NULLS, (100, 1000)),
    ("rows", "rows=Groups"): (dependent_rows.GROUP_NULLS, (100, 1000)),
    ("rows, power", "rows=TimeSeries"): (dependent_rows.SERIES_ALTERNATIVES, (1000,)),
    ("rows, power", "rows=Groups"): (dependent_rows.GROUP_ALTERNATIVES, (1000,)),
    ("given", "given labels"): (conditional.LABEL_NULLS, (200, 1000, 10_000)),
    ("given", "given numbers"): (conditional.NULLS, (200, 1000, 10_000)),
    ("given", "given both"): (conditional.MIXED_NULLS, (200, 1000)),
    ("given", "given, held out"): (conditional.HELD_OUT, (200, 1000)),
    ("given", "given, hard"): (conditional.HARD_NULLS, (200, 1000)),
    ("given", "given, many labels"): (fixed_effects.NULLS, (1000,)),
    ("given, power", "given, many labels"): (fixed_effects.ALTERNATIVES, (1000,)),
    ("given, power", "given"): (GIVEN_ALTERNATIVES, (1000,)),
}
# With fitted numbers no test holds its level. These are the limits on the size at α = 0.05: for
# the plainer confounders from 1,000 rows, and for all others.
MAX_SIZE, MAX_HARD_SIZE = 0.10, 0.12


def outcomes(
    name: str, case: Case, n: int, trials: int, seed: int, **changes: object
) -> np.ndarray:
    """Return the p-values, and whether each test was inconclusive."""
    found = []
    for rng in np.random.default_rng([seed, n, zlib.crc32(name.encode())]).spawn(trials):
        x, y, options = case(n, rng)
        with warnings.catch_warnings(action="ignore"):
            result = ff.independence_test(x, y, **options | changes, rng=0, workers=1)
        found.append((result.pvalue, result.method == "inconclusive"))
    return np.array(found).T


def _measure(table: str, test: str, name: str, n: int, trials: int, seed: int) -> list[Figure]:
    run = partial(outcomes, name, PROBLEMS[table, test][0][name], n, seed=seed)
    pvalues, is_inconclusive = run(trials)
    inconclusive = Figure("inconclusive", math.nan, is_inconclusive.mean())
    if table.endswith("power"):
        return [*power(pvalues), inconclusive]
    if table == "rows":
        plain = run(math.ceil(trials / 10), rows="independent")[0]
        return [*sizes(pvalues), Figure("size as independent rows", 0.05, np.mean(plain <= 0.05))]
    found = sizes(pvalues)
    if test != "given labels":
        found = [size._replace(highest=math.nan) for size in found]
        is_plain = test in ("given numbers", "given, many labels") and n >= 1000
        found[0] = found[0]._replace(highest=MAX_SIZE if is_plain else MAX_HARD_SIZE)
    return [*found, inconclusive]


def cells() -> Iterator[Cell]:
    for (table, test), (cases, row_counts) in PROBLEMS.items():
        trials = 1000 if table.startswith("rows") or test == "given labels" else 300
        for name in cases:
            for n in row_counts:
                yield Cell(table, test, name, n, trials, partial(_measure, table, test, name, n))
