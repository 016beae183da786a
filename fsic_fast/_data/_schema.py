"""The names of one side's columns, and the categories of its text columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._data._text import shortened
from fsic_fast._typing import Floats, Indices

# Stands for the labels that have no indicator.
OTHER = "(other)"


class Subset(NamedTuple):
    """The columns in use, ascending, of a sparse matrix that is too wide to hold a point of."""

    full_width: int
    columns: tuple[int, ...]


@dataclass(frozen=True)
class Schema:
    """How a user's columns become numeric ones.

    A text column becomes one indicator for each of its `levels`; any other value
    is zero in all of them. In an `ordered` column they say "at least this level", so
    that near levels are alike and yet all are told apart. A plan keeps its schema,
    so that every later batch is coded in the same way.
    """

    width: int
    names: tuple[str, ...] | None = None
    levels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    # Columns whose numbers are seconds since 1970.
    dates: tuple[int, ...] = ()
    ordered: tuple[int, ...] = ()
    # If there is one, the fields above describe its columns alone.
    subset: Subset | None = None

    @property
    def n_columns(self) -> int:
        """The number of numeric columns."""
        return self.width + sum(len(levels) - 1 for levels in self.levels.values())

    @property
    def most_levels(self) -> int:
        """The labels of the column that has most."""
        return max(map(len, self.levels.values()), default=0)

    def sources(self) -> Indices:
        """Return the user's column that each numeric column comes from."""
        sizes = np.ones(self.width, dtype=np.int64)
        sizes[list(self.levels)] = [len(levels) for levels in self.levels.values()]
        return np.repeat(np.arange(self.width), sizes)

    def describe(self, index: int) -> str:
        name = self.source_label("", index) if self._has_own_names else int(index)
        return f"column {shortened(repr(name))}"

    def source_labels(self, side: str) -> tuple[str, ...]:
        """Return a name for each of the user's columns."""
        return tuple(self.source_label(side, index) for index in range(self.width))

    def source_label(self, side: str, index: int) -> str:
        if self.names and self._has_own_names:
            return self.names[index]
        return side if self.width == 1 else f"{side}[{index}]"

    def labels(self, side: str) -> tuple[str, ...]:
        """Return a name for each numeric column."""
        labels: list[str] = []
        for index, name in enumerate(self.source_labels(side)):
            sign = ">=" if index in self.ordered else "="
            labels += [f"{name}{sign}{level}" for level in self.levels.get(index, ())] or [name]
        return tuple(labels)

    def spans(self) -> list[slice]:
        """Return the numeric columns of each of the user's columns."""
        sizes = (len(self.levels[i]) if i in self.levels else 1 for i in range(self.width))
        return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]

    def level_of(self, index: int, indicators: Floats) -> Any:
        """Return the nearest level's position, along the last axis; past the last for `OTHER`."""
        is_set = indicators > 0.5
        nearest = is_set.sum(axis=-1) - 1 if index in self.ordered else indicators.argmax(axis=-1)
        return np.where(is_set.any(axis=-1), nearest, indicators.shape[-1])

    def codes_of(self, points: Floats) -> Floats:
        """Return points as `Table.take_codes` returns rows, with the nearest labels."""
        spans = self.spans()
        codes = points[:, [span.start for span in spans]]
        for index, levels in self.levels.items():
            nearest = self.level_of(index, points[:, spans[index]])
            codes[:, index] = np.where(nearest < len(levels), nearest, -1)
        return codes

    def decode(self, point: Floats, side: str) -> dict[str, Any]:
        """Return a point in the user's terms: numbers, dates, and the nearest labels."""
        values: list[Any] = []
        for index, span in enumerate(self.spans()):
            if index in self.levels:
                values.append((*self.levels[index], OTHER)[self.level_of(index, point[span])])
            elif index in self.dates:
                values.append(np.datetime64(round(point[span.start]), "s"))
            else:
                values.append(float(point[span.start]))
        return dict(zip(self.source_labels(side), values, strict=True))

    @cached_property
    def _has_own_names(self) -> bool:
        """Tell names from pandas' default labels, 0, 1, 2, ..."""
        return self.names is not None and self.names != tuple(map(str, range(self.width)))

    def part(self, side: str, columns: list[int], *, as_numbers: list[int]) -> "Schema":
        """Return the schema of some columns. Those `as_numbers` lose their labels or dates."""
        kept = {new: old for new, old in enumerate(columns) if old not in as_numbers}
        return Schema(
            len(columns),
            tuple(self.source_label(side, column) for column in columns),
            {new: self.levels[old] for new, old in kept.items() if old in self.levels},
            tuple(new for new, old in kept.items() if old in self.dates),
            tuple(new for new, old in kept.items() if old in self.ordered),
        )

    def widened(self, values: Floats) -> Floats:
        """Put the last axis in the user's columns, with zeros outside the `subset`."""
        if not self.subset:
            return values
        wide = np.zeros((*values.shape[:-1], self.subset.full_width))
        wide[..., self.subset.columns] = values
        wide.flags.writeable = False
        return wide

    def to_json(self) -> dict[str, Any]:
        return {
            "width": self.width,
            "names": self.names,
            "dates": self.dates,
            "ordered": self.ordered,
            "subset": self.subset and tuple(self.subset),
            "levels": {str(index): levels for index, levels in self.levels.items()},
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Schema":
        width, names = int(saved["width"]), saved["names"] and tuple(map(str, saved["names"]))
        levels = {int(index): tuple(map(str, labels)) for index, labels in saved["levels"].items()}
        # Format version 1 has no ordered columns, and no subset.
        dates, ordered = tuple(map(int, saved["dates"])), tuple(map(int, saved.get("ordered", ())))
        are_levels = all(0 <= i < width and levels.get(i) for i in (*levels, *ordered))
        if (names and len(names) != width) or not are_levels:
            raise ValueError("the names or categories do not match the columns")
        subset = None
        if saved.get("subset"):
            subset = Subset(int(saved["subset"][0]), tuple(map(int, saved["subset"][1])))
            steps = np.diff([-1, *subset.columns, subset.full_width])
            if len(subset.columns) != width or steps.min() < 1:
                raise ValueError("the subset does not match the columns")
        return cls(width, names, levels, dates, ordered, subset)
