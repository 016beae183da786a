"""What the tests on grids need of the rows, whichever sums held it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from fsic_fast._data._pair import Pair
from fsic_fast._data._schema import Schema
from fsic_fast._general._bins._bins import Bins
from fsic_fast._general._features._groups import FeatureGroups
from fsic_fast._typing import Floats, Orders


class GridSide(NamedTuple):
    """One side's groups, with a column of `moments` for each.

    With a the centred features and G their covariance, these are tr G, tr G²,
    (tr G²)²/tr G⁴ or less, the mean of a³ for a single, the mean of ‖a‖⁴, and the largest
    ‖a‖² or more.
    """

    groups: FeatureGroups
    moments: Floats
    # For each group, the skewness of the inner product of two rows; infinite if not known.
    kernel_skewness: Floats


class Permuted(NamedTuple):
    """How to get the covariances under orders of y, and the cost of each, as in `Permuter`."""

    work: float
    n_bytes: float
    prepare: Callable[[], Callable[[Orders], Floats]]


class GridSummary(NamedTuple):
    x: GridSide
    y: GridSide
    # Of every feature of x with every feature of y, divided by n.
    covariances: Floats
    is_one_pair: bool
    # None if the rows are gone.
    permuted: Permuted | None
    # For each `PairGrid`: its side, and a summary whose x is its targets and whose y is its pairs.
    of_pairs: "tuple[tuple[int, GridSummary], ...]" = ()


class GridPlan(Protocol):
    @property
    def schemas(self) -> tuple[Schema, Schema]: ...

    def sums(self, pair: Pair, n_threads: int, *, will_merge: bool) -> Any: ...

    @property
    def bins(self) -> tuple[Bins, Bins]: ...

    def empty(self) -> Any:
        """Return the sums of no rows."""

    def summarise(self, sums: Any, rows: Pair | None) -> GridSummary: ...

    def drift(self, sums: Any) -> float:
        """Return how far any column's mean score is from the sample's, in standard deviations."""
