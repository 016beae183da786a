"""Chooses columns for what they add to those already chosen, by forward selection.

Each step is a screen of the general test. Its features have been projected off those of the chosen
columns, on both sides. The target also offers its products with the chosen trends, which shows a
column that matters only beside those.
"""

import itertools
import math
from dataclasses import replace

import numpy as np

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import correlation_ratio
from fsic_fast._data._each_column import ColumnSource
from fsic_fast._general._blocks import OneBlock, constant
from fsic_fast._general._calls._candidates import Candidates
from fsic_fast._general._design import Design
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._sets import FeatureSet, new_groups
from fsic_fast._general._findings._strength import whitening
from fsic_fast._general._pipeline import ID_STEPS, Combination, Part, part_of
from fsic_fast._general._rows._independent import IndependentRows
from fsic_fast._general._sums._plain import Moments
from fsic_fast._typing import Floats, Floats32, Indices

# The share of the level for pairs of columns that show nothing alone.
PAIRS_SHARE = 0.2
# The first of these many chosen trends multiply the target, and pairs of the second many do too.
N_MODIFIERS, N_PAIRED_MODIFIERS = 12, 5
# Of a target with many classes, this many directions are multiplied.
N_DIRECTIONS = 3
# A feature that keeps less than this share of its variance only repeats the chosen ones.
LEFT_SHARE = 1e-4
# From this correlation of two chosen trends, the earlier is tested again.
NEAR_COPY = 0.9


def select_columns(
    source: ColumnSource,
    targets: list[ColumnSource],
    k: int | None,
    alpha: float,
    *,
    is_observed: bool,
) -> tuple[Indices, Floats, Floats]:
    """Return the chosen columns in their order, each one's ln p after Bonferroni's correction, and
    the share of the targets that it explains together with those before it.

    Each of the `targets` is one column. Neither they nor the `source` have a missing value.
    """
    with single_threaded_blas():
        search = _Search(Candidates.of(source, targets, is_observed=is_observed))
        chosen: dict[int, tuple[float, float]] = {}
        while len(chosen) < (k or math.inf) and search.is_open.any():
            places, log_pvalue = search.best_single()
            if log_pvalue > math.log(alpha) and len(chosen) + 2 <= (k or math.inf):
                pair, of_pair = search.best_pair()
                places, log_pvalue = (
                    (pair, of_pair) if of_pair <= math.log(alpha) else (places, log_pvalue)
                )
            if log_pvalue > math.log(alpha) and not k:
                break
            for place in places:
                column = search.choose(place)
                chosen[column] = min(log_pvalue, 0), search.explained()
                if log_pvalue <= math.log(alpha):
                    chosen.pop(search.superseded(alpha), None)
    others = (column for column in range(source.schema.width) if column not in chosen)
    chosen |= dict.fromkeys(
        list(others)[: (k or len(chosen)) - len(chosen)], (0, search.explained())
    )
    log_pvalues, explained = np.reshape(list(chosen.values()), (-1, 2)).T.astype(float)
    return np.array(list(chosen), np.int64), log_pvalues, explained


