"""What every null distribution offers."""

from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from fsic_fast._inference._statistic import Permuter, Statistic

Tested = TypeVar("Tested", bound=Statistic)

# Limit theorems hold from about this many effective rows: rows that weigh alike.
ASYMPTOTIC_ROWS = 100


class Null(ABC, Generic[Tested]):
    """The law of a statistic if x and y are independent, under one model of the rows.

    Tails are natural logarithms of p-values, which stay finite where those underflow.
    """

    def __init__(self, statistic: Tested) -> None:
        self.statistic = statistic

    @abstractmethod
    def is_asymptotic(self) -> bool:
        """Tell whether there are enough rows to trust the asymptotic tail."""

    @abstractmethod
    def asymptotic_tail(self) -> float: ...

    def conservative_tail(self) -> float | None:
        """Return a tail that allows for rare values, if there is one beside the asymptotic."""
        return None

    def permuter(self) -> Permuter | None:
        """Return None under a model in which permuting the rows is no valid null."""
        return self.statistic.permuter()
