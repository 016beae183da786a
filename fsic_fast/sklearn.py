"""Feature selection with scikit-learn. Nothing here imports it."""

from typing import Literal

import numpy as np

from fsic_fast._independence._pairwise import pairwise
from fsic_fast._input._convert import as_matrix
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
        score NaN, which selectors rank last, and p = 1.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> from fsic_fast.sklearn import nfsic_score
    >>> X = np.random.default_rng(0).standard_normal((300, 5))
    >>> SelectKBest(nfsic_score, k=1).fit(X, X[:, 2] ** 2).get_support(indices=True).tolist()
    [2]
    """
    check_choice("target", target, ("auto", "classes", "numbers"))
    column = as_matrix(y, "y")
    if column.shape[1] != 1:
        raise ValueError(f"y has {column.shape[1]} columns; a score needs one target")
    is_number = column.dtype.kind in "iuf"
    if is_number and target != "numbers":
        classes, codes = np.unique(column[:, 0], return_inverse=True)
        if target == "classes" or (column.dtype.kind != "f" and len(classes) <= MOST_CLASSES):
            y = np.array([f"class {c}" if c == c else None for c in classes], dtype=object)[codes]
    result = pairwise(X, y)
    for name, reason in list(result.reasons.items())[:1]:
        warn(f"{len(result.reasons)} columns were not tested, such as {name}: {reason}")
    return result.statistic[:, 0], np.nan_to_num(result.pvalue[:, 0], nan=1.0)
