"""The names of one side's columns, and the categories of its text columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Schema:
    """How a user's columns become numeric ones.

    A text column becomes one indicator for each of its `levels`; any other value
    is zero in all of them. Locations keep their schema, so that every later batch
    is coded in the same way.
    """

    width: int
    names: tuple[str, ...] | None = None
    levels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    @property
    def n_columns(self) -> int:
        """The number of numeric columns."""
        return self.width + sum(len(levels) - 1 for levels in self.levels.values())

    def source(self, column: int) -> int:
        """Return the user's column that a numeric column comes from."""
        for index, levels in sorted(self.levels.items()):
            if column > index:
                column = max(index, column - len(levels) + 1)
        return column

    def describe(self, index: int) -> str:
        return f"column {self.names[index]!r}" if self.names else f"column {index}"

    def labels(self, side: str) -> tuple[str, ...]:
        """Return a name for each numeric column."""
        unnamed = (side,) if self.width == 1 else (f"{side}[{i}]" for i in range(self.width))
        labels: list[str] = []
        for index, name in enumerate(self.names or unnamed):
            is_text = index in self.levels
            labels += [f"{name}={level}" for level in self.levels[index]] if is_text else [name]
        return tuple(labels)
