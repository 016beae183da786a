"""Feature selection with scikit-learn. It is imported only for `DependenceSelector`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._data._each_column import as_columns
from fsic_fast._data._options import check_choice
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._calls._pairwise import pairwise
from fsic_fast._typing import Data, Floats
from fsic_fast.exceptions import UntestedColumnWarning
from fsic_fast.sklearn._targets import Reading, target_readings

__all__ = ["DependenceSelector", "nfsic_score"]

if TYPE_CHECKING:
    from fsic_fast.sklearn._selector import DependenceSelector


def __getattr__(name: str) -> Any:
    if name == "DependenceSelector":
        return import_module("fsic_fast.sklearn._selector").DependenceSelector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def nfsic_score(
    X: Data, y: Data, *, target: Literal["auto", "classes", "numbers"] = "auto"
) -> tuple[Floats, Floats]:
    """Score each feature's dependence on the target, as a ``score_func``.

    Parameters
    ----------
    X : array_like, frame or sparse matrix of shape (n_samples, n_features)
    y : array_like, frame or sparse matrix of shape (n_samples,) or (n_samples, n_targets)
        Its rows are paired with those of X by position, whatever their labels.
    target : {"auto", "classes", "numbers"}
        ``"classes"`` reads y as ``f_classif`` does, and ``"numbers"`` as ``f_regression``
        does; set it with ``functools.partial``. ``"auto"`` takes text, categorical dtypes,
        and whole numbers with at most 32 values as classes. More whole numbers may be class ids
        or amounts, so it reads them both ways, unless they are too many to be classes: more
        than half as many as the rows. The rest are numbers.

    Returns
    -------
    scores, pvalues : ndarray of shape (n_features,)
        The statistic and p-value of `pairwise`. Of several targets or readings, a feature gets
        its best, after Bonferroni's correction; that can take a score below 0. A feature that
        cannot be tested has the score NaN, which selectors rank last, and p = 1. If none can,
        as with a constant target, that is an error.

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
    readings = target_readings(y, target)
    width = readings[-1].column + 1
    names = ["y"] if width == 1 else [f"y[{i}]" for i in range(width)]
    scores, reasons = _best_scores(X, readings, names)
    if np.isnan(scores).all():
        name, reason = [("X", "it shares too few rows with y"), *reasons.items()][-1]
        raise ValueError(f"no feature can be tested against y; of {shortened(name)}: {reason}")
    for name, reason in list(reasons.items())[:1]:
        warn(f"not every column was tested, such as {name}: {reason}", UntestedColumnWarning)
    if hasattr(X, "columns") and len(scores) != len(X.columns):
        scores = _one_for_each_vector(scores, X)
    return scores, np.nan_to_num(np.exp(np.minimum(-scores, 0)), nan=1.0)


def _best_scores(
    X: Data, readings: list[Reading], names: list[str]
) -> tuple[Floats, dict[str, str]]:
    """Return each feature's best score, and the reasons why features or targets have none."""
    scores, weights, notices = [], [], []
    reasons: dict[str, str] = {}
    for kind in "fO":
        alike = [reading for reading in readings if reading.values.dtype.kind == kind]
        if not alike:
            continue
        with held_warnings() as held:
            result = pairwise(X, np.column_stack([reading.values for reading in alike]))
        # The user did not ask for a second reading, so its warnings would only puzzle them.
        if kind == "f" or any(reading.weight == 1 for reading in alike):
            notices += held
        reasons |= {n: why for n, why in result.reasons.items() if n in result.columns_x}
        for reading, name, own in zip(alike, result.columns_y, result.statistic.T, strict=True):
            if why := result.reasons.get(f"{name} (of y)" if name in result.columns_x else name):
                reasons[names[reading.column]] = why
            scores.append(own + np.log(reading.weight))
            weights.append(0 if why else reading.weight)
    for notice in dict.fromkeys(notices):
        warn(*notice)
    return np.fmax.reduce(scores) - np.log(sum(weights) or 1), reasons


def _one_for_each_vector(scores: Floats, X: Data) -> Floats:
    """A column of vectors is one feature: it gets its best score, less Bonferroni's log count."""
    columns = nw.from_native(X, eager_only=True).iter_columns()
    widths = np.array([as_columns(column.to_native(), "X").schema.width for column in columns])
    return np.asarray(np.fmax.reduceat(scores, widths.cumsum() - widths) - np.log(widths))
