"""The scikit-learn estimator around `select_columns`."""

import numbers
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from fsic_fast._data._each_column import as_columns, gaps_of
from fsic_fast._data._frames import as_frame
from fsic_fast._data._options import check_count
from fsic_fast._data._pair import MIN_ROWS, check_equal_rows
from fsic_fast._data._row_models import StreamedRowsOption, vouches
from fsic_fast._general._calls._selection import select_columns
from fsic_fast._typing import Data, Flags, Indices
from fsic_fast.sklearn._targets import target_readings


class DependenceSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Choose columns one by one, each for what it adds to those already chosen.

    So it takes one of ten copies of a signal, and finds columns that matter only together. X may
    have labels, dates and missing values. The target is read as by `nfsic_score`. It needs
    scikit-learn 1.6 or later.

    Parameters
    ----------
    k : int, optional
        The number of columns to choose. By default it stops when no column adds anything.
    alpha : float
        With no `k`, the chance of choosing any column of pure noise.
    rows : "independent", optional
        With no `k`, it allows for an order of the rows and for copies, unless this vouches for
        them. As classes are often stored in runs, for those it does so only until a first column
        is chosen. With a `k`, it takes the rows as independent, and so do its `pvalues_`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the chosen columns, in the order in which they were chosen.
    pvalues_ : ndarray
        For each of those, the p-value of what it added, times the number of candidates.
    explained_ : ndarray
        For each, the share of the target that it explains together with those before it.
    n_features_in_, feature_names_in_
        As in any scikit-learn estimator.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast.sklearn import DependenceSelector
    >>> X = np.random.default_rng(0).standard_normal((500, 20))
    >>> DependenceSelector().fit(X, X[:, 3] * X[:, 8] > 0).get_support(indices=True).tolist()
    [3, 8]
    """

    # Pickles then name no private module.
    __module__ = "fsic_fast.sklearn"

    order_: Indices

    def __init__(
        self, k: int | None = None, *, alpha: float = 0.05, rows: StreamedRowsOption = None
    ) -> None:
        self.k, self.alpha, self.rows = k, alpha, rows

    def fit(self, X: Data, y: Data) -> Self:
        """Choose the columns of X. The rows of y are paired with its rows by position."""
        k = None if self.k is None else check_count("k", self.k, 1)
        if not (isinstance(self.alpha, numbers.Real) and 0 < self.alpha < 1):
            raise ValueError(f"alpha must be between 0 and 1, got {self.alpha!r}")
        if as_frame(X, "X") is None:
            options = {"ensure_all_finite": False, "ensure_min_samples": MIN_ROWS}
            X = check_array(X, accept_sparse="csr", dtype=None, estimator=self, **options)
        validate_data(self, X, y, skip_check_array=True)
        source = as_columns(X, "X", "label")
        if source.schema.width != self.n_features_in_:
            raise ValueError("X has a column of vectors; give each of its entries a column")
        targets = [as_columns(own.values, "y") for own in target_readings(y, "auto")]
        check_equal_rows(source.n_rows, targets[0].n_rows)
        for entry in (own.read(0) for own in targets):
            if not isinstance(entry, str) and (gaps := gaps_of(entry)).any():
                raise ValueError(f"y has a missing value in row {gaps.argmax()}; drop such rows")
        self.order_, log_pvalues, self.explained_ = select_columns(
            source,
            targets,
            k,
            float(self.alpha),
            is_observed=not (vouches(self.rows, is_streamed=True) or k),
        )
        self.pvalues_ = np.exp(log_pvalues)
        return self

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = inputs.categorical = True
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
