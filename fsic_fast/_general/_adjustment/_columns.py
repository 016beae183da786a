"""The features of some columns, less what is given."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._general._adjustment._controls import Control
from fsic_fast._general._adjustment._fit import NumberFit
from fsic_fast._general._adjustment._regression import warped
from fsic_fast._general._blocks import Block, Blocks, PerBlock, constant
from fsic_fast._general._features._coarse import N_RESIDUAL_DETAIL, N_SMOOTH
from fsic_fast._general._features._groups import Kind
from fsic_fast._general._features._of_rows import Indicators, RankFeatures
from fsic_fast._general._features._sets import new_groups
from fsic_fast._typing import Flags, Floats, Floats32

# The weights of the residual's detail and of the column's own, in units of a plain detail's. With
# equal ones, a cosine of the residual is found less often, by about 0.15.
DETAIL_SHARES = 3, 0.5


class Adjusted(NamedTuple):
    """Features are NaN in missing rows. Columns are numbered with the ordered ones first."""

    # The ordered columns, less what is given.
    levels: PerBlock
    # What was taken out of them, up to a constant.
    predictions: PerBlock
    # Their smooth features, and then the indicators of the labels. Both are centred.
    smooth: PerBlock
    indicators: PerBlock
    groups: Any
    # Made when it is asked for. With something given, each column has two groups: the waves of
    # what is left of it, and those of the column itself, which the error of a fit would blur.
    detail: Callable[[], PerBlock]
    detail_groups: Any
    is_determined: Flags
    is_nearly_determined: Flags


def adjusted(
    numbers: PerBlock,
    labels: list[Indicators],
    n_waves: int,
    blocks: Blocks,
    control: Control | None,
) -> Adjusted:
    if control and control.fit:
        return _fitted(
            blocks.first(numbers), [blocks.first(own) for own in labels], n_waves, control.fit
        )
    levels = control.less_strata(numbers) if control else numbers
    ranks = RankFeatures(blocks.margins(levels), blocks.n_rows, n_waves)
    width = len(ranks.n_values)
    groups, detail_groups = _groups(
        width, [own.count for own in labels], n_waves, 2 if control else 1
    )
    if not control:
        groups["n_values"][: N_SMOOTH * width] = ranks.n_values.repeat(N_SMOOTH)

    def indicators(block: Block) -> Floats32:
        return _stacked([own(block) for own in labels], block.n_rows)

    def detail() -> PerBlock:
        if not control:
            return blocks.centred(lambda block: ranks.detail(levels(block)))
        raw = RankFeatures(blocks.margins(numbers), blocks.n_rows, n_waves)
        return blocks.centred(
            lambda b: np.vstack(
                [ranks.detail(levels(b), N_RESIDUAL_DETAIL), raw.detail(numbers(b))]
            )
        )

    return Adjusted(
        levels,
        lambda block: warped(numbers(block)) - levels(block),
        blocks.centred(lambda block: ranks.smooth(levels(block))),
        blocks.centred(indicators) if labels else indicators,
        groups,
        detail,
        detail_groups,
        *np.zeros((2, width + len(labels)), bool),
    )


def _fitted(numbers: Floats, labels: list[Floats32], n_waves: int, fit: NumberFit) -> Adjusted:
    width, n = numbers.shape
    found = [*map(partial(fit.of_numbers, n_waves=n_waves), numbers), *map(fit.of_labels, labels)]
    fits = [own.fit for own in found]
    groups, detail_groups = _groups(width, list(map(len, labels)), n_waves, 2)
    groups["leverage_factor"] = np.concatenate([own.leverage_factors[:N_SMOOTH] for own in fits])
    groups["lack_of_fit"] = np.concatenate([own.lack_of_fit[:N_SMOOTH] for own in fits])

    middle = min(N_SMOOTH + N_RESIDUAL_DETAIL, n_waves)
    halves = list(itertools.product((slice(N_SMOOTH, middle), slice(middle, None)), fits[:width]))
    for group, (half, own) in zip(detail_groups, halves, strict=False):
        group["leverage_factor"] = own.leverage_factors[half].mean()
        group["lack_of_fit"] = own.lack_of_fit[half].sum() / group["size"] ** 0.5
    # One column's two groups lie side by side already, and need no copy.
    detail = [fits[0].features[N_SMOOTH:]] if width == 1 else [o.features[h] for h, o in halves]
    return Adjusted(
        constant(_stacked([own.residuals[None] for own in fits[:width]], n)),
        constant(_stacked([own.prediction[None] for own in fits[:width]], n)),
        constant(_stacked([own.features[:N_SMOOTH] for own in fits[:width]], n)),
        constant(_stacked([own.features for own in fits[width:]], n)),
        groups,
        lambda: constant(_stacked(detail, n)),
        detail_groups,
        np.array([own.is_determined for own in found]),
        np.array([own.is_nearly_determined for own in found]),
    )


def _groups(width: int, n_indicators: list[int], n_waves: int, n_details: int) -> tuple[Any, Any]:
    ordered, n_singles = np.arange(width), N_SMOOTH * width
    groups = new_groups(n_singles + len(n_indicators), kind=Kind.LABELS)
    groups["size"][n_singles:] = n_indicators
    groups["variable"] = np.append(ordered.repeat(N_SMOOTH), width + np.arange(len(n_indicators)))
    columns = np.tile(ordered, n_details * (n_waves > N_SMOOTH))
    detail = new_groups(
        len(columns),
        size=n_waves - N_SMOOTH,
        kind=Kind.DETAIL,
        variable=columns,
        weight=1,
    )
    if n_details == 2:
        detail["size"][:width] = min(N_RESIDUAL_DETAIL, n_waves - N_SMOOTH)
        detail["weight"] = np.repeat(DETAIL_SHARES, width)[: len(detail)]
    return groups, detail


def _stacked(parts: list[Floats32], n_rows: int) -> Floats32:
    return parts[0] if len(parts) == 1 else np.vstack([np.empty((0, n_rows), np.float32), *parts])
