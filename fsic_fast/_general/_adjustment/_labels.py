"""Takes several given labels out of each column's features, as fixed effects.

All that it needs of the rows are their sums in each *cell*, a combination of the labels. So it also
serves rows that are not in memory. Weights enter only the last fit, of the features.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._general._adjustment._doubts import misfit_of_share
from fsic_fast._general._adjustment._effects import Effects, Term
from fsic_fast._general._adjustment._interactions import FAINT_TERM, Summary, TermSearch
from fsic_fast._general._adjustment._neighbours import Nearness
from fsic_fast._general._adjustment._projection import MIN_FREEDOM
from fsic_fast._general._blocks import Blocks, PerBlock
from fsic_fast._typing import Flags, Floats, Indices

# A column may follow the sum of its effects along a curve, which has this times ∛n straight pieces.
PIECES_PER_CUBE_ROOT = 0.6
# The check of the fit looks at this many cells, and that many neighbours of each.
MAX_CELLS, N_NEIGHBOURS = 1500, 4
# The rows within cells tell their variance from this many degrees of freedom.
MIN_PURE_FREEDOM = 30


class CellSums(NamedTuple):
    """Features of shape (features, cells), and the sums of their squares over all rows."""

    sums: Floats
    counts: Floats
    squares: Floats
    # With weights: the weighted means, the sums of the weights, and those of their squares.
    weighted: tuple[Floats, Floats, Floats] | None

    @classmethod
    def of(cls, values: PerBlock, blocks: Blocks) -> "CellSums":
        sums, counts = blocks.sums_by("cells", values)
        squares = blocks.sum(lambda block: np.nansum(np.square(values(block)), axis=1, dtype=float))
        weighted = None
        if blocks.is_weighted:
            of_squares = blocks.sums_by("cells", lambda b: b.weighed(0.0 * values(b) + 1, 2))[0]
            weighted = *blocks.means_by("cells", values), of_squares
        return cls(sums.astype(float), counts, squares, weighted)

    def fit(self, effects: Effects, features: Flags) -> tuple[Floats, Floats]:
        """Return the fitted means of one column's features, and the leverage of a cell's rows."""
        if not self.weighted:
            return effects.fitted(self.summary(features).means), effects.leverages
        means, weights, squares = (own[features].astype(float) for own in self.weighted)
        effects = Effects(effects.terms, weights[0])
        return effects.fitted(means), effects.leverages * squares[0] / (weights[0] + 1e-300)

    def summary(self, features: slice | Flags) -> Summary:
        return Summary(
            self.sums[features] / np.maximum(self.counts[features], 1), self.squares[features]
        )


class LabelFit:
    """`labels` give the level of each cell."""

    def __init__(self, labels: list[Indices], nearness: Nearness | None) -> None:
        self.labels, self._nearness = labels, nearness
        self._searches: dict[bytes, TermSearch] = {}

    def search(self, counts: Floats) -> TermSearch:
        """Columns with the same gaps share their additive fit."""
        if (found := self._searches.get(key := counts.tobytes())) is None:
            found = TermSearch(self.labels, counts.astype(float), [np.arange(len(counts))])
            self._searches = {key: found}
        return found

    def of_values(self, sums: CellSums, column: int) -> Effects:
        search, summary = self.search(sums.counts[column]), sums.summary(slice(column, column + 1))
        index = search.additive.fitted(summary.means)[0]
        effects = Effects(search.additive.terms + _pieces(index, search.counts), search.counts)
        effects = search.with_slopes(effects, summary, index)
        return search.with_ids(search.with_crossings(effects, summary), summary)

    def of_features(self, sums: CellSums, features: slice, effects: Effects | None) -> Effects:
        """Go on from the `effects` of the column's values, if it has any."""
        search, summary = self.search(sums.counts[features.start]), sums.summary(features)
        return search.with_ids(search.with_crossings(effects or search.additive, summary), summary)

    def less_effects(
        self, features: PerBlock, sums: CellSums, models: list[Effects], groups: Any, blocks: Blocks
    ) -> tuple[PerBlock, Floats]:
        """Return the features less each column's effects, and each column's squares that are left.

        It fills in the leverage factors and the lack of fit of the features' `groups`.
        """
        (fits, leverages), misfits = np.empty((2, *sums.sums.shape)), np.empty(len(sums.sums))
        columns = groups["variable"].repeat(groups["size"])
        for column in np.unique(columns):
            summary = sums.summary(own := columns == column)
            fits[own], leverages[own] = sums.fit(models[column], own)
            plain = models[column].fitted(summary.means) if sums.weighted else fits[own]
            misfits[own] = self._lack_of_fit(models[column], summary, plain)
        left = blocks.keep(blocks.less("cells", features, fits))
        fourths = blocks.sums_by("cells", lambda b: np.square(b.weighed(np.square(left(b)))))[0]
        fourths, freedoms = fourths + 1e-20, np.maximum(1 - leverages, MIN_FREEDOM)
        starts = groups["size"].cumsum() - groups["size"]
        raised, plain = (
            np.add.reduceat(own.sum(axis=1), starts) for own in (fourths / freedoms, fourths)
        )
        groups["leverage_factor"] = raised / plain
        groups["lack_of_fit"] = np.add.reduceat(misfits, starts) / np.sqrt(groups["size"])
        squares = blocks.sum(lambda block: np.nansum(np.square(left(block)), axis=1, dtype=float))
        return left, np.asarray(np.bincount(columns, squares), float)

    def _lack_of_fit(self, effects: Effects, summary: Summary, fitted: Floats) -> Floats:
        """As a z-score. Where cells have several rows, their pure error bounds what was missed."""
        found, counts = self._of_neighbours(effects, summary, fitted), effects.counts
        n, n_cells = counts.sum(), np.count_nonzero(counts)
        if n - n_cells < MIN_PURE_FREEDOM or n_cells - effects.rank < 1:
            return found
        pure = np.maximum(summary.squares - summary.means**2 @ counts, 0) / (n - n_cells)
        total = np.maximum(summary.squares - fitted**2 @ counts, 1e-30) / (n - effects.rank)
        # The share of the residuals' variance that belongs to their cells, and its standard error.
        share = 1 - pure / total
        error = math.sqrt(2 / (n - n_cells) - 2 / (n - effects.rank))
        found = np.minimum(found, misfit_of_share(share + 2 * error, n))
        if 2 * n_cells < n:
            return np.asarray(found)
        # There is no room for the crossings that would hold it.
        return np.where(share > FAINT_TERM * error, misfit_of_share(share + error, n), found)

    def _of_neighbours(self, effects: Effects, summary: Summary, fitted: Floats) -> Floats:
        """Do the residuals of cells that share most of their labels go together?"""
        (left, right), roots = self._neighbours, np.sqrt(effects.counts)
        residuals, probes = (summary.means - fitted) * roots, effects.probes * roots
        variances = (summary.squares - fitted**2 @ effects.counts) / max(
            effects.counts.sum() - effects.rank, 1
        )
        products = residuals[:, left] * residuals[:, right]
        # The projection makes neighbours' residuals differ, which is added back.
        pulls = np.einsum("ij,ij->i", probes[:, left], probes[:, right])
        # Where the fit leaves the cells little, the error of that estimate is most of the noise.
        noise = 1 + pulls.var() * len(pulls)
        return np.asarray(
            (products.sum(axis=1) + pulls.sum() * variances)
            / np.sqrt(np.square(products).sum(axis=1) + noise * variances**2 + 1e-30)
        )

    @cached_property
    def _neighbours(self) -> Indices:
        """Pair each of the first cells with those that differ from it in the fewest labels.

        With under four labels, crossings of two hold all that neighbours could show.
        """
        size = min(len(self.labels[0]), MAX_CELLS)
        if len(self.labels) < 4 or size <= N_NEIGHBOURS:
            return np.zeros((2, 0), np.int64)
        shared = np.zeros((size, size), np.int16)
        for levels in self.labels:
            shared += np.equal.outer(*[levels[:size].astype(np.int16)] * 2)
        np.fill_diagonal(shared, -1)
        left, right = np.arange(size), np.argpartition(-shared, N_NEIGHBOURS)[:, :N_NEIGHBOURS].T
        pairs = np.unique(np.minimum(left, right) * size + np.maximum(left, right))
        found = np.array(np.divmod(pairs, size))
        return found[:, self._nearness.are_apart(*found)] if self._nearness else found


def _pieces(fit: Floats, counts: Floats) -> list[Term]:
    order, n = np.argsort(fit.round(9), kind="stable"), counts.sum()
    pieces = np.empty(len(fit), np.int64)
    pieces[order] = (
        (counts[order].cumsum() - counts[order] / 2)
        / (n + 1)
        * round(PIECES_PER_CUBE_ROOT * math.cbrt(n))
    )
    means = np.bincount(pieces, fit * counts) / np.maximum(np.bincount(pieces, counts), 1)
    return [Term(pieces), Term(pieces, (fit - means[pieces]).round(9))]
