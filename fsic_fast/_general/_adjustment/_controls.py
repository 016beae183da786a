"""What is controlled for: labels as exact strata, and numbers by regression within those."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fsic_fast._data._given import Given
from fsic_fast._data._outliers import far_cells, scaled
from fsic_fast._data._pair import TooFewRowsError
from fsic_fast._data._row_dependence._copies import FINE
from fsic_fast._data._strata import Strata, by_first_row, crossed, tie_chance
from fsic_fast._general._adjustment._fit import ROUNDING_SHARE, NumberFit
from fsic_fast._general._adjustment._regression import warped
from fsic_fast._general._blocks import Block, Blocks, PerBlock, constant
from fsic_fast._typing import Floats, Floats32, Indices

# Numbers with few values are exact strata too, if a stratum then has this many rows on average.
ROWS_PER_STRATUM = 2
# Beside continuous columns, only those with this few values are, while strata stay that large.
FEW_VALUES, ROWS_PER_FITTED_STRATUM = 4, 50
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
    # The numbers that are fitted; with none, the strata are exact.
    fit: NumberFit | None = None
    n_fitted: int = 0

    def __post_init__(self) -> None:
        if len(self.blocks.sizes["strata"]) == self.blocks.n_rows:
            raise TooFewRowsError(
                "no two rows agree in all the given labels, so none can be compared. Labels are "
                "crossed, and not additive effects: give fewer, or pass a unit's label as Groups"
            )

    def less_strata(self, values: PerBlock) -> PerBlock:
        """Return columns less the means of their strata; 0 where that leaves only rounding."""
        blocks = self.blocks
        if self.names == (SEASON,):
            # A warp would bend the season of a series that trends.
            residuals = constant(_less_near_means(blocks.first(values), next(iter(blocks)).strata))
        else:
            # Rounded, so that what is left of a constant stratum does not rank by its last bits.
            centred = blocks.centred(blocks.mapped(values, warped))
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


def stratified(
    given: Given | None, season: Indices | None, tested: Iterable[Floats]
) -> tuple[Indices, list[Floats]]:
    """Return each row's stratum, and the numbers that are left to be fitted.

    Both come in an order that follows the values alone, so that neither the order of the given
    columns nor the spelling of labels can change a fit.
    """
    labels = [*(given.labels if given else ()), *(() if season is None else (season,))]
    present = given.present if given else np.ones(len(labels[0]), bool)
    n, codes = int(np.count_nonzero(present)), np.zeros(len(present), np.int64)
    strata = functools.reduce(crossed, (own[present] for own in labels), codes[present])
    ranked = [
        (np.unique(own[present], return_inverse=True)[1], own)
        for own in (given.numbers if given else ())
    ]
    ranked.sort(key=lambda each: (each[0].max(), each[0].astype(">i8").tobytes()))

    every = functools.reduce(crossed, (ranks for ranks, _ in ranked), strata)
    is_shared = (every.max(initial=0) + 1) * ROWS_PER_STRATUM <= n
    if not ranked or (is_shared and not _are_copies(every, (own[present] for own in tested))):
        strata, ranked = every, []
    for ranks, _ in ranked:
        if (
            ranks.max() < FEW_VALUES
            and ((finer := crossed(strata, ranks)).max() + 1) * ROWS_PER_FITTED_STRATUM <= n
        ):
            strata = finer
    codes[present] = by_first_row(strata)
    return codes, [np.where(present, own, np.nan) for ranks, own in ranked if ranks.any()]


def _are_copies(strata: Indices, tested: Iterable[Floats]) -> bool:
    """Tell whether each stratum is one row that was repeated, which leaves nothing to compare."""
    if strata.max() * FINE < 1:
        return False
    values, has_key = np.empty(strata.max() + 1), False
    for column in tested:
        values[strata] = column
        if not np.array_equal(values[strata], column, equal_nan=True):
            return False
        has_key = has_key or tie_chance(column) < FINE
    return has_key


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
