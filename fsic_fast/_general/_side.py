"""From one side's columns to the sets of features that are tested."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._memory import check_memory
from fsic_fast._data._outliers import as_finite
from fsic_fast._data._schema import Schema
from fsic_fast._general._adjustment._columns import adjusted
from fsic_fast._general._adjustment._filtered import innovations_given
from fsic_fast._general._adjustment._regression import warped
from fsic_fast._general._bins._ids import Ids
from fsic_fast._general._blocks import Block, PerBlock, constant
from fsic_fast._general._design import Design
from fsic_fast._general._features import _joint
from fsic_fast._general._features._coarse import (
    N_SMOOTH,
    SMOOTH_KINDS,
    gram_schmidt,
    n_coarse_waves,
)
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._many_columns import SHARED_WAVES
from fsic_fast._general._features._of_rows import Indicators, RankFeatures
from fsic_fast._general._features._sets import FeatureSet, new_groups
from fsic_fast._general._features._weights import kind_weights
from fsic_fast._typing import Flags, Floats, Floats32

# The indicators of a column's labels. Where numbers are given, each one costs a fit.
MAX_INDICATORS, MAX_FITTED_INDICATORS = 512, 64
# Those of a block take at most about this many values, but never fall below the second count.
INDICATOR_VALUES = 2**25
# In memory, a feature's value is held in up to this many bytes of copies.
BYTES_PER_FEATURE = 24
# The innovations have their own score and its square, and then the innovations of the levels'
# square. The last two are both bends, and hardly overlap.
INNOVATION_KINDS = Kind.TREND, Kind.BEND, Kind.BEND


class Columns(NamedTuple):
    """`values` have the shape (columns, rows). A label is its code, from 0."""

    values: PerBlock
    # Whether a column has more than two labels with no order. Any other counts as numbers.
    is_label: Flags

    @classmethod
    def of_codes(cls, values: Floats, schema: Schema) -> "Columns":
        """Take rows in memory, in which a label that the schema lacks has the code −1."""
        is_label = labels_of(schema)
        values = as_finite(values)
        return cls(constant(values + is_label[:, None] if is_label.any() else values), is_label)


def labels_of(schema: Schema) -> Flags:
    is_label = np.zeros(schema.width, bool)
    for column, levels in schema.levels.items():
        is_label[column] = column not in schema.ordered and len(levels) > 2
    return is_label


class SideFeatures:
    """Serves any number of tests. Each column is a variable, unless they are tested `together`."""

    def __init__(self, columns: Columns, design: Design, *, together: bool) -> None:
        self.columns, self.design, self._blocks = columns, design, (blocks := design.blocks)
        self._ordered, labelled = (np.flatnonzero(columns.is_label == own) for own in (0, 1))
        # The user's columns in the order of their features.
        self._order = np.append(self._ordered, labelled)
        width, block_rows = len(self._order), next(iter(blocks)).n_rows
        self._is_joint = together and width > 1
        self._kind_weights = kind_weights(blocks.n_rows, is_coarse=True)

        budget = min(INDICATOR_VALUES // (block_rows * len(labelled) or 1), MAX_INDICATORS)
        budget = MAX_FITTED_INDICATORS if design.is_fitted else max(budget, MAX_FITTED_INDICATORS)
        self.labels = [Indicators(rows_of(columns.values, c), blocks, budget) for c in labelled]
        count = N_SMOOTH * len(self._ordered) + sum(own.count for own in self.labels)
        check_memory(BYTES_PER_FEATURE * count * block_rows, f"the features of {width:,} columns")

        # Columns that are tested together share the detail.
        n_detail = SHARED_WAVES // (width if together else 1)
        n_waves = min(n_coarse_waves(blocks.n_rows), N_SMOOTH + n_detail)
        n_waves = n_waves if n_waves > N_SMOOTH + 1 else N_SMOOTH  # One wave is no group.
        numbers = (
            blocks.keep(rows_of(columns.values, self._ordered)) if self.labels else columns.values
        )
        self._adjusted = adjusted(numbers, self.labels, n_waves, blocks, design.control)
        self.is_nearly_determined = self._adjusted.is_nearly_determined[np.argsort(self._order)]
        self._repeats = design.model.repeated_rows(columns.values, blocks)

    @cached_property
    def _by_column(self) -> FeatureSet:
        own = self._adjusted
        found = self._smooth_set(own.smooth, own.indicators, SMOOTH_KINDS, (1, 1))
        return (
            found
            if self._repeats is None
            else replace(found, repeats=self._repeats.astype(np.float32))
        )

    @cached_property
    def varies(self) -> Flags:
        """For each column: whether anything is left of it."""
        return np.asarray(self._by_column.weights.any(axis=1))

    @cached_property
    def levels(self) -> FeatureSet:
        """The smooth features of the columns as they are."""
        return _joint.as_one_variable(self._by_column) if self._is_joint else self._by_column

    @cached_property
    def innovations(self) -> FeatureSet:
        """Those of what is new in each row. Without a model of the rows, all is."""
        model, blocks, own = self.design.model, self._blocks, self._adjusted
        if not model.innovation_share:
            return self.levels
        filtered, ranks = model.innovations(own.smooth, blocks), None
        # After a fit, new ranks would follow z again, where the spread does.
        if not self.design.is_fitted:
            ranks = RankFeatures.of(self._innovation_values, blocks, N_SMOOTH)

        def smooth(block: Block) -> Floats32:
            old = filtered(block)
            new = ranks.smooth(self._innovation_values(block)) if ranks else old.copy()
            new[1::N_SMOOTH] *= bool(ranks)
            # A filtered feature keeps the error of the levels' fit; see `_filtered`.
            new[2::N_SMOOTH] = old[1::N_SMOOTH] * (self.design.innovation_basis is None)
            if not ranks and self.design.innovation_basis is not None:
                new[::N_SMOOTH] = warped(self._innovation_values(block))
            new[::N_SMOOTH] = model.flattened(new[::N_SMOOTH])
            return new

        singles, labels = np.split(own.groups, [N_SMOOTH * len(self._ordered)])
        indicators = (
            self._new(model.innovations(own.indicators, blocks), labels)
            if self.labels
            else own.indicators
        )
        found = self._smooth_set(
            self._new(smooth, singles), indicators, INNOVATION_KINDS, model.bend_shares
        )
        found.groups["n_values"] = np.inf
        found.groups["weight"] *= self.varies[found.groups["variable"]]
        return _joint.as_one_variable(found) if self._is_joint else found

    def detail(self) -> FeatureSet | None:
        """Return the waves of each ordered column, filtered as the innovations are."""
        if not len(self._adjusted.detail_groups):
            return None
        # Making the features fills in their groups, so that comes first.
        return self._fine_set(self._adjusted.detail(), self._detail_groups())

    def waves(self) -> FeatureSet | None:
        """Return the same waves as they are. They are NaN in a missing row."""
        if not len(self._adjusted.detail_groups):
            return None
        values = self._blocks.root_weighted(self._adjusted.detail())
        return replace(self.levels, values=values, groups=self._detail_groups())

    def units(self, column: int) -> Floats:
        """Return what turns a column's leading features into its score, or its plain indicators."""
        return (
            1 / self._indicators_of(column)[0].scales
            if self.columns.is_label[column]
            else np.ones(1)
        )

    def predictions(self, column: int) -> PerBlock:
        """Return what a fit took out of a column's values, or out of its indicators."""
        if not self.columns.is_label[column]:
            place = int(self._ordered.searchsorted(column))
            return rows_of(self._adjusted.predictions, slice(place, place + 1))
        indicators, rows = self._indicators_of(column)
        return lambda block: indicators(block) - self._adjusted.indicators(block)[rows]

    def _indicators_of(self, column: int) -> tuple[Indicators, slice]:
        place = np.count_nonzero(self.columns.is_label[:column])
        start = sum(own.count for own in self.labels[:place])
        return self.labels[place], slice(start, start + self.labels[place].count)

    def _detail_groups(self) -> Any:
        groups = self._adjusted.detail_groups.copy()
        groups["columns"][:, 0] = self._order[groups["variable"]]
        groups["weight"] *= self._kind_weights[Kind.DETAIL] * self.varies[groups["columns"][:, 0]]
        groups["weight"] /= len(self._order) if self._is_joint else 1
        return groups

    def products(self) -> FeatureSet | None:
        """Likewise the products of two columns of one side."""
        # A product of two residuals may follow what is given, though neither does.
        if not self._is_joint or len(self._ordered) < 2 or self.design.control:
            return None
        blocks, scores = self._blocks, rows_of(self._adjusted.smooth, slice(None, None, N_SMOOTH))
        products, factors = _joint.products(scores, blocks.sample(scores), blocks.n_rows)
        weight = self._kind_weights[Kind.INTERACTION] / len(factors)
        groups = new_groups(
            len(factors),
            kind=Kind.INTERACTION,
            columns=self._ordered[factors],
            variable=factors[:, 0],
            weight=weight,
        )
        return self._fine_set(blocks.centred(products), groups)

    def values(self, *, of_innovations: bool) -> PerBlock:
        """Return the ordered columns as the test saw them, beside the labels' codes."""
        ordered = self._innovation_values if of_innovations else self._adjusted.levels

        def joined(block: Block) -> Floats:
            values = self.columns.values(block).copy()
            values[self._ordered] = ordered(block)
            return values

        return joined

    @cached_property
    def _innovation_values(self) -> PerBlock:
        blocks, own = self._blocks, self._adjusted
        scores = rows_of(own.smooth, slice(None, None, N_SMOOTH))
        if (basis := self.design.innovation_basis) is None:
            values = blocks.keep(
                self.design.model.innovations_of_values(own.levels, scores, blocks)
            )
        else:

            def whiten(stack: Floats, like: Floats) -> Floats:
                model = self.design.model
                return blocks.first(model.innovations(constant(stack), blocks, constant(like)))

            raw = blocks.first(self.columns.values)[self._ordered]
            values = constant(innovations_given(raw, blocks.first(own.predictions), basis, whiten))
        if self._repeats is None:
            return values
        return constant(np.where(self._repeats[self._ordered], np.nan, blocks.first(values)))

    def _new(self, innovations: PerBlock, groups: Any) -> PerBlock:
        """Centre them. A row that only repeats the last one has nothing new."""
        if self._repeats is None:
            return self._blocks.centred(innovations)
        repeats = self._repeats[self._order[groups["variable"]].repeat(groups["size"])]
        return self._blocks.centred(lambda b: np.where(repeats, np.float32(np.nan), innovations(b)))

    def _smooth_set(
        self, smooth: PerBlock, labels: PerBlock, kinds: Any, shares: Any
    ) -> FeatureSet:
        """Make each column's smooth features orthonormal, and weigh those that are left."""
        blocks, groups, width = self._blocks, self._adjusted.groups.copy(), len(self._ordered)
        singles, of_labels = groups[: N_SMOOTH * width], groups[N_SMOOTH * width :]
        is_left, starts = (
            ~self._adjusted.is_determined,
            of_labels["size"].cumsum() - of_labels["size"],
        )

        def missing(block: Block) -> Flags:
            return np.asarray(
                np.isnan(np.concatenate([smooth(block)[::N_SMOOTH], labels(block)[starts]]))
            )

        present, numbers, indicators = None, smooth, labels
        if blocks.is_weighted or blocks.sum(lambda block: np.count_nonzero(missing(block))):
            present = blocks.keep(
                lambda b: b.weighed((~missing(b))[np.argsort(self._order)].astype(np.float32), 0.5)
            )
            numbers, indicators = blocks.keep(_filled(smooth)), blocks.keep(_filled(labels))

        def by_column(block: Block) -> Floats32:
            return numbers(block).reshape(width, N_SMOOTH, block.n_rows)

        # In single precision, the rounding of a long sum would make a flag's three features differ.
        grams = blocks.sum(lambda b: np.einsum("cin,cjn->cij", *[by_column(b)] * 2, dtype=float))
        maps = gram_schmidt(grams / blocks.n_rows) * is_left[:width, None, None]
        weights = maps.any(axis=2) * self._kind_weights[list(kinds)] * (1, *shares)
        singles["kind"] = kinds * width
        singles["weight"] = (weights / (weights.sum(axis=1, keepdims=True) + 1e-300)).ravel()
        if self.labels:
            of_labels["weight"] = is_left[width:] & self._has_spread(indicators, of_labels)
        groups["columns"][:, 0] = groups["variable"] = self._order[groups["variable"]]

        def values(block: Block) -> Floats32:
            own = (maps.astype(np.float32) @ by_column(block)).reshape(len(singles), block.n_rows)
            return np.concatenate([own, indicators(block)]) if self.labels else own

        return FeatureSet(blocks, blocks.keep(values), groups, len(self._order), present)

    def _fine_set(self, features: PerBlock, groups: Any) -> FeatureSet:
        blocks, model = self._blocks, self.design.model
        if model.innovation_share:
            # In two steps, so that the first copy is freed before the third is made.
            features = blocks.keep(model.innovations(features, blocks))
            features = self._new(features, groups)
        if self.innovations.present:
            features = blocks.keep(_filled(features))
        groups["weight"] *= self._has_spread(features, groups)
        groups["variable"] = 0 if self._is_joint else groups["columns"][:, 0]
        return replace(self.innovations, values=features, groups=groups, repeats=None)

    def _has_spread(self, features: PerBlock, groups: Any) -> Flags:
        """Tell which groups vary by more than the rounding of single precision."""
        energies = self._blocks.sum(lambda block: np.einsum("ij,ij->i", *[features(block)] * 2))
        sums = np.add.reduceat(energies, groups["size"].cumsum() - groups["size"])
        return np.asarray(sums > 1e-8 * self._blocks.n_rows)


def id_features(columns: list[tuple[PerBlock, Ids]], design: Design) -> SideFeatures:
    """Read whole numbers as labels, each a variable.

    A fit for each label would cost too much, so only the strata are taken out of this side.
    The labels then count as badly fitted.
    """

    def codes(block: Block) -> Floats:
        return np.array([ids.codes(values(block)) + 1 for values, ids in columns])

    unfitted = replace(
        design, control=design.control and replace(design.control, fit=None, label_fit=None)
    )
    labels = Columns(design.blocks.keep(codes), np.ones(len(columns), bool))
    side = SideFeatures(labels, unfitted, together=False)
    side.levels.groups["lack_of_fit"] = 1.0 * design.is_fitted
    return side


def rows_of(values: PerBlock, rows: Any) -> PerBlock:
    return lambda block: values(block)[rows]


def _filled(features: PerBlock) -> PerBlock:
    """Return them as a `FeatureSet` holds them."""
    return lambda b: b.weighed(np.where((own := features(b)) == own, own, np.float32(0)), 0.5)
