"""Feature selection with scikit-learn. Nothing here imports it."""

from numbers import Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from fsic_fast._api._pairwise import pairwise
from fsic_fast._input._columns import Categories, is_missing
from fsic_fast._input._convert import as_matrix
from fsic_fast._input._each_column import as_columns
from fsic_fast._input._options import check_choice
from fsic_fast._input._warnings import warn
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
        ``"classes"`` reads y as ``f_classif`` does, and ``"numbers"`` as ``f_regression``
        does; set it with ``functools.partial``. ``"auto"`` takes text, categorical dtypes,
        and whole numbers with at most 32 values as classes, and the rest as numbers. More
        whole numbers may be class ids or amounts, so it warns, unless they are too many to be
        classes: more than half as many as the rows.

    Returns
    -------
    scores, pvalues : ndarray of shape (n_features,)
        The statistic and p-value of `pairwise`. A feature that cannot be tested has the
        score NaN, which selectors rank last, and p = 1. If none can, as with a constant
        target, that is an error.

    Examples
    --------
    >>> import numpy as np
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
    if target == "numbers" and column.dtype.kind in "OUST":
        try:
            y = column.astype(float)
        except (TypeError, ValueError) as error:
            raise ValueError(f'target="numbers", but y holds other values: {error}') from None
    elif target == "classes" or (target == "auto" and _looks_like_classes(y, column)):
        column = column + 0.0 if column.dtype.kind == "f" else column  # -0.0 is the class 0.0
        y = np.array([None if is_missing(c) else f"class {c}" for c in column[:, 0]], dtype=object)
    else:
        # scikit-learn pairs rows by position, so y loses its row labels.
        y = column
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


def _looks_like_classes(y: Data, column: NDArray[Any]) -> bool:
    """Tell whether numbers are a few class ids, and warn if they may be many."""
    if column.dtype.kind == "O":
        present = [c for c in column.flat if not is_missing(c)]
        column = np.array(present if all(isinstance(c, Real) for c in present) else [])
    if column.dtype.kind not in "iuf":
        return False
    column = column[~np.isnan(column)]
    # As in scikit-learn's type_of_target, whole floats count as integers.
    if not (column.size and np.isfinite(column).all() and (column % 1 == 0).all()):
        return False
    count = len(np.unique(column))
    is_ambiguous = MOST_CLASSES < count <= len(column) / 2
    if is_ambiguous and not isinstance(as_columns(y, "y").read(0), Categories):
        warn(
            f"y holds {count} different whole numbers, which are read as amounts, as f_regression "
            'does. If they are class ids, use functools.partial(nfsic_score, target="classes"); '
            'target="numbers" silences this'
        )
    return count <= MOST_CLASSES