class _Search:
    """It holds both sides' features, less what the chosen columns explain of them."""

    def __init__(self, candidates: Candidates) -> None:
        self._candidates, x, y = candidates, candidates.x, candidates.y
        self._blocks = OneBlock(x.blocks.n_rows, None, None)
        self._whole = self._blocks.first(x.values)
        self._x, self._y = self._whole.copy(), self._blocks.first(y.values).copy()
        self._energies = x.by_group(np.einsum("ij,ij->i", self._x, self._x))
        self._basis = np.empty((0, self._blocks.n_rows), np.float32)
        self._chosen: list[int] = []
        self._trends: list[Floats32] = []
        self._inflation = candidates.inflation
        self.is_open = np.ones(len(candidates.columns), bool)

    def log_pvalues(self) -> Floats:
        """Test what each candidate adds."""
        x, inflation = self._left_of_x(), self._inflation[:, None]
        combination = Combination((x.n_variables, 1), _design(self._blocks, is_fitted=False))
        combination.add(self._part(x, self._left_of_y(), inflation))
        return combination.log_pvalue[:, 0]

    def explained(self) -> float:
        """Return the adjusted R² of the targets' scores or labels on the chosen features."""
        y, n = self._candidates.y, self._blocks.n_rows
        # Whole numbers that are also read as classes count as amounts.
        kind = Kind.TREND if (y.groups["kind"] == Kind.TREND).any() else Kind.LABELS
        is_main = (y.groups["kind"] == kind).repeat(y.sizes)
        left, whole = (
            np.square(own[is_main]).sum() for own in (self._y, self._blocks.first(y.values))
        )
        return correlation_ratio(max(1 - float(left / whole), 0), len(self._basis), n) ** 2

    def best_single(self) -> tuple[list[int], float]:
        places, log_pvalues = np.flatnonzero(self.is_open), self.log_pvalues()
        best = int(places[log_pvalues[places].argmin()])
        count = self._candidates.n_tested
        return [best], float(log_pvalues[best]) + math.log(count / (1 - PAIRS_SHARE))

    def best_pair(self) -> tuple[list[int], float]:
        """Test one column's trend times the target against another's trend."""
        x, columns = self._left_of_x(), self._candidates.columns
        places = np.flatnonzero(self.is_open & (x.groups["weight"][x.leading] > 0))
        trends, directions = self._x[x.starts[x.leading[places]]], self._directions()
        is_pair = columns[places, None] < columns[places]
        best: tuple[list[int], float] = [], 0.0
        for direction in directions if is_pair.any() else ():
            inflation = np.maximum.outer(*[self._inflation[places]] * 2)
            part = self._part(self._singles(trends * direction), self._singles(trends), inflation)
            log_pvalues = np.where(is_pair, part.log_pvalues, 0)
            pair = np.unravel_index(log_pvalues.argmin(), is_pair.shape)
            found = float(log_pvalues[pair]) + math.log(
                is_pair.sum() * len(directions) / PAIRS_SHARE
            )
            best = min(best, (places[list(pair)].tolist(), found), key=lambda own: own[1])
        return best

    def choose(self, place: int) -> int:
        """Take a candidate's features, and its trend's products, out of both sides."""
        x, columns = self._candidates.x, self._candidates.columns
        self.is_open &= columns != columns[place]
        if self._candidates.has_classes:  # Their runs are more often a way of storing them.
            self._inflation = np.ones(len(columns))
        own = self._whole[(x.groups["variable"] == place).repeat(x.sizes)]
        products = [own[0] * modifier for modifier in self._modifiers()]
        self._chosen.append(place)
        self._trends.append(own[0])
        new = np.vstack([own, *products])
        new -= new.mean(axis=1, keepdims=True)
        # The fit leaves half of the rows' freedom, in which to test.
        new = new[: max(self._blocks.n_rows // 2 - len(self._basis), 0)]
        scale = float(np.square(new).sum(axis=1).max(initial=0))
        for _ in range(2):  # The second pass removes what rounding left.
            new -= new @ self._basis.T @ self._basis
        variances, directions = np.linalg.eigh((new @ new.T).astype(float))
        is_new = variances > LEFT_SHARE * scale
        new = (directions[:, is_new] / np.sqrt(variances[is_new])).T.astype(np.float32) @ new
        self._basis = np.vstack([self._basis, new])
        for features in (self._x, self._y):
            features -= features @ new.T @ new
        return int(columns[place])

    def superseded(self, alpha: float) -> int:
        """Return the column of an earlier near-copy of the last choice, if it now adds nothing.

        A noisy copy may have come first by chance. Return −1 if there is none.
        """
        *earlier, last = self._trends
        likeness = [abs(float(own @ last)) / len(last) for own in earlier]
        if max(likeness, default=0) < NEAR_COPY:
            return -1
        place, x = self._chosen[int(np.argmax(likeness))], self._candidates.x
        own = x.select(np.flatnonzero(np.isin(x.groups["variable"], self._chosen)))
        search = _Search(self._candidates._replace(x=own))
        for other in self._chosen:
            if other != place:
                search.choose(other)
        if search.log_pvalues()[place] <= math.log(alpha):
            return -1
        del self._trends[self._chosen.index(place)]
        self._chosen.remove(place)
        return int(self._candidates.columns[place])

    def _modifiers(self) -> list[Floats32]:
        pairs = itertools.combinations(self._trends[:N_PAIRED_MODIFIERS], 2)
        return [*self._trends[:N_MODIFIERS], *(a * b for a, b in pairs)]

    def _directions(self) -> Floats32:
        """Return what is left of the target's score, or of its classes' main contrasts."""
        y = self._candidates.y
        own = self._y[y.features_of(int(y.leading[0]))]
        maps = whitening((own @ own.T).astype(float) / own.shape[1] + 1e-12, 0)[:, :N_DIRECTIONS]
        return np.asarray(maps.T.astype(np.float32) @ own)

    def _left_of_x(self) -> FeatureSet:
        x = self._candidates.x
        groups, energies = x.groups.copy(), x.by_group(np.einsum("ij,ij->i", self._x, self._x))
        groups["weight"] *= energies > LEFT_SHARE * self._energies
        return replace(x, blocks=self._blocks, values=constant(self._x), groups=groups)

    def _left_of_y(self) -> FeatureSet:
        """The products come first, as singles do, and together weigh as much as the target."""
        y, values = self._candidates.y, self._y
        groups = y.groups
        if products := [a * b for a in self._directions() for b in self._modifiers()]:
            own = self._singles(np.array(products))
            own.groups["variable"], own.groups["kind"] = 0, Kind.INTERACTION
            own.groups["weight"] = min(1 / len(products), 0.9 * groups["weight"].max())
            values = np.vstack([self._blocks.first(own.values), values])
            groups = np.concatenate([own.groups, groups])
        return replace(y, blocks=self._blocks, values=constant(values), groups=groups)

    def _singles(self, values: Floats32) -> FeatureSet:
        groups = new_groups(len(values), kind=Kind.TREND, weight=1, variable=np.arange(len(values)))
        centred = constant(values - values.mean(axis=1, keepdims=True))
        return FeatureSet(self._blocks, centred, groups, len(values), None)

    def _part(self, x: FeatureSet, y: FeatureSet, inflation: Floats) -> Part:
        n, design = self._blocks.n_rows, _design(self._blocks, is_fitted=bool(self._trends))
        for side in (x, y):
            side.groups["leverage_factor"] = n / (n - len(self._basis))
            side.groups["n_values"][: len(side.groups) * bool(self._trends)] = np.inf
        left, right = (design.model.spectrum(Moments(side)) for side in (x, y))
        return part_of(ID_STEPS[0], left, right, design, inflation)


def _design(blocks: OneBlock, *, is_fitted: bool) -> Design:
    return Design(blocks, IndependentRows(is_fitted=is_fitted), None)
