"""What the reader of every format offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from fsic_fast._data._warnings import Notice

# A number of rows, and a function from a column's index to its Arrow array in those rows.
# For a column that cannot be read it raises a ValueError, which leaves the others readable.
Rows: TypeAlias = tuple[int, Callable[[int], Any]]
# The line of a file on which a row ends, and its cells.
Record: TypeAlias = tuple[int, list[str]]


class Request(NamedTuple):
    """The columns to read, each with the Arrow type that its cells are going to get.

    Parsing straight into that type is faster, so a reader may do it where all cells fit.
    """

    types: dict[int, Any]
    decimal: str = "."
    missing: Sequence[str] = ()


class RawTable(ABC):
    """A file's columns as its format stores them."""

    names: list[str]
    # Each column's Arrow type; None if it has no single one.
    types: list[Any]
    # Whether the format has types of its own, so that its text was meant as text.
    is_typed = True
    n_rows: int | None = None
    # The cells of the first rows, where the reader has them at hand.
    first_rows: Sequence[list[str]] = ()
    # Whether the first column has no name, and so may hold the names of the rows.
    has_row_names = False
    # Whether a point may separate thousands, as in the countries that use semicolons.
    may_group_by_points = False
    # In a time series, a row of empty cells is a gap that keeps the later rows in place.
    keeps_empty_rows = False

    @abstractmethod
    def batches(self, request: Request) -> Iterator[Rows]:
        """Read the file from its start."""

    def place(self, row: int) -> str:
        """Return where a row is, in the words of an error message."""
        return f"row {row:,}"

    def notes(self) -> list[Notice]:
        """Say what the last pass has left out, or has had to decide."""
        return []
