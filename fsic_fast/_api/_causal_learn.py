"""The class that causal-learn takes. Importing this imports causal-learn."""

from collections.abc import Iterable
from typing import Any

from causallearn.utils import cit

from fsic_fast._api._bound import BoundTable
from fsic_fast._typing import Floats

NAME = "fsic"


class CausalLearnTest(cit.CIT_Base):  # type: ignore[misc]
    def __init__(self, data: Floats, **options: Any) -> None:
        super().__init__(data, **options)
        self.check_cache_method_consistent(NAME, cit.NO_SPECIFIED_PARAMETERS_MSG)
        self._table = BoundTable(data)

    def __call__(self, x: int, y: int, condition_set: Iterable[int] | None = None) -> float:
        (x,), (y,), given, key = self.get_formatted_XYZ_and_cachekey(x, y, condition_set)
        if key not in self.pvalue_cache:
            self.pvalue_cache[key] = self._table.pvalue(x, y, given)
        return float(self.pvalue_cache[key])


def register_test() -> None:
    cit.register_ci_test(NAME, CausalLearnTest)
