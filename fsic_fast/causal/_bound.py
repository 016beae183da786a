"""One table, for the thousands of conditional tests of a causal search."""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._data._columns import Categories
from fsic_fast._data._convert import as_matrix
from fsic_fast._data._each_column import ColumnSource, as_columns, coded_columns, gaps_of
from fsic_fast._data._frames import as_frame
from fsic_fast._data._levels import MAX_GENERAL_LEVELS
from fsic_fast._data._pair import MIN_ROWS, Pair, as_batch, check_enough_rows
from fsic_fast._data._row_models import RowsOption, vouches
from fsic_fast._data._text import printable, shortened
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._calls._compare_sides import PreparedSide
from fsic_fast._general._calls._concluding import Describe
from fsic_fast._general._calls._discrete_tests import DiscreteTests
from fsic_fast._general._calls._independence_test import independence_test
from fsic_fast._general._calls._pairwise import pairwise
from fsic_fast._general._calls._with_design import compare_sides, whole_columns
from fsic_fast._general._design import Design, DesignOptions
from fsic_fast._general._results._dependence import DependenceResult
from fsic_fast._typing import Data, Flags, Floats
from fsic_fast.causal._search_warnings import SearchWarnings
from fsic_fast.exceptions import ConstantInputWarning, UntestedColumnWarning

# The fits that are kept take about this much memory. A fit takes the first number of bytes for
# each row, and a conditioning set the second.
KEPT_BYTES, FIT_BYTES, DESIGN_BYTES = 2**28, 300, 2000
# Given a column whose ranks agree this well with its own, a column keeps under 1% of its variance.
# Its tests then have the power of a hundredth of the rows.
COPY_CORRELATION = 0.995

Kept = TypeVar("Kept")


class Outcome(NamedTuple):
    pvalue: float
    effect_size: float


NO_EVIDENCE = Outcome(1.0, 0.0)


def pvalue_for_search(result: DependenceResult) -> float:
    """A search drops an edge at the first large p-value, which an inconclusive test must not do."""
    return math.exp(vars(result).get("_log_pvalue_if_well_fitted", result.log_pvalue))


