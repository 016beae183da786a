"""The general test in plain NumPy, with every option. It is the reference for the compiled kernels.

    columns ─► `SideFeatures`: bins, features, less what is given ─► `Cells`: sums
            ─► `CellNull`: each cell's variance ─► `log_pvalues` ─► `Combination`: one p-value

A single test has one variable a side, and a screen has many. Both run the same `steps`.
"""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._core._cells import harmonic_tails
from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._general._adjustment._doubts import discounted
from fsic_fast._general._blocks import OneBlock
from fsic_fast._general._design import Design
from fsic_fast._general._features._joint import MAX_SCORES
from fsic_fast._general._features._sets import FeatureSet
from fsic_fast._general._rows._model import BandedCells, Spectrum
from fsic_fast._general._rows._null import CellNull
from fsic_fast._general._side import SideFeatures
from fsic_fast._general._sums._plain import Cells, Moments
from fsic_fast._general._tail._cells import (
    by_variables,
    cell_weights,
    log_inverse_sums,
    log_pvalues,
)
from fsic_fast._typing import Flags, Floats

# The weight of a correlation that varies with what is given, beside 1 for the smooth features.
# Without it, such a correlation is found less often, by up to 0.58.
MODIFIED_WEIGHT = 0.08
# Beyond these rows, the arithmetic of a step outweighs its overhead.
MAX_ROWS_WITH_DETAIL = 5000


class Selection(Enum):
    """Which of a side's features a step takes."""

    LEVELS = "the smooth features"
    INNOVATIONS = "those of what is new in each row"
    WITH_DETAIL = "the innovations, and the detail of each column"
    DETAIL = "that detail alone"
    PRODUCTS = "the products of two columns"
    LEADING = "the leading group of the innovations"
    MODIFIED = "the leading group of the levels, times functions of what is given"
    LEADING_LEVEL = "that group alone"


class Step(NamedTuple):
    x: Selection
    y: Selection
    weight: float
    lag: int = 0


# Whole numbers that are read as labels get only this step.
ID_STEPS = [Step(Selection.LEVELS, Selection.LEVELS, 1)]


def steps(design: Design, *, is_screen: bool) -> list[Step]:
    """List the grids of cells that a test looks at. The first has the levels, at the lag 0."""
    lags, share = sorted(design.model.lags, key=abs), design.model.innovation_share
    found = [
        Step(features, features, weight / len(lags), lag)
        for features, weight in ((Selection.LEVELS, 1 - share), (Selection.INNOVATIONS, share))
        for lag in lags
        if weight
    ]
    # Fine features get no lag. A short test takes the detail along, to spare the overhead of two
    # steps. Any other takes it apart, to spare a copy. The cells and their weights are the same.
    fine = [] if is_screen else [Selection.PRODUCTS]
    if is_screen or design.blocks.n_rows > MAX_ROWS_WITH_DETAIL:
        fine.append(Selection.DETAIL)
    else:
        place = len(lags) if share else 0
        found[place] = found[place]._replace(x=Selection.WITH_DETAIL, y=Selection.WITH_DETAIL)
    for own in fine:
        sides = (own, Selection.LEADING), (Selection.LEADING, own)
        found += [Step(*both, 1 / len(lags)) for both in sides]
    if not is_screen and design.control and design.control.modifiers:
        found.append(Step(Selection.MODIFIED, Selection.LEADING_LEVEL, MODIFIED_WEIGHT))
    return found


