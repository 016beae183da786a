"""`independence_test` as the conditional test of causal-learn, DoWhy and pgmpy.

None of them is needed to import this module.
"""

from typing import Any

from fsic_fast._api._bound import BoundTable
from fsic_fast._api._independence_test import independence_test
from fsic_fast._input._extras import import_extra
from fsic_fast._typing import Data

__all__ = ["dowhy_test", "pgmpy_test", "register"]


def register() -> None:
    """Make ``indep_test="fsic"`` work in causal-learn's searches, such as ``pc`` and ``fci``.

    The test binds the data once, and fits each column once for each conditioning set. Columns
    are numbers; rows with a missing value are left out of the tests that involve it.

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
    from fsic_fast._api._causal_learn import register_test

    register_test()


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


def pgmpy_test(data: Data) -> "_PgmpyTest":
    """Bind a table for pgmpy: ``PC(ci_test=pgmpy_test(data)).fit(data)``.

    Parameters
    ----------
    data : frame
        Columns of numbers or labels. Rows with a missing value are left out of the tests that
        involve it.

    Returns
    -------
    callable
        ``test(X, Y, Z, significance_level=0.05)`` takes names, and is true if X and Y look
        independent given the list Z. It then holds `statistic_`, `p_value_` and `effect_size_`.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from fsic_fast.causal import pgmpy_test
    >>> z, e, f = np.random.default_rng(0).standard_normal((3, 1000))
    >>> test = pgmpy_test(pd.DataFrame({"x": z**2 + e, "y": z**2 + f, "z": z}))
    >>> test("x", "y", []), test("x", "y", ["z"])
    (False, True)
    """
    return _PgmpyTest(data)


class _PgmpyTest:
    def __init__(self, data: Data) -> None:
        self._table = BoundTable(data)

    def __call__(
        self, X: Any, Y: Any, Z: Any = (), significance_level: float = 0.05, **_: Any
    ) -> bool:
        result = self._table.test(X, Y, Z)
        self.statistic_, self.p_value_, self.effect_size_ = (
            result.statistic,
            result.pvalue,
            result.effect_size,
        )
        return result.pvalue >= significance_level
