"""Feature selection with scikit-learn. Nothing here imports it."""

from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fsic_fast._api._pairwise import pairwise
from fsic_fast._input._columns import is_missing
from fsic_fast._input._convert import as_matrix
from fsic_fast._input._each_column import as_columns
from fsic_fast._input._frames import warn_if_indexes_disagree
from fsic_fast._input._options import check_choice, warn
from fsic_fast._typing import Data, Floats

__all__ = ["nfsic_score"]

MOST_CLASSES = 32


def nfsic_score(
    X: Data, y: Data, *, target: Literal["auto", "classes", "numbers"] = "auto"
) -> tuple[Floats, Floats]:
    """Score each feature's dependence on the target, as a ``score_func``.

    Parameters
    ----------
    X : array_like, frame or sparse matrix of shape (n_samples, n_features)
    y : array_like of shape (n_samples,)
    target : {"auto", "classes", "numbers"}
        ``"auto"`` takes text, and integers with at most 32 values, as classes.

    Returns
    -------
    scores, pvalues : ndarray of shape (n_features,)
        The statistic and p-value of `pairwise`. A feature that cannot be tested has the
        score NaN, which selectors rank last, and p = 1. If none can, as with a constant
        target, that is an error.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> from fsic_fast.sklearn import nfsic_score
    >>> X = np.random.default_rng(0).standard_normal((300, 5))
    >>> SelectKBest(nfsic_score, k=1).fit(X, X[:, 2] ** 2).get_support(indices=True).tolist()
    [2]
    """
    check_choice("target", target, ("auto", "classes", "numbers"))
    given, column = y, as_matrix(y, "y")
    if column.shape[1] != 1:
        raise ValueError(f"y has {column.shape[1]} columns; a score needs one target")
    if target == "numbers" and column.dtype.kind in "OUST":
        try:
            y = column.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f'target="numbers", but y holds other values: {error}') from None
    elif target == "classes" or (target == "auto" and _has_few_integers(column)):
        y = np.array([None if is_missing(c) else f"class {c}" for c in column[:, 0]], dtype=object)
    if y is not given:
        warn_if_indexes_disagree(X, given)
    result = pairwise(X, y)
    if np.isnan(result.pvalue).all():
        name, reason = [("X", "it shares too few rows with y"), *result.reasons.items()][-1]
        raise ValueError(f"no feature can be tested against y; of {name}: {reason}")
    for name, reason in list(result.reasons.items())[:1]:
        warn(f"not every column was tested, such as {name}: {reason}")
    scores = result.statistic[:, 0]
    if hasattr(X, "columns") and len(scores) != len(X.columns):
        scores = _one_for_each_vector(scores, X)
    return scores, np.nan_to_num(np.exp(np.minimum(-scores, 0)), nan=1.0)


def _one_for_each_vector(scores: Floats, X: Data) -> Floats:
    """A column of vectors is one feature: it gets its best score, less Bonferroni's log count."""
    columns = nw.from_native(X, eager_only=True).iter_columns()
    widths = np.array([as_columns(column.to_native(), "X").schema.width for column in columns])
    return np.asarray(np.fmax.reduceat(scores, widths.cumsum() - widths) - np.log(widths))


def _has_few_integers(column: NDArray[Any]) -> bool:
    is_whole = column.dtype.kind in "iu" or (
        column.dtype == object and all(isinstance(c, int | np.integer) for c in column.flat)
    )
    return is_whole and len(np.unique(column)) <= MOST_CLASSES
