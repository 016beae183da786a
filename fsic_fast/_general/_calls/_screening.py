"""The steps of `pairwise`: the columns' codes, tiles of sums, and the result."""

from functools import partial

import numpy as np

from fsic_fast._data._batches import Batch
from fsic_fast._data._each_column import ColumnSource, as_columns
from fsic_fast._data._row_dependence._observation import INDEPENDENT, Observation, observe
from fsic_fast._data._row_dependence._samples import Layout, RowSamples
from fsic_fast._data._sources._batched import BatchedSource
from fsic_fast._general._bins._census import direction_sign
from fsic_fast._general._calls._far_in_screens import Cleaning, with_far_hints
from fsic_fast._general._calls._screen_rows import RowCosts, allow_for_rows, screen_layout
from fsic_fast._general._calls._screen_table import Census, LoadedTable
from fsic_fast._general._features._codings import TablePlan
from fsic_fast._general._results._pairwise import PairwiseResult
from fsic_fast._general._sums._tiling import (
    BatchReader,
    Entries,
    check_pair_memory,
    encode,
    score_batches,
    score_codes,
)
from fsic_fast._general._tail._pairs import Outcomes, PairMatrices
from fsic_fast._inference._qvalues import qvalues
from fsic_fast._typing import Floats, NanPolicy


def screen_in_memory(table: LoadedTable, n_threads: int, progress: bool) -> PairwiseResult:
    """It empties the table's entries."""
    census, observation = table.census, INDEPENDENT
    plans = census.plans(n_threads, is_streamed=False)
    if table.survey and (table.survey.may_be_ordered or table.survey.keys):
        layout = screen_layout(census.columns, is_streamed=False)
        observation = observe(census.reader(table.entries, census.n_rows), layout, table.survey)
    matrices = screen_entries(plans, table.entries, observation, n_threads, progress)
    return _plain_result(matrices, observation, plans, census, n_threads)


def screen_entries(
    plans: list[TablePlan],
    entries: Entries,
    observation: Observation,
    n_threads: int,
    progress: bool,
) -> PairMatrices:
    """It empties `entries` once they are coded, to free their memory."""
    codes = encode(plans, entries, plans[0].n_rows, n_threads)
    entries.clear()
    return score_codes(plans, codes, observation, n_threads, progress)


def screen_batches(
    source: BatchedSource, is_symmetric: bool, is_vouched: bool, n_threads: int
) -> PairwiseResult:
    """One pass over the batches takes the census, and the next the sums or the codes."""

    def screen(read: BatchReader, census: Census) -> PairwiseResult:
        plans, watch = census.plans(n_threads, is_streamed=True), None
        if not is_vouched:
            watch = partial(_sample_batch, census, screen_layout(census.columns, is_streamed=True))
        matrices, observation = score_batches(source, read, plans, watch, n_threads)
        return _plain_result(matrices, observation, plans, census, n_threads)

    def screen_again(clean: Cleaning) -> PairwiseResult:
        cleaned = partial(_cleaned_sides, read, clean)
        return screen(cleaned, source.add_up(partial(_count_batch, cleaned, "omit")))

    read = partial(_sides_of, is_symmetric, source.nan_policy)
    census = source.add_up(partial(_count_batch, read, source.nan_policy))
    census = census.amended(source.faults)
    return with_far_hints(screen(read, census), census.columns, census.dates, screen_again)


def plain_outcomes(source: BatchedSource, census: Census, n_threads: int) -> Outcomes:
    """Screen batches of independent rows, whose census has been taken."""
    read = partial(_sides_of, len(census.columns) == 1, source.nan_policy)
    return score_batches(source, read, census.plans(n_threads, is_streamed=True), None, n_threads)[
        0
    ].finish()


def _sample_batch(
    census: Census, layout: Layout, entries: Entries, n_rows: int, first_row: int
) -> RowSamples:
    return RowSamples.of(census.reader(entries, n_rows), layout, first_row)


def _cleaned_sides(read: BatchReader, clean: Cleaning, batch: Batch) -> list[ColumnSource]:
    return clean(read(batch))


def _sides_of(is_symmetric: bool, nan_policy: NanPolicy, batch: Batch) -> list[ColumnSource]:
    sides = zip(batch, "x" if is_symmetric else "xy", strict=False)
    return [as_columns(values, side, nan_policy) for values, side in sides]


def _count_batch(read: BatchReader, nan_policy: NanPolicy, batch: Batch, first_row: int) -> Census:
    sources = read(batch)
    check_screen_memory(sources, 0)
    return Census.of(sources, [source.read_all() for source in sources], nan_policy, first_row)


def check_screen_memory(sources: list[ColumnSource], n_bytes: float) -> None:
    check_pair_memory(n_bytes, sources[0].schema.width, sources[-1].schema.width)


def _plain_result(
    matrices: PairMatrices,
    observation: Observation,
    plans: list[TablePlan],
    census: Census,
    n_threads: int,
) -> PairwiseResult:
    outcomes, costs = allow_for_rows(
        matrices.finish(), observation, census.columns, None, n_threads
    )
    return screen_result(census, [plan.reasons for plan in plans], outcomes, costs, matrices.spare)


def screen_result(
    census: Census,
    reasons: list[dict[int, str]],
    outcomes: Outcomes,
    costs: RowCosts,
    spare: Floats,
) -> PairwiseResult:
    """`spare` is room for three more matrices."""
    names, is_symmetric = census.names, len(reasons) == 1
    named = {names[0][index]: reason for index, reason in reasons[0].items()}
    for index, reason in () if is_symmetric else reasons[1].items():
        name = names[1][index]
        named[f"{name} (of y)" if name in names[0] else name] = reason
    statistic, pvalue, qvalue = spare
    signs = [np.array(list(map(direction_sign, side)), np.int8) for side in census.columns]
    explained = np.square(outcomes.ratio, out=outcomes.ratio)
    return PairwiseResult(
        statistic=np.subtract(0, outcomes.log_pvalue, out=statistic),
        pvalue=np.exp(outcomes.log_pvalue, out=pvalue),
        qvalue=qvalues(pvalue, is_symmetric=is_symmetric, out=qvalue),
        log_pvalue=outcomes.log_pvalue,
        effect_size=outcomes.effect_size,
        explained=explained,
        explained_reverse=explained.T
        if is_symmetric
        else np.square(outcomes.reverse_ratio, out=outcomes.reverse_ratio),
        direction=outcomes.direction * signs[0][:, None] * signs[-1],
        n_samples=outcomes.n_samples,
        lag=outcomes.lag,
        columns_x=names[0],
        columns_y=names[-1],
        reasons=named,
        _is_symmetric=is_symmetric,
        _row_models=costs.models,
        _inflation=costs.inflation,
        _innovations=None
        if costs.is_of_innovations is None
        else (costs.innovations_are, costs.is_of_innovations),
        _backend=census.backend or "pandas",
    )
