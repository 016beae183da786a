"""What a test allows for a fit that may have missed something. No such test is valid for every z.

A pattern in z that both fits miss moves a cell's z-score by a few times the z-scores with which the
residuals still follow their neighbours. So that much is taken off. The constants were chosen on the
problems of `asv_benchmarks/validation`, for sizes of at most 0.12 at the least cost in power.
"""

import numpy as np

from fsic_fast._data._warnings import warn
from fsic_fast._general._adjustment._neighbours import MAX_ROWS
from fsic_fast._typing import Floats
from fsic_fast.exceptions import PoorFitWarning

# The mean z-score of two good fits passes the first in one test of forty. Each further unit takes
# the second off the cell's z-score.
GOOD_FIT, BIAS_PER_MISFIT = 1.4, 5
# One good fit is enough, so that mean counts as at most twice the better side's, and this.
WORSE_SIDE = 0.3
# Up to this many rows, neighbours show so little that a curved fit starts with the first z-score.
# One that could have used more parameters starts with the second, and with the third at any size.
FEW_ROWS, CURVED, UNSURE_IF_FEW, UNSURE = 200, 1.1, 1.3, 0.8

MISFIT = "both still vary with what is given, in a way that its fit could not follow"
REMEDY = "More rows, fewer given columns, or given columns that describe that pattern would help"


def suspicion(n_rows: int, curvature: float, *, is_unsure: bool) -> float:
    """Return what to add to a fit's z-scores. Its `curvature` is 0 for a line, and 1 if clear."""
    fewness = min(FEW_ROWS / n_rows, 1)
    return fewness * (CURVED * curvature + UNSURE_IF_FEW * is_unsure) + UNSURE * is_unsure


def beside_level(misfits: Floats, of_level: Floats | float) -> Floats:
    """Where a column's level is clearly misfitted, so is each of its features."""
    return np.maximum(misfits, of_level - 1)


def misfit_of_share(share: Floats, n_rows: float) -> Floats:
    """If both fits miss this share of their residuals' variance, a z-score moves by at most √n
    times it. Return the lack of fit for which `discounted` takes off as much."""
    return np.asarray(
        GOOD_FIT + np.maximum(share, 0) * min(n_rows, MAX_ROWS) ** 0.5 / BIAS_PER_MISFIT
    )


def discounted(log_pvalues: Floats, x: Floats, y: Floats, n_rows: int) -> Floats | None:
    """Allow in each cell for the lack of fit of its two groups. Return None if none has any."""
    if x.max() + y.max() <= 2 * GOOD_FIT:
        return None
    misfits = np.minimum(np.add.outer(x, y) / 2, 2 * np.minimum.outer(x, y) + WORSE_SIDE)
    # The bias grows with all rows, and the check has seen only some.
    bias = BIAS_PER_MISFIT * np.maximum(misfits - GOOD_FIT, 0) * max(n_rows / MAX_ROWS, 1) ** 0.5
    zscores = np.sqrt(np.maximum(-2 * log_pvalues, 0))
    return np.where(bias > 0, -np.square(np.maximum(zscores - bias, 0)) / 2, log_pvalues)


def warn_if_inconclusive(what: str) -> None:
    warn(f"the test of {what} is inconclusive: {MISFIT}. {REMEDY}", PoorFitWarning)


def determined_text(name: str, *, is_exact: bool) -> str:
    if is_exact:
        return (
            f"{name} is constant, or what is given determines it, so nothing is left of it to test"
        )
    return (
        f"what is given determines {name} almost exactly. What is left is mostly the fit's own "
        "error, so its tests say little"
    )
