"""The contract between a test and a source of rows."""

from typing import Protocol, Self, TypeVar

from fsic_fast._data._pair import Pair
from fsic_fast._data._schema import Schema

Sums = TypeVar("Sums", bound="Mergeable", covariant=True)


class Mergeable(Protocol):
    """Sums over rows. Those of two sets of rows add up to those of their union."""

    @property
    def n_samples(self) -> int: ...

    def __add__(self, other: Self) -> Self: ...


class Plan(Protocol[Sums]):
    """Both sides' features, frozen before the pass, and the sums that a test takes of them."""

    @property
    def needs_independent_rows(self) -> bool:
        """Such a test warns if the order of the rows says otherwise."""

    @property
    def schemas(self) -> tuple[Schema, Schema]:
        """How each side's columns are coded, the same in every batch."""

    def sums(self, pair: Pair, n_threads: int, *, will_merge: bool) -> Sums:
        """Sum over the kept rows. Sums that will not be added to others may be cheaper."""
