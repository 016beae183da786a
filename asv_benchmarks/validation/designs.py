"""The tables of the tests that take ``rows=``."""

import warnings
import zlib
from collections.abc import Iterator

import numpy as np

import fsic_fast as ff

from .dependent_rows import GROUP_ALTERNATIVES, GROUP_NULLS, SERIES_ALTERNATIVES, SERIES_NULLS, Case
from .tables import LEVELS, format_size, markdown


def pvalues(name: str, case: Case, n: int, trials: int, seed: int, **changes: object) -> np.ndarray:
    found = []
    for rng in np.random.default_rng([seed, n, zlib.crc32(name.encode())]).spawn(trials):
        x, y, options = case(n, rng)
        with warnings.catch_warnings(action="ignore"):
            found.append(ff.independence_test(x, y, **options | changes, rng=0, workers=1).pvalue)
    return np.array(found)


def row_tables(trials: int, seed: int) -> Iterator[tuple[str, str]]:
    rows = []
    for name, case in (SERIES_NULLS | GROUP_NULLS).items():
        found = (pvalues(name, case, n, trials, seed) for n in (100, 1000))
        plain = np.mean(pvalues(name, case, 1000, trials // 10, seed, rows=None) <= 0.05)
        sizes = (" / ".join(format_size(p, alpha) for alpha in LEVELS) for p in found)
        rows.append([name, *sizes, f"{plain:.2f}"])
    header = [f"{trials:,} trials", "n = 100", "n = 1,000", f"plain, {trials // 10} trials"]
    yield "rows size", markdown(header, rows)
    rows = [
        [name, f"{np.mean(pvalues(name, case, 1000, trials, seed) <= 0.05):.2f}"]
        for name, case in (SERIES_ALTERNATIVES | GROUP_ALTERNATIVES).items()
    ]
    yield "rows power", markdown([f"{trials:,} trials", "power"], rows)
