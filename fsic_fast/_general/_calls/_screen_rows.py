"""A screen allows for what its rows show, as a single test does in `_concluding`."""

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from fsic_fast._core._effects import SIGNIFICANCE, shrink_by_pvalues
from fsic_fast._core._glance import MIN_KEY_VALUES
from fsic_fast._data._outliers import as_finite
from fsic_fast._data._pair import MIN_ROWS, TooFewRowsError
from fsic_fast._data._row_dependence._copies import joint_key
from fsic_fast._data._row_dependence._observation import Observation
from fsic_fast._data._row_dependence._samples import Layout
from fsic_fast._general._bins._census import ColumnCensus, LabelCensus
from fsic_fast._general._blocks import constant
from fsic_fast._general._calls._screen_steps import SteppedScreen, column_panels
from fsic_fast._general._design import Design
from fsic_fast._general._results._row_words import COPIES, INDEPENDENT, ORDERED
from fsic_fast._general._rows._observed import SERIES_WEIGHT, SeriesSample, series_samples
from fsic_fast._general._rows._ordered import OrderedRows
from fsic_fast._general._tail._pairs import Outcomes, joined_outcomes
from fsic_fast._typing import Flags, Floats

# A stream keeps a sample of rows for each key, so it has few.
MAX_STREAMED_KEYS = 8


class RowCosts(NamedTuple):
    """Matrices, or one value for all pairs."""

    # Places in `ROW_MODELS`.
    models: NDArray[np.int8] | int = INDEPENDENT
    # Rows over effective rows.
    inflation: Floats | float = 1.0
    # Whether the effect size is that of the innovations.
    is_of_innovations: Flags | None = None
    innovations_are: str = OrderedRows.innovations_are


