"""The object that tigramite's searches take as a test. It imports nothing of tigramite."""

from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from fsic_fast._data._options import check_choice
from fsic_fast._data._pair import TooFewRowsError
from fsic_fast._data._row_models import RowsOption, TimeSeries, vouches
from fsic_fast._data._text import printable, shortened
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._calls._independence_test import independence_test
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._typing import Data, Floats
from fsic_fast.causal._bound import pvalue_for_search
from fsic_fast.causal._search_warnings import SearchWarnings

MASK_TYPES = (None, "x", "y", "z", "xy", "xz", "yz", "xyz")

# Each is a variable's index, and its lag, which is 0 or negative.
Nodes: TypeAlias = Sequence[tuple[int, int]]


class TigramiteTest:
    # The searches read these.
    measure, significance, two_sided = "fsic", "analytic", True
    confidence, recycle_residuals, verbosity = None, False, 0

    def __init__(self, mask_type: str | None, rows: RowsOption) -> None:
        if not (rows is None or vouches(rows) or rows == TimeSeries()):
            raise ValueError(
                'rows must be None, "independent" or TimeSeries() with no options: the search '
                "itself chooses the lags and the rows"
            )
        self._rows, self._warnings = rows, SearchWarnings()
        self.dataframe: Any = None
        self.set_mask_type(mask_type)

    def set_mask_type(self, mask_type: str | None) -> None:
        check_choice("mask_type", mask_type, MASK_TYPES)
        self.mask_type = mask_type

    def set_dataframe(self, dataframe: Any) -> None:
        self.dataframe = dataframe

    def run_test(
        self,
        X: Nodes,
        Y: Nodes,
        Z: Nodes | None = None,
        tau_max: int = 0,
        cut_off: str = "2xtau_max",
        alpha_or_thres: float | None = None,
    ) -> tuple[float, float] | tuple[float, float, bool]:
        """Return the signed effect size and the p-value; with a level, also the verdict."""
        result = self._test(X, Y, Z or [], tau_max, cut_off)
        value, pvalue = result.effect_size * (result.direction or 1), pvalue_for_search(result)
        return (
            (value, pvalue) if alpha_or_thres is None else (value, pvalue, pvalue <= alpha_or_thres)
        )

    def get_measure(self, X: Nodes, Y: Nodes, Z: Nodes | None = None, tau_max: int = 0) -> float:
        return self.run_test(X, Y, Z, tau_max)[0]

    def get_confidence(self, X: Nodes, Y: Nodes, Z: Nodes | None = None, tau_max: int = 0) -> None:
        """The searches ask for this, and drop it as `confidence` is None."""

    def get_model_selection_criterion(self, *_: object, **__: object) -> NoReturn:
        raise ValueError("this test cannot choose pc_alpha; pass one number, as in pc_alpha=0.05")

    def _test(self, x: Nodes, y: Nodes, z: Nodes, tau_max: int, cut_off: str) -> DependenceResult:
        if self.dataframe is None:
            raise ValueError("the test has no data yet; pass it to a search, or call set_dataframe")
        # The frame leaves out the rows that are masked or missing, and repeated nodes.
        array, places, nodes, types = self.dataframe.construct_array(
            x,
            y,
            z,
            tau_max,
            mask_type=None if self.dataframe.mask is None else self.mask_type,
            return_cleaned_xyz=True,
            cut_off=cut_off,
        )
        is_label = np.zeros(len(array), bool) if types is None else np.all(types, axis=1)
        sides = [_as_table(array[places == own], is_label[places == own]) for own in range(3)]
        x_name, y_name, *given = (
            self._name(*node) for node in (nodes[0][0], nodes[1][0], *nodes[2])
        )
        try:
            with held_warnings() as notices:
                result = independence_test(
                    sides[0], sides[1], given=sides[2], rows=self._rows, nan_policy="omit", rng=0
                )
        except TooFewRowsError as error:
            raise ValueError(printable(f"with {x_name} as x and {y_name} as y, {error}")) from None
        for notice in notices:
            self._warnings.pass_on(notice, x_name, y_name, given)
        return result

    def _name(self, variable: int, lag: int) -> str:
        names = self.dataframe.var_names
        name = names[variable] if variable < len(names) else variable
        return f"{shortened(name) if isinstance(name, str) else f'variable {name}'} at lag {-lag}"


def _as_table(columns: Floats, is_label: Any) -> Data:
    if not is_label.any():
        return columns.T
    table = columns.T.astype(object)
    table[:, is_label] = columns[is_label].T.astype(str)
    return table
