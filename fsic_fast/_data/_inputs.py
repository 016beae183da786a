"""The arguments of a call that have an entry for each row."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from fsic_fast._data._batches import as_row_set, join_rows, take_rows
from fsic_fast._data._indexes import check_indexes
from fsic_fast._data._pair import BadValueError
from fsic_fast._data._row_models import Groups, RowsOption, design_inputs
from fsic_fast._data._weights import as_weights
from fsic_fast._typing import Data, Indices


class Inputs(NamedTuple):
    """They are in the user's own containers."""

    # x, then y if there is one, then the groups of `groupwise`.
    sides: Sequence[Data]
    given: Data = None
    rows: RowsOption = None
    weights: Data = None
    counts: Data = None

    @property
    def n_rows(self) -> int:
        return int(as_row_set(self.sides[0], "x").shape[0])

    @property
    def groups(self) -> Data:
        return self.rows.labels if isinstance(self.rows, Groups) else None

    @property
    def is_weighed(self) -> bool:
        return self.weights is not None or self.counts is not None

    def by_name(self) -> dict[str, Data]:
        named = dict(zip(("x", "y", "groups"), self.sides, strict=False))
        named |= design_inputs(self.given, self.rows)
        named |= {"weights": self.weights, "counts": self.counts}
        return {name: own for name, own in named.items() if own is not None}

    def mapped(self, function: Callable[[str, Data], Data]) -> "Inputs":
        """Replace each argument with a function of its name and its value."""
        found = {name: function(name, own) for name, own in self.by_name().items()}
        return Inputs(
            [found[name] for name in ("x", "y", "groups") if name in found],
            found.get("given"),
            Groups(found["Groups"]) if "Groups" in found else self.rows,
            found.get("weights"),
            found.get("counts"),
        )

    def checked(self, first_row: int = 0) -> "Inputs":
        """Turn the weights and the counts into arrays."""
        check_indexes(self.by_name())
        weights, counts = (
            None
            if own is None
            else as_weights(own, name, self.n_rows, lambda row: f"row {first_row + row}")
            for name, own in (("weights", self.weights), ("counts", self.counts))
        )
        return self._replace(weights=weights, counts=counts)

    @contextmanager
    def in_rows(self, rows: Indices) -> Iterator["Inputs"]:
        """Take some rows of `checked` inputs. Meanwhile, an error names its row in the whole."""
        n_rows = self.n_rows

        def take(name: str, values: Data) -> Data:
            if name in ("weights", "counts"):
                return values[rows]
            # A NaN in a list of labels must not round its integers to floats.
            is_listed = name in ("groups", "Groups") and isinstance(values, list | tuple)
            if (
                n := len(values) if is_listed else (own := as_row_set(values, name)).shape[0]
            ) != n_rows:
                raise ValueError(f"{name} has {n} rows, but x has {n_rows}")
            return (
                [values[row] for row in rows.tolist()]
                if is_listed
                else _native(take_rows(own, rows))
            )

        try:
            yield self if np.array_equal(rows, np.arange(n_rows)) else self.mapped(take)
        except BadValueError as error:
            raise error.in_row(int(rows[error.row])) from None


def joined_inputs(parts: Sequence[Inputs]) -> Inputs:
    named = [part.by_name() for part in parts]
    return parts[0].mapped(
        lambda name, _: _native(join_rows([as_row_set(own[name], name) for own in named]))
    )


def _native(rows: Any) -> Data:
    """The rows were paired already, so a frame's labels for them go."""
    return nw.maybe_reset_index(rows).to_native() if isinstance(rows, nw.DataFrame) else rows
