"""Runs the steps of the general test on tiles of pairs of columns."""

import itertools
import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._effects import SIGNIFICANCE, rare_below, shrink_by_pvalues, tile_effects
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._data._progress import tracked
from fsic_fast._general._bins._census import LabelCensus
from fsic_fast._general._blocks import Block, PerBlock
from fsic_fast._general._design import Design
from fsic_fast._general._features._coarse import N_SMOOTH
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._findings._explained import ratios_of_sides
from fsic_fast._general._pipeline import (
    ID_STEPS,
    Combination,
    Part,
    Selection,
    Spectra,
    Step,
    part_of,
    steps,
)
from fsic_fast._general._rows._model import Spectrum
from fsic_fast._general._side import Columns, SideFeatures
from fsic_fast._general._sums._plain import Moments
from fsic_fast._general._tail._pairs import Outcomes, block_at
from fsic_fast._typing import Flags, Floats, Indices

# The smooth features of a panel of columns, such that a tile's products run at speed.
PANEL_FEATURES = 384
# How a step describes a pair.
_DESCRIPTION = np.dtype(
    [("effect_size", float), ("direction", np.int8), ("lag", np.int32), ("is_of_innovations", bool)]
)


class ColumnPanel(NamedTuple):
    """Some usable columns of one side, at `places` in the result."""

    places: Indices
    spectra: Spectra
    has_order: Flags


def column_panels(
    columns: list[PerBlock], census: list[Any], reasons: dict[int, str], design: Design
) -> list[ColumnPanel]:
    usable = np.array([place for place in range(len(columns)) if place not in reasons], np.int64)
    has_order = np.array(
        [not isinstance(census[p], LabelCensus) or census[p].is_ordered for p in usable], bool
    )
    n_labels = np.array(
        [
            0 if own else np.count_nonzero(census[p].counts)
            for p, own in zip(usable, has_order, strict=True)
        ]
    )
    numbers = np.cumsum(np.maximum(n_labels, N_SMOOTH)) // PANEL_FEATURES
    panels = []
    for number in np.unique(numbers):
        places = usable[is_own := numbers == number]

        def values(block: Block, places: Any = places) -> Floats:
            return np.array([columns[place](block) for place in places])

        with single_threaded_blas():
            own = Columns(design.blocks.keep(values), n_labels[is_own] > 2)
            side = SideFeatures(own, design, together=False)
        panels.append(ColumnPanel(places, Spectra(side, design), n_labels[is_own] <= 2))
    return panels


