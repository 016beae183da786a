"""`pairwise` sees waves and rare labels, as the single test does."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from fsic_fast import pairwise

from .figures import Cell, Figure

WAVE = "0.4·sin 6x + e"
RARE_LABELS = "300 Zipf labels, of which the 200 rarest shift y by ±0.2"


def wave_power(gap_share: float, n: int, trials: int, seed: int) -> list[Figure]:
    rng = np.random.default_rng([seed, n])
    x, e = rng.standard_normal((2, n, trials))
    x, y = np.where(rng.random((2, n, trials)) < gap_share, np.nan, [x, 0.4 * np.sin(6 * x) + e])
    pvalues = pairwise(x, y, workers=1).pvalue.diagonal()
    return [Figure("power", 0.05, np.mean(pvalues <= 0.05), lowest=0.85)]


def rare_label_power(n: int, trials: int, seed: int) -> list[Figure]:
    rng, shares = np.random.default_rng([seed, n]), 1 / np.arange(1, 301)
    codes = rng.choice(300, n, p=shares / shares.sum())
    shifts = rng.choice([-0.2, 0.2], (300, trials)) * (np.arange(300) >= 100)[:, None]
    y = shifts[codes] + rng.standard_normal((n, trials))
    pvalues = pairwise(pd.Series(pd.Categorical(codes)), y, workers=1).pvalue
    return [Figure("power", 0.05, np.mean(pvalues <= 0.05), lowest=0.9)]


def cells() -> Iterator[Cell]:
    for name, gap_share in ((WAVE, 0), (f"{WAVE}, 10% gaps", 0.1)):
        yield Cell(
            "pairs, power", "pairwise", name, 1000, 500, partial(wave_power, gap_share, 1000)
        )
    measure = partial(rare_label_power, 20_000)
    yield Cell("pairs, power", "pairwise", RARE_LABELS, 20_000, 500, measure)
