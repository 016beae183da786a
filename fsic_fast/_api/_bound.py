"""One table, for the thousands of conditional tests of a causal search."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._api._independence_test import independence_test
from fsic_fast._api._with_design import compare_sides, describe_comparison, whole_columns
from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._input._convert import as_matrix
from fsic_fast._input._frames import as_frame
from fsic_fast._input._pair import Pair, as_batch
from fsic_fast._nulls._comparison import Side
from fsic_fast._nulls._design import Design
from fsic_fast._results._dependence import DependenceResult
from fsic_fast._typing import Data

# The fits that are kept take about this much memory. A fit takes the first number of bytes for
# each row, and a conditioning set the second.
KEPT_BYTES, FIT_BYTES, DESIGN_BYTES = 2**28, 200, 2000

Kept = TypeVar("Kept")


class BoundTable:
    """Each test is that of `independence_test`, with ``nan_policy="omit"``."""

    def __init__(self, data: Data) -> None:
        frame = as_frame(data, "data")
        self._data: Any = frame if isinstance(frame, nw.DataFrame) else as_matrix(data, "data")
        self._keys = list(getattr(self._data, "columns", range(self._data.shape[1])))
        self._n_rows = len(self._data)
        self._designs: OrderedDict[Hashable, Design | None] = OrderedDict()
        self._sides: OrderedDict[Hashable, Side] = OrderedDict()
        self._columns: dict[Hashable, Pair] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Parallel searches send the table to each worker, and not its fits."""
        return {"data": nw.to_native(self._data, pass_through=True)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__init__(state["data"])  # type: ignore[misc]

    def pvalue(self, x: Hashable, y: Hashable, given: Iterable[Hashable]) -> float:
        return self.test(x, y, given, describes=False).pvalue

    def test(
        self, x: Hashable, y: Hashable, given: Iterable[Hashable], *, describes: bool = True
    ) -> DependenceResult:
        x, y = sorted((x, y), key=self._place)
        keys = tuple(sorted(set(given), key=self._place))
        # A fit cannot be shared between tests whose gaps leave them different rows.
        if not keys or self._column(x).n_omitted or self._column(y).n_omitted:
            z = self._select(keys) if keys else None
            sides_alone = self._select([x]), self._select([y])
            return independence_test(*sides_alone, given=z, nan_policy="omit", rng=0)
        design = self._kept(
            self._designs,
            keys,
            DESIGN_BYTES,
            lambda: Design.of(self._select(keys), None, self._n_rows, "omit"),
        )
        assert design
        with single_threaded_blas():
            sides = self._side(x, keys, design), self._side(y, keys, design)
            tables = self._column(x).x, self._column(y).x
            comparison = compare_sides(sides, design, ((self._name(x),), (self._name(y),)))
            return describe_comparison(comparison, sides, tables, design, describes=describes)

    def _side(self, key: Hashable, given: tuple[Hashable, ...], design: Design) -> Side:
        pair = self._column(key)
        return self._kept(
            self._sides,
            (key, given),
            FIT_BYTES,
            lambda: Side(whole_columns(pair, pair.x, design), design),
        )

    def _kept(
        self,
        cache: "OrderedDict[Hashable, Kept]",
        key: Hashable,
        row_bytes: int,
        make: Callable[[], Kept],
    ) -> Kept:
        """Keep what was used last."""
        if key not in cache:
            cache[key] = make()
            if len(cache) > max(KEPT_BYTES // (row_bytes * self._n_rows), 2):
                cache.popitem(last=False)
        cache.move_to_end(key)
        return cache[key]

    def _column(self, key: Hashable) -> Pair:
        if key not in self._columns:
            column = self._select([key])
            self._columns[key] = as_batch(column, column, "omit")
        return self._columns[key]

    def _place(self, key: Hashable) -> int:
        if key not in self._keys:
            raise ValueError(f"the data has no column {key!r}")
        return self._keys.index(key)

    def _name(self, key: Hashable) -> str:
        return f"column {key}" if isinstance(self._data, np.ndarray) else str(key)

    def _select(self, keys: Iterable[Hashable]) -> Data:
        columns = self._data[:, [self._place(key) for key in keys]]
        return nw.to_native(columns, pass_through=True)
