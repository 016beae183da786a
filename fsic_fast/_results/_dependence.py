"""The result of `independence_test`."""

from dataclasses import dataclass

from fsic_fast._results._single import IndependenceResult


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class DependenceResult(IndependenceResult):
    """An `IndependenceResult`, with the simplest account of what was found.

    Attributes
    ----------
    kind : str or None
        The kind of dependence, in words; None if p > 0.05. A description, not a test,
        and its wording may change.
    columns : tuple of two str, or None
        The column of x and the column of y, where one pair carries the dependence.
    """

    kind: str | None
    columns: tuple[str, str] | None

    def _details(self) -> list[str]:
        between = f", between {' and '.join(self.columns)}" if self.columns else ""
        return [f"  Found: {self.kind}{between}."]
