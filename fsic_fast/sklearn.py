"""Feature selection with scikit-learn. Nothing here imports it."""

from typing import Any, Literal, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fsic_fast._data._columns import Categories, is_missing
from fsic_fast._data._convert import as_matrix
from fsic_fast._data._each_column import Entry, as_columns
from fsic_fast._data._options import check_choice
from fsic_fast._data._sparse import as_csr
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import held_warnings, warn
from fsic_fast._general._calls._pairwise import pairwise
from fsic_fast._typing import Data, Floats
from fsic_fast.exceptions import UntestedColumnWarning

__all__ = ["nfsic_score"]

# So few whole numbers are nearly always class ids, whose numbering must not change a score.
MAX_CLASSES = 32
# The weight of the amounts in a target that is read both ways, as in `pairwise` for an ordered
# category. Differences between many classes are seldom found narrowly, so they need less.
AMOUNTS_WEIGHT = 0.8


class _Reading(NamedTuple):
    """One column of y, as numbers or as text."""

    column: int
    values: NDArray[Any]
    weight: float = 1.0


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
    # An array has no row labels to disagree with those of X.
    matrix = as_matrix(as_csr(y, "y").toarray() if sparse.issparse(y) else y, "y")
    readings = [
        reading
        for column, entry in enumerate(as_columns(y, "y").read_all())
        for reading in _readings(column, matrix[:, column], entry, target)
    ]
    names = ["y"] if matrix.shape[1] == 1 else [f"y[{i}]" for i in range(matrix.shape[1])]
    scores, reasons = _best_scores(X, readings, names)
    if np.isnan(scores).all():
        name, reason = [("X", "it shares too few rows with y"), *reasons.items()][-1]
        raise ValueError(f"no feature can be tested against y; of {shortened(name)}: {reason}")
    for name, reason in list(reasons.items())[:1]:
        warn(f"not every column was tested, such as {name}: {reason}", UntestedColumnWarning)
    if hasattr(X, "columns") and len(scores) != len(X.columns):
        scores = _one_for_each_vector(scores, X)
    return scores, np.nan_to_num(np.exp(np.minimum(-scores, 0)), nan=1.0)


def _readings(column: int, values: NDArray[Any], entry: Entry, target: str) -> list[_Reading]:
    """Decide how to read a column, from its `values` as they came and their checked `entry`."""
    if target == "classes":
        return [_Reading(column, _as_classes(values))]
    if isinstance(entry, str):
        raise ValueError(f"y cannot be a target: {entry}")
    if isinstance(entry, Categories):
        if target == "numbers":
            return [_Reading(column, _as_numbers(entry))]
        if not entry.is_ordered:
            return [_Reading(column, _as_classes(values))]
        amounts = np.where(entry.codes < 0, np.nan, entry.codes)
    else:
        amounts, present = entry, entry[~np.isnan(entry)]
        # As in scikit-learn's type_of_target, whole floats count as integers.
        is_whole = np.isfinite(present).all() and (present % 1 == 0).all()
        if target == "numbers" or values.dtype.kind in "mM" or not is_whole:
            return [_Reading(column, amounts)]
        # Large integers can differ where their floats do not.
        count = len(np.unique(values if values.dtype.kind in "iu" else present))
        if count <= MAX_CLASSES:
            return [_Reading(column, _as_classes(values))]
        # Past this point scikit-learn, too, doubts that they are classes.
        if count > len(present) / 2:
            return [_Reading(column, amounts)]
    return [
        _Reading(column, amounts, AMOUNTS_WEIGHT),
        _Reading(column, _as_classes(values), 1 - AMOUNTS_WEIGHT),
    ]


def _as_classes(values: NDArray[Any]) -> NDArray[np.object_]:
    """The prefix keeps numerals from being refused as numbers that were read as text."""
    values = values + 0.0 if values.dtype.kind == "f" else values  # -0.0 is the class 0.0
    items = values.tolist()
    labels = {item: f"class {item}" for item in set(items) if not is_missing(item)}
    return np.array([labels.get(item) for item in items], dtype=object)


def _as_numbers(column: Categories) -> Floats:
    try:
        # The code of a missing value, -1, picks the last.
        return np.array([*map(float, column.levels), np.nan])[column.codes]
    except ValueError as error:
        raise ValueError(f'target="numbers", but y holds other values: {error}') from None


def _best_scores(
    X: Data, readings: list[_Reading], names: list[str]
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
