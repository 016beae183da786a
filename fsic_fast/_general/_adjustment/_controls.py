"""What is controlled for: labels as exact strata or as fixed effects, and numbers by a fit."""

import functools
from dataclasses import dataclass

import numpy as np

from fsic_fast._data._given import Given
from fsic_fast._data._outliers import far_cells, scaled
from fsic_fast._data._pair import TooFewRowsError, check_enough_rows
from fsic_fast._data._strata import Strata, by_first_row, crossed
from fsic_fast._general._adjustment._fit import ROUNDING_SHARE, NumberFit
from fsic_fast._general._adjustment._labels import LabelFit
from fsic_fast._general._adjustment._layout import GivenLayout, in_order
from fsic_fast._general._adjustment._neighbours import Nearness
from fsic_fast._general._adjustment._regression import warped
from fsic_fast._general._blocks import Block, Blocks, OneBlock, PerBlock, constant
from fsic_fast._typing import Floats, Floats32, Indices

# A correlation may vary with up to this many given numbers, or strata.
MAX_MODIFIERS = 16
SEASON = "the season"


@dataclass(frozen=True, eq=False)
class Control:
    """`given`, and the phase of a season. Their strata are those of the `blocks`."""

    names: tuple[str, ...]
    blocks: Blocks
    # For rows in memory. A row that misses a given value must miss all values.
    given: Given | None = None
    layout: GivenLayout | None = None
    # The first serves numbers, beside any labels. The second serves labels that are not crossed.
    fit: NumberFit | None = None
    label_fit: LabelFit | None = None

    def __post_init__(self) -> None:
        if len(self.blocks.sizes["strata"]) == self.blocks.n_rows:
            raise TooFewRowsError(
                "no two rows agree in all the given labels, so none can be compared. Give fewer, "
                "or pass a unit's label as Groups"
            )

    @property
    def is_exact(self) -> bool:
        """Whether the strata are all that is given."""
        return not (self.fit or self.label_fit)

    def less_strata(self, values: PerBlock) -> PerBlock:
        """Return columns less the means of their strata; 0 where that leaves only rounding."""
        blocks = self.blocks
        if self.names == (SEASON,):
            # A warp would bend the season of a series that trends.
            residuals = constant(_less_near_means(blocks.first(values), next(iter(blocks)).strata))
        else:
            # Not by weight: a heavy row's residual would be small, and so on both sides.
            centred = blocks.centred(blocks.mapped(values, warped), by_weight=False)
            # Rounded, so that what is left of a constant stratum does not rank by its last bits.
            residuals = blocks.keep(lambda block: np.round(centred(block), 13))
        squares = blocks.sum(lambda block: np.nansum(residuals(block) ** 2, axis=1))
        is_left = (squares > ROUNDING_SHARE * blocks.n_rows)[:, None]
        return residuals if is_left.all() else blocks.keep(lambda block: residuals(block) * is_left)

    @functools.cached_property
    def modifiers(self) -> PerBlock | None:
        """Centred functions of what is given, with which a correlation may vary."""
        blocks, numbers = self.blocks, np.empty((0, 0), np.float32)
        shares = (blocks.sizes["strata"] / blocks.n_rows).astype(np.float32)[:, None]
        shares = shares[: len(shares) * (1 < len(shares) <= MAX_MODIFIERS)]
        if self.fit:
            numbers = np.tanh(self.fit.z[:MAX_MODIFIERS]).astype(np.float32)
            numbers = np.nan_to_num(numbers - np.nanmean(numbers, axis=1, keepdims=True))
        if self.names == (SEASON,) or not (self.fit or len(shares)):
            return None

        def functions(block: Block) -> Floats32:
            is_own = block.strata.labels[block.strata.codes] == np.arange(len(shares))[:, None]
            indicators = (is_own - shares) / np.sqrt(np.maximum(shares, 10 / blocks.n_rows))
            return np.vstack([numbers, indicators]) if self.fit else indicators

        return blocks.keep(functions)


def control_in_memory(
    names: tuple[str, ...],
    given: Given | None,
    layout: GivenLayout,
    groups: Indices | None,
    weights: Floats | None,
    *,
    is_series: bool,
) -> Control:
    n, cells, fit, label_fit = len(layout.strata), None, None, None
    nearness = None if groups is None else Nearness(groups.astype(float), 0)
    nearness = Nearness(np.arange(n, dtype=float), n**0.5) if is_series else nearness
    if layout.numbers:
        check_enough_rows(int(np.count_nonzero(~np.isnan(layout.numbers[0]))), 0)
        fit = NumberFit(layout, nearness, weights)
    elif layout.labels:
        cells = by_first_row(functools.reduce(crossed, layout.labels))
        firsts = np.unique(cells, return_index=True)[1]
        labels = in_order(own[firsts] for own in layout.labels)
        label_fit = LabelFit(labels, nearness and nearness.in_rows(firsts)) if labels else None
    blocks = OneBlock(n, layout.strata, groups, cells, weights)
    return Control(names, blocks, given, layout, fit, label_fit)


def _less_near_means(values: Floats, strata: Strata) -> Floats:
    """Leave far values out of their stratum's mean, unless they are most of the stratum."""
    is_far = far_cells(values)
    near = values = scaled(values, is_far)
    if is_far.any():
        shares = strata.means(np.where(values == values, is_far, np.nan))
        near = np.where(is_far == (shares > 0.5)[:, strata.codes], values, np.nan)
    means = strata.means(near)[:, strata.codes]
    # Rounded, so that what is left of a constant stratum does not rank by its last bits.
    units = np.maximum(np.abs(means), 1)
    return np.asarray(np.round((values - means) / units, 13) * units)
