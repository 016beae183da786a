"""The NFSIC test on a file: one pass for a sample of rows, one to test the others."""

from collections.abc import Callable, Iterator

import numpy as np

from fsic_fast._files._source import ColumnNames, Source
from fsic_fast._independence._accumulator import NFSICAccumulator
from fsic_fast._independence._split_stream import Plan, Reservoir, Start
from fsic_fast._inference._results import NFSICResult
from fsic_fast._input._batches import Batch, as_row_sets, counted_from
from fsic_fast._input._pair import BadValueError
from fsic_fast._input._progress import tracked
from fsic_fast._values._locations import Locations


def run_on_file(
    source: Source,
    x: ColumnNames,
    y: ColumnNames,
    plan: Plan,
    rng: np.random.Generator,
    progress: bool,
) -> tuple[NFSICResult, Reservoir | None]:
    """Return the result, and the sample of rows if one was drawn."""

    def read(n_rows: int | None) -> Iterator[Batch]:
        batches = (as_row_sets(*batch) for batch in source.batches(x, y, plan.nan_policy))
        return tracked(batches, progress, "row", n_rows, lambda batch: len(batch[0]))

    try:
        return _two_passes(source, read, plan, rng)
    except BadValueError as error:
        advice = 'missing; pass nan_policy="omit" (--nan-policy omit) to drop such rows'
        raise ValueError(
            f"{source.path}: {source.file.place(error.row)}, {error.column}: "
            f"the value is {advice if error.is_missing else 'infinite'}"
        ) from None


def _two_passes(
    source: Source,
    read: Callable[[int | None], Iterator[Batch]],
    plan: Plan,
    rng: np.random.Generator,
) -> tuple[NFSICResult, Reservoir | None]:
    # Keys follow the rows and not the batches, so the file's format changes nothing.
    seed, sample = rng.integers(2**63), None
    if isinstance(plan.locations, Locations):
        start = Start(plan.locations)
    else:
        keys = np.random.default_rng(seed)
        for batch in read(source.file.n_rows):
            part = Reservoir.of(batch, keys, sample.n_seen if sample else 0, plan.nan_policy)
            sample = part if sample is None else sample + part
        if sample is None:
            raise ValueError(f"{source.path} has no rows")
        if sample.is_whole:
            return sample.test_in_memory(plan, rng), sample
        start = sample.start(plan, rng)

    accumulator = NFSICAccumulator(start.locations, nan_policy=plan.nan_policy)
    keys, n_read = np.random.default_rng(seed), 0
    for left, right in read(sample.n_seen if sample else source.file.n_rows):
        with counted_from(n_read):
            accumulator._update(left, right, plan.workers, start.training_rows(keys, len(left)))
        n_read += len(left)
    if sample and n_read != sample.n_seen:
        raise ValueError(
            f"{source.path} changed while it was read: {sample.n_seen} rows, then {n_read}"
        )
    return plan.finish(accumulator, start), sample