class SteppedScreen:
    """With one list of panels, x is tested against itself.

    If the plain test may serve, `n_checked` columns share the level of the check of their rows.
    """

    def __init__(
        self,
        panels: list[list[ColumnPanel]],
        shape: tuple[int, int],
        design: Design,
        inflation: Floats | float = 1.0,
        *,
        n_checked: int = 0,
        is_of_ids: bool = False,
    ) -> None:
        self._panels, self._design, self._n_checked = panels, design, n_checked
        self._steps = ID_STEPS if is_of_ids else steps(design, is_screen=True)
        self._observed = inflation
        # Where rows depend on one another, the p-value is not final. Such pairs are all measured,
        # and their sizes are not shrunk, as in the compiled screen.
        self._is_raw = np.broadcast_to(np.greater(inflation, 1), shape)
        self.combination = Combination(shape, design, is_of_ids=is_of_ids)
        # Each pair's rows, and those over its effective rows by the model.
        self.n_samples, self.inflation = np.zeros(shape, np.int64), np.ones(shape)
        # The weight of those rows, and their number over the effective one by the weights.
        self._weight, self.design_effect = np.ones((2, *shape))
        # The second marks the pairs whose rows look independent, which the plain screen serves.
        self.is_tested, self.is_plain, self.is_of_innovations = np.zeros((3, *shape), bool)
        # By the strongest step among the levels, and by the strongest of all.
        self._descriptions = np.zeros((2, *shape), _DESCRIPTION)

    def run(self, n_threads: int, progress: bool) -> Outcomes:
        left, right = self._panels[0], self._panels[-1]
        tiles = [
            (i, j)
            for i, j in itertools.product(range(len(left)), range(len(right)))
            if i <= j or left is not right
        ]

        def work() -> Iterator[None]:
            for step in self._steps:
                x = [panel.spectra.of(step.x, step.lag) for panel in left]
                y = [panel.spectra.of(step.y, step.lag, is_y=True) for panel in right]
                yield from map_in_order(partial(self._add, step, x, y), tiles, n_threads)
                if self.is_plain[self.is_tested].all():
                    return
                for panel in (*left, *right) if step.x is step.y else ():
                    panel.spectra.forget()

        with single_threaded_blas():
            for _ in tracked(work(), progress, "tile", len(tiles) * len(self._steps)):
                pass
        return self._outcomes()

    def _add(
        self, step: Step, x: list[Spectrum | None], y: list[Spectrum | None], tile: tuple[int, int]
    ) -> None:
        left, right = self._panels[0][tile[0]], self._panels[-1][tile[1]]
        places, is_first = (
            block_at(left.places, right.places),
            step.x is Selection.LEVELS and not step.lag,
        )
        if not is_first and self.is_plain[places].all():
            return
        if not ((own := x[tile[0]]) and (other := y[tile[1]])):
            return
        with single_threaded_blas():
            observed = self._observed[places] if isinstance(self._observed, np.ndarray) else 1.0
            part = part_of(step, own, other, self._design, observed)
            if is_first:
                self._survey(left, right, part)
            if not self.is_plain[places].all():
                self._describe(left, right, part, self.combination.add(part, places))

    def _survey(self, left: ColumnPanel, right: ColumnPanel, part: Part) -> None:
        places, n_shared = block_at(left.places, right.places), part.cells.n_shared
        varies = np.outer(left.spectra.side.varies, right.spectra.side.varies)
        self.is_tested[places], self.n_samples[places] = varies & (n_shared >= MIN_ROWS), n_shared
        self._weight[places] = part.cells.weight
        self.design_effect[places] = part.null.grid.weighting.design_effect
        if not self._design.model.are_rows_independent:
            leading = np.ix_(part.cells.x.features.leading, part.cells.y.features.leading)
            self.inflation[places] = part.null.grid.inflation[leading]
        if self._n_checked:
            self.is_plain[places] = part.null.look_independent(self._n_checked)
            if left is right:  # A column is like itself.
                self.is_plain[left.places, left.places] = True

    def _describe(
        self, left: ColumnPanel, right: ColumnPanel, part: Part, leads: tuple[Flags, Flags]
    ) -> None:
        places = block_at(left.places, right.places)
        is_wanted = (
            (leads[0] | leads[1])
            & ~self.is_plain[places]
            & ((part.log_inverse_sums > -math.log(SIGNIFICANCE)) | self._is_raw[places])
        )
        if not is_wanted.any():
            return
        new = np.zeros(is_wanted.shape, _DESCRIPTION)
        if part.step.x is part.step.y:
            new["effect_size"], direction = _smooth_effects(part, is_wanted)
            new["direction"] = direction * np.outer(left.has_order, right.has_order)
        else:
            new["effect_size"] = _detail_effects(part)
        new["lag"], new["is_of_innovations"] = part.step.lag, part.step.x is Selection.INNOVATIONS
        for descriptions, own in zip(self._descriptions, leads, strict=True):
            descriptions[places] = np.where(own & is_wanted, new, descriptions[places])

    def _ratios(self, log_pvalue: Floats, lag: NDArray[np.int32]) -> Floats:
        """Measure each finding both ways, in the step that describes it. The third matrix has the
        least effect size that those allow."""
        forward, reverse, least = matrices = np.zeros((3, *lag.shape))
        is_found = (log_pvalue <= math.log(SIGNIFICANCE)) & ~self.is_plain
        is_found = np.triu(is_found, 1) if len(self._panels) == 1 else is_found
        settings = 2 * lag + self.is_of_innovations
        for left, right in itertools.product(self._panels[0], self._panels[-1]):
            tile, x, y = np.ix_(left.places, right.places), left.spectra.side, right.spectra.side
            for setting in np.unique(settings[tile][is_found[tile]]).tolist():
                (own_lag, is_new), (i, j) = (
                    divmod(setting, 2),
                    np.nonzero(is_found[tile] & (settings[tile] == setting)),
                )
                pairs = left.places[i], right.places[j]
                share = 1 - abs(own_lag) / self.n_samples[pairs]
                n = share * self.n_samples[pairs] / self.design_effect[pairs]
                rows = share * self._weight[pairs], n if is_new else n / self.inflation[pairs]
                with single_threaded_blas():
                    forward[pairs], by_x = ratios_of_sides(
                        x, y, (i, j), rows, of_innovations=is_new, lag=own_lag
                    )
                    reverse[pairs], by_y = ratios_of_sides(
                        y, x, (j, i), rows, of_innovations=is_new, lag=-own_lag
                    )
                least[pairs] = np.maximum(by_x, by_y)
        for matrix in matrices:
            shrink_by_pvalues(matrix, log_pvalue)
        return matrices

    def _outcomes(self) -> Outcomes:
        log_pvalue = np.where(self.is_tested, self.combination.log_pvalue, np.nan)
        of_sizes = np.where(self._is_raw & self.is_tested, -np.inf, log_pvalue)
        found = np.where(
            self.combination.levels_describe(), self._descriptions[0], self._descriptions[1]
        )
        effect_size, direction, lag, self.is_of_innovations = (
            found[name].copy() for name in _DESCRIPTION.names or ()
        )
        shrink_by_pvalues(effect_size, of_sizes)
        forward, reverse, least = self._ratios(of_sizes, lag)
        outcomes = Outcomes(
            log_pvalue,
            np.maximum(effect_size, least),
            direction * (effect_size > 0),
            self.n_samples,
            lag * (effect_size > 0),
            forward,
            reverse,
        )
        if len(self._panels) == 1:
            is_lower = np.tri(len(log_pvalue), k=-1, dtype=bool)
            np.copyto(outcomes.ratio, outcomes.reverse_ratio.T, where=is_lower)
            np.fill_diagonal(outcomes.ratio, np.nan)
            outcomes.reverse_ratio[:] = outcomes.ratio.T
            matrices: list[NDArray[Any]] = [
                *outcomes[:5],
                self.is_plain,
                self.is_of_innovations,
                self.inflation,
                self.design_effect,
            ]
            for matrix in matrices:
                np.copyto(matrix, -matrix.T if matrix is outcomes.lag else matrix.T, where=is_lower)
                if not any(matrix is own for own in (self.n_samples, *matrices[-2:])):
                    np.fill_diagonal(matrix, np.nan if matrix.dtype.kind == "f" else 0)
        return outcomes


