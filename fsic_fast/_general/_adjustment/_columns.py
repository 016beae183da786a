"""The features of some columns, less what is given."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fsic_fast._data._strata import tie_chance
from fsic_fast._general._adjustment._controls import Control
from fsic_fast._general._adjustment._doubts import beside_level
from fsic_fast._general._adjustment._fit import MAX_TIES, ROUNDING_SHARE, NumberFit
from fsic_fast._general._adjustment._labels import CellSums, LabelFit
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
    if control and control.label_fit:
        return _less_effects(numbers, labels, n_waves, blocks, control.label_fit)
    levels = control.less_strata(numbers) if control else numbers
    ranked = levels
    if control and (is_few := _has_few_values(blocks.margins(numbers))).any():
        # The smooth features span all functions of such a column, however its strata shift it.
        ranked = blocks.keep(lambda block: np.where(is_few, numbers(block), levels(block)))
    ranks = RankFeatures.of(ranked, blocks, n_waves)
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
        raw = RankFeatures.of(numbers, blocks, n_waves)
        return blocks.centred(
            lambda b: np.vstack(
                [ranks.detail(ranked(b), N_RESIDUAL_DETAIL), raw.detail(numbers(b))]
            )
        )

    return Adjusted(
        levels,
        lambda block: warped(numbers(block)) - levels(block),
        blocks.centred(lambda block: ranks.smooth(ranked(block))),
        blocks.centred(indicators) if labels else indicators,
        groups,
        detail,
        detail_groups,
        *np.zeros((2, width + len(labels)), bool),
    )


def _has_few_values(sample: Floats) -> Flags:
    """Return a column of flags. The first rows mostly settle it."""
    return np.array(
        [all(len(np.unique(v[v == v])) <= N_SMOOTH + 1 for v in (own[:64], own)) for own in sample],
        bool,
    )[:, None]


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


def _less_effects(
    numbers: PerBlock, labels: list[Indicators], n_waves: int, blocks: Blocks, fit: LabelFit
) -> Adjusted:
    values = blocks.mapped(numbers, warped)
    of_values, sample = CellSums.of(values, blocks), blocks.margins(numbers)
    width, of_labels = len(sample), [own.count for own in labels]
    models = [fit.of_values(of_values, column) for column in range(width)]
    fits = np.zeros(of_values.sums.shape)
    for column, effects in enumerate(models):
        fits[column] = effects.fitted(of_values.summary(slice(column, column + 1)).means)
    residuals = blocks.less("cells", values, fits)
    # Rounded, so that what is left of a constant cell does not rank by its last bits.
    levels = blocks.keep(lambda block: np.round(residuals(block), 7))
    squares = blocks.sum(lambda block: np.nansum(levels(block) ** 2, axis=1))

    # The residuals of a discrete column would rank by its fit, which is a function of the labels.
    is_discrete = np.array([tie_chance(own) > MAX_TIES for own in sample], bool)[:, None]
    ranked = blocks.keep(lambda block: np.where(is_discrete, values(block), levels(block)))
    ranks, raw = (RankFeatures.of(own, blocks, n_waves) for own in (ranked, numbers))

    def coarse(block: Block) -> Floats32:
        return np.vstack([ranks.smooth(ranked(block)), *(own(block) for own in labels)])

    def fine(block: Block) -> Floats32:
        return np.vstack(
            [ranks.detail(ranked(block), N_RESIDUAL_DETAIL), raw.detail(numbers(block))]
        )

    groups, detail_groups = _groups(width, of_labels, n_waves, 2)
    features = blocks.keep(coarse)
    sums = CellSums.of(features, blocks)
    stops = np.cumsum([N_SMOOTH] * width + of_labels).tolist()
    spans = itertools.starmap(slice, itertools.pairwise([0, *stops]))
    models = [fit.of_features(sums, *own) for own in itertools.zip_longest(spans, models)]
    found, left = fit.less_effects(features, sums, models, groups, blocks)
    is_determined = left <= ROUNDING_SHARE * np.add.reduceat(sums.squares, [0, *stops[:-1]])
    is_determined[:width] |= squares <= ROUNDING_SHARE * blocks.n_rows

    of_levels = groups["lack_of_fit"][np.unique(groups["variable"], return_index=True)[1]]

    def follow_levels(own: Any) -> None:
        own["lack_of_fit"] = beside_level(own["lack_of_fit"], of_levels[own["variable"]])

    follow_levels(groups)

    def detail() -> PerBlock:
        own = blocks.keep(fine)
        left = fit.less_effects(own, CellSums.of(own, blocks), models, detail_groups, blocks)[0]
        follow_levels(detail_groups)
        return left

    return Adjusted(
        levels,
        lambda block: values(block) - levels(block),
        lambda block: found(block)[: N_SMOOTH * width],
        lambda block: found(block)[N_SMOOTH * width :],
        groups,
        detail,
        detail_groups,
        is_determined,
        np.zeros(len(models), bool),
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