def screen_layout(census: Sequence[Sequence[ColumnCensus]], *, is_streamed: bool) -> Layout:
    columns = [found for side in census for found in side]
    is_label = [isinstance(own, LabelCensus) and not own.is_ordered for own in columns]
    n_values = {
        place: np.count_nonzero(own.counts)
        if isinstance(own, LabelCensus)
        else len(np.unique(own.values) if is_streamed else own.values)
        for place, own in enumerate(columns)
        if not isinstance(own, str)
    }
    keys = [place for place, count in n_values.items() if count >= MIN_KEY_VALUES]
    if is_streamed and keys:
        keys.sort(key=n_values.__getitem__, reverse=True)
        keys = keys[:: -(-len(keys) // MAX_STREAMED_KEYS)]
    chances = ((place, _tie_chance(columns[place])) for place in n_values)
    joint = joint_key(own for own in chances if own[1] < 1)
    return Layout(np.array(is_label, np.uint8), len(census[0]), keys, joint_key=joint)


def _tie_chance(found: Any) -> float:
    is_label = isinstance(found, LabelCensus)
    counts = found.counts if is_label else np.unique(found.values, return_counts=True)[1]
    return (
        float(counts @ (counts - 1.0) / pairs)
        if (pairs := counts.sum() * (counts.sum() - 1.0)) > 0
        else 1
    )


def allow_for_rows(
    outcomes: Outcomes,
    observation: Observation,
    census: Sequence[Sequence[ColumnCensus]],
    design: Design | None,
    n_threads: int,
) -> tuple[Outcomes, RowCosts]:
    """The `outcomes` have allowed for the observation's inflation. Where there is any, their effect
    sizes are not yet shrunk."""
    if observation.copies is not None:
        return _allow(outcomes, observation, census, design, n_threads)
    if not (observation.order and observation.most_doubt):
        return outcomes, RowCosts()
    # In a wide table, chance alone puts a few pairs in doubt.
    x, y = (np.flatnonzero(observation.order.doubt.any(axis=axis)) for axis in (1, 0))
    block, shape = np.ix_(x, y), outcomes.log_pvalue.shape
    part, costs = _allow(
        Outcomes(*(matrix[block] for matrix in cast(Any, outcomes))),
        Observation(observation.order.part(x, y, is_symmetric=len(census) == 1), None),
        [[side[c] for c in own.tolist()] for side, own in zip(census, (x, y), strict=False)],
        design,
        n_threads,
    )
    whole = RowCosts(np.full(shape, INDEPENDENT, np.int8), np.ones(shape), np.zeros(shape, bool))
    for matrix, own in cast(Any, zip((*outcomes, *whole[:3]), (*part, *costs[:3]), strict=True)):
        matrix[block] = own
    return outcomes, whole


def _allow(
    outcomes: Outcomes,
    observation: Observation,
    census: Sequence[Sequence[ColumnCensus]],
    design: Design | None,
    n_threads: int,
) -> tuple[Outcomes, RowCosts]:
    shape, doubt, levels = outcomes.log_pvalue.shape, observation.doubt, outcomes
    inflation = np.ones(shape) if observation.copies is None else observation.copies
    models = np.where(doubt > 0, ORDERED, np.where(inflation > 1, COPIES, INDEPENDENT))
    is_new, samples = np.zeros(shape, bool), series_samples(observation)
    if samples:
        screens = [_screen_series(own, doubt, census, design, n_threads) for own in samples]
        weight = SERIES_WEIGHT * doubt / len(samples)
        readings = [(1 - SERIES_WEIGHT * doubt, outcomes), *((weight, own) for own, _ in screens)]
        outcomes, strongest = joined_outcomes(readings)
        for place, (_, costs) in enumerate(screens, 1):
            inflation = np.maximum(inflation, np.power(costs.inflation, doubt))
            is_new |= (strongest == place) & costs.is_of_innovations
    is_found = outcomes.log_pvalue <= np.log(SIGNIFICANCE)
    # Users know the levels, and a series may be only a sample of the rows.
    is_raw = (observation.inflation > 1) & ~is_new
    # The two ratios of a symmetric screen are one matrix, so all are copied first.
    for matrix, shrunk in zip(outcomes.sizes, [own.copy() for own in levels.sizes], strict=True):
        shrink_by_pvalues(shrunk, outcomes.log_pvalue)
        np.copyto(matrix, shrunk, where=is_raw)
    np.copyto(outcomes.direction, levels.direction * is_found, where=is_raw)
    return outcomes, RowCosts(models.astype(np.int8), inflation, is_new & is_found)


def _screen_series(
    sample: SeriesSample,
    doubt: Any,
    census: Sequence[Sequence[ColumnCensus]],
    whole: Design | None,
    n_threads: int,
) -> tuple[Outcomes, RowCosts]:
    """Screen the columns of the pairs that are in doubt. Other pairs get no p-value."""
    sides = np.split(sample.values, [len(census[0])])
    chosen = [
        np.flatnonzero(doubt.any(axis=1 - axis) & ((own == own).sum(axis=1) >= MIN_ROWS))
        for axis, own in enumerate(sides[: len(census)])
    ]
    found = Outcomes.untested(doubt.shape)
    inflation, is_new = np.ones(doubt.shape), np.zeros(doubt.shape, bool)
    with contextlib.suppress(TooFewRowsError):
        design = sample.design(whole)
        panels = [
            column_panels(
                [constant(as_finite(values[c])) for c in own],
                [side[c] for c in own.tolist()],
                {},
                design,
            )
            for values, side, own in zip(sides, census, chosen, strict=False)
        ]
        screen = SteppedScreen(panels, (len(chosen[0]), len(chosen[-1])), design)
        block = np.ix_(chosen[0], chosen[-1])
        for matrix, own in cast(
            Any, zip(found, screen.run(n_threads, progress=False), strict=True)
        ):
            matrix[block] = own
        inflation[block], is_new[block] = (
            sample.inflation(screen.inflation),
            screen.is_of_innovations,
        )
    return found, RowCosts(ORDERED, inflation, is_new)