def _smooth_effects(part: Part, is_wanted: Flags) -> tuple[Floats, NDArray[np.int8]]:
    cells, n = part.cells, part.cells.blocks.n_rows
    (left, x_layout), (right, y_layout) = _layout(cells.x), _layout(cells.y)
    worth = part.null.grid.row_worth[np.ix_(cells.x.features.leading, cells.y.features.leading)]
    return tile_effects(
        cells.cross * np.outer(left, right) / n,
        # Features have the variance 1 over all rows, with 0 in the missing ones.
        n / cells.weight,
        np.maximum(cells.n_shared * worth, 2),
        is_wanted.view(np.uint8),
        x_layout,
        y_layout,
    )


def _layout(side: Moments) -> tuple[Floats, Floats]:
    """Return each feature's scale, and the columns' layout for `tile_effects`."""
    features, groups = side.features, side.features.groups
    is_label, n = groups["kind"] == Kind.LABELS, side.n_present[groups["variable"]]
    # A feature rests on about n/kurtosis rows. Labels are scaled already.
    n_rows = side.n_rows / (side.kurtosis + 1e-30)
    scales = np.sqrt(np.minimum(n_rows / rare_below(side.n_rows, N_SMOOTH), 1) * n / side.energy)
    scales = np.where(is_label, 1, scales * (groups["weight"] > 0))
    ranks = np.bincount(
        groups["variable"], np.where(is_label, side.energy / n, groups["weight"] > 0)
    )
    firsts = np.unique(groups["variable"], return_index=True)[1]
    counts = np.bincount(groups["variable"], features.sizes)
    layout = np.array([features.starts[firsts], counts, ranks, is_label[firsts]], float)
    return np.repeat(scales, features.sizes), layout


def _detail_effects(part: Part) -> Floats:
    """The squared correlations of a group's features add up, less what chance gives each."""
    cells, (x, y) = part.cells, (part.cells.x.features, part.cells.y.features)
    spreads = np.outer(cells.x.energy / x.sizes, cells.y.energy / y.sizes) * np.square(
        cells.overlap
    )
    squares = np.maximum(cells.values - part.null.means, 0) / np.maximum(spreads, 1e-30)
    # With something given, a column has two groups of detail, which may well show the same wave.
    largest, pairs = (
        np.zeros(cells.n_shared.shape),
        np.ix_(x.groups["variable"], y.groups["variable"]),
    )
    np.maximum.at(largest, pairs, squares * (part.weights > 0))
    return np.sqrt(np.minimum(largest, 1))
