"""A few features of each column, held for all rows, for the tests that model the rows.

A *line* is one feature: centred, in single precision, and 0 in a missing row.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fsic_fast._core._effects import rare_below
from fsic_fast._core._lines import orthonormalise
from fsic_fast._core._ranks import uniform_ranks
from fsic_fast._general._features._groups import Kind
from fsic_fast._typing import Flags, Floats, Floats32, Indices

# An ordered column's lines are its score, the square of that, and cos πju from j = 3 on.
KINDS = (Kind.TREND, Kind.BEND, *[Kind.WAVE] * 6)
WEIGHTS = (0.8, 0.14, 0.06, 0.01, 0.01, 0.01, 0.01, 0.01)
# Two rows of a continuous column tie with at most this chance.
MAX_TIES = 0.02
# A side of several columns adds a group of all scores, and the products of a few columns' scores.
SCORES_WEIGHT, PRODUCTS_WEIGHT = 0.6, 0.2
MAX_COMPONENTS, MAX_FACTORS = 32, 8


class Columns(NamedTuple):
    """Whole columns, with NaN for a missing value. A label is its number, from 0."""

    values: Floats  # of shape (columns, rows)
    # Whether a column has more than two labels with no order. Any other counts as numbers.
    is_label: Flags
    # None if no value is missing.
    present: Flags | None

    @classmethod
    def of(cls, values: Floats, is_label: Flags) -> "Columns":
        present = values == values
        return cls(values, is_label, None if present.all() else present)


@dataclass(frozen=True)
class LineGroups:
    """Lines in consecutive groups. Each group has a kind, columns, a weight and an owner.

    Groups of one owner are tested together: those of a side, or in `pairwise` of a column.
    """

    lines: Floats32
    sizes: Indices
    kinds: Indices
    # Of shape (groups, 2): its column and −1, a product's two factors, or −1 twice for all columns.
    columns: Indices
    owners: Indices
    owner_starts: Indices
    weights: Floats
    # Each owner's rows; None if none has a gap.
    present: Flags | None
    # For each group, if something was taken out of it; see `Adjusted`.
    leverage_factors: Floats | None = None
    lack_of_fit: Floats | None = None
    # Each owner's rows that only repeat the last one, if it is filled forward.
    held: Flags | None = None

    @cached_property
    def starts(self) -> Indices:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    def by_group(self, values: Floats, axis: int = 0) -> Floats:
        """Sum something of each line within the groups."""
        is_all_singles = len(self.sizes) == len(self.lines)
        return values if is_all_singles else np.add.reduceat(values, self.starts, axis)

    def by_owner(self, values: Floats | Indices, axis: int = 0) -> Floats:
        return np.add.reduceat(values, self.owner_starts, axis)

    @cached_property
    def entropies(self) -> Floats:
        return -self.by_owner(self.weights * np.log(self.weights + 1e-300))


def tie_chance(values: Floats) -> float:
    """Return the chance that two rows have the same value."""
    counts = np.unique(values[values == values], return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1) / max(counts.sum() ** 2, 1))


def is_continuous(values: Floats) -> bool:
    return tie_chance(values) <= MAX_TIES


def rank_lines(values: Floats, depth: int) -> Floats32:
    """Return the first features of each column's ranks, of shape (columns, depth, rows)."""
    ranks = uniform_ranks(values).astype(np.float32)
    lines = np.empty((len(ranks), depth, ranks.shape[1]), np.float32)
    # The bounded score of `shapes`, c + 0.9c⁷ with c = 2u − 1.
    c = 2 * ranks - 1
    cube = c * c * c
    np.multiply(c, 1 + 0.9 * cube * cube, out=lines[:, 0])
    np.square(lines[:, 0], out=lines[:, 1])
    angles = np.float32(np.pi) * np.arange(3, depth + 1, dtype=np.float32)
    np.cos(ranks[:, None] * angles[:, None], out=lines[:, 2:])
    return lines


def label_lines(codes: Floats) -> Floats32:
    """Return each label's indicator, on the scale of Pearson's χ² but with rare ones less."""
    is_present = codes == codes
    counts = np.bincount(codes[is_present].astype(np.int64))
    used, n = np.flatnonzero(counts), int(counts.sum())
    scales = np.sqrt(n / np.maximum(counts[used], rare_below(n, len(used) - 1)))
    lines = (codes == used[:, None]) * scales.astype(np.float32)[:, None]
    lines[:, ~is_present] = np.nan
    return np.asarray(lines)


def centred(values: Floats) -> Floats:
    """Centre along the last axis, in place. A missing value stays NaN."""
    sums = values.sum(axis=-1, keepdims=True)
    if not math.isnan(sums.sum()):
        values -= sums / values.shape[-1]
    else:
        counts = np.count_nonzero(values == values, axis=-1, keepdims=True)
        values -= np.nansum(values, axis=-1, keepdims=True) / np.maximum(counts, 1)
    return values


