"""What a model of dependent rows offers. `_line_cells.py` makes a null of it."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple

from fsic_fast._typing import Flags, Floats, Floats32, Indices

if TYPE_CHECKING:
    from fsic_fast._general._rows._line_cells import Cells, Profile


class Bands(NamedTuple):
    """Lines after an orthogonal change of the rows, in bands that share a variance."""

    coefficients: Floats32
    starts: Indices
    # The degrees of freedom of each band.
    sizes: Floats


class RowModel(ABC):
    """How rows depend on one another. Values and lines are NaN in missing rows."""

    lags = range(1)
    # The share of the weight that goes to the `innovations`, and what users call those.
    innovation_share = 0.0
    innovations_are = ""
    # Of their score, its square, and the innovations of the levels' square.
    innovation_weights = (0.8, 0.1, 0.1)
    # Each row's phase, whose mean is no evidence of dependence.
    season: Indices | None = None

    def held_rows(self, values: Floats) -> Flags | None:
        """Return the rows of each column that only repeat the last one; None if there are none."""
        return None

    def innovations(self, lines: Floats) -> Floats:
        """Return what is new in each row of some centred features, which gives more power."""
        return lines

    def innovations_of_values(self, values: Floats, scores: Floats) -> Floats:
        """The same for columns as they come, with their scores."""
        return values

    def confirms_independence(self, cells: "Cells", level: float) -> Flags | bool:
        """Check, for each pair of owners, what the bands cannot see."""
        return True

    def block_sums(self, values: Floats) -> Floats | None:
        """Sum within blocks of rows that are nearly independent; None if single rows are."""
        return None

    @abstractmethod
    def bands(self, lines: Floats32) -> Bands: ...

    @abstractmethod
    def summary(self, side: "Profile") -> Any:
        """Return what `null_means` needs of one side alone."""

    @abstractmethod
    def null_means(self, cells: "Cells") -> Floats:
        """Return the mean of each cell's T."""
