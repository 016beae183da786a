"""Pictures of results. Needs matplotlib, from the ``plot`` extra."""

from fsic_fast.plot._dependence import dependence
from fsic_fast.plot._matrix import matrix
from fsic_fast.plot._witness import witness

__all__ = ["dependence", "matrix", "witness"]
