"""The innovations of a column, less what is given: generalised least squares.

To filter the residuals of an ordinary fit would not do. That fit errs on the scale of the levels,
by a function of z that both sides share, and the innovations may be far smaller than that.
"""

from collections.abc import Callable

import numpy as np

from fsic_fast._general._adjustment._controls import Control
from fsic_fast._general._adjustment._projection import ROWS_PER_FUNCTION, shared_functions
from fsic_fast._general._adjustment._regression import warped
from fsic_fast._typing import Floats, Floats32

# The basis has at most this many values, but at least that many functions of the given numbers.
BASIS_VALUES, MIN_FUNCTIONS = 2**23, 8
# Up to this many strata get an indicator. More enter only through the column's own fit.
MAX_STRATA = 64


def basis_of(control: Control) -> Floats32:
    """Return functions of what is given, of shape (functions, rows)."""
    n, strata = control.blocks.n_rows, next(iter(control.blocks)).strata
    count = max(min(BASIS_VALUES // n, n // ROWS_PER_FUNCTION), MIN_FUNCTIONS)
    n_strata = len(strata.sizes) if len(strata.sizes) <= min(MAX_STRATA, count) else 0
    parts = [np.ones((1, n)), strata.codes == np.arange(1, n_strata)[:, None]]
    for levels in control.layout.labels[:-1] if control.layout else ():
        if levels.max() < min(MAX_STRATA, count - sum(map(len, parts))):
            parts.append(levels == np.arange(1, levels.max() + 1)[:, None])
    if control.fit:
        parts.append(shared_functions(np.nan_to_num(control.fit.z).astype(np.float32), count)[1:])
    return np.vstack(parts, dtype=np.float32)


def innovations_given(
    values: Floats, predictions: Floats, basis: Floats32, whiten: Callable[[Floats, Floats], Floats]
) -> Floats:
    """The first two have the shape (columns, rows). `whiten` filters some rows as suits another.

    The ordinary fit's error also blurs that filter, so a second round takes it from the first
    one's residuals (Cochrane and Orcutt, 1949).
    """
    found = np.full(values.shape, np.nan)
    for out, column, prediction in zip(found, values, predictions, strict=True):
        if (is_present := column == column).sum() <= 1:
            continue
        # The ordinary fit stands for what the basis cannot follow.
        stack = np.where(is_present, np.vstack([warped(column[None]), prediction, basis]), np.nan)
        residuals = stack[0] - prediction
        for _ in range(2):
            filtered = whiten(stack, (residuals - residuals[is_present].mean())[None])[
                :, is_present
            ]
            products = filtered[1:] @ filtered.T
            gram = products[:, 1:] + np.diag(1e-7 * products.diagonal(1) + 1e-12)
            weights = np.append(1, -np.linalg.solve(gram, products[:, 0]))
            residuals, out[is_present] = weights @ stack, weights @ filtered
    return found
