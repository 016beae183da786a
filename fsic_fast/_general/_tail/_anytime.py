"""Evidence that may be looked at after every row: Robbins' normal mixture (1970).

Let a cell's statistic T be χ² on d degrees of freedom, after n rows. Under the null,
(1 − s)^(d/2)·exp(sT/2) with s = n/(n + m) is then a martingale with the mean 1, for any m. So is a
mean of those over m and over the cells. By Ville's inequality it ever reaches 1/α with a chance of
at most α, and its inverse is a p-value for any stopping rule.
"""

import math

import numpy as np
from scipy import special

from fsic_fast._typing import Floats

# Each m suits a correlation of about 1/√m: here from 1/8 to 1/2048.
PRIOR_ROWS = 4.0 ** np.arange(3, 12)
# To leave the other cells out only lowers the mean, and hardly so where it is large.
STRONGEST_CELLS = 16
SMALLEST_LOG_PVALUE = -700


def log_evalue(log_weights: Floats, log_pvalues: Floats, freedom: Floats, n_rows: int) -> float:
    """The arrays have an entry for each cell, and the weights add up to at most 1.

    T is read back from the cell's p-value, which has allowed for rare values and dependent rows.
    """
    cells = np.argsort(log_pvalues - log_weights, axis=None)[:STRONGEST_CELLS]
    log_weights, log_pvalues, freedom = (
        own.ravel()[cells, None] for own in (log_weights, log_pvalues, freedom)
    )
    bounded = np.maximum(log_pvalues, SMALLEST_LOG_PVALUE)
    statistics = special.chdtri(freedom, np.exp(bounded)) + 2 * (bounded - log_pvalues)
    shares = n_rows / (n_rows + PRIOR_ROWS)
    terms = log_weights + (freedom * np.log1p(-shares) + shares * statistics) / 2
    return float(np.logaddexp.reduce(terms, axis=None)) - math.log(len(PRIOR_ROWS))