def each_column(
    numbers: Floats32,
    labels: Sequence[Floats32],
    columns: Columns,
    weights: Sequence[float],
    *of_groups: Floats | None,
) -> LineGroups:
    """Let each column own its groups: a single for each of its `numbers`, or all its `labels`.

    The lines must be centred, and `numbers` are overwritten. The arrays `of_groups` have the
    groups of `numbers` first.
    """
    layout = _layout(columns.is_label.tobytes(), numbers.shape[1], tuple(map(len, labels)))
    live = orthonormalise(numbers) * np.array(weights[: numbers.shape[1]])
    lines = numbers.reshape(-1, numbers.shape[2])
    shares = (live / (live.sum(axis=1, keepdims=True) + 1e-300)).ravel()
    if labels:
        labels = [own if columns.present is None else np.nan_to_num(own) for own in labels]
        parts = iter(numbers), iter(labels)
        lines = np.vstack([next(parts[own]) for own in columns.is_label.tolist()])
        is_label, of_numbers, shares = (
            layout.kinds == Kind.LABELS,
            shares,
            np.empty(len(layout.kinds)),
        )
        shares[is_label], shares[~is_label] = [own.max() > 1e-4 for own in labels], of_numbers
    places = (
        np.argsort(np.argsort(layout.kinds == Kind.LABELS, kind="stable"))
        if labels
        else slice(None)
    )
    factors, lack_of_fit = (None if own is None else own[places] for own in of_groups)
    return LineGroups(lines, *layout, shares, columns.present, factors, lack_of_fit)


class _Layout(NamedTuple):
    sizes: Indices
    kinds: Indices
    columns: Indices
    owners: Indices
    owner_starts: Indices


@functools.lru_cache(maxsize=64)
def _layout(are_labels: bytes, depth: int, n_labels: tuple[int, ...]) -> _Layout:
    is_label = np.frombuffer(are_labels, bool)
    counts = np.where(is_label, 1, depth)
    owners = np.repeat(np.arange(len(counts)), counts)
    is_single = ~is_label[owners]
    sizes, kinds = np.ones(len(owners), np.int64), np.full(len(owners), Kind.LABELS.value)
    sizes[~is_single], kinds[is_single] = (
        n_labels,
        np.tile(KINDS[:depth], len(counts) - len(n_labels)),
    )
    sources = np.column_stack([owners, np.full(len(owners), -1)])
    return _Layout(sizes, kinds, sources, owners, counts.cumsum() - counts)


def as_one_side(own: LineGroups, *, with_products: bool) -> LineGroups:
    """Give all columns one owner, with the features that several columns have together."""
    n_columns, n = len(own.owner_starts), own.lines.shape[1]
    if n_columns == 1:
        return own
    is_first = np.isin(own.kinds, (Kind.TREND, Kind.LABELS))
    scores = own.lines[np.repeat(is_first, own.sizes)]
    if len(scores) > MAX_COMPONENTS:
        scores = np.linalg.eigh(scores @ scores.T)[1][:, -MAX_COMPONENTS:].T @ scores
    trends = np.flatnonzero(own.kinds == Kind.TREND)[: MAX_FACTORS * with_products]
    factors = np.array(list(itertools.combinations(trends, 2)), np.int64).reshape(-1, 2)
    products = own.lines[own.starts[factors]].prod(axis=1)
    present = None if own.present is None else np.atleast_2d(own.present.any(axis=0))
    mask = np.ones((1, n), bool) if present is None else present
    products -= mask * (products.sum(axis=1, keepdims=True) / max(np.count_nonzero(mask), 1))

    count = len(products)
    has_spread = np.abs(products).max(axis=1) > 1e-4
    weights = np.concatenate(
        [
            own.weights / n_columns,
            [SCORES_WEIGHT * scores.any()],
            has_spread * PRODUCTS_WEIGHT / max(count, 1),
        ]
    )
    factors_of_groups, lack_of_fit = (
        None if each is None else np.append(each, [pooled(each[is_first])] * (1 + count))
        for each, pooled in ((own.leverage_factors, np.mean), (own.lack_of_fit, np.max))
    )
    return LineGroups(
        lines=np.vstack([own.lines, scores, products]),
        sizes=np.concatenate([own.sizes, [len(scores)], np.ones(count, np.int64)]),
        kinds=np.concatenate([own.kinds, [Kind.SCORES], np.full(count, Kind.INTERACTION.value)]),
        columns=np.vstack([own.columns, [[-1, -1]], own.owners[factors]]),
        owners=np.zeros(len(weights), np.int64),
        owner_starts=np.zeros(1, np.int64),
        weights=weights / (weights.sum() + 1e-300),
        present=present,
        leverage_factors=factors_of_groups,
        lack_of_fit=lack_of_fit,
        held=None if own.held is None else np.atleast_2d(own.held.any(axis=0)),
    )


def scores_alone(side: LineGroups) -> LineGroups:
    """Return one group: a side's scores, or its labels."""
    group = int((side.kinds == Kind.SCORES).argmax())
    lines, own, zero = (
        side.lines[side.starts[group] :][: side.sizes[group]],
        [group],
        np.zeros(1, np.int64),
    )
    factors, lack_of_fit = (
        None if each is None else each[own] for each in (side.leverage_factors, side.lack_of_fit)
    )
    return LineGroups(
        lines,
        side.sizes[own],
        side.kinds[own],
        side.columns[own],
        zero,
        zero,
        np.ones(1),
        side.present,
        factors,
        lack_of_fit,
    )


def modified_scores(side: LineGroups, modifiers: Floats32) -> LineGroups:
    """Return the products of `scores_alone` with some functions, as one group."""
    alone = scores_alone(side)
    products = (
        alone.lines[: max(2 * MAX_COMPONENTS // len(modifiers), 1), None] * modifiers
    ).reshape(-1, modifiers.shape[1])
    return replace(alone, lines=products, sizes=np.array([len(products)]))
