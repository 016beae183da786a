"""`independence_test` as the conditional test of causal-learn, DoWhy, pgmpy and tigramite.

None of them is needed to import this module.
"""

from collections.abc import Hashable, Iterable

from fsic_fast._data._extras import import_extra
from fsic_fast._data._row_models import RowsOption
from fsic_fast._general._calls._independence_test import independence_test
from fsic_fast._typing import Data
from fsic_fast.causal._bound import BoundTable
from fsic_fast.causal._tigramite import TigramiteTest

__all__ = ["dowhy_test", "pgmpy_test", "register", "tigramite_test"]


def register(*, labels: Iterable[int | str] | None = None) -> None:
    """Make ``indep_test="fsic"`` work in causal-learn's searches, such as ``pc`` and ``fci``.

    The test binds the data once, and fits each column once for each conditioning set. Rows with
    a missing value are left out of the tests that involve it.

    A search passes three keywords on to the test: ``rows``, as for `independence_test`;
    ``labels``, in place of those given here; and ``cache_path``. Others are refused, as are
    ``mvpc=True`` and ``mvcdnod=True``, which end with Fisher's z whatever the test.

    Parameters
    ----------
    labels : list of int or str, optional
        The columns whose numbers only stand for labels, by their index or by the search's
        ``node_names``. The others are amounts. This holds until the next call of `register`.

    Examples
    --------
    >>> import numpy as np
    >>> from causallearn.search.ConstraintBased.PC import pc
    >>> from fsic_fast.causal import register
    >>> z, e, f = np.random.default_rng(0).standard_normal((3, 1000))
    >>> register()
    >>> found = pc(np.column_stack([z**2 + e, z, z**2 + f]), indep_test="fsic", show_progress=False)
    >>> np.argwhere(np.triu(found.G.graph)).tolist()
    [[0, 1], [1, 2]]
    """
    import_extra("causallearn.utils.cit", "causal")
    from fsic_fast.causal._causal_learn import register_test

    register_test(labels)


def dowhy_test(X: Data, Y: Data, Z: Data = None) -> float:
    """Return the p-value of X against Y given Z, as DoWhy's ``gcm`` functions expect of a test.

    Pass it as ``independence_test`` and as ``conditional_independence_test``.

    Examples
    --------
    >>> import numpy as np
    >>> from fsic_fast.causal import dowhy_test
    >>> z, e, f = np.random.default_rng(0).standard_normal((3, 1000))
    >>> dowhy_test(z**2 + e, z**2 + f) < 0.001, dowhy_test(z**2 + e, z**2 + f, z) > 0.05
    (True, True)
    """
    return independence_test(X, Y, given=Z, rng=0).pvalue


def pgmpy_test(data: Data, *, rows: RowsOption = None) -> "_PgmpyTest":
    """Bind a table for pgmpy: ``PC(ci_test=pgmpy_test(data)).fit(data)``.

    Parameters
    ----------
    data : frame
        Columns of numbers or labels. Rows with a missing value are left out of the tests that
        involve it. The test reads this table, whichever one pgmpy is given.
    rows : "independent", TimeSeries or Groups, optional
        How the rows depend on one another, as for `independence_test`.

    Returns
    -------
    callable
        ``test(X, Y, Z, significance_level=0.05)`` takes names, and is true if X and Y look
        independent given the list Z; so is ``test.is_independent``. ``test.run_test(X, Y, Z)``
        returns the statistic and the p-value. Each sets `statistic_`, `p_value_` and
        `effect_size_`. The statistic is the effect size, as pgmpy's ``ExpertInLoop`` expects.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from fsic_fast.causal import pgmpy_test
    >>> z, e, f = np.random.default_rng(0).standard_normal((3, 1000))
    >>> test = pgmpy_test(pd.DataFrame({"x": z**2 + e, "y": z**2 + f, "z": z}))
    >>> test("x", "y", []), test("x", "y", ["z"])
    (False, True)
    """
    return _PgmpyTest(data, rows)


def tigramite_test(*, mask_type: str | None = "xyz", rows: RowsOption = None) -> TigramiteTest:
    """Make a test for tigramite: ``PCMCI(dataframe, cond_ind_test=tigramite_test())``.

    Rows with the frame's missing flag are left out, and the variables that its ``data_type`` calls
    discrete are labels. A link's value is its effect size, with the sign of a falling trend.

    Parameters
    ----------
    mask_type : {"xyz", "x", "y", "z", "xy", "xz", "yz", None}
        Whose masked values leave a row out, if the frame has a mask. By default, those of any
        variable of the test.
    rows : "independent" or TimeSeries, optional
        As for `independence_test`. By default it allows for whatever order the given lags leave.

    Returns
    -------
    object
        It has the methods that tigramite's searches call.

    Examples
    --------
    >>> from fsic_fast.causal import tigramite_test
    >>> tigramite_test().measure
    'fsic'
    """
    return TigramiteTest(mask_type, rows)


class _PgmpyTest:
    def __init__(self, data: Data, rows: RowsOption) -> None:
        self._table = BoundTable(data, rows)

    def run_test(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = ()) -> tuple[float, float]:
        if isinstance(Z, str):
            raise TypeError(f"Z must be a list of names, such as [{Z!r}]")
        self.p_value_, self.effect_size_ = self._table.test(X, Y, Z)
        self.statistic_ = self.effect_size_
        return self.statistic_, self.p_value_

    def is_independent(
        self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05
    ) -> bool:
        return self.run_test(X, Y, Z)[1] >= significance_level

    def __call__(
        self,
        X: Hashable,
        Y: Hashable,
        Z: Iterable[Hashable] = (),
        significance_level: float = 0.05,
        *,
        boolean: bool = True,
        data: Data = None,
        independencies: object = None,
    ) -> bool | tuple[float, float]:
        """The last three keywords are those that the classes of ``pgmpy.estimators`` pass."""
        if independencies is not None:
            raise ValueError("pgmpy_test reads data, and cannot heed independencies=")
        if data is not None and len(data) != self._table.n_rows:
            raise ValueError(
                f"data= has {len(data):,} rows, but pgmpy_test was given {self._table.n_rows:,}; "
                "make a test for each table"
            )
        if boolean:
            return self.is_independent(X, Y, Z, significance_level)
        return self.run_test(X, Y, Z)
