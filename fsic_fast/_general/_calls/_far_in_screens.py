"""Which pairs of a screen rest on far values: those pairs are screened again without them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fsic_fast._core._effects import SIGNIFICANCE
from fsic_fast._data._each_column import ColumnSource, Entry
from fsic_fast._data._schema import Schema
from fsic_fast._data._text import shortened
from fsic_fast._data._warnings import held_warnings
from fsic_fast._general._bins._census import ColumnCensus, NumberCensus
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._inference._far_values import FarValues, far_in_sample
from fsic_fast._inference._far_words import far_hint
from fsic_fast._inference._reliance import has_vanished
from fsic_fast._typing import Flags, Indices


@dataclass(frozen=True)
class Cleaning:
    """Picks some columns of each side, and makes their far values missing."""

    columns: tuple[list[int], list[int]]
    far: tuple[dict[int, FarValues], dict[int, FarValues]]

    def __call__(self, sources: list[ColumnSource]) -> list[ColumnSource]:
        return list(map(_cleaned, (sources[0], sources[-1]), self.columns, self.far))


def _cleaned(source: ColumnSource, columns: list[int], far: dict[int, FarValues]) -> ColumnSource:
    def read(index: int) -> Entry:
        entry, own = source.read(columns[index]), far.get(columns[index])
        if own and isinstance(entry, np.ndarray):
            return np.where(np.isin(entry, own.values), np.nan, entry)
        return entry

    names = tuple(source.schema.source_label(source.side, column) for column in columns)
    return ColumnSource(source.side, source.n_rows, Schema(len(columns), names), read)


def with_far_hints(
    result: PairwiseResult,
    census: list[list[ColumnCensus]],
    dates: list[set[int]],
    screen: Callable[[Cleaning], PairwiseResult],
    far_given: Sequence[FarValues] = (),
) -> PairwiseResult:
    """`screen` tests again. It must itself leave out the rows that hold one of `far_given`."""
    is_found = result.qvalue <= SIGNIFICANCE
    if not is_found.any():
        return result
    far_x = _suspects(census[0], result.columns_x, dates[0], np.flatnonzero(is_found.any(axis=1)))
    far_y = far_x
    if not result._is_symmetric:
        far_y = _suspects(
            census[1], result.columns_y, dates[1], np.flatnonzero(is_found.any(axis=0))
        )
    if not far_given:
        is_suspect = np.zeros_like(is_found)
        is_suspect[list(far_x)] = True
        # In a symmetric screen, one of a pair's two places is enough.
        is_suspect[:, [] if result._is_symmetric else list(far_y)] = True
        is_found &= is_suspect
    rows, columns = (np.flatnonzero(is_found.any(axis=axis)).tolist() for axis in (1, 0))
    if not rows:
        return result
    with held_warnings():
        again = screen(Cleaning((rows, columns), (far_x, far_y)))
    block = np.ix_(rows, columns)
    share_left = again.n_samples / np.maximum(result.n_samples[block], 1)
    is_found[block] &= has_vanished(
        result.log_pvalue[block], np.nan_to_num(again.log_pvalue), share_left
    )
    is_gone = is_found | is_found.T if result._is_symmetric else is_found
    if not is_gone.any():
        return result
    far = [own for column, own in far_x.items() if is_gone[column].any()]
    far += [own for column, own in far_y.items() if is_gone[:, column].any()]
    hints = result._hints + _hints(result, is_gone, [*far, *far_given])
    return replace(result, _hints=hints, _rests_on_far=is_gone)


def _suspects(
    census: list[ColumnCensus], names: tuple[str, ...], dates: set[int], columns: Indices
) -> dict[int, FarValues]:
    suspects = {}
    for column in columns.tolist():
        found, is_date = census[column], column in dates
        if isinstance(found, NumberCensus) and (
            values := far_in_sample(found.values, is_date=is_date)
        ):
            suspects[column] = FarValues(names[column], values, is_date)
    return suspects


def _hints(result: PairwiseResult, is_gone: Flags, far: list[FarValues]) -> tuple[str, ...]:
    count = np.count_nonzero(is_gone) // (1 + result._is_symmetric)
    i, j = np.unravel_index(is_gone.argmax(), is_gone.shape)
    pair = f"{shortened(result.columns_x[i])} and {shortened(result.columns_y[j])}"
    subject = f"{count:,} pairs, such as {pair}, rest" if count > 1 else f"The pair {pair} rests"
    return far_hint(subject, far, "The other rows show no clear dependence")