class Spectra:
    """A side as the model of the rows sees it in each step. What has no lag is kept."""

    def __init__(self, side: SideFeatures, design: Design) -> None:
        self.side, self.design = side, design
        self._kept: dict[Selection, Spectrum | None] = {}

    def of(self, features: Selection, lag: int = 0, *, is_y: bool = False) -> Spectrum | None:
        """Return None if the side has no such features."""
        if not lag and features in self._kept:
            return self._kept[features]
        own = self._features(features)
        if own and lag:
            return self.design.model.spectrum(Moments(lagged(own, self.design, lag, is_y=is_y)))
        self._kept[features] = self.design.model.spectrum(Moments(own)) if own else None
        return self._kept[features]

    def forget(self) -> None:
        self._kept.clear()

    def _features(self, features: Selection) -> FeatureSet | None:
        side, design = self.side, self.design
        match features:
            case Selection.LEVELS:
                return side.levels
            case Selection.INNOVATIONS:
                return side.innovations
            case Selection.DETAIL:
                return side.detail()
            case Selection.WITH_DETAIL:
                if not (detail := side.detail()):
                    return side.innovations
                # The step has only the innovations' share of the weight.
                detail.groups["weight"] /= design.model.innovation_share or 1
                return side.innovations.beside(detail)
            case Selection.PRODUCTS:
                return side.products()
            case Selection.LEADING:
                return side.innovations.select(side.innovations.leading)
        leading = side.levels.select(side.levels.leading)
        leading.groups["weight"] = leading.groups["weight"] > 0
        if (
            features is Selection.MODIFIED
            and design.control
            and (modifiers := design.control.modifiers)
        ):
            return leading.times(
                modifiers, max(2 * MAX_SCORES // len(design.blocks.first(modifiers)), 1)
            )
        return leading


def paired_rows(n: int, lag: int, *, is_y: bool) -> slice:
    """At a positive lag, each row of x is paired with a later one of y."""
    return slice(0, n - abs(lag)) if (lag > 0) != is_y else slice(abs(lag), n)


def lagged(features: FeatureSet, design: Design, lag: int, *, is_y: bool) -> FeatureSet:
    if not lag:
        return features
    n, block = design.blocks.n_rows, next(iter(design.blocks))
    early, own = paired_rows(n, lag, is_y=False), paired_rows(n, lag, is_y=is_y)
    codes = block.strata.codes[early] if design.control else None
    weights = None if block.weights is None else block.weights[own]
    return features.in_rows(own, OneBlock(n - abs(lag), codes, None, weights=weights))


@dataclass(eq=False)
class Part:
    """The cells of one step."""

    step: Step
    null: CellNull

    @property
    def cells(self) -> Cells:
        return self.null.grid.cells

    @cached_property
    def log_pvalues_if_well_fitted(self) -> Floats:
        return log_pvalues(self.null)

    @cached_property
    def log_pvalues(self) -> Floats:
        cells, plain = self.cells, self.log_pvalues_if_well_fitted
        x, y = (side.features.groups["lack_of_fit"] for side in (cells.x, cells.y))
        found = discounted(plain, x, y, cells.blocks.n_rows)
        return plain if found is None else found

    @cached_property
    def weights(self) -> Floats:
        return cell_weights(self.cells)

    @cached_property
    def log_inverse_sums(self) -> Floats:
        return log_inverse_sums(self.cells, self.weights, self.log_pvalues)

    @property
    def is_fine(self) -> bool:
        """Whether its evidence is for a pattern that the smooth features cannot describe."""
        if self.step.x is not Selection.WITH_DETAIL:
            return self.step.x is not self.step.y
        scores = np.log(self.weights + 1e-300) - self.log_pvalues * (self.weights > 0)
        i, j = np.unravel_index(scores.argmax(), scores.shape)
        return bool(self.cells.x.features.roles[0][i] or self.cells.y.features.roles[0][j])


def part_of(
    step: Step, x: Spectrum, y: Spectrum, design: Design, inflation: Floats | float = 1.0
) -> Part:
    """The `inflation` that the rows showed is one factor, or one for each pair of variables."""
    grid = BandedCells(x, y, has_exact_strata=bool(design.control and design.control.is_exact))
    factors = grid.cells.of_variables(inflation) if isinstance(inflation, np.ndarray) else inflation
    is_adjusted = design.control is not None or design.blocks.is_weighted
    return Part(step, CellNull(grid, design.model, is_adjusted, factors))


class Combination:
    """The weighted harmonic mean of all cells' p-values so far, for each pair of variables."""

    def __init__(self, shape: tuple[int, int], design: Design, *, is_of_ids: bool = False) -> None:
        # ln Σ weight/p over all cells, and what it would be if the fit could be trusted.
        self._log_sums, self._if_well_fitted = np.full((2, *shape), -np.inf)
        # Σ weight and Σ weight·ln weight.
        self._weights, self._weighted_logs = np.zeros((2, *shape))
        # The strongest step among the levels and among all, and their lags.
        self._strongest, self._lags = np.full((2, *shape), -np.inf), np.zeros((2, *shape), np.int32)
        self._is_fine = np.zeros(shape, bool)
        # The levels and the innovations overlap so much that they count as one.
        share = design.model.innovation_share * (not is_of_ids)
        self._of_levels = {Selection.LEVELS, *([] if share else [Selection.WITH_DETAIL])}
        self._overlap = -share * math.log(share) - (1 - share) * math.log(1 - share) if share else 0

    def add(self, part: Part, tile: Any = ...) -> tuple[Flags, Flags]:
        """Return where this part is now the strongest among the levels, and among all."""
        step, cells, weights = part.step, part.cells, part.weights * part.step.weight
        log_sums = plain = part.log_inverse_sums + math.log(step.weight)
        self._log_sums[tile] = np.logaddexp(self._log_sums[tile], log_sums)
        if part.log_pvalues is not part.log_pvalues_if_well_fitted:
            plain = log_inverse_sums(cells, weights, part.log_pvalues_if_well_fitted)
        self._if_well_fitted[tile] = np.logaddexp(self._if_well_fitted[tile], plain)
        self._weights[tile] += by_variables(cells, weights)
        self._weighted_logs[tile] += by_variables(cells, weights * np.log(weights + 1e-300))

        leads = []
        for strongest, lags, counts in zip(
            self._strongest, self._lags, (step.x in self._of_levels, True), strict=True
        ):
            leads.append(counts & (log_sums > strongest[tile]))
            strongest[tile] = np.where(leads[-1], log_sums, strongest[tile])
            lags[tile] = np.where(leads[-1], step.lag, lags[tile])
        self._is_fine[tile] = np.where(leads[1], part.is_fine, self._is_fine[tile])
        return leads[0], leads[1]

    @property
    def total_weight(self) -> Floats:
        return np.asarray(self._weights + 1e-300)

    @cached_property
    def _log_weights(self) -> Floats:
        return np.log(self.total_weight)

    @cached_property
    def statistic(self) -> Floats:
        """Minus the logarithm of the harmonic mean."""
        return np.asarray(np.maximum(self._log_sums - self._log_weights, 0) * (self._weights > 0))

    def _tail(self, log_sums: Floats) -> Floats:
        entropy = self._log_weights - self._weighted_logs / self.total_weight - self._overlap
        statistic = np.maximum(log_sums - self._log_weights, 0) * (self._weights > 0)
        return harmonic_tails(statistic, np.maximum(entropy, 0))

    @cached_property
    def log_pvalue(self) -> Floats:
        return self._tail(self._log_sums)

    def log_pvalue_if_well_fitted(self) -> Floats:
        is_same = np.array_equal(self._if_well_fitted, self._log_sums)
        return self.log_pvalue if is_same else self._tail(self._if_well_fitted)

    def levels_describe(self) -> Flags:
        """Prefer the levels, which users know, unless they miss the dependence, its lag or form."""
        # Alone, the levels would have all the weight.
        is_clear = self._tail(self._strongest[0] + self._overlap) <= math.log(SIGNIFICANCE)
        return np.asarray(is_clear & (self._lags[0] == self._lags[1]) & ~self._is_fine)
