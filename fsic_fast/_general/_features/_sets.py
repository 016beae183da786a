"""Features of rows, in the groups in which they are tested."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fsic_fast._general._blocks import Block, Blocks, OneBlock, PerBlock, constant
from fsic_fast._general._features._groups import Kind
from fsic_fast._typing import Flags, Floats, Indices

# What is known of each group. A group of one feature is a *single*, and singles come first.
GROUP = np.dtype(
    [
        ("size", np.int64),
        ("kind", np.int64),
        # The user's column and −1, the two factors of a product, or −1 twice for all columns.
        ("columns", np.int64, 2),
        # What the group is tested as a part of: a column in a screen, or else the whole side.
        ("variable", np.int64),
        # Its weight within its variable. That of a constant group is 0.
        ("weight", float),
        # About how many values a single takes.
        ("n_values", float),
        # Where numbers are given; see `Fitted`.
        ("leverage_factor", float),
        ("lack_of_fit", float),
    ]
)
_IS_FINE = np.isin(list(Kind), (Kind.DETAIL, Kind.INTERACTION))


def new_groups(count: int, **fields: Any) -> Any:
    groups = np.zeros(count, GROUP)
    defaults = {"size": 1, "columns": -1, "n_values": np.inf, "leverage_factor": 1}
    for name, value in (defaults | fields).items():
        groups[name] = value
    return groups


@dataclass(frozen=True, eq=False)
class FeatureSet:
    blocks: Blocks
    # Of shape (features, rows): centred, 0 in a missing row, and times the root of its weight.
    values: PerBlock
    groups: Any
    n_variables: int
    # That root, or 1, in the rows that each variable has; None with no gap and no weights.
    present: PerBlock | None
    # For a series that is filled forward: each variable's rows that only repeat the last one.
    repeats: Floats | None = None

    @cached_property
    def sizes(self) -> Indices:
        return np.ascontiguousarray(self.groups["size"])

    @cached_property
    def starts(self) -> Indices:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    @cached_property
    def n_singles(self) -> int:
        return int(np.count_nonzero(self.sizes == 1))

    @cached_property
    def membership(self) -> Floats:
        """1 where a group is a variable's, of shape (variables, groups)."""
        return np.asarray(self.groups["variable"] == np.arange(self.n_variables)[:, None], float)

    @cached_property
    def weights(self) -> Floats:
        return np.asarray(self.membership * self.groups["weight"])

    @cached_property
    def leading(self) -> Indices:
        """Each variable's weightiest group: a column's trend or labels, or a side's scores."""
        return np.asarray((self.weights + self.membership).argmax(axis=1))

    @cached_property
    def roles(self) -> tuple[Flags, Flags]:
        """Which groups are too fine to be tested against any but a leading one, and which lead."""
        is_fine, is_leading = _IS_FINE[self.groups["kind"]], np.zeros(len(self.groups), bool)
        is_leading[self.leading] = True
        return is_fine, is_leading & ~is_fine

    def features_of(self, group: int) -> slice:
        return slice(self.starts[group], self.starts[group] + self.sizes[group])

    def by_group(self, values: Floats, axis: int = 0) -> Floats:
        """Sum something of each feature within the groups."""
        if self.n_singles == len(self.sizes):
            return values
        if axis or values.shape[-1] < len(self.sizes):
            return np.add.reduceat(values, self.starts, axis)
        # Along the first axis of a wide array, reduceat is many times slower than this.
        return np.concatenate(
            [values[: self.n_singles], *(run.sum(axis=1) for run in self.runs(values))]
        )

    def squared_norms(self, values: Floats) -> Floats:
        """Return `by_group` of the squares, without holding them all."""
        groups = [np.einsum("gfn,gfn->gn", run, run) for run in self.runs(values)]
        singles = np.square(values[: self.n_singles])
        return np.concatenate([singles, *groups]) if groups else singles

    @cached_property
    def _runs(self) -> list[tuple[slice, int]]:
        runs, start = [], self.n_singles
        for size, equal in itertools.groupby(self.sizes[self.n_singles :].tolist()):
            runs.append((slice(start, start := start + size * len(list(equal))), size))
        return runs

    def runs(self, values: Floats) -> list[Floats]:
        """Return the groups that are no singles, in arrays of shape (groups, features, ...)."""
        return [values[own].reshape(-1, size, *values.shape[1:]) for own, size in self._runs]

    def beside(self, other: "FeatureSet") -> "FeatureSet":
        """Add further groups of the same variables. They must be no singles."""
        values = self.blocks.keep(lambda b: np.concatenate([self.values(b), other.values(b)]))
        return replace(
            self, values=values, groups=np.concatenate([self.groups, other.groups], dtype=GROUP)
        )

    def select(self, chosen: Indices) -> "FeatureSet":
        chosen = np.sort(chosen)
        rows = np.flatnonzero(np.bincount(chosen, minlength=len(self.sizes)).repeat(self.sizes))
        values = self.blocks.keep(lambda block: self.values(block)[rows])
        return replace(self, values=values, groups=self.groups[chosen])

    def times(self, functions: PerBlock, count: int) -> "FeatureSet":
        """Return the products of the first `count` features with some functions, as one group."""

        def products(block: Block) -> Floats:
            return (self.values(block)[:count, None] * functions(block)).reshape(-1, block.n_rows)

        groups, values = self.groups[:1].copy(), self.blocks.keep(products)
        groups["size"], groups["weight"] = len(self.blocks.first(values)), groups["weight"] > 0
        return replace(self, values=values, groups=groups)

    def in_rows(self, rows: slice, blocks: OneBlock) -> "FeatureSet":
        """Return some of the rows of a series, which is in memory."""
        values, present = self.blocks.first(self.values)[:, rows], None
        if self.present:
            present = constant(self.blocks.first(self.present)[:, rows])
        else:
            values = values - values.mean(axis=1, keepdims=True)
        repeats = None if self.repeats is None else self.repeats[:, rows]
        return replace(
            self, blocks=blocks, values=constant(values), present=present, repeats=repeats
        )