class BoundTable:
    """Each test is that of `independence_test`, with ``nan_policy="omit"``.

    Callers pass a frame's names, or an array's indices. Inside, a column is its position, and
    `names` are for messages.
    """

    def __init__(
        self,
        data: Data,
        rows: RowsOption = None,
        names: Sequence[str] | None = None,
    ) -> None:
        frame = as_frame(data, "data")
        self._data: Any = frame if isinstance(frame, nw.DataFrame) else as_matrix(data, "data")
        self._keys = list(getattr(self._data, "columns", range(self._data.shape[1])))
        default = "column {}" if isinstance(self._data, np.ndarray) else "{}"
        self._names = [shortened(name) for name in names or map(default.format, self._keys)]
        self._rows, self.n_rows = rows, len(self._data)
        check_enough_rows(self.n_rows, 0)
        self._warnings = SearchWarnings()
        self._gaps: dict[int, Flags] = {}
        self._constants: set[int] = set()
        self._survey_columns()
        self._designs: OrderedDict[Hashable, Design] = OrderedDict()
        self._sides: OrderedDict[Hashable, PreparedSide] = OrderedDict()
        self._columns: dict[int, Pair] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Parallel searches send the table to each worker, and not its fits."""
        return {name: own for name, own in vars(self).items() if name != "_discrete"} | {
            "_data": nw.to_native(self._data, pass_through=True),
            "_designs": OrderedDict(),
            "_sides": OrderedDict(),
            "_columns": {},
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "data" in state:  # Earlier releases saved nothing else, and took rows as independent.
            self.__init__(state["data"], "independent")  # type: ignore[misc]
            return
        vars(self).update(state)
        if not isinstance(self._data, np.ndarray):
            self._data = as_frame(self._data, "data")

    def __deepcopy__(self, memo: object) -> Self:
        """causal-learn copies its test at each step. The copies share the fits and warnings."""
        return self

    def pvalue(self, x: Hashable, y: Hashable, given: Iterable[Hashable]) -> float:
        (i, j), others = sorted(map(self._place, (x, y))), tuple(sorted(map(self._place, given)))
        if len({i, j, *others}) == 2 + len(others) and self._discrete:
            tests, are_plain = self._discrete
            is_plain = tests.suit(i, j, others) and are_plain[i, j]
            if is_plain and (log_pvalue := tests.log_pvalue(i, j, others)) is not None:
                return math.exp(log_pvalue)
        return self.test(x, y, given, describes=False).pvalue

    @cached_property
    def _discrete(self) -> tuple[DiscreteTests, Flags] | None:
        """Return the tests of columns with few values, and the pairs with independent rows."""
        if not (self._rows is None or vouches(self._rows)):
            return None
        tests = DiscreteTests(self._source().read_all(), self.n_rows)
        if len(places := list(tests.columns)) < 2:
            return None
        are_plain = np.zeros((len(self._keys),) * 2, bool)
        with held_warnings():
            models = pairwise(self._select(places), rows=self._rows, workers=1).row_model
        are_plain[np.ix_(places, places)] = models == "independent"
        return tests, are_plain

    def test(
        self, x: Hashable, y: Hashable, given: Iterable[Hashable], *, describes: bool = True
    ) -> Outcome:
        """Without `describes`, the effect size is not worked out."""
        left, right = sorted(map(self._place, (x, y)))
        controls = set(map(self._place, given))
        if left == right or controls & {left, right}:
            raise ValueError(f"{x!r} and {y!r} must be two columns that are not given")
        places = tuple(sorted(controls - self._constants))
        if self._constants & {left, right} or not self._share_enough_rows(left, right):
            return NO_EVIDENCE
        # Columns that cannot be controlled for must not explain an edge away.
        if not self._share_enough_rows(left, right, *places):
            places = ()
        x_name, y_name, *given_names = (self._names[place] for place in (left, right, *places))
        try:
            with held_warnings() as notices:
                result = self._run(left, right, places, describes)
        except ValueError as error:
            raise ValueError(printable(f"with {x_name} as x and {y_name} as y, {error}")) from None
        for notice in notices:
            self._warnings.pass_on(notice, x_name, y_name, given_names)
        return Outcome(pvalue_for_search(result), result.effect_size if describes else np.nan)

    def _survey_columns(self) -> None:
        """Find gaps, constants and copies now, as a worker's warnings may not reach the user."""
        names, ranks, source = [], [], self._source()
        for place, name in enumerate(self._names):
            if isinstance(entry := source.read(place), str):
                continue
            gaps = gaps_of(entry)
            if gaps.any():
                self._gaps[place] = gaps
            present = (entry.codes if isinstance(entry, Categories) else entry)[~gaps]
            if (present == present[:1]).all():
                self._constants.add(place)
                fault = "constant" if len(present) else "missing in every row"
                self._warnings.once(
                    [name], ConstantInputWarning, f"{name} is {fault}, so its tests give p = 1"
                )
            else:
                names.append(name)
                ranks.append(_unit_ranks(entry))
        scores = np.reshape(ranks, (len(ranks), self.n_rows))
        correlations = np.abs(np.tril(scores @ scores.T, -1))
        for copy, original in np.argwhere(correlations > COPY_CORRELATION):
            self._warnings.of_copy(names[copy], names[original])

    def _share_enough_rows(self, *places: int) -> bool:
        """Warn if they do not, of the column that has the most gaps."""
        gaps = {place: self._gaps[place] for place in places if place in self._gaps}
        if not gaps or self.n_rows - np.any(list(gaps.values()), axis=0).sum() >= MIN_ROWS:
            return True
        worst = max(gaps, key=lambda place: int(gaps[place].sum()))
        others = ", ".join(self._names[place] for place in places if place != worst)
        self._warnings.once(
            [self._names[worst]],
            UntestedColumnWarning,
            f"{self._names[worst]} shares under {MIN_ROWS} rows with {others}. Such a test leaves "
            "out the given columns, and gives p = 1 if its two sides alone share too few rows",
        )
        return False

    def _run(self, x: int, y: int, given: tuple[int, ...], describes: bool) -> DependenceResult:
        # A fit cannot be shared between tests whose gaps leave them different rows.
        if not given or self._column(x).n_omitted or self._column(y).n_omitted:
            return independence_test(
                self._unnamed(x),
                self._unnamed(y),
                given=self._select(given) if given else None,
                rows=self._rows,
                nan_policy="omit",
                rng=0,
            )
        design = self._kept(self._designs, given, DESIGN_BYTES, lambda: self._design(x, given))
        with single_threaded_blas():
            left, right = self._side(x, given, design), self._side(y, given, design)
            describe = Describe.ALWAYS if describes else Describe.NEVER
            return compare_sides(left, right, design, describe)

    def _design(self, x: int, given: tuple[int, ...]) -> Design:
        options = DesignOptions.of(
            self._select(given), self._rows, self.n_rows, "omit", self._unnamed(x)
        )
        assert options
        return Design.of(options, coded_columns(self._source()))

    def _source(self) -> ColumnSource:
        return as_columns(nw.to_native(self._data, pass_through=True), "data")

    def _side(self, place: int, given: tuple[int, ...], design: Design) -> PreparedSide:
        pair = self._column(place)
        return self._kept(
            self._sides,
            (place, given),
            FIT_BYTES,
            lambda: PreparedSide.of(whole_columns(pair, pair.x, design), pair.x.schema, design),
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
            if len(cache) > max(KEPT_BYTES // (row_bytes * self.n_rows), 2):
                cache.popitem(last=False)
        cache.move_to_end(key)
        return cache[key]

    def _column(self, place: int) -> Pair:
        if place not in self._columns:
            column, name = self._unnamed(place), self._names[place]
            # Here the column is both x and y, whichever it is in the test at hand.
            with held_warnings() as notices:
                self._columns[place] = as_batch(
                    column, column, "omit", max_levels=MAX_GENERAL_LEVELS
                )
            for notice in notices:
                self._warnings.pass_on(notice, name, name, ())
        return self._columns[place]

    def _place(self, key: Hashable) -> int:
        if key not in self._keys:
            raise ValueError(f"the data has no column {key!r}")
        return self._keys.index(key)

    def _unnamed(self, place: int) -> Data:
        column = self._data[:, place]
        return column if isinstance(column, np.ndarray) else column.alias("").to_native()

    def _select(self, places: Iterable[int]) -> Data:
        return nw.to_native(self._data[:, list(places)], pass_through=True)


def _unit_ranks(column: Floats | Categories) -> Floats:
    """Return centred ranks of length 1, with 0 in the gaps. Labels rank as they first appear."""
    is_present = ~gaps_of(column)
    if isinstance(column, Categories):
        _, first_rows, codes = np.unique(column.codes, return_index=True, return_inverse=True)
        column = first_rows[codes].astype(float)
    values = column[is_present]
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.zeros(len(is_present))
    ranks[is_present] = (counts.cumsum() - counts / 2)[codes] - len(values) / 2
    return (ranks / np.linalg.norm(ranks)).astype(np.float32)
