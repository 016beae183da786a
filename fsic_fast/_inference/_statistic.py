"""What every statistic offers to a null distribution."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from fsic_fast._typing import Floats, Orders

# Maps orders of the rows of y, of shape (count, n), to one value for each. Any increasing
# function of the statistic will do.
PermutedValues: TypeAlias = Callable[[Orders], Floats]

# A multiply-add on rows that are gathered in a new order costs this many of a matrix product.
GATHER_COST = 16


class Permuter(NamedTuple):
    """How to compute a statistic again with the rows of y permuted, and what that costs."""

    work: float  # of one permutation, in gathered products: about 0.4 ns each
    n_bytes: float  # held while permuting
    prepare: Callable[[int], PermutedValues]  # takes the number of threads


def product_work(n_rows: int, n_fixed: int, n_moved: int) -> float:
    """Return the `work` of multiplying `n_fixed` features by `n_moved` permuted ones."""
    return 2 * n_rows * n_moved * (n_fixed + GATHER_COST) / GATHER_COST


class Statistic(ABC):
    """A measure of dependence. It assumes nothing about how the rows were drawn."""

    value: float = 0.0
    n_samples: int
    # If a side is named here, there is nothing to test, and no other attribute may be used.
    constant_sides: list[str]

    @abstractmethod
    def permuter(self) -> Permuter | None:
        """Return None if the rows are gone, as those of a stream are."""
