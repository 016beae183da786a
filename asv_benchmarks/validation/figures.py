"""What is measured, what comes out, and the file that holds it."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DATA_FILE = Path(__file__).parents[2] / "docs" / "validation.csv"
LEVELS = (0.05, 0.01)
TAIL_LEVELS = (*LEVELS, 1e-3, 1e-4, 1e-5)
KEY = ["table", "test", "problem", "n"]
# Of thousands of figures, some fail by chance. A retrial has this many times the trials.
RETRIAL_FACTOR = 5


class Figure(NamedTuple):
    """A measured value, which fails outside its limits."""

    quantity: str
    alpha: float
    value: float
    lowest: float = math.nan
    highest: float = math.nan

    @property
    def fails(self) -> bool:
        return self.value < self.lowest or self.value > self.highest


class Cell(NamedTuple):
    """One test on one problem. `measure` takes the number of trials and a seed, and pickles."""

    table: str
    test: str
    problem: str
    n: int
    trials: int
    measure: Callable[[int, int], list[Figure]]


def sizes(pvalues: np.ndarray) -> list[Figure]:
    """A size fails above 1.2α plus two standard errors."""
    errors = {alpha: math.sqrt(alpha * (1 - alpha) / len(pvalues)) for alpha in LEVELS}
    return [
        Figure("size", alpha, np.mean(pvalues <= alpha), highest=1.2 * alpha + 2 * error)
        for alpha, error in errors.items()
    ]


def tail_sizes(rejections: np.ndarray, trials: int) -> list[Figure]:
    """In the tables of the far tail, a size fails above 2α plus two standard errors."""
    return [
        Figure("size", alpha, count / trials, highest=2 * alpha + 2 * math.sqrt(2 * alpha / trials))
        for alpha, count in zip(TAIL_LEVELS, rejections, strict=True)
    ]


def power(pvalues: np.ndarray, alpha: float = 0.05) -> list[Figure]:
    return [Figure("power", alpha, np.mean(pvalues <= alpha))]


def run(cell: Cell, seed: int) -> list[dict[str, object]]:
    """Return the cell's rows of the data file."""
    figures, rows = cell.measure(cell.trials, seed), []
    retrials = figures
    if any(figure.fails for figure in figures):
        retrials = cell.measure(RETRIAL_FACTOR * cell.trials, seed + 1)
    for figure, again in zip(figures, retrials, strict=True):
        retrial = again.value if figure.fails else math.nan
        rows.append(
            {name: getattr(cell, name) for name in (*KEY, "trials")}
            | figure._asdict()
            | {"retrial": retrial, "fails_twice": figure.fails and again.fails}
        )
    return rows


def merged(new: pd.DataFrame, path: Path = DATA_FILE) -> pd.DataFrame:
    """Return the file's figures, with those of the cells in `new` replaced."""
    if not path.exists():
        return new
    old = pd.read_csv(path)
    is_replaced = old.set_index(KEY).index.isin(new.set_index(KEY).index)
    return pd.concat([old[~is_replaced], new], ignore_index=True)
