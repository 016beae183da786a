"""A single test may read its columns or its rows in several ways. Their p-values become one."""

import math
from abc import ABC, abstractmethod
from typing import Any

from fsic_fast._inference._method import PValue


class Verdict(ABC):
    """The outcome of one reading."""

    statistic: float
    pvalue: PValue
    n_samples: int
    reads_y_as_ids = False
    # Rows over effective rows, by the weights alone.
    design_effect = 1.0

    @property
    def lag(self) -> int:
        return 0

    @property
    def is_of_levels(self) -> bool:
        """Whether the columns as they are show what it found."""
        return True

    @property
    def inflation(self) -> float:
        """Rows over effective rows, by the reading's own model of the rows."""
        return 1.0

    @abstractmethod
    def findings(self, log_pvalue: float) -> Any:
        """Describe the dependence in the rows as they are, for the whole test's p-value."""

    @abstractmethod
    def log_evalue(self) -> float:
        """Return the evidence that holds at any stopping time; see `_anytime`."""

    @property
    def log_pvalue_if_well_fitted(self) -> float:
        """What it would be with no allowance for a poor fit of what is given."""
        return self.pvalue.log


def joined(readings: list[tuple[float, Verdict]]) -> tuple[float, PValue, Verdict]:
    """Return the statistic and the p-value of readings with weights, and the strongest reading.

    The p-value is their weighted harmonic mean, which for so few is nearly exact (Wilson, 2019).
    """
    lead = max(readings, key=lambda own: math.log(own[0]) - own[1].pvalue.log)[1]
    if len(readings) == 1:
        return lead.statistic, lead.pvalue, lead
    statistic = _log_mean([(weight, own.statistic) for weight, own in readings])
    log_pvalue = -_log_mean([(weight, -own.pvalue.log) for weight, own in readings])
    return statistic, PValue.from_log(min(log_pvalue, 0), lead.pvalue.method), lead


def joined_log_evalue(readings: list[tuple[float, Verdict]]) -> float:
    return _log_mean([(weight, own.log_evalue()) for weight, own in readings])


def _log_mean(terms: list[tuple[float, float]]) -> float:
    largest = max(log for _, log in terms)
    return largest + math.log(sum(weight * math.exp(log - largest) for weight, log in terms))
