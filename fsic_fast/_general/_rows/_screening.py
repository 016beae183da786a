"""Every pair of columns under a design: tiles of cells add up to each pair's outcome."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._blas import single_threaded_blas
from fsic_fast._core._cells import harmonic_tails
from fsic_fast._core._effects import SIGNIFICANCE, rare_below, shrink_by_pvalues, tile_effects
from fsic_fast._core._threads import map_in_order
from fsic_fast._data._pair import MIN_ROWS
from fsic_fast._data._progress import tracked
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._lines import Columns
from fsic_fast._general._rows._design import Design, Versions
from fsic_fast._general._rows._line_cells import Cells, Profile
from fsic_fast._general._tail._pairs import Outcomes, block_at
from fsic_fast._typing import Flags, Floats

# The lines of a numeric column, and of a panel of columns.
DEPTH, PANEL_LINES = 3, 384


class Panel:
    """Some usable columns of one side, at `places` in the result."""

    def __init__(self, places: list[int], coded: list["Coded"], design: Design) -> None:
        self.places = np.array(places)
        values, is_label, self.has_order = (np.array(part) for part in zip(*coded, strict=True))
        self.versions = Versions(Columns.of(values, is_label), design, DEPTH)


# A column's values, whether they are over two labels, and whether they have an order.
Coded = tuple[Floats, bool, bool]


class Screening:
    """The evidence for each pair so far, and the effect in the version and lag that lead."""

    def __init__(self, shape: tuple[int, int], design: Design) -> None:
        self.design = design
        # The second leaves out the cells in which both columns still follow what is given.
        self.log_inverse_p, self.trusted, self.strongest = np.full((3, *shape), -np.inf)
        self.entropy, self.effect_size = np.zeros((2, *shape))
        self.n_samples, self.lag = np.zeros(shape, np.int64), np.zeros(shape, np.int32)
        self.direction = np.zeros(shape, np.int8)
        self.is_tested, self.is_plain, self.are_levels_clear, self.is_of_innovations = np.zeros(
            (4, *shape), bool
        )

    def add(self, x: Panel, y: Panel, cells: Cells, version: int, lag: int) -> None:
        design, tile = self.design, block_at(x.places, y.places)
        left, right = cells.x.groups, cells.y.groups
        if version == lag == 0:
            varies = np.outer(left.by_owner(left.weights) > 0, right.by_owner(right.weights) > 0)
            self.is_tested[tile] = varies & (cells.n_shared >= MIN_ROWS)
            self.n_samples[tile] = cells.n_shared
            self.entropy[tile] = design.entropy + np.add.outer(left.entropies, right.entropies)
            if design.may_be_plain:
                self.is_plain[tile] = cells.look_independent(sum(self.is_plain.shape))
        if version == lag == 0 and x is y:
            self.is_plain[x.places, x.places] = design.may_be_plain  # a column is like itself
        if self.is_plain[tile].all():
            return
        log_inverse_p = cells.log_inverse_p - math.log(len(design.model.lags))
        share = design.shares[version]
        self.log_inverse_p[tile] = np.logaddexp(
            self.log_inverse_p[tile], log_inverse_p + math.log(share)
        )
        if design.control and design.control.width:
            trusted = cells.trusted_evidence() + math.log(share / len(design.model.lags))
            self.trusted[tile] = np.logaddexp(self.trusted[tile], trusted)

        # As in `independence_test`, clear levels are described, unless they point to another lag.
        leads = (log_inverse_p > self.strongest[tile]) & (log_inverse_p > -math.log(SIGNIFICANCE))
        self.strongest[tile] = np.maximum(self.strongest[tile], log_inverse_p)
        if version:
            leads &= ~(self.are_levels_clear[tile] & (self.lag[tile] == lag))
        else:
            entropy = design.entropy + np.add.outer(left.entropies, right.entropies)
            self.are_levels_clear[tile] |= log_inverse_p > np.log(1 / SIGNIFICANCE + 2 * entropy)
        leads &= ~self.is_plain[tile]
        if leads.any():
            size, direction = _effects(cells, leads)
            direction *= np.outer(x.has_order, y.has_order)
            for matrix, new in (
                (self.effect_size, size),
                (self.direction, direction),
                (self.lag, lag),
                (self.is_of_innovations, bool(version)),
            ):
                matrix[tile] = np.where(leads, new, matrix[tile])

    def finish(self, is_symmetric: bool) -> Outcomes:
        log_pvalue = harmonic_tails(np.maximum(self.log_inverse_p, 0), self.entropy)
        log_pvalue[~self.is_tested] = np.nan
        shrink_by_pvalues(self.effect_size, log_pvalue)
        self.direction *= self.effect_size > 0
        self.lag *= self.effect_size > 0
        outcomes = Outcomes(log_pvalue, self.effect_size, self.direction, self.n_samples, self.lag)
        if is_symmetric:
            is_lower = np.tri(len(log_pvalue), k=-1, dtype=bool)
            for matrix in cast(list[NDArray[Any]], [*outcomes, self.is_plain]):
                np.copyto(matrix, -matrix.T if matrix is self.lag else matrix.T, where=is_lower)
                if matrix is not self.n_samples:
                    np.fill_diagonal(matrix, np.nan if matrix.dtype.kind == "f" else 0)
        return outcomes


def screen_panels(
    panels: list[list[Panel]], screening: Screening, n_threads: int, progress: bool
) -> None:
    design, left, right = screening.design, panels[0], panels[-1]
    tiles = list(itertools.product(range(len(left)), range(len(right))))
    tiles = [(i, j) for i, j in tiles if i <= j or left is not right]

    def steps() -> Iterator[None]:
        for version in range(len(design.shares)):
            if version and screening.is_plain[screening.is_tested].all():
                return
            lines = [[panel.versions.lines(version) for panel in side] for side in panels]
            # Lag 0 comes first, as it tells which pairs are tested.
            for lag in sorted(design.model.lags, key=abs):
                x = [design.profile(own, 0, lag) for own in lines[0]]
                is_same = left is right and not lag
                y = x if is_same else [design.profile(own, 1, lag) for own in lines[-1]]

                def add(tile: tuple[int, int]) -> None:
                    i, j = tile
                    with single_threaded_blas():
                        screening.add(left[i], right[j], Cells(x[i], y[j]), version, lag)  # noqa: B023

                yield from map_in_order(add, tiles, n_threads)

    for _ in tracked(
        steps(), progress, "tile", len(tiles) * len(design.shares) * len(design.model.lags)
    ):
        pass


def _effects(cells: Cells, is_wanted: Flags) -> tuple[Floats, NDArray[np.int8]]:
    x, y = cells.x, cells.y
    firsts = np.ix_(x.groups.owner_starts, y.groups.owner_starts)
    (left, x_layout), (right, y_layout) = _layout(x), _layout(y)
    correlations = cells.cross * np.outer(left, right) / x.n_rows
    # Lines have variance 1 over all rows, with 0 in the missing ones.
    scales = x.n_rows / np.maximum(cells.n_shared, 1)
    effective_rows = np.maximum(cells.n_shared / cells.inflation[firsts], 2)
    return tile_effects(
        correlations, scales, effective_rows, is_wanted.view(np.uint8), x_layout, y_layout
    )


def _layout(side: Profile) -> tuple[Floats, Floats]:
    """Return each line's scale, and the columns' layout for `tile_effects`."""
    groups = side.groups
    is_label = groups.kinds == Kind.LABELS
    n = side.n_rows if side.present is None else side.present.sum(axis=1)[groups.owners]
    # A feature rests on about n/kurtosis rows. Labels are scaled already.
    n_rows = side.n_rows / (side.kurtosis + 1e-30)
    scales = np.sqrt(np.minimum(n_rows / rare_below(side.n_rows, DEPTH), 1) * n / side.energy)
    scales = np.where(is_label, 1, scales * (groups.weights > 0))
    ranks = groups.by_owner(np.where(is_label, side.energy / n, groups.weights > 0))
    starts = groups.starts[groups.owner_starts]
    layout = np.array([starts, groups.by_owner(groups.sizes), ranks, is_label[groups.owner_starts]])
    return np.repeat(scales, groups.sizes), layout.astype(float)
